"""What the suite's markets of several moves share: their arguments, ties and rewards."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypedDict

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.views import Move
from ppenvs.engine.stages import StagedGame, Stages
from ppenvs.engine.stages.functions import PayFunction
from ppenvs.games.setting import Setting

Trade = Callable[[Move], tuple[Sequence[Array], Sequence[Array]]]
"""From a move to the worth ``[n]`` of what each seat gets in it, and what each pays for that."""


class MarketOptions(TypedDict, total=False):
    """The arguments of ``Setting`` that every market of several moves takes."""

    objective: str
    correlation: float
    strength: Sequence[float]
    noise: float


def build(
    setting: Setting,
    protocol: Stages,
    trade: Trade,
    roles: str | Sequence[str],
    profits: tuple[float, float],
    margin: float,
    surplus: PayFunction | None = None,
) -> StagedGame:
    """The game that pays each player the worth of what it gets, less its payment.

    Args:
        setting: The shared arguments.
        protocol: The protocol. Chance treats its possible outcomes alike.
        trade: The worths and the payments.
        roles: What the agents are called, for all or for each.
        profits: The least and the greatest total profit that any player can make.
        margin: The most by which one of two players' profit can exceed the other's.
        surplus: What each seat's trade adds for everyone, if that is not just its worth.

    Returns:
        The game.
    """
    relative = setting.objective == "relative"
    measures = {"profit": _profits, "payment": _payments, "surplus": _surpluses}
    accounts: dict[str, PayFunction] = {
        name: partial(measure, trade) for name, measure in measures.items()
    }
    accounts["surplus"] = surplus or accounts["surplus"]
    return StagedGame(
        protocol,
        setting.state_prior(np.arange(1)),
        accounts["profit"],
        objective=setting.objective,
        noise=setting.noise,
        roles=setting.each("roles", roles),
        reward_range=(-margin, margin) if relative else profits,
        zero_sum=False,
        accounts=accounts,
    )


def _profits(trade: Trade, move: Move) -> list[Array]:
    worths, payments = trade(move)
    return [worth - payment for worth, payment in zip(worths, payments, strict=True)]


def _payments(trade: Trade, move: Move) -> Sequence[Array]:
    _, payments = trade(move)
    return payments


def _surpluses(trade: Trade, move: Move) -> Sequence[Array]:
    worths, _ = trade(move)
    return worths


def common_size(name: str, sizes: Sequence[int]) -> int:
    """The one size that all players have, or a ``ValueError`` naming the argument."""
    if len(set(sizes)) > 1:
        raise ValueError(f"{name} must be the same for every player of this game, not {sizes}")
    return sizes[0]


def best_seats(scores: Sequence[Array]) -> Array:
    """The seats with the highest score, as a mask ``[n, P]``, from each seat's score ``[n]``."""
    table = np.array(scores)
    return (table == table.max(axis=0)).T


def second_highest(scores: Sequence[Array]) -> Array:
    """The second highest ``[n]`` of each seat's score ``[n]``, which in a tie is the highest."""
    highest, second = np.maximum(scores[0], scores[1]), np.minimum(scores[0], scores[1])
    for score in scores[2:]:
        second = np.maximum(second, np.minimum(highest, score))
        highest = np.maximum(highest, score)
    return second
