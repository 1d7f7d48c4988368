"""The outcomes of an MDP's policies: every trajectory, with its chance under each model."""

from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.episodic.mdp import Mdp
from pplearn.online.mdps.planning import paths
from pplearn.online.problems.base import Moves, stack_arms


class _PathOutcomes(NamedTuple):
    """The outcomes that share a path of states, which have consecutive indices."""

    first: int
    rewards: Array  # [outcomes, H]


def moves_along(policy: Array, states: Array) -> Moves:
    """Find the moves that a policy makes on a path.

    Args:
        policy: ``[H, S]``: the action in each step and state.
        states: ``[H + 1]``: the path.

    Returns:
        Its H moves.
    """
    steps = np.arange(len(policy))
    origins = states[:-1]
    return Moves(steps, origins, policy[steps, origins], states[1:])


class Trajectories:
    """Each policy's outcomes. An outcome is a path of states with the reward of each step.

    Args:
        mdp: The rules that all models share.
        transitions: ``[L, H, S, A, S]``: each law's.
        laws: ``[M]``: each model's law.
        weights: ``[M, d]``: each model's weights.
        policies: ``[K, H, S]``.

    Attributes:
        likelihood: ``[M, K, O]``: each outcome's chance.
        values: ``[M, K]``: each policy's expected return.
        lows: ``[K]``: each policy's least return.
        highs: ``[K]``: each policy's greatest return.

    Raises:
        TooLargeError: If a policy has too many trajectories, or the table would not fit in memory.
    """

    def __init__(
        self, mdp: Mdp, transitions: Array, laws: Array, weights: Array, policies: Array
    ) -> None:
        self._start = mdp.start
        self._by_path: list[dict[tuple[int, ...], _PathOutcomes]] = []
        possible = np.asarray(transitions.any(axis=0))
        likelihoods, values, lows, highs = [], [], [], []
        for policy in policies:
            by_path = {}
            chances: list[Array] = []
            returns = []
            for path in paths(mdp.start, possible, policy):
                moves = moves_along(policy, np.array(path))
                path_chances = transitions[:, *moves].prod(axis=1)[laws]
                # Adding zero turns -0.0 into 0.0, which would otherwise be another outcome.
                rewards = mdp.amounts[moves] * weights[:, mdp.features[moves]] + 0.0
                distinct, outcome_of_model = np.unique(rewards, axis=0, return_inverse=True)
                by_path[path] = _PathOutcomes(len(chances), distinct)
                for outcome in range(len(distinct)):
                    chances.append(path_chances * (outcome_of_model.ravel() == outcome))
                returns += distinct.sum(axis=1).tolist()
            # The float64 likelihood is held twice: by policy, and stacked.
            size = 16.0 * len(laws) * len(policies) * len(chances)
            require_memory(
                size, "this class's table of trajectories", "use fewer steps, states or models"
            )
            likelihood = np.transpose(chances)
            self._by_path.append(by_path)
            likelihoods.append(likelihood)
            values.append(likelihood @ np.array(returns))
            lows.append(min(returns))
            highs.append(max(returns))
        self.likelihood = stack_arms(likelihoods)
        self.values = np.transpose(values)
        self.lows = np.array(lows)
        self.highs = np.array(highs)

    def find(self, arm: int, moves: Moves, rewards: Array, tolerance: float) -> int | None:
        """Look up an episode.

        Args:
            arm: The policy that played it.
            moves: Its H moves.
            rewards: ``[H]``: their rewards.
            tolerance: How far each may be from a listed one.

        Returns:
            Its index on the outcome axis, or None if it is not listed.
        """
        path = (self._start, *moves.next_states.tolist())
        listed = self._by_path[arm].get(path)
        if listed is None:
            return None
        distances = np.abs(listed.rewards - rewards).max(axis=1)
        nearest = int(distances.argmin())
        return listed.first + nearest if distances[nearest] <= tolerance else None
