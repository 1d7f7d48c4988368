"""Wrappers that record every episode's full state in a dataset."""

import sys
import threading
import traceback
from dataclasses import replace
from types import TracebackType
from typing import Any, Self, cast

import gymnasium
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorWrapper
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from ppenvs.core.checks import Array, whole_number
from ppenvs.core.files import PathLike
from ppenvs.data.format import SHARD_ROWS, Header
from ppenvs.data.writer import Writer
from ppenvs.envs.all_seats import AllSeats
from ppenvs.envs.buffers import Buffer, ColumnBuffer, RowBuffer
from ppenvs.envs.copies import SeatCopies
from ppenvs.envs.parallel import GameEnv
from ppenvs.envs.recorder import Recorder
from ppenvs.envs.single import SingleSeatEnv

LARGEST_SHARD = 16 * SHARD_ROWS
"""Rows that a logger may hold in memory: about a gigabyte."""


def _is_failure(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    return error is not None and not isinstance(error, GeneratorExit)


def _is_collecting() -> bool:
    """Whether the garbage collector is the caller."""
    callers = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_name == "__del__" for frame, _ in callers)


class _Logging:
    """What the loggers share. It is mixed into each library's wrapper class."""

    env: Any
    _buffer_kind: type[Buffer] = RowBuffer

    def __init__(
        self,
        env: Any,
        path: PathLike,
        *,
        append: bool = False,
        overwrite: bool = False,
        shard_rows: int = SHARD_ROWS,
    ) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        shard_rows = whole_number("shard_rows", shard_rows, 1, LARGEST_SHARD)
        game = env.unwrapped.game
        header = Header.of(game)
        if isinstance(env.unwrapped, SingleSeatEnv) and not env.unwrapped.pays_its_game:
            header = replace(header, game=None)
        writer = Writer(path, header, game, append=append, overwrite=overwrite)
        self._recorder = Recorder(writer, shard_rows, self._buffer_kind)
        self._dealer = getattr(env.unwrapped, "dealer", None)
        self._is_staged = game.spec.stages is not None
        self._earlier_abandoned = getattr(self._dealer or env.unwrapped, "abandoned", 0)
        self._earlier_error = repr(sys.exception())  # a whole run may lie in an except block

    def step(self, actions: Any) -> Any:
        """Step the environment, and log the episode if the step ended one."""
        dealer: Any = self._dealer
        previous = dealer.record
        result = self.env.step(actions)
        record = dealer.record
        if record is not previous:  # under an autoreset wrapper, some steps only reset
            recorder = self._recorder
            buffer: RowBuffer = recorder.buffer  # type: ignore[assignment]
            if self._is_staged:
                rows, draw = record
                recorder.cut_short = dealer.abandoned > self._earlier_abandoned
                buffer += b"".join([buffer.pack(*row, *draw) for row in rows])
            else:
                buffer += buffer.pack(*record)
            if len(buffer) >= recorder.alarm:
                recorder.attend()
        return result

    def flush(self) -> None:
        """Write the rows held so far as a shard."""
        self._recorder.flush()

    def close(self, **options: Any) -> None:
        """Write the remaining rows, and close the environment.

        With ``overwrite``, the new rows replace the old unless the program is failing.

        Args:
            **options: For the environment's ``close``.
        """
        try:
            if _is_collecting():
                self._recorder.save()  # which counts as never closed
            else:
                self._recorder.close(succeeded=not self._is_failing())
        finally:
            self.env.close(**options)

    def _is_failing(self) -> bool:
        """Whether ``close`` was called because of an error."""
        error = sys.exception()
        if _is_failure(error) and repr(error) != self._earlier_error:
            return True
        in_exit_handler = not threading.main_thread().is_alive()
        return in_exit_handler and hasattr(sys, "last_value")  # an error that nothing caught

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> Any:
        if _is_failure(error):
            self._recorder.close(succeeded=False)
        self.close()


class SingleSeatLogger(_Logging, gymnasium.Wrapper[Any, Any, Any, Any]):  # type: ignore[misc]
    """What ``ParquetLogger`` gives for a single-seat environment."""


class VectorLogger(_Logging, VectorWrapper):
    """What ``ParquetLogger`` gives for a vector environment."""

    _buffer_kind = ColumnBuffer

    def __init__(self, env: VectorEnv[Any, Any, Any], path: PathLike, **options: Any) -> None:
        super().__init__(env, path, **options)
        self._base = cast(SeatCopies, env.unwrapped)
        self.autoreset_mode = self._base.autoreset_mode

    def step(self, actions: Any) -> Any:
        """Step every copy, and log the episodes that have ended."""
        previous = self._base.record
        result = self.env.step(actions)
        if self._base.record is not previous:
            buffer = cast(ColumnBuffer, self._recorder.buffer)
            self._recorder.cut_short = self._base.abandoned > self._earlier_abandoned
            buffer.extend(self._base.record)
            if len(buffer) >= self._recorder.alarm:
                self._recorder.attend()
        return result


class AllSeatsLogger(VectorLogger):
    """What ``ParquetLogger`` gives for a ``batched_env``."""

    _base: AllSeats

    @property
    def single_state_space(self) -> spaces.Box:
        """The space of one copy's full state."""
        return self._base.single_state_space

    def state(self) -> Array:
        """``[copies, state_size]``: the full state behind the latest observations."""
        return self._base.state()


class ParquetLogger(_Logging, BaseParallelWrapper[str, Array, int]):
    """Logs every episode of an environment to a dataset.

    An episode is logged when it ends, so one that ``reset`` cuts short is left out. Rows reach the
    disk within a few seconds, and when the logger is closed or its process ends.

    Args:
        env: A PettingZoo parallel, Gymnasium or vector environment of ppenvs, which may be
            wrapped. The logger is an environment of the same kind.
        path: The dataset's folder.
        append: Add to the dataset there, which must be of the same game.
        overwrite: Replace the dataset there, once the logger is closed without an error or the
            program has run to its end.
        shard_rows: The rows in a full shard. No episode is split between two.

    Raises:
        ValueError: If the environment is of another kind.
        DatasetError: If the folder holds other files, or a dataset that may not be written to.
    """

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> Any:
        base = getattr(env, "unwrapped", None)
        if isinstance(base, SeatCopies) and isinstance(env, VectorEnv):
            kind = AllSeatsLogger if isinstance(base, AllSeats) else VectorLogger
            return kind(env, *arguments, **options)
        if isinstance(base, SingleSeatEnv):
            return SingleSeatLogger(env, *arguments, **options)
        being_copied = env is None
        if being_copied or (isinstance(base, GameEnv) and isinstance(env, ParallelEnv)):
            return super().__new__(cls)
        raise ValueError(
            "ParquetLogger wraps a parallel, single-seat or native vector environment of ppenvs, "
            f"not {type(env).__name__}; wrap one of those first, then convert or vectorise it"
        )

    @property
    def agents(self) -> list[str]:  # type: ignore[override]
        """The agents of the episode that is under way."""
        agents: list[str] = self.env.agents
        return agents

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Start an episode, as the wrapped environment does."""
        return self.env.reset(seed, options)
