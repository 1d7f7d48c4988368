"""Sealed-bid auctions and contests for one item, among any number of bidders."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import numpy as np

from ppenvs.core.checks import Values
from ppenvs.core.grids import Context
from ppenvs.mechanisms.base import ROUNDING, Mechanism, Outcome, highest, is_nothing, others
from ppenvs.mechanisms.market import Market

SCORE_DECIMALS = 9
"""Scores are rounded to the size of ``ROUNDING``, so that equal ones tie."""


def winning_share(score: Values, rivals: Sequence[Values]) -> tuple[Values, Values]:
    """Give the item to the highest score, and split ties evenly.

    Args:
        score: One seat's score. Minus infinity never wins.
        rivals: The other seats' scores.

    Returns:
        The seat's probability of winning, and the best of its rivals' scores.
    """
    best_rival = reduce(np.maximum, rivals)
    on_top = (score >= best_rival) & (score > -np.inf)
    tied: Values = 1.0
    for rival in rivals:
        tied = tied + (rival == score) * 1.0
    return on_top / tied, best_rival


class OneItem(Mechanism):
    """A mechanism in which at most one seat wins."""

    def first_best(self, surpluses: Sequence[Values]) -> Values:
        """The best seat's surplus, or 0 if the item is best kept."""
        return reduce(np.maximum, [0.0, *surpluses])


class ScoredAuction(OneItem):
    """The best score wins, at a price that depends only on its bid and the best rival's score."""

    monotone = True
    rivals_count_by = "best"

    def __init_subclass__(cls) -> None:
        """Keep a class with a ``price`` of its own from inheriting what held for another."""
        super().__init_subclass__()
        if "price" in vars(cls):
            cls._forget("truthful", "pay_as_bid")

    @abstractmethod
    def score(self, seat: int, bid: Values) -> Values:
        """What ranks a bid: higher is better, and minus infinity cannot win."""

    @abstractmethod
    def price(self, bid: Values, best_rival: Values) -> Values:
        """The winner's price, given its bid and the best rival's score."""

    def forfeit(self, bid: Values) -> Values:
        """What a loser pays."""
        return 0.0

    def fee(self, seat: int, bid: Values) -> Values:
        """What the seat pays for making this bid, whether it wins or not."""
        return 0.0

    def charges(self, seat: int, bid: Values, best_rival: Values) -> tuple[Values, Values]:
        """The seat's price and forfeit, with its fee in both."""
        price, forfeit, fee = self.price(bid, best_rival), self.forfeit(bid), self.fee(seat, bid)
        if is_nothing(fee):
            return price, forfeit
        return price - fee if self.sells(seat) else price + fee, forfeit + fee

    def outcome(self, seat: int, bids: Sequence[Values]) -> Outcome:
        """The seat wins if its score is the best, and a tie gives each an equal chance."""
        return self._settle(seat, bids[seat], self._scores(bids))

    def outcomes(self, bids: Sequence[Values]) -> list[Outcome]:
        """Every seat's ``outcome``, with each bid scored once."""
        scores = self._scores(bids)
        return [self._settle(seat, bid, scores) for seat, bid in enumerate(bids)]

    def _scores(self, bids: Sequence[Values]) -> list[Values]:
        return [self.score(seat, bid) for seat, bid in enumerate(bids)]

    def _settle(self, seat: int, bid: Values, scores: Sequence[Values]) -> Outcome:
        share, best_rival = winning_share(scores[seat], others(scores, seat))
        return Outcome(share, *self.charges(seat, bid, best_rival))


class _WithEntryFee(ScoredAuction):
    """An auction that charges a fee for every bid that could win."""

    entry_fee: float
    alike = True

    def __post_init__(self) -> None:
        if self.entry_fee:
            self._declare(truthful=False, pay_as_bid=False, losers_pay=True)

    def fee(self, seat: int, bid: Values) -> Values:
        """The entry fee, unless the bid stays out."""
        return self.entry_fee * (self.score(seat, bid) > -np.inf) if self.entry_fee else 0.0


