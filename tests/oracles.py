"""Independent answers to test against. Nothing here uses the project's solvers or payoffs."""

import numpy as np
from scipy.optimize import linprog


def random_policy(rng, game, player):
    shape = game.spec.policy_shape(player)
    return rng.dirichlet(np.ones(shape[2]), shape[:2])


def random_tables(rng, shape):
    prior = rng.dirichlet(np.ones(np.prod(shape[:3]))).reshape(shape[:3])
    return prior, rng.uniform(-1, 1, shape)


def brute_q(prior, reward, policies, seat):
    """The prior-weighted Q-values of one seat, straight from the definition."""
    players = len(policies)
    states = list(range(players + 1))
    operands = [prior, states, reward, list(range(2 * players + 1))]
    for other, policy in enumerate(policies):
        if other != seat:
            operands += [np.asarray(policy), [0, 1 + other, 1 + players + other]]
    return np.einsum(*operands, [0, 1 + seat, 1 + players + seat], optimize=True)


def check_payoffs(game):
    """Assert that every structured payoff of a game gives the Q-values of its table."""
    rng = np.random.default_rng(0)
    policies = [random_policy(rng, game, seat) for seat in range(game.players)]
    np.testing.assert_allclose(game.prior.sum(), 1, rtol=1e-6)
    for variant in (game, *game.accounts().values()):
        for seat in range(game.players):
            expected = brute_q(game.prior, variant.reward_table(seat), policies, seat)
            np.testing.assert_allclose(variant.payoff(seat).q(seat, policies), expected, atol=1e-12)


def worst_case(prior, reward, policy):
    """What player 0's policy guarantees."""
    return brute_q(prior, reward, [policy, None], 1).min(axis=2).sum()


def lp_value(prior, reward):
    """The minimax value, by HiGHS on each context's whole linear program."""
    _, x0, x1, a0, a1 = reward.shape
    scale, total = np.abs(reward).max() or 1.0, 0.0
    for belief, table in zip(prior, reward / scale, strict=True):
        weight = belief.sum() or 1.0
        matrix = (
            (belief[:, :, None, None] / weight * table).transpose(0, 2, 1, 3).reshape(x0 * a0, -1)
        )
        result = linprog(
            np.r_[np.zeros(x0 * a0), -np.ones(x1)],
            A_ub=np.c_[-matrix.T, np.kron(np.eye(x1), np.ones((a1, 1)))],
            b_ub=np.zeros(x1 * a1),
            A_eq=np.c_[np.kron(np.eye(x0), np.ones(a0)), np.zeros((x0, x1))],
            b_eq=np.ones(x0),
            bounds=[(0, None)] * (x0 * a0) + [(None, None)] * x1,
        )
        assert result.success
        total -= weight * result.fun
    return total * scale


def following(game, formula, player=0):
    """The policy whose mean action is ``formula(type)``, mixing the two nearest actions."""
    actions = game.action_values[player]
    target = formula(game.type_values[player])
    table = np.array([np.interp(target, actions, column) for column in np.eye(len(actions))]).T
    return np.tile(table, (len(game.context_values), 1, 1))


def mean_actions(game, policy, player=0):
    return np.asarray(policy)[0] @ game.action_values[player]
