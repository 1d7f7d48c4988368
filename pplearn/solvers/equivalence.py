"""Finds payoff-equivalent actions: those that always pay alike, such as all that a log lacks."""

import numpy as np

from ppenvs.core.checks import Array

ROUNDING = 2e-15
"""Differences below this share of the Q-values, ten roundings in float64, mean nothing."""


class EquivalentActions:
    """The classes of actions that pay alike against a random policy, and so against any.

    Args:
        q: The Q-values ``[C, X, A]`` against a random policy.

    Attributes:
        representatives: A mask ``[C, X, A]`` of one action in each class.
    """

    def __init__(self, q: Array) -> None:
        contexts, types, actions = q.shape
        row_starts = np.arange(0, q.size, actions).reshape(contexts, types, 1)
        order = (q.argsort(axis=-1) + row_starts).ravel()
        ranked = q.take(order).reshape(q.shape)
        noise = ROUNDING * np.abs(ranked).max(axis=-1, keepdims=True)
        opens_class = np.ones(q.shape, bool)
        opens_class[:, :, 1:] = np.diff(ranked, axis=-1) > noise

        self._classes = np.empty(q.size, int)
        self._classes[order] = opens_class.cumsum() - 1
        self.representatives = np.empty(q.shape, bool)
        self.representatives.put(order, opens_class)

    def averaged(self, values: Array) -> Array:
        """Spreads each class's total evenly over its actions.

        Args:
            values: ``[C, X, A]``, such as a policy.

        Returns:
            ``[C, X, A]``.
        """
        totals = np.bincount(self._classes, values.ravel())
        means = totals / np.bincount(self._classes)
        return means[self._classes].reshape(values.shape)
