"""Bayesian linear regression on cell means, with every variance set by the marginal likelihood.

A cell's mean reward is its terms, plus a residual of its own, plus the noise of its rows. The
residual is what lets the model stop sharing strength: where no term fits, each cell speaks for
itself. Rewards are standardised, so every variance here is a share of theirs.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from pplearn.models.rewards.terms import Points, Term, Vocabulary

LEAST_VARIANCE = 1e-9  # a smaller error would leave too few digits in a Cholesky factor
MOST_VARIANCE = 100.0  # of a coefficient: larger ones only cancel each other
RATIOS = np.append(0, np.geomspace(1e-5, 1e9, 113))  # residual to noise, eight to a decade
SIGNIFICANT = 2.0  # the log-likelihood that a residual must gain to count: a 5% test


class Scale(NamedTuple):
    """What standardises rewards: take off ``centre``, and divide by ``unit``."""

    centre: float
    unit: float

    @classmethod
    def of(cls, counts: Counts) -> "Scale":
        """The mean and the deviation of player 0's mean rewards in the logged cells."""
        means = counts.mean(0)
        low, high = counts.spec.reward_ranges[0]
        return cls(float(means.mean()), max(float(means.std()), 1e-6 * (high - low)) or 1.0)


@dataclass(frozen=True)
class Observations:
    """Standardised mean rewards in some cells.

    Attributes:
        points: The cells.
        means: ``[cells]``: their mean rewards.
        visits: ``[cells]``: their rows.
        scatter: The squared deviations of the rows from their cells' means.
        repeats: The rows beyond each cell's first: the scatter's degrees of freedom.
        deterministic: Whether the rewards are declared to have no noise.
    """

    points: Points
    means: Array
    visits: Array
    scatter: float
    repeats: int
    deterministic: bool

    @classmethod
    def of(cls, counts: Counts, vocabulary: Vocabulary, scale: Scale) -> "Observations":
        """Player 0's rewards in a log of two."""
        return cls(
            Points(vocabulary, counts.codes),
            means=(counts.mean(0) - scale.centre) / scale.unit,
            visits=counts.visits,
            scatter=counts.scatter(0).sum() / scale.unit**2,
            repeats=counts.rows - len(counts.visits),
            deterministic=counts.spec.deterministic,
        )

    def log_likelihood(self, errors: Array, noise: "Noise") -> float:
        """Of the rows, up to a constant for each, given the cells' errors and the noise."""
        weights = noise.weights(self.visits)
        misfit = weights @ errors**2 - np.log(weights).sum()
        if not self.deterministic:
            misfit += self.repeats * np.log(noise.row) + self.scatter / noise.row
            misfit += np.log(self.visits).sum()
        return -float(misfit) / 2


@dataclass(frozen=True)
class Noise:
    """What a regression's terms leave unexplained.

    Attributes:
        residual: The variance of a cell's own departure from the terms.
        row: The variance of a row about its cell's mean.
        plausible_residual: The largest ``residual`` that the log does not speak against.
    """

    residual: float
    row: float
    plausible_residual: float

    def weights(self, visits: Array) -> Array:
        """The precision of the mean of cells with these rows."""
        return 1 / (self.residual + self.row / visits)

    @classmethod
    def fit(cls, seen: Observations, errors: Array, freedom: float) -> "Noise":
        """The likeliest noise, from the errors of a fit that used ``freedom`` degrees of it."""
        squares = errors**2 * len(errors) / max(len(errors) - freedom, 1)
        if seen.deterministic:
            residual = max(float(squares.mean()), LEAST_VARIANCE)
            return cls(residual, 0.0, residual)

        # At each ratio of the two variances, the likeliest row variance has a closed form.
        visits, groups, sizes = np.unique(seen.visits, return_inverse=True, return_counts=True)
        shapes = RATIOS[:, None] + 1 / visits
        count = len(errors) + seen.repeats
        misfit = (np.bincount(groups, squares) / shapes).sum(axis=1) + seen.scatter
        rows = np.maximum(misfit / count, LEAST_VARIANCE)
        residuals = RATIOS * rows
        likelihood = -(count * np.log(rows) + np.log(shapes) @ sizes) / 2
        plausible = likelihood >= likelihood.max() - SIGNIFICANT
        best = 0 if plausible[0] else likelihood.argmax()
        # With few repeated cells a residual looks like noise. It is the less likely, the more the
        # terms explain: the fifth power allows all of it if they explain nothing, and 3% at half.
        largest = min(residuals[plausible].max(), rows[best] ** 5)
        return cls(float(residuals[best]), float(rows[best]), float(max(residuals[best], largest)))


