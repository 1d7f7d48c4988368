"""Bayesian linear regression on cell means, with every variance set by the marginal likelihood.

A cell's mean reward is its terms, plus a residual of its own, plus the noise of its rows. The residual
is what lets the model stop sharing strength: where no term fits, each cell speaks for itself.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack

from ppenvs.core.checks import Array
from pplearn.models.terms import Points, Term

LEAST_VARIANCE = 1e-9  # of rewards scaled to unit variance
RATIOS = np.geomspace(1e-5, 1e9, 113)  # of the residual's variance to the noise's
SIGNIFICANT = 2.0  # the log-likelihood that a residual must gain to count as seen


@dataclass(frozen=True)
class Observations:
    """Standardised mean rewards in some cells, and the scatter of the rows within all of the log's cells."""

    points: Points
    means: Array
    visits: Array
    scatter: float
    repeats: int
    """The rows beyond each cell's first: the scatter's degrees of freedom."""
    deterministic: bool


@dataclass(frozen=True)
class Noise:
    residual: float
    row: float
    plausible_residual: float
    """The largest residual variance that the log does not speak against."""

    def weights(self, visits: Array) -> Array:
        return 1 / (self.residual + self.row / visits)

    @classmethod
    def fit(cls, seen: Observations, errors: Array, freedom: float) -> "Noise":
        """From the errors of a fit that used up ``freedom`` degrees of freedom."""
        squares = errors**2 * len(errors) / max(len(errors) - freedom, 1)
        if seen.deterministic:
            residual = max(float(squares.mean()), LEAST_VARIANCE)
            return cls(residual, 0.0, residual)
        visits, groups, sizes = np.unique(seen.visits, return_inverse=True, return_counts=True)
        ratios = np.append(0, RATIOS)
        shapes = ratios[:, None] + 1 / visits
        count = len(errors) + seen.repeats
        rows = ((np.bincount(groups, squares) / shapes).sum(axis=1) + seen.scatter) / count
        rows = np.maximum(rows, LEAST_VARIANCE)
        likelihood = -(count * np.log(rows) + np.log(shapes) @ sizes) / 2
        plausible = likelihood >= likelihood.max() - SIGNIFICANT
        best = 0 if plausible[0] else likelihood.argmax()
        residual, row = float(ratios[best] * rows[best]), float(rows[best])
        # With few repeated cells a residual looks like noise. It is the less likely, the more the terms explain.
        return cls(
            residual, row, max(residual, min(float((ratios * rows)[plausible].max()), row**5))
        )


class Design:
    """The columns of some terms: dense for the single terms, which come first, and sparse for the tables."""

    def __init__(self, points: Points, terms: Sequence[Term]) -> None:
        self.dense = points.columns([term for term in terms if not term.table])
        cells = len(self.dense)
        self._entries: list[
            tuple[Array, Array]
        ] = []  # of each table: every cell's column and its value
        width = 0
        for term in (term for term in terms if term.table):
            levels = np.broadcast_to(points.level(term.table), points.shape).ravel()
            self._entries.append((levels + width, points.columns([term])[:, 0]))
            width += points.vocabulary.size(term)
        self.tables = None
        if self._entries:
            columns, values = (
                np.stack(part, axis=1).ravel() for part in zip(*self._entries, strict=True)
            )
            rows = np.arange(cells + 1) * len(self._entries)
            self.tables = sparse.csr_array((values, columns, rows), shape=(cells, width))

    def quadratic(self, matrix: Array) -> Array:
        """Each row's quadratic form in a symmetric matrix."""
        singles = self.dense.shape[1]
        total = np.einsum(
            "ij,ij->i",
            self @ np.vstack([matrix[:singles], 2 * matrix[singles:]])[:, :singles],
            self.dense,
        )
        for (row, one), (column, other) in product(self._entries, repeat=2):
            total += one * other * matrix[singles + row, singles + column]
        return total

    def __matmul__(self, coefficients: Array) -> Array:
        singles = self.dense.shape[1]
        fitted = self.dense @ coefficients[:singles]
        return fitted if self.tables is None else fitted + self.tables @ coefficients[singles:]

    def project(self, columns: Array) -> Array:
        """The transposed design times ``columns``."""
        top = self.dense.T @ columns
        return top if self.tables is None else np.concatenate([top, self.tables.T @ columns])

    def gram(self, weights: Array) -> Array:
        left = self.project(self.dense * weights[:, None])
        if self.tables is None:
            return left
        corner = (self.tables.T @ (self.tables * weights[:, None])).toarray()
        return np.hstack([left, np.vstack([left[self.dense.shape[1] :].T, corner])])


