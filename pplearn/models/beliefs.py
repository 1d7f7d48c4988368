"""Beliefs: the distribution of the two players' types in each context.

Each class here is a ``Beliefs``. The default learner's is ``SmoothedBeliefs``.
"""

from math import log, prod
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import eval_legendre, gammaln, ndtri

from ppenvs.core.checks import Array, normalize
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts, flat_index
from pplearn.models.variables import Variable, components
from pplearn.models.views import AXES, CONTEXT, OWN_TYPE, RIVAL_TYPE, TYPES
from pplearn.solvers.hedge import softmax

MOST_ENTRIES = 2**23  # of the table of counts (64 MB), beyond which the busiest contexts are used
MOST_TRENDS = 32  # each one refits all the others
STATES_A_TREND = 5  # with fewer, what the trends miss could no longer be told from chance
TYPE_DEGREE = 4  # two humps; finer shapes are left to the corrections
CONTEXT_DEGREE = 3
RIDGE = 0.01  # keeps the maximum finite when some pairs of types never occur
PRECISION = 0.02  # standard errors within which the maximum is found
CONCENTRATIONS = np.geomspace(0.02, 1e6, 60)  # from nearly all-or-nothing to no correction
MOST_TESTED = 2**15  # counts that choose a concentration, which is one number
SIGNIFICANT = 2.0  # the log-likelihood that a correction must gain to be used: a 5% test


class Shape(NamedTuple):
    """A function's values, and the log-likelihood that it must gain to be used."""

    values: Array
    cost: float


def _polynomials(grid: Grid, codes: Array, most: int) -> list[Shape]:
    """The constant and each component's Legendre polynomials at ``codes``, costing their degree."""
    shapes = [Shape(np.ones(len(codes)), 0)]
    for variable in map(Variable, components(grid, axis=0)):
        values = variable([codes])
        for degree in range(1, min(len(variable.levels) - 1, most) + 1):
            shapes.append(Shape(eval_legendre(degree, values), degree))
    return shapes


def _normal_scores(rows: Array) -> Array:
    shares = normalize(rows + 1)
    return ndtri(shares.cumsum() - shares / 2)


def _type_shapes(spec: Spec, pooled: Array) -> list[Shape]:
    """Functions ``[X0, X1]`` of the types, given their counts over all contexts."""
    first, second = (_polynomials(grid, np.arange(len(grid)), TYPE_DEGREE) for grid in spec.types)
    shapes = [
        Shape(np.outer(one.values, other.values), SIGNIFICANT + one.cost + other.cost)
        for one in first
        for other in second
        if one.cost + other.cost
    ]
    if min(pooled.shape) > 2:
        # Common forms of dependence, each costing what a polynomial like it does: closeness,
        # and the parts of a Gaussian copula.
        gap = np.abs(first[1].values[:, None] - second[1].values)
        shapes += [Shape(gap, 4.0), Shape(gap**2 / 2, 4.0), Shape(1.0 * (gap < 1e-9), 4.0)]
        u = _normal_scores(pooled.sum(axis=1))[:, None]
        v = _normal_scores(pooled.sum(axis=0))
        shapes += [Shape(u * v, 3.0), Shape((u**2 + v**2) / 2, 2.0), Shape((u - v) ** 2 / 2, 3.0)]
    return shapes


