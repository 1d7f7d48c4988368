"""MDPs with unknown transitions and fixed weights."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite, whole_number
from ppenvs.episodic.env import EpisodicEnv
from ppenvs.episodic.mdp import Mdp
from ppenvs.episodic.schedules import FIXED_WEIGHTS, interpolate
from pplearn.online.mdps.base import MdpProblem
from pplearn.online.mdps.planning import all_policies, canonical, optimal_q
from pplearn.online.problems.base import Feedback, LogLike, OutcomeCount, Truth, group_equal


class StochasticMdp(MdpProblem):
    """The problem that ``stochastic_mdp`` builds.

    An infoset is an optimal Q-function, and its policy is greedy.
    """

    def __init__(self, rules: Sequence[Mdp], weights: ArrayLike | None) -> None:
        super().__init__(rules)
        mdp = self.mdp
        self.laws = np.arange(len(rules))
        if weights is None:
            weights = interpolate(FIXED_WEIGHTS, mdp.dimension)
        weights = finite("the weights", weights)
        shape = (len(rules), mdp.dimension)
        if weights.shape not in ((mdp.dimension,), shape):
            raise ValueError(
                f"expected {mdp.dimension} weights, or a row of them a model, not {weights.shape}"
            )
        self.weights = np.broadcast_to(weights, shape)

        weighted_rewards = self.transitions * mdp.amounts * self.weights[:, mdp.features]
        mean_rewards = weighted_rewards.sum(axis=-1, keepdims=True)  # the one feature is the reward
        q_functions, greedy = optimal_q(self.transitions, mean_rewards, mdp.choices)
        scale = np.abs(q_functions).max() or 1
        self.members = group_equal(q_functions * mdp.choices[..., None] / scale)
        representatives = self.members[:, 0]

        optimal = canonical(mdp, self._possible, greedy[representatives])
        tables = all_policies(mdp, self._possible)
        self.tables = np.unique(optimal, axis=0) if tables is None else tables
        is_arm = (optimal[:, None] == self.tables).all(axis=(-2, -1))
        self.policies = is_arm.argmax(axis=1)
        self._tabulate(mean_rewards, q_functions[representatives], greedy[representatives])

    def feedback(self, arm: int, outcome: ArrayLike, rng: np.random.Generator) -> Feedback:
        moves, rewards = self._read_episode(arm, outcome)
        code = self._trajectories.find(arm, moves, rewards, self._tolerance)
        return Feedback(code, float(rewards.sum()), moves, rewards)

    def _earned(self, feedback: Feedback) -> Array:
        return feedback.rewards[:, None]

    def _model_env(self, truth: Truth) -> EpisodicEnv:
        model = whole_number("the true model", truth, 0, len(self.rules) - 1)
        return EpisodicEnv(self.rules[model], self.weights[model])

    def count_outcomes(self, log: LogLike) -> Iterator[OutcomeCount]:
        yield from super().count_outcomes(log)
        # A move fixes its reward, so a model either explains every logged reward or is impossible.
        moves, rewards = self._read_log(log)
        payments = np.column_stack([self.mdp.features[moves], self.mdp.amounts[moves], rewards])
        explains = np.ones(len(self.rules), bool)
        for feature, amount, reward in np.unique(payments, axis=0):
            predicted = amount * self.weights[:, int(feature)]
            explains &= np.abs(predicted - reward) <= self._tolerance
            if not explains.any():
                break
        yield OutcomeCount("rewards", "as logged", 1, explains.astype(float))


def stochastic_mdp(rules: Sequence[Mdp], weights: ArrayLike | None = None) -> StochasticMdp:
    """Build the problem of an MDP that is one of a list, with fixed weights.

    A learner's ``observe`` takes an episode's rows of (state, action, reward, next state). A log
    has the columns ``step``, ``state``, ``action``, ``next_state`` and ``reward``.

    Args:
        rules: The models, which may differ only in their transitions.
        weights: The weights of the d reward features, ``[d]`` or ``[models, d]``. By default they
            are those of the environments' stochastic schedule.

    Returns:
        The problem.

    Raises:
        ValueError: If the rules differ otherwise, the weights have the wrong shape, or there are
            too many trajectories to list.
    """
    return StochasticMdp(rules, weights)
