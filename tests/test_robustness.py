"""Mistakes and accidents cost the user nothing, and get a message that names the cause."""

import errno

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from pplearn.models.profit.rivals import Rivals
from pplearn.models.rewards.relevance import matters

BIDS = {"actions": ["a", "b"], "types": ["x", "y"]}


@pytest.fixture
def log():
    return pd.DataFrame(np.random.default_rng(0).integers(0, 4, (200, 4)), columns=list("abxy"))


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["fit", "log", "--csv", "bids.csv"], "bids.csv"),
        (["fit", "log", "--out", "bids.csv"], "bids.csv"),
        (["fit", "log", "--report", "bids.csv"], "bids.csv"),
        (["run", "--out", "."], "report.html"),
        (["solve", "log", "--out", "."], "player_1.npz"),
    ],
)
def test_no_command_replaces_a_users_file(command, tmp_path, duel, words, name):
    ppenvs.generate(duel, "log", 100)
    (tmp_path / name).write_text("value,bid\n")
    assert name in command(*words, fails=True)
    assert (tmp_path / name).read_text() == "value,bid\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(["log", name])


def test_fit_replaces_its_own_results(command, log):
    ppenvs.import_log(log, **BIDS, rules="first_price").save("log")
    for player in (0, 1):
        command(
            "fit",
            "log",
            "--player",
            player,
            "--out",
            "policy",
            "--csv",
            "table",
            "--report",
            "report",
        )
    assert ppenvs.load_policy("policy").player == 1
    assert "of their own" in command("fit", "log", "--out", "same", "--csv", "./same", fails=True)


def test_a_dataset_goes_to_the_one_folder_named(command):
    assert command("generate", "all_pay", "--episodes", 5, "late", "--json")["path"] == "late"
    assert "one folder" in command("generate", "all_pay", "here", "--out", "there", fails=True)


def test_a_spreadsheet_is_not_a_dataset(command, log):
    log.to_csv("bids.csv")
    assert "pplearn import" in command("fit", "bids.csv", fails=True)


def test_a_full_disk_names_the_file_and_keeps_the_old_one(duel, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "full")

    first, second = pplearn.solve(duel).policies
    first.save(tmp_path / "mine")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space left.*mine"):
        second.save(tmp_path / "mine")
    assert [ppenvs.load_policy(path).player for path in tmp_path.iterdir()] == [0]


def test_a_rival_from_another_game_is_refused(duel):
    rival = pplearn.solve(
        ppenvs.make_game("all_pay", types=8, actions=8, objective="relative")
    ).policies[1]
    with pytest.raises(ValueError, match="made for the game all_pay"):
        pplearn.evaluate(duel, pplearn.solve(duel).policies[0], opponents=[rival])


@pytest.mark.parametrize("reward", [np.inf, 9e307, "1e999"])
def test_an_absurd_reward_is_refused(log, reward):
    with pytest.raises(ValueError, match=r"'r' is infinite or huge .* row 200"):
        ppenvs.import_log(log.assign(r=[type(reward)(1)] * 199 + [reward]), **BIDS, reward="r")


def test_booleans_and_dates_work_as_the_table_has_them(log):
    table = (log > 1).assign(won=log.a > 1, day=pd.to_datetime(["2021-03-01", "2021-03-02"] * 100))
    data = ppenvs.import_log(table, **BIDS, context="day", reward="won")
    assert data.action_values[0].tolist() == [False, True]
    assert data.to_pandas().reward_0.tolist() == table.won.tolist()
    policy = pplearn.fit(data, "best_response").policy
    for flag in (True, "True"):
        assert policy.probabilities(table.day[0], flag).tolist() == [0, 1]
    with pytest.raises(ValueError, match="give a type"):
        policy.probabilities("2021-03-01")


def test_stata_files_as_stata_saves_them(log, tmp_path):
    path, labels = tmp_path / "log.dta", {"note": {0: "same", 1: "same"}}
    (log / 10).astype("float32").assign(note=log.a % 2).to_stata(path, value_labels=labels)
    assert ppenvs.import_log(path, **BIDS, rules="first_price").type_values[0].tolist() == [
        0,
        0.1,
        0.2,
        0.3,
    ]
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ValueError, match=r"log\.dta, which may be cut short"):
        ppenvs.import_log(path, **BIDS, rules="first_price")


def test_a_filter_that_matches_nothing_lists_what_would(log):
    with pytest.raises(ValueError, match="no row has part Main; it holds main"):
        ppenvs.import_log(
            log.assign(part="main"), **BIDS, rules="first_price", where={"part": "Main"}
        )


