"""Random draws that depend only on a bit generator's raw stream.

NumPy promises never to change that stream, but may change ``Generator``'s methods. Drawing from it
directly lets a seed mean the same rows on every machine and release.
"""

from typing import Any

import numpy as np

from ppenvs.core.checks import Array, normalize, whole_number

Bits = np.random.BitGenerator


def stream(seed: int | None, *key: int) -> Bits:
    """The independent stream numbered ``key`` under ``seed``."""
    entropy = None if seed is None else whole_number("seed", seed, 0)
    return np.random.PCG64(np.random.SeedSequence(entropy, spawn_key=key))


def set_apart(bits: Any) -> Bits:
    """Moves an environment's PCG64 far ahead, so that it shares no draw with an agent given the same seed."""
    moved: Bits = bits.advance(2**100)
    return moved


def words(bits: Bits, count: int) -> Array:
    """``count`` uniform 32-bit integers."""
    return bits.random_raw((count + 1) // 2).astype("<u8", copy=False).view("<u4")[:count]


def signed_uniform(bits: Bits, count: int) -> Array:
    """``count`` uniform draws from (-1, 1)."""
    return (words(bits, count) + 0.5) / 2**31 - 1


def uniform(bits: Bits, count: int) -> Array:
    """``count`` uniform draws from (0, 1). Inverted, they give the outcomes that ``Categorical`` draws."""
    return (words(bits, count) + 0.5) / 2**32


def invert(weights: Array, points: Array) -> tuple[Array, Array]:
    """For each row of ``weights``, the outcome whose stretch holds its point, and how far into it that lies."""
    ends = weights.cumsum(axis=1)
    outcomes, rows = (
        (ends[:, :-1] <= points[:, None]).sum(axis=1, dtype=np.int32),
        np.arange(len(points)),
    )
    return outcomes, points - (ends[rows, outcomes] - weights[rows, outcomes])


def draw_rows(probabilities: Array, bits: Bits) -> Array:
    """One outcome ``[n]`` from each row of ``[n, outcomes]``."""
    points = uniform(bits, len(probabilities)) * probabilities.sum(axis=1)
    return invert(probabilities, points)[0]


class Categorical:
    """Draws from the rows of a table of weights by inverting their distribution functions.

    A guide table answers most draws from their leading bits, and the few that fall in a bucket with a
    boundary are searched. Probabilities are rounded to multiples of 2**-32.
    """

    GUIDE_BITS = 21

    def __init__(self, weights: Array) -> None:
        self._outcomes = weights.shape[-1]
        cumulative = normalize(weights.reshape(-1, self._outcomes)).cumsum(axis=1)
        rows = len(cumulative)
        thresholds = np.rint(cumulative / cumulative[:, -1:] * 2**32).astype(np.int64)
        self._keys = (thresholds + (np.arange(rows)[:, None] << 32)).ravel()
        self._bits = max(
            1, min(self._outcomes.bit_length() + 6, self.GUIDE_BITS - (rows - 1).bit_length())
        )
        width = 1 << (32 - self._bits)
        starts = np.arange(rows << self._bits) * width
        first = self._keys.searchsorted(starts, "right")
        settled = self._keys[first] >= starts + width
        self._guide = np.where(settled, first % self._outcomes, -1).astype(np.int32)

    def draw(self, bits: Bits, count: int, rows: Array | None = None) -> Array:
        """``count`` outcomes, each from its entry of ``rows`` (by default the only row)."""
        drawn = words(bits, count)
        slots: Array = (drawn >> (32 - self._bits)).view(np.int32)
        if rows is not None:
            slots = slots + (rows << self._bits)
        outcomes = self._guide.take(slots)
        unsettled = np.flatnonzero(outcomes < 0)
        if len(unsettled):
            keys = drawn[unsettled].astype(np.int64)
            if rows is not None:
                keys += rows[unsettled].astype(np.int64) << 32
            outcomes[unsettled] = self._keys.searchsorted(keys, "right") % self._outcomes
        return outcomes
