"""What every online learner shares: the ``choose`` and ``observe`` protocol."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, whole_number
from pplearn.online.problem import Feedback, Problem

OWN_STREAM = 2**31


class Learner(ABC):
    """Each round is ``choose`` and then ``observe``, or one ``play``.

    ``rounds`` is the horizon that the learner plans for; it can be played for longer.
    """

    def __init__(self, problem: Problem, rounds: int = 2000, seed: int | None = 0) -> None:
        if not isinstance(problem, Problem):
            raise ValueError(
                f"expected a problem, such as pplearn.online.bandit builds, not {type(problem).__name__}"
            )
        self.problem = problem
        self.rounds = whole_number("rounds", rounds, 1, 10**12)
        # Not default_rng(seed): a simulator with the same seed would draw each outcome with the arm's own number.
        self.rng = np.random.default_rng(
            None if seed is None else [whole_number("seed", seed, 0), OWN_STREAM]
        )
        self.played = 0
        """The rounds that have been observed."""
        self.context = self.arm = 0
        """The latest round's."""
        self.misspecified = False
        """Whether the outcomes have refuted every model of the class."""
        self._waiting = False

    def choose(self, observation: Any = None) -> int:
        """The index of the arm, action or policy to play. A game passes its environment's observation."""
        self.context = self.problem.context(observation)
        self.arm = self.pick(self.context)
        self._waiting = True
        return self.arm

    def observe(self, outcome: Any) -> None:
        """Learn from the last choice's result: a bandit's outcome index, a game's reward or an MDP's steps."""
        if not self._waiting:
            raise ValueError("there is no choice to observe the outcome of; call choose() first")
        feedback = self.problem.stage(self.context).feedback(self.arm, outcome, self.rng)
        self._waiting = False
        self.played += 1
        self.learn(self.context, self.arm, feedback)

    def play(self, env: Any) -> float:
        """One round in a Gymnasium environment, through ``reset`` and ``step``. Returns the reward."""
        return self.problem.play(self, env)

    @abstractmethod
    def pick(self, context: int) -> int: ...

    @abstractmethod
    def learn(self, context: int, arm: int, feedback: Feedback) -> None: ...

    def draw(self, weights: Array) -> int:
        cumulative = weights.cumsum()
        return int(cumulative.searchsorted(self.rng.random() * cumulative[-1], "right"))
