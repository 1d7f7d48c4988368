import copy
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import ppenvs
from ppenvs.episodic import EpisodicEnv, campaign, record
from pplearn import online
from pplearn.online import instances

pytestmark = pytest.mark.filterwarnings("error")
CLASS_LEARNERS = [online.DigDec, online.OptimisticE2D, online.Thompson]


def coins(means, rewards=(0, 1)):
    return online.bandit(table(means), rewards)


def table(means):
    return np.stack([1 - np.array(means), means], axis=-1)


def final(instance, learners, **options):
    results = online.compare(*instance, learners, **options)
    return {name: runs.mean[-1] for name, runs in results.items()}


def test_theorem_14_dig_dec_pays_for_one_pull_and_e2d_for_the_square_root():
    for rounds in (100, 1600):
        regrets = final(instances.three_arm(rounds), ["dig_dec", "e2d"], rounds=rounds, runs=2)
        assert regrets["dig_dec"] == pytest.approx(0.4 + 1 / (4 * np.sqrt(rounds)), abs=0.03)
        assert regrets["e2d"] > np.sqrt(rounds) / 6


def test_no_stray_mass_is_left_on_the_third_arm_once_the_model_is_known():
    problem = instances.three_arm(25_600).problem
    assert online.dig_dec(problem, 0.05, [1, 0], tolerance=1e-5).p.tolist() == [1, 0, 0]


@pytest.mark.parametrize("learner", [*CLASS_LEARNERS, online.UCB1, online.EXP3])
def test_the_rewards_units_change_no_choice(learner):
    means = np.random.default_rng(0).random((6, 4))
    plain = online.regret(learner(coins(means, [0, 1]), 100), 2)
    scaled = online.regret(learner(coins(means, [-512, 512]), 100), 2)
    assert scaled == pytest.approx(1024 * plain, abs=1e-6)


@pytest.mark.parametrize("estimator", ["squared", "average", "none"])
def test_every_round_is_certified_and_an_mdp_is_learned(estimator):
    problem, truths = instances.named("negotiation")
    learner = online.DigDec(problem, 300, estimator=estimator)
    truths[9].reset(seed=0)
    arms = []
    for _ in range(300):
        learner.play(truths[9])
        assert learner.certificate.gap <= learner.tolerance
        arms.append(learner.arm)
    losses = problem.values[9].max() - problem.values[9]
    assert losses[arms[-100:]].mean() < losses.mean() / 4


def test_regret_is_within_the_sum_of_the_certificates_and_the_estimation_error():
    problem, errors, slack = instances.auction().problem, [], []
    for truth in range(0, 12, 2):
        learner = online.DigDec(problem, 100, seed=truth)
        regret = online.regret(learner, truth, truth)[-1]
        errors.append(learner.estimation_error(truth))
        slack.append(learner.upper_total + errors[-1] / learner.eta - regret)
    assert 0 < np.mean(errors) <= 2 * np.log(12)
    assert np.mean(slack) > -0.2  # the bound is on the expectation, and nearly tight


@pytest.mark.parametrize(
    "schedule", ["adversarial", np.random.default_rng(0).random((7, 3)) * [0.2, 1, 0.4]]
)
def test_a_hybrid_mdp_is_learned_from_switching_or_fractional_rewards(schedule):
    problem = instances.named("campaign", "steady").problem
    env = gymnasium.make(
        "ppenvs/Campaign-v0", win_rates=(0.7, 0.9), schedule=schedule, episodes=500
    )
    regrets = final((problem, [env]), ["dig_dec", "exp3"], rounds=500, runs=1)
    assert regrets["dig_dec"] < regrets["exp3"] / 2


@pytest.mark.parametrize(
    ("name", "options", "player"),
    [
        *((name, {}, index % 2) for index, name in enumerate(ppenvs.game_names())),
        ("first_price", {"players": 3, "types": 4, "actions": 4}, 1),
        (
            "first_price",
            {"objective": "relative", "noise": 0.1, "contexts": 2, "correlation": 0.5},
            1,
        ),
    ],
)
def test_a_games_class_predicts_exact_values_and_explains_its_rewards(name, options, player):
    game = ppenvs.make_game(name, **options)
    problem = instances.linear_rivals(game, player).problem
    profile = [policy.table for policy in problem.rivals[5]]
    profile.insert(player, None)
    weighted = game.payoff(player).q(player, profile).reshape(problem.contexts, -1)
    learner = online.DigDec(problem, 20)
    online.regret(learner, 5)
    chance = game.state_prior.marginal(player).ravel()[learner.context]
    stage = problem.stage(learner.context)
    assert chance * stage.values[5] == pytest.approx(weighted[learner.context])
    assert np.allclose(stage.likelihood.sum(axis=2), 1)
    assert not learner.model_test.refuted[5]


