"""Format version 1: a shard's columns, and what its metadata holds. See ``docs/datasets.md``."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ppenvs.core.checks import Array
from ppenvs.core.grids import ProductGrid
from ppenvs.core.spec import Spec
from ppenvs.data.provenance import Provenance, checked, with_checksum
from ppenvs.data.stored_game import GameRecord, describe_game
from ppenvs.engine import Game

FORMAT_VERSION = 1
HEADER_KEY = b"ppenvs"
PROVENANCE_KEY = b"ppenvs.provenance"

SHARD_ROWS = 2**20
"""Rows in a full shard, which is tens of megabytes in memory. It is part of what a seed means."""
WRITE_BATCH_ROWS = 2**14
"""Rows that Parquet encodes at a time. Its default of 1,024 spends longer between batches."""


class DatasetError(ValueError):
    """A file or folder that is not a sound dataset, or that may not be written to."""


@dataclass(frozen=True)
class Header:
    """What a shard says about its dataset.

    Attributes:
        spec: The grids and whatever else is public.
        game: The name, version, arguments and fingerprint of the game that paid the rewards, or
            None for an import.
        details: How the shard came about, such as the behaviour and the seed, or an import's
            receipt. Shards may differ here, so only ``Dataset.provenance`` covers all the rows.
    """

    spec: Spec
    game: GameRecord | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, game: Game, **details: object) -> "Header":
        """The header for rows of ``game``, with ``details`` that JSON can hold."""
        return cls(game.spec, describe_game(game), details)

    @property
    def stores_tables(self) -> bool:
        """Whether the game's tables lie beside the shards."""
        return bool(self.game and self.game.get("tables"))

    def matches(self, other: "Header") -> bool:
        """Whether both headers are of one game, on the same grids."""
        fingerprint = (self.game or {}).get("fingerprint")
        other_fingerprint = (other.game or {}).get("fingerprint")
        return fingerprint == other_fingerprint and self.spec == other.spec

    def to_json(self) -> dict[str, Any]:
        """The header as it is stored, without its checksum."""
        return {
            "format": FORMAT_VERSION,
            "spec": self.spec.to_json(),
            "game": self.game,
            "details": self.details,
        }

    def encode(self) -> bytes:
        """JSON for a shard's metadata, with a checksum."""
        return with_checksum(self.to_json())

    @classmethod
    def decode(cls, text: bytes) -> "Header":
        """The header that ``encode`` wrote.

        Raises:
            ValueError: If it is damaged, or of a newer format.
        """
        stored = json.loads(text)
        if stored["format"] > FORMAT_VERSION:
            raise ValueError(
                f"its format version {stored['format']} is newer than this one; upgrade pplearn"
            )
        stored = checked(stored, "header")
        return cls(Spec.from_json(stored["spec"]), stored["game"], stored["details"])


def code_columns(spec: Spec) -> list[str]:
    """The names of the context's, the types' and the actions' columns, as in ``spec.shape``."""
    types = [f"type_{seat}" for seat in range(spec.players)]
    actions = [f"action_{seat}" for seat in range(spec.players)]
    return ["context", *types, *actions]


def reward_columns(spec: Spec) -> list[str]:
    """The name of each seat's reward column."""
    return [f"reward_{seat}" for seat in range(spec.players)]


def code_dtype(size: int) -> type[np.signedinteger[Any]]:
    """The type of the codes of a grid with ``size`` points."""
    return np.int32 if size < 2**31 else np.int64


