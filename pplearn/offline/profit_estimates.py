"""Estimates of what a policy learned for profit earns. Like bounds, they weigh clusters alike."""

from dataclasses import replace
from math import inf

import numpy as np
from scipy.special import ndtri, stdtrit

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted
from ppenvs.policies import TablePolicy
from pplearn.claims import Estimate
from pplearn.guarantees.bounds.worst_case import RivalDeviations
from pplearn.guarantees.columns import groups
from pplearn.guarantees.review import Review
from pplearn.guarantees.wording import AGAINST_LOGGED, WORST_CASE
from pplearn.models.profit.hindsight import Hindsight, may_hide_an_auction
from pplearn.models.profit.interface import ProfitModel
from pplearn.models.profit.replay import Replay
from pplearn.offline.unknown_rules import fit_profits
from pplearn.task import Task

REGRESSING = "a regression on the logged rewards"
FOLDS = 5  # each refit sees 80% of the log, near the learner's own 70%
MOST_CROSS_VALIDATED = 20_000  # rows; on more, a policy's own training rows hardly flatter it


def standard_error(rewards: Array) -> float:
    """That of the mean of independent ``rewards`` ``[n]``, which is infinite for a single one."""
    return float(rewards.std() / np.sqrt(len(rewards) - 1)) if len(rewards) > 1 else inf


def interval(review: Review, value: float, error: float, source: str) -> Estimate:
    """Student's interval around a mean against the logged rivals.

    Args:
        review: The log's review.
        value: The mean reward.
        error: Its standard error.
        source: Where they come from, to end the label's sentence.

    Returns:
        The estimate.
    """
    task, units = review.task, len(review.independent)
    low, high = task.spec.reward_ranges[task.player]
    margin = inf
    if units > 1:
        margin = float(stdtrit(units - 1, 1 - task.delta / 2)) * error
    # An outcome so rare that the log may well have missed it, such as a win by a low bid.
    margin = max(margin, (high - low) / (2 * units + 2))
    label = f"The policy's {AGAINST_LOGGED}, from {source}."
    return Estimate(value, max(value - margin, low), min(value + margin, high), label)


def replaying(replay: Replay) -> str:
    """The words for where an estimate from a ``replay`` comes from."""
    return f"replaying the log under the {replay.rules.name} rules"


def replayed_estimate(review: Review, replay: Replay, table: Array, responded: bool) -> Estimate:
    """Estimate a policy's mean reward against the logged rivals, under known rules.

    Args:
        review: The log's review.
        replay: A replay of any of its rows.
        table: The policy ``[C, X, A]``.
        responded: Whether the policy is a best response, which its training rows flatter. The
            estimate is then cross-validated.

    Returns:
        The estimate.
    """
    data = review.task.data
    rows = data.to_arrow()
    units = groups(data.clusters()) if review.clustered else np.arange(len(rows))
    sizes = np.bincount(units)
    rewards = replay.on(rows).rewards(table)
    if responded and FOLDS <= len(rows) <= MOST_CROSS_VALIDATED:
        folds = (units if len(sizes) >= FOLDS else np.arange(len(rows))) % FOLDS
        for fold in counted("cross-validating", range(FOLDS)):
            scored = folds == fold
            refitted = replay.on(rows.filter(~scored)).best_response()
            rewards[scored] = replay.on(rows.filter(scored)).rewards(refitted)
    means = np.bincount(units, rewards) / sizes
    return interval(review, float(means.mean()), standard_error(means), replaying(replay))


def worst_case_estimate(review: Review, replay: Replay, table: Array) -> Estimate:
    """Estimate a policy's worst case under known zero-sum rules.

    Args:
        review: The log's review.
        replay: A replay of any of its rows.
        table: The policy ``[C, X, A]``.

    Returns:
        The estimate.
    """
    task = review.task
    rows = review.representative.data.to_arrow()
    shuffled = rows.take(np.random.default_rng(task.seed).permutation(len(rows)))
    low, high, error = RivalDeviations(replay.on(shuffled), table).bracket()
    margin = float(ndtri(1 - task.delta / 2)) * error
    label = f"The policy's {WORST_CASE}, from {replaying(replay)}."
    return Estimate((low + high) / 2, low - margin, high + margin, label)


def _share_never_met(task: Task, table: Array) -> float:
    """How often the policy would meet a rival's action that its own never met in the log.

    Of several rivals, it is the one for whom that is commonest.
    """
    counts, axes, player = task.counts, task.spec.axes, task.player
    shares = []
    for rival in set(range(task.spec.players)) - {player}:
        logged = counts.total([axes.action(player), axes.action(rival)])
        faced = counts.total([*axes.observation(player), axes.action(rival)])
        meetings = np.einsum("cxa,cxb->ab", table, faced, optimize=True)
        shares.append(meetings[logged == 0].sum() / counts.rows)
    return float(max(shares))


def _on_exact_bids(review: Review, estimate: Estimate, table: Array) -> Estimate:
    """Stretch an estimate from bins of bids to what the auction that the log shows would pay."""
    task = review.representative
    spec, seat = task.spec, task.player
    if spec.actions[seat].edges is None or not may_hide_an_auction(spec):
        return estimate
    hindsight = Hindsight.of(spec, seat, task.data.to_arrow())
    if hindsight is None:
        return estimate
    earned = hindsight.earnings(TablePolicy(spec, seat, table))
    source = f"{REGRESSING} and a replay of the auction that they show"
    replayed = interval(review, float(earned.mean()), standard_error(earned), source)
    low = min(estimate.low, replayed.low, replayed.value)
    return replace(replayed, low=low, high=max(estimate.high, replayed.high, replayed.value))


def regression_estimate(review: Review, model: ProfitModel, table: Array) -> Estimate:
    """Estimate a policy's mean reward against the logged rivals, without the rules.

    Args:
        review: The log's review.
        model: The model that the policy was learned from.
        table: The policy ``[C, X, A]``.

    Returns:
        The estimate.
    """
    task = review.representative
    if review.clustered:  # the learner's model took every episode for an independent one
        model = fit_profits(task.counts, task.player, task.seed)
    value, error = model.value(table, len(task.data))
    estimate = interval(review, value, error, REGRESSING)
    estimate = _on_exact_bids(review, estimate, table)
    if review.actions_independent:
        return estimate
    # Players who acted together never showed some meetings, which the regression can only guess.
    share = _share_never_met(task, table)
    low, high = task.spec.reward_ranges[task.player]
    return replace(
        estimate,
        value=estimate.value + share * ((low + high) / 2 - estimate.value),
        low=estimate.low + share * (low - estimate.low),
        high=estimate.high + share * (high - estimate.high),
    )
