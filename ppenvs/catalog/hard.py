"""The hard suite: a family of datasets for each difficulty, with games to tune on and to test on.

A family's sizes were chosen on its tuning games. Its test games were then written down once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ppenvs.catalog.base import Entry, StoredTables, Tier, frozen
from ppenvs.catalog.constructions import blended, pairwise, plain, roughened, shuffled
from ppenvs.core.sampling import stream
from ppenvs.engine import Game

HARD_PREFIX = "hard/"
HARD_FILE = "hard.json"
"""The file in ``frozen/`` with each id's hash and tables."""
GAME_STREAM = 2**30
"""The stream, under an id's seed, that draws its game. Shards count theirs from 0."""
MILD_NOISE = 0.25
"""Enough that no single row gives away a mean reward, and no obstacle by itself."""

Arguments = dict[str, Any]
DUEL: Arguments = {"objective": "relative", "noise": MILD_NOISE}
OWN_PROFIT: Arguments = {"objective": "profit"}  # for games that are zero-sum as they stand

UNIFORM = Tier("Every player takes its legal actions equally often.")
TRAPPED = Tier(
    "Each player takes its trap, the action that earns least against an equilibrium rival, four "
    "times in five, and otherwise acts uniformly.",
    (("habit", "habit"),),
)
ONE_SIDED = Tier(
    "In two thirds of the episodes one player, chosen by a coin, follows an equilibrium and the "
    "other acts uniformly. In the rest both take the action that earns least against it.",
    (("expert", "uniform"), ("uniform", "expert"), ("trap", "trap")),
)


@dataclass(frozen=True)
class Family:
    """Datasets that share one difficulty.

    Attributes:
        difficulty: What makes them hard, for their cards.
        construction: Makes a game from a stream of bits and the arguments.
        shared: The arguments that all its games have, unless they say otherwise.
        tune: The other arguments of each game that a learner may be developed on.
        test: Those of each game that is kept for reporting.
        tier: The behaviour that played.
        version: It rises whenever the rows change.
    """

    difficulty: str
    construction: Callable[..., Game]
    shared: Arguments
    tune: tuple[Arguments, ...]
    test: tuple[Arguments, ...]
    tier: Tier = UNIFORM
    version: int = 0


# Under the relative objective, first-price, second-price and plain procurement mirror one another,
# so none of the last two could test what was tuned on the first.
TUNING_MARKETS = ({"game": "first_price"}, {"game": "final_offer", **OWN_PROFIT})
TEST_MARKETS = (
    {"game": "common_value"},
    {"game": "procurement", "quality": [0.15, 0.0]},
    {"game": "multi_issue"},
)
# Small enough that a thousand uniform rows would see most cells.
TUNING_TABLES = (
    {"game": "random", "seed": 1, "types": 4, "actions": 6},
    {"game": "random", "seed": 2, "types": 3, "actions": 8},
)
TEST_TABLES = (
    {"game": "random", "seed": 3, "types": 5, "actions": 5},
    {"game": "random", "seed": 4, "types": 4, "actions": 7},
    {"game": "random", "seed": 5, "types": [3, 5], "actions": [7, 6]},
)

