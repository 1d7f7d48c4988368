"""The public description that a game, its datasets and its policies share."""

from dataclasses import dataclass, fields
from math import prod
from typing import Any

from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array, whole_number
from ppenvs.core.grids import Grid

OBJECTIVES = ("profit", "relative")


@dataclass(frozen=True)
class Spec:
    """Everything a learner may know about a game. It holds no prior and no payoffs."""

    contexts: Grid
    types: tuple[Grid, ...]
    actions: tuple[Grid, ...]
    reward_ranges: tuple[tuple[float, float], ...]
    """For each player, the least and greatest reward that an episode can pay, noise included."""
    objective: str = "profit"
    constant_sum: float | None = None
    """What the two players' rewards always add up to, or None in a general-sum game."""
    deterministic: bool = False
    """Whether the same context, types and actions always pay the same rewards."""
    symmetric: bool = False
    """Whether the seats are interchangeable."""
    range_declared: bool = True
    """False when ``reward_ranges`` is only what a log happened to show, so that no bound may rest on it."""

    @property
    def players(self) -> int:
        return len(self.types)

    @property
    def axes(self) -> Axes:
        """The names of the positions in ``shape``."""
        return Axes(self.players)

    @property
    def zero_sum(self) -> bool:
        """Constant-sum counts as zero-sum."""
        return self.constant_sum is not None

    @property
    def shape(self) -> tuple[int, ...]:
        """``[C, X0, X1, ..., A0, A1, ...]``."""
        return tuple(len(grid) for grid in (self.contexts, *self.types, *self.actions))

    @property
    def cells(self) -> int:
        return prod(self.shape)

    def seat(self, player: Any) -> int:
        """``player``, checked to be a seat of this game."""
        return whole_number("player", player, 0, self.players - 1)

    def policy_shape(self, player: int) -> tuple[int, int, int]:
        return len(self.contexts), len(self.types[player]), len(self.actions[player])

    def describe(self) -> str:
        """The sizes and the objective, in a few words."""
        contexts = f"{len(self.contexts):,} context{'s' * (len(self.contexts) > 1)}"
        sizes = dict.fromkeys(
            f"{len(x)}×{len(a)}" for x, a in zip(self.types, self.actions, strict=True)
        )
        return (
            f"{self.players} players, {contexts}, {' and '.join(sizes)} types×actions, "
            f"{self.objective} objective ({'zero' if self.zero_sum else 'general'}-sum)"
        )

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "contexts": self.contexts.to_json(),
            "types": [grid.to_json() for grid in self.types],
            "actions": [grid.to_json() for grid in self.actions],
            "reward_ranges": [list(span) for span in self.reward_ranges],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Spec":
        parsed: dict[str, Any] = {
            "contexts": Grid.from_json(stored["contexts"]),
            "types": tuple(map(Grid.from_json, stored["types"])),
            "actions": tuple(map(Grid.from_json, stored["actions"])),
            "reward_ranges": tuple(map(tuple, stored["reward_ranges"])),
        }
        return cls(**stored | parsed)


class Described:
    """Shortcuts into ``spec`` for games and datasets."""

    spec: Spec

    @property
    def players(self) -> int:
        return self.spec.players

    @property
    def objective(self) -> str:
        return self.spec.objective

    @property
    def zero_sum(self) -> bool:
        return self.spec.zero_sum

    @property
    def reward_range(self) -> tuple[float, float]:
        """Player 0's range; ``spec.reward_ranges`` has every player's."""
        return self.spec.reward_ranges[0]

    @property
    def context_values(self) -> Array:
        return self.spec.contexts.values

    @property
    def type_values(self) -> tuple[Array, ...]:
        return tuple(grid.values for grid in self.spec.types)

    @property
    def action_values(self) -> tuple[Array, ...]:
        return tuple(grid.values for grid in self.spec.actions)
