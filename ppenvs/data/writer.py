"""Writes shards so that a crash, a full disk or another writer never leaves a wrong dataset."""

import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from ppenvs.core.files import PathLike, staging
from ppenvs.data.format import (
    DatasetError,
    Header,
    read_shard,
    shard_paths,
    write_shard,
)
from ppenvs.data.provenance import Provenance
from ppenvs.data.stored_game import store_game
from ppenvs.engine import Game


class Writer:
    """A shard is staged under a hidden name, and published by renaming it once it is whole.

    A writer holds no open file, so copies of it can write to one folder from any process. With
    ``overwrite``, the shards that were there at the start stay until the first new ones are published.
    """

    def __init__(
        self,
        path: PathLike,
        header: Header,
        game: Game | None = None,
        append: bool = False,
        overwrite: bool = False,
    ) -> None:
        self.folder = Path(path).absolute()
        self.header = header
        self._game = game
        if append and overwrite:
            raise ValueError("pass append=True or overwrite=True, not both")
        if self.folder.exists() and not self.folder.is_dir():
            raise DatasetError(f"{path} is a file, but a dataset is a folder")
        existing = shard_paths(self.folder)
        headers = [
            read_shard(shard).header for shard in existing
        ]  # so overwrite never deletes a foreign file
        if existing and not (append or overwrite):
            raise DatasetError(
                f"{path} already holds a dataset; choose another folder, or append or overwrite"
            )
        if not existing and (strays := [file.name for file in self.folder.glob("[!_.]*")]):  # noqa: SIM102
            if not all(
                name.endswith(".parquet") for name in strays
            ):  # those are a concurrent writer's
                raise DatasetError(
                    f"{path} holds other files, such as {min(strays)}; a dataset needs its own folder"
                )
        if append:
            self._require_same_game(headers)
        self._replaced = existing if overwrite else []
        self.earlier_shards = len(existing) if append else 0
        self.folder.mkdir(parents=True, exist_ok=True)

    def _require_same_game(self, headers: Sequence[Header]) -> None:
        if not all(self.header.matches(header) for header in headers):
            raise DatasetError(f"{self.folder} holds rows of another game; choose another folder")

    def stage(self, rows: pa.Table, provenance: Provenance) -> Path:
        """Write a shard that readers do not see yet."""
        with staging(self.folder, self.folder) as path:
            write_shard(path, self.header, rows, provenance)
        return path

    def publish(self, staged: Sequence[Path]) -> None:
        """Make staged shards part of the dataset, after all that is there."""
        try:
            if self._game is not None and self.header.game is not None:
                store_game(self.folder, self._game, self.header.game)
            with FileLock(self.folder / "_lock"):
                present = [
                    shard for shard in shard_paths(self.folder) if shard not in self._replaced
                ]
                self._require_same_game([read_shard(shard).header for shard in present[:1]])
                for shard in self._replaced:
                    shard.unlink(missing_ok=True)
                self._replaced = []
                for number, path in enumerate(staged, len(present)):
                    path.rename(self.folder / f"part-{number:06d}-{uuid.uuid4().hex[:8]}.parquet")
        finally:
            for path in staged:
                path.unlink(missing_ok=True)

    def publish_all(self, staged: Iterable[Path]) -> None:
        """Publish each shard as it is staged. When replacing a dataset, wait until all are staged."""
        waiting: list[Path] = []
        try:
            for path in staged:
                waiting.append(path)
                if not self._replaced:
                    self.publish([waiting.pop()])
            if waiting:
                self.publish(waiting)
        finally:
            for path in waiting:
                path.unlink(missing_ok=True)
