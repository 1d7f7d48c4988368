"""Numbers the clusters of a log, so that only the episodes of one import share one."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.data.contents import Contents
from ppenvs.data.provenance import Provenance
from ppenvs.data.sources import source_batches


def cluster_numbers(provenance: Provenance, stored: Array) -> Array:
    """Each episode's cluster, numbered from 0.

    Args:
        provenance: The origin of the episodes.
        stored: ``[episodes]``: the column ``cluster``, with NaN where a shard has none.
    """
    segments = provenance.segments
    sources = np.unique([segment.source or "" for segment in segments], return_inverse=True)[1]
    row_sources = np.repeat(sources, [segment.rows for segment in segments])
    alone = np.isnan(stored)
    numbers = np.where(alone, np.nanmax(stored) + alone.cumsum(), stored)
    ranks = np.unique(numbers, return_inverse=True)[1]
    return np.unique(row_sources * len(stored) + ranks, return_inverse=True)[1]


def cluster_shift(new: Provenance, earlier: Contents) -> int:
    """What to add to new rows' cluster numbers, so that only rows of one import share one."""
    if not (new.clustered and earlier.provenance and earlier.provenance.clustered):
        return 0
    clustered = [shard for shard in earlier.shards if "cluster" in shard.columns]
    first = new.segments[0]
    for segment in earlier.provenance.segments:
        if segment.clustered and segment.source == first.source:
            return segment.first_cluster - first.first_cluster

    highest = 0
    for shard in clustered:
        row_format = shard.header.row_format
        for batch in source_batches(row_format, shard.path, shard.rows, ["cluster"]):
            highest = max(highest, int(np.max(batch["cluster"].to_numpy())))
    return highest + 1


def shift_clusters(
    rows: pa.Table, provenance: Provenance, shift: int
) -> tuple[pa.Table, Provenance]:
    """The rows and their provenance, with ``shift`` added to every cluster's number."""
    if not shift:
        return rows, provenance
    place = rows.column_names.index("cluster")
    shifted = pa.array(np.asarray(rows["cluster"]) + shift)
    segments = tuple(
        replace(segment, first_cluster=segment.first_cluster + shift)
        for segment in provenance.segments
    )
    rows = rows.set_column(place, rows.field(place), shifted)
    return rows, Provenance(segments, provenance.streams)
