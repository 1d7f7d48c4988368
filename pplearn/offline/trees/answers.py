"""What is claimed for a policy of several moves, whichever learner found it."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.views import Move
from ppenvs.engine.stages import StagedGame
from ppenvs.games.bargaining import Bargaining, trade
from ppenvs.policies import Policy, TreePolicy
from ppenvs.policies.staged import StagedFunctionPolicy, StagedPolicy
from pplearn.claims import Certifier, Estimate
from pplearn.guarantees.bounds.trees import HeldOut, LoggedRivalsCertifier, WorstCaseTreeCertifier
from pplearn.guarantees.review import Review
from pplearn.models.trees.estimates import logged_rivals_estimate, worst_case_estimate
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import TreeModel
from pplearn.offline.trees.planning import outside_support
from pplearn.task import Learned, Task


def answer(
    task: Task,
    table: Array,
    *,
    model: TreeModel | None = None,
    split: HeldOut | None = None,
    responds: bool = False,
    details: Mapping[str, float | str] | None = None,
) -> Learned:
    """Give a policy its certifier, its estimate and its share outside the log's support.

    Args:
        task: The task.
        table: The policy ``[1, X, A]``.
        model: The fitted game, if the learner has one. Otherwise an estimate fits it.
        split: The log's halves, if the learner saw only one.
        responds: Whether the claims are against the logged rivals even if the log is zero-sum.
        details: Whatever else the learner reports.

    Returns:
        The learner's answer.
    """
    log, review = TreeLog.of(task), Review.of(task)
    policy = TreePolicy.of(task.spec, log.tree.information[task.player], table)
    certifier: Certifier
    if task.spec.zero_sum and not responds:
        certifier = WorstCaseTreeCertifier(review, policy.table, split)
    else:
        certifier = LoggedRivalsCertifier(review, policy.table)
    estimator = worst_case_estimate if certifier.worst_case else logged_rivals_estimate

    def estimate() -> Estimate:
        fitted = model
        if fitted is None or review.representative is not task:
            fitted = fit_model(review.representative)
        return estimator(fitted, task.player, policy.table, task.delta)

    outside = outside_support(log, task.player, policy.table)
    return Learned(policy, certifier, estimate, {**(details or {}), "outside_support": outside})


def fit_model(task: Task, log: TreeLog | None = None) -> TreeModel:
    """The game that fits ``log``, or else all of ``task``'s episodes, under any declared rules."""
    if log is not None:
        return TreeModel(log, task.seed, _declared_returns(task))
    if "tree model" not in task.for_all_seats:
        task.for_all_seats["tree model"] = fit_model(task, TreeLog.of(task))
    return cast(TreeModel, task.for_all_seats["tree model"])


def _declared_returns(task: Task) -> Array | None:
    """Each seat's total ``[P, L]`` at each leaf, if the log is a table of offers."""
    rules, protocol = task.data.provenance.rules, task.data.protocol()
    if rules is None or not isinstance(protocol, Bargaining):
        return None

    def pay(move: Move) -> list[Array]:
        worths, payments = trade(protocol, rules.settings["discount"], move)
        return list(np.subtract(worths, payments))

    return StagedGame(protocol, None, pay, objective=task.spec.objective).returns


def own_answer(task: Task, policy: object) -> Learned:
    """The answer for what a user's learner returned.

    Args:
        task: The task.
        policy: A policy of several moves, a function of the observation, or a table ``[1, X, A]``.

    Returns:
        The policy as a table, with its certifier and its estimate.

    Raises:
        ValueError: If the policy is for another seat, or for a game of one move.
    """
    information = task.data.protocol().tree.information[task.player]
    if callable(policy) and not isinstance(policy, Policy):
        policy = StagedFunctionPolicy(task.spec, task.player, policy)
    if not isinstance(policy, Policy):
        return answer(task, np.asarray(policy))
    if not isinstance(policy, StagedPolicy) or policy.player != task.player:
        raise ValueError(
            f"the learner must return a policy of several moves for player {task.player}"
        )
    return answer(task, policy.tabulate(information))
