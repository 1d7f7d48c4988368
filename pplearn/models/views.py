"""Regroupings of a log of two players, and the names of its five axes."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts, flat_index

AXES = Axes(players=2)
CONTEXT = AXES.context
TYPES = OWN_TYPE, RIVAL_TYPE = AXES.type(0), AXES.type(1)
ACTIONS = OWN_ACTION, RIVAL_ACTION = AXES.action(0), AXES.action(1)
SWAPPED = (CONTEXT, RIVAL_TYPE, OWN_TYPE, RIVAL_ACTION, OWN_ACTION)
"""The order of the axes once the players have changed seats."""
MARKED_CELLS = 16  # of a full table for each given cell, up to which marking them beats sorting


def grids(spec: Spec) -> list[Grid]:
    """The grid of each axis."""
    return [spec.contexts, *spec.types, *spec.actions]


def context_cells(spec: Spec) -> int:
    """The number of cells in one context."""
    return spec.cells // len(spec.contexts)


def every_code(spec: Spec, contexts: Array | None = None) -> list[Array]:
    """The codes of each axis, with only these contexts if any are given."""
    count, *sizes = spec.shape
    return [np.arange(count) if contexts is None else contexts, *map(np.arange, sizes)]


def by_own_action(table: Array) -> Array:
    """A table ``[C, X0, A0]``, with axes added so that it broadcasts over the cells."""
    return np.expand_dims(table, (RIVAL_TYPE, RIVAL_ACTION))


def by_rival_action(table: Array) -> Array:
    """A table ``[C, X1, A1]``, with axes added so that it broadcasts over the cells."""
    return np.expand_dims(table, (OWN_TYPE, OWN_ACTION))


def group(codes: Sequence[Array]) -> tuple[tuple[Array, ...], Array]:
    """The distinct cells among some, in lexicographic order, and each given cell's place there."""
    shape = [int(code.max(initial=0)) + 1 for code in codes]
    if prod(shape) > MARKED_CELLS * len(codes[0]):
        return _sorted_groups(codes)
    keys = flat_index(codes, shape)
    marked = np.zeros(prod(shape), bool)
    marked[keys] = True
    places = np.empty(len(marked), np.int32)
    places[marked] = np.arange(np.count_nonzero(marked), dtype=np.int32)
    table = np.indices(shape, sparse=True)
    distinct = (
        np.broadcast_to(levels.astype(code.dtype), shape).ravel().compress(marked)
        for levels, code in zip(table, codes, strict=True)
    )
    return tuple(distinct), places[keys].astype(np.int64)


def _sorted_groups(codes: Sequence[Array]) -> tuple[tuple[Array, ...], Array]:
    order = np.lexsort(codes[::-1])
    ordered = [code[order] for code in codes]
    starts = np.zeros(len(order), bool)
    starts[:1] = True
    for code in ordered:
        starts[1:] |= code[1:] != code[:-1]
    places = np.empty(len(order), np.int64)
    places[order] = starts.cumsum() - 1
    return tuple(code[starts] for code in ordered), places


def recount(
    spec: Spec, codes: Sequence[Array], visits: Array, means: Array, scatter: Array
) -> Counts:
    """The counts of one player's reward, from cells that may repeat and are in any order.

    Args:
        spec: The game that the codes belong to.
        codes: One array ``[cells]`` for each axis.
        visits: ``[cells]``: the rows in each cell.
        means: ``[cells]``: their mean reward.
        scatter: ``[cells]``: their squared deviations from that mean, summed.

    Returns:
        Counts in which that reward is player 0's.
    """
    cells, places = group(codes)
    rows = np.bincount(places, visits).astype(np.int64)
    sums = np.bincount(places, visits * means)
    squares = np.bincount(places, visits * means**2 + scatter)
    return Counts(spec, cells, rows, sums[None], None if spec.deterministic else squares[None])


def busiest(visits: Array, count: int, rng: np.random.Generator) -> Array:
    """The sorted places of ``count`` cells, each drawn with a chance that grows with its rows."""
    waits = rng.standard_exponential(len(visits)) / visits
    return np.sort(np.argpartition(waits, count)[:count])


def thinned(counts: Counts, most: int, rng: np.random.Generator) -> Counts:
    """At most ``most`` of a log's cells, chosen by ``busiest``."""
    if len(counts.visits) <= most:
        return counts
    return some_cells(counts, busiest(counts.visits, most, rng))


def some_cells(counts: Counts, cells: Array) -> Counts:
    """The counts of the ``cells`` that an index or a mask picks."""
    codes = tuple(code[cells] for code in counts.codes)
    squares = None if counts.squares is None else counts.squares[:, cells]
    return Counts(counts.spec, codes, counts.visits[cells], counts.sums[:, cells], squares)


def own_reward(counts: Counts, player: int) -> Counts:
    """A zero-sum log with the same seats, whose player 0 is paid what ``player`` was."""
    if player == 0:
        return counts
    spec = replace(counts.spec, reward_ranges=counts.spec.reward_ranges[::-1])
    return recount(spec, counts.codes, counts.visits, counts.mean(player), counts.scatter(player))


def seated_first(counts: Counts, player: int) -> Counts:
    """A zero-sum log with ``player`` in seat 0."""
    if player == 0:
        return counts
    spec = counts.spec
    swapped = replace(
        spec,
        types=spec.types[::-1],
        actions=spec.actions[::-1],
        reward_ranges=spec.reward_ranges[::-1],
    )
    codes = [counts.codes[axis] for axis in SWAPPED]
    return recount(swapped, codes, counts.visits, counts.mean(player), counts.scatter(player))


def in_one_context(counts: Counts) -> Counts:
    """A log of any players as if the context never changed. A cell may be listed more than once."""
    contexts, *others = counts.codes
    spec = replace(counts.spec, contexts=Grid([0]))
    return replace(counts, spec=spec, codes=(0 * contexts, *others))


def without_contexts(counts: Counts) -> Counts:
    """The rows of player 0's reward, as if they were all in one context, with each cell once."""
    log = in_one_context(counts)
    return recount(log.spec, log.codes, counts.visits, counts.mean(0), counts.scatter(0))
