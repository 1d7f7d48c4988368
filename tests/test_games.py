from dataclasses import dataclass

import numpy as np
import pytest
from oracles import brute_q, check_payoffs, random_policy

import ppenvs
from ppenvs.core.sampling import Categorical, stream
from ppenvs.mechanisms.many_bidders import ManyBidderPayoff
from ppenvs.payoffs import FactoredPayoff

PRIZES = ["first_price", "second_price", "all_pay", "lottery", "procurement"]
MARKETS = [*PRIZES, "common_value", "double_auction", "final_offer", "multi_issue"]
VARIANTS = (
    [
        (name, {"contexts": 3, "objective": objective})
        for name in MARKETS
        for objective in ("profit", "relative")
    ]
    + [(name, {"correlation": 0.5, "risk_aversion": 0.4, "strength": (1, -1)}) for name in PRIZES]
    + [
        (name, {"players": 3, "contexts": 2, "correlation": 0.4, "risk_aversion": 0.3})
        for name in PRIZES
    ]
    + [(name, {"players": 4, "types": 2, "actions": 3}) for name in [*PRIZES, "random"]]
    + [
        ("common_value", {"model": model, "payment": payment, "players": players, "reserve": 0.3})
        for model in ("affiliated", "mineral", "wallet")
        for payment in ("first", "second")
        for players in (2, 3)
    ]
    + [
        ("second_price", {"types": (2, 4, 3), "actions": (3, 5, 4), "players": 3, "reserve": 0.3}),
        ("procurement", {"players": 3, "quality": (0.0, 0.25, 0.1), "budget": 0.8}),
        ("multi_issue", {"issues": 3, "objective": "relative"}),
        ("first_price", {"types": 1, "actions": 1}),
        ("first_price", {"correlation": -0.7}),
    ]
)


def build(name, arguments):
    return ppenvs.make_game(name, **{"types": 4, "actions": 5} | arguments)


@pytest.mark.parametrize(("name", "arguments"), VARIANTS, ids=str)
def test_structured_payoffs_and_ranges_match_the_table(name, arguments):
    game = build(name, arguments)
    check_payoffs(game)
    for seat in range(game.players):
        table = game.reward_table(seat)
        assert game.spec.reward_ranges[seat] == pytest.approx((table.min(), table.max()))
    if game.spec.symmetric and game.players == 2:
        np.testing.assert_allclose(
            game.reward_table(0), game.reward_table(1).transpose(0, 2, 1, 4, 3), atol=1e-12
        )
        np.testing.assert_allclose(game.prior, game.prior.transpose(0, 2, 1), atol=1e-12)


@pytest.mark.parametrize("name", [*PRIZES, "common_value"])
def test_auctions_need_no_table(name):
    assert isinstance(
        ppenvs.make_game(name, objective="relative", contexts=2).payoff(0), FactoredPayoff
    )
    assert isinstance(ppenvs.make_game(name, players=10).payoff(3), ManyBidderPayoff)


def test_rules_by_hand():
    def pays(name, values, bids, **arguments):
        game = ppenvs.make_game(name, types=11, actions=11, players=len(values), **arguments)
        return [float(reward) for reward in game.mean_rewards([0, *values, *bids])]

    assert pays("first_price", (9, 4), (5, 3)) == pytest.approx([0.4, 0])
    assert pays("first_price", (9, 4), (3, 3)) == pytest.approx([0.3, 0.05])
    assert pays("first_price", (9, 4), (5, 3), reserve=0.6) == [0, 0]
    assert pays("first_price", (9, 4), (5, 3), risk_aversion=0.5) == pytest.approx([0.4**0.5, 0])
    assert pays("second_price", (9, 4, 8), (5, 3, 1)) == pytest.approx([0.6, 0, 0])
    assert pays("second_price", (9, 4), (5, 3), reserve=0.4) == pytest.approx([0.5, 0])
    assert pays("all_pay", (9, 4), (5, 3), objective="relative") == pytest.approx([0.7, -0.7])
    assert pays("lottery", (8, 4), (3, 1)) == pytest.approx([0.3, 0])
    assert pays("procurement", (2, 1), (6, 5), quality=(0.2, 0)) == pytest.approx([0.4, 0])
    assert pays("procurement", (2, 1), (6, 5), quality=(0.2, 0), budget=0.5) == pytest.approx(
        [0, 0.4]
    )
    assert pays("double_auction", (9, 1), (6, 4)) == pytest.approx([0.4, 0.4])
    assert pays("double_auction", (9, 1), (3, 4)) == [0, 0]
    assert pays("final_offer", (5, 5), (7, 3)) == pytest.approx([0.5, -0.5])
    assert pays("multi_issue", (10, 5), (6, 2)) == pytest.approx([0.75, 0.5 / 4 + 0.5 * 2 / 3])


