"""The field learner, against closed forms and brute force."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppenvs
import pplearn
from ppenvs.policies.win_curve import Bunch
from pplearn.guarantees.checks.order import Timeline
from pplearn.guarantees.checks.selection import Contest
from pplearn.models.field.evidence import Evidence
from pplearn.models.field.likelihood import Likelihood, Parameters
from pplearn.models.field.shape import ShapeBasis

pytestmark = pytest.mark.filterwarnings("error")
FIXTURE = Path(__file__).parent / "fixtures/v2/bid_function.policy"


def tenders(count=1500, seed=0):
    """The best rival asks a uniform 0.8 to 1.2 of the estimate, and 0.1 more in the hills."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"estimate": rng.lognormal(11, 0.7, count)})
    frame["region"] = rng.choice(["plain", "hills"], count)
    frame["cost"] = frame["estimate"] * rng.uniform(0.75, 0.95, count)
    frame["bid"] = frame["cost"] * rng.uniform(1.02, 1.4, count)
    ratios = rng.uniform(0.8, 1.2, count) + 0.1 * (frame["region"] == "hills")
    return settled(frame.assign(price=frame["estimate"] * ratios))


def settled(frame):
    return frame.assign(won=frame["bid"] < frame["price"])


def highest_rival(frame):
    return frame["estimate"] * (1.2 + 0.1 * (frame["region"] == "hills"))


def true_chance(frame, bids):
    return ((highest_rival(frame) - bids) / (0.4 * frame["estimate"])).clip(0, 1)


def true_profit(frame, bids):
    return ((bids - frame["cost"]) * true_chance(frame, bids)).fillna(0).mean()


def share_of_best(policy):
    new = tenders(2000, seed=99)
    best = (highest_rival(new) + new["cost"]) / 2
    return true_profit(new, policy.bid(new, type="cost")) / true_profit(new, best)


def imported(frame, **options):
    named = {"types": "cost", "actions": "bid", "won": "won", "price": "price"}
    named |= {"rules": "procurement", "scale": "estimate", "context": ["region"]}
    given = {name: value for name, value in (named | options).items() if value is not None}
    return ppenvs.import_log(frame, **given)


