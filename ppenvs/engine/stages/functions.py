"""A protocol from a user's own functions."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.grids import GridLike
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages.protocol import Stages
from ppenvs.engine.stages.rules import Actions, Transition, spread

LegalFunction = Callable[[Position], Sequence[ArrayLike]]
"""From a position to each seat's mask of legal actions."""
MoveFunction = Callable[[Position, Actions, Array], Transition]
"""From a position, the actions and chance's outcome to what follows."""
ChanceFunction = Callable[[Position, Actions], ArrayLike]
"""From a position and the actions to the probability of each outcome."""
PossibleFunction = Callable[[Position, Actions], ArrayLike]
"""From a position and the actions to the mask of the outcomes that the rules allow."""
PayFunction = Callable[[Move], Sequence[ArrayLike]]
"""From a move to each seat's expected reward for it."""


class FunctionStages(Stages):
    """A protocol that calls a user's functions. Learners get only its table, which has no code.

    Args:
        types: As in ``Stages``.
        actions: As in ``Stages``.
        steps: As in ``Stages``.
        state: As in ``Stages``.
        signals: As in ``Stages``.
        outcomes: As in ``Stages``.
        legal: The masks, or None if every action is always legal.
        move: What follows a step.
        possible: The masks of chance's outcomes, or None if every outcome is always possible.
        dealable: The mask ``[X0, X1, ...]`` of the deals, or None if all are possible.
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
        possible: PossibleFunction | None,
        dealable: ArrayLike | None,
    ) -> None:
        super().__init__(types, actions, steps, state, signals, outcomes)
        for name, function in ("legal", legal), ("move", move), ("possible", possible):
            if not callable(function) and (function is not None or name == "move"):
                raise ValueError(f"{name} must be a function, not {type(function).__name__}")
        self._legal = legal
        self._move = move
        self._possible = possible
        deals = tuple(map(len, self.spec.types))
        self._dealable = None
        if dealable is not None:
            self._dealable = spread("dealable", np.array(dealable, bool), deals)

    def legal(self, at: Position) -> Sequence[ArrayLike]:
        """The user's masks."""
        return [True] * self.players if self._legal is None else self._legal(_read_only(at))

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """The user's transition."""
        return self._move(_read_only(at), tuple(map(_locked, actions)), _locked(outcome))

    def possible(self, at: Position, actions: Actions) -> ArrayLike:
        """The user's mask of outcomes."""
        if self._possible is None:
            return True
        return self._possible(_read_only(at), tuple(map(_locked, actions)))

    def dealable(self, types: tuple[Array, ...]) -> ArrayLike:
        """The user's mask of deals."""
        return True if self._dealable is None else self._dealable[types]


def _read_only(at: Position) -> Position:
    """The position, safe from a function that writes to its arguments."""
    state = {name: _locked(codes) for name, codes in at.state.items()}
    return Position(at.step, tuple(map(_locked, at.types)), state)


def _locked(codes: Array) -> Array:
    view = np.asarray(codes).view()
    view.flags.writeable = False
    return view
