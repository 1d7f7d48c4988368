"""Whether the contracts of a field log differ by a size that none of its columns shows.

One's own cost would then say what the rivals will bid, but the log cannot say how. An answer to all
its bids at once would ask a large contract's price for a small one, and lose both.
"""

from math import ceil

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ppenvs.core.checks import Array
from ppenvs.data.field import FieldLog
from pplearn.models.field.evidence import Evidence
from pplearn.models.field.regression import regress

MOST_UNEXPLAINED = 1.5
"""The spread of the best rival bid between auctions, over that of the bids within one. With no size
it is at most about 1. At 1.5, the answer earned less than the logged bids in simulated tenders."""
MOST_UNEXPLAINED_BY_AMOUNT = 3.0
"""The same where a covariate is taken for the size. Real sales have about 2 beside an appraisal."""
EXTREME = 0.01
"""The share of the auctions at each end that may be mistyped. More are a kind of contract."""
FEWEST_COMPARED = 10
"""Auctions with two known bids, from which the spread within one is known to about a quarter."""
MOST_COMPARED = 5000
"""Auctions that are looked at, which place both spreads to a few percent."""


def _spread_within(log: FieldLog) -> float | None:
    """The deviation of the logarithms of one auction's bids, if enough auctions show two."""
    if log.entries is None:
        auctions = np.tile(np.flatnonzero(log.seen), 2)
        bids = np.concatenate([log.own_bids[log.seen], log.rival_low[log.seen]])
    else:
        auctions, bids = log.entries.auctions, log.entries.bids
    known = (bids > 0) & np.isfinite(bids)
    variances = pd.Series(np.log(bids[known])).groupby(auctions[known]).var().dropna()
    return float(np.sqrt(variances.mean())) if len(variances) >= FEWEST_COMPARED else None


def _spread_between(evidence: Evidence, times: Array) -> float:
    """The deviation of the best rival bid from what is known of a contract, judged by its tails."""
    fit = regress(evidence, times)
    residuals = np.sort((evidence.ends - fit.design @ fit.coefficients)[evidence.exact])
    trimmed = ceil(EXTREME * len(residuals))
    reach = ndtri(1 - (trimmed + 0.5) / len(residuals))
    return float((residuals[-1 - trimmed] - residuals[trimmed]) / (2 * reach))


def size_is_hidden(log: FieldLog, evidence: Evidence, times: Array) -> bool:
    """Whether the bids of an auction are far more alike than its columns explain.

    Args:
        log: The auctions.
        evidence: What they show of the best rival bids.
        times: ``[n]``: when each auction of the log took place, since prices may drift.

    Returns:
        False also where the log has a size, a limit that serves as one, or one's own types.
    """
    kind = evidence.reference.partition(":")[0]
    if kind not in ("money", "number") or np.isfinite(log.contracts.types).any():
        return False
    evidence = evidence.take(np.arange(0, len(evidence), ceil(len(evidence) / MOST_COMPARED)))
    within = _spread_within(log.take(evidence.rows))
    if not within or evidence.exact.sum() < FEWEST_COMPARED:
        return False
    most = MOST_UNEXPLAINED if kind == "money" else MOST_UNEXPLAINED_BY_AMOUNT
    return _spread_between(evidence, times[evidence.rows]) > most * within
