"""A zero-sum tree as one sparse matrix between two players' sequences (von Stengel, 1996)."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array
from pplearn.solvers.flat_tree import FlatTree

if TYPE_CHECKING:  # SciPy is slow to import
    from scipy.sparse import csr_array, sparray

Pair = Sequence[Array]
"""A flat vector ``[N]`` for each of the two seats."""


class SequenceForm:
    """Player 0 maximises ``plan_0 @ matrix @ plan_1``, and player 1 minimises it.

    Args:
        trees: Each player's sequences.
        matrix: ``[N0, N1]``: player 0's reward after each pair of them, weighted by chance.

    Attributes:
        trees: The same.
        matrix: The same.
    """

    def __init__(self, trees: Sequence[FlatTree], matrix: "csr_array") -> None:
        self.trees = trees
        self.matrix = matrix
        self._sides = matrix, matrix.T

    def q(self, seat: int, rival: Array) -> Array:
        """The Q-values ``[N]`` that ``seat`` maximises, against the ``rival``'s plan."""
        return self._sides[seat] @ (-rival if seat else rival)

    def plans(self, policies: Pair) -> list[Array]:
        """The plans that the two ``policies`` carry out."""
        return [tree.plan(policy) for tree, policy in zip(self.trees, policies, strict=True)]

    def policies(self, weights: Pair) -> list[Array]:
        """The policies in proportion to the two ``weights``, which are positive."""
        return [tree.policy(own) for tree, own in zip(self.trees, weights, strict=True)]

    @cached_property
    def centres(self) -> list[Array]:
        """The plans of the two trees' central policies."""
        return self.plans([tree.centre for tree in self.trees])

    def losses(self, plans: Pair) -> list[Array]:
        """What each action loses against the best one at its state, if the rival keeps its plan."""
        return [tree.losses(self.q(seat, plans[1 - seat])) for seat, tree in enumerate(self.trees)]

    def gap(self, plans: Pair) -> float:
        """The sum of what the two players gain by best responses to the ``plans``."""
        first, second = self.trees
        return first.best_value(self.q(0, plans[1])) + second.best_value(self.q(1, plans[0]))

    def stakes(self, plans: Pair) -> list[Array]:
        """For each seat, the size ``[G]`` of the rewards to which the rival's plan lets it come."""
        sizes = self._sizes
        return [tree.stakes(sizes[seat] @ plans[1 - seat]) for seat, tree in enumerate(self.trees)]

    @cached_property
    def _sizes(self) -> tuple["sparray", "sparray"]:
        """The sizes of the entries, with each seat's sequences as the rows."""
        matrix = self.matrix
        sizes = type(matrix)((np.abs(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
        return sizes, sizes.T


class Narrowing:
    """A player's tree with fewer choices: some actions are left out, and some states are settled.

    Each sequence of the full tree is played as a fixed share of one sequence of the narrow tree.

    Args:
        full: The whole tree.
        support: ``[N]``: the actions that may be played, at least one at each state.
        open_states: ``[G]``: where to leave a choice, if the support offers one and leads there.
        policy: ``[N]``, all positive. It settles the play, within the support, everywhere else.

    Attributes:
        tree: The narrow tree.
        kept: The sequences of the full tree that it has.
    """

    def __init__(self, full: FlatTree, support: Array, open_states: Array, policy: Array) -> None:
        choices = full.sum(support).astype(int)
        reached = full.plan(1.0 * support)[full.parents] > 0
        states = open_states & reached & (choices > 1)
        states[0] = True
        self.kept = np.flatnonzero(support & full.spread(states))

        self._full = full
        self._settled = full.policy(policy * support)
        self._settled[self.kept] = 1
        self._sources = np.full(full.size, -1)
        self._sources[self.kept] = np.arange(len(self.kept))
        for layer in full.layers:
            inherited = self._sources[layer.above][layer.parents]
            sources = self._sources[layer.sequences]
            np.copyto(sources, inherited, where=sources < 0)
        parents = self._sources[full.parents[states]]
        self.tree = FlatTree(choices[states], parents, full.depths[states])

    def matrix(self) -> "csr_array":
        """The map ``[N, narrow N]`` from a plan in the narrow tree to the plan in the full one."""
        from scipy.sparse import csr_array

        shares = self._full.plan(self._settled)
        played = shares > 0
        row_starts = np.concatenate([[0], played.cumsum()]).astype(np.int32)
        parts = shares[played], self._sources[played].astype(np.int32), row_starts
        return csr_array(parts, shape=(self._full.size, self.tree.size))

    def widen(self, policy: Array) -> Array:
        """The policy ``[N]`` in the full tree that plays this ``policy`` of the narrow one."""
        wide = self._settled.copy()
        wide[self.kept] = policy
        return wide
