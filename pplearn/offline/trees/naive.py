"""The two simplest baselines, for logs of several moves."""

from math import prod

import numpy as np

from pplearn.models.trees.visits import TreeLog
from pplearn.offline.naive import best_paid, most_taken
from pplearn.offline.trees.answers import answer
from pplearn.task import Learned, Task


def commonest(task: Task) -> Learned:
    """Play the action that was logged most often after the same history. It reads no reward.

    Args:
        task: A log of several moves, and a seat.

    Returns:
        The policy, which is uniform among ties, and after a history that was never logged.
    """
    log = TreeLog.of(task)
    marks = most_taken(log.choices[task.player])
    return answer(task, log.tree.decisions[task.player].policy(1.0 * marks))


def greedy(task: Task) -> Learned:
    """Play the logged action whose episodes, after the same history, had the highest mean total.

    Args:
        task: A log of several moves, and a seat.

    Returns:
        The policy, which is uniform among ties, and after a history that was never logged.
    """
    log, seat = TreeLog.of(task), task.player
    decisions = log.tree.decisions[seat]
    last_sequences = log.tree.sequences[seat][log.leaves]
    at_last = np.bincount(last_sequences, log.totals[seat], prod(decisions.shape))
    sums = decisions.action_values(at_last.reshape(decisions.shape), np.ones(decisions.shape))
    return answer(task, decisions.policy(1.0 * best_paid(log.choices[seat], sums)))
