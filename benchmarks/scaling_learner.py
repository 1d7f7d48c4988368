"""The cases of ``scaling.py`` for the learners of zero-sum games of one move."""

from functools import partial

import numpy as np
from fresh_games.building import from_formula
from scaling import Case

import ppenvs
import pplearn

LEVELS = (8, 32, 64)  # the largest game has 16 times the usual one's cells
ROWS = (1000, 100_000, 1_000_000)


def tug(x, y, a, b):
    """A payoff that no short formula fits."""
    return np.tanh(3 * (a * (1 + x) - b * (1 + y))) - np.sqrt(a + 0.1) + np.sqrt(b + 0.1)


def auction(levels=32, rows=100_000, **arguments):
    sizes = {"types": levels, "actions": levels, **arguments}
    game = ppenvs.make_game("all_pay", objective="relative", noise=0.2, **sizes)
    return ppenvs.generate(game, episodes=rows)


def smooth_game(levels):
    return ppenvs.generate(from_formula(tug, levels, levels), episodes=100_000)


def random_table(levels):
    game = ppenvs.make_game("random", types=levels, actions=levels, seed=7)
    return ppenvs.generate(game, episodes=100_000)


def fitting(method, make_log):
    return lambda size: partial(pplearn.fit, make_log(size), method)


def asking(attribute, make_log):
    return lambda size: partial(getattr, pplearn.fit(make_log(size)), attribute)


def by_rows(rows):
    return auction(rows=rows)


def by_contexts(contexts):
    return auction(8, contexts=contexts)


def for_profit(rows):
    return ppenvs.generate(ppenvs.make_game("all_pay", types=8, actions=12), episodes=rows)


SIDES = "types and actions"
CASES = [
    Case("`fit`, noisy auction", SIDES, LEVELS, fitting("auto", auction)),
    Case("`fit`, exact smooth game", SIDES, LEVELS, fitting("auto", smooth_game)),
    Case("`fit`, random table", SIDES, LEVELS, fitting("auto", random_table)),
    Case("`fit`, 32×32 auction", "rows", ROWS, fitting("auto", by_rows)),
    Case("`fit`, 8×8 auction", "contexts", (2, 200, 2000), fitting("auto", by_contexts)),
    Case("`result.estimate`", SIDES, LEVELS, asking("estimate", auction)),
    Case("`result.next_behavior`", SIDES, LEVELS, asking("next_behavior", auction)),
    Case("`result.next_behavior`, general-sum", "rows", ROWS, asking("next_behavior", for_profit)),
    *(
        Case(f"`fit` by `{method}`, 32×32 auction", "rows", ROWS, fitting(method, by_rows))
        for method in ("ppa_exact", "ppa_learning", "plug_in", "cloning", "commonest", "greedy")
    ),
]
