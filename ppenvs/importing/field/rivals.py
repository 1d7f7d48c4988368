"""What a log shows of each auction's best rival bid: the bid itself, or the side that it lay on.

Bids are scores here, of which the highest wins. A sale's score is the bid, and a tender's its
negative.
"""

from dataclasses import dataclass, replace

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.contracts import Contracts
from ppenvs.importing.field.roles import FieldRoles
from ppenvs.importing.words import listed

NEARLY_ALL = 0.95
"""A pattern in this share of the auctions is how the log was kept, and the rest are slips."""
LEAST_TELLING = 10
"""Auctions that it takes to show such a pattern."""
MOST_CONTRADICTED = 0.25
"""The share of prices that may contradict the outcome, as where a better bid was disqualified. In
more, something other than the price decides."""
PRICE_TOLERANCE = 1e-6
"""The relative difference below which a price is one's own bid, saved with other digits."""


@dataclass(frozen=True)
class BidderView:
    """Auctions as one bidder saw them. All arrays are ``[auctions]``.

    Attributes:
        own: The score of its own bid, even if void, or NaN.
        valid: Whether it made a valid bid.
        won: 1, 0, or NaN where the log is silent.
        rival: The best valid rival's score. It is minus infinity where there was none, and NaN
            where it was not seen.
        at_least: What the best rival's score is otherwise known to reach, or minus infinity.
        tied: How many rivals made the best bid.
    """

    own: Array
    valid: Array
    won: Array
    rival: Array
    at_least: Array
    tied: Array

    @classmethod
    def of(cls, own: Array, valid: Array, won: Array, rival: Array) -> "BidderView":
        """The view in which nothing else is known."""
        return cls(own, valid, won, rival, np.full(len(own), -np.inf), np.ones(len(own), np.int32))

    def bounds(self, sign: float) -> tuple[Array, Array]:
        """The least and the most, in money, that the best rival bid can have been."""
        seen = ~np.isnan(self.rival)
        low = np.where(self.valid & (self.won == 0), self.own, -np.inf)
        high = np.where(self.valid & (self.won == 1), self.own, np.inf)
        low = np.where(seen, self.rival, np.maximum(low, self.at_least))
        high = np.where(seen, self.rival, high)
        return (low, high) if sign > 0 else (-high, -low)

    def decided(self) -> "BidderView":
        """The view with the outcomes that follow from the bids. A tie's does not."""
        won = np.where(self.valid & (self.own > self.rival), 1.0, np.nan)
        won[(self.own < self.rival) | (~self.valid & ~np.isnan(self.own))] = 0
        return replace(self, won=np.where(np.isnan(self.won), won, self.won))

    def hiding(self, auctions: Array) -> "BidderView":
        """The view in which the best rival bid of some auctions was not seen."""
        return replace(self, rival=np.where(auctions, np.nan, self.rival))

    def with_outcome(self, auctions: Array, won: float) -> "BidderView":
        """The view with an outcome for those of some auctions that have none."""
        return replace(self, won=np.where(auctions & np.isnan(self.won), won, self.won))


def _nearly_all(flags: Array) -> bool:
    return len(flags) > 0 and bool(flags.mean() >= NEARLY_ALL)


def from_tabulation(view: BidderView, unshown: Array, notes: list[str]) -> BidderView:
    """Tell the auctions without a rival from those whose rivals' bids were left out.

    Args:
        view: What the bids show, with minus infinity where no rival's valid bid is listed.
        unshown: ``[auctions]``: whether a rival's cell is empty, and nothing says why.
        notes: Where to say what was found.
    """
    if not np.isfinite(view.rival).any():  # the bidder's own rows, and no others
        return view.hiding(view.valid).hiding(np.isnan(view.won))
    alone = view.valid & (view.rival == -np.inf)
    contested = view.valid & np.isfinite(view.rival)
    wins = (view.own > view.rival)[contested]
    beaten_unseen = view.valid & (view.won == 0) & (view.own > view.rival)
    view = view.hiding(beaten_unseen)
    # Had these wins been uncontested, some contested auctions would have been won too.
    if alone.sum() >= 3 and wins.sum() <= (1 - NEARLY_ALL) * alone.sum():
        notes.append(
            "No rival's bid is listed where you won, so those auctions say only that your bid was "
            "the best."
        )
        return view.with_outcome(alone, 1).hiding(alone).decided()
    if len(wins) >= LEAST_TELLING and _nearly_all(wins) and (alone & unshown).sum() >= 3:
        notes.append(
            "Rivals' bids are listed only where you won, so an auction without them counts as "
            "lost. If some had no rival, say which you won with won."
        )
        return view.with_outcome(alone & unshown, 0).hiding(alone & unshown).decided()
    return view.decided()


