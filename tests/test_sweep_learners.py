"""A sweep runs the learner that it was given, and reuses only what is known to be the same."""

import importlib
import json
import os
import py_compile
import random
import subprocess
import sys
import uuid
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import ppenvs
import pplearn
from pplearn.sweeps.inputs import CallersInputs
from pplearn.sweeps.learners import as_learners
from pplearn.sweeps.sandbox import child_environment

ACTIONS = 4096

MAIN = """
import functools, threading
import numpy as np
from CONFIG import TABLE
import CONFIG

CONSTANT = 0
UNUSED = 0
MISSING = object()

class Defaults:
    level = 0

    @classmethod
    def read(cls):
        return cls.level

class Locked:
    def __init__(self):
        self.lock = threading.Lock()
        self.level = 0

LOCKED = Locked()
CACHED = 0

@functools.cache
def cached():
    return CACHED

def replaced():
    return 0

def with_default(level=0, marker=MISSING):
    assert marker is MISSING
    return level

def learner(data, player, seed, extra=0):
    from LATE import LEVEL
    bits = [CONSTANT, CONFIG.LEVEL, TABLE["level"], Defaults.read(), LOCKED.level, cached()]
    bits += [replaced(), with_default(), LEVEL, extra]
    return play(sum(bit << place for place, bit in enumerate(bits)))

def play(action):
    return np.eye(1, 4096, action)[None]
"""


@pytest.fixture(autouse=True)
def ladder(tmp_path, monkeypatch):
    """A log of a game in which always playing action ``a`` has an exploitability of ``a``."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pplearn.report.sweep.MOST_DATASETS", 0)  # drawing is slow
    rewards = -np.arange(float(ACTIONS)).reshape(1, 1, 1, ACTIONS, 1)
    ppenvs.generate(ppenvs.Game.from_tables([[[1.0]]], rewards), "log", 10)


@pytest.fixture
def name(tmp_path):
    """The name of a user's module in the current folder, which uses two more."""
    name = f"mine_{uuid.uuid4().hex}"
    source = MAIN.replace("CONFIG", f"{name}_config").replace("LATE", f"{name}_late")
    (tmp_path / f"{name}.py").write_text(source)
    (tmp_path / f"{name}_config.py").write_text("LEVEL = 0\nTABLE = {'level': 0}")
    (tmp_path / f"{name}_late.py").write_text("LEVEL = 0")
    return name


