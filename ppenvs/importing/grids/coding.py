"""Turns columns of raw values into grids and integer codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import Array, finite, whole_number
from ppenvs.core.grids import Grid
from ppenvs.importing.arguments import Bins, Cuts
from ppenvs.importing.cleaning.cells import (
    LARGEST_EXACT,
    DistinctCells,
    distinct_values,
    is_numeric,
    joint_codes,
    truths,
)
from ppenvs.importing.grids.bins import bid_points, bin_codes, binned_grid, nearest_grid
from ppenvs.importing.words import listed

MOST_IDENTIFIERS = 100
"""A context of up to this many whole numbers, such as regions or months, is taken for names, which
``bins=N`` leaves alone."""


@dataclass(frozen=True)
class Coded:
    """A column as a dataset stores it.

    Attributes:
        grid: What the codes stand for.
        codes: ``[episodes]``.
    """

    grid: Grid
    codes: Array

    @classmethod
    def nothing(cls, episodes: int) -> "Coded":
        """A stand-in for a column that the log does not have."""
        return cls(Grid([0]), np.zeros(episodes, np.int32))


def cuts_for(column: pd.Series, bins: Bins) -> Cuts | None:
    """What ``bins`` asks for this column. Naming a column of labels there is an error."""
    if not isinstance(bins, Mapping):
        return bins
    if column.name in bins and not is_numeric(column):
        raise ValueError(
            f"{column.name!r} holds labels, such as {column.iloc[0]!r}, so it cannot be binned"
        )
    return bins.get(column.name)


def encode(
    columns: Sequence[pd.Series],
    cuts: Cuts | None,
    money: bool = False,
    offered: Array | None = None,
    most: float = limits.MOST_DISTINCT_VALUES,
) -> list[Coded]:
    """Put some clean columns on one grid: their sorted distinct values, or bins.

    Args:
        columns: All numbers or all labels, of one length.
        cuts: Edges, or the number of distinct numbers above which they are binned.
        money: Whether the numbers are values or bids under known rules.
        offered: Actions that a policy may need, beyond the logged ones.
        most: The limit on distinct values.

    Returns:
        One entry for each column.

    Raises:
        ValueError: If there are too many distinct values.
    """
    if not all(map(is_numeric, columns)):
        return _encode_labels(columns, most)
    name = str(columns[0].name)
    ordered = np.concatenate([column.to_numpy() for column in columns])
    ordered.sort()
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if cuts is not None and np.ndim(cuts):
        return on_grid(columns, binned_grid(name, ordered, cuts, money))
    if cuts is not None:
        count = whole_number("bins", cuts, 1, limits.MOST_DISTINCT_VALUES)
        if len(distinct) > count and offered is None:
            return on_grid(columns, binned_grid(name, ordered, count, money))
        if len(distinct) > count and offered is not None:
            return on_grid(columns, nearest_grid(bid_points(ordered, count, offered)))
    if len(distinct) > most:
        raise ValueError(
            f"{name!r} has {len(distinct):,} distinct values, over the limit of {most:,}; "
            "set bins, for example to 20"
        )
    if offered is not None:
        beyond = (offered < distinct[0]) | (offered > distinct[-1])
        distinct = np.union1d(distinct, offered[beyond])
    return on_grid(columns, exact_grid(distinct))


def exact_grid(values: Array) -> Grid:
    """Whole numbers become integers, so that a blank row or a trailing .0 changes no grid."""
    return Grid(values.astype(np.int64) if _all_whole(values) else values)


def grid_codes(grid: Grid, values: Array) -> Array:
    """Code numbers by the bins of ``grid``, or else by its values, which hold them all."""
    if grid.edges is not None:
        return bin_codes(grid.edges, values).astype(np.int32)
    return np.asarray(pd.Index(grid.values).get_indexer(values))


def on_grid(columns: Sequence[pd.Series], grid: Grid) -> list[Coded]:
    """Some columns of numbers, coded on one grid."""
    return [Coded(grid, grid_codes(grid, column.to_numpy())) for column in columns]


def encode_allowed(column: pd.Series, allowed: Sequence[object]) -> Coded:
    """Code a column of actions on the grid of all that were allowed.

    Args:
        column: The logged actions.
        allowed: Every allowed action. Numbers are sorted, and labels keep this order.

    Returns:
        The coded column.

    Raises:
        ValueError: If ``allowed`` has a repeat or too many entries, or lacks a logged action.
    """
    name = f"the action_values of {column.name!r}"
    whole_number(f"the number of {name}", len(allowed), 1, limits.MOST_DISTINCT_VALUES)
    codes, logged = distinct_values(column)
    if is_numeric(column):
        points = np.sort(finite(name, allowed))
        distances = np.abs(logged.to_numpy()[:, None] - points)
        places = distances.argmin(axis=1)
        slack = 1e-9 * np.abs(points).max()  # 0.1 + 0.2 is the logged 0.3
        places[distances.min(axis=1) > slack] = -1
        grid = exact_grid(points)
    else:
        labels = pd.Index(
            [DistinctCells(pd.Series([action])).text.get(0, "") for action in allowed]
        )
        flags = truths(labels)
        labels = labels if flags is None else labels.str.capitalize()
        places = labels.drop_duplicates().get_indexer(logged)
        grid = Grid(labels.to_numpy(str) if flags is None else flags)
    if len(np.unique(grid.values)) < len(allowed):
        raise ValueError(f"{name} list an action twice")
    if (places < 0).any():
        raise ValueError(
            f"{name} lack the logged {listed(logged[places < 0], 5)}; "
            "list every action that was allowed, or correct the log"
        )
    return Coded(grid, places[codes])


def encode_context(columns: Sequence[pd.Series], bins: Bins) -> Coded:
    """Code one column on its own grid, and several on a grid of the combinations that occur."""
    parts = []
    for column in columns:
        cuts = cuts_for(column, bins)
        named = isinstance(bins, Mapping)
        if cuts is not None and not named and (len(columns) > 1 or _holds_names(column)):
            cuts = None
        parts += encode([column], cuts, most=np.inf)
    if len(parts) == 1:
        return parts[0]
    codes = joint_codes([part.codes for part in parts])
    examples = np.empty(codes.max() + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    values = [part.grid.take(part.codes[examples]) for part in parts]
    if not all(part.grid.numeric for part in parts):
        values = [column.astype(str) for column in values]
    grids = {str(column.name): part.grid for column, part in zip(columns, parts, strict=True)}
    binned = {name: grid for name, grid in grids.items() if grid.edges is not None}
    names = [str(column.name) for column in columns]
    return Coded(Grid(np.stack(values, axis=1), names=names, parts=binned), codes)


def _all_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all() and np.abs(values).max() < LARGEST_EXACT)


def _holds_names(column: pd.Series) -> bool:
    if not is_numeric(column):
        return True
    return column.nunique() <= MOST_IDENTIFIERS and _all_whole(column.to_numpy())


def _encode_labels(columns: Sequence[pd.Series], most: float) -> list[Coded]:
    joined = pd.Series(pd.api.types.union_categoricals(columns, sort_categories=True))
    codes, labels = distinct_values(joined)
    if len(labels) > most:
        raise ValueError(
            f"{columns[0].name!r} has {len(labels):,} distinct labels, such as {joined[0]!r}, over "
            f"the limit of {most:,}; merge them, or if they are numbers, write them plainly and "
            "set bins"
        )
    flags = truths(labels)
    grid = Grid(labels.to_numpy(str) if flags is None else flags)
    return [Coded(grid, part) for part in np.split(codes, len(columns))]
