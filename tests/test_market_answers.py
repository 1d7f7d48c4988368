"""The closed forms of richer sealed bids. On a grid, mean bids lie within a step of a formula."""

import numpy as np
import pytest
from oracles import following

import ppenvs
import pplearn


def nearest_vcg(shared):
    apart = 1 - shared
    return lambda v: np.maximum(0, 2 * (v - (3 - np.sqrt(9 - apart**2)) / apart) / (2 + shared))


def nearest_bid(shared):
    return lambda v: -np.log(1 - (1 - shared) * v / 2) / (1 - shared)


def proxy(shared):
    return lambda v: np.maximum(0, 1 + np.log(shared + (1 - shared) * v + 1e-12) / (1 - shared))


def gsp(c):
    k = (1 - 2 * c) / (1 - c)

    def bid(v):
        w = c + (1 - c) * v
        return v - c / (1 - c) ** 2 * (w / (k + 1) - c / k + c ** (k + 1) / w**k / (k * (k + 1)))

    return bid


def gfp(c):
    return lambda v: v * (c + 2 * (1 - 2 * c) * v / 3) / (2 * c + (1 - 2 * c) * v)


def solved(name, levels=48, **arguments):
    game = ppenvs.make_game(name, **{"types": levels, "actions": levels} | arguments)
    own, *rivals = pplearn.solve(game).policies
    return game, own.table[0], pplearn.evaluate(game, own, opponents=rivals)


@pytest.mark.parametrize(
    ("name", "arguments", "formula", "utility"),
    [
        ("third_price", {}, lambda v: 2 * v, 1 / 12),
        ("third_price", {"players": 4}, lambda v: 1.5 * v, 1 / 20),
        ("llg", {"rule": "vcg"}, lambda v: v, 0.20833),
        ("llg", {"rule": "vcg", "shared": 0.5}, lambda v: v, 0.22915),
        ("llg", {}, nearest_vcg(0), 0.13315),
        ("llg", {"shared": 0.5}, nearest_vcg(0.5), 0.14125),
        ("llg", {"shared": 0.9}, nearest_vcg(0.9), 0.14687),
        ("llg", {"rule": "nearest_bid"}, nearest_bid(0), 0.12499),
        ("llg", {"rule": "nearest_bid", "shared": 0.5}, nearest_bid(0.5), 0.12499),
        ("llg", {"rule": "proxy"}, proxy(0), 0.13399),
        ("llg", {"rule": "proxy", "shared": 0.5}, proxy(0.5), 0.15197),
        ("position", {"pricing": "vcg"}, lambda v: v, 1 / 6),
        ("position", {"pricing": "gfp"}, gfp(0.5), 1 / 6),
        ("position", {"pricing": "gfp", "clicks": (1, 0.25)}, gfp(0.25), 1 / 8),
        ("position", {}, np.log1p, 1 / 6),
        ("position", {"clicks": (1, 0.75)}, lambda v: v - v**2 / 2, 2.5 / 12),
        ("position", {"clicks": (1, 0.3)}, gsp(0.3), 1.6 / 12),
    ],
    ids=lambda value: "formula" if callable(value) else str(value),
)
def test_bids_and_utilities(name, arguments, formula, utility):
    game, table, scores = solved(name, **arguments)
    bids = game.action_values[0]
    assert np.abs(table @ bids - formula(game.type_values[0])).mean() < bids[1]
    assert scores.value == pytest.approx(utility, abs=0.01)
    if name == "position":
        assert scores.revenue == pytest.approx(0.5, abs=0.03)


def test_first_price_for_a_bundle():
    game, table, scores = solved("llg", 33, rule="first_price", actions=(32, 32, 63))
    bids = table[8::8] @ game.action_values[0]
    np.testing.assert_allclose(bids, [0.03, 0.19, 0.34, 0.45], atol=0.04)
    assert scores.profits[::2] == pytest.approx((0.150, 0.428), abs=0.02)


def test_an_entry_fee_keeps_low_values_out():
    game, table, _ = solved("first_price", 64, players=3, entry_fee=0.05)
    values = game.type_values[0]
    formula = np.maximum(2 * (values**3 - 0.05) / (3 * values**2 + 1e-12), 0)
    assert np.abs(table @ game.action_values[0] - formula).mean() < 1 / 63
    assert table[values**3 < 0.04, 0].min() > 0.99


def test_an_unknown_number_of_rivals():
    game, table, _ = solved("first_price", players=4, presence=0.6)
    values = game.type_values[0][1:]
    beaten = 0.4 + 0.6 * values
    formula = values - (beaten**4 - 0.4**4) / (4 * 0.6 * beaten**3)
    assert np.abs(table[1:] @ game.action_values[0] - formula).mean() < 1 / 47


