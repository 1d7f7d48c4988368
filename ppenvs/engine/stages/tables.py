"""A protocol as rows of codes, so that it can be stored without its functions.

Histories that lead to the same step, types and state share a row, so the table is often far
smaller than the tree.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.limits import MOST_TABULATED_MOVES
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages.branching import SMALLER, branches, deals, turn_counts
from ppenvs.engine.stages.information import search
from ppenvs.engine.stages.levels import mixed_radix, narrowed
from ppenvs.engine.stages.rules import Actions, StageRules, Transition


class MoveTable:
    """The N positions and the E moves of a protocol with P seats.

    Args:
        rules: The protocol, of which only the sizes are kept.
        positions: ``[N, 1 + P + fields]``: the step, the types and the state, sorted.
        legal: ``[N, P, A]``: each seat's legal actions.
        moves: ``[E, 1 + P + 1]``: the position's row, the actions and the outcome, sorted.
        state: ``[E, fields]``: the state after each move.
        signals: ``[E, P, signals]``: what each seat is told.
        done: ``[E]``: whether the move ends the episode.
    """

    def __init__(
        self,
        rules: StageRules,
        positions: Array,
        legal: Array,
        moves: Array,
        state: Array,
        signals: Array,
        done: Array,
    ) -> None:
        self.positions = positions
        self.legal = legal
        self.moves = moves
        self.state = state
        self.signals = signals
        self.done = done
        self._sizes = rules.sizes
        self._actions = list(map(len, rules.spec.actions))
        self._position_sizes = _position_sizes(rules)
        self._move_sizes = (len(positions), *self._actions, rules.sizes.outcomes)
        self._position_keys = mixed_radix(list(positions.T), self._position_sizes)
        self._move_keys = mixed_radix(list(moves.T), self._move_sizes)

    def arrays(self) -> dict[str, Array]:
        """The arrays that define the table, named as its constructor's arguments."""
        names = "positions", "legal", "moves", "state", "signals", "done"
        return {name: getattr(self, name) for name in names}

    def positions_of(self, at: Position) -> Array:
        """The rows ``[n]`` of these positions, or -1."""
        return search(self._position_keys, mixed_radix(_columns(at), self._position_sizes))

    def masks(self, at: Position) -> list[Array]:
        """Each seat's legal actions ``[n, A]``."""
        legal = self.legal[_found(self.positions_of(at), at)]
        return [legal[:, seat, :count] for seat, count in enumerate(self._actions)]

    def rows(self, at: Position, actions: Actions, outcome: Array) -> Array:
        """The rows ``[n]`` of these moves, or a ``ValueError`` if the rules forbid one."""
        keys = mixed_radix([self.positions_of(at), *actions, outcome], self._move_sizes)
        return _found(search(self._move_keys, keys), at)

    def outcome_rows(self, at: Position, actions: Actions) -> Array:
        """The rows ``[n, O]`` of the moves with each outcome, or -1."""
        first = np.zeros(at.size, np.intp)
        keys = mixed_radix([self.positions_of(at), *actions, first], self._move_sizes)
        return search(self._move_keys, keys[:, None] + np.arange(self._sizes.outcomes))

    def transition(self, rows: Array) -> Transition:
        """The state, the signals and the ends after the moves in these rows."""
        state = dict(zip(self._sizes.state, self.state[rows].T, strict=True))
        by_seat = self.signals[rows].transpose(1, 2, 0)
        signals = [dict(zip(self._sizes.signals, own, strict=True)) for own in by_seat]
        return state, signals, self.done[rows]

    def step(self, step: int) -> Move:
        """The moves of one step, in order and without their signals."""
        rows = np.flatnonzero(self.positions[self.moves[:, 0], 0] == step)
        position, *actions, outcome = self.moves[rows].T.astype(np.intp)
        _, *columns = self.positions[position].T.astype(np.intp)
        seats, fields = len(actions), self._sizes.state
        at = Position(step, tuple(columns[:seats]), dict(zip(fields, columns[seats:], strict=True)))
        state = dict(zip(fields, self.state[rows].T.astype(np.intp), strict=True))
        return Move(at, tuple(actions), outcome, state, [], self.done[rows])


def tabulate(rules: StageRules) -> MoveTable:
    """Run the rules at every position that can occur.

    Args:
        rules: The protocol.

    Returns:
        The table of their answers.

    Raises:
        TooLargeError: There are over 2²⁴ moves.
    """
    _require_moves(np.prod([len(grid) for grid in rules.spec.types], dtype=float))
    parts: dict[str, list[Array]] = {}

    def add(name: str, rows: Array) -> None:
        compact = rows if rows.dtype == bool else narrowed(rows, rows.max(initial=0) + 1)
        parts.setdefault(name, []).append(compact)

    at = deals(rules)
    positions = moves = 0
    while at.size:
        masks = rules.masks(at)
        _require_moves(moves + turn_counts(masks).sum())
        legal = np.zeros((at.size, rules.players, rules.layout.actions), bool)
        for seat, mask in enumerate(masks):
            legal[:, seat, : mask.shape[1]] = mask
        add("legal", legal)
        add("positions", _rows(_columns(at), at.size))
        reached = []
        for node, _, turn, move in branches(rules, at, masks):
            moves += len(turn)
            _require_moves(moves)
            add("moves", _rows([positions + node[turn], *move.actions, move.outcome], len(turn)))
            add("state", _rows(list(move.state.values()), len(turn)))
            told = [_rows(list(own.values()), len(turn)) for own in move.signals]
            add("signals", np.stack(told, axis=1))
            add("done", move.done)
            reached.append(_distinct(rules, [move.after.take(~move.done)]))
        positions += at.size
        at = _distinct(rules, reached)
    return MoveTable(rules, **{name: np.concatenate(rows) for name, rows in parts.items()})


def _require_moves(count: float) -> None:
    if count > MOST_TABULATED_MOVES:
        raise TooLargeError(
            f"a game's own rules are stored as a table of at most {MOST_TABULATED_MOVES:,} moves, "
            f"and these have over {count:.3g}; {SMALLER}"
        )


def _position_sizes(rules: StageRules) -> list[int]:
    return [rules.sizes.steps + 1, *map(len, rules.spec.types), *rules.sizes.state.values()]


def _columns(at: Position) -> list[Array]:
    return [np.full(at.size, at.step), *at.types, *at.state.values()]


def _rows(columns: Sequence[Array], count: int) -> Array:
    """Columns ``[n]`` side by side, even if there are none."""
    return np.array(columns, np.int32).reshape(len(columns), count).T


def _distinct(rules: StageRules, batches: Sequence[Position]) -> Position:
    """The distinct positions in some batches of one step, sorted."""
    columns = list(map(np.concatenate, zip(*map(_columns, batches), strict=True)))
    _, first = np.unique(mixed_radix(columns, _position_sizes(rules)), return_index=True)
    _, *kept = (codes[first] for codes in columns)
    state = dict(zip(rules.sizes.state, kept[rules.players :], strict=True))
    return Position(batches[0].step, tuple(kept[: rules.players]), state)


def _found(rows: Array, at: Position) -> Array:
    if (rows < 0).any():
        raise ValueError(f"the rules allow no such position or move at step {at.step}")
    return rows
