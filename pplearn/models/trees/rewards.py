"""One seat's reward for each move of a tree, with what the log leaves in doubt."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from ppenvs.core.checks import Array
from pplearn.models.trees.features import EdgeFacts, Feature, combine, untried
from pplearn.models.trees.kernel import CellBlock, FittedKernel, KernelInputs, fit_kernel
from pplearn.models.trees.visits import TreeLog

BLOCK_CELLS = 200
MOST_BLOCKS = 20
"""The kernel is fitted to at most this many blocks of that many cells, in about a second."""
MOST_ANCHORS = 1500
"""Logged cells through which all others are predicted. The cost grows with the square."""
PREDICTION_WORK = 3e10
"""Cells times anchors squared. A larger game gets fewer anchors, and so keeps to a few seconds."""
CHUNK_CELLS = 4096
"""Cells that are predicted at once, in about 50 MB."""
ANCHOR_TOLERANCE = 1e-7
"""Of the rewards' variance. A cell that the anchors already fix this well is not made one."""
FEWEST_REPEATS = 8
"""Repeated rows from which a noise level is estimated. With fewer, the nugget stands in for it."""
DRAWS = 24
"""Plausible reward functions that are kept. A deviation from them is good to about 15%."""
TUNING_SPREAD = 0.2
"""Of the rewards' size: how far one level's scale or shift may be off before any row is seen."""
ROUNDING = 1e-12
"""Of a sum of numbers: a smaller difference is left by rounding."""


class LoggedCells:
    """A seat's rewards, added up over the edges of each cell.

    Args:
        log: The log.
        moves: The facts about its tree's edges.

    Attributes:
        of_edges: Each edge's cell ``[E]``.
        edges: One edge ``[C]`` of each cell.
        visits: Each cell's rows ``[C]``.
        done: Whether each cell ends the episode ``[C]``.
    """

    def __init__(self, log: TreeLog, moves: EdgeFacts) -> None:
        self.log = log
        self.moves = moves
        self.of_edges, self.edges = combine([*moves.situation, moves.outcome])
        self.visits = np.bincount(self.of_edges, log.visits)
        self.done = moves.done[self.edges]

    def means(self, seat: int) -> Array:
        """The mean reward ``[C]`` of ``seat``, and 0 in a cell that was never logged."""
        return np.bincount(self.of_edges, self.log.sums[seat]) / np.maximum(self.visits, 1)

    def noise(self, seat: int) -> Array:
        """The variance ``[C]`` of one reward, pooled over last steps and over the others."""
        noise = np.zeros(len(self.visits))
        if self.log.spec.deterministic:
            return noise
        squares = np.bincount(self.of_edges, self.log.squares[seat])
        scatter = squares - self.visits * self.means(seat) ** 2
        scatter[scatter < ROUNDING * squares] = 0.0
        repeats = np.maximum(self.visits - 1, 0)
        for part in (self.done, ~self.done):
            if repeats[part].sum() >= FEWEST_REPEATS:
                pooled = scatter[part].sum() / repeats[part].sum()
                # A cell with many rows shows its own noise, which may be none.
                own = scatter[part] + FEWEST_REPEATS * pooled
                noise[part] = own / (repeats[part] + FEWEST_REPEATS)
        return noise


