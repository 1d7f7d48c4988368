"""Reads a column's cells as numbers or as labels, and refuses to guess where they could be either."""

from collections.abc import Callable

import numpy as np
import pandas as pd

MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—", ".", "?")  # among numbers only
CURRENCY = "[$€£¥₹]"
SPACES = "[ '’\u00a0\u202f\u2009]"


def _number_pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


def clean(column: pd.Series, decimal: str | None, as_labels: bool = False, key: bool = False) -> pd.Series:
    """Numbers, or a categorical of sorted labels without their stray spaces. An empty cell is NaN.

    A ``key`` only tells rows apart, so it may mix numbers and text.
    """
    if column.dtype.kind in "iuf" and not as_labels:
        exact = column.dtype.kind in "iu" and not column.hasnans
        numbers = pd.Series(column.to_numpy(np.int64 if exact else np.float64), column.index, name=column.name)
        if not exact and (infinite := np.isinf(numbers)).any():
            raise ValueError(f"column {column.name!r} is infinite in row {infinite.idxmax()}; correct or empty it")
        return numbers
    codes, distinct = pd.factorize(column)
    if distinct.dtype.kind == "f":
        distinct = distinct.astype(str).str.removesuffix(".0")
    text = pd.Series(distinct.astype(str)).str.strip()
    text = text.mask(text == "")
    if not as_labels:
        try:
            parsed = _numbers(text, decimal, lambda index: column.index[(codes == index).argmax()])
        except ValueError as error:
            if not key:
                raise ValueError(f"column {column.name!r} {error}") from None
        else:
            if parsed is not None and not (key and parsed.nunique() < text.nunique()):
                values = np.append(parsed.reindex(text.index), np.nan)
                return pd.Series(values[codes], column.index, name=column.name)
    order, labels = pd.factorize(text, sort=True)
    return pd.Series(pd.Categorical.from_codes(np.append(order, -1)[codes], labels), column.index, name=column.name)


def _numbers(text: pd.Series, decimal: str | None, row_of: Callable[[int], int]) -> pd.Series | None:
    """Distinct cells as numbers, or None if they are labels."""
    text = text[text.notna() & ~text.str.lower().isin(MISSING)]
    bare = text.str.replace(rf"\s*{CURRENCY}\s*", "", regex=True).str.replace("−", "-")
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # an accountant's negative
    bare = bare.str.replace(rf"{SPACES}(\d{{3}})\b", r"\1", regex=True)
    fits = {mark: bare.str.fullmatch(_number_pattern(mark)) for mark in decimal or ".,"}
    mark = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[mark].any() or fits[mark].mean() < 0.5:
        return None
    if not fits[mark].all():
        odd = fits[mark].idxmin()
        raise ValueError(
            f"holds numbers such as {text[fits[mark].idxmax()]!r}, but row {row_of(odd)} has {text[odd]!r}; "
            "correct or empty that cell, or list the column in labels"
        )
    if all(fit.all() for fit in fits.values()) and not decimal and (unsure := bare.str.contains("[.,]")).any():
        odd = unsure.idxmax()
        raise ValueError(
            f"is ambiguous: {text[odd]!r} in row {row_of(odd)} may be in thousands or not; set decimal to '.' or ','"
        )
    if len(signs := [sign for sign in CURRENCY[1:-1] if text.str.contains(sign, regex=False).any()]) > 1:
        raise ValueError(f"mixes the currencies {' and '.join(signs)}; convert them to one")
    bare = bare.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    return bare.astype(np.float64)
