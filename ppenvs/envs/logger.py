"""Wrappers that record every episode's full state in a dataset."""

import os
import struct
import weakref
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from ppenvs.core.checks import Array, whole_number
from ppenvs.core.files import PathLike
from ppenvs.data.format import SHARD_ROWS, Header, to_table
from ppenvs.data.provenance import Provenance, Segment
from ppenvs.data.streams import fresh_id
from ppenvs.data.writer import Writer
from ppenvs.engine import Game
from ppenvs.envs.parallel import GameEnv
from ppenvs.envs.single import SingleSeatEnv
from ppenvs.envs.vector import VectorSeatEnv


class Recorder:
    """Holds up to one shard of rows. A copy starts empty and writes shards of its own."""

    def __init__(self, writer: Writer, shard_rows: int) -> None:
        self.writer = writer
        self.shard_rows = shard_rows
        players = writer.header.spec.players
        kinds = "q" * (1 + 2 * players) + "d" * players
        self.pack = struct.Struct(kinds).pack
        self.capacity = shard_rows * struct.calcsize(kinds)
        self.numbers = bytearray()  # single episodes, row after row
        self.batches: list[Sequence[Array]] = []  # a vector environment's columns
        self._parts = writer, self.numbers, self.batches, np.dtype(",".join(kinds))
        weakref.finalize(self, _write, *self._parts)  # for a program that ends without close()
        _RECORDERS.add(self)

    @classmethod
    def open(
        cls,
        game: Game,
        path: PathLike,
        append: bool = False,
        overwrite: bool = False,
        shard_rows: int = SHARD_ROWS,
    ) -> "Recorder":
        shard_rows = whole_number("shard_rows", shard_rows, 1, 16 * SHARD_ROWS)
        return cls(
            Writer(path, Header.of(game), game, append=append, overwrite=overwrite), shard_rows
        )

    def flush(self) -> None:
        _write(*self._parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recorder, (self.writer, self.shard_rows)


def _write(
    writer: Writer, numbers: bytearray, batches: list[Sequence[Array]], row: np.dtype[Any]
) -> None:
    rows = np.frombuffer(bytes(numbers), row)
    columns = list(map(np.concatenate, zip(*batches, strict=True))) or [
        rows[name] for name in row.names or ()
    ]
    if len(columns[0]):
        provenance = Provenance.single(Segment(len(columns[0]), "logged"), fresh_id())
        writer.publish([writer.stage(to_table(writer.header.spec, columns), provenance)])
        del numbers[:], batches[:]


_RECORDERS: "weakref.WeakSet[Recorder]" = weakref.WeakSet()


def _forget_parent_rows() -> None:
    for recorder in _RECORDERS:
        del recorder.numbers[:], recorder.batches[:]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_rows)


class _Logging:
    """Mixed into each library's wrapper class."""

    env: Any

    def __init__(self, env: Any, path: PathLike, **options: Any) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self._base = env.unwrapped
        self._recorder = Recorder.open(self._base.game, path, **options)

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        recorder = self._recorder
        recorder.numbers += recorder.pack(*self._base.dealer.row)
        if len(recorder.numbers) >= recorder.capacity:
            recorder.flush()
        return result

    def flush(self) -> None:
        """Write the rows held so far as a shard."""
        self._recorder.flush()

    def close(self, **options: Any) -> None:
        self.flush()
        self.env.close(**options)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: Any) -> Any:
        self.close()


class SingleSeatLogger(_Logging, gymnasium.Wrapper[Any, Any, Any, Any]):
    pass


class VectorLogger(_Logging, VectorWrapper):
    def __init__(self, env: Any, path: PathLike, **options: Any) -> None:
        super().__init__(env, path, **options)
        self.autoreset_mode = self._base.autoreset_mode

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        if self._base.columns:
            self._recorder.batches.append(self._base.columns)
            if len(self._recorder.batches) * max(self.num_envs, 64) >= self._recorder.shard_rows:
                self.flush()
        return result


class ParquetLogger(_Logging, BaseParallelWrapper[str, Array, int]):
    """Wraps a PettingZoo parallel, Gymnasium or vector environment of ppenvs, and logs it to ``path``.

    Rows reach the disk every ``shard_rows`` episodes and on ``close()``. Where ``path`` already holds a
    dataset, pass ``append=True`` (same game only) or ``overwrite=True``.
    """

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> Any:
        base = getattr(env, "unwrapped", None)
        if isinstance(base, VectorSeatEnv) and isinstance(env, VectorEnv):
            return VectorLogger(env, *arguments, **options)
        if isinstance(base, SingleSeatEnv):
            return SingleSeatLogger(env, *arguments, **options)
        if env is None or (
            isinstance(base, GameEnv) and isinstance(env, ParallelEnv)
        ):  # None: being copied
            return super().__new__(cls)
        raise ValueError(
            f"ParquetLogger wraps a parallel, single-seat or native vector environment of ppenvs, not "
            f"{type(env).__name__}; wrap one of those first, then convert or vectorise it"
        )

    @property
    def agents(self) -> list[str]:  # type: ignore[override]
        agents: list[str] = self.env.agents
        return agents

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.env.reset(seed, options)
