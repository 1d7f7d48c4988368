"""Hybrid MDPs: the transitions are unknown and fixed, and an adversary sets the weights."""

from collections.abc import Hashable, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, TooLargeError, finite
from ppenvs.episodic.env import EpisodicEnv
from ppenvs.episodic.mdp import Mdp
from pplearn.limits import MOST_HYBRID_FEATURES, MOST_MDP_POLICIES
from pplearn.online.mdps.base import MdpProblem
from pplearn.online.mdps.planning import all_policies, policy_q
from pplearn.online.problems.base import (
    REWARD_TOLERANCE,
    Feedback,
    LogLike,
    Moves,
    Truth,
    group_equal,
    stack_groups,
)


class HybridMdp(MdpProblem):
    """The problem that ``hybrid_mdp`` builds.

    A model is a law with a corner of the box of weights. An infoset is a policy with its
    Q-function for each feature, so the adversary can change the weights and stay inside it.
    """

    adversarial = True

    def __init__(self, rules: Sequence[Mdp], weight_range: tuple[float, float]) -> None:
        super().__init__(rules)
        ends = finite("weight_range", weight_range)
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise ValueError(f"weight_range must be (low, high), not {weight_range!r}")
        self._low, self._high = ends
        tables = all_policies(self.mdp, self._possible)
        if tables is None or self.mdp.dimension > MOST_HYBRID_FEATURES:
            raise TooLargeError(
                f"a hybrid MDP has at most {MOST_MDP_POLICIES} policies and "
                f"{MOST_HYBRID_FEATURES} features; use fewer steps, or leave fewer choices"
            )
        self.tables = tables
        corners = np.array(list(product(ends, repeat=self.mdp.dimension)))
        self.weights = np.tile(corners, (len(rules), 1))
        self.laws = np.arange(len(rules)).repeat(len(corners))

        # Scaled by the largest weight, the features are in the units of the rewards.
        self._largest_weight = np.abs(ends).max()
        self._features = self.mdp.feature_table() * self._largest_weight
        mean_rewards = np.einsum("lhsat,hsatj->lhsaj", self.transitions, self._features)
        self.policies, q_functions, laws = self._list_infosets(mean_rewards)
        models = laws[..., None] * len(corners) + np.arange(len(corners))
        self.members = models.reshape(len(laws), -1)
        self._tabulate(mean_rewards, q_functions, self.tables[self.policies])

    def _list_infosets(self, mean_rewards: Array) -> tuple[Array, Array, Array]:
        """Each infoset's arm ``[Φ]``, Q-function ``[Φ, H, S, A, d]`` and laws ``[Φ, laws]``."""
        scale = np.abs(mean_rewards).max() or 1
        arms, q_functions, groups = [], [], []
        for arm, policy in enumerate(self.tables):
            q_by_law = policy_q(self.transitions, mean_rewards, policy)
            for laws in group_equal(q_by_law / scale):
                arms.append(arm)
                q_functions.append(q_by_law[laws[0]])
                groups.append(laws)
        return np.array(arms), np.array(q_functions), stack_groups(groups)

    def feedback(self, arm: int, outcome: ArrayLike, rng: np.random.Generator) -> Feedback:
        moves, rewards = self._read_episode(arm, outcome)
        rounded = self._round_to_corner(moves, rewards, rng)
        code = None
        if rounded is not None:
            code = self._trajectories.find(arm, moves, rounded, self._tolerance)
        return Feedback(code, float(rewards.sum()), moves, rewards)

    def _round_to_corner(
        self, moves: Moves, rewards: Array, rng: np.random.Generator
    ) -> Array | None:
        """The rewards with each weight rounded at random to an end of its range.

        That keeps their means, and makes them a model's. None if no weight in the range pays so.
        """
        amounts = self.mdp.amounts[moves]
        pays = amounts != 0
        weights = rewards / np.where(pays, amounts, 1)
        shares = (weights - self._low) / (self._high - self._low)
        out_of_range = np.abs(shares - 0.5) > 0.5 + REWARD_TOLERANCE
        if out_of_range[pays].any() or rewards[~pays].any():
            return None
        draws = rng.random(self.mdp.dimension)
        rounds_up = draws[self.mdp.features[moves]] < shares
        return amounts * np.where(rounds_up, self._high, self._low)

    def _earned(self, feedback: Feedback) -> Array:
        return self._features[feedback.moves]

    def _model_env(self, truth: Truth) -> EpisodicEnv:
        raise ValueError(
            "a hybrid MDP's truth is an episodic environment, which holds the reward schedule"
        )

    def predicted_part(self, arm: int, feedback: Feedback) -> tuple[Hashable, Array]:
        if feedback.outcome is None:
            return None, np.zeros(len(self.rules))
        path = feedback.moves.next_states.tobytes()
        return path, self.transitions[:, *feedback.moves].prod(axis=1)

    def logged_returns(self, log: LogLike) -> Array:
        moves, rewards = self._read_log(log)
        amounts = self.mdp.amounts[moves]
        features = self.mdp.features[moves]
        # Each feature's mean weight by least squares, or the middle of the range if it never paid.
        dimension = self.mdp.dimension
        products = np.bincount(features, rewards * amounts, dimension)
        squares = np.bincount(features, amounts * amounts, dimension)
        weights = np.full(dimension, (self._low + self._high) / 2)
        np.divide(products, squares, out=weights, where=squares > 0)
        episodes = (moves.steps == 0).sum()
        return episodes * self._bellman.start_values @ weights / self._largest_weight


def hybrid_mdp(rules: Sequence[Mdp], weight_range: tuple[float, float] = (0.0, 1.0)) -> HybridMdp:
    """Build the problem of an MDP whose weights an adversary picks anew in each episode.

    Only the rewards that were earned are seen. Episodes and logs are as in ``stochastic_mdp``.

    Args:
        rules: The candidates for the transitions, which may differ in nothing else.
        weight_range: The least and the greatest weight of any feature.

    Returns:
        The problem.

    Raises:
        ValueError: If the rules differ otherwise, the range is empty, or there are too many
            policies, features or trajectories to list.
    """
    return HybridMdp(rules, weight_range)
