"""What a profile of policies does to a market: profits, revenue and efficiency."""

from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.engine.stages import StagedGame
from pplearn.evaluation.best_leaves import best_leaves
from pplearn.evaluation.first_best import first_best
from pplearn.evaluation.profiles import FiniteProfile


class MarketOutcomes:
    """Each outcome is weighted by the contexts' probabilities, and None if the rules lack it.

    Args:
        profile: The policies that are played.
    """

    def __init__(self, profile: FiniteProfile) -> None:
        self._profile = profile
        self._accounts = profile.game.accounts()

    def _by_player(self, account: str) -> Array | None:
        """``[players, C]``: the values in the game that pays each player this account."""
        if account not in self._accounts:
            return None
        game = self._accounts[account]
        profile = FiniteProfile(game, self._profile.tables)
        return np.array([profile.value(seat) for seat in range(game.players)])

    def _total(self, account: str) -> Array | None:
        by_player = self._by_player(account)
        return None if by_player is None else by_player.sum(axis=0)

    @cached_property
    def profits(self) -> Array | None:
        """``[players, C]``: each player's own profit, whatever the objective."""
        return self._by_player("profit")

    @cached_property
    def revenue(self) -> Array | None:
        """``[C]``: what the players pay the auctioneer."""
        return self._total("payment")

    @cached_property
    def surplus(self) -> Array | None:
        """``[C]``: what the allocation is worth."""
        return self._total("surplus")

    @cached_property
    def first_best(self) -> Array | None:
        """``[C]``: what the best allocation would be worth."""
        surplus = self._accounts.get("surplus")
        if isinstance(surplus, StagedGame):
            return best_leaves(surplus)
        return None if surplus is None else first_best(self._profile.game)
