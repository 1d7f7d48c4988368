"""Finds the actions that always pay alike, such as those that a log never shows."""

import numpy as np

from ppenvs.core.checks import Array

ROUNDING = 2e-15  # differences below this share of the Q-values mean nothing in float64


class Twins:
    """Classes of actions with equal Q-values ``q`` against a random policy, and so against any."""

    def __init__(self, q: Array) -> None:
        order = (
            q.argsort(axis=2) + np.arange(0, q.size, q.shape[2]).reshape(*q.shape[:2], 1)
        ).ravel()
        ranked = q.take(order).reshape(q.shape)
        leads = np.ones(q.shape, bool)
        leads[:, :, 1:] = np.diff(ranked, axis=2) > ROUNDING * np.abs(ranked).max(
            axis=2, keepdims=True
        )
        self._classes = np.empty(q.size, int)
        self._classes[order] = leads.cumsum() - 1
        self.distinct = np.empty(q.shape, bool)
        """One action of each class."""
        self.distinct.put(order, leads)

    def shared(self, policy: Array) -> Array:
        """``policy`` with each class's probability spread evenly over it."""
        means = np.bincount(self._classes, policy.ravel()) / np.bincount(self._classes)
        return means[self._classes].reshape(policy.shape)
