"""The minimax linear program, by Mehrotra's primal-dual interior-point method over a batch of matrices.

It converges to the centre of the optimal face, so equally good actions share the probability. Both players'
variables stand in one vector ``v``, and each observation may have its own number of actions.
"""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from ppenvs.core.checks import Array, fits_in_memory
from pplearn.solvers.simplices import Simplices
from pplearn.solvers.threads import one_blas_thread

MOST_ITERATIONS = 100
PATIENCE = 4  # iterations without progress, once only rounding can be in the way
THREADED_FROM = 1000  # actions; below this, waking BLAS's threads costs more than they save
DAMPING = 1e-13  # a proximal term that keeps the Newton system solvable to the last digits


def seconds(count: int, height: int, width: int) -> float:
    """Roughly how long ``interior_point`` takes on one core. Only ratios of such figures matter."""
    small, large = sorted((height, width))
    return 14 * (
        1e-4 + count * (small**2 * (large + small / 3) / 4e10 + small * large * 5e-9 + 8e-6)
    )


def fits(height: int, width: int) -> bool:
    """Whether there is room to solve one matrix of this size."""
    return fits_in_memory(56.0 * height * width)


def _times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[:, :, None])[:, :, 0]


class Newton:
    """The Newton system at one point, factored once for the predictor and the corrector.

    Scaling each variable by √(v / slack), and centring the matrix within each observation, takes the
    simplex constraints out and leaves ``[[I, -B], [Bᵀ, I]]``, which needs a Cholesky factor of I + BᵀB.
    """

    def __init__(
        self, matrices: Array, v: Array, slack: Array, loss: Array, groups: list[Simplices]
    ) -> None:
        from scipy.linalg.lapack import dpotrf, dpotrs

        rows, columns, self.both, self.seats = groups
        self.v, self.slack, self.loss, self.ratio = v, slack, loss, slack / v
        _, self.height, width = matrices.shape
        weight = 1 / (self.ratio + DAMPING)
        self.root, self.share = np.sqrt(weight), weight / self.both.pooled(weight)
        top, bottom = slice(self.height), slice(self.height, None)
        b = rows.row_means(matrices, self.share[:, top])
        np.subtract(matrices, b, out=b)
        b *= self.root[:, top, None]
        b -= columns.column_means(b, self.share[:, bottom])
        b *= self.root[:, None, bottom]
        gram = b.mT @ b
        diagonal = gram.reshape(len(b), -1)[:, :: width + 1]
        diagonal *= 1 + 4e-15
        diagonal += 1
        self.b, self.factors, self._substitute = (
            b,
            [dpotrf(matrix, 1, 0, 1)[0] for matrix in gram.mT],
            dpotrs,
        )

    def step(
        self, target: Array | float, fraction: Array | float
    ) -> tuple[Array, Array, Array, Array]:
        """The direction that aims ``slack`` at ``target``, and the point ``fraction`` of the way to the boundary."""
        right = target - self.loss
        right = self.root * (right - self.both.pooled(self.share * right))
        top, bottom = right[:, : self.height], right[:, self.height :]
        bottom -= _times(self.b.mT, top)
        for factor, vector in zip(self.factors, bottom, strict=True):
            self._substitute(factor, vector, 1, 1)  # in place
        top += _times(self.b, bottom)
        dv = self.root * right
        dv -= self.share * self.both.pooled(dv)
        ds = target - self.slack - self.ratio * dv
        # A player's policy and the rival's slack belong to one program, and so share a step length.
        falls = np.maximum(self.seats.max(-dv / self.v), self.seats.max(-ds / self.slack)[:, ::-1])
        lengths = 1 / np.maximum(falls / fraction, 1)
        return (
            dv,
            ds,
            self.v + self.seats.spread(lengths) * dv,
            self.slack + self.seats.spread(lengths[:, ::-1]) * ds,
        )


def interior_point(
    matrices: Array, sizes: Sequence[Array], tolerances: Array, guess: Sequence[Array]
) -> list[Array]:
    """Flat policies for each of ``matrices``, whose rows maximise, each within its tolerance if it can be.

    ``sizes`` holds the number of actions at each of the two players' observations. A ``guess`` at the flat
    policies, unless it is empty, saves iterations.
    """
    _, height, width = matrices.shape
    if width > height:
        return interior_point(-matrices.mT, sizes[::-1], tolerances, guess[::-1])[::-1]
    with one_blas_thread() if width < THREADED_FROM else nullcontext():
        return np.hsplit(_follow_path(matrices, sizes, tolerances, guess), [height])


def _follow_path(
    matrices: Array, sizes: Sequence[Array], tolerances: Array, guess: Sequence[Array]
) -> Array:
    count, height, width = matrices.shape
    groups = [
        Simplices(each) for each in (*sizes, np.concatenate(sizes), np.array([height, width]))
    ]
    both = groups[2]

    def losses(m: Array, v: Array) -> Array:
        gains = np.concatenate([_times(m, v[:, height:]), -_times(m.mT, v[:, :height])], axis=1)
        return both.spread(both.max(gains)) - gains

    scale = np.maximum(np.abs(matrices).max(axis=(1, 2)), 1e-300)
    m, tolerances = (
        np.divide(matrices, scale[:, None, None], order="C"),
        np.minimum(tolerances, 1e9 * scale) / scale,
    )
    v = 1 / both.pooled(np.ones((count, height + width)))
    loss = losses(m, v)
    best, least = v.copy(), np.vecdot(v, loss)
    if guess:  # start near it: the better it is, the less of the uniform policy is mixed in
        best = np.concatenate(guess, axis=1) + 1e-30
        best /= both.pooled(best)
        uniform_gap, least = least, np.vecdot(best, losses(m, best))
        v = best + np.clip(0.5 * (least / (uniform_gap + 1e-300)) ** 0.75, 1e-6, 1)[:, None] * (
            v - best
        )
        loss = losses(m, v)
    slack = loss + 0.3 * np.vecdot(v, loss)[:, None] / (height + width) / v
    active, idle = np.arange(count), np.zeros(count, int)
    for _ in range(MOST_ITERATIONS):
        gap, aim, before = np.vecdot(v, loss), np.vecdot(v, slack), least[active]
        idle = np.where((gap < before / 2) | (aim > gap / 10), 0, idle + 1)
        better = gap < before
        best[active[better]], least[active[better]] = v[better], gap[better]
        going = (least > tolerances)[active] & (idle < PATIENCE) & (aim > 1e-20)
        if not going.any():
            break
        if not going.all():
            active, m, v, slack, loss, aim, idle = (
                part[going] for part in (active, m, v, slack, loss, aim, idle)
            )
        newton = Newton(m, v, slack, loss, groups)
        dv, ds, *predicted = newton.step(0.0, 1.0)
        left = np.clip(np.vecdot(*predicted) / aim, 1e-4, 1)[:, None]
        centre = left**3 * np.maximum(aim, np.vecdot(v, loss))[:, None] / (height + width)
        _, _, v, slack = newton.step((centre - dv * ds) / v, 1 - left / 25)
        v /= both.pooled(v)
        loss = losses(m, v)
    if (
        guess and (stuck := least > np.maximum(tolerances, 1e-13)).any()
    ):  # a warm start can jam on the boundary
        best[stuck] = _follow_path(matrices[stuck], sizes, (tolerances * scale)[stuck], ())
    return best