def from_prices(
    view: BidderView, contracts: Contracts, roles: FieldRoles, rows: Array, notes: list[str]
) -> BidderView:
    """Work out what a column of prices says of the best rival bid.

    Args:
        view: The bidder's own bids and outcomes, with the prices' scores in place of the rival's.
        contracts: The limits on each auction's bids.
        roles: The meaning of each column.
        rows: ``[auctions]``: a row number for each, for messages.
        notes: Where to say what was found.

    Raises:
        ValueError: If many prices contradict the outcomes.
    """
    name = roles.options.price or roles.columns.actions[0]
    view = _without_codes(view, roles, notes)
    is_own = np.isclose(view.rival, view.own, rtol=PRICE_TOLERANCE, atol=0)
    view = replace(view, rival=np.where(is_own, view.own, view.rival))
    if not view.valid.any() and not (view.won == 1).any():
        if roles.options.price is not None:
            notes.append(f"{name!r} is read as each auction's winning price.")
        view = _within_limits(view, contracts, roles)
        return _as_second_price(view, np.isfinite(view.rival), roles)

    if roles.mechanism.pay_as_bid and _shows_own_wins(view, is_own):
        notes.append(
            f"{name!r} is your own bid where you won, so it is read as the winning price, and "
            "those auctions say only that your bid was the best."
        )
        view = view.with_outcome(is_own, 1)
        view = view.hiding(view.won == 1)
    if roles.mechanism.truthful and _set_by_own_losses(view, is_own):
        notes.append(
            f"{name!r} is often your own bid where you lost, so it is read as the price paid."
        )
        view = _as_second_price(view, view.won == 0, roles)

    view = _within_limits(view, contracts, roles)
    view = _without_contradictions(view, name, roles, rows, notes)
    return _with_unpriced_outcomes(view.decided(), name, roles, notes)


def _within_limits(view: BidderView, contracts: Contracts, roles: FieldRoles) -> BidderView:
    """A price that falls short of a limit shows that no rival met it. One beyond shows nothing."""
    prices = roles.sign * view.rival
    below, above = prices < contracts.least_bids, prices > contracts.greatest_bids
    short, beyond = (above, below) if roles.sells else (below, above)
    if roles.mechanism.truthful:  # a winner without rivals pays the reserve
        short |= (view.own > view.rival) & (prices == contracts.least_bids) & (view.won != 0)
    return replace(view, rival=np.where(short, -np.inf, view.rival)).hiding(beyond)


def _without_codes(view: BidderView, roles: FieldRoles, notes: list[str]) -> BidderView:
    """Logs write a price of 0 where nothing was paid. On a win in a sale it may be true."""
    prices = roles.sign * view.rival
    zero = prices == 0
    if roles.sells or (view.won == 1).any():
        unpaid = zero & (roles.sells | (view.won != 1) | _nearly_all(zero[view.won == 1]))
    else:  # without outcomes, zeros beside nothing but wins are the losses
        unpaid = zero & _nearly_all((view.own >= view.rival)[view.valid & (prices > 0)])
    codes = unpaid | (prices < 0)
    if codes.any():
        notes.append(f"{codes.sum():,} price(s) of 0 or less count as not seen.")
    return view.hiding(codes)


def _shows_own_wins(view: BidderView, is_own: Array) -> bool:
    priced = view.valid & np.isfinite(view.rival)
    if np.isnan(view.won).all():
        return _nearly_all(is_own[priced & (view.own >= view.rival)])
    return _nearly_all(is_own[priced & (view.won == 1)])


def _set_by_own_losses(view: BidderView, is_own: Array) -> bool:
    """True ties are won no less often than they are lost, near enough."""
    lost, won = (is_own & (view.won == 0)).sum(), (is_own & (view.won == 1)).sum()
    return bool(lost >= 5 + 4 * won)


def _as_second_price(view: BidderView, auctions: Array, roles: FieldRoles) -> BidderView:
    """What another winner pays under second-price rules is only a bound on its bid."""
    if roles.mechanism.pay_as_bid:
        return view
    at_least = np.where(auctions & ~np.isnan(view.rival), view.rival, -np.inf)
    return replace(view, at_least=at_least).hiding(auctions)


def _without_contradictions(
    view: BidderView, name: str, roles: FieldRoles, rows: Array, notes: list[str]
) -> BidderView:
    won_behind = (view.won == 1) & (view.own < view.rival)
    lost_ahead = (view.won == 0) & (view.own > view.rival)
    wrong = view.valid & (won_behind | lost_ahead)
    compared = (view.valid & ~np.isnan(view.rival) & ~np.isnan(view.won)).sum()
    where = f"{wrong.sum():,} auction(s) (rows {listed(rows[wrong], 5)})"
    if wrong.sum() > max(MOST_CONTRADICTED * compared, 2):
        raise ValueError(
            f"{name!r} contradicts {roles.options.won!r} in {where}, so the {roles.rules} rules "
            "did not decide them; check rules, and that price is the best rival bid, in the units "
            "of your own"
        )
    if wrong.any():
        notes.append(f"{name!r} contradicts the outcome in {where}, so only the outcome counts.")
    return view.hiding(wrong)


def _with_unpriced_outcomes(
    view: BidderView, name: str, roles: FieldRoles, notes: list[str]
) -> BidderView:
    """Where prices are seen only on wins or only on losses, a blank one shows the other outcome."""
    silent = view.valid & np.isnan(view.rival) & np.isnan(view.won)
    priced = view.won[view.valid & ~np.isnan(view.rival) & ~np.isnan(view.won)]
    if roles.options.won is not None or not silent.any():
        return view
    known = view.won[view.valid & ~np.isnan(view.won)]
    for won, seen, other in ((1, "won", "lost"), (0, "lost", "won")):
        if len(known) >= LEAST_TELLING and _nearly_all(known == won):
            notes.append(
                f"{name!r} is given only where you {seen}, so an auction without it counts as "
                f"{other}."
            )
            return view.with_outcome(silent, 1 - won)
    if len(priced) and silent.mean() > MOST_CONTRADICTED:
        notes.append(f"{silent.sum():,} auction(s) have no price, and no column says who won.")
    return view
