"""A policy for rules under which a bid above one's value, or an ask below one's cost, can only lose money."""

from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.policies.policy import Policy, TablePolicy


class CappedPolicy(Policy):
    """A table whose answer to a raw type never goes past that type, even between or beyond the logged ones."""

    kind = "capped"

    def __init__(
        self, spec: Spec, player: int, table: Any, sells: Any, game: str | None = None
    ) -> None:
        super().__init__(spec, player, game)
        self.table = TablePolicy(spec, player, table).table
        self.sells = bool(sells)

    def at(self, contexts: Array) -> Array:
        return self.table[contexts]

    def arrays(self) -> dict[str, Array]:
        return {"table": self.table, "sells": np.array(self.sells)}

    def probabilities(self, context: Any = None, type: Any = None) -> Array:
        chances = super().probabilities(context, type)
        if type is None:
            return chances
        value = np.asarray(type, float).item()
        margins = (self.action_values - value) * (1 if self.sells else -1)
        losing = margins < -1e-9 * abs(value)
        if losing.all():
            raise ValueError(f"every known action would lose money at {type!r}, so stay out")
        chances[np.where(losing, np.inf, margins).argmin()] += chances[losing].sum()
        return np.where(losing, 0.0, chances)
