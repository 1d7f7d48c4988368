"""The datasets of a sweep, in a form that travels to another process and is checked there."""

import hashlib
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ppenvs.catalog.entries import ENTRIES, select
from ppenvs.catalog.loading import load_dataset
from ppenvs.core.files import PathLike
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.stored_game import describe_game
from pplearn.sweeps.capturing.fingerprints import digest
from pplearn.sweeps.capturing.values import pickled
from pplearn.sweeps.selection import gather

GivenDataset = PathLike | Dataset
GivenDatasets = GivenDataset | Iterable[GivenDataset] | Mapping[str, GivenDataset]


@dataclass(frozen=True)
class SweptDataset:
    """A dataset whose game is known.

    Attributes:
        name: What the results call it.
        source: Its folder, or its id in the catalogue, from which each machine builds it.
        rows: The number of episodes.
        spec: Its game's grids.
        fingerprint: The digest of its rows, their provenance and its game.
        game: The pickle of a registered game, which another process may not have registered.
    """

    name: str
    source: Path | str
    rows: int
    spec: Spec = field(compare=False)
    fingerprint: str
    game: bytes | None = field(default=None, compare=False)

    def load(self) -> Dataset:
        """Open the dataset in this process.

        Raises:
            ValueError: If its rows or its game here are not those that the sweep started with.
        """
        data = load_dataset(self.source)
        if isinstance(self.source, str):  # the catalogue checks its own
            return data
        if self.game:
            data = data.with_game(pickle.loads(self.game))
        if _fingerprint(data) != self.fingerprint:
            raise ValueError(f"{self.source} or its game has changed since the sweep started")
        return data


def _fingerprint(data: Dataset) -> str:
    """The same for the same rows, however they are stored."""
    columns: dict[str, hashlib._Hash] = {}
    for batch in data.batches():
        for name in batch.schema.names:
            column = columns.setdefault(name, hashlib.sha256())
            column.update(np.ascontiguousarray(batch[name]).data)
    rows = {name: column.hexdigest() for name, column in columns.items()}
    game = describe_game(data.game())
    return digest(rows, data.provenance.encode(), data.spec.to_json(), game)


def _is_in_catalogue(source: str) -> bool:
    is_pattern = any(character in source for character in "*?[")
    return source in ENTRIES or (is_pattern and not Path(source).exists())


def _from_catalogue(name: str | None, pattern: str) -> list[SweptDataset]:
    datasets = []
    for entry in select(pattern):
        label = name if name and pattern in ENTRIES else entry.id
        spec, fingerprint = entry.build().spec, digest(entry.id, entry.hash)
        datasets.append(SweptDataset(label, entry.id, entry.rows, spec, fingerprint))
    return datasets


def _datasets(name: str | None, source: GivenDataset) -> list[SweptDataset]:
    if isinstance(source, str) and _is_in_catalogue(source):
        return _from_catalogue(name, source)
    data = load_dataset(source)
    if data.path is None:
        raise ValueError(
            "a sweep reads its datasets from disk; save this one first, with data.save(folder)"
        )
    location = data.path if isinstance(source, Dataset) else source
    name = name or str(location)
    try:
        game = data.game()
    except ValueError as error:
        raise ValueError(f"{name} cannot be scored: {error}") from None
    sent = pickled(game) if data.game_name else None
    path = Path(location).absolute()
    return [SweptDataset(name, path, len(data), data.spec, _fingerprint(data), sent)]


def as_datasets(given: GivenDatasets) -> list[SweptDataset]:
    """The datasets that a user listed.

    Args:
        given: Catalogue ids, patterns of ids, folders or datasets on disk: one, several, or a
            mapping from names to them.

    Returns:
        One for each dataset.

    Raises:
        ValueError: If a dataset is in memory, has no known game, or shares another's name.
    """
    return gather("datasets", given, _datasets)
