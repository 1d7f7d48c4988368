"""Whether a log's players already play as well as the log can show.

At an equilibrium, all the actions that a player takes after one history earn the same. Any
difference between them in a fitted game is then that game's error, and to act on it does harm.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sequences import TreeDecisions
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import TreeModel

DEVIATIONS = 4.0
"""A gain this far above what errors alone give is real. They are judged from only a few worlds."""
NEGLIGIBLE = 1e-3
"""Of a reward's deviation. An expert that came from a solver may lose this much."""
COMMON = 0.25
"""Of the favourite action's frequency. Among such actions, small gains stand out from errors."""
SHARPENING = 4
"""The power that takes a seat's frequencies most of the way to its favourite actions."""


def _resampled(log: TreeLog, rng: np.random.Generator) -> list[Array]:
    """Each seat's policy, as another log of the same play might show it."""
    pairs = zip(log.tree.decisions, log.choices, strict=True)
    return [own.policy(rng.gamma(counts)) for own, counts in pairs]


def _gains(within: Sequence[TreeDecisions], tables: Sequence[Array], q: Sequence[Array]) -> Array:
    """The seats' gains ``[3]``: by their best actions, their favourites and best common ones."""
    gains = np.zeros(3)
    for own, table, values in zip(within, tables, q, strict=True):
        logged = own.policy(table)
        earned = own.value(values, logged)[0]
        gains[0] += own.best_value(values)[0] - earned
        gains[1] += own.value(values, own.policy(logged**SHARPENING))[0] - earned
        common = own.restricted(logged >= COMMON * logged.max(axis=-1, keepdims=True))
        gains[2] += common.best_value(values)[0] - common.value(values, common.policy(logged))[0]
    return gains


def sure_gain(model: TreeModel, rng: np.random.Generator) -> float:
    """Find what the seats would gain in all by shifting among the actions that they took.

    Args:
        model: The fitted game.
        rng: The source of randomness.

    Returns:
        The gain, or 0 if it is no more than the model's errors would feign.
    """
    log = model.log
    seats, clones = range(log.spec.players), list(log.clones)
    expected = [model.expected.q(seat, clones) for seat in seats]
    within = []
    for seat, q in zip(seats, expected, strict=True):
        own, logged = log.tree.decisions[seat], log.choices[seat] > 0
        # After a history that was never logged there is no choice to judge.
        best = own.best_action_values(q).argmax(axis=-1, keepdims=True)
        only_best = np.arange(own.shape[-1]) == best
        visited = logged.any(axis=-1, keepdims=True)
        within.append(own.restricted(np.where(visited, logged, only_best)))

    feigned = []
    for world in model.worlds:
        rivals = _resampled(log, rng)
        errors = [world.q(seat, rivals) - q for seat, q in zip(seats, expected, strict=True)]
        feigned.append(_gains(within, clones, errors))
    by_chance = np.mean(feigned, axis=0) + DEVIATIONS * np.std(feigned, axis=0, ddof=1)
    gains = _gains(within, clones, expected)
    real = gains > np.maximum(by_chance, 0) + NEGLIGIBLE * log.reward_unit
    return float(gains.max()) if real.any() else 0.0
