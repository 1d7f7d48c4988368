"""Measures the default learner against the baselines, for docs/results/learner.md.

python benchmarks/learner.py [--plot docs/images/learning-curve.png]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
from markdown import markdown
from threadpoolctl import threadpool_limits

import ppenvs
import pplearn
from ppenvs.core.checks import normalize
from pplearn.report import figures

BASELINES = ["ppa_exact", "plug_in", "cloning"]
LOGS = ("uniform", "near-equilibrium", "narrow")
SIZES = (2_000, 20_000, 200_000)
CURVE = (100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000)
FLOOR = 1e-4
GRID = np.linspace(0, 1, 8)


def duel(name: str, **arguments) -> ppenvs.Game:
    return ppenvs.make_game(name, **{"types": 8, "actions": 8, "objective": "relative"} | arguments)


def waves(context, x, a):
    ripples = 0.3 * np.sin(3 * (a[0] - x[0]) + x[1]) + 0.3 * np.cos(5 * (a[0] - a[1]))
    return ripples - (a[0] - 0.3 - 0.4 * x[0] * a[1]) ** 2 + (a[1] - x[1] * a[0] - 0.2) ** 2


def pricing(context, costs, prices):
    share = 1 / (1 + np.exp(6 * (prices[0] - prices[1])))
    return share * (prices[0] - 0.6 * costs[0]) - (1 - share) * (prices[1] - 0.6 * costs[1])


def betting(context, hands, stakes):
    """The higher stake takes the lower one, unless they are close, when the better hand does."""
    close = np.abs(stakes[0] - stakes[1]) < 0.3
    winner = np.where(close, np.sign(hands[0] - hands[1]), np.sign(stakes[0] - stakes[1]))
    return winner * (0.2 + np.minimum(stakes[0], stakes[1])) - 0.4 * (stakes[0] - stakes[1])


def of_function(payoff, types: int = 8) -> ppenvs.Game:
    return ppenvs.Game.from_function(
        payoff, types=[np.linspace(0, 1, types)] * 2, actions=[GRID] * 2
    )


TUNED = {
    "first price": lambda: duel("first_price"),
    "all-pay, correlated": lambda: duel("all_pay", correlation=0.5),
    "procurement, unequal": lambda: duel(
        "procurement", types=6, actions=10, quality=(0.1, 0), budget=0.9
    ),
    "lottery": lambda: duel("lottery"),
    "final offer": lambda: duel("final_offer", objective="profit"),
    "second price, 3 contexts": lambda: duel("second_price", types=6, contexts=3),
    "first price, risk averse": lambda: duel("first_price", risk_aversion=0.4, strength=(1, 0)),
    "waves": lambda: of_function(waves, 4),
    "random 4×4": lambda: ppenvs.make_game("random", seed=1),
    "random 8×8": lambda: ppenvs.make_game("random", seed=3, types=8, actions=8),
}
KEPT_ASIDE = {
    "wallet": lambda: duel("common_value", model="wallet", payment="second", actions=9),
    "affiliated": lambda: duel("common_value", types=7),
    "multi-issue": lambda: duel("multi_issue", types=6, correlation=-0.3),
    "all-pay 12×10, reserve": lambda: duel(
        "all_pay", types=12, actions=10, reserve=0.2, strength=(0, 0.7)
    ),
    "pricing": lambda: of_function(pricing),
    "betting": lambda: of_function(betting, 6),
    "random 6×5": lambda: ppenvs.make_game("random", seed=11, types=6, actions=5),
    "random 3×7, 3 contexts": lambda: ppenvs.make_game(
        "random", seed=12, types=3, actions=7, contexts=3
    ),
}
GAMES = TUNED | KEPT_ASIDE


def behavior(game: ppenvs.Game, log: str, rng: np.random.Generator):
    """The players of a log.

    Near equilibrium, they explore 15% of the time. A narrow habit never strays two steps from a
    random line.
    """
    if log == "uniform":
        return None
    profile = []
    for policy in pplearn.solve(game).policies:
        contexts, types, actions = policy.table.shape
        habit = np.linspace(0, 1, types) * (actions - 1) * rng.uniform(0.4, 0.8) + rng.uniform(0, 1)
        distance = np.abs(np.arange(actions) - habit[:, None])
        narrow = np.tile(normalize(np.exp(-(distance**2) / 2) * (distance < 2)), (contexts, 1, 1))
        profile.append(narrow if log == "narrow" else 0.85 * policy.table + 0.15 / actions)
    return profile


def noisy(game: ppenvs.Game, noise: float) -> ppenvs.Game:
    """The game as bare tables, with uniform noise of this share of its reward range either way."""
    grids = {
        "contexts": game.context_values,
        "types": game.type_values,
        "actions": game.action_values,
    }
    return ppenvs.Game.from_tables(
        game.prior, game.reward_table(), noise=noise * np.ptp(game.reward_range), **grids
    )


def measure(job: tuple[int, tuple[str, str, float, int]]) -> dict[str, object]:
    seed, (name, log, noise, rows) = job
    game = GAMES[name]()
    logged = behavior(game, log, np.random.default_rng(seed))
    data = ppenvs.generate(noisy(game, noise), episodes=rows, behavior=logged, seed=seed)
    results = {method: pplearn.fit(data, method) for method in ["auto", *BASELINES]}
    reports = {method: pplearn.evaluate(game, result.policy) for method, result in results.items()}
    estimate, truth = results["auto"].estimate, reports["auto"]
    return {method: max(FLOOR, report.exploitability) for method, report in reports.items()} | {
        "game": name,
        "log": log,
        "noise": noise,
        "rows": rows,
        "value held": estimate.low <= truth.worst_case_value <= estimate.high,
        "exploitability held": estimate.exploitability[0]
        <= truth.exploitability
        <= estimate.exploitability[1],
        "width": estimate.high - estimate.low,
    }


def run(cases: list[tuple]) -> pd.DataFrame:
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        return pd.DataFrame(pool.map(measure, enumerate(cases, 1000)))


def times_below(cases: pd.DataFrame, rival: str) -> str:
    """A geometric mean in which the random tables weigh a fifth."""
    means = np.log(cases[rival] / cases["auto"]).groupby(cases.game.str.startswith("random")).mean()
    weights = np.where(means.index, 1, 4)
    return f"{np.exp(np.average(means, weights=weights)):.3g}×"


def study() -> None:
    cases = run(list(product(GAMES, LOGS, (0.0, 0.25), SIZES)))
    cases["best"] = cases[BASELINES].min(axis=1)
    groups = {"all": cases, "games kept aside": cases[cases.game.isin(KEPT_ASIDE)]}
    groups["random tables alone"] = cases[cases.game.str.startswith("random")]
    groups |= {f"{log} logs": cases[cases.log == log] for log in LOGS}
    groups |= {"no noise": cases[cases.noise == 0], "noise": cases[cases.noise > 0]}
    groups |= {f"{rows:,} rows": cases[cases.rows == rows] for rows in SIZES}
    table = [
        {
            "Cases": f"{name} ({len(group)})",
            "Below `ppa_exact`": times_below(group, "ppa_exact"),
            "Below the best": times_below(group, "best"),
            "Value interval held": f"{group['value held'].mean():.0%}",
            "Exploitability interval held": f"{group['exploitability held'].mean():.0%}",
            "Median width": group.width.median(),
        }
        for name, group in groups.items()
    ]
    print(markdown(table))
    print(
        "; ".join(
            f"{name} {times_below(group, 'best')}"
            for name, group in cases.groupby("game", sort=False)
        ),
        "\n",
    )
    lost = cases[cases.auto > 2 * cases.best].assign(
        winner=lambda lost: lost[BASELINES].idxmin(axis=1)
    )
    print(f"Over twice the best baseline's exploitability: {len(lost)} of {len(cases)} cases\n")
    print(
        markdown(
            lost[["game", "log", "noise", "rows", "auto", "best", "winner"]].to_dict("records")
        )
    )


def curves(plot: str | None) -> None:
    """Geometric means over five noisy logs of each size, for an easy, a hard and a random game."""
    settings = [("first price", "uniform"), ("pricing", "narrow"), ("random 6×5", "uniform")]
    cases = run(
        [(*setting, 0.25, rows) for setting in settings for rows in CURVE for _ in range(5)]
    )
    methods, table = ["auto", *BASELINES], []
    figure, axes = figures.panels(len(settings), columns=3, sharey=True)
    for axis, (name, log) in zip(axes, settings, strict=True):
        chosen = cases[cases.game == name]
        means = np.exp(np.log(chosen[methods]).groupby(chosen.rows).mean())
        stays = means[::-1].cummax()[::-1] <= 0.01
        title = f"{name}, {log} log"
        table.append(
            {"Log": title}
            | {m: f"{stays[m].idxmax():,}" if stays[m].any() else "not reached" for m in methods}
        )
        axis.loglog(means, marker="o", markersize=3, label=methods)
        axis.set(title=title, xlabel="logged episodes")
    axes[0].set_ylabel("exploitability")
    figure.legend(
        *axes[0].get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=4
    )
    print("Rows from which the exploitability stays at or below 0.01:\n\n" + markdown(table))
    if plot:
        figure.savefig(plot, dpi=120)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", help="where to save the learning curves")
    arguments = parser.parse_args()
    study()
    curves(arguments.plot)
