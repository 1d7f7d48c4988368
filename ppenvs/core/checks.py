"""Argument checks and the memory guard, so that bad input is worded the same way everywhere.

Each check takes the argument's ``name``, for its message, and raises ``ValueError``.
"""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Values = Array | float
"""Raw values or rewards: arrays that broadcast together, or plain numbers."""
Json = dict[str, Any]
"""An object as JSON holds it."""

SUM_TOLERANCE = 1e-5
"""How far probabilities may sum from 1. It admits those that were computed in float32."""
ROUNDING = 1e-12
"""Sums this close to 1 are left as they are, so that a table keeps its exact bits."""
ALWAYS_FITS = 2**29
"""Bytes that are granted unasked, so that ordinary calls never query the system."""


class TooLargeError(ValueError):
    """A request that cannot fit in this machine's memory."""


def fits_in_memory(size: float) -> bool:
    """Whether ``size`` bytes take at most half of the free memory."""
    if size <= ALWAYS_FITS:
        return True
    import psutil

    return bool(size <= psutil.virtual_memory().available / 2)


def require_memory(size: float, what: str, advice: str) -> None:
    """Refuse a request that does not fit, before anything is allocated.

    Args:
        size: The bytes needed.
        what: What needs them, as the subject of a sentence.
        advice: What the user can do about it.

    Raises:
        TooLargeError: They are over half of the free memory.
    """
    if not fits_in_memory(size):
        raise TooLargeError(
            f"{what} needs {size / 1e9:.3g} GB, over half of the free memory; {advice}"
        )


def whole_number(name: str, value: object, low: int = 1, high: float = np.inf) -> int:
    """``value`` as an integer from ``low`` to ``high``. 1e4 is one, and True and False are not."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    span = f"at least {low}" if high == np.inf else f"from {low} to {high:,}"
    raise ValueError(f"{name} must be a whole number {span}, not {value!r}")


def number(
    name: str, value: object, low: float = -np.inf, high: float = np.inf, strict: bool = False
) -> float:
    """``value`` as a finite float between ``low`` and ``high``, which ``strict`` excludes."""
    result = float(value) if isinstance(value, Real) else np.nan
    inside = low < result < high if strict else low <= result <= high
    if inside and np.isfinite(result):
        return result
    span = f"({low:g}, {high:g})" if strict else f"[{low:g}, {high:g}]"
    raise ValueError(f"{name} must be a finite number in {span}, not {value!r}")


def choice(name: str, value: object, options: Collection[str]) -> str:
    """``value``, which must be one of ``options``."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(options)}")
    return value


def finite(name: str, values: object) -> Array:
    """``values`` as a float64 array with no NaN or infinity."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinite values")
    return array


def distribution(name: str, values: object, axis: int | None = -1) -> Array:
    """A copy of ``values``, which must be probabilities that sum to 1 over ``axis`` (None: all)."""
    array = finite(name, values)
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"{name} must be a non-empty array of probabilities")
    if array.min() < 0:
        raise ValueError(f"{name} holds a negative probability, {array.min():g}")
    sums = array.sum(axis=axis, keepdims=True)
    error = np.abs(sums - 1)
    if error.max() > SUM_TOLERANCE:
        worst = sums.flat[error.argmax()]
        raise ValueError(f"the probabilities in {name} must sum to 1, but some sum to {worst:g}")
    return array / sums if error.max() > ROUNDING else array.copy()


def normalize(weights: Array) -> Array:
    """Rows scaled to sum to 1. A row of zeros becomes uniform."""
    sums = weights.sum(axis=-1, keepdims=True)
    uniform = np.full(weights.shape, 1 / weights.shape[-1])
    return np.divide(weights, sums, out=uniform, where=sums > 0)


def printable(text: str) -> str:
    """A label from a user's file, unable to move the cursor or recolour the terminal."""
    joiners = "\u200c\u200d"  # invisible, and part of the spelling of Persian words and of emoji
    return "".join(letter if letter.isprintable() or letter in joiners else " " for letter in text)
