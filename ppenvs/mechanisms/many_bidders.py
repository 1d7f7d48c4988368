"""Exact payoffs for many bidders, at a cost that grows with their number and not exponentially.

Given the context and the prior's hidden factor, rivals bid independently. All that matters of
their bids is the best score and its ties, or else their total, whose distribution is a product.

Axes are C contexts, Z values of the hidden factor, X own types, A own bids and K ranks of scores.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from ppenvs.core.checks import Array, Values
from ppenvs.core.priors import MixturePrior
from ppenvs.core.spec import Spec
from ppenvs.mechanisms.base import Mechanism, others
from ppenvs.mechanisms.one_item import ScoredAuction
from ppenvs.mechanisms.values import AdditiveValues
from ppenvs.payoffs import Payoff, Profile

Stakes = Callable[[Values, Values, Values], tuple[Values, Values]]
"""From a bidder's value, price and forfeit to its reward if it wins and if it loses."""


class RivalSummary(ABC):
    """The distribution of all that one bidder needs to know of its rivals' bids.

    Attributes:
        price: The bidder's price ``[C, 1, A, K]``, where an axis that does not matter has length 1.
        forfeit: What it pays on losing, on the same axes.
    """

    price: Values
    forfeit: Values

    @abstractmethod
    def winnings(self, joint: Array, bids: Sequence[Array], gain: Array) -> Array:
        """The expectation ``[C, X, A]`` of the bidder's share times ``gain``.

        Args:
            joint: The probability ``[C, X, Z]`` of the bidder's observation and the hidden factor.
            bids: Each rival's weights ``[C, Z, A]`` on its bids.
            gain: What winning adds to losing, ``[C, X, A, K]``.

        Returns:
            The expectation, weighted by the probability of the observation.
        """


