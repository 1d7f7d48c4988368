"""A dataset's folder: which shards it holds, and how they change in steps that may be cut short.

Adding a shard is one rename. Replacing the dataset takes several, so it goes as follows.

1. The new dataset is written whole to a hidden subfolder, with a manifest of its own.
2. A barrier appears: a file that other Parquet readers fail on, so that none reads a mixture.
3. The old shards move to another hidden subfolder.
4. The new manifest takes the place of the old. This one rename decides which dataset it is.
5. The shards of that dataset move into view, the barrier goes, and the rest is deleted.

Whoever next finds a barrier does step 5, which undoes the change or completes it.
"""

import os
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from ppenvs.core.files import PathLike, replacing, staging
from ppenvs.data import inference
from ppenvs.data.archives import TABLES_PATTERN
from ppenvs.data.contents import Contents
from ppenvs.data.format import DatasetError, Header
from ppenvs.data.manifest import MANIFEST, Manifest
from ppenvs.data.provenance import Provenance
from ppenvs.data.shards import (
    Shard,
    is_shard_name,
    read_shard,
    shard_name,
    shard_number,
    shard_paths,
    shard_token,
    write_shard,
)
from ppenvs.data.sources import source_batches

BARRIER = "overwrite-unfinished.parquet"
BARRIER_TEXT = "This folder is being overwritten, or was when its writer was stopped.\n"
BARRIER_ADVICE = "Opening it with ppenvs.load_dataset puts it in order.\n"

READER_PATIENCE = 10.0
"""Seconds that a reader waits for the lock, which a running writer holds for far less."""

_THIS_THREAD = threading.local()
"""Whether this thread holds a lock, and the folder that it last finished writing to."""


def holds_a_lock() -> bool:
    """Whether this thread holds a folder's lock, so that it must not wait for one."""
    return getattr(_THIS_THREAD, "holds_a_lock", False)


def stage(
    folder: Path, header: Header, rows: pa.Table, provenance: Provenance, first: int = 0
) -> Shard:
    """Write a shard under a name that readers pass over. Any thread or process may do this."""
    with staging(folder, folder) as path:
        return write_shard(path, header, rows, provenance, first)


def renumber(shard: Shard, first: int) -> None:
    """Make a shard's episodes count from ``first``, if its format numbers them."""
    if not shard.numbers or shard.numbers == range(first, first + shard.rows):
        return
    batches = source_batches(shard.header.row_format, shard.path, shard.rows)
    rows = pa.Table.from_batches(batches)
    with replacing(shard.path) as temporary:
        write_shard(temporary, shard.header, rows, inference.of_shards([shard]), first)


@dataclass(frozen=True)
class Listing:
    """What a folder holds.

    Attributes:
        shards: The shards with rows, in order, and each once.
        notes: What a reader should be told of copies, gaps and unfinished runs.
    """

    shards: list[Shard]
    notes: list[str]


