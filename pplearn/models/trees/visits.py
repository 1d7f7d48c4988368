"""A log of several moves, laid on its protocol's tree.

Edges are numbered across the whole tree, level after level. E is their number, L that of the
leaves, P that of the seats, and n that of the episodes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.stages.tree import Tree
from pplearn.task import Task


def edge_offsets(tree: Tree) -> Array:
    """``[levels + 1]``: the number of each level's first edge, and then E."""
    return np.cumsum([0, *(len(level.turn) for level in tree.levels)])


def by_level(tree: Tree, values: Array) -> list[Array]:
    """``values`` ``[..., E]``, as an array for each level of ``tree``."""
    return np.split(values, edge_offsets(tree)[1:-1], axis=-1)


@dataclass(frozen=True, eq=False)
class TreeLog:
    """Where some episodes went, and what they paid.

    Attributes:
        spec: The log's spec.
        tree: Its protocol's tree.
        leaves: The leaf ``[n]`` at which each episode ended, which fixes its whole path.
        totals: Each seat's total reward ``[P, n]`` in each episode.
        visits: How many episodes ``[E]`` took each edge.
        sums: The sum ``[P, E]`` of each seat's rewards on each edge.
        squares: The sum ``[P, E]`` of their squares.
    """

    spec: Spec
    tree: Tree
    leaves: Array
    totals: Array
    visits: Array
    sums: Array
    squares: Array

    @classmethod
    def of(cls, task: Task) -> "TreeLog":
        """All the episodes of ``task``, which are read once."""
        if "tree_log" not in task.shared:
            task.shared["tree_log"] = cls.read(task.data)
        return cast(TreeLog, task.shared["tree_log"])

    @classmethod
    def read(cls, data: Dataset, kept: Array | None = None) -> "TreeLog":
        """Follow a log's episodes through the tree.

        Args:
            data: A log of several moves.
            kept: Marks the episodes ``[len(data)]`` to read. By default, all.

        Returns:
            Those episodes.

        Raises:
            TooLargeError: If the tree does not fit in memory.
            ValueError: If an episode breaks the log's own rules.
        """
        tree = data.protocol().tree
        layout = cast(StepRows, data.header.row_format)
        ends = np.concatenate([level.done for level in tree.levels])
        leaf_of_edge = np.cumsum(ends) - 1
        visits = np.zeros(len(ends))
        sums, squares = np.zeros((2, data.players, len(ends)))
        leaves, totals = [], []
        for batch in _batches(data, layout, kept):
            firsts = layout.first_rows(batch)
            edges = _edges(tree, layout, batch)
            last_edges = edges[np.append(firsts[1:], len(batch)) - 1]
            if (edges < 0).any() or not ends[last_edges].all():
                raise ValueError("an episode of this log breaks the rules that are stored with it")
            rewards = np.array([batch[name] for name in layout.reward_columns], float)
            np.add.at(visits, edges, 1.0)
            for seat, own in enumerate(rewards):
                np.add.at(sums[seat], edges, own)
                np.add.at(squares[seat], edges, own**2)
            leaves.append(leaf_of_edge[last_edges])
            totals.append(np.add.reduceat(rewards, firsts, axis=1))
        episodes = np.concatenate(leaves), np.hstack(totals)
        return cls(data.spec, tree, *episodes, visits, sums, squares)

    @property
    def episodes(self) -> int:
        """n."""
        return len(self.leaves)

    @cached_property
    def reward_unit(self) -> float:
        """The standard deviation of the totals, or else the size of their range."""
        low, high = self.spec.reward_ranges[0]
        if np.ptp(self.totals, axis=1).any():
            return float(self.totals.std(axis=1).max())
        return (high - low) or 1.0

    @cached_property
    def leaf_visits(self) -> Array:
        """How many episodes ``[L]`` ended at each leaf."""
        return np.bincount(self.leaves, minlength=self.tree.leaves)

    def leaf_means(self, seat: int) -> Array:
        """The mean total ``[L]`` of ``seat`` at each leaf, and 0 at one that was never reached."""
        sums = np.bincount(self.leaves, self.totals[seat], self.tree.leaves)
        return sums / np.maximum(self.leaf_visits, 1)

    @cached_property
    def deals(self) -> Array:
        """How many episodes ``[N]`` began at each node of the first level."""
        level = self.tree.levels[0]
        return np.bincount(level.parent, self.visits[: len(level.turn)], level.at.size)

    @cached_property
    def choices(self) -> list[Array]:
        """For each seat, how often ``[1, X, A]`` it took each action at each information state."""
        counts = []
        for own, sequences in zip(self.tree.decisions, self.tree.sequences, strict=True):
            last = np.bincount(sequences, self.leaf_visits, np.prod(own.shape))
            counts.append(own.action_values(last.reshape(own.shape), np.ones(own.shape)))
        return counts

    def cloned(self, seat: int) -> Array:
        """The logged frequencies ``[1, X, A]`` of ``seat``, and uniform where it never stood."""
        return self.tree.decisions[seat].policy(self.choices[seat])

    @cached_property
    def clones(self) -> tuple[Array, ...]:
        """The same for every seat."""
        return tuple(map(self.cloned, range(self.spec.players)))

    @cached_property
    def reach(self) -> Array:
        """Chance's share ``[L]`` of each leaf, by each turn's own frequencies or else evenly."""
        odds = []
        for level, visits in zip(self.tree.levels, by_level(self.tree, self.visits), strict=True):
            unvisited = np.bincount(level.turn, visits)[level.turn] == 0
            weights = visits + unvisited
            odds.append(weights / np.bincount(level.turn, weights)[level.turn])
        return self.tree.reach(self.deals / self.episodes, odds)


def _batches(data: Dataset, layout: StepRows, kept: Array | None) -> Iterator[pa.RecordBatch]:
    """The rows of the kept episodes, in batches that are not empty."""
    start = 0
    for batch in data.batches():
        if kept is not None:
            count = layout.episodes(batch)
            batch = layout.take(batch, np.flatnonzero(kept[start : start + count]))
            start += count
        if len(batch):
            yield batch


def _edges(tree: Tree, layout: StepRows, batch: pa.RecordBatch) -> Array:
    """The edge ``[rows]`` that each row took, or -1 if the rules allow no such move."""
    steps = np.asarray(batch["step"])
    actions = [np.asarray(batch[name]) for name in layout.action_columns]
    outcomes = np.asarray(batch["chance"])
    rows = layout.first_rows(batch)
    nodes = tree.roots([np.asarray(batch[name])[rows] for name in layout.type_columns])
    continues = np.append(steps[1:] > 0, False)
    edges = np.full(len(batch), -1)
    for level, offset in zip(tree.levels, edge_offsets(tree), strict=False):
        found = level.find(nodes, [own[rows] for own in actions], outcomes[rows])
        edges[rows] = np.where(found < 0, -1, found + offset)
        going_on = continues[rows] & (found >= 0)
        rows, nodes = rows[going_on] + 1, level.child[found[going_on]]
    return edges
