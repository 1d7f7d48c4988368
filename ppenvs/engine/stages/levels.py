"""One step of a game tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.views import Fields, Index, Move, Position, take_columns
from ppenvs.engine.stages.branching import BLOCK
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
        originals: If many nodes share a position, the level with one node for each position.
        sources: Then the edge ``[E]`` of ``originals`` that each edge repeats.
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
    originals: "Level | None" = None
    sources: Array | None = None

    @cached_property
    def parent(self) -> Array:
        """Each edge's node ``[E]``."""
        return self.node if len(self.turn) == len(self.node) else self.node.take(self.turn)

    @cached_property
    def fans(self) -> Array:
        """The number of edges ``[N]`` that leave each node."""
        first_turns = self.node.searchsorted(np.arange(self.at.size + 1, dtype=self.node.dtype))
        return np.diff(self.turn.searchsorted(first_turns.astype(self.turn.dtype)))

    @cached_property
    def going_on(self) -> Array:
        """The edges that lead to the next level's nodes."""
        return np.flatnonzero(~self.done)

    def ending(self, values: Array) -> Array:
        """The entries of ``values`` ``[..., E]`` at the edges that end in a leaf."""
        return values.compress(self.done, axis=-1) if len(self.going_on) else values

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
        going_on = self.going_on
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

    def on_edges(self, function: Callable[[Move], ArrayLike]) -> Array:
        """What a ``function`` of moves gives ``[..., E]``. It is not asked twice about one move."""
        if self.originals is not None and self.sources is not None:
            return self.originals.on_edges(function).take(self.sources, axis=-1)
        starts = range(0, len(self.turn), BLOCK)
        return np.hstack([function(self.move(slice(start, start + BLOCK))) for start in starts])

    def repeated(self, nodes: Array) -> "Level":
        """The level whose nodes are copies of these ``nodes``, each with its turns and edges."""
        turn_counts = np.bincount(self.node)
        turns = runs(turn_counts, nodes)
        edges = runs(self.fans, nodes)
        edge_counts = np.bincount(self.turn).take(turns)
        return replace(
            self,
            at=self.at.take(nodes),
            node=np.arange(len(nodes), dtype=np.int32).repeat(turn_counts[nodes]),
            actions=tuple(codes.take(turns) for codes in self.actions),
            turn=np.arange(len(turns), dtype=np.int32).repeat(edge_counts),
            outcome=self.outcome.take(edges),
            state={name: codes.take(edges) for name, codes in self.state.items()},
            done=self.done.take(edges),
            originals=self,
            sources=edges,
        )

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


def runs(lengths: Array, chosen: Array) -> Array:
    """The positions in the ``chosen`` runs, one after another, of runs with these ``lengths``."""
    kept = lengths[chosen]
    shifts = lengths.cumsum()[chosen] - kept.cumsum()
    positions = shifts.repeat(kept)
    positions += np.arange(len(positions))
    return positions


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