def test_a_dataset_narrows_the_rivals_and_play_goes_through_gymnasium(tmp_path):
    game = ppenvs.make_game("first_price", types=8, actions=8)
    problem = instances.linear_rivals(game).problem
    rival = problem.rivals[6][0]
    ppenvs.generate(game, tmp_path / "log", 1000, behavior=(None, rival))
    learner = online.DigDec(problem, log=tmp_path / "log")
    assert np.flatnonzero(learner.kept).tolist() == [6]
    env = gymnasium.make("ppenvs/FirstPrice-v0", types=8, actions=8, opponent=rival)
    env.reset(seed=0)
    best = game.payoff(0).q(0, [None, rival.table])[0]
    for _ in range(30):
        learner.play(env)
        values = best[learner.context]
        assert values[learner.arm] == pytest.approx(values.max(), abs=1e-4)


def two_rivals():
    """A game with two types and two actions, whose rival bids high half or 90% of the time."""
    game = ppenvs.make_game("first_price", types=2, actions=2)
    rivals = [np.full((1, 2, 2), [1 - high, high]) for high in (0.5, 0.9)]
    return online.one_shot(game, rivals)


def auctions(problem, rival_actions):
    """A table in the game's own units, in which the rival's bids have these codes."""
    rows = np.arange(len(rival_actions))
    values = problem.game.type_values[0].ravel()
    bids = problem.game.action_values[0].ravel()
    columns = {
        "value": values[rows % 2],
        "rival_value": values[rows // 2 % 2],
        "bid": bids[rows // 4 % 2],
        "rival_bid": bids[rival_actions],
        "profit": np.random.default_rng(0).random(len(rows)),
    }
    return pd.DataFrame(columns)


def imported(frame, types=("value", "rival_value"), **options):
    return ppenvs.import_log(
        frame, types=list(types), actions=["bid", "rival_bid"], reward="profit", **options
    )


def test_a_repeated_draw_counts_once():
    problem = two_rivals()
    once = ppenvs.generate(problem.game, None, 6, behavior=(None, problem.rivals[0][0]))
    repeated = once.take(np.arange(6).repeat(50))
    assert len(repeated) == 300
    learner = online.DigDec(problem, log=repeated)
    assert learner.kept.all()
    assert learner.rho == pytest.approx(online.DigDec(problem, log=once).rho)


def test_a_cluster_counts_as_one_episode():
    problem = two_rivals()
    frame = auctions(problem, np.repeat([1, 1, 1, 1, 1, 1, 1, 0], 40))
    frame["session"] = np.arange(8).repeat(40)
    learner = online.DigDec(problem, log=imported(frame, cluster="session"))
    likelihoods = np.array([0.5**8, 0.9**7 * 0.1])
    assert learner.rho == pytest.approx(likelihoods / likelihoods.sum())


def test_a_log_that_lost_episodes_selectively_drops_no_model():
    problem = two_rivals()
    bids_high = np.random.default_rng(1).integers(2, size=600)
    frame = auctions(problem, bids_high)
    frame.loc[np.flatnonzero(bids_high == 0)[30:], "rival_bid"] = np.nan
    log = imported(frame, drop_incomplete=True)
    with pytest.warns(online.MisspecifiedWarning, match="left out episodes"):
        learner = online.DigDec(problem, log=log)
    assert learner.rho == pytest.approx([0.05, 0.95])


def test_a_log_without_the_rivals_types_is_refused():
    problem = two_rivals()
    frame = auctions(problem, np.random.default_rng(1).integers(2, size=100))
    with pytest.raises(ValueError, match="player 1's own type"):
        online.DigDec(problem, log=imported(frame, types=("value", "value")))


def test_a_learner_of_ones_own_needs_only_pick_and_learn():
    class FirstArm(online.OnlineLearner):
        def pick(self, context):
            return 0

        def learn(self, context, arm, feedback):
            pass

    instance = (coins([[0.2, 0.7]]), [0])
    regrets = final(instance, {"first": FirstArm}, rounds=10, runs=1)
    assert regrets["first"] == pytest.approx(10 * (0.7 - 0.2))


def test_a_baseline_takes_no_warm_start_under_any_label():
    learners = {"optimist": online.UCB1, "sampler": online.Thompson}
    regrets = final(instances.auction(), learners, rounds=5, runs=1, logged=10)
    assert list(regrets) == ["optimist", "sampler", "sampler_warm"]


@pytest.mark.parametrize("name", ["auction", "campaign"])
def test_a_warm_start_halves_the_regret(name):
    regrets = final(instances.named(name), ["dig_dec"], rounds=150, runs=6, logged=1000)
    assert regrets["dig_dec_warm"] <= regrets["dig_dec"] / 2


def test_a_log_tells_a_hybrid_mdps_transitions_but_rules_out_no_policy(tmp_path):
    problem, truths = instances.named("campaign", "steady")
    record(truths[2], 500).to_parquet(tmp_path / "log.parquet")
    learner = online.DigDec(problem, log=tmp_path / "log.parquet")
    assert learner.kept.tolist() == [False, False, True, False]
    assert set(problem.policies[learner.rho > 1e-3]) == set(range(12))


@pytest.mark.parametrize("make", CLASS_LEARNERS)
def test_an_arm_that_every_model_dismisses_is_found_when_the_class_is_wrong(make):
    learner = make(coins([[0.8, 0.5, 0.1], [0.5, 0.8, 0.1]]), 600)
    with pytest.warns(online.MisspecifiedWarning, match="outside the model class"):
        curve = online.regret(learner, table([0.2, 0.25, 0.7]))
    assert learner.misspecified
    assert curve[-1] - curve[300] < 10  # staying with the class would cost 135


@pytest.mark.parametrize("guard", [True, False])
@pytest.mark.parametrize("make", CLASS_LEARNERS)
def test_an_impossible_outcome_is_reported_and_play_goes_on(make, guard):
    learner = make(
        online.bandit([[[0.5, 0.5, 0], [0.2, 0.8, 0]], [[0.1, 0.9, 0], [1, 0, 0]]], [0, 1, 9]),
        guard=guard,
    )
    with pytest.warns(online.MisspecifiedWarning):
        for outcome in [2, 0, 1] * 20:
            assert learner.choose() in (0, 1)
            learner.observe(outcome)


@pytest.mark.parametrize("schedule", ["stochastic", "adversarial"])
def test_transitions_outside_an_mdps_class_are_reported(schedule):
    learner = online.DigDec(instances.named("campaign", schedule).problem, 200)
    with pytest.warns(online.MisspecifiedWarning):
        online.regret(learner, EpisodicEnv(campaign((0.99, 0.02)), schedule, 200))


def test_a_stale_log_is_set_aside_and_one_that_fits_nothing_rules_out_nothing():
    problem = coins([[0.8, 0.5], [0.2, 0.5]])
    learner = online.DigDec(problem, 300, log=[(0, 1)] * 80 + [(0, 0)] * 20)
    with pytest.warns(online.MisspecifiedWarning, match="contradict the log"):
        assert online.regret(learner, 1)[-1] < 15
    assert not learner.misspecified
    with pytest.warns(online.MisspecifiedWarning, match="fits no model"):
        assert online.DigDec(problem, log={"arm": [1] * 99, "outcome": [1] * 99}).kept.all()


def test_a_true_model_is_seldom_refuted():
    problem, truths = instances.auction()
    results = online.compare(problem, truths, ["thompson"], rounds=200, runs=36)
    assert results["thompson"].misspecified == 0


def test_a_copy_of_a_learner_goes_on_alike():
    learner = online.DigDec(instances.auction().problem, 30)
    online.regret(learner, 3)
    assert (online.regret(copy.deepcopy(learner), 3) == online.regret(learner, 3)).all()


def observed(problem, outcome):
    learner = online.DigDec(problem)
    learner.choose()
    learner.observe(outcome)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: online.bandit([[[0.5, 0.6]]], [0, 1]), "sum to 1"),
        (lambda: online.bandit([[[0.5, 0.5]]], [0, 1, 2]), "shapes"),
        (lambda: online.DigDec(coins([[0.5]]), rounds=0), "rounds"),
        (lambda: online.DigDec(coins([[0.5]])).observe(0), "call choose"),
        (lambda: online.DigDec(coins([[0.5]]), log=[(3, 0)]), "log's arm"),
        (lambda: online.compare(instances.auction(), [0]), "not Instance"),
        (lambda: online.compare(*instances.auction(), "ucb"), "unknown learner 'ucb'"),
        (lambda: observed(coins([[0.5]]), 2), "outcome"),
        (lambda: observed(online.stochastic_mdp([campaign()]), [(0, 0, 0, 0)]), "states"),
        (lambda: online.OptimisticE2D(online.hybrid_mdp([campaign()])), "stochastic"),
        (lambda: online.hybrid_mdp([campaign(items=12)]), "at most"),
        (
            lambda: online.stochastic_mdp([campaign(), campaign(items=4)]),
            "only in their transitions",
        ),
        (lambda: online.DigDec(online.one_shot("first_price", [None])).choose(), "observation"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_command_compares_learners_on_a_saved_bandit_and_draws_them(command):
    np.savez("class.npz", likelihood=table([[0.9, 0.1], [0.1, 0.9]]), rewards=[0, 1])
    facts = command(
        "online", "class.npz", "--rounds", 60, "--runs", 2, "--warm-start", 50, "--json"
    )
    regrets = {row["learner"]: row["regret"] for row in facts["learners"]}
    assert regrets["dig_dec_warm"] == 0 < regrets["dig_dec"] < regrets["exp3"]
    assert "data:image/svg+xml" in Path(facts["report"]).read_text("utf-8")
    assert "stochastic" in command(
        "online", "campaign", "--schedule", "steady", "--learners", "e2d", fails=True
    )
    assert "unknown problem" in command("online", "poker", fails=True)


@pytest.mark.parametrize("learner", CLASS_LEARNERS)
def test_a_simulator_may_use_the_learners_seed(learner):
    """With one stream for both, outcomes would follow the arm's draw and refute the truth."""
    problem, rng = instances.three_arm(1000).problem, np.random.default_rng(0)
    playing = learner(problem, rounds=1000, seed=0)
    for _ in range(300):
        playing.observe(rng.choice(4, p=problem.likelihood[0, playing.choose()]))
    assert not playing.misspecified
