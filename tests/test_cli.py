import json
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from report_logs import auction_table, auctions

import ppenvs
import pplearn
from ppenvs.mechanisms import MECHANISMS
from pplearn.cli import COMMANDS, main, options, output
from pplearn.cli.targets import check_targets
from pplearn.report.page import Page


def test_run_scores_what_it_saves(command, tmp_path, duel):
    facts = command("run", "--episodes", 20_000, "--json")
    policy = ppenvs.load_policy(tmp_path / "pplearn-run/policy.npz")
    assert facts["objective"] == "relative"
    assert facts["learners"][0]["exploitability"] == pytest.approx(
        pplearn.evaluate(duel, policy).exploitability
    )
    page = (tmp_path / "pplearn-run/report.html").read_text("utf-8")
    assert "data:image/svg+xml" in page
    assert "://" not in page

    [small] = facts["smaller_logs"]
    start = ppenvs.load_dataset("pplearn-run/dataset").head(small["episodes"])
    losses = {row["learner"]: row["exploitability"] for row in small["learners"]}
    plug_in = pplearn.evaluate(duel, pplearn.fit(start, "plug_in").policy).exploitability
    assert losses["plug_in"] == pytest.approx(plug_in)
    assert 10 * losses.pop("auto") < min(losses.values())
    assert "gets more out of a small log" in page


def test_from_game_to_score(command):
    assert "first_price" in command("games")
    assert "Each bidder alone knows" in command("games", "all_pay")
    game = ["--objective", "relative", "--types", 4, "--actions", 4, "--set", "reserve=0.2"]
    command("generate", "all_pay", "log", *game)
    assert command("inspect", "log", "--json")["episodes"] == 100_000
    command("fit", "log", "--method", "plug_in", "--player", 1, "--out", "policy")
    scores = command("evaluate", "log", "policy", "--by-context", "--json")
    assert scores["exploitability"] < 0.01
    assert scores["by_context"][0]["revenue"] == pytest.approx(scores["revenue"])
    assert command("solve", "log", "--out", "best", "--json")["gap"] < 1e-8
    assert command("evaluate", "log", "best/player_0.npz", "--json")["exploitability"] < 1e-8


def test_errors_take_one_line(command):
    assert "no dataset" in command("fit", "nowhere", fails=True)
    assert "unknown game" in command("solve", "japanese", fails=True)
    assert "NAME=VALUE" in command("solve", "all_pay", "--set", "reserve", fails=True)


def test_imports_stay_light():
    heavy = ("pplearn", "pandas", "scipy", "pyarrow", "torch")
    script = f"import sys, ppenvs; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_users_game_needs_its_module_only_once(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import ppenvs\n"
        "grids = {'types': [[0, 1]] * 2, 'actions': [[0, 1]] * 2}\n"
        "game = ppenvs.Game.from_function(lambda c, x, a: a[0] == x[1], **grids)\n"
        "ppenvs.register_game('guess', lambda: game)"
    )
    subprocess.run(
        [sys.executable, "-m", "pplearn", "generate", "mine:guess", "log"], cwd=tmp_path, check=True
    )
    game = ppenvs.load_dataset(tmp_path / "log").game()
    assert (game.name, pplearn.solve(game).value) == ("guess", pytest.approx(0.5))


