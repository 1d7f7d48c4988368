"""Structured bandits: a finite class of outcome distributions for each arm."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ppenvs.core.checks import Array, distribution, finite, whole_number
from ppenvs.core.sampling import Categorical
from pplearn.online.logs import count_cells, read_columns
from pplearn.online.problem import Feedback, Problem, Stage, Tally, World, partition

if TYPE_CHECKING:
    from pplearn.online.learner import Learner


class OneStep(Stage):
    """A stage in which an infoset predicts each arm's mean reward, so that both divergences are the same."""

    def predict(self, members: Array, span: float) -> None:
        """Derives the infosets' predictions from ``values``."""
        self._centre, self.span = self.values.mean(axis=0), span
        self._means = (self.values - self._centre) / span
        self._predictions = self._means[members[:, 0]]
        self.policies = self.values[members[:, 0]].argmax(axis=1)

    def divergence(self, kind: str, rho: Array) -> Array:
        mean = rho @ self._predictions
        return (self._means - mean) ** 2 + (rho @ self._predictions**2 - mean**2)

    def residuals(self, arm: int, feedback: Feedback) -> Array:
        return (
            self._predictions[:, arm, None, None]
            - (feedback.reward - self._centre[arm]) / self.span
        )


class Bandit(Problem, OneStep):
    def __init__(self, likelihood: Any, rewards: Any) -> None:
        self.likelihood = distribution("the likelihood", likelihood)
        shape, rewards = self.likelihood.shape, finite("the rewards", rewards)
        if len(shape) != 3 or rewards.shape not in (shape[2:], shape[1:]):
            raise ValueError(
                "expected a likelihood [models, arms, outcomes] and rewards [outcomes] or [arms, outcomes], "
                f"not shapes {shape} and {rewards.shape}"
            )
        self.rewards = np.broadcast_to(rewards, shape[1:]).copy()
        self.values = (self.likelihood * self.rewards).sum(axis=2)
        possible = np.where(self.likelihood.any(axis=0), self.rewards, np.nan)
        self.lows, self.highs = np.nanmin(possible, axis=1), np.nanmax(possible, axis=1)
        span = float(self.highs.max() - self.lows.min()) or float(np.ptp(rewards)) or 1.0
        self.members = partition((self.values - self.lows.min()) / span)[1]
        self.predict(self.members, span)

    def stage(self, context: int = 0) -> Stage:
        return self

    def feedback(self, arm: int, outcome: Any, rng: np.random.Generator) -> Feedback:
        outcome = int(outcome) if isinstance(outcome, bool | np.bool_) else outcome
        code = whole_number("the outcome", outcome, 0, self.rewards.shape[1] - 1)
        return Feedback(code, self.rewards.item(arm, code))

    def tallies(self, log: Any) -> Iterator[Tally]:
        arms, outcomes = self.rewards.shape
        columns = read_columns(log, {"arm": arms, "outcome": outcomes})
        for (arm, outcome), times in zip(*count_cells(columns, (arms, outcomes)), strict=True):
            yield Tally(arm, outcome, outcomes, self.likelihood[:, arm, outcome], times)

    def _table(self, truth: Any) -> Array:
        if np.ndim(truth) == 0:
            return self.likelihood[
                whole_number("the true model", truth, 0, len(self.likelihood) - 1)
            ]
        table = distribution("the truth", truth)
        if table.shape != self.rewards.shape:
            raise ValueError(
                f"the truth is a model's index or has shape {self.rewards.shape}, not {table.shape}"
            )
        return table

    def world(self, truth: Any, seed: int) -> World:
        table, rng = self._table(truth), np.random.default_rng([seed, 1])
        values, cumulative = (table * self.rewards).sum(axis=1), table.cumsum(axis=1)

        def play(learner: "Learner") -> Array:
            arm = learner.choose()
            outcome = int(cumulative[arm].searchsorted(rng.random() * cumulative[arm, -1], "right"))
            learner.observe(outcome)
            return values

        return play

    def sample_log(self, truth: Any, episodes: int, seed: int) -> Any:
        rng = np.random.default_rng([seed, 2])
        arms = rng.integers(len(self.rewards), size=episodes)
        return {
            "arm": arms,
            "outcome": Categorical(self._table(truth)).draw(rng.bit_generator, episodes, arms),
        }


def bandit(likelihood: Any, rewards: Any) -> Bandit:
    """A bandit whose truth is one of the models in ``likelihood[models, arms, outcomes]``.

    ``rewards`` is ``[outcomes]``, or ``[arms, outcomes]`` where the same outcome pays each arm differently.
    ``observe`` takes the outcome's index. A log has the columns ``arm`` and ``outcome``.
    """
    return Bandit(likelihood, rewards)
