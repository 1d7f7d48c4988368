"""A policy for rules under which a bid above one's value, or an ask below one's cost, loses."""

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.policies.table import TablePolicy

ROUNDING = 1e-9
"""The relative slack within which an action counts as equal to the type."""


class CappedPolicy(TablePolicy):
    """A table whose answer to a raw type never goes past it, even between the logged types.

    Args:
        spec: The description of the log.
        player: The seat.
        table: The probabilities ``[C, X, A]``.
        sells: Whether the type is a cost, which bounds the asks from below.
        game: The name of the game that the policy was made for, if that is known.
    """

    kind = "capped"

    def __init__(
        self, spec: Spec, player: int, table: ArrayLike, sells: bool, game: str | None = None
    ) -> None:
        super().__init__(spec, player, table, game)
        self.sells = bool(sells)

    def arrays(self) -> dict[str, Array]:
        """The table, and the side of the market."""
        return {"table": self.table, "sells": np.array(self.sells)}

    def probabilities(
        self, context: ArrayLike | None = None, type: ArrayLike | None = None
    ) -> Array:
        """Each action's probability, with that of losing actions moved to the keenest safe one.

        Args:
            context: The public context. Where there is only one, None will do.
            type: The player's own value or cost, likewise.

        Returns:
            The probabilities ``[A]`` of ``action_values``.

        Raises:
            ValueError: Every action would lose money, or a value is far outside the known ones.
        """
        chances = super().probabilities(context, type)
        if type is None:
            return chances
        value = np.asarray(type, float).item()
        margins = self.action_values - value if self.sells else value - self.action_values
        losing = margins < -ROUNDING * abs(value)
        if losing.all():
            raise ValueError(f"every known action would lose money at {type!r}, so stay out")
        keenest_safe = np.where(losing, np.inf, margins).argmin()
        chances[keenest_safe] += chances[losing].sum()
        return np.where(losing, 0.0, chances)
