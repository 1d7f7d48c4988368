"""What every dataset of the catalogue has: an id, a game, a behaviour and a hash.

Behaviour tables and hashes lie in ``frozen/``, which ``datasets/build.py`` wrote. They are never
edited: other rows need a new version.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.engine import Game
from ppenvs.games.registry import in_suite, make_game

WEIGHT = 2**32
"""Stored probabilities are whole multiples of 1 / WEIGHT, which is the sampler's resolution."""

StoredTables = Mapping[str, Sequence[ArrayLike]]
"""Under each policy's name, a table ``[C, X, A]`` of whole weights for each seat."""


@dataclass(frozen=True)
class Tier:
    """A behaviour under which games of the catalogue are logged.

    Attributes:
        description: A sentence for the dataset's card.
        profiles: Each seat's stored table by name, or ``uniform``. An episode draws one profile,
            all equally often. With none, any number of players all act uniformly.
    """

    description: str
    profiles: tuple[tuple[str, str], ...] = ()


@cache
def frozen(file_name: str) -> dict[str, Any]:
    """The contents of a file in ``frozen/``."""
    path = files("ppenvs.catalog") / "frozen" / file_name
    stored: dict[str, Any] = json.loads(path.read_text("ascii"))
    return stored


def suite_game(name: str, **arguments: object) -> Game:
    """``make_game``, but a ``ValueError`` if a user's game has taken the name."""
    if not in_suite(name):
        raise ValueError(
            f"this dataset needs pplearn's own game {name!r}, and register_game has given that "
            "name to another; register yours under a different name"
        )
    return make_game(name, **arguments)


class Entry(ABC):
    """One dataset of the catalogue.

    Attributes:
        rows: Its number of episodes.
    """

    rows: ClassVar[int]

    @property
    @abstractmethod
    def id(self) -> str:
        """The name by which ``load_dataset`` knows it."""

    @property
    @abstractmethod
    def hash(self) -> str:
        """The ``content_hash`` that its rows must have."""

    @property
    @abstractmethod
    def labels(self) -> dict[str, str]:
        """What tells it from the others of its suite, for a list."""

    @property
    @abstractmethod
    def played_by(self) -> Tier:
        """Its behaviour."""

    @property
    @abstractmethod
    def tables(self) -> StoredTables:
        """The frozen policies that its behaviour names."""

    @abstractmethod
    def build(self) -> Game:
        """The game, or a ``ValueError`` if a user's game has taken a name that it needs."""

    @property
    def seed(self) -> int:
        """Each id has its own, so that no two datasets share their draws."""
        return int(hashlib.sha256(self.id.encode()).hexdigest()[:8], 16)

    def behavior(
        self, tables: StoredTables | None = None
    ) -> list[tuple[float, list[Array | None]]] | None:
        """The ``behavior`` for ``generate``. ``tables`` stands in for the frozen ones."""
        profiles = self.played_by.profiles
        if not profiles:
            return None
        stored = tables or self.tables

        def policy(seat: int, name: str) -> Array | None:
            if name == "uniform":
                return None
            return np.array(stored[name][seat], np.float64) / WEIGHT

        weight = 1 / len(profiles)
        return [(weight, [policy(0, first), policy(1, second)]) for first, second in profiles]
