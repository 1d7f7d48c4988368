"""A logger keeps each episode once, however its program goes on or ends."""

import copy
import gc
import os
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pandas as pd
import pytest

import ppenvs
from ppenvs.data import folder as folders
from ppenvs.envs import recorder


@pytest.fixture
def logger(duel, tmp_path):
    return lambda **options: ppenvs.ParquetLogger(ppenvs.parallel_env(duel), tmp_path, **options)


def play(env, episodes, seeds=()):
    rewards = []
    for episode in range(episodes):
        env.reset(seed=seeds[episode] if episode < len(seeds) else None)
        rewards.append(env.step(dict.fromkeys(env.agents, episode % 8))[1]["bidder_0"])
    return rewards


def logged(folder):
    return len(ppenvs.load_dataset(folder))


def wait_for(folder, episodes):
    for _ in range(3000):
        if list(folder.glob("*.parquet")) and logged(folder) == episodes:
            return
        time.sleep(0.01)
    raise AssertionError(f"{episodes} episodes never reached {folder}")


def test_the_logger_and_its_copies_lose_no_row(duel, tmp_path, logger):
    env = logger()
    rewards = play(env, 5)
    copies = [copy.deepcopy(env) for _ in range(2)]
    for each in (env, *copies):
        rewards += play(each, 20)
        each.close()
        each.close()
    frame = pd.read_parquet(tmp_path)
    assert len(list(tmp_path.glob("*.parquet"))) == 3
    assert frame.reward_0.tolist() == rewards
    assert frame.dtypes.equals(ppenvs.generate(duel, episodes=1).to_pandas().dtypes)

    data = ppenvs.generate(duel, tmp_path, episodes=5, append=True)
    origins = [(segment.origin, segment.rows) for segment in data.provenance.segments]
    assert origins == [("logged", 25), ("logged", 20), ("logged", 20), ("generated", 5)]
    assert data.provenance.repeated_rows == 0


def test_gymnasium_environments_log_too(duel, tmp_path):
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=100, game=duel, player=1)
    with ppenvs.ParquetLogger(vector, tmp_path, shard_rows=200) as env:
        env.reset(seed=0)
        rewards = np.concatenate([env.step(np.full(100, bid))[1] for bid in range(5)])
    np.testing.assert_array_equal(pd.read_parquet(tmp_path).reward_1, rewards)


def test_a_step_that_only_resets_is_no_row(duel, tmp_path):
    single = gymnasium.wrappers.Autoreset(gymnasium.make("ppenvs/FirstPrice-v0", game=duel))
    with ppenvs.ParquetLogger(single, tmp_path) as env:
        env.reset(seed=0)
        steps = [env.step(3) for _ in range(10)]
    rewards = [reward for _, reward, terminated, _, _ in steps if terminated]
    assert pd.read_parquet(tmp_path).reward_0.tolist() == rewards
    assert len(rewards) == 5


@pytest.mark.parametrize(
    ("runs", "repeated"),
    [
        ([[42] * 30], 29),
        ([range(30)], 0),
        ([[2**70 + seed for seed in range(30)]], 0),
        ([[7], [7]], 30),
        ([[7], [8], []], 0),
        ([[7, *[None] * 19, 7]], 10),
    ],
)
def test_rows_that_repeat_a_seed_are_known(tmp_path, logger, runs, repeated):
    for seeds in runs:
        with logger(append=True, shard_rows=16) as env:
            play(env, 30, seeds)
    data = ppenvs.load_dataset(tmp_path)
    assert data.anonymous().provenance.repeated_rows == repeated
    assert len(data.without_repeats()) == 30 * len(runs) - repeated


@pytest.mark.parametrize(("seeds", "repeated"), [([1, 2], 0), ([1, 1], 9), ([[4, None, 4]], 3)])
def test_a_vector_environments_repeats_are_known(tmp_path, seeds, repeated):
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=3, noise=0.1)
    with ppenvs.ParquetLogger(vector, tmp_path) as env:
        for seed in seeds:
            env.reset(seed=seed)
            for _ in range(3):
                env.step(np.ones(3, int))
    data = ppenvs.load_dataset(tmp_path)
    assert data.provenance.repeated_rows == data.to_pandas().duplicated().sum() == repeated


def test_an_idle_logger_saves_its_rows_to_one_file(tmp_path, logger, monkeypatch):
    monkeypatch.setattr(recorder, "SAVE_SECONDS", 0.01)
    env = logger()
    rewards = play(env, 3)
    wait_for(tmp_path, 3)
    early = ppenvs.load_dataset(tmp_path)
    for _ in range(3):
        rewards += play(env, 3)
        wait_for(tmp_path, len(rewards))
    assert early.to_pandas().reward_0.tolist() == rewards[:3]
    env.close()
    assert pd.read_parquet(tmp_path).reward_0.tolist() == rewards
    assert len(list(tmp_path.glob("*.parquet"))) == 1


def test_saving_beside_a_running_agent_drops_nothing(tmp_path, logger, monkeypatch):
    monkeypatch.setattr(recorder, "SAVE_SECONDS", 0.001)
    with logger(shard_rows=3000) as env:
        rewards = play(env, 10_000)
    assert ppenvs.load_dataset(tmp_path).to_pandas().reward_0.tolist() == rewards


