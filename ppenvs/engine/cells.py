"""Ways to visit a game's cells: all of them in blocks, or a fixed few."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sampling import stream

BLOCK_CELLS = 2**18
"""Cells in a block. Its arrays take 2 MB each, so the rules' temporaries stay near the cache."""


def blocks(axes: Sequence[Array]) -> Iterator[tuple[tuple[slice, ...], tuple[Array, ...]]]:
    """Walk the product of some axes in blocks of bounded size.

    Args:
        axes: The codes along each axis.

    Yields:
        A block's slice of each axis, and its codes as an open mesh.
    """
    sizes = [len(axis) for axis in axes]
    cuts = []
    for position, size in enumerate(sizes):
        step = max(1, BLOCK_CELLS // prod(sizes[position + 1 :]))
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
    for index in product(*cuts):
        codes = [axis[cut] for axis, cut in zip(axes, index, strict=True)]
        yield index, np.ix_(*codes)


def probes(shape: Sequence[int], count: int = 512) -> list[Array]:
    """Pick some scattered cells, always the same ones.

    Args:
        shape: The length of each axis.
        count: The number of cells. The default misses a fault in 2% of them once in 30,000 times.

    Returns:
        A column of codes ``[count]`` for each axis.
    """
    bits = stream(0)
    return [(bits.random_raw(count) % np.uint64(size)).astype(np.int64) for size in shape]
