"""Bayesian linear regression on cell means, with every variance set by the marginal likelihood."""

from abc import ABC, abstractmethod
from collections import Counter
from math import log, prod

import numpy as np

from ppenvs.core.checks import Array
from pplearn.models.rewards.design import Covariance, Design, Precision, inverse_root
from pplearn.models.rewards.observations import Noise, Observations
from pplearn.models.rewards.terms import Points, Term

MOST_VARIANCE = 100.0  # of a coefficient: larger ones only cancel each other
VARIANCE_DRAWS = 32  # give a deviation to about an eighth
EXACT_CELLS = 2**12  # at more, a long formula's variance comes quicker from those draws


class LinearPosterior(ABC):
    """A Gaussian posterior over the coefficients of some features of a cell.

    Attributes:
        mean: ``[coefficients]``: the posterior mean.
        covariance: The posterior covariance.
        noise: What the features leave unexplained.
    """

    mean: Array
    covariance: Covariance
    noise: Noise

    @property
    @abstractmethod
    def evidence(self) -> float:
        """The log marginal likelihood, less the cost of the choices that were made."""

    @abstractmethod
    def values(self, points: Points, coefficients: Array) -> Array:
        """``[count, ...]``: the functions with ``[coefficients, count]``, at some cells."""

    @abstractmethod
    def products(self, points: Points, coefficients: Array) -> list[list[Array]]:
        """One function as a sum of products, which is how a Kronecker payoff holds it.

        Args:
            points: An open mesh, of a vocabulary that is ``factored``.
            coefficients: ``[coefficients]``.

        Returns:
            Each product's factors. They broadcast to the mesh, and each varies along at most two
            axes beside the context's.
        """

    def variance(self, points: Points) -> Array:
        """The function's posterior variance at some cells, as a fixed set of draws shows it."""
        draws = self.covariance.draws(VARIANCE_DRAWS, np.random.default_rng(0))
        return np.square(self.values(points, draws)).mean(axis=0)

    @abstractmethod
    def refitted(self, seen: Observations) -> "LinearPosterior":
        """The posterior of the same features, given other cells."""


class Regression(LinearPosterior):
    """The Gaussian posterior of some terms' coefficients.

    Args:
        seen: The cells to fit.
        variances: Each term's prior variance, to start from.
        noise: The noise, to start from.
        passes: How many times both are refitted, by MacKay's (1992) updates.

    Attributes:
        terms: The terms, with the tables last and the largest of those at the end.
        errors: ``[cells]``: the mean rewards less the fit.
        weights: ``[cells]``: their precisions.
    """

    def __init__(
        self, seen: Observations, variances: dict[Term, float], noise: Noise, passes: int = 2
    ) -> None:
        self.seen = seen
        size = seen.points.vocabulary.size
        self.terms = sorted(variances, key=lambda term: (bool(term.table), size(term)))
        self.sizes = np.array(list(map(size, self.terms)))
        self.starts = self.sizes.cumsum() - self.sizes
        self.design = Design(seen.points, self.terms)
        self.noise = noise
        self._gram: tuple[Array, Precision] | None = None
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
        self._precision = self._gram[1].with_prior(scale, np.repeat(prior, self.sizes))
        self.covariance = self._precision.inverse()
        self._moments = self.design.project(self.weights * self.seen.means)
        self.mean = self.covariance.times(self._moments)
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
        complexity -= self.covariance.log_determinant()
        fit = self.seen.log_likelihood(self.errors, self.noise)
        return fit - float(complexity) / 2 - self.cost

    def values(self, points: Points, coefficients: Array) -> Array:
        """``[count, ...]``: the functions with ``[coefficients, count]``, at some cells."""
        singles = self.design.singles
        total = points.sums(self.terms[:singles], coefficients[:singles])
        for term, start in zip(self.terms[singles:], self.starts[singles:], strict=True):
            entries = coefficients.T[:, start + points.level(term.table)]
            total += entries * points.product(term)
        return total

    def products(self, points: Points, coefficients: Array) -> list[list[Array]]:
        """One function as a sum of products, with one for each term."""
        products = []
        for term, start in zip(self.terms, self.starts, strict=True):
            own = np.array(coefficients[start + points.level(term.table)], ndmin=len(points.shape))
            products.append([own, *map(points.factor, term.factors)])
        return products

    def variance(self, points: Points) -> Array:
        """The function's posterior variance at some cells."""
        if self.design.leading > VARIANCE_DRAWS and prod(points.shape) > EXACT_CELLS:
            return super().variance(points)
        return Design(points, self.terms).variances(self.covariance).reshape(points.shape)

    def refitted(self, seen: Observations) -> "Regression":
        """The posterior of the same terms, given other cells."""
        return Regression(seen, self.variances, self.noise, passes=1)

    def _last_table_gain(self) -> float:
        """How much higher the log marginal likelihood is with the last table than without it."""
        leading, across, last = self._precision
        own = self.mean[len(leading) :]
        others = inverse_root(leading)
        fit = last @ own**2 - np.square(own @ across @ others).sum()
        shrinkage = self.covariance.log_determinant() - 2 * np.log(others.diagonal()).sum()
        shrinkage -= len(own) * np.log(self.variances[self.terms[-1]])
        return float(fit + shrinkage) / 2

    def pruned(self) -> dict[Term, float]:
        """The terms that earn their cost, found by dropping the least useful one at a time."""
        kept = dict(self.variances)
        uses = Counter(factor for term in kept for factor in term.factors)
        shared = {factor for factor, count in uses.items() if count > 1}
        costs = {term: self.seen.points.vocabulary.cost(term, shared) for term in kept}
        leading = self.design.leading
        spans = {
            term: slice(start, start + size)
            for term, start, size in zip(self.terms, self.starts, self.sizes, strict=True)
            if start < leading and term != Term()
        }

        def surplus(term: Term) -> float:
            block, own = covariance[spans[term], spans[term]], mean[spans[term]]
            if term.table:
                fit = own @ np.linalg.solve(block, own)
                shrinkage = np.linalg.slogdet(block / kept[term])[1]
            else:
                variance = max(block.item(), 1e-300)
                fit = own.item() ** 2 / variance
                shrinkage = log(variance / kept[term])
            return float(fit + shrinkage) / 2 - costs[term]

        root = self.covariance.root[:leading]
        mean, covariance = self.mean[:leading], root @ root.T
        scores = {term: surplus(term) for term in spans}
        last = self.terms[-1]
        if last.table and self._last_table_gain() - costs[last] < min([0, *scores.values()]):
            del kept[last]
            root = inverse_root(self._precision.leading)
            covariance = root @ root.T
            mean = covariance @ self._moments[:leading]
            scores = {term: surplus(term) for term in spans}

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
