"""Learning from logs of several moves."""

import numpy as np
import pytest

import ppenvs
import pplearn
from pplearn.models.trees import kernel
from pplearn.models.trees.features import Feature
from pplearn.models.trees.odds import PooledOdds
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import TreeModel


def bargaining(**options):
    return ppenvs.make_game("bargaining", types=3, actions=4, rounds=2, strength=(1, -1), **options)


def gap(game, data, method="auto"):
    first = pplearn.fit(data, method)
    others = [first.for_player(seat).policy for seat in range(1, game.players)]
    return pplearn.nash_conv(game, [first.policy, *others])


def test_a_log_laid_on_the_tree_has_its_rows_counts_and_totals():
    game = ppenvs.make_game("sequential_auction", types=2, actions=3)
    data = ppenvs.generate(game, episodes=500)
    log, rows = TreeLog.read(data), data.to_pandas()
    assert log.visits.sum() == len(rows)
    np.testing.assert_allclose(log.totals[1], rows.groupby("episode").reward_1.sum(), atol=1e-12)
    np.testing.assert_allclose(log.totals, game.returns[:, log.leaves], atol=1e-12)
    first = rows[rows.step == 0].groupby(["type_0", "action_0"]).size().unstack()
    np.testing.assert_array_equal(log.choices[0][0, 1:3], first)
    kept = np.arange(500) % 3 == 0
    np.testing.assert_array_equal(TreeLog.read(data, kept).leaves, log.leaves[kept])


