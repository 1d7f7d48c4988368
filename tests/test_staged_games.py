"""Games of several moves: their trees against known answers and against their own episodes."""

import pickle

import numpy as np
import pytest

import ppenvs
from ppenvs.core.sampling import stream
from ppenvs.engine.stages import load_stages, play
from ppenvs.games import staged_game_names
from ppenvs.policies import TreePolicy, as_policy, as_profile, policy_table

VARIANTS = [(name, {}) for name in staged_game_names()] + [
    ("bargaining", {"offers": "seller", "rounds": 2, "types": (1, 5), "strength": (0, 1)}),
    ("bargaining", {"first": "buyer", "objective": "relative", "correlation": 0.5}),
    ("sequential_auction", {"pricing": "second", "announce": "nothing", "budget": (0.7, 1)}),
    ("sequential_auction", {"players": 3, "demand": 1, "types": 2, "announce": "price"}),
    ("sequential_auction", {"rounds": 3, "demand": 1, "announce": "bids", "budget": None}),
    ("best_and_final", {"players": 3, "types": 2, "actions": 3, "feedback": "price"}),
    ("english", {"players": 3, "types": (2, 3, 2), "actions": 4}),
    ("dutch", {"players": 3, "types": 1, "actions": 1}),
]


@pytest.fixture(scope="module", params=VARIANTS, ids=str)
def game(request):
    name, arguments = request.param
    return ppenvs.make_game(name, **arguments)


def random_tables(game, seed=0):
    rng = np.random.default_rng(seed)
    return [own.policy(rng.random(own.shape) ** 2) for own in game.tree.decisions]


def values_and_regrets(game, policies):
    """Each seat's expected reward, and what a best response would add to it."""
    tables = [policy_table(game, policy, seat) for seat, policy in enumerate(policies)]
    plans = [own.plan(table) for own, table in zip(game.tree.decisions, tables, strict=True)]
    values, regrets = [], []
    for seat, own in enumerate(game.tree.decisions):
        q = game.payoff(seat).q(seat, plans)
        values.append(own.value(q, tables[seat])[0])
        regrets.append(own.best_value(q)[0] - values[-1])
    return np.array(values), np.array(regrets)


def episodes(game, policies, count):
    choosers = [policy.choose for policy in as_profile(game, policies)]
    return list(play(game, choosers, stream(1), count))


@pytest.mark.parametrize("name, nash_conv", [("kuhn", 11 / 12), ("leduc", 4.747222222)])
def test_uniform_poker_has_the_nash_conv_in_openspiels_tests(name, nash_conv):
    _, regrets = values_and_regrets(ppenvs.make_game(name), [None, None])
    assert regrets.sum() == pytest.approx(nash_conv)


def test_episodes_earn_what_the_tree_says(game):
    tables = random_tables(game)
    totals = np.zeros((game.players, 20_000))
    for step in episodes(game, tables, 20_000):
        totals[:, step.episodes] += step.rewards
    values, _ = values_and_regrets(game, tables)
    errors = totals.std(axis=1) / np.sqrt(20_000)
    assert (np.abs(totals.mean(axis=1) - values) <= 4 * errors + 1e-12).all()
    lows, highs = np.array(game.spec.reward_ranges).T
    assert (lows <= game.returns.min(axis=1)).all() and (game.returns.max(axis=1) <= highs).all()


def test_episodes_end_at_the_leaves_that_pay_their_rewards(game):
    steps = episodes(game, [None] * game.players, 500)
    nodes = game.tree.roots(steps[0].move.at.types)
    totals = np.zeros((game.players, 500))
    earlier_leaves = 0
    for (numbers, move, rewards, _), level in zip(steps, game.tree.levels, strict=False):
        totals[:, numbers] += rewards
        edges = level.find(nodes, move.actions, move.outcome)
        leaves = earlier_leaves + np.cumsum(level.done)[edges[move.done]] - 1
        np.testing.assert_allclose(game.returns[:, leaves], totals[:, numbers[move.done]])
        nodes = level.child[edges[~move.done]]
        earlier_leaves += level.done.sum()


def test_a_saved_policy_acts_on_observations_without_the_game(game, tmp_path):
    for seat, table in enumerate(random_tables(game)):
        information = game.tree.information[seat]
        TreePolicy.of(game.spec, information, table).save(tmp_path / "policy")
        policy = ppenvs.load_policy(tmp_path / "policy")
        if table.shape[1] > 1:
            observations = game.layout.observations(information.view(slice(1, None)))
            assert len(np.unique(observations, axis=0)) == len(observations)
            np.testing.assert_array_equal(policy.action_probabilities(observations), table[0, 1:])
            assert information.legal[1, policy.act(observations[0])]
        np.testing.assert_array_equal(as_policy(game, policy, seat).table, table)


def test_a_stored_protocol_gives_the_same_tree(game):
    tabulated = (
        {"kind": "table", "spec": game.protocol.spec.to_json()},
        game.protocol.table.arrays(),
    )
    for stored in game.protocol.stored(), tabulated:
        tree = load_stages(*stored).tree
        assert tree.shape == game.tree.shape
        np.testing.assert_array_equal(tree.sequences, game.tree.sequences)
    assert pickle.loads(pickle.dumps(game)).fingerprint == game.fingerprint