class Folder:
    """The files of one dataset. The methods that change them are called under ``locked``.

    Attributes:
        path: The folder.
        manifest: Its list of shards.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = Manifest(path)
        self._barrier = path / BARRIER
        self._headers: dict[bytes, Header] = {}
        self._footers: dict[tuple[Path, int, int, int], Shard] = {}
        self._contents = Contents()
        self._contents_edition = b""
        self._just_listed = False  # a writer lists the files once, and then follows the manifest

    @classmethod
    def resume(cls, path: Path) -> "Folder":
        """The folder as this thread last set it down, if its manifest is untouched, or afresh."""
        folder, stamp = getattr(_THIS_THREAD, "set_down", (None, None))
        _THIS_THREAD.set_down = None, None
        if isinstance(folder, cls) and folder.path == path and folder.manifest.stamp() == stamp:
            return folder
        return cls(path)

    def set_down(self) -> None:
        """Keep what was read for ``resume``, so that a series of appends reads each shard once."""
        self._just_listed = False
        _THIS_THREAD.set_down = self, self.manifest.stamp()

    def successor(self, run: str) -> Path:
        """The subfolder in which ``run`` writes the dataset that is to replace this one."""
        return self.path / f"_unfinished-{run}"

    def previous(self, run: str) -> Path:
        """The subfolder in which the dataset that ``run`` replaced stays, if it is to be kept."""
        return self.path / f"_previous-{run}"

    def _retired(self, run: str) -> Path:
        return self.previous(run) if self.previous(run).exists() else self.path / f"_replaced-{run}"

    @contextmanager
    def locked(self, timeout: float = -1) -> Iterator[None]:
        """Keep other writers out, put right what a stopped one left, and read the manifest."""
        held_before = holds_a_lock()
        try:
            _THIS_THREAD.holds_a_lock = True
            with FileLock(self.path / "_lock", timeout=timeout):
                self._settle()
                yield
        finally:
            _THIS_THREAD.holds_a_lock = held_before

    def read(self) -> Listing:
        """List the shards as they were at one moment, whatever writers are doing.

        Raises:
            DatasetError: If a shard is missing, damaged or of another game.
        """
        with suppress(DatasetError, FileNotFoundError):
            self.manifest.refresh()
            edition = self.manifest.edition
            undisturbed = not self._barrier.exists()
            listing = self.listing()
            undisturbed &= not self._barrier.exists()
            self.manifest.refresh()
            if undisturbed and edition == self.manifest.edition:
                return listing

        # An overwrite came between, or the fault is real and will show again.
        with ExitStack() as stack:
            if (self._barrier.exists() or self.manifest.edition) and not holds_a_lock():
                with suppress(OSError):  # a folder that may not be changed is read as it lies
                    stack.enter_context(self.locked(READER_PATIENCE))
            self.manifest.refresh()
            return self.listing()

    def listing(self) -> Listing:
        """List the shards, and check them against the manifest as it was last read."""
        shards = [self.shard(path) for path in self._shard_paths()]
        if self.is_stale(shards):
            gaps = self._gaps(shards)
        else:
            gaps = []
            self._require_listed(shards)
        shards = [shard for shard in shards if shard.rows]
        for shard in shards:
            first = shards[0]
            if shard.header is not first.header and not first.header.matches(shard.header):
                raise DatasetError(
                    f"{shard.path} and {first.path.name} hold rows of different games; "
                    "move one of them away"
                )
        shards, notes = self._without_copies(shards)
        return Listing(shards, gaps + notes + self._unfinished_runs(shards) + _overlaps(shards))

    def contents(self, list_all: Callable[[], Listing]) -> Contents:
        """Sum up the shards. If some were only added since the last call, no others are read.

        Args:
            list_all: ``listing`` under the lock, and otherwise ``read``.

        Returns:
            What the folder holds.

        Raises:
            DatasetError: If a shard is missing, damaged or of another game.
        """
        added = None
        with suppress(DatasetError, FileNotFoundError):  # if it is real, it shows again below
            added = self._added_shards()
        if added is None:
            self._contents = Contents()
            added = list_all().shards
        self._contents = self._contents.extended(added)
        self._contents_edition = self.manifest.edition
        return self._contents

    def _added_shards(self) -> list[Shard] | None:
        """The shards that follow the last contents, or None if anything else may have changed."""
        known, provenance = self._contents.shards, self._contents.provenance
        if provenance is None or "logged" in provenance.origins:  # a logger's shard grows
            return None
        self.manifest.refresh()
        if self.manifest.edition != self._contents_edition:
            return None
        if not (self._just_listed or self._holds_only_the_listed()):
            return None
        self._just_listed = True
        last, *names = self.manifest.names[len(known) - 1 :] or [""]
        if last != known[-1].path.name or any(name < last for name in names):
            return None
        added = [self.shard(self.path / name) for name in names]
        fitting = all(known[0].header.matches(shard.header) for shard in added)
        return added if fitting and all(shard.provenance for shard in added) else None

    def _holds_only_the_listed(self) -> bool:
        names = set(os.listdir(self.path))
        others = names.difference(self.manifest.rows)
        all_there = len(names) - len(others) == len(self.manifest.rows)
        return all_there and not any(map(is_shard_name, others))

    def shard(self, path: Path) -> Shard:
        """A shard's footer, which is read again only if the file has changed."""
        status = path.stat()
        key = (path, status.st_ino, status.st_size, status.st_mtime_ns)
        if key not in self._footers:
            self._footers[key] = read_shard(path, self._headers)
        return self._footers[key]

    def _shard_paths(self) -> list[Path]:
        paths = [path for path in shard_paths(self.path) if path.name != BARRIER]
        if self._barrier.exists():
            paths += shard_paths(self._out_of_view())
        return sorted(paths, key=lambda path: path.name)

    def is_stale(self, shards: Sequence[Shard]) -> bool:
        """Whether none of the manifest's shards remain: it then describes another dataset."""
        return not any(shard.path.name in self.manifest.rows for shard in shards)

    def _require_listed(self, shards: Sequence[Shard]) -> None:
        found = {shard.path.name: shard.rows for shard in shards}
        listed = self.manifest.rows
        short = [name for name, rows in listed.items() if found.get(name, 0) < rows]
        if short:
            lost = sum(listed[name] - found.get(name, 0) for name in short)
            others = f" and {len(short) - 1:,} more" if len(short) > 1 else ""
            raise DatasetError(
                f"{self.path} is missing {lost:,} episodes, which were in {short[0]}{others}; "
                f"put them back, or delete {MANIFEST} to use the shards that are there"
            )

    def _gaps(self, shards: Sequence[Shard]) -> list[str]:
        """Shards with no provenance were written with no manifest, and numbered from 0 on."""
        if any(shard.provenance is not None for shard in shards):
            return []
        numbers = {shard_number(shard.path.name) for shard in shards}
        if None in numbers:
            return []  # some were renamed
        absent = [number for number in range(len(numbers)) if number not in numbers]
        return [f"{self.path} is missing the shard {shard_name(n, '*')}" for n in absent[:1]]

    def _without_copies(self, shards: Sequence[Shard]) -> tuple[list[Shard], list[str]]:
        """Shards that were put here by hand join the dataset, unless it has their rows."""
        listed = [shard for shard in shards if shard.path.name in self.manifest.rows]
        unlisted = [shard for shard in shards if shard.path.name not in self.manifest.rows]
        if not unlisted:
            return listed, []

        originals: dict[bytes, Shard] = {}
        copies = {}
        for shard in listed + unlisted:
            if shard.provenance is not None:
                original = originals.setdefault(shard.provenance.encode(), shard)
                if original is not shard and shard.path.name not in self.manifest.rows:
                    copies[shard.path] = original.path.name
        notes = [
            f"{path} is a copy of {original}, so its rows are counted once; "
            "delete it, or other readers will count them twice"
            for path, original in copies.items()
        ]
        return [shard for shard in shards if shard.path not in copies], notes

    def _unfinished_runs(self, shards: Sequence[Shard]) -> list[str]:
        written: Counter[str | None] = Counter()
        for shard in shards:
            written[shard_token(shard.path.name)] += shard.rows
        return [
            f"{self.path} is incomplete: it is missing {planned - written[token]:,} of the "
            f"{planned:,} episodes of a writer that was interrupted or is still running; "
            f"write it again, or delete {MANIFEST} to accept it as it is"
            for token, planned in self.manifest.planned.items()
            if 0 < written[token] < planned
        ]

    def adopt(self, contents: Contents, run: str) -> None:
        """Make the manifest list ``contents``, which are all that the folder holds."""
        if self.is_stale(contents.shards):
            self.manifest.begin(run)
        if len(contents.shards) > len(self.manifest.rows):
            for shard in contents.shards:
                if shard.path.name not in self.manifest.rows:
                    self.manifest.add_shard(shard.path.name, shard.rows)
        self.manifest.set_next_episode(max(self.manifest.next_episode, contents.next_episode))

    def set_aside(self, shard: Shard, room: int) -> range:
        """Take the next ``room`` episode numbers for a shard, if its format numbers episodes."""
        if not shard.numbers:
            return range(0)
        first = self.manifest.next_episode
        self.manifest.set_next_episode(first + room)
        return range(first, first + room)

    def add(self, staged: Shard, token: str) -> str:
        """Bring a staged shard into view after all the others, and return its name."""
        name = shard_name(self.manifest.next_number, token)
        try:
            # In this order a kill leaves a whole shard unlisted, and readers take that in.
            staged.path.replace(self.path / name)
            self.manifest.add_shard(name, staged.rows)
        except BaseException:
            self.manifest.refresh()
            if name not in self.manifest.rows and (self.path / name).exists():
                (self.path / name).replace(staged.path)
            raise
        return name

    def absorb(self, run: str) -> None:
        """Add the shards in ``successor(run)`` to this dataset, which is of the same game."""
        successor = self.successor(run)
        self.adopt(self.contents(self.listing), run)
        (successor / MANIFEST).unlink(missing_ok=True)  # so that what remains always opens
        for path in shard_paths(successor):
            shard = self.shard(path)
            renumber(shard, self.set_aside(shard, shard.rows).start)
            self.add(shard, shard_token(path.name) or run)
        shutil.rmtree(successor, ignore_errors=True)

    def replace(self, run: str, keep_old: bool = False) -> None:
        """Put the dataset in ``successor(run)`` in the place of this one.

        Args:
            run: The run that wrote it.
            keep_old: Whether this one stays as a dataset in ``previous(run)``.

        Raises:
            DatasetError: If the folder holds a Parquet file that ppenvs did not write.
        """
        old = [self.shard(path).path for path in shard_paths(self.path)]
        successor = self.successor(run)
        if keep_old:
            self.previous(run).mkdir(exist_ok=True)
            _copy_tables(self.path, self.previous(run))
        _copy_tables(successor, self.path)
        _sync(successor / MANIFEST)

        try:
            with replacing(self._barrier) as temporary:
                temporary.write_text(f"{run}\n{BARRIER_TEXT}{BARRIER_ADVICE}", "ascii")
            self._retired(run).mkdir(exist_ok=True)
            _move(old, self._retired(run))
            (successor / MANIFEST).replace(self.manifest.path)
        finally:
            self._settle()

    def _out_of_view(self) -> Path:
        """While there is a barrier: the subfolder with the rest of the dataset's shards."""
        run = self._barrier_run()
        return self.successor(run) if self.manifest.begun_by == run else self._retired(run)

    def _barrier_run(self) -> str:
        run = self._barrier.read_text("ascii", "replace").partition("\n")[0]
        if not run.isalnum():
            raise DatasetError(f"{self._barrier} is damaged")
        return run

    def _settle(self) -> None:
        """Read the manifest, and if there is a barrier, take step 5."""
        self.manifest.refresh()
        if not self._barrier.exists():
            return
        run = self._barrier_run()
        _move(shard_paths(self._out_of_view()), self.path)
        self._barrier.unlink()
        if self.manifest.begun_by == run:
            shutil.rmtree(self.successor(run), ignore_errors=True)
        for retired in self.path.glob("_replaced-*"):
            shutil.rmtree(retired, ignore_errors=True)


