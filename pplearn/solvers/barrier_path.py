"""Follows a barrier's path to an equilibrium of a general-sum tree, by Newton's method.

On the path, each sequence's probability times its slack is the same number, and those numbers add
up to a bound on the total regret. It starts from uniform play and the bound shrinks at each step.
In a zero-sum game this is the central path of the linear program. Elsewhere the path can turn back,
and the steps then jump across to another branch. That succeeds in bargaining games in which
learning rules cycle, but nothing guarantees it, so every point is measured.
"""

from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from pplearn.solvers import tree_newton
from pplearn.solvers.threads import one_blas_thread
from pplearn.solvers.tree_newton import LEAST_PROBABILITY, TreeSystem
from pplearn.solvers.tree_search import TreeSearch


class Pace(NamedTuple):
    """How boldly the path is followed.

    Attributes:
        shrinkage: The factor on the bound after a step that went well.
        caution: The share by which ``D`` is raised, which shortens the steps near a turn.
        damping: The share of each state's stake that is added to ``D``, which calms the states
            where several actions are nearly as good.
        largest_factor: A step multiplies or divides no probability or slack by more than this.
        steps: The most steps.
    """

    shrinkage: float
    caution: float
    damping: float
    largest_factor: float
    steps: int


PACES = (
    Pace(shrinkage=0.8, caution=0.1, damping=0.01, largest_factor=4.0, steps=120),
    Pace(shrinkage=0.8, caution=0.1, damping=0.02, largest_factor=2.5, steps=160),
    Pace(shrinkage=0.9, caution=0.3, damping=tree_newton.DAMPING, largest_factor=4.0, steps=240),
)
"""The first solves most hard games in under 80 steps, and the others fail on different ones. The
last is hardly damped, for fine tolerances."""
BRIEF_PACE = PACES[0]._replace(steps=60)
"""For a caller who would rather have a good profile soon."""
NEAR_BOUNDARY = 0.9
WARINESS = 50
"""If a step would take that share of some probabilities or slacks, the bound shrinks less: by the
share of all the others to this power, so that it nearly stands still once 5% are affected."""
FINAL_BOUND = 0.5
"""Of the tolerance. The bound stays there until the regret has followed it."""
LEAST_BOUND = 0.3
"""Of the latest regret. After a jump the bound rises again, or the steps never regain the path."""
MOST_STEP_SECONDS = 0.2
"""By the estimate of a step's cost. A game that needs more is left to the learning rules."""


def is_affordable(search: TreeSearch) -> bool:
    """Whether the game of a ``search`` is small enough for ``follow_barrier_path``."""
    assembly = tree_newton.ENTRY_SECONDS * search.entries
    if assembly > MOST_STEP_SECONDS:
        return False
    blocks = search.slopes(search.uniform).values()
    row_lengths = np.concatenate([np.diff(block.tocsr().indptr) for block in blocks])
    return tree_newton.iteration_seconds(search.trees, row_lengths) <= MOST_STEP_SECONDS


@working("following the barrier's path")
def follow_barrier_path(search: TreeSearch, tolerance: float, pace: Pace) -> None:
    """Offers each point to a search, until that is within the tolerance or the steps run out.

    Args:
        search: The game, and the best profile so far.
        tolerance: The total regret to aim at.
        pace: How boldly to go.
    """
    trees = search.trees
    cuts = np.cumsum([tree.size for tree in trees])[:-1]
    plans, losses = search.offer([tree.uniform() for tree in trees])
    bound = float(plans @ losses)
    plans = np.maximum(plans, LEAST_PROBABILITY)
    slacks = losses + bound / (len(plans) * plans)
    system = None
    with one_blas_thread():
        for _ in range(pace.steps):
            if search.gap <= tolerance:
                return
            if system is None or len(trees) > 2:  # with two players, the slopes are constant
                system = TreeSystem(trees, search.slopes(np.split(plans, cuts)), search.stakes)
            ratios = slacks / plans
            try:
                system.factor((1 + pace.caution) * ratios, pace.damping)
            except RuntimeError:
                return
            aims = bound / (len(plans) * plans)
            plan_step = system.solve(aims - losses)
            slack_step = aims - slacks - ratios * plan_step
            if not np.isfinite(slack_step).all():
                return

            clear = (plan_step > -NEAR_BOUNDARY * plans) & (slack_step > -NEAR_BOUNDARY * slacks)
            trust = clear.mean() ** WARINESS
            bound = max(bound * (1 - trust * (1 - pace.shrinkage)), FINAL_BOUND * tolerance)
            slacks = _moved(slacks, slack_step, pace.largest_factor)
            weights = np.split(_moved(plans, plan_step, pace.largest_factor), cuts)
            policies = [tree.policy(own) for tree, own in zip(trees, weights, strict=True)]
            plans, losses = search.offer(policies)
            plans = np.maximum(plans, LEAST_PROBABILITY)
            bound = max(bound, LEAST_BOUND * float(plans @ losses))


def _moved(values: Array, step: Array, largest_factor: float) -> Array:
    """Positive ``values`` after a ``step``, which is cut short for each one on its own."""
    return np.clip(values + step, values / largest_factor, values * largest_factor)
