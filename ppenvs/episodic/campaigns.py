"""A budgeted bidding campaign over several auctions."""

from typing import Any

import numpy as np

from ppenvs.core.checks import finite, require_memory, whole_number
from ppenvs.episodic.env import EpisodicEnv
from ppenvs.episodic.mdp import Mdp


def campaign(win_rates: Any = (0.3, 0.6), items: int = 3, budget: int = 2) -> Mdp:
    """``items`` are auctioned in turn, and the state is what is left of the ``budget``.

    A bid of b wins with probability ``win_rates[b - 1]`` and is paid only then; 0 never wins, and a bid above
    the budget means the whole budget. Item h is worth its weight divided by ``items``. Leftover budget is
    worthless, so the only choice for the last item is the highest bid that is affordable.
    """
    rates = finite("win_rates", win_rates)
    if rates.ndim != 1 or not rates.size or rates.min() < 0 or rates.max() > 1:
        raise ValueError("win_rates must list a probability for each bid from 1 up")
    shape = (
        whole_number("items", items),
        whole_number("budget", budget) + 1,
        len(rates) + 1,
        budget + 1,
    )
    require_memory(
        64.0 * np.prod(shape, dtype=float), "this campaign", "use fewer items or a smaller budget"
    )
    transitions, amounts = np.zeros(shape), np.zeros(shape)
    for left, action in np.ndindex(shape[1:3]):
        bid = min(action, left)
        chance = rates[bid - 1] if bid else 0.0
        transitions[:, left, action, left - bid] += chance
        transitions[:, left, action, left] += 1 - chance
        amounts[:, left, action, left - bid] = (bid > 0) / items
    bids, highest = np.arange(shape[2]), np.minimum(np.arange(budget + 1), len(rates))[:, None]
    choices = [*[bids <= highest] * (items - 1), bids == highest]
    return Mdp(transitions, amounts, choices=choices, start=budget)


class CampaignEnv(EpisodicEnv):
    """``ppenvs/Campaign-v0``. ``rules`` are the arguments of ``campaign``. It has no rendering."""

    def __init__(
        self,
        schedule: Any = "stochastic",
        episodes: int = 2000,
        render_mode: str | None = None,
        **rules: Any,
    ) -> None:
        super().__init__(campaign(**rules), schedule, episodes)
