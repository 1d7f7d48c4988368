"""The rules of a protocol, and the checks that their answers pass before anything uses them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, whole_number
from ppenvs.core.grids import Grid, GridLike, seat_grids
from ppenvs.core.limits import MOST_EVENTS, MOST_PLAYERS, MOST_STEPS
from ppenvs.core.spec import Spec, StageSpec
from ppenvs.core.views import Fields, Move, Position, StagedLayout

Actions = tuple[Array, ...]
"""Each seat's action codes ``[n]``."""
Codes = Mapping[str, ArrayLike]
"""Named codes, each a column ``[n]`` or one code for all."""
Transition = tuple[Codes, Codes | Sequence[Codes], ArrayLike]
"""The fields of the state that change, the signals (for all seats, or a list with each seat's),
and whether the episode is over."""


class StageRules(ABC):
    """Who may do what, what chance can do, how the state moves, and what each player is told.

    A subclass writes ``legal`` and ``move``, and may write ``possible`` and ``dealable``. They
    take and give codes, and must not be random. Callers use ``masks``, ``outcomes`` and ``apply``,
    which check the answers and give them their full shapes.

    Args:
        types: Each seat's type values.
        actions: Each seat's action values or labels.
        steps: The most steps in an episode.
        state: How many codes each field of the state has. Every field starts at 0.
        signals: How many codes each signal has.
        outcomes: How many outcomes chance has at a step.

    Attributes:
        spec: The grids and the sizes, with no reward ranges.
        sizes: The same as ``spec.stages``.
        players: The number of seats.

    Raises:
        ValueError: A size is out of range.
    """

    def __init__(
        self,
        types: Sequence[GridLike],
        actions: Sequence[GridLike],
        steps: int,
        state: Mapping[str, int] | None = None,
        signals: Mapping[str, int] | None = None,
        outcomes: int = 1,
    ) -> None:
        types, actions = seat_grids("types", types), seat_grids("actions", actions)
        self.players = whole_number("the number of players", len(types), 1, MOST_PLAYERS)
        if len(actions) != self.players:
            raise ValueError(f"there are types for {len(types)} seats, actions for {len(actions)}")
        self.sizes = StageSpec(
            steps=whole_number("steps", steps, 1, MOST_STEPS),
            state=_checked_sizes("state", state),
            signals=_checked_sizes("signals", signals),
            outcomes=whole_number("outcomes", outcomes),
        )
        self.spec = Spec(Grid([0]), types, actions, reward_ranges=(), stages=self.sizes)
        if self.layout.event_count > MOST_EVENTS:
            raise ValueError(
                f"a player's action and signals can combine in {self.layout.event_count:.3g} "
                f"ways at a step, and the limit is {MOST_EVENTS:.3g}; announce less"
            )

    @abstractmethod
    def legal(self, at: Position) -> Sequence[ArrayLike]:
        """Each seat's legal actions, as a mask that broadcasts to ``[n, A]``."""

    @abstractmethod
    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """The fields that change, the signals, and whether the episode is over.

        A signal that is left out is 0. Every episode is over after the last step.
        """

    def possible(self, at: Position, actions: Actions) -> ArrayLike:
        """The outcomes that chance can have, as a mask that broadcasts to ``[n, O]``."""
        return True

    def dealable(self, types: tuple[Array, ...]) -> ArrayLike:
        """Whether these types ``[n]`` can be dealt together, as two of one card cannot."""
        return True

    @cached_property
    def layout(self) -> StagedLayout:
        """Where the parts of an observation lie."""
        return StagedLayout(self.spec)

    def start(self, types: Sequence[Array]) -> Position:
        """The position before the first step, for each seat's type codes ``[n]``."""
        columns = tuple(np.asarray(codes, np.intp) for codes in types)
        state = {name: np.zeros(len(columns[0]), np.intp) for name in self.sizes.state}
        return Position(0, columns, state)

    def masks(self, at: Position) -> list[Array]:
        """Each seat's legal actions ``[n, A]``, or a ``ValueError`` if a seat has none."""
        answers = self.per_seat("legal", self.legal(at))
        masks = []
        for seat, (answer, grid) in enumerate(zip(answers, self.spec.actions, strict=True)):
            masks.append(_mask(f"player {seat}'s legal actions", answer, at, len(grid)))
        return masks

    def outcomes(self, at: Position, actions: Actions) -> Array:
        """The outcomes ``[n, O]`` that chance can have, or a ``ValueError`` if it has none."""
        return _mask("chance's outcomes", self.possible(at, actions), at, self.sizes.outcomes)

    def apply(self, at: Position, actions: Sequence[Array], outcome: Array) -> Move:
        """Play a step.

        Args:
            at: Where the episodes stand.
            actions: Each seat's legal action ``[n]``.
            outcome: A possible outcome ``[n]``.

        Returns:
            The move, with every field and every seat's signals as full columns.

        Raises:
            ValueError: The rules gave an unknown name, or a code out of range.
        """
        actions = tuple(np.asarray(codes, np.intp) for codes in actions)
        outcome = np.asarray(outcome, np.intp)
        answer = self.move(at, actions, outcome)
        if not isinstance(answer, tuple) or len(answer) != 3:
            raise ValueError("move must return the changed fields, the signals, and done")
        changes, signals, done = answer
        state = at.state | _columns("field", changes, self.sizes.state, at)

        silence = dict.fromkeys(self.sizes.signals, np.zeros(at.size, np.intp))
        if isinstance(signals, Mapping):
            told = [silence | _columns("signal", signals, self.sizes.signals, at)] * self.players
        else:
            each = self.per_seat("move's signals", signals)
            told = [silence | _columns("signal", own, self.sizes.signals, at) for own in each]

        last = at.step + 1 == self.sizes.steps
        over = spread("done", np.asarray(done, bool) | last, (at.size,))
        return Move(at, actions, outcome, state, told, over)

    def per_seat(self, what: str, answers: Sequence) -> Sequence:
        """``answers``, or a ``ValueError`` naming ``what`` unless it lists one for each seat."""
        if not isinstance(answers, list | tuple) or len(answers) != self.players:
            raise ValueError(
                f"{what} must be a list with an entry for each of {self.players} seats"
            )
        return answers


