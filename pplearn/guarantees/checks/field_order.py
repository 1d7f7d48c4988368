"""The columns whose order is tested, in a field log."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.data.field import FieldLog
from ppenvs.policies.covariates import log_amount
from pplearn.guarantees.checks.order import Series, Timeline, is_sorted
from pplearn.guarantees.columns import few_levels, groups
from pplearn.models.field.evidence import Evidence

EQUAL_DECIMALS = 9  # of a keenness, to which equal bids agree


def _unsorted_runs(log: FieldLog, evidence: Evidence) -> Array:
    """Numbers the runs of auctions that are still in order of time."""
    runs = np.zeros(len(log), np.int64)
    if log.dates is not None:
        return runs
    contracts = log.contracts
    amounts = (contracts.sizes, contracts.types, log.own_bids, log.won, log.rival_low)
    if any(is_sorted(values[np.isfinite(values)]) for values in (*amounts, evidence.ends)):
        return np.arange(len(log))
    # Auctions that are listed by a label, such as the region, are compared within it.
    for labels in contracts.labels.values():
        codes = pd.factorize(labels)[0]
        if is_sorted(codes):
            runs = groups(runs, codes)
    return runs


class FieldTimeline(Timeline):
    """Auctions, from the earliest to the latest. The best rival bid stands for all the rivals.

    Args:
        log: Independent auctions, or long runs of them.
        evidence: What each of them shows of the best rival bid.
        surprises: ``[n]``: how much keener that bid was than is usual for the contract.
        own_types: Whether the types are the bidder's own, and no stand-ins.

    Attributes:
        log: The auctions.
        surprises: Those of their best rival bids.
    """

    def __init__(
        self, log: FieldLog, evidence: Evidence, surprises: Array, own_types: bool
    ) -> None:
        dates = None if log.dates is None else log.dates.astype(float)
        super().__init__(_unsorted_runs(log, evidence), dates)
        self.log = log
        self._sizes = log_amount(log.contracts, evidence.reference)
        self._relative_types = log_amount(log.contracts, "type") - self._sizes
        self.surprises = surprises
        self._own_types = own_types

    def _series(self, values: Array) -> Series:
        """Blanks form a stratum of their own."""
        known = np.isfinite(values)
        return np.where(known, values, 0).round(EQUAL_DECIMALS), groups(self.runs, known)

    def situations(self) -> Array:
        return groups(self.runs, few_levels(self._series(self._relative_types)[0]))

    def _types(self) -> list[Series]:
        columns = [self._sizes, self._relative_types] if self._own_types else [self._sizes]
        return [self._series(values) for values in columns]

    def _actions(self, seats: Sequence[int]) -> list[Series]:
        return [self._series(self.surprises)]
