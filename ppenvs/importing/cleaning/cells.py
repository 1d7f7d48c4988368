"""Reads a column's cells as numbers or as labels, and refuses to guess where they could be either.

A clean column is a Series of numbers, or a categorical of sorted labels. An empty cell is NaN.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa

from ppenvs.core import limits
from ppenvs.core.checks import Array
from ppenvs.importing.arguments import IrregularLogError
from ppenvs.importing.reading.numerals import MARKS, Convention, Numerals
from ppenvs.importing.words import NO_BID

TRUTHS = ("false", "true")
LARGEST_EXACT = 2**53
"""Whole numbers from this size on may share a float."""
MOSTLY_NUMBERS = 0.9
"""A covariate of which this share of distinct cells are numbers is one, with slips among them."""
SHORTEST_WORD = 3
"""Letters in a word. In shorter codes, such as ``a`` and ``A``, the letter case may matter."""
LEAST_NEIGHBOURS = 3
NEIGHBOURLY = 3
"""A cell lies within this factor of the range of that many others. A wrong mark is off by 1,000."""
FIRST_LOOK = 100
"""Rows for each label in which all labels usually show, which saves counting the rest."""


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds numbers."""
    return column.dtype.kind in "iuf"


def comparable(column: pd.Series) -> Array:
    """A clean column's numbers, or the codes of its labels."""
    if column.dtype.kind == "M":
        return column.to_numpy().view(np.int64)
    return np.asarray(column if is_numeric(column) else column.cat.codes)


