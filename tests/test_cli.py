import subprocess
import sys

import pytest

import ppenvs
import pplearn


def test_run_scores_what_it_saves(command, tmp_path, duel):
    facts = command("run", "--episodes", 20_000, "--json")
    policy = ppenvs.load_policy(tmp_path / "pplearn-run/policy.npz")
    assert facts["objective"] == "relative"
    assert facts["learners"][0]["exploitability"] == pytest.approx(
        pplearn.evaluate(duel, policy).exploitability
    )
    page = (tmp_path / "pplearn-run/report.html").read_text("utf-8")
    assert "data:image/png" in page
    assert "http" not in page.replace(page.split("base64,")[1].split('"')[0], "")


def test_from_game_to_score(command):
    assert "first_price" in command("games")
    assert "Each bidder alone knows" in command("games", "all_pay")
    command(
        "generate",
        "all_pay",
        "log",
        "--objective",
        "relative",
        "--types",
        4,
        "--actions",
        4,
        "--set",
        "reserve=0.2",
    )
    assert command("inspect", "log", "--json")["episodes"] == 100_000
    command("fit", "log", "--method", "plug_in", "--player", 1, "--out", "policy")
    scores = command("evaluate", "log", "policy", "--by-context", "--json")
    assert scores["exploitability"] < 0.01
    assert scores["by_context"][0]["revenue"] == pytest.approx(scores["revenue"])
    assert command("solve", "log", "--out", "best", "--json")["gap"] < 1e-8
    assert command("evaluate", "log", "best/player_0.npz", "--json")["exploitability"] < 1e-8


def test_errors_take_one_line(command):
    assert "no dataset" in command("fit", "nowhere", fails=True)
    assert "unknown game" in command("solve", "dutch", fails=True)
    assert "NAME=VALUE" in command("solve", "all_pay", "--set", "reserve", fails=True)


def test_imports_stay_light():
    heavy = ("pplearn", "pandas", "scipy", "pyarrow", "torch")
    script = f"import sys, ppenvs; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_users_game_needs_its_module_only_once(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import ppenvs\n"
        "grids = {'types': [[0, 1]] * 2, 'actions': [[0, 1]] * 2}\n"
        "ppenvs.register_game('guess', lambda: ppenvs.Game.from_function(lambda c, x, a: a[0] == x[1], **grids))"
    )
    subprocess.run(
        [sys.executable, "-m", "pplearn", "generate", "mine:guess", "log"], cwd=tmp_path, check=True
    )
    game = ppenvs.load_dataset(tmp_path / "log").game()
    assert (game.name, pplearn.solve(game).value) == ("guess", pytest.approx(0.5))
