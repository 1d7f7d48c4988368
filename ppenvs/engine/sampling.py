"""The rewards of many episodes at once. A seed's rows depend on the order of these draws."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sampling import Bits, signed_uniform
from ppenvs.core.spec import Spec
from ppenvs.engine.rewards import MeanRewards

LOOKUP_CELLS = 2**21
"""Up to this size, 16 MB a player, reading a table is quicker than running the rules."""


def lookup_tables(rewards: MeanRewards) -> list[Array] | None:
    """Each player's flattened reward table, or None where running the rules is quicker."""
    spec = rewards.spec
    if spec.cells > LOOKUP_CELLS:
        return None
    tables = np.empty((spec.players, *spec.shape))
    for index, block in rewards.blocks():
        for table, reward in zip(tables, block, strict=True):
            table[index] = reward
    return list(tables.reshape(spec.players, -1))


def look_up(tables: Sequence[Array], shape: Sequence[int], codes: Sequence[Array]) -> list[Array]:
    """Read ``lookup_tables`` of this ``shape`` at a column of codes for each axis."""
    cell = codes[0].astype(np.int32)
    for size, code in zip(shape[1:], codes[1:], strict=True):
        cell *= size
        cell += code
    cell = cell.astype(np.intp)  # once, where each `take` would do it again
    return [table.take(cell) for table in tables]


def draw_noise(spec: Spec, noise: float, bits: Bits, count: int) -> list[Array]:
    """Each player's ``count`` uniform draws from ±``noise``: opposite ones in a zero-sum game."""
    if spec.zero_sum:
        draws = noise * signed_uniform(bits, count)
        return [draws, -draws]
    return [noise * signed_uniform(bits, count) for _ in range(spec.players)]
