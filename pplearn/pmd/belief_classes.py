"""Beliefs by maximum likelihood, equation 9.

A class is a function of the task. It returns the fitted beliefs: a function from the codes of some
contexts to the distribution ``[n, X0, X1]`` of the types in each.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import xlogy

from ppenvs.core.checks import Array, distribution, finite, normalize
from pplearn.models.beliefs import LogLinearBeliefs, count_states
from pplearn.task import Task

Belief = Callable[[Array], Array]


def log_linear_beliefs(task: Task) -> Belief:
    """A parametric model of correlated types whose distribution moves with the context."""
    return LogLinearBeliefs(task.spec, *count_states(task.counts))


def empirical_beliefs(task: Task) -> Belief:
    """Equation 6: the maximum over all beliefs."""
    observed = task.counts.total([0, 1, 2])
    return normalize(observed.reshape(len(observed), -1)).reshape(observed.shape).__getitem__


class FiniteBeliefs:
    """The likeliest of some candidates ``[K, C, X0, X1]``, each summing to 1 within every context."""

    def __init__(self, candidates: Any) -> None:
        tables = finite("the candidate beliefs", candidates)
        if tables.ndim != 4:
            raise ValueError(f"candidate beliefs have shape [K, C, X0, X1], not {tables.shape}")
        flat = tables.reshape(*tables.shape[:2], -1)
        self.candidates = distribution("each context's belief", flat).reshape(tables.shape)

    def __call__(self, task: Task) -> Belief:
        if self.candidates.shape[1:] != task.spec.shape[:3]:
            raise ValueError(
                f"each candidate belief needs shape {task.spec.shape[:3]}, not {self.candidates.shape[1:]}"
            )
        likelihoods = xlogy(task.counts.total([0, 1, 2]), self.candidates).sum(axis=(1, 2, 3))
        if likelihoods.max() == -np.inf:
            raise ValueError("every candidate belief rules out some logged pair of types")
        best: Array = self.candidates[likelihoods.argmax()]
        return best.__getitem__
