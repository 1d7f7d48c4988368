"""The mean rewards of a log's cells, and the noise in them.

A cell's mean reward is a fitted function, plus a residual of its own, plus the noise of its rows.
The residual is what lets a model stop sharing strength: where nothing fits, each cell speaks for
itself. Rewards are standardised, so every variance here is a share of theirs.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from pplearn.models.rewards.terms import Points, Vocabulary
from pplearn.models.views import busiest

LEAST_VARIANCE = 1e-9  # a smaller error would leave too few digits in a Cholesky factor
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

    def thinned(self, most: int) -> "Observations":
        """At most ``most`` of the cells, always the same ones, with the scatter of them all."""
        if len(self.means) <= most:
            return self
        cells = busiest(self.visits, most, np.random.default_rng(0))
        points = self.points.select(cells)
        return replace(self, points=points, means=self.means[cells], visits=self.visits[cells])

    @cached_property
    def by_visits(self) -> tuple[Array, Array, Array]:
        """The distinct numbers of rows in a cell, each cell's place there, and each one's cells."""
        return np.unique(self.visits, return_inverse=True, return_counts=True)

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
        visits, groups, sizes = seen.by_visits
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
