"""What a bound gives up for departures from its assumptions that are too weak for a check to see.

A check withholds a claim only on strong evidence, or sound logs would lose theirs. Below that
threshold, the departure is measured and paid for. That only ever lowers a bound, so its proof
stands. ``docs/certificate.md`` says what each payment covers.
"""

from collections.abc import Sequence
from math import inf, sqrt

import numpy as np
from scipy.special import ndtri

from ppenvs.core.checks import Array
from pplearn.guarantees.checks.order import Timeline
from pplearn.guarantees.columns import few_levels, groups, ranks, residuals
from pplearn.guarantees.review import Review

LEAST_ORDER = 1 / 24  # the variance of the times: half that of a log in its own order
SEAT_ERRORS = 1.5  # of the mean's own: measuring the weights adds about as much again


def latest_mean_at_least(
    timeline: Timeline,
    rewards: Array,
    delta: float,
    best_rival: Array | None = None,
    sizes: Array | None = None,
) -> float:
    """A lower confidence limit for a straight line through some rewards, at the log's end.

    The slope has two parts: that among episodes in which the player saw the same, which is the
    rivals' drift, and the rest, which is the drift of what it saw. Each gives a limit, since it is
    measured more closely than their sum, and the lower one counts.

    Args:
        timeline: The episodes.
        rewards: ``[n]``: what a policy earns in each, or NaN where that is unknown.
        delta: The chance that the limit is too high, by the normal approximation.
        best_rival: ``[n]``: the best rival bid, if nothing else of the rivals matters. Only what
            follows from it then counts as their drift, which leaves out much of the noise.
        sizes: ``[n]``: amounts that the rewards grow with. They are taken out of the slope.

    Returns:
        The limit, or infinity if a sort has destroyed the order of time.
    """
    known = np.isfinite(rewards)
    if not known.any():
        return inf
    rewards = rewards[known]
    runs, situations = groups(timeline.runs[known]), groups(timeline.situations()[known])
    times = residuals(timeline.times[known], runs)
    if times.var() < LEAST_ORDER:
        return inf
    scaled = rewards if sizes is None else rewards / sizes[known] * sizes[known].mean()
    of_rivals = residuals(scaled, situations)
    of_own = residuals(scaled - of_rivals, runs)
    # Each situation's own mean takes up one row's worth of the rivals' drift.
    of_rivals *= len(rewards) / max(len(rewards) - situations.max() - 1, 1)
    if best_rival is not None:
        keenness = few_levels(residuals(ranks(best_rival[known]), situations))
        of_rivals -= residuals(of_rivals, groups(keenness))
    limits = []
    for part in (of_rivals, of_own):
        rises = part * times * times.max() / (times @ times)  # they add up to the last half's rise
        error = sqrt(rewards.var() / len(rewards) + rises @ rises)
        limits.append(rewards.mean() + rises.sum() + ndtri(delta) * error)
    return float(min(limits))


def owed_to_wins(rewards: Array, weightings: Sequence[Array]) -> float:
    """The most that a mean falls when wins that may be too many weigh less.

    Args:
        rewards: ``[n]``: what a policy earns in each episode, or NaN where that is unknown.
        weightings: Each ``[n]``: weights of the episodes.

    Returns:
        The fall, or 0 if there is none.
    """
    known = np.isfinite(rewards)
    uneven = [weights[known] for weights in weightings if known.any() and np.ptp(weights[known])]
    falls = [rewards[known].mean() - np.average(rewards[known], weights=each) for each in uneven]
    return float(max([0.0, *falls]))


def fair_mean_at_least(rewards: Array, weightings: Sequence[Array], delta: float) -> float:
    """A lower confidence limit for a mean less what is ``owed_to_wins``, or infinity if nothing."""
    owed, known = owed_to_wins(rewards, weightings), rewards[np.isfinite(rewards)]
    if not owed:
        return inf
    error = SEAT_ERRORS * known.std() / sqrt(len(known))
    return float(known.mean() - owed + ndtri(delta) * error)


def after_departures(
    review: Review, value: float, rewards: Array, delta: float, best_rival: Array | None = None
) -> float:
    """Lower a bound for a weak drift and for a weak ranking of the seats.

    Args:
        review: The review of a log with untrusted rows.
        value: A bound on a policy's mean reward over the log.
        rewards: ``[n]``: what the policy earns in each of the ``review.untrusted`` episodes.
        delta: The greatest chance that the bound is false.
        best_rival: ``[n]``: the best rival bid, if nothing else of the rivals matters.

    Returns:
        A bound that is no higher.
    """
    if review.timeline and not review.behaviors:  # a claim against a mixture has no latest rival
        value = min(value, latest_mean_at_least(review.timeline, rewards, delta, best_rival))
    return min(value, fair_mean_at_least(rewards, review.unranked_weights, delta))