def read_listing(path: PathLike) -> Listing:
    """The shards of a dataset's folder, or the one shard that ``path`` names.

    Raises:
        FileNotFoundError: If there is nothing at the path.
        DatasetError: If it holds no rows, or a shard is missing, damaged or foreign.
    """
    location = Path(path).absolute()
    if not location.exists():
        raise FileNotFoundError(f"there is no dataset at {path}")
    if location.is_dir():
        listing = Folder(location).read()
    elif location.suffix == ".parquet":
        listing = Listing([read_shard(location)], [])
    else:
        raise DatasetError(
            f"{path} is a file, but a dataset is a folder; "
            "pplearn import or import_log reads a table"
        )
    if not any(shard.rows for shard in listing.shards):
        raise DatasetError(f"{path} holds no rows: it has no *.parquet shard, or only empty ones")
    return listing


def _overlaps(shards: Sequence[Shard]) -> list[str]:
    """Only a shard that was brought here by hand can have another's episode numbers."""
    numbered = [shard for shard in shards if shard.numbers]
    numbered.sort(key=lambda shard: shard.numbers.start)
    for earlier, later in pairwise(numbered):
        if later.numbers.start < earlier.numbers.stop:
            return [
                f"{later.path} gives its episodes the same numbers as {earlier.path.name}; "
                "ppenvs tells them apart, and save() to another folder numbers them afresh"
            ]
    return []


def _copy_tables(source: Path, target: Path) -> None:
    for tables in source.glob(TABLES_PATTERN):
        if not (target / tables.name).exists():
            with replacing(target / tables.name) as temporary:
                shutil.copyfile(tables, temporary)


def _move(paths: Sequence[Path], folder: Path) -> None:
    for path in paths:
        path.replace(folder / path.name)
    if os.name == "posix":  # elsewhere a folder cannot be opened
        with suppress(OSError):  # and some network file systems refuse to flush one
            _sync(folder, os.O_RDONLY)


def _sync(path: Path, mode: int = os.O_RDWR) -> None:
    """Flush to the disk, so that a power cut cannot keep a later step and lose this one."""
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
