import math

import numpy as np
import pytest
from oracles import following

import ppenvs
import pplearn
from pplearn.models.beliefs import SmoothedBeliefs
from pplearn.models.rewards import smooth
from pplearn.models.rewards.observations import Scale
from pplearn.models.rewards.posterior import RewardPosterior
from pplearn.models.rewards.regression import Regression
from pplearn.models.rewards.smooth import sketch
from pplearn.models.rewards.terms import Points, Term
from pplearn.models.zero_sum.estimate import worst_cases
from pplearn.models.zero_sum.fitting import fit_posterior


def suite(name, **arguments):
    return ppenvs.make_game(name, **{"types": 8, "actions": 8, "objective": "relative"} | arguments)


def posterior(data):
    return RewardPosterior(data.counts(), np.random.default_rng(0))


def score(game, data, method="auto", **options):
    return pplearn.evaluate(game, pplearn.fit(data, method, **options).policy).exploitability


def best_baseline(game, data, **options):
    return min(
        score(game, data, method, **options) for method in ("ppa_exact", "plug_in", "cloning")
    )


@pytest.mark.parametrize("player", [0, 1])
def test_a_narrow_noisy_log_is_enough(player):
    game = suite("first_price", noise=0.3, strength=(0.5, 0))
    habit = (
        sum(following(game, lambda v, shift=shift: v / 2 + shift) for shift in (0, 0.15, 0.3)) / 3
    )
    data = ppenvs.generate(game, episodes=20_000, behavior=(habit, habit))
    assert score(game, data, player=player) < best_baseline(game, data, player=player) / 10


def test_units_do_not_matter():
    game = suite("all_pay", noise=0.2)
    money = ppenvs.Game.from_tables(game.prior, 1e6 * game.reward_table() + 5e6, noise=2e5)
    scores = [score(each, ppenvs.generate(each, episodes=3000)) for each in (game, money)]
    assert scores[1] / 1e6 == pytest.approx(scores[0], abs=3e-4)


def test_text_labels_in_any_order_share_strength():
    game, order = suite("first_price", types=6, actions=6), [3, 0, 5, 1, 4, 2]
    labels = [list("abcdef")] * 2
    reward = game.reward_table()[np.ix_([0], order, order, order, order)]
    shuffled = ppenvs.Game.from_tables(game.prior, reward, types=labels, actions=labels)
    data = ppenvs.generate(shuffled, episodes=800)
    assert score(shuffled, data) < best_baseline(shuffled, data) / 10


def test_many_features_are_summed_into_the_index_that_matters():
    rng, weights = np.random.default_rng(0), np.array([0.6, 0, -0.8, 0, 0.3])
    contexts, grids = (
        rng.uniform(-1, 1, (2000, 5)),
        {"types": [[0, 1]] * 2, "actions": [[0, 1, 2]] * 2},
    )

    def payoff(c, x, a):
        return (
            a[0] * np.tanh(3 * sum(w * feature for w, feature in zip(weights, c, strict=True)))
            - x[1] * a[1]
        )

    game = ppenvs.Game.from_function(payoff, contexts=contexts, noise=0.2, **grids)
    rewards = posterior(ppenvs.generate(game, episodes=4000))
    assert np.std(rewards.mean(np.arange(2000)) - game.reward_table()) < 0.06


def test_without_structure_each_cell_speaks_for_itself():
    game = ppenvs.make_game("random", seed=4)
    data = ppenvs.generate(game, episodes=200)
    logged = data.counts().codes
    known = posterior(data).predict(np.indices(game.spec.shape))
    np.testing.assert_allclose(known.mean[logged], game.reward_table()[logged], atol=1e-9)
    assert known.deviation[logged].max() < 1e-6
    assert np.median(known.deviation[known.deviation > 1e-6]) == pytest.approx(3**-0.5, abs=0.1)


def test_one_row_in_a_noisy_cell_is_not_taken_as_exact():
    data = ppenvs.generate(ppenvs.make_game("random", noise=1.0), episodes=600)
    counts = data.counts()
    deviations = posterior(data).predict(counts.codes).deviation
    assert deviations[counts.visits == 1].min() > 0.3


def test_the_formula_is_the_gaussian_process_on_the_same_terms():
    game = suite("lottery", types=3, actions=4, noise=0.1)
    found = posterior(ppenvs.generate(game, episodes=5000)).formula
    tables = dict.fromkeys([Term(table=(2, 3)), Term(table=(0, 2)), Term(table=(1,))], 0.01)
    model = Regression(found.seen, found.variances | tables, found.noise, 0)
    design = model.design @ np.eye(len(model.mean))
    kernel = design * np.repeat(list(model.variances.values()), model.sizes) @ design.T
    gain = np.linalg.solve(kernel + np.diag(1 / model.weights), kernel).T
    np.testing.assert_allclose(design @ model.mean, gain @ model.seen.means, atol=1e-7)
    variances = np.diag(kernel - gain @ kernel)
    np.testing.assert_allclose(model.variance(model.seen.points), variances, atol=1e-8)
    means, total = model.seen.means, kernel + np.diag(1 / model.weights)
    exact = -(means @ np.linalg.solve(total, means) + np.linalg.slogdet(total)[1]) / 2
    apart = -(model.weights @ means**2 - np.log(model.weights).sum()) / 2
    gained = model.evidence + model.cost - model.seen.log_likelihood(means, model.noise)
    assert gained == pytest.approx(exact - apart)
    mesh = Points(model.seen.points.vocabulary, np.ix_(*map(np.arange, game.spec.shape)))
    np.testing.assert_allclose(model.values(mesh, model.mean[:, None]).ravel(), design @ model.mean)


