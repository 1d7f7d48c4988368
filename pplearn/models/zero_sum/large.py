"""The posterior of a game in which one context's table is too large to hold.

Its payoffs are an account's Kronecker terms, plus the residuals of the logged cells.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from ppenvs.payoffs import FactoredPayoff, SparsePayoff, TwoPlayerPayoff, tracing
from pplearn.models.rewards.posterior import RewardPosterior
from pplearn.models.rewards.terms import Points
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


def _sum(trend: FactoredPayoff, cells: Sequence[SparsePayoff]) -> TwoPlayerPayoff:
    return SumPayoff([trend, *cells]) if cells else trend


class FactoredModel(PosteriorModel):
    """A posterior whose rewards are one account's Kronecker terms. It builds no table."""

    def __init__(self, counts: Counts, rewards: RewardPosterior, rng: np.random.Generator) -> None:
        super().__init__(counts, rewards, rng)
        (self._fit,) = rewards.accounts

    @cached_property
    def _residuals(self) -> Array:
        """``[cells]``: what the logged cells' own rows add to the account."""
        counts, fit, scale = self.counts, self._fit, self.rewards.scale
        errors = counts.mean(0) - scale.centre
        for start in range(0, len(errors), BLOCK_CELLS):
            part = slice(start, start + BLOCK_CELLS)
            points = Points(self.rewards.vocabulary, [code[part] for code in counts.codes])
            errors[part] -= scale.unit * fit.values(points, fit.mean[:, None])[0]
        return fit.noise.residual * fit.noise.weights(counts.visits) * errors

    def _cells(self, contexts: Array) -> list[SparsePayoff]:
        """The payoff of those residuals under the mean beliefs, if they are worth counting."""
        if self._fit.noise.residual < LEAST_RESIDUAL:
            return []
        cells = np.flatnonzero(np.isin(self.counts.codes[CONTEXT], contexts))
        codes = [code[cells] for code in self.counts.codes]
        codes[CONTEXT] = contexts.searchsorted(codes[CONTEXT])
        weights = self.beliefs(contexts)[tuple(codes[axis] for axis in AXES.state)]
        shape = (len(contexts), *self.counts.spec.shape[1:])
        return [SparsePayoff.from_cells(codes, weights * self._residuals[cells], shape)]

    def _trend(
        self, contexts: Array, beliefs: Array, coefficients: Array, shifts: Sequence[Array] = ()
    ) -> FactoredPayoff:
        """The account with these coefficients, plus tables that broadcast to the cells."""
        centre, unit = self.rewards.scale
        points = Points(self.rewards.vocabulary, np.ix_(*every_code(self.counts.spec, contexts)))
        standardised = self._fit.products(points, coefficients)
        products = [[unit * first, *others] for first, *others in standardised]
        products += [[shift] for shift in (np.array(centre, ndmin=len(points.shape)), *shifts)]
        terms = []
        for factors in products:
            terms += tracing.factored_payoff(tracing.Traced([factors]), beliefs, points.shape).terms
        return FactoredPayoff(terms, points.shape)

    def _mean(self, contexts: Array, shifts: Sequence[Array]) -> TwoPlayerPayoff:
        """The mean game, plus tables that broadcast to the cells."""
        trend = self._trend(contexts, self.beliefs(contexts), self._fit.mean, shifts)
        return _sum(trend, self._cells(contexts))

    def payoff(self, contexts: Array | None = None) -> TwoPlayerPayoff:
        """The mean game, less the penalty on untried actions."""
        contexts = every_code(self.counts.spec, contexts)[CONTEXT]
        return self._mean(contexts, [-by_own_action(self.risks.penalty(contexts))])

    def mean_game(self, contexts: Array) -> TwoPlayerPayoff:
        """The payoff of the mean beliefs and the mean rewards."""
        return self._mean(contexts, [])

    def draws(self, contexts: Array, count: int, rng: np.random.Generator) -> list[TwoPlayerPayoff]:
        """Plausible games, which differ in their beliefs and their account's coefficients."""
        beliefs = self.beliefs.draws(contexts, count, rng, widened=True)
        coefficients = self._fit.mean + self._fit.covariance.draws(count, rng).T
        cells = self._cells(contexts)
        pairs = zip(beliefs, coefficients, strict=True)
        return [_sum(self._trend(contexts, *pair), cells) for pair in pairs]

    def _shifted(self, contexts: Array, own: Array, rival: Array, lucky: bool) -> TwoPlayerPayoff:
        return self._mean(contexts, [own, rival])
