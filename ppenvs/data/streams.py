"""Which random stream drew each row, so that rows which repeat a draw can be told from fresh ones.

Equal rows prove nothing, as a small game repeats them by chance. Rows are repeats when they came
from the same position of the same stream: they then share their types and noise by construction.
"""

import base64
import hashlib
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppenvs.core.checks import Array

ID_BITS = 62
"""Bits in a stream's id. Two ids' difference, or an id plus a row number, still fits an int64."""


def stream_id(*parts: object) -> int:
    """An id for the stream that ``parts`` determine, the same in every process."""
    digest = hashlib.sha256(repr(parts).encode()).digest()
    return int.from_bytes(digest[:8], "big") >> (64 - ID_BITS)


def fresh_id() -> int:
    """An id for a stream that nothing can draw again."""
    return secrets.randbits(ID_BITS)


def seeded_id(seed: int) -> int:
    """The id of an environment's stream under ``seed``: the seed itself, if that fits."""
    return int(seed) if seed < 2**ID_BITS else stream_id("environment", int(seed))


def generated_id(seed: int, number: int) -> int:
    """The id of the stream from which ``generate`` draws shard ``number`` under ``seed``."""
    return stream_id("generate", seed, number)


@dataclass(frozen=True, eq=False, repr=False)
class Streams:
    """The stream and position of every row, as stretches of consecutive draws, in row order.

    Attributes:
        ids: ``[stretches]``: the stream of each stretch.
        starts: ``[stretches]``: how many episodes that stream had dealt before it.
        lengths: ``[stretches]``: its number of rows.
    """

    ids: Array
    starts: Array
    lengths: Array

    @classmethod
    def single(cls, stream: int, rows: int) -> "Streams":
        """The first ``rows`` draws of one stream."""
        return cls(*np.array([[stream], [0], [rows]], np.int64))

    @classmethod
    def merged(cls, ids: Array, starts: Array, lengths: Array | int = 1) -> "Streams":
        """These stretches, with each that continues the one before it joined to that one."""
        lengths = np.broadcast_to(np.asarray(lengths, np.int64), ids.shape)
        ends = starts + lengths
        begins = np.ones(len(ids), bool)
        begins[1:] = (ids[1:] != ids[:-1]) | (starts[1:] != ends[:-1])
        firsts = np.flatnonzero(begins)
        return cls(ids[firsts], starts[firsts], np.add.reduceat(lengths, firsts))

    @classmethod
    def join(cls, parts: Sequence["Streams"]) -> "Streams":
        """The streams of several tables, one after another."""
        return cls.merged(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.starts for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )

    @property
    def rows(self) -> int:
        """The number of rows covered."""
        return int(self.lengths.sum())

    @property
    def _first_rows(self) -> Array:
        return self.lengths.cumsum() - self.lengths

    def take(self, rows: Array) -> "Streams":
        """The streams of the rows with these numbers."""
        first_rows = self._first_rows
        stretches = first_rows.searchsorted(rows, "right") - 1
        positions = self.starts[stretches] + (rows - first_rows[stretches])
        return self.merged(self.ids[stretches], positions)

    def slice(self, start: int, stop: int) -> "Streams":
        """The streams of the rows from ``start`` up to ``stop``."""
        first_rows = self._first_rows
        low = np.maximum(first_rows, start)
        high = np.minimum(first_rows + self.lengths, stop)
        kept = low < high
        starts = self.starts + (low - first_rows)
        return Streams(self.ids[kept], starts[kept], (high - low)[kept])

    def repeats(self) -> tuple[Array, Array]:
        """The rows to leave out so that each draw stays once.

        Returns:
            The first row and the length of each run of repeated rows. Of two stretches that
            start at the same draw, the earlier in the log is the one that stays.
        """
        order = np.lexsort((self.starts, self.ids))
        starts = self.starts[order]
        lengths = self.lengths[order]

        # Lay the streams end to end on one line, so that one running maximum serves them all.
        ranks = np.unique(self.ids[order], return_inverse=True)[1]
        extents = np.zeros(ranks.max(initial=0) + 1, np.int64)
        np.maximum.at(extents, ranks, starts + lengths)
        starts = starts + (extents.cumsum() - extents)[ranks]

        reached = np.maximum.accumulate(starts + lengths)
        overlaps = np.clip(reached[:-1] - starts[1:], 0, lengths[1:])
        repeated = overlaps > 0
        return self._first_rows[order][1:][repeated], overlaps[repeated]

    def relabelled(self) -> "Streams":
        """The same pattern of repeats, under ids from which no seed can be worked out."""
        ranks = np.unique(self.ids, return_inverse=True)[1]
        return Streams(ranks + fresh_id(), self.starts, self.lengths)

    def encode(self) -> str:
        """Text for a shard's metadata. Differences make seeds 0, 1, 2, ... cost next to nothing."""
        steps = np.diff([self.ids, self.starts, self.lengths], prepend=0)
        return base64.b64encode(zlib.compress(steps.astype("<i8").tobytes(), 1)).decode()

    @classmethod
    def decode(cls, text: str) -> "Streams":
        """The streams that ``encode`` wrote."""
        steps = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8")
        return cls(*steps.reshape(3, -1).cumsum(axis=1))

    def __repr__(self) -> str:
        return f"<Streams of {self.rows:,} rows in {len(self.ids):,} stretches>"
