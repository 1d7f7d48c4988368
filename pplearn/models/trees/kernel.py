"""A Gaussian process's kernel over discrete features, and the search for its parameters.

The kernel is a sum of a few *components*. In each, the covariance of two cells is the product over
the features of

    exp(scale[a] + scale[b] - slope² (place[a] - place[b])² - (shift[a] - shift[b])² - jump [a ≠ b])

for their levels a and b. ``slope`` serves a feature whose order matters, and ``jump`` one whose
order does not. ``shift`` finds levels that are alike, as two suits of one rank are. ``scale`` finds
levels that multiply the reward or switch it off, as the stakes or a deal do. With all four near
zero the feature is ignored. F is the number of features, and D that of all their levels together.
"""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ppenvs.core.checks import Array
from pplearn.models.trees.features import Feature

COMPONENTS = 2
"""One for each way to be paid, as by a fold or a showdown. On poker a third adds nothing."""
SCALE_SPREAD = 1.5
"""The prior's deviation of a level's log scale, which lets a few levels switch a component off."""
SURE_LEVEL = 0.07
"""The standard error of a level's rewards, in units of their size, below which it may have a scale
and a shift. Those would fit a rarer level's lucky rows exactly, where the jump shrinks them."""
SHIFT_SPREAD = 0.3
"""That of a level's shift, which is small so that shifts do not fit the noise of smooth rewards."""
AMPLITUDE_SPREAD = 3.0
"""That of a component's log scale. A linear reward needs a large one with a small slope."""
ROUGHNESS_PRICE = 2.0
"""The prior's price, in log likelihood, of a slope of 1 or of a jump's square root of 1."""
FIRST_SLOPE, FIRST_JUMP, FIRST_SHIFT = 0.5, 0.15, 0.03
"""Where the search starts: every feature matters a little, and the components differ a little."""
LOG_NUGGETS = (-11.0, 1.0)
"""Of the variance of a cell's own part, in units of the rewards'. Less is lost to rounding."""
FIRST_LOG_NUGGET = -4.0
"""Where its search starts: small, so that the components must explain the rewards."""
ITERATIONS = 300
"""Of the search, which then has Leduc poker's rewards to about a hundredth of a chip."""
STRIDES = (0.2, 0.07, 0.07, 0.035, 0.07, 0.035)
"""Its steps for the nugget and for each field of a component. Twice these still converge."""
MEAN_MEMORY, SQUARE_MEMORY = 0.85, 0.97
"""Adam's two decay rates, shorter than usual for so few steps."""
MOST_LOG_SCALE = 5.0
"""Of a cell. Beyond it, the nugget is lost to rounding."""


class KernelProduct(NamedTuple):
    """The parameters of one product.

    Attributes:
        amplitude: ``[1]``: the log scale that all cells share.
        scales: ``[D]``.
        shifts: ``[D]``.
        slopes: ``[F]``.
        jumps: ``[F]``: the square roots of the jumps.
    """

    amplitude: Array
    scales: Array
    shifts: Array
    slopes: Array
    jumps: Array


class KernelInputs:
    """Some cells, as a kernel reads them.

    Args:
        features: The features of all the cells.
        rows: Which cells ``[n]`` these are.

    Attributes:
        levels: Each cell's level ``[n, F]`` of each feature, numbered across all the features.
        places: Their places ``[n, F]``.
        marks: The same levels, one-hot ``[n, D]``.
        owners: The feature ``[D]`` of each level.
    """

    def __init__(self, features: Sequence[Feature], rows: Array) -> None:
        sizes = [len(feature.places) for feature in features]
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self.levels = np.empty((len(rows), len(sizes)), np.intp)
        self.places = np.empty((len(rows), len(sizes)))
        for index, feature in enumerate(features):
            self.levels[:, index] = feature.codes[rows] + sum(sizes[:index])
            self.places[:, index] = feature.places[feature.codes[rows]]
        self.marks = np.zeros((len(rows), sum(sizes)))
        np.put_along_axis(self.marks, self.levels, 1.0, axis=1)

    def points(self, component: KernelProduct) -> Array:
        """Where a component puts each cell ``[n, 2 F]``: by its places, and by its shifts."""
        return np.hstack([self.places * component.slopes, component.shifts[self.levels]])

    def log_scales(self, component: KernelProduct) -> Array:
        """The logarithm ``[n]`` of a component's standard deviation at each cell."""
        total = component.amplitude + component.scales[self.levels].sum(axis=1)
        return np.minimum(total, MOST_LOG_SCALE)

    def by_level(self, values: Array) -> Array:
        """The sums ``[D]`` over each level's cells, of ``values`` that broadcast to ``[n, F]``."""
        weights = np.broadcast_to(values, self.levels.shape).ravel()
        return np.bincount(self.levels.ravel(), weights, len(self.owners))


