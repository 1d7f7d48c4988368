"""The losses that move ρ towards infosets whose Bellman error is small.

Only the bandit's constants come with a proof. The others are empirical, since cautious ones barely learn.
"""

import numpy as np

from ppenvs.core.checks import Array
from pplearn.online.problem import Feedback, Stage

ESTIMATORS = ("squared", "average", "scaled", "none")


class Estimator:
    """No divergence and no loss. With it, Dig-DEC is plain AIR."""

    divergence = "squared"
    rate = 0.0
    """c: the loss's weight in the update."""
    inertia = 0.0
    """1/γ: the old ρ's weight in the update."""
    epoch = 1
    """τ: the rounds for which a drawn arm is held."""

    def loss(
        self, stage: Stage, arm: int, feedback: list[Feedback], live: Array, rho: Array
    ) -> Array | float:
        """The loss of each of the infosets ``live`` over one epoch."""
        return 0.0

    def weight(self, stage: Stage) -> Array | float:
        """w: the divergence's weight in the saddle point, for every arm or for each."""
        return self.rate / 2


class SquaredError(Estimator):
    """A bandit's target is the reward itself, so its squared error needs no correction.

    By Cauchy-Schwarz and Hoeffding's lemma, any c up to 2 with w = 1 - exp(-c (1 - c/2)) keeps the expected Est
    within 2 log |Φ|.
    """

    rate, inertia = 1.0, 1.0

    def sharpness(self, stage: Stage) -> Array:
        """``[K]``: the factor on each arm's squared error."""
        return np.ones(len(stage.lows))

    def weight(self, stage: Stage) -> Array:
        return -np.expm1(-self.rate * (1 - self.rate / 2)) * self.sharpness(stage)

    def loss(
        self, stage: Stage, arm: int, feedback: list[Feedback], live: Array, rho: Array
    ) -> Array:
        return _square(stage.residuals(arm, feedback[0])[live]) * self.sharpness(stage)[arm]


class ScaledError(SquaredError):
    """Not in the paper: the error as a share of the arm's own range of rewards, which keeps the bound on Est."""

    rate = 1.5

    def sharpness(self, stage: Stage) -> Array:
        return (stage.span / np.maximum(stage.highs - stage.lows, 0.01 * stage.span)) ** 2


class TwoTimescales(Estimator):
    """The squared Bellman error, less the variance of its target.

    For each infoset, an inner learner over the laws' backups estimates that variance. The outer loss is biased
    against an infoset whenever its ρ sets a record, which pays for the inner learner's falling rate.
    """

    rate, inertia = 0.5, 1.0

    def __init__(self) -> None:
        self._totals: Array | float = 0.0
        self._record: Array | float = 0.0

    def loss(
        self, stage: Stage, arm: int, feedback: list[Feedback], live: Array, rho: Array
    ) -> Array:
        errors = _square(stage.candidate_residuals(feedback[0])[live])
        scores = np.broadcast_to(self._totals, errors.shape) / np.maximum(
            self._record, 1e-300
        ).reshape(-1, 1)
        inner = np.exp(scores.min(axis=1, keepdims=True) - scores)
        variance = (inner * errors).sum(axis=1) / inner.sum(axis=1)
        bias = np.maximum(rho - self._record, 0) / rho
        self._totals, self._record = (
            self._totals + rho[:, None] * errors,
            np.maximum(self._record, rho),
        )
        return _square(stage.residuals(arm, feedback[0])[live]) - variance + bias


class SplitSample(Estimator):
    """The squared mean Bellman error, as the product of the means of an epoch's two halves.

    The halves are independent, so the product is unbiased. Clipping it at zero would bring the bias back.
    """

    divergence, rate = "average", 0.5

    def __init__(self, rounds: int) -> None:
        self.epoch = 2 * max(1, round(rounds ** (1 / 3) / 2))
        self.inertia = float(self.epoch)

    def loss(
        self, stage: Stage, arm: int, feedback: list[Feedback], live: Array, rho: Array
    ) -> Array:
        residuals = np.array([stage.residuals(arm, one)[live] for one in feedback])
        first, second = (half.mean(axis=0) for half in np.split(residuals, 2))
        return self.epoch * (first * second).sum(axis=-1).mean(axis=-1)


def _square(residuals: Array) -> Array:
    """The sum over features and the mean over steps."""
    return np.einsum("...hj,...hj->...", residuals, residuals) / residuals.shape[-2]


def make_estimator(name: str, stage: Stage, rounds: int) -> Estimator:
    if name == "squared":
        return TwoTimescales() if stage.steps > 1 else SquaredError()
    if name == "scaled":
        if stage.steps > 1:
            raise ValueError(
                "the scaled estimator is for bandits and one-shot games; use squared or average"
            )
        return ScaledError()
    return SplitSample(rounds) if name == "average" else Estimator()
