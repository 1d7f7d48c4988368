"""The arguments that the suite's games share: their sizes, contexts and prior over types."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypedDict, TypeVar, cast

import numpy as np

from ppenvs.core.checks import Array, choice, normalize, number, whole_number
from ppenvs.core.copula import copula
from ppenvs.core.grids import Grid, GridLike, ProductGrid, as_grid
from ppenvs.core.lattices import unit_grid
from ppenvs.core.limits import (
    MOST_CONTEXTS,
    MOST_FEATURE_CONTEXTS,
    MOST_GRID_POINTS,
    MOST_PLAYERS,
    MOST_RISK_AVERSION,
    MOST_STRENGTH,
)
from ppenvs.core.priors import LazyPrior, MixturePrior, Prior
from ppenvs.engine import Game, Rules
from ppenvs.mechanisms.market import DRIVERS, Market

Item = TypeVar("Item")

CONTEXT_BITS = MOST_FEATURE_CONTEXTS.bit_length() - 1
"""The bits of a context's code. Each feature needs at least one."""
FEATURE_LEVELS = 16
"""Levels of a feature where the bits allow: as fine as the default grid of types."""


class Options(TypedDict, total=False):
    """The arguments of ``Setting``, as a factory's keyword arguments."""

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
    """The arguments that the suite's games have in common, checked.

    Args:
        types: The number of types, for all players or for each.
        actions: The number of actions, for all players or for each.
        contexts: The number of equally likely contexts, from 0 to 1.
        features: In place of ``contexts``, the length of a vector of features.
        vary: Which of the reserve, the quality and the strength follow the context.
        players: The number of seats.
        objective: ``"profit"`` or ``"relative"``.
        correlation: Of the normals behind the types.
        strength: For each player, s tilts the probability of type x by exp(s·(2x − 1)).
        noise: The half-width of the uniform noise on each reward.

    Raises:
        ValueError: An argument is out of range, or two of them conflict.
    """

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
        self.types = self._sizes("types", types)
        self.actions = self._sizes("actions", actions)
        self.objective = objective
        self.noise = noise
        self.correlation = number("correlation", correlation, -1, 1, strict=True)
        if correlation < 0 and players > 2:
            raise ValueError("a negative correlation needs exactly two players")
        tilts = self.each("strength", 0.0 if strength is None else strength)
        self.strength = [number("strength", tilt, -MOST_STRENGTH, MOST_STRENGTH) for tilt in tilts]
        self.contexts = _context_grid(contexts, features)
        names = [vary] if isinstance(vary, str) else vary
        drivers = tuple(choice("driver", name, DRIVERS) for name in names)
        self.market = Market(drivers if len(self.contexts) > 1 else ())

    def _sizes(self, name: str, sizes: int | Sequence[int]) -> list[int]:
        return [whole_number(name, size, 1, MOST_GRID_POINTS) for size in self.each(name, sizes)]

    def each(self, name: str, value: Item | Sequence[Item]) -> list[Item]:
        """One value for each player, from one for all or a list. ``name`` is for the error."""
        if np.ndim(cast(Array, value)) == 0:
            return [cast(Item, value)] * self.players
        values = list(cast(Sequence[Item], value))
        if len(values) != self.players:
            raise ValueError(
                f"{name} needs one value, or one for each of the {self.players} players"
            )
        return values

    def two_players(self, name: str) -> None:
        """Raise ``ValueError``, naming the game ``name``, unless there are two players."""
        if self.players != 2:
            raise ValueError(f"{name} is a game of two players, not {self.players}")

    def state_prior(self, codes: Array) -> MixturePrior:
        """The prior over these contexts: uniform types, tilted by strength and then coupled."""
        lean = self.market.lean(self.contexts.raw(codes))
        marginals = []
        for seat, size in enumerate(self.types):
            tilt = self.strength[seat] + (lean if seat == 0 else -lean)
            odds = np.exp(np.reshape(tilt, (-1, 1)) * np.linspace(-1, 1, size))
            marginals.append(normalize(odds))
        return copula(marginals, self.correlation, len(codes))

    def _redrawn(self, redraw: Callable[[MixturePrior], MixturePrior], codes: Array) -> Prior:
        return redraw(self.state_prior(codes))

    def build(
        self,
        rules: Rules,
        roles: str | Sequence[str],
        types: Sequence[GridLike] | None = None,
        actions: Sequence[GridLike] | None = None,
        alike: bool = True,
        redraw: Callable[[MixturePrior], MixturePrior] | None = None,
    ) -> Game:
        """The game with these rules.

        Args:
            rules: What each player is paid.
            roles: What the agents are called, for all or for each.
            types: Each player's type values. By default they are even steps over [0, 1].
            actions: Each player's action values, with the same default.
            alike: Whether the rules treat every seat the same.
            redraw: Turns ``state_prior``, which draws one level for each seat, into a prior over
                ``types``. By default a level is a type.

        Returns:
            The game, which is symmetric if the rules and the setting both are.
        """
        count = len(self.contexts)
        types = types or [unit_grid(size) for size in self.types]
        draw = self.state_prior if redraw is None else partial(self._redrawn, redraw)
        prior: Prior
        if isinstance(self.contexts, ProductGrid):
            prior = LazyPrior((count, *(len(as_grid(grid)) for grid in types)), draw)
        else:
            prior = draw(np.arange(count))
        kinds_of_seat = set(zip(self.types, self.actions, self.strength, strict=True))
        return Game(
            prior,
            rules,
            self.contexts,
            types,
            actions or [unit_grid(size) for size in self.actions],
            objective=self.objective,
            noise=self.noise,
            symmetric=alike and len(kinds_of_seat) == 1 and "strength" not in self.market.vary,
            roles=self.each("roles", roles),
        )


def _context_grid(contexts: int, features: int) -> Grid:
    count = whole_number("contexts", contexts, 1, MOST_CONTEXTS)
    features = whole_number("features", features, 0, CONTEXT_BITS)
    if not features:
        return Grid(np.linspace(0, 1, count))
    if count > 1:
        raise ValueError("give either contexts (a list) or features (a vector), not both")
    levels = min(FEATURE_LEVELS, int(2 ** (CONTEXT_BITS / features)))
    return ProductGrid([np.linspace(0, 1, levels)] * features)


def checked_risk_aversion(risk_aversion: float) -> float:
    """``risk_aversion`` as a float, or a ``ValueError`` if it is out of range."""
    return number("risk_aversion", risk_aversion, 0, MOST_RISK_AVERSION)
