"""The distribution of the types, where only some seats' may go together."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.priors import MixturePrior
from ppenvs.data.counts import Counts
from pplearn.models.mechanism.tree import chance_gain
from pplearn.models.profit.type_priors import smoothed_marginals, type_prior

BANDS = 6
"""Types are merged into this many bands for a test, so that a small log fills every cell."""


def _banded(table: Array) -> Array:
    """``[C, X, Y]`` with neighbouring types added up."""
    for axis in (1, 2):
        size = table.shape[axis]
        table = np.add.reduceat(table, np.unique(np.arange(BANDS) * size // BANDS), axis)
    return table


def _independent(table: Array) -> Array:
    """The counts ``[C, X, Y]`` that independence within each context would give."""
    rows = table.sum(axis=(1, 2), keepdims=True).clip(1)
    return table.sum(axis=2, keepdims=True) * table.sum(axis=1, keepdims=True) / rows


def _misfit(table: Array, expected: Array) -> tuple[float, int]:
    """Pearson's statistic, and the number of cells in it."""
    possible = expected > 0
    return float(((table - expected)[possible] ** 2 / expected[possible]).sum()), possible.sum()


def _are_related(table: Array, tests: int) -> bool:
    """Whether the axes of counts ``[C, X, Y]`` are dependent beyond chance, in one of ``tests``."""
    banded = _banded(table)
    statistic, cells = _misfit(banded, _independent(banded))
    return statistic > chance_gain(cells, tests)


def _pair_counts(counts: Counts, first: int, second: int) -> Array:
    axes = counts.spec.axes
    return counts.total([*axes.observation(first), axes.type(second)])


def drawn_alike(counts: Counts, first: int, second: int) -> bool:
    """Whether chance explains how seats ``first`` and ``second`` differ in type in ``counts``."""
    tallies = [counts.total(counts.spec.axes.observation(seat)) for seat in (first, second)]
    return not _are_related(np.stack(tallies, axis=2), counts.spec.players)


def _shrunk(table: Array, guess: Array) -> Array:
    """Counts ``[C, X, Y]`` as probabilities, moved towards ``guess`` as far as they agree."""
    rows = table.sum(axis=(1, 2), keepdims=True)
    statistic, cells = _misfit(table, rows * guess)
    trust = max(1 - cells / max(statistic, 1.0), 0.0)  # James and Stein's factor
    return trust * table / rows.clip(1) + (1 - trust * (rows > 0)) * guess


def learned_prior(counts: Counts, leaders: Sequence[int]) -> MixturePrior:
    """Learn the distribution of the types.

    Seats that show no dependence are independent. If all the dependence involves one seat, its type
    is the hidden factor. Otherwise a Gaussian copula joins them all.

    Args:
        counts: The log.
        leaders: For each seat, the first that is interchangeable with it.

    Returns:
        A prior in which every context counts alike, which changes no equilibrium.
    """
    players, contexts = len(leaders), len(counts.spec.contexts)
    pairs = list(combinations(range(players), 2))
    related = [pair for pair in pairs if _are_related(_pair_counts(counts, *pair), len(pairs))]
    marginals = smoothed_marginals(counts, leaders)
    conditionals = [marginal[:, None] for marginal in marginals]
    if not related:
        return MixturePrior(np.full((contexts, 1), 1 / contexts), conditionals)
    symmetric = len(set(leaders)) == 1
    hubs = set.intersection(*map(set, related))
    if not hubs or (symmetric and players > 2):
        return type_prior(counts, symmetric)

    hub = min(hubs)
    for partner in set().union(*related) - {hub}:
        table = _pair_counts(counts, hub, partner)
        guess = marginals[hub][:, :, None] * conditionals[partner]
        if players == 2:
            guess = contexts * type_prior(counts, symmetric).table()
        joint = _shrunk(table, guess)
        conditionals[partner] = normalize(joint + joint.mT if leaders[partner] == hub else joint)
    conditionals[hub] = np.eye(marginals[hub].shape[1])
    return MixturePrior(marginals[hub] / contexts, conditionals)
