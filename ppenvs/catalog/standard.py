"""The standard suite: each game of ``RECIPES``, logged under each behaviour of ``TIERS``."""

from dataclasses import dataclass, field

from ppenvs.catalog.base import Entry, StoredTables, Tier, frozen, suite_game
from ppenvs.engine import Game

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
    options: dict[str, object] = field(default_factory=dict)
    version: int = 0

    @property
    def stem(self) -> str:
        """How its datasets' ids begin."""
        contexts = f"{self.options['contexts']}x" if "contexts" in self.options else ""
        return f"{self.game}/{self.objective}-{contexts}{self.size}x{self.size}"

    @property
    def arguments(self) -> dict[str, object]:
        """The arguments of ``make_game``."""
        sizes = {"types": self.size, "actions": self.size}
        return sizes | {"objective": self.objective} | self.options

    @property
    def file_name(self) -> str:
        """The file in ``frozen/`` with its tables and hashes."""
        return f"{self.stem.replace('/', '-')}-v{self.version}.json"

    def build(self) -> Game:
        """The game."""
        return suite_game(self.game, **self.arguments)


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


@dataclass(frozen=True)
class StandardEntry(Entry):
    """One dataset of the standard suite.

    Attributes:
        recipe: Its game.
        tier: The name of its behaviour.
    """

    recipe: Recipe
    tier: str

    rows = 10**6  # they build in about a second, and smaller logs are samples of them

    @property
    def id(self) -> str:
        """The name by which ``load_dataset`` knows it."""
        return f"{self.recipe.stem}-{self.tier}-v{self.recipe.version}"

    @property
    def hash(self) -> str:
        """The ``content_hash`` that its rows must have."""
        return str(frozen(self.recipe.file_name)["hashes"][self.tier])

    @property
    def labels(self) -> dict[str, str]:
        """Its game and its tier."""
        return {"game": self.recipe.game, "tier": self.tier}

    @property
    def played_by(self) -> Tier:
        """Its behaviour."""
        return TIERS[self.tier]

    @property
    def tables(self) -> StoredTables:
        """The frozen policies that its behaviour names."""
        tables: StoredTables = frozen(self.recipe.file_name)["tables"]
        return tables

    def build(self) -> Game:
        """The game."""
        return self.recipe.build()


STANDARD_ENTRIES = [StandardEntry(recipe, tier) for recipe in RECIPES for tier in TIERS]
