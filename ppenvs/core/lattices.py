"""Evenly spaced grids, for types and actions of one part or several."""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement
from math import comb, prod

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.grids import Grid
from ppenvs.core.limits import MOST_GRID_POINTS


def unit_grid(size: int) -> Array:
    """``size`` even steps from 0 to 1, or the middle alone."""
    return np.linspace(0, 1, size) if size > 1 else np.array([0.5])


def _require_points(count: int, parts: int) -> None:
    if count > MOST_GRID_POINTS:
        raise TooLargeError(
            f"these levels give {count:,} types or actions of {parts} parts, over the limit of "
            f"{MOST_GRID_POINTS:,}; use fewer types or actions, which count the levels of each part"
        )


def _grid(vectors: Array, names: Sequence[str]) -> Grid:
    return Grid(vectors, names=names) if vectors.shape[1] > 1 else Grid(vectors[:, 0])


def product_grid(levels: Sequence[Array], names: Sequence[str] = ()) -> Grid:
    """Every combination of some parts' levels, with the last part varying fastest.

    Args:
        levels: Each part's values. One part gives a grid of plain numbers.
        names: The parts' names.

    Returns:
        The grid.

    Raises:
        TooLargeError: There are too many combinations.
    """
    _require_points(prod(map(len, levels)), len(levels))
    mesh = np.meshgrid(*levels, indexing="ij")
    return _grid(np.column_stack([part.ravel() for part in mesh]), names)


def falling_grid(levels: Array, names: Sequence[str]) -> Grid:
    """Every vector in which no part exceeds the one before it.

    Args:
        levels: The increasing values that each part may take.
        names: The parts' names.

    Returns:
        The grid, in order of the first part and then of the later ones.

    Raises:
        TooLargeError: There are too many vectors.
    """
    parts = len(names)
    _require_points(comb(len(levels) + parts - 1, parts), parts)
    vectors = list(combinations_with_replacement(levels[::-1], parts))
    return _grid(np.array(vectors[::-1]), names)


def divisions(units: int, parts: int) -> Array:
    """Every way ``[N, parts]`` to share out whole ``units``, in order of the first's share."""
    places = units + parts - 1
    dividers = np.array(list(combinations(range(places), parts - 1)))
    return np.diff(dividers, prepend=-1, append=places) - 1


def simplex_grid(levels: int, names: Sequence[str]) -> Grid:
    """Every way to divide 1 among some parts.

    Args:
        levels: The number of even steps from 0 to 1 that a part may take, at least 2.
        names: The parts' names.

    Returns:
        The grid.

    Raises:
        TooLargeError: There are too many divisions.
    """
    parts = len(names)
    _require_points(comb(levels + parts - 2, parts - 1), parts)
    return Grid(divisions(levels - 1, parts) / (levels - 1), names=names)