class RewardModel:
    """A Gaussian process on the features of the moves.

    Args:
        cells: The log's cells.
        seat: Whose reward it is.
        rng: The source of randomness.

    Attributes:
        mean: The expected reward ``[C]`` of each cell.
        errors: Plausible errors ``[DRAWS, C]`` of those.
        risks: How far ``[C]`` a reward may be off where the log tried nothing like it, whatever
            the process says. It is 0 elsewhere.
    """

    def __init__(self, cells: LoggedCells, seat: int, rng: np.random.Generator) -> None:
        self._rng = rng
        means, visits = cells.means(seat), cells.visits
        noise = cells.noise(seat) / np.maximum(visits, 1)
        self.mean, self.risks = np.zeros((2, len(means)))
        self.errors = np.zeros((DRAWS, len(means)), np.float32)

        pays_early = (means[~cells.done] != 0).any() or noise[~cells.done].any()
        modelled = np.flatnonzero(cells.done | pays_early)
        features = cells.moves.of_results(cells.edges[modelled])
        means, visits, noise = means[modelled], visits[modelled], noise[modelled]
        seen = visits > 0
        centre = means[seen].mean()
        if abs(centre) < 2 * means[seen].std():  # then 0 may well be what many moves pay
            centre = 0.0
        unit = float(np.sqrt(np.mean((means[seen] - centre) ** 2 + noise[seen])))
        self.mean[modelled] = centre
        if unit > ROUNDING * abs(centre):
            scaled = (means - centre) / unit
            mean, errors = self._regress(features, scaled, noise / unit**2, visits)
            self.mean[modelled] += unit * mean
            self.errors[:, modelled] = unit * errors
        if cells.log.spec.deterministic:
            self.mean[modelled[seen]] = means[seen]
            self.errors[:, modelled[seen]] = 0.0
        low, high = cells.log.spec.reward_ranges[seat]
        self.risks[modelled] = untried(features, seen) * max(unit, (high - low) / 8)

    def _regress(
        self, features: Sequence[Feature], means: Array, noise: Array, visits: Array
    ) -> tuple[Array, Array]:
        """The posterior mean ``[n]`` and errors ``[DRAWS, n]``, from scaled means."""
        logged = np.flatnonzero(visits)
        # Cells are drawn in proportion to their rows, so that the surest come first.
        logged = logged[np.argsort(self._rng.exponential(size=len(logged)) / visits[logged])]
        fitted = logged[: MOST_BLOCKS * BLOCK_CELLS]
        blocks = []
        count = -(-len(fitted) // BLOCK_CELLS)
        for first in range(count):
            rows = fitted[first::count]
            blocks.append(CellBlock(KernelInputs(features, rows), means[rows], noise[rows]))
        kernel = fit_kernel(blocks, self._rng)
        most = min(MOST_ANCHORS, int(np.sqrt(PREDICTION_WORK / len(means))))
        basis = _Basis(kernel, features, logged[:most])

        precision = np.eye(basis.size)
        evidence = np.zeros(basis.size)
        for rows, values, rest in basis.chunks(logged):
            deviations = np.sqrt(rest + noise[rows])
            values /= deviations
            precision += values @ values.T
            evidence += values @ (means[rows] / deviations)
        factor = cholesky(precision, lower=True)
        white = self._rng.standard_normal((basis.size, DRAWS))
        whitened = np.column_stack([solve_triangular(factor, evidence, lower=True), white])
        weights = solve_triangular(factor.T, whitened)

        mean, variances, precisions = np.empty((3, len(means)))
        errors = np.empty((DRAWS, len(means)))
        for rows, values, rest in basis.chunks(np.arange(len(means))):
            shared, *shared_errors = weights.T @ values
            # What the anchors leave unexplained is the cell's own, and its rows correct that.
            trust = (visits[rows] > 0) * rest / (rest + noise[rows])
            precisions[rows] = (visits[rows] > 0) / (rest + noise[rows])
            variances[rows] = rest + np.einsum("an,an->n", values, values)
            mean[rows] = shared + trust * (means[rows] - shared)
            own_errors = np.sqrt(rest * (1 - trust)) * self._rng.standard_normal((DRAWS, len(rows)))
            errors[:, rows] = (1 - trust) * np.array(shared_errors) + own_errors
        spread = np.sqrt(variances / variances[logged].mean())
        return mean, errors + self._tuning_errors(features, [mean, spread], precisions)

    def _tuning_errors(
        self, features: Sequence[Feature], shapes: Sequence[Array], precisions: Array
    ) -> Array:
        """Errors ``[DRAWS, n]`` that come from fitting the kernel to the same rows.

        Each level's scale and shift are like coefficients of its cells' mean and spread, so these
        are the errors of a linear regression on those ``shapes``.
        """

        def designs(rows: Array) -> Iterator[tuple[Array, Array]]:
            for chunk in _chunks(rows):
                marks = KernelInputs(features, chunk).marks
                yield chunk, np.hstack([marks * shape[chunk, None] for shape in shapes])

        size = len(shapes) * sum(len(feature.places) for feature in features)
        precision = np.eye(size) / TUNING_SPREAD**2
        for rows, design in designs(np.flatnonzero(precisions)):
            precision += (design.T * precisions[rows]) @ design
        white = self._rng.standard_normal((size, DRAWS))
        weights = solve_triangular(cholesky(precision), white)
        return np.vstack([design @ weights for _, design in designs(np.arange(len(precisions)))]).T


def _chunks(rows: Array) -> list[Array]:
    return np.split(rows, range(CHUNK_CELLS, len(rows), CHUNK_CELLS))


class _Basis:
    """Functions of a cell whose inner products give the kernel, through some anchors (Nyström)."""

    def __init__(
        self, kernel: FittedKernel, features: Sequence[Feature], candidates: Array
    ) -> None:
        self._kernel = kernel
        self._features = features
        cells = KernelInputs(features, candidates)
        covariance = kernel.between(cells, cells)
        tolerance = min(ANCHOR_TOLERANCE + kernel.nugget / 10, covariance.max() / 2)
        factor, order, self.size, _ = lapack.dpstrf(covariance, tol=tolerance, lower=True)
        self._factor = np.tril(factor[: self.size, : self.size])
        self._anchors = KernelInputs(features, candidates[order[: self.size] - 1])

    def chunks(self, rows: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Some of the ``rows`` ``[n]``, the functions ``[size, n]``, and the variance they miss."""
        for chunk in _chunks(rows):
            cells = KernelInputs(self._features, chunk)
            covariance = self._kernel.between(cells, self._anchors)
            values = solve_triangular(self._factor, covariance.T, lower=True, check_finite=False)
            missed = self._kernel.variances(cells) - np.einsum("an,an->n", values, values)
            yield chunk, values, np.maximum(missed, 0) + self._kernel.nugget
