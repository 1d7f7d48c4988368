"""Zero-sum games with closed-form answers. On a grid, mean bids lie within about a step of the
formula.
"""

from itertools import permutations

import numpy as np
import pytest
from oracles import following, mean_actions

import ppenvs
import pplearn


@pytest.mark.parametrize(
    ("name", "arguments", "formula"),
    [
        ("first_price", {}, lambda v: 2 * v / 3),
        ("second_price", {}, lambda v: (2 * v + 1) / 3),
        ("all_pay", {}, lambda v: v**2),
        ("procurement", {}, lambda c: (1 + 2 * c) / 3),
        ("common_value", {"model": "wallet"}, lambda t: 4 * t / 3),
        ("common_value", {"model": "wallet", "payment": "second"}, lambda t: (4 * t + 2) / 3),
    ],
)
def test_spiteful_bidding(name, arguments, formula):
    game = ppenvs.make_game(name, types=21, actions=21, objective="relative", **arguments)
    solution = pplearn.solve(game, tolerance=1e-9)
    error = np.abs(mean_actions(game, solution.policies[0]) - formula(game.type_values[0]))
    assert solution.value == pytest.approx(0, abs=1e-9)
    assert error.mean() < game.action_values[0][1]


@pytest.mark.parametrize(
    ("formula", "expected"), [(lambda v: v / 2, 1 / 24), (lambda v: v, 1 / 12)]
)
def test_exploitability_of_textbook_bids(formula, expected):
    game = ppenvs.make_game("first_price", types=201, actions=201, objective="relative")
    assert pplearn.evaluate(game, following(game, formula)).exploitability == pytest.approx(
        expected, abs=2e-3
    )


@pytest.mark.parametrize("name", ["first_price", "procurement", "final_offer", "multi_issue"])
def test_minimax_play_depends_on_the_type_and_the_context(name):
    game = ppenvs.make_game(name, types=8, actions=12, contexts=2, objective="relative")
    means = pplearn.solve(game).policies[0].table @ game.action_values[0]
    assert (means[:, -1] - means[:, 0] > 0.15).all()
    assert np.abs(means[0] - means[1]).max() > 0.05


def test_kuhn_poker():
    prior, reward = np.zeros((1, 3, 3)), np.zeros((1, 3, 3, 3, 4))
    for x, y in permutations(range(3), 2):
        prior[0, x, y], showdown = 1 / 6, np.sign(x - y)
        for plan, (calls, bets) in enumerate(
            np.ndindex(2, 2)
        ):  # player 0: bet, check-call, check-fold
            checked = [2 * showdown, -1] if bets else [showdown, showdown]
            reward[0, x, y, :, plan] = [2 * showdown if calls else 1, *checked]
    assert pplearn.solve(ppenvs.Game.from_tables(prior, reward)).value == pytest.approx(
        -1 / 18, abs=1e-8
    )


def test_von_neumann_poker():
    def payoff(context, hands, moves):
        showdown = np.sign(hands[0] - hands[1])
        return np.where(moves[0] == 1, np.where(moves[1] == 1, 3 * showdown, 1), showdown)

    game = ppenvs.Game.from_function(payoff, types=[np.arange(90)] * 2, actions=[[0, 1]] * 2)
    assert pplearn.solve(game).value == pytest.approx(2 / (3 * 6), abs=1e-3)


@pytest.mark.parametrize("p", [0.2, 0.5, 0.9])
def test_informed_row_player(p):
    reward = np.array([np.diag([1, 0]), np.diag([0, 1])]).reshape(1, 2, 1, 2, 2)
    game = ppenvs.Game.from_tables(np.reshape([p, 1 - p], (1, 2, 1)), reward)
    assert pplearn.solve(game).value == pytest.approx(min(p, 1 - p), abs=1e-9)


def test_the_separation_game_plays_safe():
    np.testing.assert_allclose(pplearn.solve("separation").policies[1].table[..., 0], 1, atol=1e-7)
