"""A dataset says how likely its behaviour was to take each logged action."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import ppenvs
import pplearn

V1 = Path(__file__).parent / "fixtures" / "v1"


def random_profile(game, seed):
    rng = np.random.default_rng(seed)
    choices = [game.decisions(seat) for seat in range(game.players)]
    return [own.policy(rng.random(own.shape) ** 2 + 0.05) for own in choices]


def looked_up(rows, profile):
    """``[rows, seats]``, straight from the tables of a game of one move."""
    columns = [
        table[rows.context, rows[f"type_{seat}"], rows[f"action_{seat}"]]
        for seat, table in enumerate(profile)
    ]
    return np.transpose(columns)


@pytest.mark.parametrize("size", [4, 70])  # a header holds only the smaller tables
def test_each_stage_keeps_its_behaviour_through_every_view(size, tmp_path):
    game = ppenvs.make_game("first_price", types=size, actions=size, contexts=2)
    first, second = random_profile(game, 0), random_profile(game, 1)
    ppenvs.generate(game, tmp_path / "log", 50, first)
    ppenvs.generate(game, tmp_path / "log", 30, second, append=True)
    ppenvs.generate(game, None, 20, seed=9).save(tmp_path / "log", append=True)
    data = ppenvs.load_dataset(tmp_path / "log")
    rows = data.to_pandas()
    stages = [looked_up(rows[:50], first), looked_up(rows[50:80], second)]
    expected = np.concatenate([*stages, np.full((20, 2), 1 / size)])

    ppenvs.generate(game, tmp_path / "copy", 5)
    data.head(100).save(tmp_path / "copy", overwrite=True)
    copy = ppenvs.load_dataset(tmp_path / "copy")
    for view in (data, copy, copy.anonymous().anonymous(), pickle.loads(pickle.dumps(data))):
        assert view.behavior_probabilities() == pytest.approx(expected)
        assert view.take([3, 60, 99]).behavior_probabilities(1) == pytest.approx(
            expected[[3, 60, 99], 1]
        )
    assert [weight for weight, _ in copy.behavior()] == pytest.approx([0.5, 0.3, 0.2])


def test_the_seats_of_a_mixture_are_not_independent():
    game = ppenvs.make_game("all_pay", players=3, types=3, actions=4)
    first, second = random_profile(game, 0), random_profile(game, 1)
    data = ppenvs.generate(game, None, 200, [(0.3, first), (0.7, second)])
    one, other = (looked_up(data.to_pandas(), profile) for profile in (first, second))
    assert data.behavior_probabilities() == pytest.approx(0.3 * one + 0.7 * other)
    rivals = 0.3 * one[:, 1:].prod(axis=1) + 0.7 * other[:, 1:].prod(axis=1)
    assert data.behavior_probabilities([1, 2]) == pytest.approx(rivals)


def test_importance_weights_recover_a_value_from_a_mixture_of_several_moves(tmp_path):
    game = ppenvs.make_game("kuhn")
    mixture = [(0.4, random_profile(game, 0)), (0.6, random_profile(game, 1))]
    ppenvs.generate(game, tmp_path, 100_000, mixture)
    data = ppenvs.load_dataset(tmp_path)
    rows = data.to_pandas()
    target = [ppenvs.policies.as_policy(game, None, seat) for seat in (0, 1)]
    rows["ratio"] = data.behavior_probabilities(0, target) * data.behavior_probabilities(1)
    rows["ratio"] /= data.anonymous().behavior_probabilities([0, 1])
    episodes = rows.groupby("episode").agg({"ratio": "prod", "reward_0": "sum"})
    weighted = episodes.ratio * episodes.reward_0
    truth = sum(
        weight * pplearn.evaluate(game, None, opponents=profile[1]).value
        for weight, profile in mixture
    )
    assert weighted.mean() == pytest.approx(truth, abs=3 * weighted.sem())

    few = data.head(300)
    by_episode = few.to_pandas().episode

    def of_episodes(probabilities):
        return np.exp(np.bincount(by_episode, np.log(probabilities)))

    parts = [w * of_episodes(few.behavior_probabilities(0, profile)) for w, profile in mixture]
    assert of_episodes(few.behavior_probabilities(0)) == pytest.approx(sum(parts))


def test_uniform_play_of_several_moves_is_one_over_the_legal_actions():
    data = ppenvs.generate("bargaining", episodes=100)
    legal = data.to_arrays()["action_masks"].sum(axis=2)
    assert data.behavior_probabilities() == pytest.approx(1 / legal)


def test_the_catalogue_and_released_logs_know_theirs():
    data = ppenvs.load_dataset("first_price/relative-8x8-mixed-v0")
    rows = data.to_pandas().assign(chance=data.behavior_probabilities(0))
    cells = rows.groupby(["type_0", "action_0"]).chance.agg(["first", "size"])
    shares = cells["size"] / cells["size"].groupby("type_0").transform("sum")
    assert cells["first"].to_numpy() == pytest.approx(shares.to_numpy(), abs=0.006)
    released = ppenvs.load_dataset(V1 / "generated")
    assert released.behavior_probabilities().shape == (len(released), 2)


def test_a_learner_gets_the_probabilities_and_not_the_policies(duel, tmp_path):
    data = ppenvs.generate(duel, None, 100, random_profile(duel, 0))

    def learner(rows, player, seed):
        assert rows.behavior_probabilities(player) == pytest.approx(data.behavior_probabilities(0))
        with pytest.raises(ValueError, match="hide their behaviour"):
            rows.behavior()
        for copy in (pickle.loads(pickle.dumps(rows)), rows.save(tmp_path)):
            with pytest.raises(ValueError, match="not known"):
                copy.behavior_probabilities()
        return duel.decisions(player).uniform()

    pplearn.fit(data, learner)


def test_an_unknown_behaviour_is_an_error_that_names_the_episodes(duel, tmp_path):
    ppenvs.generate(duel, tmp_path, 10)
    with ppenvs.ParquetLogger(ppenvs.parallel_env(duel), tmp_path, append=True) as env:
        for _ in range(3):
            env.reset()
            env.step(dict.fromkeys(env.agents, 1))
    with pytest.raises(ValueError, match=r"episodes 10 to 12 .* a logger"):
        ppenvs.load_dataset(tmp_path).behavior_probabilities()
    with pytest.raises(ValueError, match="imported"):
        ppenvs.load_dataset(V1 / "imported").behavior_probabilities()

    def timid(observation):
        return [0.75, 0.25]

    played = ppenvs.generate("kuhn", None, 50, [timid, timid])
    with pytest.raises(ValueError, match=r"by a function.* behavior="):
        played.behavior_probabilities()
    assert set(played.behavior_probabilities(0, [timid, timid])) == {0.25, 0.75, 1}