def test_the_smooth_fit_is_the_gaussian_process_of_its_kernel():
    counts = ppenvs.generate(suite("lottery", types=3, actions=4, noise=0.3), episodes=200).counts()
    fit = sketch(counts, Scale.of(counts))
    columns = fit.spectrum.columns(fit.features)(fit.seen.points)
    weights = fit.noise.weights(counts.visits)
    root = fit.covariance.root
    prior = np.linalg.inv(np.linalg.inv(root @ root.T) - columns.T * weights @ columns)
    np.testing.assert_allclose(prior, np.diag(prior.diagonal()), atol=1e-9)
    kernel = columns @ prior @ columns.T
    expected = kernel @ np.linalg.solve(kernel + np.diag(1 / weights), fit.seen.means)
    np.testing.assert_allclose(fit.seen.means - fit.errors, expected, atol=1e-7)


def test_the_smooth_fit_is_one_function_in_all_its_forms(monkeypatch):
    counts = ppenvs.generate(suite("lottery", types=5, actions=6), episodes=400).counts()
    fit, codes = sketch(counts, Scale.of(counts)), counts.codes
    mesh = Points(fit.seen.points.vocabulary, np.ix_(*map(np.arange, counts.spec.shape)))
    table = fit.values(mesh, fit.mean[:, None])[0]
    products = fit.spectrum.products(mesh, fit.features, fit.mean, tolerance=0)
    np.testing.assert_allclose(sum(map(math.prod, products)), table, atol=1e-9)
    monkeypatch.setattr(smooth, "MOST_TABLE_CELLS", 0)
    listed = fit.values(fit.seen.points, fit.mean[:, None])[0]
    np.testing.assert_allclose(listed, table[codes], atol=1e-9)
    lines = fit.at_every_level(codes, axis=4)
    np.testing.assert_allclose(lines, table[codes[:4]], atol=1e-9)


def of_formula(payoff, types=6, actions=8, **options):
    grids = {"types": [np.linspace(0, 1, types)] * 2, "actions": [np.linspace(0, 1, actions)] * 2}
    return ppenvs.Game.from_function(lambda c, x, a: payoff(*x, *a), **grids, **options)


def test_a_smooth_payoff_that_is_no_polynomial():
    rng = np.random.default_rng(0)
    frequencies, phases = rng.normal(0, 2.5, (4, 50)), rng.uniform(0, 2 * np.pi, 50)

    def field(*point):
        return np.cos(np.stack(np.broadcast_arrays(*point), -1) @ frequencies + phases).sum(-1) / 5

    game = of_formula(field, noise=0.5)
    rewards = posterior(ppenvs.generate(game, episodes=2000))
    assert np.std(rewards.mean(np.arange(1)) - game.reward_table()) < 0.12


def test_a_contest_with_a_handicap_is_found():
    game = of_formula(lambda x, y, a, b: np.sign(a + 0.45 * x - b - 0.45 * y) - a + b, noise=0.3)
    rewards = posterior(ppenvs.generate(game, episodes=1500))
    assert np.std(rewards.mean(np.arange(1)) - game.reward_table()) < 0.12


def test_each_part_of_an_action_may_enter_a_contest():
    game = ppenvs.make_game("blotto", types=5, actions=6)
    rewards = posterior(ppenvs.generate(game, episodes=3000))
    assert np.std(rewards.mean(np.arange(1)) - game.reward_table()) < 0.01


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("advantage", [0.0, 0.1])
def test_rows_count_twice_only_in_a_symmetric_game(noise, advantage):
    game = of_formula(lambda x, y, a, b: x * a - y * b + advantage * (a - 0.5), noise=noise)
    rows = posterior(ppenvs.generate(game, episodes=5000)).counts.rows
    assert rows == (5000 if advantage else 10_000)


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_shuffled_codes_are_the_same_game(noise):
    duel, rng = suite("first_price", types=16, actions=16), np.random.default_rng(1)
    orders = [rng.permutation(size) for size in duel.spec.shape]
    game = ppenvs.Game.from_tables(duel.prior, duel.reward_table()[np.ix_(*orders)], noise=noise)
    uniform = pplearn.evaluate(game, np.full((1, 16, 16), 1 / 16)).exploitability
    assert score(game, ppenvs.generate(game, episodes=10_000)) < 0.03 * uniform


