"""The chance that a bid beats the best rival's, on any contract.

A bid's *keenness* is log(bid ÷ reference) in a sale and its negative in a tender, so the keener
bid always wins. With x a contract's covariates, a bid of keenness k wins with probability

    Φ( shape((k - x·location) ÷ exp(x·spread)) - x·competition + the jumps of bunches below k ),

where Φ is the normal distribution function and ``shape`` is any increasing function. A straight
shape gives log-normal regression. Competition moves chances without moving the range of the
rivals' bids, as a change in their number does. A curve averages one or two such formulas.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ppenvs.core.checks import Array, Values
from ppenvs.core.contracts import Contracts
from ppenvs.policies.covariates import Covariates, log_amount

FARTHEST = 1e3  # a keenness that stands for a bid of 0 or infinity


@dataclass(frozen=True)
class Bunch:
    """A narrow range in which rivals' bids pile up, such as at exactly 90% of the estimate.

    Attributes:
        anchor: The key of the amount to which the range is tied.
        start: Its least keenness, measured against that amount.
        stop: Its greatest.
    """

    anchor: str
    start: float
    stop: float

    def starts(self, contracts: Contracts, reference: str, sign: int) -> Array:
        """``[n]``: where it starts, against ``reference``. Infinite where its anchor is blank."""
        offsets = log_amount(contracts, self.anchor) - log_amount(contracts, reference)
        return np.where(np.isnan(offsets), np.inf, self.start + sign * offsets)

    def passed(self, keenness: Array, starts: Values) -> Array:
        """The share of the bunch that bids of this keenness beat, given its ``starts``."""
        return ((keenness - starts) / (self.stop - self.start)).clip(0, 1)


@dataclass(frozen=True)
class Formula:
    """The numbers in one formula.

    Attributes:
        weight: Its share of the average.
        coefficients: ``[columns, 3]``: those of the location, the spread and the competition.
        knots: ``[k]``: increasing standard scores, at which the shape is tabulated.
        heights: ``[k]``: the shape there.
        jumps: ``[bunches]``: how much the probit of winning rises across each bunch.
    """

    weight: float
    coefficients: Array
    knots: Array
    heights: Array
    jumps: Array


@dataclass(frozen=True)
class WinCurve:
    """A fitted distribution of the best rival bid.

    Attributes:
        sign: 1 where the highest bid wins, and -1 where the lowest does.
        covariates: Makes the columns x.
        formulas: The formulas. The first one's standard scores are the curve's.
        bunches: Where rivals' bids pile up.
        support: ``[2]``: the standard scores between which the log shows how bids fare.
        tie_share: The chance of winning a tie at the keenest valid bid, such as a floor.
    """

    sign: int
    covariates: Covariates
    formulas: tuple[Formula, ...]
    bunches: tuple[Bunch, ...]
    support: Array
    tie_share: float

    def on(self, contracts: Contracts) -> "ContractCurves":
        """The curve of each of ``contracts``."""
        return ContractCurves(self, contracts)


class ContractCurves:
    """A win curve on some contracts. Its methods take and give arrays ``[n, m]``, a row a contract.

    Args:
        curve: The curve.
        contracts: The contracts.

    Attributes:
        origins: ``[n, 1]``: the logarithm of each contract's reference, or NaN.
        locations: ``[n, 1]``: the keenness whose standard score is 0.
        spreads: ``[n, 1]``: the keenness that a unit of the score stands for.
        laxest: ``[n, 1]``: the valid bid that is best for the bidder, such as the ceiling.
        keenest: ``[n, 1]``: the valid bid that is likeliest to win, such as the floor.
        bunch_starts: For each bunch, the keenness ``[n, 1]`` at which it starts.
    """

    def __init__(self, curve: WinCurve, contracts: Contracts) -> None:
        self.curve = curve
        reference = curve.covariates.reference
        design = curve.covariates.design(contracts)
        self._predictors = [np.hsplit(design @ each.coefficients, 3) for each in curve.formulas]
        self.locations, log_spreads, _ = self._predictors[0]
        self.spreads = np.exp(log_spreads)
        self.origins = log_amount(contracts, reference)[:, None]
        limits = (contracts.least_bids[:, None], contracts.greatest_bids[:, None])
        self.laxest, self.keenest = limits[:: curve.sign]
        self.bunch_starts = [
            bunch.starts(contracts, reference, curve.sign)[:, None] for bunch in curve.bunches
        ]

    def keenness(self, bids: Array) -> Array:
        """The keenness of bids in money."""
        with np.errstate(divide="ignore"):
            return self.curve.sign * (np.log(np.maximum(bids, 0)) - self.origins)

    def money(self, keenness: Array) -> Array:
        """The bids of this keenness."""
        with np.errstate(over="ignore"):
            return np.exp(self.origins + self.curve.sign * keenness)

    def scores(self, keenness: Array) -> Array:
        """The standard scores of this keenness."""
        return (keenness - self.locations) / self.spreads

    def beats(self, keenness: Array) -> Array:
        """The chance that the best rival is less keen than this, whatever the limits."""
        curve = self.curve
        finite = keenness.clip(-FARTHEST, FARTHEST)
        probits = []
        for formula, predictors in zip(curve.formulas, self._predictors, strict=True):
            locations, log_spreads, competition = predictors
            scores = (finite - locations) * np.exp(-log_spreads)
            probits.append(np.interp(scores, formula.knots, formula.heights) - competition)
        for index, bunch in enumerate(curve.bunches):
            passed = bunch.passed(finite, self.bunch_starts[index])
            for formula, values in zip(curve.formulas, probits, strict=True):
                values += formula.jumps[index] * passed
        weights = [formula.weight for formula in curve.formulas]
        return np.average(ndtr(probits), axis=0, weights=weights)

    def chance(self, bids: Array) -> Array:
        """The chance that bids in money win. It is 0 for a void bid, and for NaN."""
        sign = self.curve.sign
        beats = self.beats(self.keenness(bids))
        # No rival can be keener than the keenest valid bid, so those who are not beaten tie.
        beats += (bids == self.keenest) * self.curve.tie_share * (1 - beats)
        valid = (sign * bids >= sign * self.laxest) & (sign * bids <= sign * self.keenest)
        return np.where(valid, beats, 0.0)
