"""Where all of a dataset's rows came from: who played them, what drew them, what was declared."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ppenvs.core.checks import Array, Json
from ppenvs.data.import_record import DeclaredRules, ImportRecord
from ppenvs.data.streams import Streams, fresh_id

Origin = Literal["generated", "logged", "imported", "unknown"]


def short_digest(text: str) -> str:
    """The first 16 hexadecimal digits of the SHA-256 of ``text``."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def fresh_label() -> str:
    """A label that equals no other."""
    return f"{fresh_id():016x}"


@dataclass(frozen=True)
class Segment:
    """Consecutive rows with one origin, in the order in which they were played or listed.

    Attributes:
        rows: The number of rows.
        origin: ``generated`` by a fixed behaviour; ``logged`` around agents, who may have learned
            as they played; ``imported`` from a user's table; or ``unknown``.
        played_by: A label of the fixed behaviour, which is equal only where the behaviours are.
            None unless the rows were generated.
        profiles: How many profiles of policies that behaviour mixes, or None.
        source: A label of the one logger or import that made the rows, or None.
        clustered: Whether the rows have a ``cluster`` column.
        first_cluster: What was added to the import's own cluster numbers, to keep them apart from
            those of earlier imports.
        declared: An import's ``details``, as stored. Read them through ``imported``.
        cut_short: Whether the logger's environment was reset in the middle of other episodes,
            which are left out. Long episodes may then be too rare among these.
    """

    rows: int
    origin: Origin = "unknown"
    played_by: str | None = None
    profiles: int | None = None
    source: str | None = None
    clustered: bool = False
    first_cluster: int = 0
    declared: Json = field(default_factory=dict, repr=False)
    cut_short: bool = False

    @cached_property
    def imported(self) -> ImportRecord | None:
        """The import that made the rows, if one did."""
        return ImportRecord.from_details(self.declared)

    def to_json(self) -> Json:
        """The fields, as a shard stores them."""
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True)
class Provenance:
    """The origin of every row of a dataset. In a log of several moves, read "episode" for "row".

    Attributes:
        segments: The origins, in the order of the rows. Neighbours with one origin are joined.
        streams: The random stream and the position in it that drew each row.
    """

    segments: tuple[Segment, ...]
    streams: Streams

    @classmethod
    def single(cls, segment: Segment, stream: int) -> "Provenance":
        """Rows with one origin, which are the first draws of one stream."""
        return cls((segment,), Streams.single(stream, segment.rows))

    @classmethod
    def join(cls, parts: Sequence["Provenance"]) -> "Provenance":
        """The provenance of several tables, one after another."""
        segments = [segment for part in parts for segment in part.segments]
        return cls(_joined(segments), Streams.join([part.streams for part in parts]))

    @property
    def rows(self) -> int:
        """The number of rows covered."""
        return sum(segment.rows for segment in self.segments)

    @property
    def origins(self) -> frozenset[Origin]:
        """The kinds of origin that occur."""
        return frozenset(segment.origin for segment in self.segments)

    @property
    def behaviors(self) -> frozenset[str | None]:
        """The labels of the behaviours that played, with None if any rows' is not known."""
        return frozenset(segment.played_by for segment in self.segments)

    @property
    def one_behavior(self) -> bool:
        """Whether one fixed behaviour is known to have played every row."""
        return len(self.behaviors) == 1 and None not in self.behaviors

    @property
    def imports(self) -> tuple[ImportRecord, ...]:
        """The imports that made any of the rows."""
        return tuple(segment.imported for segment in self.segments if segment.imported)

    @property
    def rules(self) -> DeclaredRules | None:
        """The mechanism that was declared for all the rows, if one was."""
        declared = [segment.imported and segment.imported.rules for segment in self.segments]
        agree = all(rules == declared[0] for rules in declared)
        return declared[0] if agree and declared[0] else None

    @property
    def clustered(self) -> bool:
        """Whether any rows were declared to come in clusters."""
        return any(segment.clustered for segment in self.segments)

    @property
    def cut_short(self) -> bool:
        """Whether a logger left out episodes that ``reset`` cut short, as under a time limit."""
        return any(segment.cut_short for segment in self.segments)

    @cached_property
    def repeated_rows(self) -> int:
        """How many rows repeat another's draw, as when an environment is given a seed twice."""
        _, lengths = self.streams.repeats()
        return int(lengths.sum())

    def fresh_rows(self) -> Array:
        """The numbers of the rows that remain when each draw is kept once, in order."""
        firsts, lengths = self.streams.repeats()
        changes = np.zeros(self.rows + 1, np.int8)
        changes[firsts] += 1
        changes[firsts + lengths] -= 1
        return np.flatnonzero(changes.cumsum(dtype=np.int8)[:-1] == 0)

    @property
    def boundaries(self) -> Array:
        """``[segments + 1]``: each segment's first row, and then the number of rows."""
        return np.cumsum([0, *(segment.rows for segment in self.segments)])

    def take(self, rows: Array) -> "Provenance":
        """The provenance of the rows with these numbers, which must not decrease."""
        sizes = np.diff(rows.searchsorted(self.boundaries))
        return Provenance(self._resized(sizes), self.streams.take(rows))

    def slice(self, start: int, stop: int) -> "Provenance":
        """The provenance of the rows from ``start`` up to ``stop``."""
        sizes = np.diff(self.boundaries.clip(start, stop))
        return Provenance(self._resized(sizes), self.streams.slice(start, stop))

    def _resized(self, sizes: Array) -> tuple[Segment, ...]:
        pairs = zip(self.segments, sizes.tolist(), strict=True)
        return _joined(replace(segment, rows=rows) for segment, rows in pairs if rows)

    def anonymous(self) -> "Provenance":
        """The same facts under random labels, which lead back to no seed and no behaviour."""
        labels = {label: fresh_label() for label in self.behaviors if label}
        segments = [
            replace(segment, played_by=labels.get(segment.played_by or ""))
            for segment in self.segments
        ]
        return Provenance(tuple(segments), self.streams.relabelled())

    def encode(self) -> bytes:
        """JSON for a shard's metadata, with a checksum."""
        segments = [segment.to_json() for segment in self.segments]
        return with_checksum({"segments": segments, "streams": self.streams.encode()})

    @classmethod
    def decode(cls, text: bytes) -> "Provenance":
        """The provenance that ``encode`` wrote.

        Raises:
            ValueError: If the text is damaged.
        """
        stored = checked(json.loads(text), "provenance")
        segments = tuple(Segment(**segment) for segment in stored["segments"])
        return cls(segments, Streams.decode(stored["streams"]))


def with_checksum(body: Json) -> bytes:
    """JSON with a checksum of its own, because Parquet checks pages but not metadata."""
    return json.dumps(body | {"checksum": short_digest(json.dumps(body))}).encode()


def checked(stored: Json, what: str) -> Json:
    """The body that ``with_checksum`` wrote, or a ValueError that says that ``what`` is damaged."""
    if stored.pop("checksum") != short_digest(json.dumps(stored)):
        raise ValueError(f"its {what} is damaged")
    return stored


def _joined(segments: Iterable[Segment]) -> tuple[Segment, ...]:
    joined: list[Segment] = []
    for segment in segments:
        if joined and replace(joined[-1], rows=segment.rows) == segment:
            joined[-1] = replace(segment, rows=joined[-1].rows + segment.rows)
        else:
            joined.append(segment)
    return tuple(joined)