class Design:
    """The matrix ``[cells, coefficients]`` of some terms.

    The single terms come first and are dense, and the tables are sparse.
    """

    def __init__(self, points: Points, terms: Sequence[Term]) -> None:
        self.dense = points.columns([term for term in terms if not term.table])
        cells, self.singles = self.dense.shape
        self._entries: list[tuple[Array, Array]] = []  # for each table, the cells' columns, values
        width = 0
        for term in terms:
            if term.table:
                levels = np.broadcast_to(points.level(term.table), points.shape).ravel()
                self._entries.append((levels + width, points.columns([term])[:, 0]))
                width += points.vocabulary.size(term)
        self.tables = None
        if self._entries:
            columns = np.stack([column for column, _ in self._entries], axis=1).ravel()
            values = np.stack([value for _, value in self._entries], axis=1).ravel()
            starts = np.arange(cells + 1) * len(self._entries)
            self.tables = sparse.csr_array((values, columns, starts), shape=(cells, width))

    def __matmul__(self, coefficients: Array) -> Array:
        fitted = self.dense @ coefficients[: self.singles]
        if self.tables is not None:
            fitted += self.tables @ coefficients[self.singles :]
        return fitted

    def quadratic(self, matrix: Array) -> Array:
        """``[cells]``: each row's quadratic form in a symmetric matrix."""
        singles = self.singles
        left = np.vstack([matrix[:singles, :singles], 2 * matrix[singles:, :singles]])
        total = np.einsum("ij,ij->i", self @ left, self.dense)
        for (row, one), (column, other) in product(self._entries, repeat=2):
            total += one * other * matrix[singles + row, singles + column]
        return total

    def project(self, columns: Array) -> Array:
        """The transposed design times ``columns``."""
        top = self.dense.T @ columns
        return top if self.tables is None else np.concatenate([top, self.tables.T @ columns])

    def gram(self, weights: Array) -> Array:
        """The columns' products with each other, under these weights of the cells."""
        left = self.project(self.dense * weights[:, None])
        if self.tables is None:
            return left
        corner = (self.tables.T @ (self.tables * weights[:, None])).toarray()
        return np.hstack([left, np.vstack([left[self.singles :].T, corner])])


def inverse(matrix: Array) -> Array:
    """The inverse of a positive definite matrix that rounding may have left barely so."""
    padded = matrix + np.diag(1e-13 * matrix.diagonal())
    factor = cholesky(padded, lower=True, overwrite_a=True, check_finite=False)
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    return np.asarray(lower + lower.T - np.diag(lower.diagonal()))


class LinearPosterior(ABC):
    """A Gaussian posterior over the coefficients of some features of a cell.

    Attributes:
        mean: ``[coefficients]``: the posterior mean.
        covariance: ``[coefficients, coefficients]``: the posterior covariance.
        noise: What the features leave unexplained.
    """

    mean: Array
    covariance: Array
    noise: Noise

    @property
    @abstractmethod
    def evidence(self) -> float:
        """The log marginal likelihood, less the cost of the choices that were made."""

    @abstractmethod
    def values(self, points: Points, coefficients: Array) -> Array:
        """``[count, ...]``: the functions with ``[coefficients, count]``, at some cells."""

    @abstractmethod
    def variance(self, points: Points) -> Array:
        """The function's posterior variance at some cells."""

    @abstractmethod
    def refitted(self, seen: Observations) -> "LinearPosterior":
        """The posterior of the same features, given other cells."""

    @cached_property
    def _root(self) -> Array:
        scales = np.sqrt(self.covariance.diagonal())
        correlation = self.covariance / np.outer(scales, scales)
        values, vectors = np.linalg.eigh(correlation)
        return scales[:, None] * vectors * np.sqrt(values.clip(0))

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """``[coefficients, count]``: plausible deviations from the mean."""
        return self._root @ rng.standard_normal((len(self.mean), count))


