"""Gives each information set of an OpenSpiel game one step, so that the step reveals nothing.

That is possible exactly when no sets precede one another in a cycle (Jakobsen, Sørensen and
Conitzer, 2016, "Timeability of extensive-form games").
"""

from copy import copy
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.exports.openspiel.walking import NOBODY, Walk

if TYPE_CHECKING:
    import pyspiel


def timed(source: "pyspiel.Game", walk: Walk) -> tuple[Walk, Array]:
    """Time a game's moves as they are or, if they form a cycle, its choices alone.

    Args:
        source: The OpenSpiel game.
        walk: Its histories.

    Returns:
        The walk that was timed, and the step ``[N]`` of each of its nodes.

    Raises:
        ValueError: The choices form a cycle too.
    """
    try:
        return walk, _schedule(walk)
    except CycleError:
        choices = _without_forced_moves(walk)
    try:
        order = _order_of_sets(choices)
    except CycleError:
        raise ValueError(
            f"the players of {source} must not know in which order they choose, "
            "and an environment that runs in steps would tell them"
        ) from None
    turns = _in_turns(choices, order)
    return turns, _schedule(turns)


def _schedule(walk: Walk) -> Array:
    """The earliest step ``[N]`` of each node at which those that share a set all coincide."""
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    sets, edges = np.array(walk.sets), np.array(walk.edges)
    count = len(sets)
    nodes, seats = np.nonzero(sets != NOBODY)
    size = count + sets.max() + 1
    links = coo_array((np.ones(len(nodes)), (nodes, count + sets[nodes, seats])), (size, size))
    _, groups = connected_components(links, directed=False)

    inner = edges[edges[:, -1] != NOBODY]
    earlier: dict[int, set[int]] = {}
    for parent, child in groups[inner[:, [0, -1]]].tolist():
        earlier.setdefault(child, set()).add(parent)
    steps = [0] * size
    for group in TopologicalSorter(earlier).static_order():
        steps[group] = max((steps[parent] + 1 for parent in earlier.get(group, ())), default=0)
    return np.array(steps)[groups[:count]]


def _without_forced_moves(walk: Walk) -> Walk:
    """The same game, in which a player with one legal action waits, and is told nothing.

    By perfect recall, its next choice's set tells it all that it would have learned here.
    """
    forced = {number for number, actions in enumerate(walk.legal) if len(actions) == 1}
    choices = copy(walk)
    choices.sets, choices.edges, choices.before = [], [], []
    for sets in walk.sets:
        choices.sets.append([NOBODY if number in forced else number for number in sets])
    for node, *actions, outcome, child in walk.edges:
        pairs = zip(choices.sets[node], actions, strict=True)
        chosen = [0 if number == NOBODY else action for number, action in pairs]
        choices.edges.append((node, *chosen, outcome, child))
    for seat, last, action in walk.before:  # a set is numbered after the one before it
        choices.before.append(choices.before[last] if last in forced else (seat, last, action))
    return choices


def _order_of_sets(walk: Walk) -> dict[int, int]:
    """Each set's place in an order that every history keeps, or a ``CycleError``."""
    graph: TopologicalSorter[tuple[str, int]] = TopologicalSorter()
    parents = {child: node for node, *_, child in walk.edges}
    for node, sets in enumerate(walk.sets):
        earlier = [("node", parents[node])] if node in parents else []
        own = [("set", number) for number in sets if number != NOBODY]
        for vertex in own:
            graph.add(vertex, *earlier)
        graph.add(("node", node), *earlier, *own)
    ordered = [number for kind, number in graph.static_order() if kind == "set"]
    return {number: place for place, number in enumerate(ordered)}


def _in_turns(walk: Walk, order: dict[int, int]) -> Walk:
    """The same game, in which players who move at once take hidden turns in their sets' order."""
    seats = range(len(walk.labels))
    turns = copy(walk)
    turns.sets, turns.edges = list(walk.sets), list(walk.edges)
    turns.odds, turns.returns = list(walk.odds), list(walk.returns)
    between: dict[tuple[int, ...], int] = {}

    def alone(mover: int, codes: list[int], idle: int) -> list[int]:
        return [codes[seat] if seat == mover else idle for seat in seats]

    for edge, (node, *actions, outcome, child) in enumerate(walk.edges):
        sets = walk.sets[node]
        acting = [seat for seat in seats if sets[seat] != NOBODY]
        if len(acting) < 2:
            continue
        *early, last = sorted(acting, key=lambda seat: order[sets[seat]])
        for seat in early:
            turns.sets[node] = alone(seat, sets, NOBODY)
            move = (node, *alone(seat, actions, 0), outcome)
            if move not in between:
                between[move] = len(turns.sets)
                turns.sets.append(sets)
                turns.edges.append((*move, between[move]))
                turns.odds.append(1.0)
                turns.returns.append([0.0] * len(seats))
            node = between[move]
        turns.sets[node] = alone(last, sets, NOBODY)
        turns.edges[edge] = (node, *alone(last, actions, 0), outcome, child)
    return turns
