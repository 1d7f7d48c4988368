"""A censored normal regression of the best rival's keenness: a first fit, and its residuals."""

from dataclasses import dataclass

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.policies.covariates import Covariates
from pplearn.models.field import priors
from pplearn.models.field.evidence import Evidence, robust_spread
from pplearn.models.field.likelihood import Likelihood, Parameters, log_between, log_density
from pplearn.models.field.posterior import NormalPrior, climb
from pplearn.models.field.shape import ShapeBasis
from pplearn.models.field.terms import Effect, choose_terms

EPOCHS = 8  # stretches of time with a level each: the last is recent, and still has some rows
REWEIGHTINGS = 4  # of least squares, after which wild bids have lost their pull
WILD = 2.0  # spreads from the line, past which a bid pulls no harder (Huber, 1964)
LEAST_SPREAD = 1e-3  # rivals are never taken to be more predictable than a tenth of a percent
STEPS = 8  # of Newton's method, which is nearly done after four
NORMAL = ShapeBasis.covering(-4, 4, step=0.5)
FAR = 6.0  # a standard score that counts as the farthest, in a residual


@dataclass(frozen=True)
class PriceRegression:
    """The fit.

    Attributes:
        covariates: Makes the design's first columns.
        design: ``[n, columns]``. Any further columns are for time.
        latest: ``[columns for time]``: those at the latest time.
        effects: Its columns in groups, all but the constant.
        main: The positions of the constant, the lines and the levels, which this fit uses.
        coefficients: ``[columns]``.
        spread: The deviation of the keenness from the fit.
    """

    covariates: Covariates
    design: Array
    latest: Array
    effects: list[Effect]
    main: Array
    coefficients: Array
    spread: float

    def scores(self, keenness: Array) -> Array:
        """``[n]``: the standard scores of one keenness in each auction."""
        return (keenness - self.design @ self.coefficients) / self.spread

    def residuals(self, evidence: Evidence) -> Array:
        """``[n]``: the best rival's expected standard score, given the interval that holds it."""
        low = self.scores(evidence.low).clip(-2 * FAR, FAR)
        high = self.scores(evidence.high).clip(-FAR, 2 * FAR)
        densities = np.exp(log_density(low)) - np.exp(log_density(high))
        means = densities / np.exp(log_between(low, high))
        return np.where(evidence.exact, low, means).clip(-FAR, FAR)


def least_squares(design: Array, values: Array) -> tuple[Array, float]:
    """Coefficients ``[columns]`` and a spread for ``values``, which wild ones hardly move."""
    weights = np.ones(len(values))
    ridge = np.diag(np.arange(design.shape[1]) > 0)  # one row's worth, for columns that coincide
    for _ in range(REWEIGHTINGS):
        weighted = design * weights[:, None]
        coefficients = np.linalg.solve(weighted.T @ design + ridge, weighted.T @ values)
        residuals = values - design @ coefficients
        spread = max(robust_spread(residuals), LEAST_SPREAD)
        weights = 1 / np.maximum(np.abs(residuals) / (WILD * spread), 1)
    return coefficients, spread


def _time_columns(times: Array) -> Array:
    """``[n, epochs]``: steps of a random walk, each a centred ramp across one epoch."""
    knots = np.unique(np.quantile(times, np.linspace(0, 1, EPOCHS + 1), method="nearest"))
    ramps = ((times[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return ramps - ramps.mean(axis=0)


def regress(evidence: Evidence, times: Array | None = None) -> PriceRegression:
    """Fit the regression.

    Args:
        evidence: The auctions.
        times: ``[n]``: when each took place, if the rivals are to be allowed to drift.

    Returns:
        The fit.
    """
    covariates, effects = choose_terms(evidence.contracts, evidence.reference)
    design = covariates.design(evidence.contracts)
    latest = np.zeros(0)
    if times is not None and np.ptp(times):
        ramps = _time_columns(times)
        latest = ramps[times.argmax()]
        effects.append(Effect("drift", design.shape[1] + np.arange(ramps.shape[1])))
        design = np.hstack([design, ramps])
    simple = [effect for effect in effects if effect.kind not in ("curve", "product")]
    main = np.sort(np.concatenate([[0], *(effect.places for effect in simple)]))
    guess, spread = least_squares(design[:, main], evidence.ends)

    parameters = Parameters(len(main), main[:1], NORMAL)
    start = np.concatenate([guess, [np.log(spread)], np.zeros(len(main)), NORMAL.normal])
    centre = start.copy()
    centre[1 : len(main)] = 0
    renumbered = [Effect(effect.kind, main.searchsorted(effect.places)) for effect in simple]
    usual = {"location": priors.STRONG}
    groups = priors.effect_groups(parameters, renumbered, usual, start, spread)
    prior = NormalPrior(centre, groups + priors.regression_groups(parameters))
    likelihood = Likelihood(parameters, design[:, main], evidence)
    vector = climb(likelihood, prior, start, STEPS).vector

    coefficients = np.zeros(design.shape[1])
    coefficients[main] = vector[parameters.parts["location"]]
    spread = max(float(np.exp(vector[parameters.parts["spread"].start])), LEAST_SPREAD)
    return PriceRegression(covariates, design, latest, effects, main, coefficients, spread)
