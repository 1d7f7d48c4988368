"""The filters of ``where`` that keep a range of numbers or dates."""

import re
from collections.abc import Sequence

import pandas as pd

from ppenvs.importing.arguments import COMPARISON, SPAN
from ppenvs.importing.cleaning.cells import clean_quantities, is_numeric
from ppenvs.importing.cleaning.dates import read_dates
from ppenvs.importing.reading.numerals import Convention


def within(
    column: pd.Series,
    ranges: Sequence[str],
    convention: Convention,
    date_format: str | None,
    is_date: bool,
) -> pd.Series:
    """Whether each cell meets all the comparisons, and lies in one of the spans if there are any.

    Args:
        column: The column as it came.
        ranges: Text for which ``is_range`` holds. A span includes both its ends, and a year, month
            or day as an end includes all of itself.
        convention: What is known of the decimal mark.
        date_format: How dates are written, if the user said.
        is_date: Whether the user called it a column of dates.

    Raises:
        ValueError: If the column holds neither numbers nor dates.
    """
    name = str(column.name)
    values = column
    if not (is_date or any(re.search(r"\d{4}-\d\d", text) for text in ranges)):
        values = clean_quantities({name: column}, convention)[0][name]
    if values is column or not is_numeric(values):
        values = read_dates(column, date_format)

    spans = [match for match in map(SPAN.fullmatch, ranges) if match]
    kept = pd.Series(not spans, column.index)
    for span in spans:
        kept |= _meets(values, ">=", span[1]) & _meets(values, "<=", span[2])
    for comparison in filter(None, map(COMPARISON.fullmatch, ranges)):
        kept &= _meets(values, comparison[1], comparison[2])
    return kept


def _meets(values: pd.Series, sign: str, end: str | None) -> pd.Series:
    if end is None:
        return values.notna()
    try:
        if is_numeric(values):
            first = last = float(end)
        else:
            period = pd.Period(end)
            first, last = period.start_time, period.end_time
    except ValueError:
        held = "numbers" if is_numeric(values) else "dates"
        raise ValueError(f"{values.name!r} holds {held}, and {end} is not one") from None
    if sign in (">=", "<"):
        return values >= first if sign == ">=" else values < first
    return values <= last if sign == "<=" else values > last
