"""One Newton system of the interior-point method, for a batch of matrix games.

Both players' flat policies stand in one vector of ``N = rows + columns`` probabilities.
"""

from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from pplearn.solvers.simplices import FlatSimplices

DAMPING = 1e-13
"""A proximal term that keeps the system solvable to the last digits."""
JITTER = 4e-15
"""Raises the diagonal by more than its rounding, so that a Cholesky factor always exists."""


def times(matrices: Array, vectors: Array) -> Array:
    """The products ``[C, rows]`` of ``matrices`` ``[C, rows, n]`` and ``vectors`` ``[C, n]``."""
    return (matrices @ vectors[:, :, None])[:, :, 0]


class Groupings(NamedTuple):
    """The ways in which the probabilities are grouped.

    Attributes:
        rows: Player 0's actions, by observation.
        columns: Player 1's actions, by observation.
        observations: All ``N``, by observation.
        seats: All ``N``, by player.
    """

    rows: FlatSimplices
    columns: FlatSimplices
    observations: FlatSimplices
    seats: FlatSimplices

    @classmethod
    def from_sizes(cls, rows: Array, columns: Array) -> "Groupings":
        """From the number of actions at each of player 0's observations, and of player 1's."""
        observations = np.concatenate([rows, columns])
        seats = np.array([rows.sum(), columns.sum()])
        return cls(*map(FlatSimplices, (rows, columns, observations, seats)))


class NewtonSystem:
    """The system at one point, factored once for the predictor and the corrector.

    Scaling each variable by √(probability / slack), and centring the matrix within each
    observation, takes the simplex constraints out and leaves ``[[I, -B], [Bᵀ, I]]``. That needs
    only a Cholesky factor of I + BᵀB.

    Args:
        matrices: ``[C, rows, columns]``, whose rows maximise.
        ratios: ``[C, N]``: each action's slack over its probability.
        groups: How the probabilities are grouped.
    """

    def __init__(self, matrices: Array, ratios: Array, groups: Groupings) -> None:
        from scipy.linalg.lapack import dpotrf, dpotrs

        self._groups = groups
        self._substitute = dpotrs
        _, height, width = matrices.shape
        self._top, self._bottom = slice(height), slice(height, None)

        weights = 1 / (ratios + DAMPING)
        self._scales = np.sqrt(weights)
        self._shares = weights / groups.observations.pooled(weights)
        self._coupling = self._centred_and_scaled(matrices)

        gram = self._coupling.mT @ self._coupling
        diagonal = gram.reshape(len(gram), -1)[:, :: width + 1]
        diagonal *= 1 + JITTER
        diagonal += 1
        # The transposes are in Fortran's order, which LAPACK factors in place. Its flags go by
        # position because keywords cost as much as a small factor does.
        lower, clean, overwrite = 1, 0, 1
        self._factors = [dpotrf(matrix, lower, clean, overwrite)[0] for matrix in gram.mT]

    def _centred_and_scaled(self, matrices: Array) -> Array:
        """The matrices B."""
        top, bottom = self._top, self._bottom
        coupling = self._groups.rows.row_means(matrices, self._shares[:, top])
        np.subtract(matrices, coupling, out=coupling)
        coupling *= self._scales[:, top, None]
        coupling -= self._groups.columns.column_means(coupling, self._shares[:, bottom])
        coupling *= self._scales[:, None, bottom]
        return coupling

    def solve(self, residual: Array) -> Array:
        """The change ``[C, N]`` in the probabilities for this ``residual`` ``[C, N]``."""
        observations = self._groups.observations
        scaled = self._scales * (residual - observations.pooled(self._shares * residual))

        top, bottom = scaled[:, self._top], scaled[:, self._bottom]
        bottom -= times(self._coupling.mT, top)
        lower, overwrite = 1, 1
        for factor, vector in zip(self._factors, bottom, strict=True):
            self._substitute(factor, vector, lower, overwrite)
        top += times(self._coupling, bottom)

        change = self._scales * scaled
        change -= self._shares * observations.pooled(change)
        return change
