"""The list of a dataset's shards, by which one that is lost or cut short is noticed.

It is a journal with one JSON object a line, so adding a shard costs the same however many there
are. All else that is known about a shard is in the shard, so the journal may be deleted.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from ppenvs.core.files import replacing
from ppenvs.data.format import DatasetError
from ppenvs.data.provenance import fresh_label
from ppenvs.data.shards import shard_number, shard_token

MANIFEST = "_manifest.jsonl"

Record = Mapping[str, str | int]


class Manifest:
    """What a folder's journal said when it was last read. Writers hold the folder's lock.

    Attributes:
        path: The journal's file.
        edition: Its first line, which changes whenever the dataset is replaced. Empty if the
            folder has no journal.
        begun_by: The run that began the dataset.
        rows: The least number of episodes in each shard, by the shard's name.
        names: The shards, in the order in which they were added.
        latest: The last shard added under each token.
        planned: The episodes that a run set out to write, by the token in its shards' names.
        next_number: The number that sorts a new shard after all the others.
        next_episode: The first number that no episode has, and that no writer has set aside.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / MANIFEST
        self._forget()

    def _forget(self) -> None:
        self.edition = b""
        self.begun_by: str | None = None
        self.rows: dict[str, int] = {}
        self.names: list[str] = []
        self.latest: dict[str | None, str] = {}
        self.planned: dict[str, int] = {}
        self.next_number = 0
        self.next_episode = 0
        self._bytes_read = 0

    def refresh(self) -> None:
        """Read the lines that were added since the last call.

        Raises:
            DatasetError: If a line is damaged.
        """
        try:
            with open(self.path, "rb") as file:
                edition = file.readline()
                if edition != self.edition:
                    self._forget()
                    self.edition = edition
                file.seek(self._bytes_read)
                lines = file.readlines()
        except FileNotFoundError:
            self._forget()
            return

        for line in lines:
            if not line.endswith(b"\n"):
                break  # its writer was stopped, or is still at it
            try:
                self._apply(json.loads(line))
            except (ValueError, KeyError, TypeError):
                raise DatasetError(
                    f"{self.path} is damaged; delete it to use the shards that are there"
                ) from None
            self._bytes_read += len(line)

    def stamp(self) -> tuple[int, int, int] | None:
        """What changes whenever the journal's file does, or None if there is none."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _apply(self, record: Record) -> None:
        if "begun_by" in record:
            self.begun_by = str(record["begun_by"])
        elif "next_episode" in record:
            self.next_episode = int(record["next_episode"])
        elif "plan" in record:
            self.planned[str(record["plan"])] = int(record["episodes"])
        else:
            name = str(record["shard"])
            if name not in self.rows:
                self.names.append(name)
            self.rows[name] = int(record["episodes"])
            self.latest[shard_token(name)] = name
            self.next_number = max(self.next_number, len(self.names), (shard_number(name) or 0) + 1)

    def begin(self, run: str) -> None:
        """Start the journal of a new dataset, in place of any other."""
        with replacing(self.path) as temporary:
            temporary.write_bytes(_line({"begun_by": run, "edition": fresh_label()}))
        self.refresh()

    def add_plan(self, token: str, episodes: int) -> None:
        """Record how many episodes the shards named with ``token`` are to hold in all."""
        self._add({"plan": token, "episodes": episodes})

    def set_next_episode(self, number: int) -> None:
        """Record that the episodes' numbers below ``number`` are taken, and no others."""
        if number != self.next_episode:
            self._add({"next_episode": number})

    def add_shard(self, name: str, episodes: int) -> None:
        """Record a shard that is in the folder, or its new size."""
        self._add({"shard": name, "episodes": episodes})

    def _add(self, record: Record) -> None:
        with open(self.path, "rb+") as file:
            file.truncate(self._bytes_read)  # drops a line that a stopped writer left unfinished
            file.seek(self._bytes_read)
            file.write(_line(record))
        self.refresh()


def _line(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"
