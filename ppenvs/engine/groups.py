"""Which seats of a game are interchangeable."""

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
