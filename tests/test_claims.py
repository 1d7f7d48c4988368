"""Ordinary logs that break an assumption get no false claim, and sound ones keep theirs."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from ppenvs.data.dataset import Dataset
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.replayed import ReplayCertifier
from pplearn.guarantees.checks.copies import are_few_draws
from pplearn.guarantees.checks.order import Timeline
from pplearn.guarantees.checks.selection import Contest
from pplearn.guarantees.review import Review
from pplearn.report.log import log_page
from pplearn.report.summary import advice, logged_reward
from pplearn.task import Task

TYPES, BIDS, PROFITS = ["v0", "v1"], ["b0", "b1"], ["p0", "p1"]


def table(rows, top=100, shares=0.7, seed=0):
    """First-price auctions with whole values up to ``top``, and bids of about a share of them."""
    rng = np.random.default_rng(seed)
    values = rng.integers(0, top + 1, (rows, 2))
    bids = (values * (shares + rng.uniform(-0.1, 0.1, (rows, 2)))).round()
    wins = (np.sign(bids - bids[:, ::-1]) + 1) / 2
    columns = np.hstack([values, bids, wins * (values - bids)])
    return pd.DataFrame(columns, columns=TYPES + BIDS + PROFITS)


def auctions(frame, **options):
    return ppenvs.import_log(frame, BIDS, **{"types": TYPES, "rules": "first_price"} | options)


def respond(data):
    return pplearn.fit(data, "best_response")


def earned(policy, rival_bids, values=range(101)):
    """The policy's mean profit over some values, against bids like ``rival_bids``."""
    bids = policy.action_values
    wins = (np.sign(bids - np.asarray(rival_bids)[:, None]) + 1).mean(axis=0) / 2
    return np.mean([policy.probabilities(type=v) @ ((v - bids) * wins) for v in values])


def assert_withheld(result, words):
    certificate = result.certificate
    assert certificate.trivial and words in certificate.reason
    assert str(certificate) == f"The log certifies nothing. {certificate.reason}"
    assert ". " not in certificate.reason and ": " in certificate.reason  # a cause and a remedy


def logged(game, path, episodes, seed_of, actions_of):
    with ppenvs.ParquetLogger(ppenvs.parallel_env(game), path) as env:
        for episode in range(episodes):
            env.reset(seed=seed_of(episode))
            env.step(dict(zip(env.agents, actions_of(episode), strict=True)))
    return ppenvs.load_dataset(path)


def test_two_behaviours_appended_count_as_their_mixture(tmp_path):
    game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), np.eye(2)[None, None, None], noise=0.1)
    for pure in np.eye(2)[:, None, None]:
        data = ppenvs.generate(game, tmp_path, 2500, [pure, pure], append=True)
    result = respond(data)
    assert 0.3 < result.certificate.value_at_least <= 0.5
    assert result.estimate.low <= 0.5 <= result.estimate.high
    assert "mix their behaviours" in str(result.certificate)


@pytest.mark.parametrize("seeds", [1, 7])
def test_a_seed_given_again_and_again_certifies_nothing(tmp_path, seeds):
    game = ppenvs.make_game("first_price", types=3, actions=3, objective="relative")
    actions = np.random.default_rng(0).integers(3, size=(400, 2))
    data = logged(game, tmp_path, 400, lambda episode: 42 + episode % seeds, actions.__getitem__)
    result = pplearn.fit(data, "plug_in")
    assert_withheld(result, "same random numbers")
    assert result.estimate is None
    without_streams = Dataset(data.header, [data.to_arrow()])  # as older files are
    assert pplearn.fit(without_streams, "plug_in").certificate.trivial


def test_repeated_draws_count_once(duel):
    data = ppenvs.generate(duel, episodes=20_000)
    twice = pplearn.fit(data.take(np.arange(20_000).repeat(2)), "plug_in")
    assert twice.certificate == pplearn.fit(data, "plug_in").certificate
    assert "20,000 episodes repeat" in advice(twice)[0]


