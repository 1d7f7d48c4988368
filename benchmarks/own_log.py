"""Measures the path from a user's log to a bid, and prints Markdown tables.

Run ``python benchmarks/own_log.py [import] [respond] [solve]``.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from markdown import print_table

import ppenvs
import pplearn

ROWS = 10**6
LOGS = 100
HABITS = {
    "whole values 0 to 15, bid 70% rounded": (
        lambda r, n: r.integers(0, 16, n),
        lambda r, v: np.round(0.7 * v),
        None,
    ),
    "whole values 0 to 100, bid 80% rounded": (
        lambda r, n: r.integers(0, 101, n),
        lambda r, v: np.round(0.8 * v),
        None,
    ),
    "uniform values, bid 70%": (lambda r, n: r.uniform(0, 100, n), lambda r, v: 0.7 * v, 12),
    "uniform values, bid 60 to 90%": (
        lambda r, n: r.uniform(0, 100, n),
        lambda r, v: v * r.uniform(0.6, 0.9, v.shape),
        20,
    ),
    "log-normal values, bid 80%": (lambda r, n: r.lognormal(5, 0.5, n), lambda r, v: 0.8 * v, 30),
}


def best_time(function, *arguments, **options):
    times = []
    for _ in range(3):
        start = time.process_time()
        result = function(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times), result


def import_cases():
    """The name, the table and the arguments of each import that is timed."""
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 100, (2, ROWS)).round(2)
    bids = (values * rng.uniform(0.6, 0.9, values.shape)).round(2)
    wide = pd.DataFrame({"market": rng.choice(["North", "South"], ROWS)})
    wide = wide.assign(v0=values[0], v1=values[1], b0=bids[0], b1=bids[1])
    wide["margin"] = (values[0] - bids[0]).round(2)
    by_episode = {"actions": ["b0", "b1"], "types": ["v0", "v1"], "context": "market"}
    whole = wide.round().convert_dtypes()
    rewarded = by_episode | {"reward": "margin"}
    yield "One row an episode, a reward column, whole numbers", whole, rewarded

    binned = {"rules": "first_price", "bins": 20}
    yield "One row an episode, rules and bins", wide, by_episode | binned

    auction = np.arange(ROWS) // 4
    long = pd.DataFrame({"session": auction // 50, "round": auction % 50})
    long = long.assign(firm=np.tile(list("ABCD"), ROWS // 4), value=values[0], bid=bids[0])
    shuffled = long.sample(frac=1, random_state=0)
    keys = {"player": "firm", "episode": ["session", "round"]}
    by_player = {"actions": "bid", "types": "value"} | keys
    yield "One row a player, shuffled, rules and bins", shuffled, by_player | binned

    sizes = rng.lognormal(12, 1.5, ROWS).round(-2)
    tender = np.sort(rng.integers(0, ROWS // 4, ROWS))
    firm = pd.Series(tender).groupby(tender).cumcount()
    asks = (sizes[tender] * rng.lognormal(0, 0.1, ROWS)).round(2)
    field = pd.DataFrame({"tender": tender, "estimate": sizes[tender], "firm": firm, "bid": asks})
    roles = {"episode": "tender", "player": "firm", "me": 1, "scale": "estimate"}
    yield "A field log, one row a bid", field, roles | {"actions": "bid", "rules": "procurement"}


def importing():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, frame, options in import_cases():
            frame.to_csv(path, index=False)
            plain = best_time(pd.read_csv, path)[0]
            ours = best_time(ppenvs.import_log, path, **options)[0]
            yield {
                "CSV of 10⁶ rows": name,
                "`pandas.read_csv`": f"{plain:.2f} s",
                "`import_log`": f"{ours:.2f} s",
                "Ratio": f"{ours / plain:.1f}",
            }


def profits(values, bids, rival_bids):
    """``[values, bids]``: the expected profit against one of the sorted ``rival_bids``."""
    beaten = rival_bids.searchsorted(bids)
    beaten_or_tied = rival_bids.searchsorted(bids, "right")
    return (values[:, None] - bids) * (beaten + beaten_or_tied) / 2 / len(rival_bids)


def respond():
    for name, (draw, habit, bins) in HABITS.items():
        rng = np.random.default_rng(1)
        population = np.sort(draw(rng, 10**6))
        rival_bids = np.sort(habit(rng, population))
        own = population[250::500]
        possible = np.linspace(0, rival_bids.max(), 2000) if bins else np.unique(population)
        best = profits(own, possible, rival_bids).max(axis=1).mean()
        scores = []
        for _ in range(LOGS):
            values = draw(rng, (2000, 2))
            cells = np.hstack([values, habit(rng, values)])
            frame = pd.DataFrame(cells, columns=["v0", "v1", "b0", "b1"])
            data = ppenvs.import_log(
                frame, ["b0", "b1"], ["v0", "v1"], rules="first_price", bins=bins
            )
            result = pplearn.fit(data, "best_response")
            grid = data.spec.types[0]
            codes = np.searchsorted(grid.edges[1:-1] if bins else grid.values[1:], own, "right")
            earned = profits(own, data.action_values[0], rival_bids) * result.policy.table[0, codes]
            true = earned.sum(axis=1).mean()
            certificate = result.certificate
            certified = np.nan if certificate.trivial else certificate.value_at_least
            scores.append((true / best, certified / true))
        share, bound = np.transpose(scores)
        bound = bound[np.isfinite(bound)]
        span = f"{bound.min():.0%} to {bound.max():.0%}"
        yield {
            "Rivals' habit": name,
            "Bins": bins or "none",
            "Share of the best profit: mean (least)": f"{share.mean():.1%} ({share.min():.1%})",
            "Bound ÷ true profit: mean (range)": f"{bound.mean():.0%} ({span})",
            "Bounds too high": f"{(bound > 1).sum()} of {len(bound)}",
        }


def solve():
    cases = [
        ("first_price", {}, lambda v: v / 2),
        ("first_price", {"players": 10}, lambda v: 0.9 * v),
        (
            "first_price",
            {"reserve": 0.3},
            lambda v: np.where(v > 0.32, v / 2 + 0.045 / v.clip(0.3), np.nan),
        ),
        ("first_price", {"risk_aversion": 0.5}, lambda v: v / 1.5),
        ("second_price", {}, lambda v: v),
        ("all_pay", {}, lambda v: v**2 / 2),
        ("all_pay", {"players": 10}, lambda v: 0.9 * v**10),
        ("procurement", {}, lambda c: (1 + c) / 2),
        ("common_value", {"model": "affiliated"}, lambda x: 2 * x / 3),
        ("common_value", {"model": "wallet"}, lambda x: x),
    ]
    for name, options, formula in cases:
        game = ppenvs.make_game(name, types=64, actions=64, **options)
        seconds, solution = best_time(pplearn.solve, game)
        own, *rivals = solution.policies
        score = pplearn.evaluate(game, own, opponents=rivals)
        bids = game.action_values[0]
        errors = np.abs(own.table[0] @ bids - formula(game.type_values[0]))
        settings = [f"{key}={value}" for key, value in options.items()]
        yield {
            "Game at 64×64": ", ".join([name, *settings]),
            "Time": f"{seconds:.2f} s",
            "`nash_conv`": f"{solution.gap:.0e}",
            "Relative utility loss": f"{score.regret / score.best_response_value:.4f}",
            "Mean distance from the formula, in bid steps": f"{np.nanmean(errors) / bids[1]:.1f}",
        }


if __name__ == "__main__":
    studies = {"import": importing, "respond": respond, "solve": solve}
    for study in sys.argv[1:] or studies:
        print_table(studies[study]())
