"""Logs with rules in which a coarse grid would lose money: mixed sizes, and thin margins."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from ppenvs.mechanisms import KnownRules


def tenders(rng, count, spread=1.5):
    costs = rng.lognormal(11, spread, (count, 1)) * rng.uniform(0.7, 1, (count, 4))
    return costs, costs * rng.uniform(1.05, 1.25, costs.shape)


def sales(rng, count, shares=(0.75, 0.92)):
    values = rng.lognormal(5, 1.2, (count, 1)) * rng.lognormal(0, 0.15, (count, 3))
    return values, values * rng.uniform(*shares, values.shape)


def truthful_sales(rng, count):
    values = rng.lognormal(5, 2, (count, 1)) * rng.lognormal(0, 0.05, (count, 3))
    return values, values


def crowd(rng, count):
    """Ten bidders in equilibrium, whom no policy can beat."""
    values = rng.uniform(0, 100, (count, 10))
    return values, 0.9 * values


def imported(types, bids, rules, **options):
    table = pd.DataFrame({"type": types.ravel(), "bid": bids.ravel()})
    players = types.shape[1]
    return ppenvs.import_log(table, "bid", "type", group_size=players, rules=rules, **options)


def advised(policy, types):
    if policy.kind == "capped":  # whose bid is its bin's
        bins = policy.spec.types[0].edges[1:-1].searchsorted(types, "right")
        return (policy.table[0] @ policy.action_values)[bins]
    return np.array([policy.probabilities(type=own) @ policy.action_values for own in types])


def mean_return(rules, types, bids, own_bids):
    """Seat 0's profit for each unit of its type, so that no giant contract decides it."""
    return np.mean(rules.pay(0, list(types.T), [own_bids, *bids.T[1:]]) / types[:, 0])


@pytest.mark.parametrize(
    ("market", "rules", "settings", "count", "bins"),
    [
        (tenders, "procurement", {}, 1500, 12),
        (tenders, "procurement", {}, 200, None),
        (tenders, "procurement", {"budget": 300_000}, 1500, 20),
        (sales, "first_price", {"reserve": 60}, 1500, 8),
        (lambda rng, count: sales(rng, count, (0, 0.6)), "all_pay", {}, 1500, 8),
        (truthful_sales, "second_price", {}, 1500, 20),
        (crowd, "first_price", {}, 1500, 8),
    ],
)
def test_a_best_response_earns_what_the_log_and_the_best_flat_markup_did(
    market, rules, settings, count, bins
):
    rng = np.random.default_rng(3)
    data = imported(*market(rng, count), rules, settings=settings, bins=bins)
    policy = pplearn.fit(data, "best_response").policy

    types, bids = market(rng, 3000)
    edges = data.spec.types[0].edges
    known = (types[:, 0] > edges[0]) & (types[:, 0] < edges[-1])
    types, bids, payer = types[known], bids[known], KnownRules(rules, settings)
    rivals = [bids[:, 0], *(multiple * types[:, 0] for multiple in np.linspace(0.4, 1.3, 19))]
    best = max(mean_return(payer, types, bids, own) for own in rivals)
    assert mean_return(payer, types, bids, advised(policy, types[:, 0])) > 0.94 * best


@pytest.mark.parametrize("symmetric", [True, False])
def test_the_equilibrium_of_contracts_of_many_sizes(symmetric):
    """With a flat markup r, r / (r - 1) is the hazard of the best rival's cost: 31 / 3 here."""
    log = tenders(np.random.default_rng(0), 1500)
    policy = pplearn.fit(imported(*log, "procurement", bins=12, symmetric=symmetric)).policy
    costs = np.geomspace(5e3, 5e5, 30)
    assert advised(policy, costs) / costs == pytest.approx(31 / 28, abs=0.035)
    assert np.mean(advised(policy, costs) / costs) == pytest.approx(31 / 28, abs=0.015)


def test_the_equilibrium_of_a_lottery_for_prizes_of_many_sizes():
    rng = np.random.default_rng(0)
    prizes = rng.lognormal(8, 1.5, (500, 1)) * rng.uniform(0.99, 1.01, (500, 4))
    data = imported(prizes, prizes * rng.uniform(0.05, 0.2, prizes.shape), "lottery", bins=10)
    values = np.geomspace(500, 20_000, 20)
    efforts = advised(pplearn.fit(data).policy, values)
    assert np.mean(efforts / values) == pytest.approx(3 / 16, abs=0.015)  # Tullock: (n - 1) / n²


