"""The posterior of a game in which one context's table is too large to hold.

Its payoffs are the formula's Kronecker terms, plus the residuals of the logged cells.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import FactoredPayoff, SparsePayoff, TwoPlayerPayoff, tracing
from pplearn.models.rewards.terms import Points, Term
from pplearn.models.views import AXES, CONTEXT, by_own_action, every_code
from pplearn.models.zero_sum.posterior import PosteriorModel

BLOCK_CELLS = 2**18  # logged cells whose terms are evaluated at once
LEAST_RESIDUAL = 1e-6  # a smaller variance is below the solver's tolerance


class SumPayoff(TwoPlayerPayoff):
    """The sum of some payoffs of one shape."""

    def __init__(self, parts: Sequence[TwoPlayerPayoff]) -> None:
        self.parts = parts
        self.shape = parts[0].shape

    def against(self, seat: int, rival: Array) -> Array:
        """``[C, X, A]``: the weighted Q-values of ``seat`` against the policy ``rival``."""
        return np.add.reduce([part.against(seat, rival) for part in self.parts])

    def astype(self, dtype: type) -> TwoPlayerPayoff:
        """The same payoff in another precision."""
        return SumPayoff([part.astype(dtype) for part in self.parts])

    def select(self, contexts: Array) -> TwoPlayerPayoff:
        """The payoff in just these contexts."""
        return SumPayoff([part.select(contexts) for part in self.parts])

    def block(self, rows: Array, columns: Array) -> Array:
        """Some rows and columns of the matrix of a payoff that has one context."""
        return np.add.reduce([part.block(rows, columns) for part in self.parts])

    @property
    def work(self) -> float:
        """The cost of ``against``, in entries of a dense matrix."""
        return sum(part.work for part in self.parts)

    def _matrices(self) -> Array:
        return np.add.reduce([part.matrices() for part in self.parts])


class FactoredModel(PosteriorModel):
    """A posterior whose rewards are a formula of Kronecker terms. It builds no table."""

    def _cells(self, contexts: Array, beliefs: Array) -> list[SparsePayoff]:
        """What the logged cells' own rows add to the formula."""
        counts, formula, scale = self.counts, self.rewards.formula, self.rewards.scale
        if formula.noise.residual < LEAST_RESIDUAL:
            return []
        cells = np.flatnonzero(np.isin(counts.codes[CONTEXT], contexts))
        errors = counts.mean(0)[cells] - scale.centre
        for start in range(0, len(cells), BLOCK_CELLS):
            part = slice(start, start + BLOCK_CELLS)
            points = Points(self.rewards.vocabulary, [code[cells[part]] for code in counts.codes])
            errors[part] -= scale.unit * formula.values(points, formula.mean[:, None])[0]
        trust = formula.noise.residual * formula.noise.weights(counts.visits[cells])
        codes = [code[cells] for code in counts.codes]
        codes[CONTEXT] = contexts.searchsorted(codes[CONTEXT])
        weights = beliefs[tuple(codes[axis] for axis in AXES.state)]
        shape = (len(contexts), *counts.spec.shape[1:])
        return [SparsePayoff.from_cells(codes, weights * trust * errors, shape)]

    def _payoff(
        self, contexts: Array, beliefs: Array, coefficients: Array, shifts: Sequence[Array] = ()
    ) -> TwoPlayerPayoff:
        """The formula with these coefficients, plus tables that broadcast to the cells."""
        formula, scale = self.rewards.formula, self.rewards.scale
        points = Points(self.rewards.vocabulary, np.ix_(*every_code(self.counts.spec, contexts)))
        coefficients = scale.unit * coefficients
        coefficients[formula.starts[formula.terms.index(Term())]] += scale.centre
        products = [[shift] for shift in shifts if shift.any()]
        for term, start in zip(formula.terms, formula.starts, strict=True):
            own = np.array(coefficients[start + points.level(term.table)], ndmin=len(points.shape))
            products.append([own, *map(points.factor, term.factors)])
        terms = []
        for factors in products:
            terms += tracing.factored_payoff(tracing.Traced([factors]), beliefs, points.shape).terms
        trend = FactoredPayoff(terms, points.shape)
        cells = self._cells(contexts, beliefs)
        return SumPayoff([trend, *cells]) if cells else trend

    def payoff(self, contexts: Array | None = None) -> TwoPlayerPayoff:
        """The mean game, less the penalty on untried actions."""
        contexts = every_code(self.counts.spec, contexts)[CONTEXT]
        penalty = by_own_action(self.risks.penalty(contexts))
        return self._payoff(contexts, self.beliefs(contexts), self.rewards.formula.mean, [-penalty])

    def draws(self, contexts: Array, count: int, rng: np.random.Generator) -> list[TwoPlayerPayoff]:
        """Plausible games, which differ in their beliefs and their formula's coefficients."""
        formula = self.rewards.formula
        beliefs = self.beliefs.draws(contexts, count, rng, widened=True)
        coefficients = formula.mean + formula.covariance.draws(count, rng).T
        return [self._payoff(contexts, *pair) for pair in zip(beliefs, coefficients, strict=True)]

    def _shifted(
        self, contexts: Array, own: Array, rival: Array, lucky: bool | None
    ) -> TwoPlayerPayoff:
        formula = self.rewards.formula
        return self._payoff(contexts, self.beliefs(contexts), formula.mean, [own, rival])
