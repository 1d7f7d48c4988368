"""Auctions with continuous bids: their environments, logs, field policies and commands."""

import copy
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test

import ppenvs
import pplearn

FIXTURES = Path(__file__).parent / "fixtures" / "v2"
GAMES = [
    ("first_price", {}),
    ("second_price", {"players": 3, "reserve": 0.2, "noise": 0.1}),
    ("all_pay", {"support": [(0, 1), (0.5, 2)]}),
    ("procurement", {"strength": [1, -1], "budget": 0.8}),
]


def continuous(name="first_price", **arguments):
    return ppenvs.make_game(name, continuous=True, **arguments)


def half(observation):
    return observation[..., 0] / 2


@pytest.mark.filterwarnings("ignore:.*normalized space", "ignore:Observation numpy array is all")
@pytest.mark.parametrize(("name", "arguments"), GAMES)
def test_the_libraries_accept_the_environments(name, arguments):
    game = continuous(name, **arguments)
    parallel_api_test(ppenvs.parallel_env(game))
    parallel_seed_test(lambda: ppenvs.parallel_env(game))
    api_test(ppenvs.aec_env(game))
    env_id = f"ppenvs/{name.title().replace('_', '')}-v0"
    check_env(gymnasium.make(env_id, continuous=True, **arguments).unwrapped)

    env = pickle.loads(pickle.dumps(ppenvs.parallel_env(game, render_mode="ansi")))
    for _ in range(20):
        observations, _ = env.reset()
        assert all(env.observation_space(a).contains(each) for a, each in observations.items())
        assert env.state_space.contains(env.state())
        assert env.state().tolist() == [each[0] for each in observations.values()]
        env.step({agent: env.action_space(agent).sample() for agent in env.agents})
    assert f"type {env.state()[0]:.4g}, action" in env.render()


def test_a_bid_out_of_range_counts_as_the_nearer_end():
    env = ppenvs.parallel_env("first_price", continuous=True, reserve=0.7)
    for bid, price in [(5, 1), (np.float32([0.7]), 0.7), (np.array(0.8), 0.8), (0.69, None)]:
        value = float(env.reset()[0]["bidder_0"][0])
        _, rewards, *_ = env.step({"bidder_0": bid, "bidder_1": -3.0})
        assert rewards == {"bidder_0": value - price if price else 0, "bidder_1": 0}
    env.reset()
    for wrong in [np.nan, [0.1, 0.2], "much", None]:
        with pytest.raises(ValueError, match="bidder_0's action"):
            env.step({"bidder_0": wrong, "bidder_1": 0.5})


@pytest.mark.parametrize("seed", [0, list(range(50))])
def test_a_vector_environment_pays_and_logs_what_evaluate_expects(seed, tmp_path):
    arguments = {"continuous": True, "support": [(0, 1), (0, 2)], "reserve": 0.1}
    env = gymnasium.make_vec("ppenvs/FirstPrice-v0", 50, player=1, opponent=half, **arguments)
    paid = []
    with ppenvs.ParquetLogger(env, tmp_path) as logger:
        observations, _ = logger.reset(seed=seed)
        for _ in range(40):
            observations, rewards, *_ = logger.step(observations[:, :1] / 3)
            paid += rewards.tolist()
    data = ppenvs.load_dataset(tmp_path)
    rows = data.to_pandas()
    assert rows.reward_1.tolist() == paid
    assert rows.action_0.tolist() == (rows.type_0 / 2).tolist()
    value = pplearn.evaluate(data.game(), lambda o: o[..., 0] / 3, 1, half).value
    assert np.mean(paid) == pytest.approx(value, abs=4 * np.std(paid) / np.sqrt(len(paid)))


def test_a_logger_records_the_bids_as_they_counted(tmp_path):
    env = ppenvs.parallel_env("all_pay", continuous=True, render_mode="rgb_array")
    with ppenvs.ParquetLogger(env, tmp_path) as logger:
        observations, _ = logger.reset(seed=1)
        logger.step({"bidder_0": 7.0, "bidder_1": 0.25})
        assert copy.deepcopy(env).render().ndim == 3
    (row,) = ppenvs.load_dataset(tmp_path).to_pandas().to_dict("records")
    values = [float(each[0]) for each in observations.values()]
    assert list(row.values()) == [*values, 1, 0.25, values[0] - 1, -0.25]


