"""``solve`` on games of several moves, against known answers and a linear program."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import ppenvs
import pplearn
from ppenvs.engine.stages import StagedGame
from pplearn.solvers.barrier_path import PACES, follow_barrier_path
from pplearn.solvers.flattening import Flattening
from pplearn.solvers.minimax import minimax
from pplearn.solvers.tree_equilibrium import tree_equilibrium
from pplearn.solvers.tree_search import TreeSearch


def constraints(decisions):
    """The sequence form's rows: the root has weight 1, and each state has its parent's."""
    _, states, actions = decisions.shape
    sums = sparse.kron(sparse.eye(states), np.ones((1, actions)))
    sums = sums @ sparse.diags(1.0 * decisions.legal.ravel())
    cells = np.arange(1, states), decisions.parents[1:]
    return sums - sparse.csr_array((np.ones(states - 1), cells), shape=sums.shape)


def value_by_highs(payoff, decisions):
    first, second = map(constraints, decisions)
    answers = sparse.hstack([-payoff.matrix.T, second.T], "csr")[decisions[1].legal.ravel()]
    own = sparse.hstack([first, sparse.csr_array((first.shape[0], second.shape[0]))])
    bounds = [(0, None if legal else 0) for legal in decisions[0].legal.ravel()]
    bounds += [(None, None)] * second.shape[0]
    cost = -np.eye(1, len(bounds), first.shape[1])[0]
    root = np.eye(1, first.shape[0])[0]
    return -linprog(cost, answers, np.zeros(answers.shape[0]), own, root, bounds).fun


def random_game(seed, players=2, steps=2, unit=1.0, objective="profit", skew=1.0):
    """Drawn rewards, prior and odds. Each player hears only whether the actions add up to even."""
    rng = np.random.default_rng(seed)
    rewards = unit * rng.normal(size=(players, steps, 2, *[3] * players, *[2] * players))
    odds = rng.dirichlet([skew, skew]) + 1e-12

    def pay(move):
        return list(rewards[:, move.at.step, move.outcome, *move.at.types, *move.actions])

    return StagedGame.from_functions(
        types=[range(3)] * players,
        actions=[range(2)] * players,
        steps=steps,
        signals={"even": 2},
        move=lambda at, actions, outcome: ({}, {"even": (sum(actions) + outcome) % 2}, False),
        pay=pay,
        chance=lambda at, actions: odds / odds.sum(),
        outcomes=2,
        prior=rng.dirichlet(np.full(3**players, skew)).reshape([3] * players),
        objective=objective,
    )


def profits(game, solution):
    first, *others = solution.policies
    return pplearn.evaluate(game, first, opponents=others).profits


@pytest.mark.parametrize(("name", "value"), [("kuhn", -1 / 18), ("leduc", -0.085606424078)])
def test_poker_is_solved_exactly_by_default(name, value):
    solution = pplearn.solve(name)
    assert solution.converged
    assert solution.value == pytest.approx(value, abs=1e-8)
    assert pplearn.nash_conv(name, solution.policies) == pytest.approx(solution.gap, abs=1e-12)


def test_liars_dice_has_its_known_value():
    pytest.importorskip("pyspiel")
    solution = pplearn.solve(ppenvs.from_openspiel("liars_dice(dice_sides=4)"))
    assert solution.value == pytest.approx(1 / 16, abs=1e-8)  # as OpenSpiel's linear program finds


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sequential_auction", {"types": 5, "actions": 6, "announce": "price"}),
        ("sequential_auction", {"pricing": "second", "budget": (0.5, 1), "correlation": 0.5}),
        ("best_and_final", {"types": 6, "actions": 6}),
        ("bargaining", {}),
        ("dutch", {}),
    ],
)
def test_zero_sum_markets_have_the_value_that_highs_finds(name, arguments):
    game = ppenvs.make_game(name, objective="relative", strength=(1, 2), **arguments)
    solution = pplearn.solve(game)
    assert solution.gap < 1e-8
    assert solution.value == pytest.approx(
        value_by_highs(game.payoff(0), game.tree.decisions), abs=1e-7
    )


@pytest.mark.parametrize(("unit", "skew"), [(1, 1), (1e-9, 1), (1e12, 1), (1, 0.1)])
def test_random_trees_are_solved_in_any_units_and_under_skewed_odds(unit, skew):
    game = random_game(28, steps=3, unit=unit, objective="relative", skew=skew)
    solution = pplearn.solve(game)
    assert pplearn.nash_conv(game, solution.policies) <= solution.tolerance
    plain = random_game(28, steps=3, objective="relative", skew=skew)
    expected = value_by_highs(plain.payoff(0), plain.tree.decisions)
    assert solution.value / unit == pytest.approx(expected, abs=1e-5)


def test_a_long_clock_is_solved_exactly():
    game = ppenvs.make_game("dutch", types=4, actions=70, objective="relative", strength=(1, 2))
    assert pplearn.solve(game).gap < 1e-8


def test_a_tree_with_nothing_at_stake_gets_uniform_play():
    game = random_game(0, unit=0, objective="relative")
    policy = pplearn.solve(game).policies[0]
    np.testing.assert_allclose(policy.table, game.decisions(0).uniform())


def test_the_solvers_keep_to_restricted_decisions():
    game = ppenvs.make_game("leduc")
    rng = np.random.default_rng(0)
    decisions = [own.restricted(rng.random(own.shape) < 0.8) for own in game.tree.decisions]
    saddle = minimax(game.payoff(0), 1e-9, decisions=decisions)
    assert saddle.gap <= 1e-9
    assert saddle.value == pytest.approx(value_by_highs(game.payoff(0), decisions), abs=1e-7)

    game = ppenvs.make_game("dutch", types=3, actions=4, players=3)
    decisions = [own.restricted(rng.random(own.shape) < 0.8) for own in game.tree.decisions]
    tables, gap = tree_equilibrium([game.payoff(seat) for seat in range(3)], decisions, 1e-4)
    assert gap <= 1e-4
    assert not any(table[~own.legal].any() for table, own in zip(tables, decisions, strict=True))


@pytest.mark.parametrize(
    "name", ["bargaining", "sequential_auction", "best_and_final", "english", "dutch"]
)
def test_markets_meet_the_default_tolerance(name):
    solution = pplearn.solve(name)
    assert solution.value is None
    assert pplearn.nash_conv(name, solution.policies) == pytest.approx(solution.gap, abs=1e-12)
    assert solution.converged


@pytest.mark.parametrize(
    "arguments",
    [{"types": 5, "actions": 6, "strength": (1, 2)}, {"types": 7, "actions": 7, "discount": 0.88}],
)
def test_bargaining_in_which_learning_rules_cycle_is_solved_too(arguments):
    game = ppenvs.make_game("bargaining", **arguments)
    solution = pplearn.solve(game)
    assert pplearn.nash_conv(game, solution.policies) <= solution.tolerance


def test_a_brief_search_ends_with_its_best_profile():
    game = ppenvs.make_game("bargaining", types=2, actions=3)
    payoffs = [game.payoff(seat) for seat in (0, 1)]
    tables, gap = tree_equilibrium(payoffs, game.tree.decisions, 1e-4, brief=True)
    assert pplearn.nash_conv(game, tables) == pytest.approx(gap, abs=1e-12)
    assert gap <= 1e-4


def test_the_barrier_alone_solves_a_tree_of_three_players():
    game = random_game(0, players=3)
    seats = [Flattening(own) for own in game.tree.decisions]
    search = TreeSearch([game.payoff(seat) for seat in range(3)], seats)
    follow_barrier_path(search, 1e-6, PACES[0])
    tables = [seat.table(policy) for seat, policy in zip(seats, search.policies, strict=True)]
    assert pplearn.nash_conv(game, tables) <= 1e-6


@pytest.mark.parametrize(("rounds", "share"), [(1, 1), (2, 1 / 2), (3, 3 / 4), (4, 5 / 8)])
def test_alternating_offers_split_the_pie_by_backward_induction(rounds, share):
    game = ppenvs.make_game("bargaining", types=1, actions=9, rounds=rounds, discount=0.5)
    seller, buyer = profits(game, pplearn.solve(game))
    assert seller + buyer == pytest.approx(1, abs=1e-4)
    assert seller == pytest.approx(share, abs=1 / 8 + 1e-4)  # a price step breaks the indifference


def test_a_seller_who_cannot_commit_lowers_its_price():
    game = ppenvs.make_game(
        "bargaining", types=(1, 21), actions=21, rounds=2, discount=0.8, offers="seller"
    )
    solution = pplearn.solve(game)
    opening = solution.policies[0].table[0, 1, :21] @ np.linspace(0, 1, 21)
    assert opening == pytest.approx(0.45, abs=0.03)
    assert profits(game, solution) == pytest.approx((0.225, 0.1625), abs=0.01)


def test_three_bidders_for_two_items_first_bid_a_third_of_their_values():
    game = ppenvs.make_game(
        "sequential_auction", types=4, actions=5, players=3, demand=1, budget=None
    )
    solution = pplearn.solve(game)
    for policy in solution.policies:
        bids = policy.table[0, 1:5] @ np.linspace(0, 1, 5)
        np.testing.assert_allclose(bids, np.linspace(0, 1, 4) / 3, atol=1 / 4)
    # As if both winners paid the lowest value, which gives 1/4 in the limit and 5/16 on this grid.
    assert profits(game, solution) == pytest.approx([5 / 16] * 3, abs=0.01)


@pytest.mark.parametrize(
    ("clock", "sealed"), [("english", "second_price"), ("dutch", "first_price")]
)
def test_a_clock_has_the_value_of_its_sealed_bid(clock, sealed):
    arguments = {"types": 6, "actions": 6, "objective": "relative", "strength": (1, 3)}
    values = [pplearn.solve(ppenvs.make_game(name, **arguments)).value for name in (clock, sealed)]
    assert abs(values[0]) > 0.01
    assert values[0] == pytest.approx(values[1], abs=1e-8)


def test_a_missed_tolerance_is_reported_truthfully():
    game = ppenvs.make_game("leduc")
    with pytest.warns(pplearn.ConvergenceWarning):
        solution = pplearn.solve(game, tolerance=0)
    assert not solution.converged
    assert solution.gap < 1e-11


@pytest.mark.parametrize(
    "make",
    [
        lambda: ppenvs.make_game("bargaining", rounds=4),
        lambda: ppenvs.make_game("sequential_auction", types=2, rounds=3, announce="bids"),
        lambda: random_game(0, steps=3),
    ],
)
def test_sharing_work_between_nodes_at_one_position_gives_the_same_tree(make, monkeypatch):
    def built(few_turns):
        monkeypatch.setattr("ppenvs.engine.stages.tree.FEW_TURNS", few_turns)
        game = make()
        levels = game.tree.levels
        arrays = [game.reach, game.returns, *game.tree.sequences]
        for level in levels:
            arrays += [level.node, level.turn, level.outcome, level.done, *level.actions]
            arrays += [*level.histories, *level.state.values(), *level.at.state.values()]
        return any(level.originals for level in levels), arrays

    (shares, shared), (also_shares, plain) = built(0), built(np.inf)
    assert shares
    assert not also_shares
    for ours, expected in zip(shared, plain, strict=True):
        np.testing.assert_array_equal(ours, expected)
