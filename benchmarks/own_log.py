"""Measures the analyst's path: ``python benchmarks/own_log.py [import] [respond] [solve]`` prints Markdown tables."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ppenvs
import pplearn
from pplearn.offline import profit  # noqa: F401 (so that no timing includes an import)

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


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def best_time(function, *arguments, **options):
    times = []
    for _ in range(3):
        start = time.process_time()
        result = function(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times), result


def importing():
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 100, (2, ROWS)).round(2)
    bids, markets = (
        (values * rng.uniform(0.6, 0.9, values.shape)).round(2),
        rng.choice(["North", "South"], ROWS),
    )
    wide = pd.DataFrame(
        {"market": markets, "v0": values[0], "v1": values[1], "b0": bids[0], "b1": bids[1]}
    )
    wide["margin"] = (values[0] - bids[0]).round(2)
    auction = np.arange(ROWS) // 4
    long = pd.DataFrame(
        {"session": auction // 50, "round": auction % 50, "firm": np.tile(list("ABCD"), ROWS // 4)}
    )
    long = long.assign(value=values[0], bid=bids[0]).sample(frac=1, random_state=0)
    by_episode = {"actions": ["b0", "b1"], "types": ["v0", "v1"], "context": "market"}
    by_player = {
        "actions": "bid",
        "types": "value",
        "player": "firm",
        "episode": ["session", "round"],
    }
    cases = [
        (
            "One row an episode, a reward column, whole numbers",
            wide.round().convert_dtypes(),
            by_episode | {"reward": "margin"},
        ),
        (
            "One row an episode, rules and bins",
            wide,
            by_episode | {"rules": "first_price", "bins": 20},
        ),
        (
            "One row a player, shuffled, rules and bins",
            long,
            by_player | {"rules": "first_price", "bins": 20},
        ),
    ]
    header("CSV of 10⁶ rows", "`pandas.read_csv`", "`import_log`", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, frame, options in cases:
            frame.to_csv(path, index=False)
            plain, ours = (
                best_time(pd.read_csv, path)[0],
                best_time(ppenvs.import_log, path, **options)[0],
            )
            print(f"| {name} | {plain:.2f} s | {ours:.2f} s | {ours / plain:.1f} |")


def respond():
    header(
        "Rivals' habit",
        "Bins",
        "Share of the best profit: mean (least)",
        "Bound ÷ true profit: mean (range)",
        "Bounds too high",
    )
    for name, (draw, habit, bins) in HABITS.items():
        rng = np.random.default_rng(1)
        population = np.sort(draw(rng, 10**6))
        rival, own = np.sort(habit(rng, population)), population[250::500]

        def profits(bids, rival=rival, own=own):
            return (
                (own[:, None] - bids)
                * (rival.searchsorted(bids) + rival.searchsorted(bids, "right"))
                / 2
                / len(rival)
            )

        best = (
            profits(np.linspace(0, rival.max(), 2000) if bins else np.unique(population))
            .max(axis=1)
            .mean()
        )
        scores = []
        for _ in range(LOGS):
            values = draw(rng, (2000, 2))
            frame = pd.DataFrame(
                np.hstack([values, habit(rng, values)]), columns=["v0", "v1", "b0", "b1"]
            )
            data = ppenvs.import_log(
                frame, ["b0", "b1"], ["v0", "v1"], rules="first_price", bins=bins
            )
            result, grid = pplearn.fit(data, "best_response"), data.spec.types[0]
            codes = np.searchsorted(grid.edges[1:-1] if bins else grid.values[1:], own, "right")
            true = (
                (profits(data.action_values[0]) * result.policy.table[0, codes]).sum(axis=1).mean()
            )
            scores.append((true / best, result.certificate.value_at_least / true))
        share, bound = np.transpose(scores)
        print(
            f"| {name} | {bins or 'none'} | {share.mean():.1%} ({share.min():.1%}) "
            f"| {bound.mean():.0%} ({bound.min():.0%} to {bound.max():.0%}) | {(bound > 1).sum()} of {LOGS} |"
        )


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
    header(
        "Game at 64×64",
        "Time",
        "`nash_conv`",
        "Relative utility loss",
        "Mean distance from the formula, in bid steps",
    )
    for name, options, formula in cases:
        game = ppenvs.make_game(name, types=64, actions=64, **options)
        seconds, solution = best_time(pplearn.solve, game)
        score = pplearn.evaluate(game, solution.policies[0], opponents=solution.policies[1:])
        bids = game.action_values[0]
        distance = (
            np.nanmean(np.abs(solution.policies[0].table[0] @ bids - formula(game.type_values[0])))
            / bids[1]
        )
        label = ", ".join([name, *(f"{key}={value}" for key, value in options.items())])
        loss = score.regret / score.best_response_value
        print(f"| {label} | {seconds:.2f} s | {solution.gap:.0e} | {loss:.4f} | {distance:.1f} |")


if __name__ == "__main__":
    studies = {"import": importing, "respond": respond, "solve": solve}
    for study in sys.argv[1:] or studies:
        studies[study]()
