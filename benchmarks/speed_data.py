"""The rows of speed.py on environments, logs, memory and start-up."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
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
VECTOR_STEPS = 1000

LARGE = """
game = ppenvs.make_game(
    'first_price', types=512, actions=128, objective='relative', correlation=0.5
)
"""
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
    """The peak memory of a new process that works on a game too large for a table."""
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
    """What a new process takes before it is of use."""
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
    for _ in range(VECTOR_STEPS):
        env.step(actions)


def _play_open_spiel(env: Any) -> None:
    for _ in range(EPISODES):
        step = env.reset()
        while not step.last():
            step = env.step([0])


def _per_episode(play: Callable[[Any], None], make: Callable[[], object], runs: int = 7) -> float:
    seconds, _ = timed(play, make, runs)
    return seconds / EPISODES


def episodes(seed: int) -> Iterator[Row]:
    """Both sides play OpenSpiel's default first-price auction: two bidders and ten values."""
    from open_spiel.python.rl_environment import Environment

    open_spiel = partial(Environment, "first_sealed_auction")
    theirs = {"OpenSpiel": _per_episode(_play_open_spiel, open_spiel)}
    sizes = {"types": 10, "actions": 10}
    parallel = partial(ppenvs.parallel_env, "first_price", **sizes)
    unlogged = _per_episode(_play_parallel, parallel, runs=15)
    yield versus("A PettingZoo parallel episode", unlogged, theirs, 6)

    with tempfile.TemporaryDirectory() as folder:

        def logger() -> ppenvs.ParquetLogger:
            return ppenvs.ParquetLogger(parallel(), folder, overwrite=True)

        logged = _per_episode(_play_parallel, logger, runs=15)
        require(len(ppenvs.load_dataset(folder)) == EPISODES, "the logger lost episodes")
    work = "The same through `ParquetLogger`, with `close`"
    yield versus(work, logged, {"unlogged": unlogged}, 0.7)

    large = partial(ppenvs.parallel_env, "first_price", types=512, actions=128)
    yield versus("The same, unlogged, at 512×128", _per_episode(_play_parallel, large), theirs, 5)

    single = partial(gymnasium.make, "ppenvs/FirstPrice-v0", **sizes)
    yield versus("An episode through `gymnasium.make`", _per_episode(_play_single, single), theirs)

    vector = partial(gymnasium.make_vec, "ppenvs/FirstPrice-v0", COPIES, **sizes)
    seconds, _ = timed(_play_vector, vector)
    work = "An episode in a vector environment of 4,096 copies"
    yield versus(work, seconds / VECTOR_STEPS / COPIES, theirs, 1000)


def _group(folder: Path) -> pd.DataFrame:
    cell = ["context", "type_0", "type_1", "action_0", "action_1"]
    return pd.read_parquet(folder).groupby(cell)["reward_0"].agg(["size", "mean"])


def logs(seed: int) -> Iterator[Row]:
    """Writing and counting a large log, against pyarrow and pandas."""
    game = duel(16)
    behavior = list(np.random.default_rng(seed).dirichlet(np.ones(16), (2, 1, 16)))
    generate = partial(ppenvs.generate, game, episodes=ROWS, behavior=behavior, seed=seed)
    with tempfile.TemporaryDirectory() as scratch:
        paths = (Path(scratch, str(number)) for number in count())
        ours, data = timed(generate, paths.__next__, runs=3)
        write = partial(pq.write_table, data.to_arrow().combine_chunks(), compression="zstd")
        theirs, _ = timed(write, paths.__next__, runs=3)
        work = "`generate`, 10⁷ rows, 16×16, non-uniform"
        row = versus(work, ours, {"pyarrow only writing": theirs}, 1)
        size = sum(file.stat().st_size for file in data.path.iterdir()) / ROWS
        yield replace(
            row,
            result=f"{row.result}, {size:.1f} bytes a row",
            target=f"{row.target}, ≤ 6 bytes",
            met=row.met and size <= 6,
        )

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
