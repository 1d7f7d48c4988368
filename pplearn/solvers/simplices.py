"""A policy as a flat vector in which each observation has its own number of actions."""

import numpy as np

from ppenvs.core.checks import Array

FEW_GROUPS = 24  # up to this many, a matrix product adds them up more quickly than a reduction


class Simplices:
    """Consecutive groups along the last axis of an array, one group for each observation."""

    def __init__(self, sizes: Array, dtype: type = np.float64) -> None:
        self.sizes = sizes
        self._starts = sizes.cumsum() - sizes
        self._members: Array | None = None
        if len(sizes) <= FEW_GROUPS:
            self._members = np.eye(len(sizes), dtype=dtype).repeat(sizes, axis=0)

    def max(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self._starts, axis=-1)

    def sum(self, values: Array) -> Array:
        return (
            np.add.reduceat(values, self._starts, axis=-1)
            if self._members is None
            else values @ self._members
        )

    def spread(self, values: Array) -> Array:
        """Each group's value at each of its places."""
        return values.repeat(self.sizes, axis=-1)

    def pooled(self, values: Array) -> Array:
        return self.spread(self.sum(values))

    def row_means(self, matrices: Array, weights: Array) -> Array:
        """Each row of ``matrices`` replaced by the mean, under ``weights``, of the rows in its group."""
        if self._members is None:
            means = np.add.reduceat(matrices * weights[:, :, None], self._starts, axis=1)
        else:
            means = (weights[:, None] * self._members.T) @ matrices
        return means.repeat(self.sizes, axis=1)

    def column_means(self, matrices: Array, weights: Array) -> Array:
        if self._members is None:
            return self.pooled(matrices * weights[:, None])
        return (matrices @ (weights[:, :, None] * self._members)) @ self._members.T
