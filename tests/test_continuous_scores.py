"""Scores and equilibria with continuous bids, against closed forms and brute force."""

from pathlib import Path

import numpy as np
import pytest

import ppenvs
import pplearn

FIXTURES = Path(__file__).parent / "fixtures" / "v2"
UNEQUAL = [(0, 1), (0, 2)]


def continuous(name="first_price", **arguments):
    return ppenvs.make_game(name, continuous=True, **arguments)


def half(observation):
    return observation[..., 0] / 2


def brute_force(game, seat, functions, cells=600, tried=600):
    """A seat's value and best-response value against one rival, from the game's own rewards."""
    middles = (np.arange(cells) + 0.5) / cells
    types = [each.quantile(middles) for each in game.state_prior.seats]
    bids = [function(own[:, None]).ravel() for function, own in zip(functions, types, strict=True)]

    def mean_reward(own_type, own_bids):
        pairs = [(own_type, types[1 - seat]), (own_bids[:, None], bids[1 - seat])]
        codes = [part for pair in pairs for part in (pair[::-1] if seat else pair)]
        return game.mean_rewards([0, *codes])[seat].mean(axis=1)

    options = np.append(np.linspace(0, game.spec.highest_bid, tried), game.spec.limit)
    at_zero = mean_reward(0.0, options)
    slopes = mean_reward(1.0, options) - at_zero
    best = (at_zero + types[seat][:, None] * slopes).max(axis=1)
    return mean_reward(types[seat][:, None], bids[seat]).mean(), best.mean()


@pytest.mark.parametrize(
    ("name", "arguments", "rival", "best"),
    [
        ("first_price", {}, half, 1 / 6),
        ("first_price", {}, lambda o: o[..., 0], 1 / 12),
        ("first_price", {}, lambda o: 1 - o[..., 0], 1 / 12),
        ("first_price", {}, None, 1 / 12),
        ("first_price", {}, lambda o: 0.4, 0.6**2 / 2),
        ("first_price", {"players": 4}, lambda o: 0.75 * o[..., 0], 1 / 20),
        ("second_price", {"reserve": 0.5}, lambda o: o[..., 0], 1 / 12),
        ("all_pay", {}, lambda o: o[..., 0] ** 2 / 2, 1 / 6),
        ("procurement", {"players": 3}, lambda o: o[..., 0] + (1 - o[..., 0]) / 3, 1 / 12),
    ],
)
def test_the_bracket_holds_the_closed_form(name, arguments, rival, best):
    game = continuous(name, **arguments)
    rivals = [rival] * (game.players - 1)
    scores = pplearn.evaluate(game, half, opponents=rivals)
    low, high = scores.best_response_bounds
    assert low <= best <= high
    assert scores.precision == high - low <= 1e-4
    assert scores.best_response_value == pytest.approx(best, abs=1e-7)
    assert scores.exact

    response = pplearn.best_response(game, rivals)
    assert pplearn.evaluate(game, response, opponents=rivals).value == pytest.approx(best, abs=4e-5)


def test_a_rival_whose_bids_zigzag_is_bracketed_as_tightly():
    def zigzag(observation):
        return np.abs(observation[..., 0] * 37 % 2 - 1)  # uniform on [0, 1]

    low, high = pplearn.evaluate(continuous(), None, opponents=zigzag).best_response_bounds
    assert low <= 1 / 12 <= high <= low + 1e-4


@pytest.mark.parametrize("name", ["first_price", "second_price", "all_pay", "procurement"])
@pytest.mark.parametrize("seat", [0, 1])
def test_scores_agree_with_brute_force(name, seat):
    limit = {"budget": 0.9} if name == "procurement" else {"reserve": 0.2}
    game = continuous(name, strength=[1, -1], support=[(0, 1), (0.1, 1.2)], **limit)
    functions = [
        lambda o: 0.4 + 0.3 * np.sin(7 * o[..., 0]),
        lambda o: np.minimum(0.8 * o[..., 0], 0.65),
    ]
    scores = pplearn.evaluate(game, functions[seat], seat, functions[1 - seat])
    value, best = brute_force(game, seat, functions)
    assert scores.value == pytest.approx(value, abs=5e-4)
    assert scores.best_response_value == pytest.approx(best, abs=2e-3)


def test_ties_are_split_among_all_who_tie():
    scores = pplearn.evaluate(continuous(players=5), lambda o: 0.25, opponents="self")
    assert scores.value == pytest.approx((0.5 - 0.25) / 5, abs=1e-7)
    assert scores.revenue == pytest.approx(0.25)
    assert scores.efficiency == pytest.approx(0.5 / (5 / 6))


