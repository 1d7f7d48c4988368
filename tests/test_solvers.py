"""The zero-sum solver against HiGHS, and its gap against the definition."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles import brute_q, lp_value, random_tables
from threadpoolctl import threadpool_info, threadpool_limits

import ppenvs
import pplearn
from ppenvs.engine.groups import seat_groups
from ppenvs.payoffs import DensePayoff, FactoredPayoff, SparsePayoff, TablePayoff
from pplearn.solvers import interior, one_move
from pplearn.solvers.general import BestProfile, equilibrium, follow_logit_path
from pplearn.solvers.groups import Groups
from pplearn.solvers.logit_path import MOST_STEPS, LogitEquations
from pplearn.solvers.minimax import minimax
from pplearn.solvers.pivoting import unique_equilibria
from pplearn.solvers.solving import ConvergenceWarning


def auction(size, name="first_price", **arguments):
    return ppenvs.make_game(name, types=size, actions=size, objective="relative", **arguments)


def true_gaps(prior, reward, policies):
    """Each context's gap, weighted by its probability."""
    upper = brute_q(prior, reward, policies, 0).max(axis=2).sum(axis=1)
    return upper - brute_q(prior, reward, policies, 1).min(axis=2).sum(axis=1)


def solved(prior, reward, tolerance):
    """A solution, after checking that its gap is the true one and within the tolerance."""
    solution = pplearn.solve(ppenvs.Game.from_tables(prior, reward), tolerance)
    gap = true_gaps(prior, reward, solution.policies).sum()
    assert gap <= tolerance
    assert solution.gap == pytest.approx(gap, abs=1e-13 * np.abs(reward).max())
    return solution


def unlikely(rng, prior, factors):
    """The prior with some contexts and types made rarer by one of ``factors``."""
    for axis, size in enumerate(prior.shape):
        scales = np.r_[1, rng.choice(factors, size - 1)]
        prior = prior * scales.reshape([-1 if other == axis else 1 for other in range(3)])
    return prior / prior.sum()


FAMILIES = {
    "random": lambda rng, prior, reward: (prior, reward),
    "ties": lambda rng, prior, reward: (np.full_like(prior, 1 / prior.size), reward.round()),
    "constant": lambda rng, prior, reward: (prior, np.full_like(reward, 0.3)),
    "mostly zero": lambda rng, prior, reward: (prior, reward * (rng.random(reward.shape) < 0.05)),
    "impossible": lambda rng, prior, reward: (unlikely(rng, prior, [0, 1]), reward),
    "rare": lambda rng, prior, reward: (unlikely(rng, prior, [1, 1e-3, 1e-9]), reward),
    "offset": lambda rng, prior, reward: (prior, reward + 1000),
    "smooth": lambda rng, prior, reward: (
        prior,
        np.sin(0.01 * reward.cumsum(axis=3).cumsum(axis=4)),
    ),
}
SHAPES = [
    (1, 1, 1, 1, 1),
    (2, 3, 2, 1, 4),
    (2, 1, 5, 6, 1),
    (4, 3, 5, 4, 2),
    (1, 40, 3, 2, 5),
    (2, 13, 15, 14, 12),
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_degenerate_games_have_the_value_that_highs_finds(family, shape):
    rng = np.random.default_rng([len(family), *shape])
    prior, reward = FAMILIES[family](rng, *random_tables(rng, shape))
    value = lp_value(prior, reward)
    for scale in (1, 1e6, 1e-6):
        for tolerance in (1e-4, 1e-9):
            found = solved(prior, scale * reward, scale * tolerance).value / scale
            assert found == pytest.approx(value, abs=tolerance + 1e-7 * np.abs(reward).max())


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_rewards_beyond_float32_are_solved(scale):
    prior, reward = random_tables(np.random.default_rng(0), (1, 16, 16, 16, 16))
    solved(prior, scale * reward, scale * 1e-4)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-12])
@pytest.mark.parametrize("noise", [0, 1e-9, 0.05, 10])
def test_large_tables_with_and_without_structure(noise, tolerance):
    game = auction(28, "all_pay", correlation=0.4)
    solved(
        game.prior,
        game.reward_table() + np.random.default_rng(0).uniform(-noise, noise, game.spec.shape),
        tolerance,
    )


