"""Reads Excel workbooks, in which each cell keeps its own type."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ppenvs.core import limits
from ppenvs.core.progress import counted
from ppenvs.importing.reading import lab_tables
from ppenvs.importing.reading.table import (
    TITLE_ROWS,
    Request,
    Table,
    count_found,
    find_columns,
    header_row,
    require_at_most,
    select,
)
from ppenvs.importing.words import listed, plain_title

ALL_SHEETS = "*"
"""The ``sheet`` that joins every sheet with the wanted columns. No sheet can have this name."""
SHEET_COLUMN = "sheet"
"""The column that joined sheets gain, which holds their names."""


def read_workbook(path: Path, request: Request) -> Table:
    """Read a workbook.

    Args:
        path: The file.
        request: What to read.

    Returns:
        The table.

    Raises:
        ValueError: If a column is absent, or several sheets have them all and none was chosen.
        TooLargeError: If it is too large once unzipped.
    """
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    require_at_most(size, limits.MOST_WORKBOOK_BYTES, f"bytes in {path} once unzipped")
    with pd.ExcelFile(path, engine="openpyxl") as book:
        if request.sheet == ALL_SHEETS:
            return _joined_sheets(book, request)
        sheet = _only_sheet(book, request) if request.sheet is None else request.sheet
        return _read_sheet(book, sheet, request)


def _cells(book: pd.ExcelFile, sheet: str, rows: int | None = None) -> pd.DataFrame:
    return pd.read_excel(
        book, sheet, nrows=rows, header=None, dtype=object, keep_default_na=False, na_values=[""]
    )


def _read_sheet(book: pd.ExcelFile, sheet: str, request: Request) -> Table:
    cells = _cells(book, sheet)
    first_row = cells.iloc[:1].to_numpy().tolist()
    if lab_tables.is_ztree(first_row):
        return lab_tables.from_ztree(cells.fillna("").to_numpy().tolist(), request)
    if first_row and lab_tables.is_otree(first_row[0], request.names):
        return lab_tables.from_otree(cells.iloc[1:].set_axis(first_row[0], axis=1), request)

    top = header_row(cells.iloc[:TITLE_ROWS].to_numpy().tolist(), request.names)
    header = cells.iloc[top].tolist()
    worksheet = book.book.worksheets[sheet] if isinstance(sheet, int) else book.book[sheet]
    first_cells = next(worksheet.iter_rows(min_row=top + 2, max_row=top + 2), ())
    formats = {}
    for name, place in find_columns(header, request.names).items():
        if place < len(first_cells):
            formats[name] = first_cells[place].number_format or ""
    table = select(cells.iloc[top + 1 :], header, request, first_row=top + 2)
    return replace(table, formats=formats)


def _fullest_sheets(book: pd.ExcelFile, names: Sequence[str]) -> list[str]:
    """The sheets that have all the columns, or else the first that has the most."""
    if len(book.sheet_names) == 1:
        return list(book.sheet_names)
    found = {}
    for sheet in book.sheet_names:
        rows = _cells(book, sheet, TITLE_ROWS).to_numpy()
        found[sheet] = max((count_found(row, names) for row in rows), default=0)
    complete = [sheet for sheet, count in found.items() if count == count_found(names, names)]
    return complete or [max(found, key=found.__getitem__)]


def _only_sheet(book: pd.ExcelFile, request: Request) -> str:
    *others, last = _fullest_sheets(book, request.names)
    if others and not request.names:
        raise ValueError(f"choose one with sheet: {listed(map(repr, [*others, last]))}")
    if others:
        raise ValueError(
            f"the sheets {listed(map(repr, others))} and {last!r} {'all' if others[1:] else 'both'}"
            f" have these columns; choose one with sheet, or join them with sheet={ALL_SHEETS!r}"
        )
    return last


def _joined_sheets(book: pd.ExcelFile, request: Request) -> Table:
    """The sheets one below another. Their rows are numbered so that a user can find them."""
    own_columns = [name for name in request.names if plain_title(name) != SHEET_COLUMN]
    numeric = [name for name in request.numeric if name in own_columns]
    each = replace(request, names=own_columns, numeric=numeric)
    sheets = _fullest_sheets(book, own_columns)
    tables = [_read_sheet(book, sheet, each) for sheet in counted("reading sheets", sheets)]
    block = 10 ** len(str(max(max(table.frame.index, default=0) for table in tables)))

    frames, wholes = [], []
    for number, (sheet, table) in enumerate(zip(sheets, tables, strict=True), 1):
        rows = table.frame.index + number * block
        named = {name: sheet for name in request.names if name not in own_columns}
        frames.append(table.frame.assign(**named).set_axis(rows))
        wholes.append(table.whole.loc[:, ~table.whole.columns.duplicated()].set_axis(rows))
    frame = pd.concat(frames)
    require_at_most(len(frame), limits.MOST_IMPORTED_ROWS, "rows")
    note = (
        f"The sheets {listed(map(repr, sheets))} were joined. Row 2 of the first is numbered "
        f"{block + 2}, of the second {2 * block + 2}, and so on."
    )
    ends = [whole.index[-1] for whole in wholes if len(whole)]
    return replace(tables[0], frame=frame, whole=pd.concat(wholes), notes=[note], ends=ends)
