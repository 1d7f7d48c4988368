"""``Evaluation``: the scores that a user reads."""

from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from pplearn.evaluation.market import MarketOutcomes
from pplearn.evaluation.profiles import FiniteProfile
from pplearn.solvers.solving import game_value

SCORES = ("value", "best_response_value", "regret")
ZERO_SUM_SCORES = ("worst_case_value", "game_value", "exploitability")
MARKET_SCORES = ("profits", "revenue", "efficiency")
ACCURACY = ("precision", "standard_error", "exact")


class Evaluation:
    """A policy's scores, from its own point of view and in the game's own units.

    ``evaluate`` makes it. Each score is computed when first asked for, and one that does not exist
    in this game is None. Without opponents, the rival best-responds.

    Attributes:
        game: The game, with only the contexts that were scored.
        player: The policy's seat.
        exact: False if contexts were sampled, or if a policy function's random answers were
            averaged.
    """

    def __init__(self, profile: FiniteProfile, player: int, sampled: bool, averaged: bool) -> None:
        self.game = profile.game
        self.player = player
        self.exact = not (sampled or averaged)
        self._profile = profile
        self._sampled = sampled

    def _weighted(self, score: str) -> Array:
        """A score in each context ``[C]``, times the context's probability."""
        profile, player = self._profile, self.player
        formulas = {
            "value": profile.value,
            "best_response_value": profile.best_value,
            "regret": profile.regret,
            "worst_case_value": profile.worst_case_value,
            "game_value": self._game_value,
            "exploitability": self._exploitability,
        }
        return formulas[score](player)

    def _game_value(self, seat: int) -> Array:
        first = game_value(self.game).by_context
        return self._profile.total_reward - first if seat else first

    def _exploitability(self, seat: int) -> Array:
        shortfall = self._game_value(seat) - self._profile.worst_case_value(seat)
        return np.maximum(shortfall, 0)

    def _total(self, score: str) -> float:
        return float(self._weighted(score).sum())

    def _zero_sum_total(self, score: str) -> float | None:
        return self._total(score) if self.game.zero_sum else None

    @cached_property
    def _market(self) -> MarketOutcomes:
        return MarketOutcomes(self._profile)

    @property
    def value(self) -> float:
        """The expected reward against the opponents."""
        return self._total("value")

    @property
    def best_response_value(self) -> float:
        """The most that any policy earns against the opponents."""
        return self._total("best_response_value")

    @property
    def best_response_bounds(self) -> tuple[float, float]:
        """The least and the most that it can be. They differ only with continuous bids."""
        return self.best_response_value, self.best_response_value

    @property
    def regret(self) -> float:
        """``best_response_value - value``."""
        return self._total("regret")

    @property
    def nash_conv(self) -> float:
        """The policy's regret plus its opponents': 0 if together they are an equilibrium."""
        return self._profile.nash_conv()

    @property
    def worst_case_value(self) -> float | None:
        """Zero-sum: the value against a rival who knows the policy but not the type."""
        return self._zero_sum_total("worst_case_value")

    @property
    def game_value(self) -> float | None:
        """Zero-sum: the minimax value, equation 1 of the paper."""
        return self._zero_sum_total("game_value")

    @property
    def exploitability(self) -> float | None:
        """Zero-sum: ``game_value - worst_case_value``, section 2.4 of the paper."""
        return self._zero_sum_total("exploitability")

    @property
    def precision(self) -> float:
        """The most by which the solver may have missed ``game_value`` and ``exploitability``.

        With continuous bids, it is the width of ``best_response_bounds``.
        """
        return game_value(self.game).precision if self.game.zero_sum else 0.0

    @property
    def standard_error(self) -> float:
        """Of the exploitability (general-sum: the regret), from sampling contexts. Otherwise 0."""
        if not self._sampled:
            return 0.0
        weighted = self._weighted("exploitability" if self.game.zero_sum else "regret")
        scores = weighted / self._profile.weights
        return float(scores.std(ddof=1) / np.sqrt(len(scores)))

    @property
    def profits(self) -> tuple[float, ...] | None:
        """Each player's own expected profit, whatever the objective and the risk aversion."""
        profits = self._market.profits
        return None if profits is None else tuple(profits.sum(axis=-1).tolist())

    @property
    def revenue(self) -> float | None:
        """What the players pay the auctioneer: negative in procurement, where the buyer pays."""
        revenue = self._market.revenue
        return None if revenue is None else float(revenue.sum())

    @property
    def efficiency(self) -> float | None:
        """The expected surplus as a share of the best allocation's."""
        first_best = self._market.first_best
        if first_best is None or not first_best.sum():
            return None
        surplus = self._market.surplus
        return None if surplus is None else float(surplus.sum() / first_best.sum())

    @cached_property
    def by_context(self) -> dict[str, Array]:
        """Each score ``[C]`` given each context, ready for ``pandas.DataFrame``.

        It is NaN where a context never occurs.
        """
        names = SCORES + ZERO_SUM_SCORES if self.game.zero_sum else SCORES
        weighted = {name: self._weighted(name) for name in names}
        market, probability = self._market, self._profile.weights
        if market.profits is not None:
            for seat, profit in enumerate(market.profits):
                weighted[f"profit_{seat}"] = profit
        if market.revenue is not None:
            weighted["revenue"] = market.revenue
        columns = {"probability": probability}
        with np.errstate(invalid="ignore", divide="ignore"):
            for name, values in weighted.items():
                columns[name] = values / probability
            if market.first_best is not None:
                columns["efficiency"] = market.surplus / market.first_best
        return columns

    def to_dict(self) -> dict[str, float | tuple[float, ...]]:
        """The seat, and each of the policy's overall scores that exists, by name."""
        names = ("player", *SCORES, *ZERO_SUM_SCORES, *MARKET_SCORES, *ACCURACY)
        scores = {name: getattr(self, name) for name in names}
        return {name: score for name, score in scores.items() if score is not None}

    def __repr__(self) -> str:
        zero_sum = self.game.zero_sum
        names = ("worst_case_value", "exploitability") if zero_sum else ("value", "regret")
        fields = ", ".join(f"{name}={self._total(name):.6g}" for name in names)
        return f"Evaluation({fields})"