@pytest.mark.parametrize(("premium", "shared"), [(0, 0), (0.2, 0), (0, 0.2)])
def test_only_what_changes_no_reward_is_pooled(premium, shared):
    def payoff(context, types, bids):
        wins = (bids[0] > bids[1]) + 0.5 * (bids[0] == bids[1])
        worth = [
            own + shared * other + premium * (context % 2) for own, other in (types, types[::-1])
        ]
        return wins * (worth[0] - bids[0]), (1 - wins) * (worth[1] - bids[1])

    grids = [np.linspace(0, 1, 5)] * 2
    game = ppenvs.Game.from_function(
        payoff, types=grids, actions=grids, contexts=np.arange(8), noise=0.1
    )
    data = ppenvs.generate(game, episodes=10_000)
    view = Rivals(data.spec, 0, with_type=True).view(data.counts())
    assert (matters(view, 0), matters(view, 2)) == (premium > 0, shared > 0)
    result = pplearn.fit(data, "best_response")
    truth = pplearn.evaluate(game, result.policy, opponents=[None])
    assert truth.regret < 0.02 * truth.value
    assert (
        result.certificate.value_at_least
        <= result.estimate.value
        == pytest.approx(truth.value, abs=0.02)
    )


def test_a_crowd_shares_its_bins_and_its_reward_across_contexts():
    rng = np.random.default_rng(0)
    values, bids = rng.random((2, 6000, 3))
    table = pd.DataFrame(
        {"value": values.ravel(), "bid": bids.ravel(), "region": np.arange(18_000) // 3 % 40}
    )
    table["profit"] = ((bids == bids.max(axis=1, keepdims=True)) * (values - bids)).ravel()
    data = ppenvs.import_log(table, "bid", "value", "region", reward="profit", group_size=3, bins=8)
    assert list(data.header.details["receipt"]["bins"]) == ["value", "bid"]
    learned = pplearn.fit(data).policy.table.mean(axis=0) @ data.action_values[0]
    assert learned[2:] == pytest.approx(2 / 3 * data.type_values[0][2:], abs=0.12)


def tenders(spread):
    rng = np.random.default_rng(0)
    cost = np.repeat(rng.lognormal(11, spread, 3000), 4) * rng.uniform(0.7, 1, 12_000)
    return pd.DataFrame({"cost": cost, "ask": cost * rng.uniform(1.05, 1.25, 12_000)})


def test_contracts_of_many_sizes_get_sober_asks(command):
    tenders(0.8).to_csv("tenders.csv")
    columns = ["--types", "cost", "--actions", "ask", "--group-size", 4, "--rules", "procurement"]
    assert "margins" in command("import", "tenders.csv", "log", *columns, "--bins", 8)
    text = command("fit", "log", "--method", "best_response", "--out", "policy")
    assert "earn less than the logged play" not in text
    policy = ppenvs.load_policy("policy")
    for cost in (20_000, 50_000, 200_000):
        assert 1.1 * cost < policy.probabilities(type=cost) @ policy.action_values < 1.16 * cost


def test_one_mistyped_value_does_not_take_the_bins():
    table = tenders(0.1)
    table.loc[0] *= 1000
    data = ppenvs.import_log(table, "ask", "cost", group_size=4, rules="procurement", bins=20)
    assert (data.type_values[0] < 1e5).sum() >= 14 <= (data.action_values[0] < 1e5).sum()


@pytest.mark.parametrize("rules", ["all_pay", "lottery"])
def test_where_losers_pay_a_hopeless_value_stays_out(rules):
    values = np.random.default_rng(0).uniform(10, 100, 2000)
    table = pd.DataFrame({"value": values, "bid": 200 + values})
    data = ppenvs.import_log(table, "bid", "value", group_size=2, rules=rules, bins=30)
    assert (
        pplearn.fit(data, "best_response").policy.probabilities(type=60) @ data.action_values[0]
        == 0
    )


def test_whole_floats_serve_as_seats_and_counts():
    game = ppenvs.make_game("first_price", players=2.0, types=3.0, actions=3.0)
    table = np.full((1, 3, 3), 1 / 3)
    assert ppenvs.TablePolicy(game.spec, 1.0, table).player == 1
    assert len(ppenvs.generate(game, episodes=1e2, seed=1.0).sample(10.0, seed=2.0)) == 10
    env = ppenvs.batched_env(game, num_envs=2.0)
    assert len(env.reset(seed=0)[0]) == 2
