from itertools import product
from math import comb, prod

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from ppenvs.data.counts import Counts
from ppenvs.data.dataset import Dataset
from pplearn.guarantees.bounds.evidence import RewardEvidence
from pplearn.guarantees.gaps import find_gaps


def imported(frame, **options):
    return ppenvs.import_log(
        frame, actions=["action_0", "action_1"], types=[], reward="reward_0", **options
    )


@pytest.mark.parametrize("chances", [(0.5, 0.1, 0.4), (0.02, 0.0, 0.98), (0.9, 0.1, 0.0)])
def test_the_exponential_moment_is_at_most_one(chances):
    """The proof's key step, by enumerating every log of four rows and two actions."""
    rewards, rate, centre, rows = np.array([0.0, 0.3, 1.0]), 0.3, 0.5, 4
    example = pd.DataFrame({"action_0": [0, 1], "action_1": 0, "reward_0": 0.5})
    spec = imported(example, reward_range=(0, 1)).spec
    truth, moment = np.dot(chances, rewards), 0.0
    for played in range(rows + 1):
        chance = comb(rows, played) * 0.7**played * 0.3 ** (rows - played)
        visits = np.array([played, rows - played])
        actions = np.flatnonzero(visits)
        zeros = np.zeros_like(actions)
        codes = (zeros, zeros, zeros, actions, zeros)
        for drawn in product(range(3), repeat=played):
            paid = rewards[list(drawn)]
            sums, squares = np.array([[[paid.sum(), 0]], [[paid @ paid, 0]]])[..., actions]
            counts = Counts(spec, codes, visits[actions], sums, squares)
            floor, gains = RewardEvidence(counts, 0, 0.05).gains(rate, centre)
            bound = floor + (gains[0] if played else 0)
            likelihood = chance * prod(chances[outcome] for outcome in drawn)
            moment += likelihood * np.exp(rate * rows * (bound - truth))
    assert 0.3 < moment <= 1


def test_it_fails_no_more_often_than_delta():
    """Rewards of ±1, rare actions that look good by luck, and a learner that chases them."""
    failures, informative = 0, 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        means = rng.uniform(-1, 1, (1, 1, 1, 5, 2))
        means = np.interp(means, (means.min(), means.max()), (-0.125, 0.125))
        game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), means, noise=0.875)
        behavior = [[[0.6, 0.1, 0.1, 0.1, 0.1]]], None
        data = ppenvs.generate(game, episodes=3000, behavior=behavior, seed=seed)
        assert data.reward_range == (-1, 1)
        rows = data.to_arrow()
        usual = means[0, 0, 0][rows["action_0"], rows["action_1"]]
        flips = np.where(rng.uniform(-1, 1, len(rows)) < usual, 1.0, -1.0)
        for name, paid in (("reward_0", flips), ("reward_1", -flips)):
            column = rows.schema.get_field_index(name)
            rows = rows.set_column(column, name, [paid]).cast(rows.schema)
        flipped = Dataset(data.header, [rows], provenance=data.provenance)
        result = pplearn.fit(flipped, "plug_in", player=seed % 2, delta=0.2)
        truth, certificate = pplearn.evaluate(game, result.policy), result.certificate
        informative += not certificate.trivial
        too_high = certificate.value_at_least > truth.worst_case_value
        failures += too_high or certificate.exploitability_at_most < truth.exploitability
    assert informative > 190
    assert failures <= 0.2 * 200


def test_a_disaster_in_a_cell_never_logged_is_allowed_for(duel):
    reward = duel.reward_table()
    # The rival's top bid ruins us, though the rest of the game says that it ruins the rival.
    reward[..., 7] = -1
    game = ppenvs.Game.from_tables(duel.prior, reward)
    rival = np.tile([1 / 7] * 7 + [0], (1, 8, 1))
    result = pplearn.fit(ppenvs.generate(game, episodes=100_000, behavior=(None, rival)))
    assert result.certificate.trivial
    assert (result.certificate.value_at_least, result.certificate.exploitability_at_most) == (
        -1,
        np.ptp(reward),
    )
    assert "nothing" in str(result.certificate)
    gaps = find_gaps(result.task, result.policy)
    assert gaps.unobserved_count == 8
    assert {row["rival_action"] for row in gaps.unobserved + gaps.costly} == {7}


@pytest.mark.parametrize(
    ("noise", "rows", "most"), [(0, 10**6, 0.02), (0, 10**5, 0.1), (0.5, 10**6, 0.06)]
)
def test_it_is_tight_on_the_duel(noise, rows, most):
    game = ppenvs.make_game("first_price", types=8, actions=8, objective="relative", noise=noise)
    result = pplearn.fit(ppenvs.generate(game, episodes=rows))
    truth = pplearn.evaluate(game, result.policy)
    assert truth.exploitability <= result.certificate.exploitability_at_most <= most
    assert result.certificate.value_at_least <= truth.worst_case_value


def test_the_second_seat_of_a_constant_sum_game():
    reward = 10 + np.random.default_rng(0).random((2, 2, 3, 3, 2))
    game = ppenvs.Game.from_tables(np.full((2, 2, 3), 1 / 12), [reward, 4 - reward])
    result = pplearn.fit(ppenvs.generate(game, episodes=200_000), "ppa_exact", player=1)
    assert (
        0
        < pplearn.evaluate(game, result.policy).worst_case_value - result.certificate.value_at_least
        < 0.02
    )


def test_a_range_inferred_from_the_log_certifies_nothing(duel):
    certificate = pplearn.fit(
        imported(ppenvs.generate(duel, episodes=50_000).to_pandas()), "plug_in"
    ).certificate
    assert (certificate.value_at_least, certificate.exploitability_at_most) == (-np.inf, np.inf)
    assert "reward_range" in certificate.assumptions


def test_rewards_far_from_zero_keep_their_noise():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"action_0": 0, "action_1": rng.integers(2, size=500), "reward_0": rng.choice([-1, 1], 500)}
    )
    near, far = (
        pplearn.fit(
            imported(frame + np.array([0, 0, offset]), reward_range=(offset - 1, offset + 1)),
            "cloning",
        )
        for offset in (0, 1e8)
    )
    assert far.certificate.value_at_least - 1e8 <= near.certificate.value_at_least + 1e-6
