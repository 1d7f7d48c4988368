"""Averages given a context and a type, borrowed from neighbours as far as that predicts better."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array

# The candidates run from pooling everything to pooling nothing. Errors change slowly with them, so
# steps of about two lose nothing.
WIDTHS = (np.inf, 0.4, 0.2, 0.1, 0.05, 0.02, 0.0)  # as shares of the rows
PRIOR_ROWS = (1e9, 300.0, 30.0, 5.0, 0.5)
ACTION_WIDTHS = (0.01, 0.02, 0.035, 0.06, 0.1, 0.16)  # as shares of the grid's span
CHANCE = 5.0  # the rows' worth of squared error that the best of the candidates gains by luck
MOST_NEIGHBOURS = 1024  # a longer axis is not smoothed along, as its kernel is a square matrix
SCORED_COLUMNS = 12  # neighbouring columns are alike, so a dozen choose as well as all do


class Kernel(NamedTuple):
    """Weights between contexts ``[C, C]`` and between types ``[X, X]``. None borrows nothing."""

    contexts: Array | None
    types: Array | None

    def __call__(self, table: Array) -> Array:
        """The weighted sums of a table ``[C, X, K]``."""
        if self.types is not None:
            table = self.types @ table
        if self.contexts is not None:
            table = np.tensordot(self.contexts, table, 1)
        return table


def _candidates(rows: Array) -> list[Array | None]:
    """Weights between the positions on an axis that have these rows, at each width."""
    if not 1 < len(rows) <= MOST_NEIGHBOURS:
        return [None]
    quantiles = (rows.cumsum() - rows / 2) / rows.sum()
    gaps = quantiles[:, None] - quantiles
    return [np.exp(-((gaps / width) ** 2) / 2) if width else None for width in WIDTHS]


def _stage(rows: Array, moments: Array, prior: Array, scored: Array) -> tuple[Array, Array]:
    """Means by the kernel and the weight of ``prior`` with the least leave-one-out squared error.

    Args:
        rows: ``[C, X, 1]``.
        moments: ``[C, X, 2K]``: the sums of K quantities, and then of their squares.
        prior: The means to shrink towards, which broadcast to ``moments``.
        scored: The quantities whose error counts.

    Returns:
        The smoothed means of the moments, and the rows behind them.
    """
    sums, squares = (half[..., scored] for half in np.split(moments, 2, axis=2))
    centre = prior[..., scored]
    by_context = _candidates(rows.sum(axis=(1, 2)))
    by_type = _candidates(rows.sum(axis=(0, 2)))
    choices, errors = [], []
    for weights in product(by_context, by_type):
        kernel = Kernel(*weights)
        weight, total = kernel(rows), kernel(sums)
        for prior_rows in PRIOR_ROWS:
            # Without its own y, a row's prediction is (all - y) / others: an error linear in y.
            others = np.maximum(weight - 1, 0) + prior_rows
            slope = 1 + 1 / others
            offset = (total + prior_rows * centre) / others
            error = slope**2 * squares - 2 * slope * offset * sums + rows * offset**2
            choices.append((kernel, prior_rows))
            errors.append(error.sum())
    errors[0] *= 1 - CHANCE / rows.sum()  # it pools everything, and luck must not beat it
    kernel, prior_rows = choices[int(np.argmin(errors))]
    weight = kernel(rows) + prior_rows
    return (kernel(moments) + prior_rows * prior) / weight, np.minimum(weight, rows.sum())


def totals(groups: Array, values: Array, count: int) -> Array:
    """``[count, K]``: the sums of ``values`` ``[n, K]`` in each of the ``groups`` ``[n]``."""
    from scipy.sparse import csr_array  # which is slow to import

    rows = np.arange(len(groups))
    members = csr_array((np.ones(len(rows)), (groups, rows)), shape=(count, len(rows)))
    return np.asarray(members @ values)


def smooth(
    rows: Array, sums: Array, squares: Array, guiding: int | None = None
) -> tuple[Array, Array, Array]:
    """Smooth K quantities between types, with the contexts pooled, and then between contexts too.

    Args:
        rows: ``[C, X]``: the rows at each observation.
        sums: ``[C, X, K]``: the quantities' sums over those rows.
        squares: ``[C, X, K]``: the sums of their squares.
        guiding: How many of the first quantities decide how far to smooth. By default, all.

    Returns:
        The means and the mean squares ``[C, X, K]``, and the rows ``[C, X, 1]`` behind them.
    """
    rows = rows[:, :, None].astype(float)
    moments = np.concatenate([sums, squares], axis=2)
    last = (guiding or sums.shape[2]) - 1
    scored = np.unique(np.linspace(0, last, SCORED_COLUMNS).round().astype(int))
    overall = moments.sum(axis=(0, 1), keepdims=True) / rows.sum()
    pooled_rows = rows.sum(axis=0, keepdims=True)
    means, weight = _stage(pooled_rows, moments.sum(axis=0, keepdims=True), overall, scored)
    if len(rows) > 1:
        means, weight = _stage(rows, moments, means, scored)
    mean, mean_square = np.split(means, 2, axis=2)
    return mean, mean_square, weight


def frequencies(counts: Array) -> Array:
    """The distribution over the last axis of counts ``[C, X, K]``, smoothed over the others."""
    below = counts.cumsum(axis=2)
    cumulative, _, _ = smooth(below[:, :, -1], below, below)
    return np.diff(cumulative, prepend=0).clip(0)


def _local_parabolas(offsets: Array) -> Array:
    """The matrix that fits a parabola around each action, given ``[A, A]`` offsets in widths."""
    powers = np.stack([np.ones(offsets.shape), offsets, offsets**2], axis=1)
    weighted = powers * np.exp(-powers[:, 2:].clip(max=100) / 2)
    intercepts = np.linalg.pinv(weighted @ powers.mT, 1e-10)[:, :1]
    return (intercepts @ weighted)[:, 0]


def across_actions(actions: Array, wins: Array, rows: float) -> Array:
    """A matrix that smooths a function of the action, as far as the rivals' bids look smooth.

    The width minimises Stein's unbiased estimate of the squared error of ``wins``. So bids that
    bunch at round numbers, or a reserve price, are not smoothed over.

    Args:
        actions: ``[A]``: the actions' values.
        wins: ``[A]``: each action's share of wins.
        rows: The episodes that those shares come from.

    Returns:
        ``[A, A]``, to multiply the function's values by.
    """
    covariance = (np.minimum.outer(wins, wins) - np.outer(wins, wins)) / rows
    offsets = (actions - actions[:, None]) / (np.ptp(actions) or 1.0)
    smoothers = [_local_parabolas(offsets / width) for width in ACTION_WIDTHS]

    def risk(matrix: Array) -> float:
        return float(np.square(matrix @ wins - wins).sum() + 2 * (matrix * covariance).sum())

    return min([np.eye(len(actions)), *smoothers], key=risk)
