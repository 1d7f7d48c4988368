"""A seller and a buyer who exchange offers until one is accepted or time runs out."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, choice, finite, number, whole_number
from ppenvs.core.grids import GridLike, as_grid
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages import StagedGame, Stages
from ppenvs.engine.stages.rules import Actions, Transition
from ppenvs.games.setting import Setting, unit_grid
from ppenvs.games.staged_setting import MarketOptions, build, common_size

SIDES = ("seller", "buyer")
"""The role of each seat."""


class Bargaining(Stages):
    """The protocol of ``bargaining``.

    With A prices, the actions 0 to A - 1 offer them, A passes and A + 1 accepts. In the state,
    ``price`` is 0, or 1 + the code of the standing offer, ``round`` counts the offers before that
    one, and ``deal`` says whether it was accepted. Both sides are told every ``action``.

    Args:
        costs: The seller's types.
        values: The buyer's types.
        prices: The prices that can be offered.
        rounds: The most offers.
        offers: ``"alternating"``, or the side that makes them all.
        first: The side that makes the first of alternating offers.

    Attributes:
        prices: The prices ``[A]``.
        passes: The code of passing.
        accepts: The code of accepting.
    """

    kind = "bargaining"

    def __init__(
        self,
        costs: GridLike,
        values: GridLike,
        prices: ArrayLike,
        rounds: int,
        offers: str = "alternating",
        first: str = "seller",
    ) -> None:
        self.prices = finite("prices", prices)
        self.rounds = whole_number("rounds", rounds)
        self.alternating = choice("offers", offers, ("alternating", *SIDES)) == "alternating"
        choice("first", first, SIDES)
        self.first = SIDES.index(first if self.alternating else offers)
        self.passes = len(self.prices)
        self.accepts = self.passes + 1
        types = [as_grid(costs), as_grid(values)]
        self.arguments = {
            "costs": types[0].values.tolist(),
            "values": types[1].values.tolist(),
            "prices": self.prices.tolist(),
            "rounds": self.rounds,
            "offers": offers,
            "first": first,
        }
        labels = [*(f"offer {price:.10g}" for price in self.prices), "pass", "accept"]
        steps = self.rounds + 1 if self.alternating else 2 * self.rounds
        state = {"price": len(self.prices) + 1, "round": self.rounds, "deal": 2}
        super().__init__(types, [labels] * 2, steps, state, {"action": len(labels)})

    def mover(self, step: int) -> int:
        """The seat that acts at a step."""
        return (self.first + step) % 2

    def _may_offer(self, step: int) -> bool:
        return step < self.rounds if self.alternating else step % 2 == 0

    def legal(self, at: Position) -> list[Array]:
        """Anyone may pass, and the side that waits does nothing else."""
        masks = np.zeros((2, self.accepts + 1), bool)
        masks[:, self.passes] = True
        mover = masks[self.mover(at.step)]
        mover[: self.passes] = self._may_offer(at.step)
        mover[self.accepts] = at.step > 0 if self.alternating else at.step % 2 == 1
        return list(masks)

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """A pass by a side that could have made an offer ends the talks."""
        action = actions[self.mover(at.step)]
        state = {"deal": action == self.accepts}
        done = state["deal"]
        if self._may_offer(at.step):
            offers = action < self.passes
            this_round = at.step if self.alternating else at.step // 2
            state["price"] = np.where(offers, 1 + action, at.state["price"])
            state["round"] = np.where(offers, this_round, at.state["round"])
            done = ~offers
        return state, {"action": action}, done


def trade(protocol: Bargaining, discount: float, move: Move) -> tuple[list[Array], list[Array]]:
    """What the seller and the buyer get and pay in a move. A profit is a worth less a payment.

    Args:
        protocol: The protocol.
        discount: What each earlier offer multiplies the gains by.
        move: The move.

    Returns:
        Each side's discounted worth ``[n]`` and payment ``[n]``. The seller's are negative.
    """
    costs, values = protocol.spec.types
    seller, buyer = move.at.types
    weights = discount ** np.arange(protocol.rounds)
    weight = move.state["deal"] * weights[move.state["round"]]
    payment = weight * protocol.prices[move.state["price"] - 1]
    return [-weight * costs.take(seller), weight * values.take(buyer)], [-payment, payment]


def bargaining(
    types: int | Sequence[int] = 4,
    actions: int = 4,
    rounds: int = 3,
    discount: float = 0.9,
    offers: str = "alternating",
    first: str = "seller",
    **options: Unpack[MarketOptions],
) -> StagedGame:
    """A seller and a buyer make at most `rounds` offers, and each delay shrinks the gains.

    The seller alone knows its cost, and the buyer its value; a side with one type has a cost of 0
    or a value of 1. Both see every action. A side that gets an offer accepts it, answers with its
    own, or passes, which ends the talks. With `offers="seller"` or `"buyer"`, that side makes every
    offer, and a pass by the other only rejects it. A deal on offer k, counted from 0, pays each
    side its profit times `discount` to the power k. With no private types and T alternating
    offers, the first mover can get (1 - (-d)ᵀ)/(1 + d) at a discount of d.
    """
    setting = Setting(types=types, actions=actions, **options)
    sellers, buyers = setting.types
    costs = unit_grid(sellers) if sellers > 1 else [0.0]
    values = unit_grid(buyers) if buyers > 1 else [1.0]
    prices = unit_grid(common_size("actions", setting.actions))
    protocol = Bargaining(costs, values, prices, rounds, offers, first)
    deal = partial(trade, protocol, number("discount", discount, 0, 1))
    return build(setting, protocol, deal, SIDES, profits=(-1.0, 1.0), margin=2.0)
