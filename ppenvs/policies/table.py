"""Policies that are lists of probabilities."""

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, distribution
from ppenvs.core.spec import Spec
from ppenvs.policies.base import Policy


class TablePolicy(Policy):
    """A policy stored as its table.

    Args:
        spec: The description of the game or the log.
        player: The seat.
        table: The probabilities ``[C, X, A]``, which are copied.
        game: The name of the game that the policy was made for, if that is known.

    Raises:
        ValueError: The table has the wrong shape, or its rows are not distributions.
    """

    kind = "table"

    def __init__(self, spec: Spec, player: int, table: ArrayLike, game: str | None = None) -> None:
        super().__init__(spec, player, game)
        self.table = distribution("the policy", table)
        if self.table.shape != spec.policy_shape(self.player):
            raise ValueError(
                f"player {self.player}'s policy must have shape {spec.policy_shape(self.player)} "
                f"(contexts, types, actions), not {self.table.shape}"
            )

    def at(self, contexts: Array) -> Array:
        """The table's entries ``[n, X, A]`` in these contexts."""
        return self.table[contexts]

    def rows(self, contexts: Array, types: Array) -> Array:
        """The table's rows ``[n, A]`` for these contexts and types."""
        return self.table[contexts, types]

    def arrays(self) -> dict[str, Array]:
        """The table."""
        return {"table": self.table}


class UniformPolicy(Policy):
    """Every action equally often, with no table behind it."""

    kind = "uniform"

    def at(self, contexts: Array) -> Array:
        """Equal probabilities ``[n, X, A]``."""
        _, types, actions = self.spec.policy_shape(self.player)
        return np.full((len(contexts), types, actions), 1 / actions)

    def rows(self, contexts: Array, types: Array) -> Array:
        """Equal probabilities ``[n, A]``."""
        _, _, actions = self.spec.policy_shape(self.player)
        return np.full((len(types), actions), 1 / actions)

    def arrays(self) -> dict[str, Array]:
        """None."""
        return {}
