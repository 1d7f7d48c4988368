from itertools import product

import numpy as np
import pytest
from oracles import random_policy, random_tables

import ppenvs
import pplearn


@pytest.mark.parametrize("k", [3, 5])
def test_proposition_b3(k):
    game = ppenvs.make_game("separation", types=k)
    for safe, prescriptive, full in (
        (1 / 2, 4 * k, 4 * k**2),
        (1 / (k**2 + 1), (k**2 + 1) ** 2, (k**2 + 1) ** 2 / k),
    ):
        behavior = np.tile([safe, *[(1 - safe) / k] * k], (1, k, 1))
        found = pplearn.coverage(game, (behavior, behavior))
        assert (found.prescriptive, found.full_information) == pytest.approx(
            (prescriptive, full), rel=1e-6
        )


def test_the_minimum_is_over_all_equilibria():
    # Every policy is optimal, so the best one copies the behaviour.
    # Only the rival's rarest action then counts.
    game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), np.zeros((1, 1, 1, 3, 2)))
    found = pplearn.coverage(game, ([[[0.7, 0.2, 0.1]]], [[[0.75, 0.25]]]))
    assert found.prescriptive == pytest.approx(1 / 0.1)


def test_only_unilateral_deviations_need_cover(duel):
    first, second = pplearn.solve(duel).policies
    found = pplearn.coverage(duel, [(0.5, (first, None)), (0.5, (None, second))])
    assert (found.prescriptive, found.full_information) == (pytest.approx(16), np.inf)
    assert pplearn.coverage(duel, (first, None)).prescriptive == np.inf


def test_coefficients_at_a_reference_policy_match_every_deviation():
    rng = np.random.default_rng(0)
    prior, reward = random_tables(rng, (1, 2, 2, 2, 3))
    game, density = (
        ppenvs.Game.from_tables(prior, reward),
        rng.dirichlet(np.ones(24)).reshape(reward.shape),
    )
    policy = random_policy(rng, game, 0)
    blind = [np.eye(3)[[moves] * 2] for moves in map(list, product(range(3), repeat=2))]
    seeing = [np.eye(3)[np.reshape(moves, (2, 2))] for moves in product(range(3), repeat=4)]
    blind, seeing = (
        [np.einsum("cxy,cxa,xyb->cxyab", prior, policy, d) / density for d in ds]
        for ds in (blind, seeing)
    )
    found = pplearn.coverage(game, density).at(policy)
    assert (
        found.pointwise == pytest.approx(np.max(blind)) == pytest.approx(np.max(seeing))
    )  # Lemma 3.4
    assert found.integrated == pytest.approx(max(map(np.sum, blind)))
    assert found.integrated_full_information == pytest.approx(max(map(np.sum, seeing)))


@pytest.mark.parametrize("player", [0, 1])
def test_a_log_is_a_density_and_a_reference_policy_may_see_both_types(player):
    rng = np.random.default_rng(0)
    game = ppenvs.make_game("first_price", types=(2, 3), actions=2, objective="relative")
    log = ppenvs.generate(game, episodes=5e3)
    counts = log.counts()
    density = np.zeros(game.spec.shape)
    density[counts.codes] = counts.visits / 5000
    assert density.all()
    seeing = rng.dirichlet([1, 1], size=(1, 2, 3))
    target = np.expand_dims(game.prior[..., None] * seeing, 4 - player)
    found = pplearn.coverage(game, log).at(seeing, player)
    assert found.pointwise == pytest.approx((target / density).max())


def test_a_behavior_by_name(duel):
    solved = pplearn.coverage(duel, pplearn.solve(duel).policies)
    np.testing.assert_allclose(pplearn.coverage(duel, "equilibrium").density, solved.density)
    np.testing.assert_allclose(pplearn.coverage(duel, "uniform").density, 1 / duel.spec.cells)
    with pytest.raises(ValueError, match="equilibrium"):
        pplearn.coverage(duel, "expert")


def test_theorem_4_1_by_hand(duel):
    found = pplearn.coverage(duel)
    expected = (
        2 * (4 + 8 * 2**0.5) * np.sqrt(found.prescriptive * 4096 * np.log(4 * 4096 / 0.05) / 1e6)
    )
    assert found.bound(10**6) == pytest.approx(expected)
    assert found.bound(10**6, iterations=100) == pytest.approx(expected + 0.4 * np.log(8) ** 0.5)
    assert found.bound(1000) == np.inf


def test_a_behaviour_whose_chances_span_many_orders():
    # Rock, paper, scissors: the only equilibrium is uniform, so the rarest cell decides.
    game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), [[[[[0, -1, 1], [1, 0, -1], [-1, 1, 0]]]]])
    for rare in (1e-3, 1e-12, 1e-40):
        mu = [[[rare, 1e-3, 1 - 1e-3 - rare]]]
        assert pplearn.coverage(game, (mu, mu)).prescriptive == pytest.approx(
            1 / (3 * rare**2), rel=1e-5
        )


def test_the_dearest_context_decides(monkeypatch):
    monkeypatch.setattr("pplearn.evaluation.best_covered.BATCH_ENTRIES", 1)
    rng = np.random.default_rng(0)
    reward = rng.integers(-1, 2, (12, 2, 2, 3, 3))  # ties, so many equilibria
    prior, behavior = np.full((12, 2, 2), 1 / 48), rng.dirichlet(np.ones(3), (2, 12, 2))
    prior[0] = [[1 / 12, 0], [0, 0]]
    whole = pplearn.coverage(ppenvs.Game.from_tables(prior, 1e6 * reward), behavior)
    parts = [
        pplearn.coverage(
            ppenvs.Game.from_tables(12 * prior[[c]], 1e-6 * reward[[c]]), behavior[:, [c]]
        )
        for c in range(12)
    ]
    for name in ("prescriptive", "full_information"):
        assert getattr(whole, name) == pytest.approx(
            max(getattr(part, name) for part in parts), rel=1e-5
        )


@pytest.mark.parametrize("family", ["unique", "ties", "repeated action", "impossible type"])
def test_the_shortcut_for_large_contexts_agrees_with_the_program(family, monkeypatch):
    rng = np.random.default_rng(0)
    prior, reward = random_tables(rng, (3, 3, 4, 5, 4))
    if family == "ties":
        prior, reward = np.full_like(prior, 1 / prior.size), reward.round()
    if family == "repeated action":
        reward[:, :, :, 3:] = reward[:, :, :, :2]
    if family == "impossible type":
        prior[:, 0] = 0
    game = ppenvs.Game.from_tables(prior / prior.sum(), reward)
    behavior = [random_policy(rng, game, seat) for seat in (0, 1)]
    by_program = pplearn.coverage(game, behavior).prescriptive

    monkeypatch.setattr("pplearn.evaluation.best_covered.BATCH_ENTRIES", 1)
    monkeypatch.setattr("pplearn.evaluation.best_covered.LARGE_CELLS", 1)
    if family == "unique":
        monkeypatch.delattr("pplearn.evaluation.best_covered.linprog")
    assert pplearn.coverage(game, behavior).prescriptive == pytest.approx(by_program, rel=1e-4)
