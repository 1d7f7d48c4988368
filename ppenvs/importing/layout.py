"""Which columns mean what, and the log as one column for each role and seat."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array, whole_number
from ppenvs.importing import cells, episodes
from ppenvs.importing.episodes import MOST_PLAYERS
from ppenvs.importing.receipt import Ledger


def column_names(argument: str, given: Any) -> list[str]:
    """No name, one or a list of them, as a list."""
    names = [] if given is None else [given] if np.ndim(given) == 0 else list(given)
    if not all(isinstance(name, str | int) for name in names):
        raise ValueError(f"{argument} must be a column's name or a list of names, not {given!r}")
    return list(map(str, names))


@dataclass(frozen=True)
class Log:
    """Columns with one entry for each episode. ``types``, ``actions`` and ``rewards`` go by seat."""

    context: list[pd.Series]
    types: list[pd.Series]
    actions: list[pd.Series]
    rewards: list[pd.Series]
    cluster: list[pd.Series]
    seats: list[str | None]
    """Who sits in each seat, or None where that varies."""
    rows: Array
    """``[episodes, players]``: the row that each entry came from."""


@dataclass(frozen=True)
class Columns:
    """The names that the user gave for each role."""

    context: list[str]
    types: list[str]
    actions: list[str]
    reward: list[str]
    episode: list[str]
    player: list[str]
    cluster: list[str]
    group_size: int | None

    def __post_init__(self) -> None:
        if self.group_size is not None:
            whole_number("group_size", self.group_size, 2, MOST_PLAYERS)
        players = len(self.actions)
        if self.row_a_player:
            if players != 1 or max(len(self.types), len(self.reward), len(self.player)) > 1:
                raise ValueError(
                    "with one row a player, actions, types, reward and player are one column each"
                )
        elif self.player or not 2 <= players <= MOST_PLAYERS:
            raise ValueError(
                f"name an action column for each of 2 to {MOST_PLAYERS} players, "
                "or for a log with one row a player, give episode or group_size"
            )
        elif len(self.types) not in (0, players):
            raise ValueError(
                f"types needs one column for each of the {players} players, not {len(self.types)}"
            )
        elif len(self.reward) not in (0, players) and (len(self.reward), players) != (1, 2):
            raise ValueError(
                f"reward needs one column for each of the {players} players, not {len(self.reward)}"
            )

    @property
    def row_a_player(self) -> bool:
        return bool(self.episode or self.group_size)

    @property
    def keys(self) -> list[str]:
        return self.episode + self.player + self.cluster

    @property
    def measured(self) -> list[str]:
        return self.actions + self.types + self.context + self.reward


def arrange(
    ledger: Ledger,
    columns: Columns,
    where: Mapping[str, Any],
    labels: list[str],
    decimal: str | None,
    partial: bool,
) -> Log:
    """Clean the cells, drop what is not wanted and seat the players. ``partial`` allows dropping gaps."""

    def clean(names: list[str]) -> None:
        numeric = columns.actions + columns.types + columns.reward
        cleaned = {
            n: cells.clean(ledger.frame[n], decimal, n in labels, n not in numeric) for n in names
        }
        ledger.frame = pd.DataFrame(dict(ledger.frame.items()) | cleaned, copy=False)

    episodes.drop_filler(ledger)
    clean(list(where))
    episodes.keep_where(ledger, where)
    clean([name for name in ledger.frame if name not in where])
    roles = columns.context, columns.types, columns.actions, columns.reward, columns.cluster
    if not columns.row_a_player:
        episodes.drop_gaps(ledger, columns.measured + columns.keys, partial)
        context, types, actions, rewards, cluster = (
            [ledger.frame[name] for name in names] for names in roles
        )
        rows = np.broadcast_to(
            ledger.frame.index.to_numpy()[:, None], (len(ledger.frame), len(actions))
        )
        return Log(context, types, actions, rewards, cluster, list(columns.actions), rows)

    player = next(iter(columns.player), None)
    episodes.drop_gaps(ledger, columns.episode, partial)
    numbers = episodes.number_episodes(ledger, columns.episode, player, columns.group_size)
    numbers, frame = (
        episodes.drop_gaps(ledger, columns.measured + columns.keys, partial, numbers),
        ledger.frame,
    )
    places, seats = episodes.seat_rows(frame, numbers, player)
    context, cluster = (
        [episodes.per_episode(frame[name], places) for name in names] for names in roles[::4]
    )
    types, actions, rewards = (
        [
            pd.Series(frame[name].values[seat], name=name, copy=False)
            for name in names
            for seat in places.T
        ]
        for names in roles[1:4]
    )
    return Log(context, types, actions, rewards, cluster, seats, frame.index.to_numpy()[places])
