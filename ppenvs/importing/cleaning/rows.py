"""From a table as it was read to clean rows. Nothing here depends on how rows form episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ppenvs.core.progress import working
from ppenvs.importing.arguments import CellOptions, is_range
from ppenvs.importing.cleaning import ranges
from ppenvs.importing.cleaning.cells import (
    LARGEST_EXACT,
    TRUTHS,
    DistinctCells,
    clean_covariate,
    clean_key,
    clean_quantities,
    is_numeric,
)
from ppenvs.importing.cleaning.dates import read_dates
from ppenvs.importing.cleaning.totals import footer_rows, total_rows
from ppenvs.importing.reading.numerals import Convention, Numerals, currencies_named
from ppenvs.importing.reading.table import Table
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import listed, plain_title

TOTALS_REASON = "totals or means of other rows"
NOTES_REASON = "notes below the table"
BLANK_REASON = "blank in every column used"
HEADER_REASON = "repeats of the header"
LAYOUT_REASONS = (TOTALS_REASON, NOTES_REASON, BLANK_REASON, HEADER_REASON)
"""Why rows are dropped that belong to a sheet's layout, and record no episode."""


@dataclass(frozen=True)
class Cleaning:
    """How to treat a table's cells. Columns that are not named here are keys.

    Attributes:
        numeric: The columns that hold quantities if they hold numbers.
        money: Those of them that must be in one currency, because rules compare them.
        labels: The columns to take as text, whatever they look like.
        where: For some columns, the values of the rows to keep.
        missing: For some columns, the values that stand for an empty cell.
        covariates: The columns that hold quantities unless they hold names or codes.
        sums_are_totals: Whether a row that is the sum of others is dropped, though no word says so.
        date: The column of dates, or None.
        date_format: How dates are written, if the user said.
    """

    numeric: Sequence[str]
    money: Sequence[str]
    labels: Sequence[str]
    where: Mapping[str, Sequence[object]]
    missing: Mapping[str, Sequence[object]]
    covariates: Sequence[str] = ()
    sums_are_totals: bool = True
    date: str | None = None
    date_format: str | None = None

    @classmethod
    def asked(cls, cells: CellOptions, numeric: Sequence[str], money: Sequence[str]) -> "Cleaning":
        """What the user asked of the cells, where these columns hold quantities and money."""
        filters = cells.where, cells.missing
        return cls(numeric, money, cells.labels, *filters, date_format=cells.date_format)


@working("reading the cells")
def clean_rows(table: Table, cleaning: Cleaning) -> Ledger:
    """Drop the rows that are not data or not wanted, and read the cells of the rest.

    Args:
        table: The table as it was read.
        cleaning: How to treat its cells.

    Returns:
        The kept rows, whose columns are numbers or labels and may have gaps, and the dropped ones.

    Raises:
        ValueError: If a cell is ambiguous or wrong, or no row is left.
    """
    ledger = Ledger(table.frame)
    ledger.notes += table.notes
    _drop_filler(ledger)
    for part in table.parts:
        for footer, reason in zip(footer_rows(part), (TOTALS_REASON, NOTES_REASON), strict=True):
            if footer:
                ledger.drop(ledger.frame.index.isin(footer), reason)

    # Filters come first, since the rows that they leave out may hold anything.
    for name, wanted in cleaning.where.items():
        _keep_where(ledger, name, wanted, cleaning, table.convention)
    for name, values in cleaning.missing.items():
        column = ledger.frame[name]
        empty = holds(column, values, table.convention, is_key=name not in cleaning.numeric)
        ledger.replace({name: column.mask(empty)})

    quantities = {name: ledger.frame[name] for name in cleaning.numeric}
    cleaned, convention, currencies = clean_quantities(quantities, table.convention)
    for name in cleaning.money:
        named = currencies_named(name) | currencies_named(table.formats.get(name, ""))
        currencies[name] = currencies.get(name) or named
    _require_one_currency(currencies)
    ledger.replace(cleaned)

    if cleaning.sums_are_totals:
        _drop_totals(ledger, list(cleaned.values()), table.ends)

    for name, column in ledger.frame.items():
        if name == cleaning.date:
            ledger.replace({name: read_dates(column, cleaning.date_format)})
        elif name in cleaning.labels:
            ledger.replace({name: DistinctCells(column).as_labels()})
        elif name in cleaning.covariates and name not in cleaned:
            ledger.replace({name: clean_covariate(_spelled_alike(column, ledger), convention)})
        elif name not in cleaned:
            ledger.replace({name: clean_key(column, convention)})
    return ledger


def _drop_totals(ledger: Ledger, quantities: Sequence[pd.Series], ends: Sequence[int]) -> None:
    """Drop the rows that sum up others. Each sheet, which ends at one of ``ends``, has its own."""
    amounts = [column.to_numpy() for column in quantities if is_numeric(column)]
    totals = np.zeros(len(ledger.frame), bool)
    stops = ledger.frame.index.searchsorted(ends, "right") if ends else [len(totals)]
    for start, stop in pairwise([0, *stops]):
        if stop > start:
            totals[start:stop][total_rows([column[start:stop] for column in amounts])] = True
    ledger.drop(totals, TOTALS_REASON)


