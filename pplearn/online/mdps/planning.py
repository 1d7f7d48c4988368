"""Policies, paths and Q-functions of small MDPs.

Shapes are written with L laws, H steps, S states, A actions, J reward features and K policies. A
policy is deterministic: a table ``[H, S]`` of actions.
"""

from itertools import product

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.episodic.mdp import Mdp
from pplearn.limits import MOST_MDP_POLICIES, MOST_TRAJECTORIES


def _last_choices(mdp: Mdp) -> Array:
    """``[H, S]``: the highest action that is a choice."""
    places_from_end = mdp.choices[..., ::-1].argmax(axis=-1)
    return mdp.actions - 1 - places_from_end


def all_policies(mdp: Mdp, possible: Array) -> Array | None:
    """List every policy. In a state that it cannot reach, a policy takes the last choice.

    Args:
        mdp: The rules, which give the choices and the start.
        possible: ``[H, S, A, S]``: marks the moves that some law allows.

    Returns:
        ``[K, H, S]``, or None if there are more than ``MOST_MDP_POLICIES``.
    """
    # Each policy that is fixed up to the current step, with the states that it can then be in.
    partial = [(_last_choices(mdp), np.array([mdp.start]))]
    for step in range(mdp.steps):
        extended = []
        for policy, states in partial:
            options = [np.flatnonzero(mdp.choices[step, state]) for state in states]
            for actions in product(*options):
                longer = policy.copy()
                longer[step, states] = actions
                reachable = possible[step, states, list(actions)].any(axis=0)
                extended.append((longer, np.flatnonzero(reachable)))
                if len(extended) > MOST_MDP_POLICIES:
                    return None
        partial = extended
    return np.array([policy for policy, _ in partial])


def canonical(mdp: Mdp, possible: Array, policies: Array) -> Array:
    """Write policies as ``all_policies`` lists them, so that those which act alike are equal.

    Args:
        mdp: The rules, which give the choices and the start.
        possible: ``[H, S, A, S]``: marks the moves that some law allows.
        policies: ``[K, H, S]``.

    Returns:
        ``[K, H, S]``, with the last choice in each state that a policy cannot reach.
    """
    tables = policies.copy()
    states = np.arange(mdp.states)
    reached = np.tile(states == mdp.start, (len(policies), 1))
    for step, last_choices in enumerate(_last_choices(mdp)):
        tables[:, step] = np.where(reached, policies[:, step], last_choices)
        successors = possible[step, states, tables[:, step]]
        reached = (reached[..., None] & successors).any(axis=1)
    return tables


def paths(start: int, possible: Array, policy: Array) -> list[tuple[int, ...]]:
    """List the sequences of states that a policy can visit.

    Args:
        start: The first state.
        possible: ``[H, S, A, S]``: marks the moves that some law allows.
        policy: ``[H, S]``.

    Returns:
        Sequences of H + 1 states.

    Raises:
        TooLargeError: If there are more than ``MOST_TRAJECTORIES``.
    """
    found: list[tuple[int, ...]] = [(start,)]
    for step, actions in enumerate(policy):
        longer = []
        for path in found:
            state = path[-1]
            successors = np.flatnonzero(possible[step, state, actions[state]])
            longer += [(*path, successor) for successor in successors.tolist()]
            if len(longer) > MOST_TRAJECTORIES:
                raise TooLargeError(
                    f"a policy has over {MOST_TRAJECTORIES:,} trajectories; "
                    "use fewer steps or states"
                )
        found = longer
    return found


def _backup(transitions: Array, mean_rewards: Array, step: int, next_values: Array) -> Array:
    """One step's Q-function ``[L, S, A, J]``, from the next step's values ``[L, S, J]``."""
    return mean_rewards[:, step] + transitions[:, step] @ next_values[:, None]


def policy_q(transitions: Array, mean_rewards: Array, policy: Array) -> Array:
    """Evaluate a policy under each law, by backward induction.

    Args:
        transitions: ``[L, H, S, A, S]``.
        mean_rewards: ``[L, H, S, A, J]``: what one step expects to earn of each feature.
        policy: ``[H, S]``.

    Returns:
        ``[L, H, S, A, J]``: the policy's Q-function for each feature.
    """
    laws, steps, states, _, features = mean_rewards.shape
    q_functions = np.zeros(mean_rewards.shape)
    values = np.zeros((laws, states, features))
    for step in reversed(range(steps)):
        q_step = _backup(transitions, mean_rewards, step, values)
        q_functions[:, step] = q_step
        values = q_step[:, np.arange(states), policy[step]]
    return q_functions


def optimal_q(transitions: Array, mean_rewards: Array, choices: Array) -> tuple[Array, Array]:
    """Solve the MDP under each law, by backward induction.

    Args:
        transitions: ``[L, H, S, A, S]``.
        mean_rewards: ``[L, H, S, A, 1]``: one step's expected reward.
        choices: ``[H, S, A]``: marks the actions to consider.

    Returns:
        The optimal Q-function ``[L, H, S, A, 1]``, and its greedy policy ``[L, H, S]``.
    """
    laws, steps, states, _, _ = mean_rewards.shape
    q_functions = np.zeros(mean_rewards.shape)
    values = np.zeros((laws, states, 1))
    for step in reversed(range(steps)):
        q_step = _backup(transitions, mean_rewards, step, values)
        q_functions[:, step] = q_step
        values = np.where(choices[step, ..., None], q_step, -np.inf).max(axis=2)
    greedy = np.where(choices, q_functions[..., 0], -np.inf).argmax(axis=-1)
    return q_functions, greedy
