"""Chooses some of a log's episodes, from its rows as they are read."""

from collections.abc import Iterable
from math import gcd

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.data.row_format import RowFormat

GOLDEN = (5**0.5 - 1) / 2
"""Steps of this share of a circle spread the most evenly around it."""
STRIDES_AT_ONCE = 2**16
"""Strides that are multiplied out in int64, which holds this many of any log's length."""


def as_table(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """One table with no metadata. A column that only some shards have is blank in the others."""
    tables = [pa.Table.from_batches([batch]) for batch in batches]
    return pa.concat_tables(tables, promote_options="default").replace_schema_metadata()


def shuffled(total: int, first: int, count: int) -> Array:
    """``count`` entries from ``first`` on of a fixed, evenly spread shuffle of ``range(total)``."""
    stride = int(GOLDEN * total)
    while gcd(stride, total) != 1:
        stride += 1
    leaps = [(first + done) * stride % total for done in range(0, count, STRIDES_AT_ONCE)]
    steps = np.arange(min(count, STRIDES_AT_ONCE)) * stride
    return np.add.outer(leaps, steps).ravel()[:count] % total


def first_episodes(
    row_format: RowFormat, batches: Iterable[pa.RecordBatch], count: int
) -> pa.Table:
    """The rows of the first ``count`` episodes. No later batch is read."""
    kept = []
    for batch in batches:
        kept.append(row_format.head(batch, count))
        count -= row_format.episodes(kept[-1])
        if not count:
            break
    return as_table(kept)


def chosen_episodes(
    row_format: RowFormat, batches: Iterable[pa.RecordBatch], chosen: Array
) -> pa.Table:
    """The rows of the episodes with the numbers ``chosen``, which must not decrease."""
    kept = []
    start = 0
    for batch in batches:
        stop = start + row_format.episodes(batch)
        low, high = chosen.searchsorted([start, stop])
        kept.append(row_format.take(batch, chosen[low:high] - start))
        start = stop
        if high == len(chosen):
            break
    return as_table(kept).combine_chunks()