@pytest.mark.parametrize("top", [2, 100])
@pytest.mark.parametrize("shuffled", [False, True])
def test_copies_never_tighten_a_bound(top, shuffled):
    frame = table(200, top)
    copied = frame.iloc[frame.index.repeat(10)]
    copied = copied.sample(frac=1, random_state=0) if shuffled else copied
    data = auctions(copied)
    assert len(data) <= 200 or respond(data).certificate.trivial


@pytest.mark.parametrize("order", ["by session", "by round", "shuffled"])
def test_sessions_must_be_declared(order):
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 100, (100, 2)).repeat(10, axis=0)
    frame = pd.DataFrame(values, columns=TYPES).assign(session=np.arange(1000) // 10)
    frame[BIDS] = values * rng.uniform(0.5, 0.9, values.shape)
    orders = {
        "by session": np.arange(1000),
        "by round": np.arange(1000).reshape(100, 10).T.ravel(),
        "shuffled": rng.permutation(1000),
    }
    frame = frame.iloc[orders[order]]
    assert_withheld(respond(auctions(frame, bins=8)), "cluster")
    assert not respond(auctions(frame, bins=8, cluster="session")).certificate.trivial


def test_a_stored_log_without_types_gets_no_advice(command):
    options = {"reward": "p0", "reward_range": (-9, 9), "rules": None}
    data = auctions(table(300, 6), types=[], **options)
    assert respond(data).estimate
    del data.header.details["findings"]  # as a log that was never asked
    Dataset(data.header, [data.to_arrow()]).save("log")
    assert "--no-types" in command("fit", "log", fails=True)
    assert "--no-types" in command("inspect", "log")


@pytest.mark.parametrize("bins", [3, 12])
def test_bins_that_hide_the_value_give_no_claim_and_no_wild_bid(bins):
    frame = table(3000, shares=0.85)
    options = {"reward": PROFITS, "reward_range": (-100, 100), "rules": None}
    result = respond(auctions(frame, bins=bins, **options))
    assert_withheld(result, "Within a bin")
    assert result.estimate is None and "Do not rely" in advice(result)[-1]
    assert earned(result.policy, frame.b1) > 0


def test_binned_actions_without_rules_give_only_an_estimate_that_holds():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0, 1, (5000, 2)), columns=BIDS)
    frame["p0"] = np.abs(np.sin(3 * np.pi * frame.b0)) * -1  # worst in the middle of each bin
    options = {"reward": "p0", "reward_range": (-1, 0), "rules": None}
    assert_withheld(respond(auctions(frame, types=[], bins=3, **options)), "exact action")
    frame["p0"] = -((frame.b0 - 0.5) ** 2)
    result = respond(auctions(frame, types=[], bins=3, **options))
    bid = result.policy.probabilities() @ result.policy.action_values
    assert result.estimate.low <= -((bid - 0.5) ** 2) <= result.estimate.high


def test_a_claim_says_that_it_covers_only_the_logged_actions(command):
    game = ppenvs.make_game("first_price", types=2, actions=8, objective="relative")
    timid = np.tile([0.5, 0.5] + [0] * 6, (1, 2, 1))
    frame = ppenvs.generate(game, episodes=5000, behavior=[timid, timid]).to_pandas()
    columns = ["action_0", "action_1"], ["type_0", "type_1"]
    options = {"reward": "reward_0", "reward_range": game.reward_range}
    data = ppenvs.import_log(frame, *columns, **options).save("log")
    facts = command("fit", "log", "--json")
    assert facts["certificate"]["scope"] == "counting only the logged actions"
    assert facts["estimate"]["scope"] == facts["certificate"]["scope"]
    result = pplearn.fit(data)
    for text in (str(result.certificate), str(result.estimate), log_page(result).html()):
        assert "only the logged actions" in text
    declared = ppenvs.import_log(frame, *columns, action_values=[range(8)] * 2, **options)
    result = pplearn.fit(declared)
    truth = pplearn.evaluate(game, result.policy.table)
    assert result.certificate.exploitability_at_most >= truth.exploitability
    assert "logged actions" not in result.certificate.scope


