"""Sealed-bid auctions and contests for one item, with private values or costs.

A factory's docstring is its game's page, and ``Setting`` explains the shared ``options``.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from ppenvs.core.checks import choice, number
from ppenvs.core.grids import Grid
from ppenvs.core.lattices import product_grid, unit_grid
from ppenvs.core.priors import MixturePrior
from ppenvs.engine import Game, Rules
from ppenvs.games.continuous import AuctionOptions, continuous_game, is_continuous, setting_of
from ppenvs.games.draws import with_absence, with_budgets
from ppenvs.games.from_mechanism import mechanism_game
from ppenvs.games.setting import Options, Setting, checked_risk_aversion
from ppenvs.mechanisms import Mechanism, MechanismRules, one_item
from ppenvs.mechanisms.access import LimitedAccess

ABSENT_BUYER = -1.0
"""The type of a bidder who did not come: below every reserve."""


@dataclass(frozen=True)
class _Bidders:
    """Who comes to an auction, and with what.

    Attributes:
        risk_aversion: The bidders'.
        presence: The chance that each comes.
        budget: The most that any may bid, ``"private"`` if each has its own, or None.
        absent: The type of one who does not come.
    """

    risk_aversion: float
    presence: float
    budget: float | str | None
    absent: float = ABSENT_BUYER

    def __post_init__(self) -> None:
        if not number("presence", self.presence, 0, 1):
            raise ValueError("presence must be above 0, or nobody comes")
        if isinstance(self.budget, str):
            choice("budget", self.budget, ["private"])
        elif self.budget is not None:
            number("budget", self.budget, 0)

    def types(self, levels: int, highest_bid: float) -> Grid:
        """A seat's types, with this many ``levels`` of value, and of budget up to a bid."""
        parts = [unit_grid(levels)]
        if self.budget == "private":
            parts.append(highest_bid * unit_grid(levels))
        grid = product_grid(parts, ("value", "budget"))
        if self.presence == 1:
            return grid
        absent = np.zeros_like(grid.values[:1])
        absent.flat[0] = self.absent
        rows = [absent, grid.values] if self.absent < 0 else [grid.values, absent]
        return Grid(np.concatenate(rows), names=grid.names)

    def redraw(self, prior: MixturePrior) -> MixturePrior:
        """The prior over ``types``, from that over values."""
        if self.budget == "private":
            prior = with_budgets(prior)
        if self.presence < 1:
            prior = with_absence(self.presence, self.absent < 0, prior)
        return prior

    def game(
        self,
        mechanism: Mechanism,
        setting: Setting,
        role: str = "bidder",
        alike: bool = True,
        highest_bid: float = 1.0,
    ) -> Game:
        """The auction among these bidders, whose bids run from 0 to ``highest_bid``."""
        rules: Rules
        rules = MechanismRules(mechanism, setting.market, checked_risk_aversion(self.risk_aversion))
        if self.presence < 1 or self.budget is not None:
            common = np.inf if isinstance(self.budget, str | None) else float(self.budget)
            rules = LimitedAccess(rules, common, self.absent if self.presence < 1 else None)
        types = [self.types(levels, highest_bid) for levels in setting.types]
        bids = [highest_bid * unit_grid(levels) for levels in setting.actions]
        return setting.build(rules, role, types, bids, alike, self.redraw)

    def sale(self, name: str, mechanism: one_item.HighestBid, options: AuctionOptions) -> Game:
        """The auction called ``name``, on grids or with continuous types and bids."""
        if not is_continuous(options):
            return self.game(mechanism, setting_of(options))
        bidders = {"risk_aversion": self.risk_aversion, "presence": self.presence}
        market = {"budget": self.budget, "entry_fee": mechanism.entry_fee}
        return continuous_game(name, mechanism, {**market, **bidders, **options})


def first_price(
    reserve: float = 0.0,
    risk_aversion: float = 0.0,
    entry_fee: float = 0.0,
    presence: float = 1.0,
    budget: float | str | None = None,
    **options: Unpack[AuctionOptions],
) -> Game:
    """The highest bid at or above the reserve wins and pays itself.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it
    more. Each bidder alone knows its value. With n uniform bidders the equilibrium bid is
    (n-1)v/n; under the relative objective it is 2v/3.
    """
    mechanism = one_item.FirstPrice.checked(reserve=reserve, entry_fee=entry_fee)
    return _Bidders(risk_aversion, presence, budget).sale("first_price", mechanism, options)


