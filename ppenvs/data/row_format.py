"""What the shards, the writer and the dataset need to know about a log's columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, Json
from ppenvs.core.spec import Spec

Limits = tuple[float, float]
"""The least and the greatest value of a column. Integers mean that it holds codes."""


class RowFormat(ABC):
    """The columns of one kind of log. Unless a subclass says otherwise, a row is an episode.

    Args:
        spec: The log's public description.

    Attributes:
        version: The format version in a shard's header. Older readers refuse a higher one.
        noun: What such a log is called in a message, as in "a log of several moves".
        numbered: Whether the column ``episode`` numbers the episodes, each once in a folder.
        boundary_columns: The columns from which ``first_rows`` tells where episodes begin.
    """

    version: ClassVar[int]
    noun: ClassVar[str]
    numbered: ClassVar[bool] = False
    boundary_columns: ClassVar[tuple[str, ...]] = ()

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @staticmethod
    def read_spec(stored: Json) -> Spec:
        """The description that a header stores as ``spec.to_json()``."""
        return Spec.from_json(stored)

    @abstractmethod
    def limits(self) -> Mapping[str, Limits | None]:
        """Every column that a shard must have, with its limits, or None if it has none."""

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns that a shard must have."""
        return list(self._limits)

    @cached_property
    def _limits(self) -> Mapping[str, Limits | None]:
        return self.limits()

    def check(self, rows: pa.RecordBatch) -> None:
        """Check whichever of the format's columns ``rows`` has.

        Raises:
            ValueError: If a value is missing, of the wrong type or out of range.
        """
        for name in rows.column_names:
            limits = self._limits.get(name)
            if limits is not None and rows.num_rows:
                _check_column(name, np.asarray(rows[name]), *limits)

    def parquet_options(self) -> dict[str, object]:
        """Arguments for Parquet's writer that suit these columns."""
        return {}

    def numbers_an_episode(self) -> float:
        """At most how many numbers an episode holds, to foresee the memory that a table takes."""
        return len(self.columns)

    def episodes(self, rows: pa.RecordBatch | pa.Table) -> int:
        """The number of episodes in some rows."""
        return len(rows)

    def first_rows(self, rows: pa.RecordBatch | pa.Table) -> Array:
        """``[episodes]``: the row at which each episode begins."""
        return np.arange(len(rows))

    def head(self, rows: pa.RecordBatch, episodes: int) -> pa.RecordBatch:
        """The rows of the first ``episodes`` episodes, or all if there are no more."""
        return rows.slice(0, episodes)

    def take(self, rows: pa.RecordBatch, episodes: Array) -> pa.RecordBatch:
        """The rows of chosen episodes, which are counted from the first in ``rows``."""
        return rows.take(episodes)

    def whole_episodes(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """The same rows, in batches that split no episode."""
        return iter(batches)

    def with_numbers(self, rows: pa.Table, first: int) -> pa.Table:
        """The rows with their episodes numbered from ``first`` on, if the format numbers them."""
        return rows

    def to_read(self, columns: Sequence[str] | None) -> list[str] | None:
        """The columns to read so as to have ``columns`` in whole episodes. None means all."""
        return list(dict.fromkeys([*columns, *self.boundary_columns])) if columns else None


class PlayedRows(RowFormat):
    """The columns of a log that a game can produce: codes, and then each seat's reward."""

    @property
    @abstractmethod
    def letters(self) -> str:
        """The type of each column that ``table`` takes, in the letters of NumPy and ``struct``."""

    @abstractmethod
    def table(self, columns: Sequence[Array]) -> pa.Table:
        """The rows of whole episodes, from the columns ``[rows]`` that ``letters`` describes."""


def _check_column(name: str, values: Array, low: float, high: float) -> None:
    allowed_kinds = "iu" if isinstance(high, int) else "fiu"
    if values.dtype.kind not in allowed_kinds:
        raise ValueError(
            f"column {name} has missing values, or values of the wrong type ({values.dtype})"
        )
    for value in (values.min(), values.max()):
        if not low <= value <= high:
            raise ValueError(
                f"column {name} holds {value:g}, outside its range [{low:g}, {high:g}]"
            )


def required_table(arrays: Mapping[str, Array]) -> pa.Table:
    """A table of these columns, in which no value may be missing."""
    fields = [
        pa.field(name, pa.from_numpy_dtype(array.dtype), nullable=False)
        for name, array in arrays.items()
    ]
    return pa.Table.from_arrays(list(arrays.values()), schema=pa.schema(fields))
