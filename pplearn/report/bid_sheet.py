"""A user's tenders with the advised bids beside them, as a spreadsheet that runs no formula."""

import re
from collections.abc import Iterable, Iterator
from numbers import Real
from pathlib import Path

import pandas as pd

from ppenvs.core.progress import counted
from pplearn.report.authorship import write_csv, writing_table
from pplearn.report.numbers import Format
from pplearn.report.text import inert

DECIMALS = {"markup": 4, "win_probability": 4}  # more than a model of a log can know
PLAIN_NUMBER = re.compile(r"[+-]?[\d.,]+")


def _titles(cells: pd.DataFrame, advice: pd.DataFrame) -> list[str]:
    """The user's titles, and then the advice's, each of which gives way to one of the user's."""
    titles = [str(title) for title in cells.columns]
    for title in advice.columns:
        while title in titles:
            title = f"advised_{title}"
        titles.append(title)
    return titles


def _rows(table: pd.DataFrame) -> Iterator[tuple[object, ...]]:
    return table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)


def _csv_cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, str) and not PLAIN_NUMBER.fullmatch(value):
        return inert(value)
    return value


def _write_workbook(path: Path, rows: Iterable[Iterable[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Bids")

    def cell(value: object) -> object:
        if value is None or isinstance(value, Real):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
        text.data_type = "s"  # or else a text that starts with = is stored as a formula
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
    with writing_table(path) as temporary:
        book.save(temporary)


def write_bid_sheet(
    cells: pd.DataFrame, tenders: pd.DataFrame, advice: pd.DataFrame, path: Path
) -> None:
    """Write the spreadsheet, whole or not at all.

    Args:
        cells: The user's table, as it is written.
        tenders: The columns of it that were read. Their numbers are written as they were read, so
            that the sheet has one decimal mark.
        advice: What ``BidFunction.advise`` said of each row.
        path: The file, which is replaced if it exists. A ``.xlsx`` is a workbook, any other CSV.
    """
    amounts = tenders.select_dtypes("number")
    columns = [amounts.get(str(title).strip(), column) for title, column in cells.items()]
    cents = Format.for_amounts(advice["bid"].min()).places + 2
    rounded = advice.round(DECIMALS | {"expected_profit": cents})
    table = pd.concat([*columns, rounded], axis=1)
    rows = counted("writing rows", [_titles(cells, advice), *_rows(table)])
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, rows)
    else:
        write_csv(path, (map(_csv_cell, row) for row in rows))
