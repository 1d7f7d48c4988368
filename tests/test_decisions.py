"""Strategy sets: a product of simplices, and a tree that the solvers have never seen."""

from itertools import permutations, product

import numpy as np
import pytest

from ppenvs.core.decisions import Decisions, SimplexProduct
from ppenvs.payoffs import DensePayoff
from pplearn.solvers.general import equilibrium, total_regret
from pplearn.solvers.minimax import minimax

PASS, BET = 0, 1


class KuhnOpener(Decisions):
    """Kuhn poker's first player. States 0 to 2 are its card; 3 to 5 follow a check and a bet."""

    def __init__(self):
        super().__init__((1, 6, 2))

    def plan(self, policy):
        plan = policy.copy()
        plan[:, 3:] *= policy[:, :3, [PASS]]
        return plan

    def action_values(self, q, policy):
        values = q.copy()
        values[:, :3, PASS] += (q * policy)[:, 3:].sum(axis=-1)
        return values

    def best_action_values(self, q):
        values = self.masked(q, -np.inf).copy()
        values[:, :3, PASS] += values[:, 3:].max(axis=-1)
        return values

    def best_value(self, q):
        return self.best_action_values(q)[:, :3].max(axis=-1).sum(axis=-1)


# The second player moves once: in states 0 to 2 after a check, and 3 to 5 after a bet.
KUHN = [KuhnOpener(), SimplexProduct((1, 6, 2))]


def kuhn_payoff(sign=1):
    """The first player's winnings at each pair of last moves, weighted by the deal."""
    table = np.zeros((6, 2, 6, 2))
    for ours, theirs in permutations(range(3), 2):
        showdown = 1 if ours > theirs else -1
        table[ours, PASS, theirs, PASS] = showdown
        table[ours, BET, 3 + theirs] = 1, 2 * showdown
        table[3 + ours, :, theirs, BET] = -1, 2 * showdown
    return DensePayoff(sign * table.reshape(1, 12, 12) / 6, (1, 6, 6, 2, 2))


def test_minimax_finds_the_value_of_kuhn_poker():  # Kuhn (1950)
    saddle = minimax(kuhn_payoff(), 1e-4, decisions=KUHN)
    assert saddle.gap <= 1e-4
    assert saddle.value == pytest.approx(-1 / 18, abs=1e-4)
    bets = saddle.policies[1][0, :, BET]
    np.testing.assert_allclose(bets, [1 / 3, 0, 1, 0, 1 / 3, 1], atol=1e-2)


def test_the_general_sum_solver_finds_it_too():
    payoffs = [kuhn_payoff(), kuhn_payoff(-1)]
    policies, gap = equilibrium(payoffs, 1e-4, decisions=KUHN)
    assert gap <= 1e-4
    value = KUHN[0].value(payoffs[0].against(0, policies[1]), policies[0])
    assert value == pytest.approx([-1 / 18], abs=1e-4)


def test_uniform_play_in_kuhn_poker_has_a_nash_conv_of_11_in_12():  # as in OpenSpiel's tests
    uniform = [own.uniform() for own in KUHN]
    assert total_regret([kuhn_payoff(), kuhn_payoff(-1)], KUHN, uniform) == pytest.approx([11 / 12])


@pytest.mark.parametrize("restrict", [False, True])
@pytest.mark.parametrize("own", KUHN, ids=["tree", "simplices"])
def test_best_responses_and_regrets_match_every_pure_policy(own, restrict):
    rng = np.random.default_rng(0)
    q = rng.normal(size=own.shape)
    allowed = np.ones(own.shape, bool)
    if restrict:
        allowed[0, [1, 3], q[0, [1, 3]].argmax(axis=-1)] = False
        own = own.restricted(allowed)
    pure = [np.eye(2)[None, moves] for moves in product(range(2), repeat=6)]
    best = max((q * own.plan(policy)).sum() for policy in pure if (policy <= allowed).all())
    policy = own.policy(rng.random(own.shape))

    assert not policy[~allowed].any()
    assert own.best_value(q) == pytest.approx([best])
    assert own.value(q, own.best_response(q)) == pytest.approx([best])
    assert own.regret(q, policy) == pytest.approx(best - own.value(q, policy))
    assert own.best_value(own.advantages(q, policy)) == pytest.approx(own.regret(q, policy))
    plan = own.plan(policy)
    np.testing.assert_allclose(own.plan(own.policy(plan)), plan)


def test_minimax_keeps_to_the_legal_actions():
    # Without scissors, paper beats rock, and the rival who has all three gets 1/3 at best.
    payoff = DensePayoff(np.array([[[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]]]), (1, 1, 1, 3, 3))
    free = SimplexProduct((1, 1, 3))
    saddle = minimax(payoff, 1e-4, decisions=[free.restricted(np.arange(3) < 2), free])
    assert saddle.value == pytest.approx(-1 / 3, abs=1e-4)
    np.testing.assert_allclose(saddle.policies[0], [[[1 / 3, 2 / 3, 0]]], atol=1e-3)
