"""A log's rows as arrays, and ways to group them, for the tests of its assumptions."""

from collections.abc import Sequence
from math import isqrt, log, sqrt

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array

ROUNDING = 1e-9  # so that a sum which is zero but for rounding passes a threshold of zero
MOST_UNUSED = 8  # times the rows: codes up to that are quicker to count than to sort


def codes(rows: pa.Table, name: str) -> Array:
    """The column ``name`` of ``rows``, such as ``type_0``."""
    return np.asarray(rows[name])


def raw(rows: pa.Table, name: str) -> Array:
    """The column ``name`` before it was binned, or else its codes."""
    return codes(rows, f"raw_{name}" if f"raw_{name}" in rows.column_names else name)


def places_and_sizes(values: Array) -> tuple[Array, Array]:
    """Each of ``values`` as its place among the distinct ones, and each place's count."""
    codes_only = values.dtype.kind in "biu" and len(values) and values.min() >= 0
    if not codes_only or values.max() > MOST_UNUSED * len(values):
        return np.unique(values, return_inverse=True, return_counts=True)[1:]
    values = values.astype(np.intp, copy=False)
    sizes = np.bincount(values)
    return (np.cumsum(sizes > 0) - 1)[values], sizes[sizes > 0]


def ranks(values: Array) -> Array:
    """The share of ``values`` that lies below each, with ties counting half."""
    index, sizes = places_and_sizes(values)
    return (sizes.cumsum() - sizes / 2)[index] / len(values)


def few_levels(values: Array) -> Array:
    """Codes that cut n ``values`` by rank into at most √n / 2 levels."""
    levels = max(isqrt(len(values)) // 2, 1)
    return (ranks(values) * levels).astype(np.int64)


def groups(*columns: Array) -> Array:
    """A code for each row, counted from 0, that is equal where all the ``columns`` are."""
    joint = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        places, sizes = places_and_sizes(column)
        joint, _ = places_and_sizes(joint * len(sizes) + places)
    return joint


def shuffle_within(strata: Array) -> Array:
    """For each row, the position of a random row with the same of ``strata``, each used once."""
    ties = np.random.default_rng(0).random(len(strata))
    shuffled = np.empty(len(strata), np.int64)
    shuffled[np.argsort(strata, kind="stable")] = np.lexsort((ties, strata))
    return shuffled


def residuals(values: Array, strata: Array) -> Array:
    """Each of ``values`` less the mean of its stratum. ``strata`` come from ``groups``."""
    means = np.bincount(strata, values) / np.bincount(strata)
    return values - means[strata]


def variances(centred: Array, strata: Array) -> Array:
    """The sample variance in each stratum of some ``residuals``, and 0 in a stratum of one row."""
    return np.bincount(strata, centred**2) / np.maximum(np.bincount(strata) - 1, 1)


def bernstein(variance: float, step: float, chance: float) -> float:
    """How far from its mean a sum strays with at most some chance, by Bernstein's inequality.

    Args:
        variance: The sum's variance.
        step: The greatest size of one term.
        chance: The chance of straying further, in one direction.

    Returns:
        The distance.
    """
    surprise = -log(chance)
    return sqrt(2 * surprise * variance) + surprise * step / 3 + ROUNDING


def trend(strata: Array, values: Array, others: Sequence[Array], chance: float) -> bool:
    """Test whether a column rises or falls with any of some others.

    Args:
        strata: ``[n]``: the groups within which rows are compared.
        values: ``[n]``: the column.
        others: The other columns, each ``[n]``.
        chance: The greatest chance of a false alarm, in each direction.

    Returns:
        Whether some covariance is beyond what shuffles within the strata would give.
    """
    ours = residuals(values, strata)
    our_squares = np.bincount(strata, ours**2)
    for other in others:
        theirs = residuals(other, strata)
        variance = float(our_squares @ variances(theirs, strata))
        step = np.abs(ours).max() * np.abs(theirs).max()
        if abs(ours @ theirs) > bernstein(variance, step, chance / len(others)):
            return True
    return False