def test_without_the_rivals_types_only_the_best_response_exists():
    frame = table(1000)
    data = auctions(frame, types=["v0", "v0"], bins=12)
    result = pplearn.fit(data)
    np.testing.assert_array_equal(result.policy.table, respond(data).policy.table)
    assert "best response" in advice(result)[0]
    assert 0 < result.certificate.value_at_least <= earned(result.policy, frame.b1)
    with pytest.raises(ValueError, match="player 0's"):
        pplearn.fit(data, player=1)
    with pytest.raises(ValueError, match="profit objective"):
        pplearn.fit(auctions(frame, types=["v0", "v0"], bins=12, objective="relative"))
    options = {"reward": "p0", "reward_range": (-100, 100), "rules": None}
    duel = auctions(table(2000, 3), types=["v0", "v0"], **options)
    assert_withheld(pplearn.fit(duel, "plug_in"), "rival's types")


def test_losses_that_are_missing_do_not_raise_the_bound():
    frame = table(3000)
    lost = frame.b0 <= frame.b1
    only_wins = respond(auctions(frame.assign(b1=frame.b1.mask(lost)), drop_incomplete=True))
    assert_withheld(only_wins, "chosen by their outcome")
    named = auctions(frame[~lost], symmetric=False)
    assert_withheld(respond(named), "wins every episode")
    assert only_wins.estimate is None
    some = frame.b1.mask(lost & (np.random.default_rng(0).random(3000) < 0.7))
    result = respond(auctions(frame.assign(b1=some), bins=12, drop_incomplete=True))
    truth = earned(result.policy, frame.b1)
    assert 0 < result.certificate.value_at_least <= truth
    assert result.estimate.low <= truth


def test_a_filter_on_the_outcome_certifies_nothing():
    options = {"reward": PROFITS, "reward_range": (-9, 9), "rules": None}
    data = auctions(table(2000, 6), where={"p0": [1, 2]}, **options)
    assert_withheld(respond(data), "chosen by 'p0'")


@pytest.mark.parametrize(
    "shares", [np.linspace(0.4, 0.9, 1000), np.repeat([0.5, 0.9], [940, 60])], ids=["slow", "late"]
)
def test_rivals_who_drift_certify_nothing(shares):
    frame = table(1000, shares=np.stack([np.full(1000, 0.7), shares], axis=1))
    result = respond(auctions(frame, bins=12))
    assert_withheld(result, "rivals' actions differ between earlier and later")
    assert result.estimate is None
    # The other seat's rival stays as it was.
    assert not pplearn.fit(auctions(frame, bins=12), "best_response", 1).certificate.trivial


@pytest.mark.parametrize("keys", [["v0"], ["b1"], ["price"], ["won"], ["won", "v1"]])
def test_sorting_a_sound_log_is_no_drift(keys):
    frame = table(2000)
    frame = frame.assign(price=frame[BIDS].max(axis=1), won=frame.b0 > frame.b1)
    result = respond(auctions(frame.sort_values(keys, kind="stable"), bins=12))
    assert 0 < result.certificate.value_at_least <= earned(result.policy, frame.b1)


@pytest.mark.parametrize("noise", [0.0, 0.2])
def test_agents_that_learn_keep_a_worst_case_certificate(tmp_path, noise):
    game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), np.eye(2)[None, None, None], noise=noise)
    actions = np.random.default_rng(0).random((1000, 2)) < np.linspace(0.1, 0.9, 1000)[:, None]
    data = logged(game, tmp_path, 1000, lambda i: None if i else 0, lambda i: 1 * actions[i])
    result = pplearn.fit(data, "plug_in")
    assert 0.4 - noise / 2 < result.certificate.value_at_least <= 0.5
    assert_withheld(respond(data), "rivals' actions")


