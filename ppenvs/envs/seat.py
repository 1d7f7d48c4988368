"""What the single-seat and the vector environment share: one learning seat, and rivals with policies."""

from typing import Any

import numpy as np

from ppenvs.engine import Game
from ppenvs.policies import ActionSampler, Policy, as_policy, as_profile


def rival_samplers(game: Game, player: int, opponent: Any) -> dict[int, ActionSampler]:
    """``opponent`` is one policy for every rival (None is uniform), or a list with one for each."""
    seats = [seat for seat in range(game.players) if seat != game.spec.seat(player)]
    if isinstance(opponent, list | tuple) and all(_is_policy(item) for item in opponent):
        policies = as_profile(game, opponent, seats)
    else:
        policies = [as_policy(game, opponent, seat) for seat in seats]
    return {seat: ActionSampler(policy) for seat, policy in zip(seats, policies, strict=True)}


def _is_policy(item: Any) -> bool:
    """Tells a list of policies from one policy written as nested lists."""
    return item is None or isinstance(item, Policy) or callable(item) or np.ndim(item) == 3
