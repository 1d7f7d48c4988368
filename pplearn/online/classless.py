"""Baselines that know the range of the rewards and nothing else of the class. Each context is learned apart."""

import numpy as np

from ppenvs.core.checks import Array, number
from pplearn.online.learner import Learner
from pplearn.online.objectives import softmax
from pplearn.online.problem import Feedback, Problem


class Totals(dict[int, Array]):
    """For each context, ``[3, K]``: each arm's pulls, and the sums of its rewards and of their squares.

    Rewards are shares of the problem's span, above the least that the context pays.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem

    def __missing__(self, context: int) -> Array:
        return self.setdefault(context, np.zeros((3, len(self.problem.stage(context).lows))))

    def scaled(self, context: int, rewards: Array | float) -> Array:
        return (rewards - self.problem.stage(context).lows.min()) / self.problem.span

    def add(self, context: int, arm: int, reward: float) -> None:
        share = self.scaled(context, reward)
        self[context][:, arm] += 1, share, share**2


class UCB1(Learner):
    """Auer, Cesa-Bianchi and Fischer (2002): the highest mean plus sqrt(2 log t / pulls)."""

    def __init__(self, problem: Problem, rounds: int = 2000, seed: int | None = 0) -> None:
        super().__init__(problem, rounds, seed)
        self._totals = Totals(problem)

    def pick(self, context: int) -> int:
        pulls, sums, _ = self._totals[context]
        if not pulls.all():
            return self.draw(1.0 * (pulls == 0))
        return int((sums / pulls + np.sqrt(2 * np.log(pulls.sum()) / pulls)).argmax())

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        self._totals.add(context, arm, feedback.reward)


class EXP3(Learner):
    """Exponential weights on importance-weighted losses. ``rate`` defaults to sqrt(2 log K / (K T))."""

    def __init__(
        self,
        problem: Problem,
        rounds: int = 2000,
        seed: int | None = 0,
        *,
        rate: float | None = None,
    ) -> None:
        super().__init__(problem, rounds, seed)
        arms = len(problem.stage().lows)
        textbook = np.sqrt(2 * np.log(arms) / (arms * max(1, self.rounds / problem.contexts)))
        self.rate = textbook if rate is None else number("rate", rate, 0, strict=True)
        self._scores: dict[int, Array] = {}

    def pick(self, context: int) -> int:
        self._p = softmax(
            self._scores.setdefault(context, np.zeros(len(self.problem.stage(context).lows)))
        )
        return self.draw(self._p)

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        loss = (self.problem.stage(context).highs.max() - feedback.reward) / self.problem.span
        self._scores[context][arm] -= self.rate * loss / self._p[arm]
