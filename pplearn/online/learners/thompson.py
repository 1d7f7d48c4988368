"""Thompson sampling over a finite class."""

import numpy as np

from ppenvs.core.checks import Array
from pplearn.online.learners.guarded import GuardedLearner
from pplearn.online.problems.base import Feedback, LogLike, Problem, require_stochastic
from pplearn.online.saddle.rounds import floored_softmax


class Thompson(GuardedLearner):
    """Draws a model from the exact posterior over the class, and plays its best arm.

    Args:
        problem: A stochastic problem.
        rounds: The horizon that the learner plans for, should it have to leave the class.
        seed: Fixes its draws.
        log: Earlier play, which narrows the class and sets the prior.
        guard: Whether to stop relying on the class if the outcomes refute every model.

    Raises:
        ValueError: If the problem is a hybrid MDP, or the log is not one of this problem.
    """

    def __init__(
        self,
        problem: Problem,
        rounds: int = 2000,
        seed: int | None = 0,
        *,
        log: "LogLike | None" = None,
        guard: bool = True,
    ) -> None:
        super().__init__(problem, rounds, seed, guard)
        require_stochastic(problem, "Thompson sampling")
        self.start(log)

    def begin(self, belief: Array) -> None:
        # The prior that gives this belief once the outcomes so far are counted.
        with np.errstate(divide="ignore"):
            self._log_prior = np.log(belief) - self.model_test.log_likelihood

    def _posterior(self) -> Array:
        return floored_softmax(self._log_prior + self.model_test.log_likelihood)

    def method_chances(self, context: int) -> Array:
        stage = self.problem.stage(context)
        return np.bincount(stage.values.argmax(axis=1), self._posterior(), stage.arms)

    def decide(self, context: int) -> int:
        model = self.draw(self._posterior())
        return int(self.problem.stage(context).values[model].argmax())

    def update(self, context: int, arm: int, feedback: Feedback) -> None:
        """Do nothing, since the guard's test already keeps the likelihood."""
