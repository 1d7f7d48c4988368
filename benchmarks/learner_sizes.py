"""Times the default learner on one game at many sizes, for docs/results/learner.md.

    python benchmarks/learner_sizes.py --save sizes.csv

It uses the public interface alone, so the same command measures another checkout on the same logs.
"""

import argparse
import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from fresh import FLOOR
from fresh_games.building import from_formula, relative
from markdown import print_table
from scaling_learner import tug
from threadpoolctl import threadpool_limits

import ppenvs
import pplearn

SIZES = (8, 12, 16, 20, 24, 28, 32, 40, 48, 64, 96)
LOGS = (  # the players, the noise as a share of the reward range either way, and the rows
    ("uniform", 0.25, 1_000),
    ("narrow", 0.1, 10_000),
    ("uniform", 0.0, 100_000),
    ("near-equilibrium", 0.25, 1_000_000),
)
HABIT_STEPS = 7  # a narrow habit is as wide as two of so many steps, whatever the size


def built_in(name, levels, **arguments):
    return ppenvs.make_game(name, types=levels, actions=levels, **arguments)


def of_formula(payoff, levels):
    return from_formula(payoff, levels, levels)


def cournot(cost, own, rival):
    """The profit of a quantity, at a price that falls with the total until it is 0."""
    return own * (np.maximum(1.2 - own - rival, 0) - 0.4 * cost)


def smooth_field(levels, length=0.7, waves=200):
    """A payoff drawn from a Gaussian process, as a product of the types' and the actions' waves."""
    rng, grid = np.random.default_rng(1), np.linspace(0, 1, levels)
    x, y, a, b = np.exp(1j * grid[:, None] * rng.normal(size=(4, 1, waves)) / length)
    types = x[:, None] * y * np.exp(2j * np.pi * rng.random(waves))
    actions = a[:, None] * b
    table = np.tensordot(types.view(float), actions.view(float), (2, 2))
    prior = np.full((1, levels, levels), levels**-2.0)
    return ppenvs.Game.from_tables(prior, table[None], types=[grid] * 2, actions=[grid] * 2)


GAMES = {
    "all-pay auction": partial(built_in, "all_pay", objective="relative"),
    "Cournot": partial(of_formula, relative(cournot)),
    "random table": partial(built_in, "random", seed=7),
    "final offer": partial(built_in, "final_offer"),
    "smooth field": smooth_field,
    "smooth contest": partial(of_formula, tug),
}


def behaviors(solution, levels):
    """The players of each kind of log."""
    steps = np.linspace(0, HABIT_STEPS, levels)
    distance = np.abs(steps - np.linspace(1, HABIT_STEPS - 2, levels)[:, None])
    habit = np.exp(-(distance**2) / 2) * (distance < 2)
    return {
        "uniform": None,
        "narrow": [habit[None] / habit.sum(axis=1, keepdims=True)] * 2,
        "near-equilibrium": [0.85 * policy.table + 0.15 / levels for policy in solution.policies],
    }


def measure(name, levels):
    """For each log of one game, the CPU seconds and the exploitability as a share of the range."""
    game = GAMES[name](levels)
    span, table = float(np.ptp(game.reward_range)), game.reward_table()
    solution = pplearn.solve(game, tolerance=FLOOR * span)
    players = behaviors(solution, levels)
    grids = {"types": game.type_values, "actions": game.action_values}
    for log, noise, rows in LOGS:
        noisy = ppenvs.Game.from_tables(game.prior, table, noise=noise * span, **grids)
        data = ppenvs.generate(noisy, episodes=rows, behavior=players[log])
        start = time.process_time()
        result = pplearn.fit(data)
        fitted = time.process_time()
        _ = result.certificate
        certified = time.process_time()
        answers = np.einsum("cxy,cxa->xya", game.prior, result.policy.table)
        worst_case = np.einsum("xya,xyab->yb", answers, table[0]).min(axis=1).sum()
        yield {
            "game": name,
            "rows": rows,
            "levels": levels,
            "fit": fitted - start,
            "certified": certified - start,
            "exploitability": max((solution.value - worst_case) / span, FLOOR),
        }


def summarise(cases):
    """Print geometric means by size, and how much slower a game is than its quickest larger one."""
    seconds = np.log(cases.pivot(index=["game", "rows"], columns="levels", values="fit"))
    means = np.log(cases.set_index("levels")[["fit", "certified", "exploitability"]])
    rows = {
        **{game: seconds.loc[game].mean() for game in cases["game"].unique()},
        "all": means["fit"].groupby("levels").mean(),
        "all, with the certificate": means["certified"].groupby("levels").mean(),
    }
    print_table(
        {"Seconds": name} | {str(size): f"{np.exp(mean):.2f}" for size, mean in row.items()}
        for name, row in rows.items()
    )
    exploitability = np.exp(means["exploitability"].groupby("levels").mean())
    print("Exploitability:", exploitability.round(5).to_dict())
    times = np.exp(seconds)
    quickest_larger = times.iloc[:, ::-1].cummin(axis=1).iloc[:, ::-1]
    ratios, excess = (times / quickest_larger).max(axis=1), (times - quickest_larger).max(axis=1)
    print(f"Over a larger game's time: median {ratios.median():.2f}×, at most {ratios.max():.2f}×")
    print(f"In seconds: median {excess.median():.2f}, at most {excess.max():.2f}")


def main():
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--save", help="a CSV file for every log's figures")
    arguments = parser.parse_args()
    list(measure("smooth field", 4))  # so that no timing includes an import
    sweep = product(GAMES, arguments.sizes)
    cases = pd.DataFrame(case for name, levels in sweep for case in measure(name, levels))
    if arguments.save:
        cases.to_csv(arguments.save, index=False)
    summarise(cases)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
