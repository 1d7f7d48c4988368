"""Learning from logs of auctions whose rules are not given, scored in the true game."""

import numpy as np
import pytest
from oracles import following

import ppenvs
import pplearn
from ppenvs.games.from_mechanism import mechanism_game
from ppenvs.games.setting import Setting
from ppenvs.mechanisms import Mechanism, Outcome, others
from ppenvs.mechanisms.one_item import winning_share
from ppenvs.mechanisms.position import PositionAuction
from pplearn.models.mechanism.learning import learn_mechanism
from pplearn.models.profit.avoidance import avoided_actions
from pplearn.report.logged_play import learned_over_logged


def true_gap(game, data):
    seats = [0] if game.spec.symmetric else range(game.players)
    tables = [pplearn.fit(data, player=seat).policy.table for seat in seats]
    return pplearn.nash_conv(game, tables * (game.players // len(tables)))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("position", {"types": 32, "actions": 32}),
        ("position", {"players": 7, "clicks": (1, 0.6, 0.3), "pricing": "vcg"}),
        ("position", {"noise": 0.1, "reserve": 0.3}),
        ("llg", {"shared": 0.5, "rule": "nearest_bid"}),
        ("multi_unit", {"values": "diminishing", "types": 8, "actions": 8}),
        ("split_award", {"types": 8, "actions": 8}),
        ("third_price", {"contexts": 2}),
        ("first_price", {"budget": "private", "presence": 0.7, "types": 6, "actions": 11}),
        ("procurement", {"players": 3, "presence": 0.5}),
    ],
    ids=str,
)
def test_the_learned_equilibrium_holds_in_the_true_game(name, arguments):
    game = ppenvs.make_game(name, **arguments)
    data = ppenvs.generate(game, episodes=20_000)
    assert true_gap(game, data) < 5e-4

    result = pplearn.fit(data, "best_response")
    scores = pplearn.evaluate(game, result.policy, opponents="uniform")
    assert result.details["mechanism"].startswith("learned")
    assert scores.regret < 5e-4
    assert abs(result.estimate.value - scores.value) < result.estimate.high - result.estimate.low


class NearestToTheMean(Mechanism):
    """An average-bid auction: the ask nearest to the mean of the asks wins, and is paid."""

    players = 3

    def sells(self, seat):
        return True

    def outcome(self, seat, bids):
        scores = [-np.round(np.abs(3 * bid - sum(bids)), 9) for bid in bids]
        share, _ = winning_share(scores[seat], others(scores, seat))
        return Outcome(share, price=bids[seat])


class QualityScores(Mechanism):
    """Positions go by bid times quality, and better advertisements get more clicks."""

    players = 3

    def outcome(self, seat, bids):
        qualities = 1, 0.8, 0.6
        scores = [np.round(bid * quality, 9) for bid, quality in zip(bids, qualities, strict=True)]
        outcome = PositionAuction().outcome(seat, scores)
        return outcome._replace(share=outcome.share * qualities[seat])


@pytest.mark.parametrize("mechanism", [NearestToTheMean(), QualityScores()])
def test_a_mechanism_outside_the_suite_is_recovered(mechanism):
    game = mechanism_game(mechanism, Setting(players=3, types=8, actions=16))
    model = learn_mechanism(ppenvs.generate(game, episodes=20_000).counts(), 0, seed=0)
    rivals = [following(game, lambda cost: 0.3 + 0.6 * cost)] * 3
    learned, true = model.payoff(0).q(0, rivals), game.payoff(0).q(0, rivals)
    assert model.exact
    np.testing.assert_allclose(learned, true, atol=0.002)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("common_value", {"players": 3}),
        ("common_value", {"players": 3, "noise": 0.1}),
        ("first_price", {"players": 3, "risk_aversion": 0.5, "noise": 0.1}),
        ("lottery", {}),
        ("random", {"players": 3, "noise": 0.3}),
    ],
    ids=str,
)
def test_other_kinds_of_game_are_left_to_the_general_model(name, arguments):
    data = ppenvs.generate(ppenvs.make_game(name, **arguments), episodes=20_000)
    assert learn_mechanism(data.counts(), 0, seed=0) is None


def test_bidders_who_never_vary_show_no_mechanism():
    game = ppenvs.make_game("position")
    data = ppenvs.generate(game, episodes=20_000, behavior=[following(game, lambda v: v)] * 3)
    assert learn_mechanism(data.counts(), 0, seed=0) is None


def test_a_bid_that_nobody_tried_is_never_played():
    game = ppenvs.make_game("position", reserve=0.3)
    above_the_reserve = np.tile(np.arange(16) >= 6, (1, 16, 1)) / 10
    result = pplearn.fit(ppenvs.generate(game, episodes=5000, behavior=[above_the_reserve] * 3))
    assert "mechanism" in result.details and "learned game" in result.details["gap_in"]
    assert not result.policy.table[..., :6].any()


def test_a_report_has_a_panel_for_each_part_of_a_bid():
    game = ppenvs.make_game("multi_unit", values="diminishing", types=5, actions=5)
    picture, _ = learned_over_logged(pplearn.fit(ppenvs.generate(game, episodes=2000)))
    labels = [(panel.get_xlabel(), panel.get_ylabel()) for panel in picture.panels]
    assert labels == [("value 1", "bid 1"), ("value 2", "bid 2")]


LEVELS = np.linspace(0, 1, 12)
VALUE, BID = np.meshgrid(LEVELS, LEVELS, indexing="ij")


