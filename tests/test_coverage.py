from itertools import product

import numpy as np
import pytest
from oracles import random_policy, random_tables

import ppenvs
import pplearn


@pytest.mark.parametrize("k", [3, 5])
def test_proposition_b3(k):
    game = ppenvs.make_game("separation", types=k)
    for safe, prescriptive, full in ((1 / 2, 4 * k, 4 * k**2), (1 / (k**2 + 1), (k**2 + 1) ** 2, (k**2 + 1) ** 2 / k)):
        behavior = np.tile([safe, *[(1 - safe) / k] * k], (1, k, 1))
        found = pplearn.coverage(game, (behavior, behavior))
        assert (found.prescriptive, found.full_information) == pytest.approx((prescriptive, full), rel=1e-6)


def test_the_minimum_is_over_all_equilibria():
    # Every policy is optimal, so the best one copies the behaviour and only the rival's rarest action counts.
    game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), np.zeros((1, 1, 1, 3, 2)))
    found = pplearn.coverage(game, ([[[0.7, 0.2, 0.1]]], [[[0.75, 0.25]]]))
    assert found.prescriptive == pytest.approx(1 / 0.1)


def test_only_unilateral_deviations_need_cover(duel):
    first, second = (np.where(p.table > 1e-5, p.table, 0) for p in pplearn.solve(duel).policies)
    assert pplearn.coverage(duel, [(0.5, (first, None)), (0.5, (None, second))]).prescriptive < 17
    assert pplearn.coverage(duel, (first, None)).prescriptive == np.inf


def test_coefficients_at_a_reference_policy_match_every_deviation():
    rng = np.random.default_rng(0)
    prior, reward = random_tables(rng, (1, 2, 2, 2, 3))
    game, density = ppenvs.Game.from_tables(prior, reward), rng.dirichlet(np.ones(24)).reshape(reward.shape)
    policy = random_policy(rng, game, 0)
    blind = [np.eye(3)[[moves] * 2] for moves in map(list, product(range(3), repeat=2))]
    seeing = [np.eye(3)[np.reshape(moves, (2, 2))] for moves in product(range(3), repeat=4)]
    blind, seeing = (
        [np.einsum("cxy,cxa,xyb->cxyab", prior, policy, d) / density for d in ds] for ds in (blind, seeing)
    )
    found = pplearn.coverage(game, density).at(policy)
    assert found.pointwise == pytest.approx(np.max(blind)) == pytest.approx(np.max(seeing))  # Lemma 3.4
    assert found.integrated == pytest.approx(max(map(np.sum, blind)))
    assert found.integrated_full_information == pytest.approx(max(map(np.sum, seeing)))


def test_theorem_4_1_by_hand(duel):
    found = pplearn.coverage(duel)
    expected = 2 * (4 + 8 * 2**0.5) * np.sqrt(found.prescriptive * 4096 * np.log(4 * 4096 / 0.05) / 1e6)
    assert found.bound(10**6) == pytest.approx(expected)
    assert found.bound(10**6, iterations=100) == pytest.approx(expected + 0.4 * np.log(8) ** 0.5)
    assert found.bound(1000) == np.inf
