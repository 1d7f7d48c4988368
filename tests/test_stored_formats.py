"""Stored files, which every later release must open. Never change a file in tests/fixtures."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from ppenvs.episodic import campaign, mdp_game
from ppenvs.policies.files import KINDS

FIXTURES = Path(__file__).parent / "fixtures"
V1, V2 = FIXTURES / "v1", FIXTURES / "v2"


@pytest.mark.parametrize(
    ("name", "rows"), [("generated", 40), ("tables", 10), ("imported", 20), ("features", 60)]
)
def test_a_dataset_opens_whole(name, rows):
    data = ppenvs.load_dataset(V1 / name)
    assert len(data) == data.counts().rows == rows
    pd.testing.assert_frame_equal(data.to_pandas(), pd.read_parquet(V1 / name))


@pytest.mark.parametrize("name", ["generated", "tables", "features"])
def test_a_dataset_still_has_the_game_that_paid_its_rewards(name):
    data = ppenvs.load_dataset(V1 / name)
    frame, game = data.to_pandas(), data.game()
    expected = game.mean_rewards(list(frame.iloc[:, :5].to_numpy().T))[0]
    np.testing.assert_allclose(frame.reward_0, expected, atol=game.noise + 1e-12)


def test_an_import_keeps_its_bins_and_rules():
    data = ppenvs.load_dataset(V1 / "imported")
    assert data.context_values.tolist() == ["north", "south"]
    assert len(data.spec.types[0].edges) == 5
    assert (
        pplearn.fit(data, "best_response").policy.probabilities("north", 20) @ data.action_values[0]
        < 20
    )


@pytest.mark.parametrize(
    ("kind", "observation", "saved"),
    [
        ("table", (1.0, 0.5), [0.2, 0.2, 0.6]),
        ("uniform", (None, 0.5), [0.25] * 4),
        ("capped", ("south", 12), [0, 0, 1, 0]),
        ("network", ([0.3, 0.6, 0.9], 1), [0.14219087, 0.74665819, 0.11115094]),
    ],
)
def test_a_policy_answers_as_it_did_when_saved(kind, observation, saved):
    np.testing.assert_allclose(
        ppenvs.load_policy(V1 / f"{kind}.policy").probabilities(*observation), saved, atol=1e-6
    )


def test_every_kind_of_policy_has_a_fixture():
    kinds = {ppenvs.load_policy(path).kind for path in FIXTURES.glob("*/*.policy")}
    assert kinds == set(KINDS)


def test_a_truthful_policy_bids_the_nearest_whole_number():
    policy = ppenvs.load_policy(V2 / "truthful.policy")
    assert policy.probabilities(type=37.2) @ policy.action_values == 37


def test_uniform_play_of_kuhn_poker_has_its_known_value():
    policy = ppenvs.load_policy(V2 / "staged_uniform.policy")
    assert pplearn.evaluate("kuhn", policy, opponents="uniform").value == pytest.approx(1 / 8)


def test_an_online_learners_lottery_earns_what_it_did_when_saved():
    policy = ppenvs.load_policy(V2 / "markov_mixture.policy")
    game = mdp_game(campaign((0.4, 0.6)), (1, 0.6, 0.3))
    assert pplearn.evaluate(game, policy).value == pytest.approx(0.2541380192916)
