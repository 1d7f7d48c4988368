"""A user's game of text and vectors, through the commands that draw it."""

from ppenvs.games import registry

GAME = """
import numpy as np, ppenvs

def payoff(context, fronts, troops):
    north = np.sign(troops[0][0] - troops[1][0])
    south = np.sign(troops[0][1] - troops[1][1])
    return np.where(fronts[0] == "north", north, south)

grids = {"types": [["north", "south"]] * 2, "actions": [[(0, 2), (1, 1), (2, 0)]] * 2}
ppenvs.register_game("blotto", lambda: ppenvs.Game.from_function(payoff, **grids))
"""


def test_it_is_run_and_learned_online(command, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_GAMES", dict(registry._GAMES))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "two_fronts.py").write_text(GAME)
    command("online", "two_fronts:blotto", "--rounds", 20, "--runs", 1, "--out", "online")
    command("run", "two_fronts:blotto", "--episodes", 500, "--out", "run")
    assert "3 arms" in (tmp_path / "online/report.html").read_text("utf-8")
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert 'alt="equilibrium' in page  # each policy has a heat map of its own
    assert "mean action" not in page  # the mean of codes says nothing
