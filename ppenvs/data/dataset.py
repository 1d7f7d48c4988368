"""A dataset: full-state rows in Parquet shards or in memory, and the header that describes them."""

import copy
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ppenvs.core.checks import require_memory, whole
from ppenvs.core.files import PathLike
from ppenvs.core.game import Game
from ppenvs.core.spec import Described
from ppenvs.data import counts
from ppenvs.data.format import DatasetError, Header, read_header, shard_paths
from ppenvs.data.provenance import rebuild_game
from ppenvs.data.sources import Source, source_batches, tally_source
from ppenvs.data.workers import ordered_map
from ppenvs.data.writer import SHARD_ROWS, Writer

if TYPE_CHECKING:
    import pandas as pd


class Dataset(Described):
    """One row for each episode. Rows on disk are read, and checked, only when something needs them."""

    def __init__(
        self, header: Header, sources: Sequence[Source], rows: int | None = None, game: Game | None = None
    ) -> None:
        self.header = header
        self.spec = header.spec
        self.sources = list(sources)
        self.path = next((source.parent for source in sources if isinstance(source, Path)), None)
        """The folder that holds the rows, or None for rows in memory."""
        self._rows = sum(map(len, sources)) if rows is None else rows  # type: ignore[arg-type]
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
        require_memory(size, f"a table of {len(self):,} rows", "read it with batches(), or take its head()")
        return pa.Table.from_batches(list(self.batches(columns))).replace_schema_metadata()

    def to_pandas(self) -> "pd.DataFrame":
        """The rows, with integer codes; ``context_values`` and its kin say what the codes mean."""
        return self.to_arrow().to_pandas()

    def head(self, rows: int) -> "Dataset":
        """The first ``rows`` episodes, in memory."""
        kept, missing = [], whole("rows", rows, 1, len(self))
        for batch in self.batches():
            kept.append(batch.slice(0, missing))
            missing -= len(kept[-1])
            if not missing:
                break
        game = self.game() if (self.header.game or {}).get("tables") else self._game
        return Dataset(self.header, [pa.Table.from_batches(kept).replace_schema_metadata()], game=game)

    def anonymous(self) -> "Dataset":
        """The rows in memory, with nothing that names the game or the behaviour behind them."""
        public = {key: value for key, value in self.header.details.items() if key not in ("behavior", "seed")}
        return Dataset(replace(self.header, game=None, details=public), [self.to_arrow()])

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
    """Open a dataset's folder, or one of its shards."""
    if isinstance(path, Dataset):
        return path
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"expected a dataset or its path, not {type(path).__name__}; import_log reads a table")
    folder = Path(path).absolute()
    if not folder.exists():
        raise FileNotFoundError(f"there is no dataset at {path}")
    known: dict[bytes, Header] = {}
    shards = {shard: read_header(shard, known) for shard in (shard_paths(folder) if folder.is_dir() else [folder])}
    filled = [shard for shard, (_, rows) in shards.items() if rows]
    if not filled:
        raise DatasetError(f"{path} holds no rows: it has no *.parquet shard, or only empty ones")
    first = shards[filled[0]][0]
    for shard, (header, _) in shards.items():
        if header is not first and not first.matches(header):
            raise DatasetError(f"{shard} and {filled[0].name} hold rows of different games; move one of them away")
    return Dataset(first, filled, sum(rows for _, rows in shards.values()))
