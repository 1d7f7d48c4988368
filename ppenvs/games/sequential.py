"""Identical items, sold one after another by sealed bids."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

import numpy as np

from ppenvs.core.checks import Array, choice, number, whole_number
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages import StagedGame, Stages
from ppenvs.engine.stages.rules import Actions, Transition
from ppenvs.games.setting import Setting, unit_grid
from ppenvs.games.staged_setting import (
    MarketOptions,
    best_seats,
    build,
    common_size,
    second_highest,
)

PRICINGS = ("first", "second")
ANNOUNCEMENTS = ("nothing", "winner", "price", "bids")
"""Each tells all that the one before it does."""
ROUNDING = 1e-9
"""A budget this far short of a whole number of bid steps still affords it."""
ABSENT = -1
"""The score of a bidder who wants no more."""


class SequentialAuction(Stages):
    """The protocol of ``sequential_auction``, whose arguments it takes.

    Chance's outcome is the winner, among the highest bidders. The state counts the items that each
    seat has ``won`` and the bid steps that it has ``spent``. The signal ``paid`` is 0 for a loser,
    and 1 + the price's code for the winner.
    """

    kind = "sequential_auction"

    def __init__(
        self,
        types: Sequence[int],
        actions: int,
        rounds: int,
        pricing: str,
        demand: int | None,
        budget: Sequence[float] | None,
        announce: str,
    ) -> None:
        self.rounds = whole_number("rounds", rounds)
        self.pricing = choice("pricing", pricing, PRICINGS)
        self.demand = self.rounds if demand is None else whole_number("demand", demand)
        self.announced = ANNOUNCEMENTS.index(choice("announce", announce, ANNOUNCEMENTS))
        self.arguments = {
            "types": list(types),
            "actions": actions,
            "rounds": self.rounds,
            "pricing": pricing,
            "demand": self.demand,
            "budget": budget and list(budget),
            "announce": announce,
        }
        self.bids = np.linspace(0, 1, actions)
        most_spent = self.rounds * (actions - 1)
        money = np.array(budget or [self.rounds] * len(types))
        self.budgets = np.minimum(money * (actions - 1) + ROUNDING, most_spent).astype(int)

        seats = range(len(types))
        state = {f"won_{seat}": min(self.demand, self.rounds) + 1 for seat in seats}
        state |= {f"spent_{seat}": int(self.budgets[seat]) + 1 for seat in seats}
        signals = {"paid": actions + 1}
        if self._tells("winner"):
            signals["winner"] = len(types)
        if self._tells("price"):
            signals["price"] = actions
        if self._tells("bids"):
            signals |= {f"bid_{seat}": actions for seat in seats}
        labels = [[f"bid {bid:.10g}" for bid in self.bids]] * len(types)
        values = list(map(unit_grid, types))
        super().__init__(values, labels, self.rounds, state, signals, outcomes=len(types))

    def _tells(self, announcement: str) -> bool:
        return self.announced >= ANNOUNCEMENTS.index(announcement)

    def _wants_more(self, at: Position, seat: int) -> Array:
        return at.state[f"won_{seat}"] < self.demand

    def _scores(self, at: Position, actions: Actions) -> list[Array]:
        bids = enumerate(actions)
        return [np.where(self._wants_more(at, seat), bid, ABSENT) for seat, bid in bids]

    def legal(self, at: Position) -> list[Array]:
        """The bids that a seat can afford. One that wants no more bids 0, and cannot win."""
        masks = []
        for seat, budget in enumerate(self.budgets):
            most = (budget - at.state[f"spent_{seat}"]) * self._wants_more(at, seat)
            masks.append(np.arange(len(self.bids)) <= most[:, None])
        return masks

    def possible(self, at: Position, actions: Actions) -> Array:
        """The highest bidders."""
        return best_seats(self._scores(at, actions))

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """Sells one item. The auction ends early if nobody wants another."""
        price = np.max(actions, axis=0) if self.pricing == "first" else second_highest(actions)
        public = {"winner": outcome, "price": price}
        public |= {f"bid_{seat}": bid for seat, bid in enumerate(actions)}
        announced = {name: codes for name, codes in public.items() if name in self.sizes.signals}
        state, signals = {}, []
        for seat in range(self.players):
            wins = outcome == seat
            state[f"won_{seat}"] = at.state[f"won_{seat}"] + wins
            state[f"spent_{seat}"] = at.state[f"spent_{seat}"] + wins * price
            signals.append({"paid": wins * (1 + price), **announced})
        return state, signals, at.step + 1 == self.demand * self.players


def _trade(protocol: SequentialAuction, move: Move) -> tuple[list[Array], list[Array]]:
    worths, payments = [], []
    for seat, values in enumerate(protocol.spec.types):
        spent = move.state[f"spent_{seat}"] - move.at.state[f"spent_{seat}"]
        worths.append((move.outcome == seat) * values.take(move.at.types[seat]))
        payments.append(protocol.bids[spent])
    return worths, payments


def sequential_auction(
    types: int | Sequence[int] = 4,
    actions: int = 4,
    rounds: int = 2,
    players: int = 2,
    pricing: str = "first",
    demand: int | None = None,
    budget: float | Sequence[float] | None = 1.0,
    announce: str = "winner",
    **options: Unpack[MarketOptions],
) -> StagedGame:
    """`rounds` identical items are sold in turn, each at the `"first"` or the `"second"` price.

    Each bidder alone knows its value of an item. It wants at most `demand` items, or all of them
    by default, and cannot bid more than is left of its `budget` (None sets no limit). A coin
    breaks ties. A winner learns its price, and everyone learns what `announce` says: `"nothing"`,
    the `"winner"`, also the `"price"`, or also the `"bids"`. With three bidders who each want one
    of two items, first-price bids are v/3 and then v/2, and second-price bids are v/2 and then v.
    """
    setting = Setting(types=types, actions=actions, players=players, **options)
    budgets = None
    if budget is not None:
        budgets = [number("budget", each, 0) for each in setting.each("budget", budget)]
    levels = common_size("actions", setting.actions)
    protocol = SequentialAuction(setting.types, levels, rounds, pricing, demand, budgets, announce)
    items = min(protocol.demand, protocol.rounds)
    most_lost = items if budgets is None else min(items, max(budgets))
    margin = min(protocol.rounds, items + most_lost)
    trade = partial(_trade, protocol)
    return build(setting, protocol, trade, "bidder", profits=(-most_lost, items), margin=margin)
