"""Episodes of several moves that are all at the same step, with what each seat knows of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.views import Move, Position, View
from ppenvs.engine.stages import Stages


@dataclass(frozen=True)
class Cohort:
    """n episodes at one step. One that has ended leaves each seat the one legal action 0.

    Attributes:
        protocol: The rules that they follow.
        at: Their positions.
        events: For each seat, ``[n, step]``: what it did and was told at each step so far.
        legal: For each seat, ``[n, A]``: its legal actions.
        done: ``[n]``: which have ended.
    """

    protocol: Stages
    at: Position
    events: Sequence[Array]
    legal: Sequence[Array]
    done: Array

    @classmethod
    def start(cls, protocol: Stages, types: Sequence[Array]) -> "Cohort":
        """New episodes, in which each seat has the types ``[n]``."""
        at = protocol.start(tuple(types))
        events = [np.zeros((at.size, 0), np.int64) for _ in types]
        return cls(protocol, at, events, protocol.masks(at), np.zeros(at.size, bool))

    def __len__(self) -> int:
        return len(self.done)

    def take(self, index: Array) -> "Cohort":
        """The episodes with these indices."""
        events = [own[index] for own in self.events]
        legal = [own[index] for own in self.legal]
        return Cohort(self.protocol, self.at.take(index), events, legal, self.done[index])

    def after(self, move: Move) -> "Cohort":
        """The same episodes, once each has made its part of ``move``."""
        layout = self.protocol.layout
        events = [
            np.column_stack([own, layout.events(move, seat)])
            for seat, own in enumerate(self.events)
        ]
        at = move.after
        legal = [np.zeros(own.shape, bool) for own in self.legal]
        for own in legal:
            own[:, 0] = True
        playing = np.flatnonzero(~move.done)
        if len(playing):
            for own, mask in zip(legal, self.protocol.masks(at.take(playing)), strict=True):
                own[playing] = mask
        return Cohort(self.protocol, at, events, legal, move.done)

    def view(self, seat: int) -> View:
        """All that a seat knows."""
        return View(seat, self.at.types[seat], self.events[seat], self.legal[seat])

    def observations(self, seat: int) -> Array:
        """``[n, size]``: the seat's view, as the environments encode it."""
        return self.protocol.layout.observations(self.view(seat))

    def action_masks(self, seat: int) -> Array:
        """``[n, actions]``: the seat's legal actions as Gymnasium takes them, padded with zeros."""
        legal = self.legal[seat]
        masks = np.zeros((len(self), self.protocol.layout.actions), np.int8)
        masks[:, : legal.shape[1]] = legal
        return masks
