"""Games of several moves: their trees against known answers and against their own episodes."""

import pickle
from pathlib import Path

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
    ("english", {"objective": "relative"}),
    ("sequential_auction", {"objective": "relative", "budget": 0.4, "types": 2}),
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


def test_a_rivals_type_never_shows_while_the_moves_stay_the_same(game):
    rng = np.random.default_rng(0)
    steps = episodes(game, [None] * game.players, 300)
    protocol, layout = game.protocol, game.layout
    for seat in range(game.players):
        types = [rng.permutation(codes) for codes in steps[0].move.at.types]
        types[seat] = steps[0].move.at.types[seat]
        at = protocol.start(types)
        for _, move, _, legal in steps:
            np.testing.assert_array_equal(protocol.masks(at)[seat], legal[seat])
            other = protocol.apply(at, move.actions, move.outcome)
            np.testing.assert_array_equal(layout.events(other, seat), layout.events(move, seat))
            np.testing.assert_array_equal(other.done, move.done)
            at = other.after.take(~move.done)


@pytest.mark.parametrize(
    "announce, states", [("nothing", 3 + 3), ("winner", 3 + 3), ("price", 3 + 6), ("bids", 6 + 6)]
)
def test_a_bidder_tells_apart_only_what_is_announced(announce, states):
    # Each of three bids can win or lose. In six pairs of bids, the rival's is at least as high.
    game = ppenvs.make_game(
        "sequential_auction", types=1, actions=3, budget=None, announce=announce
    )
    second_round = (game.tree.information[0].steps == 1).sum()
    assert second_round == states


def scripted(game, seat, rule):
    """The table in which ``rule(step, own type value, signals so far)`` gives the action."""
    information = game.tree.information[seat]
    view = information.view()
    table = np.zeros(information.legal.shape)
    for state, step in enumerate(information.steps):
        _, signals = game.layout.split_events(view.events[state, :step])
        table[state, rule(step, game.type_values[seat][view.types[state]], signals)] = 1
    return table[None]


@pytest.mark.parametrize("rounds", [1, 2, 3, 4])
def test_alternating_offers_split_the_pie_as_backward_induction_does(rounds):
    game = ppenvs.make_game("bargaining", types=1, actions=9, rounds=rounds, discount=0.5)
    shares = [round(8 * (1 - (-0.5) ** left) / 1.5) for left in range(rounds, -1, -1)]  # in eighths

    def rule(step, _, signals):
        sells = step % 2 == 0
        if step:
            price = signals["action"][-1]
            if (price if sells else 8 - price) >= shares[step] / 2:
                return game.protocol.accepts
        return shares[step] if sells else 8 - shares[step]

    values, regrets = values_and_regrets(game, [scripted(game, seat, rule) for seat in (0, 1)])
    assert values == pytest.approx([shares[0] / 8, 1 - shares[0] / 8])
    assert regrets == pytest.approx(0, abs=1e-12)


def test_a_seller_who_makes_two_offers_screens_the_buyer():
    sizes = {"types": (1, 61), "actions": 41, "rounds": 2}
    game = ppenvs.make_game("bargaining", **sizes, discount=0.8, offers="seller")

    def cutoff(price):  # the type who gains as much from waiting for half of this cutoff
        return price / 0.6

    def seller(step, _, signals):
        return 18 if step == 0 else min(20, round(cutoff(signals["action"][0]) / 2))

    def buyer(step, value, signals):
        price = signals["action"][-1] / 40 if step else 0
        least = price if step == 3 else cutoff(price)
        return game.protocol.accepts if value >= least else game.protocol.passes

    policies = [scripted(game, 0, seller), scripted(game, 1, buyer)]
    values, regrets = values_and_regrets(game, policies)
    assert values == pytest.approx([0.225, 0.1625], abs=6e-3)
    assert regrets.max() < 6e-3


