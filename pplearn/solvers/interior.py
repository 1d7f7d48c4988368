"""The minimax linear program, by a primal-dual interior-point method over a batch of contexts.

It converges to the centre of the optimal face, so equally good actions share the probability.
"""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.payoffs import TwoPlayerPayoff

MOST_ITERATIONS = 60


def interior_point(payoff: TwoPlayerPayoff, tolerance: float) -> tuple[Array, Array]:
    contexts, x0, x1, a0, a1 = payoff.shape
    matrices = payoff.matrices()
    scale = np.abs(matrices).max(axis=(1, 2), keepdims=True) + 1e-300
    m = matrices / scale
    x, y = np.full((contexts, x0, a0), 1 / a0), np.full((contexts, x1, a1), 1 / a1)

    def forward(v: Array) -> Array:
        return (m @ v.reshape(contexts, -1, 1)).reshape(x.shape)

    def backward(v: Array) -> Array:
        return (v.reshape(contexts, 1, -1) @ m).reshape(y.shape)

    q, r = forward(y), backward(x)
    s, z = q.max(axis=2, keepdims=True) - q + 1, r - r.min(axis=2, keepdims=True) + 1
    best, best_x, best_y = np.full(contexts, np.inf), x.copy(), y.copy()
    n, border = x1 * a1, np.kron(np.eye(x1), np.ones(a1))
    system = np.zeros((contexts, n + x1, n + x1))
    system[:, n:, :n], system[:, :n, n:] = border, border.T
    for _ in range(MOST_ITERATIONS):
        q, r = forward(y), backward(x)
        gap = (q.max(axis=2).sum(axis=1) - r.min(axis=2).sum(axis=1)) * scale[:, 0, 0]
        better = gap < best
        best[better], best_x[better], best_y[better] = gap[better], x[better], y[better]
        if best.sum() <= tolerance:
            break
        mu = ((x * s).sum(axis=(1, 2)) + (y * z).sum(axis=(1, 2))).reshape(-1, 1, 1) / (x0 * a0 + n)
        mu = np.maximum(0.1 * mu, 1e-18)
        d = x / s
        share = d / d.sum(axis=2, keepdims=True)
        blocks = m.reshape(contexts, x0, a0, n)
        root = ((blocks - share[:, :, None, :] @ blocks) * np.sqrt(d)[..., None]).reshape(m.shape)
        system[:, :n, :n] = root.mT @ root
        system[:, np.arange(n), np.arange(n)] *= 1 + 1e-14
        system[:, np.arange(n), np.arange(n)] += (z / y).reshape(contexts, n)

        def centred(v: Array, share: Array = share) -> Array:
            return v - (share * v).sum(axis=2, keepdims=True)

        g = centred(q + mu / x)
        right = np.zeros((contexts, n + x1, 1))
        right[:, :n, 0] = (mu / y - (r - r.min(axis=2, keepdims=True)) - backward(d * g)).reshape(contexts, n)
        dy = np.linalg.solve(system, right)[:, :n].reshape(y.shape)
        dx = d * centred(forward(dy) + g)
        ds, dz = (mu - s * dx) / x - s, (mu - z * dy) / y - z
        worst = np.max([(-dv / v).max(axis=(1, 2)) for v, dv in ((x, dx), (y, dy), (s, ds), (z, dz))], axis=0)
        step = (0.99 / np.maximum(worst, 0.99)).reshape(-1, 1, 1)
        x, y, s, z = x + step * dx, y + step * dy, s + step * ds, z + step * dz
        x, y = x / x.sum(axis=2, keepdims=True), y / y.sum(axis=2, keepdims=True)
    return best_x, best_y
