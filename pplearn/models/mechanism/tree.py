"""A regression tree that branches on comparisons of bids, and is linear in each leaf."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array

TIE = 1e-9
"""Scaled bids this close are equal but for rounding."""
EXACT = 1e-6
"""An error below this, in deviations of the reward, is rounding. The ridge itself leaves 1e-8."""
RIDGE = 1e-9
"""Pulls a leaf towards its parent, so slightly that it acts only where the rows say nothing."""
SAMPLED_ROWS = 12_000
WORST_ROWS = 3000
"""A split is chosen on a sample of a leaf's rows and on those that it fits worst, which hold its
rare cases, such as ties. All its rows then decide whether the split stands."""
MOST_LEVELS = 128
"""Thresholds that are tried on one bid. The best is then refined between its neighbours."""
THRESHOLD_HANDICAP = 0.5
"""A threshold's gain counts this much against a comparison's. Thresholds can imitate a comparison
in steps, but never finish the job."""
MOST_LEAVES = 300
"""The suite's auctions need under 30 in a context, and this many take a few seconds."""
TRIAL_LEAVES = 40
"""A mechanism without noise has most of its rows in exact leaves by then, or it is not linear."""


class Rows(NamedTuple):
    """What a tree is fitted to.

    Attributes:
        positions: ``[n, D]``: what it may branch on, such as each part of each bid.
        regressors: ``[n, P]``: what it is linear in.
        rewards: ``[n]``, scaled to a deviation of about 1.
        weights: ``[n]``: the episodes of which each reward is the mean.
    """

    positions: Array
    regressors: Array
    rewards: Array
    weights: Array

    def take(self, rows: Array) -> "Rows":
        """The rows with these numbers, or under this mask."""
        return Rows(*(column[rows] for column in self))


class Branches(NamedTuple):
    """What a tree may branch on.

    Attributes:
        comparisons: ``[F, D]``: sums of positions that may be compared with 0.
        thresholds: ``[G, D]``: sums that may be compared with any number.
        ratios: Pairs of positions that may be compared with any weights.
    """

    comparisons: Array
    thresholds: Array
    ratios: Sequence[tuple[int, int]] = ()

    @property
    def choices(self) -> int:
        """About how many splits are tried in a leaf."""
        return 2 * len(self.comparisons) + MOST_LEVELS * (len(self.thresholds) + len(self.ratios))


@dataclass
class Node:
    """A region of bids. A leaf has no ``children``.

    Attributes:
        coefficients: ``[P]``.
        covariance: ``[P, P]``: of the coefficients, for noise of variance 1.
        error: The weighted sum of squared residuals.
        exact: Whether every residual is rounding.
        form: ``[D]``: the sum of positions that it branches on.
        cut: The second child has the rows whose sum is above this.
        children: The two parts of the region.
    """

    coefficients: Array
    covariance: Array
    error: float
    exact: bool
    form: Array | None = None
    cut: float = 0.0
    children: tuple["Node", ...] = ()

    def leaves(self, positions: Array, rows: Array | None = None) -> Iterator[tuple["Node", Array]]:
        """Each leaf that some ``rows`` of ``positions`` ``[n, D]`` fall in, with their numbers."""
        rows = np.arange(len(positions)) if rows is None else rows
        if self.form is None:
            yield self, rows
            return
        sums = sum(self.form[axis] * positions[rows, axis] for axis in np.flatnonzero(self.form))
        above = np.asarray(sums) > self.cut
        for child, part in zip(self.children, (rows[~above], rows[above]), strict=True):
            if len(part):
                yield from child.leaves(positions, part)

    def predict(self, positions: Array, regressors: Array) -> Array:
        """The reward ``[n]`` at ``positions`` ``[n, D]`` and ``regressors`` ``[n, P]``."""
        predicted = np.empty(len(positions))
        for leaf, rows in self.leaves(positions):
            predicted[rows] = regressors[rows] @ leaf.coefficients
        return predicted


def chance_gain(parameters: int, choices: int) -> float:
    """What unit noise almost never gains, by the best of some ``choices`` of ``parameters``.

    It is Laurent and Massart's (2000) bound on a chi-squared tail, at 1 in 1,000 for them all.
    """
    surprise = log(1000 * choices)
    return parameters + 2 * sqrt(parameters * surprise) + 2 * surprise


def _fit(rows: Rows, parent: Array) -> Node:
    """Least squares, which keeps the parent's coefficients in directions that the rows lack."""
    weighted = rows.regressors.T * rows.weights
    gram = weighted @ rows.regressors
    covariance = np.linalg.inv(gram + RIDGE * rows.weights.sum() * np.eye(len(gram)))
    coefficients = parent
    residuals = rows.rewards - rows.regressors @ parent
    for _ in range(2):  # the second pass takes out the ridge's bias
        coefficients = coefficients + covariance @ (weighted @ residuals)
        residuals = rows.rewards - rows.regressors @ coefficients
    exact = bool(np.abs(residuals).max() < EXACT)
    return Node(coefficients, covariance, float(rows.weights @ residuals**2), exact)


def _informative(rows: Rows, node: Node, rng: np.random.Generator) -> Rows:
    """A weighted sample of a leaf's rows, with their residuals for rewards."""
    rows = rows._replace(rewards=rows.rewards - rows.regressors @ node.coefficients)
    rest = len(rows.rewards) - WORST_ROWS
    if rest <= SAMPLED_ROWS:
        return rows
    order = np.argpartition(np.abs(rows.rewards), rest)
    sample = rows.take(np.append(rng.choice(order[:rest], SAMPLED_ROWS, False), order[rest:]))
    sample.weights[:SAMPLED_ROWS] *= rest / SAMPLED_ROWS
    return sample