def sales(rules, bidders=3, count=1200, shade=0.5, named=False):
    """Values are uniform on 0 to 100, and everyone bids a share of its own."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sale": np.arange(count * bidders) // bidders, "lot": 100.0})
    frame["firm"] = np.tile(list("ABCDE")[:bidders], count)
    frame["value"] = rng.uniform(0, 100, len(frame))
    frame["bid"] = frame["value"] * np.tile(np.broadcast_to(shade, bidders), count)
    columns = {"episode": "sale", "player": "firm", "types": "value", "actions": "bid"}
    return ppenvs.import_log(frame, **columns, rules=rules, scale="lot", me="A" if named else None)


@pytest.fixture(scope="module")
def result():
    return pplearn.fit(imported(tenders()))


def test_bids_chances_and_claims_match_the_closed_form(result):
    new = tenders(2000, seed=99)
    bids = result.policy.bid(new, type="cost")
    truth = true_profit(new, bids)
    assert share_of_best(result.policy) > 0.99
    assert np.abs(result.policy.win_probability(new, bids) - true_chance(new, bids)).mean() < 0.03
    without_costs = result.policy.win_probability(new.drop(columns="cost"), bids)
    assert np.abs(without_costs - true_chance(new, bids)).mean() < 0.03
    assert 0.7 * truth < result.certificate.value_at_least < truth
    assert result.estimate.low < truth < result.estimate.high
    assert "profit an auction ≥" in str(result.certificate)


@pytest.mark.parametrize("hidden", ["won", "not won", "won | not won"])
def test_censored_prices_are_learned_from_and_never_flatter_the_bound(hidden):
    frame = tenders(2500)
    frame["price"] = frame["price"].mask(frame.eval(hidden))
    fitted = pplearn.fit(imported(frame, price=None if frame["price"].isna().all() else "price"))
    new = tenders(2000, seed=99)
    assert share_of_best(fitted.policy) > 0.975
    assert 0 < fitted.certificate.value_at_least < true_profit(new, fitted.policy.bid(new))


def test_the_gradient_is_that_of_the_likelihood():
    log = imported(tenders(60)).field
    low, high = log.rival_low.copy(), log.rival_high.copy()
    low[:15], high[15:30], high[30:45] = -np.inf, np.inf, 1.1 * high[30:45]
    evidence = Evidence.of(replace(log, rival_low=low, rival_high=high), -1)
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(60), rng.normal(size=(60, 2))])
    shape = ShapeBasis.covering(-1, 1, 0.25)
    parameters = Parameters(3, np.arange(2), shape, (Bunch("size", -0.05, 0.0),))
    likelihood = Likelihood(parameters, design, evidence)
    vector = rng.normal(0, 0.05, parameters.size)
    vector[parameters.parts["spread"].start] = -2.5
    vector[parameters.parts["slopes"]] += shape.normal

    def slope(step):
        ends = [likelihood.at(vector + side * step, False).value for side in (1, -1)]
        return (ends[0] - ends[1]) / 2e-6

    numerical = [slope(step) for step in 1e-6 * np.eye(len(vector))]
    assert likelihood.at(vector, True).gradient == pytest.approx(numerical, rel=1e-4, abs=1e-4)


def test_no_other_margin_earns_more_under_the_model(result):
    policy, contracts = result.policy, result.data.field.contracts.take(slice(40))
    tried = [policy.profits_on(contracts, contracts.types * up) for up in np.linspace(1, 2, 201)]
    found = policy.profits_on(contracts, policy.bids_on(contracts))
    assert found == pytest.approx(np.max(tried, axis=0), rel=2e-3)


def test_it_steps_just_under_a_bunch():
    frame = tenders()
    bunched = np.random.default_rng(1).random(len(frame)) < 0.4
    frame["price"] = frame["price"].mask(bunched, frame["estimate"]).round(2)
    new = tenders(200, seed=99)
    ratios = pplearn.fit(imported(settled(frame))).policy.bid(new) / new["estimate"]
    assert ratios.between(0.9995, 1, inclusive="left").mean() > 0.9


@pytest.mark.parametrize(
    ("rules", "bidders", "values", "best"),
    [
        # One more bidder wins with probability (b/50)ⁿ, so it bids n/(n + 1) of its value.
        ("first_price", 3, [20, 40, 60], [15, 30, 45]),
        ("second_price", 3, [20, 40.123456], [20, 40.123456]),
        # With losers paying, v(b/50)ⁿ - b is convex: stay out, or beat everyone.
        ("all_pay", 3, [30, 90], [np.nan, 50]),
    ],
)
def test_each_rule_has_its_textbook_answer(rules, bidders, values, best):
    policy = pplearn.fit(sales(rules, bidders)).policy
    bids = policy.bid({"value": values, "lot": 100})
    assert bids == pytest.approx(best, rel=0 if rules == "second_price" else 0.06, nan_ok=True)


def test_second_price_profit_is_the_area_under_the_curve():
    policy = pplearn.fit(sales("second_price")).policy
    expected = policy.advise({"value": [40.0, 80.0], "lot": 100})["expected_profit"]
    assert expected.tolist() == pytest.approx([40**4 / 4 / 50**3, 30 + 50 / 4], rel=0.06)


def test_an_all_pay_bound_allows_for_losses_and_names_its_cap():
    fitted = pplearn.fit(sales("all_pay", named=True))
    values = np.linspace(0, 100, 400)
    bids = np.nan_to_num(fitted.policy.bid({"value": values, "lot": 100}))
    truth = np.mean(values * np.minimum(bids / 50, 1) ** 2 - bids)
    assert 0 < fitted.certificate.value_at_least < truth
    assert "stay out where the bid is above" in str(fitted.certificate)


def test_it_keeps_within_the_limits_and_says_why_it_stays_out():
    frame = tenders().assign(ceiling=lambda f: 1.1 * f["estimate"], floor=np.nan)
    frame["price"] = frame["price"].where(frame["price"] <= frame["ceiling"], np.inf)
    frame["bid"] = frame["bid"].clip(upper=frame["ceiling"])
    frame = settled(frame).replace(np.inf, np.nan)
    policy = pplearn.fit(imported(frame, settings={"budget": "ceiling", "floor": "floor"})).policy
    usual = {"estimate": 1e5, "region": "plain", "ceiling": 1.1e5, "floor": None, "cost": 8e4}
    changes = [
        {},
        {"cost": 1.2e5},
        {"cost": 1.09e5},
        {"floor": 1.08e5},
        {"estimate": 1e9, "ceiling": 1.1e9, "cost": 8e8, "region": "moon"},
        {"cost": None},
        {"estimate": 0},
    ]
    new = pd.DataFrame([usual | change for change in changes])
    advice = policy.advise(new)
    assert advice["bid"].isna().tolist() == [False, True, False, False, False, True, True]
    assert advice["bid"][2] == pytest.approx(1.1e5, rel=0.005) and advice["bid"][2] <= 1.1e5
    assert advice["bid"][3] >= 1.08e5
    assert advice["note"][[0, 1, 4, 5, 6]].tolist() == [
        "",
        "stay out: your cost is not below ceiling",
        "unlike the log in estimate, region",
        "no bid: your cost is blank",
        "no bid: estimate is blank or not above 0",
    ]
    assert policy.win_probability(new[:1], 1.11e5) == 0


def test_it_never_bids_at_a_loss(result):
    new = tenders(500).assign(cost=lambda f: f["estimate"] * np.geomspace(1e-3, 30, 500))
    bids = result.policy.bid(new)
    assert not (bids <= new["cost"]).any()
    assert np.isfinite(bids[new["cost"] < 1.1 * new["estimate"]]).all()


def test_without_a_size_the_scale_comes_from_the_cost():
    rng = np.random.default_rng(0)
    costs = rng.lognormal(10, 2, 600)
    frame = pd.DataFrame({"cost": costs, "price": costs * rng.lognormal(0.1, 0.08, 600)})
    frame = settled(frame.assign(bid=1.1 * costs))
    policy = pplearn.fit(imported(frame, scale=None, context=None)).policy
    markups = np.linspace(1, 1.4, 400)
    best = markups[np.argmax((markups - 1) * stats.norm.sf(np.log(markups), 0.1, 0.08))]
    costs = np.array([1e3, 1e6])
    assert policy.bid({"cost": costs}) / costs == pytest.approx(best, abs=0.012)
    assert (policy.act(costs[:, None])[:, 0] == np.float32(policy.bid({"cost": costs}))).all()


def drifting(frame):
    return settled(frame.assign(price=frame["price"] * np.linspace(1.15, 1, len(frame))))


def undercut_at_last(frame):
    return settled(frame.assign(price=frame["price"] * np.where(frame.index < 1492, 1, 0.7)))


def confounded(frame):
    return settled(frame.assign(bid=frame["price"] * np.resize([0.95, 1.05, 0.9, 1.1], len(frame))))


BROKEN = {
    "differ between earlier and later": (drifting, {}),
    "rivals' bids differ": (undercut_at_last, {}),
    "closest calls": (lambda f: f[f["won"] | (f.index % 2 > 0)], {}),
    "only the wins": (lambda f: f[f["won"]], {}),
    "part of how they went": (lambda f: f, {"where": {"won": "False"}}),
    "recur beyond chance": (
        lambda f: f[:300].sample(1500, replace=True, random_state=0),
        {"keep_copies": True},
    ),
    "too narrow or confounded": (lambda f: settled(f.assign(bid=1.2 * f["cost"])), {"price": None}),
    "the rivals also saw": (
        lambda f: confounded(f).assign(price=lambda g: g["price"].mask(g["won"])),
        {},
    ),
    "costs are not in the log": (lambda f: f, {"types": None}),
}


@pytest.mark.parametrize("reason", BROKEN)
def test_a_log_that_breaks_an_assumption_gets_no_claim(reason):
    change, options = BROKEN[reason]
    fitted = pplearn.fit(imported(change(tenders()), **options))
    assert fitted.certificate.trivial
    assert reason in fitted.certificate.reason
    assert fitted.estimate is None


def test_close_bids_in_round_sums_are_no_copies():
    rng = np.random.default_rng(0)
    estimates = rng.lognormal(11, 1, 300).round(-3).clip(1000).repeat(4)
    bids = (estimates * rng.normal(0.95, 0.01, len(estimates))).round(-3)
    table = pd.DataFrame({"tender": np.arange(len(bids)) // 4, "estimate": estimates, "bid": bids})
    data = ppenvs.import_log(table, "bid", episode="tender", rules="procurement", scale="estimate")
    assert not pplearn.fit(data, cost_rule=0.8).certificate.trivial


def test_a_drift_too_weak_to_see_is_paid_for(monkeypatch):
    monkeypatch.setattr(Timeline, "of_actions", lambda *_, **__: None)  # so that it is never seen
    fitted, new = pplearn.fit(imported(drifting(tenders()))), tenders(2000, seed=99)
    latest = true_profit(new, fitted.policy.bid(new))
    assert 0.5 * latest < fitted.certificate.value_at_least < latest < fitted.estimate.low


def test_missing_losses_too_few_to_see_are_paid_for(monkeypatch):
    monkeypatch.setattr(Contest, "favoured", lambda *_: False)  # so that they are never seen
    frame, new = tenders(3000), tenders(2000, seed=99)
    fitted = pplearn.fit(imported(frame[frame["won"] | (frame.index % 2 > 0)]))
    truth = true_profit(new, fitted.policy.bid(new))
    assert 0.7 * truth < fitted.certificate.value_at_least < truth
    assert fitted.estimate.low < truth < fitted.estimate.high


def test_a_log_of_wins_and_losses_cannot_prove_more_than_its_sure_wins():
    """Rivals who ask a hair more than each winning bid, or than the cost, leave the same log."""
    frame = tenders()
    fitted = pplearn.fit(imported(frame, price=None))
    prices = np.where(frame["won"], frame["bid"], frame["cost"]) * (1 + 1e-9)
    assert settled(frame.assign(price=prices))["won"].equals(frame["won"])
    bids = fitted.policy.bid(frame)
    earned = ((bids - frame["cost"]) * (bids < prices)).mean()
    assert 0.6 * earned < fitted.certificate.value_at_least < earned < 0.6 * fitted.estimate.value


@pytest.mark.parametrize("role", ["scale", "context"])
def test_the_winning_bid_is_refused_as_something_known_beforehand(role):
    frame = tenders(100)
    frame["low bid"] = frame[["bid", "price"]].min(axis=1).round()
    with pytest.raises(ValueError, match="'low bid' follows from the bids"):
        pplearn.fit(imported(frame, **{role: "low bid"}))


def test_a_confounded_log_does_not_raise_the_margins():
    frame = tenders()
    shock = np.random.default_rng(1).lognormal(0, 0.15, len(frame))
    frame = settled(frame.assign(price=frame["price"] * shock, bid=1.2 * frame["cost"] * shock))
    markups = pplearn.fit(imported(frame, price=None)).policy.advise(frame)["markup"]
    assert markups.max() < 0.21


def test_drifting_rivals_are_met_as_they_are_last():
    assert share_of_best(pplearn.fit(imported(drifting(tenders()))).policy) > 0.98


@pytest.mark.parametrize("column", ["estimate", "price", "region"])
def test_a_sorted_file_keeps_its_certificate(column):
    frame = tenders(600).sort_values(column, kind="stable")
    assert not pplearn.fit(imported(frame)).certificate.trivial


def test_a_bound_under_a_cost_rule_names_it():
    fitted = pplearn.fit(imported(tenders(), types=None), cost_rule=0.85)
    new = tenders(2000, seed=99).assign(cost=lambda f: 0.85 * f["estimate"])
    truth = true_profit(new, fitted.policy.bid(new, type="cost"))
    assert 0.7 * truth < fitted.certificate.value_at_least < truth
    assert "if your cost is 85% of estimate" in str(fitted.certificate)


def test_the_back_test_replays_the_latest_auctions(result):
    test, frame = pplearn.back_test(result), tenders()[-450:]
    flat = frame["cost"] * (1 + test.flat_markup)
    assert test.made.profit == pytest.approx(((frame["bid"] - frame["cost"]) * frame["won"]).sum())
    assert test.flat.profit == pytest.approx(
        ((flat - frame["cost"]) * (flat < frame["price"])).sum()
    )
    assert test.learned.profit > test.made.profit
    assert test.calibration.error < 0.05


def test_each_bidder_hears_what_a_best_response_would_have_added():
    # Against a bid that is uniform from 0, half the value is best. B does that, and A bids 80%.
    gains = pplearn.bidder_gains(pplearn.fit(sales("first_price", 2, 2000, shade=[0.8, 0.5])))
    gains = gains.set_index("bidder")
    values = np.linspace(0, 100, 1001)
    missed = np.mean(values**2 / 200 - 0.2 * values * np.minimum(0.8 * values / 50, 1))
    assert gains["gain"]["A"] == pytest.approx(missed, abs=3 * gains["standard_error"]["A"])
    assert abs(gains["gain"]["B"]) < 0.4


def test_a_saved_policy_bids_the_same(result, tmp_path):
    result.policy.save(tmp_path / "policy")
    new = tenders(50, seed=1)
    assert ppenvs.load_policy(tmp_path / "policy").advise(new).equals(result.policy.advise(new))


def test_a_stored_policy_opens():
    assert share_of_best(ppenvs.load_policy(FIXTURE)) > 0.99


def test_bad_input_is_named(result):
    new, policy = tenders(5), result.policy
    calls = {
        "need the column 'region'": lambda: policy.bid(new.drop(columns="region")),
        "'cost' must hold numbers": lambda: policy.bid(new.assign(cost="cheap")),
        "5 tenders, but bids has 2": lambda: policy.win_probability(new, [1, 2]),
        "no table of probabilities": lambda: policy.table,
        "does not take a field log; use one of auto": lambda: pplearn.fit(result.data, "cloning"),
        "cost_rule must be": lambda: pplearn.fit(result.data, cost_rule=-1),
        "for 80%, give 0.8": lambda: pplearn.fit(result.data, cost_rule=(80, 90)),
        "at least 10 auctions": lambda: pplearn.fit(imported(new)),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_the_commands_go_from_a_log_to_bids(command, result):
    result.data.save("data")
    assert command("inspect", "data", "--json")["findings"] == []
    facts = command("fit", "data", "--out", "policy", "--report", "report.html", "--json")
    assert facts["certificate"]["value_at_least"] == result.certificate.value_at_least
    page = Path("report.html").read_text("utf-8")
    assert page.index("Bid about") < page.index("your own bids") < page.index("Certified")

    Path("new.csv").write_text(
        "job;bid;estimate;region;my cost\n=1+1;;100.000,50;hills;80.000,00\n007;;90.000,00;plain;\n"
    )
    words = ("bid", "policy", "new.csv", "--type", "my cost")
    assert "Bid on 1 of 2 tenders" in command(*words)
    sheet = pd.read_csv("new-bids.csv", dtype={"job": str})
    row = {"estimate": 100_000.5, "region": "hills", "cost": 80_000}
    assert sheet["job"].tolist() == ["'=1+1", "007"]
    assert sheet["advised_bid"][0] == result.policy.bid(row)[0]
    command(*words, "--out", "bids.xlsx")
    assert pd.read_excel("bids.xlsx", dtype=str)["job"].tolist() == ["=1+1", "007"]

    command(*words)  # its own result may be replaced, and an edited one may not
    Path("new-bids.csv").write_text("my notes")
    assert "exists" in command(*words, fails=True)
    assert "file of their own" in command(*words, "--out", "new.csv", fails=True)
    assert Path("new-bids.csv").read_text() == "my notes"


@pytest.mark.parametrize("kept_on_losses", [0, 0.4])
def test_costs_that_are_logged_mostly_on_wins_give_no_bound_and_bias_no_bid(kept_on_losses):
    frame = tenders()
    kept = frame["won"] | (np.random.default_rng(1).random(len(frame)) < kept_on_losses)
    data = imported(frame.assign(cost=frame["cost"].where(kept)))
    result = pplearn.fit(data)
    assert "depends on whether you won" in result.certificate.reason and result.estimate is None
    assert share_of_best(result.policy) > 0.98

    ruled = pplearn.fit(data, cost_rule=(0.75, 0.95))
    truth = true_profit(frame, ruled.policy.bid(frame, type="cost"))
    assert share_of_best(ruled.policy) > 0.98
    assert 0.6 * truth < ruled.certificate.value_at_least < truth


def test_a_list_of_wins_with_a_few_losses_is_still_selected():
    frame = tenders()
    result = pplearn.fit(imported(frame[frame["won"] | (frame.index < 8)]))
    assert "only the wins" in result.certificate.reason


def test_costs_on_wins_alone_still_give_the_size_where_nothing_else_does():
    frame = tenders()
    result = pplearn.fit(imported(frame.assign(cost=frame["cost"].where(frame["won"])), scale=None))
    assert "depends on whether you won" in result.certificate.reason
    assert pplearn.back_test(result).learned is None
    assert share_of_best(result.policy) > 0.85
