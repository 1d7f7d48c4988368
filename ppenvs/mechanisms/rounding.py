"""What a bidder loses because a policy sees only its value's bin, and bids only a grid's points."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.mechanisms.known import KnownRules

LOSS_DIVISOR = 16
"""A best bid that is off by e loses about e²/2m² of its profit, where m is its margin, and a step h
gives e² a mean of h²/12. That would make 24, but a bid must also be safe at its bin's far end."""
LEAST_BUNCH = 0.03
FEWEST_BUNCHED = 5
"""A bunch has that share of the bids, and at least this many. A smaller one hardly matters."""


def _steps(grid: Grid, amounts: Array) -> Array:
    """The width of each amount's bin, which is 0 on a grid without bins."""
    if grid.edges is None:
        return np.zeros(len(amounts))
    return np.diff(grid.edges)[grid.edges[1:-1].searchsorted(amounts, side="right")]


def _bunched(bids: Array) -> float:
    """The share of some bids that are at amounts where bids bunch, such as round sums."""
    _, times = np.unique(bids, return_counts=True)
    return float(times[times >= max(LEAST_BUNCH * len(bids), FEWEST_BUNCHED)].sum() / len(bids))


def rounding_loss(
    rules: KnownRules, types: Sequence[Array], bids: Sequence[Array], grids: tuple[Grid, Grid]
) -> float:
    """Estimate the share of the logged profits that is lost on two grids.

    Args:
        rules: Rules with the profit objective, and with types and bids of one part.
        types: Each seat's raw values or costs, ``[episodes]``.
        bids: Each seat's raw bids, ``[episodes]``.
        grids: The grid of the types and that of the bids, which all the seats share.

    Returns:
        A share from 0 to 1. It is 0 where nobody earned anything.
    """
    type_grid, bid_grid = grids
    profits = np.concatenate([rules.pay(seat, types, bids) for seat in range(len(bids))])
    amounts = np.concatenate(bids)
    bid_steps = _steps(bid_grid, amounts)
    squared_steps = bid_steps**2
    if not rules.truthful:  # under which a policy answers the raw value
        squared_steps += _steps(type_grid, np.concatenate(types)) ** 2
    earning = profits > 0
    if not earning.any():
        return 0.0
    shares = squared_steps[earning] / (LOSS_DIVISOR * profits[earning] ** 2)
    if rules.mechanism.pay_as_bid:  # to just beat a bunch of rivals, it overpays by half a step
        shares += _bunched(amounts) * bid_steps[earning] / (2 * profits[earning])
    return float(np.average(shares.clip(max=1), weights=profits[earning]))
