"""A report: one HTML file with no script and nothing to fetch. All text is escaped."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ppenvs.core.files import PathLike, replacing
from pplearn.report.authorship import signed
from pplearn.report.text import Row, cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEMPLATE = Path(__file__).with_name("page.html")
DOTS_PER_INCH = 144  # one and a half times a browser's 96, to stay sharp on a dense screen


class Page:
    """A title and blocks, which appear in the order in which they are added.

    Args:
        title: The page's title and first heading.
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self._blocks: list[tuple[str, object]] = []

    def heading(self, text: str) -> None:
        """Start a section with this heading."""
        self._blocks.append(("heading", text))

    def text(self, text: str) -> None:
        """Add a paragraph of plain text."""
        self._blocks.append(("text", text))

    def table(self, rows: Sequence[Row]) -> None:
        """Add a table whose header is the first row's keys. With no rows, nothing appears."""
        self._blocks.append(("table", rows))

    def facts(self, facts: Row) -> None:
        """Add a table with one name and its value on each line."""
        self._blocks.append(("facts", facts))

    def figure(self, figure: "Figure", caption: str) -> None:
        """Add a picture, which is stored inside the page.

        Args:
            figure: It is drawn at once, so later changes to it do not show.
            caption: Stands under the picture, and in its place for a screen reader.
        """
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=DOTS_PER_INCH)
        encoded = base64.b64encode(image.getvalue()).decode()
        self._blocks.append(("figure", (encoded, caption)))

    def html(self) -> str:
        """The whole page as HTML."""
        import jinja2

        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["cell"] = cell
        template = environment.from_string(TEMPLATE.read_text("utf-8"))
        return template.render(title=self.title, blocks=self._blocks)

    def save(self, path: PathLike) -> None:
        """Write the page, whole or not at all.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            OSError: If the file cannot be written.
        """
        with replacing(path) as temporary:
            temporary.write_bytes(signed(self.html().encode()))
