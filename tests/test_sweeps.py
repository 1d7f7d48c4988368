import os
import signal
import socket
import subprocess
import sys
import time
import uuid

import numpy as np
import pandas as pd
import psutil
import pytest
from oracles import lp_value, worst_case
from scipy import stats

import ppenvs
import pplearn
from ppenvs.catalog.cache import content_hash
from pplearn.limits import MOST_SWEEP_CELLS
from pplearn.report import statistics
from pplearn.sweeps import cluster, running
from pplearn.sweeps.learners import as_learners

LEARNERS = """
import os, pathlib, signal, time
import numpy as np

HERE = pathlib.Path(__file__).parent

def noisy(data, player, seed):
    '''Records each call, and waits at seed 2 for as long as the file ``hold`` exists.'''
    print("chatter")
    with open(HERE / "calls", "a") as file:
        file.write(f"{seed} {os.getpid()} {os.getppid()}\\n")
    while seed == 2 and (HERE / "hold").exists():
        time.sleep(0.01)
    from HELPER import POWER
    assert data.game_name is None and data.path is None
    weights = np.random.random(data.spec.policy_shape(player)) ** POWER
    return weights / weights.sum(axis=2, keepdims=True)

def unruly(data, player, seed):
    if seed == 0:
        raise RuntimeError("<b>no</b> \\udc80 luck")
    if seed == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    if seed == 2:
        time.sleep(1000)
    return np.full(data.spec.policy_shape(player), np.nan if seed == 3 else 1 / 8)
"""


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, duel):
    monkeypatch.chdir(tmp_path)
    ppenvs.generate(duel, "log", 3000)


@pytest.fixture
def mine(tmp_path):
    """The name of a user's module in the current folder, which imports a second one."""
    name = f"mine_{uuid.uuid4().hex}"
    (tmp_path / f"{name}.py").write_text(LEARNERS.replace("HELPER", f"{name}_helper"))
    (tmp_path / f"{name}_helper.py").write_text("POWER = 1")
    return name


@pytest.fixture
def no_curves(monkeypatch):
    """Drawing takes longer than these small sweeps do."""
    monkeypatch.setattr("pplearn.report.sweep.MOST_DATASETS", 0)


def calls():
    """The seed, process and parent process of each call of ``noisy``."""
    with open("calls", "a+") as file:
        file.seek(0)
        return [tuple(map(int, line.split())) for line in file]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def outcome(results):
    return results.drop(columns="seconds")


def test_scores_match_brute_force_and_reach_the_files(command, duel, tmp_path):
    ids = ["first_price/relative-8x8-mixed-v0", "first_price/profit-8x8-medium-v0"]
    rest = ["--learners", "cloning", "--sizes", 50, 900, "--seeds", 2, "--json"]
    facts = command("benchmark", "--datasets", *ids, *rest)
    results, value = pd.read_parquet(facts["results"]), lp_value(duel.prior, duel.reward_table())
    assert len(results) == facts["cells"] == 8
    uniform = value - worst_case(duel.prior, duel.reward_table(), np.full((1, 8, 8), 1 / 8))
    for row in results.itertuples():
        sample = ppenvs.load_dataset(row.dataset).sample(row.size, row.seed)
        cloned = [pplearn.fit(sample, "cloning", seat).policy.table for seat in (0, 1)]
        if row.metric == "exploitability":
            assert row.score == pytest.approx(
                value - worst_case(duel.prior, duel.reward_table(), cloned[0])
            )
            assert row.normalized == pytest.approx(row.score / uniform)
        else:
            assert row.score == pytest.approx(pplearn.nash_conv(sample.game(), cloned))
    assert [row["metric"] for row in facts["leaderboard"]] == ["exploitability", "nash_conv"]
    assert (tmp_path / facts["report"]).read_text("utf-8").count("<figure>") == 2


def test_a_learner_that_fails_crashes_or_hangs_is_recorded(mine, tmp_path, no_curves):
    with pytest.warns(UserWarning, match="4 of 5 cells have no score"):
        sweep = pplearn.benchmark("log", f"{mine}:unruly", 100, 5, "out", timeout=1.5)
    assert sweep.results.status.tolist() == ["failed", "crashed", "timeout", "failed", "ok"]
    assert "signal 9" in sweep.results.error[1] and "NaN" in sweep.results.error[3]
    assert sweep.results.normalized[4] == pytest.approx(1)
    assert "&lt;b&gt;no" in (tmp_path / "out" / "report.html").read_text("utf-8")
    with pytest.warns(UserWarning, match="1 of 2"):  # a hang is not waited for twice
        assert (
            pplearn.benchmark("log", f"{mine}:unruly", 100, [2, 4], "out", timeout=1.5).reused == 2
        )