class Regression(LinearPosterior):
    """The Gaussian posterior of some terms' coefficients.

    Args:
        seen: The cells to fit.
        variances: Each term's prior variance, to start from.
        noise: The noise, to start from.
        passes: How many times both are refitted, by MacKay's (1992) updates.

    Attributes:
        terms: The terms, with the tables last.
        errors: ``[cells]``: the mean rewards less the fit.
        weights: ``[cells]``: their precisions.
    """

    def __init__(
        self, seen: Observations, variances: dict[Term, float], noise: Noise, passes: int = 2
    ) -> None:
        self.seen = seen
        self.terms = sorted(variances, key=lambda term: bool(term.table))
        self.sizes = np.array([seen.points.vocabulary.size(term) for term in self.terms])
        self.starts = self.sizes.cumsum() - self.sizes
        self.design = Design(seen.points, self.terms)
        self.noise = noise
        self._gram: tuple[Array, Array] | None = None
        prior = np.array([variances[term] for term in self.terms])
        self._solve(prior)
        for _ in range(passes):
            determined = 1 - self.covariance.diagonal() / np.repeat(prior, self.sizes)
            freedom = np.add.reduceat(determined.clip(1e-9), self.starts)
            squares = np.add.reduceat(self.mean**2, self.starts)
            prior = (squares / freedom).clip(1e-12, MOST_VARIANCE)
            self.noise = Noise.fit(seen, self.errors, freedom.sum())
            self._solve(prior)
        self.variances = dict(zip(self.terms, prior.tolist(), strict=True))

    def _solve(self, prior: Array) -> None:
        self.weights = self.noise.weights(self.seen.visits)
        # Often a pass changes only the weights' scale, and the costly product can be kept.
        scale = self.weights[0]
        relative = self.weights / scale
        if self._gram is None or not np.allclose(relative, self._gram[0], rtol=1e-12):
            self._gram = relative, self.design.gram(relative)
        precision = scale * self._gram[1] + np.diag(1 / np.repeat(prior, self.sizes))
        self.covariance = inverse(precision)
        self.mean = self.covariance @ self.design.project(self.weights * self.seen.means)
        self.errors = self.seen.means - self.design @ self.mean

    @property
    def cost(self) -> float:
        """The sum of the terms' costs."""
        return sum(map(self.seen.points.vocabulary.cost, self.terms))

    @property
    def evidence(self) -> float:
        """The log marginal likelihood less the terms' costs."""
        prior = np.repeat(list(self.variances.values()), self.sizes)
        complexity = (self.mean**2 / prior + np.log(prior)).sum()
        complexity -= np.linalg.slogdet(self.covariance)[1]
        fit = self.seen.log_likelihood(self.errors, self.noise)
        return fit - float(complexity) / 2 - self.cost

    def values(self, points: Points, coefficients: Array) -> Array:
        """``[count, ...]``: the functions with ``[coefficients, count]``, at some cells."""
        return (Design(points, self.terms) @ coefficients).T.reshape(-1, *points.shape)

    def variance(self, points: Points) -> Array:
        """The function's posterior variance at some cells."""
        variance = Design(points, self.terms).quadratic(self.covariance)
        return variance.clip(0).reshape(points.shape)

    def refitted(self, seen: Observations) -> "Regression":
        """The posterior of the same terms, given other cells."""
        return Regression(seen, self.variances, self.noise, passes=1)

    def pruned(self) -> dict[Term, float]:
        """The terms that earn their cost, found by dropping the least useful one at a time."""
        kept = dict(self.variances)
        mean, covariance = self.mean, self.covariance
        spans = {
            term: slice(start, start + size)
            for term, start, size in zip(self.terms, self.starts, self.sizes, strict=True)
        }
        uses = Counter(factor for term in kept for factor in term.factors)
        shared = {factor for factor, count in uses.items() if count > 1}
        costs = {term: self.seen.points.vocabulary.cost(term, shared) for term in kept}

        def surplus(term: Term) -> float:
            block, own = covariance[spans[term], spans[term]], mean[spans[term]]
            if term.table:
                fit = own @ np.linalg.solve(block, own)
                shrinkage = np.linalg.slogdet(block / kept[term])[1]
            else:
                variance = max(block.item(), 1e-300)
                fit = own.item() ** 2 / variance
                shrinkage = np.log(variance / kept[term])
            return float(fit + shrinkage) / 2 - costs[term]

        scores = {term: surplus(term) for term in kept if term != Term()}
        while scores and min(scores.values()) < 0:
            weakest = min(scores, key=scores.__getitem__)
            del kept[weakest], scores[weakest]
            # Condition on its coefficients being 0, which can only help the other weak terms.
            span = spans[weakest]
            gain = np.linalg.solve(covariance[span, span], covariance[span]).T
            mean = mean - gain @ mean[span]
            covariance = covariance - gain @ covariance[span]
            scores |= {term: surplus(term) for term, score in scores.items() if score < 0}
        return kept
