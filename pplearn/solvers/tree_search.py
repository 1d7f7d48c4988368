"""A general-sum tree over flat plans, and the best profile that a search has met in it."""

from collections.abc import Sequence
from itertools import permutations
from typing import cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import Payoff, SparsePayoff
from ppenvs.payoffs.sequence import SequencePayoff
from pplearn.solvers.flattening import Flattening, flat_payoff
from pplearn.solvers.tree_newton import Slopes


class TreeSearch:
    """Holds the profile with the least total regret that has been offered.

    Args:
        payoffs: Each player's own, as ``Tree.payoff`` makes them.
        seats: Each player's flat sequences.

    Attributes:
        trees: Each player's sequences.
        payoffs: Each player's own, over those.
        uniform: Each player's plan ``[N]`` of uniform play.
        stakes: For each player, the size ``[G]`` of its rewards at each state, against that.
        policies: The best policies ``[N]``.
        gap: Their total regret.
    """

    def __init__(self, payoffs: Sequence[Payoff], seats: Sequence[Flattening]) -> None:
        self.trees = [seat.tree for seat in seats]
        self._seats = list(enumerate(self.trees))
        self.payoffs = [flat_payoff(payoff, seats) for payoff in payoffs]
        self.policies = [tree.uniform() for tree in self.trees]
        self.gap = np.inf
        self.uniform = self.plans(self.policies)
        self.stakes = [tree.stakes(self._q(seat, self.uniform)) for seat, tree in self._seats]

    def _q(self, seat: int, plans: Sequence[Array]) -> Array:
        return self.payoffs[seat].q(seat, plans).ravel()

    def plans(self, policies: Sequence[Array]) -> list[Array]:
        """The plans ``[N]`` that the ``policies`` carry out."""
        return [tree.plan(policies[seat]) for seat, tree in self._seats]

    def losses(self, plans: Sequence[Array]) -> Array:
        """What each action loses against the best one, at these ``plans``, for all the seats."""
        return np.concatenate([tree.losses(self._q(seat, plans)) for seat, tree in self._seats])

    def offer(self, policies: list[Array]) -> tuple[Array, Array]:
        """Keeps ``policies`` unless better ones are known. Returns all their plans and losses."""
        plans = self.plans(policies)
        joined, losses = np.concatenate(plans), self.losses(plans)
        gap = float(joined @ losses)
        if gap <= self.gap:
            self.policies, self.gap = policies, gap
        return joined, losses

    def slopes(self, plans: Sequence[Array]) -> Slopes:
        """How each seat's Q-values follow each rival's plan, near these ``plans``."""
        from scipy.sparse import csr_array

        if len(plans) == 2:
            first, second = cast(list[SparsePayoff], self.payoffs)
            return {(0, 1): first.matrix, (1, 0): second.matrix.T}
        blocks = {}
        for pair in permutations(range(len(plans)), 2):
            seat, rival = pair
            payoff = cast(SequencePayoff, self.payoffs[seat])
            weights = payoff.values
            for other, sequences in enumerate(payoff.sequences):
                if other not in pair:
                    weights = weights * plans[other].take(sequences)
            cells = payoff.sequences[seat], payoff.sequences[rival]
            blocks[pair] = csr_array((weights, cells), (len(plans[seat]), len(plans[rival])))
        return blocks

    @property
    def entries(self) -> int:
        """How many numbers are read to give every player its Q-values."""
        if len(self.trees) == 2:
            return sum(payoff.matrix.nnz for payoff in cast(list[SparsePayoff], self.payoffs))
        leaves = sum(len(payoff.values) for payoff in cast(list[SequencePayoff], self.payoffs))
        return leaves * len(self.trees)
