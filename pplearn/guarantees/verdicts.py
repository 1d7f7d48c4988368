"""Every certificate and estimate is issued here, once the log has passed its assumptions."""

from collections.abc import Callable
from dataclasses import replace
from math import isfinite, sqrt

import numpy as np
from scipy.special import betaincinv

from ppenvs.policies import Policy
from pplearn.claims import Assumption, Bounds, Certificate, Certifier, Estimate
from pplearn.guarantees import wording
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.confounding import allow_for_confounding
from pplearn.guarantees.review import Review

DROPPED_RISK = 0.1  # of delta, for the share of dropped episodes, which is far surer than a value
ROUNDING = 1e-9  # of the reward range: a bound no further above its floor says nothing
WITHIN_NOISE = 0.3  # of an interval's half: with such a bias, a 95% interval is a 91% one
BINNED_ACTIONS = {Assumption.EXACT_OWN_ACTIONS, Assumption.EXACT_RIVAL_ACTIONS}
ESTIMATE_TOLERATES = BINNED_ACTIONS | {
    Assumption.DECLARED_RANGE,
    Assumption.FIXED_BEHAVIOR,
    Assumption.SIMULTANEOUS,
}
"""Failures that a model can allow for, or that its scope can state. Any other rules it out."""


def _bounds_with_dropped(review: Review, certifier: Certifier) -> Bounds:
    """The bounds, had every dropped episode paid the least."""
    task, dropped = review.task, review.dropped
    if not dropped:
        return certifier.bounds(task.delta)
    kept = certifier.bounds((1 - DROPPED_RISK) * task.delta)
    # The Clopper-Pearson bound on the chance that an episode is dropped.
    share = float(betaincinv(dropped + 1, len(task.data), 1 - DROPPED_RISK * task.delta))
    gap = kept.exploitability
    if gap is not None:
        low, high = task.spec.reward_ranges[task.player]
        gap += share * (high - low - gap)
    value = kept.value + share * (certifier.floor() - kept.value)
    return replace(kept, value=value, exploitability=gap)


def _nothing(review: Review, certifier: Certifier, reason: str) -> Certificate:
    task = review.task
    low, high = review.reward_range
    gap = high - low if certifier.worst_case else None
    text = f"{reason} {wording.assumptions(review, certifier)}"
    return Certificate(low, gap, task.delta, text, trivial=True, reason=reason)


def certify(review: Review, certifier: Certifier) -> Certificate:
    """Issue a certificate.

    Args:
        review: The log's review.
        certifier: The proof, for the policy in question.

    Returns:
        The bounds in words, or a trivial certificate with its reason.
    """
    reason = violation(review, certifier.assumes) or certifier.obstacle()
    if reason:
        return _nothing(review, certifier, reason)
    task = review.task
    bounds = _bounds_with_dropped(review, certifier)
    low, high = review.reward_range
    rounding = ROUNDING * (high - low) if isfinite(high - low) else 0.0
    if bounds.value <= certifier.floor() + rounding:
        return _nothing(review, certifier, certifier.too_little)
    scope = ", ".join([*wording.scope(review, certifier.worst_case), *certifier.limits])
    subject = wording.ALONE if review.alone else wording.AGAINST_LOGGED
    if certifier.worst_case:
        subject = f"{wording.WORST_CASE}, {scope}" if scope else wording.WORST_CASE
    assumed = wording.assumptions(review, certifier)
    sentences = [f"The bound is on the policy's {subject}.", bounds.basis, assumed]
    text = " ".join(filter(None, sentences))
    figures = (bounds.value, bounds.exploitability, task.delta)
    return Certificate(*figures, text, trivial=False, scope=scope, measure=certifier.measure)


def estimate_obstacle(review: Review, certifier: Certifier) -> str | None:
    """What rules out even an estimate of the value that ``certifier`` bounds, or None."""
    return violation(review, certifier.assumes - ESTIMATE_TOLERATES)


