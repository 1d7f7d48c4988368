"""Approximate Nash equilibria of general-sum trees with any number of players.

As in ``general.py``, learning rules that fail on different games take turns. The barrier's path
follows each of the first turns. Whatever they reach is measured against exact best responses.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted
from ppenvs.core.sequences import TreeDecisions
from ppenvs.payoffs import Payoff
from pplearn.solvers import barrier_path, general
from pplearn.solvers.cfr import ENTRY_SECONDS
from pplearn.solvers.dynamics import CHECK_EVERY
from pplearn.solvers.flattening import Flattening
from pplearn.solvers.tree_dynamics import TremblingRegret, TremblingWeights, self_play
from pplearn.solvers.tree_search import TreeSearch

TREMBLE_SHARE = 1e-2
"""A tremble's probability is this share of the tolerance over the stakes, so it costs little."""
TREMBLES = (1e-13, 1e-6)
"""Its bounds. A smaller one is lost to rounding, and a larger hides when rivals stop coming."""
MOST_SECONDS = 120
"""By the estimate of their cost, the rules stop after this long, from about a million leaves."""

Run = Iterator[tuple[list[Array], list[Array]]]


def tree_equilibrium(
    payoffs: Sequence[Payoff],
    decisions: Sequence[TreeDecisions],
    tolerance: float,
    *,
    brief: bool = False,
) -> tuple[list[Array], float]:
    """Searches for a profile from which nobody gains by deviating.

    Args:
        payoffs: Each player's own, as ``Tree.payoff`` makes them.
        decisions: Each player's strategy set.
        tolerance: The total regret to aim at, in the payoffs' units.
        brief: Whether each rule gets only its first turn, and the barrier one short try. In a game
            that defeats them all, that takes about a fifth of the time.

    Returns:
        Each player's policy ``[1, X, A]``, and their total regret, which may miss the tolerance.
    """
    seats = [Flattening(own) for own in decisions]
    search = TreeSearch(payoffs, seats)
    if brief:
        _take_turns(search, tolerance, general.TURNS[:1], [barrier_path.BRIEF_PACE])
    else:
        _take_turns(search, tolerance, general.TURNS, list(barrier_path.PACES))
    tables = [seat.table(policy) for seat, policy in zip(seats, search.policies, strict=True)]
    return tables, search.gap


def _take_turns(
    search: TreeSearch, tolerance: float, turns: Sequence[int], paces: list[barrier_path.Pace]
) -> None:
    """Offers what each method reaches, until one meets the tolerance or the turns run out."""
    runs = _runs(search, tolerance)
    check_seconds = CHECK_EVERY * ENTRY_SECONDS * search.entries
    checks_left = int(MOST_SECONDS / max(check_seconds, 1e-9))
    aim = general.FIRST_TURN_AIM * tolerance
    for checks, run in counted("learning rule", list(product(turns, runs))):
        checks = max(min(checks, checks_left), general.LEAST_CHECKS)
        for check, (latest, average) in enumerate(islice(run, checks), start=1):
            search.offer(average)
            search.offer(latest)
            if check >= general.LEAST_CHECKS and search.gap <= aim:
                break
        if search.gap > tolerance and paces and barrier_path.is_affordable(search):
            barrier_path.follow_barrier_path(search, tolerance, paces.pop(0))
        checks_left -= checks
        if search.gap <= tolerance or checks_left <= 0:
            return
        aim = tolerance


def _runs(search: TreeSearch, tolerance: float) -> list[Run]:
    """The rules in the order of their turns. Seats that look alike first try to play alike."""
    trees, payoffs = search.trees, search.payoffs
    stakes = np.array([own[0] for own in search.stakes])
    tremble = float(np.clip(TREMBLE_SHARE * tolerance / (stakes.sum() or 1.0), *TREMBLES))
    look_alike = np.isclose(stakes[:, None], stakes, rtol=1e-9, atol=0).sum() > len(stakes)

    runs = []
    for at_once in (True, False) if look_alike else (False,):
        runs.append(self_play(payoffs, [TremblingRegret(own, tremble) for own in trees], at_once))
    for step in general.STEP_SIZES:
        rules = [TremblingWeights(own, tremble, step) for own in trees]
        runs.append(self_play(payoffs, rules, at_once=False))
    return runs
