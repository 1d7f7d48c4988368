"""What a learner plays once the data have refuted every model of its class."""

import numpy as np

from ppenvs.core.checks import Array
from pplearn.online.classless import EXP3, Totals
from pplearn.online.learner import Learner
from pplearn.online.problem import Feedback

MOST_MODELS = 24


class Regression(Learner):
    """Thompson sampling in which the class is only a prior.

    An arm's mean is a linear blend of the values of the ``models`` that fitted best, plus a term of its own.
    The blend carries what is learned between arms and contexts, and the own term lets any arm turn out best.
    """

    def __init__(self, learner: Learner, totals: Totals, models: Array) -> None:
        super().__init__(learner.problem, learner.rounds)
        self.rng, self._totals, self._models = learner.rng, totals, models
        # Finding an arm's own term takes about a hundred pulls. With many contexts there is no time for that.
        problem = self.problem
        affordable = self.rounds / (100 * len(problem.stage().lows))
        self._looseness = 0.5 * min(1, max(1, affordable) / problem.contexts)
        self._moments = np.eye(len(models) + 1)
        for context in list(totals):
            self._moments += self._share(context)

    def _fit(self, context: int) -> tuple[Array, Array, Array, Array, Array]:
        """For each arm: the class's mean, the blend's features, the own term's variance, and the mean and the
        precision of the rewards' excess over the class's mean."""
        stage = self.problem.stage(context)
        pulls, sums, squares = self._totals[context]
        values = self._totals.scaled(context, stage.values[self._models])
        centre, seen = values.mean(axis=0), sums / np.maximum(pulls, 1)
        width = np.maximum((stage.highs - stage.lows) / self.problem.span, 0.05)
        noise = (np.maximum(squares - sums * seen, 0) + width**2 / 4) / (pulls + 1)
        features = (values - centre).T / np.sqrt(len(values))
        return centre, features, (self._looseness * width) ** 2, seen - centre, pulls / noise

    def _share(self, context: int) -> Array:
        """The context's part of the normal equations, with the target as the last column."""
        _, features, own, excess, precision = self._fit(context)
        rows = np.column_stack([features, excess])
        return rows.T * (precision / (1 + own * precision)) @ rows

    def pick(self, context: int) -> int:
        matrix, target = self._moments[:-1, :-1], self._moments[:-1, -1]
        blend = np.linalg.solve(matrix, target + np.linalg.cholesky(matrix) @ self.rng.standard_normal(len(target)))
        centre, features, own, excess, precision = self._fit(context)
        shared, variance = features @ blend, 1 / (1 / own + precision)
        term = variance * precision * (excess - shared) + np.sqrt(variance) * self.rng.standard_normal(len(own))
        return int((centre + shared + term).argmax())

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        self._moments -= self._share(context)
        self._totals.add(context, arm, feedback.reward)
        self._moments += self._share(context)


def fallback(learner: Learner, totals: Totals, log_likelihood: Array) -> Learner:
    """The successor of ``learner``, whose rewards so far are ``totals``."""
    if not learner.problem.adversarial:
        return Regression(learner, totals, np.argsort(-log_likelihood, kind="stable")[:MOST_MODELS])
    successor = EXP3(learner.problem, learner.rounds)
    successor.rng = learner.rng
    successor.scores = {context: np.log1p(pulls) for context, (pulls, _, _) in totals.items()}
    return successor
