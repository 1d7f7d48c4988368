"""How tight the certificate is and how often it fails, for docs/certificate.md. Takes about a minute."""

from typing import Any

import numpy as np
from markdown import markdown

import ppenvs
import pplearn

LOGS = 200
DELTA = 0.2  # large, so that a certificate which fails too often would show


def duel(**arguments: Any) -> ppenvs.Game:
    return ppenvs.make_game(
        "first_price", **{"types": 8, "actions": 8, "objective": "relative"} | arguments
    )


def tightness() -> None:
    table = []
    for noise in (0.0, 0.25, 0.5, 1.0):
        row = {"Rewards": f"noise ±{noise}" if noise else "deterministic"}
        for rows in (10**4, 10**5, 10**6):
            certificate = pplearn.fit(ppenvs.generate(duel(noise=noise), episodes=rows)).certificate
            row[f"{rows:,} rows"] = (
                "trivial" if certificate.trivial else f"{certificate.exploitability_at_most:.3g}"
            )
        table.append(row)
    print(markdown(table))


def coin_flips(game: ppenvs.Game, rows: int, behavior: Any, seed: int) -> ppenvs.Dataset:
    """A log in which every reward is +1 or -1 with the right mean: the most noise that the range allows."""
    frame = ppenvs.generate(game, episodes=rows, behavior=behavior, seed=seed).to_pandas()
    frame["reward"] = np.where(
        np.random.default_rng(seed).uniform(-1, 1, rows) < frame.reward_0, 1.0, -1.0
    )
    columns = {
        "actions": ["action_0", "action_1"],
        "types": ["type_0", "type_1"],
        "reward": "reward",
    }
    return ppenvs.import_log(frame, reward_range=(-1, 1), **columns)


def lucky_action(seed: int) -> tuple[ppenvs.Game, ppenvs.Dataset]:
    """Seven actions are a little worse than the first, and so rarely logged that one often looks better."""
    game = ppenvs.Game.from_tables(
        np.ones((1, 1, 1)), np.reshape([0.1] + [0.0] * 7, (1, 1, 1, 8, 1))
    )
    return game, coin_flips(game, 4000, ([[[0.93] + [0.01] * 7]], None), seed)


def hidden_cell(seed: int) -> tuple[ppenvs.Game, ppenvs.Dataset]:
    """A smooth game, except that one cell which the rival rarely plays is a disaster."""
    smooth = duel(types=3, actions=4)
    reward = smooth.reward_table()
    reward[0, 2, 0, 2, 3] = -1
    game = ppenvs.Game.from_tables(smooth.prior, reward)
    rival = np.tile([0.33, 0.33, 0.33, 0.01], (1, 3, 1))
    return game, ppenvs.generate(game, episodes=3000, behavior=(None, rival), seed=seed)


def rare_type(seed: int) -> tuple[ppenvs.Game, ppenvs.Dataset]:
    """A type that one log in three misses, and at which everything is lost."""
    game = ppenvs.Game.from_tables(
        [[[0.998], [0.002]]], np.reshape([1.0, 0.9, -1.0, -1.0], (1, 2, 1, 2, 1))
    )
    return game, ppenvs.generate(game, episodes=500, seed=seed)


def random_table(seed: int) -> tuple[ppenvs.Game, ppenvs.Dataset]:
    game = ppenvs.make_game("random", seed=seed, types=2, actions=3)
    return game, coin_flips(game, 20_000, None, seed)


def failures() -> None:
    table = []
    for make in (lucky_action, hidden_cell, rare_type, random_table):
        failed = trivial = 0
        for seed in range(LOGS):
            game, data = make(seed)
            result = pplearn.fit(data, ("auto", "plug_in")[seed % 2], delta=DELTA)
            truth, certificate = pplearn.evaluate(game, result.policy.table), result.certificate
            trivial += certificate.trivial
            too_high = certificate.value_at_least > truth.worst_case_value + 1e-9
            failed += too_high or certificate.exploitability_at_most < truth.exploitability - 1e-9
        table.append(
            {
                "Logs": make.__name__.replace("_", " "),
                "Runs": LOGS,
                "Trivial": trivial,
                "Failed": failed,
            }
        )
    print(markdown(table))


if __name__ == "__main__":
    tightness()
    failures()
