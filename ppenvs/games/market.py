"""What the suite's games share: their sizes, how a context changes the market, and the prior over types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from ppenvs.core.checks import Array, choice, normalize, number, require_memory, whole_number
from ppenvs.core.grids import Grid, ProductGrid
from ppenvs.core.priors import LazyPrior, MixturePrior, Prior
from ppenvs.engine import Game, Rules

DRIVERS = ("reserve", "quality", "strength")
SWING = 0.3  # how far a context moves the reserve or the quality
MOST_GRID = 8192
MOST_CONTEXTS = 10**6
MOST_PLAYERS = 24


@dataclass(frozen=True)
class Market:
    """Turns a context into the market's conditions. Only those named in ``vary`` follow the context.

    A scalar context in [0, 1] drives all three. Of a feature vector, features 0, 3, 6, ... drive the
    reserve by their mean, features 1, 4, 7, ... the quality, and features 2, 5, 8, ... the strength.
    """

    vary: tuple[str, ...] = ()

    def level(self, driver: str, context: Any, otherwise: float) -> Any:
        """A driver's level in [0, 1]."""
        if driver not in self.vary:
            return otherwise
        if not isinstance(context, tuple):
            return context
        features = context[DRIVERS.index(driver) :: 3]
        return sum(features) / len(features) if features else otherwise

    def tightening(self, context: Any) -> Any:
        """How far the reserve is raised, or the budget cut: 0 to 0.3."""
        return SWING * self.level("reserve", context, 0.0)

    def quality(self, context: Any) -> Any:
        """The factor on what is at stake: 0.7 to 1."""
        return 1 - SWING * (1 - self.level("quality", context, 1.0))

    def lean(self, context: Any) -> Any:
        """How much higher player 0's types run than the others': -1 to 1."""
        return 2 * self.level("strength", context, 0.5) - 1


class Options(TypedDict, total=False):
    """The fields of ``Setting``, as a factory's keyword arguments."""

    types: int | Sequence[int]
    actions: int | Sequence[int]
    contexts: int
    features: int
    vary: Sequence[str]
    players: int
    objective: str
    correlation: float
    strength: Sequence[float]
    noise: float


