"""Where a logger's rows wait. One thread adds rows while another may read them."""

import struct
from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array

GROWTH = 8
"""Full columns grow by this factor. Untouched memory costs nothing, and copying it does."""


class RowBuffer(bytearray):
    """Rows that come one at a time: add one with ``buffer += buffer.pack(*row)``.

    Args:
        letters: Each column's type, in the letters that ``struct`` and NumPy share.

    Attributes:
        row_length: What one row adds to ``len(buffer)``.
    """

    def __init__(self, letters: str) -> None:
        super().__init__()
        self.pack = struct.Struct(f"={letters}").pack
        self._row = np.dtype(",".join(letters))
        self.row_length = self._row.itemsize

    def columns(self) -> list[Array]:
        """The rows so far."""
        rows = np.frombuffer(bytes(self), self._row)  # a view would stop the buffer from growing
        return [rows[name] for name in self._row.names or ()]


class ColumnBuffer:
    """Rows that come many at a time, as columns.

    Args:
        letters: Each column's type, in NumPy's letters.

    Attributes:
        row_length: What one row adds to ``len(buffer)``.
    """

    row_length = 1

    def __init__(self, letters: str) -> None:
        self._columns = [np.empty(0, letter) for letter in letters]
        self._rows = 0

    def __len__(self) -> int:
        return self._rows

    def extend(self, columns: Sequence[Array]) -> None:
        """Add rows."""
        start = self._rows
        stop = start + len(columns[0])
        if stop > len(self._columns[0]):
            larger = [np.empty(GROWTH * stop, column.dtype) for column in self._columns]
            for column, held in zip(larger, self.columns(), strict=True):
                column[:start] = held
            self._columns = larger
        for column, values in zip(self._columns, columns, strict=True):
            column[start:stop] = values
        self._rows = stop  # last, so that a reader sees only whole rows

    def columns(self) -> list[Array]:
        """The rows so far."""
        rows = self._rows
        return [column[:rows] for column in self._columns]


Buffer = RowBuffer | ColumnBuffer
