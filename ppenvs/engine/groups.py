"""What a solver may assume of a game's seats: which are interchangeable, and which truthful."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.engine.game import Game
from ppenvs.engine.survey import same_types, with_equal_grids


def seat_groups(game: Game) -> list[int]:
    """Find which seats may share a policy.

    Args:
        game: The game. Seats that its rules put in a group must also have equal grids and priors.

    Returns:
        For each seat, the first seat that is interchangeable with it.
    """
    if game.spec.symmetric:
        return [0] * game.players
    leaders = list(range(game.players))
    for group in game.rules.groups if game.players > 2 else ():
        first, *rest = sorted(with_equal_grids(game.spec, group))
        for seat in rest:
            if same_types(game.state_prior, first, seat):
                leaders[seat] = first
    return leaders


def undominated_actions(game: Game) -> list[Array] | None:
    """Hold seats with a dominant action to it.

    Otherwise they may settle on any action that earns as much against the bids that are made, and
    that supports equilibria which no textbook has.

    Args:
        game: A game of one move.

    Returns:
        For each seat a mask that broadcasts to ``[C, X, A]``, or None if no seat is held.
    """
    if not game.rules.truthful_seats or game.objective != "profit":
        return None
    masks = [np.ones((1, 1, 1), bool)] * game.players
    for seat in game.rules.truthful_seats:
        types, actions = game.type_values[seat], game.action_values[seat]
        is_own_type = np.isclose(types[:, None], actions)
        masks[seat] = (is_own_type | ~is_own_type.any(axis=1, keepdims=True))[None]
    return masks
