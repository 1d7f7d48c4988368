"""What a command prints: text for people, or the same facts as JSON."""

import json
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, is_dataclass

from pplearn.report.numbers import Format
from pplearn.report.text import Block, Row, cell, cells, plain

PRINTED_ROWS = 24  # of a long table, which fill a terminal


@dataclass(frozen=True)
class Output:
    """The result of a command.

    Attributes:
        facts: What ``--json`` prints: mappings, lists, dataclasses, arrays and plain values.
        text: What is printed otherwise.
        status: The exit status.
    """

    facts: object
    text: str
    status: int = 0

    def json(self) -> str:
        """The facts as JSON, which has no NaN or infinity, so that those become null."""
        return json.dumps(_jsonable(self.facts), indent=2)


def _jsonable(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    value = plain(value)
    if isinstance(value, Mapping):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    return str(value)


def table(rows: Sequence[Row], show: Format | None = None) -> str:
    """Aligned columns under a header.

    Args:
        rows: One or more rows with the same columns.
        show: The format of every fraction. By default each has four significant digits.

    Returns:
        The lines of the table, with no line end after the last.
    """
    lines = [[_title(name) for name in rows[0]]]
    for row in rows:
        lines.append(cells(row.values(), show) if show else list(map(cell, row.values())))
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    padded = ["  ".join(map(_padded, line, widths)) for line in lines]
    return "\n".join(line.rstrip() for line in padded)


def _width(text: str) -> int:
    """The columns of a terminal that a text takes: two for a Chinese sign, none for an accent."""
    spacing = [sign for sign in text if not unicodedata.combining(sign)]
    return len(spacing) + sum(unicodedata.east_asian_width(sign) in "WF" for sign in spacing)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def lines_of(blocks: Iterable[Block]) -> list[str]:
    """The text of each of ``blocks``, whether it is a paragraph or a table."""
    return [block if isinstance(block, str) else table(block) for block in blocks if block]


def listing(facts: Row) -> str:
    """One name and its value on each line, with the values aligned."""
    width = max(map(len, facts))
    lines = [f"{_title(name):{width}}  {cell(value)}" for name, value in facts.items()]
    return "\n".join(lines)


def _title(name: str) -> str:
    return cell(name.replace("_", " "))
