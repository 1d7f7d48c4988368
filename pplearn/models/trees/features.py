"""What is public about each move of a tree, as columns of codes that models can share strength by.

Odds and rewards depend on the step, the types, the state, the actions and the outcome, and not on
how the state came about. Edges that agree in those form a *cell*. Where the state only numbers the
nodes, as in an imported game, the features describe the path instead.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.engine.stages.tree import Tree

MOST_LEVELS = 128
"""A feature with more values is cut into this many runs of neighbours, which keeps fits quick."""
NUMBERING_SHARE = 0.5
"""A field with a value for at least this share of the nodes numbers them, and means nothing."""
MOST_REMEMBERED = 8
"""Of a seat's first choices, and of chance's first outcomes, that describe a path."""
MOST_COUNTED_ACTIONS = 4
"""With so few actions, such as fold, call and raise, how often each was taken is a feature."""
MOST_COMPARED_SEATS = 4
"""Up to this many seats, a feature says which of each two has the higher type or action."""


class Feature(NamedTuple):
    """One fact about each of n moves.

    Attributes:
        codes: Its level ``[n]``, counted from 0.
        places: Where each level ``[levels]`` lies in [0, 1]. A model may find that this order
            means nothing.
    """

    codes: Array
    places: Array

    @classmethod
    def of(cls, values: Array) -> "Feature":
        """The feature whose levels are the distinct numbers among ``values`` ``[n]``."""
        levels, codes = np.unique(values, return_inverse=True)
        if len(levels) > MOST_LEVELS:
            runs = np.arange(len(levels)) * MOST_LEVELS // len(levels)
            codes, levels = runs[codes], np.bincount(runs, levels) / np.bincount(runs)
        levels = levels.astype(float)
        return cls(codes, (levels - levels[0]) / (np.ptp(levels) or 1.0))


def distinct_features(columns: Sequence[Array]) -> list[Feature]:
    """A feature for each of ``columns`` that varies and does not repeat an earlier one."""
    features: dict[bytes, Feature] = {}
    for feature in map(Feature.of, columns):
        if len(feature.places) > 1:
            features.setdefault(feature.codes.astype(np.uint8).tobytes(), feature)
    return list(features.values())


def untried(features: Sequence[Feature], seen: Array) -> Array:
    """Mark the cells with a level, or two levels together, that no logged cell has.

    Args:
        features: The cells' features.
        seen: Marks the logged cells ``[n]``.

    Returns:
        A mask ``[n]``.
    """
    marks = np.zeros(len(seen), bool)
    for first, second in combinations_with_replacement(features, 2):
        pairs = first.codes * len(second.places) + second.codes
        logged = np.zeros(len(first.places) * len(second.places), bool)
        logged[pairs[seen]] = True
        marks |= ~logged[pairs]
    return marks


def combine(columns: Sequence[Array]) -> tuple[Array, Array]:
    """Group rows that agree in every column.

    Args:
        columns: At least one column ``[n]`` of codes, none negative.

    Returns:
        Each row's group ``[n]``, and the first row ``[groups]`` of each group.
    """
    keys = np.zeros(len(columns[0]), np.int64)
    span = 1
    for column in columns:
        size = int(column.max(initial=0)) + 1
        if span * size >= 2**62:
            keys = np.unique(keys, return_inverse=True)[1]
            span = len(keys)
        keys = keys * size + column
        span *= size
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return groups, firsts


class EdgeFacts:
    """The facts about every edge of a tree, each ``[E]``.

    Args:
        spec: The game's spec.
        tree: Its tree.

    Attributes:
        steps: The step.
        outcome: Chance's outcome.
        done: Whether the episode ends.
        turn: The turn, numbered across the whole tree.
        situation: The columns on which chance's odds may depend.
    """

    def __init__(self, spec: Spec, tree: Tree) -> None:
        self._spec = spec
        self._tree = tree
        levels = tree.levels
        self.steps = np.repeat(np.arange(len(levels)), [len(level.turn) for level in levels])
        self.outcome = np.concatenate([level.outcome for level in levels])
        self.done = np.concatenate([level.done for level in levels])
        turn_starts = [np.diff(level.turn, prepend=-1) for level in levels]
        self.turn = np.cumsum(np.concatenate(turn_starts)) - 1

        self._types, self._actions = [], []
        for seat in range(spec.players):
            types = [level.at.types[seat][level.parent] for level in levels]
            actions = [level.actions[seat][level.turn] for level in levels]
            self._types.append(np.concatenate(types))
            self._actions.append(np.concatenate(actions))
        self._before, self._after = {}, {}
        for name in levels[0].state:
            before = [level.at.state[name][level.parent] for level in levels]
            self._before[name] = np.concatenate(before)
            self._after[name] = np.concatenate([level.state[name] for level in levels])
        self.situation = [self.steps, *self._types, *self._before.values(), *self._actions]

        nodes = sum(level.at.size for level in levels[1:])
        self._meaningful = []
        for name, codes in self._before.items():
            values = len(np.unique(codes))
            if values <= max(NUMBERING_SHARE * nodes, len(levels)):
                self._meaningful.append(name)
        self._path = []
        if len(self._meaningful) < len(self._before):
            self._path = self._path_columns()

    def of_situations(self, edges: Array) -> list[Feature]:
        """The features of these ``edges`` that are settled before chance moves."""
        columns = list(self._chosen(edges))
        columns += [self._before[name][edges] for name in self._meaningful]
        for column in self._path:
            columns.append(column.before[edges])
        return distinct_features(columns)

    def of_results(self, edges: Array) -> list[Feature]:
        """The features of these ``edges`` that a reward may depend on."""
        columns = [*self._chosen(edges), self.outcome[edges], self.done[edges]]
        for name in self._meaningful:
            after = self._after[name][edges].astype(np.int64)
            columns += [after, after - self._before[name][edges]]
        for column in self._path:
            columns.append(column.after[edges])
        return distinct_features(columns)

    def _chosen(self, edges: Array) -> Iterator[Array]:
        """The step, the types and the actions, and how the seats compare in them."""
        yield self.steps[edges]
        for grids, columns in (
            (self._spec.types, self._types),
            (self._spec.actions, self._actions),
        ):
            scales = []
            for grid, column in zip(grids, columns, strict=True):
                codes = column[edges].astype(np.int64)
                values = grid.take(codes) if grid.numeric else codes
                if values.ndim == 1:
                    scales.append(values.astype(float))
                else:
                    yield from values.T
            yield from scales
            if len(scales) <= MOST_COMPARED_SEATS:
                for first, second in combinations(scales, 2):
                    yield np.sign(first - second)

    def _path_columns(self) -> list["_PathColumn"]:
        """Chance's first outcomes, and each seat's first choices, last choice and tallies."""
        tree = self._tree
        branches = np.bincount(self.turn)[self.turn] > 1
        columns = list(_first_ones(tree, branches, self.outcome))
        for seat, own in enumerate(tree.information):
            states = [own.rows[level.histories[seat][level.parent]] for level in tree.levels]
            chooses = np.concatenate(states) > 0
            actions = self._actions[seat]
            columns += _first_ones(tree, chooses, actions)
            marks = chooses * (1 + actions.astype(np.int64))
            columns.append(_PathColumn(marks, marks))
            if own.legal.shape[1] <= MOST_COUNTED_ACTIONS:
                for action in range(own.legal.shape[1]):
                    columns.append(_running_sum(tree, chooses & (actions == action)))
        return columns


class _PathColumn(NamedTuple):
    """A fact ``[E]`` about the path, before each edge and after it."""

    before: Array
    after: Array


def _running_sum(tree: Tree, terms: Array) -> _PathColumn:
    """The sums of ``terms`` ``[E]`` along the paths."""
    sums = []
    at_nodes = np.zeros(tree.levels[0].at.size, np.int32)
    start = 0
    for level in tree.levels:
        at_edges = at_nodes[level.parent] + terms[start : start + len(level.turn)].astype(np.int32)
        sums.append(at_edges)
        at_nodes = at_edges[~level.done]
        start += len(level.turn)
    after = np.concatenate(sums)
    return _PathColumn(after - terms, after)


def _first_ones(tree: Tree, happens: Array, codes: Array) -> Iterator[_PathColumn]:
    """1 + the code at the first edge of a path at which something happens, the second, and on."""
    times = _running_sum(tree, happens).after
    for count in range(1, min(times.max(), MOST_REMEMBERED) + 1):
        yield _running_sum(tree, (happens & (times == count)) * (1 + codes.astype(np.int32)))