def test_kronecker_structure_is_found_unless_one_cell_breaks_it():
    game = auction(32)
    reward = game.reward_table().copy()
    quick = TablePayoff(game.prior, reward).quickest()
    assert isinstance(quick, FactoredPayoff)
    np.testing.assert_allclose(quick.matrices(), game.payoff().matrices(), atol=1e-16)
    reward[0, 17, 5, 3, 9] += 1e-9
    assert not isinstance(TablePayoff(game.prior, reward).quickest(), FactoredPayoff)


def sparse_payoff(prior, reward):
    weighted = prior[..., None, None] * reward
    cells = np.nonzero(weighted)
    return SparsePayoff.from_cells(cells, weighted[cells], reward.shape)


@pytest.mark.parametrize("form", ["dense", "table", "sparse", "factored"])
def test_every_form_of_payoff_is_the_same_matrix(form):
    game = ppenvs.make_game(
        "first_price", types=(3, 4), actions=(5, 2), contexts=3, objective="relative"
    )
    prior, reward, rng = game.prior, game.reward_table(), np.random.default_rng(0)
    forms = {"dense": DensePayoff.from_tables, "table": TablePayoff, "sparse": sparse_payoff}
    payoff = forms[form](prior, reward) if form in forms else game.payoff()
    policies = [rng.random(payoff.policy_shape(seat)) for seat in (0, 1)]
    for seat in (0, 1):
        for version in (payoff, payoff.quickest(), payoff.astype(np.float32)):
            np.testing.assert_allclose(
                version.q(seat, policies), brute_q(prior, reward, policies, seat), atol=1e-7
            )
    matrices = np.einsum("cxy,cxyab->cxayb", prior, reward).reshape(3, 15, 8)
    np.testing.assert_allclose(
        payoff.select(np.array([2, 0])).matrices(), matrices[[2, 0]], atol=1e-15
    )
    rows, columns = np.array([0, 4, 7, 14]), np.array([1, 2, 7])
    block = payoff.select(np.array([1])).block(rows, columns)
    np.testing.assert_allclose(block, matrices[1][np.ix_(rows, columns)], atol=1e-15)


@pytest.mark.parametrize("shape", [(1, 24, 20, 24, 30), (300, 6, 6, 6, 6)], ids=str)
def test_a_mostly_empty_payoff(shape):
    rng = np.random.default_rng(0)
    prior, reward = random_tables(rng, shape)
    reward *= rng.random(shape) < 0.002
    assert (
        true_gaps(prior, reward, minimax(sparse_payoff(prior, reward), 1e-10).policies).sum()
        <= 1e-10
    )


def test_a_game_too_large_for_a_table_is_solved_exactly():
    game = ppenvs.make_game("first_price", types=200, actions=64, objective="relative")
    solution = pplearn.solve(game, 1e-10)
    bids = solution.policies[0].table[0] @ game.action_values[0]
    assert solution.gap <= 1e-10
    np.testing.assert_allclose(bids, 2 * game.type_values[0] / 3, atol=0.03)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-9])
@pytest.mark.parametrize("size", [4, 18])
def test_rare_contexts_are_solved_as_well_as_common_ones(size, tolerance):
    prior, reward = random_tables(np.random.default_rng(0), (3, size, size, size, size))
    prior *= np.array([1, 1e-6, 1e-14])[:, None, None]
    prior /= prior.sum()
    reward[0] = 0
    gaps = true_gaps(prior, reward, solved(prior, reward, tolerance).policies)
    assert (gaps / prior.sum(axis=(1, 2)) <= tolerance).all()


@pytest.mark.parametrize("tolerance", [1e-4, 1e-9])
@pytest.mark.parametrize("size", [4, 24])
def test_choices_that_make_no_difference_are_uniform(size, tolerance):
    prior, reward = random_tables(np.random.default_rng(0), (3, size, size, size, size))
    prior[0, 1], prior[0, :, 2], prior[1], reward[2] = 0, 0, 0, 0.7
    reward[0, :, :, 1] = reward[0, :, :, 0]
    first, second = (
        policy.table for policy in solved(prior / prior.sum(), reward, tolerance).policies
    )
    for indifferent in (first[0, 1], second[0, 2], first[1:], second[1:]):
        np.testing.assert_allclose(indifferent, 1 / size, atol=1e-6)
    np.testing.assert_allclose(first[0, :, 0], first[0, :, 1], atol=1e-6)


