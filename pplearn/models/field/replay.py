"""What other bids would have earned in the logged auctions, against the same rivals' bids."""

from dataclasses import dataclass, replace

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.field import FieldLog
from ppenvs.policies.best_bids import Payments
from ppenvs.policies.bid_function import BidFunction

TIE = 1e-12  # the relative difference within which two bids are equal
NEGLIGIBLE = 1e-9  # a model's chance for what did happen, below which it says nothing of it


@dataclass(frozen=True)
class ReplayedBids:
    """Some bids' results in each auction.

    Attributes:
        chances: ``[n]``: the chance of a win, given all that the log shows of the auction.
        profits: ``[n]``: the mean profit, likewise.
        variances: ``[n]``: the variance of the profit that the log leaves open.
    """

    chances: Array
    profits: Array
    variances: Array

    def standard_error(self, against: "ReplayedBids | None" = None) -> float:
        """That of the mean profit, or of its difference from that of the bids ``against``."""
        profits, variances = self.profits, self.variances
        if against is not None:
            profits, variances = profits - against.profits, variances + against.variances
        return float(np.sqrt((profits.var() + variances.mean()) / max(len(profits) - 1, 1)))


class FieldReplay:
    """Plays bids against a log.

    Args:
        log: The auctions.
        payments: The rules.
        types: ``[n]``: the bidder's value or cost in each.
    """

    def __init__(self, log: FieldLog, payments: Payments, types: Array) -> None:
        self._log = log
        self._payments = payments
        self._types = types
        self._lax_end, self._keen_end = (log.rival_low, log.rival_high)[:: payments.sign]

    def sure_chances(self, bids: Array) -> Array:
        """``[n]``: the chance that ``bids`` would have won, at the least that the log allows."""
        log, sign = self._log, self._payments.sign
        level = np.isclose(bids, self._keen_end, rtol=TIE, atol=0)
        chances = np.where(sign * bids > sign * self._keen_end, 1.0, 0.0)
        chances[level & log.seen] = 1 / (1 + log.rivals_tied[level & log.seen])
        repeated = (bids == log.own_bids) & np.isfinite(log.won)
        chances[repeated] = log.won[repeated]
        return chances * log.contracts.allow(bids)

    def _prices(self, bids: Array) -> Array:
        """What a winner pays, at the worst that the log allows."""
        if not self._payments.truthful:
            return bids
        sign, contracts = self._payments.sign, self._log.contracts
        laxest = contracts.least_bids if sign > 0 else contracts.greatest_bids
        scores = np.minimum(np.maximum(sign * self._keen_end, sign * laxest), sign * bids)
        return sign * np.where(np.isfinite(scores), scores, sign * bids)

    def sure_profits(self, bids: Array) -> Array:
        """``[n]``: the least that ``bids`` would have earned, if none of them is at a loss."""
        chances = self.sure_chances(bids)
        return self._payments.profit(self._types, bids, chances, self._prices(bids))

    def likely(self, bids: Array, policy: BidFunction) -> ReplayedBids:
        """Replay ``bids``, with the curve of ``policy`` for the wins that the log leaves open."""
        log, sign = self._log, self._payments.sign
        chances, prices = self.sure_chances(bids), self._prices(bids)
        inside = (sign * bids > sign * self._lax_end) & (sign * bids <= sign * self._keen_end)
        unsure = inside & log.contracts.allow(bids) & (bids != log.own_bids)
        if self._payments.truthful:
            unsure = ~log.seen & (sign * bids > sign * self._lax_end) & log.contracts.allow(bids)
        rows = np.flatnonzero(unsure)
        profits = self._payments.profit(self._types, bids, chances, prices)
        variances = np.zeros(len(log))
        if len(rows):
            chances[rows], profits[rows] = self._modelled(rows, bids[rows], policy)
            stakes = profits[rows] + self._payments.losers_pay * bids[rows]
            variances[rows] = stakes**2 * (1 / chances[rows].clip(NEGLIGIBLE) - 1)
        return ReplayedBids(chances, profits, variances)

    def _modelled(self, rows: Array, bids: Array, policy: BidFunction) -> tuple[Array, Array]:
        """The chances and profits of bids, given the interval that holds the best rival's."""
        sign, types = self._payments.sign, self._types[rows]
        contracts = self._log.contracts.take(rows)
        lax_end, keen_end = self._lax_end[rows], self._keen_end[rows]
        reached = sign * np.minimum(sign * bids, sign * keen_end)
        below, here = (policy.chances_on(contracts, end) for end in (lax_end, reached))
        below[np.isinf(lax_end)] = 0
        above = np.where(contracts.allow(keen_end), policy.chances_on(contracts, keen_end), 1.0)
        above[np.isinf(keen_end)] = 1
        mass = np.maximum(above - below, NEGLIGIBLE)
        chances = np.nan_to_num((here - below) / mass).clip(0, 1)
        if not self._payments.truthful:
            return chances, self._payments.profit(types, bids, chances, bids)
        if np.isnan(contracts.types).all():
            contracts = replace(contracts, types=types)
        known = np.where(np.isinf(lax_end), 0.0, policy.profits_on(contracts, lax_end))
        profits = (policy.profits_on(contracts, reached) - known) / mass
        return chances, np.where(chances > 0, np.nan_to_num(profits), 0.0)
