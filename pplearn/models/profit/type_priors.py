"""The distribution of any number of players' types, estimated without a table over them all."""

from collections.abc import Sequence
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
FACTOR_LEVELS = 16  # of a fitted mixture. Twice as many take twice as long, and gain little
MIXTURE_ROUNDS = 40  # of its fit, after which it would mostly follow the log's noise
ANCHOR_REACH = 4.0  # times a type's usual squared distance to an anchor, so that neighbours overlap
SMOOTHED_REACH = 0.5  # likewise, of the smoothing between its rounds
TINY = 1e-9  # keeps a weight from 0, which no round could raise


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


def smoothed_marginals(counts: Counts, leaders: Sequence[int]) -> list[Array]:
    """Each seat's distribution of types.

    Args:
        counts: A log of any number of players.
        leaders: For each seat, the first whose types are drawn like its own.

    Returns:
        ``[C, X]`` for each seat, pooled over its group and smoothed over the contexts.
    """
    tallies = _tallies(counts)
    marginals = {}
    for group in set(leaders):
        tally = np.sum([tallies[seat] for seat, led in enumerate(leaders) if led == group], axis=0)
        smoothed = frequencies(tally[:, None])[:, 0]
        marginals[group] = normalize(smoothed + 0.5 / tally.sum())  # half a row, so none is 0
    return [marginals[group] for group in leaders]


def _leaders(counts: Counts, symmetric: bool) -> list[int]:
    players = counts.spec.players
    return [0] * players if symmetric else list(range(players))


def type_prior(counts: Counts, symmetric: bool) -> MixturePrior:
    """Smoothed marginals joined by a Gaussian copula.

    Args:
        counts: A log of any number of players.
        symmetric: Whether the seats share one marginal.

    Returns:
        A prior in which every context counts alike, which changes no equilibrium.
    """
    marginals = smoothed_marginals(counts, _leaders(counts, symmetric))
    return copula(marginals, correlation(counts, marginals), len(marginals[0]))


def _parts_go_together(pairs: Array, points: Array) -> bool:
    """Whether any part of one type is correlated with any of the other, in counts ``[C, X, X]``."""
    deviations = []
    for tally in (pairs.sum(axis=2), pairs.sum(axis=1)):
        centred = points - (normalize(tally) @ points)[:, None]
        spread = np.sqrt(np.einsum("cx,cxk->k", tally, centred**2) / pairs.sum())
        deviations.append(centred / spread.clip(TINY))
    sums = (deviations[0].mT @ pairs @ deviations[1]).sum(axis=0)
    return bool(np.abs(sums).max() > SIGNIFICANT * sqrt(pairs.sum()))


def _anchors(distances: Array, marginal: Array) -> list[int]:
    """Types that are spread over the likely ones, given all their squared distances ``[X, X]``."""
    anchors = [int(marginal.argmax())]
    while len(anchors) < FACTOR_LEVELS:
        anchors.append(int((distances[anchors].min(axis=0) * np.sqrt(marginal)).argmax()))
    return anchors


def vector_prior(counts: Counts, symmetric: bool) -> MixturePrior:
    """Two players' types of several parts, as independent given a small hidden factor.

    It is fitted by expectation-maximisation, with each round smoothed over neighbouring types. A
    payoff under it takes a time that is quadratic in the types and bids, where a table's is cubic.

    Args:
        counts: A log of two players, who share their grid of types.
        symmetric: Whether the seats are interchangeable.

    Returns:
        A prior in which every context counts alike, which changes no equilibrium.
    """
    spec = counts.spec
    marginals = smoothed_marginals(counts, _leaders(counts, symmetric))
    pairs = counts.total(spec.axes.state).astype(float)
    points = spec.types[0].features()
    points = points / np.ptp(points, axis=0).clip(TINY)
    if not _parts_go_together(pairs, points):
        return copula(marginals, 0.0, len(pairs))
    if symmetric:
        pairs = pairs + pairs.mT

    distances = np.square(points[:, None] - points).sum(axis=2)
    overall = np.mean(marginals, axis=(0, 1))
    to_anchors = distances[_anchors(distances, overall)]
    usual = to_anchors.min(axis=0) @ overall + TINY
    kernel = np.exp(-distances / (SMOOTHED_REACH * usual))

    def given_factor(rows: Array, marginal: Array) -> Array:
        """``[C, Z, X]``: a seat's types at each level, from the ``rows`` ascribed to the level."""
        ascribed = normalize((rows @ kernel + TINY).mT).mT
        return normalize(ascribed * marginal[:, None])

    near = np.exp(-to_anchors / (ANCHOR_REACH * usual)) + TINY
    first, second = (given_factor(near[None], marginal) for marginal in marginals)
    weights = np.full((len(pairs), FACTOR_LEVELS, 1), 1 / FACTOR_LEVELS)
    for _ in range(MIXTURE_ROUNDS):
        excess = pairs / ((weights * first).mT @ second)
        rows = weights * first * (second @ excess.mT), weights * second * (first @ excess)
        weights = normalize(rows[0].sum(axis=2) + TINY)[..., None]
        first, second = map(given_factor, rows, marginals)
    return MixturePrior(weights[..., 0] / len(pairs), [first, second])
