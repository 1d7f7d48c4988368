"""Numbers as every page writes them: with a point, commas between thousands, and no exponent."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array

DASH = "–"  # in place of a number that does not exist
DIGITS = 3  # of an amount: an estimate is seldom surer than one part in a thousand
WHOLE_FROM = 1000  # an amount of this size needs no cents
MOST_PLACES = 8  # what lies further down is a solver's or a float's rounding
MOST_PRICE_PLACES = 4  # a price that needs more is a fraction such as 1/7, and has no exact form
MOST_EXTRA_PLACES = 2  # that a column spends on its smallest numbers
ROUNDING = 1e-12  # the relative error of a few operations on floats


def _sizes(values: ArrayLike) -> Array:
    """The absolute values that are finite and not zero."""
    sizes = np.abs(np.asarray(values, float)).ravel()
    return sizes[np.isfinite(sizes) & (sizes > 0)]


def _places(size: float, digits: int) -> int:
    """The decimal places that show so many significant digits of a number of this size."""
    return int(np.clip(digits - 1 - np.floor(np.log10(size)), 0, MOST_PLACES))


def _is_exact(sizes: Array, places: int) -> bool:
    return np.allclose(sizes.round(places), sizes, rtol=ROUNDING, atol=0)


@dataclass(frozen=True)
class Format:
    """Writes numbers that belong together, all to the same decimal place.

    Attributes:
        places: The digits after the point.
    """

    places: int

    def __call__(self, value: float | None) -> str:
        """The text of ``value``, or a dash for None and NaN."""
        if value is None or np.isnan(value):
            return DASH
        return f"{value:z,.{self.places}f}"

    def total(self, value: float) -> str:
        """The text of ``value``, a sum of many such numbers, which needs no more than cents."""
        if abs(value) >= WHOLE_FROM:
            return Format(0)(value)
        return Format(min(self.places, 2))(value) if abs(value) >= 1 else self(value)

    def span(self, low: float, high: float) -> str:
        """The text of the range from ``low`` to ``high``."""
        return f"{self(low)} to {self(high)}"

    @classmethod
    def for_amounts(cls, values: ArrayLike) -> "Format":
        """The format for money or rewards as large as ``values``."""
        largest = _sizes(values).max(initial=0) or 1.0
        if largest >= WHOLE_FROM:
            return cls(0)
        return cls(max(_places(largest, DIGITS), 2))

    @classmethod
    def for_prices(cls, values: ArrayLike) -> "Format":
        """The shortest format that is exact for ``values``, or else one that tells them apart."""
        sizes = np.unique(_sizes(values))
        if not sizes.size:
            return cls(0)
        gaps = np.diff(sizes, prepend=0)
        apart = _places(gaps[gaps > ROUNDING * sizes].min(), 1)
        for places in range(max(apart, MOST_PRICE_PLACES) + 1):
            if _is_exact(sizes, places):
                return cls(places)
        return cls(max(cls.for_amounts(sizes).places, apart))

    @classmethod
    def for_column(cls, values: ArrayLike) -> "Format":
        """The format for a table's ``values``, which may differ greatly in size."""
        sizes = _sizes(values)
        least = cls.for_amounts(sizes).places
        wanted = _places(sizes.min(initial=np.inf), 2) if sizes.size and least else 0
        places = int(np.clip(wanted, least, least + MOST_EXTRA_PLACES))
        while places > 2 and _is_exact(sizes, places - 1):  # as when the values were rounded
            places -= 1
        return cls(places)


def percent(share: float) -> str:
    """A ``share`` in hundredths: to a tenth of one, unless it is all or more."""
    return f"{share:z.1%}" if abs(share) < 0.995 else f"{share:,.0%}"


def chance(probability: float) -> str:
    """A ``probability`` in whole hundredths, which calls nothing certain or impossible wrongly."""
    if ROUNDING < probability < 0.005:
        return "<1%"
    if 0.995 < probability < 1 - ROUNDING:
        return ">99%"
    return f"{probability:z.0%}"
