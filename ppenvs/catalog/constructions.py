"""The ways in which the hard suite makes a game, each from a stream of bits and some arguments.

The first paragraph of each docstring goes on the datasets' cards.
"""

from collections.abc import Sequence
from itertools import combinations
from math import prod

import numpy as np

from ppenvs.catalog.base import suite_game
from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array
from ppenvs.core.grids import ProductGrid
from ppenvs.core.sampling import Bits, signed_uniform
from ppenvs.engine import Game

TABLE_STEP = 2.0**-16
"""Mean rewards are whole multiples of this, so that a table is the same on every machine."""


def _rounded(rewards: Array) -> Array:
    return np.rint(rewards / TABLE_STEP) * TABLE_STEP


def _draws(bits: Bits, shape: Sequence[int], axes: Sequence[int]) -> Array:
    """Uniform draws from ±1 that vary along ``axes``, and broadcast to ``shape``."""
    sizes = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    return signed_uniform(bits, prod(sizes)).reshape(sizes)


def _even_prior(states: Sequence[int]) -> Array:
    return np.full(states, 1 / prod(states))


def plain(bits: Bits, game: str, **arguments: object) -> Game:
    """The named game, as `make_game` builds it."""
    return suite_game(game, **arguments)


def shuffled(bits: Bits, game: str, **arguments: object) -> Game:
    """The named game, with each player's types and actions numbered in a random order."""
    ordered = suite_game(game, **arguments)
    orders = [bits.random_raw(size).argsort(kind="stable") for size in ordered.spec.shape]
    prior = ordered.prior[np.ix_(*orders[: ordered.prior.ndim])]
    rewards = ordered.reward_table()[np.ix_(*orders)]
    return Game.from_tables(prior, _rounded(rewards), noise=ordered.noise)


def roughened(bits: Bits, game: str, height: float, **arguments: object) -> Game:
    """The named game, with two side payments from player 1 to player 0. Each was drawn once from
    ±`height` for every pair of actions and type of one player.
    """
    smooth = suite_game(game, **arguments)
    spec, rewards = smooth.spec, smooth.reward_table()
    both_actions = spec.axes.action(0), spec.axes.action(1)
    for seat in (0, 1):
        rewards = rewards + height * _draws(bits, spec.shape, [spec.axes.type(seat), *both_actions])
    return Game.from_tables(
        smooth.prior, _rounded(rewards), types=spec.types, actions=spec.actions, noise=smooth.noise
    )


def pairwise(bits: Bits, players: int, types: int, actions: int, noise: float) -> Game:
    """Every two players have a zero-sum table of their own, drawn from ±1. A player takes one
    action against all its rivals, and earns the mean of its tables.
    """
    axes = Axes(players)
    states = (1, *[types] * players)
    shape = (*states, *[actions] * players)
    rewards = np.zeros((players, *shape))
    for pair in combinations(range(players), 2):
        own_axes = [*map(axes.type, pair), *map(axes.action, pair)]
        payments = _rounded(_draws(bits, shape, own_axes) / (players - 1))
        payee, payer = pair
        rewards[payee] += payments
        rewards[payer] -= payments
    return Game.from_tables(_even_prior(states), rewards, noise=noise)


def blended(bits: Bits, features: int, levels: int, types: int, actions: int, noise: float) -> Game:
    """Each feature has a zero-sum table of its own, drawn from ±1. The reward is the sum of the
    tables, each times its feature, which takes `levels` even steps from −1 to 1.
    """
    contexts = ProductGrid([np.linspace(-1, 1, levels)] * features)
    states = (len(contexts), types, types)
    rewards = np.zeros((*states, actions, actions))
    for feature in contexts.values.T:
        table = signed_uniform(bits, rewards[0].size).reshape(rewards[0].shape)
        rewards += np.multiply.outer(feature, table)
    return Game.from_tables(_even_prior(states), _rounded(rewards), contexts=contexts, noise=noise)
