"""Random draws that depend only on a bit generator's raw stream.

NumPy promises never to change that stream, but may change ``Generator``'s methods. Drawing from it
directly lets a seed mean the same rows on every machine and release.
"""

from functools import cached_property
from typing import cast

import numpy as np

from ppenvs.core.checks import Array, normalize, whole_number

Bits = np.random.BitGenerator

WORD_BITS = 32
"""The bits of one draw: half of a raw number."""
FAR_AHEAD = 2**100
"""More draws than any run makes, and far short of PCG64's period of 2¹²⁸."""


def stream(seed: int | None, *key: int) -> Bits:
    """The independent stream numbered ``key`` under ``seed``. None takes a fresh seed."""
    entropy = None if seed is None else whole_number("seed", seed, 0)
    return np.random.PCG64(np.random.SeedSequence(entropy, spawn_key=key))


def set_apart(bits: Bits) -> Bits:
    """Move an environment's PCG64 far ahead, so that an agent with its seed shares no draw."""
    return cast(np.random.PCG64, bits).advance(FAR_AHEAD)


def words(bits: Bits, count: int) -> Array:
    """``count`` uniform 32-bit integers, in the same order on any machine."""
    raw = bits.random_raw((count + 1) // 2)
    return raw.astype("<u8", copy=False).view("<u4")[:count]


def signed_uniform(bits: Bits, count: int) -> Array:
    """``count`` uniform draws from (-1, 1)."""
    return (words(bits, count) + 0.5) / 2 ** (WORD_BITS - 1) - 1


def uniform(bits: Bits, count: int) -> Array:
    """``count`` uniform draws from (0, 1). Inverted, they give what ``Categorical`` draws."""
    return (words(bits, count) + 0.5) / 2**WORD_BITS


def invert(weights: Array, points: Array) -> tuple[Array, Array]:
    """Lay each row's weights end to end, and find where a point falls.

    Args:
        weights: ``[n, outcomes]``.
        points: ``[n]``, each from 0 to its row's total.

    Returns:
        The outcome ``[n]`` whose stretch holds each point, and how far into it the point lies.
    """
    ends = weights.cumsum(axis=1)
    outcomes = (ends[:, :-1] <= points[:, None]).sum(axis=1, dtype=np.int32)
    rows = np.arange(len(points))
    starts = ends[rows, outcomes] - weights[rows, outcomes]
    return outcomes, points - starts


def draw_rows(probabilities: Array, bits: Bits) -> Array:
    """One outcome ``[n]`` from each row of ``[n, outcomes]``."""
    points = uniform(bits, len(probabilities)) * probabilities.sum(axis=1)
    outcomes, _ = invert(probabilities, points)
    return outcomes


class Categorical:
    """Draws from the rows of a table of weights by inverting their distribution functions.

    A guide table answers most draws from their leading bits, and the few that fall in a bucket
    with a boundary are searched. Probabilities are rounded to multiples of 2⁻³².

    Args:
        weights: ``[..., outcomes]``. The leading axes are flattened into rows.
    """

    GUIDE_BITS = 21
    """The guide has at most 2²¹ buckets, 8 MB, unless there are over a million rows."""
    SPARE_BITS = 6
    """With 64 buckets an outcome, under 2% of draws need a search."""
    SEARCH_COST = 4
    """A search takes about as long as filling this many buckets, so the guide is built only once
    the draws so far would have paid for it. The outcomes are the same either way."""

    def __init__(self, weights: Array) -> None:
        self._outcomes = weights.shape[-1]
        cumulative = normalize(weights.reshape(-1, self._outcomes)).cumsum(axis=1)
        rows = len(cumulative)
        thresholds = np.rint(cumulative / cumulative[:, -1:] * 2**WORD_BITS).astype(np.int64)
        # The row goes above the word, so that all rows make one sorted list.
        self._keys = (thresholds + (np.arange(rows)[:, None] << WORD_BITS)).ravel()

        wanted = self._outcomes.bit_length() + self.SPARE_BITS
        affordable = self.GUIDE_BITS - (rows - 1).bit_length()
        self._bits = max(1, min(wanted, affordable))
        self._buckets = rows << self._bits
        self._drawn = 0

    @cached_property
    def _guide(self) -> Array:
        """Each bucket's outcome, or -1 where it holds a boundary."""
        width = 1 << (WORD_BITS - self._bits)
        starts = np.arange(self._buckets) * width
        first = self._keys.searchsorted(starts, "right")
        settled = self._keys[first] >= starts + width
        return np.where(settled, first % self._outcomes, -1).astype(np.int32)

    def draw(self, bits: Bits, count: int, rows: Array | None = None) -> Array:
        """Draw outcomes.

        Args:
            bits: The source of randomness.
            count: The number of draws.
            rows: The row ``[count]`` of each draw. None will do where there is only one row.

        Returns:
            The outcomes ``[count]``.
        """
        drawn = words(bits, count)
        self._drawn += count
        if self._drawn * self.SEARCH_COST < self._buckets:
            return self._search(drawn, rows)
        buckets: Array = (drawn >> (WORD_BITS - self._bits)).view(np.int32)
        if rows is not None:
            buckets = buckets + (rows << self._bits)
        outcomes = self._guide.take(buckets)
        unsettled = np.flatnonzero(outcomes < 0)
        if len(unsettled):
            their_rows = None if rows is None else rows[unsettled]
            outcomes[unsettled] = self._search(drawn[unsettled], their_rows)
        return outcomes

    def _search(self, drawn: Array, rows: Array | None) -> Array:
        keys = drawn.astype(np.int64)
        if rows is not None:
            keys += rows.astype(np.int64) << WORD_BITS
        return (self._keys.searchsorted(keys, "right") % self._outcomes).astype(np.int32)
