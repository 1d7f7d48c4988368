import itertools
import re
import shutil
from fractions import Fraction

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from oracles import random_policy, random_tables

import ppenvs
import pplearn


def test_arrays_are_what_the_environment_showed(tmp_path):
    env = ppenvs.ParquetLogger(
        ppenvs.parallel_env("procurement", contexts=3, types=[3, 5], actions=4), tmp_path
    )
    played = {
        name: []
        for name in (
            "observations",
            "states",
            "actions",
            "next_observations",
            "rewards",
            "terminals",
        )
    }
    for episode, bids in enumerate(np.random.default_rng(0).integers(4, size=(40, 2))):
        observations, actions = env.reset(seed=episode)[0], dict(zip(env.agents, bids, strict=True))
        parts = [observations, env.state(), actions, *env.step(actions)[:3]]
        for column, part in zip(played.values(), parts, strict=True):
            column.append(list(part.values()) if isinstance(part, dict) else part)
    env.close()
    data = ppenvs.load_dataset(tmp_path)
    joint, seat = data.to_arrays(), data.to_arrays(player=1)
    for name, column in played.items():
        np.testing.assert_allclose(joint[name], column, atol=1e-7)
        np.testing.assert_array_equal(
            seat[name], joint[name] if name == "states" else joint[name][:, 1], strict=True
        )
    assert not seat["timeouts"].any()


def sparse_tables():
    prior, reward = random_tables(np.random.default_rng(0), (2, 2, 3, 3, 2))
    prior[0, 1] = 0
    names = [['a "quoted" {bid}', "back\\slash\n", "é"], ["x", "y"]]
    return ppenvs.Game.from_tables(prior / prior.sum(), reward * 1e-5, actions=names)


@pytest.mark.parametrize(
    "game",
    [
        ppenvs.make_game(
            "first_price", types=4, actions=5, contexts=2, correlation=0.4, objective="relative"
        ),
        ppenvs.make_game("all_pay", types=2, actions=3, players=3),
        ppenvs.make_game("multi_issue", types=3, actions=4, issues=3),
        ppenvs.make_game("final_offer", types=1, actions=3),
        sparse_tables(),
    ],
    ids=lambda game: game.name,
)
def test_openspiel_agrees_with_the_efg_file(game, tmp_path):
    pyspiel = pytest.importorskip("pyspiel")
    ppenvs.write_efg(game, tmp_path / "game.efg")
    text = (tmp_path / "game.efg").read_text()
    assert (
        sum(map(Fraction, re.findall(r'" (\d\.\d+)', text.splitlines()[1]))) == 1
    )  # as Gambit demands
    theirs, rng = pyspiel.load_efg_game(text), np.random.default_rng(1)
    policies, table = [random_policy(rng, game, seat) for seat in range(game.players)], {}
    for deal in theirs.new_initial_state().legal_actions():
        state = theirs.new_initial_state().child(deal)
        for policy in policies:
            name = state.information_state_string()
            context, own = map(int, re.search(r"c(\d+) x(\d+)$", name).groups())
            codes = {
                a: int(state.action_to_string(a).partition(":")[0]) for a in state.legal_actions()
            }
            table[name] = [(action, policy[context, own, code]) for action, code in codes.items()]
            state = state.child(state.legal_actions()[0])
    gap = pyspiel.nash_conv(theirs, pyspiel.TabularPolicy(table))
    assert gap == pytest.approx(pplearn.nash_conv(game, policies), rel=1e-9)


def test_exports_past_their_limits_are_refused(tmp_path, duel):
    with pytest.raises(ValueError, match="at most"):
        ppenvs.write_efg(
            ppenvs.make_game("first_price", types=128, actions=128), tmp_path / "game.efg"
        )
    with pytest.raises(ValueError, match="at most"):
        ppenvs.to_minari(ppenvs.generate(duel, episodes=100_001), "large-v0")
    assert not list(tmp_path.iterdir())


