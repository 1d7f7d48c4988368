"""The payoff of a game tree in the sequence form, for any number of players."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs.base import Payoff, Profile


class SequencePayoff(Payoff):
    """A sum over leaves, each weighted by every seat's plan to reach it.

    Args:
        sequences: Each seat's last sequence ``[L]`` at each leaf, numbered state × A + action.
        values: Chance's probability times the reward ``[L]``.
        shape: ``[1, X0, X1, ..., A0, A1, ...]``.

    Attributes:
        sequences: The same, at the leaves whose value is not zero.
        values: Likewise.
    """

    def __init__(self, sequences: Sequence[Array], values: Array, shape: tuple[int, ...]) -> None:
        kept = np.flatnonzero(values)
        self.sequences = [own[kept] for own in sequences]
        self.values = values[kept]
        self.shape = shape

    def q(self, seat: int, policies: Profile) -> Array:
        """One pass over the leaves. ``policies`` holds the rivals' plans."""
        weights = self.values
        for rival, sequences in enumerate(self.sequences):
            if rival != seat:
                weights = weights * policies[rival].take(sequences)
        shape = self.policy_shape(seat)
        sums = np.bincount(self.sequences[seat], weights, prod(shape))
        return sums.astype(float, copy=False).reshape(shape)  # an empty count is of integers
