"""Learners stay off cliffs that the log never showed, and say how far they went beyond it."""

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from pplearn.models.profit.regression import RegressionModel

TYPES, ACTIONS = np.linspace(0, 1, 4), np.linspace(0, 1, 6)


def cliff_game(limit, objective="relative", depth=2.0):
    """More is better, until a fine for going over ``limit(type)``."""

    def profit(own_type, action):
        return (0.5 + own_type) * action / 2 - depth * (action > limit(own_type))

    def payoff(context, types, actions):
        ours, theirs = map(profit, types, actions)
        return ours - theirs if objective == "relative" else (ours, theirs)

    return ppenvs.Game.from_function(payoff, types=[TYPES] * 2, actions=[ACTIONS] * 2, noise=0.1)


def log_below(game, limit):
    """Uniform play up to the limit, and the best policy, which plays the highest of those."""
    safe = limit(TYPES[:, None]) >= np.tile(ACTIONS, (4, 1))
    habit = (safe / safe.sum(axis=1, keepdims=True))[None]
    return ppenvs.generate(game, episodes=10_000, behavior=(habit, habit)), safe.sum(axis=1) - 1


LIMITS = {
    "for everyone": lambda own_type: 0.7 + 0 * own_type,
    "by type": lambda own_type: 0.45 + 0.6 * own_type,
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("method", ["auto", "ppa_pmd"])
@pytest.mark.parametrize("player", [0, 1])
def test_minimax_learners_stop_at_the_last_logged_action(limit, method, player):
    game = cliff_game(LIMITS[limit])
    data, _ = log_below(game, LIMITS[limit])
    result = pplearn.fit(data, method, player)
    truth, estimate = pplearn.evaluate(game, result.policy), result.estimate
    assert truth.exploitability < 0.01
    assert result.details["outside_support"] < 0.01
    assert estimate.low <= truth.worst_case_value <= estimate.high
    assert estimate.exploitability[0] <= truth.exploitability <= estimate.exploitability[1]


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("method", ["auto", "best_response"])
def test_learners_of_profit_stop_at_the_last_logged_action(limit, method):
    data, best = log_below(cliff_game(LIMITS[limit], "profit"), LIMITS[limit])
    result = pplearn.fit(data, method)
    assert result.policy.table[0, np.arange(4), best].min() > 0.99
    assert result.details["outside_support"] < 0.01


def test_a_best_response_prefers_what_was_tried_more_to_what_looks_as_good():
    rng = np.random.default_rng(0)
    rewards = rng.uniform(-1, 1, (2, 1, 40, 1, 6, 1))
    game = ppenvs.Game.from_tables(np.full((1, 40, 1), 1 / 40), tuple(rewards), noise=2.0)
    habit = np.tile([0.3, 0.03, 0.3, 0.03, 0.3, 0.04], (1, 40, 1))
    counts = ppenvs.generate(game, episodes=10_000, behavior=(habit, None)).counts()
    model = RegressionModel(counts, seat=0, seed=0, stay_close=False)
    mean, _, penalty = model.outlook
    bold, cautious = (mean - penalty).argmax(axis=2), model.best_response().argmax(axis=2)
    assert np.mean(cautious % 2) < np.mean(bold % 2)  # the odd actions are the rare ones


def test_without_pessimism_the_default_critic_walks_off_and_says_so():
    game = cliff_game(LIMITS["for everyone"])
    data, _ = log_below(game, LIMITS["for everyone"])
    result = pplearn.fit(data, "ppa_pmd", beta=0.0)
    truth = pplearn.evaluate(game, result.policy).exploitability
    assert result.details["outside_support"] > 0.9
    assert 1.5 < truth <= result.estimate.exploitability[1]


def test_an_action_never_played_is_avoided_though_the_model_fits_the_range():
    game = cliff_game(lambda own_type: np.where(own_type % 1 > 0, 0.7, 1.0), depth=0.3)
    data, _ = log_below(game, LIMITS["for everyone"])
    assert pplearn.fit(data).policy.table[0, 1:3, 3].min() > 0.99


def test_a_shallow_cliff():
    game = cliff_game(LIMITS["for everyone"], depth=0.4)
    data, _ = log_below(game, LIMITS["for everyone"])
    assert pplearn.evaluate(game, pplearn.fit(data).policy).exploitability < 0.01


def test_the_share_outside_the_support_is_that_of_unlogged_actions():
    game = ppenvs.make_game("first_price", types=8, actions=8, objective="relative")
    near = np.abs(np.arange(8) - np.arange(8)[:, None]) <= 1
    habit = (near / near.sum(axis=1, keepdims=True))[None]
    data = ppenvs.generate(game, episodes=5000, behavior=(habit, habit))
    result = pplearn.fit(data)
    by_type = (result.policy.table[0] * ~near).sum(axis=1)
    share = by_type[data.to_pandas().type_0].mean()
    assert result.details["outside_support"] == pytest.approx(share)
    assert share > 0.3  # the formula fits the declared range, so the gain is worth the risk
    assert pplearn.evaluate(game, result.policy).exploitability < 0.002


GOALS = np.array([[0.0, 0.98, 0.98], [0.97, 0.62, 0.95], [0.97, 0.95, 0.66]])


def penalty_kicks(seed):
    """Kicks and dives to the centre, left and right, which never both chose the centre."""
    sides, rng = np.array(["C", "L", "R"]), np.random.default_rng(seed)
    kicks = rng.choice(3, 480, p=[0.11, 0.48, 0.41])
    dives = rng.choice(3, 480, p=[0.03, 0.53, 0.44])
    frame = pd.DataFrame({"kick": sides[kicks], "dive": sides[dives]})
    frame["goal"] = 1.0 * (rng.random(480) < GOALS[kicks, dives])
    frame["foot"] = rng.choice(["left", "right"], 480, p=[0.3, 0.7])
    columns = {"actions": ["kick", "dive"], "reward": "goal", "context": "foot", "types": []}
    return ppenvs.import_log(frame[kicks + dives > 0], reward_range=(0, 1), **columns)


@pytest.mark.parametrize("method", ["auto", "ppa_pmd"])
def test_kicks_to_the_centre_stay_rare_though_they_never_met_the_keeper(method):
    worst_cases = []
    for seed in range(5):
        result = pplearn.fit(penalty_kicks(seed), method)
        table = result.policy.table[:, 0]
        assert table[:, 0].max() < 0.25
        worst_cases.append((table @ GOALS).min(axis=1) @ [0.3, 0.7])
    assert np.mean(worst_cases) > 0.75  # a third each is worth 0.65, and the best policy 0.82


def test_the_interval_holds_for_rewards_of_0_or_1():
    held = 0
    for seed in range(12):
        result = pplearn.fit(penalty_kicks(seed))
        worst_case = (result.policy.table[:, 0] @ GOALS).min(axis=1) @ [0.3, 0.7]
        held += result.estimate.low <= worst_case <= result.estimate.high
    assert held >= 11


@pytest.mark.parametrize("method", ["auto", "ppa_pmd"])
@pytest.mark.parametrize("effect", [0.0, 0.5])
def test_a_policy_that_learned_nothing_says_so(method, effect):
    def payoff(context, types, actions):
        return types[0] - actions[1] + effect * actions[0]

    game = ppenvs.Game.from_function(payoff, types=[TYPES] * 2, actions=[ACTIONS] * 2, noise=1.0)
    result = pplearn.fit(ppenvs.generate(game, episodes=2000), method)
    assert result.details["learned_nothing"] is (effect == 0)


def test_a_player_who_never_varied_is_imitated():
    game = cliff_game(LIMITS["by type"])
    habit = np.eye(6)[[0, 1, 2, 3]][None]
    result = pplearn.fit(ppenvs.generate(game, episodes=1000, behavior=(habit, habit)))
    assert result.details["imitated"]
    np.testing.assert_array_equal(result.policy.table, habit)


def test_a_noisy_log_of_good_play_is_not_given_up_for_a_guess():
    def cycle(context, types, actions):
        return np.sin(2 * np.pi * (actions[0] - actions[1]) * 5 / 6) * (1 + types[0] + types[1])

    game = ppenvs.Game.from_function(cycle, types=[TYPES] * 2, actions=[ACTIONS] * 2, noise=6.0)
    for seed in range(3):
        data = ppenvs.generate(game, episodes=1000, seed=seed)
        ours, cloned = (
            pplearn.evaluate(game, pplearn.fit(data, method).policy).exploitability
            for method in ("auto", "cloning")
        )
        assert ours < 1.25 * cloned + 0.005 * np.ptp(game.reward_table())


@pytest.mark.parametrize("seed", [0, 4, 5])
def test_a_formula_does_not_lure_the_policy_to_actions_that_experts_passed_by(seed):
    def inspection(context, types, actions):
        caught = actions[0] == actions[1]
        return np.where(caught, -1 - types[1], 0.3 * types[0] * (1 + actions[0] % 3))

    grids = {"types": [np.linspace(0, 1, 3)] * 2, "actions": [np.arange(6)] * 2}
    game = ppenvs.Game.from_function(inspection, noise=0.3, **grids)
    data = ppenvs.generate(game, episodes=3000, behavior=pplearn.solve(game).policies, seed=seed)
    ours, cloned = (
        pplearn.evaluate(game, pplearn.fit(data, method).policy).exploitability
        for method in ("auto", "cloning")
    )
    assert ours < 1.25 * cloned + 0.005 * np.ptp(game.reward_range)