@pytest.mark.parametrize("pricing, shares", [("first", (1 / 3, 1 / 2)), ("second", (1 / 2, 1))])
def test_three_bidders_for_two_items_each_earn_a_quarter(pricing, shares):
    rules = {"players": 3, "demand": 1, "pricing": pricing}
    game = ppenvs.make_game("sequential_auction", types=61, actions=61, **rules)

    def bidder(scale):
        def choose(view):
            bids = view.types * shares[view.events.shape[1]] * scale
            return np.arange(61) == np.minimum(60, bids.round())[:, None]

        return choose

    def profit(scale):
        steps = play(game, [bidder(scale), bidder(1), bidder(1)], stream(0), 20_000)
        return sum(step.rewards[0].sum() for step in steps) / 20_000

    assert profit(1) == pytest.approx(1 / 4, abs=0.01)
    assert max(profit(0.6), profit(1.5)) < profit(1) - 0.005


@pytest.mark.parametrize("clock, sealed", [("english", "second_price"), ("dutch", "first_price")])
@pytest.mark.parametrize("players", [2, 3])
def test_a_clock_pays_what_its_sealed_auction_does(clock, sealed, players):
    arguments = {"types": 4, "actions": 5, "players": players, "strength": [1, 0, -1][:players]}
    game, one_move = ppenvs.make_game(clock, **arguments), ppenvs.make_game(sealed, **arguments)
    bids = np.random.default_rng(0).integers(5, size=(players, 4))

    def proxy(seat):
        def rule(step, value, _):
            bid = bids[seat, round(3 * value)]
            return int(step < bid if clock == "english" else 4 - step <= bid)

        return scripted(game, seat, rule)

    values, _ = values_and_regrets(game, list(map(proxy, range(players))))
    tables = list(np.eye(5)[bids][:, None])
    for seat, value in enumerate(values):
        assert value == pytest.approx((one_move.payoff(seat).q(seat, tables) * tables[seat]).sum())


def test_a_tree_that_is_too_large_is_refused_with_its_size_and_still_plays():
    game = ppenvs.make_game("sequential_auction", types=16, actions=16, rounds=6, budget=None)
    with pytest.raises(ppenvs.TooLargeError, match=r"about \d\.?\d?e\+17 leaves"):  # 16² × 272⁶
        game.payoff()
    assert len(episodes(game, [None, lambda observation: 3], 10)) == 6


def test_a_policy_is_scored_only_in_its_own_game_and_seat():
    game = ppenvs.make_game("bargaining")
    policy = as_policy(game, random_tables(game)[0], 0).made_for(game.name, game.fingerprint)
    assert as_policy(ppenvs.make_game("bargaining", noise=0.1), policy, 0, strict=True) is policy
    for name, arguments, seat in [
        ("bargaining", {}, 1),
        ("bargaining", {"discount": 0.8}, 0),
        ("bargaining", {"strength": (0, 0.01)}, 0),
        ("bargaining", {"rounds": 2}, 0),
        ("kuhn", {}, 0),
        ("first_price", {}, 0),
    ]:
        with pytest.raises(ValueError, match="was made for"):
            as_policy(ppenvs.make_game(name, **arguments), policy, seat)
    assert as_policy(ppenvs.make_game("bargaining", discount=0.8), policy, 0, opponent=True)


def test_a_masked_action_plays_as_the_nearest_legal_one():
    game = ppenvs.make_game("leduc")
    folds = policy_table(game, lambda observation: 0, 0)[0, 1:]
    may_fold = game.decisions(0).legal[0, 1:, 0]
    np.testing.assert_array_equal(folds.argmax(axis=1), np.where(may_fold, 0, 1))


def test_a_stored_tree_policy_opens():
    policy = ppenvs.load_policy(Path(__file__).parent / "fixtures/v2/tree.policy")
    values, regrets = values_and_regrets(ppenvs.make_game("kuhn"), [policy, None])
    assert (values[0], regrets[0]) == pytest.approx((1 / 2, 0))  # the best answer to uniform play
