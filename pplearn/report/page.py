"""A report: one HTML file with no script and nothing to fetch. All text is escaped."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from ppenvs.core.files import PathLike, replacing
from pplearn.report.text import cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Page:
    """Blocks, in the order in which they are added."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._blocks: list[tuple[str, Any]] = []

    def heading(self, text: str) -> None:
        self._blocks.append(("heading", text))

    def text(self, text: str) -> None:
        self._blocks.append(("text", text))

    def table(self, rows: Sequence[Mapping[str, Any]]) -> None:
        self._blocks.append(("table", rows))

    def facts(self, facts: Mapping[str, Any]) -> None:
        self._blocks.append(("facts", facts))

    def figure(self, figure: "Figure", caption: str) -> None:
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=144)
        self._blocks.append(("figure", (base64.b64encode(image.getvalue()).decode(), caption)))

    def html(self) -> str:
        import jinja2

        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["cell"] = cell
        template = environment.from_string(
            files("pplearn.report").joinpath("page.html").read_text("utf-8")
        )
        return template.render(title=self.title, blocks=self._blocks)

    def save(self, path: PathLike) -> None:
        with replacing(path) as temporary:
            temporary.write_text(self.html(), "utf-8")
