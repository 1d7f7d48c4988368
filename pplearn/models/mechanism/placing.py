"""Guesses at how a type changes the bid that counts: a budget caps it, and absence voids it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.data.counts import Counts

IDLE_DEVIATIONS = 4.0
"""An absent type's rewards are 0 on average, to within this many standard errors."""


@dataclass(frozen=True)
class Placing:
    """The bid that each type and action of each seat amounts to.

    Attributes:
        log: The counts as they were logged.
        bids: Each seat's bids that can count.
        effects: For each seat, the code ``[X, A]`` on that grid of what each action amounts to.
    """

    log: Counts
    bids: tuple[Grid, ...]
    effects: tuple[Array, ...]

    @property
    def plain(self) -> bool:
        """Whether every action counts as it is."""
        return self.bids is self.log.spec.actions

    @cached_property
    def counts(self) -> Counts:
        """The log over the bids that count. A cell may be listed more than once."""
        if self.plain:
            return self.log
        spec = self.log.spec
        contexts, types, actions = spec.axes.split(self.log.codes)
        placed = [each[x, a] for each, x, a in zip(self.effects, types, actions, strict=True)]
        codes = (contexts, *types, *placed)
        return replace(self.log, spec=replace(spec, actions=self.bids), codes=codes)


def _absent_type(counts: Counts, seat: int) -> int | None:
    """The first or last type, if it seems to be paid nothing whatever happens."""
    own, size = counts.codes[counts.spec.axes.type(seat)], len(counts.spec.types[seat])
    rows = np.bincount(own, counts.visits, size)
    sums = np.bincount(own, counts.visits * counts.mean(seat), size)
    squares = np.bincount(own, counts.visits * counts.mean(seat) ** 2 + counts.scatter(seat), size)
    quietest = int(np.where(rows > 0, squares / rows.clip(1), np.inf).argmin())
    idle = abs(sums[quietest]) <= IDLE_DEVIATIONS * np.sqrt(squares[quietest])
    return quietest if idle and size > 1 and quietest in (0, size - 1) else None


def _placing(counts: Counts, cap: int | None, absent: int | None) -> Placing:
    """Bids cut down to one part of the type, and an absent type's put past the grid's end."""
    bids, effects = [], []
    for types, actions in zip(counts.spec.types, counts.spec.actions, strict=True):
        placed = np.tile(actions.values.astype(float), (len(types), 1))
        if cap is not None:
            placed = np.minimum(placed, types.features()[:, [cap]])
        if absent is not None:
            step = np.ptp(placed) / len(actions)
            placed[absent] = placed.max() + step if absent else placed.min() - step
        distinct, codes = np.unique(placed, return_inverse=True)
        bids.append(Grid(distinct))
        effects.append(codes.reshape(placed.shape))
    return Placing(counts, tuple(bids), tuple(effects))


def placings(counts: Counts) -> Iterator[Placing]:
    """The readings of a log's ``counts`` that are worth a fit, from the plainest on."""
    spec = counts.spec
    shapes = [spec.policy_shape(seat)[1:] for seat in range(spec.players)]
    as_they_are = [np.broadcast_to(np.arange(shape[1]), shape) for shape in shapes]
    yield Placing(counts, spec.actions, tuple(as_they_are))

    types = spec.types[0]
    if any(grid != types for grid in spec.types) or any(g.values.ndim > 1 for g in spec.actions):
        return
    absent = _absent_type(counts, 0)
    if absent is not None:
        yield _placing(counts, None, absent)
    for part in range(1, types.features().shape[1]):
        yield _placing(counts, part, absent)
