"""Saves rows that already exist, and keeps any of them from joining a dataset twice."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from ppenvs.core.progress import working
from ppenvs.data.clusters import cluster_shift, shift_clusters
from ppenvs.data.contents import Contents
from ppenvs.data.field_rows import FIELD
from ppenvs.data.format import SHARD_ROWS, DatasetError
from ppenvs.data.provenance import Provenance
from ppenvs.data.row_format import RowFormat
from ppenvs.data.shards import Shard
from ppenvs.data.sources import source_batches
from ppenvs.data.streams import Streams
from ppenvs.data.subsets import as_table
from ppenvs.data.writer import Writer

OUTCOME = ["rival_low", "rival_high"]
"""The columns by which one auction of a field log is told from another with its key."""


def save_rows(
    writer: Writer, provenance: Provenance, read: Callable[[], Iterable[pa.RecordBatch]]
) -> None:
    """Write a log.

    Args:
        writer: Where it goes.
        provenance: The origin of its rows.
        read: Gives those rows.

    Raises:
        DatasetError: If the folder already holds some of them.
    """
    if writer.header.kind == FIELD:
        _refuse_shared_auctions(read(), writer.earlier.shards)
    shift = cluster_shift(provenance, writer.earlier)
    guard = partial(_refuse_repeats, provenance)
    with writer.writing(provenance.rows), working("saving episodes", provenance.rows) as work:
        for rows, origin in _in_shards(writer.header.row_format, read(), provenance):
            writer.publish(writer.stage(*shift_clusters(rows, origin, shift)), guard)
            work.done += origin.rows


def _in_shards(
    row_format: RowFormat, batches: Iterable[pa.RecordBatch], provenance: Provenance
) -> Iterator[tuple[pa.Table, Provenance]]:
    episodes = provenance.rows
    held = []
    start = stop = 0
    for batch in batches:
        held.append(batch)
        stop += row_format.episodes(batch)
        is_full = sum(map(len, held)) >= SHARD_ROWS
        if stop > start and (is_full or stop == episodes):
            yield as_table(held), provenance.slice(start, stop)
            held = []
            start = stop


def _refuse_repeats(new: Provenance, others: Contents) -> None:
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


def _refuse_shared_auctions(new: Iterable[pa.RecordBatch], shards: Sequence[Shard]) -> None:
    """Raise a DatasetError if ``shards`` already hold some of a field log's ``new`` auctions.

    Two files may each number their auctions from 1, so shared keys and dates show an overlap only
    if most of them have the same best rival bid.
    """
    if not shards:
        return
    ours = pa.Table.from_batches(new)
    dated = "date" in ours.column_names and all("date" in shard.columns for shard in shards)
    key = ["auction", "date"] if dated else ["auction"]
    stored: list[pa.RecordBatch] = []
    for shard in shards:
        stored += source_batches(shard.header.row_format, shard.path, shard.rows, key + OUTCOME)
    theirs = pa.Table.from_batches(stored)
    ours = ours.select(key + OUTCOME)
    if ours.schema.types != theirs.schema.types:
        raise DatasetError("only some of the rows would have dates, and the others plain numbers")
    same_key = len(ours.join(theirs, key, join_type="left semi"))
    shared = len(ours.join(theirs, key + OUTCOME, join_type="left semi"))
    if shared > same_key / 2:
        raise DatasetError(
            f"{shards[0].path.parent} already holds {shared:,} of these auctions, which would then "
            "count twice; import only the new ones, or overwrite it with the whole file"
        )
