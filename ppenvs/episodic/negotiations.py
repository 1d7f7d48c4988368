"""A negotiation over several rounds, with a deadline."""

from typing import Any

import numpy as np

from ppenvs.core.checks import finite, number, require_memory, whole_number
from ppenvs.episodic.env import EpisodicEnv
from ppenvs.episodic.mdp import Mdp


def negotiation(
    accept: float = 0.4,
    concede: float = 0.6,
    walk: float = 0.1,
    deadline: int = 3,
    prices: Any = (0.1, 0.4, 0.7),
) -> Mdp:
    """A buyer with a value of 1 offers one of the rising ``prices`` in each round; the state is the seller's ask.

    The ask starts at the highest price, and an offer that meets it closes the deal at the ask. The seller takes
    an offer g levels below with probability ``accept ** g``. Otherwise it leaves with probability
    ``1 - (1 - walk) ** g``, and if it stays it lowers the ask a level with probability ``concede``. In round
    ``deadline`` the ask is final. A deal in round h pays that round's weight times 1 less the price. The last
    two states are a deal and a breakdown.
    """
    accept, concede, walk = (
        number("accept", accept, 0, 1),
        number("concede", concede, 0, 1),
        number("walk", walk, 0, 1),
    )
    prices = finite("prices", prices)
    if prices.ndim != 1 or not prices.size or (np.diff(prices) <= 0).any():
        raise ValueError("prices must be a rising list of numbers")
    levels = len(prices)
    deal, breakdown = levels, levels + 1
    shape = (whole_number("deadline", deadline), levels + 2, levels, levels + 2)
    require_memory(
        64.0 * np.prod(shape, dtype=float), "this negotiation", "use fewer rounds or prices"
    )
    transitions, amounts, choices = np.zeros(shape), np.zeros(shape), np.zeros(shape[:3], bool)
    for end in (deal, breakdown):
        transitions[:, end, :, end] = choices[:, end, 0] = 1
    for step, ask, offer in np.ndindex(deadline, levels, levels):
        moves, gap, final = transitions[step, ask, offer], max(ask - offer, 0), step == deadline - 1
        moves[deal] = gap == 0 if final else accept**gap
        stays = 0.0 if final else (1 - moves[deal]) * (1 - walk) ** gap
        moves[breakdown] = 1 - moves[deal] - stays
        moves[max(ask - 1, 0)] += stays * concede
        moves[ask] += stays * (1 - concede)
        amounts[step, ask, offer, deal] = 1 - prices[min(offer, ask)]
        choices[step, ask, offer] = offer == ask or (offer < ask and not final)
    return Mdp(transitions, amounts, choices=choices, start=levels - 1, ends=(deal, breakdown))


class NegotiationEnv(EpisodicEnv):
    """``ppenvs/Negotiation-v0``. ``rules`` are the arguments of ``negotiation``. It has no rendering."""

    def __init__(
        self,
        schedule: Any = "stochastic",
        episodes: int = 2000,
        render_mode: str | None = None,
        **rules: Any,
    ) -> None:
        super().__init__(negotiation(**rules), schedule, episodes)