def test_bids_jump_to_a_common_budget():
    game, table, _ = solved("first_price", 61, budget=0.3)
    values = game.type_values[0]
    formula = np.where(values < 0.3 / 0.7, values / 2, 0.3)
    assert np.abs(table @ game.action_values[0].clip(max=0.3) - formula).mean() < 1 / 60


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("second_price", lambda v: v),
        ("first_price", lambda v: (2 + v - np.sqrt(v**2 - 2 * v + 4)) / 3),
    ],
)
def test_private_budgets(name, formula):
    game, table, _ = solved(name, 24, budget="private")
    values, budgets = game.type_values[0].T
    placed = (table * np.minimum(game.action_values[0], budgets[:, None])).sum(axis=1)
    assert np.abs(placed - np.minimum(formula(values), budgets)).mean() < 1 / 23


def test_unequal_bidders():
    def payoff(context, values, bids):
        share = (1 + np.sign(bids[0] - bids[1])) / 2
        return share * (values[0] - bids[0]), (1 - share) * (values[1] - bids[1])

    middles = (np.arange(32) + 0.5) / 32
    bids = [np.linspace(0, 0.7, 48)] * 2
    game = ppenvs.Game.from_function(payoff, types=[middles, 2 * middles], actions=bids)
    weak, strong = pplearn.solve(game).policies
    assert pplearn.evaluate(game, weak, opponents=strong).value == pytest.approx(0.0969, abs=0.01)
    assert pplearn.evaluate(game, strong, opponents=weak).value == pytest.approx(0.5069, abs=0.01)


def playing(game, formula):
    """The policy that takes the action nearest to ``formula`` of the type's parts."""
    types = game.type_values[0].reshape(len(game.type_values[0]), -1)
    wanted = np.column_stack(np.broadcast_arrays(*formula(*types.T), types[:, 0]))[:, :-1]
    distances = np.square(wanted[:, None] - game.action_values[0]).sum(axis=2)
    return np.eye(distances.shape[1])[distances.argmin(axis=1)][None]


DIMINISHING = {"values": "diminishing"}
UNIFORM = {"pricing": "uniform"}


@pytest.mark.parametrize(
    ("name", "arguments", "formula", "utility", "regret"),
    [
        ("multi_unit", {"pricing": "vickrey"}, lambda v: (v, v), 1 / 3, 0),
        ("multi_unit", {"pricing": "vickrey", **DIMINISHING}, lambda a, b: (a, b), 0.4, 0),
        ("multi_unit", UNIFORM, lambda v: (v, 0), 0.5, 0),
        ("multi_unit", UNIFORM, lambda v: (v, v), 1 / 3, 0),
        ("multi_unit", UNIFORM | DIMINISHING, lambda a, b: (a, 0), 2 / 3, 0),
        ("multi_unit", UNIFORM | DIMINISHING, lambda a, b: (a, b), None, 0.067),
        ("multi_unit", UNIFORM | DIMINISHING | {"units": 3}, lambda a, b: (a, b**2), 0.8, 0),
        ("multi_unit", {"actions": 47}, lambda v: (v / 2, v / 2), 1 / 3, 0),
        ("multi_unit", DIMINISHING | {"actions": 47}, lambda a, b: (a / 2, b / 2), None, 0.029),
        ("split_award", {"actions": 15}, lambda cost: (1.4, 0.7), 0.34, 0),
        ("split_award", {"actions": 15}, lambda cost: (0.9, 0.45), 0.09, 0),
        (
            "split_award",
            {"types": 9, "actions": 29},
            lambda c: (c / 2 + 0.7, c / 2 + 0.4),
            1 / 15,
            0,
        ),
    ],
    ids=lambda value: "formula" if callable(value) else str(value),
)
def test_bids_of_several_parts(name, arguments, formula, utility, regret):
    game = ppenvs.make_game(name, **{"types": 24, "actions": 24} | arguments)
    scores = pplearn.evaluate(game, playing(game, formula), opponents="self")
    assert scores.regret == pytest.approx(regret, abs=0.005)
    assert utility is None or scores.value == pytest.approx(utility, abs=0.02)


def test_a_discriminatory_auction_with_diminishing_values():
    game, table, scores = solved("multi_unit", 20, actions=30, **DIMINISHING)
    assert (scores.value, scores.revenue) == pytest.approx((0.348, 0.675), abs=0.03)
    np.testing.assert_allclose(table[-1] @ game.action_values[0], 0.465, atol=1 / 15)


def test_a_scaled_down_bid_is_no_equilibrium():
    game = ppenvs.make_game("position", types=48, actions=48)
    exact, shaded = (following(game, lambda v, by=by: by * np.log1p(v)) for by in (1, 0.8))
    assert pplearn.evaluate(game, exact, opponents="self").regret < 2e-4
    assert pplearn.evaluate(game, shaded, opponents="self").regret > 1e-3


@pytest.mark.parametrize(("power", "regret"), [(0.5, 0), (2, 0.13)])
def test_blotto_is_split_in_proportion_if_budgets_are_concave(power, regret):
    game = ppenvs.make_game("blotto", types=64, power=power)
    proportional = playing(game, lambda budget: (0.5, 0.3, 0.2))
    scores = pplearn.evaluate(game, proportional, opponents="self")
    assert (scores.value, scores.regret) == pytest.approx((0.5, regret), abs=0.015)
