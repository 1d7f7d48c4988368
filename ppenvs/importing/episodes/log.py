"""Which columns mean what, and a log as one column for each role and seat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.cleaning.cells import is_numeric

SAMPLE_EPISODES = 20_000
"""Episodes that a check of a large log looks at. They give a share to within 1%."""


@dataclass(frozen=True)
class Log:
    """Clean columns with one entry for each episode.

    Attributes:
        context: The columns that all players saw.
        types: A column for each seat, or none.
        actions: A column for each seat.
        rewards: A column for each seat, or one for a zero-sum game, or none.
        cluster: The columns that mark episodes which are not independent.
        seats: Who sits in each seat, or None where that varies.
        rows: ``[episodes, players]``, the number of the row that each entry came from.
    """

    context: list[pd.Series]
    types: list[pd.Series]
    actions: list[pd.Series]
    rewards: list[pd.Series]
    cluster: list[pd.Series]
    seats: list[str | None]
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def players(self) -> int:
        """The number of seats."""
        return len(self.actions)

    @property
    def measured(self) -> list[pd.Series]:
        """The columns that say what happened."""
        return self.actions + self.types + self.context + self.rewards

    def take(self, episodes: Array | slice) -> "Log":
        """The log of some episodes, chosen as NumPy would index them."""
        roles = ("context", "types", "actions", "rewards", "cluster")
        taken = {role: [c.iloc[episodes] for c in getattr(self, role)] for role in roles}
        return replace(self, rows=self.rows[episodes], **taken)

    def sample(self) -> "Log":
        """The log itself, or evenly spaced episodes of a large one."""
        return self._sample if len(self) >= 2 * SAMPLE_EPISODES else self

    @cached_property
    def _sample(self) -> "Log":
        return self.take(np.arange(0, len(self), len(self) // SAMPLE_EPISODES))


def as_matrix(columns: Sequence[pd.Series]) -> Array | None:
    """The seats' columns side by side, ``[episodes, seats]``, or None unless they hold numbers."""
    if not columns or not all(map(is_numeric, columns)):
        return None
    return np.stack([column.to_numpy(np.float64) for column in columns], axis=1)
