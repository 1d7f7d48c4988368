"""A posterior over one player's mean reward in every cell, logged or not.

It averages two accounts of the log: a short formula, and a Gaussian process. In each, a cell
also has a residual of its own, so that where nothing else fits the cell speaks for itself.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import spaced_codes
from ppenvs.data.counts import Counts, flat_index
from ppenvs.engine import blocks
from pplearn.models.rewards.accounts import (
    MOST_TABLED_CELLS,
    MeanRange,
    arranged,
    fit_accounts,
    gets_process,
)
from pplearn.models.rewards.observations import Scale
from pplearn.models.rewards.regression import LinearPosterior
from pplearn.models.rewards.search import NEGLIGIBLE
from pplearn.models.rewards.terms import Points
from pplearn.models.views import CONTEXT, every_code
from pplearn.solvers.threads import one_blas_thread

PROBED_LEVELS = 10  # of each axis: the ends, where extremes tend to lie, and enough in between
PROBED_DRAWS = 16  # give the quartiles of the extremes


class Prediction(NamedTuple):
    """The posterior mean and deviation in some cells, in the reward's own units."""

    mean: Array
    deviation: Array


class Cells(NamedTuple):
    """Some cells, with each one's rows and its standardised mean reward, or 0 if it has none."""

    visits: Array
    means: Array


def _places(codes: Sequence[Array], shape: Sequence[int]) -> Array:
    """The flat indices of cells whose codes broadcast together."""
    places = np.zeros((), np.int64)
    for code, size in zip(codes, shape, strict=True):
        places = places * size + code
    return places


