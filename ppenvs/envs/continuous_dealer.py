"""Deals and settles auctions with continuous bids one at a time."""

from collections.abc import Sequence

import numpy as np

from ppenvs.engine import Game
from ppenvs.envs.dealer import LARGEST_BLOCK, Dealer, LargeAuctionDealer
from ppenvs.games.continuous import ContinuousGame
from ppenvs.policies import ActionSampler


class ContinuousDealer(Dealer):
    """A dealer whose states and rows hold amounts in place of codes."""

    game: ContinuousGame

    def settle(self, actions: Sequence[float]) -> list[float]:
        """Each seat's reward. A bid outside the range counts as its nearer end."""
        spec = self.game.spec
        low, high = spec.valid_bids
        bids = actions
        if min(bids) < low or max(bids) > high:
            bids = spec.played(np.array(bids)).tolist()
        return self._pay(bids, self.game.mean_reward([*self.state, *bids]))


def new_dealer(
    game: Game, rivals: dict[int, ActionSampler] | None = None, largest_block: int = LARGEST_BLOCK
) -> Dealer:
    """The dealer of a game of one move. ``Dealer`` describes the arguments."""
    if isinstance(game, ContinuousGame):
        return ContinuousDealer(game, rivals, largest_block)
    kind = Dealer if game.past_lookup is None else LargeAuctionDealer
    return kind(game, rivals, largest_block)
