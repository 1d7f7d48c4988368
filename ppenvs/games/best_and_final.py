"""Procurement in two rounds, with feedback between them."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

import numpy as np

from ppenvs.core.checks import Array, choice
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages import StagedGame, Stages
from ppenvs.engine.stages.rules import Actions, Transition
from ppenvs.games.setting import Setting, unit_grid
from ppenvs.games.staged_setting import MarketOptions, best_seats, build, common_size

FEEDBACKS = ("rank", "price", "nothing")


class BestAndFinal(Stages):
    """The protocol of ``best_and_final``, whose arguments it takes.

    The state holds each seat's standing ``ask``, and ``winner``, which is 0 or 1 + the winning
    seat. Chance's outcome is the winner in the second round. The signal ``rank`` counts the rivals
    who asked less, and ``price`` is the code of the lowest ask.
    """

    kind = "best_and_final"

    def __init__(self, types: Sequence[int], actions: int, feedback: str) -> None:
        self.feedback = choice("feedback", feedback, FEEDBACKS)
        self.arguments = {"types": list(types), "actions": actions, "feedback": feedback}
        self.asks = unit_grid(actions)
        players = len(types)
        winner = {"winner": players + 1}
        state = {f"ask_{seat}": actions for seat in range(players)} | winner
        told = {"rank": {"rank": players}, "price": {"price": actions}, "nothing": {}}[feedback]
        labels = [[f"ask {ask:.10g}" for ask in self.asks]] * players
        super().__init__(list(map(unit_grid, types)), labels, 2, state, told | winner, players)

    def legal(self, at: Position) -> list[Array]:
        """A final ask is at most the first."""
        if at.step == 0:
            return [np.array(True)] * self.players
        codes = np.arange(len(self.asks))
        return [codes <= at.state[f"ask_{seat}"][:, None] for seat in range(self.players)]

    def possible(self, at: Position, actions: Actions) -> Array:
        """In the second round, the lowest final asks, and among them the lowest first ones."""
        if at.step == 0:
            return np.arange(self.players) == 0
        count = len(self.asks)
        finals = enumerate(actions)
        return best_seats([-(count * ask + at.state[f"ask_{seat}"]) for seat, ask in finals])

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """Gives feedback after the first round, and the contract after the second."""
        state = {f"ask_{seat}": ask for seat, ask in enumerate(actions)}
        if at.step == 1:
            award = {"winner": 1 + outcome}
            return state | award, award, True
        if self.feedback == "rank":
            return state, [{"rank": np.less(actions, ask).sum(axis=0)} for ask in actions], False
        if self.feedback == "price":
            return state, {"price": np.min(actions, axis=0)}, False
        return state, {}, False


def _trade(protocol: BestAndFinal, move: Move) -> tuple[list[Array], list[Array]]:
    worths, payments = [], []
    for seat, costs in enumerate(protocol.spec.types):
        wins = move.state["winner"] == 1 + seat
        worths.append(wins * -costs.take(move.at.types[seat]))
        payments.append(wins * -protocol.asks[move.actions[seat]])
    return worths, payments


def _surplus(protocol: BestAndFinal, move: Move) -> list[Array]:
    """The contract is worth 1 to the buyer, as in ``procurement``."""
    worths, _ = _trade(protocol, move)
    return [worth + (move.state["winner"] == 1 + seat) for seat, worth in enumerate(worths)]


def best_and_final(
    types: int | Sequence[int] = 4,
    actions: int = 4,
    players: int = 2,
    feedback: str = "rank",
    **options: Unpack[MarketOptions],
) -> StagedGame:
    """Suppliers ask a price, get feedback, and then make a final ask that is no higher.

    Each supplier alone knows its cost. The `feedback` is its `"rank"`, the best `"price"`, or
    `"nothing"`. The lowest final ask wins and is paid. A tie goes to the lower first ask, and then
    to a coin, so a low first ask buys priority, limits the final price and may inform the rivals.
    """
    setting = Setting(types=types, actions=actions, players=players, **options)
    protocol = BestAndFinal(setting.types, common_size("actions", setting.actions), feedback)
    trade, surplus = partial(_trade, protocol), partial(_surplus, protocol)
    return build(setting, protocol, trade, "supplier", (-1.0, 1.0), margin=1.0, surplus=surplus)
