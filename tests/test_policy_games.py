"""A policy is scored by no game but its own, however that game is spelled."""

import gymnasium
import numpy as np
import pytest

import ppenvs
import pplearn

OTHER_GAME = r"made for another game.*pass policy\.table"


def auction(**arguments):
    defaults = {"types": 6, "actions": 6, "objective": "relative"}
    return ppenvs.make_game("first_price", **defaults | arguments)


def learned(game, player=0):
    return pplearn.fit(ppenvs.generate(game, episodes=200), "cloning", player).policy


def solved(game, player=0):
    return pplearn.solve(game).policies[player]


def answered(game, player=0):
    return pplearn.best_response(game, [None], player)


def scorings(game, policy):
    """Each way to score player 0's policy in a game."""
    return [
        lambda: pplearn.evaluate(game, policy, opponents=[None]),
        lambda: pplearn.nash_conv(game, [policy, None]),
    ]


def meetings(game, policy):
    """Each way to play against it."""
    return [
        lambda: pplearn.evaluate(game, None, player=1, opponents=[policy]),
        lambda: ppenvs.generate(game, episodes=5, behavior=(policy, None)),
        lambda: gymnasium.make("ppenvs/FirstPrice-v0", game=game, player=1, opponent=policy),
    ]


@pytest.mark.parametrize("make", [learned, solved, answered])
@pytest.mark.parametrize(
    "change",
    [{"reserve": 0.3}, {"correlation": 0.2}, {"risk_aversion": 0.1}, {"strength": (0.1, 0)}],
    ids=str,
)
def test_other_arguments_make_another_game(make, change, tmp_path):
    make(auction(**change)).save(tmp_path / "policy")
    policy = ppenvs.load_policy(tmp_path / "policy")
    for score in scorings(auction(), policy):
        with pytest.raises(ValueError, match=OTHER_GAME):
            score()
    for meet in meetings(auction(), policy):
        assert meet() is not None
    assert pplearn.evaluate(auction(**change), policy).value <= 1
    assert pplearn.evaluate(auction(), policy.table).value <= 1


@pytest.mark.parametrize("same", [{"noise": 0.2}, {"reserve": 0, "players": 2, "types": [6, 6]}])
def test_noise_and_spelled_out_defaults_do_not(same):
    for made, used in ((auction(**same), auction()), (auction(), auction(**same))):
        policy = learned(made)
        assert pplearn.evaluate(used, policy).value == pplearn.evaluate(made, policy.table).value


def tables(seed, cell=None, **options):
    rng = np.random.default_rng(seed)
    reward = rng.random((2, 1, 8, 8, 8, 8))
    if cell:
        reward[cell] += 0.5
    return ppenvs.Game.from_tables(np.full((1, 8, 8), 1 / 64), reward, **options)


@pytest.mark.parametrize("make", [learned, answered])
@pytest.mark.parametrize("cell", [(0, 0, 0, 0, 0, 0), (0, 0, 7, 1, 2, 3), (1, 0, 3, 3, 5, 1)])
def test_one_cell_makes_another_table(make, cell):
    policy = make(tables(0))
    assert pplearn.evaluate(tables(0), policy, opponents=[None]).value > 0
    with pytest.raises(ValueError, match=OTHER_GAME):
        pplearn.evaluate(tables(0, cell), policy, opponents=[None])


def test_a_game_is_the_same_as_its_tables(tmp_path):
    game = auction(reserve=0.3)
    unnamed = ppenvs.Game.from_tables(game.prior, game.reward_table())
    ppenvs.generate(unnamed, tmp_path, episodes=10)
    forms = [game, unnamed, ppenvs.load_dataset(tmp_path).game()]
    for made in forms:
        for policy in (learned(made), solved(made)):
            values = [pplearn.evaluate(used, policy).value for used in forms]
            assert np.ptp(values) < 1e-12


@pytest.mark.parametrize("make", [learned, answered])
@pytest.mark.parametrize("objectives", [("profit", "relative"), ("relative", "profit")])
@pytest.mark.parametrize(
    ("build", "other"),
    [(auction, {"reserve": 0.3}), (lambda seed=0, **rest: tables(seed, **rest), {"seed": 1})],
)
def test_a_rival_may_come_from_the_other_objective(make, objectives, build, other):
    made, used = objectives
    policy = make(build(objective=made))
    assert len(ppenvs.generate(build(objective=used), episodes=5, behavior=(policy, None))) == 5
    with pytest.raises(ValueError, match=OTHER_GAME):
        pplearn.nash_conv(build(objective=used, **other), [policy, None])


def test_sampled_contexts_are_still_their_game():
    game = auction(features=3)
    data = ppenvs.generate(game, episodes=300)
    policy = pplearn.fit(data, "ppa_pmd", iterations=2).policy
    sample = game.sample_contexts(4)
    expected = pplearn.evaluate(game, policy, contexts=4).value
    assert pplearn.evaluate(sample, policy).value == pytest.approx(expected)
    assert pplearn.evaluate(sample, solved(sample)).exploitability < 1e-6

    other = auction(features=3, reserve=0.3)
    for wrong in (other, other.sample_contexts(4)):
        with pytest.raises(ValueError, match=OTHER_GAME):
            pplearn.evaluate(wrong, policy)
    with pytest.raises(ValueError, match=OTHER_GAME):
        pplearn.evaluate(game.sample_contexts(4, seed=1), solved(sample))
