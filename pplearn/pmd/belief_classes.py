"""Beliefs by maximum likelihood, equation 9.

A class is a function of the task. It returns the fitted ``Beliefs``: a function from the codes of
some contexts to the distribution ``[n, X0, X1]`` of the types in each.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from ppenvs.core.checks import distribution, finite
from pplearn.models.beliefs import LogLinearBeliefs, TableBeliefs
from pplearn.models.interfaces import Beliefs
from pplearn.task import Task


def log_linear_beliefs(task: Task) -> Beliefs:
    """Fit a parametric model of correlated types whose distribution moves with the context.

    Args:
        task: The log.

    Returns:
        The fitted beliefs.
    """
    return LogLinearBeliefs(task.counts)


def empirical_beliefs(task: Task) -> Beliefs:
    """Take the types' frequencies, which are the likeliest of all beliefs (equation 6).

    Args:
        task: The log.

    Returns:
        The fitted beliefs, which are uniform in a context never logged.
    """
    return TableBeliefs(task.counts.total(task.spec.axes.state))


class FiniteBeliefs:
    """The likeliest of some candidate beliefs.

    Args:
        candidates: ``[K, C, X0, X1]``, each summing to 1 within every context.

    Raises:
        ValueError: If they have another shape, or are not probabilities.
    """

    def __init__(self, candidates: ArrayLike) -> None:
        tables = finite("the candidate beliefs", candidates)
        if tables.ndim != 4:
            raise ValueError(f"candidate beliefs have shape [K, C, X0, X1], not {tables.shape}")
        flat = tables.reshape(*tables.shape[:2], -1)
        self.candidates = distribution("each context's belief", flat).reshape(tables.shape)

    def __call__(self, task: Task) -> Beliefs:
        """Choose a candidate.

        Args:
            task: The log.

        Returns:
            The candidate under which the logged types are likeliest.

        Raises:
            ValueError: If the candidates do not fit the log's grids, or all rule the log out.
        """
        observed = task.counts.total(task.spec.axes.state)
        given = self.candidates.shape[1:]
        if given != observed.shape:
            raise ValueError(f"each candidate belief needs shape {observed.shape}, not {given}")
        likelihoods = np.array([xlogy(observed, each).sum() for each in self.candidates])
        if likelihoods.max() == -np.inf:
            raise ValueError("every candidate belief rules out some logged pair of types")
        return TableBeliefs(self.candidates[likelihoods.argmax()])
