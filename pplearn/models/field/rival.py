"""The distribution of the best rival bid, fitted to a field log."""

import numpy as np
from scipy.special import expit

from ppenvs.core.checks import Array
from ppenvs.policies.win_curve import Bunch, Formula, WinCurve
from pplearn.models.field import priors
from pplearn.models.field.bunches import find_bunches, hidden_bunches
from pplearn.models.field.evidence import Evidence
from pplearn.models.field.likelihood import Likelihood, Parameters
from pplearn.models.field.posterior import NormalPrior, climb
from pplearn.models.field.regression import PriceRegression, regress
from pplearn.models.field.shape import ShapeBasis
from pplearn.models.field.terms import choose_terms

CELL = 0.25  # of the shape, in the warped score: about a third of a deviation at the middle
PINNED_CELL = 0.12  # finer, since a pinned shape must follow an edge at the reserve or the ceiling
TEMPERATURE = 3.0
"""Times √n, the lead in nats that gives a formula odds of e to 1. Neither formula is true of a real
log, and there an average bids better than the likelier one does."""
LEAST_WEIGHT = 0.03  # a formula with less is not worth its time when bidding
MOST_FITTED = 150_000  # auctions. Those beyond would add under 0.01% to the profit
USUAL_COLUMNS = 100  # of a design. Time grows with their square, so a wider one gets fewer auctions
ALWAYS_FITTED = 30_000  # but no fewer than these, which is still some 200 for each label
SHAPE_REACH = (3.0, 30.0)  # the least and the most standard score that the shape's cells cover
EXTREME = 0.002  # share of the auctions at each end that do not count as the bids' range
STEPS = 25  # of Newton's method. Most logs need under ten
MOST_HIDDEN_BUNCHES = 8  # each costs a fit, and wins and losses seldom show more
FEW_SEEN = 0.2  # share of seen prices below which bunches are also sought in wins and losses
PROBIT_RANGE = 3.0  # a share s of the bids near the middle spans about this many times s in probits


class _Fit:
    """One formula with given bunches, at its most probable parameters.

    Args:
        evidence: The auctions.
        first: Their regression, from which the search starts.
        bunches: The bunches, each with a guess at its share of the bids.
        pinned: Whether the prior is ``priors.PINNED``, or else ``priors.SLIDING``.
    """

    def __init__(
        self, evidence: Evidence, first: PriceRegression, bunches: dict[Bunch, float], pinned: bool
    ) -> None:
        self._evidence = evidence
        self._first = first
        location, spread = first.coefficients, first.spread
        competition = np.zeros(len(location))
        if pinned:
            competition[1:] = location[1:] / spread
            location = np.zeros(len(location))
            location[0] = np.median(evidence.ends)
        scores = (evidence.ends - first.design @ location) / spread
        lowest, highest = np.quantile(scores, [EXTREME, 1 - EXTREME])
        reach = np.clip([-lowest, highest], *SHAPE_REACH)
        shape = ShapeBasis.covering(-reach[0], reach[1], PINNED_CELL if pinned else CELL)
        self.parameters = Parameters(len(location), first.main, shape, tuple(bunches))

        parts = self.parameters.parts
        jumps = PROBIT_RANGE * np.array(list(bunches.values()))
        competition[0] = jumps.sum() / 2 + (first.coefficients[0] - location[0]) / spread
        start = np.zeros(self.parameters.size)
        start[parts["location"]] = location
        start[parts["spread"].start] = np.log(spread)
        start[parts["competition"]] = competition
        start[parts["slopes"]] = shape.normal
        start[parts["jumps"]] = np.log(jumps)

        usual = priors.PINNED if pinned else priors.SLIDING
        groups = priors.effect_groups(self.parameters, first.effects, usual, start, spread)
        centre = start.copy()
        for group in groups:
            centre[group.places] = 0
        prior = NormalPrior(centre, groups + priors.shape_groups(self.parameters, spread))
        self.likelihood = Likelihood(self.parameters, first.design, evidence)
        self.peak = climb(self.likelihood, prior, start, STEPS)

    def formula(self, weight: float) -> Formula:
        """The fitted numbers, as they stand at the latest time."""
        part = {name: self.peak.vector[place] for name, place in self.parameters.parts.items()}
        coefficients, of_time = np.vsplit(self._coefficients(), [self._first.covariates.width])
        coefficients[0] += self._first.latest @ of_time
        knots, heights = self.parameters.shape.table(np.exp(part["slopes"]))
        return Formula(weight, coefficients, knots, heights, np.exp(part["jumps"]))

    def _coefficients(self) -> Array:
        vector, parts = self.peak.vector, self.parameters.parts
        of_spread = np.zeros(self.parameters.columns)
        of_spread[self.parameters.main] = vector[parts["spread"]]
        return np.column_stack([vector[parts["location"]], of_spread, vector[parts["competition"]]])

    def support(self) -> Array:
        """``[2]``: the standard scores between which nearly all the evidence lies."""
        locations, log_spreads, _ = (self._first.design @ self._coefficients()).T
        scores = (self._evidence.ends - locations) / np.exp(log_spreads)
        return np.quantile(scores, [EXTREME, 1 - EXTREME])


def _fitted_rows(evidence: Evidence) -> Array:
    """The positions of all the auctions, or of as many as there is time for, evenly spread."""

    def spread(most: float) -> Array:
        return np.linspace(0, len(evidence) - 1, min(len(evidence), int(most))).astype(int)

    rows = spread(MOST_FITTED)
    if len(rows) <= ALWAYS_FITTED:
        return rows
    covariates, _ = choose_terms(evidence.contracts.take(rows), evidence.reference)
    affordable = MOST_FITTED * min(USUAL_COLUMNS / covariates.width, 1) ** 2
    return spread(max(affordable, ALWAYS_FITTED))


def fit_curve(evidence: Evidence, times: Array | None = None) -> WinCurve:
    """Fit the chance of winning.

    Args:
        evidence: The auctions.
        times: ``[n]``: when each took place, if the rivals are to be allowed to drift.

    Returns:
        The curve, as it stands at the latest of those times.
    """
    chosen = _fitted_rows(evidence)
    evidence = evidence.take(chosen)
    times = None if times is None else times[chosen]
    first = regress(evidence, times)
    bunches = find_bunches(evidence)
    sliding = _Fit(evidence, first, bunches, pinned=False)
    for _ in range(MOST_HIDDEN_BUNCHES if evidence.exact.mean() < FEW_SEEN else 0):
        found = hidden_bunches(evidence, sliding.likelihood, sliding.peak)
        if not found:
            break
        bunches |= found
        sliding = _Fit(evidence, first, bunches, pinned=False)
    pinned = _Fit(evidence, first, bunches, pinned=True)

    lead = pinned.peak.log_evidence - sliding.peak.log_evidence
    share = float(expit(lead / (TEMPERATURE * np.sqrt(len(evidence)))))
    weighted = sorted([(1 - share, sliding), (share, pinned)], key=lambda pair: -pair[0])
    formulas = tuple(fit.formula(weight) for weight, fit in weighted if weight > LEAST_WEIGHT)
    support = weighted[0][1].support()
    return WinCurve(
        evidence.sign, first.covariates, formulas, tuple(bunches), support, evidence.tie_share
    )
