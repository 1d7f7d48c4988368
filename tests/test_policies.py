import numpy as np
import pytest
from oracles import random_policy

import ppenvs
import pplearn


@pytest.fixture
def policy(duel):
    return ppenvs.TablePolicy(
        duel.spec, 1, random_policy(np.random.default_rng(0), duel, 1), duel.name
    )


def test_a_policy_survives_saving_under_any_name(policy, tmp_path):
    policy.save(tmp_path / "my.policy")
    loaded = ppenvs.load_policy(tmp_path / "my.policy")
    np.testing.assert_array_equal(loaded.table, policy.table)
    assert (loaded.spec, loaded.player, loaded.game) == (policy.spec, 1, "first_price")


def test_raw_values_find_their_row(policy):
    np.testing.assert_array_equal(policy.probabilities(None, 3 / 7), policy.table[0, 3])
    np.testing.assert_array_equal(policy.probabilities(0, 0.45), policy.table[0, 3])
    with pytest.raises(ValueError, match="far outside"):
        policy.probabilities(0, 45)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-30], lambda data: data[:80] + data[90:]]
)
def test_a_damaged_policy_is_named(policy, tmp_path, damage):
    path = tmp_path / "policy.npz"
    policy.save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"policy\.npz is not a readable policy"):
        ppenvs.load_policy(path)


def test_a_newer_policy_is_refused(policy, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ppenvs.policies.archive.FORMAT_VERSION", 2)
        policy.save(tmp_path / "p")
    with pytest.raises(ValueError, match="newer"):
        ppenvs.load_policy(tmp_path / "p")


@pytest.mark.parametrize(
    ("name", "arguments", "player", "cause"),
    [
        ("all_pay", {}, 1, "the game first_price"),
        ("first_price", {"objective": "profit"}, 1, "relative objective"),
        ("first_price", {}, 0, "player 1, not player 0"),
        ("first_price", {"types": 9}, 1, "shape"),
    ],
)
def test_a_policy_made_for_something_else_is_refused(policy, name, arguments, player, cause):
    game = ppenvs.make_game(name, **{"types": 8, "actions": 8, "objective": "relative"} | arguments)
    with pytest.raises(ValueError, match=cause):
        pplearn.evaluate(game, policy, player, opponents=[None])


def test_rows_must_sum_to_one(duel):
    with pytest.raises(ValueError, match="sum to 1"):
        pplearn.evaluate(duel, np.full((1, 8, 8), 0.2))
