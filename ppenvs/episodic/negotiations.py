"""A negotiation over several rounds, with a deadline."""

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import finite, number, whole_number
from ppenvs.episodic.env import BuiltEnv
from ppenvs.episodic.mdp import Mdp, require_room


def negotiation(
    accept: float = 0.4,
    concede: float = 0.6,
    walk: float = 0.1,
    deadline: int = 3,
    prices: ArrayLike = (0.1, 0.4, 0.7),
) -> Mdp:
    """Build the rules by which a buyer with a value of 1 haggles with a seller.

    The action is the price that the buyer offers, and the state is the seller's ask. The ask
    starts at the highest price, and an offer that meets it closes the deal at the ask. A deal in
    round h pays that round's weight times (1 − price). The last two states are a deal and a
    breakdown.

    Args:
        accept: The seller takes an offer g levels below the ask with probability ``accept ** g``.
        concede: The chance that a seller who stays lowers the ask by a level.
        walk: A seller who refuses leaves with probability ``1 - (1 - walk) ** g``.
        deadline: The number of rounds. In the last, the ask is final.
        prices: The price levels, rising.

    Returns:
        Rules with a step and a feature for each round.

    Raises:
        ValueError: If an argument is out of range, or the tables would not fit in memory.
    """
    accept = number("accept", accept, 0, 1)
    concede = number("concede", concede, 0, 1)
    walk = number("walk", walk, 0, 1)
    deadline = whole_number("deadline", deadline)
    prices = finite("prices", prices)
    if prices.ndim != 1 or not prices.size or (np.diff(prices) <= 0).any():
        raise ValueError("prices must be a rising list of numbers")
    levels = len(prices)
    deal, breakdown = levels, levels + 1
    states = levels + 2
    shape = (deadline, states, levels, states)
    require_room(shape, "this negotiation", "use fewer rounds or prices")

    transitions = np.zeros(shape)
    amounts = np.zeros(shape)
    possible = np.zeros(shape, bool)
    choices = np.zeros((deadline, states, levels), bool)
    for end in (deal, breakdown):
        transitions[:, end, :, end] = 1
        possible[:, end, :, end] = True
        choices[:, end, 0] = True
    for step, ask, offer in np.ndindex(deadline, levels, levels):
        shortfall = max(ask - offer, 0)
        is_final = step == deadline - 1
        lower_ask = max(ask - 1, 0)
        if is_final or not shortfall:
            accepts = float(shortfall == 0)
            stays = 0.0
            next_states = [breakdown if shortfall else deal]
        else:
            accepts = accept**shortfall
            stays = (1 - accepts) * (1 - walk) ** shortfall
            next_states = [deal, breakdown, lower_ask, ask]
        possible[step, ask, offer, next_states] = True
        chances = transitions[step, ask, offer]
        chances[deal] = accepts
        chances[breakdown] = 1 - accepts - stays
        chances[lower_ask] += stays * concede
        chances[ask] += stays * (1 - concede)
        amounts[step, ask, offer, deal] = 1 - prices[min(offer, ask)]
        choices[step, ask, offer] = offer == ask or (offer < ask and not is_final)
    ends = (deal, breakdown)
    return Mdp(
        transitions, amounts, choices=choices, possible=possible, start=levels - 1, ends=ends
    )


class NegotiationEnv(BuiltEnv):
    """The environment ``ppenvs/Negotiation-v0``."""

    build = staticmethod(negotiation)
