"""The environments of games of several moves, and their loggers."""

import copy
import pickle

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, state_test
from step_games import race

import ppenvs
from ppenvs.envs import positions, staged_copies
from ppenvs.games.registry import environment_id, staged_game_names

KUHN = "ppenvs/Kuhn-v0"


@pytest.fixture(params=["listed", "half listed", "unlisted"])
def budget(request, monkeypatch):
    """Makes a small game take the paths of one that is too large to list."""
    moves = {"listed": positions.MOST_LISTED_MOVES, "half listed": 30, "unlisted": 0}
    monkeypatch.setattr(positions, "MOST_LISTED_MOVES", moves[request.param])


def play(env, episodes, seed=0):
    """Agents that ignore their masks. For each step: what they saw, did, got and saw next."""
    rng = np.random.default_rng(seed)
    steps = []
    for episode in range(episodes):
        seen, infos = env.reset(seed=None if episode else seed)
        while env.agents:
            step = {"observations": seen, "states": env.state(), "infos": infos}
            step["asked"] = {a: int(rng.integers(env.action_space(a).n)) for a in env.agents}
            seen, step["rewards"], step["terminals"], _, infos = env.step(step["asked"])
            steps.append(step | {"next_observations": seen, "next_states": env.state()})
    return steps


def stacked(steps, name):
    return np.array([list(step[name].values()) for step in steps])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", staged_game_names())
def test_pettingzoo_and_gymnasium_accept_every_game(name):
    parallel_api_test(ppenvs.parallel_env(name), num_cycles=30)
    parallel_seed_test(lambda: ppenvs.parallel_env(name), num_cycles=30)
    api_test(ppenvs.aec_env(name), num_cycles=30)
    state_test(ppenvs.aec_env(name), ppenvs.parallel_env(name), num_cycles=10)
    check_env(gymnasium.make(environment_id(name), player=1).unwrapped)


@pytest.mark.parametrize("name", staged_game_names())
def test_an_observation_holds_only_what_the_seat_was_told(name, tmp_path):
    """It is rebuilt from the seat's own type, actions and signals, and so is its mask."""
    with ppenvs.ParquetLogger(ppenvs.parallel_env(name), tmp_path) as env:
        steps = play(env, 60)
    arrays = ppenvs.load_dataset(tmp_path).anonymous().to_arrays()
    np.testing.assert_array_equal(arrays["observations"], stacked(steps, "observations"))
    layout = env.unwrapped.layout
    masks_by_history = {}
    for step in steps:
        for agent, observation in step["observations"].items():
            assert observation.base is None
            assert env.observation_space(agent).contains(observation)
            (mask,) = step["infos"][agent].values()
            history = np.delete(observation, layout.legal_columns).tobytes()
            assert masks_by_history.setdefault(history, mask.tolist()) == mask.tolist()


def test_a_rivals_hidden_type_and_moves_change_nothing_that_a_seat_sees():
    def seen(rival_action):
        env = ppenvs.parallel_env(race())
        views = [env.reset(seed=4)[0]["player_0"]]
        while env.agents:
            views.append(env.step({"player_0": 1, "player_1": rival_action})[0]["player_0"])
        return np.array(views)

    np.testing.assert_array_equal(seen(0), seen(1))
    env = ppenvs.parallel_env("kuhn")
    env.reset(seed=0)
    openings = {env.reset()[0][env.agents[0]].tobytes() for _ in range(100)}
    assert len(openings) == 3  # its own card, of the six deals


@pytest.mark.parametrize("build", [lambda: race(noise=0.1), lambda: ppenvs.make_game("bargaining")])
def test_the_log_gives_back_the_transitions_that_were_played(build, budget, tmp_path):
    with ppenvs.ParquetLogger(ppenvs.parallel_env(build()), tmp_path, shard_rows=25) as env:
        steps = play(env, 40)
    data = ppenvs.load_dataset(tmp_path)
    assert pd.read_parquet(tmp_path).episode.unique().tolist() == list(range(40))
    arrays = data.to_arrays()
    for name in ("observations", "next_observations", "rewards", "terminals"):
        np.testing.assert_allclose(arrays[name], stacked(steps, name), rtol=1e-6)
    for name in ("states", "next_states"):
        np.testing.assert_array_equal(arrays[name], [step[name] for step in steps])
    np.testing.assert_array_equal(data.to_arrays(1)["actions"], arrays["actions"][:, 1])

    for step, actions in zip(steps, arrays["actions"], strict=True):
        for (agent, asked), played in zip(step["asked"].items(), actions, strict=True):
            legal = np.flatnonzero(step["infos"][agent]["action_mask"])
            assert played == min(legal, key=lambda code: (abs(code - asked), code))


