"""The minimax linear program, by Mehrotra's primal-dual interior-point method over a batch of matrices.

It converges to the centre of the optimal face, so equally good actions share the probability. Both players'
variables stand in one vector ``v``, and each observation may have its own number of actions.
"""

import numpy as np

from ppenvs.core.checks import Array

MOST_ITERATIONS = 100
PATIENCE = 4  # iterations without progress, once only rounding can be in the way
DAMPING = 1e-13  # a proximal term that keeps the Newton system solvable to the last digits


class Simplices:
    """Consecutive groups of coordinates, each of which sums to 1. Results are repeated over each group."""

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes
        self.starts = sizes.cumsum() - sizes
        self.members = np.eye(len(sizes)).repeat(sizes, axis=1)

    def sum(self, values: Array) -> Array:
        return (values @ self.members.T).repeat(self.sizes, axis=1)

    def max(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts, axis=1).repeat(self.sizes, axis=1)


def _times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[:, :, None])[:, :, 0]


class Newton:
    """The Newton system at one point, factored once for the predictor and the corrector.

    Scaling each variable by √(v / slack), and centring the matrix within each observation, takes the
    simplex constraints out and leaves ``[[I, -B], [Bᵀ, I]]``, which needs a Cholesky factor of I + BᵀB.
    """

    def __init__(self, matrices: Array, v: Array, slack: Array, loss: Array, groups: list[Simplices]) -> None:
        from scipy.linalg.lapack import dpotrf, dpotrs

        rows, columns, self.both = groups
        self.v, self.slack, self.loss, self.ratio = v, slack, loss, slack / v
        _, self.height, width = matrices.shape
        weight = 1 / (self.ratio + DAMPING)
        self.root, self.share = np.sqrt(weight), weight / self.both.sum(weight)
        top, bottom = slice(self.height), slice(self.height, None)
        b = ((self.share[:, None, top] * rows.members) @ matrices).repeat(rows.sizes, axis=1)
        np.subtract(matrices, b, out=b)
        b *= self.root[:, top, None]
        b -= (b @ (self.share[:, bottom, None] * columns.members.T)) @ columns.members
        b *= self.root[:, None, bottom]
        gram = b.mT @ b
        diagonal = gram.reshape(len(b), -1)[:, :: width + 1]
        diagonal *= 1 + 4e-15
        diagonal += 1
        self.b, self.factors, self._substitute = b, [dpotrf(matrix, 1, 0, 1)[0] for matrix in gram.mT], dpotrs

    def direction(self, target: Array | float) -> tuple[Array, Array, Array]:
        """The step that aims ``slack`` at ``target``, and the inverse of how far it may be followed."""
        right = target - self.loss
        right = self.root * (right - self.both.sum(self.share * right))
        top, bottom = right[:, : self.height], right[:, self.height :]
        bottom -= _times(self.b.mT, top)
        for factor, vector in zip(self.factors, bottom, strict=True):
            self._substitute(factor, vector, 1, 1)  # in place
        top += _times(self.b, bottom)
        dv = self.root * right
        dv -= self.share * self.both.sum(dv)
        ds = target - self.slack - self.ratio * dv
        return dv, ds, -np.minimum(dv / self.v, ds / self.slack).min(axis=1, keepdims=True)


def interior_point(matrices: Array, rows: Array, columns: Array, tolerances: Array) -> tuple[Array, Array]:
    """Flat policies for each of ``matrices``, whose rows maximise, each within its tolerance if it can be.

    ``rows`` and ``columns`` hold the number of actions at each of the two players' observations.
    """
    count, height, width = matrices.shape
    if width > height:
        return interior_point(-matrices.mT, columns, rows, tolerances)[::-1]
    groups = [Simplices(sizes) for sizes in (rows, columns, np.concatenate([rows, columns]))]
    both = groups[2]

    def losses(m: Array, v: Array) -> Array:
        gains = np.concatenate([_times(m, v[:, height:]), -_times(m.mT, v[:, :height])], axis=1)
        return both.max(gains) - gains

    scale = np.maximum(np.abs(matrices).max(axis=(1, 2)), 1e-300)
    m, tolerances = np.divide(matrices, scale[:, None, None], order="C"), np.minimum(tolerances, 1e9 * scale) / scale
    v = 1 / both.sum(np.ones((count, height + width)))
    loss = losses(m, v)
    slack = loss + 0.3 * loss.mean(axis=1, keepdims=True)
    best, least = v.copy(), np.full(count, np.inf)
    active, idle = np.arange(count), np.zeros(count, int)
    for _ in range(MOST_ITERATIONS):
        gap, aim, before = np.vecdot(v, loss), np.vecdot(v, slack), least[active]
        idle = np.where((gap < before / 2) | (aim > gap / 10), 0, idle + 1)
        better = gap < before
        best[active[better]], least[active[better]] = v[better], gap[better]
        going = (gap > tolerances) & (idle < PATIENCE) & (aim > 1e-20)
        if not going.any():
            break
        if not going.all():
            active, m, v, slack, loss, aim, idle, tolerances = (
                part[going] for part in (active, m, v, slack, loss, aim, idle, tolerances)
            )
        newton = Newton(m, v, slack, loss, groups)
        dv, ds, reach = newton.direction(0.0)
        blocked = 1 - 1 / np.maximum(reach, 1)
        centre = np.maximum(blocked**3, 1e-6) * aim[:, None] / (height + width)
        dv, ds, reach = newton.direction((centre - dv * ds) / v)
        step = 1 / np.maximum(reach / np.minimum(1 - blocked / 10, 0.9995), 1)
        v, slack = v + step * dv, slack + step * ds
        v /= both.sum(v)
        loss = losses(m, v)
    return best[:, :height], best[:, height:]