def test_a_large_table_whose_middle_actions_are_unlike_the_rest():
    prior, reward = random_tables(np.random.default_rng(0), (1, 16, 16, 32, 32))
    reward[..., 10:22] *= 1e-6
    reward[..., 10:22, :] *= 1e-6
    solved(prior, reward, 1e-9)
    reward[..., 10:22] = 0
    solved(prior, reward, 1e-5)


@pytest.mark.parametrize("size", [5, 18])
def test_an_unreachable_tolerance_warns_and_returns_the_best(size):
    game = ppenvs.Game.from_tables(
        *random_tables(np.random.default_rng(0), (1, size, size, size, size))
    )
    with pytest.warns(ConvergenceWarning, match="above the tolerance") as caught:
        solution = pplearn.solve(game, 1e-30)
    assert caught[0].filename == __file__
    assert not solution.converged
    assert solution.gap < 1e-13


def test_without_room_for_a_program_regret_matching_goes_on_alone(monkeypatch):
    monkeypatch.setattr(interior, "fits", lambda height, width: False)
    game = auction(11, correlation=0.3)
    solved(game.prior, game.reward_table(), 1e-8)
    monkeypatch.setattr(one_move, "MOST_ITERATIONS", 2000)
    with pytest.warns(ConvergenceWarning):
        solution = pplearn.solve(ppenvs.make_game("random", types=10, actions=10), 1e-14)
    assert solution.gap < 1e-4


@pytest.mark.parametrize("shape", [(12, 6, 6, 6, 6), (9, 1, 1, 9, 4), (9, 7, 2, 2, 5)], ids=str)
def test_pivots_solve_games_without_ties_and_give_up_the_rest(shape):
    prior, reward = random_tables(np.random.default_rng(1), shape)
    reward[0] = 0.3
    reward[1, :, :, 1] = reward[1, :, :, 0] = 2  # two actions that are equally best
    policies = unique_equilibria(DensePayoff.from_tables(prior, reward).matrices(), shape[1:3])
    for policy in policies:
        assert not policy[:2].any()
        assert policy.min() >= 0
        np.testing.assert_allclose(policy[2:].sum(axis=-1), 1)
    assert true_gaps(prior, reward, policies)[2:].max() < 1e-13


def test_solves_in_threads_agree_and_leave_blas_as_it_was():
    tables = random_tables(np.random.default_rng(0), (3, 10, 10, 10, 10))
    expected = solved(*tables, 1e-9).value
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        assert set(pool.map(lambda _: solved(*tables, 1e-9).value, range(3))) == {expected}
        assert threadpool_info() == before


def test_contexts_that_hold_one_game_are_solved_once_and_look_alikes_apart(monkeypatch):
    rng = np.random.default_rng(0)
    reward = rng.uniform(-1, 1, (2, 3, 2, 4, 5))[[0, 1, 0, 0, 1]]
    reward[3] /= 7
    prior = np.broadcast_to(rng.dirichlet(np.ones(5))[:, None, None] / 6, (5, 3, 2))
    payoff = DensePayoff.from_tables(prior, reward)
    sizes = []

    def counting(matrices, types):
        sizes.append(len(matrices))
        return unique_equilibria(matrices, types)

    monkeypatch.setattr(one_move, "unique_equilibria", counting)
    assert true_gaps(prior, reward, minimax(payoff, 1e-9).policies).sum() <= 1e-9
    assert sizes == [2]
    monkeypatch.setattr(one_move, "MARK_DECIMALS", -3)  # all then look alike
    assert true_gaps(prior, reward, minimax(payoff, 1e-9).policies).sum() <= 1e-9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spread", [0, 1e-7])
def test_rounding_is_no_miss_where_the_rewards_hardly_differ(spread):
    prior, reward = random_tables(np.random.default_rng(0), (5, 2, 3, 6, 7))
    solution = pplearn.solve(ppenvs.Game.from_tables(prior, 1000 + spread * reward))
    assert solution.converged and solution.gap <= 1e-10


def test_a_game_with_nothing_at_stake():
    assert pplearn.solve(auction(1)).gap == 0


def true_nash_conv(game, policies):
    total = 0.0
    for seat, policy in enumerate(policies):
        q = brute_q(game.prior, game.reward_table(seat), policies, seat)
        total += q.max(axis=2).sum() - (q * policy).sum()
    return total


