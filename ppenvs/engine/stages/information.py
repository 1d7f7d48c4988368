"""One seat's histories and information states. Nothing here depends on what a rival holds.

A *history* is the seat's type and then an event for each step: its own action and its signals.
Histories are numbered by length, and then by their *key*. The key of a history of no steps is its
type. That of a longer one is (the number of the history before it + 1) × E + its last event, where
E exceeds every type and event. So the keys increase, and a search in them follows a history.
"""

from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sequences import TreeDecisions
from ppenvs.core.views import NO_EVENT, Index, StagedLayout, View
from ppenvs.engine.stages.rules import row_sums

UNKNOWN = -1
"""What a search gives for a key that is not there."""
DENSE_KEYS = 8
"""Keys are numbered by counting, not sorting, if they span at most this many times their count."""


def search(keys: Array, wanted: Array) -> Array:
    """Where each of ``wanted`` stands among the sorted ``keys``, or -1."""
    places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, UNKNOWN)


def key_radix(layout: StagedLayout) -> int:
    """E, which exceeds every type and event."""
    return max(layout.event_count, layout.types)


def find_histories(keys: Array, layout: StagedLayout, view: View) -> Array:
    """The numbers ``[n]`` of a view's histories among those with these ``keys``, or -1."""
    radix = key_radix(layout)
    histories = search(keys, view.types)
    for events in view.events.T:
        longer = search(keys, (histories + 1) * radix + events)
        histories = np.where((events == NO_EVENT) | (histories == UNKNOWN), histories, longer)
    return histories


def number_histories(seat: int, step: int, keys: Array, legal: Array) -> tuple[Array, Array, Array]:
    """Number the distinct histories at one step, and check that a mask tells no more than they do.

    Args:
        seat: Whose histories they are.
        step: Their length.
        keys: The key ``[n]`` of each position's history.
        legal: The seat's mask ``[n, A]`` at each position.

    Returns:
        The distinct keys ``[h]`` in order, their masks ``[h, A]``, and each position's place
        ``[n]`` among them.

    Raises:
        ValueError: Two positions with one history have different masks.
    """
    distinct, places = _distinct(keys)
    example = np.empty(len(distinct), np.intp)
    example[places] = np.arange(len(keys))
    masks = legal.take(example, axis=0)
    if not np.array_equal(masks.take(places, axis=0), legal):
        raise ValueError(
            f"the rules leak hidden information: at step {step}, player {seat}'s legal actions "
            "depend on something besides its own type, actions and signals; tell it in a signal, "
            "or leave it out of legal"
        )
    return distinct, masks, places


def _distinct(keys: Array) -> tuple[Array, Array]:
    """``np.unique`` with its inverse."""
    least = keys.min()
    span = keys.max() - least + 1
    if span > DENSE_KEYS * len(keys):
        return np.unique(keys, return_inverse=True)
    offsets = keys - least
    present = np.zeros(span, bool)
    present[offsets] = True
    distinct = np.flatnonzero(present)
    places = np.empty(span, np.intp)
    places[distinct] = np.arange(len(distinct))
    return distinct + least, places[offsets]


class InformationStates:
    """Every history that a seat can have before a step, and those at which it has a choice.

    State 0 is the root of ``TreeDecisions``. The others are the histories with two or more legal
    actions.

    Args:
        layout: The game's layout.
        seat: The seat.
        keys: For each step, the keys ``[h]`` of the histories of that length.
        masks: For each step, their legal actions ``[h, A]``.

    Attributes:
        keys: The key ``[H]`` of each history.
        rows: The state ``[H]`` of each history, or 0 where the seat has no choice.
        histories: The history ``[X]`` of each state. The root's is arbitrary.
        legal: The legal actions ``[X, A]``.
        parents: The seat's last sequence ``[X]`` before each state.
        steps: The step ``[X]`` at which each state occurs.
        decisions: The seat's strategy set.
    """

    def __init__(
        self, layout: StagedLayout, seat: int, keys: list[Array], masks: list[Array]
    ) -> None:
        self.layout = layout
        self.seat = seat
        self.keys = np.concatenate(keys)
        mask = np.concatenate(masks)
        self._width = mask.shape[1]
        earlier, self._events = np.divmod(self.keys, key_radix(layout))
        self._earlier = earlier - 1
        counts = list(map(len, keys))
        ends = np.cumsum(counts).tolist()
        later_steps = list(map(slice, ends[:-1], ends[1:]))

        chooses = row_sums(mask) > 1
        depths = np.zeros(len(mask), np.int16)  # choices made before each history
        for histories in later_steps:
            before = self._earlier[histories]
            depths[histories] = depths[before] + chooses[before]
        choices = np.flatnonzero(chooses)
        choices = choices[depths[choices].argsort(kind="stable")]
        self.histories = np.concatenate([[0], choices])
        self.rows = np.zeros(len(mask), np.intp)
        self.rows[choices] = np.arange(1, len(self.histories))

        self._last = np.zeros(len(mask), np.intp)  # the sequence before each history
        actions = self._events // (layout.event_count // layout.actions)
        for histories in later_steps:
            self._last[histories] = self.sequences(self._earlier[histories], actions[histories])

        self.parents = self._last[self.histories]
        self.steps = np.repeat(np.arange(len(counts)), counts)[self.histories]
        self.legal = mask.take(self.histories, axis=0)
        self.legal[0] = np.arange(self._width) == 0
        edges = [1, *(1 + np.bincount(depths[choices]).cumsum()).tolist()]
        levels = list(map(slice, edges[:-1], edges[1:]))
        self.decisions = TreeDecisions(self.legal, self.parents, levels)

    def sequences(self, histories: Array, actions: Array) -> Array:
        """The seat's last sequence ``[n]`` once it has taken these actions at these histories."""
        firsts, chooses = self.first_sequences(histories)
        return firsts + chooses * actions

    def first_sequences(self, histories: Array) -> tuple[Array, Array]:
        """The sequence ``[n]`` after action 0 at these histories, and whether others add to it."""
        rows = self.rows[histories]
        chooses = rows > 0
        firsts = np.where(chooses, rows * self._width, self._last[histories])
        return firsts.astype(np.int32), chooses

    @cached_property
    def types(self) -> Array:
        """The seat's type ``[X]`` at each state."""
        return self.view().types

    def view(self, states: Index = slice(None)) -> View:
        """What the seat knows at these states. The root's row is a placeholder."""
        histories = self.histories[states].copy()
        steps = self.steps[states]
        events = np.full((len(histories), steps.max(initial=0)), NO_EVENT)
        for step in reversed(range(events.shape[1])):
            longer = np.flatnonzero(steps > step)
            events[longer, step] = self._events[histories[longer]]
            histories[longer] = self._earlier[histories[longer]]
        return View(self.seat, self._events[histories], events, self.legal[states])

    def find(self, view: View) -> Array:
        """The states ``[n]`` of a view: 0 where there is no choice, or no such history."""
        histories = find_histories(self.keys, self.layout, view)
        return np.where(histories == UNKNOWN, 0, self.rows[histories])