def test_a_random_function_is_sampled_and_says_so():
    rng = np.random.default_rng(0)

    def predict(observation):  # as Stable-Baselines3 answers
        return rng.random((*observation.shape[:-1], 1)), None

    scores = pplearn.evaluate(continuous(), predict, opponents="self")
    low, high = scores.best_response_bounds
    assert not scores.exact
    assert low < 1 / 12 < high < low + 5e-3
    assert abs(scores.value + 1 / 12) < 4 * scores.standard_error < 4e-3
    assert pplearn.evaluate(continuous(), predict, opponents=half).precision < 1e-4


def test_one_draw_for_a_whole_batch_is_not_taken_for_many():
    rng = np.random.default_rng(0)
    data = ppenvs.generate(continuous(), None, 600, [lambda o: o[..., 0] * rng.random(), None])
    rows = data.to_pandas()
    assert (rows.action_0 / rows.type_0).std() > 0.25


@pytest.fixture(scope="module")
def unequal():
    game = continuous(support=UNEQUAL)
    solution = pplearn.solve(game)
    assert solution.gap <= 1e-4
    return game, solution.policies


@pytest.mark.parametrize(("seat", "own", "other"), [(0, 1, 2), (1, 2, 1)])
def test_unequal_supports_have_their_closed_form(unequal, seat, own, other):
    v = np.linspace(0.01, own, 50)
    bids = v / (1 + np.sqrt(1 - (own**-2 - other**-2) * v**2))
    assert unequal[1][seat].bid(v) == pytest.approx(bids, abs=2e-4)


@pytest.mark.parametrize(
    ("name", "arguments", "seat", "formula"),
    [
        ("first_price", {"players": 3}, 0, lambda v: 2 * v / 3),
        ("first_price", {"reserve": 0.05}, 1, lambda v: v / 2 + 0.05**2 / (2 * v)),
        ("first_price", {"players": 24}, 0, lambda v: 23 * v / 24),
        ("second_price", {"strength": [1, 0]}, 0, lambda v: v),
        ("all_pay", {"players": 3}, 0, lambda v: 2 * v**3 / 3),
        ("all_pay", {"reserve": 0.25}, 0, lambda v: (v > 0.5) * (v**2 + 0.25) / 2),
        ("procurement", {"players": 4}, 2, lambda c: c + (1 - c) / 4),
    ],
)
def test_solve_finds_the_closed_form(name, arguments, seat, formula):
    game = continuous(name, **arguments)
    solution = pplearn.solve(game)
    types = np.linspace(0.07, game.type_values[seat][1], 30)
    assert solution.gap <= 1e-4
    assert solution.policies[seat].bid(types) == pytest.approx(formula(types), abs=2e-4)


def test_profits_revenue_and_efficiency_at_equilibrium(unequal):
    game, (weak, strong) = unequal
    scores = pplearn.evaluate(game, weak, opponents=strong)
    assert scores.profits == pytest.approx((0.0969, 0.5069), abs=1e-4)
    surplus = sum(scores.profits) + scores.revenue
    assert scores.efficiency == pytest.approx(surplus / (13 / 12))

    for name, revenue in [("first_price", 0.5), ("all_pay", 0.5), ("procurement", -0.5)]:
        game = continuous(name, players=3)
        scores = pplearn.evaluate(game, pplearn.solve(game).policies[0], 0, "equilibrium")
        assert (scores.revenue, scores.efficiency) == pytest.approx((revenue, 1), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("first_price", {"strength": [2, -1], "reserve": 0.3}),
        ("first_price", {"support": [(0, 1), (0.5, 1.5)]}),
        ("all_pay", {"support": UNEQUAL, "reserve": 0.1}),
        ("procurement", {"strength": [1, -1], "budget": 0.8}),
    ],
)
def test_unequal_bidders_have_no_regret_by_brute_force(name, arguments):
    game = continuous(name, **arguments)
    solution = pplearn.solve(game)
    assert pplearn.nash_conv(game, solution.policies) <= solution.gap <= 1e-4
    for seat in range(2):
        value, best = brute_force(game, seat, [policy.bid for policy in solution.policies])
        assert best - value < 1.5e-3


def test_a_solution_is_saved_and_other_games_refuse_it(unequal, tmp_path):
    game, (weak, strong) = unequal
    strong.save(tmp_path / "policy.npz")
    for path in [tmp_path / "policy.npz", FIXTURES / "bid_schedule.policy"]:
        policy = ppenvs.load_policy(path)
        assert policy.act([2.0, 0, 1]) == pytest.approx([2 / 3], abs=1e-4)
        assert pplearn.evaluate(game, policy, opponents=weak).regret < 1e-4
    for other, message in [
        (continuous(), "another game"),
        (continuous("all_pay", support=UNEQUAL), "the game first_price"),
        (ppenvs.make_game("first_price", types=2, actions=2), "continuous=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            pplearn.evaluate(other, policy, opponents="uniform")
    with pytest.raises(ValueError, match="player 1, not player 0"):
        pplearn.evaluate(game, policy, 0, "uniform")
