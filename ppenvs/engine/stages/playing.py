"""Many episodes played side by side, from the rules alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sampling import Bits
from ppenvs.core.views import Move, Position, View
from ppenvs.engine.stages.branching import draw
from ppenvs.engine.stages.protocol import Stages
from ppenvs.engine.stages.rules import row_sums

Chooser = Callable[[View], Array]
"""From what a seat knows to the weights ``[n, A]`` of its actions, which are 0 where illegal."""


class Playable(Protocol):
    """What ``play`` needs of a game."""

    protocol: Stages

    def deal(self, bits: Bits, count: int) -> Position:
        """The starting position of ``count`` episodes."""

    def advance(
        self, bits: Bits, at: Position, actions: Sequence[Array]
    ) -> tuple[Move, list[Array]]:
        """The move that follows legal actions, and each seat's reward."""


class Played(NamedTuple):
    """One step of the episodes that were still going on.

    Attributes:
        episodes: Their numbers ``[m]`` in the batch, which increase.
        move: What happened.
        rewards: Each seat's reward ``[m]``.
        legal: Each seat's legal actions ``[m, A]`` before the step.
    """

    episodes: Array
    move: Move
    rewards: list[Array]
    legal: list[Array]


def uniform_choice(view: View) -> Array:
    """The ``Chooser`` that weights every legal action equally."""
    return view.legal


def play(game: Playable, choosers: Sequence[Chooser], bits: Bits, count: int) -> Iterator[Played]:
    """Play episodes to their ends.

    Args:
        game: The game.
        choosers: Each seat's way of choosing. It is asked only where there is a choice.
        bits: The source of randomness.
        count: The number of episodes.

    Yields:
        Each step.
    """
    protocol = game.protocol
    at = game.deal(bits, count)
    episodes = np.arange(count)
    events: list[list[Array]] = [[] for _ in choosers]  # a column over all episodes, for each step
    while at.size:
        masks = protocol.masks(at)
        actions = []
        for seat, (choose, legal) in enumerate(zip(choosers, masks, strict=True)):
            own = (legal @ np.arange(legal.shape[1], dtype=np.float32)).astype(np.intp)
            free = np.flatnonzero(row_sums(legal) > 1)  # elsewhere, `own` is the one legal action
            if len(free):
                history = _history(events[seat], episodes[free])
                view = View(seat, at.types[seat][free], history, legal.take(free, axis=0))
                own[free] = draw(choose(view), bits)
            actions.append(own)
        move, rewards = game.advance(bits, at, actions)
        yield Played(episodes, move, rewards, masks)

        for seat, columns in enumerate(events):
            columns.append(np.empty(count, np.int64))
            columns[-1][episodes] = protocol.layout.events(move, seat)
        going_on = np.flatnonzero(~move.done)
        episodes = episodes[going_on]
        at = move.after.take(going_on)


def _history(columns: Sequence[Array], episodes: Array) -> Array:
    """The events ``[n, t]`` of some episodes."""
    history = np.empty((len(columns), len(episodes)), np.int64)
    for row, column in zip(history, columns, strict=True):
        row[:] = column[episodes]
    return history.T
