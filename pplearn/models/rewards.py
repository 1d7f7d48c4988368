"""The default critic: a posterior over one player's mean reward in every cell, seen or not."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts, flat_index
from ppenvs.engine import blocks
from pplearn.models.indices import find_indices
from pplearn.models.regression import Design, Observations, Regression
from pplearn.models.search import Search
from pplearn.models.terms import Points, Vocabulary
from pplearn.solvers.threads import one_blas_thread

SEARCHED_CELLS = 2**15
FITTED_CELLS = 2**17
FEW_ACTIONS = 1.7  # distinct actions at an observation, on average
ENOUGH_ROWS = 10  # at an observation, for that to mean something
SHORT = 24.0  # the cost of about six plain terms


class Prediction(NamedTuple):
    """The posterior in some cells, in the reward's own units."""

    mean: Array
    deviation: Array
    trend: Array
    """The regression alone, before each cell's own rows correct it."""
    residual_variance: Array
    """The part of the variance that is independent from cell to cell."""
    errors: Array
    """``[draws, ...]``: joint draws of the truth less ``mean``."""


class RewardPosterior:
    """A regression that shares strength between cells, and a residual in each cell that stops it.

    With ``factored``, only terms that a Kronecker payoff can hold are considered.
    """

    @one_blas_thread()
    def __init__(
        self,
        counts: Counts,
        player: int,
        rng: np.random.Generator,
        factored: bool = False,
    ) -> None:
        self.counts = counts
        self.player = player
        self.range = counts.spec.reward_ranges[player]
        self.vocabulary = Vocabulary(counts.spec, factored)
        means = counts.mean(player)
        self.centre = float(means.mean())
        self.unit = max(float(means.std()), 1e-6 * (self.range[1] - self.range[0])) or 1.0
        self.means = (means - self.centre) / self.unit
        scatter, repeats = counts.scatter(player).sum() / self.unit**2, counts.rows - len(means)

        def observe(most: int) -> Observations:
            cells = (
                np.arange(len(means))
                if len(means) <= most
                else rng.choice(len(means), most, replace=False)
            )
            points, visits = (
                Points(self.vocabulary, [code[cells] for code in counts.codes]),
                counts.visits[cells],
            )
            return Observations(
                points, self.means[cells], visits, scatter, repeats, counts.spec.deterministic
            )

        # Exact rewards show their structure in fewer cells, and need none once every cell has been seen.
        searched = SEARCHED_CELLS // 4 if counts.spec.deterministic else SEARCHED_CELLS
        self.model = Search(observe(searched)).run(
            counts.spec.deterministic and len(means) == counts.spec.cells
        )
        if indices := find_indices(self.model):
            self.vocabulary = Vocabulary(counts.spec, factored, indices)
            self.model = Search(observe(searched)).run()
        if len(means) > searched:
            self.model = Regression(
                observe(FITTED_CELLS), self.model.variances, self.model.noise, passes=1
            )

    @property
    def guessing(self) -> bool:
        """Whether the player hardly ever varied its action, and no short exact formula makes up for that.

        Then the log cannot tell what an action does from what the type behind it does.
        """
        counts, own = self.counts, [0, 1 + self.player]
        rows = counts.pooled(own)
        shares = counts.visits / counts.pooled([*own, 1 + counts.spec.players + self.player])
        tried, usual_rows = shares @ rows / counts.rows, counts.visits @ rows / counts.rows
        noise, cost = self.model.noise, sum(map(self.vocabulary.cost, self.model.terms))
        exact = noise.residual < 1e-4 and noise.plausible_residual < 0.01 and cost < SHORT
        return bool(tried < FEW_ACTIONS and usual_rows >= ENOUGH_ROWS and not exact)

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        """The logged contexts, and the cells' sorted keys, in which a context counts by its rank."""
        contexts, ranks = np.unique(self.counts.codes[0], return_inverse=True)
        return contexts, flat_index([ranks, *self.counts.codes[1:]], self.counts.spec.shape)

    def _find(self, codes: Sequence[Array]) -> tuple[Array, Array]:
        """Which of these cells were logged, and where those are in the counts."""
        contexts, keys = self._index
        ranks = contexts.searchsorted(codes[0]).clip(max=len(contexts) - 1)
        ranks = np.where(contexts[ranks] == codes[0], ranks, -1)
        wanted = flat_index(np.broadcast_arrays(ranks, *codes[1:]), self.counts.spec.shape).ravel()
        at = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        found = np.flatnonzero(keys[at] == wanted)
        return found, at[found]

    def predict(
        self,
        codes: Sequence[Array],
        draws: Array | None = None,
        rng: np.random.Generator | None = None,
        widened: bool = False,
    ) -> Prediction:
        """At cells whose codes broadcast together. ``draws`` come from ``model.draws``, and need ``rng``.

        With ``widened``, the residual is as large as the log allows and not merely as large as it shows.
        """
        model, noise, points = self.model, self.model.noise, Points(self.vocabulary, codes)
        design = Design(points, model.terms)
        trend = design @ model.mean
        mean, doubt = trend.copy(), np.ones(len(trend))
        # A handful of cells cannot show that the others are like them.
        unknown = ((self.range[1] - self.range[0]) / self.unit / (len(self.means) + 1)) ** 2
        if residual := max(noise.plausible_residual, unknown) if widened else noise.residual:
            found, cells = self._find(codes)
            doubt[found] = noise.row / (residual * self.counts.visits[cells] + noise.row)
            mean[found] += (1 - doubt[found]) * (self.means[cells] - trend[found])
        own = residual * doubt
        errors = np.zeros((0, len(mean)))
        if draws is not None and rng is not None:
            errors = (design @ draws).T * doubt
            if (
                residual
            ):  # the draws range from the residual that the log shows to the one that it allows
                shares = (
                    noise.residual / residual
                    + (1 - noise.residual / residual) * np.linspace(1, 0, len(errors)) ** 2
                )
                errors += (
                    np.sqrt(shares)[:, None]
                    * np.sqrt(own)
                    * rng.standard_normal(errors.shape, np.float32)
                )
        variance = design.quadratic(model.covariance).clip(0) * doubt**2 + own
        return Prediction(
            self.centre + self.unit * mean.reshape(points.shape),
            self.unit * np.sqrt(variance).reshape(points.shape),
            self.centre + self.unit * trend.reshape(points.shape),
            self.unit**2 * own.reshape(points.shape),
            self.unit * errors.reshape(len(errors), *points.shape),
        )

    def tables(
        self,
        contexts: Array,
        count: int = 0,
        rng: np.random.Generator | None = None,
        widened: bool = False,
    ) -> Prediction:
        """``predict`` at every cell of these contexts, with ``count`` draws, in bounded working memory."""
        shape = (len(contexts), *self.counts.spec.shape[1:])
        draws = None if rng is None else self.model.draws(count, rng)
        tables = Prediction(
            np.empty(shape),
            np.empty(shape),
            np.empty(shape),
            np.empty(shape),
            np.empty((count, *shape)),
        )
        for index, mesh in blocks([contexts, *map(np.arange, shape[1:])]):
            for table, part in zip(tables, self.predict(mesh, draws, rng, widened), strict=True):
                table[(slice(None),) * (table.ndim - len(index)) + index] = part
        return tables
