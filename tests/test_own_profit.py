import csv

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.betting import mean_at_least
from pplearn.guarantees.bounds.replayed import ReplayCertifier
from pplearn.guarantees.review import Review
from pplearn.models.profit.rivals import most_telling
from pplearn.report.log import log_page
from pplearn.report.policies import write_policy_csv
from pplearn.task import Task


def auctions(values, bids, extra=None, **options):
    """A log from arrays ``[episodes, players]``."""
    seats = range(values.shape[1])
    types, actions = [f"value_{i}" for i in seats], [f"bid_{i}" for i in seats]
    frame = pd.DataFrame(np.hstack([values, bids]), columns=types + actions).assign(**extra or {})
    return ppenvs.import_log(
        frame, actions, types, **({} if "reward" in options else {"rules": "first_price"}) | options
    )


def habit(game, share=0.7, mistakes=0.3):
    """Every seat bids a share of its value, or now and then at random."""
    values, bids = game.type_values[0], game.action_values[0]
    table = np.eye(len(bids))[np.abs(bids - share * values[:, None]).argmin(axis=1)]
    return [(1 - mistakes) * table[None] + mistakes / len(bids)] * game.players


def fault(data):
    return violation(Review(Task(data, 0, 0.05, 0)), ReplayCertifier.assumes)


def mean_bids(result):
    return result.policy.table[0] @ result.policy.action_values


@pytest.mark.parametrize(
    ("name", "options", "formula"),
    [
        ("first_price", {"players": 3}, lambda v: 2 * v / 3),
        ("first_price", {"players": 10}, lambda v: 0.9 * v),
        (
            "first_price",
            {"reserve": 0.3},
            lambda v: np.where(v > 0.35, v / 2 + 0.045 / v.clip(0.3), np.nan),
        ),
        ("first_price", {"risk_aversion": 0.5}, lambda v: v / 1.5),
        ("second_price", {"players": 4}, lambda v: v),
        ("all_pay", {"players": 3}, lambda v: 2 * v**3 / 3),
        ("procurement", {}, lambda c: (1 + c) / 2),
        ("common_value", {"model": "affiliated"}, lambda x: 2 * x / 3),
        (
            "common_value",
            {"model": "mineral", "payment": "second", "players": 3},
            lambda x: 2 * x / (2 + x),
        ),
        ("common_value", {"model": "wallet"}, lambda x: x),
        ("common_value", {"model": "wallet", "payment": "second"}, lambda x: 2 * x),
        ("double_auction", {}, lambda v: np.where(v > 0.3, 2 * v / 3 + 1 / 12, np.nan)),
    ],
)
def test_solve_finds_the_textbook_equilibria(name, options, formula):
    size = 10 if options.get("model") == "mineral" else 16
    game = ppenvs.make_game(name, types=size, actions=size, **options)
    solution, bids = pplearn.solve(game), game.action_values[0]
    assert solution.converged and solution.gap == pytest.approx(
        pplearn.nash_conv(game, solution.policies), abs=1e-12
    )
    assert (
        np.nanmean(np.abs(solution.policies[0].table[0] @ bids - formula(game.type_values[0])))
        < bids[1]
    )


def test_solve_reaches_a_small_utility_loss_on_a_fine_grid():
    game = ppenvs.make_game("first_price", types=64, actions=64)
    own, rival = pplearn.solve(game).policies
    score = pplearn.evaluate(game, own, opponents=[rival])
    assert score.regret <= 0.001 * score.best_response_value


