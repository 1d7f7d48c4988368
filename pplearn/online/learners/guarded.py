"""Learners that rely on the class: their start from a log, and their way out when it is wrong."""

from abc import abstractmethod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.warning import warn
from pplearn.online.learners.base import OnlineLearner
from pplearn.online.learners.fallback import make_fallback
from pplearn.online.learners.sequential_test import SequentialTest
from pplearn.online.problems.base import Feedback, LogLike, OutcomeCount, Problem
from pplearn.online.saddle.rounds import floored_softmax

UNIFORM_SHARE = 0.1
"""The start's weight on all laws alike when the log cannot be trusted. A misleading log then
costs at most log 10 more estimation error than a cold start."""


class MisspecifiedWarning(UserWarning):
    """The data contradict the model class, or a learner cannot trust its starting log."""


class GuardedLearner(OnlineLearner):
    """A published method, with a guard that tests the model class after every round.

    A subclass gives the method as ``begin``, ``decide`` and ``update``, and calls ``start`` once
    it is set up. While some model fits, the guard changes nothing.

    Args:
        problem: The model class.
        rounds: The horizon that the learner plans for.
        seed: Fixes its draws.
        guard: Whether to leave a class that is refuted. If not, the learner only warns.

    Attributes:
        model_test: The test of the laws against the outcomes of play.
        kept: ``[L]``: marks the laws that the learner still considers.
    """

    def __init__(self, problem: Problem, rounds: int, seed: int | None, guard: bool) -> None:
        super().__init__(problem, rounds, seed)
        self.guard = guard
        laws = int(problem.laws.max()) + 1
        self.model_test = SequentialTest(laws)
        self.kept: Array = np.ones(laws, bool)
        self._fallback = make_fallback(self)

    @abstractmethod
    def begin(self, belief: Array) -> None:
        """Start the method afresh.

        Args:
            belief: ``[L]``: a distribution over the laws, which is zero outside ``kept``.
        """

    @abstractmethod
    def decide(self, context: int) -> int:
        """Do the work of ``pick`` while the class stands."""

    @abstractmethod
    def update(self, context: int, arm: int, feedback: Feedback) -> None:
        """Do the work of ``learn`` while the class stands, on an outcome that it lists."""

    def start(self, log: "LogLike | None") -> None:
        """Begin from the laws that a log leaves standing, weighted by their likelihood.

        A log that fits no law, or that may misrepresent the truth, drops none.

        Args:
            log: Earlier play, or None to begin from all laws alike.

        Raises:
            ValueError: If it is not a log of this problem.
        """
        laws = len(self.kept)
        log_test = SequentialTest(laws)
        caveat = None
        if log is not None:
            caveat = self.problem.log_caveat(log)
            for count in self.problem.count_outcomes(log):
                log_test.add_outcomes(count)
        if log_test.check().all():
            caveat = "the log fits no model of the class"
        if caveat is None:
            self._begin_from_survivors(log_test)
            return
        self._warn(f"{caveat}, so it only leans the start towards the closest models")
        posterior = floored_softmax(log_test.log_likelihood)
        self.begin((1 - UNIFORM_SHARE) * posterior + UNIFORM_SHARE / laws)

    def _begin_from_survivors(self, test: SequentialTest) -> None:
        self.kept = ~test.refuted
        scores = np.where(self.kept, test.log_likelihood, -np.inf)
        self.begin(floored_softmax(scores) * self.kept)

    def pick(self, context: int) -> int:
        if self.guard and self.misspecified:
            return self._fallback.pick(context)
        return self.decide(context)

    def chances(self, context: int = 0) -> Array:
        if self.guard and self.misspecified:
            return self._fallback.chances(context)
        return self.method_chances(context)

    def method_chances(self, context: int) -> Array:
        """Do the work of ``chances`` while the class stands."""
        return super().chances(context)

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        if self.guard and self.misspecified:
            self._fallback.learn(context, arm, feedback)
            return
        self._fallback.record(context, arm, feedback)
        refuted = self._test_round(context, arm, feedback)
        class_refuted = refuted.all()
        if self.guard and class_refuted:
            ranking = np.argsort(-self.model_test.log_likelihood, kind="stable")
            self._fallback.take_over(ranking)
        elif self.guard and refuted[self.kept].all():
            self._begin_from_survivors(self.model_test)
            self._warn(
                f"by round {self.played:,} the outcomes contradict the log, "
                "so the learner sets it aside"
            )
        elif feedback.outcome is not None:
            self.update(context, arm, feedback)

        if class_refuted and not self.misspecified:
            self.misspecified = True
            sequel = ", so the learner goes on without relying on it" if self.guard else ""
            self._warn(
                f"the truth is outside the model class: by round {self.played:,} "
                f"the outcomes refute every model{sequel}"
            )

    def _test_round(self, context: int, arm: int, feedback: Feedback) -> Array:
        """Add a round to the test, and return ``[L]``: which laws are refuted."""
        stage = self.problem.stage(context)
        _, _, outcomes = stage.likelihood.shape
        outcome, chances = stage.predicted_part(arm, feedback)
        self.model_test.add_outcomes(OutcomeCount((context, arm), outcome, outcomes, chances))
        if not self.problem.adversarial:
            excess = feedback.reward - stage.values[:, arm]
            self.model_test.add_reward(excess / self.problem.span)
        return self.model_test.check()

    def _warn(self, message: str) -> None:
        warn(message, MisspecifiedWarning)
