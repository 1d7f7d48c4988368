"""Auctions of several things, and limited access: rules by hand, payoffs by brute force."""

import pickle
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from oracles import brute_q, check_payoffs, random_policy

import ppenvs
import pplearn
from ppenvs.engine.groups import seat_groups
from ppenvs.games import register_mechanism, registry
from ppenvs.games.from_mechanism import mechanism_game
from ppenvs.games.setting import Setting
from ppenvs.mechanisms import MECHANISMS, Mechanism, Outcome, bid_payoffs, highest, others
from ppenvs.mechanisms.multi_unit import MultiUnit
from ppenvs.mechanisms.one_item import OneItem, winning_share
from ppenvs.mechanisms.rank_tables import RankTable
from pplearn.evaluation import first_best

MOVING = {"contexts": 2, "correlation": 0.4}
VARIANTS = [
    ("multi_unit", {"pricing": "uniform", "values": "diminishing", **MOVING}),
    ("multi_unit", {"pricing": "vickrey", "units": 3, "players": 3, "types": 2}),
    ("multi_unit", {"values": "diminishing", "objective": "relative", "actions": (2, 4)}),
    ("multi_unit", {"units": 1}),
    ("position", {"reserve": 0.3, **MOVING}),
    ("position", {"pricing": "vcg", "actions": (3, 4, 5)}),
    ("position", {"pricing": "gfp", "players": 2}),
    ("llg", {"shared": 0.5}),
    ("llg", {"shared": 1.0, "rule": "proxy", **MOVING}),
    ("split_award", MOVING),
    ("third_price", {"entry_fee": 0.1, **MOVING}),
    ("third_price", {"risk_aversion": 0.5, "presence": 0.5}),
    ("blotto", {"actions": 4, **MOVING}),
    ("blotto", {"weights": (0.6, 0.4), "objective": "relative", "types": (2, 4)}),
    ("first_price", {"entry_fee": 0.1, "players": 3, "risk_aversion": 0.3, **MOVING}),
    ("first_price", {"budget": "private", "presence": 0.7, "objective": "relative"}),
    ("second_price", {"budget": "private", "entry_fee": 0.2, "risk_aversion": 0.3, **MOVING}),
    ("all_pay", {"budget": 0.4, "presence": 0.5, "players": 3}),
    ("procurement", {"entry_fee": 0.1, "presence": 0.6, "players": 3, **MOVING}),
]


def check_against_the_table(game):
    check_payoffs(game)
    relative = game.objective == "relative"
    bounds = list(game.rules.extreme_rewards(game.spec, relative) or [])
    for seat in range(game.players):
        table = game.reward_table(seat)
        assert game.spec.reward_ranges[seat] == pytest.approx((table.min(), table.max()))
        if bounds and not (seat and game.spec.symmetric):
            assert min(batch[seat].min() for batch in bounds) <= table.min() + 1e-12
            assert max(batch[seat].max() for batch in bounds) >= table.max() - 1e-12
    if game.players == 2:
        weighted = game.prior[..., None, None] * game.reward_table(0)
        matrices = game.payoff(0).matrices()
        expected = weighted.transpose(0, 1, 3, 2, 4).reshape(matrices.shape)
        np.testing.assert_allclose(matrices, expected, atol=1e-12)
        rng = np.random.default_rng(0)
        policies = [random_policy(rng, game, seat) for seat in range(2)]
        expected = brute_q(game.prior, game.reward_table(0), policies, 1)
        np.testing.assert_allclose(game.payoff(0).q(1, policies), expected, atol=1e-12)


@pytest.mark.parametrize(("name", "arguments"), VARIANTS, ids=str)
def test_payoffs_and_ranges_match_the_table(name, arguments):
    check_against_the_table(ppenvs.make_game(name, **{"types": 3, "actions": 3} | arguments))


@dataclass(frozen=True)
class AveragePrice(OneItem):
    """The highest bid wins, and pays a fee plus the mean of all the bids."""

    fee: float = 0.0

    def outcome(self, seat, bids):
        share, _ = winning_share(bids[seat], others(bids, seat))
        return Outcome(share, price=self.fee + sum(bids) / len(bids))


class SecondLowestAsk(Mechanism):
    def sells(self, seat):
        return True

    def outcome(self, seat, bids):
        rivals = [-bid for bid in others(bids, seat)]
        share, best = winning_share(-bids[seat], rivals)
        return Outcome(share, price=-best)


