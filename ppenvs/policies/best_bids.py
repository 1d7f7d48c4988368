"""The bid that earns the most against a win curve, and what it is expected to earn."""

from dataclasses import dataclass

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.policies.win_curve import ContractCurves

TRIED = 40  # bids across the whole range, close enough to find the highest of several peaks
REFINEMENTS = 2  # each narrows the search fourfold, which leaves under 0.01% of the profit
NEARBY = np.linspace(-1, 1, 9)[1:-1]
DIGITS = 5  # significant digits of a bid: a step of at most 0.01%, which also clears a tie
LEAST_ROOM = 1.0  # in spreads, that a bidder has for a margin even when no logged bid leaves one


@dataclass(frozen=True)
class Payments:
    """Who pays what, as the traits of the mechanism say.

    Attributes:
        sells: Whether the type is a cost, and the lowest bid wins.
        truthful: Whether the winner's price is the best rival bid. Otherwise it is its own.
        losers_pay: Whether a losing bid is paid too.
    """

    sells: bool
    truthful: bool
    losers_pay: bool

    @property
    def sign(self) -> int:
        """1 where the highest bid wins, and -1 where the lowest does."""
        return -1 if self.sells else 1

    def profit(self, types: Array, bids: Array, chances: Array, prices: Array) -> Array:
        """The mean profit of ``bids`` that win with ``chances`` at ``prices``. NaN earns 0."""
        with np.errstate(invalid="ignore"):
            profits = np.where(chances > 0, chances * self.sign * (types - prices), 0.0)
        if self.losers_pay:
            profits = profits - (1 - chances) * bids
        return np.where(np.isnan(bids), 0.0, profits)


def _search_range(curves: ContractCurves, types: Array) -> tuple[Array, Array]:
    """The least and greatest keenness ``[n, 1]`` that may be best."""
    shown_low, shown_high = curves.curve.support
    break_even = np.minimum(curves.keenness(types), curves.keenness(curves.keenest))
    high = np.minimum(break_even, curves.locations + (shown_high + LEAST_ROOM) * curves.spreads)
    # A laxer bid than the log has seen would rest on the model's tail alone.
    low = curves.locations + shown_low * curves.spreads
    low = np.minimum(low, high - LEAST_ROOM * curves.spreads)
    low = np.maximum(low, curves.keenness(curves.laxest))
    return low, np.maximum(high, low)


def _between(curves: ContractCurves, low: Array, high: Array, shares: Array) -> Array:
    """Keenness at ``shares`` of the way, on a scale that is finest where most rivals bid."""
    start, stop = np.arcsinh(curves.scores(low)), np.arcsinh(curves.scores(high))
    return curves.locations + curves.spreads * np.sinh(start + shares * (stop - start))


def _rounded(bids: Array, sign: int) -> Array:
    """Bids with ``DIGITS`` digits, and no less keen."""
    with np.errstate(divide="ignore", invalid="ignore"):
        decimals = DIGITS - 1 - np.floor(np.log10(bids))
        up, down = 10 ** decimals.clip(0), 10 ** (-decimals).clip(0)
        return sign * np.ceil(sign * bids * up / down) * down / up


def _best(options: Array, profits: Array) -> Array:
    return np.take_along_axis(options, np.nan_to_num(profits, nan=-np.inf).argmax(1)[:, None], 1)


def best_bids(
    curves: ContractCurves, payments: Payments, types: Array, widest_margin: float = np.inf
) -> Array:
    """Find the most profitable valid bid on each contract.

    Args:
        curves: The contracts' chances of winning.
        payments: The rules.
        types: ``[n, 1]``: the bidder's value or cost.
        widest_margin: The greatest log ratio between a type and its bid, as far as a floor allows.

    Returns:
        ``[n, 1]``: the bids, with NaN where no valid bid is expected to earn anything.
    """
    sign = payments.sign
    if payments.truthful:
        bids = sign * np.minimum(sign * types, sign * curves.keenest)
        return np.where(sign * bids >= sign * curves.laxest, bids, np.nan)

    def profits_at(keenness: Array) -> Array:
        bids = curves.money(keenness)
        return payments.profit(types, bids, curves.beats(keenness), bids)

    low, high = _search_range(curves, types)
    least = np.fmax(curves.keenness(types) - widest_margin, -np.inf)
    low, high = np.maximum(low, least), np.maximum(high, least)
    shares = np.broadcast_to(np.linspace(0, 1, TRIED), (len(types), TRIED))
    step = 1 / (TRIED - 1)
    for _ in range(REFINEMENTS + 1):
        best = _best(shares, profits_at(_between(curves, low, high, shares)))
        shares = (best + step * NEARBY).clip(0, 1)
        step *= NEARBY[1] - NEARBY[0]

    # The chance jumps just past a bunch, and at a limit.
    peaks = [_between(curves, low, high, best)]
    for bunch, starts in zip(curves.curve.bunches, curves.bunch_starts, strict=True):
        peaks.append(np.maximum(starts + bunch.stop - bunch.start, least))
    options = _rounded(curves.money(np.hstack(peaks)), sign)
    options = sign * np.minimum(sign * options, sign * curves.keenest)
    reached = low <= curves.keenness(curves.laxest)
    limits = [np.where(reached, curves.laxest, np.nan), curves.keenest]
    options = np.hstack([options, *limits])
    options = np.where((options > 0) & (options < np.inf), options, np.nan)
    profits = payments.profit(types, options, curves.chance(options), options)
    worthwhile = np.nan_to_num(profits).max(axis=1, keepdims=True) > 0
    return np.where(worthwhile, _best(options, profits), np.nan)


def expected_profits(
    curves: ContractCurves, payments: Payments, types: Array, bids: Array
) -> Array:
    """What bids are expected to earn.

    Args:
        curves: The contracts' chances of winning.
        payments: The rules.
        types: ``[n, 1]``: the bidder's value or cost.
        bids: ``[n, 1]``: the bids, with NaN for staying out.

    Returns:
        ``[n, 1]``: the profits.
    """
    chances = curves.chance(bids)
    profits = payments.profit(types, bids, chances, bids)
    if not payments.truthful:
        return profits
    # The winner also keeps the gap to the best rival, whose mean is the area under the curve.
    low, _ = _search_range(curves, bids)
    keenness = _between(curves, low, curves.keenness(bids), np.linspace(0, 1, 4 * TRIED))
    prices, beats = curves.money(keenness), curves.beats(keenness)
    gap = np.abs(np.trapezoid(beats, prices, axis=1))[:, None]
    unopposed = np.nan_to_num(np.abs(prices[:, :1] - curves.laxest), posinf=0.0)
    return profits + np.where(chances > 0, gap + beats[:, :1] * unopposed, 0.0)