def test_each_shard_costs_the_same_however_many_there_are(tmp_path, logger, monkeypatch):
    calls = []
    for owner, name in ((os, "listdir"), (folders, "read_shard"), (folders.Manifest, "_apply")):
        original = getattr(owner, name)

        def counted(*arguments, original=original):
            calls.append(original)
            return original(*arguments)

        monkeypatch.setattr(owner, name, counted)
    with logger(shard_rows=1) as env:
        play(env, 10)
        calls.clear()
        play(env, 30)
    assert len(calls) == 30  # the one new line of the manifest


@pytest.mark.parametrize("ending", ["with", "finally", "dropped", "exit"])
def test_a_failed_overwrite_keeps_the_old_rows_and_its_own(duel, tmp_path, logger, ending, caplog):
    def script():
        env = logger(overwrite=True, shard_rows=2)
        play(env, 3)
        if ending == "with":
            with env:
                raise RuntimeError
        try:
            raise SystemExit(1) if ending == "exit" else RuntimeError
        finally:
            if ending != "dropped":
                env.close()

    ppenvs.generate(duel, tmp_path, 100)
    with pytest.raises((RuntimeError, SystemExit)):
        script()
    if ending == "dropped":
        gc.collect()
    (unfinished,) = tmp_path.glob("_unfinished-*")
    assert logged(tmp_path) == len(pd.read_parquet(tmp_path)) == 100
    recorder._UNCLOSED.supersede(tmp_path)  # or the end of the program would say so
    assert caplog.text.count(str(unfinished)) == 1
    assert len(ppenvs.load_dataset(unfinished).save(tmp_path, overwrite=True)) == 3


@pytest.mark.parametrize("copied", [True, False])
def test_loggers_that_overwrite_one_folder_all_keep_their_rows(duel, tmp_path, logger, copied):
    ppenvs.generate(duel, tmp_path, 100)
    first = logger(overwrite=True, shard_rows=4)
    second = copy.deepcopy(first) if copied else logger(overwrite=True, shard_rows=4)
    play(first, 6)
    play(second, 6)
    second._recorder.save()  # as its timer would
    assert logged(tmp_path) == 100
    first.close()
    play(second, 1)
    second.close()
    assert logged(tmp_path) == len(pd.read_parquet(tmp_path)) == 13
    assert not list(tmp_path.glob("_unfinished-*"))


ENDINGS = """
import copy, multiprocessing, os, signal, sys, time
import ppenvs
from ppenvs.envs import recorder

def logger(name, **options):
    return ppenvs.ParquetLogger(ppenvs.parallel_env(), os.path.join(sys.argv[1], name), **options)

def play(env):
    for _ in range(10):
        env.reset()
        env.step(dict.fromkeys(env.agents, 0))
    return env

kept = []

def keep(name):
    kept.append(play(logger(name)))

def drop_a_copy(env):
    play(copy.deepcopy(env))

def be_killed(name, number):
    recorder.SAVE_SECONDS = 0.01
    keep(name)
    while not any(file.endswith("parquet") for file in os.listdir(os.path.join(sys.argv[1], name))):
        time.sleep(0.01)
    os.kill(os.getpid(), number)

context = multiprocessing.get_context("fork")

def in_child(target, *arguments):
    child = context.Process(target=target, args=arguments)
    child.start()
    child.join()

def overwrite(name, runs=1):
    ppenvs.generate("first_price", os.path.join(sys.argv[1], name), 7)
    for _ in range(runs):
        env = play(logger(name, overwrite=True))
    return env

if os.fork() == 0:
    kept.append(overwrite("ran to its end"))
    overwrite("dropped, and ran to its end")
    overwrite("twice", runs=2)
    overwrite("outrun")
    ppenvs.generate("first_price", os.path.join(sys.argv[1], "outrun"), 5, overwrite=True)
    overwrite("added to")
    ppenvs.generate("first_price", os.path.join(sys.argv[1], "added to"), 5, append=True)
    if os.fork() == 0:
        overwrite("exited")
        sys.exit(1)
    os.wait()
else:
    os.wait()
    ppenvs.generate("first_price", os.path.join(sys.argv[1], "worker's overwrite"), 7)
    in_child(keep, "child")
    in_child(be_killed, "killed", signal.SIGKILL)
    in_child(drop_a_copy, logger("worker's overwrite", overwrite=True))
    with context.Pool(1) as pool:
        pool.apply(keep, ["pool"])
    shared = play(logger("forked"))
    in_child(play, shared)
    kept.append(overwrite("unclosed overwrite"))
    keep("unclosed")
    raise RuntimeError
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the script forks")
def test_rows_survive_the_ways_in_which_processes_end(tmp_path):
    ended = subprocess.run(
        [sys.executable, "-c", ENDINGS, tmp_path], capture_output=True, text=True
    )
    assert "keeps its old rows" in ended.stderr
    found = {folder.name: logged(folder) for folder in tmp_path.iterdir()}
    assert found.pop("killed") in range(1, 11)
    assert found == {
        "child": 10,
        "pool": 10,
        "forked": 20,
        "unclosed": 10,
        "worker's overwrite": 10,
        "unclosed overwrite": 7,
        "ran to its end": 10,
        "dropped, and ran to its end": 10,
        "twice": 10,
        "outrun": 5,
        "added to": 12,
        "exited": 7,
    }
    assert [logged(old) for old in tmp_path.glob("ran to its end/_previous-*")] == [7]
    for name in ("exited", "added to"):
        assert [logged(new) for new in tmp_path.glob(f"{name}/_unfinished-*")] == [10]
