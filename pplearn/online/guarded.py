"""Learners that rely on the class: their start from a log, and their way out when the class is wrong."""

import warnings
from abc import abstractmethod
from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from pplearn.online.evidence import Evidence
from pplearn.online.fallback import standby
from pplearn.online.learner import Learner
from pplearn.online.objectives import softmax
from pplearn.online.problem import Feedback, Problem, Tally


class MisspecifiedWarning(UserWarning):
    """The data contradict the model class, or the log that a learner started from."""


class GuardedLearner(Learner):
    """A subclass gives the published method as ``begin``, ``decide`` and ``update``, and calls ``start``.

    While some model fits, the guard changes nothing. Without ``guard`` the method goes on regardless.
    """

    def __init__(self, problem: Problem, rounds: int, seed: int | None, guard: bool) -> None:
        super().__init__(problem, rounds, seed)
        self.guard = guard
        self.evidence = Evidence(int(problem.laws.max()) + 1)
        self.kept = ~self.evidence.refuted
        """``[laws]``: those that the learner still considers."""
        self._standby = standby(self)

    @abstractmethod
    def begin(self, belief: Array) -> None:
        """Start afresh from a distribution over the laws, which is zero outside ``kept``."""

    @abstractmethod
    def decide(self, context: int) -> int: ...

    @abstractmethod
    def update(self, context: int, arm: int, feedback: Feedback) -> None: ...

    def start(self, log: Any) -> None:
        evidence = Evidence(len(self.kept))
        for tally in () if log is None else self.problem.tallies(log):
            evidence.add(tally)
        if not evidence.judge().all():
            self._narrow(evidence)
            return
        self._warn(
            "the log fits no model of the class, so it only leans the start towards the closest ones"
        )
        self.begin(0.9 * softmax(evidence.log_likelihood) + 0.1 / len(self.kept))

    def _narrow(self, evidence: Evidence) -> None:
        self.kept = ~evidence.refuted
        self.begin(softmax(np.where(self.kept, evidence.log_likelihood, -np.inf)) * self.kept)

    def pick(self, context: int) -> int:
        return (
            self._standby.pick(context)
            if self.guard and self.misspecified
            else self.decide(context)
        )

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        if self.guard and self.misspecified:
            self._standby.learn(context, arm, feedback)
            return
        self._standby.watch(context, arm, feedback)
        refuted = self._weigh(context, arm, feedback)
        if not self.guard or not refuted[self.kept].all():
            if feedback.outcome is not None:
                self.update(context, arm, feedback)
        elif refuted.all():
            self._standby.take_over(np.argsort(-self.evidence.log_likelihood, kind="stable"))
        else:
            self._narrow(self.evidence)
            self._warn(
                f"by round {self.played:,} the outcomes contradict the log, so the learner sets it aside"
            )
        if refuted.all() and not self.misspecified:
            self.misspecified = True
            self._warn(
                f"the truth is outside the model class: by round {self.played:,} the outcomes refute every model"
                + (", so the learner goes on without relying on it" if self.guard else "")
            )

    def _weigh(self, context: int, arm: int, feedback: Feedback) -> Array:
        stage = self.problem.stage(context)
        outcome, chances = stage.tally(arm, feedback)
        self.evidence.add(Tally((context, arm), outcome, stage.likelihood.shape[2], chances))
        if not self.problem.adversarial:
            self.evidence.bet((feedback.reward - stage.values[:, arm]) / self.problem.span)
        return self.evidence.judge()

    def _warn(self, message: str) -> None:
        warnings.warn(message, MisspecifiedWarning, stacklevel=4)


class Thompson(GuardedLearner):
    """Thompson sampling with the exact posterior over the class. It needs a stochastic problem."""

    def __init__(
        self,
        problem: Problem,
        rounds: int = 2000,
        seed: int | None = 0,
        *,
        log: Any = None,
        guard: bool = True,
    ) -> None:
        super().__init__(problem, rounds, seed, guard)
        require_stochastic(problem, "Thompson sampling")
        self.start(log)

    def begin(self, belief: Array) -> None:
        with np.errstate(divide="ignore"):
            self._log_prior = np.log(belief) - self.evidence.log_likelihood

    def decide(self, context: int) -> int:
        model = self.draw(softmax(self._log_prior + self.evidence.log_likelihood))
        return int(self.problem.stage(context).values[model].argmax())

    def update(self, context: int, arm: int, feedback: Feedback) -> None:
        """The guard's evidence already holds the likelihood."""


def require_stochastic(problem: Problem, method: str) -> None:
    if problem.adversarial:
        raise ValueError(f"{method} needs stochastic rewards; for a hybrid MDP use DigDec or EXP3")