def test_the_duel_declares_a_tight_range(duel):
    assert duel.reward_range == (-1, 1)
    assert duel.zero_sum
    np.testing.assert_allclose(duel.prior, 1 / 64)


def test_correlation_keeps_uniform_marginals_and_follows_the_copula():
    game = ppenvs.make_game("first_price", types=64, correlation=0.6)
    prior, centred = game.prior[0], game.type_values[0] - 0.5
    np.testing.assert_allclose(prior.sum(axis=1), 1 / 64, atol=1e-9)
    spearman = 6 / np.pi * np.arcsin(0.6 / 2)
    assert centred @ prior @ centred / (centred**2).mean() == pytest.approx(spearman, abs=2e-3)


@pytest.mark.parametrize("name", MARKETS)
def test_feature_contexts_stay_inside_the_declared_range(name):
    game = ppenvs.make_game(name, types=4, actions=6, features=8, objective="relative")
    table = game.sample_contexts(300).reward_table()
    assert game.reward_range[0] <= table.min() < table.max() <= game.reward_range[1]
    assert np.ptp(table, axis=0).max() > 0.01


@pytest.mark.parametrize(
    "payoff",
    [
        lambda c, x, a: (
            np.where(a[0] > a[1], x[0] - a[0] * c, 0.0) - (a[1] >= a[0]) * (x[1] - a[1])
        ),
        lambda c, x, a: np.tanh(x[0] * a[1] - x[1] * a[0] + c),
        lambda c, x, a: (a[0] > a[1]) + (x[0] > a[0]) - 0.5,  # booleans add as "or"
        lambda c, x, a: np.select([a[0] > a[1]], [x[0] - x[1]], 0.25),
    ],
)
def test_a_users_function_is_solved_as_written(payoff):
    grid, rng = np.linspace(0, 1, 4), np.random.default_rng(1)
    game = ppenvs.Game.from_function(
        payoff, contexts=[0.5, 1], types=[grid] * 2, actions=[grid[:3], grid]
    )
    c, x0, x1, a0, a1 = np.ix_([0.5, 1], grid, grid, grid[:3], grid)
    table = np.broadcast_to(payoff(c, (x0, x1), (a0, a1)), game.spec.shape)
    policies = [random_policy(rng, game, seat) for seat in (0, 1)]
    for seat in (0, 1):
        np.testing.assert_allclose(
            game.payoff(0).q(seat, policies), brute_q(game.prior, table, policies, seat), atol=1e-12
        )


def test_constant_sum_counts_as_zero_sum():
    reward = np.random.default_rng(0).random((1, 2, 2, 3, 3))
    game = ppenvs.Game.from_tables(np.full((1, 2, 2), 0.25), [reward, 5 - reward])
    assert game.spec.constant_sum == pytest.approx(5)


def test_draws_follow_their_weights_and_skip_zeros():
    weights = np.array([[0.5, 0, 0.499, 0.001], [0, 0, 1, 0], [0, 0.25, 0.75, 0]])
    rows = np.arange(600_000) % 3
    drawn = Categorical(weights).draw(stream(0), len(rows), rows)
    shares = np.bincount(rows * 4 + drawn, minlength=12).reshape(3, 4) / 200_000
    assert (np.abs(shares - weights) <= 4 * np.sqrt(weights * (1 - weights) / 200_000)).all()