@pytest.mark.parametrize("words", [[], ["--help"], *([name, "--help"] for name in COMMANDS)])
def test_every_command_has_help(words, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(words)
    printed = capsys.readouterr().out
    assert stopped.value.code == 0
    assert printed.startswith(" ".join(["usage: pplearn", *words[:-1]]))
    assert "SUPPRESS" not in printed


COURNOT = """
import numpy as np
import ppenvs

print("chatter")

def cournot(types=5, actions=13, objective="profit"):
    def payoff(context, costs, amounts):
        price = 2 - amounts[0] - amounts[1]
        return (price - costs[0]) * amounts[0], (price - costs[1]) * amounts[1]

    grids = {"types": [np.linspace(0, 1, types)] * 2, "actions": [np.linspace(0, 1, actions)] * 2}
    return ppenvs.Game.from_function(payoff, objective=objective, **grids)

first_price = cournot
ppenvs.register_game("cournot_of_ones_own", cournot)
"""


def test_run_keeps_the_defaults_of_a_users_game(command, tmp_path, monkeypatch):
    monkeypatch.setattr("ppenvs.games.registry._GAMES", ppenvs.games.registry._GAMES.copy())
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_cournot.py").write_text(COURNOT)
    facts = command("run", "my_cournot:cournot_of_ones_own", "--episodes", 2000, "--json")
    data = ppenvs.load_dataset("pplearn-run/dataset")
    assert data.spec.policy_shape(0) == (1, 5, 13)
    assert facts["objective"] == "profit"
    assert "game of the suite" in command("run", "my_cournot:first_price", fails=True)


def test_run_reuses_only_the_log_that_it_would_write(command, monkeypatch):
    monkeypatch.setattr("pplearn.cli.run.comparison_page", lambda *parts: Page("no figures"))
    small = ["--types", 2, "--actions", 2, "--episodes", 100, "--out", "out"]
    assert command("run", *small, "--json") == command("run", *small, "--json")
    assert "overwrite" in command("run", *small, "--seed", 1, fails=True)

    game = ppenvs.load_dataset("out/dataset").game()
    never_bids = np.eye(2)[[[0, 0]]]
    ppenvs.generate(game, "out/dataset", 100, [never_bids, None], overwrite=True)
    assert "overwrite" in command("run", *small, fails=True)


def test_a_command_replaces_only_what_pplearn_wrote(command, duel, tmp_path, monkeypatch):
    ppenvs.generate(duel, "log", 200)
    fit = ["fit", "log", "--method", "cloning"]
    (tmp_path / "mine.csv").write_bytes(b"type,action,probability\r\n0,0,1\r\n")
    np.savez("mine.npz", header=np.arange(3))
    Page("A report").save("edited.html")
    with open("edited.html", "a") as page:
        page.write("<p>My notes</p>")

    for flag, name in (("--csv", "mine.csv"), ("--out", "mine.npz"), ("--report", "edited.html")):
        before = (tmp_path / name).read_bytes()
        assert "that pplearn wrote" in command(*fit, flag, name, fails=True)
        assert (tmp_path / name).read_bytes() == before

    Page("A report").save("ours.html")
    command(*fit, "--csv", "ours.csv", "--out", "ours.npz")
    monkeypatch.setenv("PPLEARN_CACHE", str(tmp_path / "an empty cache"))
    check_targets(table="ours.csv", policy="ours.npz", report="ours.html")
    with open("ours.csv", "ab") as table:
        table.write(b"1,1,0.5\r\n")
    assert "edited" in command(*fit, "--csv", "ours.csv", fails=True)


def test_false_on_the_command_line_is_false():
    parsed = options.settings(["a=False", "b=false", "c=None", "d=[1, 2]", "e=text"])
    assert parsed == {"a": False, "b": False, "c": None, "d": [1, 2], "e": "text"}


ROLES = "--episode lot --player firm --types worth --actions offer"


def test_a_repeated_option_of_import_loses_nothing(command, capsys):
    table = auction_table(20)
    table.assign(site=table.lot % 2, season=table.lot % 3).to_csv("bids.csv", index=False)
    words = ["import", "bids.csv", *ROLES.split(), "--rules", "first_price"]
    command(*words, "--bins", "worth=0,3e6,6e6", "--context", "site", "--context", "season")
    assert len(ppenvs.load_dataset("bids-data").spec.contexts) == 6
    with pytest.raises(SystemExit):
        main([*words, "--sheet", "2023", "--sheet", "2024"])
    assert "--sheet is given twice" in capsys.readouterr().err


def test_an_error_of_import_names_the_commands_options(command):
    table = auction_table(20)
    table.loc[3, "offer"] = np.nan
    table.to_csv("bids.csv", index=False)
    roles = ["--episode", "lot", "--actions", "offer", "--no-types", "--reward", "worth"]
    assert "--drop-incomplete" in command("import", "bids.csv", *roles, fails=True)


MEAN_PRICE = """
from dataclasses import dataclass
from ppenvs.mechanisms import Mechanism, Outcome

@dataclass(frozen=True)
class MeanPrice(Mechanism):
    players = 2

    def outcome(self, seat, bids):
        own, other = bids[seat], bids[1 - seat]
        return Outcome((own > other) + 0.5 * (own == other), (own + other) / 2)
"""


def test_the_commands_take_a_users_mechanism(command, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_rules.py").write_text(MEAN_PRICE)
    auction_table(40).round(-6).assign(lot=np.arange(80) // 2).to_csv("bids.csv", index=False)
    own = "my_rules:MeanPrice"
    with mock.patch.dict(MECHANISMS):
        command("import", "bids.csv", *ROLES.split(), "--keep-copies", "--rules", own)
    with mock.patch.dict(MECHANISMS):
        facts = command("fit", "bids-data", "--method", "cloning", "--mechanism", own, "--json")
    assert facts["episodes"] == 40
    assert "MODULE:CLASS" in command(
        "fit", "bids-data", "--mechanism", "my_rules:Other", fails=True
    )


def test_bid_forgives_capitals_and_not_other_units(command):
    table = auction_table(200)
    table["region"] = np.where(table.lot % 2, "North", "South")
    table["offer"] *= np.where(table.lot % 2, 0.7, 1)
    data = auctions(table.assign(appraisal=3e6), scale="appraisal", context="region", me="Alder")
    policy = pplearn.fit(data).policy
    policy.save("policy")
    lots = {"region": ["North", "NORTH", "South", "North"], "worth": [4e6, 4e6, 4e6, 4e9]}
    lots = pd.DataFrame(lots).assign(appraisal=3e6)
    lots.to_csv("lots.csv", index=False)
    north, shouted, south, mistyped = command("bid", "policy", "lots.csv", "--json")["bids"]
    assert north["bid"] == shouted["bid"] < south["bid"]
    assert mistyped["bid"] is None and "other units" in mistyped["note"]
    assert "nowhere: No such file" in command("bid", "nowhere", "lots.csv", fails=True)


def test_what_only_holds_a_policy_is_told_apart(duel):
    with pytest.raises(ValueError, match="load_policy"):
        pplearn.evaluate(duel, "policy.npz")
    with pytest.raises(ValueError, match=r"give its \.policies"):
        pplearn.evaluate(duel, pplearn.solve(duel))


def test_wide_signs_keep_a_table_aligned():
    rows = [{"地域": "北", "bid": 1}, {"地域": "south", "bid": 2}]
    assert output.table(rows).splitlines() == ["地域   bid", "北     1", "south  2"]


@pytest.mark.parametrize("name", ["my bids.csv", "bids.xlsx"])
def test_import_with_no_columns_lists_them_and_a_command_that_works(name, command, capsys):
    table = auction_table(40).set_axis(["Lot", "Firm", "Our value", "Bid"], axis=1)
    if name.endswith(".csv"):
        Path(name).write_text("Bids, by lot\n\n" + table.to_csv(index=False, sep=";", decimal=","))
    else:
        table.to_excel(name, index=False, startrow=2)
    assert main(["import", name, "--json"]) == 1
    facts = json.loads(capsys.readouterr().out)
    assert facts["columns"] == list(table.columns)
    words = shlex.split(facts["command"].replace("RULES", "first_price"))
    assert command(*words[1:], "--json")["episodes"] == 40
