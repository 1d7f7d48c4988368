"""The distribution of any number of players' types, estimated without a table over them all."""

from math import log, sqrt

import numpy as np
from scipy.special import ndtri

from ppenvs.core.checks import Array, normalize
from ppenvs.core.copula import copula
from ppenvs.core.priors import MixturePrior
from ppenvs.data.counts import Counts
from pplearn.models.smoothing import frequencies

FALSE_ALARMS = 0.04  # the chance that seats which are alike are told apart
SIGNIFICANT = 3.0  # standard errors of a correlation; independence makes solving far quicker
MOST_CORRELATION = 0.95  # beyond it the copula's grid of factors is too coarse


def _tallies(counts: Counts) -> list[Array]:
    """For each seat, the rows ``[C, X]`` at its observations."""
    spec = counts.spec
    return [counts.total(spec.axes.observation(seat)) for seat in range(spec.players)]


def types_alike(counts: Counts) -> bool:
    """Whether chance explains how the seats' types differ, overall and in each context."""
    below = np.cumsum(_tallies(counts), axis=2)
    below = np.concatenate([below, below.sum(axis=1, keepdims=True)], axis=1)
    rows = below[:, :, -1:].clip(1)
    distances = np.abs(below - below.mean(axis=0)) / np.sqrt(rows)
    # The Dvoretzky-Kiefer-Wolfowitz bound, for every seat and context at once.
    return bool(distances.max() < sqrt(log(2 * rows.size / FALSE_ALARMS) / 2))


def _normal_scores(marginal: Array) -> Array:
    """``[C, X]``: the mean of a normal variable, given the type that its quantile falls in."""
    edges = ndtri(marginal.cumsum(axis=1).clip(0, 1))
    density = np.exp(-(edges**2) / 2) / sqrt(2 * np.pi)
    return -np.diff(density, prepend=0) / marginal


def correlation(counts: Counts, marginals: list[Array]) -> float:
    """The correlation of the normal variables behind the types.

    Args:
        counts: A log of any number of players.
        marginals: Each seat's distribution ``[C, X]`` of its type.

    Returns:
        The correlation, or 0 if it is not significant.
    """
    context, types, _ = counts.spec.axes.split(counts.codes)
    players = len(types)
    scores = np.array([_normal_scores(marginals[i])[context, types[i]] for i in range(players)])
    weights = counts.visits / counts.rows
    pairs = players * (players - 1) / 2
    squares = np.square(scores).sum(axis=0) @ weights
    variance = squares / players
    covariance = (scores.sum(axis=0) ** 2 @ weights - squares) / (2 * pairs)
    if abs(covariance) * sqrt(counts.rows * pairs) <= SIGNIFICANT * variance + 1e-9:
        return 0.0
    least = -MOST_CORRELATION if players == 2 else 0.0
    return float(np.clip(covariance / variance**2, least, MOST_CORRELATION))


def type_prior(counts: Counts, symmetric: bool) -> MixturePrior:
    """Smoothed marginals joined by a Gaussian copula.

    Args:
        counts: A log of any number of players.
        symmetric: Whether the seats share one marginal.

    Returns:
        A prior in which every context counts alike, which changes no equilibrium.
    """
    tallies = _tallies(counts)
    if symmetric:
        tallies = [np.sum(tallies, axis=0)]
    marginals = []
    for tally in tallies:
        smoothed = frequencies(tally[:, None])[:, 0]
        marginals.append(normalize(smoothed + 0.5 / tally.sum()))  # half a row, so none is 0
    if symmetric:
        marginals *= counts.spec.players
    return copula(marginals, correlation(counts, marginals), len(marginals[0]))
