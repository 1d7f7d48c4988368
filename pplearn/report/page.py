"""A report: one HTML file with no script and nothing to fetch. All text is escaped."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2
from markupsafe import Markup

from ppenvs.core.checks import printable
from ppenvs.core.files import PathLike, replacing
from pplearn.report.authorship import signed
from pplearn.report.numbers import DASH, Format
from pplearn.report.text import RIGHT_TO_LEFT, Block, Row, cells

if TYPE_CHECKING:
    from pplearn.report.figures import Picture

TEMPLATE = Path(__file__).with_name("page.html")
FIGURES = re.compile(rf"([-+<>≤≥\d.,%*/ {DASH}]|\bto\b)+")
"""Text that is only numbers, or ranges of them."""


class _Column(NamedTuple):
    name: str
    cells: list[str]
    numeric: bool


def _isolated(text: str) -> Markup:
    """Escaped text, in which words written from right to left leave their neighbours in place."""
    pieces = RIGHT_TO_LEFT.split(printable(text))
    pieces[1::2] = [Markup("<bdi>{}</bdi>").format(words) for words in pieces[1::2]]
    return Markup().join(pieces)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["isolated"] = _isolated
    return environment.from_string(TEMPLATE.read_text("utf-8"))


class Page:
    """A title, what must be read first, and blocks in the order in which they are added.

    Args:
        title: The page's title and first heading.
        subtitle: A sentence under it on where the findings come from.

    Attributes:
        title: The title.
        subtitle: The text under it.
        warnings: Reasons not to act on the page. Whenever they are added, they stand at its top.
        notices: Dropped rows, failed checks and the like, which stand under the warnings.
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = title
        self.warnings: list[str] = []
        self.notices: list[str] = []
        self.subtitle = subtitle
        self._blocks: list[tuple[str, object]] = []

    def heading(self, text: str) -> None:
        """Start a section with the heading ``text``."""
        self._blocks.append(("heading", text))

    def lead(self, text: str) -> None:
        """Add ``text`` in large type: the one thing to take from the page."""
        self._blocks.append(("lead", text))

    def text(self, text: str) -> None:
        """Add a paragraph of plain ``text``."""
        self._blocks.append(("text", text))

    def note(self, text: str) -> None:
        """Add ``text`` in small type, for a reader who wants the details, unless it is empty."""
        if text:
            self._blocks.append(("note", text))

    def tiles(self, figures: Mapping[str, str]) -> None:
        """Add a row of large ``figures``, each over its name."""
        self._blocks.append(("tiles", figures))

    def table(self, rows: Sequence[Row], title: str = "", show: Format | None = None) -> None:
        """Add a table.

        Args:
            rows: Rows with the same keys, which are the header. With no rows, nothing appears.
            title: Stands over the table.
            show: The format of every fraction. By default, each column has the one that suits it.
        """
        columns = []
        for name in rows[0] if rows else ():
            texts = cells([row[name] for row in rows], show)
            columns.append(_Column(name, texts, all(map(FIGURES.fullmatch, texts))))
        if columns:
            self._blocks.append(("table", {"title": title, "columns": columns}))

    def blocks(self, blocks: Iterable[Block]) -> None:
        """Add each of ``blocks``, as a paragraph or a table."""
        for block in blocks:
            if isinstance(block, str):
                self.text(block)
            else:
                self.table(block)

    def facts(self, facts: Row) -> None:
        """Add a table with one of the ``facts`` on each line. Underscores in names are spaces."""
        texts = {name.replace("_", " "): cells([value])[0] for name, value in facts.items()}
        self._blocks.append(("facts", texts))

    def figure(self, picture: "Picture", caption: str = "") -> None:
        """Add a picture, whose panels stand side by side where the screen is wide enough.

        Args:
            picture: It is drawn at once, so later changes to it do not show.
            caption: Stands under the picture.
        """
        images = [(title, base64.b64encode(svg).decode()) for title, svg in picture.images()]
        if images:
            self._blocks.append(
                ("figure", {"images": images, "key": picture.key, "caption": caption})
            )

    def html(self) -> str:
        """The whole page as HTML."""
        return _template().render(
            title=printable(self.title),
            subtitle=self.subtitle,
            warnings=self.warnings,
            notices=self.notices,
            blocks=self._blocks,
        )

    def save(self, path: PathLike) -> None:
        """Write the page, whole or not at all.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            OSError: If the file cannot be written.
        """
        with replacing(path) as temporary:
            temporary.write_bytes(signed(self.html().encode()))
