"""Exact payoffs for many bidders, at a cost that grows with their number and not exponentially.

Given the context and the prior's hidden factor, rivals bid independently. All that matters of their bids
is the highest score and its ties (or, in a lottery, the total), whose distribution is a product.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.priors import MixturePrior
from ppenvs.engine import Game
from ppenvs.mechanisms.prize import Prize
from ppenvs.payoffs import Payoff


class CrowdPayoff(Payoff):
    """One bidder's payoff, for that bidder's own seat. Tables have axes ``[C, X, A, K]``, K for rivals."""

    def __init__(self, game: Game, rules: Prize, player: int, prior: MixturePrior) -> None:
        self.shape = game.spec.shape
        self.player = player
        self.rules = rules
        self.rivals = [seat for seat in range(game.players) if seat != player]
        self.conditionals = prior.conditionals
        self.joint = (prior.weights[:, :, None] * prior.conditionals[player]).mT  # [C, X, Z]
        self.types = game.type_values
        self.bids = game.action_values
        self.context = game.raw_values([np.arange(self.shape[0]).reshape(-1, 1, 1, 1)])[0]
        best_rival = self._prepare()
        value = rules.own_weight * self.types[player].reshape(1, -1, 1, 1)

        def stakes(value: Array) -> list[Array]:
            both = rules.stakes(
                self.context, player, value, self.bids[player].reshape(1, 1, -1, 1), best_rival
            )
            return [np.array(stake, np.float64, ndmin=4) for stake in both]

        won, lost = stakes(value)
        self.gain = won - lost
        self.base = self.joint.sum(axis=2, keepdims=True) * lost[..., 0]
        self.slope = (stakes(value + rules.rival_weight)[0] - won)[:, :1, :1, :1]

    @classmethod
    def build(cls, game: Game, rules: Prize, player: int) -> Payoff | None:
        linear = rules.additive_value and not (rules.rival_weight and rules.risk_aversion)
        return (
            cls(game, rules, player, game.state_prior)
            if linear and isinstance(game.state_prior, MixturePrior)
            else None
        )

    @abstractmethod
    def _prepare(self) -> Any:
        """Set up, and return the possible best rival scores ``[C, 1, 1, K]``."""

    @abstractmethod
    def _winnings(self, bids: Sequence[Array], gain: Array) -> Array:
        """The expected share times ``gain``, given each rival's weights ``[C, Z, A]`` on its bids."""

    def q(self, seat: int, policies: Sequence[Any]) -> Array:
        if seat != self.player:
            raise ValueError(
                f"this is player {self.player}'s payoff, so it has no Q-values for player {seat}"
            )
        bids = [self.conditionals[j] @ policies[j] for j in self.rivals]
        total = self.base + self._winnings(bids, self.gain)
        for index, j in enumerate(self.rivals if self.rules.rival_weight else ()):
            weighted = (self.conditionals[j] * self.types[j]) @ policies[j]
            total += self._winnings([*bids[:index], weighted, *bids[index + 1 :]], self.slope)
        return total


class HighestScorePayoff(CrowdPayoff):
    def _prepare(self) -> Any:
        contexts = self.shape[0]
        scores = [
            np.broadcast_to(
                self.rules.score(self.context, seat, bids), (contexts, 1, 1, len(bids))
            )[:, 0, 0]
            for seat, bids in enumerate(self.bids)
        ]
        # Each context's distinct scores, in order. Rank 0 is minus infinity: no valid bid.
        distinct = [np.unique(np.append(row, -np.inf)) for row in np.concatenate(scores, axis=1)]
        size = max(map(len, distinct))
        levels = np.array([np.pad(row, (0, size - len(row)), "edge") for row in distinct])
        ranks = [(levels[:, None, :] < score[:, :, None]).sum(axis=2) for score in scores]
        self._rank = ranks[self.player][:, None, :]
        self._to_ranks = [np.eye(size)[ranks[j]] for j in self.rivals]
        # Ties: the expected share is the integral over t in [0, 1] of the product of (below + t·level).
        nodes, weights = np.polynomial.legendre.leggauss((len(self.bids) + 1) // 2)
        self._nodes = np.append((nodes + 1) / 2, 0).reshape(-1, 1, 1, 1)
        self._weights = weights / 2
        return levels[:, None, None, :]

    def _winnings(self, bids: Sequence[Array], gain: Array) -> Array:
        product: Any = 1.0
        for weights, to_ranks in zip(bids, self._to_ranks, strict=True):
            level = weights @ to_ranks
            product = product * (level.cumsum(axis=2) - level + self._nodes * level)
        below = self.joint @ product[-1]  # [C, X, K]: every rival is below this rank
        share = self.joint @ np.tensordot(self._weights, product[:-1], 1)
        if gain.shape[3] == 1:
            winnings = np.take_along_axis(share, self._rank, axis=2) * gain[..., 0]
        else:  # the price follows the best rival, who is either strictly below or tied
            beaten = (np.diff(below)[:, :, None] * gain[..., :-1]).cumsum(axis=3)
            by_rank = beaten + ((share - below)[:, :, None] * gain)[..., 1:]
            winnings = np.take_along_axis(by_rank, (self._rank[..., None] - 1).clip(0), axis=3)[
                ..., 0
            ]
        return np.where(self._rank > 0, winnings, 0.0)


class TotalScorePayoff(CrowdPayoff):
    """For a lottery whose bidders all share one evenly spaced grid that starts at 0."""

    @classmethod
    def build(cls, game: Game, rules: Prize, player: int) -> Payoff | None:
        bids = game.action_values
        even = np.linspace(0, bids[0][-1], len(bids[0]))
        if len(even) > 1 and all(
            grid.shape == even.shape and np.allclose(grid, even) for grid in bids
        ):
            return super().build(game, rules, player)
        return None

    def _prepare(self) -> Any:
        bids = self.bids[self.player]
        self._totals = len(self.rivals) * (len(bids) - 1) + 1
        rivals = [np.arange(self._totals)[:, None] * bids[1], *[0.0] * (len(self.rivals) - 1)]
        self._shares, best_rival = self.rules.share(bids, rivals)
        return best_rival

    def _winnings(self, bids: Sequence[Array], gain: Array) -> Array:
        totals = np.fft.irfft(np.fft.rfft(np.array(bids), self._totals).prod(axis=0), self._totals)
        return self.joint @ (totals @ self._shares) * gain[..., 0]
