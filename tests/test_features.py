"""Learning where the context is a vector of features, scored in contexts that were never logged."""

from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from ppenvs.catalog.constructions import blended
from ppenvs.core.grids import ProductGrid
from ppenvs.core.sampling import stream
from ppenvs.policies.features import FeaturePolicy
from pplearn import cli
from pplearn.models.features.network import Network

FIXTURE = Path(__file__).parent / "fixtures" / "v2" / "features.policy"
COLUMNS = {"actions": ["bid_0", "bid_1"], "types": ["value_0", "value_1"]}
CONTEXT = ["size", "age", "region"]


def ceiling(table):
    """The rival's bid is uniform below this."""
    return (4 + table["size"] + 3 * (table["region"] == "south")).to_numpy()


def auctions(rows, seed):
    """First-price auctions in which the best bid is min(value / 2, ceiling), in closed form."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"size": rng.uniform(0, 30, rows), "age": rng.lognormal(size=rows)})
    table["region"] = rng.choice(["north", "south"], rows)
    table["value_0"] = rng.integers(20, 81, rows)
    table["value_1"] = rng.integers(40, 81, rows)
    table["bid_0"] = rng.random(rows) * table["value_0"]
    table["bid_1"] = rng.random(rows) * ceiling(table)
    return table


def profits(table, bids):
    """``[rows, bids]``: player 0's mean profit against the rival's uniform bid."""
    wins = (np.asarray(bids) / ceiling(table)[:, None]).clip(0, 1)
    return (table["value_0"].to_numpy()[:, None] - bids) * wins


@pytest.fixture(scope="module")
def answer():
    log = auctions(3000, seed=0)
    bins = {"bid_0": 20, "bid_1": 20}
    data = ppenvs.import_log(log, **COLUMNS, context=CONTEXT, rules="first_price", bins=bins)
    return pplearn.fit(data, "best_response")


def test_the_network_follows_its_gradient():
    rng = np.random.default_rng(0)
    network = Network([3, 5, 4, 2], rng)
    network.parameters[:] = rng.standard_normal(len(network.parameters))
    inputs, pull = rng.standard_normal((7, 3), np.float32), rng.standard_normal((7, 2))
    start, slopes = network.parameters.copy(), []
    for nudge in 1e-3 * np.eye(len(start)):
        network.parameters[:] = start + nudge
        above = (network(inputs) * pull).sum()
        network.parameters[:] = start - nudge
        slopes.append((above - (network(inputs) * pull).sum()) / 2e-3)
    network.parameters[:] = start
    network(inputs)
    network.ascend(pull, rate=0.01)  # Adam's first step is the rate times the gradient's sign
    clear = np.abs(slopes) > 0.01
    assert np.allclose(
        (network.parameters - start)[clear], 0.01 * np.sign(slopes)[clear], atol=1e-4
    )


def test_auto_plays_an_equilibrium_of_a_general_sum_game():
    game = ppenvs.make_game("first_price", types=5, actions=5, features=8)
    data = ppenvs.generate(game, episodes=4000)
    results = [pplearn.fit(data, player=seat) for seat in (0, 1)]
    policies = [result.policy for result in results]
    assert pplearn.nash_conv(game, policies) < 0.02 * pplearn.nash_conv(game, [None, None])
    value = pplearn.evaluate(game, policies[0], opponents="uniform", contexts=2000).value
    assert results[0].estimate.low < value < results[0].estimate.high
    assert results[0].certificate.trivial

    env = ppenvs.parallel_env(game)
    observations, _ = env.reset(seed=0)
    assert policies[0].act(observations[env.agents[0]], 0) in range(5)


def test_a_best_response_to_several_logged_rivals_follows_the_context(tmp_path):
    game = ppenvs.make_game("procurement", types=5, actions=5, features=6, players=3, noise=0.05)
    env = gymnasium.make_vec("ppenvs/Procurement-v0", 5000, game=game)
    with ppenvs.ParquetLogger(env, tmp_path / "log") as logged:
        logged.reset(seed=0)
        logged.step(np.random.default_rng(0).integers(5, size=5000))
    result = pplearn.fit(tmp_path / "log", "best_response", player=2)
    score = pplearn.evaluate(game, result.policy, opponents="uniform")
    assert score.regret < 0.05 * score.value


def test_an_action_that_the_log_avoided_in_some_contexts_is_not_played_there():
    """Higher actions pay more, but the logged player knew of a fine where the load is high."""
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.random((3000, 3)), columns=["load", "heat", "wind"])
    log["ours"] = rng.integers(np.where(log["load"] > 0.5, 2, 4))
    log["theirs"] = rng.integers(2, size=len(log))
    log["profit"], log["their_profit"] = log["ours"] + log["heat"], log["theirs"]
    data = ppenvs.import_log(
        log,
        actions=["ours", "theirs"],
        types=[],
        context=["load", "heat", "wind"],
        reward=["profit", "their_profit"],
    )
    result = pplearn.fit(data, "best_response")
    assert "contexts seldom repeat" in result.certificate.reason  # and not that no range was given
    policy = result.policy
    assert policy.probabilities([0.2, 0.5, 0.5]).tolist() == [0, 0, 0, 1]
    assert policy.probabilities([0.8, 0.5, 0.5]).tolist() == [0, 1, 0, 0]


def test_under_rules_it_nears_the_closed_form_and_certifies_less(answer):
    fresh, policy = auctions(300, seed=1), answer.policy
    fresh["age"] = fresh["age"].clip(upper=10)
    rows = zip(fresh[CONTEXT].to_numpy(), fresh["value_0"], strict=True)
    chances = np.array([policy.probabilities(context, value) for context, value in rows])
    by_bid = profits(fresh, policy.action_values)
    earned = (chances * by_bid).sum(axis=1).mean()
    assert earned > 0.96 * profits(fresh, np.arange(81)).max(axis=1).mean()
    blind = pd.DataFrame(by_bid).groupby(fresh["value_0"] // 20).transform("mean").max(axis=1)
    assert earned > 1.1 * blind.mean()  # which ignores the context
    assert 0.85 * earned < answer.certificate.value_at_least < earned


def test_a_raw_value_is_never_overbid_and_bad_contexts_are_named(answer):
    policy = answer.policy
    chances = policy.probabilities([30, 1, " south"], 19.5)
    assert policy.action_values[chances > 0].max() <= 19.5
    row = pd.Series({"region": "south", "other": 0, "age": 1, "size": 30})
    assert np.array_equal(policy.probabilities(row, 19.5), chances)
    for context, message in [
        ({"size": 3, "age": 1}, "needs .*'region'"),
        ([3, 1, "west"], "unknown region 'west'"),
        ([3000, 1, "north"], "'size' is 3000, which is far outside"),
        ([3, 1], "3 feature"),
        (["big", 1, "north"], "context"),
        (None, "give a context"),
    ]:
        with pytest.raises(ValueError, match=message):
            policy.probabilities(context, 50)


def test_the_policy_is_saved_whole_and_forgets_the_types_of_its_rival(answer, tmp_path):
    answer.policy.save(tmp_path / "policy")
    loaded = ppenvs.load_policy(tmp_path / "policy")
    contexts = np.arange(20)
    assert np.array_equal(loaded.at(contexts), answer.policy.at(contexts))
    few = loaded.select_types(np.array([3, 40]))
    assert np.allclose(few.at(contexts), loaded.at(contexts)[:, [3, 40]], atol=1e-5)
    arrays = loaded.arrays() | {"offered": loaded.offered + 1000}
    with pytest.raises(ValueError, match="do not fit"):
        FeaturePolicy(loaded.spec, 0, **arrays)


def test_contracts_of_many_sizes_keep_grids_that_are_finer_than_the_margins():
    rng = np.random.default_rng(0)
    log = auctions(1100, seed=3)
    worth = rng.lognormal(5, 1, len(log))
    for seat in (0, 1):
        log[f"value_{seat}"] = worth * rng.uniform(0.95, 1.05, len(log))
        log[f"bid_{seat}"] = log[f"value_{seat}"] * rng.uniform(0.9, 0.95, len(log))
    data = ppenvs.import_log(log, **COLUMNS, context=CONTEXT, rules="first_price", bins=20)
    policy = pplearn.fit(data).policy
    assert 0.9 < policy.probabilities([5, 1, "north"], 200) @ policy.action_values / 200 < 1


def test_a_stored_policy_opens():
    policy = ppenvs.load_policy(FIXTURE)
    assert policy.probabilities([0.0, "north"], 1).tolist() == [1, 0]
    assert policy.probabilities([1.0, "south"], 1).tolist() == [0, 1]
    assert policy.probabilities([1.0, "south"], 0.9).tolist() == [1, 0]  # capped at the value


def test_the_command_fits_and_reports_second_price_rules(tmp_path):
    log = auctions(300, seed=2)
    ppenvs.import_log(log, **COLUMNS, context=CONTEXT, rules="second_price").save(tmp_path / "log")
    files = ["--out", str(tmp_path / "policy"), "--report", str(tmp_path / "report.html")]
    assert not cli.main(["fit", str(tmp_path / "log"), *files])
    policy = ppenvs.load_policy(tmp_path / "policy")
    assert policy.probabilities([7.7, 1.1, "south"], 50) @ policy.action_values == 50
    assert "region" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("method", "chances"), [("greedy", [0, 0, 1]), ("commonest", [1, 0, 0])])
def test_the_counting_baselines_pool_the_contexts(method, chances):
    game = ppenvs.Game.from_function(
        lambda context, types, actions: actions[0] - actions[1],
        contexts=ProductGrid([[0, 1]] * 13),
        types=[[0]] * 2,
        actions=[[0, 1, 2]] * 2,
    )
    habit = np.tile([0.6, 0.2, 0.2], (2**13, 1, 1))
    policy = pplearn.fit(ppenvs.generate(game, episodes=300, behavior=(habit, None)), method).policy
    assert policy.probabilities([1] * 13).tolist() == chances


@pytest.mark.parametrize("method", ["auto", "cloning"])
def test_a_log_whose_rewards_are_noise_is_imitated(method):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.random((600, 2)), columns=["load", "heat"])
    log["ours"] = 2 * (log["load"] > 0.5) + rng.integers(2, size=len(log))
    log["theirs"], log["reward"] = rng.integers(2, size=len(log)), rng.normal(size=len(log))
    columns = {"actions": ["ours", "theirs"], "types": [], "context": ["load", "heat"]}
    result = pplearn.fit(ppenvs.import_log(log, **columns, reward="reward"), method)
    assert result.policy.probabilities([0.9, 0.5]) == pytest.approx([0, 0, 0.5, 0.5], abs=0.15)


@pytest.mark.parametrize(("features", "levels", "kind"), [(3, 5, "table"), (6, 5, "features")])
def test_auto_beats_the_plug_in_on_random_zero_sum_tables(features, levels, kind):
    game = blended(stream(7), features, levels, types=1, actions=3, noise=0.25)
    data = ppenvs.generate(game, episodes=3000)
    ours, theirs = (pplearn.fit(data, method, player=1).policy for method in ("auto", "plug_in"))
    assert ours.kind == kind
    scores = [pplearn.evaluate(game, each, contexts=256).exploitability for each in (ours, theirs)]
    assert scores[0] < 0.25 * scores[1]


@pytest.mark.parametrize("types", [[], ["mine", "yours"]])
def test_a_duel_that_keeps_meeting_new_contexts_is_not_told_to_log_more(types):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.zipf(2, (3000, 3)), columns=["size", "age", "bidders"])
    log[["ours", "theirs", "mine", "yours"]] = rng.integers([2, 2, 4, 4], size=(len(log), 4))
    log["won"] = 1.0 * (log["ours"] == log["theirs"])
    data = ppenvs.import_log(
        log,
        actions=["ours", "theirs"],
        types=types,
        context=["size", "age", "bidders"],
        reward="won",
        reward_range=(0, 1),
    )
    assert "contexts seldom repeat" in pplearn.fit(data, "commonest").certificate.reason


def test_a_short_log_of_tenders_gives_a_bid_for_a_new_one():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"area": rng.uniform(50, 150, 40), "age": rng.integers(30, size=40)})
    log[["ours", "theirs"]] = log[["area"]].to_numpy() * rng.uniform(0.6, 1, (40, 2))
    log[["our_bid", "their_bid"]] = 0.8 * log[["ours", "theirs"]]
    columns = ["our_bid", "their_bid"], ["ours", "theirs"]
    data = ppenvs.import_log(log, *columns, context=["area", "age"], rules="second_price", bins=8)
    policy = pplearn.fit(data).policy
    bid = policy.probabilities({"area": 100.0, "age": 7}, 80.0) @ policy.action_values
    assert bid == pytest.approx(80, abs=1)
