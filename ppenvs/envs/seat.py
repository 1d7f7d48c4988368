"""What the single-seat and the vector environment share: one learning seat, among fixed rivals."""

import numpy as np

from ppenvs.core.sampling import Bits
from ppenvs.data.streams import stream_id
from ppenvs.engine import Game
from ppenvs.policies import ActionSampler, Policy, as_policy, as_profile
from ppenvs.policies.seating import is_policy


def rival_policies(game: Game, player: int, opponent: object) -> dict[int, Policy]:
    """The seats other than ``player``, each with its policy.

    ``opponent`` is one policy for every rival, where None is uniform, or a list with one for each.
    """
    own_seat = game.spec.seat(player)
    seats = [seat for seat in range(game.players) if seat != own_seat]
    if isinstance(opponent, list | tuple) and all(map(is_policy, opponent)):
        policies = as_profile(game, opponent, seats)
    else:
        policies = [as_policy(game, opponent, seat, opponent=True) for seat in seats]
    return dict(zip(seats, policies, strict=True))


def rival_samplers(game: Game, player: int, opponent: object) -> dict[int, ActionSampler]:
    """``rival_policies`` in a game of one move, as samplers of their actions."""
    policies = rival_policies(game, player, opponent)
    return {seat: ActionSampler(policy) for seat, policy in policies.items()}


def may_change(policy: Policy) -> bool:
    """Whether it is a function, which may change its mind as in self-play, so is asked when due."""
    return policy.kind == "function"


def generator_stream(generator: np.random.Generator) -> tuple[Bits, int]:
    """The bits to draw from a user's generator, and an id that generators in one state share."""
    bits = generator.bit_generator
    if not isinstance(bits, np.random.PCG64):  # others may fill only half of each 64-bit word
        bits = np.random.PCG64(generator.integers(2**63, size=2))
    return bits, stream_id("state", bits.state["state"])
