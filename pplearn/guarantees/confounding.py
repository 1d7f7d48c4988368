"""What is left of an estimate when the logged players acted on something that the log lacks.

That something may have moved the rewards too. A row then shows what a policy would have earned only
if its action is the policy's, and any other row could have paid anything (Manski, 1990).
"""

from dataclasses import replace
from math import sqrt

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from ppenvs.data.counts import Counts
from ppenvs.policies import Policy
from pplearn.claims import Estimate
from pplearn.guarantees.columns import groups
from pplearn.guarantees.review import Review


def _informed_share(counts: Counts, seat: int) -> float:
    """How far a seat's actions go with a rival's action or type: 0 if not at all, 1 if wholly.

    It is the total variation from independence, given what the seat saw, over its greatest value.
    """
    axes = counts.spec.axes
    seen = groups(*(counts.codes[axis].astype(np.int64) for axis in axes.observation(seat)))
    rows = np.bincount(seen, counts.visits)
    actions = counts.codes[axes.action(seat)]
    play = sparse.csr_array((counts.visits / rows[seen], (actions, seen)))
    most = counts.rows - (play * play).sum(axis=0) @ rows
    distances = []
    for rival in set(range(counts.spec.players)) - {seat}:
        for axis in (axes.type(rival), axes.action(rival)):
            together = sparse.csr_array((counts.visits, (actions, counts.codes[axis])))
            apart = play @ sparse.csr_array((counts.visits, (seen, counts.codes[axis])))
            distances.append(abs(together - apart).sum() / 2)
    return float(min(max(distances) / most, 1.0)) if most else 1.0


def allow_for_confounding(
    review: Review, estimate: Estimate, policy: Policy, worst_case: bool
) -> Estimate:
    """Stretch an estimate from logged rewards over all that correlated players could have hidden.

    Args:
        review: The review of a log of one move.
        estimate: A model's estimate, which takes the actions to be independent.
        policy: The policy, on the log's own codes.
        worst_case: Whether the estimate is of its worst case, and not against the logged rivals.

    Returns:
        The estimate. Its value moves towards the least that the log shows the policy to earn, as
        far as the actions are correlated.
    """
    task = review.representative
    counts, seat = task.counts, task.player
    contexts, types, actions = (counts.codes[axis] for axis in task.spec.axes.policy(seat))
    chances = policy.rows(contexts, types)[np.arange(len(actions)), actions]
    agreeing = chances * counts.visits / counts.rows
    least, most = task.spec.reward_ranges[seat]
    earned = agreeing @ counts.mean(seat)
    unknown = 1 - agreeing.sum()
    low, high = earned + unknown * least, earned + unknown * most
    value = estimate.value - _informed_share(counts, seat) * max(estimate.value - low, 0)
    if worst_case:  # which also turns on rivals who never played
        gap = estimate.exploitability and (0.0, most - least)
        return replace(estimate, value=float(value), low=least, high=most, exploitability=gap)
    margin = ndtri(1 - task.delta / 2) * (most - least) / (2 * sqrt(counts.rows))
    low = max(min(low - margin, estimate.low), least)
    high = min(max(high + margin, estimate.high), most)
    return replace(estimate, value=float(value), low=float(low), high=float(high))