def test_competent_players_are_followed_and_a_mere_habit_is_not():
    game = suite("all_pay", noise=1.0)
    experts = [0.85 * policy.table + 0.15 / 8 for policy in pplearn.solve(game).policies]
    data = ppenvs.generate(game, episodes=1000, behavior=experts)
    assert score(game, data) < score(game, data, "cloning") / 4
    habit = 0.85 * following(game, lambda value: value) + 0.15 / 8
    data = ppenvs.generate(game, episodes=20_000, behavior=(habit, habit))
    assert score(game, data) < score(game, data, "cloning") / 10


@pytest.mark.parametrize("name", ["first_price", "common_value", "random"])
def test_smoothed_beliefs_beat_frequencies(name):
    game = ppenvs.make_game(name, types=8, actions=2, contexts=4)
    counts = ppenvs.generate(game, episodes=2000).counts()
    smoothed = SmoothedBeliefs(counts)(np.arange(4)) / 4
    assert (
        np.abs(smoothed - game.prior).sum()
        < 0.9 * np.abs(counts.total([0, 1, 2]) / 2000 - game.prior).sum()
    )


def test_it_acts_well_in_contexts_and_at_types_never_logged():
    game = suite("first_price", contexts=5, vary=("quality",))
    prior = game.prior.copy()
    prior[2], prior[:, 4] = 0, 0
    grids = {
        "types": game.type_values,
        "actions": game.action_values,
        "contexts": game.context_values,
    }
    holed = ppenvs.Game.from_tables(prior / prior.sum(), game.reward_table(), **grids)
    table = pplearn.fit(ppenvs.generate(holed, episodes=5000)).policy.table
    bids = table @ game.action_values[0]
    assert (bids[:, 3] - 0.08 <= bids[:, 4]).all()
    assert (bids[:, 4] <= bids[:, 5] + 0.08).all()
    assert pplearn.evaluate(game, table).by_context["exploitability"][2] < 0.01


@pytest.mark.parametrize(("name", "exploration"), [("final_offer", 0.0), ("random", 0.1)])
def test_an_experts_log_is_not_thrown_away(name, exploration):
    game = suite(name)
    expert = [
        (1 - exploration) * policy.table + exploration / 8
        for policy in pplearn.solve(game).policies
    ]
    data = ppenvs.generate(game, episodes=3000, behavior=expert)
    assert score(game, data) < score(game, data, "plug_in") / 3


def test_a_game_too_large_for_tables():
    game = ppenvs.make_game("all_pay", types=64, actions=48, objective="relative", noise=0.2)
    result = pplearn.fit(ppenvs.generate(game, episodes=30_000), player=1)
    report = pplearn.evaluate(game, result.policy)
    assert report.exploitability < 0.002
    assert result.estimate.low <= report.worst_case_value <= result.estimate.high


def test_a_large_game_gets_the_gaussian_process():
    def wavy(x, y, a, b):
        return np.cos(4 * a - 3 * x * b + 2 * y * y) + np.sin(3 * b * y - 3 * a * x + 2 * x)

    game = of_formula(wavy, types=39, actions=39)
    model = fit_posterior(ppenvs.generate(game, episodes=1500).counts(), player=0, seed=0)
    rival = np.random.default_rng(0).dirichlet(np.full(39, 0.1), (1, 39))
    exact = np.einsum("cxyab,cxy,cyb->cxa", game.reward_table(), model.beliefs(np.arange(1)), rival)
    assert 39 * np.std(model.mean_game(np.arange(1)).against(0, rival) - exact) < 0.009


def test_a_table_of_many_actions_is_learned():
    matrix = np.random.default_rng(0).uniform(-1, 1, (40, 40))

    def payoff(x, y, a, b):
        return matrix[np.rint(39 * a).astype(int), np.rint(39 * b).astype(int)] + x * a - y * b

    game = of_formula(payoff, types=4, actions=40)
    rewards = posterior(ppenvs.generate(game, episodes=15_000))
    assert np.std(rewards.mean(np.arange(1)) - game.reward_table()) < 0.02


def test_a_sample_of_the_rivals_types_stands_for_them_all():
    game = suite("first_price", types=16, actions=6, strength=(0, 1))
    model = fit_posterior(ppenvs.generate(game, episodes=20_000).counts(), player=0, seed=0)
    policy = np.full((1, 16, 6), 1 / 6)
    samples = [model.draws_within(0, np.arange(1), 2, model.rng) for _ in range(100)]
    assert all(games[0].shape[2] <= 4 for games in samples)
    mean = np.mean([worst_cases(games, policy) for games in samples])
    assert mean == pytest.approx(pplearn.evaluate(game, policy).worst_case_value, abs=0.015)


@pytest.mark.parametrize("method", ["auto", "cloning"])
@pytest.mark.parametrize("rows", [1, 3000])
def test_the_estimate_is_labelled_and_sane(method, rows):
    game = suite("first_price", noise=0.2)
    result = pplearn.fit(ppenvs.generate(game, episodes=rows), method)
    report, estimate = pplearn.evaluate(game, result.policy), result.estimate
    assert "model-based" in estimate.label
    assert estimate.exploitability[0] <= report.exploitability <= estimate.exploitability[1]
    assert (
        estimate.high - estimate.low > 0.5
        if rows == 1
        else estimate.low < report.worst_case_value < estimate.high
    )