def test_solve_admits_a_missed_tolerance(monkeypatch):
    monkeypatch.setattr("pplearn.solvers.general_sum.TURNS", (3, 3))
    game = ppenvs.make_game("all_pay", types=64, actions=64)
    with pytest.warns(pplearn.ConvergenceWarning):
        solution = pplearn.solve(game, tolerance=0)
    assert not solution.converged and solution.gap == pytest.approx(
        pplearn.nash_conv(game, solution.policies)
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_best_response_from_2000_auctions(seed):
    values = np.random.default_rng(seed).uniform(0, 100, (2000, 2))
    result = pplearn.fit(auctions(values, 0.7 * values, bins=20), "best_response")
    grid = np.arange(0.05, 100, 0.1)
    bids = np.array(
        [result.policy.probabilities(type=value) @ result.policy.action_values for value in grid]
    )
    true = np.mean((grid - bids) * np.minimum(bids / 70, 1))
    assert true >= 0.99 * 100**2 / 12 / 70  # bidding v/2 earns v²/4 over the rival's range
    assert 0.7 * true <= result.certificate.value_at_least <= true
    assert (
        result.estimate.value == pytest.approx(true, rel=0.1)
        and "binned" in result.certificate.assumptions
    )


def test_a_best_response_follows_the_context_and_correlated_values():
    rng = np.random.default_rng(0)
    level, keen = rng.uniform(0, 100, (6000, 1)), rng.integers(0, 2, (6000, 1))
    values = level + rng.uniform(20, 30, (6000, 2))
    data = auctions(
        values, values * (0.4 + 0.4 * keen), {"keen": keen[:, 0]}, context="keen", bins=30
    )
    policy = pplearn.fit(data, "best_response").policy
    for keenness, share in enumerate((0.4, 0.8)):
        bid = policy.probabilities(keenness, 100) @ policy.action_values
        assert share * 100 <= bid <= share * 100 + 10


@pytest.mark.parametrize(
    ("rules", "players", "objective", "formula"),
    [
        ("first_price", 10, "profit", lambda v: 0.9 * v),
        ("second_price", 3, "profit", lambda v: v),
        ("procurement", 2, "profit", lambda c: (100 + c) / 2),
        ("first_price", 2, "relative", lambda v: 2 * v / 3),
    ],
)
def test_the_equilibrium_of_known_rules_ignores_how_people_bid(rules, players, objective, formula):
    values = np.random.default_rng(0).uniform(0, 100, (3000, players))
    bids = 70 + 0.3 * values if rules == "procurement" else 0.3 * values
    data = auctions(values, bids, rules=rules, objective=objective, bins=40)
    assert np.abs(mean_bids(pplearn.fit(data, player=1)) - formula(data.type_values[1])).mean() < 3


def test_the_equilibrium_of_a_lottery_among_four():
    efforts = np.random.default_rng(0).uniform(0, 60, (200, 4))
    result = pplearn.fit(auctions(np.full((200, 4), 100), efforts, rules="lottery", bins=50))
    assert mean_bids(result) == pytest.approx(100 * 3 / 16, abs=1.5)  # Tullock: v(n-1)/n²


def test_zero_sum_rules_certify_the_worst_case():
    game = ppenvs.make_game("first_price", types=8, actions=8, objective="relative")
    codes = np.random.default_rng(0).integers(0, 8, (2, 20_000, 2))
    result = pplearn.fit(auctions(*codes / 7, objective="relative"))
    true, certificate = pplearn.evaluate(game, result.policy.table), result.certificate
    assert -0.05 < certificate.value_at_least <= true.worst_case_value
    assert true.exploitability <= certificate.exploitability_at_most < 0.1
    assert result.estimate.value == pytest.approx(
        true.worst_case_value, abs=0.006
    )  # three standard errors


@pytest.mark.parametrize("method", ["auto", "best_response"])
@pytest.mark.parametrize(("rules", "sign"), [("first_price", 1), ("procurement", -1)])
@pytest.mark.parametrize("bins", [None, 6])
def test_no_advice_loses_money_even_where_everyone_overbid(tmp_path, method, rules, sign, bins):
    values = np.random.default_rng(1).uniform(100, 200, (25, 2)).round()
    pplearn.fit(auctions(values, values + sign * 40, rules=rules, bins=bins), method).policy.save(
        tmp_path / "policy"
    )
    policy = ppenvs.load_policy(tmp_path / "policy")
    for value in np.linspace(values.min(), values.max(), 60):
        assert (
            sign * (value - policy.action_values[policy.probabilities(type=value) > 0]) >= 0
        ).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("first_price", {"objective": "relative", "noise": 0.1}),
        ("double_auction", {}),
        ("procurement", {"players": 3}),
        ("first_price", {"players": 10}),
    ],
)
def test_learning_without_the_rules(name, options):
    game = ppenvs.make_game(name, types=6, actions=6, **options)
    behavior = habit(game)
    data = ppenvs.generate(game, episodes=30_000, behavior=behavior).anonymous()
    result = pplearn.fit(data, "best_response", player=1)
    true = pplearn.evaluate(game, result.policy, opponents=behavior[1:])
    assert true.regret < 0.001
    assert true.value - 0.05 < result.certificate.value_at_least <= true.value
    assert result.estimate.value == pytest.approx(true.value, abs=0.005)
    if not game.zero_sum:
        seats = [0] * game.players if game.spec.symmetric else range(game.players)
        tables = {seat: pplearn.fit(data, player=seat).policy.table for seat in set(seats)}
        assert pplearn.nash_conv(game, [tables[seat] for seat in seats]) < 0.01


def test_a_mixture_of_profiles_does_not_inflate_the_bound():
    """The two always chose alike and were paid for it. Against that mixture, all earn a half."""
    game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), np.eye(2)[None, None, None], noise=0.1)
    pure = np.eye(2)[:, None, None]
    data = ppenvs.generate(game, episodes=5000, behavior=[(0.5, [table] * 2) for table in pure])
    assert fault(data) is None
    assert 0.3 < pplearn.fit(data, "best_response").certificate.value_at_least <= 0.5


def test_the_betting_bound_holds_for_skewed_rewards():
    rewards = 10.0 * (np.random.default_rng(0).random((300, 200)) < 0.1)
    bounds = np.array([mean_at_least(sample, 0.0, 0.1) for sample in rewards])
    assert (bounds > 1).mean() <= 0.1 and bounds.mean() > 0.5


