"""A lower confidence bound on a mean, from independent rewards that have a floor and need no ceiling.

Write y for a reward less the floor, and m for its mean. For a bet b in [0, 1), the product over the rewards
of 1 - b + b·y/m is a non-negative martingale that starts at 1, and so is its average over several bets.
By Ville's inequality it ever reaches 1/δ with probability at most δ. It falls as m rises, and as any reward
falls. So every m at which it has reached 1/δ lies below the true mean, even if some rewards were understated.
"""

from collections.abc import Callable
from math import log, sqrt

import numpy as np

from ppenvs.core.checks import Array

LARGEST_BET = 0.95
BETS = LARGEST_BET / 2.0 ** np.arange(8)


def best_bet(pilot: Array, floor: float, count: int, delta: float) -> Array:
    """The one bet that suits ``count`` rewards like ``pilot``, which must not be among them."""
    mean = max(float(pilot.mean()) - floor, 0.0)
    margin = sqrt(2 * log(1 / delta) / count)
    return np.array([min(LARGEST_BET, margin * mean / (float(pilot.std()) + margin * mean or 1.0))])


def highest_refuted(wealth: Callable[[float], Array], ceiling: float, delta: float) -> float:
    """The greatest m below ``ceiling`` at which the log-wealth ``[bets, times]``, averaged over bets, reaches 1/δ."""
    low, high = 0.0, ceiling
    for _ in range(20 if high else 0):
        middle = (low + high) / 2
        refuted = np.exp(wealth(middle).clip(-50, 700)).mean(axis=0).max() >= 1 / delta
        low, high = (middle, high) if refuted else (low, middle)
    return low


def mean_at_least(rewards: Array, floor: float, delta: float, bets: Array = BETS) -> float:
    """A number that the mean exceeds with probability 1 - ``delta``."""
    excess = np.maximum(rewards - floor, 0)

    def wealth(mean: float) -> Array:
        return np.log1p(bets[:, None] * (excess / mean - 1)).cumsum(axis=1)

    return floor + highest_refuted(wealth, float(excess.max()), delta)
