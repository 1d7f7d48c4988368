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


class PrimalDual(NamedTuple):
    """A point of the linear program, or a direction.

    Attributes:
        policies: ``[C, N]``: both players' probabilities.
        slacks: ``[C, N]``: each action's slack in the rival's program. At the solution it is what
            the action loses against the best one.
    """

    policies: Array
    slacks: Array

    @property
    def complementarity(self) -> Array:
        """``[C]``: the gap that the point would have if its slacks were the true losses."""
        return np.vecdot(self.policies, self.slacks)


class NewtonSystem:
    """The system at one point, factored once for the predictor and the corrector.

    Scaling each variable by √(probability / slack), and centring the matrix within each
    observation, takes the simplex constraints out and leaves ``[[I, -B], [Bᵀ, I]]``. That needs
    only a Cholesky factor of I + BᵀB.

    Args:
        matrices: ``[C, rows, columns]``, whose rows maximise.
        point: Where to linearise.
        losses: ``[C, N]``: what each action loses there against the best one.
        groups: How the probabilities are grouped.
    """

    def __init__(
        self, matrices: Array, point: PrimalDual, losses: Array, groups: Groupings
    ) -> None:
        from scipy.linalg.lapack import dpotrf, dpotrs

        self._point = point
        self._losses = losses
        self._groups = groups
        self._substitute = dpotrs
        _, height, width = matrices.shape
        self._top, self._bottom = slice(height), slice(height, None)

        self._ratios = point.slacks / point.policies
        weights = 1 / (self._ratios + DAMPING)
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

    def direction(self, target: Array | float) -> PrimalDual:
        """Solves the system.

        Args:
            target: ``[C, N]``: the product of probability and slack to aim at, divided by the
                present probability.

        Returns:
            The change in the point that a full step makes.
        """
        observations = self._groups.observations
        residual = target - self._losses
        residual -= observations.pooled(self._shares * residual)
        residual *= self._scales

        top, bottom = residual[:, self._top], residual[:, self._bottom]
        bottom -= times(self._coupling.mT, top)
        lower, overwrite = 1, 1
        for factor, vector in zip(self._factors, bottom, strict=True):
            self._substitute(factor, vector, lower, overwrite)
        top += times(self._coupling, bottom)

        policies = self._scales * residual
        policies -= self._shares * observations.pooled(policies)
        slacks = target - self._point.slacks - self._ratios * policies
        return PrimalDual(policies, slacks)

    def step(self, direction: PrimalDual, fraction: Array | float) -> PrimalDual:
        """Moves along a direction, by at most a full step.

        Args:
            direction: What ``direction`` returned.
            fraction: ``[C, 1]``: how much of the way to the boundary the point may go.

        Returns:
            The new point.
        """
        point, seats = self._point, self._groups.seats
        policy_falls = seats.max(-direction.policies / point.policies)
        slack_falls = seats.max(-direction.slacks / point.slacks)
        # A player's policy and the rival's slacks belong to one program, and so share a length.
        falls = np.maximum(policy_falls, slack_falls[:, ::-1])
        lengths = 1 / np.maximum(falls / fraction, 1)
        policies = point.policies + seats.spread(lengths) * direction.policies
        slacks = point.slacks + seats.spread(lengths[:, ::-1]) * direction.slacks
        return PrimalDual(policies, slacks)
