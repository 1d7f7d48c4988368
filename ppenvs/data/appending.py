"""What must hold when rows that already exist are saved beside other rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ppenvs.data import inference
from ppenvs.data.format import DatasetError
from ppenvs.data.provenance import Provenance
from ppenvs.data.shards import Shard
from ppenvs.data.sources import source_batches


def refuse_repeats(new: Provenance, shards: Sequence[Shard]) -> None:
    """Raise a DatasetError if ``shards`` already hold some of the rows that ``new`` describes.

    The same draws under a new behaviour are other rows. They are let in, and the dataset's
    provenance counts them as repeats.
    """
    if not shards:
        return
    old = inference.of_shards(shards)
    shared = Provenance.join([old, new]).repeated_rows - old.repeated_rows - new.repeated_rows
    if shared and new.behaviors & old.behaviors:
        raise DatasetError(
            f"{shards[0].path.parent} already holds {shared:,} of these episodes, which would "
            "then count twice; save only new ones, or draw them under another seed"
        )


def cluster_shift(new: Provenance, shards: Sequence[Shard]) -> int:
    """What to add to new rows' cluster numbers, so that only rows of one import share one."""
    clustered = [shard for shard in shards if "cluster" in shard.columns]
    if not (new.clustered and clustered):
        return 0
    first = new.segments[0]
    for segment in inference.of_shards(clustered).segments:
        if segment.source == first.source:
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