class RewardPosterior:
    """The posterior over player 0's reward in a log of two players.

    Args:
        counts: The log.
        rng: Chooses the cells to fit, if there are many.
        factored: Whether to keep to one account, which a Kronecker payoff can hold.
        process_cells: The most cells of a game that gets the Gaussian process. Its fit takes a
            bounded time, but ``predict`` takes 32 draws of it in every cell.

    Attributes:
        counts: The log as it was fitted: perhaps with new values for its codes, and with each
            row's mirror image.
        scale: What standardises the rewards.
        formula: The regression on the terms that the search chose.
        accounts: Each fit of the standardised rewards, with its share of the posterior.
    """

    @one_blas_thread()
    def __init__(
        self,
        counts: Counts,
        rng: np.random.Generator,
        factored: bool = False,
        process_cells: float = MOST_TABLED_CELLS,
    ) -> None:
        self._tabled = gets_process(counts, MOST_TABLED_CELLS)
        smooth = gets_process(counts, process_cells)
        self.counts = counts = arranged(counts, rng)
        self.scale = Scale.of(counts)
        self.formula, self.accounts = fit_accounts(counts, self.scale, rng, factored, smooth)
        self.vocabulary = self.formula.seen.points.vocabulary

    def _average(self, quantity: Callable[[LinearPosterior], float]) -> float:
        return float(sum(share * quantity(fit) for fit, share in self.accounts.items()))

    @property
    def noise_deviation(self) -> float:
        """Of a row about its cell's mean, in the reward's units."""
        return self.scale.unit * self._average(lambda fit: fit.noise.row) ** 0.5

    @property
    def residual_deviation(self) -> float:
        """Of a cell's own departure from what the others say of it, in the reward's units."""
        return self.scale.unit * self._average(lambda fit: fit.noise.residual) ** 0.5

    @property
    def range(self) -> MeanRange:
        """Where the declared range of the rewards puts their means."""
        return MeanRange.of(self.counts.spec, self.noise_deviation)

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        """The logged contexts, and the cells' sorted keys, in which a context counts by rank."""
        context, *others = self.counts.codes
        contexts, ranks = np.unique(context, return_inverse=True)
        return contexts, flat_index([ranks, *others], self.counts.spec.shape)

    @cached_property
    def _logged(self) -> Cells:
        """The logged cells in order, or where the game is small, its whole table."""
        counts = self.counts
        logged = Cells(counts.visits, (counts.mean(0) - self.scale.centre) / self.scale.unit)
        if counts.spec.cells > MOST_TABLED_CELLS:
            return logged
        tables = np.zeros((2, counts.spec.cells))
        keys = flat_index(counts.codes, counts.spec.shape)
        tables[0, keys], tables[1, keys] = logged
        return Cells(*tables)

    def cells(self, codes: Sequence[Array]) -> Cells:
        """What the log has of the cells whose codes broadcast together."""
        spec = self.counts.spec
        if spec.cells <= MOST_TABLED_CELLS:
            places = _places(codes, spec.shape)
            return Cells(*(table.take(places) for table in self._logged))
        contexts, keys = self._index
        context, *others = codes
        ranks = contexts.searchsorted(context).clip(max=len(contexts) - 1)
        ranks = np.where(contexts[ranks] == context, ranks, -1)
        wanted = _places([ranks, *others], spec.shape)
        places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        found = keys[places] == wanted
        return Cells(*(column[places] * found for column in self._logged))

    def _corrected(
        self, fit: LinearPosterior, points: Points, trend: Array, residual: float
    ) -> tuple[Array, Array]:
        """A fit's ``trend`` once each cell's own rows correct it, and the share of doubt left."""
        if not residual:
            return trend, np.ones(())
        visits, means = self.cells(points.codes)
        own = residual * visits
        trust = own / np.maximum(own + fit.noise.row, 1e-300)
        return trend + trust * (means - trend), 1 - trust

    def _mean(self, fit: LinearPosterior, points: Points) -> tuple[Array, Array]:
        trend = fit.values(points, fit.mean[:, None])[0]
        return self._corrected(fit, points, trend, fit.noise.residual)

    def _predict(self, codes: Sequence[Array]) -> Prediction:
        points = Points(self.vocabulary, codes)
        mean, square = np.zeros((2, *points.shape))
        for fit, share in self.accounts.items():
            own, doubt = self._mean(fit, points)
            variance = fit.variance(points) * doubt**2 + fit.noise.residual * doubt
            mean += share * own
            square += share * (own**2 + variance)
        deviation = np.sqrt((square - mean**2).clip(0))
        return Prediction(self.scale.centre + self.scale.unit * mean, self.scale.unit * deviation)

    @cached_property
    def _everywhere(self) -> Array:
        """``[2, C, X0, X1, A0, A1]``: the prediction in every cell."""
        tables = np.empty((2, *self.counts.spec.shape))
        for index, mesh in blocks(every_code(self.counts.spec)):
            tables[:, *index] = self._predict(mesh)
        return tables

    def predict(self, codes: Sequence[Array]) -> Prediction:
        """The posterior at cells whose codes broadcast together."""
        if self._tabled:  # a Gaussian process is quickest a whole table at a time
            return Prediction(*(table[tuple(codes)] for table in self._everywhere))
        return self._predict(codes)

    def mean(self, contexts: Array) -> Array:
        """``[n, X0, X1, A0, A1]``: the posterior mean in every cell of these contexts."""
        if self.counts.spec.cells <= MOST_TABLED_CELLS:
            return self._means[contexts]
        return self._mean_table(contexts)

    @cached_property
    def _means(self) -> Array:
        return self._mean_table(None)

    def _mean_table(self, contexts: Array | None) -> Array:
        axes = every_code(self.counts.spec, contexts)
        table = np.zeros([len(axis) for axis in axes])
        for index, mesh in blocks(axes):
            points = Points(self.vocabulary, mesh)
            for fit, share in self.accounts.items():
                table[index] += share * self._mean(fit, points)[0]
        return self.scale.centre + self.scale.unit * table

    def _largest_residual(self, fit: LinearPosterior) -> float:
        """The largest variance of a cell's residual that the log allows."""
        # A handful of cells cannot show that the others are like them.
        width = np.ptp(self.counts.spec.reward_ranges[0]) / self.scale.unit
        unknown = width / (len(self.counts.visits) + 1)
        return max(fit.noise.plausible_residual, float(unknown**2))

    def draws_at(self, axes: Sequence[Array], count: int, seed: int, widened: bool) -> Array:
        """``[count, ...]``: ``draws`` at these codes of each axis."""
        centre, unit = self.scale
        shared = np.random.default_rng(seed)
        local = np.random.default_rng([seed, int(axes[CONTEXT][0])])
        pairs = np.empty((count // 2, 2, *map(len, axes)))
        ends = np.round(np.cumsum(list(self.accounts.values())) * len(pairs)).astype(int)
        for fit, own in zip(self.accounts, np.split(pairs, ends[:-1]), strict=True):
            if not len(own):
                continue
            coefficients = np.c_[fit.mean, fit.covariance.draws(len(own), shared)]
            largest = self._largest_residual(fit) if widened else fit.noise.residual
            steps = np.linspace(1, 0, len(own)).reshape(-1, *[1] * len(axes))
            residuals = fit.noise.residual + steps**2 * (largest - fit.noise.residual)
            for index, mesh in blocks(axes):
                points = Points(self.vocabulary, mesh)
                values = fit.values(points, coefficients)
                mean, doubt = self._corrected(fit, points, values[0], largest)
                errors = values[1:]
                errors *= unit * doubt
                if largest > NEGLIGIBLE:
                    normals = local.standard_normal(errors.shape, np.float32)
                    normals *= np.sqrt(residuals, dtype=np.float32)
                    errors += unit * np.sqrt(doubt) * normals
                mean = centre + unit * mean
                above, below = own.swapaxes(0, 1)[:, :, *index]
                np.add(mean, errors, out=above)
                np.subtract(mean, errors, out=below)
        return pairs.reshape(count, *pairs.shape[2:])

    def draws(self, contexts: Array, count: int, seed: int, widened: bool = False) -> Array:
        """Plausible rewards, which come in pairs on either side of an account's mean.

        Args:
            contexts: ``[n]``: the contexts' codes.
            count: The number of draws, which must be even.
            seed: Calls with one seed draw the same functions, so their contexts fit together.
            widened: Whether the residuals range up to the largest that the log allows, which is
                right for an interval but not for a decision.

        Returns:
            ``[count, n, X0, X1, A0, A1]``, in the reward's units.
        """
        return self.draws_at(every_code(self.counts.spec, contexts), count, seed, widened)

    @cached_property
    def probed_codes(self) -> list[Array]:
        """A few evenly spaced codes on each axis, whose cells stand for the whole table."""
        _, *sizes = self.counts.spec.shape
        logged = np.unique(self.counts.codes[CONTEXT])
        contexts = logged[spaced_codes(len(logged), PROBED_LEVELS)]
        return [contexts, *(spaced_codes(size, PROBED_LEVELS) for size in sizes)]

    @cached_property
    def probe(self) -> Array:
        """``[draws, ...]``: plausible rewards in the cells of ``probed_codes``."""
        return self.draws_at(self.probed_codes, PROBED_DRAWS, seed=0, widened=False)
