import copy
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from oracles import random_policy
from pettingzoo import test as zoo
from pettingzoo.test import state_test
from scipy.stats import chisquare

import ppenvs
import pplearn

NAMES = ppenvs.game_names()


def gym_id(name):
    return f"ppenvs/{name.title().replace('_', '')}-v0"


def states(env, episodes):
    drawn = []
    for _ in range(episodes):
        env.reset()
        drawn.append(env.unwrapped.dealer.state)
    return np.array(drawn)


@pytest.mark.filterwarnings("ignore:.*all zeros")
@pytest.mark.parametrize("name", NAMES)
def test_conformance(name):
    zoo.parallel_api_test(ppenvs.parallel_env(name), num_cycles=20)
    zoo.api_test(ppenvs.aec_env(name), num_cycles=20)
    zoo.parallel_seed_test(lambda: ppenvs.parallel_env(name))
    zoo.seed_test(lambda: ppenvs.aec_env(name), num_cycles=10)
    state_test(ppenvs.aec_env(name), ppenvs.parallel_env(name))
    check_env(gymnasium.make(gym_id(name)).unwrapped)
    env = ppenvs.parallel_env(name)
    for agent, observation in env.reset(seed=0)[0].items():
        assert observation in env.observation_space(agent)
    assert env.state() in env.state_space


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_both_views_are_registered_and_turns_need_a_reset():
    parallel = pettingzoo.make("parallel", gym_id("all_pay"), types=5)
    turns = pettingzoo.make("aec", gym_id("all_pay"), types=5)
    with pytest.raises(AttributeError, match="before reset"):
        turns.last()
    observations, _ = parallel.reset(seed=3)
    turns.reset(seed=3)
    assert (turns.last()[0] == observations[turns.agent_selection]).all()


@pytest.mark.parametrize("name", NAMES)
def test_types_follow_the_prior(name):
    extra = {} if name == "separation" else {"contexts": 2}
    extra |= {} if name in ("separation", "common_value") else {"correlation": 0.5}
    env = ppenvs.parallel_env(name, types=3, **extra)
    env.reset(seed=1)
    prior = env.game.prior.ravel()
    seen = np.bincount(
        np.ravel_multi_index(states(env, 20_000).T, env.game.prior.shape), minlength=prior.size
    )
    assert not seen[prior == 0].any()
    assert chisquare(seen[prior > 0], 20_000 * prior[prior > 0]).pvalue > 1e-4


def test_many_correlated_types_follow_the_prior():
    game = ppenvs.make_game("first_price", players=6, types=8, correlation=0.5, contexts=2)
    frame = ppenvs.generate(game, episodes=100_000).to_pandas()
    seen = np.bincount(frame.context * 64 + frame.type_0 * 8 + frame.type_5)
    assert chisquare(seen, 100_000 * game.prior.sum(axis=(2, 3, 4, 5)).ravel()).pvalue > 1e-4


@pytest.mark.parametrize("name", NAMES)
def test_nothing_leaks(name):
    env, views = ppenvs.parallel_env(name, types=3), {}
    env.reset(seed=0)
    for _ in range(300):
        first, infos = env.reset()
        context, *types = env.dealer.state
        last, _, _, _, last_infos = env.step(dict.fromkeys(env.agents, 1))
        for seat, agent in enumerate(env.possible_agents):
            view = (
                first[agent].tobytes(),
                last[agent].tobytes(),
                repr(infos[agent]),
                repr(last_infos[agent]),
            )
            assert views.setdefault((agent, context, types[seat]), view) == view
            assert env.layout.decode(first[agent]) == (context, types[seat], seat)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_draw_different_streams(clone):
    env = ppenvs.parallel_env("first_price")
    env.reset(seed=0)
    states(env, 10)
    assert len({states(each, 20).tobytes() for each in (clone(env), clone(env), env)}) == 3
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=32)
    vector.reset(seed=0)
    assert len({each.reset()[0].tobytes() for each in (clone(vector), clone(vector), vector)}) == 3


@pytest.mark.parametrize("action", [-1, 16, 1.5, "3", None, [1, 2]])
def test_an_action_outside_the_space_is_an_error(action):
    env, single = (
        ppenvs.parallel_env("first_price"),
        gymnasium.make("ppenvs/FirstPrice-v0").unwrapped,
    )
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=2)
    for each, actions in (
        (env, {"bidder_0": 0, "bidder_1": action}),
        (single, action),
        (vector, [action] * 2),
    ):
        each.reset(seed=0)
        with pytest.raises(ValueError, match="integer"):
            each.step(actions)
    assert env.step({"bidder_0": np.int8(3), "bidder_1": np.array(2)})[2]["bidder_0"]


def test_a_padded_action_means_the_last_one():
    env = ppenvs.parallel_env("all_pay", actions=(3, 6))
    env.reset(seed=0)
    env.step({"bidder_0": 5, "bidder_1": 4})
    assert env.dealer.row[3:5] == (2, 4)


def played(game, policies, view, episodes):
    rng = np.random.default_rng(0)
    if view == "vector":
        env = gymnasium.make_vec(
            gym_id(game.name), episodes, game=game, player=1, opponent=policies[0]
        )
        return env.step(policies[1].act(env.reset(seed=0)[0], rng))[1]
    rewards = []
    if view == "single":
        env = gymnasium.make(gym_id(game.name), game=game, player=1, opponent=policies[0])
        for episode in range(episodes):
            rewards.append(
                env.step(policies[1].act(env.reset(seed=None if episode else 0)[0], rng))[1]
            )
    else:
        env = ppenvs.parallel_env(game)
        for episode in range(episodes):
            seen = env.reset(seed=None if episode else 0)[0]
            actions = {
                agent: policy.act(seen[agent], rng)
                for agent, policy in zip(seen, policies, strict=True)
            }
            rewards.append(env.step(actions)[1][game.agents[1]])
    return np.array(rewards)