def test_types_follow_their_tilt_and_mixtures_keep_their_amounts():
    game = continuous(support=(2, 4), strength=[1, 0])
    behavior = [(0.5, [half, half]), (0.5, [lambda o: 0.125, None])]
    data = ppenvs.generate(game, None, 4000, behavior)
    rows = data.to_pandas()
    assert rows.type_0.mean() == pytest.approx(2 + 1 / np.tanh(1), abs=0.03)
    assert ((rows.action_0 == 0.125) | (rows.action_0 == rows.type_0 / 2)).all()
    arrays = data.to_arrays(1)
    assert arrays["observations"][:, 0].tolist() == rows.type_1.tolist()
    assert arrays["actions"][:, 0] == pytest.approx(rows.action_1)


@pytest.mark.parametrize(
    ("name", "arguments", "seat"),
    [
        ("first_price", {"players": 3, "reserve": 0.2}, 2),
        ("second_price", {}, 0),
        ("procurement", {"strength": [1, -1], "budget": 0.9}, 1),
    ],
)
def test_a_field_policy_is_learned_scored_and_played(name, arguments, seat, tmp_path):
    game = continuous(name, **arguments)
    played = list(pplearn.solve(game).policies)
    ppenvs.generate(game, tmp_path / "log", 2000, played)
    data = ppenvs.load_dataset(tmp_path / "log")
    result = pplearn.fit(data, player=seat)
    result.policy.save(tmp_path / "policy")
    policy = ppenvs.load_policy(tmp_path / "policy")

    rivals = played[:seat] + played[seat + 1 :]
    scores = pplearn.evaluate(data.game(), policy, opponents=rivals)
    assert scores.value > 0.97 * scores.best_response_value
    assert 0.5 * scores.value < result.certificate.value_at_least < scores.value

    played[seat] = policy
    again = ppenvs.generate(game, None, 300, played).to_arrays(seat)
    assert ppenvs.parallel_env(game).action_space(game.agents[seat]).contains(policy.act([0.5]))
    assert again["actions"] == pytest.approx(policy.act(again["observations"]))


def test_a_stored_log_opens():
    data = ppenvs.load_dataset(FIXTURES / "continuous")
    fresh = ppenvs.generate(continuous(reserve=0.2, strength=[1, 0]), None, 20, seed=3)
    assert data.game().fingerprint == fresh.game().fingerprint
    assert np.allclose(data.to_pandas(), fresh.to_pandas())
    best_rival = np.where(data.to_pandas().action_1 < 0.2, -np.inf, data.to_pandas().action_1)
    assert data.field.rival_low.tolist() == best_rival.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"types": 8}, "types is for games on grids"),
        ({"objective": "relative"}, "objective is for games on grids"),
        ({"entry_fee": 0.1}, "entry_fee is for games on grids"),
        ({"correlation": 0.5}, "correlation is for games on grids"),
        ({"support": (1, 0)}, "low < high"),
        ({"support": [(0, 1)] * 3}, "each of the 2 players"),
        ({"support": (1000, 1000.001)}, "float32"),
        ({"continuous": "no"}, "True or False"),
        ({"continuous": False, "support": (0, 2)}, "needs continuous=True"),
    ],
)
def test_arguments_that_do_not_apply_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ppenvs.make_game("first_price", **{"continuous": True, **arguments})


def test_what_needs_grids_says_so(tmp_path):
    game = continuous()
    calls = [
        lambda: game.payoff(0),
        lambda: ppenvs.Layout(game.spec),
        lambda: game.reward_table(),
        lambda: game.sample_contexts(3),
        lambda: ppenvs.write_efg(game, tmp_path / "game.efg"),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="grids"):
            call()
    with pytest.raises(ValueError, match="cloning does not take"):
        pplearn.fit(ppenvs.generate(game, None, 100), "cloning")
    with pytest.raises(ValueError, match="a function from an observation to a bid"):
        pplearn.evaluate(game, np.ones((1, 2, 2)) / 2, opponents="self")


def test_the_commands(command):
    def facts(*words):
        return command(*words, "--json")

    game = ["first_price", "--continuous", "--set", "reserve=0.1"]
    assert facts("solve", *game, "--out", "solved")["gap"] < 1e-4
    policies = ["solved/player_0.npz", "solved/player_1.npz"]
    facts("generate", *game, "--out", "log", "--episodes", "1000", "--behavior", *policies)
    assert facts("evaluate", "log", "solved", "--by-context")["nash_conv"] < 1e-4
    facts("fit", "log", "--player", "1", "--out", "learned.npz")
    scores = facts("evaluate", *game, "learned.npz", "--opponents", policies[0])
    assert (scores["player"], scores["precision"] < 1e-4, scores["regret"] < 3e-3) == (1, 1, 1)
    assert "bidder_1" in command("inspect", "log", "--player", "1")

    (row,) = facts("run", "procurement", "--continuous", "--episodes", "1000")["learners"]
    assert row["regret_against_logged"] < 3e-3
