"""Episodes of several moves as they unfold: where they stand, and what each player sees of that.

Everything is a column ``[n]`` of integer codes, with an entry for each episode in a batch.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.observations import observed_vectors
from ppenvs.core.spec import Spec

Index = Array | slice
"""Some of a batch's episodes: their positions, a mask, or a slice."""
Fields = dict[str, Array]
"""Named columns of codes."""

NO_EVENT = -1
"""Pads a history after its last step."""
MOST_ONE_HOT = 64
"""A field with more codes, such as the number of a node, is written in binary digits."""


def take_fields(fields: Mapping[str, Array], index: Index) -> Fields:
    """The entries at ``index`` of every column."""
    return {name: codes[index] for name, codes in fields.items()}


def take_columns(columns: Sequence[Array], index: Index) -> tuple[Array, ...]:
    """The entries at ``index`` of every seat's column."""
    return tuple(codes[index] for codes in columns)


class Position(NamedTuple):
    """Where some episodes stand, all before the same step. No player sees all of it.

    Attributes:
        step: How many steps have been played.
        types: Each seat's type ``[n]``.
        state: Each field of the state ``[n]``.
    """

    step: int
    types: tuple[Array, ...]
    state: Fields

    @property
    def size(self) -> int:
        """The number of episodes."""
        return len(self.types[0])

    def take(self, index: Index) -> "Position":
        """The episodes at ``index``."""
        return Position(self.step, take_columns(self.types, index), take_fields(self.state, index))


class Move(NamedTuple):
    """One step of some episodes.

    Attributes:
        at: Where they stood.
        actions: What each seat did ``[n]``.
        outcome: What chance then did ``[n]``.
        state: Each field of the state afterwards ``[n]``.
        signals: What each seat was told: each signal ``[n]``.
        done: Whether the episode is over ``[n]``.
    """

    at: Position
    actions: tuple[Array, ...]
    outcome: Array
    state: Fields
    signals: list[Fields]
    done: Array

    @property
    def after(self) -> Position:
        """Where the episodes stand afterwards, those that are over included."""
        return Position(self.at.step + 1, self.at.types, self.state)

    def take(self, index: Index) -> "Move":
        """The episodes at ``index``."""
        return Move(
            self.at.take(index),
            take_columns(self.actions, index),
            self.outcome[index],
            take_fields(self.state, index),
            [take_fields(told, index) for told in self.signals],
            self.done[index],
        )


class View(NamedTuple):
    """All that one seat knows in some episodes.

    Attributes:
        seat: The seat.
        types: Its own type ``[n]``.
        events: Its own action and signals at each earlier step ``[n, t]``, as
            ``StagedLayout.events`` numbers them. A shorter history is padded with -1.
        legal: The actions that it may take ``[n, A]``.
    """

    seat: int
    types: Array
    events: Array
    legal: Array

    def take(self, index: Index) -> "View":
        """The episodes at ``index``."""
        return View(self.seat, self.types[index], self.events[index], self.legal[index])


def nearest_legal(legal: Array, actions: Array) -> Array:
    """What actions play as: the legal action whose code is nearest, and the lower of two.

    Args:
        legal: ``[n, A]``.
        actions: Codes ``[n]``, which may be masked or past the last.

    Returns:
        Legal codes ``[n]``.
    """
    distances = np.abs(np.arange(legal.shape[1]) - np.asarray(actions, np.int64)[:, None])
    return np.where(legal, distances, np.iinfo(np.int64).max).argmin(axis=1)


