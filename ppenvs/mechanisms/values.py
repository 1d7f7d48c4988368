"""What winning is worth to a bidder, given everyone's types."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from ppenvs.core.checks import Values
from ppenvs.mechanisms.base import others


class Valuation(Protocol):
    """A model of values."""

    def __call__(self, seat: int, types: Sequence[Values]) -> Values:
        """The seat's value, or cost, at types that broadcast together."""


@dataclass(frozen=True)
class AdditiveValues:
    """A weighted sum of the types. By default values are private: a bidder's is its own type.

    Attributes:
        own_weight: The weight of the bidder's own type.
        rival_weight: The weight of each rival's type.
    """

    own_weight: float = 1.0
    rival_weight: float = 0.0

    def __call__(self, seat: int, types: Sequence[Values]) -> Values:
        """The seat's value."""
        own = self.own_weight * types[seat]
        if not self.rival_weight:
            return own
        return own + self.rival_weight * sum(others(types, seat))


def mineral_rights(seat: int, types: Sequence[Values]) -> Values:
    """The expected common value V, when V is uniform on [0, 1] and each signal on [0, 2V].

    Given n signals, V's density is proportional to V⁻ⁿ from half the highest signal up to 1.

    Args:
        seat: The bidder, who makes no difference.
        types: Every bidder's signal.

    Returns:
        The expectation of V given all the signals.
    """
    least = reduce(np.maximum, types) / 2
    power = 1 - len(types)
    mass = (1 - least**power) / power
    if power == -1:
        return -np.log(least) / mass
    return (1 - least ** (power + 1)) / (power + 1) / mass


def utility(profit: Values, risk_aversion: float) -> Values:
    """A gain x is worth x ** (1 - ``risk_aversion``). A loss counts in full."""
    if not risk_aversion:
        return profit
    gain = np.maximum(profit, 0)
    loss = np.minimum(profit, 0)
    return gain ** (1 - risk_aversion) + loss
