"""What a learner plays once the data have refuted every model of its class.

Neither method has a proved bound, and their constants are empirical.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, normalize
from pplearn.online.learners.base import OnlineLearner
from pplearn.online.learners.baselines import ArmStatistics
from pplearn.online.mdps.hybrid import HybridMdp
from pplearn.online.problems.base import Feedback
from pplearn.online.saddle.objectives import TINY
from pplearn.online.saddle.rounds import floored_softmax

BLENDED_MODELS = 24
"""The best-fitting models that the regression blends. A round's cost is cubic in their number."""
OWN_DEVIATION = 0.5
"""The prior deviation of an arm's own term, as a share of its range: any mean is plausible."""
PULLS_PER_ARM = 100
"""About how many pulls find an arm's own term, to a twentieth of its range."""
LEAST_GAME_RANGE = 0.05
"""An action's range counts as at least this share of the span, so no prior has zero variance."""

HEDGE_RATE = 8
"""The exponential weights' rate, times span × √T. It is empirical, and bolder than a worst-case
analysis allows."""
JEFFREYS_COUNT = 0.5
"""Jeffreys' pseudo-count, on each move that some law allows."""


class Fallback(OnlineLearner):
    """A method that records another learner's rounds, so that it can take over at any time.

    Args:
        learner: The learner whose problem, horizon and random generator it shares.
    """

    def __init__(self, learner: OnlineLearner) -> None:
        super().__init__(learner.problem, learner.rounds)
        self.rng = learner.rng

    @abstractmethod
    def record(self, context: int, arm: int, feedback: Feedback) -> None:
        """Keep the statistics of a round, whoever chose its arm. The arguments are ``learn``'s."""

    @abstractmethod
    def take_over(self, ranking: Array) -> None:
        """Prepare to choose from the next round on.

        Args:
            ranking: ``[L]``: the laws, from the best fit to the worst.
        """


class _ArmData(NamedTuple):
    """One context's regression, with a row for each arm and rewards as shares of the span."""

    class_means: Array  # [K]: the mean of the blended models' values
    features: Array  # [K, models]: each model's departure from that mean
    own_variances: Array  # [K]: the prior variance of the arm's own term
    excess: Array  # [K]: the mean reward seen, less the class's mean
    precisions: Array  # [K]: the precision of that excess


class RegressionThompson(Fallback):
    """Thompson sampling on a Gaussian regression, in which the class is only a prior.

    An arm's mean is a linear blend of the values of the models that fitted best, plus a term of its
    own. The blend carries what is learned between arms and contexts, and the own term lets any arm
    turn out best.
    """

    def __init__(self, learner: OnlineLearner) -> None:
        super().__init__(learner)
        problem = self.problem
        self._statistics = ArmStatistics(problem)
        # With more contexts than there is time to explore, the own terms shrink.
        explorable_contexts = max(1, self.rounds / (PULLS_PER_ARM * problem.stage().arms))
        self._own_deviation = OWN_DEVIATION * min(1, explorable_contexts / problem.contexts)
        # A game's rules bound each arm's rewards. Elsewhere only the refuted class did.
        self._least_range = LEAST_GAME_RANGE if problem.contexts > 1 else 1.0

    def record(self, context: int, arm: int, feedback: Feedback) -> None:
        self._statistics.add(context, arm, feedback.reward)

    def take_over(self, ranking: Array) -> None:
        self._models = ranking[:BLENDED_MODELS]
        prior = np.eye(len(self._models) + 1)
        self._moments = prior + sum(self._context_moments(seen) for seen in self._statistics)

    def _arm_data(self, context: int) -> _ArmData:
        stage = self.problem.stage(context)
        values = self._statistics.scaled(context, stage.values[self._models])
        class_means = values.mean(axis=0)
        features = (values - class_means).T / np.sqrt(len(values))

        pulls, sums, squares = self._statistics[context]
        means = sums / np.maximum(pulls, 1)
        mean_squares = squares / np.maximum(pulls, 1)
        ranges = np.maximum((stage.highs - stage.lows) / self.problem.span, self._least_range)
        # Rewards that lie beyond anything in the class widen what any arm may pay.
        ranges *= max(1, np.sqrt(mean_squares.max()))
        # The noise starts from one pull's worth of the largest variance that the range allows.
        scatter = np.maximum(squares - sums * means, 0)
        noise = (scatter + ranges**2 / 4) / (pulls + 1)
        own_variances = (self._own_deviation * ranges) ** 2
        return _ArmData(class_means, features, own_variances, means - class_means, pulls / noise)

    def _context_moments(self, context: int) -> Array:
        """The context's part of the blend's normal equations, whose target is the last column."""
        arms = self._arm_data(context)
        rows = np.column_stack([arms.features, arms.excess])
        weights = arms.precisions / (1 + arms.own_variances * arms.precisions)
        return rows.T * weights @ rows

    def pick(self, context: int) -> int:
        precision = self._moments[:-1, :-1]
        target = self._moments[:-1, -1]
        perturbation = np.linalg.cholesky(precision) @ self.rng.standard_normal(len(target))
        blend = np.linalg.solve(precision, target + perturbation)

        arms = self._arm_data(context)
        blended = arms.features @ blend
        variances = 1 / (1 / arms.own_variances + arms.precisions)
        own_means = variances * arms.precisions * (arms.excess - blended)
        own_terms = own_means + np.sqrt(variances) * self.rng.standard_normal(len(variances))
        return int((arms.class_means + blended + own_terms).argmax())

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        self._moments -= self._context_moments(context)
        self.record(context, arm, feedback)
        self._moments += self._context_moments(context)


