"""The matrix of a regression's terms at some cells, and the posterior of its coefficients.

A table's columns never overlap, so its block of the precision is diagonal. Eliminating the largest
table first makes a solve linear in that table's size, where it would be cubic.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack

from ppenvs.core.checks import Array
from pplearn.models.rewards.terms import Points, Term

PADDING = 1e-13  # of a precision's diagonal, which keeps it positive definite despite rounding


def inverse_root(matrix: Array) -> Array:
    """An upper triangular R for which R Rᵀ is the inverse of a positive definite matrix."""
    padded = matrix.copy()
    padded.flat[:: len(matrix) + 1] *= 1 + PADDING
    # The transpose is the same matrix in the order that LAPACK takes without a copy.
    factor = cholesky(padded.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T)


class Covariance(NamedTuple):
    """The matrix ``root @ root.T + diag(own)``.

    Attributes:
        root: ``[coefficients, K]``, whose first K rows are upper triangular.
        own: ``[coefficients]``: 0 for the first K.
    """

    root: Array
    own: Array

    def diagonal(self) -> Array:
        """``[coefficients]``: the variances."""
        return np.einsum("ij,ij->i", self.root, self.root) + self.own

    def times(self, columns: Array) -> Array:
        """The product with a vector ``[coefficients]`` or a matrix ``[coefficients, n]``."""
        return self.root @ (self.root.T @ columns) + (self.own * columns.T).T

    def log_determinant(self) -> float:
        """The logarithm of the determinant."""
        leading = self.root.shape[1]
        return float(2 * np.log(self.root.diagonal()).sum() + np.log(self.own[leading:]).sum())

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """``[coefficients, count]``: normal draws with mean 0."""
        leading = self.root.shape[1]
        normals = rng.standard_normal((len(self.own), count))
        return self.root @ normals[:leading] + np.sqrt(self.own)[:, None] * normals


class Precision(NamedTuple):
    """The symmetric matrix ``[[leading, across.T], [across, diag(last)]]``."""

    leading: Array
    across: Array
    last: Array

    def with_prior(self, scale: float, prior: Array) -> "Precision":
        """This times ``scale``, plus the precision of independent coefficients' ``prior``."""
        first, last = np.split(1 / prior, [len(self.leading)])
        leading = scale * self.leading + np.diag(first)
        return Precision(leading, scale * self.across, scale * self.last + last)

    def inverse(self) -> Covariance:
        """The covariance, by the Schur complement of the diagonal block."""
        slopes = self.across / self.last[:, None]
        complement = self.leading - self.across.T @ slopes
        complement += np.diag(PADDING * self.leading.diagonal())
        root = inverse_root(complement)
        own = np.concatenate([np.zeros(len(root)), 1 / self.last])
        return Covariance(np.vstack([root, -slopes @ root]), own)


class Table(NamedTuple):
    """A table's columns, of which each cell has an entry in one.

    Attributes:
        levels: ``[cells]``: which one.
        values: ``[cells]``: the entry.
        span: The columns' places in the design.
    """

    levels: Array
    values: Array
    span: slice

    @property
    def size(self) -> int:
        """The number of columns."""
        return int(self.span.stop - self.span.start)


class Design:
    """The matrix ``[cells, coefficients]`` of some terms.

    Args:
        points: The cells.
        terms: The single terms, and then the tables.

    Attributes:
        singles: The number of single terms, whose columns are dense.
        leading: The number of coefficients before the last table's.
    """

    def __init__(self, points: Points, terms: Sequence[Term]) -> None:
        self._dense = points.columns([term for term in terms if not term.table])
        cells, self.singles = self._dense.shape
        self._tables: list[Table] = []
        self.leading = self._width = self.singles
        for term in terms[self.singles :]:
            self.leading = self._width
            self._width += points.vocabulary.size(term)
            levels = np.broadcast_to(points.level(term.table), points.shape).ravel()
            span = slice(self.leading, self._width)
            self._tables.append(Table(levels, points.columns([term])[:, 0], span))
        self._sparse = None
        if self._tables:
            places = [table.levels + table.span.start - self.singles for table in self._tables]
            values = [table.values for table in self._tables]
            starts = np.arange(cells + 1) * len(self._tables)
            entries = np.ravel(values, "F"), np.ravel(places, "F"), starts
            self._sparse = sparse.csr_array(entries, shape=(cells, self._width - self.singles))

    def __matmul__(self, coefficients: Array) -> Array:
        fitted = self._dense @ coefficients[: self.singles]
        if self._sparse is not None:
            fitted += self._sparse @ coefficients[self.singles :]
        return fitted

    def variances(self, covariance: Covariance) -> Array:
        """``[cells]``: the variance of each row's product with the coefficients."""
        shared = self @ covariance.root
        total = np.einsum("ij,ij->i", shared, shared)
        for levels, values, span in self._tables[-1:]:
            total += values**2 * covariance.own[span][levels]
        return total

    def project(self, columns: Array) -> Array:
        """The transposed design times ``columns``."""
        top = self._dense.T @ columns
        return top if self._sparse is None else np.concatenate([top, self._sparse.T @ columns])

    def gram(self, weights: Array) -> Precision:
        """The columns' products with each other, under these weights of the cells."""
        singles, leading = self.singles, self.leading
        products = np.zeros((self._width, leading))
        products[:, :singles] = self.project(self._dense * weights[:, None])
        products[:singles, singles:] = products[singles:leading, :singles].T
        diagonal = np.zeros(self._width)
        for one, other in combinations_with_replacement(self._tables, 2):
            entries = weights * one.values * other.values
            if one is other:
                diagonal[one.span] = np.bincount(one.levels, entries, one.size)
                continue
            joint = other.levels * one.size + one.levels
            block = np.bincount(joint, entries, other.size * one.size).reshape(-1, one.size)
            products[other.span, one.span] = block
            if other.span.stop <= leading:
                products[one.span, other.span] = block.T
        corner = products[:leading] + np.diag(diagonal[:leading])
        return Precision(corner, products[leading:], diagonal[leading:])
