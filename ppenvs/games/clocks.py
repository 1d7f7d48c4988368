"""Auctions of one item in which a clock runs over the bids of the sealed auctions."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Unpack

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages import StagedGame, Stages
from ppenvs.engine.stages.rules import Actions, Transition
from ppenvs.games.setting import Setting, unit_grid
from ppenvs.games.staged_setting import MarketOptions, best_seats, build, common_size

DROP, STAY = 0, 1
TAKE = 1  # and 0 waits


class Clock(Stages):
    """A price for each step. Chance's outcome is the winner, and is 0 until there is one.

    In the state and the signals, ``winner`` is 0, or 1 + the winning seat. The state's ``price``
    is the code of the last price on the clock.

    Args:
        types: Each seat's number of values.
        prices: The number of prices.
        actions: The labels of the two actions.
        public: Any other fields of the state, which everyone is told.

    Attributes:
        prices: The prices, from the lowest up.
    """

    def __init__(
        self, types: Sequence[int], prices: int, actions: Sequence[str], public: Mapping[str, int]
    ) -> None:
        self.arguments = {"types": list(types), "prices": prices}
        self.prices = unit_grid(prices)
        players = len(types)
        signals = {**public, "winner": players + 1}
        state = {**signals, "price": prices}
        values = list(map(unit_grid, types))
        super().__init__(values, [actions] * players, prices, state, signals, outcomes=players)

    def _is_last(self, at: Position) -> bool:
        return at.step + 1 == self.sizes.steps

    def _winners(self, scores: Sequence[Array], ends: Array) -> Array:
        """The best seats ``[n, P]`` where the auction ends, and elsewhere only outcome 0."""
        return np.where(ends[:, None], best_seats(scores), np.arange(self.players) == 0)


class English(Clock):
    """The protocol of ``english``. ``out_0``, ``out_1``, ... say who has dropped out."""

    kind = "english"

    def __init__(self, types: Sequence[int], prices: int) -> None:
        out = {f"out_{seat}": 2 for seat in range(len(types))}
        super().__init__(types, prices, ("drop", "stay"), out)

    def legal(self, at: Position) -> list[Array]:
        """Nobody returns, and nobody stays past the highest price."""
        masks = []
        for seat in range(self.players):
            mask = np.ones((at.size, 2), bool)
            mask[:, STAY] = (at.state[f"out_{seat}"] == 0) & (not self._is_last(at))
            masks.append(mask)
        return masks

    def possible(self, at: Position, actions: Actions) -> Array:
        """The one bidder who stays, or any of the last to drop out."""
        scores = [action - at.state[f"out_{seat}"] for seat, action in enumerate(actions)]
        return self._winners(scores, np.sum(actions, axis=0) <= 1)

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """The clock stops when at most one bidder stays."""
        ends = np.sum(actions, axis=0) <= 1
        told = {f"out_{seat}": action == DROP for seat, action in enumerate(actions)}
        told["winner"] = ends * (1 + outcome)
        return {**told, "price": at.step}, told, ends


class Dutch(Clock):
    """The protocol of ``dutch``."""

    kind = "dutch"

    def __init__(self, types: Sequence[int], prices: int) -> None:
        super().__init__(types, prices, ("wait", "take"), {})

    def legal(self, at: Position) -> list[Array]:
        """Everyone takes the lowest price."""
        return [np.array([not self._is_last(at), True])] * self.players

    def possible(self, at: Position, actions: Actions) -> Array:
        """Any of the bidders who take the price."""
        return self._winners(actions, np.max(actions, axis=0) == TAKE)

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """The clock stops when anyone takes the price."""
        ends = np.max(actions, axis=0) == TAKE
        told = {"winner": ends * (1 + outcome)}
        return {**told, "price": self.sizes.steps - 1 - at.step}, told, ends


def _trade(protocol: Clock, move: Move) -> tuple[list[Array], list[Array]]:
    price = protocol.prices[move.state["price"]]
    worths, payments = [], []
    for seat, values in enumerate(protocol.spec.types):
        wins = move.state["winner"] == 1 + seat
        worths.append(wins * values.take(move.at.types[seat]))
        payments.append(wins * price)
    return worths, payments


def _clock_game(kind: type[English | Dutch], setting: Setting) -> StagedGame:
    protocol = kind(setting.types, common_size("actions", setting.actions))
    trade = partial(_trade, protocol)
    return build(setting, protocol, trade, "bidder", profits=(-1.0, 1.0), margin=1.0)


def english(
    types: int | Sequence[int] = 6,
    actions: int = 6,
    players: int = 2,
    **options: Unpack[MarketOptions],
) -> StagedGame:
    """A clock rises through `actions` prices, and at each the bidders drop out or stay for more.

    Each bidder alone knows its value, and everyone sees who drops out. When one bidder stays, it
    wins at the price on the clock. If the last ones drop out together, a coin picks the winner
    among them. Dropping out at one's value is dominant, and the outcome is that of `second_price`
    on the same prices.
    """
    return _clock_game(English, Setting(types=types, actions=actions, players=players, **options))


def dutch(
    types: int | Sequence[int] = 6,
    actions: int = 6,
    players: int = 2,
    **options: Unpack[MarketOptions],
) -> StagedGame:
    """A clock falls through `actions` prices, and the first bidder to take one wins and pays it.

    Each bidder alone knows its value, and learns only that nobody has taken the item yet. A coin
    breaks ties, and everyone takes the lowest price. The game is strategically the same as
    `first_price` on the same prices.
    """
    return _clock_game(Dutch, Setting(types=types, actions=actions, players=players, **options))