class StagedLayout:
    """The layout of observations and states in a game of several moves. Every entry is 0 or 1.

    An observation is ``[own type | seat | step | legal actions | history]``. The history has a
    block ``[own action | each signal]`` for every step, which is zero until that step is played.
    A state is ``[every type | step | each field]``. The parts are one-hot, except for the mask of
    legal actions and for a field of over 64 codes, which is written in binary digits.

    Args:
        spec: The game's description.

    Attributes:
        types: The most types of any seat.
        actions: The most actions of any seat.
        steps: The most steps in an episode.
        event_count: How many numbers ``events`` can give.
        type_columns: Where the player's own type lies in an observation.
        seat_columns: Where its seat lies.
        step_columns: Where the number of steps played lies.
        legal_columns: Where the mask of legal actions lies.
        history_columns: Where the blocks of the steps lie.
        size: The length of an observation.
        state_size: The length of a state.

    Raises:
        ValueError: The game has one move.
    """

    def __init__(self, spec: Spec) -> None:
        if spec.stages is None:
            raise ValueError("this needs a game of several moves, and was given one of one move")
        self.spec = spec
        self.types = max(map(len, spec.types))
        self.actions = max(map(len, spec.actions))
        self.steps = spec.stages.steps
        self._signals = spec.stages.signals
        self._fields = spec.stages.state
        self._event_sizes = (self.actions, *self._signals.values())
        self._event_columns = _slices(self._event_sizes)
        self.event_count = prod(self._event_sizes)

        history = self.steps * sum(self._event_sizes)
        parts = _slices([self.types, spec.players, self.steps + 1, self.actions, history])
        self.type_columns, self.seat_columns, self.step_columns = parts[:3]
        self.legal_columns, self.history_columns = parts[3:]
        self.size = self.history_columns.stop
        fields = sum(map(_width, self._fields.values()))
        self.state_size = self.types * spec.players + self.steps + 1 + fields

    def matches(self, other: "StagedLayout") -> bool:
        """Whether another game has as many types, actions, steps and signals as this one."""
        sizes = self.spec.shape, self.steps, list(self._signals.items())
        return sizes == (other.spec.shape, other.steps, list(other._signals.items()))

    def events(self, move: Move, seat: int) -> Array:
        """What ``seat`` did and was told in a move, as one number ``[n]`` for each episode."""
        events = move.actions[seat].astype(np.int64)
        for name, size in self._signals.items():
            events *= size
            events += move.signals[seat][name]
        return events

    def split_events(self, events: Array) -> tuple[Array, Fields]:
        """The actions and the signals that ``events`` numbered, in the shape of ``events``."""
        actions, *signals = np.unravel_index(events, self._event_sizes)
        return actions, dict(zip(self._signals, signals, strict=True))

    def observations(self, view: View) -> Array:
        """The observations ``[n, size]`` that show a view."""
        vectors = np.zeros((len(view.types), self.size), np.float32)
        rows = np.arange(len(vectors))
        played = view.events != NO_EVENT
        vectors[rows, view.types] = 1
        vectors[:, self.seat_columns.start + view.seat] = 1
        vectors[rows, self.step_columns.start + played.sum(axis=1)] = 1
        vectors[:, self.legal_columns][:, : view.legal.shape[1]] = view.legal

        episodes, steps = np.nonzero(played)
        parts = np.unravel_index(view.events[episodes, steps], self._event_sizes)
        starts = self.history_columns.start + steps * sum(self._event_sizes)
        for codes, columns in zip(parts, self._event_columns, strict=True):
            vectors[episodes, starts + columns.start + codes] = 1
        return vectors

    def changes(self, move: Move, before: Sequence[Array], after: Sequence[Array]) -> Array:
        """What a move adds to the observations, whatever the history before it.

        Args:
            move: One step of n episodes.
            before: Each seat's legal actions ``[n, A]`` as the step begins.
            after: The same once it is over.

        Returns:
            ``[n, seats, size]``.
        """
        step = move.at.step
        changes = np.zeros((move.at.size, len(before), self.size), np.float32)
        changes[:, :, self.step_columns.start + step] = -1
        changes[:, :, self.step_columns.start + step + 1] = 1
        rows = np.arange(len(changes))
        block = self.history_columns.start + step * sum(self._event_sizes)
        for seat, told in enumerate(move.signals):
            legal = changes[:, seat, self.legal_columns][:, : before[seat].shape[1]]
            np.subtract(after[seat], before[seat], out=legal, dtype=np.float32)
            parts = [move.actions[seat], *(told[name] for name in self._signals)]
            for codes, columns in zip(parts, self._event_columns, strict=True):
                changes[:, seat, block + columns.start :][rows, codes] = 1
        return changes

    def states(self, at: Position) -> Array:
        """The full states ``[n, state_size]`` of a position."""
        parts = [_one_hot(codes, self.types) for codes in at.types]
        parts.append(_one_hot(np.full(at.size, at.step), self.steps + 1))
        for name, size in self._fields.items():
            codes = at.state[name]
            if size <= MOST_ONE_HOT:
                parts.append(_one_hot(codes, size))
            else:
                parts.append((codes[:, None] >> np.arange(_width(size))) & 1)
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def decode(self, observation: ArrayLike) -> View:
        """Read observations back into codes.

        Args:
            observation: One observation ``[size]``, or a batch ``[n, size]`` from one seat.

        Returns:
            The view that they show, which has one row for a single observation.

        Raises:
            ValueError: The shape is not this game's, or the batch mixes seats.
        """
        vectors = np.atleast_2d(observed_vectors(observation, self.size))
        seats = np.unique(vectors[:, self.seat_columns].argmax(axis=1))
        if len(seats) != 1:
            raise ValueError("a batch must hold observations of exactly one seat")
        seat = int(seats[0])
        types = vectors[:, self.type_columns].argmax(axis=1)
        legal = vectors[:, self.legal_columns][:, : len(self.spec.actions[seat])] > 0

        blocks = vectors[:, self.history_columns].reshape(len(vectors), self.steps, -1)
        parts = [blocks[..., columns].argmax(axis=-1) for columns in self._event_columns]
        events = np.ravel_multi_index(parts, self._event_sizes)
        played = vectors[:, self.step_columns].argmax(axis=1)
        events[np.arange(self.steps) >= played[:, None]] = NO_EVENT
        return View(seat, types, events[:, : played.max()], legal)


def _slices(widths: Sequence[int]) -> list[slice]:
    """Where parts of these widths lie when they are laid end to end."""
    ends = np.cumsum(widths).tolist()
    return [slice(end - width, end) for width, end in zip(widths, ends, strict=True)]


def _width(size: int) -> int:
    """The columns that a field of the state takes."""
    return size if size <= MOST_ONE_HOT else (size - 1).bit_length()


def _one_hot(codes: Array, size: int) -> Array:
    return codes[:, None] == np.arange(size)