def test_each_learner_without_a_score_has_its_error_shown():
    columns = {"learner": ["a", "a", "b"], "dataset": "log", "error": ["one", "two", "three"]}
    with pytest.warns(UserWarning, match="a on log: one\nb on log: three$"):
        running._warn_of_failures(pd.DataFrame(columns | {"status": "failed"}))


def test_a_killed_sweep_resumes_without_repeating_or_losing(mine, tmp_path, no_curves):
    (tmp_path / "hold").touch()
    words = f"benchmark --datasets log --learners {mine}:noisy --sizes 100 --seeds 4"
    words += " --workers 1 --out out"
    with subprocess.Popen([sys.executable, "-m", "pplearn", *words.split()]) as first:
        try:
            wait_until(
                lambda: (
                    len(calls()) == 3
                    and (tmp_path / "out/_journal.jsonl").read_text().count("]") == 2
                )
            )
            with pytest.raises(ValueError, match="another sweep"):
                pplearn.benchmark("log", "cloning", out="out")
        finally:
            first.kill()
    wait_until(lambda: ended(calls()[-1][1]))  # no orphan keeps running
    (tmp_path / "hold").unlink()
    with open("out/_journal.jsonl", "a") as journal:
        journal.write('\n["a line cut sho')
    resumed = pplearn.benchmark("log", f"{mine}:noisy", 100, 4, "out")
    assert sorted(seed for seed, *_ in calls()) == [0, 1, 2, 2, 3]
    assert outcome(resumed.results).equals(
        outcome(pplearn.benchmark("log", f"{mine}:noisy", 100, 4, "new").results)
    )


def test_only_cells_with_the_same_rows_and_code_are_reused(mine, tmp_path, duel, no_curves):
    def sweep(learners=(f"{mine}:noisy",), sizes=100, **options):
        return pplearn.benchmark("log", learners, sizes, 1, "out", workers=1, **options)

    first = sweep()
    assert sweep([f"{mine}:noisy", "cloning"], [100, 200]).reused == 1
    assert (
        sweep().results.equals(first.results) and len(pd.read_parquet("out/results.parquet")) == 1
    )
    assert sweep(player=1).reused == 0
    (tmp_path / f"{mine}_helper.py").write_text("POWER = 100")
    assert sweep().results.score[0] != first.results.score[0]
    ppenvs.generate(duel, "log", 3000, seed=1, overwrite=True)
    assert sweep().reused == 0


def test_closures_and_a_game_of_ones_own(no_curves):
    def always(bid):
        return {"fixed": lambda data, player, seed: np.eye(2)[[[bid]]]}

    game = ppenvs.Game.from_tables([[[1.0]]], [[[[[3, -1], [-2, 1]]]]])  # its value is 1/7
    data = ppenvs.generate(game, "own", 10)
    sweeps = [pplearn.benchmark(data, always(bid), seeds=1, out="out") for bid in (0, 1, 0)]
    assert [sweep.results.score[0] for sweep in sweeps] == pytest.approx(
        [1 / 7 + 1, 1 / 7 + 2, 1 / 7 + 1]
    )
    assert [sweep.reused for sweep in sweeps] == [0, 0, 1]