def test_clusters_of_equal_rows_give_the_estimate_of_one_row_each():
    game = ppenvs.make_game("first_price", types=2, actions=3, objective="relative", noise=0.3)
    frame = ppenvs.generate(game, episodes=400).to_pandas().assign(session=range(400))
    columns = ["action_0", "action_1"], ["type_0", "type_1"]
    options = {"reward": "reward_0", "reward_range": game.reward_range}
    single = pplearn.fit(ppenvs.import_log(frame, *columns, **options)).estimate
    copies = frame.iloc[frame.index.repeat(20)]
    result = pplearn.fit(ppenvs.import_log(copies, *columns, cluster="session", **options))
    estimate = result.estimate
    assert estimate.high - estimate.low == pytest.approx(single.high - single.low, rel=0.3)
    truth = pplearn.evaluate(game, result.policy.table).worst_case_value
    assert estimate.low <= truth <= estimate.high


@pytest.mark.parametrize(
    "options", [{}, {"reward": PROFITS, "reward_range": (-9, 9), "rules": None}]
)
def test_the_estimate_weighs_clusters_as_the_bound_does(options):
    frame = table(1000, 5).assign(session=range(1000))
    unequal = frame.iloc[frame.index.repeat(1 + 9 * (frame.v0 == 5))]
    result = respond(auctions(unequal, cluster="session", **options))
    truth = earned(result.policy, frame.b1, frame.v0)
    assert result.estimate.low <= truth <= result.estimate.high
    assert logged_reward(result) == pytest.approx(frame.p0.mean())


@pytest.mark.parametrize("sessions", [1, 4])
def test_few_clusters_still_show_a_dependence(sessions):
    frame = table(800, 5).assign(session=np.arange(800) % sessions)
    frame["b1"] = np.where(np.arange(800) % 3, frame.b0, frame.b1)
    options = {"reward": "p0", "reward_range": (-9, 9), "rules": None}
    result = pplearn.fit(auctions(frame, cluster="session", **options))
    assert_withheld(result, "correlated")
    assert "correlated" in str(result.estimate)


@pytest.mark.parametrize("method", ["auto", "best_response"])
@pytest.mark.parametrize(("bins", "step"), [(None, 1), (6, 1), (6, 0.37)])
def test_second_price_advice_is_the_value(tmp_path, method, bins, step):
    frame = table(1500 if step < 1 else 150)
    frame[TYPES] += np.random.default_rng(0).random((len(frame), 2)) * (step < 1)
    result = pplearn.fit(auctions(frame, rules="second_price", bins=bins), method)
    result.policy.save(tmp_path / "policy")
    policy = ppenvs.load_policy(tmp_path / "policy")
    for value in frame.v0[:100]:
        bid = policy.probabilities(type=value) @ policy.action_values
        assert bid == pytest.approx(value, abs=0.1)
    assert 0 < result.certificate.value_at_least <= earned_at_second_price(frame.b1)
    assert "bid your value" in advice(result)[0]


def earned_at_second_price(rival_bids):
    return (np.arange(101)[:, None] - rival_bids.to_numpy()).clip(0).mean()


def test_no_learner_or_part_of_one_reaches_the_game(duel, tmp_path):
    data, seen = ppenvs.generate(duel, tmp_path, 500), []

    def critic(task, beta):
        seen.append(task.data)
        return pplearn.pmd.critics.count_critic(task, beta)

    def learner(log, player, seed):
        seen.append(log)
        return np.full((1, 8, 8), 1 / 8)

    assert pplearn.fit(data, "ppa_pmd", critic=critic, iterations=2).policy.game == duel.name
    pplearn.fit(data, learner)
    assert len(seen) == 2
    for log in seen:
        assert (log.path, log.game_name, log.header.details) == (None, None, {})
        with pytest.raises(ValueError):
            log.game()


def test_a_bound_that_any_cautious_bid_has_is_no_finding(command):
    frame = table(200).assign(b1=np.random.default_rng(0).integers(120, 130, 200))
    data = auctions(frame, bins=6).save("log")
    assert_withheld(respond(data), "too few episodes")
    assert "≥" not in command("fit", "log", "--method", "best_response")


def test_an_estimate_from_few_clusters_stops_at_the_policys_floor():
    frame = table(300).assign(session=np.arange(300) % 3)
    assert respond(auctions(frame, bins=6, cluster="session")).estimate.low == 0


