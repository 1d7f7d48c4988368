"""How large a game tree is, found without building it."""

from math import prod

import numpy as np

from ppenvs.core.checks import require_memory
from ppenvs.core.sampling import Categorical, stream
from ppenvs.engine.stages.branching import SMALLER, draw, turn_counts
from ppenvs.engine.stages.rules import StageRules, row_sums, spread

WALKERS = 2048
"""Random paths through the tree. They bring the estimate within about a tenth."""
BYTES_PER_LEAF = 60
"""For a leaf's place in the tree, its probability, and the work of building both."""
BYTES_PER_SEAT = 30
"""More for each seat: its action, sequence and reward at the leaf, and its payoff's entry."""
BYTES_PER_FIELD = 2
"""More for each field of the state."""
LARGEST = 1e150
"""The estimate stops at this count, so that one more step cannot overflow."""


def estimate_size(rules: StageRules) -> tuple[float, float]:
    """Estimate a tree's size from random paths (Knuth, 1975), resampled at each step.

    Args:
        rules: The protocol.

    Returns:
        The numbers of leaves, and of moves in all.
    """
    bits = stream(0)
    sizes = list(map(len, rules.spec.types))
    types = tuple(Categorical(np.ones(size)).draw(bits, WALKERS) for size in sizes)
    alive = spread("dealable", np.asarray(rules.dealable(types), bool), (WALKERS,))
    at = rules.start(types)
    weights = alive * (prod(sizes) / WALKERS)
    leaves = moves = 0.0
    while weights.any() and moves < LARGEST:
        nodes = weights.sum()
        at = at.take(Categorical(weights).draw(bits, WALKERS))
        masks = rules.masks(at)
        actions = tuple(draw(mask, bits) for mask in masks)
        possible = rules.outcomes(at, actions)
        move = rules.apply(at, actions, draw(possible, bits))
        weights = turn_counts(masks) * row_sums(possible) * (nodes / WALKERS)
        moves += weights.sum()
        leaves += weights[move.done].sum()
        weights[move.done] = 0
        at = move.after
    return leaves + weights.sum(), moves


def require_tree(rules: StageRules, moves_so_far: float = 0.0) -> None:
    """Refuse a tree that does not fit in memory, before it is built.

    Args:
        rules: The protocol.
        moves_so_far: A number of moves that the tree is known to reach.

    Raises:
        TooLargeError: It does not fit.
    """
    leaves, moves = estimate_size(rules)
    if moves_so_far > moves:
        leaves, moves = max(leaves, moves_so_far), moves_so_far
    fields = len(rules.sizes.state)
    each = BYTES_PER_LEAF + BYTES_PER_SEAT * rules.players + BYTES_PER_FIELD * fields
    advice = f"{SMALLER}. Its environments and logs work without the tree"
    require_memory(each * moves, f"a game tree of about {leaves:.2g} leaves", advice)
