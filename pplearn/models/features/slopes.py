"""A line in the features for each combination of types and actions, fitted to what a formula left.

A formula is short, so it cannot follow rewards in which every combination has slopes of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.sparse import csr_array

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.policies.features import Encoding

MOST_ENTRIES = 2**21  # of all the lines' Gram matrices, which are solved in a tenth of a second
RIDGES = np.geomspace(0.01, 100, 9)  # in rows: from nearly least squares to nearly no slopes
LEAST_GAIN = 0.02  # of the squared residuals, which no choice among those gains by luck


def _regressors(spec: Spec, encoding: Encoding, contexts: Array) -> Array:
    """``[..., 1 + features]``: a constant and the standardised features, with their tails back."""
    inputs = np.sinh(encoding(spec.contexts.take(np.ravel(contexts))), dtype=float)
    return np.c_[np.ones(len(inputs)), inputs].reshape(*np.shape(contexts), -1)


@dataclass(frozen=True)
class Slopes:
    """The lines.

    Attributes:
        spec: A game of two.
        encoding: What standardises its features.
        coefficients: ``[X0, X1, A0, A1, 1 + features]``.
    """

    spec: Spec
    encoding: Encoding
    coefficients: Array

    def __call__(self, codes: Sequence[Array]) -> Array:
        """The lines' values at cells whose codes broadcast together."""
        contexts, *others = codes
        regressors = _regressors(self.spec, self.encoding, contexts)
        return np.einsum("...k,...k", regressors, self.coefficients[tuple(others)])


def fit_slopes(
    cells: Counts, residuals: Array, encoding: Encoding, rng: np.random.Generator
) -> Slopes | None:
    """Fit the lines by ridge regression, with the ridge that best predicts a fifth of the cells.

    Args:
        cells: A log of two.
        residuals: ``[cells]``: what a formula left of their mean rewards.
        encoding: What standardises the features.
        rng: Chooses that fifth.

    Returns:
        The lines, or None if they gain nothing there, or are too many for the log.
    """
    (contexts, *others), (_, *sizes) = cells.codes, cells.spec.shape
    count, width = prod(sizes), 1 + encoding.width
    if count > len(residuals) or count * width**2 > MOST_ENTRIES:
        return None
    lines = np.ravel_multi_index(others, sizes)
    regressors = _regressors(cells.spec, encoding, contexts)
    both = np.c_[regressors, residuals]

    def moments(weights: Array) -> Array:
        """``[lines, width, width + 1]``: each line's Gram matrix, beside its right-hand side."""
        members = csr_array((weights, (lines, np.arange(len(lines)))), (count, len(lines)))
        return np.stack([members @ (column[:, None] * both) for column in regressors.T], axis=1)

    def solved(sums: Array, ridge: float) -> Array:
        return np.linalg.solve(sums[..., :-1] + ridge * np.eye(width), sums[..., -1:])[..., 0]

    checked = rng.random(len(lines)) < 0.2
    training = moments(1.0 * cells.visits * ~checked)
    errors = []
    for ridge in RIDGES:
        predicted = (solved(training, ridge)[lines[checked]] * regressors[checked]).sum(axis=1)
        errors.append(np.square(residuals[checked] - predicted).sum())
    if min(errors) >= (1 - LEAST_GAIN) * np.square(residuals[checked]).sum():
        return None
    coefficients = solved(moments(1.0 * cells.visits), RIDGES[np.argmin(errors)])
    return Slopes(cells.spec, encoding, coefficients.reshape(*sizes, width))