def _product(component: KernelProduct, first: KernelInputs, second: KernelInputs) -> Array:
    """One component's covariances ``[n, m]``, whose logarithms are one product of matrices."""
    jumps = component.jumps**2
    sides = []
    for cells in (first, second):
        points = cells.points(component)
        own = cells.log_scales(component) - (points**2).sum(axis=1) - jumps.sum() / 2
        sides.append((points, own, np.ones(len(own))))
    (points, own, ones), (other_points, other_own, other_ones) = sides
    left = np.column_stack([2 * points, first.marks * jumps[first.owners], own, ones])
    right = np.column_stack([other_points, second.marks, other_ones, other_own])
    logarithms = left @ right.T
    np.maximum(logarithms, -60.0, out=logarithms)  # denormal numbers are a hundred times slower
    return np.exp(logarithms, out=logarithms)


class FittedKernel(NamedTuple):
    """A fitted kernel.

    Attributes:
        components: Its products.
        nugget: The variance of the part of a cell's reward that it shares with no other cell.
    """

    components: list[KernelProduct]
    nugget: float

    def between(self, first: KernelInputs, second: KernelInputs) -> Array:
        """The covariances ``[n, m]`` of ``first`` and ``second``, without the nugget."""
        return reduce(iadd, (_product(part, first, second) for part in self.components))

    def variances(self, cells: KernelInputs) -> Array:
        """The variance ``[n]`` of each of ``cells``, without the nugget."""
        return np.sum([np.exp(2 * cells.log_scales(part)) for part in self.components], axis=0)


class CellBlock(NamedTuple):
    """Logged cells whose likelihood is computed together.

    Attributes:
        cells: The cells.
        means: Their mean rewards ``[n]``, scaled to a size of about 1.
        noise: The variance ``[n]`` of each of those means.
    """

    cells: KernelInputs
    means: Array
    noise: Array


def _unpacked(vector: Array, cells: KernelInputs) -> FittedKernel:
    levels, features = len(cells.owners), cells.levels.shape[1]
    cuts = np.cumsum([1, levels, levels, features])
    parts = [KernelProduct(*np.split(row, cuts)) for row in vector[1:].reshape(COMPONENTS, -1)]
    return FittedKernel(parts, float(np.exp(vector[0])))


def _component_gradient(component: KernelProduct, cells: KernelInputs, weights: Array) -> Array:
    """The gradient, from that ``[n, n]`` with respect to the logarithms of the covariances."""
    totals = weights.sum(axis=1)
    points = cells.points(component)
    moved = -4 * (totals[:, None] * points - weights @ points)
    by_place, by_shift = np.split(moved, 2, axis=1)
    alike = np.take_along_axis(weights @ cells.marks, cells.levels, axis=1).sum(axis=0)
    free = 2 * totals * (cells.log_scales(component) < MOST_LOG_SCALE)
    gradient = KernelProduct(
        amplitude=free.sum(keepdims=True),
        scales=cells.by_level(free[:, None]),
        shifts=cells.by_level(by_shift),
        slopes=(by_place * cells.places).sum(axis=0),
        jumps=2 * component.jumps * (alike - totals.sum()),
    )
    return np.concatenate(gradient)


