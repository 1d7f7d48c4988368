"""Finds the most probable parameters, and lets the log say how strongly to shrink each group."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted
from pplearn.models.field.likelihood import Likelihood

SETTLED = 0.02  # nats that a step still promises: it would move no estimate by 0.2 deviations
HALVINGS = 12  # of a step that does not help, before the search ends
LONGEST_LOG_STEP = 2.0  # in a log slope or log jump, past which the quadratic model means little
JITTER = 1e-10  # of the curvature's diagonal, so that rounding cannot make it singular


@dataclass
class Group:
    """Parameters with one normal prior, whose variance is learned.

    Attributes:
        places: ``[k]``: their positions in the vector.
        typical: The variance that such a group usually has.
        weight: How many well-measured parameters that expectation counts for. If infinite, the
            variance is fixed.
        contrasts: ``[r, k]``: the combinations that are independent with that variance. By
            default, the parameters themselves.
        variance: The variance in use, at first ``typical`` unless it is given.
    """

    places: Array
    typical: float
    weight: float = np.inf
    contrasts: Array | None = None
    variance: float = 0.0

    def __post_init__(self) -> None:
        self.variance = self.variance or self.typical
        contrasts = np.eye(len(self.places)) if self.contrasts is None else self.contrasts
        self.penalty = contrasts.T @ contrasts
        self.rank = len(contrasts)
        self.block = np.ix_(self.places, self.places)

    def update(self, deviations: Array, covariance: Array) -> None:
        """Move the variance to where the evidence is greatest (MacKay, 1992)."""
        if np.isinf(self.weight):
            return
        own = deviations[self.places]
        measured = self.rank - (self.penalty * covariance[self.block]).sum() / self.variance
        squares = float(own @ self.penalty @ own)
        self.variance = (squares + self.weight * self.typical) / (max(measured, 0) + self.weight)

    def log_plausibility(self) -> float:
        """The log density of the variance in use, less that of the typical one."""
        if np.isinf(self.weight):
            return 0.0
        ratio = self.typical / self.variance
        return float(self.weight * (np.log(ratio) + 1 - ratio) / 2)


@dataclass(frozen=True)
class NormalPrior:
    """A normal prior on the vector.

    Attributes:
        centre: ``[size]``: its mean.
        groups: Its parts, whose precisions add up.
    """

    centre: Array
    groups: list[Group]

    def precision(self) -> Array:
        """``[size, size]``, at the groups' present variances."""
        precision = np.zeros((len(self.centre),) * 2)
        for group in self.groups:
            precision[group.block] += group.penalty / group.variance
        return precision


@dataclass(frozen=True)
class Peak:
    """The most probable parameters, with Laplace's approximation around them.

    Attributes:
        vector: ``[size]``: the parameters.
        covariance: ``[size, size]``: theirs.
        log_evidence: How well the prior foretold the log, in nats.
    """

    vector: Array
    covariance: Array
    log_evidence: float


def climb(likelihood: Likelihood, prior: NormalPrior, start: Array, steps: int) -> Peak:
    """Take Newton steps on the log posterior, and update the prior's variances after each.

    Args:
        likelihood: The log's likelihood.
        prior: The prior. Its groups' variances are changed.
        start: ``[size]``: the first guess.
        steps: The most steps.

    Returns:
        The highest point that was reached.
    """
    vector = start
    logarithms = slice(likelihood.parameters.parts["slopes"].start, None)
    for _ in counted("fitting rivals' bids", range(steps)):
        totals = likelihood.at(vector, derivatives=True)
        precision = prior.precision()
        curvature = totals.curvature + precision
        curvature[np.diag_indices_from(curvature)] *= 1 + JITTER
        covariance = cho_solve(cho_factor(curvature), np.eye(len(vector)))
        gradient = totals.gradient - precision @ (vector - prior.centre)
        step = covariance @ gradient
        promised = gradient @ step / 2
        step /= max(np.abs(step[logarithms]).max() / LONGEST_LOG_STEP, 1)

        before = totals.value - _cost(vector - prior.centre, precision)
        for _ in range(HALVINGS):
            trial = vector + step
            after = likelihood.at(trial, derivatives=False).value
            if after - _cost(trial - prior.centre, precision) > before:
                break
            step /= 2
        else:
            break
        vector = trial
        for group in prior.groups:
            group.update(vector - prior.centre, covariance)
        if promised < SETTLED:
            break
    return Peak(vector, covariance, _log_evidence(likelihood, prior, vector, totals.curvature))


def _log_evidence(
    likelihood: Likelihood, prior: NormalPrior, vector: Array, curvature: Array
) -> float:
    precision = prior.precision()
    fit = likelihood.at(vector, derivatives=False).value - _cost(vector - prior.centre, precision)
    narrowing = np.linalg.slogdet(curvature + precision)[1] - np.linalg.slogdet(precision)[1]
    return float(fit - narrowing / 2 + sum(group.log_plausibility() for group in prior.groups))


def _cost(deviations: Array, precision: Array) -> float:
    return float(deviations @ precision @ deviations) / 2
