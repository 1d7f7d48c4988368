"""A user's own game of several moves: what it gives, and what is refused."""

import gc
import types

import numpy as np
import pytest
from test_staged_games import episodes, values_and_regrets

import ppenvs
from ppenvs.engine.stages import StagedGame, load_stages

HEADS = 0.7


def legal(at):
    return [[True, at.step == 0], [True, at.step == 1]]


def move(at, actions, outcome):
    if at.step == 0:
        return {"coin": outcome}, [{"hint": outcome}, {}], False
    return {}, {}, True


def pay(move):
    guessed = move.done * (move.actions[1] == move.state["coin"])
    return [1.0 - guessed if move.at.step else 0.0, guessed]


def chance(at, actions):
    return [1 - HEADS, HEADS] if at.step == 0 else [1, 0]


def guessing(**changes):
    """A bent coin is shown to the first player, and the second guesses it."""
    sizes = {"types": [[0], [0]], "actions": [[0, 1], [0, 1]], "steps": 2, "outcomes": 2}
    names = {"state": {"coin": 2}, "signals": {"hint": 2}}
    rules = {"legal": legal, "move": move, "pay": pay, "chance": chance}
    return StagedGame.from_functions(**sizes | names | rules | changes)


def test_it_has_the_odds_and_the_information_that_its_functions_give():
    game = guessing()
    assert game.spec.constant_sum == 1 and game.spec.reward_ranges == ((0, 1), (0, 1))
    values, regrets = values_and_regrets(game, [None, None])
    assert values == pytest.approx([0.5, 0.5])
    assert regrets == pytest.approx([0, HEADS - 0.5])


def test_noise_falls_on_the_last_step_and_keeps_the_sum():
    first, last = episodes(guessing(noise=0.5), [None, None], 100)
    assert not np.any(first.rewards)
    assert len(set(last.rewards[0])) == 100
    np.testing.assert_allclose(np.sum(last.rewards, axis=0), 1)


def test_one_player_is_enough():
    game = StagedGame.from_functions(
        types=[[0, 1]],
        actions=[range(3)],
        steps=2,
        prior=[0.25, 0.75],
        move=lambda at, actions, outcome: ({}, {}, False),
        pay=lambda move: [move.actions[0] * move.at.types[0]],
    )
    values, regrets = values_and_regrets(game, [None])
    assert (values[0], regrets[0]) == pytest.approx((1.5, 1.5))


def test_the_stored_protocol_holds_nothing_of_the_truth():
    bent = guessing(chance=lambda at, actions: [0.9, 0.1] if at.step == 0 else [1, 0])
    two_headed = guessing(chance=lambda at, actions: [0, 1])
    richer = guessing(pay=lambda move: [2 * np.array(own) for own in pay(move)])
    description, arrays = guessing().protocol.stored()
    for other in bent, two_headed, richer:
        assert other.fingerprint != guessing().fingerprint
        np.testing.assert_equal(other.protocol.stored(), (description, arrays))
    found, seen = [load_stages(description, arrays)], set()
    while found:
        each = found.pop()
        assert not isinstance(each, types.FunctionType | types.MethodType | StagedGame)
        if id(each) not in seen and not isinstance(each, type):
            seen.add(id(each))
            found += gc.get_referents(each)


def test_only_declared_zeros_are_part_of_the_protocol():
    kinds = {"types": [[0, 1], [0, 1]]}
    apart = np.array([[0, 0.5], [0.5, 0]])
    hidden = guessing(**kinds, prior=apart)
    np.testing.assert_equal(hidden.protocol.stored(), guessing(**kinds).protocol.stored())
    declared = guessing(**kinds, dealable=apart > 0, possible=lambda at, _: [True, at.step == 0])
    assert (hidden.tree.leaves, declared.tree.leaves) == (4 * 16, 2 * 8)
    np.testing.assert_allclose(
        values_and_regrets(hidden, [None, None]), values_and_regrets(declared, [None, None])
    )


def test_rules_that_fail_where_the_odds_are_zero_say_what_to_declare():
    def overflowing(at, actions, outcome):
        return {"coin": at.state["coin"] + outcome}, {}, False

    with pytest.raises(ValueError, match="pass possible= or dealable="):
        guessing(move=overflowing)
    guessing(move=overflowing, possible=lambda at, actions: [True, at.step == 0])


def peeking(at):
    return [[True, at.step == 0], np.column_stack([at.state["coin"] >= 0, at.state["coin"] > 0])]


def writing(at, actions, outcome):
    at.state["coin"] += outcome


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"legal": peeking}, "leak hidden information: at step 1, player 1"),
        ({"legal": peeking, "steps": 40, "reward_range": (0, 1)}, "leak"),
        ({"legal": lambda at: [False, True]}, "player 0's legal actions are empty"),
        ({"legal": lambda at: [True]}, "each of 2 seats"),
        ({"legal": lambda at: [[True] * 3] * 2}, "must have shape"),
        ({"move": lambda at, actions, outcome: ({"coin": 2}, {}, True)}, "from 0 to 1"),
        ({"move": lambda at, actions, outcome: ({"coin": -1}, {}, True)}, "from 0 to 1"),
        ({"move": lambda at, actions, outcome: ({"coin": 0.5}, {}, True)}, "integer codes"),
        ({"move": lambda at, actions, outcome: ({}, {"clue": 0}, True)}, "not declared"),
        ({"move": lambda at, actions, outcome: None}, "move must return"),
        ({"move": writing}, "read-only"),
        ({"chance": lambda at, actions: [0.5, 0.6]}, "sum to 1"),
        ({"possible": lambda at, actions: [True, False]}, "over the possible outcomes"),
        ({"dealable": [[False]]}, "at least one deal"),
        ({"types": [[0, 1], [0]], "prior": [[1], [0]], "dealable": [[0], [1]]}, "rules out"),
        ({"outcomes": 1}, "outcomes="),
        ({"pay": lambda move: [np.nan, 0]}, "NaN"),
        ({"pay": lambda move: [np.random.default_rng().random(), 0]}, "must not be random"),
        ({"prior": [0.5, 0.5]}, "the prior has shape"),
        ({"reward_range": (0, 0.5)}, "outside"),
    ],
)
def test_bad_rules_name_their_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        guessing(**changes)


def test_a_game_too_large_to_search_needs_its_range():
    endless = {"steps": 60, "legal": None, "move": lambda at, actions, outcome: ({}, {}, False)}
    with pytest.raises(ppenvs.TooLargeError, match=r"leaves.*reward_range"):
        guessing(**endless)
    assert len(episodes(guessing(**endless, reward_range=(0, 60)), [None, None], 5)) == 60


def test_what_needs_one_move_says_so():
    with pytest.raises(ValueError, match="needs a game of one move"):
        guessing().reward_table()
