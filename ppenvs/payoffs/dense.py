"""Payoffs that hold the prior times the reward in every cell."""

from math import prod

import numpy as np

from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array
from ppenvs.payoffs.base import Payoff, Profile, TwoPlayerPayoff


def weighted_table(prior: Array, reward: Array, dtype: type = np.float64) -> Array:
    """The prior times the reward, with one axis for each seat.

    Args:
        prior: ``[C, X0, X1, ...]``.
        reward: ``[C, X0, X1, ..., A0, A1, ...]``.
        dtype: The type of the result.

    Returns:
        ``[C, X0·A0, X1·A1, ...]``.
    """
    axes = Axes(players=prior.ndim - 1)
    order = [axes.context]
    for seat in range(axes.players):
        order += [axes.type(seat), axes.action(seat)]
    weights = prior.reshape(prior.shape + (1,) * axes.players)
    table: Array = np.empty([reward.shape[axis] for axis in order], dtype)
    np.multiply(weights, reward, out=table.transpose(np.argsort(order)))
    contexts, types, actions = axes.split(reward.shape)
    return table.reshape(contexts, *np.multiply(types, actions))


class DensePayoff(TwoPlayerPayoff):
    """A matrix for each context.

    Args:
        matrices: ``[C, X0·A0, X1·A1]``.
        shape: ``[C, X0, X1, A0, A1]``.
    """

    def __init__(self, matrices: Array, shape: tuple[int, ...]) -> None:
        self._dense = matrices
        self.shape = shape

    @classmethod
    def from_tables(cls, prior: Array, reward: Array) -> "DensePayoff":
        """The payoff of a prior ``[C, X0, X1]`` and a reward ``[C, X0, X1, A0, A1]``."""
        return cls(weighted_table(prior, reward), reward.shape)

    def against(self, seat: int, rival: Array) -> Array:
        """One product of a vector and a matrix in each context."""
        flat = rival.reshape(len(rival), 1, -1)
        matrices = self._dense if seat else self._dense.mT
        return (flat @ matrices).reshape(self.policy_shape(seat))

    def astype(self, dtype: type) -> "DensePayoff":
        """The matrices in another precision."""
        return DensePayoff(self._dense.astype(dtype, copy=False), self.shape)

    def select(self, contexts: Array) -> "DensePayoff":
        """These contexts' matrices."""
        return DensePayoff(self._dense[contexts], (len(contexts), *self.shape[1:]))

    def for_rival(self) -> "DensePayoff":
        """The negated payoff with the seats exchanged: player 1's, if the game is zero-sum."""
        contexts, x0, x1, a0, a1 = self.shape
        return DensePayoff(-self._dense.mT, (contexts, x1, x0, a1, a0))

    def matrices(self) -> Array:
        """The matrices themselves, which take no more memory."""
        return self._dense

    _matrices = matrices


class TensorPayoff(Payoff):
    """A dense table for any number of players.

    Args:
        prior: ``[C, X0, X1, ...]``.
        reward: ``[C, X0, X1, ..., A0, A1, ...]``.
    """

    def __init__(self, prior: Array, reward: Array) -> None:
        self._table = weighted_table(prior, reward)
        self.shape = reward.shape

    def q(self, seat: int, policies: Profile) -> Array:
        """Sums out the earlier seats from the front, and the later ones from the back."""
        table = self._table
        contexts = len(table)
        for policy in policies[:seat]:
            row = policy.reshape(contexts, 1, -1)
            table = row @ table.reshape(contexts, row.shape[-1], -1)
        for policy in reversed(policies[seat + 1 :]):
            column = policy.reshape(contexts, -1, 1)
            table = table.reshape(contexts, -1, column.shape[-2]) @ column
        return table.reshape(self.policy_shape(seat))

    def between(self, seat: int, rival: int, policies: Profile) -> Array:
        """Sums out the other seats, from the back."""
        table = self._table
        contexts = len(table)
        for other in reversed(range(len(policies))):
            if other not in (seat, rival):
                before, after = table.shape[: other + 1], table.shape[other + 2 :]
                row = policies[other].reshape(contexts, 1, 1, -1)
                table = row @ table.reshape(contexts, -1, row.shape[-1], prod(after))
                table = table.reshape(*before, *after)
        return table if seat < rival else table.mT
