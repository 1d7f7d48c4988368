"""The catalogue: each game of ``RECIPES``, logged under each behaviour of ``TIERS``.

Behaviour tables and hashes lie in ``frozen/``, which ``datasets/build.py`` wrote. They are never
edited: other rows need a new version.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import filter as matching
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.engine import Game
from ppenvs.games.registry import make_game

ROWS = 10**6
"""Episodes in each dataset. They build in about a second, and smaller logs are samples of them."""
WEIGHT = 2**32
"""Stored probabilities are whole multiples of 1 / WEIGHT, which is the sampler's resolution."""
ID_PATTERN = re.compile(r"\w+/(profit|relative)-[\w-]+")

StoredTables = Mapping[str, Sequence[ArrayLike]]
"""Under each policy's name, a table ``[C, X, A]`` of whole weights for each seat."""


@dataclass(frozen=True)
class Tier:
    """A behaviour under which every game of the catalogue is logged.

    Attributes:
        description: A sentence for the dataset's card.
        profiles: Each seat's stored table by name, or ``uniform``. An episode draws one profile,
            all equally often.
    """

    description: str
    profiles: tuple[tuple[str, str], ...]


TIERS = {
    "random": Tier("Both players act uniformly at random.", (("uniform", "uniform"),)),
    "medium": Tier(
        "Both players are half trained: self-play by exponential weights, "
        "stopped at half of uniform play's NashConv.",
        (("medium", "medium"),),
    ),
    "expert": Tier("Both players follow an equilibrium.", (("expert", "expert"),)),
    "mixed": Tier(
        "Each episode is played by the random, the medium or the expert pair, "
        "a third of the time each.",
        (("uniform", "uniform"), ("medium", "medium"), ("expert", "expert")),
    ),
    "unilateral": Tier(
        "In each episode one player, chosen by a coin, follows the equilibrium "
        "and the other acts uniformly.",
        (("expert", "uniform"), ("uniform", "expert")),
    ),
    "narrow": Tier(
        "As in unilateral, but the deviator strays at most an eighth of the action grid "
        "from an equilibrium action.",
        (("expert", "nearby"), ("nearby", "expert")),
    ),
}


@dataclass(frozen=True)
class Recipe:
    """A game of the catalogue, for two players.

    Attributes:
        game: Its registered name.
        objective: ``profit`` or ``relative``.
        size: Each player's number of types, and of actions.
        options: Other arguments of ``make_game``.
        version: It rises whenever the rows change.
    """

    game: str
    objective: str
    size: int
    options: dict[str, Any] = field(default_factory=dict)
    version: int = 0

    @property
    def stem(self) -> str:
        """How its datasets' ids begin."""
        contexts = f"{self.options['contexts']}x" if "contexts" in self.options else ""
        return f"{self.game}/{self.objective}-{contexts}{self.size}x{self.size}"

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments of ``make_game``."""
        sizes = {"types": self.size, "actions": self.size}
        return sizes | {"objective": self.objective} | self.options

    @property
    def file_name(self) -> str:
        """The file in ``frozen/`` with its tables and hashes."""
        return f"{self.stem.replace('/', '-')}-v{self.version}.json"

    def build(self) -> Game:
        """The game."""
        return make_game(self.game, **self.arguments)


# With their default arguments, the relative first-price, second-price and procurement games mirror
# one another. Correlated values and unequal suppliers make them three different problems.
RECIPES = (
    Recipe("first_price", "relative", 8),
    Recipe("first_price", "relative", 16),
    Recipe("first_price", "relative", 8, {"contexts": 4, "correlation": 0.5, "noise": 0.25}),
    Recipe("second_price", "relative", 8, {"correlation": 0.5}),
    Recipe("all_pay", "relative", 8),
    Recipe("common_value", "relative", 8),
    Recipe("procurement", "relative", 8, {"quality": [0.15, 0.0]}),
    Recipe("procurement", "relative", 16, {"quality": [0.15, 0.0]}),
    Recipe("final_offer", "profit", 8),
    Recipe("final_offer", "profit", 16),
    Recipe("multi_issue", "relative", 8),
    Recipe("first_price", "profit", 8),
    Recipe("procurement", "profit", 8, {"correlation": 0.5}),
)


@cache
def _frozen(file_name: str) -> dict[str, Any]:
    path = files("ppenvs.catalog") / "frozen" / file_name
    stored: dict[str, Any] = json.loads(path.read_text("ascii"))
    return stored


@dataclass(frozen=True)
class Entry:
    """One dataset of the catalogue.

    Attributes:
        recipe: Its game.
        tier: The name of its behaviour.
    """

    recipe: Recipe
    tier: str

    @property
    def id(self) -> str:
        """The name by which ``load_dataset`` knows it."""
        return f"{self.recipe.stem}-{self.tier}-v{self.recipe.version}"

    @property
    def seed(self) -> int:
        """Each id has its own, so that no two datasets share their draws."""
        return int(hashlib.sha256(self.id.encode()).hexdigest()[:8], 16)

    @property
    def hash(self) -> str:
        """The ``content_hash`` that its rows must have."""
        return str(_frozen(self.recipe.file_name)["hashes"][self.tier])

    def behavior(
        self, tables: StoredTables | None = None
    ) -> list[tuple[float, list[Array | None]]]:
        """The weighted profiles, for ``generate``. ``tables`` stands in for the frozen ones."""
        stored = tables or _frozen(self.recipe.file_name)["tables"]

        def policy(seat: int, name: str) -> Array | None:
            if name == "uniform":
                return None
            return np.array(stored[name][seat], np.float64) / WEIGHT

        profiles = TIERS[self.tier].profiles
        weight = 1 / len(profiles)
        return [(weight, [policy(0, first), policy(1, second)]) for first, second in profiles]


_ALL_ENTRIES = [Entry(recipe, tier) for recipe in RECIPES for tier in TIERS]
ENTRIES = {entry.id: entry for entry in _ALL_ENTRIES}


def dataset_ids(pattern: str = "*") -> list[str]:
    """List the catalogue.

    Args:
        pattern: A shell pattern, such as ``first_price/*-expert-v0``.

    Returns:
        The ids that match it, each of which ``load_dataset`` opens.
    """
    return matching(ENTRIES, pattern)


def select(pattern: str) -> list[Entry]:
    """The entries that an id or a pattern names.

    Raises:
        ValueError: If there are none.
    """
    ids = dataset_ids(pattern)
    if not ids:
        closest = get_close_matches(pattern, ENTRIES, 1)
        hint = f"; the closest is {closest[0]}" if closest else ""
        raise ValueError(
            f"the catalogue has no dataset {pattern!r}{hint}; 'pplearn datasets' lists them"
        )
    return [ENTRIES[name] for name in ids]