def test_minari_reads_one_seat(duel, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    data = ppenvs.generate(duel, episodes=30)
    with pytest.raises(TypeError):
        ppenvs.to_minari(data, "tests/duel-v0", colour="red")
    ppenvs.to_minari(data, "tests/duel-v0", player=1)
    for taken_or_wrong in ("tests/duel-v0", "../duel-v0", "duel"):
        with pytest.raises(ValueError, match="Minari"):
            ppenvs.to_minari(data, taken_or_wrong)
    episodes, rows = list(minari.load_dataset("tests/duel-v0").iterate_episodes()), data.to_pandas()
    _, types, seats = ppenvs.Layout(duel.spec).decode(
        [episode.observations[0] for episode in episodes]
    )
    assert types.tolist() == rows.type_1.tolist() and seats.all()
    assert [(*e.actions, *e.rewards, *e.terminations) for e in episodes] == [
        (row.action_1, row.reward_1, True) for row in rows.itertuples()
    ]


def mean_return(env, policy, episodes):
    """The mean of a policy's returns, and its standard error."""
    rng = np.random.default_rng(0)
    returns = np.zeros(episodes)
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else 0)
        ended = False
        while not ended:
            observation, reward, ended, _, _ = env.step(policy.act(observation, rng))
            returns[episode] += reward
    return returns.mean(), returns.std() / episodes**0.5


@pytest.mark.parametrize("name", ["kuhn", "three bidders", "own tables"])
def test_minari_recovers_the_logged_rivals_with_exact_scores(name, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    rng = np.random.default_rng(0)
    game = {
        "kuhn": ppenvs.make_game("kuhn"),
        "three bidders": ppenvs.make_game("first_price", players=3, types=3, actions=3),
        "own tables": ppenvs.Game.from_tables([[[1.0]]], rng.random((2, 1, 1, 1, 3, 2))),
    }[name]
    choices = [game.decisions(seat) for seat in range(game.players)]
    first, second = ([own.policy(rng.random(own.shape) ** 4) for own in choices] for _ in range(2))
    ppenvs.generate(game, tmp_path / "log", 15, [(1 / 3, first), (2 / 3, second)])
    ppenvs.generate(game, tmp_path / "log", 5, second, append=True)
    ppenvs.to_minari(tmp_path / "log", "tests/mixed-v0", player=1)
    shutil.rmtree(tmp_path / "log")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str((tmp_path / "store").rename(tmp_path / "moved")))

    def value(policy):
        scores = [
            pplearn.evaluate(game, policy, 1, [profile[0], *profile[2:]]).value
            for profile in (first, second)
        ]
        return np.dot([0.25, 0.75], scores)

    own = choices[1]
    pure = itertools.product(np.eye(own.shape[2]), repeat=own.shape[1])
    tables = [own.policy(np.array([rows])) for rows in pure]
    best = max(tables, key=value)
    exported = minari.load_dataset("tests/mixed-v0")
    references = minari.get_normalized_score(exported, np.array([value(None), value(best)]))
    assert references == pytest.approx([0, 1], abs=1e-9)

    env = exported.recover_environment()
    check_env(env.unwrapped, skip_render_check=True)
    assert env.observation_space == exported.observation_space
    assert set(env.reset()[1]) == set(next(exported.iterate_episodes()).infos or {})
    mean, error = mean_return(env, ppenvs.policies.as_policy(game, best, 1), 3000)
    assert mean == pytest.approx(value(best), abs=3 * error)


def test_minari_names_no_environment_for_unknown_rivals(duel, tmp_path, monkeypatch):
    pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    with ppenvs.ParquetLogger(ppenvs.parallel_env(duel), tmp_path / "log") as env:
        env.reset()
        env.step(dict.fromkeys(env.agents, 1))
    unknown = ppenvs.to_minari(tmp_path / "log", "unknown-v0")
    assert unknown.env_spec is None
    assert "a logger sees" in unknown.storage.metadata["description"]

    behavior = [None, lambda observation: 1]
    told = ppenvs.to_minari(tmp_path / "log", "told-v0", behavior=behavior, ref_max_score=2.0)
    uniform = pplearn.evaluate(duel, None, opponents=behavior[1]).value
    scores = [told.storage.metadata[f"ref_{end}_score"] for end in ("min", "max")]
    assert scores == pytest.approx([uniform, 2.0])
    continuous = ppenvs.generate(ppenvs.make_game("first_price", continuous=True), episodes=2)
    assert ppenvs.to_minari(continuous, "continuous-v0").env_spec is None
