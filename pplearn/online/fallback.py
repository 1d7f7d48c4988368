"""What a learner plays once the data have refuted every model of its class. Neither method has a proved bound."""

from abc import abstractmethod

import numpy as np

from ppenvs.core.checks import Array, normalize
from pplearn.online.classless import Totals
from pplearn.online.learner import Learner
from pplearn.online.mdps import HybridMdp
from pplearn.online.objectives import softmax
from pplearn.online.problem import Feedback

MOST_MODELS = 24


class Standby(Learner):
    """Watches ``learner``'s rounds, so that it can take over with nothing forgotten."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner.problem, learner.rounds)
        self.rng = learner.rng

    @abstractmethod
    def watch(self, context: int, arm: int, feedback: Feedback) -> None: ...

    @abstractmethod
    def take_over(self, ranking: Array) -> None:
        """``ranking`` lists the laws from the best fit to the worst."""


class Regression(Standby):
    """Thompson sampling in which the class is only a prior.

    An arm's mean is a linear blend of the values of the models that fitted best, plus a term of its own.
    The blend carries what is learned between arms and contexts, and the own term lets any arm turn out best.
    """

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        problem = self.problem
        self._totals = Totals(problem)
        # Finding an arm's own term takes about a hundred pulls. With many contexts there is no time for that.
        affordable = self.rounds / (100 * len(problem.stage().lows))
        self._looseness = 0.5 * min(1, max(1, affordable) / problem.contexts)
        # A game's rules bound each arm's rewards. Elsewhere only the refuted class did.
        self._least_width = 0.05 if problem.contexts > 1 else 1.0

    def watch(self, context: int, arm: int, feedback: Feedback) -> None:
        self._totals.add(context, arm, feedback.reward)

    def take_over(self, ranking: Array) -> None:
        self._models = ranking[:MOST_MODELS]
        self._moments = np.eye(len(self._models) + 1) + sum(map(self._share, self._totals))

    def _fit(self, context: int) -> tuple[Array, Array, Array, Array, Array]:
        """For each arm: the class's mean, the blend's features, the own term's variance, and the mean and the
        precision of the rewards' excess over the class's mean."""
        stage = self.problem.stage(context)
        pulls, sums, squares = self._totals[context]
        values = self._totals.scaled(context, stage.values[self._models])
        centre, seen = values.mean(axis=0), sums / np.maximum(pulls, 1)
        width = np.maximum((stage.highs - stage.lows) / self.problem.span, self._least_width)
        # Rewards that lie beyond anything in the class widen what any arm may pay.
        width *= max(1, np.sqrt((squares / np.maximum(pulls, 1)).max()))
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
        blend = np.linalg.solve(
            matrix, target + np.linalg.cholesky(matrix) @ self.rng.standard_normal(len(target))
        )
        centre, features, own, excess, precision = self._fit(context)
        shared, variance = features @ blend, 1 / (1 / own + precision)
        term = variance * precision * (excess - shared) + np.sqrt(
            variance
        ) * self.rng.standard_normal(len(own))
        return int((centre + shared + term).argmax())

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        self._moments -= self._share(context)
        self.watch(context, arm, feedback)
        self._moments += self._share(context)


class LinearHedge(Standby):
    """For a hybrid MDP: exponential weights on each policy's estimated return so far.

    The transitions are drawn from their Dirichlet posterior. Each feature's weight is importance-weighted
    around its running mean, so that an adversary's switch is followed.
    """

    problem: HybridMdp

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        mdp = self.problem.mdp
        self._counts = np.zeros(mdp.transitions.shape)
        self._sizes = np.abs(mdp.feature_table())
        self._means, self._seen = (
            np.full(mdp.dimension, self.problem.weights.mean()),
            np.ones(mdp.dimension),
        )
        self._rate = 8 / (self.problem.span * np.sqrt(self.rounds))

    def _revealed(self, feedback: Feedback) -> tuple[Array, Array]:
        """How much of each feature the episode earned, and its weight's excess over the running mean."""
        mdp = self.problem.mdp
        earned = self._sizes[feedback.moves].sum(axis=0)
        signs = np.sign(mdp.amounts[feedback.moves])
        paid = np.bincount(mdp.features[feedback.moves], signs * feedback.rewards, mdp.dimension)
        return earned, np.where(earned > 0, paid / np.maximum(earned, 1e-300) - self._means, 0)

    def watch(self, context: int, arm: int, feedback: Feedback) -> None:
        earned, excess = self._revealed(feedback)
        self._counts[feedback.moves] += 1
        self._seen += earned > 0
        self._means += excess / self._seen
        self.played += 1

    def take_over(self, ranking: Array) -> None:
        transitions = self.problem.transitions
        self._counts += transitions[ranking[0]] + 0.5 * transitions.any(axis=0)
        self._totals = self.played * self._means

    def pick(self, context: int) -> int:
        mdp, drawn = self.problem.mdp, normalize(self.rng.standard_gamma(self._counts))
        moves = mdp.occupancy(self.problem.tables, drawn)[..., None] * drawn
        p = softmax(self._rate * np.tensordot(moves, mdp.feature_table(), 4) @ self._totals)
        p += (1 / len(p) - p) / np.sqrt(self.rounds)
        self._expected = p @ np.tensordot(moves, self._sizes, 4)
        return self.draw(p)

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        earned, excess = self._revealed(feedback)
        self._totals += self._means + excess * earned / (
            self._expected + self._sizes.max() / self.rounds
        )
        self.watch(context, arm, feedback)


def standby(learner: Learner) -> Standby:
    return LinearHedge(learner) if learner.problem.adversarial else Regression(learner)