def spread(what: str, values: Array, shape: tuple[int, ...]) -> Array:
    """``values`` broadcast to ``shape``, or a ``ValueError`` naming ``what``."""
    if values.shape == shape:
        return values
    full = np.empty(shape, values.dtype)
    try:
        full[...] = values
    except ValueError:
        raise ValueError(f"{what} must have shape {shape}, not {values.shape}") from None
    return full


def row_sums(table: Array) -> Array:
    """The sums ``[n]`` of a mask or table ``[n, K]``. NumPy's own is slow for short rows."""
    return table @ np.ones(table.shape[1], np.float32)


def _checked_sizes(what: str, sizes: Mapping[str, int] | None) -> dict[str, int]:
    sizes = {} if sizes is None else sizes
    if not isinstance(sizes, Mapping) or not all(str(name).isidentifier() for name in sizes):
        raise ValueError(f"{what} must map names of letters, digits and underscores to sizes")
    most = np.iinfo(np.int32).max
    return {name: whole_number(f"{what}[{name!r}]", size, 1, most) for name, size in sizes.items()}


def _mask(what: str, answer: ArrayLike, at: Position, width: int) -> Array:
    given = np.asarray(answer, bool)
    mask = spread(what, given, (at.size, width))
    filled = row_sums(mask).all() if given.ndim == 2 else given.any()
    if not filled:
        raise ValueError(f"{what} are empty at step {at.step}; there must always be at least one")
    return mask


def _columns(what: str, answers: Codes, sizes: Mapping[str, int], at: Position) -> Fields:
    """Full columns of the named codes, which must be declared and in range."""
    if not isinstance(answers, Mapping):
        raise ValueError(f"move must give each {what} by name, in a dictionary")
    columns = {}
    for name, answer in answers.items():
        if name not in sizes:
            raise ValueError(f"move gave the {what} {name!r}, which was not declared")
        given = np.asarray(answer)
        if given.dtype.kind not in "iub":
            raise ValueError(f"the {what} {name!r} must hold integer codes, not {given.dtype}")
        codes = given.astype(np.intp, copy=False)
        if codes.view(np.uintp).max(initial=0) >= sizes[name]:  # a negative code looks huge
            raise ValueError(
                f"the {what} {name!r} has codes from 0 to {sizes[name] - 1}, but at step "
                f"{at.step} move gave it some from {codes.min()} to {codes.max()}"
            )
        columns[name] = spread(f"the {what} {name!r}", codes, (at.size,))
    return columns
