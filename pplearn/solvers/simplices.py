"""A product of simplices as flat vectors, in which each observation has its own number of actions.

The fast paths use this form, because it lets them leave actions out. ``N`` is the number of
actions over all ``G`` observations.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.decisions import Decisions, SimplexProduct
from ppenvs.payoffs import Payoff

FEW_GROUPS = 24
"""Up to this many groups, a matrix product adds them up more quickly than a reduction does."""


def one_move_each(payoff: Payoff, players: int = 2) -> list[Decisions]:
    """The decisions that a solver assumes when it is given none.

    Args:
        payoff: Any player's payoff.
        players: The number of seats.

    Returns:
        For each seat, a product of simplices in which every action is legal.
    """
    return [SimplexProduct(payoff.policy_shape(seat)) for seat in range(players)]


def are_free_simplices(decisions: Sequence[Decisions]) -> bool:
    """Whether under ``decisions`` each player moves once, with every action legal."""
    return all(isinstance(own, SimplexProduct) and own.legal is None for own in decisions)


class FlatSimplices:
    """Consecutive groups along the last axis of an array, one group for each observation.

    ``plan``, ``policy``, ``advantages`` and ``best_value`` mean what they do in ``Decisions``.

    Args:
        sizes: ``[G]``: the number of actions in each group.
        dtype: The type of the arrays that will be summed.
    """

    def __init__(self, sizes: Array, dtype: type = np.float64) -> None:
        self._sizes = sizes
        self._starts = sizes.cumsum() - sizes
        self._members: Array | None = None
        if len(sizes) <= FEW_GROUPS:
            self._members = np.eye(len(sizes), dtype=dtype).repeat(sizes, axis=0)

    def max(self, values: Array) -> Array:
        """The largest ``[..., G]`` of each group of ``values`` ``[..., N]``."""
        return np.maximum.reduceat(values, self._starts, axis=-1)

    def sum(self, values: Array) -> Array:
        """The total ``[..., G]`` of each group of ``values`` ``[..., N]``."""
        if self._members is None:
            return np.add.reduceat(values, self._starts, axis=-1)
        return values @ self._members

    def spread(self, values: Array) -> Array:
        """Each group's entry of ``values`` ``[..., G]`` at each of its places ``[..., N]``."""
        return values.repeat(self._sizes, axis=-1)

    def pooled(self, values: Array) -> Array:
        """``values`` ``[..., N]`` with each entry replaced by its group's total."""
        return self.spread(self.sum(values))

    def plan(self, policy: Array) -> Array:
        """The policy ``[C, N]`` itself, since the player moves once."""
        return policy

    def policy(self, weights: Array) -> Array:
        """Probabilities ``[C, N]`` in proportion to ``weights``, and uniform where all are 0."""
        sums = self.sum(weights)
        if not sums.all():
            weights = weights + self.spread(sums == 0)
            sums = self.sum(weights)
        return weights / self.spread(sums)

    def advantages(self, q: Array, policy: Array) -> Array:
        """What each action gains over ``policy``, given the Q-values ``q``. All are ``[C, N]``."""
        return q - self.pooled(q * policy)

    def best_value(self, q: Array) -> Array:
        """What a best response to the Q-values ``q`` ``[C, N]`` earns in each context."""
        return self.max(q).sum(axis=-1)

    def row_means(self, matrices: Array, weights: Array) -> Array:
        """Replaces each row by the mean of the rows in its group.

        Args:
            matrices: ``[C, N, columns]``.
            weights: ``[C, N]``, which sum to 1 in each group.

        Returns:
            A new array of the shape of ``matrices``.
        """
        if self._members is None:
            means = np.add.reduceat(matrices * weights[:, :, None], self._starts, axis=1)
        else:
            means = (weights[:, None] * self._members.T) @ matrices
        return means.repeat(self._sizes, axis=1)

    def column_means(self, matrices: Array, weights: Array) -> Array:
        """Replaces each column by the mean of the columns in its group.

        Args:
            matrices: ``[C, rows, N]``.
            weights: ``[C, N]``, which sum to 1 in each group.

        Returns:
            A new array of the shape of ``matrices``.
        """
        if self._members is None:
            return self.pooled(matrices * weights[:, None])
        means = matrices @ (weights[:, :, None] * self._members)
        return means @ self._members.T
