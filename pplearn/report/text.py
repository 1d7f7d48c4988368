"""Values as text, the same in a terminal, on a page and in Markdown."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ppenvs.core.checks import printable
from pplearn.report.numbers import Format

Row = Mapping[str, object]
"""One line of a table, from the names of the columns to their values."""

Block = str | Sequence[Row]
"""A paragraph or a table."""

LEAST_GROUPED = 10_000  # smaller numbers go without separators, so that a year reads as a year
MOST_GROUPED = 1e15  # past this, a float's last digits mean nothing

NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)
_LETTERS = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
RIGHT_TO_LEFT = re.compile(rf"({_LETTERS}+(?:[-_ \d\u200c\u200d]+{_LETTERS}+)*)")
"""Words in Arabic, Hebrew or a kindred script, with the spaces and digits between them."""


def plain(value: object) -> object:
    """A NumPy number or array as a Python number or list, and any other ``value`` as it is."""
    return value.tolist() if hasattr(value, "tolist") else value


def cell(value: object) -> str:
    """A value as a table shows it.

    Args:
        value: A number, text, truth value or None, or a list or array of those.

    Returns:
        Printable text, with a float to four significant digits and None as a dash.
    """
    value = plain(value)
    if value is None:
        return "-"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float) and LEAST_GROUPED <= abs(value) < MOST_GROUPED:
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value + 0.0:.4g}"  # adding zero turns -0.0 into 0.0
    return printable(str(value))


def cells(values: Iterable[object], show: Format | None = None) -> list[str]:
    """Values that stand together, as a page shows them.

    Args:
        values: As for ``cell``.
        show: The format of the fractions. By default it is the one that suits them all.

    Returns:
        A text for each.
    """
    values = list(map(plain, values))
    show = show or Format.for_column([value for value in values if isinstance(value, float)])
    texts = []
    for value in values:
        if value is None or isinstance(value, float):
            texts.append(show(value))
        elif isinstance(value, list | tuple):
            texts.append("; ".join(cells(value)) or "none")
        elif isinstance(value, int) and not isinstance(value, bool):
            texts.append(f"{value:,}")
        else:
            texts.append(cell(value))
    return texts


def in_words(items: Iterable[str]) -> str:
    """Some ``items`` as a sentence lists them, such as "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. A negative number stays a number."""
    if NEGATIVE_NUMBER.fullmatch(text):
        return text
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if formula else text


def how_many(count: int, noun: str) -> str:
    """A count with its noun, such as "1 seed" or "1,200 cells".

    Args:
        count: How many there are.
        noun: The singular of a noun whose plural adds an s.

    Returns:
        The phrase.
    """
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def titled(rows: Iterable[Row]) -> list[Row]:
    """``rows`` whose keys are the program's own names, with spaces in place of underscores."""
    return [{name.replace("_", " "): value for name, value in row.items()} for row in rows]


def markdown_lines(rows: Iterable[Row], show: Callable[[object], str] = cell) -> Iterator[str]:
    """The lines of a Markdown table, each as soon as its row arrives.

    Args:
        rows: Rows with the same columns. The first gives the header.
        show: Turns a value into text.

    Yields:
        The header, the rule under it, and a line for each row, without line ends.
    """
    for index, row in enumerate(rows):
        if index == 0:
            yield _markdown_line(row)
            yield _markdown_line(["---"] * len(row))
        yield _markdown_line(map(show, row.values()))


def markdown_table(rows: Iterable[Row], show: Callable[[object], str] = cell) -> str:
    """A whole Markdown table.

    Args:
        rows: Rows with the same columns. The first gives the header.
        show: Turns a value into text.

    Returns:
        The table, with a line end after its last row.
    """
    return "".join(f"{line}\n" for line in markdown_lines(rows, show))


def _markdown_line(texts: Iterable[str]) -> str:
    escaped = [str(text).replace("|", r"\|") for text in texts]
    return f"| {' | '.join(escaped)} |"
