"""One player's decisions in a tree as flat vectors, which hold only its legal sequences.

It is to ``TreeDecisions`` what ``FlatSimplices`` is to ``SimplexProduct``: the form that the fast
paths use. ``N`` counts the sequences and ``G`` the information states. Sequences are sorted by
their states, and states by depth. State 0 is the root, whose one sequence is the empty one.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array


class Layer(NamedTuple):
    """The states of one depth, with the indices that a pass over them needs.

    Attributes:
        sequences: Their sequences.
        above: The earlier sequences among which their parents are.
        parents: For each of their sequences, the one before it, counted within ``above``.
        starts: For each state, its first sequence, counted from the start of ``sequences``.
        state_parents: For each state, the sequence before it, counted as ``parents`` are.
        width: The length of ``above``.
    """

    sequences: slice
    above: slice
    parents: Array
    starts: Array
    state_parents: Array
    width: int


class FlatTree:
    """Its methods mean what they do in ``Decisions``, for vectors ``[N]``.

    Args:
        sizes: ``[G]``: the number of actions at each state.
        parents: ``[G]``: the sequence before each state, and 0 for the root.
        depths: ``[G]``, in increasing order. A state is deeper than the one before it.

    Attributes:
        sizes: The same.
        parents: The same.
        depths: The same.
        size: ``N``.
        starts: ``[G]``: each state's first sequence.
        states: ``[N]``: each sequence's last state.
        layers: The states below the root, a depth at a time.
    """

    def __init__(self, sizes: Array, parents: Array, depths: Array) -> None:
        self.sizes = sizes
        self.parents = parents
        self.depths = depths
        self.starts = sizes.cumsum() - sizes
        self.states = np.arange(len(sizes)).repeat(sizes)
        self.size = len(self.states)
        firsts = 1 + np.flatnonzero(depths[1:] != depths[:-1])
        edges = [*firsts.tolist(), len(sizes)]
        self.layers = [self._layer(slice(*ends)) for ends in pairwise(edges)]

    def _layer(self, states: slice) -> Layer:
        starts, sizes, parents = self.starts[states], self.sizes[states], self.parents[states]
        first, last = int(parents.min()), int(parents.max())
        return Layer(
            sequences=slice(int(starts[0]), int(starts[-1] + sizes[-1])),
            above=slice(first, last + 1),
            parents=(parents - first).repeat(sizes),
            starts=starts - starts[0],
            state_parents=parents - first,
            width=last + 1 - first,
        )

    def max(self, values: Array) -> Array:
        """The largest ``[G]`` of ``values`` ``[N]`` at each state."""
        return np.maximum.reduceat(values, self.starts)

    def sum(self, values: Array) -> Array:
        """The total ``[G]`` of ``values`` ``[N]`` at each state."""
        return np.bincount(self.states, values)

    def spread(self, values: Array) -> Array:
        """Each state's entry of ``values`` ``[G]`` at each of its sequences ``[N]``."""
        return values.take(self.states)

    def uniform(self) -> Array:
        """The policy that plays each action equally often."""
        return self.spread(1 / self.sizes)

    @cached_property
    def centre(self) -> Array:
        """The policy that weighs each action by the sequences that start with it.

        Its plan has the largest product. Uniform play would all but never reach a clock's end.
        """
        ones = np.ones(self.size)
        return self.policy(self.action_values(ones, ones))

    def policy(self, weights: Array) -> Array:
        """Probabilities in proportion to ``weights``, which must have some at every state."""
        return weights / self.spread(self.sum(weights))

    def plan(self, policy: Array) -> Array:
        """The product of ``policy`` along each sequence."""
        plan = policy.copy()
        for sequences, above, parents, _, _, _ in self.layers[1:]:
            plan[sequences] *= plan[above].take(parents)
        return plan

    def action_values(self, q: Array, policy: Array) -> Array:
        """What each action earns if ``policy`` is followed afterwards, given the Q-values ``q``."""
        values = q.copy()
        for sequences, above, parents, _, _, width in self.layers[:0:-1]:
            values[above] += np.bincount(parents, values[sequences] * policy[sequences], width)
        return values

    def advantages(self, q: Array, policy: Array) -> Array:
        """What each action gains over ``policy``, given the Q-values ``q``."""
        values = self.action_values(q, policy)
        values -= self.spread(self.sum(values * policy))
        return values

    def best_action_values(self, q: Array) -> Array:
        """What each action earns if the best play follows it, given the Q-values ``q``."""
        values = q.copy()
        for sequences, above, _, starts, state_parents, width in self.layers[::-1]:
            best = np.maximum.reduceat(values[sequences], starts)
            values[above] += np.bincount(state_parents, best, width)
        return values

    def best_value(self, q: Array) -> float:
        """What a best response to the Q-values ``q`` earns."""
        return float(self.best_action_values(q)[0])

    def losses(self, q: Array) -> Array:
        """What each action loses against the best one. A plan's regret is its product with them."""
        values = self.best_action_values(q)
        return self.spread(self.max(values)) - values

    def stakes(self, q: Array) -> Array:
        """``[G]``: the most to be had from each state, if the Q-values ``q`` were all gains."""
        return self.max(self.best_action_values(np.abs(q)))