def _explained(moments: Array, ridge: float) -> Array:
    """The squares ``[S]`` that least squares explains, given sums ``[S, P, P + 1]`` of x(x, y)."""
    size = moments.shape[1]
    gram, cross = moments[..., :size] + ridge * np.eye(size), moments[..., size:]
    return (cross * np.linalg.solve(gram, cross)).sum(axis=(1, 2))


class _Search:
    """The candidate splits of one leaf, each scored by refitting both of its sides."""

    def __init__(self, sample: Rows) -> None:
        self._positions = sample.positions
        self._size = sample.regressors.shape[1]
        both = np.column_stack([sample.regressors, sample.rewards])
        weighted = sample.regressors * sample.weights[:, None]
        self._products = (weighted[:, :, None] * both[:, None]).reshape(len(both), -1)
        self._total = self._products.sum(axis=0)
        self._ridge = RIDGE * sample.weights.sum()

    def _gains(self, one_side: Array) -> Array:
        sides = np.concatenate([one_side, self._total - one_side, self._total[None]])
        explained = _explained(sides.reshape(-1, self._size, self._size + 1), self._ridge)
        return explained[:-1].reshape(2, -1).sum(axis=0) - explained[-1]

    def comparisons(self, forms: Array) -> Iterator[tuple[float, Array, float]]:
        """The best comparison of one of ``forms`` ``[F, D]`` with 0, with ties on either side."""
        sums = forms @ self._positions.T
        for cut in (TIE, -TIE):
            above = sums > cut
            divides = np.flatnonzero(above.any(axis=1) & ~above.all(axis=1))
            if len(divides):
                gains = self._gains(above[divides].astype(float) @ self._products)
                yield gains.max(), forms[divides[gains.argmax()]], cut

    def _best_of(self, column: Array, cuts: Array) -> tuple[float, int]:
        from scipy.sparse import csc_array

        entries = np.ones(len(column)), cuts.searchsorted(column), np.arange(len(column) + 1)
        members = csc_array(entries, shape=(len(cuts) + 1, len(column)))
        gains = self._gains((members @ self._products).cumsum(axis=0)[:-1])
        return THRESHOLD_HANDICAP * gains.max(), int(gains.argmax())

    def _threshold(self, column: Array) -> tuple[float, float]:
        """The gain and place of the best cut of ``column``, found coarsely and then exactly."""
        levels = np.unique(column)
        cuts = ((levels[1:] + levels[:-1]) / 2)[np.diff(levels) > TIE]
        if not len(cuts):
            return -np.inf, 0.0
        stride = 1 + len(cuts) // MOST_LEVELS
        gain, best = self._best_of(column, cuts[::stride])
        if stride > 1:
            cuts = cuts[max(best - 1, 0) * stride : (best + 1) * stride]
            gain, best = self._best_of(column, cuts)
        return gain, cuts[best]

    def thresholds(self, forms: Array) -> Iterator[tuple[float, Array, float]]:
        """The best threshold on each of ``forms`` ``[F, D]``."""
        for form in forms:
            gain, cut = self._threshold(self._positions @ form)
            yield gain, form, cut

    def ratios(self, pairs: Sequence[tuple[int, int]]) -> Iterator[tuple[float, Array, float]]:
        """For each of the ``pairs`` of positions, the best weights with which to compare them."""
        for pair in pairs:
            first, second = self._positions[:, pair].T
            gain, cut = self._threshold(first / (first + second).clip(TIE))
            form = np.zeros(self._positions.shape[1])
            form[list(pair)] = 1 - cut, -cut
            yield gain, form, 0.0


def _split(node: Node, rows: Rows, branches: Branches, rng: np.random.Generator) -> list[Rows]:
    """Gives a leaf children if that explains more than chance would, and returns their rows."""
    search = _Search(_informative(rows, node, rng))
    candidates = [
        *search.comparisons(branches.comparisons),
        *search.thresholds(branches.thresholds),
        *search.ratios(branches.ratios),
    ]
    _, form, cut = max(candidates, key=lambda candidate: candidate[0])
    above = rows.positions @ form > cut
    if above.all() or not above.any():
        return []
    parts = [rows.take(~above), rows.take(above)]
    children = tuple(_fit(part, node.coefficients) for part in parts)
    size = rows.regressors.shape[1]
    left = sum(child.error for child in children)
    noise = left / max(len(above) - 2 * size, 1)
    if node.error - left <= noise * chance_gain(size, branches.choices):
        return []
    node.form, node.cut, node.children = form, cut, children
    return parts


def grow(rows: Rows, branches: Branches, noiseless: bool, rng: np.random.Generator) -> Node | None:
    """Fit a tree, always splitting the leaf with the most error.

    Args:
        rows: The data.
        branches: What it may branch on.
        noiseless: Whether only an exact fit is of use, so that a hopeless one can be given up.
        rng: For sampling large leaves.

    Returns:
        The root, or None if the rewards need too many leaves.
    """
    root = _fit(rows, np.zeros(rows.regressors.shape[1]))
    tickets = count()  # so that equal errors never compare nodes
    waiting = [] if root.exact else [(-root.error, next(tickets), root, rows)]
    leaves, exact_rows = 1, 0
    while waiting:
        _, _, node, its_rows = heapq.heappop(waiting)
        parts = _split(node, its_rows, branches, rng)
        leaves += bool(parts)
        for child, part in zip(node.children, parts, strict=True):
            if child.exact:
                exact_rows += len(part.rewards)
            else:
                heapq.heappush(waiting, (-child.error, next(tickets), child, part))
        hopeless = noiseless and leaves > TRIAL_LEAVES and 2 * exact_rows < len(rows.rewards)
        if hopeless or leaves > MOST_LEAVES:
            return None
    return root
