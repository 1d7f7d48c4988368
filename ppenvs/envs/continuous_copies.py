"""The vector environment of an auction with continuous bids."""

from ppenvs.core.checks import Array
from ppenvs.core.continuous import checked_bids
from ppenvs.envs.one_move_copies import OneMoveCopies
from ppenvs.games.continuous import ContinuousGame


class ContinuousCopies(OneMoveCopies):
    """Its actions are bids ``[copies, 1]``, or ``[copies]``."""

    game: ContinuousGame

    def _every_view(self) -> None:
        return None

    def _played(self, actions: Array) -> Array:
        return self.game.spec.played(checked_bids("actions", actions, self.num_envs))
