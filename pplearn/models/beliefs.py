"""Smoothed beliefs: the distribution of the two players' types in each context.

A log-linear model (equation 9) takes the trends that are significant. What it misses is then added back
level by level, from each player's marginal to each context's own table, and each level is trusted as far
as its counts vary by more than chance.
"""

from math import log, prod

import numpy as np
from scipy.optimize import minimize
from scipy.special import eval_legendre, gammaln, ndtri

from ppenvs.core.checks import Array, normalize
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts, flat_index
from pplearn.models.terms import Variable, components
from pplearn.solvers.hedge import softmax

MOST_TRENDS = 32
MOST_ENTRIES = 2**23  # of the table of counts, beyond which only the busiest contexts are used
CONCENTRATIONS = np.geomspace(0.02, 1e6, 60)
SIGNIFICANT = 2.0  # the log-likelihood that a level must gain to be used


def _polynomials(variables: list[Variable], codes: Array, most: int) -> list[tuple[Array, int]]:
    """The constant and each variable's Legendre polynomials at ``codes``, each with its degree."""
    return [(np.ones(len(codes)), 0)] + [
        (eval_legendre(degree, variable([codes])), degree)
        for variable in variables
        for degree in range(1, min(len(variable.levels) - 1, most) + 1)
    ]


def _variables(grid: Grid) -> list[Variable]:
    return [Variable(component) for component in components(grid, 0)]


def _shapes(spec: Spec, pooled: Array) -> list[tuple[Array, float]]:
    """Functions ``[X0, X1]`` of the types, each with its cost."""
    first, second = (_polynomials(_variables(grid), np.arange(len(grid)), 4) for grid in spec.types)
    shapes = [(np.outer(p, q), 2.0 + i + j) for p, i in first for q, j in second if i + j]
    if min(pooled.shape) > 2:  # common forms of dependence: closeness, and a Gaussian copula's
        gap = np.abs(first[1][0][:, None] - second[1][0])
        u, v = (
            ndtri(m.cumsum() - m / 2)
            for m in (normalize(pooled.sum(axis=axis) + 1) for axis in (1, 0))
        )
        shapes += [(gap, 4.0), (gap**2 / 2, 4.0), (1.0 * (gap < 1e-9), 4.0), (np.outer(u, v), 3.0)]
        shapes += [(np.add.outer(u**2, v**2) / 2, 2.0), (np.subtract.outer(u, v) ** 2 / 2, 3.0)]
    return shapes


