"""Finds the wanted columns in a file or a DataFrame. The result's index is the row number that a user sees."""

import csv
import io
import os
import zipfile
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from struct import error as StructError
from typing import Any
from unicodedata import normalize

import pandas as pd

from ppenvs.core.checks import TooLargeError

MOST_BYTES = 2**30
MOST_WORKBOOK_BYTES = 2**29  # unzipped
MOST_ROWS = 2 * 10**7
TITLE_ROWS = 50  # how far down the header may be
SEPARATORS = ",;\t|"


def read_table(
    source: Any,
    names: Sequence[str],
    labels: Sequence[str],
    sheet: str | None,
    decimal: str | None,
    encoding: str,
) -> pd.DataFrame:
    """The columns called ``names``, whatever their letter case and spacing, with their cells as they came."""
    if isinstance(source, pd.DataFrame):
        return _select(source, source.columns, names, 1)
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"expected a DataFrame or a file's path, not {type(source).__name__}")
    path = Path(source)
    _require_at_most(path.stat().st_size, MOST_BYTES, f"bytes in {path}")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise ValueError(f"cannot read {suffix} files; save {path.name} as .xlsx or .csv")
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _workbook(path, names, sheet)
        if suffix in (".parquet", ".pq", ".dta"):
            frame = _columnar(path, names)
            return _select(frame, frame.columns, names, 1)
        return _text(path, names, labels, decimal, encoding)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text; save it as CSV UTF-8, or name its encoding, such as cp1252 or utf-16"
        ) from None
    except (
        LookupError,
        csv.Error,
        pd.errors.ParserError,
        zipfile.BadZipFile,
        SyntaxError,
    ) as error:
        raise ValueError(f"cannot read {path}: {' '.join(str(error).split())}") from None


def _require_at_most(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise TooLargeError(
            f"there are {size:,} {what}, over the limit of {limit:,}; import a part of the log"
        )


def _plain(name: Any) -> str:
    return " ".join(
        normalize("NFKC", str(name)).replace("\ufeff", "").replace("_", " ").split()
    ).casefold()


def _found(header: Iterable[Any], names: Sequence[str]) -> int:
    return len(set(map(_plain, header)) & set(map(_plain, names)))


def _header_row(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> int:
    """The first row with the most of the wanted names."""
    if not rows:
        raise ValueError("the file is empty")
    return max(range(len(rows)), key=lambda row: _found(rows[row], names))


def _places(header: Iterable[Any], names: Sequence[str]) -> dict[str, int]:
    """Where each name is in the header."""
    titles, columns = [str(title).strip() for title in header], {}
    for name in names:
        places = [i for i, title in enumerate(titles) if title == name]
        places = places or [i for i, title in enumerate(titles) if _plain(title) == _plain(name)]
        if not places:
            known = get_close_matches(name, titles, 8, 0)
            raise ValueError(
                f"there is no column {name!r}; the closest are {', '.join(map(repr, known))}"
            )
        if len(places) > 1:
            raise ValueError(
                f"columns {places[0] + 1} and {places[1] + 1} are both called {name!r}; rename one"
            )
        columns[name] = places[0]
    return columns


def _select(
    body: pd.DataFrame, header: Iterable[Any], names: Sequence[str], first_row: int
) -> pd.DataFrame:
    _require_at_most(len(body), MOST_ROWS, "rows")
    columns = {name: body.iloc[:, place].array for name, place in _places(header, names).items()}
    return pd.DataFrame(columns, pd.RangeIndex(first_row, first_row + len(body)), copy=False)


def _text(
    path: Path, names: Sequence[str], labels: Sequence[str], decimal: str | None, encoding: str
) -> pd.DataFrame:
    with open(path, encoding=encoding, newline="") as file:
        head = "".join(islice(iter(lambda: file.readline(2**20), ""), 2 * TITLE_ROWS)).removeprefix(
            "\ufeff"
        )
    readers = {
        s: csv.reader(io.StringIO(head, newline=""), delimiter=s, skipinitialspace=True)
        for s in SEPARATORS
    }
    splits = {s: list(islice(reader, TITLE_ROWS)) for s, reader in readers.items()}
    separator = max(
        splits,
        key=lambda s: max(((_found(row, names), len(row)) for row in splits[s]), default=(0, 0)),
    )
    rows = splits[separator]
    top = _header_row(rows, names)
    _places(rows[top], names)  # a wrong name fails before the read
    # Text is quickest to read as categories, and labels such as 007 must not become numbers.
    text = {
        i for row in rows[top + 1 : top + 2] for i, cell in enumerate(row) if cell[:1].isalpha()
    }
    text |= {i for i, title in enumerate(rows[top]) if _found([title], labels)}
    body = pd.read_csv(
        path,
        sep=separator,
        decimal=decimal or ("," if separator == ";" else "."),
        encoding=encoding,
        names=range(max(map(len, rows[top:]))),
        skiprows=top + 1,
        skip_blank_lines=False,
        dtype=dict.fromkeys(text, "category"),
        skipinitialspace=f"{separator} " in head,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    if (
        body.shape[1] > len(rows[top])
        and (overflowing := body.iloc[:, len(rows[top]) :].notna().any(axis=1)).any()
    ):
        row = overflowing.argmax() + top + 2
        raise ValueError(
            f"row {row} has more cells than the header; put quotes around cells that hold {separator!r}"
        )
    return _select(body, rows[top], names, top + 2)


def _workbook(path: Path, names: Sequence[str], sheet: str | None) -> pd.DataFrame:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    _require_at_most(size, MOST_WORKBOOK_BYTES, f"bytes in {path} once unzipped")
    options: dict[str, Any] = {
        "header": None,
        "dtype": object,
        "keep_default_na": False,
        "na_values": [""],
    }
    with pd.ExcelFile(path, engine="openpyxl") as book:
        sheets = book.sheet_names if sheet is None else [sheet]
        tops = {
            name: pd.read_excel(book, name, nrows=TITLE_ROWS, **options).to_numpy().tolist()
            for name in sheets
        }
        found = {
            name: max((_found(row, names) for row in rows), default=0)
            for name, rows in tops.items()
        }
        best = [name for name in sheets if found[name] == max(found.values())]
        if len(best) > 1 and found[best[0]] == len(names):
            raise ValueError(
                f"the sheets {best[0]!r} and {best[1]!r} both have these columns; choose one with sheet"
            )
        top = _header_row(tops[best[0]], names)
        cells = pd.read_excel(book, best[0], **options)
    return _select(cells.iloc[top + 1 :].infer_objects(), cells.iloc[top], names, top + 2)


def _columnar(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """Only the wanted columns of a Stata or Parquet file, so that no other can stop the import."""
    from pyarrow.dataset import dataset

    def wanted(header: Iterable[str]) -> list[str] | None:
        """None, where a name is missing, reads every column for the message to choose from."""
        titles = [title for title in header if _found([title], names)]
        return titles if _found(titles, names) == _found(names, names) else None

    try:
        if path.suffix.lower() == ".dta":
            with pd.read_stata(path, iterator=True) as reader:
                return reader.read(columns=wanted(reader.variable_labels()))
        source = dataset(path)
        _require_at_most(source.count_rows(), MOST_ROWS, f"rows in {path}")
        return pd.read_parquet(path, columns=wanted(source.schema.names))
    except TooLargeError:
        raise
    except (ValueError, StructError) as error:
        cause = " ".join(str(error).split()).split(". ")[0]
        raise ValueError(
            f"cannot read {path}, which may be cut short or of another kind: {cause}"
        ) from None
