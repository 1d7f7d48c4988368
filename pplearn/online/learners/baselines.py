"""Unstructured bandit algorithms, which know only the range of the rewards.

They do not read the model class, and they learn each context apart.
"""

import numpy as np

from ppenvs.core.checks import Array, normalize, number
from pplearn.online.learners.base import OnlineLearner
from pplearn.online.problems.base import Feedback, Problem
from pplearn.online.saddle.rounds import floored_softmax


class ArmStatistics(dict[int, Array]):
    """For each context, ``[3, K]``: each arm's pulls, its sum of rewards and its sum of squares.

    Args:
        problem: Gives the arms, and the scale of the rewards.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem

    def __missing__(self, context: int) -> Array:
        self[context] = np.zeros((3, self.problem.stage(context).arms))
        return self[context]

    def scaled(self, context: int, rewards: Array | float) -> Array:
        """Put rewards on the scale of these statistics.

        Args:
            context: The context that paid them.
            rewards: In the problem's units.

        Returns:
            Their excess over the context's least reward, as shares of the problem's span.
        """
        least = self.problem.stage(context).lows.min()
        return (rewards - least) / self.problem.span

    def add(self, context: int, arm: int, reward: float) -> None:
        """Count one pull.

        Args:
            context: The round's context.
            arm: The arm that was played.
            reward: What it paid, in the problem's units.
        """
        share = self.scaled(context, reward)
        self[context][:, arm] += (1, share, share**2)


class UCB1(OnlineLearner):
    """Upper confidence bounds (Auer, Cesa-Bianchi and Fischer, 2002).

    After one pull of each arm, it plays the highest mean plus √(2 log t / pulls).

    Args:
        problem: Gives the arms, and the range of the rewards.
        rounds: The horizon, which only a simulation reads.
        seed: Fixes the order of the first pulls.
    """

    def __init__(self, problem: Problem, rounds: int = 2000, seed: int | None = 0) -> None:
        super().__init__(problem, rounds, seed)
        self._statistics = ArmStatistics(problem)

    def pick(self, context: int) -> int:
        pulls, sums, _ = self._statistics[context]
        if not pulls.all():
            return self.draw((pulls == 0).astype(float))
        bonuses = np.sqrt(2 * np.log(pulls.sum()) / pulls)
        return int((sums / pulls + bonuses).argmax())

    def chances(self, context: int = 0) -> Array:
        pulls, _, _ = self._statistics[context]
        if not pulls.all():
            return normalize((pulls == 0).astype(float))
        return np.eye(1, len(pulls), self.pick(context))[0]

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        self._statistics.add(context, arm, feedback.reward)


class EXP3(OnlineLearner):
    """Exponential weights for exploration and exploitation, on importance-weighted losses.

    Args:
        problem: Gives the arms, and the range of the rewards.
        rounds: The horizon that the learner plans for.
        seed: Fixes its draws.
        rate: The learning rate for losses in [0, 1]. By default it is √(2 log K / (K T)), for K
            arms and T rounds in each context.
    """

    def __init__(
        self,
        problem: Problem,
        rounds: int = 2000,
        seed: int | None = 0,
        *,
        rate: float | None = None,
    ) -> None:
        super().__init__(problem, rounds, seed)
        self._arms = problem.stage().arms
        if rate is None:
            rounds_per_context = max(1, self.rounds / problem.contexts)
            self.rate = np.sqrt(2 * np.log(self._arms) / (self._arms * rounds_per_context))
        else:
            self.rate = number("rate", rate, 0, strict=True)
        self._scores: dict[int, Array] = {}

    def chances(self, context: int = 0) -> Array:
        if context not in self._scores:
            self._scores[context] = np.zeros(self._arms)
        return floored_softmax(self._scores[context])

    def pick(self, context: int) -> int:
        self._chances = self.chances(context)
        return self.draw(self._chances)

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        greatest = self.problem.stage(context).highs.max()
        loss = (greatest - feedback.reward) / self.problem.span
        self._scores[context][arm] -= self.rate * loss / self._chances[arm]
