"""Measures PPA-PMD, for docs/results/features.md. It needs the torch extra and a few minutes."""

import time
from collections.abc import Iterator

import numpy as np
from learner import BASELINES, GRID, behavior, duel, noisy
from markdown import markdown, print_table

import ppenvs
import pplearn
from ppenvs.catalog.constructions import blended
from ppenvs.core.sampling import stream

NOISE = 0.5


def contest(context, values, bids):
    """A first-price duel with a reserve of 0.05 to 0.45, and a subsidy that grows with it."""
    reserve, share = 0.05 + 0.4 * context, (1 + np.sign(bids[0] - bids[1])) / 2
    ours = share * (bids[0] >= reserve) * (values[0] - (1 - 0.3 * context) * bids[0])
    return ours - (1 - share) * (bids[1] >= reserve) * (values[1] - bids[1])


def targets(context, x, a):
    """Each aims at a point that moves with the context, its own type and the rival's action."""
    ours, theirs = (
        (a[0] - 0.5 * x[0] - 0.5 * context * a[1]) ** 2,
        (a[1] - 0.8 + 0.6 * context * x[1]) ** 2,
    )
    return theirs - ours + 0.5 * (a[0] - a[1]) * np.sin(3 * context)


def imported(game: ppenvs.Game, rows: int) -> ppenvs.Dataset:
    """A log of raw values, as a user would bring it."""
    frame = ppenvs.generate(game, episodes=rows, seed=7).to_pandas()
    grids = [game.context_values, *game.type_values, *game.action_values]
    for column, values in zip(frame.columns, grids, strict=False):
        frame[column] = values[frame[column]]
    columns = {
        "actions": ["action_0", "action_1"],
        "types": ["type_0", "type_1"],
        "context": "context",
    }
    return ppenvs.import_log(frame, reward="reward_0", reward_range=game.reward_range, **columns)


def score(game: ppenvs.Game, data: ppenvs.Dataset, method: str = "ppa_pmd", **options) -> float:
    return pplearn.evaluate(game, pplearn.fit(data, method, **options).policy).exploitability


def listed_contexts() -> None:
    cases = {}
    for payoff in (contest, targets):
        grids = {"contexts": np.linspace(0, 1, 200), "types": [GRID] * 2, "actions": [GRID] * 2}
        game = ppenvs.Game.from_function(payoff, noise=NOISE, **grids)
        cases[payoff.__name__.capitalize()] = game, imported(game, 20_000)
    table = []
    for name, (game, data) in cases.items():
        ours, best = score(game, data), min(score(game, data, method) for method in BASELINES)
        row = {
            "Game": name,
            "`ppa_pmd`": ours,
            "Best baseline": best,
            "Ratio": f"{best / ours:.0f}×",
        }
        table.append(row | {"`auto`": score(game, data, "auto")})
    print(markdown(table))


def feature_contexts() -> Iterator[dict[str, str]]:
    learners = {
        "`auto`": {"method": "auto"},
        "`ppa_pmd`": {"method": "ppa_pmd"},
        "Neural actor": {"method": "ppa_pmd", "actor": "neural"},
        "Neural actor and critic": {"method": "ppa_pmd", "actor": "neural", "critic": "neural"},
    }
    games = {
        "`final_offer`, 8 features": duel("final_offer", features=8, noise=NOISE),
        "`procurement`, 12 features": duel("procurement", features=12, noise=NOISE),
        "Random tables, 5 features": blended(stream(11), 5, 7, types=2, actions=4, noise=NOISE),
    }
    for name, game in games.items():
        data = ppenvs.generate(game, episodes=20_000, seed=7)
        uniform = pplearn.evaluate(game, None, contexts=256).exploitability
        row = {"Game": name}
        for title, options in learners.items():
            start = time.process_time()
            policy = pplearn.fit(data, **options).policy
            seconds = time.process_time() - start
            share = pplearn.evaluate(game, policy, contexts=256).exploitability / uniform
            row[title] = f"{share:.2g} ({seconds:.0f} s)"
        yield row


def narrow_logs() -> None:
    """Geometric means over five narrow noisy logs of 5,000 rows."""
    table = []
    cases = [("first_price", 3), ("all_pay", 3), ("lottery", 3), ("first_price", 0), ("random", 3)]
    for name, degree in [*cases, ("first_price", None), ("lottery", None)]:
        game, scores = duel(name, objective="profit" if name == "random" else "relative"), []
        critic = "selected" if degree is None else pplearn.pmd.LinearCritic(degree=degree)
        for seed in range(5):
            habit = behavior(game, "narrow", np.random.default_rng(seed))
            data = ppenvs.generate(noisy(game, 0.25), episodes=5000, behavior=habit, seed=seed)
            scores.append([score(game, data, critic=critic, beta=beta) for beta in (None, 0)])
        pessimistic, plain = np.exp(np.log(scores).mean(axis=0)).tolist()
        row = {"Game": f"`{name}`", "Class": critic if degree is None else f"degree {degree}"}
        table.append(row | {"Default β": pessimistic, "β = 0": plain})
    print(markdown(table))


if __name__ == "__main__":
    listed_contexts()
    print_table(feature_contexts())
    narrow_logs()
