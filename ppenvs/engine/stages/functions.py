"""A protocol from a user's own functions."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite
from ppenvs.core.grids import GridLike
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages.protocol import Stages
from ppenvs.engine.stages.rules import Actions, Transition

LegalFunction = Callable[[Position], Sequence[ArrayLike]]
"""From a position to each seat's mask of legal actions."""
MoveFunction = Callable[[Position, Actions, Array], Transition]
"""From a position, the actions and chance's outcome to what follows."""
ChanceFunction = Callable[[Position, Actions], ArrayLike]
"""From a position and the actions to the probability of each outcome."""
PayFunction = Callable[[Move], Sequence[ArrayLike]]
"""From a move to each seat's expected reward for it."""


class FunctionStages(Stages):
    """A protocol in which whatever has a positive probability can happen.

    Learners never get this object, which holds the truth. They get its table.

    Args:
        types: As in ``Stages``.
        actions: As in ``Stages``.
        steps: As in ``Stages``.
        state: As in ``Stages``.
        signals: As in ``Stages``.
        outcomes: As in ``Stages``.
        legal: The masks, or None if every action is always legal.
        move: What follows a step.
        chance: The odds, or None if every outcome is always possible.
        prior: The probabilities ``[X0, X1, ...]`` of the deals, or None if all are possible.
    """

    def __init__(
        self,
        types: Sequence[GridLike],
        actions: Sequence[GridLike],
        steps: int,
        state: Mapping[str, int] | None,
        signals: Mapping[str, int] | None,
        outcomes: int,
        legal: LegalFunction | None,
        move: MoveFunction,
        chance: ChanceFunction | None,
        prior: ArrayLike | None,
    ) -> None:
        super().__init__(types, actions, steps, state, signals, outcomes)
        for name, function in ("legal", legal), ("move", move), ("chance", chance):
            if not callable(function) and (function is not None or name == "move"):
                raise ValueError(f"{name} must be a function, not {type(function).__name__}")
        self._legal = legal
        self._move = move
        self._chance = chance
        self._dealable = None if prior is None else finite("the prior", prior) > 0

    def legal(self, at: Position) -> Sequence[ArrayLike]:
        """The user's masks."""
        return [True] * self.players if self._legal is None else self._legal(_read_only(at))

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """The user's transition."""
        return self._move(_read_only(at), tuple(map(_locked, actions)), _locked(outcome))

    def possible(self, at: Position, actions: Actions) -> ArrayLike:
        """The outcomes whose probability is positive."""
        if self._chance is None:
            return True
        return finite("chance's odds", self._chance(_read_only(at), actions)) > 0

    def dealable(self, types: tuple[Array, ...]) -> ArrayLike:
        """Whether the deal's probability is positive."""
        return True if self._dealable is None else self._dealable[types]


def _read_only(at: Position) -> Position:
    """The position, safe from a function that writes to its arguments."""
    state = {name: _locked(codes) for name, codes in at.state.items()}
    return Position(at.step, tuple(map(_locked, at.types)), state)


def _locked(codes: Array) -> Array:
    view = np.asarray(codes).view()
    view.flags.writeable = False
    return view
