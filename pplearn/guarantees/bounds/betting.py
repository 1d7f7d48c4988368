"""A lower confidence bound on a mean, from independent rewards that have a floor but no ceiling.

Write y for a reward less the floor, and m for its mean. For a bet b in [0, 1), the product over the
rewards of 1 - b + b·y/m is a non-negative martingale that starts at 1, and so is its average over
several bets. By Ville's inequality it ever reaches 1/δ with probability at most δ. It falls as m
rises, and as any reward falls. So every m at which it has reached 1/δ lies below the true mean,
even if some rewards were understated.
"""

from collections.abc import Callable
from math import log, sqrt

import numpy as np

from ppenvs.core.checks import Array

LARGEST_BET = 0.95  # a reward at the floor leaves a twentieth of the wealth
BETS = LARGEST_BET / 2.0 ** np.arange(8)  # the smallest suits about 100,000 noisy rewards
HALVINGS = 20  # which find the bound to a millionth of the largest reward
LOG_WEALTH = (-50, 700)  # beyond these, exp is as good as 0 or overflows


def best_bet(pilot: Array, floor: float, count: int, delta: float) -> Array:
    """Choose the one bet that suits some rewards.

    Args:
        pilot: ``[n]``: rewards like them, which must not be among them.
        floor: The least possible reward.
        count: The number of rewards to bet on.
        delta: The greatest chance that the bound is false.

    Returns:
        ``[1]``: the bet.
    """
    mean = max(float(pilot.mean()) - floor, 0.0)
    stake = mean * sqrt(2 * log(1 / delta) / count)
    if not stake:
        return np.zeros(1)
    return np.array([min(LARGEST_BET, stake / (float(pilot.std()) + stake))])


def highest_refuted(log_wealth: Callable[[float], Array], ceiling: float, delta: float) -> float:
    """Find the greatest mean at which the wealth, averaged over bets, ever reaches 1/δ.

    Args:
        log_wealth: Gives ``[bets, times]`` for a mean above the floor.
        ceiling: The greatest mean to try.
        delta: The greatest chance that the bound is false.

    Returns:
        That mean, above the floor. It is 0 if none is refuted.
    """
    low, high = 0.0, ceiling
    for _ in range(HALVINGS if ceiling else 0):
        middle = (low + high) / 2
        wealth = np.exp(log_wealth(middle).clip(*LOG_WEALTH)).mean(axis=0)
        if wealth.max() >= 1 / delta:
            low = middle
        else:
            high = middle
    return low


def mean_at_least(rewards: Array, floor: float, delta: float, bets: Array = BETS) -> float:
    """Bound a mean from below.

    Args:
        rewards: ``[n]``: independent draws, or less than such draws.
        floor: The least possible reward.
        delta: The greatest chance that the bound is false.
        bets: The bets to average over, chosen without seeing ``rewards``.

    Returns:
        A number that the mean exceeds with probability 1 - ``delta``.
    """
    excess = np.maximum(rewards - floor, 0)

    def log_wealth(mean: float) -> Array:
        return np.log1p(bets[:, None] * (excess / mean - 1)).cumsum(axis=1)

    return floor + highest_refuted(log_wealth, float(excess.max()), delta)