def test_the_episodes_do_not_depend_on_how_much_is_listed(budget, monkeypatch):
    rewards = stacked(play(ppenvs.parallel_env(race()), 30), "rewards")
    monkeypatch.undo()
    np.testing.assert_array_equal(
        rewards, stacked(play(ppenvs.parallel_env(race()), 30), "rewards")
    )


def test_a_game_whose_tree_is_too_large_is_played_and_logged(tmp_path):
    game = ppenvs.make_game("bargaining", types=40, actions=40, rounds=12)
    with pytest.raises(ppenvs.TooLargeError):
        _ = game.tree
    with ppenvs.ParquetLogger(ppenvs.parallel_env(game), tmp_path) as env:
        steps = play(env, 5)
    assert len(ppenvs.load_dataset(tmp_path).to_arrays()["actions"]) == len(steps)
    vector = gymnasium.make_vec(KUHN, 4, game=game)
    with ppenvs.ParquetLogger(vector, tmp_path, append=True) as env:
        ended = run_vector(env, 14).ended
    assert len(ppenvs.generate(game, tmp_path, 10, append=True)) == 15 + ended


def test_an_episode_that_reset_cuts_short_is_left_out_and_declared(tmp_path):
    with ppenvs.ParquetLogger(ppenvs.parallel_env("kuhn"), tmp_path / "whole") as env:
        env.reset()
        play(env, 10)
        env.reset()
        env.step(dict.fromkeys(env.agents, 0))
    whole = ppenvs.load_dataset(tmp_path / "whole")
    assert (len(whole), whole.provenance.cut_short) == (10, False)

    with ppenvs.ParquetLogger(env.env, tmp_path / "cut") as env:
        play(env, 10)
    cut = ppenvs.load_dataset(tmp_path / "cut")
    assert (len(cut), cut.provenance.cut_short) == (10, True)
    assert cut.to_arrays(0)["terminals"].sum() == 10


def test_a_seed_that_is_used_twice_is_recorded(tmp_path):
    with ppenvs.ParquetLogger(ppenvs.parallel_env("kuhn"), tmp_path) as env:
        play(env, 20, seed=1)
        play(env, 8, seed=1)
        play(env, 5, seed=2)
    data = ppenvs.load_dataset(tmp_path)
    assert (len(data), data.provenance.repeated_rows, len(data.without_repeats())) == (33, 8, 25)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("overwrite", [False, True])
def test_loggers_side_by_side_share_no_number(tmp_path, overwrite):
    ppenvs.generate("kuhn", tmp_path, 7)
    options = {"overwrite": overwrite, "append": not overwrite, "shard_rows": 30}
    loggers = [ppenvs.ParquetLogger(ppenvs.parallel_env("kuhn"), tmp_path, **options) for _ in "ab"]
    loggers.append(copy.deepcopy(loggers[0]))
    for turn in range(12):
        play(loggers[turn % 3], 5, seed=turn)
        loggers[turn % 3]._recorder.save()
    for logger in loggers:
        play(logger, 1, seed=id(logger))
        logger.close()
    episodes = 63 if overwrite else 70
    assert pd.read_parquet(tmp_path).episode.nunique() == episodes
    assert len(ppenvs.load_dataset(tmp_path)) == episodes


def test_a_copy_keeps_its_episode_and_then_goes_its_own_way():
    env = ppenvs.parallel_env("leduc")
    env.reset(seed=0)
    actions = dict.fromkeys(env.agents, 1)
    env.step(actions)
    twin = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(twin.step(actions), env.step(actions))

    def deals(each):
        return [each.reset() and each.state().tolist() for _ in range(20)]

    assert deals(twin) != deals(env)


def always(action):
    return lambda observation: action


def test_a_single_seat_earns_what_kuhn_poker_says(budget):
    """Against a rival who always bets or calls, always passing loses the ante."""
    env = gymnasium.make(KUHN, opponent=always(1))
    for episode in range(10):
        env.reset(seed=episode)
        rewards = [env.step(0)[1] for _ in range(3)]
        assert rewards == [0, 0, -1]