FAMILIES = {
    "shuffled": Family(
        "Codes in no order. The market is as smooth as any, but neighbouring codes are not "
        "neighbouring values or bids, so a learner must find the order before it can share rows.",
        shuffled,
        {"types": 24, "actions": 24, **DUEL},
        TUNING_MARKETS,
        TEST_MARKETS,
    ),
    "rough": Family(
        "Rough payoffs. A smooth fit finds the market and misses the side payments, which move "
        "the equilibrium and have to be learned one by one.",
        roughened,
        {"height": 0.5, "types": 12, "actions": 12, **DUEL},
        TUNING_MARKETS,
        TEST_MARKETS,
    ),
    "noisy": Family(
        "Heavy noise. Each reward is off by several times all that is at stake, so nothing shows "
        "until thousands of rows are pooled in the right way.",
        plain,
        {"types": 12, "actions": 12, "objective": "relative", "noise": 4.0},
        TUNING_MARKETS,
        TEST_MARKETS,
    ),
    "features": Family(
        "Feature contexts. The game changes with a vector of features, and each vector has too "
        "few rows to be learned alone. Rewards are linear in the features, but policies are not.",
        blended,
        {"noise": MILD_NOISE},
        (
            {"features": 3, "levels": 6, "types": 2, "actions": 3},
            {"features": 4, "levels": 4, "types": 3, "actions": 3},
        ),
        (
            {"features": 2, "levels": 16, "types": 2, "actions": 4},
            {"features": 3, "levels": 7, "types": 3, "actions": 3},
            {"features": 4, "levels": 5, "types": 2, "actions": 3},
        ),
    ),
    "players": Family(
        "Three or more players. Each pair's table is small, but the joint table grows with every "
        "seat, and no one number sums the rivals up.",
        pairwise,
        {"noise": MILD_NOISE},
        ({"players": 3, "types": 3, "actions": 4}, {"players": 4, "types": 2, "actions": 4}),
        (
            {"players": 3, "types": 2, "actions": 6},
            {"players": 4, "types": 3, "actions": 3},
            {"players": 5, "types": 2, "actions": 3},
        ),
    ),
    "parts": Family(
        "Bids of several parts. An action is a vector, so a few levels make many actions, and "
        "the reward jumps wherever a part, or a sum of parts, passes the rival's.",
        plain,
        {"types": 4, **DUEL},
        (
            {"game": "blotto", "actions": 7, **OWN_PROFIT},
            {"game": "split_award", "actions": 5},
        ),
        (
            {"game": "blotto", "weights": [0.4, 0.3, 0.2, 0.1], "actions": 5, **OWN_PROFIT},
            {
                "game": "blotto",
                "weights": [0.4, 0.35, 0.25],
                "power": 2,
                "actions": 7,
                **OWN_PROFIT,
            },
            {"game": "multi_unit", "pricing": "uniform", "values": "diminishing", "actions": 6},
        ),
    ),
    "moves": Family(
        "Several moves. Histories multiply with each step, most are logged rarely or never, and "
        "what an early move is worth depends on the play that follows it.",
        plain,
        {},
        (
            {"game": "dutch", "types": 8, "actions": 8, **DUEL},
            {"game": "sequential_auction", "types": 4, "actions": 5, "announce": "bids", **DUEL},
        ),
        (
            {"game": "leduc"},
            {"game": "english", "types": 12, "actions": 12, **DUEL},
            {"game": "best_and_final", "types": 6, "actions": 6, **DUEL},
        ),
    ),
    "trap": Family(
        "The commonest action is a trap. Staying near the log is the worst thing to do, and the "
        "pairs of actions that matter are a small share of its rows.",
        plain,
        {"noise": MILD_NOISE},
        TUNING_TABLES,
        TEST_TABLES,
        TRAPPED,
    ),
    "coverage": Family(
        "Coverage that meets C*_Pres and not C*_Full. The log has every deviation from one "
        "equilibrium and hardly any other pair of actions, and no formula fills the gaps.",
        plain,
        {"noise": MILD_NOISE},
        TUNING_TABLES,
        TEST_TABLES,
        ONE_SIDED,
    ),
}


@dataclass(frozen=True)
class HardEntry(Entry):
    """One dataset of the hard suite.

    Attributes:
        family: The name of its family.
        split: ``tune`` or ``test``.
        number: Its place among the family's games of that split.
    """

    family: str
    split: str
    number: int

    rows = 300_000  # three seeds at the largest size of a sweep, with no episode in common

    @property
    def id(self) -> str:
        """The name by which ``load_dataset`` knows it."""
        version = FAMILIES[self.family].version
        return f"{HARD_PREFIX}{self.family}-{self.split}-{self.number}-v{version}"

    @property
    def arguments(self) -> Arguments:
        """The arguments of its family's construction."""
        family = FAMILIES[self.family]
        own: Arguments = getattr(family, self.split)[self.number]
        return own | family.shared | own  # its own come first, and prevail

    @property
    def hash(self) -> str:
        """The ``content_hash`` that its rows must have."""
        return str(frozen(HARD_FILE)[self.id]["hash"])

    @property
    def labels(self) -> dict[str, str]:
        """Its game, its family and its split."""
        game = self.arguments.get("game", FAMILIES[self.family].construction.__name__)
        return {"game": game, "family": self.family, "split": self.split}

    @property
    def played_by(self) -> Tier:
        """Its behaviour."""
        return FAMILIES[self.family].tier

    @property
    def tables(self) -> StoredTables:
        """The frozen policies that its behaviour names."""
        tables: StoredTables = frozen(HARD_FILE)[self.id]["tables"]
        return tables

    def build(self) -> Game:
        """The game, or a ``ValueError`` if a user's game has taken a name that it needs."""
        bits = stream(self.seed, GAME_STREAM)
        return FAMILIES[self.family].construction(bits, **self.arguments)


def _entries(name: str, family: Family) -> list[HardEntry]:
    tuning = [HardEntry(name, "tune", number) for number in range(len(family.tune))]
    return tuning + [HardEntry(name, "test", number) for number in range(len(family.test))]


HARD_ENTRIES = [entry for name, family in FAMILIES.items() for entry in _entries(name, family)]