def count_states(counts: Counts) -> tuple[Array, Array]:
    """The codes of the logged contexts, and the rows ``[n, X0, X1]`` in each of their states."""
    contexts, ranks = np.unique(counts.codes[0], return_inverse=True)
    types, cells = counts.spec.shape[1:3], np.arange(len(ranks))
    if len(contexts) > (most := max(1, MOST_ENTRIES // prod(types))):
        busiest = np.sort(np.argsort(-np.bincount(ranks, counts.visits), kind="stable")[:most])
        cells = np.flatnonzero(np.isin(ranks, busiest))
        contexts, ranks = contexts[busiest], busiest.searchsorted(ranks[cells])
    shape = (len(contexts), *types)
    states = flat_index([ranks, counts.codes[1][cells], counts.codes[2][cells]], shape)
    return contexts, np.bincount(states, counts.visits[cells], prod(shape)).reshape(shape)


class LogLinearBeliefs:
    """b(x0, x1 | c) ∝ exp(Σ θ · f(c) · s(x0, x1)), by maximum likelihood. Call it on context codes.

    Each f is a polynomial of a context feature, and each s a function of the types, which may be
    correlated. A term joins for as long as its score test beats its cost.
    """

    def __init__(self, spec: Spec, contexts: Array, observed: Array) -> None:
        """The arguments after ``spec`` are what ``count_states`` returns."""
        self._size = observed.shape[1:]
        self._variables = _variables(spec.contexts)
        shapes = _shapes(spec, observed.sum(axis=0))
        self._shapes = np.reshape([shape for shape, _ in shapes], (len(shapes), prod(self._size)))
        features, degrees = map(
            np.array, zip(*_polynomials(self._variables, contexts, 3), strict=True)
        )
        costs = np.add.outer(degrees * (1 + log(len(features)) / 2), [cost for _, cost in shapes])
        self._terms, self._theta = np.zeros((2, 0), int), np.zeros(0)
        observed = observed.reshape(len(contexts), -1)
        rows, moments = observed.sum(axis=1, keepdims=True), observed @ self._shapes.T
        # With more terms than this, what they miss could no longer be told from chance.
        while shapes and len(self._theta) < min(MOST_TRENDS, observed.size / 5):
            beliefs = softmax(self._logits(features, self._theta))
            expected = beliefs @ self._shapes.T
            score = features @ (moments - rows * expected)
            variance = features**2 @ (rows * (beliefs @ self._shapes.T**2 - expected**2))
            gains = score**2 / (2 * np.abs(variance) + 1e-9) - costs
            if gains.max() <= 0:
                break
            best = np.unravel_index(gains.argmax(), gains.shape)
            costs[best] = np.inf
            self._terms = np.c_[self._terms, best]
            self._maximise(features, rows[:, 0], moments)

    def _logits(self, features: Array, theta: Array) -> Array:
        return (features[self._terms[0]].T * theta) @ self._shapes[self._terms[1]]

    def _maximise(self, features: Array, rows: Array, moments: Array) -> None:
        (f, s), total = self._terms, rows.sum()
        target = (features[f] * moments[:, s].T).sum(axis=1)

        def loss(theta: Array) -> tuple[float, Array]:
            weights = self._logits(features, theta)
            top = weights.max(axis=1)
            sums = np.exp(weights - top[:, None], out=weights).sum(axis=1)
            expected = (features[f] * (self._shapes[s] @ weights.T)) @ (rows / sums)
            ridge = theta / 100  # keeps the maximum finite when some type pairs never occur
            value = rows @ (top + np.log(sums)) + theta @ (ridge / 2 - target)
            return value / total, (expected - target + ridge) / total

        options = {"gtol": 0.02 / np.sqrt(total)}
        self._theta = minimize(
            loss, np.append(self._theta, 0), jac=True, method="BFGS", options=options
        ).x

    def __call__(self, contexts: Array) -> Array:
        features = np.array([values for values, _ in _polynomials(self._variables, contexts, 3)])
        return softmax(self._logits(features, self._theta)).reshape(len(contexts), *self._size)


def _concentration(observed: Array, expected: Array) -> float:
    """The shape of the mean-one Gamma factors that best explain the counts; infinite if chance does."""
    observed, expected = observed[expected > 0], expected[expected > 0]
    step = len(observed) // 2**15 | 1
    observed, expected, alpha = observed[::step], expected[::step], CONCENTRATIONS[:, None]
    shape = observed + alpha
    gains = (
        gammaln(shape) - gammaln(alpha) + alpha * np.log(alpha) - shape * np.log(expected + alpha)
    ).sum(axis=1)
    return (
        float(CONCENTRATIONS[gains.argmax()])
        if gains.max() + expected.sum() > SIGNIFICANT
        else np.inf
    )


def _conditional(weights: Array) -> Array:
    return normalize(weights.reshape(*weights.shape[:-2], prod(weights.shape[-2:]))).reshape(
        weights.shape
    )


class Beliefs:
    def __init__(self, counts: Counts) -> None:
        self.contexts, observed = count_states(counts)
        self.rows = observed.sum(axis=(1, 2))
        """The rows logged in each of ``contexts``."""
        self.trend = LogLinearBeliefs(counts.spec, self.contexts, observed)
        self._levels: list[tuple[Array, Array]] = []
        self._pooled = observed.sum(axis=0)
        beliefs = self.trend(self.contexts)
        by_context = 1 < len(self.contexts) < self.rows.sum() / 2
        for summed in [(0, 2), (0, 1), (0,)] + ([(2,), (1,), ()] if by_context else []):
            seen, expected = (
                t.sum(axis=summed, keepdims=True)
                for t in (observed, self.rows[:, None, None] * beliefs)
            )
            if (alpha := _concentration(seen, expected)) < np.inf:
                self._levels.append(((seen + alpha) / (expected + alpha), seen + alpha))
                beliefs = _conditional(beliefs * self._levels[-1][0])

    def tables(
        self, contexts: Array, draws: int, rng: np.random.Generator, wary: bool = False
    ) -> tuple[Array, Array]:
        """In these contexts: the mean belief ``[n, X0, X1]``, and ``draws`` plausible ones.

        With ``wary`` the draws also carry from all to none of the error that unsmoothed frequencies would have.
        """
        at = self.contexts.searchsorted(contexts).clip(max=len(self.contexts) - 1)
        logged = (self.contexts[at] == contexts)[:, None, None]
        mean, jitter = self.trend(contexts), np.ones((draws, 1, 1, 1))
        for ratio, shape in self._levels:
            if len(ratio) > 1:
                ratio, shape = (
                    np.where(logged, ratio[at], 1),
                    np.where(logged, shape[at], shape.min()),
                )
            mean = mean * ratio
            jitter = jitter * rng.gamma(shape, 1 / shape, (draws, *shape.shape))
        if wary:
            shape = (self._pooled + 1) / np.linspace(1, 0, draws, endpoint=False)[
                :, None, None, None
            ]
            jitter = jitter * rng.gamma(shape, 1 / shape)
        return _conditional(mean), _conditional(mean * jitter)