def test_clusters_are_the_independent_units():
    values = np.random.default_rng(0).integers(0, 10, (3000, 2))
    few, many = (
        auctions(values, values // 2, {"lab": np.arange(3000) % n}, cluster="lab") for n in (5, 500)
    )
    assert pplearn.fit(few, "best_response").certificate.trivial
    assert len(Review(Task(many, 0, 0.05, 0)).independent) == 500

    def mean_bound(data):
        fits = [pplearn.fit(data, "best_response", seed=seed) for seed in range(8)]
        return np.mean([result.certificate.value_at_least for result in fits])

    assert 0 < mean_bound(many) < mean_bound(auctions(values, values // 2))
    assert "500 clusters" in pplearn.fit(many, "best_response").certificate.assumptions


def test_what_a_real_log_cannot_certify():
    rng = np.random.default_rng(0)
    values, bids = rng.integers(0, 4, (2, 2000, 2))
    options = {
        "extra": {"pay": rng.random(2000), "other": rng.random(2000)},
        "reward": ["pay", "other"],
    }
    undeclared = pplearn.fit(auctions(values, bids, **options)).certificate
    assert (
        undeclared.trivial
        and undeclared.value_at_least == -np.inf
        and "reward_range" in undeclared.assumptions
    )
    assert not pplearn.fit(
        auctions(values, bids, **options, reward_range=(0, 1))
    ).certificate.trivial
    for leak in (bids[:, 0], (bids[:, 0] + values[:, 1]) % 4, values[:, 0]):
        talk = np.stack([bids[:, 0], np.where(rng.random(2000) < 0.3, leak, bids[:, 1])], axis=1)
        result = pplearn.fit(auctions(values, talk, **options, reward_range=(0, 1)))
        assert (
            result.certificate.trivial
            and "correlated" in result.certificate.assumptions
            and result.estimate
        )


def test_honest_logs_raise_no_alarm():
    rng = np.random.default_rng(0)
    for rows, types, actions in [(30, 2, 2), (300, 40, 40), (1000, 1, 30), (20_000, 8, 8)] * 5:
        values = np.where(
            rng.random((rows, 1)) < 0.5,
            rng.integers(0, types, (rows, 1)),
            rng.integers(0, types, (rows, 2)),
        )
        habits = rng.dirichlet([0.1] * actions, types).cumsum(axis=1)
        bids = (habits[values] < rng.random((rows, 2, 1))).sum(axis=2)
        assert fault(auctions(values, bids)) is None
    values = rng.normal(20, 1, (20_000, 2)) + rng.normal(0, 2, (20_000, 1))
    assert fault(auctions(values, 0.7 * values, bins=5)) is None


def test_labels_stay_text_in_the_csv_and_the_report(tmp_path):
    labels = ["=1+1", "<script>alert(1)</script>", "$x^$"]
    frame = pd.DataFrame(
        {"@kind": labels * 20, "ask": ["-cmd", "+cmd"] * 30, "pay": [-1.0, -2.0] * 30, "none": 0}
    )
    data = ppenvs.import_log(frame, ["ask", "none"], ["@kind", "none"], reward=["pay", "none"])
    result = pplearn.fit(data, "best_response")
    write_policy_csv(result, tmp_path / "policy.csv")
    with open(tmp_path / "policy.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'@kind", "ask", "probability"]
    assert rows == [[label, "'-cmd", "1"] for label in ("$x^$", labels[1], "'=1+1")]
    html = log_page(result).html()
    assert "<script>" not in html and "&lt;script&gt;" in html and "Nothing is certified" in html


def test_fit_writes_the_policy_and_a_report(command, tmp_path):
    values = np.random.default_rng(0).uniform(0, 100, (400, 2))
    auctions(values, 0.7 * values, bins=5).save("log")
    text = command(
        "fit", "log", "--csv", "policy.csv", "--report", "report.html", "--out", "policy"
    )
    assert "advised bid 0" in text and "Certified" in text
    rows, policy = pd.read_csv("policy.csv"), ppenvs.load_policy("policy")
    for low, high, bid, chance in rows.itertuples(index=False):
        chances = policy.probabilities(type=(low + high) / 2)
        assert chances[policy.action_values == bid] == pytest.approx(chance, abs=1e-6)
    assert rows["probability"].sum() == pytest.approx(5, abs=1e-4)
    assert "Certified with 95% confidence" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "summary"), [("first_price", "highest"), ("procurement", "lowest")]
)
def test_a_sparse_log_shows_which_rival_matters(name, summary):
    game = ppenvs.make_game(name, players=4, contexts=20, noise=0.1)
    logs = (ppenvs.generate(game, episodes=1000, seed=seed) for seed in range(5))
    assert {most_telling(data.counts(), 0).summary for data in logs} == {summary}