def distinct_values(column: pd.Series) -> tuple[Array, pd.Index]:
    """Each cell's code (-1 if it is empty), and what the codes stand for. Numbers are sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        labels = column.cat.categories
        for part in (codes[: FIRST_LOOK * len(labels)], codes):
            if np.bincount(part + np.int64(1), minlength=len(labels) + 1)[1:].all():
                return codes, labels
        return distinct_values(column.cat.remove_unused_categories())
    if column.dtype == np.int64 and len(column):
        values = column.to_numpy()
        least = values.min()
        if int(values.max()) - int(least) < len(values):  # counting is quicker than hashing
            offsets = values - least
            seen = np.bincount(offsets) > 0
            codes = offsets if seen.all() else (seen.cumsum() - 1)[offsets]
            return codes, pd.Index(np.flatnonzero(seen) + least)
    return pd.factorize(column, sort=is_numeric(column))


def joint_codes(columns: Sequence[Array]) -> Array:
    """Number the combinations that occur in some columns of codes, in sorted order."""
    codes = columns[0].astype(np.int64, copy=False)
    for column in columns[1:]:
        pairs = codes * (int(column.max()) + 1) + column
        codes = distinct_values(pd.Series(pairs, copy=False))[0]
    return codes


def key_codes(columns: Sequence[pd.Series]) -> Array:
    """Number the combinations that occur in some columns without gaps, in sorted order."""
    return joint_codes([distinct_values(column)[0] for column in columns])


def truths(labels: pd.Index) -> Array | None:
    """Labels that all say true or false, as booleans. None for other labels."""
    if len(labels) > len(TRUTHS):
        return None
    words = labels.str.lower()
    if not words.is_unique or not set(words) <= set(TRUTHS):
        return None
    return np.asarray(words == "true")


def _is_number(cell: object) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def _trimmed(cells: pd.Series) -> pd.Series:
    """Cells as text, without the spaces or the NULs with which exports pad them."""
    return cells.astype(str).str.strip().str.rstrip("\0").str.rstrip()


def _numbers_and_text(distinct: pd.Index) -> tuple[pd.Series, pd.Series]:
    """Those of some cells that are stored as numbers, and all of them as text."""
    cells = pd.Series(distinct).infer_objects() if len(distinct) else pd.Series([], dtype=str)
    stored_as_number = pd.Series(is_numeric(cells), cells.index)
    if distinct.dtype == object:
        stored_as_number = pd.Series(map(_is_number, distinct), dtype=bool)
        cells = pd.Series(distinct, dtype=object) if stored_as_number.any() else cells
    text = _trimmed(cells)
    if stored_as_number.any():
        text = text.mask(stored_as_number, text.str.removesuffix(".0"))
    return cells[stored_as_number].astype(object).astype(np.float64), text


class DistinctCells:
    """The distinct cells of a column that does not hold plain numbers. Each is read once.

    Args:
        column: The column as it came.

    Attributes:
        column: The same.
        codes: For each row, the position of its distinct cell, or -1 if it is empty.
        typed: The distinct cells that the file stores as numbers, which are never parsed as text.
        text: Every distinct cell as text, without stray spaces.
    """

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.codes, distinct = distinct_values(column)
        if isinstance(distinct.dtype, pd.StringDtype):
            self.typed = pd.Series(np.empty(0))
            text = _trimmed(pd.Series(distinct))
        else:
            self.typed, text = _numbers_and_text(distinct)
        text = _normalized(text, "NFC")
        blank = text.array == ""
        self.text = text.mask(blank) if blank.any() else text

    @cached_property
    def numerals(self) -> Numerals:
        """The cells that the file stores as text."""
        return Numerals(self.text.drop(self.typed.index) if len(self.typed) else self.text)

    def row_of(self, cell: int) -> int:
        """The number of the first row that holds a distinct cell."""
        return int(self.column.index[(self.codes == cell).argmax()])

    def as_labels(self) -> pd.Series:
        """The column as labels, exactly as they are written."""
        order, labels = pd.factorize(self.text, sort=True)
        in_order = (order == np.arange(len(order))).all()
        codes = self.codes if in_order else np.append(order, -1).astype(np.int32)[self.codes]
        return _like(self.column, pd.Categorical.from_codes(codes, labels))

    def as_quantity(self, convention: Convention) -> pd.Series:
        """The column as numbers if at least half of its distinct cells are, and else as labels."""
        numerals = self.numerals
        numbers = len(self.typed) + numerals.numeric.sum()
        if numbers == 0 or numbers < (~numerals.numeric).sum():
            return self._as_names()
        if not numerals.numeric.all():
            odd = numerals.numeric.idxmin()
            error = IrregularLogError if NO_BID.search(self.text[odd]) else ValueError
            raise error(
                f"column {self.column.name!r} holds numbers, but row {self.row_of(odd)} has "
                f"{self.text[odd]!r}; correct that cell, or list it in missing if it stands for no "
                "value. If the column holds names and not amounts, list the column in labels"
            )
        mark = convention.mark_for(numerals) or self._mark_by_size()
        if mark is None:
            odd = numerals.ambiguous.index[0]
            self._refuse(
                f"is ambiguous: {self.text[odd]!r} in row {self.row_of(odd)} may be in thousands "
                "or not; set decimal to the mark that comes before a fraction, '.' or ','"
            )
        elif not numerals.fits[mark].all():
            odd = numerals.fits[mark].idxmin()
            self._refuse(
                f"has {self.text[odd]!r} in row {self.row_of(odd)}, but the decimal mark is "
                f"{mark!r}, going by {convention.source}; write all numbers in one way"
            )
        return self._spread(self._numbers(str(mark)))

    def _mark_by_size(self) -> str | None:
        """The one decimal mark under which the text is about as large as the stored numbers."""
        sizes = self.typed.abs()[self.typed != 0]
        if len(sizes) < LEAST_NEIGHBOURS:
            return None
        ambiguous = Numerals(self.numerals.ambiguous)
        low, high = sizes.min() / NEIGHBOURLY, sizes.max() * NEIGHBOURLY
        plausible = [mark for mark in MARKS if ambiguous.read(mark).abs().between(low, high).all()]
        return plausible[0] if len(plausible) == 1 else None

    def as_key(self, convention: Convention) -> pd.Series:
        """The column as numbers if that loses nothing of what tells its cells apart."""
        if not Numerals(self.text[:FIRST_LOOK]).numeric.all():  # a quick way out for most names
            return self._as_names()
        numerals = self.numerals
        if not numerals.numeric.all() or (numerals.text.empty and self.typed.empty):
            return self._as_names()
        fitting = [mark for mark, fits in numerals.fits.items() if fits.all()]
        mark = fitting[0] if len(fitting) == 1 else convention.mark_for(numerals)
        if mark not in fitting or numerals.text.str.match("0[0-9]").any():
            return self.as_labels()
        numbers = self._numbers(str(mark))
        if (numbers.abs() >= LARGEST_EXACT).any():
            return self.as_labels()
        if not numbers.is_unique:
            spellings = self.text[numbers.index].str.replace(rf"[{mark}]0+$", "", regex=True)
            if spellings.nunique() > numbers.nunique():  # as with 1.1 and 1.10, but not 1 and 1.0
                return self.as_labels()
        return self._spread(numbers)

    def _numbers(self, mark: str) -> pd.Series:
        parsed = self.numerals.read(mark)
        return pd.concat([self.typed, parsed]) if len(self.typed) else parsed

    def _spread(self, numbers: pd.Series) -> pd.Series:
        """The column in which each distinct cell is its number."""
        values = numbers.reindex(self.text.index).to_numpy()
        whole = (values == np.rint(values)).all() and (np.abs(values) < LARGEST_EXACT).all()
        if whole and self.codes.min() >= 0:
            return _like(self.column, values.astype(np.int64)[self.codes])
        return _floats(self.column, np.append(values, np.nan)[self.codes])

    def _folded(self) -> pd.Series:
        """Each distinct cell without its letter case, its spaces and a final full stop."""
        return _normalized(self.text, "NFKC").str.lower().str.replace(" ", "").str.rstrip(".")

    def usual_spellings(self) -> pd.Series:
        """For each distinct cell, the commonest spelling of its word. Short codes keep theirs."""
        folded = self._folded()
        is_word = folded.str.contains(rf"[^\W\d_]{{{SHORTEST_WORD}}}", na=False)
        if not folded[is_word].duplicated().any():
            return self.text
        uses = np.bincount(self.codes + 1, minlength=len(self.text) + 1)[1:]
        words = self.text.iloc[np.argsort(-uses, kind="stable")][is_word]
        return self.text.mask(is_word, words.groupby(folded).transform("first"))

    def _as_names(self) -> pd.Series:
        """Labels that differ only in letter case, spacing or a full stop may be one or two."""
        if self.text.dropna().str.lower().isin(TRUTHS).all():
            self.text = self.text.str.capitalize()
        folded = self._folded()
        if folded.nunique() < self.text.nunique():
            folded = folded[~self.text.duplicated()]
            second = folded.duplicated().idxmax()
            first = (folded == folded[second]).idxmax()
            self._refuse(
                f"has {self.text[first]!r} in row {self.row_of(first)} and "
                f"{self.text[second]!r} in row {self.row_of(second)}; "
                "spell them alike, or if they do differ, list the column in labels"
            )
        return self.as_labels()

    def _refuse(self, fault: str) -> None:
        raise ValueError(f"column {self.column.name!r} {fault}")


def clean_quantities(
    columns: Mapping[str, pd.Series], convention: Convention
) -> tuple[dict[str, pd.Series], Convention, dict[str, set[str]]]:
    """Clean the columns that hold amounts if they hold numbers, under one decimal mark.

    Args:
        columns: The columns as they came, by name.
        convention: What is known of the decimal mark so far.

    Returns:
        The clean columns, what is then known of the mark, and each column's currency signs.

    Raises:
        ValueError: If a cell is ambiguous, or at odds with the others.
    """
    written = {
        name: DistinctCells(column) for name, column in columns.items() if not is_numeric(column)
    }
    convention = convention.learn({name: cells.numerals for name, cells in written.items()})
    cleaned = {}
    currencies = {}
    for name, column in columns.items():
        if name not in written:
            cleaned[name] = _plain_numbers(column)
            continue
        cleaned[name] = written[name].as_quantity(convention)
        if is_numeric(cleaned[name]):
            currencies[name] = written[name].numerals.currencies
    return cleaned, convention, currencies


def clean_covariate(column: pd.Series, convention: Convention) -> pd.Series:
    """Clean a column that describes contracts: as amounts, unless it holds names or codes."""
    if is_numeric(column):
        return _plain_numbers(column)
    cells = DistinctCells(column)
    numerals = cells.numerals
    if numerals.numeric.mean() < MOSTLY_NUMBERS or numerals.text.str.match("0[0-9]").any():
        return cells.as_key(convention)
    return cells.as_quantity(convention.learn({str(column.name): numerals}))


def clean_key(column: pd.Series, convention: Convention) -> pd.Series:
    """Clean a column that tells rows or contexts apart, so that no two of its values merge.

    Args:
        column: The column as it came. It may mix numbers and text.
        convention: What is known of the decimal mark.

    Returns:
        The clean column.

    Raises:
        ValueError: If it has already lost digits, or two labels may be spellings of one.
    """
    if not is_numeric(column):
        return DistinctCells(column).as_key(convention)
    long = column.max() >= LARGEST_EXACT if column.count() else False
    if long and column.dtype.kind == "f":
        raise ValueError(
            f"column {column.name!r} holds numbers that are too long for a float to tell apart; "
            "import the original file, or read the column from it as text"
        )
    return DistinctCells(column).as_labels() if long else _plain_numbers(column)


def _like(column: pd.Series, values: Array | pd.Categorical) -> pd.Series:
    return pd.Series(values, column.index, name=column.name, copy=False)


def _normalized(text: pd.Series, form: str) -> pd.Series:
    accented = text.str.contains("[^ -~]", na=False)
    return text.mask(accented, text[accented].str.normalize(form)) if accented.any() else text


def _plain_numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "i" and not column.hasnans:
        return _like(column, column.to_numpy(np.int64))
    if column.dtype.kind == "f" and column.dtype.itemsize == 4:
        digits = pa.array(column).cast(pa.string())  # so that Stata's 12.3 is not 12.30000019
        return _floats(column, digits.cast(pa.float64()).to_numpy(zero_copy_only=False))
    return _floats(column, column.to_numpy(np.float64, na_value=np.nan))


def _floats(column: pd.Series, values: Array) -> pd.Series:
    huge = np.abs(values) > limits.LARGEST_NUMBER
    if huge.any():
        first = huge.argmax()
        raise ValueError(
            f"column {column.name!r} is infinite or huge ({values[first]:g}) "
            f"in row {column.index[first]}; correct or empty it"
        )
    return _like(column, values)


def as_amounts(column: pd.Series) -> pd.Series:
    """A clean column that must hold numbers, or a ``ValueError`` if it holds labels."""
    if is_numeric(column):
        return column
    if column.count():
        row = column.first_valid_index()
        raise ValueError(f"{column.name!r} must hold amounts, but row {row} has {column[row]!r}")
    return pd.Series(np.nan, column.index, name=column.name)


def as_words(column: pd.Series) -> Array:
    """A clean column as ``str`` objects, with ``""`` for an empty cell."""
    codes, labels = distinct_values(column)
    if column.dtype.kind == "i":
        labels = pd.Index(pa.array(labels).cast(pa.string()))
    elif is_numeric(column):
        labels = labels.astype(str).str.removesuffix(".0")
    else:
        labels = labels.where(~labels.str.lower().isin(TRUTHS), labels.str.capitalize())
    return np.asarray(np.append(labels.to_numpy(object), "")[codes])
