"""The two simplest baselines: the action that was logged most, and the one that paid most."""

from collections.abc import Callable

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.data.counts import Counts
from pplearn.models.views import in_one_context
from pplearn.offline.features import need
from pplearn.offline.features.baselines import in_every_context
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


def _marked(task: Task, marks: Callable[[Counts], Array]) -> Learned:
    """The policy that is uniform over the marked actions. It pools contexts that are features."""
    if not need.for_counting(task):
        return Learned(normalize(1.0 * marks(task.counts)))
    return Learned(in_every_context(task, normalize(1.0 * marks(in_one_context(task.counts)))))


def commonest(task: Task) -> Learned:
    """Play the action that was logged most often at each observation. It reads no reward.

    Args:
        task: A log of one move, and a seat.

    Returns:
        The policy, which is uniform among ties, and at an observation that was never logged.
    """
    axes = task.spec.axes.policy(task.player)
    return _marked(task, lambda counts: most_taken(counts.total(axes)))


def greedy(task: Task) -> Learned:
    """Play the logged action with the highest mean reward at each observation.

    Args:
        task: A log of one move, and a seat.

    Returns:
        The policy, which is uniform among ties, and at an observation that was never logged.
    """
    axes = task.spec.axes.policy(task.player)

    def marks(counts: Counts) -> Array:
        sums = counts.total(axes, counts.visits * counts.mean(task.player))
        return best_paid(counts.total(axes), sums)

    return _marked(task, marks)
