"""Turns columns of raw values into grids and integer codes, binning them where asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array, finite, whole_number
from ppenvs.core.grids import Grid
from ppenvs.importing.cells import distinct_values, truths

BLOCK_ROWS = 2**15  # stays in the cache
KNOTS = 257  # the quantiles that describe a column
MOST_VALUES = 1000  # of a type or an action
MOST_IDENTIFIERS = (
    100  # a context of up to this many whole numbers is taken for names, which bins=N leaves alone
)


@dataclass(frozen=True)
class Coded:
    grid: Grid
    codes: Array

    @classmethod
    def nothing(cls, rows: int) -> "Coded":
        """Stands for a column that the log does not have."""
        return cls(Grid([0]), np.zeros(rows, np.int32))


def joint_codes(columns: Sequence[Array]) -> Array:
    """Numbers the combinations that occur in some columns of codes, in sorted order."""
    codes = columns[0].astype(np.int64)
    for column in columns[1:]:
        codes = distinct_values(pd.Series(codes * (int(column.max()) + 1) + column, copy=False))[0]
    return codes


def _tidy(values: Array) -> Array:
    """Whole numbers as integers, so that a blank row or a trailing .0 changes no grid."""
    exact = (values == np.rint(values)).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if exact else values


def _rounded(points: Array, low: float, high: float) -> Array:
    """Sorted points with no more digits than tell them apart, from at most ``low`` to at least ``high``."""
    steps = np.diff(np.unique(points), append=np.inf)
    digits = int(1 - np.floor(np.log10(min(steps.min(), high - low))))
    first, *_, last = rounded = np.round(np.concatenate([[low], points[1:-1], [high]]), digits)
    rounded[[0, -1]] += 10.0**-digits * np.array([-1.0 * (first > low), 1.0 * (last < high)])
    return np.unique(np.round(rounded, digits)) + 0.0


def _bin_codes(edges: Array, values: Array) -> Array:
    if len(edges) > 64:
        return np.searchsorted(edges[1:-1], values, side="right")
    codes = np.zeros(
        len(values), np.int8
    )  # counting the edges passed is several times quicker than a search
    for start in range(0, len(values), BLOCK_ROWS):
        part, block = values[start : start + BLOCK_ROWS], codes[start : start + BLOCK_ROWS]
        for edge in edges[1:-1]:
            block += (part >= edge).view(np.int8)
    return codes


def _bins(name: str, ordered: Array, bins: Any, money: bool) -> Grid:
    """Bins that hold about equally many rows, unless ``bins`` lists edges. A bin's value is its mean."""
    if np.ndim(bins):
        edges = finite(f"the bins of {name}", bins)
        if edges.ndim != 1 or not 2 <= len(edges) <= MOST_VALUES + 1 or (np.diff(edges) <= 0).any():
            raise ValueError(
                f"the bins of {name!r} must be a count, or 2 to {MOST_VALUES + 1} increasing edges"
            )
        if ordered[0] < edges[0] or ordered[-1] > edges[-1]:
            raise ValueError(
                f"{name!r} runs from {ordered[0]:g} to {ordered[-1]:g}, beyond its bins; widen them"
            )
    else:
        ends = ordered[0], ordered[-1]
        edges = _rounded(
            _spaced(ordered, bins + 1, *ends) if money else _quantiles(ordered, bins + 1), *ends
        )
    members, middles = (
        np.split(ordered, np.searchsorted(ordered, edges[1:-1])),
        (edges[1:] + edges[:-1]) / 2,
    )
    means = [
        values.mean() if len(values) else middle
        for values, middle in zip(members, middles, strict=True)
    ]
    digits = (2 - np.floor(np.log10(np.diff(edges)))).astype(int)
    values = np.array([round(float(mean), int(d)) for mean, d in zip(means, digits, strict=True)])
    return Grid(values.clip(edges[:-1], np.nextafter(edges[1:], -np.inf)), edges)


def _quantiles(ordered: Array, count: int) -> Array:
    return ordered[np.linspace(0, len(ordered) - 1, count).round().astype(np.int64)].astype(float)