def test_a_closure_follows_the_modules_that_it_uses(mine, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    module = __import__(mine)

    def entered():
        return as_learners(lambda *task: module.noisy(*task))[0]

    first = entered()
    assert entered().fingerprint == first.fingerprint
    (tmp_path / f"{mine}_helper.py").write_text("POWER = 100")
    assert entered().fingerprint != first.fingerprint
    with pytest.raises(ValueError, match="differs from the one that started"):
        first.load()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"learners": "clone"}, "unknown learner"),
        ({"learners": lambda data, player: None}, "cannot be called as"),
        ({"learners": lambda data, player, seed, rate: None}, "missing .* 'rate'"),
        ({"learners": f"{__file__}:calls"}, "write test_sweeps:calls"),
        ({"learners": "no_such_module:f"}, "cannot import"),
        ({"learners": "math:pi"}, "is a function"),
        ({"learners": [lambda *a: 0, lambda *a: 1]}, "two learners are called"),
        ({"learners": "plug_in(rate=1)"}, "has no argument 'rate'"),
        ({"learners": "plug_in(1"}, "cannot read the learner"),
        ({"learners": "plug_in", "options": {"rate": 1}}, "none of the learners"),
        ({"learners": []}, "one or more learners"),
        ({"datasets": "poker/*"}, "no dataset"),
        ({"sizes": [3001]}, "fewer than"),
        ({"seeds": 0}, "seeds must"),
        ({"seeds": MOST_SWEEP_CELLS}, "at most"),
        ({"player": 2}, "player must"),
        ({"timeout": 0}, "timeout must"),
        ({"out": "."}, "not a sweep's own"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(settings, cause, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ValueError, match=cause):
        pplearn.benchmark(**{"datasets": "log"} | settings)
    assert sorted(os.listdir()) == ["log", "report.html"]


def test_intervals_match_scipy_and_failing_never_pays():
    rng = np.random.default_rng(0)
    scores = {"a": rng.uniform(2, 3, 6), "b": rng.uniform(2, 6, 6)}
    rows = [
        {
            "dataset": name,
            "learner": learner,
            "size": 10,
            "seed": seed,
            "score": score if learner == "x" else 0.0,
        }
        for learner in "xy"
        for name, values in scores.items()
        for seed, score in enumerate(values)
    ]
    results = pd.DataFrame(rows).assign(metric="exploitability", status="ok", seconds=0.0)
    results.loc[13:, ["status", "score"]] = "failed", np.nan
    results["normalized"] = results.score
    curve = statistics.curves(results).iloc[0]
    assert [curve.low, curve.high] == pytest.approx(
        stats.ttest_1samp(scores["a"], 0).confidence_interval()
    )
    board = statistics.leaderboard(results).set_index("learner")
    welch = stats.ttest_ind(
        scores["a"] / 2, -scores["b"] / 2, equal_var=False
    ).confidence_interval()
    assert [board.low["x"], board.high["x"]] == pytest.approx(welch)
    assert board["mean"]["y"] == pytest.approx(board["mean"]["x"] - scores["a"][0] / 12)
    assert board.failures.to_dict() == {"x": 0, "y": 11}


@pytest.fixture
def two_workers():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as c:
        yield c.scheduler_address


def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    mine, two_workers, command, tmp_path, no_curves, duel, monkeypatch
):
    learners = ["--learners", f"{mine}:noisy", "plug_in"]
    settings = ["benchmark", "--datasets", "log", "--sizes", "100", "500", "--seeds", "3"]
    settings += learners
    (tmp_path / "hold").touch()
    remote = [sys.executable, "-m", "pplearn", *settings, "--out", "remote"]
    remote += ["--scheduler", two_workers]
    with subprocess.Popen(remote) as sweep:
        try:
            worker = wait_until(lambda: [parent for seed, _, parent in calls() if seed == 2])[0]
            assert psutil.Process(worker).ppid() == os.getpid()
            os.kill(worker, signal.SIGKILL)
        finally:
            (tmp_path / "hold").unlink()
    assert sweep.returncode == 0 and len(calls()) > 6
    command(*settings, "--out", "local")
    local, spread = (
        outcome(pd.read_parquet(f"{folder}/results.parquet")) for folder in ("local", "remote")
    )
    assert (local.status == "ok").all() and local.equals(spread)

    monkeypatch.setenv("SWEEP_TEST_BID", "7")  # which the workers did not inherit

    def as_told(data, player, seed):
        return np.eye(8)[[[int(os.environ.get("SWEEP_TEST_BID", 0))] * 8]]

    told = pplearn.benchmark("log", as_told, 100, 1, "told", scheduler=two_workers)
    highest = pplearn.evaluate(duel, np.eye(8)[[[7] * 8]])
    assert told.results.score[0] == pytest.approx(highest.exploitability)

    making = ["generate", "first_price", "--types", 4, "--noise", 0.1, "--episodes", 2_200_000]
    command(*making, "--out", "here")
    command(*making, "--out", "there", "--scheduler", two_workers)
    here, there = map(ppenvs.load_dataset, ("here", "there"))
    assert content_hash(here) == content_hash(there)
    with cluster.cluster(two_workers) as executor:
        np.testing.assert_array_equal(there.counts(executor).sums, here.counts().sums)


def test_a_scheduler_that_does_not_answer_is_one_line(command, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert "no Dask scheduler" in command(
            "generate", "first_price", "--scheduler", address, fails=True
        )


def test_learners_are_ranked_where_uniform_play_is_optimal(tmp_path, no_curves):
    pennies = ppenvs.Game.from_tables([[[1]]], [[[[[1, -1], [-1, 1]]]]])
    data = ppenvs.generate(pennies, tmp_path / "pennies", episodes=10)
    sweep = pplearn.benchmark(data, {"heads": lambda *_: [[[1, 0]]]}, seeds=1, out=tmp_path / "out")
    # It loses 1, where rewards span 2.
    assert sweep.leaderboard["mean"].tolist() == [pytest.approx(0.5)]
