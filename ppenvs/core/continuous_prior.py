"""Independent types that are amounts on an interval, and not points of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ppenvs.core.checks import Array, Values
from ppenvs.core.priors import Prior
from ppenvs.core.sampling import Bits, uniform

LEAST_RATE = 1e-7
"""Stands in for a tilt of 0, at which the formulas are 0/0. It moves no quantile by over 2e-8 of
the support, which is below the precision of an observation, and loses 1e-9 to rounding."""


def refuse_grids() -> NoReturn:
    """Raise the ``ValueError`` of anything that needs a table over types or actions."""
    raise ValueError(
        "this needs a game on grids, and was given one with continuous types and bids: "
        "make it with types= and actions= in place of continuous=True"
    )


def as_observed(types: Array) -> Array:
    """``types`` rounded to float32, so that an observation holds each exactly."""
    return types.astype(np.float32).astype(np.float64)


@dataclass(frozen=True)
class TiltedUniform:
    """The distribution whose density is proportional to exp(s·(2x − 1)), x of the way up.

    The fields may be arrays, to hold several distributions that broadcast with the arguments.

    Attributes:
        low: The least amount.
        high: The greatest.
        strength: The tilt s. With 0 the distribution is uniform.
    """

    low: Values
    high: Values
    strength: Values = 0.0

    @property
    def _rate(self) -> Array:
        rate = 2 * self.strength
        return np.where(np.abs(rate) < LEAST_RATE, LEAST_RATE, rate)

    def _position(self, amounts: Values) -> Array:
        return np.clip((amounts - self.low) / (self.high - self.low), 0, 1)

    def below(self, amounts: Values) -> Array:
        """The probability of a draw below each of ``amounts``."""
        rate = self._rate
        return np.expm1(rate * self._position(amounts)) / np.expm1(rate)

    def quantile(self, chances: Values) -> Array:
        """The amount below which a draw falls with each of these ``chances``."""
        rate = self._rate
        with np.errstate(divide="ignore"):  # the top of a steep downward tilt
            position = np.log1p(chances * np.expm1(rate)) / rate
        return self.low + (self.high - self.low) * np.minimum(position, 1)

    def excess(self, amounts: Values) -> Array:
        """The mean of max(draw − amount, 0) for each of ``amounts``."""
        rate = self._rate
        position = self._position(amounts)
        rest = 1 - position
        growth = np.expm1(rate) - np.expm1(rate * position)
        area_below = (growth / rate - rest) / np.expm1(rate)
        return (self.high - self.low) * (rest - area_below) + np.maximum(self.low - amounts, 0)

    def mean(self) -> Array:
        """The mean of a draw."""
        return self.low + self.excess(self.low)

    def signed(self, sign: int) -> "TiltedUniform":
        """The distribution of a draw times ``sign``, which is 1 or -1."""
        return self if sign > 0 else TiltedUniform(-self.high, -self.low, -self.strength)


class ContinuousPrior(Prior):
    """One context, and independent types. What it draws are amounts, where other priors draw codes.

    Args:
        seats: Each seat's distribution of types.
    """

    def __init__(self, seats: Sequence[TiltedUniform]) -> None:
        self.seats = tuple(seats)
        self.shape = (1, *[2] * len(seats))  # as in the spec, which lists the ends of each support

    def table(self) -> Array:
        """Raise ``ValueError``, since there is none."""
        refuse_grids()

    def marginal(self, player: int) -> Array:
        """Raise ``ValueError``, since no single type has a probability."""
        refuse_grids()

    def select(self, contexts: Array) -> Prior:
        """Raise ``ValueError``, since there are no contexts to choose among."""
        refuse_grids()

    def sample_contexts(self, bits: Bits, count: int) -> Array:
        """The one context, which takes nothing from the stream."""
        return np.zeros(count, np.int32)

    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]:
        """Each seat's values or costs ``[n]``."""
        count = len(contexts)
        return [as_observed(seat.quantile(uniform(bits, count))) for seat in self.seats]