def test_every_trivial_certificate_has_a_reason(duel):
    assert_withheld(pplearn.fit(ppenvs.generate(duel, episodes=20), "plug_in"), "log more")
    assert_withheld(respond(auctions(table(20))), "at least 34")
    assert_withheld(pplearn.fit(auctions(table(200, 5)), "cloning"), "saw every episode")


def test_the_checks_seldom_turn_down_a_sound_log():
    alarms = 0
    for seed in range(60):
        top, bins = [(1, None), (5, None), (100, None), (100, 8)][seed % 4]
        data = auctions(table(300, top, seed=seed), bins=bins)
        alarms += violation(Review(Task(data, 0, 0.05, 0)), ReplayCertifier.assumes) is not None
    assert alarms <= 3


def test_known_rules_prefer_a_sure_profit_to_a_slightly_higher_lucky_one():
    """At a value of 100, a bid of 11 earned 11.9 ± 5.5 in the log, and a bid of 90 a sure 10."""
    rival = np.random.default_rng(0).permutation([10] * 4 + [89] * 26)
    frame = pd.DataFrame({"v0": 100, "v1": 99, "b0": [11] + [90] * 29, "b1": rival})
    policy = respond(auctions(frame)).policy
    assert policy.probabilities(type=100) @ policy.action_values == 90


def bounds_over_truth(frames, truth_of):
    """Each log's bound as a share of its policy's true profit."""
    results = [respond(auctions(frame)) for frame in frames]
    return np.array([each.certificate.value_at_least / truth_of(each.policy) for each in results])


def winner_often_first(frame, share, seed):
    swapped = (frame.b0 < frame.b1) & (np.random.default_rng([seed, 1]).random(len(frame)) < share)
    frame.loc[swapped, TYPES + BIDS] = frame.loc[swapped, TYPES[::-1] + BIDS[::-1]].to_numpy()
    return frame


@pytest.mark.parametrize("fault", ["ranked", "losses missing"])
def test_a_seat_that_wins_a_little_too_often_is_not_credited_with_it(fault):
    frames = [table(1500, 10, seed=seed) for seed in range(3)]
    if fault == "ranked":
        frames = [winner_often_first(frame, 0.25, seed) for seed, frame in enumerate(frames)]
    else:
        frames = [frame[(frame.b0 >= frame.b1) | (frame.index % 5 > 1)] for frame in frames]
    rivals = table(5000, 10, seed=9).b1
    shares = bounds_over_truth(frames, lambda policy: earned(policy, rivals, range(11)))
    assert shares.min() > 0.7 and shares.max() < 1


def test_a_weak_ranking_is_paid_for_without_rules_too():
    frame = table(8000, 3)
    frame[BIDS] = np.random.default_rng(1).integers(3, size=(8000, 2))
    frame = winner_often_first(frame, 0.15, 0)
    frame["p0"] = (np.sign(frame.b0 - frame.b1) + 1) / 2 * (frame.v0 - frame.b0)
    options = {"reward": PROFITS, "reward_range": (-2, 3), "rules": None, "symmetric": False}
    result = respond(auctions(frame, **options))
    weights = Review.of(result.task).unranked_weights
    assert min(map(np.min, weights)) == pytest.approx(0.85 / 1.15, abs=0.05)
    truth = earned(result.policy, range(3), range(4))
    assert result.certificate.value_at_least < truth
    assert result.estimate.low < truth < result.estimate.high


def test_a_stronger_seat_keeps_what_it_earns():
    shares = np.array([0.9, 0.5])
    rivals = table(5000, 10, shares, seed=9).b1
    frames = [table(6000, 10, shares)]
    assert 0.92 < bounds_over_truth(frames, lambda policy: earned(policy, rivals, range(11))) < 1