def _spelled_alike(column: pd.Series, ledger: Ledger) -> pd.Series:
    """A column in which each word has its commonest spelling, and a note of the others."""
    if is_numeric(column):
        return column
    cells = DistinctCells(column)
    spellings = cells.usual_spellings()
    changed = cells.text.notna() & (spellings != cells.text)
    if not changed.any():
        return column
    pairs = zip(cells.text[changed], spellings[changed], strict=True)
    readings = dict.fromkeys(f"{written!r} as {usual!r}" for written, usual in pairs)
    ledger.notes.append(f"In {column.name!r}, the import read {listed(readings, 5)}.")
    respelled = spellings.array.take(cells.codes, allow_fill=True)
    return pd.Series(respelled, column.index, name=column.name)


def _drop_filler(ledger: Ledger) -> None:
    """Drop blank rows and repeats of the header."""
    blank = np.ones(len(ledger.frame), bool)
    header = np.ones(len(ledger.frame), bool)
    numbers_first = sorted(ledger.frame.items(), key=lambda item: not is_numeric(item[1]))
    for name, column in numbers_first:
        suspects = blank | header
        if not suspects.any():
            break
        if is_numeric(column):
            blank &= column.isna().to_numpy()
            header[:] = False
            continue
        codes, distinct = pd.factorize(column[suspects])
        text = pd.Series(distinct, dtype=object).astype(str).str.strip()
        is_title = text.str.lower().str.replace("_", " ") == plain_title(name)
        blank[suspects] &= np.append(text == "", True)[codes]
        header[suspects] &= np.append(is_title, False)[codes]
    ledger.drop(blank, BLANK_REASON)
    ledger.drop(header[~blank], HEADER_REASON)


def _spelled(values: Sequence[object]) -> pd.Series:
    """Values that the user gave, spelled as cells are."""
    spellings = [DistinctCells(pd.Series([value])).text for value in values]
    return pd.concat([*spellings, pd.Series([], dtype=str)], ignore_index=True).dropna()


def _as_numbers(words: pd.Series, convention: Convention) -> pd.Series:
    """Those of the user's values that are numbers, with true as 1 and false as 0."""
    words = words.str.lower().replace({"false": "0", "true": "1"})
    if convention.mark == ",":
        words = words.str.replace(",", ".")
    return pd.to_numeric(words, errors="coerce").dropna()


def holds(
    column: pd.Series, values: Sequence[object], convention: Convention, is_key: bool
) -> pd.Series:
    """Whether each cell is one of ``values``, as text or as a number.

    Among keys, a value that some cell spells exactly matches no other spelling of its number.
    """
    words = _spelled(values)
    if is_numeric(column):
        numbers = _as_numbers(words, convention)
        single = column.dtype.kind == "f" and column.dtype.itemsize == 4
        return column.isin(numbers.astype(np.float32) if single else numbers)
    cells = DistinctCells(column)
    truth_words = words.str.lower()[words.str.lower().isin(TRUTHS)]
    found = cells.text.isin(words) | cells.text.str.lower().isin(truth_words)
    if is_key:
        words = words[~words.isin(cells.text)]
    mark = convention.mark or convention.usual or "."
    readable = Numerals(cells.numerals.text[cells.numerals.fits[mark]])
    numbers = pd.concat([cells.typed, readable.read(mark)]).reindex(cells.text.index)
    found |= numbers.isin(_as_numbers(words, convention)) & (numbers.abs() < LARGEST_EXACT)
    return pd.Series(np.append(found, False)[cells.codes], column.index)


def _keep_where(
    ledger: Ledger, name: str, wanted: Sequence[object], cleaning: Cleaning, convention: Convention
) -> None:
    column = ledger.frame[name]
    is_key = name not in cleaning.numeric
    spans = [str(value) for value in wanted if is_range(value)]
    if spans and not holds(column, spans, convention, is_key).any():  # a label may be "<5"
        is_date = name == cleaning.date
        kept = ranges.within(column, spans, convention, cleaning.date_format, is_date)
        kept |= holds(column, [value for value in wanted if value not in spans], convention, is_key)
        ledger.drop(~kept, f"left out because {name} is not {', '.join(_spelled(wanted))}")
        return
    if name in cleaning.labels:
        column = DistinctCells(column).as_labels()
    elif is_key:
        column = clean_key(column, convention)
    kept = holds(column, wanted, convention, is_key)
    choices = " or ".join(_spelled(wanted))
    if not kept.any():
        held = listed(column.dropna().unique(), 8)
        raise ValueError(f"no row has {name} {choices}; it holds {held}")
    ledger.drop(~kept, f"left out because {name} is not {choices}")


def _require_one_currency(currencies: Mapping[str, set[str]]) -> None:
    columns = {sign: name for name, signs in currencies.items() for sign in sorted(signs)}
    if len(columns) > 1:
        found = " and ".join(f"{sign} in {name!r}" for sign, name in columns.items())
        raise ValueError(f"the log mixes currencies, with {found}; convert them to one")
