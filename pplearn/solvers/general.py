"""Approximate Bayes-Nash equilibria of general-sum games with any number of players.

No learning rule is known to converge in every such game. Rules that fail on different games take
turns, a small game also gets the logit path, and whatever they reach is measured against exact
best responses.
"""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.decisions import Decisions, SimplexProduct
from ppenvs.core.progress import counted, working
from ppenvs.payoffs import Payoff
from pplearn.solvers.dynamics import (
    DiscountedRegretMatching,
    LearningRule,
    OptimisticWeights,
    self_play,
)
from pplearn.solvers.groups import Groups
from pplearn.solvers.logit_path import LogitEquations, Path, is_small
from pplearn.solvers.simplices import one_move_each
from pplearn.solvers.threads import one_blas_thread

TURNS = (40, 40, 80, 160)
"""The checks that each rule gets in each of its turns. Each turn doubles the rule's total, so the
rule that suits a game is never far behind where it would be alone."""
FIRST_TURN_AIM = 0.01
"""The first turn aims at this share of the tolerance, which settles the types that rarely win."""
LEAST_CHECKS = 3
"""A turn lasts at least so long, which takes regret matching well past its last restart."""
STEP_SIZES = (30.0, 6.0)
"""Of optimistic weights: a long one for speed, and a short one for games in which that cycles."""
SMALL_PATH_STEPS = 400
"""The steps of a small game's logit path. They cost less than the turns that they may save."""
SMALL_PATH_AIM = 1e-5
"""Of the tolerance. Near its end, each step of a path takes a third off the regret."""


class BestProfile:
    """The profile with the least total regret that has been offered in each context.

    Args:
        payoffs: Each player's own.
        decisions: Each player's strategy set, or one that serves every seat of a symmetric game.
        groups: The seats that each of ``decisions`` serves, if it is neither of those.

    Attributes:
        payoffs: The same.
        decisions: The same.
        groups: The seats that each policy serves.
        policies: The table ``[C, X, A]`` for each of ``decisions``.
        gaps: ``[C]``: the sum of all the players' regrets.
    """

    def __init__(
        self,
        payoffs: Sequence[Payoff],
        decisions: Sequence[Decisions],
        groups: Groups | None = None,
    ) -> None:
        self.groups = groups or Groups.plain(len(payoffs), len(decisions))
        self.payoffs = payoffs
        self.decisions = decisions
        self.policies = [own.uniform() for own in decisions]
        self.gaps = np.full(len(self.policies[0]), np.inf)

    def offer(self, policies: Sequence[Array]) -> None:
        """Measures ``policies``, and keeps them in the contexts where they are the best so far."""
        gaps = total_regret(self.payoffs, self.decisions, policies, self.groups)
        better = gaps < self.gaps
        self.gaps[better] = gaps[better]
        for kept, policy in zip(self.policies, policies, strict=True):
            kept[better] = policy[better]


def total_regret(
    payoffs: Sequence[Payoff],
    decisions: Sequence[Decisions],
    policies: Sequence[Array],
    groups: Groups | None = None,
) -> Array:
    """The sum over players of what each gains by a best response (NashConv).

    Args:
        payoffs: Each player's own.
        decisions: Each player's strategy set, or one that serves every seat of a symmetric game.
        policies: The table ``[C, X, A]`` for each of ``decisions``.
        groups: The seats that each of ``decisions`` serves, if it is neither one nor all.

    Returns:
        ``[C]``, weighted by the contexts' probabilities.
    """
    groups = groups or Groups.plain(len(payoffs), len(decisions))
    plans = [own.plan(policy) for own, policy in zip(decisions, policies, strict=True)]
    total = np.zeros(len(policies[0]))
    for group, seat in enumerate(groups.leaders):
        q = payoffs[seat].q(seat, groups.seated(plans))
        total += groups.sizes[group] * decisions[group].regret(q, policies[group])
    return total


def equilibrium(
    payoffs: Sequence[Payoff],
    tolerance: float,
    symmetric: bool = False,
    allowed: Sequence[Array] | None = None,
    decisions: Sequence[Decisions] | None = None,
    leaders: Sequence[int] | None = None,
    turns: Sequence[int] = TURNS,
) -> tuple[list[Array], float]:
    """Searches for a profile from which nobody gains by deviating.

    Args:
        payoffs: Each player's own.
        tolerance: The total regret to aim at, in the payoffs' units.
        symmetric: Whether the seats are interchangeable, so that one policy may serve them all.
        allowed: For each player, a mask that broadcasts to ``[C, X, A]`` of the actions to which
            its play and its deviations are kept.
        decisions: Each player's strategy set. By default each moves once.
        leaders: For each seat, the first that is interchangeable with it, where only some are.
        turns: The checks that each rule gets in each of its turns.

    Returns:
        Each player's policy ``[C, X, A]``, and their total regret, which may miss the tolerance.
    """
    players = len(payoffs)
    decisions = decisions or one_move_each(payoffs[0], players)
    if allowed:
        decisions = [own.restricted(mask) for own, mask in zip(decisions, allowed, strict=True)]
    groups = Groups([0] * players if symmetric else leaders or range(players))
    learning = [decisions[seat] for seat in groups.leaders]
    best = BestProfile(payoffs, learning, groups)
    _take_turns(best, tolerance, turns)
    policies = [policy.copy() for policy in groups.seated(best.policies)]
    return policies, float(total_regret(payoffs, decisions, policies).sum())


def _take_turns(best: BestProfile, tolerance: float, turns: Sequence[int]) -> None:
    """Offers what each rule reaches to ``best``, until it meets the tolerance or turns run out."""
    teams: list[list[LearningRule]] = [[DiscountedRegretMatching(own) for own in best.decisions]]
    for step in STEP_SIZES:
        teams.append([OptimisticWeights(own, step) for own in best.decisions])
    runs = [self_play(best.payoffs, rules, best.groups) for rules in teams]
    move_once = all(isinstance(own, SimplexProduct) for own in best.decisions)
    path_is_due = move_once and is_small(best.payoffs, best.groups)
    aim = FIRST_TURN_AIM * tolerance
    for checks, run in counted("learning rule", list(product(turns, runs))):
        for check, (latest, average) in enumerate(islice(run, checks), start=1):
            best.offer(latest)
            best.offer(average)
            if check >= LEAST_CHECKS and best.gaps.sum() <= aim:
                break
        if path_is_due and best.gaps.sum() > tolerance:
            follow_logit_path(best, SMALL_PATH_AIM * tolerance, SMALL_PATH_STEPS)
            path_is_due = False
        if best.gaps.sum() <= tolerance:
            return
        aim = tolerance


@working("following the logit path")
def follow_logit_path(best: BestProfile, tolerance: float, steps: int) -> None:
    """Offers each point of the logit path of a game in which each player moves once.

    Args:
        best: The game, and the best profile so far.
        tolerance: The total regret at which to stop, in the payoffs' units.
        steps: The most steps to try.
    """
    equations = LogitEquations(best.payoffs, best.groups, best.decisions)
    path = Path(equations)
    with one_blas_thread():
        for _ in range(steps):
            unsolved = np.flatnonzero(best.gaps > tolerance / len(best.gaps))
            if best.gaps.sum() <= tolerance or not len(unsolved):
                return
            path.step(unsolved)
            best.offer(equations.policies(path.point))
