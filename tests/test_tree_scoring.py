"""``evaluate``, ``nash_conv``, ``best_response`` and the commands, on games of several moves."""

import json

import numpy as np
import pytest

import ppenvs
import pplearn
from ppenvs.engine.stages import StagedGame
from pplearn.cli import main


def random_policies(game, seed=0):
    rng = np.random.default_rng(seed)
    return [own.policy(rng.random(own.shape) ** 3) for own in game.tree.decisions]


@pytest.mark.parametrize(("name", "expected"), [("kuhn", 0.916667), ("leduc", 4.747222)])
def test_uniform_poker_has_its_known_nash_conv(name, expected):
    assert pplearn.nash_conv(name, [None, None]) == pytest.approx(expected, abs=1e-6)
    shortfalls = [pplearn.evaluate(name, None, seat).exploitability for seat in (0, 1)]
    assert sum(shortfalls) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["leduc_poker", "kuhn_poker(players=3)", "first_sealed_auction"])
def test_openspiel_agrees_on_random_and_solved_profiles(name):
    pyspiel = pytest.importorskip("pyspiel")
    judge = pyspiel.load_game(name)
    game = ppenvs.from_openspiel(judge)
    for policies in (random_policies(game), pplearn.solve(game).policies):
        theirs = pyspiel.nash_conv(judge, ppenvs.to_openspiel(game, policies))
        assert pplearn.nash_conv(game, policies) == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize("name", ["bargaining", "best_and_final", "kuhn"])
def test_a_best_response_earns_what_evaluate_says_is_best(name):
    game = ppenvs.make_game(name)
    first, second = random_policies(game)
    best = pplearn.evaluate(game, second, 1, [first]).best_response_value
    report = pplearn.evaluate(game, pplearn.best_response(game, first, player=1), opponents=first)
    assert report.value == pytest.approx(best)
    assert report.regret == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("objective", ["profit", "relative"])
def test_market_outcomes_of_a_price_that_is_always_accepted(objective):
    game = ppenvs.make_game("bargaining", types=3, actions=5, objective=objective)
    quarter, accept = 1, 6
    report = pplearn.evaluate(game, lambda _: quarter, opponents=lambda _: accept)
    assert report.profits == pytest.approx((-1 / 4, 1 / 4))
    assert report.revenue == pytest.approx(0)
    assert report.efficiency == pytest.approx(0)
    assert report.exact


def test_revenue_and_efficiency_of_fixed_bids_for_two_items():
    game = ppenvs.make_game("sequential_auction", types=2, actions=3, budget=None)
    report = pplearn.evaluate(game, lambda _: 1, opponents=lambda _: 0)
    assert report.revenue == pytest.approx(1)
    assert report.profits == pytest.approx((0, 0))
    assert report.efficiency == pytest.approx((1 / 2) / (3 / 4))
    assert report.by_context["efficiency"] == pytest.approx([report.efficiency])


def test_a_lone_player_needs_no_opponents():
    # It sees a coin, and is paid for calling it. The coin lands on 1 three times in four.
    def move(at, actions, outcome):
        return {"coin": at.state["coin"] if at.step else outcome}, {"coin": outcome}, False

    game = StagedGame.from_functions(
        types=[[0]],
        actions=[range(2)],
        steps=2,
        state={"coin": 2},
        signals={"coin": 2},
        move=move,
        pay=lambda move: [1.0 * (move.actions[0] == move.state["coin"])],
        chance=lambda at, actions: [1 / 4, 3 / 4],
        outcomes=2,
    )
    solution = pplearn.solve(game)
    assert (solution.value, solution.gap) == (pytest.approx(7 / 4), 0)
    assert pplearn.evaluate(game, None).regret == pytest.approx(3 / 4)
    assert pplearn.nash_conv(game, solution.policies) == 0
    assert pplearn.evaluate(game, pplearn.best_response(game, [])).value == pytest.approx(7 / 4)


def test_what_does_not_apply_is_refused_with_a_reason():
    with pytest.raises(ValueError, match="one move"):
        pplearn.coverage("kuhn")
    with pytest.raises(ValueError, match="no contexts"):
        pplearn.evaluate("kuhn", None, contexts=4)
    with pytest.raises(ValueError, match="depends on the opponents"):
        pplearn.evaluate("bargaining", None)
    impatient = ppenvs.make_game("bargaining", discount=0.5)
    with pytest.raises(ValueError, match="another game"):
        pplearn.evaluate(impatient, pplearn.solve("bargaining").policies[0], opponents="uniform")


@pytest.mark.parametrize(
    "game",
    [
        "kuhn",
        "bargaining --types 3 --actions 5 --set rounds=2",
        "sequential_auction --types 2 --actions 3 --set rounds=3 --objective relative",
        "dutch --types 3 --actions 4 --players 3",
    ],
)
def test_the_commands_score_what_they_solved_without_being_told_its_sizes(game, tmp_path, capsys):
    def run(*words):
        assert not main([*map(str, words), "--json"])
        return json.loads(capsys.readouterr().out)

    name = game.split()[0]
    solved = run("solve", *game.split(), "--out", tmp_path)
    assert run("evaluate", name, tmp_path)["nash_conv"] == pytest.approx(solved["gap"], abs=1e-12)
    alone = run("evaluate", name, tmp_path / "player_1.npz", "--by-context")
    assert alone.get("exploitability", alone["regret"]) <= solved["tolerance"]