def to_table(spec: Spec, columns: Sequence[Array]) -> pa.Table:
    """Rows in the format's columns.

    Args:
        spec: The game's grids.
        columns: Arrays ``[rows]``: the codes of ``code_columns``, and then each seat's reward.

    Returns:
        Those columns, and a column for each feature of contexts that are vectors.
    """
    names = code_columns(spec) + reward_columns(spec)
    dtypes = [*map(code_dtype, spec.shape), *[np.float64] * spec.players]
    arrays: dict[str, Array] = {}
    for name, column, dtype in zip(names, columns, dtypes, strict=True):
        arrays[name] = np.ascontiguousarray(column, dtype)

    if isinstance(spec.contexts, ProductGrid):
        features = spec.contexts.features(arrays["context"]).T
        for name, column in zip(spec.contexts.names, features, strict=True):
            arrays[f"context_{name}"] = column

    fields = [
        pa.field(name, pa.from_numpy_dtype(array.dtype), nullable=False)
        for name, array in arrays.items()
    ]
    return pa.Table.from_arrays(list(arrays.values()), schema=pa.schema(fields))


def reward_limits(low: float, high: float) -> tuple[float, float]:
    """What a row's reward may be under a declared range: the range itself, and rounding."""
    slack = 1e-9 * max(abs(low), abs(high))
    return low - slack, high + slack


def check_rows(spec: Spec, rows: pa.RecordBatch) -> None:
    """Check whichever of the format's columns ``rows`` has.

    Raises:
        ValueError: If a code or a reward is missing, of the wrong type or out of range.
    """
    limits: dict[str, tuple[float, float]] = {}
    for name, size in zip(code_columns(spec), spec.shape, strict=True):
        limits[name] = (0, size - 1)
    for name, (low, high) in zip(reward_columns(spec), spec.reward_ranges, strict=True):
        limits[name] = reward_limits(low, high)

    for name in rows.column_names:
        if name in limits and rows.num_rows:
            _check_column(name, np.asarray(rows[name]), *limits[name])


def _check_column(name: str, values: Array, low: float, high: float) -> None:
    allowed_kinds = "fiu" if name.startswith("reward") else "iu"
    if values.dtype.kind not in allowed_kinds:
        raise ValueError(
            f"column {name} has missing values, or values of the wrong type ({values.dtype})"
        )
    for value in (values.min(), values.max()):
        if not low <= value <= high:
            raise ValueError(
                f"column {name} holds {value:g}, outside its range [{low:g}, {high:g}]"
            )


def shard_paths(folder: Path) -> list[Path]:
    """The files that count as data, in the order in which pandas reads them."""
    names = os.listdir(folder) if folder.is_dir() else []
    visible = [name for name in names if name.endswith(".parquet") and name[0] not in "_."]
    return [folder / name for name in sorted(visible)]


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
    """

    path: Path
    header: Header
    rows: int
    columns: tuple[str, ...]
    provenance: Provenance | None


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
        missing = {*code_columns(header.spec), *reward_columns(header.spec)} - set(columns)
        if missing:
            raise ValueError(f"it lacks the column {min(missing)}")
        groups = map(footer.row_group, range(footer.num_row_groups))
        if footer.num_rows != sum(group.num_rows for group in groups):
            raise ValueError("its row count is damaged")

        provenance = None
        if PROVENANCE_KEY in metadata:
            provenance = Provenance.decode(metadata[PROVENANCE_KEY])
        if provenance is not None and provenance.rows != footer.num_rows:
            provenance = None  # another tool changed the rows, and kept the metadata
        return Shard(path, header, footer.num_rows, columns, provenance)


def write_shard(path: Path, header: Header, rows: pa.Table, provenance: Provenance) -> None:
    """Check rows, and write them with their header and provenance.

    Raises:
        ValueError: If a code or a reward is out of range.
    """
    for batch in rows.to_batches():
        check_rows(header.spec, batch)
    rows = rows.replace_schema_metadata({HEADER_KEY: header.encode()})
    with pq.ParquetWriter(
        path,
        rows.schema,
        compression="zstd",
        write_batch_size=WRITE_BATCH_ROWS,
        write_statistics=False,
        write_page_checksum=True,
    ) as file:
        file.write_table(rows, row_group_size=SHARD_ROWS)
        # The schema's metadata is stored twice, and a seed for each episode makes this large.
        file.add_key_value_metadata({PROVENANCE_KEY: provenance.encode()})
