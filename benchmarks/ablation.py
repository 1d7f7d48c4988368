"""Measures each part of the default learner by leaving it out.

It uses the tuning games' logs of 1,000 and 10,000 rows, and takes about six minutes.
"""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from fresh import FLOOR, cases
from fresh_games import hazards, tuning
from markdown import print_table
from threadpoolctl import threadpool_limits

import ppenvs
import pplearn
from pplearn.models import beliefs
from pplearn.models.rewards import accounts, extrapolation
from pplearn.models.zero_sum import posterior
from pplearn.offline import auto


def unchanged(counts, rng):
    return counts


def mean_world(model, contexts):
    worlds = model._tables(contexts, model.worlds)
    return model._given_experts(contexts, worlds).mean(axis=0, keepdims=True)


WITHOUT = {
    "The Gaussian process": patch.object(accounts, "_suffices", lambda *arguments: True),
    "Refuting a formula by the range": patch.object(accounts, "ALLOWED_OVERSHOOT", np.inf),
    "Contests": patch.object(accounts, "find_contests", lambda *arguments: []),
    "Ordering codes": patch.object(accounts, "ordered", unchanged),
    "Symmetry": patch.object(accounts, "symmetrised", unchanged),
    "Corrections to the beliefs": patch.object(beliefs, "_concentration", lambda *counts: np.inf),
    "Competent players": patch.object(posterior, "ENSEMBLE_CELLS", 0),
    "A rival who knows the game": patch.object(posterior.TabledModel, "_worlds", mean_world),
    "The penalty on untried actions": patch.multiple(extrapolation, MOST_PENALTY=0, NOVELTY=0),
    "Mixing with the logged policy": patch.object(auto, "_trust", lambda *policies: 1.0),
}


def exploitability(game, data, method="auto"):
    """As a share of the reward range."""
    table = pplearn.fit(data, method).policy.table
    return max(pplearn.evaluate(game, table).exploitability / np.ptp(game.reward_range), FLOOR)


def main():
    """Print the table."""
    games = tuning.GAMES | hazards.GAMES
    games["random table"] = lambda: ppenvs.make_game("random", types=5, actions=5, seed=2)
    scores, cloned = [], []
    for case, game, data in cases(games):
        if case["rows"] > 10_000:
            continue
        cloned.append(exploitability(game, data, "cloning"))
        scores.append({})
        for name, change in {"Nothing": nullcontext(), **WITHOUT}.items():
            with change:
                scores[-1][name] = exploitability(game, data)
    table = pd.DataFrame(scores)
    ratios = np.exp(np.log(table.div(table["Nothing"], axis=0)).mean())
    unsafe = table.gt(1.25 * np.array(cloned) + 0.005, axis=0).sum()
    print_table(
        {
            "Left out": name,
            "Geometric mean": f"{ratios[name]:.2f}×",
            "Mean": f"{table[name].mean() / table['Nothing'].mean():.2f}×",
            f"Unsafe logs of {len(table)}": int(unsafe[name]),
        }
        for name in table
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
