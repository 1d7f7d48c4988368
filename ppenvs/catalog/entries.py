"""The catalogue: each game of ``RECIPES``, logged under each behaviour of ``TIERS``.

Behaviour tables and hashes lie in ``frozen/``, which ``datasets/build.py`` wrote. They are never edited:
other rows need a new version.
"""

import hashlib
import json
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import filter as matching
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from ppenvs.engine import Game
from ppenvs.games.registry import make_game

ROWS = 10**6
WEIGHT = (
    2**32
)  # stored probabilities are whole multiples of 1 / WEIGHT, the sampler's own resolution
ID_PATTERN = re.compile(r"\w+/(profit|relative)-[\w-]+")


@dataclass(frozen=True)
class Tier:
    description: str
    profiles: tuple[tuple[str, str], ...]
    """Each seat's stored table, or ``uniform``. An episode draws one profile, all equally often."""


TIERS = {
    "random": Tier("Both players act uniformly at random.", (("uniform", "uniform"),)),
    "medium": Tier(
        "Both players are half trained: self-play by exponential weights, stopped at half of uniform play's NashConv.",
        (("medium", "medium"),),
    ),
    "expert": Tier("Both players follow an equilibrium.", (("expert", "expert"),)),
    "mixed": Tier(
        "Each episode is played by the random, the medium or the expert pair, a third of the time each.",
        (("uniform", "uniform"), ("medium", "medium"), ("expert", "expert")),
    ),
    "unilateral": Tier(
        "In each episode one player, chosen by a coin, follows the equilibrium and the other acts uniformly.",
        (("expert", "uniform"), ("uniform", "expert")),
    ),
    "narrow": Tier(
        "As in unilateral, but the deviator strays at most an eighth of the action grid from an equilibrium action.",
        (("expert", "nearby"), ("nearby", "expert")),
    ),
}


@dataclass(frozen=True)
class Recipe:
    """A registered game with ``size`` types and ``size`` actions for each of two players."""

    game: str
    objective: str
    size: int
    options: dict[str, Any] = field(default_factory=dict)
    version: int = 0

    @property
    def stem(self) -> str:
        contexts = f"{self.options['contexts']}x" if "contexts" in self.options else ""
        return f"{self.game}/{self.objective}-{contexts}{self.size}x{self.size}"

    @property
    def arguments(self) -> dict[str, Any]:
        return {
            "types": self.size,
            "actions": self.size,
            "objective": self.objective,
        } | self.options

    @property
    def file_name(self) -> str:
        return f"{self.stem.replace('/', '-')}-v{self.version}.json"

    def build(self) -> Game:
        return make_game(self.game, **self.arguments)


# With their default arguments, the relative first-price, second-price and procurement games are mirror images
# of one another. Correlated values and unequal suppliers make them three different problems.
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
def _frozen(file_name: str) -> Any:
    return json.loads(
        files("ppenvs.catalog").joinpath("frozen").joinpath(file_name).read_text("ascii")
    )


@dataclass(frozen=True)
class Entry:
    """One dataset of the catalogue."""

    recipe: Recipe
    tier: str

    @property
    def id(self) -> str:
        return f"{self.recipe.stem}-{self.tier}-v{self.recipe.version}"

    @property
    def seed(self) -> int:
        """Each id has its own, so that no two datasets share their draws."""
        return int(hashlib.sha256(self.id.encode()).hexdigest()[:8], 16)

    @property
    def hash(self) -> str:
        return str(_frozen(self.recipe.file_name)["hashes"][self.tier])

    def behavior(self, tables: dict[str, Any] | None = None) -> list[tuple[float, list[Any]]]:
        """The weighted profiles, as ``generate`` takes them. ``tables`` stands in for the stored ones."""
        tables, profiles = (
            tables or _frozen(self.recipe.file_name)["tables"],
            TIERS[self.tier].profiles,
        )

        def policy(seat: int, name: str) -> Any:
            return None if name == "uniform" else np.array(tables[name][seat], np.float64) / WEIGHT

        return [
            (1 / len(profiles), [policy(*seated) for seated in enumerate(names)])
            for names in profiles
        ]


ENTRIES = {
    entry.id: entry for entry in (Entry(recipe, tier) for recipe in RECIPES for tier in TIERS)
}


def dataset_ids(pattern: str = "*") -> list[str]:
    """The catalogue's ids, or those that match a pattern such as ``first_price/*-expert-v0``."""
    return matching(ENTRIES, pattern)


def select(pattern: str) -> list[Entry]:
    """The entries that an id or a pattern names, of which there must be some."""
    if not (ids := dataset_ids(pattern)):
        close = "".join(
            f"; the closest is {name}" for name in get_close_matches(pattern, ENTRIES, 1)
        )
        raise ValueError(
            f"the catalogue has no dataset {pattern!r}{close}; 'pplearn datasets' lists them"
        )
    return [ENTRIES[name] for name in ids]
