"""Figures of bids of several parts: a panel for each part, against the part of the type it fits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from pplearn.report import figures

MOST_PARTS = 8  # panels that stay legible in one figure
MOST_DOTS = 2000  # more would be one blot
JITTER = 0.25  # of a grid's step, so that neighbours stay apart
LEAST_DRAWN = 0.01  # a less likely level would only clutter a panel
MARKER_AREA = 40  # of a level that is certain, in square points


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
    """Whether the types and actions of ``player`` in ``spec`` are numbers, and either a vector."""
    grids = spec.types[player], spec.actions[player]
    return all(grid.numeric for grid in grids) and any(grid.values.ndim > 1 for grid in grids)


def _parts(grid: Grid, name: str) -> list[Part]:
    columns = grid.features().T
    numbered = [f"{name} {index + 1}" for index in range(len(columns))]
    names = grid.names or (numbered if len(columns) > 1 else [name])
    pairs = zip(names, columns, strict=True)
    return [Part(figures.plain(n), *np.unique(each, return_inverse=True)) for n, each in pairs]


def _pairs(spec: Spec, player: int) -> list[tuple[Part, Part]]:
    """What each panel has across and up. Parts go together in order where they are as many."""
    types = _parts(spec.types[player], "private type")
    actions = _parts(spec.actions[player], "action")
    if len(types) == len(actions):
        return list(zip(types, actions, strict=True))[:MOST_PARTS]
    return [(across, up) for up in actions for across in types][:MOST_PARTS]


def _by_level(table: Array, across: Part, up: Part) -> Array:
    """A policy ``[X, A]`` over the parts' levels, on average over the types with each level."""
    members = across.members
    return (members / members.sum(axis=0)).T @ table @ up.members


def part_curves(spec: Spec, player: int, tables: Mapping[str, Array], reference: str) -> Figure:
    """The mean of each part of some policies' actions, in one context.

    Args:
        spec: The game's grids.
        player: The seat of the policies.
        tables: Each policy's probabilities ``[types, actions]``, by its name.
        reference: The name of the policy that is drawn as a dashed black line.

    Returns:
        A figure with a panel for each part.
    """
    pairs = _pairs(spec, player)
    figure, panels = figures.panels(len(pairs))
    for panel, (across, up) in zip(panels, pairs, strict=True):
        means = {name: _by_level(table, across, up) @ up.levels for name, table in tables.items()}
        figures.draw_curves(panel, across.levels, means, reference)
        panel.set(xlabel=across.name, ylabel=f"mean {up.name}")
    panels[0].legend(frameon=False)
    return figure


def _jittered(part: Part, codes: Array, rng: np.random.Generator) -> Array:
    step = np.diff(part.levels).min(initial=np.ptp(part.levels) or 1)
    return part.levels[part.codes[codes]] + step * rng.uniform(-JITTER, JITTER, len(codes))


def parts_over_logged(
    spec: Spec, player: int, table: Array, types: Array, actions: Array
) -> Figure:
    """Each part of a policy's actions over that of the logged ones, in one context.

    Args:
        spec: The game's grids.
        player: The seat.
        table: The policy's probabilities ``[types, actions]``.
        types: The codes ``[n]`` of the seat's logged types.
        actions: The codes ``[n]`` of its logged actions.

    Returns:
        A figure with a panel for each part.
    """
    rng = np.random.default_rng(0)
    shown = rng.permutation(len(types))[:MOST_DOTS]
    pairs = _pairs(spec, player)
    figure, panels = figures.panels(len(pairs))
    for panel, (across, up) in zip(panels, pairs, strict=True):
        dots = _jittered(across, types[shown], rng), _jittered(up, actions[shown], rng)
        panel.scatter(*dots, s=9, color="#888888", alpha=0.4, linewidths=0, label="logged")
        chances = _by_level(table, across, up)
        columns, rows = np.nonzero(chances >= LEAST_DRAWN)
        places = across.levels[columns], up.levels[rows]
        sizes = MARKER_AREA * chances[columns, rows]
        panel.scatter(*places, s=sizes, color=figures.COLORS[1], label="learned")
        panel.set(xlabel=across.name, ylabel=up.name)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, frameon=False, loc="outside upper right", ncols=2)
    return figure
