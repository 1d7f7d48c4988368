"""Reads and counts one source of rows: a shard on disk or a table in memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from ppenvs.core.spec import Spec
from ppenvs.data import counts
from ppenvs.data.format import check_rows, reading

Source: TypeAlias = Path | pa.Table

BATCH_ROWS = 2**17


def source_batches(
    spec: Spec, source: Source, columns: Sequence[str] | None
) -> Iterator[pa.RecordBatch]:
    if not isinstance(source, Path):
        yield from (source.select(columns) if columns else source).to_batches(BATCH_ROWS)
        return
    with reading(source) as file:
        missing = file.metadata.num_rows
        for batch in file.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
            check_rows(spec, batch)
            missing -= len(batch)
            yield batch
        if missing:
            raise ValueError("some of its rows are missing")


def tally_source(spec: Spec, source: Source) -> counts.Tally:
    if isinstance(source, Path):
        with reading(source) as file:
            rows = file.metadata.num_rows
    else:
        rows = len(source)
    return counts.tally_all(spec, source_batches(spec, source, counts.counted_columns(spec)), rows)
