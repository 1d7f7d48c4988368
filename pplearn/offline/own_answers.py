"""Reads what a user's learner returned: one seat's policy, or every seat's."""

from collections.abc import Mapping

import numpy as np

from ppenvs.policies.seating import POLICY_DIMENSIONS, is_policy


def one_policy(answer: object) -> object:
    """The policy of a result, and any other answer as it is."""
    return getattr(answer, "policy", answer)


def every_policy(answer: object, players: int) -> list[object] | None:
    """Each seat's policy, if the learner returned them all.

    Args:
        answer: It has them all if it is a list of policies or results, a dictionary of them by
            seat, a stack of tables, or a solution with ``policies``.
        players: The number of seats.

    Returns:
        The policies in the order of the seats, or None if the answer is one seat's.

    Raises:
        ValueError: If there are several policies, and not one for each seat.
    """
    if hasattr(answer, "policy"):
        return None
    answer = getattr(answer, "policies", answer)
    if isinstance(answer, Mapping):
        if set(answer) != set(range(players)):
            raise ValueError(
                f"a learner's dictionary needs the seats 0 to {players - 1} as its keys, "
                f"not {list(answer)}"
            )
        answer = [answer[seat] for seat in range(players)]
    if isinstance(answer, np.ndarray) and answer.ndim == POLICY_DIMENSIONS + 1:
        answer = list(answer)
    if not isinstance(answer, list | tuple):
        return None
    policies = list(map(one_policy, answer))
    if not all(map(is_policy, policies)):
        return None
    if len(policies) != players or any(policy is None for policy in policies):
        raise ValueError(
            f"a learner must return one policy, or one for each of the {players} seats, "
            f"and this one returned {sum(policy is not None for policy in policies)}"
        )
    return policies
