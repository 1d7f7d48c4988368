"""Format 2 for a game of several moves: a row is a step. See ``docs/formats.md``."""

import sys
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.core.views import Move
from ppenvs.data.format import code_dtype, reward_column_limits, reward_columns
from ppenvs.data.row_format import Limits, PlayedRows, required_table

ANY_NUMBER = (-sys.float_info.max, sys.float_info.max)
"""The limits of a step's reward. A declared range bounds only an episode's total."""


class StepRows(PlayedRows):
    """A row holds the types, the state, the actions, chance's outcome and the step's rewards.

    An episode's rows are consecutive, and it begins where ``step`` is 0.

    Args:
        spec: The description of a game of several moves.

    Attributes:
        steps: The most steps in an episode.
        type_columns: Each seat's.
        state_columns: The column of each field of the state, by the field's name.
        action_columns: Each seat's.
        reward_columns: Each seat's.
        sizes: The number of codes in each column but ``episode`` and the rewards, in order.
    """

    version = 2
    noun = "a log of several moves"
    numbered = True
    boundary_columns = ("step",)

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        stages = spec.stages
        if stages is None:
            raise ValueError("its header does not describe a game of several moves")
        seats = range(spec.players)
        self.steps = stages.steps
        self.type_columns = [f"type_{seat}" for seat in seats]
        self.state_columns = {name: f"state_{name}" for name in stages.state}
        self.action_columns = [f"action_{seat}" for seat in seats]
        self.reward_columns = reward_columns(spec)
        self.sizes = {
            "step": stages.steps,
            **dict(zip(self.type_columns, map(len, spec.types), strict=True)),
            **{self.state_columns[name]: size for name, size in stages.state.items()},
            **dict(zip(self.action_columns, map(len, spec.actions), strict=True)),
            "chance": stages.outcomes,
        }

    def limits(self) -> dict[str, Limits]:
        codes = {name: (0, int(size) - 1) for name, size in self.sizes.items()}
        rewards = dict.fromkeys(self.reward_columns, ANY_NUMBER)
        return {"episode": (0, np.iinfo(np.int64).max), **codes, **rewards}

    @property
    def letters(self) -> str:
        codes = ["i" if code_dtype(size) is np.int32 else "q" for size in self.sizes.values()]
        return "".join(codes) + "d" * self.spec.players

    @staticmethod
    def codes(move: Move) -> list[Array]:
        """The columns ``[n]`` of ``sizes``, for one step of n episodes."""
        at = move.at
        state = at.state.values()  # which the protocol keeps in the order of their declaration
        return [np.full(at.size, at.step), *at.types, *state, *move.actions, move.outcome]

    def table(self, columns: Sequence[Array], first: int = 0) -> pa.Table:
        names = [*self.sizes, *self.reward_columns]
        arrays = {}
        for name, column, letter in zip(names, columns, self.letters, strict=True):
            arrays[name] = np.ascontiguousarray(column, letter)
        return required_table({"episode": _numbers(arrays["step"], first), **arrays})

    def table_of_steps(
        self, steps: Sequence[tuple[Array, Sequence[Array]]], count: int, first: int = 0
    ) -> pa.Table:
        """The rows of episodes that were played side by side, one episode after another.

        Args:
            steps: For each step that some episodes took together, their indices ``[m]`` and the
                columns ``[m]`` that ``letters`` describes.
            count: The number of episodes.
            first: The number of the first.
        """
        lengths = np.zeros(count, np.int64)
        for episodes, _ in steps:
            lengths[episodes] += 1
        firsts = lengths.cumsum() - lengths
        columns = [np.empty(lengths.sum(), letter) for letter in self.letters]
        for episodes, parts in steps:
            step_column, *_ = parts
            rows = firsts[episodes] + step_column
            for column, part in zip(columns, parts, strict=True):
                column[rows] = part
        return self.table(columns, first)

    def check(self, rows: pa.RecordBatch) -> None:
        super().check(rows)
        if not len(rows):
            return
        steps = np.asarray(rows["step"])
        follows_on = (steps[1:] == 0) | (steps[1:] == steps[:-1] + 1)
        if steps[0] != 0 or not follows_on.all():
            raise ValueError("an episode's rows are out of order, or some of them are missing")
        if not self.spec.range_declared:
            return
        firsts = np.flatnonzero(steps == 0)
        for name, (low, high) in reward_column_limits(self.spec).items():
            if name in rows.column_names:
                totals = np.add.reduceat(np.asarray(rows[name]), firsts)
                outside = totals[(totals < low) | (totals > high)]
                if len(outside):
                    raise ValueError(
                        f"column {name} adds up to {outside[0]:g} in an episode, "
                        f"outside its range [{low:g}, {high:g}]"
                    )

    def parquet_options(self) -> dict[str, object]:
        # Differences of small codes pack into a few bits, in half the time that a dictionary takes.
        encodings = dict.fromkeys(["episode", *self.sizes], "DELTA_BINARY_PACKED")
        return {"use_dictionary": self.reward_columns, "column_encoding": encodings}

    def numbers_an_episode(self) -> float:
        return self.steps * len(self.columns)

    def first_rows(self, rows: pa.RecordBatch | pa.Table) -> Array:
        return np.flatnonzero(np.asarray(rows["step"]) == 0)

    def episodes(self, rows: pa.RecordBatch | pa.Table) -> int:
        return len(rows) - int(np.count_nonzero(np.asarray(rows["step"])))

    def head(self, rows: pa.RecordBatch, episodes: int) -> pa.RecordBatch:
        firsts = self.first_rows(rows)
        return rows.slice(0, firsts[episodes]) if episodes < len(firsts) else rows

    def take(self, rows: pa.RecordBatch, episodes: Array) -> pa.RecordBatch:
        firsts = self.first_rows(rows)
        lengths = np.diff(firsts, append=len(rows))[episodes]
        shifts = firsts[episodes] - (lengths.cumsum() - lengths)
        return rows.take(np.arange(lengths.sum()) + np.repeat(shifts, lengths))

    def whole_episodes(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        held = None
        for batch in filter(len, batches):
            if held is not None and batch["step"][0].as_py() == 0:
                yield held
            elif held is not None:  # its last episode goes on in this batch
                cut = self.first_rows(held).max(initial=0)
                if cut:
                    yield held.slice(0, cut)
                joined = pa.Table.from_batches([held.slice(cut), batch]).combine_chunks()
                (batch,) = joined.to_batches()
            held = batch
        if held is not None:
            yield held

    def with_numbers(self, rows: pa.Table, first: int) -> pa.Table:
        place = rows.column_names.index("episode")
        return rows.set_column(
            place, rows.field(place), [_numbers(np.asarray(rows["step"]), first)]
        )


def _numbers(steps: Array, first: int) -> Array:
    """Each row's episode, counted from ``first``."""
    firsts = np.flatnonzero(steps == 0)
    numbers = np.arange(first, first + len(firsts), dtype=np.int64)
    return np.repeat(numbers, np.diff(firsts, append=len(steps)))
