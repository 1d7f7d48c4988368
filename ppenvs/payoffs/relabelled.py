"""Payoffs of games in which what an action does depends on the type that takes it.

A bid that is cut down to a private budget is one case, and a share of a private force another. The
game is then a simpler one, over the *effects* of the actions, with its actions relabelled.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs.base import Payoff, Profile, TwoPlayerPayoff


class RelabelledPayoff(Payoff):
    """A sum of payoffs over effects.

    Args:
        parts: Each is a payoff, and for each seat the codes ``[X, A]`` of its actions' effects.
    """

    def __init__(self, parts: Sequence[tuple[Payoff, Sequence[Array]]]) -> None:
        self._parts = parts
        payoff, effects = parts[0]
        contexts, types, _ = payoff.axes.split(payoff.shape)
        self.shape = (contexts, *types, *(codes.shape[1] for codes in effects))

    def q(self, seat: int, policies: Profile) -> Array:
        """Turns the policies into distributions of effects, and the Q-values back."""
        total = []
        for payoff, effects in self._parts:
            _, _, sizes = payoff.axes.split(payoff.shape)
            moved = [
                None if other == seat else spread(policy, effects[other], sizes[other])
                for other, policy in enumerate(policies)
            ]
            total.append(np.take_along_axis(payoff.q(seat, moved), effects[seat][None], axis=2))
        return np.sum(total, axis=0)


def spread(policy: Array, effects: Array, count: int) -> Array:
    """The chances ``[C, X, count]`` of the ``effects`` ``[X, A]`` under a ``policy``."""
    contexts, types, _ = policy.shape
    cells = np.arange(contexts * types).reshape(contexts, types, 1) * count + effects
    sums = np.bincount(cells.ravel(), policy.ravel(), contexts * types * count)
    return sums.reshape(contexts, types, count).astype(policy.dtype, copy=False)


class RelabelledPair(RelabelledPayoff, TwoPlayerPayoff):
    """The same for two players.

    Args:
        parts: As for ``RelabelledPayoff``.
    """

    def __init__(self, parts: Sequence[tuple[TwoPlayerPayoff, Sequence[Array]]]) -> None:
        super().__init__(parts)
        self._pairs = parts

    def against(self, seat: int, rival: Array) -> Array:
        """The seat's Q-values."""
        return self.q(seat, [rival, rival])

    def astype(self, dtype: type) -> "RelabelledPair":
        """Each part in another precision."""
        return RelabelledPair([(part.astype(dtype), effects) for part, effects in self._pairs])

    def select(self, contexts: Array) -> "RelabelledPair":
        """Each part in these contexts."""
        return RelabelledPair([(part.select(contexts), effects) for part, effects in self._pairs])

    def block(self, rows: Array, columns: Array) -> Array:
        """The entries ``[m, n]``, from those of the parts."""
        total = np.zeros((len(rows), len(columns)))
        for part, effects in self._pairs:
            choices = []
            for seat, codes in enumerate(effects):
                _, types, count = part.policy_shape(seat)
                choices.append((np.arange(types)[:, None] * count + codes).ravel())
            total += part.block(choices[0][rows], choices[1][columns])
        return total

    @property
    def work(self) -> float:
        """The cost of ``against``, in entries of a dense matrix."""
        return sum(part.work for part, _ in self._pairs)

    def _matrices(self) -> Array:
        rows, columns = (np.arange(codes.size) for codes in self._pairs[0][1])
        contexts = np.arange(self.shape[self.axes.context])[:, None]
        return np.array([self.select(context).block(rows, columns) for context in contexts])


def relabelled(payoff: Payoff, effects: Sequence[Array]) -> Payoff:
    """The ``payoff`` over effects as one over actions, given each seat's ``effects`` ``[X, A]``."""
    if isinstance(payoff, TwoPlayerPayoff):
        return RelabelledPair([(payoff, effects)])
    return RelabelledPayoff([(payoff, effects)])
