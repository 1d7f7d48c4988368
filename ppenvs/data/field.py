"""A field log as a learner reads it: real auctions in continuous money, one row for each."""

from dataclasses import dataclass

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.contracts import AuctionTerms, Contracts


@dataclass(frozen=True)
class LoggedBids:
    """Every bidder's entry, in a log that has a row for each. Void and withdrawn bids are left out.

    Attributes:
        auctions: ``[m]``: the position of each entry's auction in the log. They do not decrease.
        bidders: ``[m]``: who bid, as ``str`` objects, with ``""`` where the log does not say.
        types: ``[m]``: the bidder's value or cost, or NaN.
        bids: ``[m]``: the bid, or NaN where only the winning price is known.
    """

    auctions: Array
    bidders: Array
    types: Array
    bids: Array


@dataclass(frozen=True)
class FieldLog:
    """Auctions as one bidder faces them, from the earliest to the latest.

    The best rival bid is the highest valid bid of a sale or the lowest of a tender, other than the
    bidder's own. It is known to lie between ``rival_low`` and ``rival_high``. They are equal where
    it was seen, and infinite on a side that nothing bounds. Where no rival made a valid bid, both
    are minus infinity in a sale and infinity in a tender.

    Attributes:
        terms: The rules, and the user's names for the columns.
        contracts: What was known before bidding.
        rival_low: ``[n]``: the least that the best rival bid can have been.
        rival_high: ``[n]``: the most.
        rivals_tied: ``[n]``: how many rivals made that very bid. It is 1 where that is not known.
        own_bids: ``[n]``: the bidder's own bid, even if void. NaN where it made none.
        won: ``[n]``: 1 where the bidder won, 0 where it did not, and NaN where the log is silent.
        keys: ``[n]``: each auction's name or row in the user's file, as ``str`` objects.
        dates: ``[n]``: each auction's date as ``datetime64``, or a number such as the year. None
            where the file's order stands for time.
        clusters: ``[n]``: each auction's cluster, numbered from 0, or None.
        entries: Every bidder's entry, or None where the log is one bidder's own view.
    """

    terms: AuctionTerms
    contracts: Contracts
    rival_low: Array
    rival_high: Array
    rivals_tied: Array
    own_bids: Array
    won: Array
    keys: Array
    dates: Array | None = None
    clusters: Array | None = None
    entries: LoggedBids | None = None

    def __len__(self) -> int:
        return len(self.rival_low)

    @property
    def seen(self) -> Array:
        """``[n]``: whether the best rival bid, or that there was none, is known exactly."""
        return np.asarray(self.rival_low == self.rival_high)

    def take(self, rows: Array) -> "FieldLog":
        """The auctions at the increasing positions ``rows``, with their entries."""
        return FieldLog(
            terms=self.terms,
            contracts=self.contracts.take(rows),
            rival_low=self.rival_low[rows],
            rival_high=self.rival_high[rows],
            rivals_tied=self.rivals_tied[rows],
            own_bids=self.own_bids[rows],
            won=self.won[rows],
            keys=self.keys[rows],
            dates=None if self.dates is None else self.dates[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            entries=self._entries_of(rows),
        )

    def _entries_of(self, rows: Array) -> LoggedBids | None:
        if self.entries is None:
            return None
        positions = np.full(len(self), -1)
        positions[rows] = np.arange(len(rows))
        auctions = positions[self.entries.auctions]
        kept = auctions >= 0
        return LoggedBids(
            auctions=auctions[kept],
            bidders=self.entries.bidders[kept],
            types=self.entries.types[kept],
            bids=self.entries.bids[kept],
        )
