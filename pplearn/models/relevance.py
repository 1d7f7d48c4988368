"""Whether a reward depends on the context or on a rival's type. One that does not needs a far smaller table."""

from dataclasses import replace

import numpy as np

from ppenvs.core.grids import Grid
from ppenvs.data.counts import Counts, flat_index

SIGNIFICANT = 3.0  # standard deviations
LEAST_REPEATED = 0.5  # the share of rows that must have another to be compared with


def matters(view: Counts, axis: int) -> bool:
    """False if the log has compared rows that differ only on this axis, and their rewards differ as if by chance.

    Residuals from the mean over the axis are summed in groups that share a place on it. An effect makes them agree.
    """
    others, mean, shape = (
        [i for i in range(len(view.codes)) if i != axis],
        view.mean(0),
        view.spec.shape,
    )
    rows = view.pooled(others)
    if view.visits @ (rows > view.visits) < LEAST_REPEATED * view.rows:
        return True
    residuals = mean - replace(view, visits=view.sums[0]).pooled(others) / rows
    residuals[np.abs(residuals) < 1e-9 * np.abs(mean).max()] = 0
    squares = view.visits * residuals**2 + view.scatter(0)
    for axes in (
        [axis],
        *([axis, other] for other in others),
        [axis, *others[-2:]],
        [axis, *others],
    ):
        groups = np.unique(
            flat_index([view.codes[i] for i in axes], [shape[i] for i in axes]), return_inverse=True
        )[1]
        totals, chance = np.bincount(groups, view.visits * residuals), np.bincount(groups, squares)
        if totals @ totals - chance.sum() > SIGNIFICANT * np.sqrt(2 * chance @ chance):
            return True
    return False


def without_contexts(view: Counts) -> Counts:
    """The same rows, as if they were all in one context."""
    spec = replace(view.spec, contexts=Grid([0]))
    cells, index = np.unique(flat_index(view.codes[1:], spec.shape[1:]), return_inverse=True)
    squares = None if view.squares is None else np.bincount(index, view.squares[0])[None]
    visits, sums = (
        np.bincount(index, view.visits).astype(np.int64),
        np.bincount(index, view.sums[0])[None],
    )
    return Counts(spec, np.unravel_index(cells, spec.shape), visits, sums, squares)
