"""A bid for every value or cost, as ``solve`` and ``best_response`` find in a continuous game."""

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite
from ppenvs.core.spec import Spec
from ppenvs.policies.base import Policy


class BidSchedule(Policy):
    """A bid function that is straight between its knots, and level beyond the outer ones.

    Args:
        spec: The description of the game.
        player: The seat.
        types: ``[knots]``: values or costs, which do not decrease. A repeated one makes a jump.
        bids: ``[knots]``: the bid at each.
        game: The name of the game that the policy was made for, if that is known.

    Raises:
        ValueError: If the knots are not two lists of one length, or the types decrease.
    """

    kind = "bid_schedule"

    def __init__(
        self, spec: Spec, player: int, types: ArrayLike, bids: ArrayLike, game: str | None = None
    ) -> None:
        super().__init__(spec, player, game)
        self.types = finite("types", types).copy()
        self.bids = finite("bids", bids).copy()
        is_list = self.types.ndim == 1 and len(self.types) > 0
        if not is_list or self.bids.shape != self.types.shape or (np.diff(self.types) < 0).any():
            raise ValueError("a bid schedule needs types in increasing order, and a bid for each")

    def arrays(self) -> dict[str, Array]:
        """The knots."""
        return {"types": self.types, "bids": self.bids}

    def bid(self, types: ArrayLike) -> Array:
        """Say what to bid.

        Args:
            types: One's own value or cost, or an array of them.

        Returns:
            The bids, in the same shape.
        """
        return np.interp(finite("types", types), self.types, self.bids)

    def act(
        self, observation: ArrayLike, rng: np.random.Generator | int | None = None
    ) -> int | Array:
        """The bid ``[1]`` at an observation, or the bids ``[n, 1]`` at a batch.

        The first entry of ``observation`` is the bidder's own value or cost, and ``rng`` is unused.
        """
        types = np.atleast_1d(observation)[..., :1]
        return self.bid(types).astype(np.float32)

    def at(self, contexts: Array) -> Array:
        """Raise ``ValueError``, since there is no table of probabilities for any ``contexts``."""
        raise ValueError(
            "this policy makes continuous bids, so it has no table of probabilities: "
            "call bid(types) or act(observation)"
        )

    def __repr__(self) -> str:
        return f"<BidSchedule for player {self.player}, with {len(self.types):,} knots>"
