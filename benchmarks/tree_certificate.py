"""How often the certificate for several moves is false on hostile logs.

    python benchmarks/tree_certificate.py --runs 200

The learner is the plug-in, which chases every lucky row, and δ is large so that failures can show.
"""

import argparse
import tempfile

import numpy as np
from markdown import print_table

import ppenvs
import pplearn
from ppenvs.engine.stages import StagedGame

ARMS = 6


def gamble(chances, losses, noise=0.0):
    """The first player picks a gamble, its rival the odds. Then it must take the first gamble."""
    chances, losses = np.asarray(chances), np.asarray(losses)

    def chance(at, actions):
        ruin = chances[actions[0]] * (1 + 0.2 * actions[1])
        return np.column_stack([1 - ruin, ruin])

    def pay(move):
        won = np.where(move.outcome == 1, -losses[move.actions[0]], 0.1) / 2
        return [won, -won]

    return StagedGame.from_functions(
        types=[[0], [0]],
        actions=[np.arange(len(chances)), [0, 1]],
        steps=2,
        legal=lambda at: [np.arange(size) < (1 if at.step else size) for size in (len(chances), 2)],
        signals={"ruined": 2},
        move=lambda at, actions, outcome: ({}, {"ruined": outcome}, at.step == 1),
        pay=pay,
        chance=chance,
        outcomes=2,
        noise=noise,
    )


def fixed(game, episodes, behavior=None):
    """Logs of a behaviour that does not change."""
    return game, lambda seed: ppenvs.generate(game, None, episodes, behavior, seed)


def chasing(game, episodes):
    """Logs in three stages, of which the later two mostly play what looked best so far."""

    def log(seed):
        with tempfile.TemporaryDirectory() as folder:
            data = ppenvs.generate(game, folder, episodes // 3, seed=seed)
            for _ in range(2):
                best = pplearn.fit(data, "plug_in").policy.table
                table = 0.9 * best + 0.1 * game.decisions(0).uniform()
                data = ppenvs.generate(
                    game, folder, episodes // 3, [table, None], seed, append=True
                )
            return data.head(len(data))

    return game, log


def kinds():
    """Each kind of log, with its game and a function from a seed to the log."""
    kuhn = ppenvs.make_game("kuhn")
    equal = gamble([0.4] * ARMS, [0.1] * ARMS)
    in_step = [(0.5, [lambda _: 0] * 2), (0.4, [lambda _: 1] * 2), (0.1, [None, None])]
    auction = ppenvs.make_game(
        "sequential_auction", types=2, actions=2, objective="relative", strength=(2, -2), noise=1.0
    )
    return {
        "Kuhn, uniform": fixed(kuhn, 1000),
        "Kuhn, both seats switch together": fixed(kuhn, 2000, in_step),
        "Kuhn, a rival who seldom bets": fixed(kuhn, 2000, [None, lambda _: [0.98, 0.02]]),
        "Equal gambles, one of which looks best": fixed(equal, 2000),
        "A rare ruin that the log often misses": fixed(gamble([0.002, 0.4], [10, 0.1]), 2000),
        "Loud noise and a skewed deal": fixed(auction, 2000),
        "Stages that chase lucky rows": chasing(equal, 2100),
    }


def measure(name, game, log, runs, delta):
    """One row: how many certificates were issued, and how many of those were false."""
    issued, false, margins = 0, 0, []
    for seed in range(runs):
        result = pplearn.fit(log(seed), "plug_in", delta=delta)
        certificate = result.certificate
        if certificate.trivial:
            continue
        scores = pplearn.evaluate(game, result.policy)
        margin = scores.worst_case_value - certificate.value_at_least
        issued += 1
        false += margin < 0 or scores.exploitability > certificate.exploitability_at_most
        margins.append(margin / np.ptp(game.reward_range))
    least = f"{min(margins):.1%}" if margins else "-"
    return {"log": name, "issued": issued, "false": false, "least margin, of the range": least}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--delta", type=float, default=0.2)
    parser.add_argument("--skip", type=int, default=0, help="how many kinds of log to leave out")
    args = parser.parse_args()
    chosen = list(kinds().items())[args.skip :]
    print_table(measure(name, *kind, args.runs, args.delta) for name, kind in chosen)


if __name__ == "__main__":
    main()
