"""The default learner on a zero-sum log that was gathered in stages.

The later rows check a policy from the earlier ones far more tightly than one that was chosen on
them. So where they only confirm the earlier policy, it stays.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ppenvs.policies import Policy, TablePolicy
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.zero_sum import MOST_ROWS, Earlier, ZeroSumCertifier
from pplearn.guarantees.gaps import can_list
from pplearn.guarantees.review import Review
from pplearn.models.zero_sum.estimate import SCORED_CELLS, estimate, sample_contexts, worst_cases
from pplearn.models.zero_sum.fitting import posterior_of
from pplearn.models.zero_sum.posterior import PosteriorModel
from pplearn.offline.auto import auto
from pplearn.task import Learned, Task

LEAST_LATER = 0.3  # of the rows: from fewer, a fixed policy's bound is no tighter than from all
TOLERATED_LOSS = 0.1  # of the certified gain, in the value that the model expects


def as_table_policy(task: Task, learned: Learned) -> Policy:
    """The policy in a built-in learner's answer to a task of one move."""
    if isinstance(learned.policy, Policy):
        return learned.policy
    return TablePolicy(task.spec, task.player, learned.policy)


def _earlier(task: Task) -> tuple[Earlier, Learned] | None:
    """What was learned by the end of the last stage that enough rows follow, if there is one."""
    review = Review.of(task)
    ends = task.data.provenance.boundaries[1:]
    stage = int(np.count_nonzero(ends <= min((1 - LEAST_LATER) * ends[-1], MOST_ROWS)))
    if not stage or not review.may_adapt or not can_list(task.data):
        return None
    if violation(review, ZeroSumCertifier.assumes):
        return None
    first_rows = task.data.head(int(ends[stage - 1]))
    tasks = [replace(task, data=first_rows, player=seat) for seat in (0, 1)]
    answers = list(map(auto, tasks))
    tables = [policy.table for policy in map(as_table_policy, tasks, answers)]
    return Earlier(len(first_rows), 1 / (stage * (stage + 1)), tables), answers[task.player]


def _expected_loss(model: PosteriorModel, kept: Policy, latest: Policy) -> float:
    """How much lower the kept policy's worst case is than the latest's, in plausible games."""
    sample = sample_contexts(model, SCORED_CELLS, model.rng)
    games = model.draws(sample.contexts, sample.draws, model.rng)
    ours, theirs = (worst_cases(games, each.at(sample.contexts)) for each in (kept, latest))
    return float((theirs - ours).mean(axis=0) @ sample.weights)


def latest_policy(task: Task) -> Policy:
    """The default learner's policy from all the rows, which is learned once for each task."""
    return as_table_policy(task, _latest(task))


def _latest(task: Task) -> Learned:
    learned = task.shared.get("latest")
    if not isinstance(learned, Learned):
        learned = task.shared["latest"] = auto(task)
    return learned


def auto_in_stages(task: Task) -> Learned:
    """Learn from every row, but keep an earlier stage's policy if it is as good and much surer.

    Args:
        task: A zero-sum log without rules, and a seat.

    Returns:
        The policy. If it is an earlier one, ``details["learned_from"]`` counts its rows.
    """
    learned, found = _latest(task), _earlier(task)
    if found is None:
        return learned
    earlier, earlier_answer = found
    latest, kept = as_table_policy(task, learned), as_table_policy(task, earlier_answer)
    for_latest = ZeroSumCertifier(Review.of(task), latest, earlier)
    for_kept = replace(for_latest, policy=kept)
    if for_latest.obstacle():
        return learned
    gain = for_kept.value_at_least(task.delta) - for_latest.value_at_least(task.delta)
    if gain > 0:
        model = posterior_of(task)
        if _expected_loss(model, kept, latest) <= TOLERATED_LOSS * gain:
            details = {**earlier_answer.details, "learned_from": earlier.rows}
            return Learned(kept, for_kept, partial(estimate, task, kept.at, model), details)
    compute = learned.estimate or partial(estimate, task, latest.at)
    return replace(learned, certifier=for_latest, estimate=compute)
