"""A Gaussian process on the rewards, whose kernel is learned from the marginal likelihood.

The process is a sum of the features of a ``Spectrum``, with independent coefficients. Their log
variances are linear in the features' traits, such as which axes they vary along and how quickly.
So the log decides which axes interact, how smooth the reward is along each, and where it jumps.
"""

import copy
from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from pplearn.models.rewards.design import Covariance, inverse_root
from pplearn.models.rewards.observations import Noise, Observations, Scale
from pplearn.models.rewards.regression import LinearPosterior
from pplearn.models.rewards.spectrum import Spectrum, make_spectrum
from pplearn.models.rewards.terms import Points, Vocabulary

FEATURES = 500  # in a fit, whose time is cubic in them; 100,000 noisy rows determine about 250
SKETCH_FEATURES = 160  # in a quick fit, which only has to tell two arrangements of a log apart
SKETCHED_CELLS = 2**12  # for such a fit: 25 for each feature
# Rounds of choosing the features and refitting the noise. Each has a share of the features and a
# limit on the cells, as the first ones only have to find the kernel roughly.
ROUNDS = ((0.5, 2**12), (0.5, 2**12), (1.0, 2**13), (1.0, 2**62))
FEATURES_A_FREEDOM = 6  # on more cells, for each degree of freedom that they may determine
BEYOND_CHANCE = 3.0  # the χ² explained by each degree of freedom; a fit to noise gets up to 2
UNPROVEN_FEATURES = 48  # while a fit does no better: the smoothest, where a faint trend would show
STEPS = 2  # of Fisher scoring in each round, after which the fit's error has settled
LONGEST_STEP = 3.0  # in a log variance, beyond which the quadratic model of the evidence fails
FELT = 0.05  # the share of a coefficient that the log must determine for that limit to apply
LEAST_SIGNAL = 0.01  # a feature's variance over that of its estimate, below which it is left out
LOG_VARIANCES = (-25.0, 4.0)  # about the range that a formula's coefficients have
BLOCK_CELLS = 2**11  # whose features are held at once, in the cache
# Single precision halves the time of a fit to many cells, and shrinks it by about 1 in 4,000. That
# is far below the noise, unless the cells' total weight is very high.
SINGLE_PRECISION_CELLS = 2**13
SINGLE_PRECISION_WEIGHT = 1e7
ROUNDINGS = 4  # a bound on the error of a product of two features, in units of the last place
TABLE_WORK = 4  # the features at a cell that take as long as one cell of a whole table
MOST_TABLE_CELLS = 2**21  # that are filled in order to read some of them: 16 MB
NEGLIGIBLE_PRODUCT = 0.05  # of the posterior's deviation, so that a few dozen hardly add to it


