"""Writes shards so that a crash, a full disk or another writer never leaves a wrong dataset."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from ppenvs.core.files import PathLike
from ppenvs.data import inference
from ppenvs.data.behaviors import Behaviors
from ppenvs.data.contents import Contents
from ppenvs.data.folder import Folder, renumber, stage
from ppenvs.data.format import DatasetError, Header
from ppenvs.data.provenance import Provenance
from ppenvs.data.shards import Shard, has_shards, shard_paths
from ppenvs.data.stored_game import store_game
from ppenvs.data.stored_stages import store_protocol
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame, Stages

Guard = Callable[[Contents], None]
"""Is shown each shard of other writers once, and may raise to keep a new shard out."""


def fresh_token() -> str:
    """Text for the names of shards and subfolders, which no other writer has."""
    return secrets.token_hex(6)


class Writer:
    """One run of writing to a folder. It knows shards, and nothing of what their columns mean.

    Shards for a new dataset, or an append, come into view one by one. Shards that are to replace
    a dataset gather in a subfolder until ``finish``. A writer holds no open file, so copies of it
    can write from any process.

    Args:
        path: The folder.
        header: The header of the new shards.
        game: The game, if the header says that its tables are stored.
        append: Whether to add to a dataset that is there.
        overwrite: Whether to replace a dataset that is there.
        protocol: The protocol of a log of several moves. By default, the game's.
        behaviors: The behaviours that played the rows, as far as they are known.

    Attributes:
        folder: The folder.
        header: The header of the new shards.
        earlier: The shards that an append found.
        successor: Where new shards gather while there is a dataset to replace, and else None.
        next_episode: The number that the next shard's first episode will have, unless another
            writer comes between. A shard that was staged with another number is written again.

    Raises:
        DatasetError: If the folder holds other files, or a dataset that may not be written to.
    """

    def __init__(
        self,
        path: PathLike,
        header: Header,
        game: Game | None = None,
        append: bool = False,
        overwrite: bool = False,
        protocol: Stages | None = None,
        behaviors: Behaviors | None = None,
    ) -> None:
        if append and overwrite:
            raise ValueError("pass append=True or overwrite=True, not both")
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"path must be a folder's name, not {path!r}")
        location = Path(path).absolute()
        self.folder = Folder.resume(location) if append else Folder(location)
        self.header = header
        self.earlier = Contents()
        self.successor: Folder | None = None
        self.next_episode = 0
        self._game = game
        self._protocol = game.protocol if isinstance(game, StagedGame) else protocol
        self._behaviors = behaviors
        self._append = append
        self._run = fresh_token()
        self._edition: bytes | None = None  # of the manifest that this writer has joined
        self._shards_seen = 0
        self._planned: int | None = None
        self._old_shards: list[Path] = []  # of the dataset that is to be replaced
        self._set_aside: dict[str, range] = {}  # the episode numbers of each growing shard

        if self.folder.path.exists() and not self.folder.path.is_dir():
            raise DatasetError(f"{path} is a file, but a dataset is a folder")
        if has_shards(self.folder.path):
            self._meet_dataset(overwrite)
        else:
            self._require_own_folder()
        self.folder.path.mkdir(parents=True, exist_ok=True)

    def _meet_dataset(self, overwrite: bool) -> None:
        if self._append:
            self.earlier = self.folder.contents(self.folder.read)
            self._require_same_game(self.earlier)
            self.next_episode = max(self.folder.manifest.next_episode, self.earlier.next_episode)
        elif overwrite:
            with self.folder.locked():
                self._old_shards = shard_paths(self.folder.path)
                for path in self._old_shards:
                    self.folder.shard(path)  # refuses a foreign file before any work is done
            self.successor = Folder(self.folder.successor(self._run))
        else:
            raise self._occupied()

    def _occupied(self) -> DatasetError:
        return DatasetError(
            f"{self.folder.path} already holds a dataset; "
            "choose another folder, or append or overwrite"
        )

    def _require_own_folder(self) -> None:
        visible = self.folder.path.glob("[!_.]*")
        strays = [path.name for path in visible if path.suffix != ".parquet"]
        if strays:
            raise DatasetError(
                f"{self.folder.path} holds other files, such as {min(strays)}; "
                "a dataset needs its own folder"
            )

    def _require_same_game(self, others: Contents) -> None:
        for shard in others.examples.values():
            if not self.header.matches(shard.header):
                imported = shard.header.game is None and self.header.game is None
                cause = ": their grids, reward ranges or settings differ" if imported else ""
                raise DatasetError(
                    f"{self.folder.path} holds rows of another game{cause}; choose another folder"
                )

    def _require_fit(self, staged: Shard, others: Contents) -> None:
        """Rows share a dataset only if they have one game, the same columns and the same rules."""
        if others.provenance is None:
            return
        self._require_same_game(others)
        for other in others.examples.values():
            differing = set(other.columns) ^ set(staged.columns)
            if differing:
                raise DatasetError(
                    f"only some of the rows would have the column {min(differing)}, so these "
                    f"cannot join {self.folder.path}; import both alike, or choose another folder"
                )
        ours = inference.of_shards([staged]).rules
        theirs = others.provenance.rules
        if ours != theirs:
            raise DatasetError(
                f"{self.folder.path} holds rows under other rules ({theirs or 'none declared'}) "
                f"than these ({ours or 'none declared'}); choose another folder"
            )

    def stage(self, rows: pa.Table, provenance: Provenance, token: str = "") -> Shard:
        """Write a shard that readers do not see yet. ``token`` is the one that ``grow`` gets."""
        numbers = self._set_aside.get(token)
        first = numbers.start if numbers else self.next_episode
        return stage(self.folder.path, self.header, rows, provenance, first)

    @contextmanager
    def writing(self, episodes: int) -> Iterator[None]:
        """Write a known number of episodes with ``publish``, and finish if the block succeeds.

        If it fails, a dataset that was to be replaced stays. Otherwise the shards that were
        published stay, and readers are told how many episodes are missing.
        """
        self._planned = episodes
        try:
            yield
            self.finish()
        except BaseException:
            # Once the successor has given up its manifest, its shards are the dataset.
            if self.successor and not self._took_over():
                shutil.rmtree(self.successor.path, ignore_errors=True)
            raise

    def _took_over(self) -> bool:
        self.folder.manifest.refresh()
        return self.folder.manifest.begun_by == self._run

    def publish(self, staged: Shard, guard: Guard | None = None) -> None:
        """Make a staged shard part of the dataset, after all that is there.

        Raises:
            DatasetError: If it does not fit in, or another writer has taken the folder.
        """
        with self._admitting(staged, guard) as target:
            if self._planned is not None and self._run not in target.manifest.planned:
                target.manifest.add_plan(self._run, self._planned)
            renumber(staged, target.set_aside(staged, staged.rows).start)
            target.add(staged, self._run)

    def grow(self, staged: Shard, token: str, room: int, final: bool) -> None:
        """Publish a shard in place of the one with the same ``token``, whose rows it begins with.

        Args:
            staged: The shard.
            token: From ``fresh_token``. The first shard under it is added after all the others.
            room: The episodes to which it may grow, whose numbers other writers then leave free.
            final: Whether it has stopped growing, so that the manifest should have its size.

        Raises:
            DatasetError: If the folder has come to hold rows of another game.
        """
        with self._admitting(staged, None) as target:
            renumber(staged, self._first_number(target, staged, token, room, final))
            name = target.manifest.latest.get(token)
            if name is None:
                target.add(staged, token)
                return
            staged.path.replace(target.path / name)
            if final:
                target.manifest.add_shard(name, staged.rows)

    def _first_number(
        self, target: Folder, staged: Shard, token: str, room: int, final: bool
    ) -> int:
        """Where a growing shard's episode numbers start. Those that it leaves are given back."""
        numbers = self._set_aside.pop(token, range(0))
        wanted = staged.rows if final else max(room, staged.rows)
        if numbers and target.manifest.next_episode == numbers.stop:  # nobody has later ones
            numbers = range(numbers.start, numbers.start + wanted)
            target.manifest.set_next_episode(numbers.stop)
        elif len(numbers) < staged.rows:
            numbers = target.set_aside(staged, wanted)
        if not final:
            self._set_aside[token] = numbers
        return numbers.start

    @contextmanager
    def _admitting(self, staged: Shard, guard: Guard | None) -> Iterator[Folder]:
        """Lock the folder, check the shard against what others wrote, and yield where it goes."""
        try:
            with self.folder.locked():
                target = self._target()
                others = self._unseen_shards(target)
                self._require_fit(staged, others)
                if guard is not None:
                    guard(others)
                if self._game is not None and self.header.game is not None:
                    store_game(target.path, self._game, self.header.game)
                if self._protocol is not None and self.header.protocol is not None:
                    store_protocol(target.path, self._protocol, self.header.protocol)
                if self._behaviors is not None and staged.provenance is not None:
                    self._behaviors.store(target.path, self.header, staged.provenance.behaviors)
                if self._edition != target.manifest.edition:
                    target.adopt(others, self._run)
                    self._edition = target.manifest.edition
                    self._set_aside = {}
                self._shards_seen = len(target.manifest.names)
                yield target
                self.next_episode = target.manifest.next_episode
                self._shards_seen = len(target.manifest.names)
        finally:
            staged.path.unlink(missing_ok=True)

    def _target(self) -> Folder:
        self._notice_replacement()
        if self.successor is None:
            return self.folder
        self.successor.path.mkdir(exist_ok=True)
        self.successor.manifest.refresh()
        return self.successor

    def finds_folder_unchanged(self) -> bool:
        """Whether the folder holds the shards that this writer set out to replace, and no more."""
        return set(shard_paths(self.folder.path)) == set(self._old_shards)

    def _notice_replacement(self) -> None:
        """Loggers that set out to replace one dataset all add to the first one's replacement."""
        if self.successor is None or any(path.exists() for path in self._old_shards):
            return
        if self._took_over():
            self.successor = None
        elif self._planned is None:
            shards = self.folder.listing().shards
            if shards and self.header.matches(shards[0].header):
                self.folder.absorb(self._run)
                self.successor = None

    def _unseen_shards(self, target: Folder) -> Contents:
        """The folder is listed once. After that, the manifest says what is new."""
        if self._edition == target.manifest.edition:
            names = target.manifest.names[self._shards_seen :]
            return Contents().extended([target.shard(target.path / name) for name in names])

        contents = target.contents(target.listing)
        if self._planned is not None and self._edition is not None:
            raise DatasetError(f"{target.path} was replaced while these rows were being written")
        if self._planned is not None and contents.shards and not self._append:
            raise self._occupied()
        return contents

    def finish(self, keep_old: bool = False) -> Path | None:
        """Replace the old dataset, if that is due and any new rows were published.

        Args:
            keep_old: Whether the old dataset moves to a subfolder, and is not deleted.

        Returns:
            That subfolder, if the old dataset was moved there.
        """
        if self.successor is None:
            return None
        with self.folder.locked():
            self._notice_replacement()
            if not (self.successor and has_shards(self.successor.path)):
                return None
            self.folder.replace(self._run, keep_old)
            self.successor = None
        return self.folder.previous(self._run) if keep_old else None

    def written(self) -> Contents:
        """All that the folder holds, once this writer is done with it."""
        contents = self.folder.contents(self.folder.read)
        self.folder.set_down()
        return contents

    def __getstate__(self) -> dict[str, object]:
        """A copy belongs to the same run, and reads the folder afresh."""
        return vars(self) | {
            "folder": Folder(self.folder.path),
            "successor": self.successor and Folder(self.successor.path),
            "earlier": Contents(),
            "_edition": None,
        }
