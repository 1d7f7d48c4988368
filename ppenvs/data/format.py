"""Format version 1: the columns of a shard and the header in its metadata. See ``docs/datasets.md``."""

import hashlib
import json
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
from ppenvs.data.stored_game import describe_game
from ppenvs.engine import Game

FORMAT_VERSION = 1
METADATA_KEY = b"ppenvs"


class DatasetError(ValueError):
    """A file or folder that is not a sound dataset, or that may not be written to."""


@dataclass(frozen=True)
class Header:
    """What every shard says about its dataset."""

    spec: Spec
    game: dict[str, Any] | None = None
    """The name, version, arguments and fingerprint of the game that produced the rows, if one did."""
    details: dict[str, Any] = field(default_factory=dict)
    """How this shard came about, such as the behaviour and the seed. Shards may differ here."""

    @classmethod
    def of(cls, game: Game, **details: Any) -> "Header":
        return cls(game.spec, describe_game(game), details)

    def matches(self, other: "Header") -> bool:
        """Whether rows under both headers belong in one dataset."""
        same_game = (self.game or {}).get("fingerprint") == (other.game or {}).get("fingerprint")
        return same_game and self.spec == other.spec

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT_VERSION,
            "spec": self.spec.to_json(),
            "game": self.game,
            "details": self.details,
        }

    def encode(self) -> bytes:
        """JSON with a checksum of its own, because Parquet checks pages but not metadata."""
        body = self.to_json()
        return json.dumps(body | {"checksum": _checksum(json.dumps(body))}).encode()

    @classmethod
    def decode(cls, text: bytes) -> "Header":
        stored = json.loads(text)
        if stored["format"] > FORMAT_VERSION:
            raise ValueError(
                f"its format version {stored['format']} is newer than this one; upgrade pplearn"
            )
        if stored.pop("checksum") != _checksum(json.dumps(stored)):
            raise ValueError("its header is damaged")
        return cls(Spec.from_json(stored["spec"]), stored["game"], stored["details"])


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def code_columns(spec: Spec) -> list[str]:
    """In the order of ``spec.shape``."""
    return [
        "context",
        *(f"{kind}_{seat}" for kind in ("type", "action") for seat in range(spec.players)),
    ]


def reward_columns(spec: Spec) -> list[str]:
    return [f"reward_{seat}" for seat in range(spec.players)]


def to_table(spec: Spec, columns: Sequence[Array]) -> pa.Table:
    """The rows with these codes and rewards, and the features of contexts that are vectors."""
    dtypes = [np.int32 if size < 2**31 else np.int64 for size in spec.shape] + [
        np.float64
    ] * spec.players
    names = code_columns(spec) + reward_columns(spec)
    arrays = {
        name: np.ascontiguousarray(column, dtype)
        for name, column, dtype in zip(names, columns, dtypes, strict=True)
    }
    if isinstance(spec.contexts, ProductGrid):
        features = spec.contexts.features(arrays["context"]).T
        arrays |= {
            f"context_{name}": column
            for name, column in zip(spec.contexts.names, features, strict=True)
        }
    schema = pa.schema(
        [pa.field(name, pa.from_numpy_dtype(a.dtype), nullable=False) for name, a in arrays.items()]
    )
    return pa.Table.from_arrays(list(arrays.values()), schema=schema)


def reward_limits(low: float, high: float) -> tuple[float, float]:
    """What a row's reward may be under a declared range: the range itself, and rounding."""
    slack = 1e-9 * max(abs(low), abs(high))
    return low - slack, high + slack


def check_rows(spec: Spec, rows: pa.Table | pa.RecordBatch) -> None:
    """Raise unless those of the format's columns that ``rows`` has hold valid codes and rewards."""
    limits: dict[str, tuple[float, float]] = {
        name: (0, size - 1) for name, size in zip(code_columns(spec), spec.shape, strict=True)
    }
    for name, (low, high) in zip(reward_columns(spec), spec.reward_ranges, strict=True):
        limits[name] = reward_limits(low, high)
    for name in rows.column_names if rows.num_rows else ():
        if name not in limits:
            continue
        values, (low, high) = np.asarray(rows[name]), limits[name]
        if values.dtype.kind not in ("fiu" if name.startswith("reward") else "iu"):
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
    return sorted(path for path in folder.glob("*.parquet") if path.name[0] not in "_.")


@contextmanager
def reading(path: Path) -> Iterator[pq.ParquetFile]:
    """Open a shard, so that whatever is wrong with it is reported under its name."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file
    except (FileNotFoundError, PermissionError):
        raise
    except (ValueError, OSError, KeyError, TypeError, pa.ArrowException) as error:
        cause = (
            f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        )
        raise DatasetError(f"{path} is not a readable dataset shard: {cause}") from None


def read_header(path: Path, known: dict[bytes, Header] | None = None) -> tuple[Header, int]:
    """A shard's header and its number of rows. ``known`` saves parsing the same header again."""
    known = {} if known is None else known
    with reading(path) as file:
        text = (file.metadata.metadata or {}).get(METADATA_KEY)
        if text is None:
            raise ValueError("ppenvs did not write it; use import_log for a table of your own")
        header = known[text] = known.get(text) or Header.decode(text)
        if missing := set(code_columns(header.spec) + reward_columns(header.spec)) - set(
            file.schema_arrow.names
        ):
            raise ValueError(f"it lacks the column {min(missing)}")
        rows = file.metadata.num_rows
        if rows != sum(
            file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)
        ):
            raise ValueError("its row count is damaged")
        return header, rows
