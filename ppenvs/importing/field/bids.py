"""The bids of a tabulation, and the rules by which some of them do not count."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.contracts import Contracts
from ppenvs.importing.field.roles import FieldRoles
from ppenvs.importing.words import listed

MOST_VOID = 0.8
"""The share of bids past a limit from which the limit is more likely the wrong column or unit."""
MOST_PASSED_OVER = 0.25
"""The share of auctions in which a better bid than the winner's may be taken for void. In more,
something other than the price decides."""
FURTHEST_REVISION = 1.5
"""A firm's repeated bids that usually differ by more than this factor are for different lots."""
SLIP = 5.0
"""The least factor between an outlier and what was to be expected. A slipped digit gives 10, and
an auction's true bids may take half of that back."""
NEAR_TYPE = 2.0
"""The factor between a bid and its own type within which the type vouches for it."""
DEVIATIONS = 6.0
"""The least number of the log's robust deviations between them, so that a market whose bids are
truly spread over orders of magnitude keeps its tails."""
LEAST_COMPARED = 20
"""Bids that it takes to know a log's spread."""
BLANK = "with no bid"
WILD = "outliers, far from the auction's other bids and from its size"


@dataclass
class Entries:
    """A tabulation with one entry for each bidder in each auction. All arrays are ``[entries]``.

    Attributes:
        auctions: Each entry's auction.
        rows: The number of the row that it came from.
        firms: Who bid, as a position in ``names``, or -1.
        names: The firms' names.
        types: The value or cost on its row, or NaN.
        bids: The bid, or NaN.
        won: Whether it is marked as the winner: 1, 0 or NaN.
        times: When it was made, as numbers that are all equal if the log does not say.
        counts: Whether the bid still counts.
        set_aside: For each reason, the entries whose bids do not count.
    """

    auctions: Array
    rows: Array
    firms: Array
    names: pd.Index
    types: Array
    bids: Array
    won: Array
    times: Array
    counts: Array = field(init=False)
    set_aside: dict[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.counts = np.ones(len(self.bids), bool)

    @property
    def near_types(self) -> Array:
        """Which bids are close to the value or cost on their rows, so that they are no slips."""
        return np.asarray(
            (self.bids < NEAR_TYPE * self.types) & (self.types < NEAR_TYPE * self.bids)
        )

    def discount(self, unwanted: Array, reason: str) -> None:
        """Set aside those of some entries that still count."""
        unwanted = unwanted & self.counts
        if unwanted.any():
            self.set_aside[reason] = unwanted | self.set_aside.get(reason, False)
            self.counts = self.counts & ~unwanted

    def aside_for(self, reason: str) -> Array:
        """Which entries were set aside for a reason."""
        return self.set_aside.get(reason, np.zeros(len(self.bids), bool))

    def greatest(self, values: Array, among: Array) -> Array:
        """``[auctions]``: the greatest value of some entries, or else minus infinity."""
        greatest = np.full(self.auctions.max() + 1, -np.inf)
        np.fmax.at(greatest, self.auctions[among], values[among])
        return greatest

    def tally(self, among: Array) -> Array:
        """``[auctions]``: the number of some entries."""
        return np.bincount(self.auctions[among], minlength=self.auctions.max() + 1)


def discount_unmade(entries: Entries, marks: Mapping[str, Array], sells: bool) -> None:
    """Set aside the bids that are marked as withdrawn, empty, or a code for none.

    Args:
        entries: The entries.
        marks: For each column, the entries that it marks as withdrawn or void.
        sells: Whether the lowest bid wins, so that an ask of 0 stands for none.
    """
    for name, marked in marks.items():
        entries.discount(marked, f"withdrawn or void, going by {name}")
    entries.discount(np.isnan(entries.bids), BLANK)
    if sells:
        entries.discount(entries.bids <= 0, "with an ask of 0 or less, which stands for none")
    entries.discount(entries.bids < 0, "with a bid below 0, which stands for none")


def discount_past_limits(entries: Entries, contracts: Contracts, roles: FieldRoles) -> None:
    """Set aside the bids below their auction's reserve or floor, or above its ceiling.

    Raises:
        ValueError: If nearly all are, as when a floor is given as a ceiling.
    """
    below = entries.bids < contracts.least_bids[entries.auctions]
    above = entries.bids > contracts.greatest_bids[entries.auctions]
    limited = contracts.least_bids > 0, np.isfinite(contracts.greatest_bids)
    names = f"below the {roles.least_name}", "above the budget"
    made = entries.counts
    for void, has_limit, name in zip((below, above), limited, names, strict=True):
        checked = made & has_limit[entries.auctions]
        if checked.sum() >= LEAST_COMPARED and void[checked].mean() > MOST_VOID:
            raise ValueError(
                f"{void[checked].mean():.0%} of the bids are {name}; check its column and its "
                f"units. The {roles.least_name} is the least valid bid, and the budget the greatest"
            )
        entries.discount(void, f"void for being {name}")


def replaced_entries(entries: Entries, made: Array, roles: FieldRoles) -> Array:
    """Find the entries that give way to another of the same firm in the same auction.

    The latest counts. Of those with one date, it is the winner, or else the best valid bid.

    Args:
        entries: The entries.
        made: Which are bids that nothing marks as withdrawn or superseded.
        roles: The meaning of each column.

    Raises:
        ValueError: If firms repeat in most auctions, or with bids too far apart for revisions.
    """
    replaced = np.zeros(len(made), bool)
    named = np.flatnonzero(entries.firms >= 0)
    pairs = entries.auctions[named] * len(entries.names) + entries.firms[named]
    if np.diff(np.sort(pairs)).all():
        return replaced
    twice = pd.Series(pairs).duplicated(keep=False).to_numpy()
    places, pairs = named[twice], pairs[twice]
    _require_revisions(entries, places[made[places]], pairs[made[places]], roles)
    scores = np.nan_to_num(roles.sign * entries.bids[places], nan=-np.inf)
    precedence = scores, entries.counts[places], entries.won[places] == 1, entries.times[places]
    order = np.lexsort([*precedence, pairs])
    replaced[places[order][:-1]] = np.diff(pairs[order]) == 0
    return replaced


def _require_revisions(entries: Entries, places: Array, pairs: Array, roles: FieldRoles) -> None:
    bids = pd.Series(entries.bids[places]).groupby(pairs).agg(["size", "min", "max"])
    bids = bids[bids["size"] > 1]
    if bids.empty:
        return
    affected = len(np.unique(bids.index // len(entries.names)))
    in_most = affected > (entries.auctions.max() + 1) / 2
    far = bids["max"] > FURTHEST_REVISION * bids["min"]
    for_lots = roles.sells and far.sum() >= 3 and far.mean() > 0.5
    if not (in_most or for_lots):
        return
    apart = np.isin(pairs, bids.index[far] if far.any() else bids.index)
    example = places[pairs == pairs[apart.argmax()]]
    firm = " ".join([*roles.columns.player[:1], entries.names[entries.firms[example[0]]]])
    how = "Firms repeat in most auctions" if in_most else "Such bids are far apart"
    raise ValueError(
        f"the episode key ({', '.join(roles.columns.episode)}) is ambiguous: {firm} is in rows "
        f"{listed(entries.rows[example], 3)}, which have the same key. {how}, so they are not "
        "taken for revisions. If those are different auctions, add a column to episode; if they "
        "are one, keep the row that counted and remove the rest"
    )


def discount_passed_over(entries: Entries, roles: FieldRoles) -> None:
    """Set aside the bids that are better than the marked winner's, and so cannot have been valid.

    Raises:
        ValueError: If that is common, so that the rules are not those declared.
    """
    scores = roles.sign * entries.bids
    winning = entries.greatest(scores, entries.counts & (entries.won == 1))
    winning[winning == -np.inf] = np.inf
    _require_one_winner(entries, roles)
    better = entries.counts & (scores > winning[entries.auctions])
    affected = np.count_nonzero(entries.tally(better))
    decided = np.isfinite(winning).sum()
    if affected > max(MOST_PASSED_OVER * decided, 2):
        raise ValueError(
            f"in {affected / decided:.0%} of the auctions, as in row "
            f"{entries.rows[better.argmax()]}, a bid beats the one that {roles.options.won!r} "
            f"marks, so the {roles.rules} rules did not decide them; check rules and won, and give "
            "any limit that made bids void"
        )
    entries.discount(better, "void, since a worse bid won")


def _require_one_winner(entries: Entries, roles: FieldRoles) -> None:
    winners = entries.tally(entries.counts & (entries.won == 1))
    several = winners > 1
    if several.sum() > max(MOST_PASSED_OVER * np.count_nonzero(winners), 2):
        rows = entries.rows[(entries.auctions == several.argmax()) & (entries.won == 1)]
        raise ValueError(
            f"{roles.options.won!r} marks several winners in {several.sum():,} auctions, as in "
            f"rows {listed(rows, 3)}; if those are different auctions, add a column to episode"
        )


def discount_own_repeated(entries: Entries, ours: Array, sign: float) -> None:
    """Set aside the cells of a column such as ``winning_bid`` where they are the user's own bid."""
    scores = sign * entries.bids
    own = entries.greatest(scores, ours & entries.counts)
    rival = entries.greatest(scores, ~ours & entries.counts)
    tied = (own == rival) & np.isfinite(own)
    if tied.sum() >= 3 and (own > rival).sum() <= tied.sum() / LEAST_COMPARED:
        equal = np.flatnonzero(~ours & tied[entries.auctions] & (scores == own[entries.auctions]))
        repeated = np.zeros(len(ours), bool)
        repeated[equal[np.unique(entries.auctions[equal], return_index=True)[1]]] = True
        entries.discount(repeated, "which repeat your own bid where it won")


def outliers(bids: Array, auctions: Array, sizes: Array) -> Array:
    """Find the bids that are slips of typing or codes.

    An outlier is far from what its auction's size leads one to expect, and from every other bid in
    the auction. Without a size, the median of three or more bids stands in for it.

    Args:
        bids: ``[m]``: the bids, with NaN for those that do not count.
        auctions: ``[m]``: each one's auction.
        sizes: ``[auctions]``: each auction's size, or NaN.

    Returns:
        ``[m]``: whether each bid is one.
    """
    logs = np.log(np.where(bids > 0, bids, np.nan))
    far = _far_out(logs - np.log(sizes)[auctions], np.ones(len(bids), bool))
    unsized = np.flatnonzero(np.isnan(sizes)[auctions] & ~np.isnan(logs))
    if len(unsized):
        groups = pd.Series(logs[unsized]).groupby(auctions[unsized])
        excess = logs[unsized] - groups.transform("median").to_numpy()
        excess[groups.transform("size").to_numpy() < 3] = np.nan
        far[unsized] = _far_out(excess, excess != 0)

    suspects = np.flatnonzero(np.isin(auctions, auctions[far]) & ~np.isnan(logs))
    suspects = suspects[np.lexsort([logs[suspects], auctions[suspects]])]
    close = (np.diff(auctions[suspects]) == 0) & (np.diff(logs[suspects]) < np.log(SLIP))
    alone = far.copy()
    alone[suspects[1:][close]] = False
    alone[suspects[:-1][close]] = False
    amounts, times = np.unique(bids[alone], return_counts=True)
    codes = amounts[times >= 3]  # such as 999999, which two bidders in one auction may both have
    return np.asarray(alone | (far & np.isin(bids, codes)))


def _far_out(excess: Array, telling: Array) -> Array:
    known = excess[telling & ~np.isnan(excess)]
    if len(known) < LEAST_COMPARED:
        return np.zeros(len(excess), bool)
    low, middle, high = np.quantile(known, [0.16, 0.5, 0.84])
    deviation = (high - low) / 2
    return np.asarray(np.abs(excess - middle) > max(np.log(SLIP), DEVIATIONS * deviation))