def test_the_kernels_gradient_matches_differences():
    rng = np.random.default_rng(0)
    features = [Feature.of(rng.integers(size, size=30)) for size in (2, 3, 5)]
    cells = kernel.KernelInputs(features, np.arange(30))
    block = kernel.CellBlock(cells, rng.normal(size=30), np.full(30, 0.1))
    point = 0.3 * rng.normal(size=1 + kernel.COMPONENTS * (1 + 2 * 10 + 2 * 3))

    def loss(vector):
        return kernel._block_loss(kernel._unpacked(vector, cells), block)

    steps = 1e-6 * np.eye(len(point))
    differences = [(loss(point + step)[0] - loss(point - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(loss(point)[1], differences, atol=1e-5)


def test_odds_are_pooled_by_the_one_feature_that_matters():
    rng = np.random.default_rng(0)
    columns = list(rng.integers(4, size=(3, 400)))
    truth = np.array([0.1, 0.8, 0.3, 0.6])[columns[1]]
    heads = rng.binomial(5, truth)
    odds = PooledOdds(1.0 * np.column_stack([heads, 5 - heads]), np.ones((400, 2), bool), columns)
    assert np.abs(odds.mean[:, 0] - truth).max() < 0.06


def test_auto_leads_the_baselines_tenfold_in_noisy_bargaining():
    game = bargaining(noise=0.2)
    data = ppenvs.generate(game, episodes=1000)
    assert 10 * gap(game, data) < min(gap(game, data, "plug_in"), gap(game, data, "cloning"))


def test_the_baselines_converge_with_exact_rewards():
    game = ppenvs.make_game("kuhn")
    data = ppenvs.generate(game, episodes=20_000)
    assert gap(game, data, "plug_in") < 0.03
    assert gap(game, data, "count_pessimism") < 0.03
    assert gap(game, data, "cloning") == pytest.approx(0.916667, abs=0.05)  # uniform play's


@pytest.mark.parametrize("game", [bargaining(noise=0.3), ppenvs.make_game("kuhn")])
def test_auto_keeps_to_what_experts_did(game):
    data = ppenvs.generate(game, episodes=1000, behavior=list(pplearn.solve(game).policies))
    assert pplearn.fit(data).details["solution"] == "imitation"
    assert gap(game, data) <= 1.25 * gap(game, data, "cloning") + 1e-12


def trap():
    """Each step up pays more, but the last, which the log never takes, is ruinous."""
    return ppenvs.StagedGame.from_functions(
        types=[[0]],
        actions=[np.arange(6)],
        steps=2,
        move=lambda at, actions, outcome: ({}, {}, at.step == 1),
        pay=lambda move: [np.where(move.actions[0] == 5, -5.0, move.actions[0] / 5)],
        noise=0.1,
    )


@pytest.mark.parametrize("method", ["auto", "best_response", "count_pessimism"])
def test_a_trend_does_not_lead_a_learner_off_the_log(method):
    game = trap()
    data = ppenvs.generate(game, episodes=5000, behavior=[lambda _: [0.2] * 5 + [0]])
    result = pplearn.fit(data, method)
    assert pplearn.evaluate(game, result.policy, opponents=[]).value == pytest.approx(1.6)
    assert result.details["outside_support"] == 0
    assert result.estimate.low <= 1.6 <= result.estimate.high


def test_best_response_answers_the_logged_rival():
    game = bargaining(noise=0.1)
    result = pplearn.fit(ppenvs.generate(game, episodes=5000), "best_response")
    scores = pplearn.evaluate(game, result.policy, opponents=[None])
    assert scores.regret < 0.01
    assert result.estimate.low <= scores.value <= result.estimate.high
    assert not result.certificate.trivial
    assert result.certificate.value_at_least <= scores.value


@pytest.mark.parametrize("name", ["dutch", "best_and_final"])
def test_best_response_earns_what_logged_experts_did(name):
    game = ppenvs.make_game(name)
    expert, rival = experts = pplearn.solve(game).policies
    policy = pplearn.fit(ppenvs.generate(game, None, 200, experts), "best_response").policy
    earned, logged = (pplearn.evaluate(game, own, opponents=[rival]) for own in (policy, expert))
    assert earned.value >= logged.value - 0.01


def test_best_response_sees_no_gain_in_an_experts_rare_histories():
    game = ppenvs.make_game("leduc")
    experts = pplearn.solve(game)
    result = pplearn.fit(ppenvs.generate(game, None, 5000, experts.policies, 1), "best_response")
    earned = pplearn.evaluate(game, result.policy, opponents=[experts.policies[1]]).value
    assert earned > experts.value - 0.02
    assert result.estimate.low <= earned <= result.estimate.high < experts.value + 0.3


def test_a_users_learner_gets_the_protocol_alone_and_a_certificate():
    game = ppenvs.make_game("kuhn")

    def always_bet(data, player, seed):
        assert data.protocol().tree.leaves == 30
        with pytest.raises(ValueError, match="game"):
            data.game()
        return lambda observation: 1

    data = ppenvs.generate(game, episodes=3000, behavior=[lambda _: 0, None])
    assert pplearn.fit(data, always_bet).details["outside_support"] == 1
    result = pplearn.fit(ppenvs.generate(game, episodes=3000), always_bet)
    truth = pplearn.evaluate(game, result.policy).worst_case_value
    assert truth - 0.2 < result.certificate.value_at_least < truth


@pytest.mark.parametrize("method", ["ppa_exact", "ppa_learning", "ppa_pmd"])
def test_the_papers_methods_say_that_they_are_for_one_move(method):
    with pytest.raises(ValueError, match=r"several moves.*count_pessimism"):
        pplearn.fit(ppenvs.generate("kuhn", episodes=10), method)


@pytest.mark.parametrize("method", ["auto", "best_response", "count_pessimism", "plug_in"])
def test_one_episode_gives_a_policy_and_no_certificate(method):
    result = pplearn.fit(ppenvs.generate("kuhn", episodes=1), method)
    assert result.certificate.trivial
    assert result.estimate.low < result.estimate.high


def test_auto_finds_leducs_rewards_and_its_equilibrium_from_10_000_uniform_episodes():
    game = ppenvs.make_game("leduc")
    assert gap(game, ppenvs.generate(game, episodes=10_000)) <= 0.1


def test_doubt_counts_against_a_lucky_action_that_was_seldom_logged():
    """A common action pays 1. Each of 20 rare ones pays 0.8, and some of those look better."""
    game = ppenvs.StagedGame.from_functions(
        types=[[0]],
        actions=[[f"action {code}" for code in range(22)]],
        steps=1,
        move=lambda at, actions, outcome: ({}, {}, True),
        pay=lambda move: [np.array([0.0, 1.0, *[0.8] * 20])[move.actions[0]]],
        noise=1.0,
    )
    data = ppenvs.generate(game, episodes=1000, behavior=[lambda _: [0.47, 0.47, *[0.003] * 20]])
    model = TreeModel(TreeLog.read(data), seed=0)
    doubts = (model.expected.returns - model.cautious.returns)[0]
    assert 0 < 2 * doubts[1] < doubts[2:].mean()
    assert pplearn.fit(data).policy.table[0, 1, 1] == 1
    assert pplearn.fit(data, "plug_in").policy.table[0, 1, 1] == 0


def test_another_seat_reuses_the_fitted_game_and_gets_what_its_own_fit_would(monkeypatch):
    data = ppenvs.generate(ppenvs.make_game("bargaining", types=2, actions=2), episodes=500)
    first, alone = pplearn.fit(data), pplearn.fit(data, player=1)
    monkeypatch.delattr("pplearn.offline.trees.answers.TreeModel.__init__")
    second = first.for_player(1)
    np.testing.assert_array_equal(second.policy.table, alone.policy.table)
    assert second.estimate == alone.estimate
