"""From the rows of a field log, in whichever layout, to its auctions as one bidder faces them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.contracts import Contracts
from ppenvs.core.progress import working
from ppenvs.data.field import LoggedBids
from ppenvs.importing.field import bids as field_bids
from ppenvs.importing.field import entries as field_entries
from ppenvs.importing.field import rivals as field_rivals
from ppenvs.importing.field.auctions import first_rows, require_agreement
from ppenvs.importing.field.bids import BLANK, WILD, Entries
from ppenvs.importing.field.rivals import NEARLY_ALL, BidderView
from ppenvs.importing.field.roles import FieldRoles
from ppenvs.importing.grids.screening import TIED_UNDER_RULES
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import listed

REPLACED = "revised or repeated, where the firm's latest or best valid bid counts"


@dataclass(frozen=True)
class Faced:
    """What a log's bids come to.

    Attributes:
        view: The auctions as the bidder saw them.
        types: ``[auctions]``: its value or cost, or NaN.
        me: Its name, or None.
        entries: Every bidder's valid entry, or None if the log is one bidder's own view.
    """

    view: BidderView
    types: Array
    me: str | None
    entries: LoggedBids | None


@working("finding the best rival bids")
def face_auctions(
    ledger: Ledger,
    auctions: Array,
    contracts: Contracts,
    roles: FieldRoles,
    marks: Mapping[str, pd.Index],
    all_real: bool,
) -> Faced:
    """Decide which bids count, and what they show of the best rival bid.

    Args:
        ledger: The clean rows. Those whose bids do not count are dropped from it.
        auctions: Each row's auction.
        contracts: What was known of each auction before bidding.
        roles: The meaning of each column.
        marks: For each column, the numbers of the rows that it marks as withdrawn or void.
        all_real: Whether the user declared that no bid is an outlier.

    Raises:
        ValueError: If the bids contradict the rules, the limits or the key.
    """
    frame, notes = ledger.frame, ledger.notes
    own_view = field_entries.is_own_view(frame, auctions, roles)
    entries = field_entries.gather(frame, auctions, roles, own_view)
    ours, me = field_entries.own_entries(entries, frame, roles, own_view, notes)
    prices = _prices(entries, frame, auctions, ours, roles, notes)
    marked = field_entries.marked_entries(entries, marks, roles)

    field_bids.discount_unmade(entries, marked, roles.sells)
    made = entries.counts
    field_bids.discount_past_limits(entries, contracts, roles)
    void = made & ~entries.counts
    replaced = field_bids.replaced_entries(entries, made, roles)
    entries.discount(replaced, REPLACED)
    types, own_types = field_entries.own_types(entries, ours & ~replaced, roles, notes)
    if not all_real:
        prices = _discount_outliers(entries, prices, contracts, notes)
    if not own_view:
        field_bids.discount_passed_over(entries, roles)
    if roles.wide and not roles.columns.player:
        field_bids.discount_own_repeated(entries, ours, roles.sign)

    scores = roles.sign * entries.bids
    ours = ours & ~replaced
    own = _or_nan(entries.greatest(scores, ours & (entries.counts | void)))
    valid = entries.tally(ours & entries.counts) > 0
    won = _outcomes(entries, ours, roles)
    if prices is not None:
        if roles.mechanism.pay_as_bid and not valid.any():  # a winner's bid is the price
            valid = (won == 1) & (prices > 0)
            own = np.where(valid, roles.sign * prices, own)
        field_entries.require_one_unit(roles.sign * own, prices, roles.options.price or "")
        view = BidderView.of(own, valid, won, roles.sign * prices)
        rows = frame.index.to_numpy()[first_rows(auctions)]
        view = field_rivals.from_prices(view, contracts, roles, rows, notes)
    elif own_view:
        view = BidderView.of(own, valid, won, np.full(len(own), np.nan)).decided()
    else:
        view = _listed_rivals(
            entries, ours | replaced, BidderView.of(own, valid, won, own), roles, notes
        )

    listed_entries = entries.counts
    if prices is not None:
        listed_entries = listed_entries | entries.set_aside.pop(BLANK, False)
    _account(ledger, entries, rows_are_bids=not (roles.wide or own_view))
    if own_view or not (roles.wide or roles.columns.row_a_player):
        return Faced(view, types, me, None)
    return Faced(view, types, me, _logged(entries, listed_entries, own_types))


def _or_nan(greatest: Array) -> Array:
    return np.where(greatest == -np.inf, np.nan, greatest)


def _prices(
    entries: Entries,
    frame: pd.DataFrame,
    auctions: Array,
    ours: Array,
    roles: FieldRoles,
    notes: list[str],
) -> Array | None:
    """``[auctions]``: the prices, if they stand in for the rivals' bids. Those are then emptied."""
    price = roles.options.price
    if price is not None:  # a loser's row may have 0 or nothing
        require_agreement(frame[price].where(frame[price] > 0), auctions)
    if price is not None and not (~ours & (entries.bids > 0)).any():
        return np.asarray(frame[price].groupby(auctions).max(), np.float64)
    if price is not None:
        notes.append(f"The rivals' own bids are listed, so {price!r} is not needed.")

    name = roles.columns.actions[0]
    positive = entries.bids > 0
    highest = entries.greatest(entries.bids, positive)
    lowest = -entries.greatest(-entries.bids, positive)
    shown = entries.tally(positive)
    bidders = entries.tally(~np.isnan(entries.bids))
    if (entries.tally(np.ones(len(positive), bool)) == 1).all() and not ours.any():
        if roles.columns.types and not roles.named_as_price:
            raise ValueError(
                f"every episode has 1 row, so check episode. If {name!r} is your own bid, say how "
                "it did with won or price; if it is the winner's, give it as price"
            )
        notes.append(f"Every auction has one row, so {name!r} is read as its winning bid.")
    several = bidders > 1
    if several.sum() < field_rivals.LEAST_TELLING:
        return None
    alike = (highest == lowest)[several]
    repeated = (alike & (shown == bidders)[several]).mean() >= TIED_UNDER_RULES
    only_winners = (shown[several] == 1).mean() >= NEARLY_ALL
    varied = len(np.unique(highest[several])) > 2
    if not varied or not (repeated or only_winners) or _tied_at_limits(frame, roles):
        return None
    how = "the same for all bidders" if repeated else "0 for all but one bidder"
    notes.append(f"{name!r} is {how} in most auctions, so this looks like a log of winning prices.")
    if only_winners and roles.options.won is None:
        entries.won = positive.astype(np.float64)
    entries.bids = np.full(len(positive), np.nan)
    return _or_nan(highest) if not roles.sells else np.where(np.isinf(lowest), np.nan, lowest)


