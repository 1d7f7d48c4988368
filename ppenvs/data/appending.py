"""What must hold when rows that already exist are saved beside other rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ppenvs.data.contents import Contents
from ppenvs.data.format import DatasetError
from ppenvs.data.provenance import Provenance
from ppenvs.data.sources import source_batches
from ppenvs.data.streams import Streams


def refuse_repeats(new: Provenance, others: Contents) -> None:
    """Raise a DatasetError if ``others`` already hold some of the rows that ``new`` describes.

    The same draws under a new behaviour are other rows. They are let in, and the dataset's
    provenance counts them as repeats.
    """
    old = others.provenance
    if old is None:
        return
    _, lengths = Streams.join([old.streams, new.streams]).repeats()
    shared = int(lengths.sum()) - old.repeated_rows - new.repeated_rows
    if shared and new.behaviors & old.behaviors:
        raise DatasetError(
            f"{others.shards[0].path.parent} already holds {shared:,} of these episodes, which "
            "would then count twice; save only new ones, or draw them under another seed"
        )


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
