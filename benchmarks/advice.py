"""Compares advised logs with uniform ones, for general-sum games and games of several moves.

A tenth of the episodes is uniform, and the rest follows ``next_behavior``. It takes two minutes.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from markdown import print_table
from threadpoolctl import threadpool_limits

import ppenvs
import pplearn

SEEDS = 5
duel = partial(ppenvs.make_game, objective="relative")
GAMES = {
    "procurement 6×10": (ppenvs.make_game("procurement", types=6, actions=10), 4000),
    "common value 5×8": (ppenvs.make_game("common_value", types=5, actions=8, noise=0.1), 8000),
    "third price 3×6": (ppenvs.make_game("third_price", types=3, actions=6), 4000),
    "second price 2×3": (ppenvs.make_game("second_price", types=2, actions=3, noise=0.2), 4000),
    "Dutch clock 4×5": (duel("dutch", types=4, actions=5), 6000),
    "English clock 4×5": (duel("english", types=4, actions=5, noise=0.1), 20_000),
    "best and final 2×4": (duel("best_and_final", types=2, actions=4), 10_000),
}


def certified(game, data):
    """The certified exploitability, or else how far the certified value is below the estimate."""
    result = pplearn.fit(data)
    if game.spec.zero_sum:
        return result.certificate.exploitability_at_most
    return result.estimate.value - result.certificate.value_at_least


def compared(game, episodes, seed):
    """That figure for a uniform log and for an advised one."""
    uniform = ppenvs.generate(game, episodes=episodes, seed=seed)
    with TemporaryDirectory() as folder:
        path = Path(folder, "log")
        first = pplearn.fit(ppenvs.generate(game, path, episodes // 10, seed=seed))
        rest = episodes - episodes // 10
        advised = ppenvs.generate(game, path, rest, first.next_behavior, seed=seed, append=True)
        return certified(game, uniform), certified(game, advised)


def rows():
    """Each game's means over the seeds."""
    for title, (game, episodes) in GAMES.items():
        uniform, advised = np.mean([compared(game, episodes, seed) for seed in range(SEEDS)], 0)
        yield {
            "Game": title,
            "Episodes": f"{episodes:,}",
            "Uniform": uniform,
            "Advised": advised,
            "Gain": f"{uniform / advised:.1f}×",
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        print_table(rows())
