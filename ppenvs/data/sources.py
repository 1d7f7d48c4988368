"""Reads and counts one source of rows: a shard on disk or a table in memory."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias
from weakref import WeakKeyDictionary

import pyarrow as pa

from ppenvs.core.spec import Spec
from ppenvs.data import counts
from ppenvs.data.format import check_rows, reading

BATCH_ROWS = 2**17
"""Rows read at a time: a few megabytes, so that the work on a batch stays in the cache."""


class HiddenShard:
    """A shard whose rows can be read, but that does not show its file, which names the game.

    A pickled copy is a table of the rows.
    """

    def __init__(self, spec: Spec, path: Path, rows: int) -> None:
        self._spec = spec
        self._rows = rows
        _HIDDEN_PATHS[self] = path

    def __reduce__(self) -> tuple[Callable[..., pa.Table], tuple[pa.Table]]:
        batches = source_batches(self._spec, self, self._rows)
        return pa.table, (pa.Table.from_batches(batches),)


_HIDDEN_PATHS: WeakKeyDictionary[HiddenShard, Path] = WeakKeyDictionary()

Source: TypeAlias = Path | pa.Table | HiddenShard


def hide(spec: Spec, source: Source, rows: int) -> Source:
    """The same rows, without copying them, and without the file's name or any metadata."""
    if isinstance(source, Path):
        return HiddenShard(spec, source, rows)
    if isinstance(source, HiddenShard):
        return source
    return source.replace_schema_metadata()


def source_batches(
    spec: Spec, source: Source, rows: int, columns: Sequence[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """The first ``rows`` rows of a source. A running logger's shard may have gained more.

    Raises:
        DatasetError: If a shard is damaged, or holds fewer rows.
    """
    if isinstance(source, pa.Table):
        table = source.select(columns) if columns else source
        yield from table.to_batches(BATCH_ROWS)
        return

    path = source if isinstance(source, Path) else _HIDDEN_PATHS[source]
    missing = rows
    with reading(path) as file:
        for batch in file.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
            batch = batch.slice(0, missing).replace_schema_metadata()
            check_rows(spec, batch)
            missing -= len(batch)
            yield batch
            if not missing:
                return
        raise ValueError("some of its rows are missing")


def tally_source(spec: Spec, sized_source: tuple[Source, int]) -> counts.Tally:
    """Count the cells of a source, which is given with its number of rows."""
    source, rows = sized_source
    batches = source_batches(spec, source, rows, counts.counted_columns(spec))
    return counts.tally_all(spec, batches, rows)
