"""Scores learners on games of kinds that the suite lacks, for docs/results/learner.md.

    python benchmarks/fresh.py unseen --save scores.csv

It uses the public interface alone, so the same command scores another checkout on the same logs.
"""

import argparse
import time
from importlib import import_module
from itertools import product

import numpy as np
import pandas as pd
from gaussian_process import gaussian_process
from threadpoolctl import threadpool_limits

import ppenvs
import pplearn

BASELINES = ["ppa_exact", "plug_in", "cloning"]
METHODS = ["auto", *BASELINES, "gaussian_process"]
LOGS = ("uniform", "near-equilibrium", "narrow")
SIZES = (1_000, 10_000, 100_000)
NOISES = (0.25, 0.1, 0.25, 0.0)  # in turn, as shares of the reward range either way
FLOOR = 1e-4  # of the reward range: smaller exploitabilities count as equal


def behavior(game, log, rng):
    """The players of a log.

    Near equilibrium, they explore 15% of the time. A narrow habit never strays two steps from a
    random line, which may rise or fall with the type.
    """
    if log == "uniform":
        return None
    profile = []
    for policy in pplearn.solve(game).policies:
        _, types, actions = policy.table.shape
        if log == "near-equilibrium":
            # Rounding keeps the log the same whatever the solver's last digits are.
            weights = np.round(0.85 * policy.table + 0.15 / actions, 3)
        else:
            habit = np.linspace(*rng.uniform(0, actions - 1, 2), types)
            distance = np.abs(np.arange(actions) - habit[:, None])
            weights = (np.exp(-(distance**2) / 2) * (distance < 2))[None]
        profile.append(weights / weights.sum(axis=-1, keepdims=True))
    return profile


def cases(games):
    """Each game with each kind and size of log, as a description, the game and the log."""
    for number, (name, log, rows) in enumerate(product(games, LOGS, SIZES)):
        game = games[name]()
        span = float(np.ptp(game.reward_range))
        noise = NOISES[number % len(NOISES)]
        noisy = ppenvs.Game.from_tables(
            game.prior,
            game.reward_table(),
            types=game.type_values,
            actions=game.action_values,
            noise=noise * span,
        )
        players = behavior(game, log, np.random.default_rng(number))
        data = ppenvs.generate(noisy, episodes=rows, behavior=players, seed=number)
        yield {"game": name, "log": log, "rows": rows, "noise": noise}, game, data


def score(game, data, method):
    """One learner's exploitability, and for ``auto`` its intervals, as shares of the range."""
    span = float(np.ptp(game.reward_range))
    start = time.process_time()
    result = pplearn.fit(data, gaussian_process if method == "gaussian_process" else method)
    seconds = time.process_time() - start
    truth = pplearn.evaluate(game, result.policy.table)
    scores = {method: max(truth.exploitability / span, FLOOR)}
    if method == "auto":
        estimate = result.estimate
        least, most = estimate.exploitability
        scores["value_held"] = estimate.low <= truth.worst_case_value <= estimate.high
        scores["exploitability_held"] = least <= truth.exploitability <= most
        scores["width"] = (estimate.high - estimate.low) / span
        scores["seconds"] = seconds
    return scores


def lead(scores, rival):
    """How many times ``auto`` is below a rival's exploitabilities, as a geometric mean."""
    return float(np.exp(np.log(rival / scores["auto"]).mean()))


def summarise(scores):
    """Print the figures of a table that has every method's scores."""
    best = scores[BASELINES].min(axis=1)
    unsafe = scores["auto"] > 1.25 * scores["cloning"] + 0.005
    by_game = scores.groupby("game")[["auto", "gaussian_process"]].mean()
    wins = int((by_game["auto"] < by_game["gaussian_process"]).sum())
    print(f"Lead over the best baseline in each case: {lead(scores, best):.2f}")
    print(f"Lead over the Gaussian process: {lead(scores, scores['gaussian_process']):.2f}")
    print(f"Games with a lower mean than the Gaussian process: {wins} of {len(by_game)}")
    print(f"Logs clearly worse than cloning: {unsafe.sum()} of {len(scores)}")
    for log, group in scores.groupby("log", sort=False):
        print(
            f"{log}: lead {lead(group, best[group.index]):.2f}, "
            f"value held {group['value_held'].mean():.0%}, "
            f"exploitability held {group['exploitability_held'].mean():.0%}, "
            f"median width {group['width'].median():.2%}"
        )


def main():
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "hazards", "unseen"])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--save", help="a CSV file for every log's scores")
    arguments = parser.parse_args()
    table = []
    for case, game, data in cases(import_module(f"fresh_games.{arguments.half}").GAMES):
        for method in arguments.methods:
            case |= score(game, data, method)
        table.append(case)
    scores = pd.DataFrame(table)
    if arguments.save:
        scores.to_csv(arguments.save, index=False)
    if set(arguments.methods) == set(METHODS):
        summarise(scores)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
