"""From a table as it was read to clean rows. Nothing here depends on how rows form episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppenvs.importing.cells import TRUTHS, Cells, clean_key, clean_quantities, is_numeric
from ppenvs.importing.numerals import Convention, Numerals, currencies_named
from ppenvs.importing.receipt import Ledger, listed
from ppenvs.importing.table import Table, plain_title
from ppenvs.importing.totals import footer_rows, total_rows

TOTALS_REASON = "totals of other rows"


@dataclass(frozen=True)
class Cleaning:
    """How to treat a table's cells. Columns that are not named here are keys.

    Attributes:
        numeric: The columns that hold quantities if they hold numbers.
        money: Those of them that must be in one currency, because rules compare them.
        labels: The columns to take as text, whatever they look like.
        where: For some columns, the values of the rows to keep.
        missing: For some columns, the values that stand for an empty cell.
    """

    numeric: Sequence[str]
    money: Sequence[str]
    labels: Sequence[str]
    where: Mapping[str, Sequence[object]]
    missing: Mapping[str, Sequence[object]]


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
    _drop_filler(ledger)
    footer = footer_rows(table.whole)
    if footer:
        ledger.drop(ledger.frame.index.isin(footer), TOTALS_REASON)

    # Filters come first, since the rows that they leave out may hold anything.
    for name, wanted in cleaning.where.items():
        _keep_where(ledger, name, wanted, cleaning, table.convention)
    for name, values in cleaning.missing.items():
        column = ledger.frame[name]
        ledger.replace({name: column.mask(_holds(column, values, table.convention))})

    quantities = {name: ledger.frame[name] for name in cleaning.numeric}
    cleaned, convention, currencies = clean_quantities(quantities, table.convention)
    for name in cleaning.money:
        named = currencies_named(name) | currencies_named(table.formats.get(name, ""))
        currencies[name] = currencies.get(name) or named
    _require_one_currency(currencies)
    ledger.replace(cleaned)

    totals = np.zeros(len(ledger.frame), bool)
    totals[total_rows([c.to_numpy() for c in cleaned.values() if is_numeric(c)])] = True
    ledger.drop(totals, TOTALS_REASON)

    for name, column in ledger.frame.items():
        if name in cleaning.labels:
            ledger.replace({name: Cells(column).as_labels()})
        elif name not in cleaned:
            ledger.replace({name: clean_key(column, convention)})
    return ledger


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
    ledger.drop(blank, "blank in every column used")
    ledger.drop(header[~blank], "repeats of the header")


def _spelled(values: Sequence[object]) -> pd.Series:
    """Values that the user gave, spelled as cells are."""
    spellings = [Cells(pd.Series([value])).text for value in values]
    return pd.concat([*spellings, pd.Series([], dtype=str)], ignore_index=True).dropna()


def _holds(column: pd.Series, values: Sequence[object], convention: Convention) -> pd.Series:
    """Whether each cell is one of ``values``: as written, or failing that as a number or truth."""
    if is_numeric(column):
        words = _spelled(values).str.lower()
        words = words.str.replace(",", ".") if convention.mark == "," else words
        numbers = pd.to_numeric(words.replace({"false": "0", "true": "1"}), errors="coerce")
        if column.dtype.kind == "f" and column.dtype.itemsize == 4:
            numbers = numbers.astype(np.float32)
        return column.isin(numbers.dropna())
    cells = Cells(column)
    found = pd.Series(False, cells.text.index)
    for word in _spelled(values):
        same = cells.text == word
        if word.lower() in TRUTHS:
            same = cells.text.str.lower() == word.lower()
        found |= same if same.any() else _same_number(cells, word, convention)
    return pd.Series(np.append(found, False)[cells.codes], column.index)


def _same_number(cells: Cells, word: str, convention: Convention) -> pd.Series:
    """Whether each distinct cell is the number ``word``, however it is spelled."""
    number = pd.to_numeric({"false": "0", "true": "1"}.get(word.lower(), word), errors="coerce")
    mark = convention.mark or convention.usual or "."
    numerals = Numerals(cells.numerals.text[cells.numerals.fits[mark]])
    numbers = pd.concat([cells.typed, numerals.read(mark)]).reindex(cells.text.index)
    return (numbers == number) & (numbers.abs() < 2**53)


def _keep_where(
    ledger: Ledger, name: str, wanted: Sequence[object], cleaning: Cleaning, convention: Convention
) -> None:
    column = ledger.frame[name]
    if name in cleaning.labels:
        kept = Cells(column).as_labels().isin(_spelled(wanted))
    else:
        if name not in cleaning.numeric:
            clean_key(column, convention)  # refuses Main beside main, of which one would be lost
        kept = _holds(column, wanted, convention)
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
