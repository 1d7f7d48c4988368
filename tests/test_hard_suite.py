import numpy as np
import pandas as pd
import pytest
from oracles import lp_value, worst_case

import ppenvs
import pplearn
from ppenvs.catalog.entries import ENTRIES
from ppenvs.catalog.hard import FAMILIES, HARD_ENTRIES, HardEntry
from ppenvs.games import registry
from pplearn.report import statistics
from pplearn.report.cards import card
from pplearn.report.sweep import difficulty_rows

TRAP = "hard/trap-tune-0-v0"
BLOTTO = "hard/parts-tune-0-v0"


def test_the_suites_are_listed_apart(command):
    hard = ppenvs.dataset_ids(suite="hard")
    assert len(hard) >= 40 and hard == ppenvs.dataset_ids("hard/*")
    assert ppenvs.dataset_ids("*-test-*", "hard") == [name for name in hard if "-test-" in name]
    assert not set(hard) & set(ppenvs.dataset_ids())
    assert [row["id"] for row in command("datasets", "--suite", "hard", "--json")] == hard
    assert "--suite hard" in command("datasets")
    assert "commonest action is a trap" in command("datasets", TRAP)
    with pytest.raises(ValueError, match="suite"):
        ppenvs.dataset_ids(suite="harder")
    with pytest.raises(ValueError, match=f"the closest is {TRAP}"):
        ppenvs.load_dataset(TRAP.replace("v0", "v7"))


def test_no_test_game_is_a_tuning_game_of_any_family():
    games = {"tune": set(), "test": set()}
    for entry in HARD_ENTRIES:
        games[entry.split].add(entry.build().fingerprint)
    assert not games["tune"] & games["test"]
    assert all(family.tune and family.test for family in FAMILIES.values())


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_reproduces_its_rows_and_its_game(family):
    """One id of each; ``python datasets/build.py --check`` rebuilds them all."""
    entry = HardEntry(family, "tune", 0)
    data = ppenvs.load_dataset(entry.id)  # which raises unless the hash matches
    assert len(data) >= 100_000
    from_folder = ppenvs.load_dataset(data.path).game()
    assert from_folder.spec == entry.build().spec
    assert from_folder.fingerprint == data.game().fingerprint == entry.build().fingerprint


def test_a_shuffled_game_is_the_same_game_in_another_order():
    entry = HardEntry("shuffled", "tune", 0)
    arguments = entry.arguments
    ordered, shuffled = ppenvs.make_game(arguments.pop("game"), **arguments), entry.build()
    gaps = [pplearn.nash_conv(game, [None, None]) for game in (ordered, shuffled)]
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-5)
    for axis in range(1, 5):
        steps = [np.abs(np.diff(game.reward_table(), axis=axis)) for game in (ordered, shuffled)]
        assert steps[1].mean() > 3 * steps[0].mean()


@pytest.mark.parametrize("name", ppenvs.dataset_ids("hard/coverage-*"))
def test_the_coverage_family_meets_only_the_weaker_condition(name):
    game, facts = ENTRIES[name].build(), card(ENTRIES[name])
    (_, (expert, _)), *_ = ENTRIES[name].behavior()
    tables = game.prior, game.reward_table()
    assert worst_case(*tables, expert) == pytest.approx(lp_value(*tables), abs=1e-7)
    # A third of the rows meet the expert with each deviation equally often.
    assert facts["concentrability"] <= 3 * max(map(len, game.spec.actions))
    assert facts["full_information_concentrability"] == np.inf


def test_the_commonest_action_of_a_trap_is_worse_than_chance():
    data = ppenvs.load_dataset(TRAP)
    policies = pplearn.fit(data, "commonest").policy, None
    trapped, uniform = (pplearn.evaluate(data.game(), each).exploitability for each in policies)
    assert trapped > uniform


def test_damaged_tables_are_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PPLEARN_CACHE", str(tmp_path))
    name = "hard/players-tune-0-v0"
    (tables,) = ppenvs.load_dataset(name).path.glob("_game-" + "?" * 16 + ".npz")
    with np.load(tables) as stored:
        changed = dict(stored) | {"reward_1": -stored["reward_1"]}
    np.savez(tables, **changed)
    with pytest.warns(UserWarning, match="damaged or changed"):
        data = ppenvs.load_dataset(name)
    assert np.array_equal(data.game().reward_table(1), ENTRIES[name].build().reward_table(1))


def test_an_id_refuses_a_users_game_of_the_same_name(monkeypatch, duel):
    before = ppenvs.load_dataset(BLOTTO)
    monkeypatch.setattr(registry, "_GAMES", dict(registry._GAMES))
    ppenvs.register_game("blotto", lambda **arguments: duel)
    for use in ppenvs.load_dataset, pplearn.benchmark:
        with pytest.raises(ValueError, match="needs pplearn's own game 'blotto'"):
            use(BLOTTO)
    assert before.game().spec == before.spec


def test_a_learner_gains_nothing_by_skipping_a_family():
    players = "hard/players-tune-0-v0"
    cells = [
        (players, "nash_conv", "any", 0.4),
        (players, "nash_conv", "minimax", np.nan),
        (TRAP, "exploitability", "any", 0.2),
        (TRAP, "exploitability", "minimax", 0.1),
        ("elsewhere", "exploitability", "any", 9.0),
    ]
    results = pd.DataFrame(cells, columns=["dataset", "metric", "learner", "normalized"])
    rows = difficulty_rows(statistics.by_difficulty(results.assign(size=10, seed=0)))
    assert [(row["difficulty"], row["any"], row["minimax"]) for row in rows] == [
        ("players", "0.400", None),
        ("trap", "0.200", "0.100"),
        ("all", "0.300", "0.550"),
    ]


def test_a_sweep_puts_every_kind_of_game_on_one_scale(command, tmp_path):
    ids = [f"hard/{family}-tune-0-v0" for family in ("players", "moves", "trap")]
    options = ["--learners", "cloning", "--sizes", 100_000, "--seeds", 1, "--workers", 1]
    facts = command("benchmark", "--datasets", *ids, *options, "--json")
    means = {row["difficulty"]: row["mean"] for row in facts["by_difficulty"]}
    assert [means["players"], means["moves"]] == pytest.approx([1, 1], abs=0.05)  # uniform logs
    assert means["all"] == pytest.approx((means["players"] + means["moves"] + means["trap"]) / 3)
    assert "by difficulty" in (tmp_path / facts["report"]).read_text("utf-8")