def inverse(matrix: Array) -> Array:
    """Of a positive definite matrix that rounding may have left barely so."""
    factor = cholesky(
        matrix + np.diag(1e-13 * matrix.diagonal()),
        lower=True,
        overwrite_a=True,
        check_finite=False,
    )
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    return np.asarray(lower + lower.T - np.diag(lower.diagonal()))


class Posterior:
    """The Gaussian posterior of some terms' coefficients. ``variances`` maps each term to its prior variance."""

    def __init__(
        self, seen: Observations, variances: dict[Term, float], noise: Noise, passes: int = 2
    ) -> None:
        self.seen = seen
        self.terms = sorted(variances, key=lambda term: bool(term.table))
        self.sizes = np.array([seen.points.vocabulary.size(term) for term in self.terms])
        self.starts = self.sizes.cumsum() - self.sizes
        self.design = Design(seen.points, self.terms)
        self.noise = noise
        prior = np.array([variances[term] for term in self.terms])
        gram, shape = None, np.ones(1)
        for remaining in reversed(range(passes + 1)):
            self.weights = self.noise.weights(seen.visits)
            each = np.repeat(prior, self.sizes)
            if gram is None or not np.allclose(self.weights / self.weights[0], shape, rtol=1e-12):
                shape = (
                    self.weights / self.weights[0]
                )  # often a pass changes only the weights' scale
                gram = self.design.gram(shape)
            self.covariance = inverse(self.weights[0] * gram + np.diag(1 / each))
            self.mean = self.covariance @ self.design.project(self.weights * seen.means)
            self.errors = seen.means - self.design @ self.mean
            if remaining:  # MacKay's updates
                freedom = np.add.reduceat(
                    (1 - self.covariance.diagonal() / each).clip(1e-9), self.starts
                )
                prior = (np.add.reduceat(self.mean**2, self.starts) / freedom).clip(1e-12, 100)
                self.noise = Noise.fit(seen, self.errors, freedom.sum())
        self.variances = dict(zip(self.terms, prior.tolist(), strict=True))

    @property
    def evidence(self) -> float:
        """The log marginal likelihood less the terms' costs."""
        seen, each = self.seen, np.repeat(list(self.variances.values()), self.sizes)
        misfit = (
            self.weights @ self.errors**2
            - np.log(self.weights).sum()
            + (self.mean**2 / each + np.log(each)).sum()
        )
        if not seen.deterministic:
            misfit += seen.repeats * np.log(self.noise.row) + seen.scatter / self.noise.row
        cost = sum(map(seen.points.vocabulary.cost, self.terms))
        return float(np.linalg.slogdet(self.covariance)[1] - misfit) / 2 - cost

    def pruned(self) -> dict[Term, float]:
        """The terms that earn their cost, found by dropping the least useful one at a time."""
        kept, mean, covariance = dict(self.variances), self.mean, self.covariance
        spans = {
            term: slice(at, at + size)
            for term, at, size in zip(self.terms, self.starts, self.sizes, strict=True)
        }
        uses = Counter(factor for term in kept for factor in term.factors)
        shared = {factor for factor, count in uses.items() if count > 1}
        costs = {
            term: self.seen.points.vocabulary.cost(term, shared) for term in kept if term != Term()
        }

        def surplus(term: Term) -> float:
            block, own = covariance[spans[term], spans[term]], mean[spans[term]]
            if not term.table:
                spread = max(block.item(), 1e-300)
                return (
                    float(own.item() ** 2 / spread + np.log(spread / kept[term])) / 2 - costs[term]
                )
            fit = own @ np.linalg.solve(block, own)
            return float(fit + np.linalg.slogdet(block / kept[term])[1]) / 2 - costs[term]

        scores = {term: surplus(term) for term in costs}
        while scores and scores[weakest := min(scores, key=scores.__getitem__)] < 0:
            span = spans[weakest]
            gain = np.linalg.solve(covariance[span, span], covariance[span]).T
            mean, covariance = mean - gain @ mean[span], covariance - gain @ covariance[span]
            del kept[weakest], scores[weakest]
            scores = {term: surplus(term) if score < 0 else score for term, score in scores.items()}
        return kept

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Deviations from the mean, ``[coefficients, count]``."""
        values, vectors = np.linalg.eigh(self.covariance)
        return vectors * np.sqrt(values.clip(0)) @ rng.standard_normal((len(values), count))