class ProductPrice(Mechanism):
    def outcome(self, seat, bids):
        share, _ = winning_share(bids[seat], others(bids, seat))
        first, second = highest(others(bids, seat), 2)
        return Outcome(share, price=first * second)


@pytest.mark.parametrize(
    ("mechanism", "by_rank"),
    [
        (MECHANISMS["position"]((1, 0.6, 0.1), "vcg", 0.3), True),
        (MECHANISMS["position"](), True),
        (MECHANISMS["third_price"](entry_fee=0.1), True),
        (AveragePrice(), True),
        (SecondLowestAsk(), True),
        (ProductPrice(), False),
    ],
)
def test_any_mechanism_that_is_additive_by_rank_needs_no_full_table(
    mechanism, by_rank, monkeypatch
):
    monkeypatch.setattr(bid_payoffs, "RANK_COST", 1e-3)
    game = mechanism_game(mechanism, Setting(types=2, actions=5, players=4, correlation=0.3))
    table = bid_payoffs.bid_table(mechanism, 0, game.spec.actions)
    assert isinstance(table, RankTable) == by_rank
    check_against_the_table(game)
    same = [random_policy(np.random.default_rng(0), game, 0)] * 4
    expected = brute_q(game.prior, game.reward_table(0), same, 0)
    np.testing.assert_allclose(game.payoff(0).q(0, same), expected, atol=1e-12)


def test_rules_by_hand():
    def pays(name, types, bids, **arguments):
        game = ppenvs.make_game(name, types=3, actions=3, players=len(types), **arguments)
        return pytest.approx([float(reward) for reward in game.rules(0, types, bids)])

    values, bids = [(0.9, 0.7), (0.8, 0.2)], [(0.6, 0.3), (0.5, 0.1)]
    assert pays("multi_unit", values, bids) == [0.3, 0.3]
    assert pays("multi_unit", values, bids, pricing="uniform") == [0.6, 0.5]
    assert pays("multi_unit", values, bids, pricing="vickrey") == [0.8, 0.5]
    assert pays("multi_unit", values, bids, pricing="vickrey", units=3) == [1.5, 0.8]
    values, bids = [1, 0.8, 0.6], [0.5, 0.7, 0.2]
    assert pays("position", values, bids) == [0.4, 0.3, 0]
    assert pays("position", values, bids, pricing="gfp") == [0.25, 0.1, 0]
    assert pays("position", values, bids, pricing="vcg") == [0.4, 0.45, 0]
    assert pays("position", values, [0.5, 0.5, 0.2]) == [0.45, 0.3, 0]
    assert pays("third_price", values, bids) == [0, 0.6, 0]
    values, bids = [1, 1, 2], [0.8, 0.4, 0.6]
    assert pays("llg", values, bids, rule="vcg") == [0.8, 1, 0]
    assert pays("llg", values, bids, rule="nearest_vcg") == [0.6, 0.8, 0]
    assert pays("llg", values, bids, rule="nearest_bid") == [0.5, 0.9, 0]
    assert pays("llg", values, bids, rule="proxy") == [0.7, 0.7, 0]
    assert pays("llg", values, [0.2, 0.3, 0.6]) == [0, 0, 1.5]
    assert pays("split_award", [1, 1.2], [(1.2, 0.6), (1.3, 0.6)]) == [0.3, 0.24]
    assert pays("split_award", [1, 1.2], [(1.1, 0.6), (1.3, 0.6)]) == [0.1, 0]
    assert pays("blotto", [1, 0.5], [(0.5, 0.1, 0.4), (0.4, 0.2, 0.4)]) == [0.85, 0.15]
    assert pays("first_price", [1, 1, 1], [0.5, 0.2, 0], entry_fee=0.1) == [0.4, -0.1, 0]
    assert pays("first_price", [(1, 0.2), (1, 1)], [0.9, 0.3], budget="private") == [0, 0.7]
    assert pays("all_pay", [-1, 1], [0.9, 0.3], presence=0.5) == [0, 0.7]


def test_tied_units_go_to_the_bidders_in_a_random_order():
    rng = np.random.default_rng(0)
    for bids in -np.sort(-rng.integers(3, size=(40, 3, 2))):
        won = np.zeros((3, 2))
        for order in permutations(range(3)):
            queue = sorted(np.ndindex(3, 2), key=lambda cell: (-bids[cell], order[cell[0]]))
            for cell in queue[:3]:
                won[cell] += 1 / 6
        shares = [each.share for each in MultiUnit(units=3).outcomes(list(map(tuple, bids)))]
        np.testing.assert_allclose(shares, won)