RNG, GRIDS = np.random.default_rng(0), {"types": [[0, 1]] * 2, "actions": [[0, 1, 2]] * 2}
PRIOR, REWARD = np.full((1, 2, 2), 0.25), np.zeros((1, 2, 2, 3, 3))


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: ppenvs.make_game("japanese"), "unknown game"),
        (lambda: ppenvs.make_game("first_price", bidders=3), "no argument 'bidders'"),
        (lambda: ppenvs.make_game("first_price", types=0), "types"),
        (lambda: ppenvs.make_game("first_price", types=10**9), "types"),
        (lambda: ppenvs.make_game("first_price", correlation=float("nan")), "correlation"),
        (lambda: ppenvs.make_game("first_price", players=3, objective="relative"), "two players"),
        (lambda: ppenvs.make_game("first_price", types=2048, actions=512).reward_table(), "GB"),
        (lambda: ppenvs.Game.from_tables(2 * PRIOR, REWARD), "sum to 1"),
        (lambda: ppenvs.Game.from_tables(PRIOR, REWARD + np.nan), "NaN"),
        (lambda: ppenvs.Game.from_tables(PRIOR, REWARD[:, :1]), "shapes"),
        (
            lambda: ppenvs.Game.from_tables(PRIOR, REWARD + np.arange(3), symmetric=True),
            "not interchangeable",
        ),
        (
            lambda: ppenvs.Game.from_function(lambda c, x, a: a[0] + RNG.random(), **GRIDS),
            "must not be random",
        ),
        (lambda: ppenvs.Game.from_function(lambda c, x, a: max(a), **GRIDS), "np.maximum"),
        (lambda: ppenvs.register_game("first_price", lambda: None), "already registered"),
    ],
)
def test_bad_input_names_its_cause(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


@pytest.mark.parametrize("name", sorted(set(ppenvs.game_names()) - {"llg", "third_price"}))
def test_every_game_takes_the_shared_arguments(name):
    game = ppenvs.make_game(
        name, types=3, actions=5, contexts=2, players=2, objective="relative", correlation=0.0
    )
    grids = game.context_values, *game.type_values, *game.action_values
    levels = [len(np.unique(np.reshape(grid, (len(grid), -1))[:, 0])) for grid in grids]
    assert (levels, game.zero_sum) == ([2, 3, 3, 5, 5], True)


def test_a_few_draws_are_the_first_of_many():
    weights = np.random.default_rng(0).random((50, 9))
    rows = np.arange(100_000) % 50
    many = Categorical(weights).draw(stream(0), len(rows), rows)
    few = Categorical(weights).draw(stream(0), 500, rows[:500])
    np.testing.assert_array_equal(few, many[:500])


def test_a_new_field_of_spec_does_not_reach_format_1(duel):
    @dataclass(frozen=True)
    class Later(ppenvs.Spec):
        stages: int = 1

    stored = Later(**vars(duel.spec)).to_json()
    assert stored == duel.spec.to_json()
    assert ppenvs.Spec.from_json(stored) == duel.spec


def matching(context, types, actions):
    return 1.0 * (actions[0] == actions[1])


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"types": [3, 3]}, "types must hold a list of values for each player"),
        ({"actions": 4}, "actions must hold a list of values for each player"),
        ({"prior": np.full(4, 0.25)}, r"contexts and types give \(1, 2, 2\)"),
        ({"payoff": lambda types, actions: 0}, r"function payoff\(context, types, actions\)"),
    ],
)
def test_slips_in_a_users_game_are_named(changes, cause):
    arguments = {"payoff": matching, "types": [[0, 1]] * 2, "actions": [[0, 1]] * 2}
    with pytest.raises(ValueError, match=cause):
        ppenvs.Game.from_function(**arguments | changes)


def test_one_context_needs_no_axis_in_the_prior():
    prior = [[0.1, 0.2], [0.3, 0.4]]
    game = ppenvs.Game.from_function(matching, types=[[0, 1]] * 2, actions=[[0]] * 2, prior=prior)
    np.testing.assert_array_equal(game.prior, [prior])


@pytest.mark.parametrize("name", ["types", "actions", "players", "contexts", "features"])
def test_a_whole_float_is_a_count(name):
    game = ppenvs.make_game("first_price", **{name: 2.0})
    assert game.fingerprint == ppenvs.make_game("first_price", **{name: 2}).fingerprint
