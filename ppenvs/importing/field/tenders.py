"""Reads a table of new contracts as the import read the logged ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ppenvs.core.contracts import AuctionTerms
from ppenvs.core.files import PathLike
from ppenvs.importing.cleaning.cells import as_amounts, as_words
from ppenvs.importing.cleaning.rows import Cleaning, clean_rows
from ppenvs.importing.reading.files import read_table
from ppenvs.importing.reading.numerals import Convention
from ppenvs.importing.reading.table import Request


def read_tenders(
    source: pd.DataFrame | PathLike,
    terms: AuctionTerms,
    type: str | None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read a table with a row for each contract to bid on.

    Args:
        source: A DataFrame, or the path of a text, Excel, Stata or Parquet file.
        terms: The terms of the log, which name the columns that a policy needs.
        type: The column of the bidder's own value or cost, or None.
        sheet: The sheet of a workbook. By default, the one that has the columns.
        decimal: The decimal mark. By default, the cells show it.
        encoding: The encoding of a text file that has no byte-order mark.

    Returns:
        Every column as it is written, and the needed ones as floats with NaN for a blank or as
        labels with ``""``. Both are indexed by the row numbers that a user sees, and lack blank
        rows, repeated headers and rows called totals.

    Raises:
        ValueError: If a column is absent, or a cell is ambiguous or wrong.
    """
    given = (type, terms.least_bid, terms.greatest_bid)
    money = [name for name in dict.fromkeys(given) if isinstance(name, str)]
    amounts = list(dict.fromkeys([*money, *filter(None, [terms.scale]), *terms.numbers]))
    names = list(dict.fromkeys([*amounts, *terms.labels]))
    request = Request(names, amounts, sheet, Convention.given(decimal), encoding, as_written=True)
    table = read_table(source, request)

    # A contract whose needed cells are all empty still has its row in the answer.
    filled = pd.Series(np.where(table.whole.notna().any(axis=1), 1, np.nan), table.whole.index)
    titles = table.frame.astype("string").eq(names).fillna(False).all(axis=1)
    frame = table.frame.assign(**{"": filled.mask(titles)})
    if type is not None:  # such as "TBD", which leaves that one contract without a bid
        frame[type] = frame[type].mask(_is_remark(frame[type]) & ~titles)
    cleaning = Cleaning(amounts, money, terms.labels, {}, {}, sums_are_totals=False)
    frame = clean_rows(replace(table, frame=frame), cleaning).frame
    columns = {name: as_amounts(frame[name]).to_numpy(np.float64) for name in amounts}
    columns |= {name: as_words(frame[name]) for name in terms.labels}
    return table.whole.loc[frame.index], pd.DataFrame(columns, frame.index)


def _is_remark(column: pd.Series) -> pd.Series:
    """Whether each cell is text without a digit, in a column that has some amounts."""
    has_digit = column.astype("string").str.contains("[0-9]").fillna(False).astype(bool)
    return column.notna() & ~has_digit & has_digit.any()
