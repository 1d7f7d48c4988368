"""A policy holds only what its player may know: in memory, in its file and in its CSV."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from ppenvs.policies import NetworkPolicy
from pplearn.report.policies import write_policy_csv

COLUMNS = {"types": ["ours", "theirs"], "actions": ["our_bid", "their_bid"]}


@pytest.fixture(scope="module")
def log():
    """Only the rival's values end in .37, and no bid does."""
    rng = np.random.default_rng(0)
    ours = rng.integers(20, 60, 1500) * 1.0
    theirs = rng.integers(10, 70, 1500) + 0.37
    our_bid, their_bid = np.floor(np.array([ours, theirs]) * rng.uniform(0.3, 0.9, (2, 1500)))
    won = (1 + np.sign(our_bid - their_bid)) / 2
    profits = {
        "our_profit": won * (ours - our_bid),
        "their_profit": (1 - won) * (theirs - their_bid),
    }
    bids = {"our_bid": our_bid, "their_bid": their_bid}
    return pd.DataFrame({"ours": ours, "theirs": theirs, **bids, **profits})


def numbers_in(item):
    if isinstance(item, dict):
        item = list(item.values())
    if isinstance(item, list):
        return [number for part in item for number in numbers_in(part)]
    return [item] if isinstance(item, float) else []


@pytest.mark.parametrize(
    ("earned", "method"),
    [
        ({"reward": ["our_profit", "their_profit"]}, "cloning"),
        ({"rules": "first_price"}, "best_response"),
        ({"rules": "first_price"}, "cloning"),
        ({"rules": "second_price"}, "best_response"),
        ({"rules": "all_pay", "objective": "relative"}, "cloning"),
    ],
    ids=str,
)
def test_no_value_of_the_rival_is_in_the_policy(log, earned, method, tmp_path):
    result = pplearn.fit(ppenvs.import_log(log, **COLUMNS, **earned), method)
    policy = result.policy
    policy.save(tmp_path / "policy")
    write_policy_csv(result, tmp_path / "policy.csv")

    with np.load(tmp_path / "policy") as archive:
        held = numbers_in(json.loads(archive["header"].tobytes()))
    held += pd.read_csv(tmp_path / "policy.csv").iloc[:, :-1].to_numpy().ravel().tolist()
    cents = np.round(np.array(held) * 100) % 100
    assert not np.isin(cents, [37, 63]).any()  # a value, or a profit that follows from one
    memory = pickle.dumps(policy)
    assert not any(value.tobytes() in memory for value in np.unique(log.theirs))

    loaded = ppenvs.load_policy(tmp_path / "policy")
    np.testing.assert_array_equal(loaded.spec.types[0].values, np.unique(log.ours))
    np.testing.assert_array_equal(loaded.probabilities(type=41), policy.probabilities(type=41))


def test_forgetting_types_keeps_the_answers_at_the_rest():
    spec = ppenvs.make_game("first_price", types=5, actions=3, contexts=2).spec
    rng = np.random.default_rng(0)
    layer = {"weights_0": rng.normal(size=(2, 2, 15)), "biases_0": rng.normal(size=(2, 15))}
    network = NetworkPolicy(spec, 0, np.array([[0], [1]]), np.array([[0], [1]]), **layer)
    for policy in (network, ppenvs.TablePolicy(spec, 0, network.table)):
        kept = policy.select_types(np.array([1, 4]))
        np.testing.assert_allclose(kept.table, policy.table[:, [1, 4]], atol=1e-6)
        np.testing.assert_allclose(kept.probabilities(1, 1), policy.probabilities(1, 1), atol=1e-6)
        with pytest.raises(ValueError, match="entries"):
            kept.act(ppenvs.Layout(spec).observations(0, np.array([0]), np.array([1])))


@pytest.mark.parametrize("seat", [0, 1])
def test_a_saved_policy_acts_where_the_seats_grids_differ(seat, tmp_path):
    env = ppenvs.parallel_env("first_price", types=(3, 6), actions=(6, 7), contexts=2)
    _, types, actions = env.game.spec.policy_shape(seat)
    own_code = np.eye(types, actions)
    ppenvs.TablePolicy(env.game.spec, seat, [own_code] * 2).save(tmp_path / "policy")
    policy = ppenvs.load_policy(tmp_path / "policy")
    for seed in range(20):
        observation = env.reset(seed=seed)[0][env.possible_agents[seat]]
        assert policy.act(observation) == observation[env.layout.type_columns].argmax()