def _widened_for_bins(review: Review, estimate: Estimate) -> Estimate:
    """Allow for an exact action's earning less or more than its bin did on average.

    The allowance is what a reward would change across one bin, if it changed by its standard
    deviation across them all.
    """
    task, counts = review.task, review.task.counts
    means = counts.mean(task.player)
    deviations = means - np.average(means, weights=counts.visits)
    squares = counts.visits @ deviations**2 + counts.scatter(task.player).sum()
    bins = min(len(grid) for grid in task.spec.actions if grid.edges is not None)
    allowance = sqrt(squares / counts.rows) / bins
    gap = estimate.exploitability
    if gap is not None:
        gap = max(gap[0] - allowance, 0.0), gap[1] + allowance
    low, high = estimate.low - allowance, estimate.high + allowance
    return replace(estimate, low=low, high=high, exploitability=gap)


def _widened_for_copies(review: Review, estimate: Estimate) -> Estimate:
    """Allow for equal rows being copies, which make the players' actions look correlated.

    The interval grows to the width that the distinct rows alone would give it.
    """
    if not review.imports or review.task.spec.stages:
        return estimate
    rows = review.representative.data.to_arrow()
    distinct = rows.group_by(rows.column_names).aggregate([])
    growth = sqrt(len(rows) / len(distinct)) - 1
    below = growth * (estimate.value - estimate.low)
    above = growth * (estimate.high - estimate.value)
    gap = estimate.exploitability
    if gap is not None:
        gap = max(gap[0] - above, 0.0), gap[1] + below
    least, most = review.reward_range
    low, high = max(estimate.low - below, least), min(estimate.high + above, most)
    return replace(estimate, low=low, high=high, exploitability=gap)


def _without_extra_wins(estimate: Estimate, certifier: Certifier) -> Estimate:
    """Take off what a weak ranking, or missing losses, may have added beyond the noise."""
    owed, margin = certifier.owed_to_extra_wins(), estimate.value - estimate.low
    if owed <= WITHIN_NOISE * margin:
        return estimate
    floor = certifier.floor()
    value, low = (max(end - owed, min(floor, end)) for end in (estimate.value, estimate.low))
    return replace(estimate, value=value, low=low)


def vet_estimate(
    review: Review, certifier: Certifier, policy: Policy, compute: Callable[[], Estimate]
) -> Estimate | None:
    """Issue an estimate of the value that a certifier bounds.

    Args:
        review: The log's review.
        certifier: Says which value it is, and what it assumes.
        policy: The policy, on the log's own codes.
        compute: Computes the model's estimate.

    Returns:
        The estimate with its scope, or None if the log shows that it would mislead.
    """
    if estimate_obstacle(review, certifier):
        return None
    estimate = _without_extra_wins(compute(), certifier)
    if violation(review, certifier.assumes & BINNED_ACTIONS):
        estimate = _widened_for_bins(review, estimate)
    limits = [*wording.scope(review, certifier.worst_case), *certifier.limits]
    if review.dropped:
        share = review.dropped_share
        lowered = estimate.low + share * min(certifier.floor() - estimate.low, 0)
        estimate = replace(estimate, low=lowered)
        limits.append(f"with the dropped {share:.1%} of episodes counted only in the low end")
    if violation(review, {Assumption.SIMULTANEOUS}):
        estimate = _widened_for_copies(review, estimate)
        if review.rules:  # whatever the bidders all saw, a replay pays them rightly
            limits.append("if the correlated bids were sealed, so that no bidder saw another's")
        elif not review.task.spec.stages:
            estimate = allow_for_confounding(review, estimate, policy, certifier.worst_case)
            limits.append("allowing for whatever made the logged actions correlated")
    if review.task.spec.range_declared:
        estimate = replace(estimate, low=max(estimate.low, min(certifier.floor(), estimate.value)))
    return replace(estimate, scope=", ".join(limits), measure=certifier.measure)
