"""Bargaining between two sides that each make one sealed move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Unpack

import numpy as np

from ppenvs.core.checks import Array, Values, number, whole_number
from ppenvs.core.grids import Context
from ppenvs.core.lattices import divisions, unit_grid
from ppenvs.core.limits import MOST_ISSUES
from ppenvs.engine import Game, Rules
from ppenvs.games.from_mechanism import mechanism_game
from ppenvs.games.setting import Options, Setting, checked_risk_aversion
from ppenvs.mechanisms import Market
from ppenvs.mechanisms.double_auction import DoubleAuction
from ppenvs.mechanisms.values import utility


def double_auction(
    split: float = 0.5, risk_aversion: float = 0.0, **options: Unpack[Options]
) -> Game:
    """A buyer and a seller make sealed offers, and trade if the bid reaches the ask.

    The price is `split` × bid + (1 - `split`) × ask. Everyone knows the context: the least valid
    bid, the good's quality and which side's types run higher. The buyer (player 0) alone knows its
    value, and the seller its cost. One of many equilibria bids 2v/3 + 1/12 and asks 2c/3 + 1/4.
    Either side can refuse almost any deal, so the relative objective says little here: use
    `final_offer` or `multi_issue`.
    """
    setting = Setting(**options)
    setting.two_players("double_auction")
    mechanism = DoubleAuction.checked(split=split)
    return mechanism_game(mechanism, setting, risk_aversion, ("buyer", "seller"))


@dataclass(frozen=True)
class FinalOffer(Rules):
    """The rules of ``final_offer``.

    Attributes:
        market: How the context moves the arbitrator and the size of the claim.
        spread: The scale of the logistic noise in the arbitrator's view.
    """

    market: Market
    spread: float

    @property
    def monotone(self) -> bool:
        """The arbitrator's view rises with both signals."""
        return True

    def __call__(
        self, context: Context, types: Sequence[Values], actions: Sequence[Values]
    ) -> Sequence[Values]:
        """The expected award, and its opposite."""
        demand, offer = actions
        fair = (types[0] + types[1]) / 2 + self.market.tightening(context) / 2
        # The demand is the closer when the arbitrator's view falls on its side of the middle.
        middle = (demand + offer) / 2
        leaning = np.sign(demand - offer) * (fair - middle) / self.spread
        demand_chosen = (1 + np.tanh(leaning / 2)) / 2
        award = self.market.quality(context) * (offer + (demand - offer) * demand_chosen)
        return award, 0.0 - award


def final_offer(spread: float = 0.05, **options: Unpack[Options]) -> Game:
    """Final-offer arbitration, zero-sum by nature: the arbitrator picks the offer nearer its view.

    That view is the mean of the two sides' signals plus logistic noise of scale `spread`. The
    claimant (player 0) is paid the expected award by the respondent. Everyone knows the context:
    the arbitrator's lean towards the claimant, the size of the claim and which side's signals run
    higher. Each side alone knows its own signal about the merits.
    """
    setting = Setting(**options)
    setting.two_players("final_offer")
    rules = FinalOffer(setting.market, number("spread", spread, 0, strict=True))
    return setting.build(rules, ("claimant", "respondent"), alike=False)


@dataclass(frozen=True)
class MultiIssue(Rules):
    """The rules of ``multi_issue``.

    Attributes:
        market: How the context moves player 0's head start and the first issue's size.
        issues: The number of issues.
        risk_aversion: Both sides'.
    """

    market: Market
    issues: int
    risk_aversion: float

    @property
    def monotone(self) -> bool:
        """With two issues a type is one number, in which the reward is linear."""
        return self.issues == 2

    def __call__(
        self, context: Context, types: Sequence[Values], actions: Sequence[Values]
    ) -> Sequence[Values]:
        """What each side's shares of the issues are worth to it."""
        our_priorities, their_priorities = map(_by_issue, types)
        our_efforts, their_efforts = map(_by_issue, actions)
        our_total: Values = 0.0
        their_total: Values = 0.0
        for issue in range(self.issues):
            ours, theirs = our_efforts[issue], their_efforts[issue]
            size: Values = 1.0
            if issue == 0:
                ours = ours + self.market.tightening(context)
                size = self.market.quality(context)
            idle = (ours + theirs == 0) * 1.0
            share = (ours + idle / 2) / (ours + theirs + idle)
            our_total = our_total + size * our_priorities[issue] * share
            their_total = their_total + size * their_priorities[issue] * (1 - share)
        return utility(our_total, self.risk_aversion), utility(their_total, self.risk_aversion)

    def accounts(self) -> dict[str, Rules]:
        """Only profit exists here."""
        return {"profit": replace(self, risk_aversion=0.0)}


def _by_issue(division: Values | tuple[Values, ...]) -> tuple[Values, ...]:
    """Each issue's part, given them all or just the first of two."""
    return division if isinstance(division, tuple) else (division, 1 - division)


def _simplex_points(count: int, issues: int) -> Array:
    """``count`` well-spread ways to divide 1 among the issues, in order of the first's part."""
    if issues == 2:
        return unit_grid(count)
    parts = 1
    while comb(parts + issues - 1, issues - 1) < count:
        parts += 1
    lattice = divisions(parts, issues)

    chosen = [0]
    distance = np.full(len(lattice), np.inf)
    while len(chosen) < count:  # farthest point first
        to_latest = ((lattice - lattice[chosen[-1]]) ** 2).sum(axis=1)
        distance = np.minimum(distance, to_latest)
        chosen.append(int(distance.argmax()))
    return lattice[sorted(chosen)] / parts


def multi_issue(issues: int = 2, risk_aversion: float = 0.0, **options: Unpack[Options]) -> Game:
    """Two sides divide their bargaining effort among issues, and each issue is split in proportion.

    Everyone knows the context: player 0's head start on the first issue, that issue's size and
    which side tends to care more about it. Each side alone knows its priorities, which sum to 1.
    With two issues, a type and an action are the first issue's part; with more they are vectors.
    Neither side can walk away, so the relative objective is a real contest.
    """
    setting = Setting(**options)
    setting.two_players("multi_issue")
    issues = whole_number("issues", issues, 2, MOST_ISSUES)
    rules = MultiIssue(setting.market, issues, checked_risk_aversion(risk_aversion))
    priorities = [_simplex_points(size, issues) for size in setting.types]
    efforts = [_simplex_points(size, issues) for size in setting.actions]
    alike = "reserve" not in setting.market.vary
    return setting.build(rules, "negotiator", priorities, efforts, alike)