class run_vector:
    """Plays random actions, and keeps each finished episode's return."""

    def __init__(self, env, steps, seed=0):
        rng = np.random.default_rng(0)
        observations, info = env.reset(seed=seed)
        running = np.zeros(env.num_envs)
        self.returns = []
        self.seen = [observations]
        for _ in range(steps):
            scores = rng.random(info["action_mask"].shape) * info["action_mask"]
            observations, rewards, ended, _, info = env.step(scores.argmax(axis=1))
            assert env.observation_space.contains(observations)
            running += rewards
            self.returns += running[ended].tolist()
            running[ended] = 0
            self.seen.append(observations)
        self.ended = len(self.returns)


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
@pytest.mark.parametrize("in_turn", [0, 128])
def test_a_vector_logs_every_episode_that_ends(mode, in_turn, tmp_path, monkeypatch):
    monkeypatch.setattr(staged_copies, "MOST_COPIES_IN_TURN", in_turn)
    vector = gymnasium.make_vec(KUHN, 100, autoreset_mode=mode)
    with ppenvs.ParquetLogger(vector, tmp_path) as env:
        run = run_vector(env, 100)
    assert np.mean(run.returns) == pytest.approx(1 / 8, abs=0.08)
    data = ppenvs.load_dataset(tmp_path)
    assert data.to_pandas().groupby("episode").reward_0.sum().tolist() == run.returns
    assert (data.provenance.repeated_rows, data.provenance.cut_short) == (0, False)
    assert data.to_arrays(0)["terminals"].sum() == run.ended
    np.testing.assert_array_equal(run_vector(vector, 5).seen, run.seen[:6])


@pytest.mark.parametrize("in_turn", [0, 128])
def test_a_copy_with_its_own_seed_plays_as_a_single_seat(in_turn, tmp_path, monkeypatch):
    monkeypatch.setattr(staged_copies, "MOST_COPIES_IN_TURN", in_turn)
    single = gymnasium.make(KUHN)
    with ppenvs.ParquetLogger(gymnasium.make_vec(KUHN, 3), tmp_path) as vector:
        vector.reset(seed=0)
        vector.step(np.zeros(3, int))
        mask = np.array([False, True, False])
        seen, _ = vector.reset(seed=[None, 7, None], options={"reset_mask": mask})
        expected, _ = single.reset(seed=7)
        for _ in range(20):
            np.testing.assert_array_equal(seen[1], expected)
            seen, rewards, _, _, info = vector.step(np.zeros(3, int))
            expected, reward, ended, _, _ = single.step(0)
            assert rewards[1] == reward
            if ended:
                np.testing.assert_array_equal(info["final_obs"][1], expected)
                expected, _ = single.reset()
    data = ppenvs.load_dataset(tmp_path)
    assert data.provenance.cut_short
    assert data.to_arrays(0)["terminals"].sum() == len(data)


def test_gymnasiums_statistics_add_up_whole_episodes():
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec(KUHN, 2, opponent=always(1))
    )
    env.reset(seed=0)
    for _ in range(2):
        *_, info = [env.step(np.zeros(2, int)) for _ in range(3)][-1]
        assert (info["episode"]["r"].tolist(), info["episode"]["l"].tolist()) == ([-1, -1], [3, 3])


def test_a_spectator_sees_the_types_and_the_moves():
    env = ppenvs.parallel_env(race(), render_mode="ansi")
    env.reset(seed=0)
    env.step({"player_0": 1, "player_1": 0})
    assert "player_1: type" in env.render()
    assert "step 0: player_0 stake, player_1 hold, chance" in env.render()
    vector = gymnasium.make_vec(KUHN, 2, opponent=always(1), render_mode="rgb_array")
    vector.reset(seed=0)
    before = vector.render()
    vector.step(np.zeros(2, int))
    assert before[0].shape == vector.render()[0].shape
    assert (before[0] != vector.render()[0]).any()


def test_bad_input_names_its_cause():
    env = ppenvs.parallel_env("kuhn", render_mode="ansi")
    for call in (env.state, env.render, lambda: env.step({})):
        with pytest.raises(ValueError, match="reset"):
            call()
    env.reset()
    with pytest.raises(ValueError, match="integer from 0 to 1"):
        env.step(dict.fromkeys(env.agents, 2))
