"""The cases of ``scaling.py`` for building, solving and scoring games."""

from functools import partial

import numpy as np
import scipy.optimize  # noqa: F401 (a small game may not need it, and imports are not to be timed)
from scaling import Case

import ppenvs
import pplearn

LEVELS = (4, 16, 50)
"""Types and actions. The last gives a player ten times the usual number of choices."""
MARKET_LEVELS = (2, 5, 8)
"""Likewise in a tree, whose leaves grow as about the sixth power of this."""
DUEL = {"objective": "relative", "correlation": 0.35, "strength": (0.5, -1)}


def square(name, levels, **arguments):
    return ppenvs.make_game(name, types=levels, actions=levels, **arguments)


def from_tables(levels):
    rng = np.random.default_rng(levels)
    reward = rng.normal(size=(1, levels, levels, levels, levels))
    return lambda: ppenvs.Game.from_tables(np.full((1, levels, levels), levels**-2.0), reward)


def from_function(levels):
    def cournot(context, costs, outputs):
        price = np.maximum(2 - outputs[0] - outputs[1], 0)
        return [output * (price - cost) for cost, output in zip(costs, outputs, strict=True)]

    grids = [np.linspace(0, 1, levels)] * 2
    return lambda: ppenvs.Game.from_function(cournot, types=grids, actions=grids)


def from_functions(levels):
    def pay(move):
        share = (1 + np.sign(move.actions[0] - move.actions[1])) / 2
        seats = zip((share, 1 - share), move.at.types, move.actions, strict=True)
        return [won * (value - bid) for won, value, bid in seats]

    def move(at, actions, outcome):
        return {}, {"top": np.maximum(*actions)}, False

    grids = [range(levels)] * 2
    sizes = {"types": grids, "actions": grids, "steps": 2, "signals": {"top": levels}}
    return lambda: ppenvs.StagedGame.from_functions(move=move, pay=pay, **sizes)


def scores(game):
    opponents = None if game.zero_sum else "uniform"
    return pplearn.evaluate(game, None, opponents=opponents).to_dict()


def regrets(game):
    return pplearn.nash_conv(game, [None] * game.players)


def response(game):
    return pplearn.best_response(game, None)


def coefficients(game):
    found = pplearn.coverage(game)
    return found.prescriptive, found.full_information, found.integrated


def by_levels(call, verb, name, sizes=LEVELS, **arguments):
    """A case in which ``verb`` gets a new game with more and more types and actions."""

    def prepare(levels):
        return partial(verb, square(name, levels, **arguments))

    return Case(call, "types and actions", sizes, prepare)


def by_count(call, verb, name, counted, sizes, **arguments):
    """The same, in which the argument ``counted`` grows."""

    def prepare(count):
        return partial(verb, ppenvs.make_game(name, **{counted: count}, **arguments))

    return Case(call, counted, sizes, prepare)


def sampled_contexts(count):
    game = ppenvs.make_game("all_pay", features=6, objective="relative")
    return lambda: pplearn.evaluate(game, None, contexts=count).to_dict()


def building(levels):
    return partial(square, "all_pay", levels, **DUEL)


solve = pplearn.solve
PLAYERS = (2, 4, 24)

CASES = [
    Case("`make_game`", "types and actions", LEVELS, building),
    Case("`Game.from_tables`", "types and actions", LEVELS, from_tables),
    Case("`Game.from_function`", "types and actions", LEVELS, from_function),
    Case("`StagedGame.from_functions`", "types and actions", MARKET_LEVELS, from_functions),
    by_levels("`solve`, a zero-sum auction", solve, "all_pay", **DUEL),
    by_levels("`solve`, a zero-sum random table", solve, "random", seed=17),
    by_levels("`solve`, a general-sum auction", solve, "all_pay", strength=(0.5, -1)),
    by_levels("`solve`, bids of two parts", solve, "multi_unit"),
    by_levels("`solve`, three players' random tables", solve, "random", (2, 4, 6), players=3),
    by_count("`solve`, zero-sum", solve, "procurement", "contexts", (2, 30, 300), **DUEL),
    by_count("`solve`, general-sum", solve, "procurement", "contexts", (2, 30, 300)),
    by_count("`solve`, equal bidders", solve, "first_price", "players", PLAYERS, reserve=0.1),
    by_count("`solve`, continuous", solve, "all_pay", "players", PLAYERS, continuous=True),
    by_levels("`solve`, a zero-sum tree", solve, "best_and_final", MARKET_LEVELS, **DUEL),
    by_levels("`solve`, a general-sum tree", solve, "bargaining", MARKET_LEVELS, discount=0.85),
    by_levels("`evaluate`, zero-sum", scores, "all_pay", **DUEL),
    by_count("`evaluate`, general-sum", scores, "second_price", "players", PLAYERS),
    Case("`evaluate`, feature contexts", "sampled contexts", (16, 256, 2560), sampled_contexts),
    by_count("`evaluate`, continuous", scores, "first_price", "players", PLAYERS, continuous=True),
    by_levels("`evaluate`, a tree", scores, "sequential_auction", MARKET_LEVELS, **DUEL),
    by_levels("`nash_conv`", regrets, "common_value", players=3),
    by_levels("`nash_conv`, a tree", regrets, "bargaining", MARKET_LEVELS),
    by_levels("`best_response`", response, "final_offer"),
    by_levels("`best_response`, a tree", response, "best_and_final", MARKET_LEVELS),
    by_levels("`coverage`, an auction", coefficients, "all_pay", **DUEL),
    by_levels("`coverage`, a random table", coefficients, "random", seed=17),
]
