"""A dataset: full-state rows in Parquet shards or in memory, and the header that describes them."""

import copy
import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from math import gcd
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ppenvs.catalog.entries import ENTRIES, ID_PATTERN, select
from ppenvs.core.checks import Array, require_memory, whole_number
from ppenvs.core.files import PathLike
from ppenvs.core.spec import Described
from ppenvs.data import counts
from ppenvs.data.format import DatasetError, Header, read_header, shard_paths
from ppenvs.data.provenance import Provenance, Segment
from ppenvs.data.sources import Source, source_batches, tally_source
from ppenvs.data.stored_game import rebuild_game
from ppenvs.data.workers import ordered_map
from ppenvs.data.writer import SHARD_ROWS, Writer
from ppenvs.engine import Game
from ppenvs.exports.arrays import transitions

if TYPE_CHECKING:
    import pandas as pd

GOLDEN = (5**0.5 - 1) / 2  # steps of this share of a circle spread the most evenly around it


class Dataset(Described):
    """One row for each episode. Rows on disk are read, and checked, only when something needs them."""

    def __init__(
        self,
        header: Header,
        sources: Sequence[Source],
        rows: int | None = None,
        game: Game | None = None,
        provenance: Provenance | None = None,
    ) -> None:
        self.header = header
        self.spec = header.spec
        self.sources = list(sources)
        self.path = next((source.parent for source in sources if isinstance(source, Path)), None)
        """The folder that holds the rows, or None for rows in memory."""
        self._rows = sum(map(len, sources)) if rows is None else rows  # type: ignore[arg-type]
        self.provenance = provenance or Provenance(
            (Segment.from_details(header.details, self._rows),)
        )
        """Where every row came from."""
        self._game = game
        self._counts: counts.Counts | None = None

    def __len__(self) -> int:
        return self._rows

    @property
    def metadata(self) -> dict[str, Any]:
        """The header as it is stored."""
        return self.header.to_json()

    @property
    def game_name(self) -> str | None:
        return (self.header.game or {}).get("name")

    def game(self) -> Game:
        """The game that generated the rows. It is for evaluation: a learner must not look."""
        if self._game is None:
            self._game = rebuild_game(self.path, self.spec, self.header.game)
        return self._game

    def with_game(self, game: Game) -> "Dataset":
        """This dataset, with ``game()`` already built."""
        known = copy.copy(self)
        known._game = game
        return known

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The rows in order, in bounded memory."""
        for source in self.sources:
            yield from source_batches(self.spec, source, columns)

    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        size = 16.0 * len(self) * (len(columns) if columns else 1 + 3 * self.players)
        require_memory(
            size, f"a table of {len(self):,} rows", "read it with batches(), or take its head()"
        )
        return pa.Table.from_batches(list(self.batches(columns))).replace_schema_metadata()

    def to_pandas(self) -> "pd.DataFrame":
        """The rows, with integer codes; ``context_values`` and its kin say what the codes mean."""
        return self.to_arrow().to_pandas()

    def to_arrays(self, player: int | None = None) -> dict[str, Array]:
        """One terminal transition for each episode, encoded as the environments encode it.

        The keys are D4RL's (``observations``, ``actions``, ``rewards``, ``next_observations``, ``terminals``,
        ``timeouts``) and ``states``. Without ``player``, all but ``states`` have a second axis over the seats.
        """
        return transitions(self, player)

    def head(self, rows: int) -> "Dataset":
        """The first ``rows`` episodes, in memory."""
        kept, missing = [], whole_number("rows", rows, 1, len(self))
        for batch in self.batches():
            kept.append(batch.slice(0, missing))
            missing -= len(kept[-1])
            if not missing:
                break
        return self._in_memory(kept)

    def sample(self, rows: int, seed: int = 0) -> "Dataset":
        """``rows`` distinct episodes spread over the whole log, in memory.

        Seeds 0, 1, 2, ... take successive stretches of one fixed shuffle, so they share no episode until the
        log is used up.
        """
        rows, total = whole_number("rows", rows, 1, len(self)), len(self)
        require_memory(32.0 * rows * (2 + self.players), f"a sample of {rows:,} rows", "take fewer")
        stride = next(
            step for step in range(int(GOLDEN * total), total + 1) if gcd(step, total) == 1
        )
        first = whole_number("seed", seed, 0) * rows
        leaps = np.array([(first + done) * stride % total for done in range(0, rows, 2**16)])
        chosen = np.sort(
            (leaps[:, None] + np.arange(min(rows, 2**16)) * stride).ravel()[:rows] % total
        )
        kept, start = [], 0
        for batch in self.batches():
            low, high = chosen.searchsorted([start, start + len(batch)])
            kept.append(batch.take(chosen[low:high] - start))
            start += len(batch)
        return self._in_memory(pa.Table.from_batches(kept).combine_chunks().to_batches())

    def _in_memory(self, batches: Sequence[pa.RecordBatch]) -> "Dataset":
        game = self.game() if (self.header.game or {}).get("tables") else self._game
        return Dataset(
            self.header, [pa.Table.from_batches(batches).replace_schema_metadata()], game=game
        )

    def anonymous(self) -> "Dataset":
        """The rows in memory, with nothing that names the game, the behaviour or the folder behind them.

        An imported log has no game to hide, and keeps what its owner declared about it.
        """
        declared = {} if self.header.game else self.header.details
        return Dataset(replace(self.header, game=None, details=declared), [self.to_arrow()])

    def counts(self, executor: Executor | None = None) -> counts.Counts:
        """The visits and reward totals of each distinct cell. Memory follows the cells, not the rows."""
        if self._counts is None:
            tallies = ordered_map(partial(tally_source, self.spec), self.sources, executor)
            self._counts = counts.to_counts(self.spec, counts.merge(self.spec, tallies))
        return self._counts

    def save(self, path: PathLike, *, append: bool = False, overwrite: bool = False) -> "Dataset":
        """Write the rows to a folder, and return the dataset that is then there."""
        game = self.game() if (self.header.game or {}).get("tables") else None
        writer = Writer(path, self.header, game, append=append, overwrite=overwrite)
        writer.publish_all(map(writer.stage, self._shards()))
        return load_dataset(writer.folder)

    def _shards(self) -> Iterator[pa.Table]:
        held: list[pa.RecordBatch] = []
        for batch in self.batches():
            held.append(batch)
            if sum(map(len, held)) >= SHARD_ROWS:
                yield pa.Table.from_batches(held)
                held = []
        if held:
            yield pa.Table.from_batches(held)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} episodes: {self.spec.describe()}>"


def load_dataset(path: PathLike | Dataset) -> Dataset:
    """Open a dataset's folder or one of its shards, or a catalogue id, which is built on first use."""
    if isinstance(path, Dataset):
        return path
    if not isinstance(path, str | os.PathLike):
        raise ValueError(
            f"expected a dataset or its path, not {type(path).__name__}; import_log reads a table"
        )
    folder = Path(path).absolute()
    if isinstance(path, str) and (
        path in ENTRIES or (ID_PATTERN.fullmatch(path) and not folder.exists())
    ):
        from ppenvs.catalog.cache import fetch  # which builds on this module

        if folder.exists():
            warnings.warn(
                f"{path} means the catalogue's dataset; for the folder, write ./{path}",
                stacklevel=2,
            )
        return fetch(select(path)[0])
    if not folder.exists():
        raise FileNotFoundError(f"there is no dataset at {path}")
    if folder.is_file() and folder.suffix != ".parquet":
        raise DatasetError(
            f"{path} is a file, but a dataset is a folder; pplearn import or import_log reads a table"
        )
    known: dict[bytes, Header] = {}
    shards = {
        shard: read_header(shard, known)
        for shard in (shard_paths(folder) if folder.is_dir() else [folder])
    }
    filled = [shard for shard, (_, rows) in shards.items() if rows]
    if not filled:
        raise DatasetError(f"{path} holds no rows: it has no *.parquet shard, or only empty ones")
    first = shards[filled[0]][0]
    for shard, (header, _) in shards.items():
        if header is not first and not first.matches(header):
            raise DatasetError(
                f"{shard} and {filled[0].name} hold rows of different games; move one of them away"
            )
    segments = tuple(
        Segment.from_details(header.details, rows) for header, rows in shards.values() if rows
    )
    return Dataset(
        first, filled, sum(rows for _, rows in shards.values()), provenance=Provenance(segments)
    )
