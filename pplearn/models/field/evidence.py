"""What a field log shows of the best rival bids, on the scale on which they are modelled."""

from dataclasses import dataclass

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.contracts import Contracts
from ppenvs.data.field import FieldLog
from ppenvs.policies.covariates import log_amount

ROUNDING = 1e-9  # in keenness, within which a bid is at a limit
LEAST_KNOWN = 0.9  # share of the auctions in which a limit or covariate must be known to be a size
CLEARLY_NARROWER = 0.8  # of the bids' own spread, for an amount to be taken as their scale
DEVIATIONS_IN_IQR = 1.349  # of a normal distribution


def robust_spread(values: Array) -> float:
    """A deviation that wild values do not move, unless most values are equal."""
    low, high = np.quantile(values, [0.25, 0.75])
    return float(max((high - low) / DEVIATIONS_IN_IQR, np.abs(values - low).mean() / 10))


def _logarithms(money: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(money, 0))


def choose_reference(log: FieldLog) -> str:
    """The key of the amount that bids are best measured against.

    That is the size if the log has one. Otherwise it is whichever of one's own type, a limit or a
    covariate the bids follow most closely, or plain money if they follow none.
    """
    contracts = log.contracts
    if np.isfinite(contracts.sizes).any():
        return "size"
    bids = _logarithms(np.where(np.isfinite(log.rival_low), log.rival_low, log.rival_high))
    usable = np.isfinite(bids)
    if not usable.any():
        return "money"
    spreads = {"money": CLEARLY_NARROWER * robust_spread(bids[usable])}
    for key in ("greatest_bid", "least_bid", "type", *(f"number:{n}" for n in contracts.numbers)):
        ratios = (bids - log_amount(contracts, key))[usable]
        known = np.isfinite(ratios)
        if known.any() and (key == "type" or known.mean() >= LEAST_KNOWN):
            spreads[key] = robust_spread(ratios[known])
    return min(spreads, key=spreads.__getitem__)


@dataclass(frozen=True)
class Evidence:
    """The auctions that say something of the best rival's keenness.

    Attributes:
        sign: 1 where the highest bid wins, and -1 where the lowest does.
        reference: The key of the amount that bids are measured against.
        rows: ``[n]``: the auctions' positions in the log.
        contracts: Their contracts.
        low: ``[n]``: the least that the keenness can have been, or minus infinity.
        high: ``[n]``: the most, or infinity.
        tie_share: The chance of winning a tie with the rivals who make the keenest valid bid.
    """

    sign: int
    reference: str
    rows: Array
    contracts: Contracts
    low: Array
    high: Array
    tie_share: float

    @classmethod
    def of(cls, log: FieldLog, sign: int) -> "Evidence":
        """Read a log in which the highest bid wins if ``sign`` is 1, and the lowest if -1."""
        reference = choose_reference(log)
        contracts = log.contracts
        origins = log_amount(contracts, reference)

        def keenness(least: Array, greatest: Array) -> list[Array]:
            return [sign * (_logarithms(money) - origins) for money in (least, greatest)][::sign]

        low, high = keenness(log.rival_low, log.rival_high)
        laxest, keenest = keenness(contracts.least_bids, contracts.greatest_bids)
        shown = np.concatenate([low, high, laxest])
        shown = shown[np.isfinite(shown)]
        if len(shown):
            # Where nobody bid, any valid bid would have won, down to the laxest in the log.
            absent = high == -np.inf
            high = np.where(absent, np.maximum(laxest, shown.min()) - 2 * ROUNDING, high)
            low = np.where(low == np.inf, shown.max(), low)
        # A rival at the keenest valid bid would perhaps have gone further.
        stopped = np.isfinite(keenest) & (low >= keenest - ROUNDING)
        high = np.where(stopped, np.inf, high)
        tie_share = np.mean(1 / (1 + log.rivals_tied[stopped])) if stopped.any() else 0.0

        rows = np.flatnonzero(np.isfinite(origins) & (np.isfinite(low) | np.isfinite(high)))
        kept = contracts.take(rows)
        return cls(sign, reference, rows, kept, low[rows], high[rows], float(tie_share))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def exact(self) -> Array:
        """``[n]``: whether the keenness was seen."""
        return np.asarray(self.low == self.high)

    @property
    def ends(self) -> Array:
        """``[n]``: a finite end of each interval."""
        return np.where(np.isfinite(self.low), self.low, self.high)

    def take(self, chosen: Array) -> "Evidence":
        """The evidence at some of its own positions."""
        kept = self.contracts.take(chosen)
        low, high = self.low[chosen], self.high[chosen]
        return Evidence(
            self.sign, self.reference, self.rows[chosen], kept, low, high, self.tie_share
        )
