"""Works out the provenance of rows that carry none, from their header and their content.

Such rows are tables built in memory, imports among them, and the shards of the first release.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ppenvs.data.format import SHARD_ROWS, Header
from ppenvs.data.provenance import Origin, Provenance, Segment, short_digest
from ppenvs.data.shards import Shard, reading, shard_number
from ppenvs.data.stored_game import is_described_in_full
from ppenvs.data.streams import fresh_id, generated_id, stream_id

FEWEST_TELLING_ROWS = 16
"""Fewer rows than this may be equal by chance, so their content is not taken to identify them."""
HASHED_ROWS = 4096
"""Rows at each end of a table that identify it, with its length, at no noticeable cost."""


def _segment(header: Header, rows: int, clustered: bool, source: str) -> Segment:
    """What a header says about its rows. ``source`` labels what the header cannot tell apart."""
    details = header.details
    if "receipt" in details:
        return Segment(rows, "imported", source=source, clustered=clustered, declared=details)
    if "behavior" not in details:
        origin: Origin = "logged" if header.game else "unknown"
        return Segment(rows, origin, clustered=clustered)
    profiles = details["behavior"]
    played_by = short_digest(json.dumps(profiles)) if is_described_in_full(profiles) else source
    return Segment(rows, "generated", played_by, len(profiles), clustered=clustered)


def of_tables(header: Header, tables: Sequence[pa.Table]) -> Provenance:
    """The provenance of tables in memory. The same rows are the same stream, wherever built."""
    streams = [_content_id(table) for table in tables]
    source = f"{stream_id(*streams):016x}"
    parts = []
    for table, stream in zip(tables, streams, strict=True):
        episodes = header.row_format.episodes(table)
        segment = _segment(header, episodes, "cluster" in table.column_names, source)
        parts.append(Provenance.single(segment, stream))
    return Provenance.join(parts)


def _content_id(table: pa.Table) -> int:
    if len(table) < FEWEST_TELLING_ROWS:
        return fresh_id()
    digest = hashlib.sha256()
    for end in (table[:HASHED_ROWS], table[-HASHED_ROWS:]):
        for column in end.columns:
            if pa.types.is_primitive(column.type):
                digest.update(np.asarray(column).tobytes())
    return stream_id(len(table), digest.hexdigest())


def of_shards(shards: Sequence[Shard]) -> Provenance:
    """The provenance of a folder's shards: as each stores it, or else as far as it can be told."""
    originals = _originals([shard for shard in shards if shard.provenance is None])
    parts: dict[str, Provenance] = {}
    source = ""
    previous = None
    for shard in shards:
        name = shard.path.name
        if shard.provenance is not None:
            parts[name] = shard.provenance
        elif name in originals:
            parts[name] = parts[originals[name]]
        else:
            if not _continues(previous, shard):
                source = short_digest(name)
            segment = _segment(shard.header, shard.rows, "cluster" in shard.columns, source)
            if segment.origin == "logged":
                segment = replace(segment, source=source)
            parts[name] = Provenance.single(segment, _stream(shard))
        previous = shard
    return Provenance.join(list(parts.values()))


def _continues(previous: Shard | None, shard: Shard) -> bool:
    """Whether one call may have written both shards. Only a call's last shard is short."""
    return previous is not None and previous.rows >= SHARD_ROWS and previous.header is shard.header


def _stream(shard: Shard) -> int:
    """``generate`` numbered its shards as it numbered their streams. Other names are unique.

    An import is known by its rows, so that the same table is recognised if it is imported again.
    """
    if "receipt" in shard.header.details and shard.rows < SHARD_ROWS:
        with reading(shard.path) as file:
            return _content_id(file.read())
    seed = shard.header.details.get("seed")
    number = shard_number(shard.path.name)
    if seed is None or number is None:
        return stream_id("file", shard.path.name, shard.rows)
    return generated_id(seed, number)


def _originals(shards: Sequence[Shard]) -> dict[str, str]:
    """The name of each exact copy, and of the first shard like it. Only equal sizes are read."""
    telling = [shard for shard in shards if shard.rows >= FEWEST_TELLING_ROWS]
    sizes = [(shard.rows, shard.path.stat().st_size) for shard in telling]
    occurrences = Counter(sizes)
    firsts: dict[bytes, str] = {}
    originals = {}
    for shard, size in zip(telling, sizes, strict=True):
        if occurrences[size] > 1:
            content = hashlib.sha256(shard.path.read_bytes()).digest()
            first = firsts.setdefault(content, shard.path.name)
            if first != shard.path.name:
                originals[shard.path.name] = first
    return originals