def fined_auction(fined, noise=0.0):
    """First price, with a fine wherever ``fined(value, bid, rival's bid)``."""

    def profit(value, bid, rival):
        return (1 + np.sign(bid - rival)) / 2 * (value - bid) - 0.5 * fined(value, bid, rival)

    def payoff(context, values, bids):
        return profit(values[0], *bids), profit(values[1], *bids[::-1])

    return ppenvs.Game.from_function(payoff, types=[LEVELS] * 2, actions=[LEVELS] * 2, noise=noise)


def habit(played):
    return (played / played.sum(axis=1, keepdims=True))[None]


CLIFFS = {
    "by type": (lambda value, bid, rival: bid < 0.6 * value, [BID >= 0.6 * VALUE] * 2),
    "when both are low": (lambda value, bid, rival: bid + rival < 0.5, [BID > 0.5, BID >= 0]),
}


@pytest.mark.parametrize("cliff", CLIFFS)
@pytest.mark.parametrize("method", ["auto", "best_response"])
@pytest.mark.parametrize("episodes", [500, 5000])
def test_a_bid_that_only_other_types_or_seats_tried_may_hide_a_fine(cliff, method, episodes):
    fined, played = CLIFFS[cliff]
    game, behavior = fined_auction(fined), list(map(habit, played))
    result = pplearn.fit(ppenvs.generate(game, episodes=episodes, behavior=behavior), method)
    truth = pplearn.evaluate(game, result.policy, opponents=behavior[1:]).value
    assert "mechanism" in result.details and result.details["outside_support"] == 0
    assert not result.policy.table[0, ~played[0]].any()
    assert result.estimate.low <= truth <= result.estimate.high


def test_a_fit_that_spans_the_declared_range_fills_gaps_left_by_chance_and_says_so():
    game = fined_auction(lambda *_: 0)
    explorer = habit(0.005 + (BID == VALUE))
    data = ppenvs.generate(game, episodes=5000, behavior=[explorer] * 2)
    result = pplearn.fit(data)
    assert result.details["outside_support"] > 0.05
    assert pplearn.nash_conv(game, [result.policy.table] * 2) < 5e-4
    assert result.estimate.high - result.estimate.low > 0.05


HIDDEN_FINES = {
    "inside the range": (lambda value, bid, rival: (bid < 0.7 * value) * (value < 0.8), 0.7),
    "where the fit overshoots": (lambda value, bid, rival: bid < 0.6 * value, 0.6),
}


@pytest.mark.parametrize("fine", HIDDEN_FINES)
@pytest.mark.parametrize("method", ["auto", "best_response"])
@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_a_fine_that_the_range_does_not_show_is_avoided(fine, method, noise):
    fined, least_share = HIDDEN_FINES[fine]
    game, logged = fined_auction(fined, noise), habit(least_share * VALUE <= BID)
    result = pplearn.fit(ppenvs.generate(game, episodes=5000, behavior=[logged] * 2), method)
    truth = pplearn.evaluate(game, result.policy, opponents=[logged]).value
    assert result.details["outside_support"] < 0.01
    assert truth > pplearn.evaluate(game, logged, opponents=[logged]).value + 0.05
    assert result.estimate.low <= truth <= result.estimate.high


SMALL_GAPS = {
    "a corner": lambda value, bid, rival=0: (value > 0.6) * (bid < 0.5),
    "a slanted strip": lambda value, bid, rival=0: (value > 0.4) * (abs(bid - value / 2) < 0.1),
}


@pytest.mark.parametrize("gap", SMALL_GAPS)
@pytest.mark.parametrize("method", ["auto", "best_response"])
def test_a_small_log_shows_a_fine_by_gaps_that_lie_side_by_side(gap, method):
    fined = SMALL_GAPS[gap](VALUE, BID)
    data = ppenvs.generate(
        fined_auction(SMALL_GAPS[gap]), episodes=150, behavior=[habit(~fined)] * 2
    )
    assert not pplearn.fit(data, method).policy.table[0, fined].any()


@pytest.mark.parametrize(
    ("exploration", "size"), [(1.0, 100), (1.0, 1000), (1.0, 10_000), (0.15, 1000), (0.15, 10_000)]
)
def test_gaps_left_by_chance_are_not_taken_for_avoidance(exploration, size):
    rng = np.random.default_rng(0)
    play = exploration / 32 + (1 - exploration) * np.eye(32)
    rows = rng.multinomial(rng.multinomial(size, np.full(32, 1 / 32)), play)[None]
    assert not avoided_actions(rows, trials=rows).any()


def test_a_limit_shows_among_very_many_contexts_with_few_rows():
    rng = np.random.default_rng(0)
    rows = rng.poisson(0.01, (60_000, 1, 4))
    rows[30_000:, :, 3] = 0
    avoided = avoided_actions(rows, trials=rows + 1)
    assert avoided[30_100:, :, 3].all()
    assert avoided[:30_000].mean() < 0.01


def test_a_rare_type_borrows_only_what_was_bid_on_both_sides_of_it():
    rows = 50 * np.triu(np.ones((1, 8, 8), int))
    rows[0, 4] = 0
    avoided = avoided_actions(rows, trials=rows + 1)
    assert np.flatnonzero(~avoided[0, 4]).tolist() == [5, 6, 7]
    np.testing.assert_array_equal(avoided[0, :4], rows[0, :4] == 0)
