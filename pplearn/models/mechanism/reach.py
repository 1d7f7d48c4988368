"""How far a learned mechanism may be trusted where a seat's log has nothing.

A tree that gives every logged reward says nothing of a fine or a limit that the logged players kept
away from. The declared range of rewards is the only evidence about such places.
"""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.mechanisms.bid_tables import BidTable
from pplearn.models.mechanism.seats import SeatFit
from pplearn.models.rewards.extrapolation import TOLERATED


def spans_the_range(fit: SeatFit, tables: Sequence[BidTable]) -> bool:
    """Whether a fit's least and greatest rewards, over all types and bids, are the declared ones.

    Args:
        fit: One seat's fit.
        tables: Its terms in each context.

    Returns:
        False also if no range was declared, since nothing then vouches for the fit.
    """
    spec = fit.view.spec
    if not spec.range_declared:
        return False
    extremes = [table.extremes(rates) for table in tables for rates in _corners(fit.rates)]
    margin = fit.unit * sqrt(3 * fit.noise)  # of uniform noise, which the declared range includes
    fitted = np.array([np.min(extremes) - margin, np.max(extremes) + margin])
    declared = np.array(spec.reward_ranges[fit.view.seat])
    return bool(np.abs(fitted - declared).max() <= TOLERATED * np.ptp(declared))


def _corners(rates: Array) -> Array:
    """The types' rates ``[X, T]`` that have each part at an end. The reward is linear in them."""
    at_an_end = (rates == rates.min(axis=0)) | (rates == rates.max(axis=0))
    ends = at_an_end.sum(axis=1)
    return rates[ends == ends.max()]