@pytest.mark.parametrize(
    "arguments", [{"players": 3}, {"zero_sum": False, "types": 8, "actions": 8}], ids=str
)
def test_a_game_in_which_learning_cycles_is_solved(arguments):
    game = ppenvs.make_game("random", **arguments)
    solution = pplearn.solve(game)
    assert solution.converged
    assert solution.gap == pytest.approx(true_nash_conv(game, solution.policies))


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("random", {"players": 4, "contexts": 2}),
        ("random", {"zero_sum": False}),
        ("all_pay", {"players": 3, "correlation": 0.5}),
        ("all_pay", {"players": 3, "contexts": 2}),
        ("llg", {}),
        ("first_price", {}),
    ],
)
def test_the_logit_jacobian_matches_differences(name, arguments):
    game = ppenvs.make_game(name, types=2, actions=3, **arguments)
    payoffs = [game.payoff(seat) for seat in range(game.players)]
    groups = Groups(seat_groups(game))
    legal = np.array([[True, True, True], [True, False, True]])
    decisions = [game.decisions(seat).restricted(legal) for seat in groups.leaders]
    equations = LogitEquations(payoffs, groups, decisions)
    point, direction = np.random.default_rng(0).normal(size=(2, *equations.origin.shape))
    ahead, behind = (equations.residual(point + step * direction) for step in (1e-6, -1e-6))
    jacobian = equations.jacobian(point, np.arange(len(point)))
    slopes = np.einsum("cij,cj->ci", jacobian, direction)
    np.testing.assert_allclose(slopes, (ahead - behind) / 2e-6, atol=1e-6)


def logit_path_from_uniform(game, tolerance):
    payoffs = [game.payoff(seat) for seat in range(game.players)]
    groups = Groups(seat_groups(game))
    best = BestProfile(payoffs, [game.decisions(seat) for seat in groups.leaders], groups)
    best.offer(best.policies)
    follow_logit_path(best, tolerance, MOST_STEPS)
    return groups.seated(best.policies), best.gaps.sum()


def test_a_small_game_in_which_learning_cycles_is_solved_within_the_allowed_actions():
    # Jordan's pennies, with a third action that would be best. Matching on heads pays double, so
    # each player is indifferent only if the next shows heads a third of the time.
    def pay(context, types, actions):
        matched = [actions[seat] == actions[(seat + 1) % 3] for seat in range(3)]
        won = [matched[0] * (2 - actions[0]), matched[1] * (2 - actions[1])]
        won.append(~matched[2] * (1 + actions[2]))
        return tuple(np.where(own == 2, 9, gain) for own, gain in zip(actions, won, strict=True))

    game = ppenvs.Game.from_function(pay, types=[[0]] * 3, actions=[[0, 1, 2]] * 3)
    payoffs = [game.payoff(seat) for seat in range(3)]
    policies, gap = equilibrium(payoffs, 1e-3, allowed=[np.array([True, True, False])] * 3)
    assert gap <= 1e-8
    np.testing.assert_allclose(np.squeeze(policies), [[1 / 3, 2 / 3, 0]] * 3, atol=1e-6)


def test_the_logit_path_finds_the_only_equilibrium_of_unequal_pennies():
    # Each mixes so that the other is indifferent: 9p = 1 - p, and 3q = 1 - q.
    rewards = np.reshape([[[3, 0], [0, 1]], [[0, 9], [1, 0]]], (2, 1, 1, 1, 2, 2))
    game = ppenvs.Game.from_tables(np.ones((1, 1, 1)), rewards)
    (first, second), _ = logit_path_from_uniform(game, 1e-7)
    assert (first[0, 0, 0], second[0, 0, 0]) == pytest.approx((1 / 10, 1 / 4), abs=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_logit_path_in_degenerate_games(family):
    rng = np.random.default_rng(len(family))
    shape = (3, 2, 3, 3, 2)
    prior, first = FAMILIES[family](rng, *random_tables(rng, shape))
    _, second = FAMILIES[family](rng, *random_tables(rng, shape))
    game = ppenvs.Game.from_tables(prior, [first, second])
    policies, gap = logit_path_from_uniform(game, 1e-5)
    assert gap <= 1e-5
    assert gap == pytest.approx(true_nash_conv(game, policies), abs=1e-11)