def _tied_at_limits(frame: pd.DataFrame, roles: FieldRoles) -> bool:
    """Where a floor is published, everyone may truly bid it."""
    bids = frame[roles.columns.actions[0]]
    return any((bids == frame[name]).mean() > 0.5 for name in roles.limit_columns)


def _discount_outliers(
    entries: Entries, prices: Array | None, contracts: Contracts, notes: list[str]
) -> Array | None:
    """Set wild bids aside, unless they won or suit their types. Returns the other prices."""
    sizes = contracts.sizes
    bids = np.where(entries.counts, entries.bids, np.nan)
    if prices is None:
        wild = field_bids.outliers(bids, entries.auctions, sizes)
        entries.discount(wild & (entries.won != 1) & ~entries.near_types, WILD)
        return None
    auctions = np.append(entries.auctions, np.arange(len(prices)))
    wild = field_bids.outliers(np.append(bids, prices), auctions, sizes)
    entries.discount(wild[: len(bids)], WILD)
    wild_prices = wild[len(bids) :]
    if wild_prices.any():
        notes.append(f"{wild_prices.sum():,} price(s) are outliers, and count as not seen.")
    return np.where(wild_prices, np.nan, prices)


def _outcomes(entries: Entries, ours: Array, roles: FieldRoles) -> Array:
    """``[auctions]``: whether the log says that the bidder won."""
    won = _or_nan(entries.greatest(entries.won, ours))
    nobody_marked = entries.tally(entries.won == 1) == 0
    won[nobody_marked & (entries.tally(~ours & entries.counts) > 0) & (not roles.wide)] = np.nan
    return won


def _listed_rivals(
    entries: Entries, not_rivals: Array, view: BidderView, roles: FieldRoles, notes: list[str]
) -> BidderView:
    """The view with the best of the rivals' listed bids."""
    scores = roles.sign * entries.bids
    rivals = entries.counts & ~not_rivals
    best = entries.greatest(scores, rivals)
    tied = entries.tally(rivals & (scores == best[entries.auctions]))
    view = replace(view, rival=best, tied=tied.clip(1))

    blank = entries.aside_for(BLANK) & ~not_rivals
    unshown = entries.tally(blank) > 0
    unreadable = entries.tally(entries.aside_for(WILD) & ~not_rivals) > 0
    unlisted = (best == -np.inf) & (unreadable | (unshown & ~view.valid))
    winner_unshown = entries.tally(blank & (entries.won == 1)) > 0
    view = replace(view, at_least=np.where(winner_unshown, best, -np.inf))
    return field_rivals.from_tabulation(view.hiding(unlisted | winner_unshown), unshown, notes)


def _account(ledger: Ledger, entries: Entries, rows_are_bids: bool) -> None:
    """Put the bids that do not count on the receipt."""
    if rows_are_bids:
        ledger.drop_each(entries.set_aside)
        return
    for reason, unwanted in entries.set_aside.items():
        rows = listed(np.unique(entries.rows[unwanted]))
        ledger.notes.append(f"Set aside {unwanted.sum():,} cell(s), {reason}: rows {rows}")


def _logged(entries: Entries, kept: Array, types: Array) -> LoggedBids:
    places = np.flatnonzero(kept)
    places = places[entries.auctions[places].argsort(kind="stable")]
    names = np.append(entries.names.to_numpy(object), "")
    return LoggedBids(
        auctions=entries.auctions[places],
        bidders=names[entries.firms[places]],
        types=types[places],
        bids=entries.bids[places],
    )