def second_price(
    reserve: float = 0.0,
    risk_aversion: float = 0.0,
    entry_fee: float = 0.0,
    presence: float = 1.0,
    budget: float | str | None = None,
    **options: Unpack[AuctionOptions],
) -> Game:
    """The highest bid at or above the reserve wins and pays the second highest, or the reserve.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it
    more. Each bidder alone knows its value. Bidding the value is dominant; under the relative
    objective the equilibrium bid is (2v+1)/3, because a higher losing bid raises the rival's price.
    """
    mechanism = one_item.SecondPrice.checked(reserve=reserve, entry_fee=entry_fee)
    return _Bidders(risk_aversion, presence, budget).sale("second_price", mechanism, options)


def all_pay(
    reserve: float = 0.0,
    risk_aversion: float = 0.0,
    entry_fee: float = 0.0,
    presence: float = 1.0,
    budget: float | str | None = None,
    **options: Unpack[AuctionOptions],
) -> Game:
    """The highest bid at or above the reserve wins, and everyone pays their own bid.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it
    more. Each bidder alone knows its value. With n uniform bidders the equilibrium bid is
    (n-1)vⁿ/n; under the relative objective it is v².
    """
    mechanism = one_item.AllPay.checked(reserve=reserve, entry_fee=entry_fee)
    return _Bidders(risk_aversion, presence, budget).sale("all_pay", mechanism, options)


def third_price(
    reserve: float = 0.0,
    risk_aversion: float = 0.0,
    entry_fee: float = 0.0,
    presence: float = 1.0,
    budget: float | str | None = None,
    **options: Unpack[Options],
) -> Game:
    """The highest bid at or above the reserve wins and pays the third highest, or the reserve.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it
    more. Each bidder alone knows its value. It has three players unless told otherwise. With n
    uniform bidders the equilibrium bid is (n-1)v/(n-2), above the value, so bids run to
    (n-1)/(n-2).
    """
    seated: Options = {"players": 3, **options}
    setting = Setting(**seated)
    mechanism = one_item.ThirdPrice.checked(reserve=reserve, entry_fee=entry_fee)
    mechanism.require_players("third_price", setting.players)
    highest_bid = (setting.players - 1) / (setting.players - 2)
    bidders = _Bidders(risk_aversion, presence, budget)
    return bidders.game(mechanism, setting, highest_bid=highest_bid)


def lottery(risk_aversion: float = 0.0, **options: Unpack[Options]) -> Game:
    """A lottery contest: everyone pays their effort and wins in proportion to it.

    Everyone knows the context: the prize's quality and which side tends to value it more. Each
    player alone knows its value. If nobody makes an effort, all are equally likely to win.
    """
    return mechanism_game(one_item.Lottery(), Setting(**options), risk_aversion)


def procurement(
    budget: float = 1.0,
    quality: Sequence[float] | None = None,
    quality_weight: float = 1.0,
    risk_aversion: float = 0.0,
    entry_fee: float = 0.0,
    presence: float = 1.0,
    **options: Unpack[AuctionOptions],
) -> Game:
    """A reverse auction: of the asks within the budget, the best score wins and is paid its ask.

    A supplier's score is `quality_weight` × its `quality` - its ask. Everyone knows the qualities
    and the context: the budget cap, supplier 0's quality edge and which side tends to have the
    higher costs. Each supplier alone knows its cost. With n equal suppliers the equilibrium ask is
    c + (1-c)/n; under the relative objective it is (1+2c)/3.
    """
    if is_continuous(options):
        terms = one_item.Procurement.checked(budget=budget)
        market = {"quality": quality, "entry_fee": entry_fee}
        bidders = {"risk_aversion": risk_aversion, "presence": presence}
        return continuous_game("procurement", terms, {**market, **bidders, **options})
    setting = setting_of(options)
    weight = number("quality_weight", quality_weight, 0)
    qualities = setting.each("quality", 0.0 if quality is None else quality)
    premiums = tuple(weight * number("quality", each) for each in qualities)
    budget, entry_fee = number("budget", budget, 0), number("entry_fee", entry_fee, 0)
    mechanism = one_item.Procurement(budget, entry_fee, premiums=premiums)
    alike = len(set(premiums)) == 1 and "quality" not in setting.market.vary
    absent = 1 + max(budget, 1) + max(*premiums, 0)  # a cost at which no contract is worth having
    suppliers = _Bidders(risk_aversion, presence, None, absent)
    return suppliers.game(mechanism, setting, "supplier", alike)
