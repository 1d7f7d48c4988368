"""What a design is: profiles that take turns to play, with equal weights."""

from collections.abc import Sequence

from ppenvs.core.checks import Array

Tables = Sequence[Array]
"""A policy ``[C, X, A]`` for each seat."""
Design = list[Tables]
"""The profiles. There are none if nothing is expected to beat uniform play."""


def blend(table: Array, other: Array, share: float) -> Array:
    """A policy with a ``share`` of another mixed in at each observation."""
    return (1 - share) * table + share * other
