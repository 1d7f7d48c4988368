"""The default learner's game when one context's table is too large to hold: Kronecker terms and sparse cells."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import FactoredPayoff, SparsePayoff, TwoPlayerPayoff, tracing
from pplearn.models.rewards import RewardPosterior
from pplearn.models.terms import Points

BLOCK_CELLS = 2**18


class SumPayoff(TwoPlayerPayoff):
    def __init__(self, parts: Sequence[TwoPlayerPayoff]) -> None:
        self.parts = parts
        self.shape = parts[0].shape

    def against(self, seat: int, rival: Array) -> Array:
        return np.add.reduce([part.against(seat, rival) for part in self.parts])

    def astype(self, dtype: type) -> TwoPlayerPayoff:
        return SumPayoff([part.astype(dtype) for part in self.parts])

    def select(self, contexts: Array) -> TwoPlayerPayoff:
        return SumPayoff([part.select(contexts) for part in self.parts])

    def block(self, rows: Array, columns: Array) -> Array:
        return np.add.reduce([part.block(rows, columns) for part in self.parts])

    @property
    def work(self) -> float:
        return sum(part.work for part in self.parts)

    def _matrices(self) -> Array:
        return np.add.reduce([part.matrices() for part in self.parts])


def trend_payoff(
    critic: RewardPosterior, contexts: Array, prior: Array, coefficients: Array
) -> FactoredPayoff:
    """The payoff of the regression with these coefficients, in the critic's standardised units."""
    model, shape = critic.model, (len(contexts), *critic.counts.spec.shape[1:])
    points, terms = Points(critic.vocabulary, np.ix_(contexts, *map(np.arange, shape[1:]))), []
    for term, start in zip(model.terms, model.starts, strict=True):
        factors = [
            np.array(coefficients[start + points.level(term.table)], ndmin=5),
            *map(points.factor, term.factors),
        ]
        terms += tracing.factored_payoff(tracing.Traced([factors]), prior, shape).terms
    return FactoredPayoff(terms, shape)


def cell_payoff(
    critic: RewardPosterior, contexts: Array, prior: Array, caution: float
) -> list[SparsePayoff]:
    """What the logged cells add to the trend: their residuals, and the caution that they make unnecessary."""
    counts, noise = critic.counts, critic.model.noise
    if noise.residual < 1e-6:
        return []
    cells = np.flatnonzero(np.isin(counts.codes[0], contexts))
    codes = [
        contexts.searchsorted(counts.codes[0][cells]),
        *(code[cells] for code in counts.codes[1:]),
    ]
    gains = np.empty(len(cells))
    for start in range(0, len(cells), BLOCK_CELLS):
        part = slice(start, start + BLOCK_CELLS)
        known = critic.predict([code[cells[part]] for code in counts.codes])
        relief = noise.residual**0.5 - np.sqrt(known.residual_variance) / critic.unit
        gains[part] = (known.mean - known.trend) / critic.unit + caution * relief
    return [
        SparsePayoff.from_cells(
            codes, gains * prior[tuple(codes[:3])], (len(contexts), *counts.spec.shape[1:])
        )
    ]


def mean_payoff(
    critic: RewardPosterior, contexts: Array, prior: Array, caution: float
) -> TwoPlayerPayoff:
    """The posterior mean less ``caution`` deviations of each cell's residual, up to a constant."""
    trend = trend_payoff(critic, contexts, prior, critic.model.mean)
    cells = cell_payoff(critic, contexts, prior, caution)
    return SumPayoff([trend, *cells]) if cells else trend