@pytest.fixture
def mine(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module(name)


def play(action):
    return np.eye(1, ACTIONS, action)[None]


def sweep(learners, **options):
    return pplearn.benchmark("log", learners, seeds=1, out="out", workers=1, **options)


def scores(result):
    return [round(score) for score in result.results.score]


def fingerprint(learner):
    return as_learners(learner)[0].fingerprint


def test_every_setting_changed_at_run_time_reaches_the_child(mine, name):
    config = sys.modules[f"{name}_config"]
    late = importlib.import_module(f"{name}_late")
    changes = [
        (mine, "CONSTANT", 1),
        (config, "LEVEL", 1),
        (mine.Defaults, "level", 1),
        (mine.LOCKED, "level", 1),
        (mine, "CACHED", 1),
        (mine, "replaced", lambda: 1),
        (mine.with_default, "__defaults__", (1, mine.MISSING)),
        (late, "LEVEL", 1),
    ]
    seen = [fingerprint(mine.learner)]
    mine.UNUSED = 1
    assert fingerprint(mine.learner) == seen[0]
    for change in changes:
        setattr(*change)
        seen.append(fingerprint(mine.learner))
    config.TABLE["level"] = 1
    seen.append(fingerprint(mine.learner))
    assert len(set(seen)) == len(seen)

    mine.with_default.__defaults__ = None
    mine.with_default.__code__ = (lambda: 1).__code__
    assert scores(sweep({"function": mine.learner, "name": f"{name}:learner"})) == [511, 511]


def test_an_edit_that_was_not_reloaded_is_not_run(mine, tmp_path):
    file = tmp_path / f"{mine.__name__}.py"
    file.write_text(file.read_text().replace("    return 0\n", "    return 0 + 1\n"))
    assert scores(sweep(mine.learner)) == [0]


def test_an_edit_within_the_second_is_not_hidden_by_cached_bytecode(name, tmp_path):
    file = tmp_path / f"{name}_config.py"
    py_compile.compile(file)
    written = file.stat()
    file.write_text(file.read_text().replace("LEVEL = 0", "LEVEL = 1"))
    os.utime(file, ns=(written.st_atime_ns, written.st_mtime_ns))
    assert scores(sweep(f"{name}:learner")) == [2]


def test_a_setting_that_cannot_be_sent_is_an_error(mine):
    mine.CONSTANT = (level for level in [1])
    with pytest.warns(UserWarning, match="CONSTANT is not what importing the module makes"):
        assert sweep(mine.learner).results.status.tolist() == ["failed"]


def test_a_constant_of_pplearn_changed_at_run_time_reaches_the_child(monkeypatch):
    def learner(data, player, seed):
        from pplearn import limits

        return play(limits.MOST_SWEEP_CELLS)

    as_shipped = fingerprint("plug_in")
    assert as_learners("plug_in")[0].capture.libraries == ()
    monkeypatch.setattr("pplearn.limits.MOST_SWEEP_CELLS", 77)
    assert fingerprint("plug_in") != as_shipped
    assert scores(sweep(learner)) == [77]


def test_a_module_that_patches_pplearn_leaves_the_other_learners_alone(name, tmp_path):
    with open(f"{name}.py", "a") as file:
        file.write("import pplearn.limits\npplearn.limits.MOST_SWEEP_CELLS = 77")
    alone = fingerprint("plug_in")
    _, listed_after = as_learners([f"{name}:learner", "plug_in"])
    assert listed_after.fingerprint == alone


def test_a_module_that_is_imported_by_its_name_is_followed(mine, name):
    def learner(data, player, seed):
        return play(importlib.import_module(f"{name}_config").LEVEL)

    before = fingerprint(learner)
    sys.modules[f"{name}_config"].LEVEL = 1
    assert fingerprint(learner) != before


def test_a_result_is_reused_only_while_its_files_and_variables_hold(tmp_path, monkeypatch):
    def learner(data, player, seed):
        action = int(os.environ.get("SWEEP_TEST_ACTION", 0))
        with open("settings.json") as file:
            action += json.load(file)
        action += 100 * os.path.exists("flag")
        action += pq.read_table(f"weights.{data.players}")["w"][0].as_py()
        with open("diary.txt", "a") as diary:
            diary.write("called\n")
        return play(action)

    def would_reuse():
        *_, line = (tmp_path / "out/_journal.jsonl").read_text().splitlines()
        return CallersInputs(child_environment()).match(json.loads(line)[1]["inputs"])

    (tmp_path / "settings.json").write_text("10")
    pd.DataFrame({"w": [1000]}).to_parquet("weights.2")
    monkeypatch.setenv("SWEEP_TEST_ACTION", "0001")
    assert scores(sweep(learner)) == [1011]
    assert '0001"' not in (tmp_path / "out/_journal.jsonl").read_text()
    monkeypatch.setenv("SWEEP_TEST_UNRELATED", "1")
    assert sweep(learner).reused == 1

    for file in ("settings.json", "weights.2"):
        before = (tmp_path / file).read_bytes()
        (tmp_path / file).write_text("20")
        assert not would_reuse()
        (tmp_path / file).write_bytes(before)
        assert would_reuse()
    (tmp_path / "flag").touch()
    assert not would_reuse()
    (tmp_path / "flag").unlink()

    monkeypatch.delenv("SWEEP_TEST_ACTION")
    assert scores(sweep(learner)) == [1010]
    monkeypatch.setenv("SWEEP_TEST_ACTION", "0001")
    again = sweep(learner)
    assert (again.reused, scores(again)) == (1, [1011])


def test_a_learner_that_asks_another_program_is_never_reused():
    def learner(data, player, seed):
        return play(int(subprocess.check_output([sys.executable, "-S", "-c", "print(3)"])))

    assert scores(sweep(learner)) == [3]
    assert sweep(learner).reused == 0


def test_settings_that_change_during_a_sweep_are_not_mixed(tmp_path):
    def learner(data, player, seed):
        with open("action") as file:
            action = int(file.read())
        if seed == 1:  # as an editor would
            subprocess.run([sys.executable, "-S", "-c", "open('action', 'w').write('2')"])
        return play(action)

    (tmp_path / "action").write_text("1")
    with pytest.warns(UserWarning, match="action, which changed during the sweep"):
        results = pplearn.benchmark("log", learner, seeds=3, workers=1).results
    assert set(results.score.dropna().round()) <= {1}


def test_arguments_reach_the_learner_and_the_results(name, command):
    words = ["benchmark", "--datasets", "log", "--seeds", 1, "--out", "out", "--json"]
    learners = [f"{name}:learner", f"{name}:learner(extra=2)", "cloning"]
    command(*words, "--learners", *learners, "--option", "extra=1")
    results = pd.read_parquet("out/results.parquet")
    assert results.score[:2].tolist() == pytest.approx([512, 1024])
    assert list(map(json.loads, results.arguments)) == [{"extra": 1}, {"extra": 2}, {}]
    assert results.learner[0] == f"{name}:learner(extra=1)"
    assert sweep((f"{name}:learner", {"extra": 2})).reused == 1


def test_each_way_to_write_arguments_means_the_same(mine):
    [pair] = as_learners((mine.learner, {"extra": 1}))
    [bound] = as_learners(partial(mine.learner, extra=1))
    assert (pair.fingerprint, pair.arguments) == (bound.fingerprint, '{"extra": 1}')
    assert fingerprint("ppa_pmd(iterations=5)") == fingerprint(("ppa_pmd", {"iterations": 5}))
    assert fingerprint("ppa_pmd(iterations=5)") != fingerprint("ppa_pmd(iterations=6)")


NOTEBOOK = """
from dataclasses import dataclass
from random import randrange
import numpy as np
import pplearn.report.sweep

pplearn.report.sweep.MOST_DATASETS = 0

@dataclass
class Settings:
    action: int
    tags = {"a", "b", "c", "d"}

def learner(data, player, seed):
    return np.eye(1, 4096, SETTINGS.action + len(SETTINGS.tags) + 10 * randrange(100))[None]

SETTINGS = Settings(1)
sweep = pplearn.benchmark("log", learner, seeds=1)
print(sweep.reused, round(sweep.results.score[0]))
"""


def test_a_notebooks_learner_resumes_in_a_new_interpreter():
    def run(hash_seed, source):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", source], env=environment, text=True)

    score = 5 + 10 * random.Random(0).randrange(100)
    assert run("1", NOTEBOOK).split() == ["0", str(score)]
    assert run("2", f"\n\n{NOTEBOOK}").split() == ["1", str(score)]


def test_an_interrupted_rerun_keeps_the_results_and_the_report(tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    def contents():
        return {file: file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file()}

    sweep({"first": "cloning"})
    before = contents()
    for step, learner in (("cells.Cell.run", "plug_in"), ("results.sweep_page", "cloning")):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(f"pplearn.sweeps.{step}", interrupt)
            sweep(learner)
        assert contents() == before

    annotated = pd.read_parquet("out/results.parquet").assign(note="mine")
    annotated.to_parquet("out/results.parquet")
    with pytest.raises(ValueError, match="has been edited"):
        sweep("cloning")


def test_sampled_scores_are_said_to_be(tmp_path):
    def drawing(data, player, seed):
        rng = np.random.default_rng(seed)
        return lambda observation: rng.integers(2)

    pennies = ppenvs.Game.from_tables([[[1]]], [[[[[1, -1], [-1, 1]]]]])
    logs = [
        ppenvs.generate(pennies, "zero-sum", 10),
        ppenvs.generate(ppenvs.make_game("first_price", types=2, actions=2), "general-sum", 10),
    ]
    result = pplearn.benchmark(logs, [drawing, "cloning"], seeds=1, out="out", workers=1)
    assert result.results.exact.tolist() == [False, False, True, True]
    assert result.leaderboard.groupby("learner").sampled.sum().tolist() == [0, 2]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "scored exactly" not in page
    assert "The scores of 2 cells (drawing) are sampled" in page