def _count_states(counts: Counts) -> tuple[Array, Array]:
    """The codes of the logged contexts, and the rows ``[n, X0, X1]`` in each of their states."""
    context, types, _ = AXES.split(counts.codes)
    sizes = [len(grid) for grid in counts.spec.types]
    contexts, ranks = np.unique(context, return_inverse=True)
    cells = np.arange(len(ranks))
    most = max(1, MOST_ENTRIES // prod(sizes))
    if len(contexts) > most:
        rows = np.bincount(ranks, counts.visits)
        busiest = np.sort(np.argsort(-rows, kind="stable")[:most])
        cells = np.flatnonzero(np.isin(ranks, busiest))
        contexts, ranks = contexts[busiest], busiest.searchsorted(ranks[cells])
    shape = (len(contexts), *sizes)
    states = flat_index([ranks, *(code[cells] for code in types)], shape)
    return contexts, np.bincount(states, counts.visits[cells], prod(shape)).reshape(shape)


def _conditional(weights: Array) -> Array:
    """Weights ``[..., X0, X1]``, scaled to sum to 1 over the types."""
    *leading, first, second = weights.shape
    return normalize(weights.reshape(*leading, first * second)).reshape(weights.shape)


class TableBeliefs:
    """Beliefs in proportion to given weights ``[C, X0, X1]``, such as a log's counts."""

    def __init__(self, weights: Array) -> None:
        self.table = _conditional(weights)

    def __call__(self, contexts: Array) -> Array:
        """``[n, X0, X1]`` in these contexts."""
        return self.table[contexts]


class LogLinearBeliefs:
    """b(x0, x1 | c) ∝ exp(Σ θ · f(c) · s(x0, x1)), by maximum likelihood (equation 9).

    Each f is a polynomial of a context feature, and each s a function of the types, which may be
    correlated. Their product, a trend, joins for as long as its score test beats its cost.

    Attributes:
        contexts: ``[n]``: the codes of the logged contexts.
        observed: ``[n, X0, X1]``: the rows in each of their states.
    """

    def __init__(self, counts: Counts) -> None:
        self._grid = counts.spec.contexts
        self.contexts, self.observed = _count_states(counts)
        shapes = _type_shapes(counts.spec, self.observed.sum(axis=CONTEXT))
        states = self.observed.reshape(len(self.contexts), -1)
        self._shapes = np.reshape([s.values for s in shapes], (len(shapes), states.shape[1]))
        self._trends = np.zeros((2, 0), int)  # each one's feature and shape
        self._theta = np.zeros(0)

        polynomials = _polynomials(self._grid, self.contexts, CONTEXT_DEGREE)
        features = np.array([each.values for each in polynomials])
        degrees = np.array([each.cost for each in polynomials])
        costs = np.add.outer(degrees * (1 + log(len(features)) / 2), [s.cost for s in shapes])
        rows = states.sum(axis=1)
        moments = states @ self._shapes.T
        while shapes and len(self._theta) < min(MOST_TRENDS, states.size / STATES_A_TREND):
            gains = self._score_tests(features, rows, moments) - costs
            if gains.max() <= 0:
                break
            best = np.unravel_index(gains.argmax(), gains.shape)
            costs[best] = np.inf
            self._trends = np.c_[self._trends, best]
            self._maximise(features, rows, moments)

    def _logits(self, features: Array, theta: Array) -> Array:
        feature, shape = self._trends
        return (features[feature].T * theta) @ self._shapes[shape]

    def _score_tests(self, features: Array, rows: Array, moments: Array) -> Array:
        """``[features, shapes]``: about the log-likelihood that each trend would add."""
        beliefs = softmax(self._logits(features, self._theta))
        expected = beliefs @ self._shapes.T
        spread = beliefs @ self._shapes.T**2 - expected**2
        score = features @ (moments - rows[:, None] * expected)
        variance = features**2 @ (rows[:, None] * spread)
        return score**2 / (2 * np.abs(variance) + 1e-9)

    def _maximise(self, features: Array, rows: Array, moments: Array) -> None:
        feature, shape = self._trends
        total = rows.sum()
        target = (features[feature] * moments[:, shape].T).sum(axis=1)

        def loss(theta: Array) -> tuple[float, Array]:
            logits = self._logits(features, theta)
            top = logits.max(axis=1)
            weights = np.exp(logits - top[:, None], out=logits)
            sums = weights.sum(axis=1)
            expected = (features[feature] * (self._shapes[shape] @ weights.T)) @ (rows / sums)
            value = rows @ (top + np.log(sums)) + theta @ (RIDGE * theta / 2 - target)
            return value / total, (expected - target + RIDGE * theta) / total

        start = np.append(self._theta, 0)
        options = {"gtol": PRECISION / np.sqrt(total)}
        self._theta = minimize(loss, start, jac=True, method="BFGS", options=options).x

    def __call__(self, contexts: Array) -> Array:
        """``[n, X0, X1]`` in these contexts, logged or not."""
        polynomials = _polynomials(self._grid, contexts, CONTEXT_DEGREE)
        features = np.array([each.values for each in polynomials])
        beliefs = softmax(self._logits(features, self._theta))
        return beliefs.reshape(len(contexts), *self.observed.shape[1:])


def _concentration(observed: Array, expected: Array) -> float:
    """The shape of the mean-one Gamma factors that best explain the counts; ∞ if chance does."""
    possible = expected > 0
    step = possible.sum() // MOST_TESTED | 1
    observed, expected = observed[possible][::step], expected[possible][::step]
    prior = CONCENTRATIONS[:, None]
    posterior = observed + prior
    likelihood = gammaln(posterior) - posterior * np.log(expected + prior)
    likelihood -= gammaln(prior) - prior * np.log(prior)
    gains = likelihood.sum(axis=1) + expected.sum()
    return float(CONCENTRATIONS[gains.argmax()]) if gains.max() > SIGNIFICANT else np.inf


class Correction(NamedTuple):
    """Gamma factors on the beliefs, with this mean and shape. Pooled axes have length 1."""

    mean: Array
    shape: Array


class SmoothedBeliefs:
    """Log-linear trends, with what they miss added back.

    The corrections run from each player's marginal to each context's own table. Each is trusted as
    far as its counts vary by more than chance.

    Attributes:
        contexts: ``[n]``: the codes of the logged contexts.
        rows: ``[n]``: the rows in each.
    """

    def __init__(self, counts: Counts) -> None:
        self._trend = LogLinearBeliefs(counts)
        self.contexts = self._trend.contexts
        observed = self._trend.observed
        self.rows = observed.sum(axis=TYPES)
        self._pooled = observed.sum(axis=CONTEXT)

        within: list[tuple[int, ...]] = [(RIVAL_TYPE,), (OWN_TYPE,), ()]
        poolings = [(CONTEXT, *axes) for axes in within]
        if 1 < len(self.contexts) < self.rows.sum() / 2:
            poolings += within
        self._corrections: list[Correction] = []
        beliefs = self._trend(self.contexts)
        for axes in poolings:
            seen = observed.sum(axis=axes, keepdims=True)
            expected = (self.rows[:, None, None] * beliefs).sum(axis=axes, keepdims=True)
            prior = _concentration(seen, expected)
            if prior < np.inf:
                factors = (seen + prior) / (expected + prior)
                self._corrections.append(Correction(factors, seen + prior))
                beliefs = _conditional(beliefs * factors)

    def _corrections_in(self, contexts: Array) -> list[Correction]:
        places = self.contexts.searchsorted(contexts).clip(max=len(self.contexts) - 1)
        logged = (self.contexts[places] == contexts)[:, None, None]
        found = []
        for mean, shape in self._corrections:
            if len(mean) > 1:
                mean = np.where(logged, mean[places], 1)
                shape = np.where(logged, shape[places], shape.min())
            found.append(Correction(mean, shape))
        return found

    def __call__(self, contexts: Array) -> Array:
        """``[n, X0, X1]``: the mean belief in these contexts, logged or not."""
        beliefs = self._trend(contexts)
        for correction in self._corrections_in(contexts):
            beliefs = beliefs * correction.mean
        return _conditional(beliefs)

    def draws(
        self, contexts: Array, count: int, rng: np.random.Generator, widened: bool = False
    ) -> Array:
        """Plausible beliefs.

        Args:
            contexts: ``[n]``: the contexts' codes.
            count: The number of draws.
            rng: The source of randomness.
            widened: Whether the draws also carry from all to none of the error that unsmoothed
                frequencies would have. That is right for an interval, but not for a decision.

        Returns:
            ``[count, n, X0, X1]``.
        """
        factors = np.ones((count, 1, 1, 1))
        for _, shape in self._corrections_in(contexts):
            factors = factors * rng.gamma(shape, 1 / shape, (count, *shape.shape))
        if widened:
            shares = np.linspace(1, 0, count, endpoint=False).reshape(count, 1, 1, 1)
            shape = (self._pooled + 1) / shares
            factors = factors * rng.gamma(shape, 1 / shape)
        return _conditional(self(contexts) * factors)
