"""Figures of bids of several parts: a panel for each part, against the part of the type it fits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from pplearn.report import figures
from pplearn.report.figures import Picture

MOST_PARTS = 8  # panels that stay legible in one figure
MOST_DOTS = 2000  # more would be one blot
FEW_DOTS = 100  # fewer hardly overlap, and would be missed if they were faint
JITTER = 0.25  # of a grid's step, so that neighbours stay apart
LEAST_DRAWN = 0.01  # a less likely level would only clutter a panel
MARKER_AREA = 40  # of a level that is certain, in square points
LOGGED, RECOMMENDED = "as logged", "recommended"


class Part(NamedTuple):
    """One part of a type or of an action.

    Attributes:
        name: Its label.
        levels: Its distinct values ``[L]``.
        codes: The level ``[N]`` of each point of the grid.
    """

    name: str
    levels: Array
    codes: Array

    @property
    def members(self) -> Array:
        """``[N, L]``: 1 where a point of the grid has a level."""
        return np.eye(len(self.levels))[self.codes]


def has_parts(spec: Spec, player: int) -> bool:
    """Whether ``player`` in ``spec`` has several types, and types or actions of several numbers."""
    grids = spec.types[player], spec.actions[player]
    numeric = all(grid.numeric and len(grid) > 1 for grid in grids)
    return numeric and any(grid.values.ndim > 1 for grid in grids)


def _parts(grid: Grid, name: str) -> list[Part]:
    columns = grid.features().T
    numbered = [f"{name} {index + 1}" for index in range(len(columns))]
    names = grid.names or (numbered if len(columns) > 1 else [name])
    pairs = zip(names, columns, strict=True)
    return [Part(name, *np.unique(each, return_inverse=True)) for name, each in pairs]


def _pairs(spec: Spec, player: int) -> list[tuple[Part, Part]]:
    """What each panel has across and up. Parts go together in order where they are as many."""
    types = _parts(spec.types[player], "private type")
    actions = _parts(spec.actions[player], "action")
    pairs = [(across, up) for up in actions for across in types]
    if len(types) == len(actions):
        pairs = list(zip(types, actions, strict=True))
    return [(across, up) for across, up in pairs if len(across.levels) > 1][:MOST_PARTS]


def _by_level(table: Array, across: Part, up: Part) -> Array:
    """A policy ``[X, A]`` over the parts' levels, on average over the types with each level."""
    members = across.members
    return (members / members.sum(axis=0)).T @ table @ up.members


def add_part_curves(
    picture: Picture, spec: Spec, tables: Mapping[str, Array], reference: str, title: str
) -> None:
    """Draw the mean of each part of player 0's actions, in one context.

    Args:
        picture: It gets a panel for each part.
        spec: The game's grids.
        tables: Each policy's probabilities ``[types, actions]``, by its name.
        reference: The name of the policy that is drawn as a dashed black line.
        title: Stands over each panel.
    """
    for across, up in _pairs(spec, 0):
        means = {name: _by_level(table, across, up) @ up.levels for name, table in tables.items()}
        panel = picture.panel(across.name, f"mean {up.name}", title)
        picture.curves(panel, across.levels, means, reference)


def jittered(levels: Array, codes: Array, rng: np.random.Generator) -> Array:
    """The ``levels`` with these ``codes``, moved a little by ``rng`` so that repeats show."""
    step = np.diff(np.unique(levels)).min(initial=np.ptp(levels) or 1)
    return levels[codes] + step * rng.uniform(-JITTER, JITTER, len(codes))


def mark_both(picture: Picture) -> None:
    """Put the logged and the recommended play in the key of ``picture``."""
    picture.mark(LOGGED, figures.LOGGED)
    picture.mark(RECOMMENDED, figures.LEARNED)


def draw_logged(picture: Picture, panel: Axes, across: Array, up: Array) -> None:
    """Draw a grey dot at each place ``across`` and ``up``, on a ``panel`` of ``picture``."""
    mark_both(picture)
    color = figures.LOGGED.color
    area, alpha = (18, 0.8) if len(across) < FEW_DOTS else (7, 0.4)
    panel.scatter(across, up, s=area, color=color, alpha=alpha, linewidths=0, rasterized=True)


def add_parts_over_logged(
    picture: Picture, spec: Spec, player: int, table: Array, logged: tuple[Array, Array], title: str
) -> None:
    """Draw each part of a policy's actions over that of the logged ones, in one context.

    Args:
        picture: It gets a panel for each part.
        spec: The game's grids.
        player: The seat.
        table: The policy's probabilities ``[types, actions]``.
        logged: The codes ``[n]`` of the seat's logged types, and of its actions.
        title: Stands over each panel.
    """
    rng = np.random.default_rng(0)
    types, actions = logged
    shown = rng.permutation(len(types))[:MOST_DOTS]
    for across, up in _pairs(spec, player):
        panel = picture.panel(across.name, up.name, title)
        lefts = jittered(across.levels, across.codes[types[shown]], rng)
        draw_logged(picture, panel, lefts, jittered(up.levels, up.codes[actions[shown]], rng))
        chances = _by_level(table, across, up)
        columns, rows = np.nonzero(chances >= LEAST_DRAWN)
        places = across.levels[columns], up.levels[rows]
        panel.scatter(*places, s=MARKER_AREA * chances[columns, rows], color=figures.LEARNED.color)