class LinearHedge(Fallback):
    """For a hybrid MDP: exponential weights on each policy's estimated return so far.

    The transitions are drawn from their Dirichlet posterior. Each feature's weight is
    importance-weighted around its running mean, so that an adversary's switch is followed.
    """

    problem: HybridMdp

    def __init__(self, learner: OnlineLearner) -> None:
        super().__init__(learner)
        mdp = self.problem.mdp
        self._move_counts = np.zeros(mdp.transitions.shape)
        self._features = mdp.feature_table()
        self._feature_sizes = np.abs(self._features)
        self._mean_weights = np.full(mdp.dimension, self.problem.weights.mean())
        self._times_seen = np.ones(mdp.dimension)
        self._rate = HEDGE_RATE / (self.problem.span * np.sqrt(self.rounds))

    def _revealed(self, feedback: Feedback) -> tuple[Array, Array]:
        """How much of each feature was earned, and its weight's excess over the running mean."""
        mdp = self.problem.mdp
        moves = feedback.moves
        earned = self._feature_sizes[moves].sum(axis=0)
        signed_rewards = np.sign(mdp.amounts[moves]) * feedback.rewards
        paid = np.bincount(mdp.features[moves], signed_rewards, mdp.dimension)
        weights = paid / np.maximum(earned, TINY)
        return earned, np.where(earned > 0, weights - self._mean_weights, 0)

    def record(self, context: int, arm: int, feedback: Feedback) -> None:
        earned, excess = self._revealed(feedback)
        self._move_counts[feedback.moves] += 1
        self._times_seen += earned > 0
        self._mean_weights += excess / self._times_seen
        self.played += 1

    def take_over(self, ranking: Array) -> None:
        transitions = self.problem.transitions
        best_fit = transitions[ranking[0]]
        self._move_counts += best_fit + JEFFREYS_COUNT * transitions.any(axis=0)
        self._total_weights = self.played * self._mean_weights

    def pick(self, context: int) -> int:
        transitions = normalize(self.rng.standard_gamma(self._move_counts))
        visits = self.problem.mdp.occupancy(self.problem.tables, transitions)
        move_chances = visits[..., None] * transitions
        features = np.tensordot(move_chances, self._features, axes=transitions.ndim)
        chances = floored_softmax(self._rate * features @ self._total_weights)
        # A uniform share of 1/√T keeps every feature in sight.
        chances += (1 / len(chances) - chances) / np.sqrt(self.rounds)
        sizes = np.tensordot(move_chances, self._feature_sizes, axes=transitions.ndim)
        self._expected_earned = chances @ sizes
        return self.draw(chances)

    def learn(self, context: int, arm: int, feedback: Feedback) -> None:
        earned, excess = self._revealed(feedback)
        # The small addition bounds the importance weights, as implicit exploration does.
        expected = self._expected_earned + self._feature_sizes.max() / self.rounds
        self._total_weights += self._mean_weights + excess * earned / expected
        self.record(context, arm, feedback)


def make_fallback(learner: OnlineLearner) -> Fallback:
    """Build the fallback that suits a learner's problem.

    Args:
        learner: The learner that it may take over from.

    Returns:
        ``LinearHedge`` if an adversary sets the rewards, and otherwise ``RegressionThompson``.
    """
    if learner.problem.adversarial:
        return LinearHedge(learner)
    return RegressionThompson(learner)
