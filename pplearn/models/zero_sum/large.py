"""The posterior of a game in which one context's table is too large to hold.

Its payoffs are the accounts' Kronecker terms, plus the residuals of the logged cells.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import FactoredPayoff, SparsePayoff, TwoPlayerPayoff, tracing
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


class FactoredModel(PosteriorModel):
    """A posterior whose rewards are sums of Kronecker terms. It builds no table."""

    @cached_property
    def _residuals(self) -> Array | None:
        """``[cells]``: what the logged cells' own rows add to the accounts, if anything."""
        counts, scale = self.counts, self.rewards.scale
        residuals = np.zeros(len(counts.visits))
        for fit, share in self.rewards.accounts.items():
            if fit.noise.residual < LEAST_RESIDUAL:
                continue
            errors = counts.mean(0) - scale.centre
            for start in range(0, len(errors), BLOCK_CELLS):
                part = slice(start, start + BLOCK_CELLS)
                points = Points(self.rewards.vocabulary, [code[part] for code in counts.codes])
                errors[part] -= scale.unit * fit.values(points, fit.mean[:, None])[0]
            residuals += share * fit.noise.residual * fit.noise.weights(counts.visits) * errors
        return residuals if residuals.any() else None

    def _cells(self, contexts: Array) -> list[SparsePayoff]:
        """The payoff of those residuals, under the mean beliefs."""
        if self._residuals is None:
            return []
        cells = np.flatnonzero(np.isin(self.counts.codes[CONTEXT], contexts))
        codes = [code[cells] for code in self.counts.codes]
        codes[CONTEXT] = contexts.searchsorted(codes[CONTEXT])
        weights = self.beliefs(contexts)[tuple(codes[axis] for axis in AXES.state)]
        shape = (len(contexts), *self.counts.spec.shape[1:])
        return [SparsePayoff.from_cells(codes, weights * self._residuals[cells], shape)]

    def _mesh(self, contexts: Array) -> Points:
        return Points(self.rewards.vocabulary, np.ix_(*every_code(self.counts.spec, contexts)))

    def _payoff(
        self,
        products: list[list[Array]],
        beliefs: Array,
        cells: Sequence[SparsePayoff],
        shifts: Sequence[Array] = (),
    ) -> TwoPlayerPayoff:
        """Standardised products, plus residuals, plus tables that broadcast to the cells."""
        centre, unit = self.rewards.scale
        shape = (len(beliefs), *self.counts.spec.shape[1:])
        offsets = [np.full([1] * len(shape), centre), *shifts]
        scaled = [[unit * first, *others] for first, *others in products]
        terms = []
        for factors in [*scaled, *([offset] for offset in offsets)]:
            terms += tracing.factored_payoff(tracing.Traced([factors]), beliefs, shape).terms
        trend = FactoredPayoff(terms, shape)
        return SumPayoff([trend, *cells]) if cells else trend

    def _mean(self, contexts: Array, shifts: Sequence[Array]) -> TwoPlayerPayoff:
        """The mean game, plus tables that broadcast to the cells."""
        mesh = self._mesh(contexts)
        products = []
        for fit, share in self.rewards.accounts.items():
            products += [[share * first, *others] for first, *others in fit.products(mesh, fit.mean)]
        return self._payoff(products, self.beliefs(contexts), self._cells(contexts), shifts)

    def payoff(self, contexts: Array | None = None) -> TwoPlayerPayoff:
        """The mean game, less the penalty on untried actions."""
        contexts = every_code(self.counts.spec, contexts)[CONTEXT]
        return self._mean(contexts, [-by_own_action(self.risks.penalty(contexts))])

    def draws(self, contexts: Array, count: int, rng: np.random.Generator) -> list[TwoPlayerPayoff]:
        """Plausible games, which differ in their beliefs, their account and its coefficients."""
        beliefs = self.beliefs.draws(contexts, count, rng, widened=True)
        mesh, cells = self._mesh(contexts), self._cells(contexts)
        rewards = []
        for fit, number in self.rewards.allotted(count).items():
            drawn = fit.mean + fit.covariance.draws(number, rng).T
            rewards += [fit.products(mesh, coefficients) for coefficients in drawn]
        return [self._payoff(*pair, cells) for pair in zip(rewards, beliefs, strict=True)]

    def _shifted(
        self, contexts: Array, own: Array, rival: Array, lucky: bool | None
    ) -> TwoPlayerPayoff:
        return self._mean(contexts, [own, rival])