def test_both_witnesses_measure_the_factor_by_which_wins_are_too_many():
    rng = np.random.default_rng(0)
    bids = rng.random((3, 40_000)) * [[1.3], [1], [1]]
    won = bids.argmax(axis=0) == 0
    contest = Contest.of(bids[:, won | (rng.random(40_000) < 0.8)], 0)
    together = np.zeros(len(contest.own), int)
    for witness in (contest.close_calls(), contest.other_episodes(together)):
        assert witness.log_factor(-3) < -np.log(0.8) < witness.log_factor(3) < 0.45


def test_the_variance_of_wins_in_other_episodes_is_that_of_every_shuffle():
    bids, strata = np.array([[0.0, 2, 2, 5, 1, 3, 3], [1, 2, 4, 0, 3, 0, 2]]), np.arange(7) // 4
    orders = [order for order in map(list, permutations(range(7))) if max(order[:4]) < 4]
    leads = np.sign(bids[0][orders] - bids[1]).sum(axis=1) / 2
    witness = Contest.of(bids, 0).other_episodes(strata)
    assert witness == pytest.approx((leads[0] - leads.mean(), leads.var()))


@pytest.mark.parametrize("rules", [True, False])
def test_a_drift_too_weak_to_see_is_paid_for(monkeypatch, rules):
    monkeypatch.setattr(Timeline, "of_actions", lambda *_, **__: None)  # so that it is never seen
    shares = np.stack([np.full(8000, 0.6), np.linspace(0.45, 0.85, 8000)], axis=1)
    frame = table(8000, 5, shares)
    if not rules:  # every bid must be tried
        frame["b0"] = np.random.default_rng(1).integers(4, size=8000)
        frame["p0"] = (np.sign(frame.b0 - frame.b1) + 1) / 2 * (frame.v0 - frame.b0)
    options = {} if rules else {"reward": PROFITS, "reward_range": (-3, 5), "rules": None}
    result = respond(auctions(frame, **options))
    latest = earned(result.policy, table(5000, 5, 0.85).b1, range(6))
    assert 0.5 * latest < result.certificate.value_at_least < latest < result.estimate.low


@pytest.mark.parametrize(
    ("levels", "bins", "sound"),
    [
        ([12.37, 30.05, 33.9, 71.62, 94.18], 12, False),
        ([8, 21, 26, 67, 93], None, False),
        ([10, 25, 30, 70, 95], 12, True),
        (np.round(np.arange(1, 7) * 100 / 7, 2), 12, True),
    ],
    ids=["cents", "whole", "round", "evenly spaced"],
)
def test_a_rival_with_a_few_arbitrary_values_certifies_nothing(levels, bins, sound):
    frame = table(600)
    frame["v1"] = np.random.default_rng(1).choice(levels, 600)
    frame["b1"] = (frame.v1 * np.random.default_rng(2).uniform(0.6, 0.8, 600)).round()
    result = respond(auctions(frame, bins=bins))
    if sound:
        assert 0 < result.certificate.value_at_least <= earned(result.policy, frame.b1)
    else:
        assert_withheld(result, "a few arbitrary numbers")


@pytest.mark.parametrize("rows", [2000, 20_000, 50_000])
def test_values_that_recur_by_chance_are_no_few_draws(rows):
    rng = np.random.default_rng(0)
    cents, skewed = rng.uniform(0, 100, rows).round(2), rng.lognormal(5, 1.5, rows)
    heaped = np.where(rng.random(rows) < 0.4, (cents / 5).round() * 5, cents)
    three_digits = np.array([float(f"{value:.3g}") for value in skewed])
    for values in (cents, cents.round(1), heaped, skewed.round(), three_digits, cents.round() / 3):
        assert not are_few_draws(values)
    for prices in ([19.99, 29.99, 49.99, 119.99], [4.95, 9.95, 24.95], [10.0, 25, 100, 500, 2000]):
        assert not are_few_draws(rng.choice(prices, rows))
    assert are_few_draws(np.where(rng.random(rows) < 0.4, rng.choice(cents[:9], rows), cents))


def test_a_stored_log_with_the_winner_mostly_first_certifies_nothing():
    data = auctions(winner_often_first(table(600), 0.85, 0), bins=12, symmetric=False)
    del data.header.details["findings"]  # as a log that was never screened
    assert_withheld(respond(Dataset(data.header, [data.to_arrow()])), "wins too many")


