"""Measures the learners of profit where contexts are features, for docs/results/features.md.

None of these games played a part in tuning. It takes about two minutes.
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from markdown import print_table

import ppenvs
import pplearn
from ppenvs.core.grids import ProductGrid

ROWS = 20_000
SCORED = 1000
"""Fresh contexts, or episodes, in which a policy is scored."""


def cournot(context, costs, quantities):
    """Two firms, with features that move the demand, its slope and the first firm's cost."""
    demand = 1 + 0.6 * context[0] + 0.3 * np.sin(3 * context[1])
    price = demand - (0.5 + 0.5 * context[2]) * (quantities[0] + quantities[1])
    margins = price - 0.5 * costs[0] - 0.3 * context[3], price - 0.5 * costs[1]
    return [quantity * margin for quantity, margin in zip(quantities, margins, strict=True)]


def games() -> dict[str, ppenvs.Game]:
    sizes = {"types": 8, "actions": 8, "noise": 0.1}
    grids = [np.linspace(0, 1, 8)] * 2
    contexts = ProductGrid([np.linspace(0, 1, 6)] * 6)
    return {
        "`second_price`, 10 features, correlated": ppenvs.make_game(
            "second_price", features=10, correlation=0.5, **sizes
        ),
        "`lottery`, 7 features": ppenvs.make_game("lottery", features=7, **sizes),
        "`third_price`, 9 features, 3 players": ppenvs.make_game(
            "third_price", features=9, players=3, **sizes
        ),
        "Cournot, 6 features": ppenvs.Game.from_function(
            cournot, contexts=contexts, types=grids, actions=grids, noise=0.1
        ),
    }


def without_rules() -> Iterator[dict[str, object]]:
    for name, game in games().items():
        data = ppenvs.generate(game, episodes=ROWS, seed=7)
        answer = pplearn.fit(data, "best_response")
        start = time.process_time()
        profile = [pplearn.fit(data, player=seat).policy for seat in range(game.players)]
        seconds = (time.process_time() - start) / game.players
        ours, logged = (
            pplearn.evaluate(game, policy, opponents="uniform", contexts=SCORED)
            for policy in (answer.policy, None)
        )
        yield {
            "Game": name,
            "Regret: uniform": logged.regret,
            "`best_response`": ours.regret,
            "NashConv: uniform": pplearn.nash_conv(game, [None] * game.players),
            "`auto`": pplearn.nash_conv(game, profile),
            "Seconds a seat": f"{seconds:.0f}",
        }


def tenders(rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Three firms' costs and asks, and each tender's hidden level of cost."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"miles": rng.gamma(4, 5, rows), "days": rng.integers(10, 60, rows)})
    table["terrain"] = rng.choice(["flat", "hills", "rock"], rows)
    level = 30 + 0.6 * table["miles"] + 200 / table["days"] + 15 * (table["terrain"] == "rock")
    for firm in range(3):
        table[f"cost_{firm}"] = level * rng.uniform(0.7, 1.3, rows)
        table[f"ask_{firm}"] = table[f"cost_{firm}"] * rng.uniform(1.05, 1.5, rows)
    lowest = table[["ask_0", "ask_1", "ask_2"]].to_numpy().argmin(axis=1)
    for firm in range(3):
        table[f"profit_{firm}"] = (lowest == firm) * (table[f"ask_{firm}"] - table[f"cost_{firm}"])
    return table, level.to_numpy()


def imported() -> Iterator[dict[str, object]]:
    """Each policy's profit as a share of that of a firm which knows the levels and the habits."""
    features = ["miles", "days", "terrain"]
    fresh, levels = tenders(SCORED, seed=1)
    many, their_levels = tenders(100_000, seed=2)
    lowest = np.sort(np.minimum(many["ask_1"], many["ask_2"]) / their_levels)

    def profits(asks: np.ndarray) -> np.ndarray:
        wins = 1 - lowest.searchsorted(asks / levels[:, None]) / len(lowest)
        return wins * (asks - fresh[["cost_0"]].to_numpy())

    best = profits(levels[:, None] * np.linspace(0.7, 2, 500)).max(axis=1).mean()

    def share(rows: int, context: list[str] | None, **paid: object) -> str:
        asks, costs = ([f"{role}_{firm}" for firm in range(3)] for role in ("ask", "cost"))
        log, _ = tenders(rows, seed=0)
        data = ppenvs.import_log(log, actions=asks, types=costs, context=context, bins=30, **paid)
        policy = pplearn.fit(data, "best_response").policy
        known = log["cost_0"].agg(["min", "max"])
        situations = zip(fresh[features].to_numpy(), fresh["cost_0"].clip(*known), strict=True)
        chances = [
            policy.probabilities(each if context else None, cost) for each, cost in situations
        ]
        return f"{(chances * profits(policy.action_values)).sum(axis=1).mean() / best:.0%}"

    for rows in (1000, 10_000):
        yield {
            "Tenders": f"{rows:,}",
            "Logged asks": f"{profits(fresh[['ask_0']].to_numpy()).mean() / best:.0%}",
            "Rules, no context": share(rows, None, rules="procurement"),
            "Rules and features": share(rows, features, rules="procurement"),
            "Features, no rules": share(
                rows, features, reward=["profit_0", "profit_1", "profit_2"]
            ),
        }


if __name__ == "__main__":
    print_table(without_rules())
    print_table(imported())
