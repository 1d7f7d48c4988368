"""One step of a game tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.views import Fields, Index, Move, Position, take_columns
from ppenvs.engine.stages.information import UNKNOWN, search
from ppenvs.engine.stages.rules import Actions

EVERY = slice(None)


@dataclass(frozen=True, eq=False)
class Level:
    """The N nodes before a step, their M turns, and the E edges that leave them.

    A *turn* is a node and a legal action of every seat. An *edge* is a turn and a possible outcome.
    Both are sorted by those parts, in that order. The edges that do not end the episode are, in
    order, the next level's nodes. Codes are stored in the narrowest integers that hold them.

    Attributes:
        at: The position of each node.
        histories: Each seat's history ``[N]`` at each node, as ``InformationStates`` numbers it.
        node: Each turn's node ``[M]``.
        actions: Each seat's action ``[M]`` in each turn.
        turn: Each edge's turn ``[E]``.
        outcome: Each edge's outcome ``[E]``.
        state: Each field of the state ``[E]`` after each edge.
        done: Whether each edge ends in a leaf ``[E]``.
        sizes: The number of each seat's actions, and then of outcomes.
    """

    at: Position
    histories: list[Array]
    node: Array
    actions: Actions
    turn: Array
    outcome: Array
    state: Fields
    done: Array
    sizes: tuple[int, ...]

    @cached_property
    def parent(self) -> Array:
        """Each edge's node ``[E]``."""
        return self.node if len(self.turn) == len(self.node) else self.node.take(self.turn)

    @cached_property
    def child(self) -> Array:
        """The next level's node ``[E]`` that each edge leads to, or -1 at a leaf."""
        return np.where(self.done, UNKNOWN, np.cumsum(~self.done) - 1)

    def position(self, nodes: Index = EVERY) -> Position:
        """The position at some nodes, in integers that are safe to compute with."""
        at = self.at.take(nodes)
        return Position(at.step, _widened(at.types), _widened_fields(at.state, EVERY))

    def next_position(self) -> Position:
        """The position at the next level's nodes."""
        going_on = np.flatnonzero(~self.done)
        types = _widened(take_columns(self.at.types, self.parent[going_on].astype(np.intp)))
        return Position(self.at.step + 1, types, _widened_fields(self.state, going_on))

    def turns(self, turns: Index = EVERY) -> tuple[Position, Actions]:
        """The position and each seat's action in some turns."""
        nodes = self.node[turns].astype(np.intp)
        return self.position(nodes), _widened(take_columns(self.actions, turns))

    def move(self, edges: Index = EVERY) -> Move:
        """The move along some edges, without its signals."""
        at, actions = self.turns(self.turn[edges].astype(np.intp))
        outcome = self.outcome[edges].astype(np.intp)
        return Move(at, actions, outcome, _widened_fields(self.state, edges), [], self.done[edges])

    def find(self, nodes: Array, actions: Sequence[Array], outcome: Array) -> Array:
        """The edges that some episodes took.

        Args:
            nodes: Where they stood ``[n]``.
            actions: Each seat's action ``[n]``.
            outcome: Chance's outcome ``[n]``.

        Returns:
            The edges ``[n]``, or -1 where the node is -1 or the rules allow no such move.
        """
        return search(self._keys, self._key(nodes, [*actions, outcome]))

    @cached_property
    def _keys(self) -> Array:
        return self._key(self.parent, [*take_columns(self.actions, self.turn), self.outcome])

    def _key(self, nodes: Array, codes: Sequence[Array]) -> Array:
        return mixed_radix([nodes, *codes], (self.at.size, *self.sizes))


def mixed_radix(columns: Sequence[Array], sizes: Sequence[int]) -> Array:
    """One number ``[n]`` for each row of codes, which sorts as the rows do and never overflows."""
    fits = sum(int(size).bit_length() for size in sizes) < 63
    numbers = np.zeros(len(columns[0]), np.int64 if fits else object)
    for codes, size in zip(columns, sizes, strict=True):
        numbers *= size
        numbers += codes.astype(numbers.dtype)
    return numbers


def narrowed(codes: Array, size: int) -> Array:
    """Codes below ``size`` in the narrowest signed integers that hold them."""
    return codes.astype(np.min_scalar_type(-size))


def _widened(columns: Sequence[Array]) -> tuple[Array, ...]:
    return tuple(codes.astype(np.intp) for codes in columns)


def _widened_fields(fields: Fields, index: Index) -> Fields:
    return {name: codes[index].astype(np.intp) for name, codes in fields.items()}
