"""The actions that a log's player kept away from, as opposed to those that chance left out.

A model that fits every logged reward cannot see a fine that the player knew of. Nor need the
declared range show it, so the only sign of one is the gap that it leaves in the log.
"""

from math import sqrt

import numpy as np
from scipy.special import pdtrc

from ppenvs.core.checks import Array

FALSE_ALARMS = 1e-4  # the chance that a table of uniform play is taken for a narrow one
DEVIATIONS = 3.0  # by which the gaps must exceed their estimate, which is rough in a small log
BAND = 3  # neighbouring types, whose rows together fill the gaps of chance but not those of a limit


def _gaps_beyond_uniform(rows: Array) -> bool:
    """Whether ``rows`` ``[observations, A]`` have more empty cells than uniform play leaves."""
    totals, actions = rows.sum(axis=1), rows.shape[1]
    gaps = np.count_nonzero(rows == 0)
    expected = actions * np.sum((1 - 1 / actions) ** totals)
    # A small log must leave some gaps. The others are nearly a Poisson count, or vary less.
    forced = np.maximum(actions - totals, 0).sum()
    return bool(gaps > forced and pdtrc(gaps - forced - 1, expected - forced) < FALSE_ALARMS)


def _gaps_beyond_exploring(rows: Array) -> bool:
    """Whether they have more than a player leaves who explores now and then.

    Such a player logs many cells once or twice, and those tell how many it missed. Chao's estimate
    is right if its chances are even. This is twice that, which is right if they are drawn at random
    from all distributions, and it allows for observations of unequal frequency.
    """
    totals = rows.sum(axis=1)
    rest = np.sort(rows, axis=1)[:, :-1]  # the commonest action may be a habit, and no exploration
    empty, once, twice = (np.count_nonzero(rest == count, axis=1) for count in range(3))
    gaps, singles, doubles = empty.sum(), once.sum(), twice.sum() + 1
    by_chance = singles / doubles * (once @ (totals - 1)) / (empty @ totals)
    expected = gaps * by_chance
    # Where any cell is that rare, a few gaps are no surprise, however low the estimate is.
    least = float(once.any() or twice.any())
    variance = max(expected, least) + expected**2 * (4 / max(singles, 1) + 1 / doubles)
    return bool(gaps > expected + DEVIATIONS * sqrt(variance))


def _is_narrow(rows: Array) -> bool:
    """Whether chance fails to explain the empty cells of ``rows`` ``[observations, A]``."""
    rows = rows[rows.any(axis=1)]
    return _gaps_beyond_uniform(rows) and _gaps_beyond_exploring(rows)


def _is_rare(rows: Array) -> Array:
    """Where there are fewer rows than actions, which lie along the last axis."""
    return rows.sum(axis=-1, keepdims=True) < rows.shape[-1]


def _within_limits(rows: Array) -> Array:
    """The actions that each type or context took, from its ``rows`` ``[K, A]``.

    A rare one also gets those taken on both sides of it. Its neighbours on one side alone may lie
    across a limit.
    """
    taken = rows > 0
    below = np.logical_or.accumulate(taken)
    above = np.logical_or.accumulate(taken[::-1])[::-1]
    return np.where(_is_rare(rows), below & above, taken)


def avoided_actions(rows: Array, trials: Array) -> Array:
    """Find the actions that a player kept away from.

    Args:
        rows: ``[C, X, A]``: the logged rows with each action at each observation.
        trials: ``[C, X, A]``: those, with the rows that a rare observation borrows from its like.

    Returns:
        A mask ``[C, X, A]``. It is empty if chance explains the gaps in the log, and it leaves
        every observation at least one action.
    """
    by_type, by_context = rows.sum(axis=0), rows.sum(axis=1)
    by_observation = rows.reshape(-1, rows.shape[2])
    by_band = np.add.reduceat(by_type, np.arange(0, len(by_type), BAND))
    if not any(map(_is_narrow, (by_observation, by_type, by_band, by_context))):
        return np.zeros(rows.shape, bool)
    within = _within_limits(by_type) & _within_limits(by_context)[:, None]
    borrowed = _is_rare(rows) & within & (trials >= 1)
    tried = (rows > 0) | borrowed
    likeliest = trials == trials.max(axis=2, keepdims=True)
    return ~np.where(tried.any(axis=2, keepdims=True), tried, likeliest)
