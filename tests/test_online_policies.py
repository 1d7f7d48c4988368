"""The online learners' current policy, as ``evaluate`` takes it."""

import gymnasium
import numpy as np
import pytest

import ppenvs
import pplearn
from pplearn import online
from pplearn.online.instances import linear_rivals, three_arm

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
