"""The rows of speed.py on environments, logs, memory and start-up."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from speed_rows import Row, duration, require, timed, versus
from speed_solvers import duel

import ppenvs
import pplearn

ROWS = 10**7
EPISODES = 20_000
COPIES = 4096

LARGE = "game = ppenvs.make_game('first_price', types=512, actions=128, objective='relative', correlation=0.5)"
SOLVING = """
solution = pplearn.solve(game, 1e-4)
assert solution.gap <= 1e-4 and pplearn.evaluate(game, solution.policies[0]).exploitability <= 2e-4
"""
LEARNING = """
with tempfile.TemporaryDirectory() as folder:
    pplearn.fit(ppenvs.generate(game, folder, 10**7, seed={seed}), 'ppa_learning', iterations=100)
"""
PEAK = (
    "print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"
)


def python(*arguments: str) -> str:
    return subprocess.run(
        [sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def memory(seed: int) -> Iterator[Row]:
    for work, code, limit in (
        ("Gap 1e-4, `first_price`, 512×128 (34 GB as a table), and `evaluate`", SOLVING, 1.0),
        (
            "`generate` 10⁷ rows of it, then `ppa_learning` for 100 iterations",
            LEARNING.format(seed=seed),
            1.5,
        ),
    ):
        script = "\n".join(["import ppenvs, pplearn, tempfile", LARGE, code, PEAK])
        seconds, printed = timed(partial(python, "-c", script), runs=1)
        peak = int(printed) * 1024 / 1e9
        yield Row(
            work, duration(seconds), "", f"{peak:.2f} GB peak", f"≤ {limit:g} GB", peak <= limit
        )


def startup(seed: int) -> Iterator[Row]:
    first = "pplearn.solve(ppenvs.make_game('first_price', objective='relative'))"
    for work, arguments in (
        ("`import ppenvs`", ["-c", "import ppenvs"]),
        ("`pplearn --help`", ["-m", "pplearn", "--help"]),
        ("imports and a first exact `solve`", ["-c", f"import ppenvs, pplearn; {first}"]),
    ):
        yield Row(f"A new process: {work}", duration(timed(partial(python, *arguments), runs=3)[0]))


def _play_parallel(env: Any) -> None:
    actions = dict.fromkeys(env.possible_agents, 0)
    for _ in range(EPISODES):
        env.reset()
        env.step(actions)
    env.close()


def _play_single(env: Any) -> None:
    for _ in range(EPISODES):
        env.reset()
        env.step(0)


def _play_vector(env: Any) -> None:
    env.reset()
    actions = env.action_space.sample()
    for _ in range(1000):
        env.step(actions)


def _play_open_spiel(env: Any) -> None:
    for _ in range(EPISODES):
        step = env.reset()
        while not step.last():
            step = env.step([0])


def episodes(seed: int) -> Iterator[Row]:
    """Both sides play a first-price auction with two bidders and ten values, OpenSpiel's default."""
    from open_spiel.python.rl_environment import Environment

    sizes = {"types": 10, "actions": 10}
    theirs = {
        "OpenSpiel": timed(_play_open_spiel, partial(Environment, "first_sealed_auction"))[0]
        / EPISODES
    }
    parallel = partial(ppenvs.parallel_env, "first_price", **sizes)
    unlogged = timed(_play_parallel, parallel, runs=15)[0] / EPISODES
    yield versus("A PettingZoo parallel episode", unlogged, theirs, 6)
    with tempfile.TemporaryDirectory() as folder:
        logged = timed(
            _play_parallel,
            lambda: ppenvs.ParquetLogger(parallel(), folder, overwrite=True),
            runs=15,
        )[0]
        require(len(ppenvs.load_dataset(folder)) == EPISODES, "the logger lost episodes")
    yield versus(
        "The same through `ParquetLogger`, with `close`",
        logged / EPISODES,
        {"unlogged": unlogged},
        0.7,
    )
    large = timed(
        _play_parallel, partial(ppenvs.parallel_env, "first_price", types=512, actions=128)
    )[0]
    yield versus("The same, unlogged, at 512×128", large / EPISODES, theirs)
    single = timed(_play_single, partial(gymnasium.make, "ppenvs/FirstPrice-v0", **sizes))[0]
    yield versus("An episode through `gymnasium.make`", single / EPISODES, theirs)
    vector = timed(
        _play_vector, partial(gymnasium.make_vec, "ppenvs/FirstPrice-v0", COPIES, **sizes)
    )[0]
    yield versus(
        "An episode in a vector environment of 4,096 copies", vector / 1000 / COPIES, theirs, 1000
    )


def _group(folder: Path) -> pd.DataFrame:
    cell = ["context", "type_0", "type_1", "action_0", "action_1"]
    return pd.read_parquet(folder).groupby(cell)["reward_0"].agg(["size", "mean"])


def logs(seed: int) -> Iterator[Row]:
    game, rng = duel(16), np.random.default_rng(seed)
    behavior = list(rng.dirichlet(np.ones(16), (2, 1, 16)))
    with tempfile.TemporaryDirectory() as scratch:
        paths = (Path(scratch, str(number)) for number in count())
        ours, data = timed(
            lambda path: ppenvs.generate(game, path, ROWS, behavior, seed), paths.__next__, runs=3
        )
        table = data.to_arrow().combine_chunks()
        theirs, _ = timed(
            partial(pq.write_table, table, compression="zstd"), paths.__next__, runs=3
        )
        row = versus(
            "`generate`, 10⁷ rows, 16×16, non-uniform", ours, {"pyarrow only writing": theirs}, 1
        )
        size = sum(file.stat().st_size for file in data.path.iterdir()) / ROWS
        result, target = f"{row.result}, {size:.1f} bytes a row", f"{row.target}, ≤ 6 bytes"
        yield replace(row, result=result, target=target, met=row.met and size <= 6)

        ours, learned = timed(lambda: pplearn.fit(ppenvs.load_dataset(data.path), "plug_in"))
        theirs, groups = timed(partial(_group, data.path), runs=3)
        counts = learned.task.counts
        require(np.array_equal(counts.visits, groups["size"]), "the visits differ from pandas's")
        require(
            np.allclose(counts.mean(0), groups["mean"]), "the mean rewards differ from pandas's"
        )
        yield versus(
            "`load_dataset` and `fit` with `plug_in`, on it",
            ours,
            {"pandas reading and grouping": theirs},
            4,
        )
