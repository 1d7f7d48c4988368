"""A budgeted bidding campaign over several auctions."""

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import finite, whole_number
from ppenvs.episodic.env import BuiltEnv
from ppenvs.episodic.mdp import Mdp, require_room


def campaign(win_rates: ArrayLike = (0.3, 0.6), items: int = 3, budget: int = 2) -> Mdp:
    """Build the rules of a campaign in which items are auctioned in turn.

    The state is the budget that is left, and the action is a bid, which is paid only on winning.
    A bid of 0 never wins, and a bid above the budget means the whole budget. Leftover budget is
    worthless, so the only choice for the last item is the highest bid that is affordable.

    Args:
        win_rates: The chance that a bid of 1, 2, ... wins.
        items: Auctions an episode. Item h is worth its weight divided by this.
        budget: The money at the start, in the units of the bids.

    Returns:
        Rules with a step and a feature for each item.

    Raises:
        ValueError: If an argument is out of range, or the tables would not fit in memory.
    """
    rates = finite("win_rates", win_rates)
    if rates.ndim != 1 or not rates.size or rates.min() < 0 or rates.max() > 1:
        raise ValueError("win_rates must list a probability for each bid from 1 up")
    items = whole_number("items", items)
    budget = whole_number("budget", budget)
    states = budget + 1
    actions = len(rates) + 1
    shape = (items, states, actions, states)
    require_room(shape, "this campaign", "use fewer items or a smaller budget")

    transitions = np.zeros(shape)
    amounts = np.zeros(shape)
    possible = np.zeros(shape, bool)
    for left, action in np.ndindex(states, actions):
        bid = min(action, left)
        win_chance = rates[bid - 1] if bid else 0.0
        transitions[:, left, action, left - bid] += win_chance
        transitions[:, left, action, left] += 1 - win_chance
        possible[:, left, action, [left - bid, left]] = True
        amounts[:, left, action, left - bid] = (bid > 0) / items

    bids = np.arange(actions)
    highest_affordable = np.minimum(np.arange(states), actions - 1)[:, None]
    choices = np.tile(bids <= highest_affordable, (items, 1, 1))
    choices[-1] = bids == highest_affordable
    return Mdp(transitions, amounts, choices=choices, possible=possible, start=budget)


class CampaignEnv(BuiltEnv):
    """The environment ``ppenvs/Campaign-v0``."""

    build = staticmethod(campaign)
