"""Scores the learners on logs of several moves, for docs/results/several-moves.md.

    python benchmarks/tree_learner.py unseen --seeds 3

A score is the NashConv, in the true game, of the policies that one method learns for all seats.
"""

import argparse
import time
from zlib import crc32

import numpy as np
from markdown import print_table
from tree_games import IMPORTED, TUNING, UNSEEN

import ppenvs
import pplearn

GAMES = {"tuning": TUNING, "unseen": UNSEEN, "imported": IMPORTED}
METHODS = ("auto", "count_pessimism", "plug_in", "cloning")
LOGS = ("uniform", "near-equilibrium", "experts", "narrow")
EXPLORATION = 0.15  # of near-equilibrium players


def behavior(game, log, rng):
    """The players of a log. A narrow one keeps to two random actions after each history."""
    if log == "uniform":
        return None
    profile = []
    for seat, policy in enumerate(pplearn.solve(game).policies):
        own = game.decisions(seat)
        table = policy.table
        if log == "near-equilibrium":
            table = (1 - EXPLORATION) * table + EXPLORATION * own.uniform()
        elif log == "narrow":
            order = own.masked(rng.random(own.shape), -1.0)
            table = own.policy(1.0 * (order >= np.sort(order)[..., -2:-1]))
        profile.append(table)
    return profile


def holds(game, result, profile):
    """Whether the estimate's interval holds the true value."""
    if game.zero_sum:
        truth = pplearn.evaluate(game, result.policy).worst_case_value
    else:
        rivals = profile[1:] if profile else [None] * (game.players - 1)
        truth = pplearn.evaluate(game, result.policy, opponents=rivals).value
    return result.estimate.low <= truth <= result.estimate.high


def measure(name, game, log, episodes, seeds):
    """One row: each method's mean score, and how auto's intervals and time fare."""
    scores = {method: [] for method in METHODS}
    held, seconds = 0, 0.0
    first_seed = crc32(f"{name} {log}".encode())  # one seed would deal every game alike
    for seed in range(first_seed, first_seed + seeds):
        profile = behavior(game, log, np.random.default_rng(seed))
        data = ppenvs.generate(game, episodes=episodes, behavior=profile, seed=seed)
        for method in METHODS:
            start = time.process_time()
            first = pplearn.fit(data, method)
            results = [first, *map(first.for_player, range(1, game.players))]
            if method == "auto":
                seconds += time.process_time() - start
                held += holds(game, results[0], profile)
            scores[method].append(pplearn.nash_conv(game, [each.policy for each in results]))
    means = {method: round(float(np.mean(values)), 6) for method, values in scores.items()}
    lead = max(min(means["plug_in"], means["cloning"]), 1e-6) / max(means["auto"], 1e-6)
    return {
        "game": name,
        "log": log,
        "uniform play": pplearn.nash_conv(game, [None] * game.players),
        **means,
        "lead": f"{lead:.1f}" if lead < 1000 else "over 1,000",
        "intervals held": f"{held}/{seeds}",
        "seconds": seconds / seeds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", choices=GAMES)
    parser.add_argument("--only", default="", help="a part of the names of the games to run")
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=LOGS)
    parser.add_argument(
        "--episodes", type=int, help="default: 3,000; Leduc 10,000; imported 30,000"
    )
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    def rows():
        for name, make in GAMES[args.games].items():
            if args.only not in name:
                continue
            usual = 30_000 if args.games == "imported" else 10_000 if "leduc" in name else 3000
            for log in args.logs:
                yield measure(name, make(), log, args.episodes or usual, args.seeds)

    print_table(rows())


if __name__ == "__main__":
    main()
