"""The online learners' current policy, as ``evaluate`` takes it."""

import gymnasium
import numpy as np
import pytest

import ppenvs
import pplearn
from pplearn import online
from pplearn.online.instances import linear_rivals, named, three_arm

LEARNERS = [online.DigDec, online.OptimisticE2D, online.Thompson, online.UCB1, online.EXP3]


@pytest.fixture(scope="module")
def auction():
    game = ppenvs.make_game("first_price", types=3, actions=4)
    problem, _ = linear_rivals(game)
    return game, problem


@pytest.mark.parametrize("kind", LEARNERS)
def test_reading_the_policy_changes_nothing(kind, auction):
    game, problem = auction

    def arms(read):
        learner = kind(problem, seed=3)
        env = gymnasium.make("ppenvs/FirstPrice-v0", game=game, opponent=problem.rivals[4])
        env.reset(seed=0)
        played = []
        for round_number in range(20):
            if read and round_number % 5 == 0:
                assert learner.policy.table.sum(axis=-1) == pytest.approx(1)
            learner.play(env)
            played.append(learner.arm)
        return played

    assert arms(read=True) == arms(read=False)


@pytest.mark.parametrize("kind", LEARNERS)
def test_the_chances_are_those_of_the_next_choice(kind, auction):
    learner = kind(auction[1], seed=1)
    expected = learner.chances(2)
    arms = [learner.pick(2) for _ in range(400)]
    assert np.bincount(arms, minlength=4) / 400 == pytest.approx(expected, abs=0.08)


def test_a_learner_that_knows_its_rival_plays_a_best_response(auction):
    game, problem = auction
    (rival,) = problem.rivals[4]
    log = ppenvs.generate(game, episodes=3000, behavior=(None, rival))
    policy = online.Thompson(problem, log=log).policy
    assert pplearn.evaluate(game, policy, opponents=rival).regret == pytest.approx(0, abs=1e-9)


def test_a_bandit_has_chances_and_no_policy():
    learner = online.EXP3(three_arm().problem)
    assert learner.chances() == pytest.approx([1 / 3] * 3)
    with pytest.raises(ValueError, match="no game"):
        _ = learner.policy


@pytest.mark.parametrize("schedule", ["stochastic", "steady"])
def test_a_dataset_starts_a_learner_as_its_table_does(schedule, tmp_path):
    problem, truths = named("campaign", schedule)
    with ppenvs.ParquetLogger(truths[2], tmp_path) as env:
        table = ppenvs.episodic.record(env, 100)
        ppenvs.episodic.record(env, 100)  # the same seed again, which is no new evidence
    expected = online.DigDec(problem, log=table).rho
    assert np.ptp(expected) > 0.01
    for log in tmp_path, ppenvs.load_dataset(tmp_path).anonymous():
        assert online.DigDec(problem, log=log).rho == pytest.approx(expected)
    with pytest.raises(ValueError, match="not of an episodic environment"):
        online.DigDec(problem, log=ppenvs.generate("kuhn", episodes=5))


@pytest.mark.parametrize("name", ["campaign", "negotiation"])
def test_an_mdp_learners_policy_is_worth_its_lottery_over_arms(name, tmp_path):
    problem, truths = named(name)
    learner = online.EXP3(problem, rounds=50)
    online.regret(learner, truths[1])
    learner.policy.save(tmp_path / "policy")
    value = pplearn.evaluate(truths[1].game, ppenvs.load_policy(tmp_path / "policy")).value
    assert value == pytest.approx(problem.values[1] @ learner.chances())
