"""Keeps an auction from joining a field log twice, as when two exports cover the same month."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from ppenvs.data.format import DatasetError
from ppenvs.data.shards import Shard
from ppenvs.data.sources import source_batches

OUTCOME = ["rival_low", "rival_high"]


def refuse_shared_auctions(new: Iterable[pa.RecordBatch], shards: Sequence[Shard]) -> None:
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