def test_priors_are_the_stated_draws():
    game = ppenvs.make_game("multi_unit", values="diminishing", types=4)
    equal = np.equal(*game.type_values[0].T)
    np.testing.assert_allclose(game.prior[0].sum(axis=1), np.where(equal, 1, 2) / 16)
    locals_ = ppenvs.make_game("llg", shared=0.4, types=4).prior[0].sum(axis=2)
    np.testing.assert_allclose(locals_, 0.4 * np.eye(4) / 4 + 0.6 / 16)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("position", {"clicks": (1, 0.5, 0.4), "players": 4, **MOVING}),
        ("procurement", {"players": 3, "quality": (0, 0.2, 0.1), "presence": 0.5, **MOVING}),
        ("first_price", {"players": 3, "budget": "private"}),
        ("common_value", {"players": 3}),
        ("llg", {}),
    ],
)
def test_the_first_best_of_many_bidders_is_that_of_the_table(name, arguments, monkeypatch):
    game = ppenvs.make_game(name, types=4, actions=3, **arguments)
    listed = first_best.first_best(game)
    monkeypatch.setattr(first_best, "LISTED_STATES", 0)
    np.testing.assert_allclose(first_best.first_best(game), listed)


def test_ten_bidders_for_positions_earn_the_revenue_of_vcg():
    game = ppenvs.make_game("position", players=10, types=32, actions=32)
    solution = pplearn.solve(game)
    scores = pplearn.evaluate(game, solution.policies[0], opponents="self")
    assert scores.revenue == pytest.approx(0.5 * 9 / 11 + 8 / 11, abs=0.03)
    assert 0.999 < scores.efficiency <= 1
    assert len(pickle.dumps(game.rules)) < 1000


@pytest.mark.parametrize("actions", [16, 7])
def test_the_global_bidder_bids_its_value_where_it_can(actions):
    game = ppenvs.make_game("llg", shared=0.5, actions=actions)
    solution = pplearn.solve(game)
    assert solution.gap == pytest.approx(pplearn.nash_conv(game, solution.policies), abs=1e-12)
    assert solution.policies[2].table[0, -1, -1] == 1


def test_only_seats_that_are_alike_share_a_policy():
    assert seat_groups(ppenvs.make_game("llg", shared=0.5)) == [0, 0, 2]
    assert seat_groups(ppenvs.make_game("llg", strength=(1, 0, 0))) == [0, 1, 2]
    assert seat_groups(ppenvs.make_game("llg", actions=(4, 5, 4))) == [0, 1, 2]


@dataclass(frozen=True)
class TwoShops(Mechanism):
    """Two items are sold apart, and seat 0 wins every tie."""

    discount: float = 0.0
    bid_parts = value_parts = ("left", "right")

    def outcome(self, seat, bids):
        pairs = zip(bids[seat], bids[1 - seat], strict=True)
        won = [1.0 * (ours > theirs if seat else ours >= theirs) for ours, theirs in pairs]
        return Outcome(tuple(won), price=bids[seat], payment=-self.discount * won[0] * won[1])


@pytest.fixture
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_GAMES", dict(registry._GAMES))
    before = set(MECHANISMS)
    yield
    for name in set(MECHANISMS) - before:
        del MECHANISMS[name]


def test_a_users_mechanism_of_several_parts_is_a_game(own_registry, tmp_path):
    register_mechanism("two_shops", TwoShops)
    check_against_the_table(ppenvs.make_game("two_shops", types=2, actions=3, discount=0.1))
    game = ppenvs.make_game("two_shops", types=12, actions=12)  # 4×10⁸ cells
    assert not game.spec.symmetric and game.reward_range == (-2, 2)
    bids = pplearn.solve(game).policies[0].table[0] @ game.action_values[0]
    assert np.abs(bids - game.type_values[0] / 2).mean() < 1 / 11
    ppenvs.generate(game, tmp_path / "log", 100)
    assert ppenvs.load_dataset(tmp_path / "log").spec == game.spec


