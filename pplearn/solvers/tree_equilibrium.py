"""Approximate Nash equilibria of general-sum trees with any number of players.

As in ``general.py``, rules that fail on different games take turns, and whatever they reach is
measured against exact best responses.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sequences import TreeDecisions
from ppenvs.payoffs import Payoff
from pplearn.solvers import general
from pplearn.solvers.flattening import Flattening, flat_payoff
from pplearn.solvers.tree_dynamics import TremblingRegret, TremblingWeights, self_play

TREMBLE_SHARE = 1e-2
"""A tremble's probability is this share of the tolerance over the stakes, so it costs little."""
TREMBLES = (1e-13, 1e-6)
"""Its bounds. A smaller one is lost to rounding, and a larger hides when rivals stop coming."""

Run = Iterator[tuple[list[Array], list[Array]]]


class TreeSearch:
    """A game over flat plans, and the profile with the least total regret that has been offered.

    Args:
        payoffs: Each player's own.
        seats: Each player's flat sequences.

    Attributes:
        trees: Each player's sequences.
        payoffs: Each player's own, over those.
        policies: The best policies ``[N]``.
        gap: Their total regret.
    """

    def __init__(self, payoffs: Sequence[Payoff], seats: Sequence[Flattening]) -> None:
        self.trees = [seat.tree for seat in seats]
        self.payoffs = [flat_payoff(payoff, seats) for payoff in payoffs]
        self.policies = [tree.uniform() for tree in self.trees]
        self.gap = np.inf

    def plans(self, policies: Sequence[Array]) -> list[Array]:
        """The plans ``[N]`` that the ``policies`` carry out."""
        return [tree.plan(policy) for tree, policy in zip(self.trees, policies, strict=True)]

    def q(self, plans: Sequence[Array]) -> list[Array]:
        """Each player's Q-values ``[N]`` against the others' ``plans``."""
        return [payoff.q(seat, plans).ravel() for seat, payoff in enumerate(self.payoffs)]

    def offer(self, policies: list[Array]) -> None:
        """Measures ``policies``, and keeps them unless better ones are known."""
        plans = self.plans(policies)
        seats = zip(self.trees, self.q(plans), plans, strict=True)
        gap = sum(float(tree.losses(q) @ plan) for tree, q, plan in seats)
        if gap <= self.gap:
            self.policies, self.gap = policies, gap


def tree_equilibrium(
    payoffs: Sequence[Payoff], decisions: Sequence[TreeDecisions], tolerance: float
) -> tuple[list[Array], float]:
    """Searches for a profile from which nobody gains by deviating.

    Args:
        payoffs: Each player's own, as ``Tree.payoff`` makes them.
        decisions: Each player's strategy set.
        tolerance: The total regret to aim at, in the payoffs' units.

    Returns:
        Each player's policy ``[1, X, A]``, and their total regret, which may miss the tolerance.
    """
    seats = [Flattening(own) for own in decisions]
    search = TreeSearch(payoffs, seats)
    _take_turns(search, tolerance)
    tables = [seat.table(policy) for seat, policy in zip(seats, search.policies, strict=True)]
    return tables, search.gap


def _take_turns(search: TreeSearch, tolerance: float) -> None:
    """Offers what each rule reaches, until one meets the tolerance or the turns run out."""
    aim = general.FIRST_TURN_AIM * tolerance
    for checks, run in product(general.TURNS, _runs(search, tolerance)):
        for check, (latest, average) in enumerate(islice(run, checks), start=1):
            search.offer(average)
            search.offer(latest)
            if check >= general.LEAST_CHECKS and search.gap <= aim:
                break
        if search.gap <= tolerance:
            return
        aim = tolerance


def _runs(search: TreeSearch, tolerance: float) -> list[Run]:
    """The rules in the order of their turns. Seats that look alike first try to play alike."""
    trees, payoffs = search.trees, search.payoffs
    opening = zip(trees, search.q(search.plans(search.policies)), strict=True)
    stakes = np.array([tree.stakes(q)[0] for tree, q in opening])
    tremble = float(np.clip(TREMBLE_SHARE * tolerance / (stakes.sum() or 1.0), *TREMBLES))
    look_alike = np.isclose(stakes[:, None], stakes, rtol=1e-9, atol=0).sum() > len(stakes)

    runs = []
    for at_once in (True, False) if look_alike else (False,):
        runs.append(self_play(payoffs, [TremblingRegret(own, tremble) for own in trees], at_once))
    for step in general.STEP_SIZES:
        rules = [TremblingWeights(own, tremble, step) for own in trees]
        runs.append(self_play(payoffs, rules, at_once=False))
    return runs
