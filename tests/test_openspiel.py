"""OpenSpiel as the judge of our trees, and as a source of games."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from test_staged_games import VARIANTS, random_tables, values_and_regrets

import ppenvs
import pplearn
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

# A coin decides who moves first, and neither player learns which it was.
UNORDERED = """EFG 2 R "" { "A" "B" }
c "" 1 "" { "heads" 1/4 "tails" 3/4 } 0
p "" 1 1 "" { "out" "in" } 0
t "" 1 "" { 1 0 }
p "" 2 1 "" { "out" "in" } 0
t "" 2 "" { -2 2 }
t "" 3 "" { 3 -1 }
p "" 2 1 "" { "out" "in" } 0
t "" 4 "" { 0 1 }
p "" 1 1 "" { "out" "in" } 0
t "" 5 "" { 2 -3 }
t "" 6 "" { -1 4 }
"""


class Scripted(pyspiel.Game):
    """A coin picks a script. Each entry lists who moves at once, each as (seat, name, actions)."""

    def __init__(self, *scripts):
        self.scripts = scripts
        kind = pyspiel.load_game("goofspiel").get_type()
        super().__init__(kind, pyspiel.GameInfo(3, 2, 2, -1.0, 1.0, None, 8), {})

    def new_initial_state(self):
        return ScriptedState(self)

    def make_py_observer(self, *_):
        name = ScriptedState.information_state_string
        return SimpleNamespace(tensor=None, dict={}, set_from=lambda *_: None, string_from=name)


class ScriptedState(pyspiel.State):
    def __init__(self, game):
        super().__init__(game)
        self.script, self.played = None, []

    def current_player(self):
        if self.script is None:
            return pyspiel.PlayerId.CHANCE
        return pyspiel.PlayerId.SIMULTANEOUS if self.script else pyspiel.PlayerId.TERMINAL

    def is_terminal(self):
        return self.script == []

    def chance_outcomes(self):
        return [(0, 0.25), (1, 0.75)]

    def _legal_actions(self, player):
        return next((actions for seat, _, actions in self.script[0] if seat == player), [])

    def _apply_action(self, action):
        self.script = list(self.get_game().scripts[action])

    def _apply_actions(self, actions):
        self.played += [(seat, name, actions[seat]) for seat, name, _ in self.script.pop(0)]

    def _action_to_string(self, player, action):
        return str(action)

    def information_state_string(self, player):
        now = [name for seat, name, _ in self.script[0] if seat == player]
        return str([move for move in self.played if move[0] == player] + now)

    def returns(self):
        seed = [self.history()[0], *(action + 1 for _, _, action in self.played)]
        return np.random.default_rng(seed).uniform(-1, 1, 2).tolist()


def assert_agrees(game, tables=None):
    tables = tables or random_tables(game)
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
    game = ppenvs.make_game("first_price", types=3, actions=4, contexts=2)
    tables = list(np.random.default_rng(0).dirichlet(np.ones(4), (2, 2, 3)))
    profile = to_openspiel(game, tables)
    gap = pyspiel.nash_conv(profile.game, profile)
    assert gap == pytest.approx(pplearn.nash_conv(game, tables), abs=1e-9)


def test_the_step_does_not_tell_apart_the_nodes_of_an_information_set():
    game = from_openspiel(pyspiel.load_efg_game(UNEVEN))
    assert game.decisions(1).shape[1] == 2  # the root and one state
    assert_agrees(game)


A, B = (0, "a", [0, 1]), (1, "b", [0, 2])
FORCED = (0, "forced", [2])


@pytest.mark.parametrize(
    "scripts, states",
    [
        (([[FORCED], [B], [A]], [[B], [FORCED], [A]]), [1, 1]),
        (([[FORCED], [B], [A]], [[B], [FORCED], [(0, "other", [1, 2])], [A]]), [4, 1]),
        (([[A, B]], [[A], [B]]), [1, 1]),
        (([[A, B], [A, B]], [[B], [A], [A], [B]]), [3, 3]),
    ],
)
def test_forced_and_simultaneous_moves_give_way_to_the_order_of_choices(scripts, states):
    game = from_openspiel(Scripted(*scripts))
    assert [own.shape[1] - 1 for own in game.tree.decisions] == states
    assert assert_agrees(game).game.get_type().short_name == "turn_based_simultaneous_game"


@pytest.mark.parametrize(
    "name, arguments", [("kuhn", {}), ("bargaining", {"types": 2, "actions": 3, "rounds": 2})]
)
def test_openspiel_agrees_on_learned_policies(name, arguments):
    game = ppenvs.make_game(name, **arguments)
    data = ppenvs.generate(game, episodes=1000, seed=0)
    policies = [pplearn.fit(data, player=seat).policy for seat in (0, 1)]
    profile = assert_agrees(game, policies)
    gap = pyspiel.nash_conv(profile.game, profile)
    assert gap == pytest.approx(pplearn.nash_conv(game, policies), abs=1e-9)
    assert gap < pplearn.nash_conv(game, [None, None])


def test_players_of_a_game_without_information_states_recall_all_that_they_observed():
    game = from_openspiel("phantom_go(board_size=2,max_game_length=4)")
    recalled = [set(), set()]

    def uniform_value(state, memories):
        if state.is_terminal():
            return np.array(state.returns())
        memories = [(*own, state.observation_string(seat)) for seat, own in enumerate(memories)]
        mover, actions = state.current_player(), state.legal_actions()
        if len(actions) > 1:
            recalled[mover].add(memories[mover])
        values = []
        for action in actions:
            after = list(memories)
            after[mover] += (action,)
            values.append(uniform_value(state.child(action), after))
        return np.mean(values, axis=0)

    expected = uniform_value(game.source.new_initial_state(), [(), ()])
    assert values_and_regrets(game, [None, None])[0] == pytest.approx(expected, abs=1e-9)
    assert [own.shape[1] - 1 for own in game.tree.decisions] == list(map(len, recalled))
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
        ("crossword", "cannot list"),
        ("chess", r"about \S+ histories"),
        ("liars_dice_ir", "perfect recall"),
        (pyspiel.load_efg_game(FORGETFUL), "perfect recall"),
        (pyspiel.load_efg_game(UNORDERED), "in which order they choose"),
        ("dark_hex(num_rows=1,num_cols=3)", "neither over nor has a legal move"),
    ],
    ids=str,
)
def test_games_without_a_tree_are_refused(game, cause):
    with pytest.raises(ValueError, match=cause):
        from_openspiel(game)
