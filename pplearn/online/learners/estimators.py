"""The losses that move ρ towards infosets whose Bellman error is small.

After an epoch of τ rounds, Dig-DEC sets

    log ρ ← (κ log ρ + Σ log q(· | π, o) − c · loss) / (κ + τ)

and its next game subtracts w times the divergence that the loss estimates. Est is the estimation
error in the paper's bound on regret. Only the constants for one step come with a proof. The others
are empirical, since those that the proofs ask for barely learn.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from pplearn.online.problems.base import Feedback, Stage
from pplearn.online.saddle.objectives import TINY

ESTIMATORS = ("squared", "average", "scaled", "none")

MDP_LOSS_WEIGHT = 0.5
"""c for several steps, and for the average error. Chosen on the built-in instances."""
LEAST_RANGE = 0.01
"""An arm's range of rewards counts as at least this share of the span, as it may be zero."""


class Estimator:
    """No divergence and no loss. With it, Dig-DEC is plain AIR and Est is at most log |Φ|.

    Attributes:
        divergence: The kind of divergence that the loss estimates.
        loss_weight: c.
        prior_weight: κ, the old ρ's weight in the update.
        epoch: τ, the rounds for which a drawn arm is held.
    """

    divergence = "squared"
    loss_weight = 0.0
    prior_weight = 0.0
    epoch = 1

    def loss(
        self, stage: Stage, arm: int, epoch: Sequence[Feedback], infosets: Array, rho: Array
    ) -> Array | float:
        """Score the infosets on one epoch.

        Args:
            stage: The decision that was faced.
            arm: The arm that was held.
            epoch: The results of its τ rounds.
            infosets: ``[Φ]``: the indices of the infosets that are still considered.
            rho: ``[Φ]``: the distribution over them during the epoch.

        Returns:
            ``[Φ]``: each one's loss, or 0 where there is none.
        """
        return 0.0

    def divergence_weight(self, stage: Stage) -> Array | float:
        """Give the divergence's weight in the saddle point.

        Args:
            stage: The decision.

        Returns:
            w, for all arms or ``[K]`` for each. It is below c, which leaves room for noise.
        """
        return self.loss_weight / 2


class SquaredError(Estimator):
    """The squared error of one step. Its target is the reward itself, so it needs no correction.

    By Cauchy-Schwarz and Hoeffding's lemma, any c up to 2 with w = 1 − exp(−c (1 − c/2)) keeps the
    expected Est within 2 log |Φ|. The largest w comes with c = 1.
    """

    loss_weight = 1.0
    prior_weight = 1.0

    def _arm_factors(self, stage: Stage) -> Array:
        """``[K]``: the factor on each arm's squared error."""
        return np.ones(stage.arms)

    def divergence_weight(self, stage: Stage) -> Array:
        c = self.loss_weight
        return -np.expm1(-c * (1 - c / 2)) * self._arm_factors(stage)

    def loss(
        self, stage: Stage, arm: int, epoch: Sequence[Feedback], infosets: Array, rho: Array
    ) -> Array:
        (feedback,) = epoch
        residuals = stage.residuals(arm, feedback)[infosets]
        return _mean_square(residuals) * self._arm_factors(stage)[arm]


class ScaledError(SquaredError):
    """The error as a share of the arm's own range of rewards, which keeps the bound on Est.

    It is not in the paper.
    """

    loss_weight = 1.5  # chosen on the built-in instances, among the values that the proof allows

    def _arm_factors(self, stage: Stage) -> Array:
        ranges = np.maximum(stage.highs - stage.lows, LEAST_RANGE * stage.span)
        return (stage.span / ranges) ** 2


class TwoTimescales(Estimator):
    """The paper's estimator of D_sq: the squared Bellman residual, less its target's variance.

    A squared residual also counts the noise of the next state. To take that out, each infoset has
    an inner learner, which runs exponential weights over the laws' Bellman backups of that infoset
    and so comes to suffer the noise alone. Its losses are weighted by the infoset's ρ, and its
    rate is one over the highest ρ that the infoset has had. When ρ passes that peak, the rate
    falls and the inner learner's regret grows. The loss then includes the relative rise,
    (ρ − peak) / ρ, which pays for that regret.
    """

    loss_weight = MDP_LOSS_WEIGHT
    prior_weight = 1.0

    def __init__(self) -> None:
        # Broadcast to [Φ, L] and [Φ] by the first round.
        self._inner_losses: Array = np.zeros((1, 1))
        self._peak_rho: Array = np.zeros(1)

    def loss(
        self, stage: Stage, arm: int, epoch: Sequence[Feedback], infosets: Array, rho: Array
    ) -> Array:
        (feedback,) = epoch
        own_errors = _mean_square(stage.residuals(arm, feedback)[infosets])
        backup_errors = _mean_square(stage.backup_residuals(feedback)[infosets])

        scores = self._inner_losses / np.maximum(self._peak_rho, TINY)[:, None]
        scores = np.broadcast_to(scores, backup_errors.shape)
        inner_weights = np.exp(scores.min(axis=1, keepdims=True) - scores)
        variance = (inner_weights * backup_errors).sum(axis=1) / inner_weights.sum(axis=1)
        rise = np.maximum(rho - self._peak_rho, 0) / rho

        self._inner_losses = self._inner_losses + rho[:, None] * backup_errors
        self._peak_rho = np.maximum(self._peak_rho, rho)
        return own_errors - variance + rise


class SplitSample(Estimator):
    """The paper's estimator of D_av: the product of the mean residuals in an epoch's two halves.

    The halves are independent, so the product is unbiased for the squared mean. Clipping it at
    zero would bring the bias back.

    Args:
        rounds: The horizon T. An epoch is the even number of rounds nearest to its cube root.
    """

    divergence = "average"
    loss_weight = MDP_LOSS_WEIGHT

    def __init__(self, rounds: int) -> None:
        half = max(1, round(rounds ** (1 / 3) / 2))
        self.epoch = 2 * half
        self.prior_weight = float(self.epoch)

    def loss(
        self, stage: Stage, arm: int, epoch: Sequence[Feedback], infosets: Array, rho: Array
    ) -> Array:
        residuals = np.array([stage.residuals(arm, feedback)[infosets] for feedback in epoch])
        first_half, second_half = np.split(residuals, 2)
        products = first_half.mean(axis=0) * second_half.mean(axis=0)
        by_step = products.sum(axis=-1)
        return self.epoch * by_step.mean(axis=-1)


def _mean_square(residuals: Array) -> Array:
    """The squares of ``[..., H, J]``, summed over the features and averaged over the steps."""
    *_, steps, _ = residuals.shape
    return np.einsum("...hj,...hj->...", residuals, residuals) / steps


def make_estimator(name: str, stage: Stage, rounds: int) -> Estimator:
    """Build an estimator that has seen nothing.

    Args:
        name: One of ``ESTIMATORS``.
        stage: Any stage of the problem.
        rounds: The horizon.

    Returns:
        The estimator of that name for so many steps.

    Raises:
        ValueError: If the scaled estimator is asked of an MDP with several steps.
    """
    if name == "none":
        return Estimator()
    if name == "average":
        return SplitSample(rounds)
    if name == "squared":
        return TwoTimescales() if stage.steps > 1 else SquaredError()
    if stage.steps > 1:
        raise ValueError(
            "the scaled estimator is for bandits and one-shot games; use squared or average"
        )
    return ScaledError()
