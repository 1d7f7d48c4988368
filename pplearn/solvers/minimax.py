"""Chooses how to solve a zero-sum payoff.

Small contexts go straight to an interior-point method. Others start with regret matching, and once it is
cheaper to finish that way, the interior-point method solves them on the actions still in contention.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.solvers import interior
from pplearn.solvers.regret import RegretMatching, iteration_seconds
from pplearn.solvers.saddle import Saddle
from pplearn.solvers.support import solve_on_support
from pplearn.solvers.twins import ROUNDING, Twins

EXACT_CELLS = 2**23
INTERIOR_BATCH = 2**17  # matrix entries solved together, so that they stay in the cache
MATCHING_BATCH = 2**21  # likewise, in a payoff's `work`
SUPPORT_MARGIN = (
    10.0  # wide, because an action that was wrongly left out costs a whole further solve
)
MOST_ITERATIONS = 30_000


def default_tolerance(shape: tuple[int, ...], span: float) -> float:
    """The gap that a game of this shape, with rewards this far apart, reaches quickly."""
    return max(span, 1e-300) * (5e-10 if prod(shape) <= EXACT_CELLS else 5e-5)


def minimax(payoff: TwoPlayerPayoff, tolerance: float, weights: Array | None = None) -> Saddle:
    """The best pair of policies found, aiming at a gap of ``tolerance``. Player 0 maximises.

    Each context is held to its own part of the tolerance, in proportion to its entry of ``weights``, or by
    default to what is at stake in it. Actions that always pay alike get equal probabilities.
    """
    quick, rng = payoff.quickest(), np.random.default_rng(0)
    probes = [
        quick.against(seat, normalize(rng.random(payoff.policy_shape(1 - seat)))) for seat in (0, 1)
    ]
    sizes = np.add(*(np.abs(q).max(axis=2).sum(axis=1) for q in probes))
    stakes = np.add(*(np.ptp(q, axis=2).sum(axis=1) for q in probes))
    targets = np.maximum(
        0.98 * tolerance * normalize(stakes if weights is None else weights), ROUNDING * sizes
    )
    policies = [np.ones(q.shape) for q in probes]
    live, count = np.flatnonzero(stakes > ROUNDING * sizes), len(sizes)
    if not len(live):
        return Saddle.measure(payoff, *policies)
    direct = _is_small(quick, precision=sizes.sum() / max(targets.sum(), 1e-300))
    step = (
        INTERIOR_BATCH // prod(payoff.shape[1:])
        if direct
        else int(MATCHING_BATCH * count / quick.work)
    )
    batches = np.array_split(live, -(-len(live) // max(step, 1)))

    def solved(batch: Array) -> list[Array]:
        part = quick if len(batch) == count else quick.select(batch)
        if direct and 80 * iteration_seconds(part) > _whole_seconds(
            part
        ):  # too small even for a warm start
            return _whole(part, targets[batch])
        matching, twins = RegretMatching(part, sizes[batch]), [Twins(q[batch]) for q in probes]
        if direct:
            matching.run(targets[batch])
            return _whole(part, targets[batch], list(map(Twins.shared, twins, matching.policies)))
        return list(map(Twins.shared, twins, _in_stages(part, targets[batch], matching, twins)))

    for batch in batches:
        for policy, values in zip(policies, solved(batch), strict=True):
            policy[batch] = values
    return Saddle.measure(payoff, *policies)


def _is_small(payoff: TwoPlayerPayoff, precision: float) -> bool:
    """Whether the whole program is cheaper than regret matching, alone or followed by a third of it."""
    count, x0, x1, a0, a1 = payoff.shape
    iteration, third = iteration_seconds(payoff), interior.seconds(1, x0 * a0 // 3, x1 * a1 // 3)
    staged = min(precision**0.5 * iteration, 100 * iteration + count * third)
    return _whole_seconds(payoff) < staged and interior.fits(x0 * a0, x1 * a1)


def _whole_seconds(payoff: TwoPlayerPayoff) -> float:
    count, x0, x1, a0, a1 = payoff.shape
    return interior.seconds(count, x0 * a0, x1 * a1)


def _whole(payoff: TwoPlayerPayoff, targets: Array, policies: Sequence[Array] = ()) -> list[Array]:
    count, x0, x1, a0, a1 = payoff.shape
    guess = [policy.reshape(count, -1) for policy in policies]
    first, second = interior.interior_point(
        payoff.matrices(), [np.full(x0, a0), np.full(x1, a1)], targets, guess
    )
    return [first.reshape(-1, x0, a0), second.reshape(-1, x1, a1)]


def _in_stages(
    payoff: TwoPlayerPayoff, targets: Array, matching: RegretMatching, twins: list[Twins]
) -> list[Array]:
    while len(unsolved := matching.run(targets)):
        contenders = zip(twins, matching.contenders(SUPPORT_MARGIN), strict=True)
        guesses = [twin.distinct & (twin.shared(mask) > 0) for twin, mask in contenders]
        counts = np.transpose([guess[unsolved].sum(axis=(1, 2)) for guess in guesses]).tolist()
        finishing = sum(interior.seconds(1, *pair) for pair in counts)
        longer = (matching.gaps / targets).max() ** 0.5  # the gap falls about as 1 / t²
        remaining, spent = matching.seconds * (longer - 1), matching.iterations >= MOST_ITERATIONS
        room = interior.fits(*max(counts, key=prod))
        # Waiting narrows the guess, so wait until regret matching has cost a third as much as finishing would.
        if (spent or finishing < min(remaining, 3 * matching.seconds)) and room:
            for context in unsolved:
                one = payoff.select(np.array([context])) if len(targets) > 1 else payoff
                guess, distinct = (
                    [mask[context] for mask in guesses],
                    [twin.distinct[context] for twin in twins],
                )
                policies = [policy[[context]] for policy in matching.policies]
                saddle = solve_on_support(one, policies, guess, distinct, targets[context])
                if saddle.gap < matching.gaps[context]:
                    for policy, exact in zip(matching.policies, saddle.policies, strict=True):
                        policy[context] = exact[0]
            break
        if spent or (
            not room
            and matching.iterations > 500
            and matching.iterations * longer > 30 * MOST_ITERATIONS
        ):
            break
    return matching.policies