def _spaced(ordered: Array, count: int, low: float, high: float) -> Array:
    """Points as dense as the square root of the log's density, since a step loses its rows times its width.

    Beyond the log, towards ``low`` and ``high``, they are even and at most as many as within it.
    """
    quantiles = _quantiles(ordered, KNOTS)
    weights = np.sqrt(np.diff(quantiles))
    weights = np.minimum(
        weights, np.sort(weights)[:-2].sum() / 4 or np.inf
    )  # an outlier takes few of the points
    below, above = np.minimum(
        np.array([ordered[0] - low, high - ordered[-1]]) / np.ptp(quantiles), 1
    )
    places = [-below, 0, *weights.cumsum() / weights.sum(), 1 + above]
    return np.interp(np.linspace(-below, 1 + above, count), places, [low, *quantiles, high])


def _bid_points(ordered: Array, count: int, span: tuple[float, float]) -> Grid:
    """Bids over all of ``span``, closer together where the log's are. A logged bid counts as the nearest."""
    low, high = min(span[0], ordered[0]), max(span[1], ordered[-1])
    points = _rounded(_spaced(ordered, max(count, 2), low, high), low, high)
    return Grid(points, np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]]))


def encode(
    columns: Sequence[pd.Series],
    bins: Any,
    money: bool = False,
    offered: Array | None = None,
    most: float = MOST_VALUES,
) -> list[Coded]:
    """Some columns on one grid: their sorted distinct values, or bins if there are more than ``bins``.

    Known rules make the values ``money``, and some ``offered`` actions worth considering beyond the logged ones.
    """
    name = str(columns[0].name)
    if any(column.dtype.kind not in "iuf" for column in columns):
        joined = pd.Series(pd.api.types.union_categoricals(columns, sort_categories=True))
        codes, labels = distinct_values(joined)
        if len(labels) > most:
            raise ValueError(
                f"{name!r} has {len(labels):,} distinct labels, such as {joined[0]!r}, over the limit "
                f"of {most:,}; merge them, or if they are numbers, write them plainly and set bins"
            )
        grid = Grid(labels.to_numpy(str) if (flags := truths(labels)) is None else flags)
        return [Coded(grid, part) for part in np.split(codes, len(columns))]
    arrays = [column.to_numpy() for column in columns]
    ordered = np.concatenate(arrays)
    ordered.sort()
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if bins is not None and (
        np.ndim(bins) or len(distinct) > whole_number("bins", bins, 1, MOST_VALUES)
    ):
        if offered is None or np.ndim(bins):
            grid = _bins(name, ordered, bins, money)
        else:
            grid = _bid_points(ordered, bins, (offered.min(), offered.max()))
        return [Coded(grid, _bin_codes(np.asarray(grid.edges), values)) for values in arrays]
    if len(distinct) > most:
        raise ValueError(
            f"{name!r} has {len(distinct):,} distinct values, over the limit of {most:,}; set bins, for example to 20"
        )
    if offered is not None:
        distinct = np.union1d(distinct, offered[(offered < distinct[0]) | (offered > distinct[-1])])
    return [
        Coded(Grid(_tidy(distinct)), pd.Index(distinct).get_indexer(values)) for values in arrays
    ]


def bins_of(column: pd.Series, bins: Any) -> Any:
    """What ``bins`` asks for this column."""
    if not isinstance(bins, Mapping):
        return bins
    if column.name in bins and column.dtype.kind not in "iuf":
        raise ValueError(
            f"{column.name!r} holds labels, such as {column.iloc[0]!r}, so it cannot be binned"
        )
    return bins.get(column.name)


def encode_context(columns: Sequence[pd.Series], bins: Any) -> Coded:
    """One column as its own grid, and several as a grid of the combinations that occur."""
    parts = []
    for column in columns:
        asked = bins_of(column, bins)
        if asked is not None and not isinstance(bins, Mapping) and column.dtype.kind in "iuf":
            identifiers = (
                column.nunique() <= MOST_IDENTIFIERS and _tidy(column.to_numpy()).dtype.kind == "i"
            )
            asked = None if identifiers or len(columns) > 1 else asked
        parts += encode([column], asked, most=np.inf)
    if len(parts) == 1:
        return parts[0]
    codes = joint_codes([part.codes for part in parts])
    example = np.empty(codes.max() + 1, np.int64)
    example[codes] = np.arange(len(codes))
    values = [part.grid.take(part.codes[example]) for part in parts]
    if not all(part.grid.numeric for part in parts):
        values = [column.astype(str) for column in values]
    names = [str(column.name) for column in columns]
    binned = {
        name: part.grid
        for name, part in zip(names, parts, strict=True)
        if part.grid.edges is not None
    }
    return Coded(Grid(np.stack(values, axis=1), names=names, parts=binned), codes)
