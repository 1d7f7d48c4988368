"""Reads and counts one source of rows: a shard on disk or a table in memory."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias
from weakref import WeakKeyDictionary

import pyarrow as pa

from ppenvs.data import counts
from ppenvs.data.row_format import RowFormat
from ppenvs.data.shards import reading

BATCH_ROWS = 2**17
"""Rows read at a time: a few megabytes, so that the work on a batch stays in the cache."""


class HiddenShard:
    """A shard whose rows can be read, but that does not show its file, which names the game.

    A pickled copy is a table of the rows.
    """

    def __init__(self, row_format: RowFormat, path: Path, episodes: int) -> None:
        self._row_format = row_format
        self._episodes = episodes
        _HIDDEN_PATHS[self] = path

    def __reduce__(self) -> tuple[Callable[..., pa.Table], tuple[pa.Table]]:
        batches = source_batches(self._row_format, self, self._episodes)
        return pa.table, (pa.Table.from_batches(batches),)


_HIDDEN_PATHS: WeakKeyDictionary[HiddenShard, Path] = WeakKeyDictionary()

Source: TypeAlias = Path | pa.Table | HiddenShard


def hide(row_format: RowFormat, source: Source, episodes: int) -> Source:
    """The same rows, without copying them, and without the file's name or any metadata."""
    if isinstance(source, Path):
        return HiddenShard(row_format, source, episodes)
    if isinstance(source, HiddenShard):
        return source
    return source.replace_schema_metadata()


def source_batches(
    row_format: RowFormat, source: Source, episodes: int, columns: Sequence[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """The first episodes of a source, each whole. A running logger's shard may have gained more.

    Raises:
        DatasetError: If a shard is damaged, or holds fewer episodes.
    """
    to_read = row_format.to_read(columns)
    if isinstance(source, pa.Table):
        table = source.select(to_read) if to_read else source
        batches = row_format.whole_episodes(table.to_batches(BATCH_ROWS))
    else:
        path = source if isinstance(source, Path) else _HIDDEN_PATHS[source]
        batches = _shard_batches(row_format, path, episodes, to_read)
    for batch in batches:
        yield batch.select(columns) if columns and row_format.boundary_columns else batch


def _shard_batches(
    row_format: RowFormat, path: Path, episodes: int, columns: Sequence[str] | None
) -> Iterator[pa.RecordBatch]:
    missing = episodes
    with reading(path) as file:
        stored = file.iter_batches(BATCH_ROWS, columns=columns, use_threads=False)
        for batch in row_format.whole_episodes(stored):
            batch = row_format.head(batch, missing).replace_schema_metadata()
            row_format.check(batch)
            missing -= row_format.episodes(batch)
            yield batch
            if not missing:
                return
        raise ValueError("some of its rows are missing")


def tally_source(row_format: RowFormat, sized_source: tuple[Source, int]) -> counts.Tally:
    """Count the cells of a source of one move, which is given with its number of rows."""
    source, rows = sized_source
    spec = row_format.spec
    batches = source_batches(row_format, source, rows, counts.counted_columns(spec))
    return counts.tally_all(spec, batches, rows)