def test_a_bidder_who_just_beat_round_sums_is_not_advised_to_do_worse():
    def market(count):
        values = rng.uniform(100, 400, (count, 4))
        bids = 25 * np.floor(0.85 * values / 25)
        bids[:, 0] += rng.uniform(0.1, 1, count)
        return values, bids

    rng, rules = np.random.default_rng(0), KnownRules("first_price", {})
    data = imported(*market(500), "first_price", bins=10, symmetric=False)
    policy = pplearn.fit(data, "best_response").policy
    values, bids = market(3000)
    logged = mean_return(rules, values, bids, bids[:, 0])
    assert mean_return(rules, values, bids, advised(policy, values[:, 0])) > 0.99 * logged


def test_bins_that_cost_little_stay_as_they_are():
    values = np.random.default_rng(0).uniform(0, 500, (1000, 3))
    data = imported(values, 0.9 * values, "first_price", bins=12)
    assert data.spec.policy_shape(0) == (1, 12, 12)


@pytest.mark.parametrize("method", ["auto", "best_response"])
def test_named_bins_that_would_lose_money_give_no_advice(method):
    log = tenders(np.random.default_rng(0), 500)
    data = imported(*log, "procurement", bins={"type": 10, "bid": 10})
    assert data.spec.policy_shape(0) == (1, 10, 10)
    with pytest.raises(pplearn.NoAdviceError, match="wider than the bidders' margins"):
        pplearn.fit(data, method)


def tender_profits(costs, bids, commission):
    return (bids == bids.min(axis=1, keepdims=True)) * ((1 - commission) * bids - costs)


def with_profits(costs, bids, commission, bins):
    profits = tender_profits(costs, bids, commission)
    table = pd.DataFrame({"cost": costs.ravel(), "bid": bids.ravel(), "profit": profits.ravel()})
    options = {"reward": "profit", "group_size": costs.shape[1], "bins": bins}
    return ppenvs.import_log(table.round(2), "bid", "cost", **options)


@pytest.mark.parametrize("commission", [0, 0.02])
def test_a_column_of_profits_on_coarse_bins_asks_for_its_rules(commission):
    data = with_profits(*tenders(np.random.default_rng(0), 300), commission, bins=6)
    with pytest.raises(pplearn.NoAdviceError, match=r"wider than.*--rules procurement"):
        pplearn.fit(data, "best_response")


def test_a_tender_with_a_commission_and_thin_margins_is_not_advised_to_earn_less():
    def market(count):
        costs = rng.uniform(1, 100, (count, 2))
        return costs, costs * rng.uniform(1.05, 1.1, costs.shape)

    rng = np.random.default_rng(0)
    policy = pplearn.fit(with_profits(*market(1000), 0.01, bins=8)).policy
    costs, bids = market(3000)
    logged = tender_profits(costs, bids, 0.01)[:, 0].mean()
    bids[:, 0] = advised(policy, costs[:, 0].clip(2, 99))
    assert tender_profits(costs, bids, 0.01)[:, 0].mean() > logged


def test_the_estimate_is_of_exact_asks_and_not_of_their_bins():
    def market(count):
        costs = rng.choice([17.5, 42, 63, 88.25, 130], (count, 2))
        return costs, costs * rng.uniform(1.02, 1.05, costs.shape)

    rng = np.random.default_rng(0)
    result = pplearn.fit(with_profits(*market(2000), 0, bins=8), "best_response")
    costs, bids = market(3000)
    bids[:, 0] = advised(result.policy, costs[:, 0])
    earned = tender_profits(costs, bids, 0)[:, 0].mean()
    assert result.estimate.value == pytest.approx(earned, rel=0.15)


def test_a_long_tail_of_asks_does_not_make_the_highest_an_equilibrium():
    """Of two suppliers, each asks its rival's mean cost, given that this is above its own."""
    costs = np.random.default_rng(59).lognormal(np.log(100), 0.5, (1000, 2))
    costs[0, 0] = 600
    policy = pplearn.fit(imported(costs, 1.25 * costs, "procurement", bins=12)).policy
    own = np.array([60.0, 100.0, 140.0])
    expected = [costs[costs > each].mean() for each in own]
    assert advised(policy, own) == pytest.approx(expected, abs=25)  # a step of the grid


@pytest.mark.parametrize(
    ("spread", "options", "hidden"),
    [(1.0, {}, True), (0.25, {}, True), (0.03, {}, False), (1.0, {"context": "area"}, False)],
)
def test_a_size_that_no_column_shows_is_found(spread, options, hidden):
    costs, bids = tenders(np.random.default_rng(0), 200, spread)
    table = pd.DataFrame({"bid": bids.ravel(), "area": costs.mean(axis=1).repeat(4) / 70})
    data = ppenvs.import_log(table, "bid", group_size=4, rules="procurement", **options)
    refused = pytest.raises(pplearn.NoAdviceError, match="a size that this log does not show")
    with refused if hidden else nullcontext():
        assert pplearn.fit(data).policy.bid(table.head(1), costs[0, 0]) < 1.3 * costs[0, 0]
