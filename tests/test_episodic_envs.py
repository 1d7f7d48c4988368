import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ppenvs
import pplearn
from ppenvs.episodic import EpisodicEnv, Mdp, campaign, mdp_game, negotiation, record
from ppenvs.episodic.recording import rollout

IDS = ["ppenvs/Campaign-v0", "ppenvs/Negotiation-v0"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("schedule", ["stochastic", "steady", "adversarial"])
@pytest.mark.parametrize("name", IDS)
def test_gymnasium_accepts_the_environment(name, schedule):
    check_env(gymnasium.make(name, schedule=schedule).unwrapped)


def test_they_are_not_one_shot_games():
    assert not {"campaign", "negotiation"} & set(ppenvs.game_names())


def test_a_campaign_pays_only_on_winning_and_never_overspends():
    env = gymnasium.make(IDS[0], win_rates=(1, 1))
    env.reset(seed=0)
    bids = [1, 2, 2]  # the second is cut to the 1 that is left, and the third to nothing
    rows = rollout(env, env.unwrapped.mdp, lambda step, state: bids[step])
    assert np.allclose(rows, [(2, 1, 1 / 3, 1), (1, 2, 0.6 / 3, 0), (0, 2, 0, 0)])


def test_the_value_of_haggling_once_matches_a_calculation_by_hand():
    mdp = negotiation(accept=0.4, concede=0.6, walk=0.1)
    # Offer 0.4, and then take the ask.
    policy = np.array([[0, 0, 1, 0, 0], [0, 1, 2, 0, 0], [0, 1, 2, 0, 0]])
    expected = [0.4 * 0.6, 0.6 * 0.9 * (0.6 * 0.6 + 0.4 * 0.3), 0]
    assert mdp.expected_features(policy[None])[0] == pytest.approx(expected)
    env = EpisodicEnv(mdp, [1, 1, 1])
    env.reset(seed=0)
    episodes = [rollout(env, mdp, lambda step, state: policy[step, state]) for _ in range(2000)]
    returns = [sum(row.reward for row in rows) for rows in episodes]
    assert np.mean(returns) == pytest.approx(sum(expected), abs=0.015)
    assert {len(rows) for rows in episodes} == {1, 2}


def test_the_adversarial_schedule_switches_and_a_seed_restarts_it():
    env = gymnasium.make(IDS[0], schedule="adversarial", episodes=1000).unwrapped

    def weights():
        rows = []
        for episode in range(1000):
            env.reset(seed=None if episode else 1)
            rows.append(env.weights)
        return np.array(rows)

    drawn = weights()
    assert drawn[:300].mean(axis=0) == pytest.approx([0.9, 0.1, 0.1], abs=0.06)
    assert drawn[300:].mean(axis=0) == pytest.approx([0.1, 0.9, 0.5], abs=0.06)
    assert (weights() == drawn).all()


def test_an_agent_with_the_environments_seed_does_not_foresee_its_draws():
    """With one stream for both, a bid made on a draw under 0.5 would always win."""
    env = gymnasium.make(IDS[0], win_rates=(0.5,), items=1)
    rng = np.random.default_rng(7)
    wins = []
    for episode in range(600):
        env.reset(seed=None if episode else 7)
        if rng.random() < 0.5:
            _, reward, *_ = env.step(1)
            wins.append(reward > 0)
    assert np.mean(wins) == pytest.approx(0.5, abs=0.1)


def test_a_recorded_log_follows_the_rules():
    log = record(gymnasium.make(IDS[0], win_rates=(0.2, 0.9)), 1500)
    bids = log[log.action == 1]
    assert (bids.next_state < bids.state).mean() == pytest.approx(0.2, abs=0.04)
    assert (log.action <= log.state).all()
    assert log.episode.nunique() == 1500


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: campaign((0.5, 1.5)), "win_rates"),
        (lambda: campaign(budget=10**200), "smaller budget"),
        (lambda: negotiation(prices=(0.5, 0.2)), "rising"),
        (lambda: EpisodicEnv(campaign(), "weekly"), "unknown schedule"),
        (lambda: EpisodicEnv(campaign(), [1, 2]), "3 weights"),
        (lambda: EpisodicEnv(campaign()).step(0), "reset"),
        (lambda: Mdp(np.full((1, 2, 1, 2), 0.5), 1, ends=(1,)), "end state"),
        (lambda: record(gymnasium.make("ppenvs/FirstPrice-v0"), 5), "episodic environment"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def logged(env, folder, episodes):
    with ppenvs.ParquetLogger(env, folder) as logger:
        table = record(logger, episodes)
    return table, ppenvs.load_dataset(folder)


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("schedule", ["stochastic", "adversarial"])
@pytest.mark.parametrize("name", IDS)
def test_the_logger_writes_what_was_played(name, schedule, history, tmp_path):
    table, data = logged(gymnasium.make(name, schedule=schedule, history=history), tmp_path, 50)
    frame = data.to_pandas()[["episode", "step", "state_code", "action_0", "reward_0", "chance"]]
    np.testing.assert_array_equal(frame, table)
    assert (len(data), data.provenance.repeated_rows) == (50, 0)
    assert data.anonymous().to_arrays(0)["terminals"].sum() == 50


def test_a_logs_game_has_the_value_that_the_rules_give(tmp_path):
    """A policy that always offers the middle price, at the steady schedule's mean weights."""
    env = gymnasium.make(IDS[1], schedule="steady")
    _, data = logged(env, tmp_path, 5)
    value = pplearn.evaluate(data.game(), lambda observation: 1).value
    features = env.unwrapped.mdp.expected_features(np.ones((1, 3, 5), int))[0]
    assert value == pytest.approx(features @ [0.1, 0.9, 0.5])


def test_a_log_does_not_name_a_game_whose_weights_are_unknown(tmp_path):
    env = EpisodicEnv(campaign(), lambda episode, rng: [episode, 0, 0])
    _, data = logged(env, tmp_path, 30)
    assert data.to_pandas().reward_0.max() > 1
    assert not data.spec.range_declared
    with pytest.raises(ValueError, match="does not name a game"):
        data.game()


def test_a_copy_of_the_environment_plays_on():
    env = EpisodicEnv(campaign())
    env.reset(seed=0)
    env.step(1)
    twin = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(twin.step(1), env.step(1))
    assert not record(twin, 3).empty


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("name", IDS)
def test_a_solved_policy_earns_the_optimum_on_either_observation(name, history):
    env = gymnasium.make(name, history=history)
    mdp = env.unwrapped.mdp
    values = np.zeros(mdp.states)
    for step, weight in reversed(list(enumerate([1, 0.6, 0.3]))):
        gains = mdp.transitions[step] * (mdp.amounts[step] * weight + values)
        values = gains.sum(axis=-1).max(axis=-1)

    (policy,) = pplearn.solve(env.unwrapped.game).policies
    rng = np.random.default_rng(0)
    total = 0
    for episode in range(600):
        observation, _ = env.reset(seed=None if episode else 0)
        ended = False
        while not ended:
            observation, reward, ended, *_ = env.step(policy.act(observation, rng))
            total += reward
    assert total / 600 == pytest.approx(values[mdp.start], abs=0.025)


def test_a_policy_that_ignores_the_history_is_unchanged_without_it():
    game = mdp_game(negotiation(), [1, 1, 1])
    markov = np.random.default_rng(0).dirichlet(np.ones(3), (3, 5))
    information = game.tree.information[0]
    view = information.view()
    states = np.full(len(view.types), 2)
    for events in view.events.T:
        states = np.where(events < 0, states, events % 5)
    table = markov[information.steps, states][None]
    policy = ppenvs.TreePolicy.of(game.spec, information, table)
    for step, state in zip(information.steps[1:], states[1:], strict=True):
        observation = negotiation().observation(step, state)
        assert policy.action_probabilities(observation) == pytest.approx(markov[step, state])


@pytest.mark.parametrize(
    "pair",
    [
        [ppenvs.episodic.campaign(rates) for rates in [(0, 1), (0.3, 0.6)]],
        [ppenvs.episodic.negotiation(*temper) for temper in [(0, 1, 0), (0.4, 0.6, 0.1)]],
        [ppenvs.episodic.Mdp(np.full((2, 2, 1, 2), odds), [0, 1]) for odds in [(1, 0), (0.5, 0.5)]],
    ],
)
def test_a_learner_is_not_told_which_transitions_have_no_chance(pair):
    games = [ppenvs.episodic.mdp_game(mdp, np.ones(mdp.dimension)) for mdp in pair]
    sure, unsure = (ppenvs.generate(game, episodes=5).anonymous().spec for game in games)
    assert sure.to_json() == unsure.to_json()
    assert games[0].protocol.arguments == games[1].protocol.arguments
