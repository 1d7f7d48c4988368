"""Solves a zero-sum payoff to a given gap.

Regret matching can solve over any strategy sets. Where both players move once, the quicker and
more exact methods of ``one_move.py`` take over, and in a game tree those of ``tree_minimax.py``.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.decisions import Decisions
from ppenvs.core.sequences import TreeDecisions
from ppenvs.payoffs import TablePayoff, TwoPlayerPayoff
from pplearn.solvers.equivalence import ROUNDING, EquivalentActions
from pplearn.solvers.one_move import Contexts, solve_contexts
from pplearn.solvers.regret import MOST_ITERATIONS, RegretMatching
from pplearn.solvers.saddle import Saddle
from pplearn.solvers.simplices import are_free_simplices, one_move_each
from pplearn.solvers.tree_minimax import solve_tree

EXACT_CELLS = 2**23
"""Up to this many cells, an exact solve takes about a second even with no structure."""
EXACT_LEAVES = 2**21
"""Likewise for the leaves of a tree, where it takes a few seconds at worst."""
EXACT_TOLERANCE = 5e-10
"""Of the reward range, which makes it 1e-9 for the paper's rewards in [-1, 1]."""
ROUGH_TOLERANCE = 5e-5
"""Likewise 1e-4, which regret matching reaches alone in some hundreds of iterations."""
PROBE_REACH = 3
"""Actions on either side of the middle one. Seven rewards take about one line of the cache."""
TARGET_SHARE = 0.98
"""The contexts' targets add up to this share of the tolerance. The rest is for rounding."""


def default_tolerance(shape: tuple[int, ...], span: float) -> float:
    """The gap that a game reaches quickly.

    Args:
        shape: ``[C, X0, X1, A0, A1]``.
        span: The distance from the least reward to the greatest.

    Returns:
        A positive gap, in the units of ``span``.
    """
    share = EXACT_TOLERANCE if prod(shape) <= EXACT_CELLS else ROUGH_TOLERANCE
    return max(span, 1e-300) * share


def tree_tolerance(leaves: int, span: float) -> float:
    """``default_tolerance`` for a tree with so many ``leaves``."""
    share = EXACT_TOLERANCE if leaves <= EXACT_LEAVES else ROUGH_TOLERANCE
    return max(span, 1e-300) * share


def minimax(
    payoff: TwoPlayerPayoff,
    tolerance: float,
    weights: Array | None = None,
    decisions: Sequence[Decisions] | None = None,
    *,
    traces: bool = True,
) -> Saddle:
    """Finds a saddle point, in which player 0 maximises.

    Args:
        payoff: Player 0's.
        tolerance: The gap to aim at, in the payoff's units.
        weights: ``[C]``. Each context is held to its own part of the tolerance, in proportion to
            its weight, or by default to what is at stake in it.
        decisions: Each player's strategy set. By default each moves once, and actions that always
            pay alike get equal probabilities.
        traces: Whether to keep probabilities below 1e-7 that the tolerance does not need.

    Returns:
        The best pair of policies found, with its true gap, which may miss the tolerance.
    """
    decisions = decisions or one_move_each(payoff)
    trees = [own for own in decisions if isinstance(own, TreeDecisions)]
    if len(trees) == len(decisions):
        first, second = solve_tree(payoff, trees, TARGET_SHARE * tolerance)
    else:
        first, second = _solve_by_context(payoff, tolerance, weights, decisions)
    if traces:
        return Saddle.measure(payoff, first, second, decisions)
    shares = normalize(np.ones(len(first)) if weights is None else weights)
    return Saddle.without_traces(payoff, (first, second), tolerance * shares, decisions)


def _solve_by_context(
    payoff: TwoPlayerPayoff, tolerance: float, weights: Array | None, decisions: Sequence[Decisions]
) -> list[Array]:
    """Each player's plan, with each context held to its own part of the tolerance."""
    quick = payoff.quickest()
    probes = _probes(quick, decisions)
    scales = stakes = np.zeros(len(probes[0]))
    for own, q in zip(decisions, probes, strict=True):
        scales = scales + own.best_value(np.abs(q))
        stakes = stakes + (own.best_value(q) + own.best_value(-q))
    shares = normalize(stakes if weights is None else weights)
    noise = ROUNDING * scales
    targets = np.maximum(TARGET_SHARE * tolerance * shares, noise)

    if are_free_simplices(decisions):
        contexts = Contexts(quick, targets, scales, probes)
        return solve_contexts(contexts, np.flatnonzero(stakes > noise))
    return _match_regrets(quick, decisions, targets)


def _probes(payoff: TwoPlayerPayoff, decisions: Sequence[Decisions]) -> list[Array]:
    """Each player's Q-values ``[C, X, A]``, which show the sizes of the rewards and any ties.

    A large table is first read only at a few of the rival's actions. What does not tie against
    those does not tie against all.
    """
    if isinstance(payoff, TablePayoff):
        narrowed = []
        for own in decisions:
            _, _, actions = own.shape
            from_middle = np.abs(np.arange(actions) - actions // 2)
            narrowed.append(own.restricted(from_middle <= PROBE_REACH))
        probes = _q_against_random_play(payoff, narrowed)
        if all(EquivalentActions(q).representatives.all() for q in probes):
            return probes
    return _q_against_random_play(payoff, decisions)


def _q_against_random_play(payoff: TwoPlayerPayoff, decisions: Sequence[Decisions]) -> list[Array]:
    """The play is the same in every context, so contexts that hold one game look alike."""
    rng = np.random.default_rng(0)
    probes = []
    for seat in (0, 1):
        rival = decisions[1 - seat]
        _, types, actions = rival.shape
        weights = np.broadcast_to(rng.random((types, actions)), rival.shape)
        policy = rival.policy(weights)
        probes.append(payoff.against(seat, rival.plan(policy)))
    return probes


def _match_regrets(
    payoff: TwoPlayerPayoff, decisions: Sequence[Decisions], targets: Array
) -> list[Array]:
    """Each player's plan, from regret matching alone."""
    matching = RegretMatching(payoff, decisions)
    while matching.iterations < MOST_ITERATIONS:
        unsolved = matching.run(targets)
        if not len(unsolved):
            break
    return matching.plans
