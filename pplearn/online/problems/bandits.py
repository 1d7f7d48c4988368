"""Structured bandits: a finite class of outcome distributions for each arm."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, distribution, finite, whole_number
from ppenvs.core.sampling import Categorical
from pplearn.online.problems.base import (
    Chooser,
    Feedback,
    LogLike,
    OutcomeCount,
    Problem,
    SimulatedRound,
    Stage,
    Truth,
    group_equal,
)
from pplearn.online.problems.logs import count_cells, read_columns

# Joined to the seed, these give a simulation and a log draws of their own.
SIMULATION_STREAM = 1
LOG_STREAM = 2


class OneStepStage(Stage):
    """A stage in which an infoset predicts each arm's mean reward.

    Both divergences are then (predicted mean − true mean)², in shares of the span.

    Args:
        values: ``[M, K]``: each arm's expected reward.
        members: ``[Φ, n]``: each infoset's models, which have the same values.
        span: The width of the range of the rewards.
    """

    def __init__(self, values: Array, members: Array, span: float) -> None:
        self.values = values
        self.span = span
        representatives = members[:, 0]
        self.policies = values[representatives].argmax(axis=1)
        # Centring keeps the variance in ``divergence`` accurate when rewards are far from zero.
        self._centre = values.mean(axis=0)
        self._means = (values - self._centre) / span
        self._predictions = self._means[representatives]

    def divergence(self, kind: str, rho: Array) -> Array:
        mean = rho @ self._predictions
        variance = rho @ self._predictions**2 - mean**2
        return (self._means - mean) ** 2 + variance

    def residuals(self, arm: int, feedback: Feedback) -> Array:
        target = (feedback.reward - self._centre[arm]) / self.span
        return self._predictions[:, arm, None, None] - target


class Bandit(Problem, OneStepStage):
    """The problem that ``bandit`` builds. An infoset is a vector of the arms' mean rewards.

    Attributes:
        rewards: ``[K, O]``: what each outcome of each arm pays.
    """

    def __init__(self, likelihood: ArrayLike, rewards: ArrayLike) -> None:
        rewards = finite("the rewards", rewards)
        shape = finite("the likelihood", likelihood).shape
        if len(shape) != 3 or rewards.shape not in (shape[2:], shape[1:]):
            raise ValueError(
                "expected a likelihood [models, arms, outcomes] and rewards [outcomes] or "
                f"[arms, outcomes], not shapes {shape} and {rewards.shape}"
            )
        self.likelihood = distribution("the likelihood", likelihood)
        _, arms, outcomes = shape
        self.rewards = np.broadcast_to(rewards, (arms, outcomes)).copy()
        possible = np.where(self.likelihood.any(axis=0), self.rewards, np.nan)
        self.lows = np.nanmin(possible, axis=1)
        self.highs = np.nanmax(possible, axis=1)
        span = float(self.highs.max() - self.lows.min())
        if not span:
            span = float(np.ptp(rewards)) or 1.0
        values = (self.likelihood * self.rewards).sum(axis=2)
        self.members = group_equal((values - self.lows.min()) / span)
        super().__init__(values, self.members, span)

    def stage(self, context: int = 0) -> Stage:
        return self

    def feedback(self, arm: int, outcome: ArrayLike, rng: np.random.Generator) -> Feedback:
        if isinstance(outcome, bool | np.bool_):
            outcome = int(outcome)
        _, outcomes = self.rewards.shape
        code = whole_number("the outcome", outcome, 0, outcomes - 1)
        return Feedback(code, self.rewards.item(arm, code))

    def count_outcomes(self, log: LogLike) -> Iterator[OutcomeCount]:
        arms, outcomes = self.rewards.shape
        columns = read_columns(log, {"arm": arms, "outcome": outcomes})
        cells, counts = count_cells(columns, (arms, outcomes))
        for (arm, outcome), times in zip(cells, counts, strict=True):
            yield OutcomeCount(arm, outcome, outcomes, self.likelihood[:, arm, outcome], times)

    def _true_likelihood(self, truth: Truth) -> Array:
        """``[K, O]``, from a model's index or from such a table."""
        if np.asarray(truth).ndim == 0:
            model = whole_number("the true model", truth, 0, len(self.likelihood) - 1)
            return self.likelihood[model]
        table = distribution("the truth", truth)
        if table.shape != self.rewards.shape:
            raise ValueError(
                f"the truth is a model's index or has shape {self.rewards.shape}, not {table.shape}"
            )
        return table

    def simulate(self, truth: Truth, seed: int) -> SimulatedRound:
        likelihood = self._true_likelihood(truth)
        values = (likelihood * self.rewards).sum(axis=1)
        cumulative = likelihood.cumsum(axis=1)
        rng = np.random.default_rng([seed, SIMULATION_STREAM])

        def play_round(learner: Chooser) -> Array:
            arm = learner.choose()
            point = rng.random() * cumulative[arm, -1]
            learner.observe(int(cumulative[arm].searchsorted(point, "right")))
            return values

        return play_round

    def sample_log(self, truth: Truth, episodes: int, seed: int) -> LogLike:
        rng = np.random.default_rng([seed, LOG_STREAM])
        arms = rng.integers(self.arms, size=episodes)
        sampler = Categorical(self._true_likelihood(truth))
        return {"arm": arms, "outcome": sampler.draw(rng.bit_generator, episodes, arms)}


def bandit(likelihood: ArrayLike, rewards: ArrayLike) -> Bandit:
    """Build a bandit whose truth is one of a list of models.

    A learner's ``observe`` takes the outcome's index. A log has the columns ``arm`` and
    ``outcome``.

    Args:
        likelihood: ``[models, arms, outcomes]``: each outcome's chance.
        rewards: ``[outcomes]``, or ``[arms, outcomes]`` where an outcome pays each arm differently.

    Returns:
        The problem.

    Raises:
        ValueError: If the shapes disagree, or the chances are not probabilities.
    """
    return Bandit(likelihood, rewards)