@pytest.mark.parametrize(
    ("view", "episodes"), [("parallel", 3000), ("single", 3000), ("vector", 200_000)]
)
@pytest.mark.parametrize("name", ["first_price", "procurement", "final_offer"])
def test_played_rewards_agree_with_the_exact_value(name, view, episodes):
    game = ppenvs.make_game(
        name, types=(4, 3), actions=(3, 5), contexts=2, correlation=0.4, noise=0.1
    )
    rng = np.random.default_rng(3)
    policies = [
        ppenvs.TablePolicy(game.spec, seat, random_policy(rng, game, seat)) for seat in (0, 1)
    ]
    rewards = played(game, policies, view, episodes)
    exact = pplearn.evaluate(game, policies[1], opponents=policies[:1]).value
    assert abs(rewards.mean() - exact) < 4 * rewards.std() / np.sqrt(episodes)


def test_a_function_plays_the_rival():
    env = gymnasium.make("ppenvs/FirstPrice-v0", opponent=lambda observation: 15)
    env.reset(seed=0)
    assert env.step(14)[1] == 0


def test_next_step_autoreset_alternates():
    env = gymnasium.make_vec("ppenvs/AllPay-v0", num_envs=3, autoreset_mode="NextStep")
    env.reset(seed=0)
    assert [env.step(np.ones(3, int))[2].all() for _ in range(4)] == [True, False, True, False]


def test_rendering():
    text, picture = (
        ppenvs.parallel_env("double_auction", render_mode=mode) for mode in ("ansi", "rgb_array")
    )
    for env in (text, picture):
        env.reset(seed=0)
    before = picture.render()
    for env in (text, picture):
        env.step({"buyer_0": 15, "seller_0": 0})
    assert "buyer_0: type" in text.render()
    assert "action 1, reward" in text.render()
    assert before.dtype == np.uint8
    assert before.shape == picture.render().shape
    assert (before != picture.render()).any()


def test_copies_with_seeds_of_their_own_play_the_single_seats_episodes():
    options = {"types": 50, "contexts": 3, "noise": 0.1}
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=3, **options)
    singles = {seat: gymnasium.make("ppenvs/FirstPrice-v0", **options) for seat in (0, 2)}
    observations, _ = vector.reset(seed=[1, None, 2])
    expected = {0: singles[0].reset(seed=1)[0], 2: singles[2].reset(seed=2)[0]}
    for _ in range(8):
        following, rewards, *_ = vector.step(np.full(3, 9))
        for seat, single in singles.items():
            np.testing.assert_array_equal(observations[seat], expected[seat])
            assert rewards[seat] == single.step(9)[1]
            expected[seat] = single.reset()[0]
        observations = following
    with pytest.raises(ValueError, match="a list of 3"):
        vector.reset(seed=[1, 2])


def test_a_reset_mask_leaves_the_other_copies_as_they_were():
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=40, types=100)
    mask = np.arange(40) % 2 == 0
    before, _ = vector.reset(seed=0)
    after, _ = vector.reset(options={"reset_mask": mask})
    np.testing.assert_array_equal(after[~mask], before[~mask])
    assert (after[mask] != before[mask]).any()
    vector.step(np.zeros(40, int))
    np.testing.assert_array_equal(vector.record[1], vector.layout.decode(after)[1])
    with pytest.raises(ValueError, match="reset_mask"):
        vector.reset(options={"reset_mask": mask[:3]})


def test_a_reset_mask_under_next_step_does_as_gymnasiums_own_vector():
    ours = gymnasium.make_vec("ppenvs/AllPay-v0", num_envs=3, autoreset_mode="NextStep")
    theirs = gymnasium.make_vec("ppenvs/AllPay-v0", num_envs=3, vectorization_mode="sync")

    def run(env):
        results = [env.reset(seed=[5, 6, 7])[:1], env.step(np.full(3, 4))[:4]]
        results.append(env.reset(seed=1, options={"reset_mask": np.array([0, 1, 0], bool)})[:1])
        return results + [env.step(np.full(3, 4))[:4] for _ in range(3)]

    np.testing.assert_equal(run(ours), run(theirs))


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_a_generator_that_is_set_draws_the_episodes(bits):
    drawn = []
    for _ in range(2):
        env = gymnasium.make("ppenvs/FirstPrice-v0", types=4)
        env.reset(seed=len(drawn))
        env.np_random = np.random.Generator(bits(5))
        drawn.append(states(env, 1000))
    np.testing.assert_array_equal(*drawn)
    assert chisquare(np.bincount(drawn[0][:, 1] * 4 + drawn[0][:, 2])).pvalue > 1e-4


def test_episode_statistics_are_the_rewards():
    vector = gymnasium.make_vec("ppenvs/AllPay-v0", num_envs=5)
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(vector)
    env.reset(seed=0)
    for _ in range(3):
        _, rewards, _, _, info = env.step(np.full(5, 4))
        assert rewards.any()
        np.testing.assert_array_equal(info["episode"]["r"], rewards)
        assert info["episode"]["l"].tolist() == [1] * 5