@pytest.mark.parametrize("rules", [AveragePrice(fee=1.0), "average"])
def test_a_users_mechanism_is_the_rules_of_an_import(rules, own_registry, tmp_path):
    register_mechanism("average", AveragePrice)
    values, bids = np.random.default_rng(0).integers(1, 20, (2, 400, 6))
    names = {role: [f"{role}{seat}" for seat in range(6)] for role in ("types", "actions")}
    log = pd.DataFrame(np.hstack([values, bids]), columns=names["types"] + names["actions"])
    settings = {"fee": 1} if rules == "average" else None
    ppenvs.import_log(log, **names, rules=rules, settings=settings).save(tmp_path / "log")
    data = ppenvs.load_dataset(tmp_path / "log")
    alone = bids[:, 0] > bids[:, 1:].max(axis=1)
    profit = values[:, 0] - 1 - bids.mean(axis=1)
    np.testing.assert_allclose(data.to_pandas().reward_0[alone], profit[alone], atol=1e-12)
    assert pplearn.fit(data).details["gap"] < 0.01


def test_a_stored_log_finds_its_mechanism_or_says_how_to_supply_it(own_registry, tmp_path):
    values = np.random.default_rng(0).integers(1, 20, 600)
    log = pd.DataFrame({"value": values, "bid": values // 2 + 1})
    ppenvs.import_log(log, "bid", "value", group_size=3, rules=AveragePrice).save(tmp_path / "a")
    del MECHANISMS["AveragePrice"]
    assert pplearn.fit(tmp_path / "a").details["gap"] < 0.01

    del MECHANISMS["AveragePrice"]
    MECHANISMS["average"] = AveragePrice
    ppenvs.import_log(log, "bid", "value", group_size=3, rules="average").save(tmp_path / "b")
    del MECHANISMS["average"]
    assert len(ppenvs.load_dataset(tmp_path / "b").to_pandas()) == 200
    with pytest.raises(ValueError, match=r"register_mechanism\('average', YourClass\)"):
        pplearn.fit(tmp_path / "b")


def test_an_import_keeps_settings_that_are_text_or_lists(tmp_path):
    values = np.random.default_rng(0).integers(1, 20, (400, 3))
    log = pd.DataFrame(np.hstack([values, values // 2 + 1]), columns=list("uvwabc"))
    settings = {"pricing": "vcg", "clicks": np.array([100, 40])}
    columns = {"types": list("uvw"), "actions": list("abc")}
    ppenvs.import_log(log, **columns, rules="position", settings=settings).save(tmp_path / "log")
    assert pplearn.fit(tmp_path / "log").details["solution"] == "dominant"
    with pytest.raises(ValueError, match="a bid has 2 part"):
        ppenvs.import_log(log, **columns, rules="multi_unit")


class WithIf(Mechanism):
    def outcome(self, seat, bids):
        return Outcome(1.0 if bids[seat] >= max(bids) else 0.0)


class WronglyGrouped(ProductPrice):
    players = 3
    groups = ((0, 1),)

    def outcome(self, seat, bids):
        return Outcome(1.0, price=bids[0])


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: ppenvs.make_game("multi_unit", pricing="dutch"), "unknown pricing"),
        (lambda: ppenvs.make_game("multi_unit", units=2.5), "whole number"),
        (lambda: ppenvs.make_game("multi_unit", demand=3), "at most"),
        (lambda: ppenvs.make_game("multi_unit", actions=200), "levels of each part"),
        (lambda: ppenvs.make_game("multi_unit", players=8), "fewer actions or players"),
        (lambda: ppenvs.make_game("position", clicks=(0.5, 1)), "most clicked"),
        (lambda: ppenvs.make_game("position", clicks=1), "list of numbers"),
        (lambda: ppenvs.make_game("llg", players=4), "for 3 players"),
        (lambda: ppenvs.make_game("llg", shared=2), "shared"),
        (lambda: ppenvs.make_game("third_price", players=2), "3 or more"),
        (lambda: ppenvs.make_game("blotto", weights=(1, 2)), "sum to 1"),
        (lambda: ppenvs.make_game("first_price", presence=0), "presence"),
        (lambda: ppenvs.make_game("first_price", budget="mine"), "private"),
        (lambda: ppenvs.make_game("third_price", contexts=10**4), "fewer contexts"),
        (lambda: mechanism_game(WithIf(), Setting()), "np.maximum"),
        (lambda: register_mechanism("first_price", AveragePrice), "already registered"),
        (lambda: register_mechanism("random", AveragePrice), "already registered"),
        (lambda: register_mechanism("mine", OneItem), "outcome method"),
        (lambda: mechanism_game(WronglyGrouped(), Setting(players=3)), "not interchangeable"),
    ],
)
def test_bad_input_names_its_cause(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
    assert "random" not in MECHANISMS
