"""OpenSpiel as the judge of our trees, and as a source of games."""

import pickle

import numpy as np
import pytest
from test_staged_games import VARIANTS, random_tables, values_and_regrets

import ppenvs
from ppenvs.engine.stages import load_stages
from ppenvs.exports.openspiel import from_openspiel, to_openspiel

pyspiel = pytest.importorskip("pyspiel")

# The second player cannot tell whether the first has moved once or twice.
UNEVEN = """EFG 2 R "" { "A" "B" }
p "" 1 1 "" { "short" "long" } 0
p "" 2 1 "" { "l" "r" } 0
t "" 1 "" { 1 -1 }
t "" 2 "" { -2 2 }
p "" 1 2 "" { "x" "y" } 0
p "" 2 1 "" { "l" "r" } 0
t "" 3 "" { -3 3 }
t "" 4 "" { 2 -2 }
t "" 5 "" { -1 1 }
"""
FORGETFUL = UNEVEN.replace('p "" 1 2 "" { "x" "y" }', 'p "" 1 1 "" { "short" "long" }')


def assert_agrees(game):
    tables = random_tables(game)
    values, regrets = values_and_regrets(game, tables)
    profile = to_openspiel(game, tables)
    start = profile.game.new_initial_state()
    assert pyspiel.expected_returns(start, profile, -1, True) == pytest.approx(values, abs=1e-9)
    assert pyspiel.nash_conv(profile.game, profile) == pytest.approx(regrets.sum(), abs=1e-9)
    return profile


@pytest.mark.parametrize("name, arguments", VARIANTS[:-1], ids=str)
def test_openspiel_agrees_on_the_suite(name, arguments):
    profile = assert_agrees(ppenvs.make_game(name, **arguments))
    expected = f"{name}_poker" if name in ("kuhn", "leduc") else "efg_game"
    assert profile.game.get_type().short_name == expected


@pytest.mark.parametrize(
    "name",
    [
        "kuhn_poker(players=3)",
        "liars_dice(dice_sides=3)",
        "goofspiel(num_cards=3,imp_info=True)",
        "first_sealed_auction(max_value=4)",
        "sheriff(num_rounds=2,max_items=2,max_bribe=1)",
        "tiny_hanabi",
        "matrix_rps",
        "goofspiel(num_cards=4,points_order=descending)",
        "dark_hex(num_rows=2,num_cols=2)",
        "catch(rows=3,columns=3)",
    ],
)
def test_openspiel_agrees_on_its_own_games(name):
    assert_agrees(from_openspiel(name))


def test_openspiels_python_tools_take_the_policy_too():
    from open_spiel.python.algorithms import exploitability

    profile = to_openspiel("kuhn", [None, None])
    gap = exploitability.nash_conv(pyspiel.load_game("kuhn_poker"), profile)
    assert gap == pytest.approx(11 / 12)


def test_the_policy_also_plays_a_simultaneous_game_as_it_is():
    from open_spiel.python.algorithms.expected_game_score import policy_value

    game = from_openspiel("goofspiel(num_cards=3,imp_info=True)")
    tables = random_tables(game)
    theirs = policy_value(game.source.new_initial_state(), to_openspiel(game, tables))
    assert theirs == pytest.approx(values_and_regrets(game, tables)[0])


def test_a_game_of_one_move_goes_too():
    import pplearn

    game = ppenvs.make_game("first_price", types=3, actions=4, contexts=2)
    tables = list(np.random.default_rng(0).dirichlet(np.ones(4), (2, 2, 3)))
    profile = to_openspiel(game, tables)
    gap = pyspiel.nash_conv(profile.game, profile)
    assert gap == pytest.approx(pplearn.nash_conv(game, tables), abs=1e-9)


def test_the_step_does_not_tell_apart_the_nodes_of_an_information_set():
    game = from_openspiel(pyspiel.load_efg_game(UNEVEN))
    assert game.decisions(1).shape[1] == 2  # the root and one state
    assert_agrees(game)


def test_an_imported_game_travels():
    game = from_openspiel("kuhn_poker")
    assert game.spec.zero_sum and game.reward_range == (-2, 2)
    assert load_stages(*game.protocol.stored()).tree.shape == game.tree.shape
    assert pickle.loads(pickle.dumps(game)).fingerprint == game.fingerprint


@pytest.mark.parametrize(
    "game, cause",
    [
        ("no_such_game", "has no game"),
        ("kuhn_poker(seats=3)", "cannot load"),
        (3, "expected an OpenSpiel game"),
        ("negotiation", "samples chance"),
        ("chess", r"about \S+ histories"),
        ("liars_dice_ir", "perfect recall"),
        (pyspiel.load_efg_game(FORGETFUL), "perfect recall"),
    ],
    ids=str,
)
def test_games_without_a_tree_are_refused(game, cause):
    with pytest.raises(ValueError, match=cause):
        from_openspiel(game)
