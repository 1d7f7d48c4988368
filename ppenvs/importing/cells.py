"""Reads a column's cells as numbers or as labels, and refuses to guess where they could be either."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from ppenvs.core.checks import Array

MISSING = (
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "-",
    "--",
    "–",
    "—",
    ".",
    "?",
)  # among numbers only
LARGEST = 1e100  # squares and their sums stay finite
TRUTHS = {"false", "true"}
CURRENCY = "[$€£¥₹]"
SPACES = "[ '’\u00a0\u202f\u2009]"


def distinct_values(column: pd.Series) -> tuple[Array, pd.Index]:
    """Each cell's code (-1 if it is empty) and what the codes stand for, without hashing where that is known."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        if np.bincount(codes + np.int64(1), minlength=len(column.cat.categories) + 1)[1:].all():
            return codes, column.cat.categories
        return distinct_values(column.cat.remove_unused_categories())
    if column.dtype == np.int64 and int(column.max()) - int(column.min()) < len(column):
        offsets = column.to_numpy() - column.min()
        seen = np.bincount(offsets) > 0
        return (seen.cumsum() - 1)[offsets], pd.Index(np.flatnonzero(seen) + column.min())
    return pd.factorize(column, sort=column.dtype.kind in "iuf")


def truths(labels: pd.Index) -> Array | None:
    """Labels that all say true or false, as booleans."""
    words = labels.str.lower() if len(labels) <= 2 else None
    return (
        np.asarray(words == "true")
        if words is not None and words.is_unique and set(words) <= TRUTHS
        else None
    )


def _number_pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


def _floats(values: Array, column: pd.Series) -> pd.Series:
    if (huge := np.abs(values) > LARGEST).any():
        value, row = values[huge.argmax()], column.index[huge.argmax()]
        raise ValueError(
            f"column {column.name!r} is infinite or huge ({value:g}) in row {row}; correct or empty it"
        )
    return pd.Series(values, column.index, name=column.name)


def clean(
    column: pd.Series, decimal: str | None, as_labels: bool = False, key: bool = False
) -> pd.Series:
    """Numbers, or a categorical of sorted labels without their stray spaces. An empty cell is NaN.

    A ``key`` tells rows or contexts apart, so it may mix numbers and text.
    """
    if column.dtype.kind in "iuf" and not as_labels:
        if column.dtype.kind in "iu" and not column.hasnans:
            return pd.Series(column.to_numpy(np.int64), column.index, name=column.name)
        if (
            column.dtype.kind == "f" and column.dtype.itemsize == 4
        ):  # Stata's 12.3 is not 12.30000019
            return _floats(
                pa.array(column).cast(pa.string()).cast(pa.float64()).to_numpy(False), column
            )
        return _floats(column.to_numpy(np.float64), column)
    codes, distinct = distinct_values(column)
    if distinct.dtype.kind == "f":
        distinct = distinct.astype(str).str.removesuffix(".0")
    text = pd.Series(distinct.astype(str)).str.strip()
    accented = text.str.contains("[^ -~]")
    text = text.mask(accented, text[accented].str.normalize("NFC")).mask(text == "")

    def row_of(index: int) -> int:
        return int(column.index[(codes == index).argmax()])

    try:
        parsed = None if as_labels else _numbers(text, decimal, row_of, key)
        if parsed is None and not as_labels:
            _require_one_spelling(
                text.mask(accented, text[accented].str.normalize("NFKC")), text, row_of
            )
    except ValueError as error:
        raise ValueError(f"column {column.name!r} {error}") from None
    if parsed is not None:
        return _floats(np.append(parsed.reindex(text.index), np.nan)[codes], column)
    order, labels = pd.factorize(text, sort=True)
    return pd.Series(
        pd.Categorical.from_codes(np.append(order, -1).astype(np.int32)[codes], labels),
        column.index,
        name=column.name,
    )


def _require_one_spelling(plain: pd.Series, text: pd.Series, row_of: Callable[[int], int]) -> None:
    """Refuse labels that differ only in letter case, spacing or a full stop: they may be one or two."""
    folded = plain.str.lower().str.replace(" ", "").str.rstrip(".")
    if folded.nunique() < text.nunique():
        folded = folded[~text.duplicated()]
        second = folded.duplicated().idxmax()
        first = (folded == folded[second]).idxmax()
        raise ValueError(
            f"has {text[first]!r} in row {row_of(first)} and {text[second]!r} in row {row_of(second)}; "
            "spell them alike, or if they do differ, list the column in labels"
        )


def _numbers(
    text: pd.Series, decimal: str | None, row_of: Callable[[int], int], key: bool
) -> pd.Series | None:
    """Distinct cells as numbers, or None if they are labels."""
    text = text[text.notna() & ~text.str.lower().isin(MISSING)]
    if text.str.contains(r"^[^A-Za-z]*\d").mean() < 0.5:  # a quick way out for most labels
        return None
    bare = text.str.replace(rf"\s*{CURRENCY}\s*", "", regex=True).str.replace("−", "-")
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # an accountant's negative
    bare = bare.str.replace(rf"{SPACES}(\d{{3}})\b", r"\1", regex=True)
    fits = {mark: bare.str.fullmatch(_number_pattern(mark)) for mark in decimal or ".,"}
    mark = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[mark].any() or fits[mark].mean() < (1 if key else 0.5):
        return None
    if not fits[mark].all():
        odd = fits[mark].idxmin()
        raise ValueError(
            f"holds numbers such as {text[fits[mark].idxmax()]!r}, but row {row_of(odd)} has {text[odd]!r}; "
            "correct or empty that cell, or list the column in labels"
        )
    if (
        all(fit.all() for fit in fits.values())
        and not decimal
        and (unsure := bare.str.contains("[.,]")).any()
    ):
        odd = unsure.idxmax()
        raise ValueError(
            f"is ambiguous: {text[odd]!r} in row {row_of(odd)} may be in thousands or not; set decimal to '.' or ','"
        )
    if (
        len(
            signs := [sign for sign in CURRENCY[1:-1] if text.str.contains(sign, regex=False).any()]
        )
        > 1
    ):
        raise ValueError(f"mixes the currencies {' and '.join(signs)}; convert them to one")
    bare = bare.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    numbers = bare.astype(np.float64)
    return (
        None if key and numbers.abs().max() >= 2**53 else numbers
    )  # too long an identifier to stay exact
