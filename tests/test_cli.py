import subprocess
import sys

import numpy as np
import pytest

import ppenvs
import pplearn
from pplearn.cli import COMMANDS, main, options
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
