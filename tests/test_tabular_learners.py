"""The paper's algorithms, against a dense transcription of its pseudocode."""

import numpy as np
import pytest
from oracles import lp_value, random_policy, random_tables, worst_case

import ppenvs
import pplearn


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    prior, reward = random_tables(rng, (2, 3, 2, 3, 4))
    game = ppenvs.Game.from_tables(prior, 5 + 3 * reward, noise=0.5)
    return ppenvs.generate(
        game, episodes=60_000, behavior=[random_policy(rng, game, seat) for seat in (0, 1)]
    )


def papers_game(data, player, bonus=True, delta=0.05):
    """Equations 4 to 6, with ``player`` as the paper's Player 1."""
    frame, (low, high) = data.to_pandas(), data.spec.reward_ranges[player]
    names = [
        "context",
        *(f"{kind}_{seat}" for kind in ("type", "action") for seat in (player, 1 - player)),
    ]
    cells = tuple(frame[name] for name in names)
    visits, total = np.zeros((2, *(frame[names].max() + 1)))
    np.add.at(visits, cells, 1)
    np.add.at(total, cells, 2 * (frame[f"reward_{player}"] - low) / (high - low) - 1)
    beta = np.sqrt(2 * np.log(4 * visits.size / delta) / np.maximum(visits, 1))
    return visits.sum(axis=(3, 4)) / len(frame), np.maximum(
        total / np.maximum(visits, 1) - bonus * beta, -1
    )


@pytest.mark.parametrize("player", [0, 1])
@pytest.mark.parametrize(("method", "bonus"), [("ppa_exact", True), ("plug_in", False)])
def test_algorithm_1(data, method, bonus, player):
    belief, reward = papers_game(data, player, bonus)
    policy = pplearn.fit(data, method, player).policy
    assert worst_case(belief, reward, policy.table) == pytest.approx(
        lp_value(belief, reward), abs=1e-8
    )


@pytest.mark.parametrize("player", [0, 1])
def test_algorithm_2(data, player):
    (belief, reward), iterations = papers_game(data, player), 200
    eta = np.sqrt(np.log(4) / iterations)
    ours, theirs = (
        np.full((2, reward.shape[1 + i], reward.shape[3 + i]), 1 / reward.shape[3 + i])
        for i in (0, 1)
    )
    average = 0
    for _ in range(iterations):
        average = average + ours / iterations
        q1 = np.einsum(
            "cxy,cyb,cxyab->cxa", belief / belief.sum(axis=2, keepdims=True), theirs, reward
        )
        q2 = np.einsum(
            "cxy,cxa,cxyab->cyb", belief / belief.sum(axis=1, keepdims=True), ours, reward
        )
        ours, theirs = ours * np.exp(eta * q1), theirs * np.exp(-eta * q2)
        ours, theirs = (policy / policy.sum(axis=2, keepdims=True) for policy in (ours, theirs))
    result = pplearn.fit(data, "ppa_learning", player, iterations=iterations)
    np.testing.assert_allclose(result.policy.table, average, atol=1e-10)
    shortfall = lp_value(belief, reward) - worst_case(belief, reward, result.policy.table)
    assert shortfall <= result.details["gap"] <= 4 * np.sqrt(np.log(4) / iterations)  # Theorem A.1


def test_cloning_recovers_the_behaviour(duel):
    behavior = [random_policy(np.random.default_rng(seat), duel, seat) for seat in (0, 1)]
    data = ppenvs.generate(duel, episodes=200_000, behavior=behavior)
    np.testing.assert_allclose(
        pplearn.fit(data, "cloning", player=1).policy.table, behavior[1], atol=0.015
    )


@pytest.mark.parametrize("method", ["ppa_exact", "ppa_learning", "plug_in"])
def test_minimax_learners_refuse_general_sum_logs(method):
    with pytest.raises(ValueError, match="relative"):
        pplearn.fit(ppenvs.generate("first_price", episodes=10), method)


def test_a_users_learner_cannot_see_the_game(data):
    def peek(data, player, seed):
        return data.game()

    with pytest.raises(ValueError, match="does not name a game"):
        pplearn.fit(data, peek)
