"""The distribution of any number of players' types, estimated without a table over all of them."""

from math import log, sqrt

import numpy as np
from scipy.special import ndtri

from ppenvs.core.checks import Array, normalize
from ppenvs.core.priors import MixturePrior
from ppenvs.data.counts import Counts
from ppenvs.games.market import copula
from pplearn.models.smoothing import frequencies


def _tallies(counts: Counts) -> list[Array]:
    return [counts.total([0, 1 + seat]) for seat in range(counts.spec.players)]


def types_alike(counts: Counts) -> bool:
    """Whether chance explains the differences between the seats' types, overall and in each context."""
    below = np.cumsum(_tallies(counts), axis=2)
    below = np.concatenate([below, below.sum(axis=1, keepdims=True)], axis=1)
    distances = np.abs(below - below.mean(axis=0)) / np.sqrt(below[:, :, -1:].clip(1))
    return bool(distances.max() < sqrt(log(50 * below.shape[0] * below.shape[1]) / 2))


def _correlation(counts: Counts, marginals: list[Array]) -> float:
    """Of the normal variables behind the types, or 0 if it is not significant."""
    scores = []
    for seat, marginal in enumerate(marginals):
        density = np.exp(-(ndtri(marginal.cumsum(axis=1).clip(0, 1)) ** 2) / 2) / sqrt(2 * np.pi)
        means = -np.diff(density, prepend=0) / marginal  # of a normal variable, given its type
        scores.append(means[counts.codes[0], counts.codes[1 + seat]])
    players, weights = len(scores), counts.visits / counts.rows
    squares = np.square(scores).sum(axis=0) @ weights
    variance, covariance = (
        squares / players,
        (np.sum(scores, axis=0) ** 2 @ weights - squares) / (players**2 - players),
    )
    if abs(covariance) * sqrt(counts.rows * players * (players - 1) / 2) <= 3 * variance + 1e-9:
        return 0.0
    return float(np.clip(covariance / variance**2, -0.95 if players == 2 else 0.0, 0.95))


def type_prior(counts: Counts, symmetric: bool) -> MixturePrior:
    """Smoothed marginals joined by a Gaussian copula. Every context counts alike, which changes no equilibrium."""
    tallies = _tallies(counts)
    tallies = [np.sum(tallies, axis=0)] if symmetric else tallies
    marginals = [normalize(frequencies(t[:, None])[:, 0] + 0.5 / t.sum()) for t in tallies]
    marginals *= counts.spec.players // len(marginals)
    return copula(marginals, _correlation(counts, marginals), len(marginals[0]))
