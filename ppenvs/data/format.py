"""What a shard's header holds, and the columns of format 1. See ``docs/formats.md``."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, Json
from ppenvs.core.continuous import ContinuousSpec
from ppenvs.core.grids import ProductGrid
from ppenvs.core.spec import Spec
from ppenvs.data.provenance import checked, with_checksum
from ppenvs.data.row_format import Limits, PlayedRows, RowFormat, required_table
from ppenvs.data.stored_game import GameRecord, describe_game, tables_label
from ppenvs.data.stored_stages import describe_protocol
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame

NEWEST_FORMAT = 2
ONE_MOVE = "one_move"
STEPS = "steps"
CONTINUOUS = "continuous"
ROW_FORMATS = {
    ONE_MOVE: "ppenvs.data.format:MoveRows",
    STEPS: "ppenvs.data.step_rows:StepRows",
    CONTINUOUS: "ppenvs.data.continuous_rows:ContinuousRows",
    "field": "ppenvs.data.field_rows:FieldRows",
}
"""The ``RowFormat`` of each kind of log."""

SHARD_ROWS = 2**20
"""Rows in a full shard, which is tens of megabytes in memory. It is part of what a seed means."""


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
        kind: The kind of log, which is a key of ``ROW_FORMATS``.
        protocol: In a log of several moves, what rebuilds the public rules. None if they were too
            large to be stored.
    """

    spec: Spec
    game: GameRecord | None = None
    details: Json = field(default_factory=dict)
    kind: str = ONE_MOVE
    protocol: Json | None = None

    @classmethod
    def of(cls, game: Game, **details: object) -> "Header":
        """The header for rows of ``game``, with ``details`` that JSON can hold."""
        record = describe_game(game)
        if isinstance(game, StagedGame):
            return cls(game.spec, record, details, STEPS, describe_protocol(game.protocol))
        kind = CONTINUOUS if isinstance(game.spec, ContinuousSpec) else ONE_MOVE
        return cls(game.spec, record, details, kind)

    @cached_property
    def row_format(self) -> RowFormat:
        """The columns of the rows."""
        return row_format_class(self.kind)(self.spec)

    @property
    def stores_tables(self) -> bool:
        """Whether the game's tables lie beside the shards."""
        return bool(self.game and self.game.get("tables"))

    def matches(self, other: "Header") -> bool:
        """Whether both headers are of one game, on the same grids."""
        same_rules = self.kind == other.kind and self.protocol == other.protocol
        same_game = tables_label(self.game) == tables_label(other.game)
        return same_rules and same_game and self.spec == other.spec

    def to_json(self) -> Json:
        """The header as it is stored, without its checksum."""
        kind = {} if self.kind == ONE_MOVE else {"kind": self.kind}  # format 1 has no such key
        return {
            "format": self.row_format.version,
            **kind,
            **({"protocol": self.protocol} if self.kind == STEPS else {}),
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
        if stored["format"] > NEWEST_FORMAT:
            raise ValueError(
                f"its format version {stored['format']} is newer than this one; upgrade pplearn"
            )
        stored = checked(stored, "header")
        kind = stored.get("kind", ONE_MOVE)
        spec = row_format_class(kind).read_spec(stored["spec"])
        return cls(spec, stored["game"], stored["details"], kind, stored.get("protocol"))


def row_format_class(kind: str) -> type[RowFormat]:
    """The class that knows the columns of one kind of log."""
    if kind not in ROW_FORMATS:
        raise ValueError(f"its kind of log, {kind!r}, is newer than this release; upgrade pplearn")
    row_format: type[RowFormat] = resolve_name(ROW_FORMATS[kind])
    return row_format


def code_columns(spec: Spec) -> list[str]:
    """The names of the context's, the types' and the actions' columns, as in ``spec.shape``."""
    types = [f"type_{seat}" for seat in range(spec.players)]
    actions = [f"action_{seat}" for seat in range(spec.players)]
    return ["context", *types, *actions]


def row_codes(spec: Spec, rows: pa.Table) -> list[Array]:
    """The codes ``[n]`` of some ``rows`` on each axis of ``spec.shape``."""
    return [np.asarray(rows[name]) for name in code_columns(spec)]


def reward_columns(spec: Spec) -> list[str]:
    """The name of each seat's reward column."""
    return [f"reward_{seat}" for seat in range(spec.players)]


def code_dtype(size: int) -> type[np.signedinteger]:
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

    return required_table(arrays)


def reward_limits(low: float, high: float) -> tuple[float, float]:
    """What a row's reward may be under a declared range: the range itself, and rounding."""
    slack = 1e-9 * max(abs(low), abs(high))
    return low - slack, high + slack


def reward_column_limits(spec: Spec) -> dict[str, Limits]:
    """The limits of each seat's reward column."""
    ranges = zip(reward_columns(spec), spec.reward_ranges, strict=True)
    return {name: reward_limits(low, high) for name, (low, high) in ranges}


class MoveRows(PlayedRows):
    """Format 1: a row is an episode of a game of one move."""

    version = 1
    noun = "a log of one move"

    def limits(self) -> dict[str, Limits]:
        sizes = zip(code_columns(self.spec), self.spec.shape, strict=True)
        return {name: (0, size - 1) for name, size in sizes} | reward_column_limits(self.spec)

    @property
    def letters(self) -> str:
        codes = ["i" if code_dtype(size) is np.int32 else "q" for size in self.spec.shape]
        return "".join(codes) + "d" * self.spec.players

    def table(self, columns: Sequence[Array]) -> pa.Table:
        return to_table(self.spec, columns)