def _block_loss(kernel: FittedKernel, block: CellBlock) -> tuple[float, Array]:
    """Minus the log marginal likelihood of a block, and its gradient."""
    products = [_product(part, block.cells, block.cells) for part in kernel.components]
    covariance = sum(products[1:], products[0].copy())
    covariance[np.diag_indices_from(covariance)] += kernel.nugget + block.noise
    factor, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    solved, _ = lapack.dpotrs(factor, block.means, lower=True)
    loss = block.means @ solved / 2 + np.log(np.abs(factor.diagonal())).sum()
    triangle, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    slope = triangle + triangle.T
    slope[np.diag_indices_from(slope)] /= 2
    slope -= np.outer(solved, solved)
    slope /= 2
    gradient = [np.array([kernel.nugget * slope.trace()])]
    for part, product in zip(kernel.components, products, strict=True):
        gradient.append(_component_gradient(part, block.cells, slope * product))
    return float(loss), np.concatenate(gradient)


def _packed(cells: KernelInputs, nugget: float, *values: float) -> Array:
    """A vector with these values for the nugget, and for the fields of each component."""
    levels, features = len(cells.owners), cells.levels.shape[1]
    component = np.repeat(values, [1, levels, levels, features, features])
    return np.append(nugget, np.tile(component, COMPONENTS))


def _free_parameters(blocks: Sequence[CellBlock]) -> Array:
    """A vector with 0 for the scale and the shift of each seldom logged level, and otherwise 1."""
    cells = blocks[0].cells
    precisions = np.zeros(len(cells.owners))
    for block in blocks:
        precisions += block.cells.by_level(1 / (block.noise[:, None] + np.exp(LOG_NUGGETS[0])))
    sure = precisions >= SURE_LEVEL**-2
    features = np.ones(cells.levels.shape[1])
    component = KernelProduct(np.ones(1), sure, sure, features, features)
    return np.append(1.0, np.tile(np.concatenate(component), COMPONENTS))


def fit_kernel(blocks: Sequence[CellBlock], rng: np.random.Generator) -> FittedKernel:
    """Climb the parameters' posterior density by Adam (Kingma and Ba, 2015), a block a step.

    The parameters' scales differ too much for L-BFGS, which on poker ends about a hundred times
    further from the rewards in twice the time.

    Args:
        blocks: The logged cells. The blocks are taken as independent.
        rng: Breaks the symmetry between the components.

    Returns:
        The kernel.
    """
    cells = blocks[0].cells
    spreads = AMPLITUDE_SPREAD, SCALE_SPREAD, SHIFT_SPREAD
    roughness = 2 * ROUGHNESS_PRICE
    precisions = _packed(cells, 0.0, *np.power(spreads, -2.0), roughness, roughness)
    vector = _packed(cells, FIRST_LOG_NUGGET, 0.0, 0.0, 0.0, FIRST_SLOPE, FIRST_JUMP)
    jitter = _packed(cells, 0.0, 0.0, FIRST_SHIFT, FIRST_SHIFT, FIRST_SHIFT, 0.0)
    free = _free_parameters(blocks)
    vector += free * jitter * rng.standard_normal(len(vector))
    strides = free * _packed(cells, *STRIDES)

    mean, square = np.zeros((2, len(vector)))
    for step in range(1, ITERATIONS + 1):
        _, gradient = _block_loss(_unpacked(vector, cells), blocks[step % len(blocks)])
        gradient += precisions * vector / len(blocks)
        mean += (1 - MEAN_MEMORY) * (gradient - mean)
        square += (1 - SQUARE_MEMORY) * (gradient**2 - square)
        size = np.sqrt(square / (1 - SQUARE_MEMORY**step)) + 1e-8
        slowing = min(1.0, 2 * (1 - step / ITERATIONS))  # over the second half, to settle
        vector -= slowing * strides * mean / (1 - MEAN_MEMORY**step) / size
        vector[0] = np.clip(vector[0], *LOG_NUGGETS)
    return _unpacked(vector, cells)
