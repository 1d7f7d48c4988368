"""Reads the wanted columns of a DataFrame or a file, whatever its format."""

import csv
import os
import struct
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import TooLargeError
from ppenvs.core.files import PathLike
from ppenvs.core.progress import working
from ppenvs.importing.reading import lab_tables
from ppenvs.importing.reading.delimited import read_delimited
from ppenvs.importing.reading.table import Request, Table, count_found, require_at_most, select
from ppenvs.importing.reading.workbooks import read_workbook
from ppenvs.importing.words import AUCTION_TITLE, AWARD_TITLE, LOT_TITLE, STATUS_TITLE, words_of

UNREADABLE_SUFFIXES = (".ods", ".numbers", ".gz", ".zip")
BINARY_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
"""How an old Excel workbook and a zip archive begin. Other ``.xls`` files are text."""
PARSE_ERRORS = (LookupError, csv.Error, pd.errors.ParserError, zipfile.BadZipFile, SyntaxError)


@working("reading the table")
def read_table(source: pd.DataFrame | PathLike, request: Request) -> Table:
    """Read a table.

    Args:
        source: A DataFrame, or the path of a text, Excel, Stata or Parquet file.
        request: What to read. Names match whatever their letter case and spacing.

    Returns:
        The table, with its cells as they came.

    Raises:
        ValueError: If the file cannot be read or lacks a column.
        TooLargeError: If it is past the limits on a file's size or rows.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, request)
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"expected a DataFrame or a file's path, not {type(source).__name__}")
    path = Path(source)
    require_at_most(path.stat().st_size, limits.MOST_FILE_BYTES, f"bytes in {path}")
    suffix = path.suffix.lower()
    if suffix in UNREADABLE_SUFFIXES or (suffix == ".xls" and _is_binary(path)):
        raise ValueError(f"cannot read {suffix} files; save {path.name} as .xlsx or .csv")
    try:
        if suffix in (".xlsx", ".xlsm"):
            return read_workbook(path, request)
        if suffix in (".parquet", ".pq", ".dta"):
            return _from_frame(_read_columnar(path, request), request)
        return read_delimited(path, request)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {request.encoding} text; save it as CSV UTF-8, or set encoding to the "
            "one that it was saved in, such as cp1252 for Excel in western Europe and America"
        ) from None
    except PARSE_ERRORS as error:
        raise ValueError(f"cannot read {path}: {' '.join(str(error).split())}") from None


def _is_binary(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(4) in BINARY_SIGNATURES


def _from_frame(frame: pd.DataFrame, request: Request) -> Table:
    """The named levels of the index count as columns."""
    levels = [name for name in frame.index.names if name is not None]
    levels = [name for name in levels if not count_found(frame.columns, [name])]
    if levels:
        frame = frame.reset_index(levels)
    if lab_tables.is_otree(list(frame.columns), request.names):
        return lab_tables.from_otree(frame, request)
    return select(frame, list(frame.columns), request, first_row=1)


def _read_columnar(path: Path, request: Request) -> pd.DataFrame:
    """Only the wanted columns of a Stata or Parquet file, so that no other can stop the import."""
    try:
        if path.suffix.lower() == ".dta":
            return _read_stata(path, request)
        return _read_parquet(path, request)
    except TooLargeError:
        raise
    except (ValueError, struct.error) as error:
        cause = " ".join(str(error).split()).split(". ")[0]
        raise ValueError(
            f"cannot read {path}, which may be cut short or of another kind: {cause}"
        ) from None


def _wanted(header: Iterable[str], request: Request) -> list[str] | None:
    """The titles to read. Where one is absent, None reads all for the message to choose from."""
    names = request.names
    titles = [title for title in header if count_found([title], names) or _qualifies_bids(title)]
    complete = count_found(titles, names) == count_found(names, names)
    return titles if complete and not request.as_written else None


def _qualifies_bids(title: str) -> bool:
    words = words_of(title)
    telling = (LOT_TITLE, AUCTION_TITLE, AWARD_TITLE)
    return bool(STATUS_TITLE.search(words) or any(kind.fullmatch(words) for kind in telling))


def _read_parquet(path: Path, request: Request) -> pd.DataFrame:
    from pyarrow.dataset import dataset

    source = dataset(path)
    require_at_most(source.count_rows(), limits.MOST_IMPORTED_ROWS, f"rows in {path}")
    # Without nullable integers, one empty cell would round a column of long identifiers.
    columns = _wanted(source.schema.names, request)
    return pd.read_parquet(path, columns=columns, dtype_backend="numpy_nullable")


def _read_stata(path: Path, request: Request) -> pd.DataFrame:
    """A quantity keeps its numbers unless every one of them has a value label."""
    with pd.read_stata(path, iterator=True) as reader:
        columns = _wanted(reader.variable_labels(), request)
        remarks = [title for title in columns or () if not count_found([title], request.names)]
        frame = reader.read(columns=columns and [c for c in columns if c not in remarks])
    for title in remarks:
        with suppress(ValueError):  # pandas refuses two values with one label
            frame[title] = pd.read_stata(path, columns=[title])[title]
    partly_labelled = []
    for title, column in frame.select_dtypes("category").items():
        all_labelled = all(isinstance(value, str) for value in column.cat.categories)
        if not all_labelled and count_found([title], request.numeric):
            partly_labelled.append(title)
    if partly_labelled:
        numbers = pd.read_stata(path, columns=partly_labelled, convert_categoricals=False)
        frame[partly_labelled] = numbers
    return frame