class BestScore(RivalSummary):
    """The best rival's score, and how many share it."""

    def __init__(self, spec: Spec, player: int, auction: ScoredAuction) -> None:
        contexts = len(spec.contexts)
        scores = []
        for seat, grid in enumerate(spec.actions):
            score = np.broadcast_to(auction.score(seat, grid.values), (contexts, 1, 1, len(grid)))
            scores.append(score[:, 0, 0])

        # Each context's distinct scores, in order. Rank 0 is minus infinity: no valid bid.
        distinct = [np.unique(np.append(row, -np.inf)) for row in np.concatenate(scores, axis=1)]
        size = max(map(len, distinct))
        levels = np.array([np.pad(row, (0, size - len(row)), "edge") for row in distinct])
        ranks = [(levels[:, None, :] < score[:, :, None]).sum(axis=2) for score in scores]
        self._rank = ranks[player][:, None, :]
        self._to_ranks = [np.eye(size)[rank] for rank in others(ranks, player)]

        # The expected share of a tie is the integral over t in [0, 1] of the product over rivals
        # of (below + t·level). That is a polynomial, which this many Gauss nodes integrate exactly.
        # A last node at 0 gives the chance that every rival is below.
        nodes, weights = np.polynomial.legendre.leggauss((spec.players + 1) // 2)
        self._nodes = np.append((nodes + 1) / 2, 0).reshape(-1, 1, 1, 1)
        self._weights = weights / 2

        bids = spec.actions[player].values.reshape(1, 1, -1, 1)
        self.price, self.forfeit = auction.charges(player, bids, levels[:, None, None, :])

    def winnings(self, joint: Array, bids: Sequence[Array], gain: Array) -> Array:
        """Sums over the best rival's rank."""
        product = np.ones(())
        for weights, to_ranks in zip(bids, self._to_ranks, strict=True):
            level = weights @ to_ranks
            product = product * (level.cumsum(axis=2) - level + self._nodes * level)
        share = joint @ np.tensordot(self._weights, product[:-1], 1)  # [C, X, K]
        if gain.shape[3] == 1:
            winnings = np.take_along_axis(share, self._rank, axis=2) * gain[..., 0]
        else:  # the price follows the best rival, who is either strictly below or tied
            below = joint @ product[-1]
            beaten = (np.diff(below)[:, :, None] * gain[..., :-1]).cumsum(axis=3)
            tied = ((share - below)[:, :, None] * gain)[..., 1:]
            own_rank = (self._rank[..., None] - 1).clip(0)
            winnings = np.take_along_axis(beaten + tied, own_rank, axis=3)[..., 0]
        return np.where(self._rank > 0, winnings, 0.0)


class TotalBid(RivalSummary):
    """The sum of the rivals' bids, when all share one evenly spaced grid that starts at 0."""

    def __init__(self, spec: Spec, player: int, mechanism: Mechanism) -> None:
        grid = spec.actions[player].values
        self._totals = (spec.players - 1) * (len(grid) - 1) + 1
        bids: list[Values] = [0.0] * spec.players
        bids[player] = grid
        bids[player - 1] = np.arange(self._totals)[:, None] * grid[1]  # one rival bids the total
        shares, price, forfeit, _ = mechanism.outcome(player, bids)
        self._shares = np.asarray(shares)
        self.price = np.asarray(price).reshape(1, 1, -1, 1)
        self.forfeit = np.reshape(forfeit, (1, 1, -1, 1))

    @staticmethod
    def fits(spec: Spec) -> bool:
        """Whether the players' grids are of the kind needed."""
        grids = [grid.values for grid in spec.actions]
        even = np.linspace(0, grids[0][-1], len(grids[0]))
        shared = all(grid.shape == even.shape and np.allclose(grid, even) for grid in grids)
        return shared and len(even) > 1

    def winnings(self, joint: Array, bids: Sequence[Array], gain: Array) -> Array:
        """Convolves the rivals' bids."""
        spectrum = np.fft.rfft(np.array(bids), self._totals).prod(axis=0)
        totals = np.fft.irfft(spectrum, self._totals)
        return joint @ (totals @ self._shares) * gain[..., 0]


class ManyBidderPayoff(Payoff):
    """One bidder's payoff, which has Q-values for that bidder's own seat alone."""

    def __init__(
        self,
        spec: Spec,
        prior: MixturePrior,
        player: int,
        summary: RivalSummary,
        valuation: AdditiveValues,
        stakes: Stakes,
    ) -> None:
        self.shape = spec.shape
        self._player = player
        self._rivals = others(range(spec.players), player)
        self._summary = summary
        self._conditionals = prior.conditionals
        self._types = [grid.values for grid in spec.types]
        self._joint = (prior.weights[:, :, None] * prior.conditionals[player]).mT  # [C, X, Z]

        def stakes_at(value: Array) -> list[Array]:
            both = stakes(value, summary.price, summary.forfeit)
            return [np.array(stake, np.float64, ndmin=4) for stake in both]

        value = valuation.own_weight * self._types[player].reshape(1, -1, 1, 1)
        won, lost = stakes_at(value)
        self._gain = won - lost
        self._if_lost = self._joint.sum(axis=2, keepdims=True) * lost[..., 0]
        self._rival_slope = None  # what a unit of one rival's type adds to a win
        if valuation.rival_weight:
            won_more, _ = stakes_at(value + valuation.rival_weight)
            self._rival_slope = (won_more - won)[:, :1, :1, :1]

    def q(self, seat: int, policies: Profile) -> Array:
        """The bidder's Q-values ``[C, X, A]``. Any other seat is a ``ValueError``."""
        if seat != self._player:
            raise ValueError(
                f"this is player {self._player}'s payoff, so it has no Q-values for player {seat}"
            )
        bids = [self._conditionals[rival] @ policies[rival] for rival in self._rivals]
        total = self._if_lost + self._summary.winnings(self._joint, bids, self._gain)
        if self._rival_slope is None:
            return total
        for index, rival in enumerate(self._rivals):
            weighted = list(bids)
            weighted[index] = (self._conditionals[rival] * self._types[rival]) @ policies[rival]
            total += self._summary.winnings(self._joint, weighted, self._rival_slope)
        return total


def many_bidder_payoff(
    spec: Spec,
    prior: MixturePrior,
    player: int,
    mechanism: Mechanism,
    valuation: AdditiveValues,
    stakes: Stakes,
) -> ManyBidderPayoff | None:
    """One bidder's payoff, if the mechanism lets its rivals be summed up.

    Args:
        spec: The game's grids.
        prior: The distribution of the context and the types.
        player: The bidder's seat.
        mechanism: The mechanism, with settings that are numbers or arrays ``[C, 1, 1, 1]``.
        valuation: The weights of the types in the bidder's value.
        stakes: The bidder's rewards, which must be linear in its value if rivals' types count.

    Returns:
        The payoff, or None if only a table over all players will do.
    """
    summary: RivalSummary
    if mechanism.rivals_count_by == "best" and isinstance(mechanism, ScoredAuction):
        summary = BestScore(spec, player, mechanism)
    elif mechanism.rivals_count_by == "total" and TotalBid.fits(spec):
        summary = TotalBid(spec, player, mechanism)
    else:
        return None
    return ManyBidderPayoff(spec, prior, player, summary, valuation, stakes)
