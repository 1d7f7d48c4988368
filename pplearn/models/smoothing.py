"""Averages given a context and a type, borrowed from their neighbours as far as that predicts better."""

from itertools import product

import numpy as np

from ppenvs.core.checks import Array

WIDTHS = (np.inf, 0.4, 0.2, 0.1, 0.05, 0.02, 0.0)  # as shares of the rows
PRIOR_ROWS = (1e9, 300.0, 30.0, 5.0, 0.5)
ACTION_WIDTHS = (0.01, 0.02, 0.035, 0.06, 0.1, 0.16)  # as shares of the grid's span
CHANCE = 5.0  # in rows' worth of squared error
MOST_NEIGHBOURS = 1024  # a longer axis is not smoothed along
SCORED_COLUMNS = 12


def _kernels(rows: Array) -> list[Array | None]:
    """Candidate weights between the positions on an axis that have these rows. None leaves it as it is."""
    if not 1 < len(rows) <= MOST_NEIGHBOURS:
        return [None]
    place = (rows.cumsum() - rows / 2) / rows.sum()
    return [
        np.exp(-(((place[:, None] - place) / width) ** 2) / 2) if width else None
        for width in WIDTHS
    ]


def _spread(table: Array, contexts: Array | None, types: Array | None) -> Array:
    table = table if types is None else types @ table
    return table if contexts is None else np.tensordot(contexts, table, 1)


def _stage(rows: Array, sums: Array, prior: Array, scored: Array) -> tuple[Array, Array]:
    """The kernels and the weight of ``prior`` with the least leave-one-out squared error, applied."""
    targets, squares, centre = (
        sums[..., scored],
        sums[..., scored + sums.shape[2] // 2],
        prior[..., scored],
    )
    best: tuple[Array | None, Array | None, float] = None, None, PRIOR_ROWS[0]
    least = np.inf
    for kernels in product(_kernels(rows.sum(axis=(1, 2))), _kernels(rows.sum(axis=(0, 2)))):
        weight, total = _spread(rows, *kernels), _spread(targets, *kernels)
        for strength in PRIOR_ROWS:
            # Without its own row, a row's prediction is (all - y) / others, so its error is linear in y.
            others = np.maximum(weight - 1, 0) + strength
            slope, offset = 1 + 1 / others, (total + strength * centre) / others
            error = (slope**2 * squares - 2 * slope * offset * targets + rows * offset**2).sum()
            if (
                error < least
            ):  # the first candidate pools everything, and must be beaten by more than chance
                best, least = (
                    (*kernels, strength),
                    error * (1 if least < np.inf else 1 - CHANCE / rows.sum()),
                )
    chosen, strength = best[:2], best[2]
    weight = _spread(rows, *chosen) + strength
    return (_spread(sums, *chosen) + strength * prior) / weight, np.minimum(weight, rows.sum())


def smooth(
    rows: Array, sums: Array, squares: Array, guiding: int | None = None
) -> tuple[Array, Array, Array]:
    """The mean and the mean square ``[C, X, K]`` of K quantities, and the rows ``[C, X, 1]`` behind them.

    ``rows`` is ``[C, X]``. The first ``guiding`` quantities decide how far to smooth: first between types with all
    contexts pooled, and then within and between contexts.
    """
    rows, both = rows[:, :, None].astype(float), np.concatenate([sums, squares], axis=2)
    scored = np.unique(
        np.linspace(0, (guiding or sums.shape[2]) - 1, SCORED_COLUMNS).round().astype(int)
    )
    overall = both.sum(axis=(0, 1), keepdims=True) / rows.sum()
    means, weight = _stage(
        rows.sum(axis=0, keepdims=True), both.sum(axis=0, keepdims=True), overall, scored
    )
    if len(rows) > 1:
        means, weight = _stage(rows, both, means, scored)
    mean, mean_square = np.split(means, 2, axis=2)
    return mean, mean_square, weight


def frequencies(counts: Array) -> Array:
    """The distribution over the last axis of ``[C, X, K]`` counts, smoothed between contexts and types."""
    below = counts.cumsum(axis=2)
    return np.diff(smooth(below[:, :, -1], below, below)[0], prepend=0).clip(0)


def across_actions(actions: Array, wins: Array, rows: float) -> Array:
    """A matrix that smooths a function of the action by local parabolas, as far as the rivals' bids look smooth.

    ``wins`` is each action's share of wins in ``rows`` episodes. The width minimises Stein's unbiased estimate
    of their squared error, so bids that bunch at round numbers, or a reserve price, are not smoothed over.
    """
    covariance = (np.minimum.outer(wins, wins) - np.outer(wins, wins)) / rows
    offsets = (actions - actions[:, None]) / (np.ptp(actions) or 1.0)
    candidates = [np.eye(len(actions))]
    for width in ACTION_WIDTHS:
        powers = np.stack([np.ones(offsets.shape), offsets / width, (offsets / width) ** 2], axis=1)
        weighted = powers * np.exp(-powers[:, 2:].clip(max=100) / 2)
        candidates.append((np.linalg.pinv(weighted @ powers.mT, 1e-10)[:, :1] @ weighted)[:, 0])
    return min(
        candidates,
        key=lambda matrix: np.square(matrix @ wins - wins).sum() + 2 * (matrix * covariance).sum(),
    )
