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
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from ppenvs.core.checks import Array
from pplearn.models.trees.features import Feature

COMPONENTS = 2
"""One for each way in which a game commonly pays, as a fold and a showdown. A third adds little."""
SCALE_SPREAD = 1.5
"""The prior's deviation of a level's log scale, which lets a few levels switch a component off."""
SHIFT_SPREAD = 0.3
"""That of a level's shift. At 1, shifts fit the noise of smooth rewards."""
AMPLITUDE_SPREAD = 3.0
"""That of a component's log scale. A linear reward needs a large one with a small slope."""
ROUGHNESS_PRICE = 2.0
"""The prior's price, in log likelihood, of a slope of 1 or of a jump's square root of 1."""
FIRST_SLOPE, FIRST_JUMP, FIRST_SHIFT = 0.5, 0.15, 0.03
"""Where the search starts: every feature matters a little, and the components differ a little."""
LOG_NUGGETS = (-11.0, 1.0)
"""Of the variance of a cell's own part, in units of the rewards'. Less makes the search unstable."""
ITERATIONS = 80
"""Of the search. Twice as many changed the learned policies by less than their noise."""
MOST_LOG_SCALE = 5.0
"""Of a cell. Beyond it, the nugget is lost to rounding."""


class Component(NamedTuple):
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


class Cells:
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

    def points(self, component: Component) -> Array:
        """Where a component puts each cell ``[n, 2 F]``: by its places, and by its shifts."""
        return np.hstack([self.places * component.slopes, component.shifts[self.levels]])

    def log_scales(self, component: Component) -> Array:
        """The logarithm ``[n]`` of a component's standard deviation at each cell."""
        total = component.amplitude + component.scales[self.levels].sum(axis=1)
        return np.minimum(total, MOST_LOG_SCALE)

    def by_level(self, values: Array) -> Array:
        """The sums ``[D]`` over each level's cells, of ``values`` that broadcast to ``[n, F]``."""
        weights = np.broadcast_to(values, self.levels.shape).ravel()
        return np.bincount(self.levels.ravel(), weights, len(self.owners))


def _product(component: Component, first: Cells, second: Cells) -> Array:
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


class Kernel(NamedTuple):
    """A fitted kernel.

    Attributes:
        components: Its products.
        nugget: The variance of the part of a cell's reward that it shares with no other cell.
    """

    components: list[Component]
    nugget: float

    def between(self, first: Cells, second: Cells) -> Array:
        """The covariances ``[n, m]`` of ``first`` and ``second``, without the nugget."""
        return np.sum([_product(part, first, second) for part in self.components], axis=0)

    def variances(self, cells: Cells) -> Array:
        """The variance ``[n]`` of each of ``cells``, without the nugget."""
        return np.sum([np.exp(2 * cells.log_scales(part)) for part in self.components], axis=0)


class Block(NamedTuple):
    """Logged cells whose likelihood is computed together.

    Attributes:
        cells: The cells.
        means: Their mean rewards ``[n]``, scaled to a size of about 1.
        noise: The variance ``[n]`` of each of those means.
    """

    cells: Cells
    means: Array
    noise: Array


def _unpacked(vector: Array, cells: Cells) -> Kernel:
    levels, features = len(cells.owners), cells.levels.shape[1]
    cuts = np.cumsum([1, levels, levels, features])
    parts = [Component(*np.split(row, cuts)) for row in vector[1:].reshape(COMPONENTS, -1)]
    return Kernel(parts, float(np.exp(vector[0])))


def _component_gradient(component: Component, cells: Cells, weights: Array) -> Array:
    """The gradient, from that ``[n, n]`` with respect to the logarithms of the covariances."""
    totals = weights.sum(axis=1)
    points = cells.points(component)
    moved = -4 * (totals[:, None] * points - weights @ points)
    by_place, by_shift = np.split(moved, 2, axis=1)
    alike = np.take_along_axis(weights @ cells.marks, cells.levels, axis=1).sum(axis=0)
    free = 2 * totals * (cells.log_scales(component) < MOST_LOG_SCALE)
    gradient = Component(
        amplitude=free.sum(keepdims=True),
        scales=cells.by_level(free[:, None]),
        shifts=cells.by_level(by_shift),
        slopes=(by_place * cells.places).sum(axis=0),
        jumps=2 * component.jumps * (alike - totals.sum()),
    )
    return np.concatenate(gradient)


def _block_loss(kernel: Kernel, block: Block) -> tuple[float, Array]:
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


def _packed(cells: Cells, nugget: float, *values: float) -> Array:
    """A vector with these values for the nugget, and for the fields of each component."""
    levels, features = len(cells.owners), cells.levels.shape[1]
    component = np.repeat(values, [1, levels, levels, features, features])
    return np.append(nugget, np.tile(component, COMPONENTS))


def fit_kernel(blocks: Sequence[Block], rng: np.random.Generator) -> Kernel:
    """Find the parameters with the greatest posterior density.

    Args:
        blocks: The logged cells. The blocks are taken as independent, which keeps the cost linear
            in their number.
        rng: Breaks the symmetry between the components.

    Returns:
        The kernel.
    """
    cells = blocks[0].cells
    spreads = AMPLITUDE_SPREAD, SCALE_SPREAD, SHIFT_SPREAD
    roughness = 2 * ROUGHNESS_PRICE
    precisions = _packed(cells, 0.0, *np.power(spreads, -2.0), roughness, roughness)
    start = _packed(cells, -4.0, 0.0, 0.0, 0.0, FIRST_SLOPE, FIRST_JUMP)
    jitter = _packed(cells, 0.0, 0.0, FIRST_SHIFT, FIRST_SHIFT, FIRST_SHIFT, 0.0)
    start += jitter * rng.standard_normal(len(start))
    # The search runs on parameters in units that make the loss about equally steep in each.
    units = _packed(cells, 10.0, 3.0, 3.0, 0.5, 1.0, 0.5)

    def loss(scaled: Array) -> tuple[float, Array]:
        vector = scaled * units
        kernel = _unpacked(vector, cells)
        gradient = precisions * vector
        total = float(gradient @ vector) / 2
        for block in blocks:
            block_loss, block_gradient = _block_loss(kernel, block)
            total += block_loss
            gradient += block_gradient
        return total, gradient * units

    limits = [tuple(np.divide(LOG_NUGGETS, units[0]))] + [(None, None)] * (len(start) - 1)
    options = {"maxiter": ITERATIONS, "maxfun": 3 * ITERATIONS // 2, "maxcor": 30, "ftol": 1e-6}
    found = minimize(
        loss, start / units, jac=True, method="L-BFGS-B", bounds=limits, options=options
    )
    return _unpacked(found.x * units, cells)
