"""What a log's behaviour says about rewards that no regression can predict.

Players near equilibrium are indifferent among their usual actions, and do worse with their rare ones. That
is a linear observation of the reward table. It is used only if the logged rewards bear it out: the Bayes
factor compares how likely it is given those rewards with how likely it was beforehand.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, normalize
from pplearn.models.behavior import logged_policy
from pplearn.models.rewards import Prediction, RewardPosterior

MOST_ENTRIES = 2**23
RARE = (0.3, 0.6)  # an action is rare below this multiple of the uniform probability
SLACKS = (0.03, 0.1, 0.25, 0.5)  # how far from indifferent, in prior standard deviations
SHORTFALL = 1.2  # how much worse a rare action tends to be, likewise
DECISIVE = 4.0  # the log Bayes factor needed


class Hypothesis(NamedTuple):
    """``operator @ rewards`` is ``target``, up to independent errors of ``variance``."""

    operator: Array  # [C, rows, cells]
    target: Array  # [C, rows]
    variance: Array

    def covariance(self, cell_variance: Array) -> Array:
        shared = self.operator * cell_variance[:, None, :] @ self.operator.mT
        return shared + self.variance[:, :, None] * np.eye(self.variance.shape[1])

    def surprise(self, rewards: Array) -> Array:
        """``[C, rows, draws]`` for rewards ``[draws, C, cells]``."""
        return self.target[:, :, None] - self.operator @ rewards.transpose(1, 2, 0)

    def log_density(self, mean: Array, cell_variance: Array) -> float:
        covariance, surprise = self.covariance(cell_variance), self.surprise(mean[None])
        return (
            -float(
                (surprise * np.linalg.solve(covariance, surprise)).sum()
                + np.linalg.slogdet(covariance)[1].sum()
            )
            / 2
        )


def _sharpened(logged: Array, rare: float) -> Array:
    """The logged policy without the exploration that its rare actions show."""
    unusual = logged < rare / logged.shape[2]
    floor = logged[unusual].mean() if unusual.any() else 0.0
    return normalize(np.where(unusual, 0, logged - floor))


def _advantages(beliefs: Array, policies: Sequence[Array]) -> Array:
    """The map from player 0's rewards to each player's Q-values less their mean under its policy."""
    first, second = (np.eye(p.shape[2]) - p[:, :, None, :] for p in policies)
    x0, x1 = (np.eye(size) for size in beliefs.shape[1:])
    ours = np.einsum("ux,cxy,cxpa,cyb->cupxyab", x0, normalize(beliefs), first, policies[1])
    theirs = np.einsum("uy,cyx,cypb,cxa->cupxyab", x1, normalize(beliefs.mT), -second, policies[0])
    return np.concatenate(
        [side.reshape(len(side), side.shape[1] * side.shape[2], -1) for side in (ours, theirs)],
        axis=1,
    )


def given_equilibrium(
    critic: RewardPosterior,
    rewards: Prediction,
    contexts: Array,
    beliefs: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array] | None:
    """The mean and errors of ``rewards`` given that the logged play is near equilibrium, if the log shows so."""
    counts, size, shape = critic.counts, len(contexts), rewards.mean.shape
    _, x0, x1, a0, a1 = counts.spec.shape
    if critic.model.noise.residual < 0.01 or counts.spec.cells * (x0 * a0 + x1 * a1) > MOST_ENTRIES:
        return None
    logged = [logged_policy(counts, seat)[contexts] for seat in (0, 1)]
    prior_variance = critic.model.noise.residual * critic.unit**2
    mean, trend, variance = (
        a.reshape(size, -1) for a in (rewards.mean, rewards.trend, rewards.residual_variance)
    )
    best, evidence = None, DECISIVE
    for rare in RARE:
        policies = [_sharpened(policy, rare) for policy in logged]
        operator = _advantages(beliefs, policies) * (-1 if critic.player else 1)
        unusual = np.concatenate([policy.reshape(size, -1) == 0 for policy in policies], axis=1)
        scale = np.sqrt(prior_variance * (operator**2).sum(axis=2)) + 1e-6 * np.sqrt(prior_variance)
        for slack in SLACKS:
            guess = Hypothesis(
                operator, -SHORTFALL * scale * unusual, (scale * np.where(unusual, 1.0, slack)) ** 2
            )
            factor = guess.log_density(mean, variance) - guess.log_density(
                trend, np.full(mean.shape, prior_variance)
            )
            if factor > evidence:
                best, evidence = guess, factor
    if best is None:
        return None
    # Matheron's rule: each draw is moved as the mean is, towards its own noisy copy of the target.
    worlds = np.concatenate([mean[None], mean + rewards.errors.reshape(-1, *mean.shape)])
    surprise = best.surprise(worlds)
    surprise[:, :, 1:] += np.sqrt(best.variance)[:, :, None] * rng.standard_normal(
        surprise[:, :, 1:].shape
    )
    worlds += variance * (
        best.operator.mT @ np.linalg.solve(best.covariance(variance), surprise)
    ).transpose(2, 0, 1)
    return worlds[0].reshape(shape), (worlds[1:] - worlds[0]).reshape(-1, *shape)
