"""The public description that a game, its datasets and its policies share."""

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from math import prod

import numpy as np

from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array, Json, whole_number
from ppenvs.core.grids import Grid

OBJECTIVES = ("profit", "relative")

FORMAT_1_SCALARS = ("objective", "constant_sum", "deterministic", "symmetric", "range_declared")
"""The fields that format 1 stores beside the grids and the ranges. Its readers refuse any other,
so a new field of ``Spec`` is never added here."""


@dataclass(frozen=True)
class StageSpec:
    """The sizes of a game of several moves.

    Attributes:
        steps: The most steps in an episode.
        state: How many codes each field of the state has.
        signals: How many codes each of the signals has that a player gets after a step.
        outcomes: How many outcomes chance has at a step. With 1, it never moves after the deal.
    """

    steps: int
    state: dict[str, int]
    signals: dict[str, int]
    outcomes: int = 1

    def to_json(self) -> Json:
        """The sizes, with the fields and the signals as lists, which keep their order anywhere."""
        state = [list(field) for field in self.state.items()]
        signals = [list(signal) for signal in self.signals.items()]
        return asdict(self) | {"state": state, "signals": signals}

    @classmethod
    def from_json(cls, stored: Json) -> "StageSpec":
        """The sizes that ``to_json`` stored."""
        state, signals = dict(stored["state"]), dict(stored["signals"])
        return cls(stored["steps"], state, signals, stored["outcomes"])


@dataclass(frozen=True)
class Spec:
    """Everything a learner may know about a game. It holds no prior and no payoffs.

    Attributes:
        contexts: What the context codes mean.
        types: What each player's type codes mean.
        actions: What each player's action codes mean.
        reward_ranges: For each player, the least and greatest reward that an episode can pay,
            noise included.
        objective: ``"profit"`` or ``"relative"``.
        constant_sum: What the two players' rewards always add up to. None in a general-sum game.
        deterministic: Whether the same context, types and actions always pay the same rewards.
        symmetric: Whether the seats are interchangeable.
        range_declared: False when ``reward_ranges`` is only what a log happened to show, so that
            no bound may rest on it.
        stages: The sizes of a game of several moves. None if everyone moves once.
    """

    contexts: Grid
    types: tuple[Grid, ...]
    actions: tuple[Grid, ...]
    reward_ranges: tuple[tuple[float, float], ...]
    objective: str = "profit"
    constant_sum: float | None = None
    deterministic: bool = False
    symmetric: bool = False
    range_declared: bool = True
    stages: StageSpec | None = None

    @property
    def players(self) -> int:
        """The number of seats."""
        return len(self.types)

    @property
    def axes(self) -> Axes:
        """The names of the positions in ``shape``."""
        return Axes(self.players)

    @property
    def zero_sum(self) -> bool:
        """Whether two players' rewards have a constant sum, which need not be 0."""
        return self.constant_sum is not None

    @property
    def grids(self) -> tuple[Grid, ...]:
        """The grid of each axis: the contexts, each player's types, then each player's actions."""
        return (self.contexts, *self.types, *self.actions)

    @property
    def shape(self) -> tuple[int, ...]:
        """``[C, X0, X1, ..., A0, A1, ...]``."""
        return tuple(map(len, self.grids))

    @property
    def cells(self) -> int:
        """The number of combinations of a context, types and actions."""
        return prod(self.shape)

    def seat(self, player: object) -> int:
        """``player`` as an integer, or a ``ValueError`` if it is not a seat of this game."""
        return whole_number("player", player, 0, self.players - 1)

    def require_grids(self) -> None:
        """Raise ``ValueError`` if types and actions are continuous, as in a subclass."""

    def policy_shape(self, player: int) -> tuple[int, int, int]:
        """``[C, X, A]`` for this seat, or a ``ValueError`` in a game of several moves."""
        self.require_grids()
        if self.stages is not None:
            raise ValueError("this needs a game of one move, and was given one of several moves")
        return len(self.contexts), len(self.types[player]), len(self.actions[player])

    def seen_by(self, player: int) -> "Spec":
        """The part that one player may know, and so that its policy holds.

        In a log, a rival's grids are the values that it really had, and the reward ranges may
        follow from them.

        Args:
            player: The seat.

        Returns:
            The description with no reward ranges, in which a rival's grids keep only their sizes.
            Those fix the layout of an observation. Interchangeable seats have the player's grids.
        """

        def own_only(grids: tuple[Grid, ...]) -> tuple[Grid, ...]:
            if self.symmetric:
                return (grids[player],) * len(grids)
            hidden = [_bare_codes(len(grid)) for grid in grids]
            hidden[player] = grids[player]
            return tuple(hidden)

        types, actions = own_only(self.types), own_only(self.actions)
        return replace(self, types=types, actions=actions, reward_ranges=())

    def describe(self) -> str:
        """The sizes and the objective, in a few words."""
        count = len(self.contexts)
        contexts = "1 context" if count == 1 else f"{count:,} contexts"
        pairs = zip(self.types, self.actions, strict=True)
        sizes = dict.fromkeys(f"{len(types)}×{len(actions)}" for types, actions in pairs)
        kind = "zero-sum" if self.zero_sum else "general-sum"
        players = "1 player" if self.players == 1 else f"{self.players} players"
        extent = contexts if self.stages is None else f"up to {self.stages.steps} steps"
        return (
            f"{players}, {extent}, {' and '.join(sizes)} types×actions, "
            f"{self.objective} objective ({kind})"
        )

    def to_json(self) -> Json:
        """The description as format 1 stores it, with ``stages`` only if there are several."""
        stages = {} if self.stages is None else {"stages": self.stages.to_json()}
        return {
            "contexts": self.contexts.to_json(),
            "types": [grid.to_json() for grid in self.types],
            "actions": [grid.to_json() for grid in self.actions],
            "reward_ranges": [list(span) for span in self.reward_ranges],
            **{name: getattr(self, name) for name in FORMAT_1_SCALARS},
            **stages,
        }

    @classmethod
    def from_json(cls, stored: Json) -> "Spec":
        """The description that ``to_json`` stored."""
        return cls(
            contexts=Grid.from_json(stored["contexts"]),
            types=tuple(map(Grid.from_json, stored["types"])),
            actions=tuple(map(Grid.from_json, stored["actions"])),
            reward_ranges=tuple(map(tuple, stored["reward_ranges"])),
            stages=StageSpec.from_json(stored["stages"]) if "stages" in stored else None,
            **{name: stored[name] for name in FORMAT_1_SCALARS if name in stored},
        )


@lru_cache
def _bare_codes(size: int) -> Grid:
    return Grid(np.arange(size))


class Described:
    """Shortcuts into ``spec`` for games and datasets."""

    spec: Spec

    @property
    def players(self) -> int:
        """The number of seats."""
        return self.spec.players

    @property
    def objective(self) -> str:
        """``"profit"`` or ``"relative"``."""
        return self.spec.objective

    @property
    def zero_sum(self) -> bool:
        """Whether two players' rewards have a constant sum."""
        return self.spec.zero_sum

    @property
    def reward_range(self) -> tuple[float, float]:
        """Player 0's range; ``spec.reward_ranges`` has every player's."""
        return self.spec.reward_ranges[0]

    @property
    def context_values(self) -> Array:
        """What each context code means."""
        return self.spec.contexts.values

    @property
    def type_values(self) -> tuple[Array, ...]:
        """What each player's type codes mean."""
        return tuple(grid.values for grid in self.spec.types)

    @property
    def action_values(self) -> tuple[Array, ...]:
        """What each player's action codes mean."""
        return tuple(grid.values for grid in self.spec.actions)
