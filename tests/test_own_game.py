"""A user's game of text and vectors, through the commands that draw it."""

import subprocess
import sys

GAME = """
import numpy as np, ppenvs

def payoff(context, fronts, troops):
    north = np.sign(troops[0][0] - troops[1][0])
    south = np.sign(troops[0][1] - troops[1][1])
    return np.where(fronts[0] == "north", north, south)

grids = {"types": [["north", "south"]] * 2, "actions": [[(0, 2), (1, 1), (2, 0)]] * 2}
ppenvs.register_game("blotto", lambda: ppenvs.Game.from_function(payoff, **grids))
"""


def test_it_is_run_and_learned_online(tmp_path):
    (tmp_path / "mine.py").write_text(GAME)
    commands = [
        "online mine:blotto --rounds 20 --runs 1 --out online",
        "run mine:blotto --episodes 500 --out run",
    ]
    script = f"from pplearn.cli import main\nfor line in {commands}: assert not main(line.split())"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert "3 arms" in (tmp_path / "online/report.html").read_text("utf-8")
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert "actions for each private type" in page
    assert "mean action" not in page  # the mean of codes says nothing