@pytest.mark.parametrize("context", [["size"], ["size", "region"]])
def test_a_binned_context_that_the_action_follows_gives_no_claim(context):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.random(2000), "region": rng.choice(["N", "S"], 2000)})
    frame = frame.assign(b1=rng.integers(2, size=2000), p0=frame["size"])
    options = {"types": [], "context": context, "bins": {"size": 2}, "rules": None}
    options |= {"reward": "p0", "reward_range": (0, 1)}
    follows = frame.assign(b0=1 * (rng.random(2000) < frame["size"]))
    assert_withheld(respond(auctions(follows, **options)), "Within a bin")
    ignores = frame.assign(b0=rng.integers(2, size=2000))
    assert 0.4 < respond(auctions(ignores, **options)).certificate.value_at_least <= 0.5


def test_playing_every_pair_of_actions_in_turn_is_no_copying(tmp_path):
    game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), np.eye(3)[None, None, None])
    data = logged(game, tmp_path, 900, lambda i: None if i else 0, lambda i: divmod(i % 9, 3))
    options = {"reward": "reward_0", "reward_range": (0, 1)}
    imported = ppenvs.import_log(data.to_pandas(), ["action_0", "action_1"], [], **options)
    for log in (data, imported):
        assert 0 < pplearn.fit(log, "plug_in").certificate.value_at_least <= 1 / 3


@pytest.mark.parametrize("method", ["auto", "best_response"])
def test_an_unlogged_signal_that_pays_does_not_flatter_the_estimate(method):
    """Guessing the signal earns 0.95 in the log, and 0.5 for any policy, which cannot see it."""
    rng = np.random.default_rng(0)
    signal = rng.integers(2, size=1000)
    ours, theirs = signal ^ (rng.random((2, 1000)) < 0.05)
    frame = pd.DataFrame({"a": ours, "b": theirs, "paid": 1.0 * (ours == signal)})
    data = ppenvs.import_log(frame, ["a", "b"], [], reward="paid", reward_range=(0, 1))
    result = pplearn.fit(data, method)
    assert result.estimate.low <= 0.5 <= result.estimate.high
    assert result.estimate.value == pytest.approx(0.5, abs=0.1)


def test_under_rules_the_estimate_holds_whatever_the_bidders_all_saw():
    rng = np.random.default_rng(0)
    values, mood = rng.integers(4, 12, (2, 22_000)), rng.integers(4, size=22_000)
    frame = pd.DataFrame(np.vstack([values, values // 3 + mood]).T, columns=["v", "w", "a", "b"])
    data = ppenvs.import_log(frame[:2000], ["a", "b"], ["v", "w"], rules="first_price")
    result = pplearn.fit(data, "best_response")
    truth = earned(result.policy, frame.b[2000:], frame.v[2000:])
    assert result.estimate.low <= truth <= result.estimate.high
    assert "correlated bids were sealed" in str(result.estimate)


def test_an_estimate_holds_when_unseen_copies_make_actions_look_correlated():
    """Values and bids are uniform on 0 to 5, so a bid b wins with probability (b + 1/2) / 6."""
    levels = np.arange(6)
    held = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        episodes = rng.integers(6, size=(150, 4))
        copied = rng.permutation(episodes.repeat(rng.integers(1, 20, 150), axis=0))
        table = pd.DataFrame(copied, columns=["v", "w", "a", "b"])
        data = ppenvs.import_log(
            table, ["a", "b"], ["v", "w"], rules="first_price", keep_copies=True
        )
        result = pplearn.fit(data, "best_response")
        bids = result.policy.action_values
        profits = (levels[:, None] - bids) * (bids + 0.5) / 6
        truth = (result.policy.table[0] * profits).sum(axis=1).mean()
        if result.estimate is not None:
            held.append(result.estimate.low <= truth <= result.estimate.high)
    assert len(held) >= 5
    assert np.mean(held) >= 0.8
