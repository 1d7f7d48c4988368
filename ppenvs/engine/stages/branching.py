"""The ways in which episodes can go on: every deal, joint action and outcome, or a random one."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.sampling import Bits, uniform
from ppenvs.core.views import Move, Position, take_columns
from ppenvs.engine.stages.rules import Actions, StageRules, row_sums, spread

BLOCK = 2**16
"""Joint actions that go through the rules at once, so that their temporaries stay in the cache."""
SMALLER = "use fewer types, actions, rounds or players"
"""The advice that goes with a refusal for size."""
WIDEST_LOOP = 32
"""Up to this many columns, a pass over each is quicker than NumPy's sums along short rows."""


class Turns(NamedTuple):
    """Some turns and their moves. A *turn* is a position and a legal action of every seat.

    Attributes:
        node: Each turn's position ``[m]``, as an index into those that were branched.
        actions: Each seat's action ``[m]`` in it.
        turn: Each move's turn ``[e]``, as an index into these.
        move: The moves: one for each turn and possible outcome.
    """

    node: Array
    actions: Actions
    turn: Array
    move: Move


def deals(rules: StageRules) -> Position:
    """The starting position of every deal that can happen, with the last seat varying fastest."""
    sizes = tuple(map(len, rules.spec.types))
    count = prod(sizes)
    columns = len(sizes) + len(rules.sizes.state)
    require_memory(16.0 * count * columns, f"a game tree of over {count:.3g} leaves", SMALLER)
    types = np.unravel_index(np.arange(count), sizes)
    dealable = spread("dealable", np.asarray(rules.dealable(types), bool), (count,))
    return rules.start(take_columns(types, dealable))


def turn_counts(masks: Sequence[Array]) -> Array:
    """How many joint actions ``[n]`` each position has, as floats."""
    return np.prod([row_sums(mask) for mask in masks], axis=0, dtype=float)


def branches(rules: StageRules, at: Position, masks: Sequence[Array]) -> Iterator[Turns]:
    """Play every legal joint action and possible outcome, a block at a time.

    Args:
        rules: The protocol.
        at: The positions.
        masks: Each seat's legal actions ``[n, A]`` there.

    Yields:
        The turns and moves, sorted by position, by each seat's action and by outcome.
    """
    ends = turn_counts(masks).cumsum()
    cuts = np.unique(ends.searchsorted(np.arange(BLOCK, ends[-1], BLOCK)) + 1)
    for node in np.split(np.arange(at.size), cuts[cuts < at.size]):
        actions: Actions = ()
        for mask in masks:
            earlier, own = true_cells(mask.take(node, axis=0))
            node = node[earlier]
            actions = (*take_columns(actions, earlier), own)
        before = at.take(node)
        turn, outcome = true_cells(rules.outcomes(before, actions))
        chosen = actions
        if len(turn) > len(node):
            before, chosen = before.take(turn), take_columns(actions, turn)
        yield Turns(node, actions, turn, rules.apply(before, chosen, outcome))


def true_cells(mask: Array) -> tuple[Array, Array]:
    """The rows and the columns of a mask's true entries, more quickly than ``np.nonzero``."""
    cells = np.flatnonzero(mask)
    rows = cells // mask.shape[1]
    return rows, cells - rows * mask.shape[1]


def draw(weights: Array, bits: Bits) -> Array:
    """One column ``[n]`` from each row of ``[n, K]``, in proportion to its weight or mask."""
    count, width = weights.shape
    if width == 1:
        return np.zeros(count, np.intp)
    if width > WIDEST_LOOP:
        ends = weights.cumsum(axis=1, dtype=float).T
    else:
        ends = np.array(weights.T, float, order="C")
        for column in range(1, width):
            ends[column] += ends[column - 1]
    points = uniform(bits, count) * ends[-1]
    return (ends[:-1] <= points).sum(axis=0, dtype=np.intp)