@dataclass(frozen=True)
class HighestBid(_WithEntryFee):
    """The highest bid at or above the reserve wins.

    Attributes:
        reserve: The least bid that can win.
        entry_fee: What it costs to bid. With a fee, a bid of 0 or under the reserve stays out.
    """

    reserve: Values = 0.0
    entry_fee: float = 0.0

    thresholds = ("reserve",)

    def score(self, seat: int, bid: Values) -> Values:
        """The bid itself, if it meets the reserve."""
        valid = bid >= self.reserve - ROUNDING
        return np.where(valid & (bid > 0) if self.entry_fee else valid, bid, -np.inf)

    def under(self, market: Market, context: Context) -> Self:
        """A tighter market raises the reserve."""
        return replace(self, reserve=self.reserve + market.tightening(context))


class FirstPrice(HighestBid):
    """The winner pays its own bid."""

    pay_as_bid = True

    def price(self, bid: Values, best_rival: Values) -> Values:
        """The bid."""
        return bid


class SecondPrice(HighestBid):
    """The winner pays the second highest bid, or the reserve (Vickrey, 1961)."""

    truthful = True

    def price(self, bid: Values, best_rival: Values) -> Values:
        """The least bid that would have won."""
        return np.maximum(best_rival, self.reserve)


class ThirdPrice(HighestBid):
    """The winner pays the third highest bid, or the reserve."""

    fewest_players = 3

    def price(self, bid: Values, best_rival: Values) -> Values:
        """The rival's score that sets the price, or the reserve."""
        return np.maximum(best_rival, self.reserve)

    def outcome(self, seat: int, bids: Sequence[Values]) -> Outcome:
        """The best score wins, and the second best of its rivals sets the price."""
        scores = self._scores(bids)
        share, _ = winning_share(scores[seat], others(scores, seat))
        _, third = highest(others(scores, seat), 2, -np.inf)
        return Outcome(share, *self.charges(seat, bids[seat], third))


class AllPay(FirstPrice):
    """Everyone pays their own bid, and only the highest wins."""

    losers_pay = True

    def forfeit(self, bid: Values) -> Values:
        """The bid, where there is one."""
        return np.maximum(bid, 0.0)


@dataclass(frozen=True)
class Procurement(_WithEntryFee):
    """Suppliers ask a price for one contract, and the best score wins it at its own ask.

    Attributes:
        budget: The highest ask that can win.
        entry_fee: What it costs to ask. With a fee, an ask of the budget or more stays out.
        premiums: What the buyer would pay extra for the quality of each of the first suppliers.
    """

    budget: Values = np.inf
    entry_fee: float = 0.0
    premiums: tuple[Values, ...] = field(default=(), kw_only=True)

    pay_as_bid = True
    thresholds = ("budget",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.entry_fee and np.isinf(self.budget).any():
            raise ValueError("an entry_fee needs a budget, since asking that much is staying out")

    def sells(self, seat: int) -> bool:
        """Every seat is a supplier."""
        return True

    def score(self, seat: int, bid: Values) -> Values:
        """The supplier's premium less its ask, if the ask is within the budget."""
        score = np.round(self._premium(seat) - bid, SCORE_DECIMALS)
        slack = -ROUNDING if self.entry_fee else ROUNDING
        return np.where(bid <= self.budget + slack, score, -np.inf)

    def price(self, bid: Values, best_rival: Values) -> Values:
        """The ask."""
        return bid

    def auctioneer_gain(self, seat: int) -> Values:
        """The buyer values the contract at its budget, plus the supplier's premium."""
        return self.budget + self._premium(seat)

    def under(self, market: Market, context: Context) -> Self:
        """A tighter market cuts the budget, and the context's quality is supplier 0's."""
        budget = self.budget * (1 - market.tightening(context))
        first = market.edge(context) + self._premium(0)
        return replace(self, budget=budget, premiums=(first, *self.premiums[1:]))

    def _premium(self, seat: int) -> Values:
        return self.premiums[seat] if seat < len(self.premiums) else 0.0


class Lottery(OneItem):
    """Everyone pays their effort, and wins in proportion to it (Tullock, 1980)."""

    losers_pay = True
    pay_as_bid = True
    monotone = True
    alike = True
    rivals_count_by = "total"

    def outcome(self, seat: int, bids: Sequence[Values]) -> Outcome:
        """If nobody makes an effort, all are equally likely to win."""
        effort = bids[seat]
        total = effort + sum(others(bids, seat))
        idle = (total == 0) * 1.0
        share = (effort + idle / len(bids)) / (total + idle)
        return Outcome(share, price=effort, forfeit=effort)
