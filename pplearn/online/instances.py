"""Ready-made classes to compare learners on, each with the truths that its runs rotate through."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, choice, require_memory, whole_number
from ppenvs.engine import Game
from ppenvs.episodic import EpisodicEnv, Mdp, campaign, negotiation
from ppenvs.episodic.schedules import SCHEDULES, ScheduleLike
from pplearn.online.mdps.hybrid import hybrid_mdp
from pplearn.online.mdps.stochastic import stochastic_mdp
from pplearn.online.problems.bandits import bandit
from pplearn.online.problems.base import Problem, Truth
from pplearn.online.problems.games import one_shot
from pplearn.solvers.hedge import softmax

INSTANCES = ("three_arm", "auction", "campaign", "negotiation")


class Instance(NamedTuple):
    """A problem to simulate. Unpacked, it gives the first two arguments of ``compare``.

    Attributes:
        problem: The model class.
        truths: What holds in each run, in turn.
    """

    problem: Problem
    truths: Sequence[Truth]


def _discrete_normal(points: Array, mean: Array | float, deviation: float) -> Array:
    return softmax(-0.5 * ((points - mean) / deviation) ** 2)


def three_arm(rounds: int = 2000) -> Instance:
    """Build a bandit that separates Dig-DEC from optimistic E2D, as Theorem 14 does.

    The first two arms are too close to tell apart in time. The third has the same low mean in both
    models, but its spread gives the model away.

    Args:
        rounds: The horizon T. The first two arms pay 1 with probabilities ½ ± 1 / (4 √T).

    Returns:
        The bandit, with its two models as the truths.
    """
    edge = 1 / (4 * np.sqrt(whole_number("rounds", rounds)))
    rewards = [0, 0.1, 0.2, 1]
    better = [0.5 - edge, 0, 0, 0.5 + edge]
    worse = [0.5 + edge, 0, 0, 0.5 - edge]
    constant = [0.0, 1, 0, 0]
    varying = [0.5, 0, 0.5, 0]
    likelihood = [[better, worse, constant], [worse, better, varying]]
    return Instance(bandit(likelihood, rewards), (0, 1))


def auction(rivals: Iterable[tuple[float, float]] | None = None, bids: int = 10) -> Instance:
    """Build a first-price auction for an item worth 1, as a bandit.

    The bidder wins ties, and sees only whether it won.

    Args:
        rivals: For each model, the mean and the deviation of the rival's bid, which is bell-shaped
            over the grid. By default the means are 0.1 to 0.6, and the deviations 0.1 and 0.2.
        bids: The number of evenly spaced bids, from 0 to just under 1.

    Returns:
        The bandit, with its models as the truths.
    """
    grid = np.arange(whole_number("bids", bids)) / bids
    if rivals is None:
        rivals = product(np.arange(1, 7) / 10, (0.1, 0.2))
    rival_bids = np.array([_discrete_normal(grid, mean, spread) for mean, spread in rivals])
    wins = np.minimum(rival_bids.cumsum(axis=-1), 1)
    likelihood = np.stack([1 - wins, wins], axis=-1)
    rewards = np.outer(1 - grid, [0, 1])
    return Instance(bandit(likelihood, rewards), range(len(wins)))


def episodic(
    rules: Sequence[Mdp], schedule: ScheduleLike = "stochastic", rounds: int = 2000
) -> Instance:
    """Build a class of MDPs: stochastic under the stochastic schedule, and otherwise hybrid.

    Args:
        rules: The models.
        schedule: Where each episode's weights come from, as in ``EpisodicEnv``.
        rounds: The horizon, which places the adversarial schedule's switch.

    Returns:
        The class, with an environment for each model as the truths.

    Raises:
        ValueError: If the schedule is unknown, or the rules do not make a class.
    """
    if isinstance(schedule, str) and choice("schedule", schedule, SCHEDULES) == "stochastic":
        problem: Problem = stochastic_mdp(rules)
    else:
        problem = hybrid_mdp(rules)
    return Instance(problem, [EpisodicEnv(mdp, schedule, rounds) for mdp in rules])


def _campaigns(stochastic: bool) -> list[Mdp]:
    """A hybrid class has an infoset for each model and policy, so it takes fewer models."""
    if stochastic:
        pairs = product((0.1, 0.3, 0.5, 0.7), (0.4, 0.6, 0.8, 0.95))
        win_rates = [(low, high) for low, high in pairs if low < high]
    else:
        win_rates = [(0.2, 0.9), (0.5, 0.6), (0.7, 0.9), (0.1, 0.4)]
    return [campaign(pair) for pair in win_rates]


def _negotiations(stochastic: bool) -> list[Mdp]:
    sellers = list(product((0.15, 0.4, 0.7), (0.3, 0.9), (0.05, 0.4)))
    if not stochastic:
        sellers = sellers[::3]
    return [negotiation(accept, concede, walk) for accept, concede, walk in sellers]


def named(name: str, schedule: str = "stochastic", rounds: int = 2000) -> Instance:
    """Build one of ``INSTANCES``.

    Args:
        name: Which one.
        schedule: The name of a reward schedule. Only the campaign and the negotiation have any but
            the stochastic one.
        rounds: The horizon.

    Returns:
        The instance.

    Raises:
        ValueError: If a name is unknown, or the instance has no such schedule.
    """
    stochastic = choice("schedule", schedule, SCHEDULES) == "stochastic"
    name = choice("instance", name, INSTANCES)
    if name == "campaign":
        return episodic(_campaigns(stochastic), schedule, rounds)
    if name == "negotiation":
        return episodic(_negotiations(stochastic), schedule, rounds)
    if not stochastic:
        raise ValueError(
            f"{name} has only stochastic rewards; campaign and negotiation have other schedules"
        )
    return three_arm(rounds) if name == "three_arm" else auction()


def linear_rival(game: Game, seat: int, first: float, last: float, deviation: float) -> Array:
    """Build a policy whose action is bell-shaped around a line in its type.

    Args:
        game: A one-shot game.
        seat: The rival's seat.
        first: The line at the first type, from 0 for the first action to 1 for the last.
        last: The line at the last type, on the same scale.
        deviation: The bell's standard deviation, on the same scale.

    Returns:
        ``[contexts, types, actions]``: each action's chance, which is the same in every context.

    Raises:
        TooLargeError: If a class of such tables would not fit in memory.
    """
    shape = game.spec.policy_shape(seat)
    _, types, actions = shape
    size = 200.0 * prod(shape)  # a dozen float64 tables, each with its sampler's copy
    require_memory(size, "a class of rivals for this game", "use fewer contexts")
    means = np.linspace(first, last, types)[:, None]
    chances = _discrete_normal(np.linspace(0, 1, actions), means, deviation)
    return np.broadcast_to(chances, shape)


def linear_rivals(game: Game, player: int = 0) -> Instance:
    """Build a class of twelve rivals whose action is a noisy line in their type.

    Args:
        game: Any one-shot game. All other seats follow the same line.
        player: The learner's seat.

    Returns:
        The class, with its models as the truths.
    """
    player = game.spec.seat(player)
    seats = [seat for seat in range(game.players) if seat != player]
    rivals = []
    for first, last in product((0.0, 0.25, 0.5), (0.25, 0.5, 0.75, 1.0)):
        rivals.append([linear_rival(game, seat, first, last, deviation=0.1) for seat in seats])
    return Instance(one_shot(game, rivals, player), range(len(rivals)))
