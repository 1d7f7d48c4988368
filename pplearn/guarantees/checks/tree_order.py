"""The columns whose order is tested, in a log of several moves."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.engine.stages.levels import Level
from ppenvs.engine.stages.tree import Tree
from pplearn.guarantees.checks.grid_order import GridTimeline
from pplearn.guarantees.checks.order import Series
from pplearn.guarantees.columns import codes, groups
from pplearn.models.trees.visits import TreeLog

MOST_TESTED_STEPS = 6
"""Later steps are reached too seldom to show a change that the first ones do not."""


def episode_rows(data: Dataset) -> pa.Table:
    """A log with a row for each episode, in the columns of a log of one move.

    Args:
        data: A log of either kind.

    Returns:
        Its rows. For several moves, a seat's action is its last sequence, its reward is its total,
        and the column ``leaf`` fixes the whole episode.
    """
    if data.spec.stages is None:
        return data.to_arrow()
    log = TreeLog.read(data)
    deals = log.tree.levels[0].at.types
    (_, _, first_edges), *_ = _paths(log.tree, log.leaves)
    roots = log.tree.levels[0].parent[first_edges]
    columns = {"context": np.zeros(log.episodes, np.int64), "leaf": log.leaves}
    for seat in range(data.players):
        columns[f"type_{seat}"] = deals[seat][roots].astype(np.int64)
        columns[f"action_{seat}"] = log.tree.sequences[seat][log.leaves]
        columns[f"reward_{seat}"] = log.totals[seat]
    return pa.table(columns)


def _paths(tree: Tree, leaves: Array) -> list[tuple[Level, Array, Array]]:
    """For each step: its level, the episodes ``[n]`` that reached it, and the edges they took."""
    steps = []
    edges = np.zeros(len(leaves), np.intp)
    reached = np.zeros(len(leaves), bool)
    first_leaf = tree.leaves
    for level in reversed(tree.levels):
        edges[reached] = np.flatnonzero(~level.done)[edges[reached]]
        last_edges = np.flatnonzero(level.done)
        first_leaf -= len(last_edges)
        ends_here = ~reached & (leaves >= first_leaf)
        edges[ends_here] = last_edges[leaves[ends_here] - first_leaf]
        reached = reached | ends_here
        steps.append((level, reached, edges[reached]))
        edges[reached] = level.parent[edges[reached]]
    return steps[::-1]


class TreeTimeline(GridTimeline):
    """Episodes of several moves, in the order in which they were logged.

    Args:
        spec: The log's spec.
        rows: What ``episode_rows`` gives.
        player: The seat that is learned for.
        tree: The protocol's tree.
    """

    def __init__(self, spec: Spec, rows: pa.Table, player: int, tree: Tree) -> None:
        super().__init__(spec, rows, player)
        self._tree = tree

    @cached_property
    def _steps(self) -> list[tuple[Level, Array, Array]]:
        return _paths(self._tree, codes(self._rows, "leaf"))[:MOST_TESTED_STEPS]

    def _series(self, reached: Array, values: Array, situations: Array) -> Series:
        """Values at one step, compared within a situation. Episodes that are over form another."""
        columns = np.zeros((2, len(reached)), np.int64)
        columns[:, reached] = values, situations + 1
        return columns[0], groups(self.runs, columns[1])

    def _outcomes(self) -> Iterator[Series]:
        for level, reached, edges in self._steps:
            if len(level.turn) > len(level.node):
                yield self._series(reached, level.outcome[edges], level.turn[edges])

    def _actions(self, seats: Sequence[int]) -> list[Series]:
        series = []
        for level, reached, edges in self._steps:
            for seat in seats:
                actions = level.actions[seat][level.turn[edges]]
                histories = level.histories[seat][level.parent[edges]]
                series.append(self._series(reached, actions, histories))
        return series

    def _rewards(self) -> list[Series]:
        paths = groups(self.runs, codes(self._rows, "leaf"))
        totals = codes(self._rows, f"reward_{self._player}")
        return [(totals, paths), *self._outcomes()]