class Setting:
    """The arguments that the suite's games have in common, checked. ``docs/games.md`` explains them."""

    def __init__(
        self,
        types: int | Sequence[int] = 16,
        actions: int | Sequence[int] = 16,
        contexts: int = 1,
        features: int = 0,
        vary: Sequence[str] = DRIVERS,
        players: int = 2,
        objective: str = "profit",
        correlation: float = 0.0,
        strength: Sequence[float] | None = None,
        noise: float = 0.0,
    ) -> None:
        self.players = whole_number("players", players, 2, MOST_PLAYERS)
        self.types = [
            whole_number("types", size, 1, MOST_GRID) for size in self.each("types", types)
        ]
        self.actions = [
            whole_number("actions", size, 1, MOST_GRID) for size in self.each("actions", actions)
        ]
        self.objective = objective
        self.noise = noise
        self.correlation = number("correlation", correlation, -1, 1, strict=True)
        if correlation < 0 and players > 2:
            raise ValueError("a negative correlation needs exactly two players")
        self.strength = [
            number("strength", s, -50, 50) for s in self.each("strength", strength, 0.0)
        ]
        self.contexts = Grid(
            np.linspace(0, 1, whole_number("contexts", contexts, 1, MOST_CONTEXTS))
        )
        if whole_number("features", features, 0, 52):
            if contexts > 1:
                raise ValueError("give either contexts (a list) or features (a vector), not both")
            self.contexts = ProductGrid(
                [np.linspace(0, 1, min(16, int(2 ** (52 / features))))] * features
            )
        drivers = tuple(
            choice("driver", name, DRIVERS) for name in ([vary] if isinstance(vary, str) else vary)
        )
        self.market = Market(drivers if len(self.contexts) > 1 else ())

    def each(self, name: str, value: Any, default: Any = None) -> list[Any]:
        """One value for each player, from one for all or a list."""
        values = (
            [default if value is None else value] * self.players
            if np.ndim(value) == 0
            else list(value)
        )
        if len(values) != self.players:
            raise ValueError(
                f"{name} needs one value, or one for each of the {self.players} players"
            )
        return values

    def two_players(self, name: str) -> None:
        if self.players != 2:
            raise ValueError(f"{name} is a game of two players, not {self.players}")

    def state_prior(self, codes: Array) -> Prior:
        """Uniform types, tilted by each side's strength and coupled by a Gaussian copula."""
        values = self.contexts.take(codes)
        lean = self.market.lean(tuple(values.T) if values.ndim > 1 else values)
        marginals = []
        for seat, (size, strength) in enumerate(zip(self.types, self.strength, strict=True)):
            tilt = np.reshape(strength + (lean if seat == 0 else -lean), (-1, 1))
            marginals.append(normalize(np.exp(tilt * np.linspace(-1, 1, size))))
        return copula(marginals, self.correlation, len(codes))

    def build(
        self,
        rules: Rules,
        roles: str | Sequence[str],
        types: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        alike: bool = True,
    ) -> Game:
        """The game. Grids default to even steps over [0, 1]; ``alike`` says that the rules are symmetric."""
        count, lazy = len(self.contexts), isinstance(self.contexts, ProductGrid)
        same = len(set(zip(self.types, self.actions, self.strength, strict=True))) == 1
        return Game(
            LazyPrior((count, *self.types), self.state_prior)
            if lazy
            else self.state_prior(np.arange(count)),
            rules,
            self.contexts,
            types or [unit_grid(size) for size in self.types],
            actions or [unit_grid(size) for size in self.actions],
            objective=self.objective,
            noise=self.noise,
            symmetric=alike and same and "strength" not in self.market.vary,
            roles=self.each("roles", roles),
        )


def unit_grid(size: int) -> Array:
    """``size`` even steps from 0 to 1, or the middle alone."""
    return np.linspace(0, 1, size) if size > 1 else np.array([0.5])


def copula(marginals: Sequence[Array], correlation: float, contexts: int) -> MixturePrior:
    """Types with these marginals ``[C or 1, X]`` whose underlying normals have this correlation."""
    if not correlation:
        return MixturePrior(np.full((contexts, 1), 1 / contexts), [p[:, None] for p in marginals])
    from scipy.special import ndtr, ndtri

    shared, own = np.sqrt(abs(correlation)), np.sqrt(1 - abs(correlation))
    # The trapezoid rule converges geometrically once its step resolves the conditional distributions.
    factor = np.linspace(-6.5, 6.5, 2 * int(min(10 / own, 1000)) + 1)
    weights = normalize(np.exp(-(factor**2) / 2))
    require_memory(
        16.0 * len(factor) * sum(p.size for p in marginals), "this prior", "use fewer contexts"
    )
    conditionals = []
    for seat, marginal in enumerate(marginals):
        cuts = ndtri(marginal.cumsum(axis=1)[:, :-1].clip(0, 1))
        loading = -shared if correlation < 0 and seat == 1 else shared
        below = ndtr((cuts[:, None, :] - loading * factor[:, None]) / own)
        conditionals.append(np.diff(below, prepend=0, append=1).clip(0))
    return MixturePrior(np.tile(weights / contexts, (contexts, 1)), conditionals)


def utility(profit: Any, risk_aversion: float) -> Any:
    """A gain x is worth x ** (1 - risk_aversion). A loss counts in full."""
    if not risk_aversion:
        return profit
    return np.maximum(profit, 0) ** (1 - risk_aversion) + np.minimum(profit, 0)


def checked_risk_aversion(risk_aversion: float) -> float:
    return number("risk_aversion", risk_aversion, 0, 0.99)
