"""The two simplest baselines: the action that was logged most, and the one that paid most."""

import numpy as np

from ppenvs.core.checks import Array, normalize
from pplearn.task import Learned, Task

TIE = 1e-12  # of the largest mean: a smaller difference comes from the order of the additions


def most_taken(visits: Array) -> Array:
    """Marks ``[C, X, A]`` of the actions with the most ``visits``, where there were any."""
    return (visits > 0) & (visits == visits.max(axis=-1, keepdims=True))


def best_paid(visits: Array, sums: Array) -> Array:
    """Marks ``[C, X, A]`` of the logged actions whose rewards, given as ``sums``, average most."""
    means = sums / np.maximum(visits, 1)
    best = np.where(visits > 0, means, -np.inf).max(axis=-1, keepdims=True)
    return (visits > 0) & (means >= best - TIE * np.abs(means).max())


def commonest(task: Task) -> Learned:
    """Play the action that was logged most often at each observation. It reads no reward.

    Args:
        task: A log of one move, and a seat.

    Returns:
        The policy, which is uniform among ties, and at an observation that was never logged.
    """
    visits = task.counts.total(task.spec.axes.policy(task.player))
    return Learned(normalize(1.0 * most_taken(visits)))


def greedy(task: Task) -> Learned:
    """Play the logged action with the highest mean reward at each observation.

    Args:
        task: A log of one move, and a seat.

    Returns:
        The policy, which is uniform among ties, and at an observation that was never logged.
    """
    counts, axes = task.counts, task.spec.axes.policy(task.player)
    sums = counts.total(axes, counts.visits * counts.mean(task.player))
    return Learned(normalize(1.0 * best_paid(counts.total(axes), sums)))
