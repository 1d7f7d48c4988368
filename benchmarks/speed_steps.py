"""Times the environments and logs of several moves on Leduc poker, beside OpenSpiel.

Our side builds its game and its environment afresh inside every timing. Times are CPU times.
"""

import argparse
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pyspiel
from markdown import print_table
from open_spiel.python import rl_environment
from speed_rows import Clock, Row, require, timed, versus

import ppenvs

GENERATED = 500_000
PLAYED = 10_000
COPIES = 4096
VECTOR_STEPS = 200
RUNS = 3
LENGTH_TOLERANCE = 0.1
"""Steps by which two samples' mean lengths may differ: about five standard errors."""


def each(work: Callable[[], object], episodes: int) -> float:
    """The seconds that ``work`` takes for each of its episodes."""
    seconds, _ = timed(work, runs=RUNS)
    return seconds / episodes


def spiel_states(seed: int) -> float:
    """Uniform play through OpenSpiel's states. Returns the mean number of the players' moves."""
    game = pyspiel.load_game("leduc_poker")
    choose = random.Random(seed).choice
    moves = 0
    for _ in range(PLAYED):
        state = game.new_initial_state()
        while not state.is_terminal():
            moves += not state.is_chance_node()
            state.apply_action(choose(state.legal_actions()))  # the cards are equally likely
    return moves / PLAYED


def spiel_bots(seed: int) -> None:
    """Uniform play with each whole episode in C++."""
    game = pyspiel.load_game("leduc_poker")
    bots = [pyspiel.make_uniform_random_bot(seat, seed + seat) for seat in range(2)]
    for episode in range(PLAYED):
        pyspiel.evaluate_bots(game.new_initial_state(), bots, episode)


def scripts(seed: int) -> list[list[list[int]]]:
    """Each seat's action at each step of some uniform episodes. Cards never change what is legal.

    Both environments replay these, so that neither time includes an agent's.
    """
    frame = ppenvs.generate("leduc", episodes=PLAYED, seed=seed).to_pandas()
    episodes = frame.groupby("episode")[["action_0", "action_1"]]
    return [rows.to_numpy().tolist() for _, rows in episodes]


def spiel_environment(episodes: list[list[list[int]]]) -> None:
    """Replay through the environment that OpenSpiel gives to learners."""
    env = rl_environment.Environment("leduc_poker")
    for episode in episodes:
        step = env.reset()
        for actions in episode:
            step = env.step([actions[step.observations["current_player"]]])
    require(step.last(), "the end of an episode")


def parallel(episodes: list[list[list[int]]], logged: bool = False) -> None:
    """Replay through PettingZoo."""
    with tempfile.TemporaryDirectory() as folder:
        env = ppenvs.parallel_env("leduc")
        first, second = env.possible_agents
        player = ppenvs.ParquetLogger(env, folder) if logged else env
        for episode in episodes:
            player.reset()
            for own, other in episode:
                player.step({first: own, second: other})
        require(not env.agents, "the end of an episode")
        player.close()


def vector(seed: int) -> int:
    """Uniform play in a vector environment. Returns the number of episodes."""
    rng = np.random.default_rng(seed)
    env = gymnasium.make_vec("ppenvs/Leduc-v0", COPIES)
    _, info = env.reset(seed=seed)
    episodes = 0
    for _ in range(VECTOR_STEPS):
        masks = info["action_mask"]
        _, _, ended, _, info = env.step((rng.random(masks.shape) * masks).argmax(axis=1))
        episodes += int(ended.sum())
    return episodes


def generated(seed: int) -> tuple[int, float]:
    """Write a log. Returns its bytes, and the mean number of steps in its first episodes."""
    with tempfile.TemporaryDirectory() as folder:
        data = ppenvs.generate("leduc", folder, GENERATED, seed=seed)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        return size, len(data.head(PLAYED).to_arrow()) / PLAYED


def rows(seed: int) -> Iterator[Row]:
    """The table's rows."""
    seconds, (size, steps) = timed(partial(generated, seed), runs=RUNS)
    require(abs(steps - spiel_states(seed)) < LENGTH_TOLERANCE, "the length of an episode")
    unlogged = {
        "OpenSpiel's states": each(partial(spiel_states, seed), PLAYED),
        "OpenSpiel's C++ bots": each(partial(spiel_bots, seed), PLAYED),
    }
    work = f"An episode that `generate` writes, in {size / GENERATED:.1f} bytes"
    yield versus(work, seconds / GENERATED, unlogged, 2)

    played = scripts(seed)
    theirs = {"OpenSpiel's `rl_environment`": each(partial(spiel_environment, played), PLAYED)}
    ours = each(partial(parallel, played), PLAYED)
    yield versus("A PettingZoo parallel episode", ours, theirs, 2)
    logged = each(partial(parallel, played, logged=True), PLAYED)
    yield versus("The same through `ParquetLogger`, with `close`", logged, {"unlogged": ours}, 0.7)
    seconds, episodes = timed(partial(vector, seed), runs=RUNS)
    yield versus(f"An episode in {COPIES:,} vector copies", seconds / episodes, theirs, 2)


def main() -> None:
    """Print the table, and fail if a row misses its target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    Clock.cpu = True
    measured = list(rows(parser.parse_args().seed))
    print_table([row.cells() for row in measured])
    if not all(row.met for row in measured):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main()
