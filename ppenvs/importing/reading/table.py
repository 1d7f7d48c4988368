"""A user's table as it was read, and how the wanted columns are found in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import pairwise

import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import TooLargeError
from ppenvs.importing.reading.numerals import Convention
from ppenvs.importing.words import plain_title

TITLE_ROWS = 50
"""How far down the header may be. Titles and export details take a dozen rows or so."""


@dataclass(frozen=True)
class Request:
    """What to read from a table.

    Attributes:
        names: The wanted columns.
        numeric: Those that hold quantities if they hold numbers. The rest are keys and labels,
            which are read as written.
        sheet: The sheet of a workbook, or None for the one that has the columns.
        convention: The decimal mark, if the user gave it.
        encoding: The encoding of a text file that has no byte-order mark.
        covariates: The wanted columns that hold quantities unless they hold names or codes.
        as_written: Whether every column is read, and a text file's cells are all left as text.
    """

    names: Sequence[str]
    numeric: Sequence[str]
    sheet: str | None
    convention: Convention
    encoding: str
    covariates: Sequence[str] = ()
    as_written: bool = False


@dataclass(frozen=True)
class Table:
    """The cells below a header, as they came. Each index is the row number that a user sees.

    Attributes:
        frame: The wanted columns, under the names that the user gave.
        whole: Every column that was read, in the file's order and under its title.
        convention: What the reading showed of the decimal mark.
        formats: For a workbook, the number format of each wanted column.
        implied_key: Columns of the frame within which the layout numbers its episodes, such as a
            lab's session. They belong to any episode key.
        notes: Sentences for the receipt about the layout.
        ends: Where several sheets were joined, the last row of each.
    """

    frame: pd.DataFrame
    whole: pd.DataFrame
    convention: Convention
    formats: Mapping[str, str] = field(default_factory=dict)
    implied_key: Sequence[str] = ()
    notes: Sequence[str] = ()
    ends: Sequence[int] = ()

    @property
    def parts(self) -> list[pd.DataFrame]:
        """``whole``, cut into the sheets that were joined."""
        if not self.ends:
            return [self.whole]
        return [self.whole.loc[start + 1 : end] for start, end in pairwise([0, *self.ends])]


def require_at_most(size: int, limit: int, what: str) -> None:
    """Raise ``TooLargeError`` if there are more than ``limit`` of ``what``."""
    if size > limit:
        raise TooLargeError(
            f"there are {size:,} {what}, over the limit of {limit:,}; "
            "import the episodes of a shorter period"
        )


def count_found(header: Iterable[object], names: Sequence[str]) -> int:
    """How many of ``names`` are in ``header``."""
    return len(set(map(plain_title, header)) & set(map(plain_title, names)))


def count_worded(row: Iterable[object]) -> int:
    """How many cells of a ``row`` have a letter, as nearly all of a header's do."""
    return sum(isinstance(cell, str) and any(map(str.isalpha, cell)) for cell in row)


def header_row(rows: Sequence[Sequence[object]], names: Sequence[str]) -> int:
    """The position of the first row with the most of the wanted names or, if none, of words."""
    if not rows:
        raise ValueError("the file is empty")
    if not names:
        return max(range(len(rows)), key=lambda place: count_worded(rows[place]))
    wanted = count_found(names, names)
    found = []
    for row in rows:
        found.append(count_found(row, names))
        if found[-1] == wanted:
            break
    return found.index(max(found))


def find_columns(header: Iterable[object], names: Sequence[str]) -> dict[str, int]:
    """The position of each name in ``header``. A name that is absent or there twice is an error."""
    titles = [str(title).strip() for title in header]
    plain_titles = list(map(plain_title, titles))
    positions = {}
    for name in names:
        exact = [place for place, title in enumerate(titles) if title == name]
        alike = [place for place, title in enumerate(plain_titles) if title == plain_title(name)]
        places = exact or alike
        if not places:
            closest = ", ".join(map(repr, get_close_matches(name, titles, n=8, cutoff=0)))
            absent = [other for other in names if plain_title(other) not in plain_titles]
            raise ValueError(
                f"there is no column {' or '.join(map(repr, absent))}; the closest are {closest}"
            )
        if len(places) > 1:
            raise ValueError(
                f"columns {places[0] + 1} and {places[1] + 1} are both called {name!r}; rename one"
            )
        positions[name] = places[0]
    return positions


def select(body: pd.DataFrame, header: Sequence[object], request: Request, first_row: int) -> Table:
    """The wanted columns of ``body``, whose first row a user sees as row ``first_row``."""
    require_at_most(len(body), limits.MOST_IMPORTED_ROWS, "rows")
    positions = find_columns(header, request.names)
    row_numbers = pd.RangeIndex(first_row, first_row + len(body))
    columns = {name: body.iloc[:, place].array for name, place in positions.items()}
    whole = body.iloc[:, : len(header)].copy(deep=False)
    whole.index = row_numbers
    whole.columns = [str(title).strip() for title in header]
    return Table(pd.DataFrame(columns, row_numbers, copy=False), whole, request.convention)
