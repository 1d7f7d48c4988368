"""A shard's file: its name, its footer, and how it is written."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ppenvs.data.format import SHARD_ROWS, DatasetError, Header
from ppenvs.data.provenance import Provenance, checked, with_checksum

HEADER_KEY = b"ppenvs"
PROVENANCE_KEY = b"ppenvs.provenance"
NUMBERS_KEY = b"ppenvs.episodes"

WRITE_BATCH_ROWS = 2**14
"""Rows that Parquet encodes at a time. Its default of 1,024 spends longer between batches."""


def is_shard_name(name: str) -> bool:
    """Whether a file of this name counts as data."""
    return name.endswith(".parquet") and name[0] not in "_."


def has_shards(folder: Path) -> bool:
    """Whether a folder exists, and has a file that counts as data."""
    if not folder.is_dir():
        return False
    with os.scandir(folder) as entries:
        return any(is_shard_name(entry.name) for entry in entries)


def shard_paths(folder: Path) -> list[Path]:
    """The files that count as data, in the order in which pandas reads them."""
    names = os.listdir(folder) if folder.is_dir() else []
    return [folder / name for name in sorted(filter(is_shard_name, names))]


def shard_name(number: int, token: str) -> str:
    """A shard's file name. The number orders the shards, and the token keeps writers apart."""
    return f"part-{number:06d}-{token}.parquet"


def shard_number(name: str) -> int | None:
    """The number in a shard's file name, or None if the file was given another name."""
    match = re.match(r"part-(\d+)-", name)
    return int(match[1]) if match else None


def shard_token(name: str) -> str | None:
    """The token in a shard's file name, or None if the file was given another name."""
    match = re.fullmatch(r"part-\d+-(\w+)\.parquet", name)
    return match[1] if match else None


@contextmanager
def reading(path: Path) -> Iterator[pq.ParquetFile]:
    """Open a shard, so that whatever is wrong with it is a DatasetError under its name."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file
    except (FileNotFoundError, PermissionError):
        raise
    except KeyError as error:
        raise DatasetError(f"{path} is not a readable dataset shard: it has no {error}") from None
    except (ValueError, OSError, TypeError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise DatasetError(f"{path} is not a readable dataset shard: {cause}") from None


@dataclass(frozen=True)
class Shard:
    """What a shard's footer says, which is read without its rows.

    Attributes:
        path: The file.
        header: Its header.
        rows: Its number of episodes.
        columns: The names of its columns.
        provenance: The origin of its rows, or None if it stores none.
        numbers: The range of its column ``episode``. Empty if its format numbers no episodes.
    """

    path: Path
    header: Header
    rows: int
    columns: tuple[str, ...]
    provenance: Provenance | None
    numbers: range = range(0)


def read_shard(path: Path, known: dict[bytes, Header] | None = None) -> Shard:
    """Read a shard's footer.

    Args:
        path: The file.
        known: The headers parsed so far, by their text. Shards with one text share one object.

    Returns:
        What the footer says.

    Raises:
        DatasetError: If the file is damaged, foreign or of a newer format.
    """
    known = {} if known is None else known
    with reading(path) as file:
        footer = file.metadata
        metadata = footer.metadata or {}
        if HEADER_KEY not in metadata:
            raise ValueError("ppenvs did not write it; use import_log for a table of your own")
        text = metadata[HEADER_KEY]
        if text not in known:
            known[text] = Header.decode(text)
        header = known[text]

        columns = tuple(file.schema_arrow.names)
        missing = set(header.row_format.columns) - set(columns)
        if missing:
            raise ValueError(f"it lacks the column {min(missing)}")
        groups = map(footer.row_group, range(footer.num_row_groups))
        if footer.num_rows != sum(group.num_rows for group in groups):
            raise ValueError("its row count is damaged")

        episodes, numbers = footer.num_rows, range(0)
        if header.row_format.numbered:
            episodes, numbers = _numbered_episodes(file, header, metadata)
        provenance = None
        if PROVENANCE_KEY in metadata:
            provenance = Provenance.decode(metadata[PROVENANCE_KEY])
        if provenance is not None and provenance.rows != episodes:
            provenance = None  # another tool changed the rows, and kept the metadata
        return Shard(path, header, episodes, columns, provenance, numbers)


def _numbered_episodes(
    file: pq.ParquetFile, header: Header, metadata: Mapping[bytes, bytes]
) -> tuple[int, range]:
    """How many episodes a shard has, and the range of their numbers."""
    if NUMBERS_KEY in metadata:
        stored = checked(json.loads(metadata[NUMBERS_KEY]), "count of episodes")
        if stored["rows"] == file.metadata.num_rows:
            return stored["episodes"], range(stored["first"], stored["first"] + stored["episodes"])

    rows = file.read(header.row_format.to_read(["episode"]))  # another tool wrote the file
    if not len(rows):
        return 0, range(0)
    numbers = np.asarray(rows["episode"])
    return header.row_format.episodes(rows), range(int(numbers.min()), int(numbers.max()) + 1)


def write_shard(
    path: Path, header: Header, rows: pa.Table, provenance: Provenance, first: int = 0
) -> Shard:
    """Check rows, and write them with their header and provenance.

    Args:
        path: The file.
        header: Its header.
        rows: Whole episodes.
        provenance: Their origin.
        first: The number of the first episode, in a format that numbers them.

    Returns:
        What the footer says.

    Raises:
        ValueError: If a code or a reward is out of range.
    """
    row_format = header.row_format
    rows = row_format.with_numbers(rows, first)
    for batch in row_format.whole_episodes(rows.to_batches()):
        row_format.check(batch)

    episodes = provenance.rows
    numbers = range(0)
    metadata = {PROVENANCE_KEY: provenance.encode()}
    if row_format.numbered:
        numbers = range(first, first + episodes)
        counted = {"rows": len(rows), "episodes": episodes, "first": first}
        metadata[NUMBERS_KEY] = with_checksum(counted)

    rows = rows.replace_schema_metadata({HEADER_KEY: header.encode()})
    with pq.ParquetWriter(
        path,
        rows.schema,
        compression="zstd",
        write_batch_size=WRITE_BATCH_ROWS,
        write_statistics=False,
        write_page_checksum=True,
        **row_format.parquet_options(),
    ) as file:
        file.write_table(rows, row_group_size=SHARD_ROWS)
        # The schema's metadata is stored twice, and a seed for each episode makes this large.
        file.add_key_value_metadata(metadata)
    return Shard(path, header, episodes, tuple(rows.column_names), provenance, numbers)
