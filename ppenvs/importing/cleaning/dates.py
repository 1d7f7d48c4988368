"""Reads a column of dates, and refuses to guess whether the day or the month comes first."""

import numpy as np
import pandas as pd

from ppenvs.importing.cleaning.cells import DistinctCells, is_numeric
from ppenvs.importing.reading.numerals import EMPTY_WORDS
from ppenvs.importing.words import words_of

YEAR_LAST = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b"
COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
"""A date such as 20070607."""
MONTHS = 12
EXCEL_ORIGIN = "1899-12-30"
EXCEL_DAYS = (25_569, 73_050)
"""Excel's numbers for 1970 and 2100. It shows and saves them where a cell has lost its format."""


def read_dates(column: pd.Series, date_format: str | None = None) -> pd.Series:
    """Read a column that says when something happened.

    Args:
        column: The column as it came.
        date_format: How its text is written, in the codes of ``strptime``. By default, the cells
            must show it.

    Returns:
        Dates, or numbers if the column holds plain ones such as years. Zones become UTC.

    Raises:
        ValueError: If a cell is no date, or the cells could be read in two ways.
    """
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    cells = DistinctCells(column)
    text = cells.text[cells.text.notna() & ~cells.text.str.lower().isin(EMPTY_WORDS)]
    if date_format is None and text.str.fullmatch(COMPACT).all():
        date_format = "%Y%m%d"
    if date_format is None and (is_numeric(column) or text.str.fullmatch(r"\d+(\.\d+)?").all()):
        distinct = text.astype(np.float64)
        if "date" in words_of(str(column.name)).split() and distinct.between(*EXCEL_DAYS).all():
            distinct = pd.to_datetime(distinct, unit="D", origin=EXCEL_ORIGIN).dt.round("s")
    else:
        distinct = _parsed(cells, text, date_format)
    spread = distinct.reindex(range(len(cells.text) + 1)).to_numpy()[cells.codes]
    return pd.Series(spread, column.index, name=column.name)


def _parsed(cells: DistinctCells, text: pd.Series, date_format: str | None) -> pd.Series:
    """Cells that a workbook stores as dates come as ISO text, whatever the format of the rest."""
    dates = pd.to_datetime(text, format=date_format or "ISO8601", errors="coerce", utc=True)
    rest = text[dates.isna()]
    if len(rest):
        style = "ISO8601" if date_format else "mixed"
        day_first = date_format is None and _day_comes_first(cells, rest)
        others = pd.to_datetime(rest, format=style, dayfirst=day_first, errors="coerce", utc=True)
        has_year = rest.str.contains(r"\d{4}|\d+\D+\w+\D+\d\d")
        dates = pd.concat([dates.dropna(), others.where(has_year)])
    if dates.isna().any():
        odd = dates.isna().idxmax()
        raise ValueError(
            f"column {cells.column.name!r} holds dates, but row {cells.row_of(odd)} has "
            f"{text[odd]!r}; correct that cell, or say how dates are written with date_format, "
            "such as '%d/%m/%Y'"
        )
    return dates.dt.tz_localize(None)


def _day_comes_first(cells: DistinctCells, text: pd.Series) -> bool:
    """What dates such as 13/02/2024 show. A day past the 12th settles it."""
    parts = text.str.extract(YEAR_LAST).dropna().astype(int)
    if parts.empty:
        return False
    first, second, year = (parts[place] for place in parts)
    day_first = (first > MONTHS).any()
    month_first = (second > MONTHS).any()
    may_lead_with_year = year.max() <= 31 and year.nunique() > first.nunique()
    if day_first != month_first and not (day_first and may_lead_with_year):
        return bool(day_first)
    name = cells.column.name
    if day_first and month_first:
        one, other = (first > MONTHS).idxmax(), (second > MONTHS).idxmax()
        raise ValueError(
            f"column {name!r} has {text[one]!r} in row {cells.row_of(one)} and {text[other]!r} in "
            f"row {cells.row_of(other)}; write all dates in one way"
        )
    odd = (first != second).idxmax()
    raise ValueError(
        f"column {name!r} is ambiguous: {text[odd]!r} in row {cells.row_of(odd)} may begin with "
        "the day or not; set date_format, such as '%d/%m/%Y' or '%m/%d/%Y'"
    )
