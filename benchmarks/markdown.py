"""The one way in which a benchmark prints a table that can be pasted into the docs."""

from collections.abc import Iterable

from pplearn.report.text import Row, markdown_lines, markdown_table


def _shown(value: object) -> str:
    """Two significant digits are all that most measurements have. For more, give text."""
    return f"{value:.2g}" if isinstance(value, float) else str(value)


def markdown(rows: Iterable[Row]) -> str:
    """A Markdown table of rows that map the names of the columns to values."""
    return markdown_table(rows, _shown)


def print_table(rows: Iterable[Row]) -> None:
    """Print the same table and a blank line. A generator's rows appear as they are measured."""
    for line in markdown_lines(rows, _shown):
        print(line, flush=True)
    print()
