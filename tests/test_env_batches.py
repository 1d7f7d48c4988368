"""Masks of padded actions, the environment of all seats, and opponents that take batches."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

import ppenvs
import pplearn

MASKS = [[1, 1, 0, 0], [1, 1, 1, 1]]


@pytest.fixture(scope="module")
def padded():
    rng = np.random.default_rng(0)
    return ppenvs.Game.from_tables(np.full((1, 2, 3), 1 / 6), rng.random((2, 1, 2, 3, 2, 4)))


def test_every_view_masks_padded_actions(padded):
    env = ppenvs.parallel_env(padded)
    parallel_api_test(env)
    for infos in (env.reset(seed=0)[1], env.step(dict.fromkeys(env.agents, 3))[4]):
        assert [info["action_mask"].tolist() for info in infos.values()] == MASKS
        infos[env.possible_agents[0]]["action_mask"][:] = 0  # which must not reach the next

    single = gymnasium.make("ppenvs/FirstPrice-v0", game=padded)
    check_env(single.unwrapped, skip_render_check=True)
    for info in (single.reset()[1], single.step(3)[4]):
        assert info["action_mask"].tolist() == MASKS[0]
    for mode in ("SameStep", "NextStep"):
        vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", 3, game=padded, autoreset_mode=mode)
        seats = ppenvs.batched_env(padded, 3, autoreset_mode=mode)
        for copies, masks in ((vector, MASKS[0]), (seats, MASKS)):
            infos = [copies.reset()[1]]
            infos += [copies.step(copies.action_space.sample())[4] for _ in range(2)]
            assert [info["action_mask"].tolist() for info in infos] == [[masks] * 3] * 3
    assert ppenvs.generate(padded, episodes=2).to_arrays()["action_masks"].tolist() == [MASKS] * 2


def played(env, steps):
    """What the agent saw and did in each finished episode, in the order in which they ended."""
    observations, info = env.reset(seed=0)
    env.action_space.seed(0)
    under_way = [[] for _ in range(env.num_envs)]
    finished = []
    for _ in range(steps):
        assert observations in env.observation_space
        states, actions = env.state(), env.action_space.sample()
        assert states[0] in env.single_state_space
        following, rewards, ended, _, info = env.step(actions)
        last = np.where(ended[:, None, None], info["final_obs"], following)
        for copy, step in enumerate(zip(observations, states, rewards, last, strict=True)):
            under_way[copy].append(step)
            if ended[copy]:
                finished += under_way[copy]
                under_way[copy] = []
        observations = following
    return [np.array(column) for column in zip(*finished, strict=True)]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("first_price", {"players": 3, "contexts": 2, "noise": 0.1}),
        ("first_price", {"continuous": True}),
        ("leduc", {}),
        ("bargaining", {"noise": 0.1}),
        ("padded", {}),
    ],
)
def test_all_seats_see_what_a_replay_of_their_log_gives(name, arguments, padded, tmp_path):
    game = padded if name == "padded" else ppenvs.make_game(name, **arguments)
    env = ppenvs.batched_env(game, 7)
    with ppenvs.ParquetLogger(env, tmp_path) as logger:
        seen = played(logger, 12)
    data = ppenvs.load_dataset(tmp_path)
    arrays = data.to_arrays()
    names = ("observations", "states", "rewards", "next_observations")
    for column, key in zip(seen, names, strict=True):
        assert column == pytest.approx(arrays[key], abs=1e-6)
    assert data.provenance.repeated_rows == 0
    for column, again in zip(seen, played(pickle.loads(pickle.dumps(env)), 12), strict=True):
        assert (column == again).all()


@pytest.mark.parametrize("name", ["kuhn", "all_pay"])
def test_all_seats_earn_the_exact_values_of_their_policies(name):
    game = ppenvs.make_game(name)
    first = pplearn.best_response(game, [None])
    second = ppenvs.policies.as_policy(game, None, 1)
    env = ppenvs.batched_env(game, 20_000, autoreset_mode="NextStep")
    rng = np.random.default_rng(0)
    observations, _ = env.reset(seed=1)
    returns, playing = np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    while playing.any():
        observations[~playing] = observations[playing.argmax()]
        actions = [first.act(observations[:, 0], rng), second.act(observations[:, 1], rng)]
        observations, rewards, ended, _, _ = env.step(np.transpose(actions))
        returns += playing * rewards[:, 0]
        playing &= ~ended
    value = pplearn.evaluate(game, first, opponents="uniform").value
    assert returns.mean() == pytest.approx(value, abs=3 * returns.std() / env.num_envs**0.5)


@pytest.mark.parametrize("name", ["kuhn", "all_pay"])
def test_all_seats_refuse_bad_input(name):
    env = ppenvs.batched_env(name, 3)
    with pytest.raises(ValueError, match="before reset"):
        env.state()
    with pytest.raises(ValueError, match="one integer seed"):
        env.reset(seed=[1, 2, 3])
    env.reset()
    with pytest.raises(ValueError, match="3 × 2 integers"):
        env.step(np.zeros((2, 3), int))
    with pytest.raises(ValueError, match="from 0 to"):
        env.step(np.full((3, 2), 99))


class Network:
    def __init__(self, game):
        layout = ppenvs.parallel_env(game).layout
        self.weights = np.random.default_rng(0).normal(size=(layout.size, layout.actions))
        self.calls = 0

    def __call__(self, observations):
        self.calls += 1
        odds = np.exp(observations @ self.weights)
        return odds / odds.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("name", ["all_pay", "kuhn"])
def test_a_network_plays_the_same_in_one_call_as_in_many(name):
    game = ppenvs.make_game(name)
    network = Network(game)
    table = ppenvs.policies.policy_table(game, network, 1)
    assert ppenvs.policies.policy_table(game, ppenvs.Batched(network), 1) == pytest.approx(table)

    def step_twice(opponent):
        env = gymnasium.make_vec("ppenvs/AllPay-v0", 2000, game=game, opponent=opponent)
        env.reset(seed=0)
        network.calls = 0
        rewards = [env.step(np.ones(2000, int))[1] for _ in range(2)]
        return np.sum(rewards, axis=0).tolist(), network.calls

    together, few_calls = step_twice(ppenvs.Batched(network))
    one_by_one, more_calls = step_twice(network)
    assert together == one_by_one
    assert few_calls <= 2 < more_calls < 150


def test_a_random_function_is_asked_for_every_copy(duel):
    rng = np.random.default_rng(0)
    halves = np.repeat(np.eye(2), 4, axis=1) / 4
    functions = [
        lambda observation: rng.integers(8),
        lambda observation: halves[rng.integers(2)],
        lambda observation: np.full(8, 1 / 8) if observation[1:5].any() else rng.integers(8),
        ppenvs.Batched(lambda observations: rng.integers(8, size=len(observations))),
    ]
    types = np.arange(4000) % 8
    for function in functions:
        rows = ppenvs.policies.as_policy(duel, function, 1).rows(0 * types, types)
        assert rows.reshape(-1, 8, 8).mean(axis=0) == pytest.approx(
            np.full((8, 8), 1 / 8), abs=0.06
        )


def test_a_batched_function_bids_continuously_and_its_mistakes_are_named(duel):
    halve = ppenvs.Batched(lambda observations: observations[:, 0] / 2)
    game = ppenvs.make_game("first_price", continuous=True)
    rows = ppenvs.generate(game, None, 10, [halve, None]).to_pandas()
    assert rows.action_0.to_numpy() == pytest.approx(rows.type_0.to_numpy() / 2, abs=1e-6)
    for wrong in (lambda batch: 3, lambda batch: batch[:, 0], lambda batch: np.full(len(batch), 8)):
        with pytest.raises(ValueError, match="a batched function must return 8 integer"):
            pplearn.evaluate(duel, ppenvs.Batched(wrong)).exploitability  # noqa: B018


LARGE_AUCTIONS = [
    ("first_price", {"objective": "relative"}),
    ("second_price", {"contexts": 3, "entry_fee": 0.1}),
    ("all_pay", {"players": 3, "reserve": 0.3}),
    ("procurement", {"contexts": 2, "actions": [3, 5]}),
    ("common_value", {}),
    ("position", {"players": 3}),
    ("double_auction", {}),
]


@pytest.mark.parametrize(("name", "arguments"), LARGE_AUCTIONS)
def test_an_auction_past_the_lookup_table_pays_exactly_what_its_rules_do(name, arguments):
    types = 48 if "players" in arguments else 400
    game = ppenvs.make_game(name, **{"types": types, "actions": 5} | arguments)
    assert game.past_lookup is not None
    env = ppenvs.parallel_env(game)
    rng = np.random.default_rng(0)
    for episode in range(100):
        env.reset(seed=None if episode else 0)
        if episode == 50:
            env = pickle.loads(pickle.dumps(env))
        actions = dict(zip(env.agents, rng.integers(5, size=game.players), strict=True))
        rewards = list(env.step(actions)[1].values())
        assert rewards == game.mean_reward(env.dealer.row[: -game.players])
