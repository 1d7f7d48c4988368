"""Merges neighbouring types and actions of fine grids, so that many contexts fit at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts

MOST_TYPES = 32  # as bins, these cost a first-price bidder about a thousandth of its profit
MOST_ACTIONS = 64  # and steps this fine about a hundredth at most


class Levels(NamedTuple):
    """A grid with few levels that stands for one with many.

    Attributes:
        grid: The levels' values.
        of_code: ``[codes]``: the level of each code of the fine grid.
        codes: ``[levels]``: the code that stands for each level.
    """

    grid: Grid
    of_code: Array
    codes: Array

    @classmethod
    def of(cls, fine: Grid, most: int) -> "Levels":
        """At most ``most`` levels, if the grid's values are numbers in order. Else it stays."""
        codes = np.arange(len(fine))
        ordered = fine.numeric and fine.values.ndim == 1 and (np.diff(fine.values * 1.0) > 0).all()
        if len(fine) <= most or not ordered:
            return cls(fine, codes, codes)
        kept = np.linspace(0, len(fine) - 1, most).round().astype(int)
        return cls.at(fine, fine.values[kept])

    @classmethod
    def at(cls, fine: Grid, values: Array) -> "Levels":
        """Levels at these increasing ``values``, matched with the nearest of a grid of numbers."""
        distances = np.abs(fine.values[:, None] - values)
        return cls(Grid(values), distances.argmin(axis=1), distances.argmin(axis=0))

    @property
    def members(self) -> Array:
        """``[codes, levels]``: 1 where a code belongs to a level."""
        return np.eye(len(self.codes))[self.of_code]


class Coarsening(NamedTuple):
    """The levels of every seat's types and actions."""

    types: list[Levels]
    actions: list[Levels]

    @classmethod
    def of(cls, spec: Spec, most_types: int = MOST_TYPES) -> "Coarsening":
        """The levels that suit ``spec``. Small grids stay as they are."""
        types = [Levels.of(grid, most_types) for grid in spec.types]
        return cls(types, [Levels.of(grid, MOST_ACTIONS) for grid in spec.actions])

    def levels(self, codes: Sequence[Array]) -> list[Array]:
        """Columns of codes on every axis, with each type and action replaced by its level."""
        contexts, *others = codes
        pairs = zip([*self.types, *self.actions], others, strict=True)
        return [contexts, *(levels.of_code[column] for levels, column in pairs)]

    def __call__(self, counts: Counts) -> Counts:
        """The counts on the levels. A cell may be listed more than once."""
        fine = counts.spec
        spec = replace(
            fine,
            types=tuple(levels.grid for levels in self.types),
            actions=tuple(levels.grid for levels in self.actions),
        )
        if spec == fine:
            return counts
        codes = tuple(self.levels(counts.codes))
        return replace(counts, spec=replace(spec, deterministic=False), codes=codes)
