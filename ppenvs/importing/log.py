"""Which columns mean what, and a log as one column for each role and seat."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import Array, whole_number
from ppenvs.importing.cells import is_numeric

Names = str | Sequence[str] | None

SAMPLE_EPISODES = 20_000
"""Episodes that a check of a large log looks at. They give a share to within 1%."""


def column_names(argument: str, given: Names) -> list[str]:
    """No name, one or a list of them, as a list. ``argument`` is for the error's message."""
    if given is None:
        return []
    names = [given] if np.ndim(given) == 0 else list(given)
    if not all(isinstance(name, str | int) for name in names):
        raise ValueError(f"{argument} must be a column's name or a list of names, not {given!r}")
    return list(map(str, names))


def words_of(name: str) -> str:
    """A name such as ``WinningBid_1`` as lower-case words between spaces."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[\W_]+", " ", spaced).lower().strip()


@dataclass(frozen=True)
class Columns:
    """The names that the user gave for each role, and ``group_size``, as in ``import_log``."""

    context: list[str]
    types: list[str]
    actions: list[str]
    reward: list[str]
    episode: list[str]
    player: list[str]
    cluster: list[str]
    group_size: int | None

    def require_seats(self) -> None:
        """Raise ``ValueError`` unless the columns give each of a fixed number of seats its own."""
        most = limits.MOST_IMPORTED_PLAYERS
        if self.group_size is not None:
            whole_number("group_size", self.group_size, 2, most)
        players = len(self.actions)
        if self.row_a_player:
            if players != 1 or max(len(self.types), len(self.reward), len(self.player)) > 1:
                raise ValueError(
                    "with one row a player, actions, types, reward and player are one column each"
                )
            return
        if self.player or not 2 <= players <= most:
            raise ValueError(
                f"name an action column for each of 2 to {most} players, "
                "or for a log with one row a player, give episode or group_size"
            )
        zero_sum = players == 2 and len(self.reward) == 1
        for role, names in (("types", self.types), ("reward", [] if zero_sum else self.reward)):
            if len(names) not in (0, players):
                raise ValueError(
                    f"{role} needs one column for each of the {players} players, not {len(names)}"
                )

    def within(self, implied_key: Sequence[str]) -> "Columns":
        """These columns, with some more in the episode key if there is one."""
        if not self.episode:
            return self
        return replace(self, episode=list(dict.fromkeys([*implied_key, *self.episode])))

    @property
    def row_a_player(self) -> bool:
        """Whether a row is one player's part in an episode, and not a whole episode."""
        return bool(self.episode or self.group_size)

    @property
    def one_reward(self) -> bool:
        """Whether only player 0's reward is given, which makes the game zero-sum."""
        return len(self.reward) == 1 and not self.row_a_player

    @property
    def by_seat(self) -> list[str]:
        """The columns that describe one player."""
        return self.actions + self.types + self.reward

    @property
    def used(self) -> list[str]:
        """Every column that has a role, once."""
        keys = self.episode + self.player + self.cluster
        return list(dict.fromkeys(self.actions + self.types + self.context + self.reward + keys))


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
        step = len(self) // SAMPLE_EPISODES
        return self.take(slice(None, None, step)) if step > 1 else self


def as_matrix(columns: Sequence[pd.Series]) -> Array | None:
    """The seats' columns side by side, ``[episodes, seats]``, or None unless they hold numbers."""
    if not columns or not all(map(is_numeric, columns)):
        return None
    return np.stack([column.to_numpy(np.float64) for column in columns], axis=1)
