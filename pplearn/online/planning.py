"""Policies, paths and Q-functions of small MDPs. ``possible[H, S, A, S]`` marks the moves that some law allows."""

from itertools import product

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.episodic.mdp import Mdp

MOST_POLICIES = 128
MOST_PATHS = 4096


def _last_choices(mdp: Mdp) -> Array:
    return mdp.actions - 1 - mdp.choices[..., ::-1].argmax(axis=-1)


def all_policies(mdp: Mdp, possible: Array) -> Array | None:
    """Every deterministic policy ``[K, H, S]``, or None if there are too many.

    In a state that it cannot reach, a policy takes the last choice.
    """
    growing = [(_last_choices(mdp), np.array([mdp.start]))]
    for step in range(mdp.steps):
        grown = []
        for table, states in growing:
            for actions in product(*(np.flatnonzero(mdp.choices[step, state]) for state in states)):
                longer = table.copy()
                longer[step, states] = actions
                grown.append(
                    (longer, np.flatnonzero(possible[step, states, list(actions)].any(axis=0)))
                )
                if len(grown) > MOST_POLICIES:
                    return None
        growing = grown
    return np.array([table for table, _ in growing])


def canonical(mdp: Mdp, possible: Array, policies: Array) -> Array:
    """``policies[K, H, S]`` as ``all_policies`` lists them."""
    tables, states = policies.copy(), np.arange(mdp.states)
    reached = np.tile(states == mdp.start, (len(policies), 1))
    for step, usual in enumerate(_last_choices(mdp)):
        tables[:, step] = np.where(reached, policies[:, step], usual)
        reached = (reached[..., None] & possible[step, states, tables[:, step]]).any(axis=1)
    return tables


def paths(start: int, possible: Array, policy: Array) -> list[tuple[int, ...]]:
    """Each sequence of H + 1 states that ``policy[H, S]`` can visit."""
    found: list[tuple[int, ...]] = [(start,)]
    for moves, actions in zip(possible, policy, strict=True):
        onward = [
            np.flatnonzero(row[action]).tolist() for row, action in zip(moves, actions, strict=True)
        ]
        found = [(*path, state) for path in found for state in onward[path[-1]]]
        if len(found) > MOST_PATHS:
            raise TooLargeError(
                f"a policy has over {MOST_PATHS:,} trajectories; use fewer steps or states"
            )
    return found


def _backup(transitions: Array, gains: Array, step: int, values: Array) -> Array:
    return gains[:, step] + transitions[:, step] @ values[:, None]


def policy_q(transitions: Array, gains: Array, policy: Array) -> Array:
    """Under each law, ``policy``'s Q-function ``[L, H, S, A, J]`` for the mean ``gains`` of the same shape."""
    functions, values = np.zeros(gains.shape), np.zeros_like(gains[:, 0, :, 0])
    for step in reversed(range(len(policy))):
        functions[:, step] = _backup(transitions, gains, step, values)
        values = functions[:, step][:, np.arange(policy.shape[1]), policy[step]]
    return functions


def optimal_q(transitions: Array, gains: Array, choices: Array) -> tuple[Array, Array]:
    """Under each law, the optimal Q-function ``[L, H, S, A, 1]`` and its greedy policy ``[L, H, S]``."""
    functions, values = np.zeros(gains.shape), np.zeros_like(gains[:, 0, :, 0])
    for step in reversed(range(len(choices))):
        functions[:, step] = _backup(transitions, gains, step, values)
        values = np.where(choices[step, ..., None], functions[:, step], -np.inf).max(axis=2)
    return functions, np.where(choices, functions[..., 0], -np.inf).argmax(axis=-1)
