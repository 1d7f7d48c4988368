"""Ready-made classes to compare learners on, each with the truths that its runs rotate through."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ppenvs.core.checks import Array, choice, require_memory, whole_number
from ppenvs.engine import Game
from ppenvs.episodic import EpisodicEnv, Mdp, campaign, negotiation
from ppenvs.episodic.schedules import SCHEDULES
from pplearn.online.bandits import bandit
from pplearn.online.games import one_shot
from pplearn.online.mdps import hybrid_mdp, stochastic_mdp
from pplearn.online.problem import Problem
from pplearn.solvers.hedge import softmax

INSTANCES = ("three_arm", "auction", "campaign", "negotiation")


class Instance(NamedTuple):
    problem: Problem
    truths: Sequence[Any]


def _bell(points: Array, mean: Any, deviation: float) -> Array:
    return softmax(-0.5 * ((points - mean) / deviation) ** 2)


def three_arm(rounds: int = 2000) -> Instance:
    """Two arms are too close to tell apart in time. A third pays little, but its spread gives the model away."""
    edge = 1 / (4 * np.sqrt(whole_number("rounds", rounds)))
    better, worse = [0.5 - edge, 0, 0, 0.5 + edge], [0.5 + edge, 0, 0, 0.5 - edge]
    return Instance(
        bandit(
            [[better, worse, [0, 1, 0, 0]], [worse, better, [0.5, 0, 0.5, 0]]], [0, 0.1, 0.2, 1]
        ),
        (0, 1),
    )


def auction(rivals: Any = None, bids: int = 10) -> Instance:
    """A first-price auction for an item worth 1, in which the bidder sees only whether it won, and wins ties.

    The rival's bid is bell-shaped over the grid. ``rivals`` lists its possible (mean, deviation).
    """
    grid = np.arange(whole_number("bids", bids)) / bids
    rivals = product(np.arange(1, 7) / 10, (0.1, 0.2)) if rivals is None else rivals
    wins = np.minimum([_bell(grid, *rival).cumsum() for rival in rivals], 1)
    return Instance(
        bandit(np.stack([1 - wins, wins], axis=2), np.outer(1 - grid, [0, 1])), range(len(wins))
    )


def episodic(rules: Sequence[Mdp], schedule: Any = "stochastic", rounds: int = 2000) -> Instance:
    """A stochastic MDP under the stochastic schedule, and a hybrid one under any other."""
    stochastic = (
        isinstance(schedule, str) and choice("schedule", schedule, SCHEDULES) == "stochastic"
    )
    problem = stochastic_mdp(rules) if stochastic else hybrid_mdp(rules)
    return Instance(problem, [EpisodicEnv(mdp, schedule, rounds) for mdp in rules])


def named(name: str, schedule: str = "stochastic", rounds: int = 2000) -> Instance:
    """One of ``INSTANCES``. Only the campaign and the negotiation have schedules."""
    stochastic = choice("schedule", schedule, SCHEDULES) == "stochastic"
    if choice("instance", name, INSTANCES) == "campaign":
        rates = [
            pair
            for pair in product((0.1, 0.3, 0.5, 0.7), (0.4, 0.6, 0.8, 0.95))
            if pair[0] < pair[1]
        ]
        rates = rates if stochastic else [(0.2, 0.9), (0.5, 0.6), (0.7, 0.9), (0.1, 0.4)]
        return episodic([campaign(pair) for pair in rates], schedule, rounds)
    if name == "negotiation":
        sellers = list(product((0.15, 0.4, 0.7), (0.3, 0.9), (0.05, 0.4)))
        return episodic(
            [negotiation(*seller) for seller in sellers[:: 1 if stochastic else 3]],
            schedule,
            rounds,
        )
    if not stochastic:
        raise ValueError(
            f"{name} has only stochastic rewards; campaign and negotiation have other schedules"
        )
    return three_arm(rounds) if name == "three_arm" else auction()


def linear_rival(game: Game, seat: int, first: float, last: float, deviation: float) -> Array:
    """A policy whose action is bell-shaped around a line, from ``first`` at the first type to ``last`` at the
    last. All three are shares of the list of actions."""
    shape = game.spec.policy_shape(seat)
    require_memory(
        200.0 * np.prod(shape, dtype=float), "a class of rivals for this game", "use fewer contexts"
    )
    means = np.linspace(first, last, shape[1])[:, None]
    return np.broadcast_to(_bell(np.linspace(0, 1, shape[2]), means, deviation), shape)


def linear_rivals(game: Game, player: int = 0) -> Instance:
    """Any one-shot game, against one of twelve rivals whose action is a noisy line in their type."""
    seats = [seat for seat in range(game.players) if seat != game.spec.seat(player)]
    lines = product((0.0, 0.25, 0.5), (0.25, 0.5, 0.75, 1.0))
    rivals = [[linear_rival(game, seat, *line, 0.1) for seat in seats] for line in lines]
    return Instance(one_shot(game, rivals, player), range(len(rivals)))
