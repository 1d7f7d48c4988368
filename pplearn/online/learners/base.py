"""What every online learner shares: the ``choose`` and ``observe`` protocol."""

import copy
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, whole_number
from ppenvs.policies import Policy
from pplearn.limits import MOST_ONLINE_ROUNDS
from pplearn.online.problems.base import Feedback, Problem, require_problem

if TYPE_CHECKING:
    from gymnasium import Env

LEARNER_STREAM = 2**31
"""Joined to the seed. Otherwise a user's simulator with the same seed would draw each outcome
with the very number that drew the arm."""
ESTIMATING_DRAWS = 400
"""Choices from which a rule with no formula has its chances estimated, each to within 0.025."""


class OnlineLearner(ABC):
    """A learner whose round is ``choose`` and then ``observe``, or one ``play``.

    A subclass gives ``pick`` and ``learn``, and draws from ``rng``.

    Args:
        problem: The model class.
        rounds: The horizon T that the learner plans for. It can be played for longer.
        seed: Fixes its draws. None takes fresh entropy.

    Attributes:
        rng: The learner's random generator.
        played: The rounds that have been observed.
        context: The latest round's context.
        arm: The latest round's arm.
        misspecified: Whether the outcomes have refuted every model of the class.

    Raises:
        ValueError: If ``problem`` is not a ``Problem``, or a number is out of range.
    """

    def __init__(self, problem: Problem, rounds: int = 2000, seed: int | None = 0) -> None:
        require_problem(problem)
        self.problem = problem
        self.rounds = whole_number("rounds", rounds, 1, MOST_ONLINE_ROUNDS)
        entropy = None if seed is None else [whole_number("seed", seed, 0), LEARNER_STREAM]
        self.rng = np.random.default_rng(entropy)
        self.played = 0
        self.context = 0
        self.arm = 0
        self.misspecified = False
        self._awaiting_outcome = False

    def choose(self, observation: ArrayLike | None = None) -> int:
        """Decide what to play.

        Args:
            observation: In a game, what the environment's ``reset`` returned.

        Returns:
            The index of the arm, action or policy.

        Raises:
            ValueError: If the observation is not one of this problem's.
        """
        self.context = self.problem.context(observation)
        self.arm = self.pick(self.context)
        self._awaiting_outcome = True
        return self.arm

    def observe(self, outcome: ArrayLike) -> None:
        """Learn from the result of the last choice.

        Args:
            outcome: A bandit's outcome index, a game's reward, or an MDP's rows of (state, action,
                reward, next state).

        Raises:
            ValueError: If no choice awaits its result, or ``outcome`` is not of that form.
        """
        if not self._awaiting_outcome:
            raise ValueError("there is no choice to observe the outcome of; call choose() first")
        stage = self.problem.stage(self.context)
        feedback = stage.feedback(self.arm, outcome, self.rng)
        self._awaiting_outcome = False
        self.played += 1
        self.learn(self.context, self.arm, feedback)

    def play(self, env: "Env") -> float:
        """Play one whole round, through ``reset`` and ``step``.

        Args:
            env: A Gymnasium environment of the game or the MDP.

        Returns:
            The episode's reward.

        Raises:
            ValueError: For a bandit, which has no environment.
        """
        return self.problem.play(self, env)

    @property
    def policy(self) -> Policy:
        """How the learner would play its next round, as ``evaluate`` takes it.

        Reading it changes nothing that the learner goes on to do.

        Raises:
            ValueError: For a bandit, which is no game. ``chances`` gives its arms' chances.
            TooLargeError: If the game has too many contexts or histories to list.
        """
        return self.problem.as_policy(self.chances)

    def chances(self, context: int = 0) -> Array:
        """Say how the next choice would fall, and change nothing.

        A learner that has no formula for this estimates it from the choices of a copy.

        Args:
            context: The context's code.

        Returns:
            ``[K]``: each arm's chance.
        """
        twin = copy.deepcopy(self, {id(self.problem): self.problem})
        arms = [twin.pick(context) for _ in range(ESTIMATING_DRAWS)]
        return np.bincount(arms, minlength=self.problem.stage(context).arms) / len(arms)

    @abstractmethod
    def pick(self, context: int) -> int:
        """Apply the method's rule for choosing.

        Args:
            context: The context's code.

        Returns:
            The arm.
        """

    @abstractmethod
    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        """Apply the method's update.

        Args:
            context: The round's context.
            arm: The arm that was played.
            feedback: Its checked result.
        """

    def draw(self, weights: Array) -> int:
        """Draw an index at random.

        Args:
            weights: A vector in proportion to the chances.

        Returns:
            The index.
        """
        cumulative = weights.cumsum()
        point = self.rng.random() * cumulative[-1]
        return int(cumulative.searchsorted(point, "right"))
