"""Bargaining between two sides that each make one sealed move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Any, Unpack

import numpy as np

from ppenvs.core.checks import Array, number, whole_number
from ppenvs.engine import Game, Rules
from ppenvs.games.market import Market, Options, Setting, checked_risk_aversion, unit_grid, utility
from ppenvs.mechanisms.prize import ROUNDING


@dataclass(frozen=True)
class DoubleAuction(Rules):
    market: Market = Market()  # noqa: RUF009 (it is frozen)
    split: float = 0.5
    risk_aversion: float = 0.0
    measure: str = "profit"

    monotone = True

    def _gains(self, context: Any, types: Sequence[Any]) -> Any:
        return self.market.quality(context) * types[0] - types[1]

    def __call__(self, context: Any, types: Sequence[Any], actions: Sequence[Any]) -> Sequence[Any]:
        (value, cost), (bid, ask) = types, actions
        trade = (
            (bid >= ask - ROUNDING) & (bid >= self.market.tightening(context) - ROUNDING)
        ) * 1.0
        if self.measure == "surplus":
            return [trade * self._gains(context, types) / 2] * 2
        price = self.split * bid + (1 - self.split) * ask
        profits = self.market.quality(context) * value - price, price - cost
        return [trade * utility(profit, self.risk_aversion) for profit in profits]

    def accounts(self) -> dict[str, Rules]:
        return {
            name: replace(self, measure=name, risk_aversion=0.0) for name in ("profit", "surplus")
        }

    def first_best(self, context: Any, types: Sequence[Any]) -> Any:
        return np.maximum(self._gains(context, types), 0)


def double_auction(
    split: float = 0.5, risk_aversion: float = 0.0, **options: Unpack[Options]
) -> Game:
    """A buyer and a seller make sealed offers, and trade if the bid reaches the ask.

    The price is `split` × bid + (1 - `split`) × ask. Everyone knows the context: the least valid bid, the
    good's quality and which side's types run higher. The buyer (player 0) alone knows its value, and the
    seller its cost. One of many equilibria bids 2v/3 + 1/12 and asks 2c/3 + 1/4. Either side can refuse
    almost any deal, so the relative objective says little here: use `final_offer` or `multi_issue`.
    """
    setting = Setting(**options)
    setting.two_players("double_auction")
    rules = DoubleAuction(
        setting.market, number("split", split, 0, 1), checked_risk_aversion(risk_aversion)
    )
    return setting.build(rules, ("buyer", "seller"), alike=False)


@dataclass(frozen=True)
class FinalOffer(Rules):
    market: Market
    spread: float

    monotone = True

    def __call__(self, context: Any, types: Sequence[Any], actions: Sequence[Any]) -> Sequence[Any]:
        demand, offer = actions
        fair = (types[0] + types[1]) / 2 + self.market.tightening(context) / 2
        # The demand is the closer of the two when the arbitrator's view falls on its side of their middle.
        leaning = np.sign(demand - offer) * (fair - (demand + offer) / 2) / self.spread
        award = self.market.quality(context) * (
            offer + (demand - offer) * (1 + np.tanh(leaning / 2)) / 2
        )
        return award, 0.0 - award


def final_offer(spread: float = 0.05, **options: Unpack[Options]) -> Game:
    """Final-offer arbitration, zero-sum by nature: the arbitrator picks the offer closer to its own view.

    That view is the mean of the two sides' signals plus logistic noise of scale `spread`. The claimant
    (player 0) is paid the expected award by the respondent. Everyone knows the context: the arbitrator's
    lean towards the claimant, the size of the claim and which side's signals run higher. Each side alone
    knows its own signal about the merits.
    """
    setting = Setting(**options)
    setting.two_players("final_offer")
    rules = FinalOffer(setting.market, number("spread", spread, 0, strict=True))
    return setting.build(rules, ("claimant", "respondent"), alike=False)


@dataclass(frozen=True)
class MultiIssue(Rules):
    market: Market
    risk_aversion: float

    def __call__(self, context: Any, types: Sequence[Any], actions: Sequence[Any]) -> Sequence[Any]:
        priorities, claims = (
            [x if isinstance(x, tuple) else (x, 1 - x) for x in xs] for xs in (types, actions)
        )
        head_start = self.market.tightening(context)
        totals: list[Any] = [0.0, 0.0]
        for issue, (ours, theirs) in enumerate(zip(*claims, strict=True)):
            ours = ours + head_start if issue == 0 else ours
            idle = (ours + theirs == 0) * 1.0
            share = (ours + idle / 2) / (ours + theirs + idle)
            size = self.market.quality(context) if issue == 0 else 1.0
            totals[0] = totals[0] + size * priorities[0][issue] * share
            totals[1] = totals[1] + size * priorities[1][issue] * (1 - share)
        return [utility(total, self.risk_aversion) for total in totals]

    def accounts(self) -> dict[str, Rules]:
        return {"profit": replace(self, risk_aversion=0.0)}


@dataclass(frozen=True)
class TwoIssues(MultiIssue):
    monotone = True


def _simplex_points(count: int, issues: int) -> Array:
    """``count`` well-spread ways to divide 1 among the issues, in order of the first issue's part."""
    if issues == 2:
        return unit_grid(count)
    parts = next(
        parts for parts in range(1, count + 1) if comb(parts + issues - 1, issues - 1) >= count
    )
    dividers = np.array(list(combinations(range(parts + issues - 1), issues - 1)))
    lattice = np.diff(dividers, prepend=-1, append=parts + issues - 1) - 1
    chosen, distance = [0], np.full(len(lattice), np.inf)
    while len(chosen) < count:  # farthest point first
        distance = np.minimum(distance, ((lattice - lattice[chosen[-1]]) ** 2).sum(axis=1))
        chosen.append(int(distance.argmax()))
    return lattice[sorted(chosen)] / parts


def multi_issue(issues: int = 2, risk_aversion: float = 0.0, **options: Unpack[Options]) -> Game:
    """Two sides divide their bargaining effort among issues, and each issue is split in proportion.

    Everyone knows the context: player 0's head start on the first issue, that issue's size and which side
    tends to care more about it. Each side alone knows its priorities, which sum to 1. With two issues, a
    type and an action are the first issue's part; with more they are vectors. Neither side can walk away,
    so the relative objective is a real contest.
    """
    setting = Setting(**options)
    setting.two_players("multi_issue")
    kind = TwoIssues if whole_number("issues", issues, 2, 8) == 2 else MultiIssue
    return setting.build(
        kind(setting.market, checked_risk_aversion(risk_aversion)),
        "negotiator",
        [_simplex_points(size, issues) for size in setting.types],
        [_simplex_points(size, issues) for size in setting.actions],
        alike="reserve" not in setting.market.vary,
    )
