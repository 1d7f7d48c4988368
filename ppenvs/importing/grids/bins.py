"""Chooses bins for a column of numbers, and the bids that a policy may make."""

import numpy as np

from ppenvs.core import limits
from ppenvs.core.checks import Array, finite
from ppenvs.core.grids import Grid
from ppenvs.importing.arguments import Cuts

BLOCK_ROWS = 2**15
"""Rows that are worked on at once, so that they stay in the processor's cache."""
MOST_COUNTED_EDGES = 64
"""Up to here, counting the edges that a value has passed is quicker than a binary search."""
KNOTS = 257
"""Quantiles that describe a column: 256 steps, so several for each of the usual 10 to 50 bins."""
MOST_STEP_WEIGHT = 1 / 4
"""The weight of one step between quantiles, as a share of the others', so that an outlier takes few
of the points."""


def bin_codes(edges: Array, values: Array) -> Array:
    """The bin of each value. Bins are closed on the left, and the outer ones reach without end."""
    if len(edges) > MOST_COUNTED_EDGES:
        return np.searchsorted(edges[1:-1], values, side="right")
    codes = np.zeros(len(values), np.int8)
    for start in range(0, len(values), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        part, counts = values[block], codes[block]
        for edge in edges[1:-1]:
            counts += (part >= edge).view(np.int8)
    return codes


def binned_grid(name: str, ordered: Array, cuts: Cuts, money: bool) -> Grid:
    """Bins, each of which stands for the mean of its values.

    Args:
        name: The column's name, for messages.
        ordered: Its values, sorted.
        cuts: The number of bins, or their edges.
        money: Whether a bin's width costs profit. Otherwise bins hold about equally many rows.

    Returns:
        The grid, with its edges.

    Raises:
        ValueError: If the edges are not increasing or do not cover the values.
    """
    low, high = ordered[0], ordered[-1]
    if not isinstance(cuts, int | np.integer):
        edges = _checked_edges(name, cuts, low, high)
    elif money:
        edges = _rounded(_spaced(ordered, int(cuts) + 1, low, high), low, high)
    else:
        edges = _rounded(_quantiles(ordered, int(cuts) + 1), low, high)
    members = np.split(ordered, np.searchsorted(ordered, edges[1:-1]))
    means = []
    for values, left, right in zip(members, edges[:-1], edges[1:], strict=True):
        mean = values.mean() if len(values) else (left + right) / 2
        digits = int(2 - np.floor(np.log10(right - left)))  # to a hundredth of the width
        means.append(round(float(mean), digits))
    return Grid(np.clip(means, edges[:-1], np.nextafter(edges[1:], -np.inf)), edges)


def bid_points(ordered: Array, count: int, offered: Array) -> Array:
    """``count`` bids that span the logged and the ``offered`` ones, closest where the log's are."""
    low = min(offered.min(), ordered[0])
    high = max(offered.max(), ordered[-1])
    return _rounded(_spaced(ordered, max(count, 2), low, high), low, high)


def ratio_points(amounts: Array, count: int) -> Array:
    """About ``count`` round numbers that span ``amounts``, each the same multiple of the last."""
    low, high = amounts.min(), amounts.max()
    points = np.geomspace(amounts[amounts > 0].min(), high, count)
    units = 10.0 ** np.floor(np.log10(np.gradient(points)) - 1)  # a tenth of a step at most
    multiples = np.round(points / units)
    multiples[[0, -1]] += -1, 1
    rounded = [float(f"{point:.12g}") for point in multiples * units]
    return np.unique([*rounded, min(low, rounded[0])])


def nearest_grid(points: Array) -> Grid:
    """The grid on which a value counts as the nearest of some sorted points."""
    middles = (points[1:] + points[:-1]) / 2
    return Grid(points, np.concatenate([points[:1], middles, points[-1:]]))


def _checked_edges(name: str, cuts: Cuts, low: float, high: float) -> Array:
    edges = finite(f"the bins of {name}", cuts)
    most = limits.MOST_DISTINCT_VALUES + 1
    if edges.ndim != 1 or not 2 <= len(edges) <= most or (np.diff(edges) <= 0).any():
        raise ValueError(f"the bins of {name!r} must be a count, or 2 to {most} increasing edges")
    if low < edges[0] or high > edges[-1]:
        raise ValueError(f"{name!r} runs from {low:g} to {high:g}, beyond its bins; widen them")
    return edges


def _rounded(points: Array, low: float, high: float) -> Array:
    """Sorted points with no more digits than tell them apart, which cover ``low`` to ``high``."""
    least_step = np.diff(np.unique(points)).min(initial=high - low)
    digits = int(1 - np.floor(np.log10(least_step)))
    rounded = np.round(np.concatenate([[low], points[1:-1], [high]]), digits)
    if rounded[0] > low:
        rounded[0] -= 10.0**-digits
    if rounded[-1] < high:
        rounded[-1] += 10.0**-digits
    return np.unique(np.round(rounded, digits)) + 0.0  # the sum turns -0.0 into 0.0


def _quantiles(ordered: Array, count: int) -> Array:
    places = np.linspace(0, len(ordered) - 1, count).round().astype(np.int64)
    return ordered[places].astype(float)


def _spaced(ordered: Array, count: int, low: float, high: float) -> Array:
    """Points as dense as the square root of the log's density.

    That spacing is best because a step loses its rows times its width. Beyond the log, towards
    ``low`` and ``high``, the points are even and at most as many as within it.
    """
    quantiles = _quantiles(ordered, KNOTS)
    weights = np.sqrt(np.diff(quantiles))
    inner_weight = np.sort(weights)[:-2].sum()  # all but a possible outlier at each end
    weights = np.minimum(weights, MOST_STEP_WEIGHT * inner_weight or np.inf)
    span = np.ptp(quantiles)
    below = min((ordered[0] - low) / span, 1)
    above = min((high - ordered[-1]) / span, 1)
    places = [-below, 0, *weights.cumsum() / weights.sum(), 1 + above]
    return np.interp(np.linspace(-below, 1 + above, count), places, [low, *quantiles, high])