class SmoothRegression(LinearPosterior):
    """The posterior of the likeliest features of a spectrum.

    Args:
        seen: The cells to fit.
        spectrum: The candidate features.
        size: The most features.

    Attributes:
        features: The indices of the chosen candidates.
        errors: ``[cells]``: the mean rewards less the fit.
    """

    def __init__(self, seen: Observations, spectrum: Spectrum, size: int = FEATURES) -> None:
        self.spectrum = spectrum
        self.noise = Noise.fit(seen, seen.means, freedom=1)
        self._effects: Array = np.zeros(spectrum.candidates.traits.shape[1])
        for number, (share, cells) in enumerate(ROUNDS):
            most = share * size
            sample = seen.thinned(cells)
            if number:
                self.noise = Noise.fit(self.seen, self.errors, freedom=self._freedom)
                growth = len(sample.means) / len(self.seen.means)
                if growth > 1:
                    most = min(most, self._worthwhile(growth))
            self.seen: Observations = sample
            self._choose(int(most))
            self._summarise()
            for _ in range(STEPS):
                self._improve()
            self._measure()

    def _worthwhile(self, growth: float) -> float:
        """The number of features that are worth fitting to so many times the present cells."""
        weights = self.noise.weights(self.seen.visits)
        explained = weights @ (self.seen.means**2 - self.errors**2)
        if explained < BEYOND_CHANCE * self._freedom:
            return UNPROVEN_FEATURES
        return FEATURES_A_FREEDOM * (1 + growth * self._freedom)

    def _choose(self, size: int) -> None:
        """Take the features with the largest prior variances."""
        candidates = self.spectrum.candidates
        logs = candidates.baseline + candidates.traits @ self._effects.astype(np.float32)
        largest = np.argsort(-logs, kind="stable")[:size]
        signal = np.exp(logs[largest].clip(*LOG_VARIANCES))
        signal *= self.noise.weights(self.seen.visits).sum()
        self.features = largest[: max(1, (signal > LEAST_SIGNAL).sum())]
        self._traits = candidates.traits[self.features].astype(float)

    def _blocks(self, points: Points, dtype: type = float) -> Iterator[tuple[slice, Array]]:
        """Some of a list of cells at a time, with their features ``[cells, features]``."""
        columns = self.spectrum.columns(self.features, dtype)
        for start in range(0, points.shape[0], BLOCK_CELLS):
            cells = slice(start, start + BLOCK_CELLS)
            yield cells, columns(points.select(cells))

    def _summarise(self) -> None:
        """Reduce the cells to the features' weighted products with each other and the rewards."""
        weights = self.noise.weights(self.seen.visits)
        rough = len(weights) > SINGLE_PRECISION_CELLS and weights.sum() < SINGLE_PRECISION_WEIGHT
        dtype = np.float32 if rough else np.float64
        roots = np.sqrt(weights).astype(dtype)
        targets = roots * self.seen.means.astype(dtype)
        self._gram = np.zeros((len(self.features),) * 2)
        self._moments = np.zeros(len(self.features))
        for cells, columns in self._blocks(self.seen.points, dtype):
            columns *= roots[cells, None]
            self._gram += columns.T @ columns
            self._moments += columns.T @ targets[cells]
        # Rounding must not leave the products short of being positive definite.
        slack = ROUNDINGS * len(self.features) * np.finfo(dtype).eps
        self._gram += np.diag(slack * self._gram.diagonal())
        self._solve()

    def _solve(self) -> None:
        logs = self.spectrum.candidates.baseline[self.features] + self._traits @ self._effects
        deviations = np.exp(logs.clip(*LOG_VARIANCES) / 2)
        # In units of the prior's deviations, the precision is the identity plus the log's part.
        precision = self._gram * np.outer(deviations, deviations)
        precision.flat[:: len(precision) + 1] += 1
        self._root = inverse_root(precision)
        self._scores = self._root @ (deviations * self._moments @ self._root)
        self.mean = deviations * self._scores
        self.covariance = Covariance(deviations[:, None] * self._root, np.zeros(len(deviations)))

    def _improve(self) -> None:
        """One step of Fisher scoring for the traits' effects."""
        shares = np.eye(len(self._root)) - self._root @ self._root.T
        determined = shares.diagonal()
        surplus = self._scores**2 - determined
        # A coefficient far above its prior bends the evidence more than is expected.
        information = shares**2 / 2 + np.diag(surplus.clip(0) * determined / 4)
        self._curvature = self._traits.T @ information @ self._traits + np.eye(len(self._effects))
        step = np.linalg.solve(self._curvature, self._traits.T @ surplus / 2 - self._effects)
        longest = np.abs(self._traits @ step)[determined > FELT].max(initial=LONGEST_STEP)
        self._effects = self._effects + step * LONGEST_STEP / longest
        self._solve()

    @property
    def _freedom(self) -> float:
        """The degrees of freedom that the fit uses."""
        return float(len(self._root) - np.square(self._root).sum())

    def _measure(self) -> None:
        self.errors = self.seen.means - self.values(self.seen.points, self.mean[:, None])[0]

    def at_every_level(self, codes: Sequence[Array], axis: int) -> Array:
        """``[cells, levels]``: the posterior mean in listed cells, as one axis's code varies."""
        if self._cells <= MOST_TABLE_CELLS:
            others = tuple(code for other, code in enumerate(codes) if other != axis)
            return np.moveaxis(self._tables(self.mean[:, None])[0], axis, -1)[others]
        lines = [code[:, None] for code in codes]
        lines[axis] = np.arange(len(self.spectrum.waves[axis]))[None]
        points = Points(self.seen.points.vocabulary, lines)
        return self.spectrum.lines(points, self.features, self.mean, axis)

    @property
    def _cells(self) -> int:
        """The number of cells in the game."""
        return prod(map(len, self.spectrum.waves))

    def _tables(self, coefficients: Array) -> Array:
        """``[count, C, X0, X1, A0, A1]``: the functions with ``[coefficients, count]``."""
        mesh = np.ix_(*(np.arange(len(waves)) for waves in self.spectrum.waves))
        return self.values(Points(self.seen.points.vocabulary, mesh), coefficients)

    @property
    def evidence(self) -> float:
        """The log marginal likelihood, with the traits' effects integrated by Laplace's rule."""
        complexity = self._scores @ self._scores - 2 * np.log(self._root.diagonal()).sum()
        complexity += self._effects @ self._effects + np.linalg.slogdet(self._curvature)[1]
        return self.seen.log_likelihood(self.errors, self.noise) - float(complexity) / 2

    def unexplained(self, columns: Array) -> Array:
        """The weighted square of what the fit cannot make of each column ``[cells, K]``."""
        weighted = columns * self.noise.weights(self.seen.visits)[:, None]
        blocks = self._blocks(self.seen.points)
        overlap = np.sum([each.T @ weighted[cells] for cells, each in blocks], axis=0)
        explained = (overlap * self.covariance.times(overlap)).sum(axis=0)
        return (columns * weighted).sum(axis=0) - explained

    def values(self, points: Points, coefficients: Array) -> Array:
        """``[count, ...]``: the functions with ``[coefficients, count]``, at some cells."""
        if points.is_mesh:
            return self.spectrum.tables(points, self.features, coefficients)
        count = coefficients.shape[1]
        entries = count * self._cells
        if entries <= min(MOST_TABLE_CELLS, prod(points.shape) * len(self.features) / TABLE_WORK):
            return np.array([table[tuple(points.codes)] for table in self._tables(coefficients)])
        codes = [code.ravel() for code in np.broadcast_arrays(*points.codes)]
        blocks = self._blocks(Points(points.vocabulary, codes))
        values = np.concatenate([columns @ coefficients for _, columns in blocks])
        return values.T.reshape(count, *points.shape)

    def products(self, points: Points, coefficients: Array) -> list[list[Array]]:
        """One function as a sum of products, less those that are far below the fit's doubt."""
        tolerance = NEGLIGIBLE_PRODUCT * np.sqrt(self.covariance.diagonal().sum())
        return self.spectrum.products(points, self.features, coefficients, tolerance)

    def refitted(self, seen: Observations) -> "SmoothRegression":
        """The posterior of the same features and kernel, given other cells."""
        other = copy.copy(self)
        other.seen = seen
        other._summarise()
        other._measure()
        return other


def sketch(counts: Counts, scale: Scale, coarse: bool = False) -> SmoothRegression:
    """A quick fit of player 0's rewards, which may jump where the higher action changes.

    Args:
        counts: A log of two players.
        scale: What standardises the rewards.
        coarse: Whether to keep to the smoothest half of each axis's waves, so that the fit cannot
            follow levels that are out of order.
    """
    vocabulary = Vocabulary(counts.spec)
    spectrum = make_spectrum(counts.spec, vocabulary.higher_action()[:1], coarse)
    return SmoothRegression(Observations.of(counts, vocabulary, scale), spectrum, SKETCH_FEATURES)
