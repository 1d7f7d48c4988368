"""Chooses how to solve a zero-sum payoff in which both players move once.

The smallest contexts go to the simplex method, unless they have ties, and other small ones to an
interior-point method. The rest start with regret matching, and once it is cheaper to finish that
way, the interior-point method solves them on the actions still in contention. Every choice rests on
counted operations, so a game gets the same method in every run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.solvers import interior
from pplearn.solvers.equivalence import EquivalentActions
from pplearn.solvers.pivoting import unique_equilibria
from pplearn.solvers.pruning import PrunedRegretMatching
from pplearn.solvers.regret import MOST_ITERATIONS, iteration_seconds
from pplearn.solvers.saddle import Saddle
from pplearn.solvers.support import solve_on_support

MOST_PIVOTED_ACTIONS = 160
"""Of both players, over all types. Past this, the simplex method needs too many pivots to gain."""
FEW_CONTEXTS = 8
"""Fewer cannot share a pivot's overhead, so they must have at most half as many actions."""
INTERIOR_BATCH = 2**17
"""Matrix entries that the interior-point method solves together, so that they stay in the cache."""
PIVOTING_BATCH = 2**19
"""Likewise for the simplex method, most of whose steps read only a few rows."""
MATCHING_BATCH = 2**21
"""Likewise for regret matching, which makes no copies of them, in units of a payoff's ``work``."""
MARK_DECIMALS = 11
"""Contexts look alike if a mixture of their probes agrees this far, which is clear of rounding."""

WARM_START_ITERATIONS = 80
"""One round of regret matching pays as a warm start if the program costs this many iterations."""
TYPICAL_ITERATIONS = 100
TYPICAL_NARROWING = 3
"""About so many iterations leave about one action in so many in contention."""
SUPPORT_MARGIN = 10.0
"""Shares of the gap. It is wide, because an action wrongly left out costs a whole further solve."""
WAIT_FACTOR = 3
"""Waiting narrows the support, so wait until finishing costs at most this many times the wait."""
TREND_FROM = 500
HOPELESS_ITERATIONS = 30 * MOST_ITERATIONS
"""With no room for a program, give up if the trend calls for this many, once there is a trend."""


@dataclass(frozen=True)
class Contexts:
    """Some contexts of a zero-sum game, each of which is a matrix game to solve.

    Attributes:
        payoff: Player 0's, in its quickest form.
        targets: The gap ``[C]`` to reach in each.
        scales: The size ``[C]`` of each one's Q-values.
        probes: Each player's Q-values ``[C, X, A]`` against a random policy, the same in all.
    """

    payoff: TwoPlayerPayoff
    targets: Array
    scales: Array
    probes: Sequence[Array]

    def __len__(self) -> int:
        return len(self.targets)

    def select(self, indices: Array) -> "Contexts":
        """The contexts at these ``indices``, which must be in increasing order."""
        if len(indices) == len(self):
            return self
        payoff = self.payoff.select(indices)
        probes = [q[indices] for q in self.probes]
        return Contexts(payoff, self.targets[indices], self.scales[indices], probes)

    @property
    def matrix_shape(self) -> tuple[int, int]:
        """The rows and the columns of each context's matrix."""
        first, second = self.probes
        return first[0].size, second[0].size

    @property
    def program_seconds(self) -> float:
        """Roughly how long the interior-point method takes on all the actions."""
        return interior.seconds(len(self), *self.matrix_shape)


def solve_contexts(contexts: Contexts, live: Array) -> list[Array]:
    """Solves the contexts in which something is at stake.

    Of several that seem to hold the same game, one is solved, and its answer is tried in the rest.

    Args:
        contexts: All of the game's.
        live: The indices of those to solve. Play in the others is uniform.

    Returns:
        Each player's policy ``[C, X, A]``, whose rows have yet to be scaled to sum to 1.
    """
    policies = [np.ones(q.shape) for q in contexts.probes]
    originals = _originals(contexts, live)
    is_copy = originals != live
    _solve_each(contexts, live[~is_copy], policies)
    if is_copy.any():
        copies = live[is_copy]
        for policy in policies:
            policy[copies] = policy[originals[is_copy]]
        first, second = policies
        missed = Saddle.measure(contexts.payoff, first, second).gaps > contexts.targets
        _solve_each(contexts, copies[missed[copies]], policies)
    return policies


def _originals(contexts: Contexts, live: Array) -> Array:
    """For each ``live`` context, the most demanding one whose probes are a multiple of its own."""
    if len(live) < 2:
        return live
    scales = contexts.scales[live]
    marks = np.zeros(len(contexts))
    for q in contexts.probes:
        flat = q.reshape(len(q), -1)
        marks += flat @ np.cos(np.arange(flat.shape[1]))  # weights with no simple relation
    marks = (marks[live] / scales).round(MARK_DECIMALS)
    order = np.lexsort((contexts.targets[live] / scales, marks))
    return live[order][marks[order].searchsorted(marks)]


def _solve_each(contexts: Contexts, live: Array, policies: Sequence[Array]) -> None:
    """Writes into ``policies`` the solutions of the ``live`` contexts, a batch at a time."""
    most_actions = MOST_PIVOTED_ACTIONS // (2 if len(live) < FEW_CONTEXTS else 1)
    if sum(contexts.matrix_shape) <= most_actions:
        live = np.setdiff1d(live, _solve_by_pivots(contexts, live, policies), assume_unique=True)
    if not len(live):
        return
    if _whole_program_is_quicker(contexts):
        solve = _solve_whole
        batch_size = INTERIOR_BATCH // prod(contexts.matrix_shape)
    else:
        solve = _solve_in_stages
        batch_size = int(MATCHING_BATCH * len(contexts) / contexts.payoff.work)
    for batch in counted("batch of contexts", _batches(live, batch_size)):
        for policy, solved in zip(policies, solve(contexts.select(batch)), strict=True):
            policy[batch] = solved


def _batches(indices: Array, size: int) -> list[Array]:
    """Even parts of ``indices``, of at most ``size`` each if that is positive."""
    return np.array_split(indices, ceil(len(indices) / max(size, 1))) if len(indices) else []


def _solve_by_pivots(contexts: Contexts, live: Array, policies: Sequence[Array]) -> list[int]:
    """Writes into ``policies`` what the simplex method solves, and lists those contexts."""
    _, types, _ = contexts.payoff.axes.split(contexts.payoff.shape)
    solved = []
    batches = _batches(live, PIVOTING_BATCH // prod(contexts.matrix_shape))
    for batch in counted("batch of contexts", batches):
        chosen = contexts.select(batch)
        first, second = unique_equilibria(chosen.payoff.matrices(), types)
        untied = first.any(axis=(-2, -1))
        if untied.any():
            saddle = Saddle.measure(chosen.payoff, first, second)
            met = untied & (saddle.gaps <= chosen.targets)
            solved += batch[met].tolist()
            for policy, found in zip(policies, saddle.policies, strict=True):
                policy[batch[met]] = found[met]
        if untied.mean() < 1 / 2:  # the other batches will have ties too
            break
    return solved


def _whole_program_is_quicker(contexts: Contexts) -> bool:
    """Whether it beats regret matching, both alone and followed by a narrower program."""
    height, width = contexts.matrix_shape
    iteration = iteration_seconds(contexts.payoff)
    precision = contexts.scales.sum() / max(contexts.targets.sum(), 1e-300)
    alone = _iterations_to_divide_gap(precision) * iteration
    narrower = interior.seconds(1, height // TYPICAL_NARROWING, width // TYPICAL_NARROWING)
    staged = TYPICAL_ITERATIONS * iteration + len(contexts) * narrower
    return contexts.program_seconds < min(alone, staged) and interior.fits(height, width)


def _iterations_to_divide_gap(factor: float) -> float:
    """By how much the count of iterations t must grow, as the gap falls about as 1 / t²."""
    return factor**0.5


def _solve_whole(contexts: Contexts) -> list[Array]:
    """The interior-point method on all the actions, with a warm start where that pays."""
    payoff = contexts.payoff
    guess = []
    if WARM_START_ITERATIONS * iteration_seconds(payoff) <= contexts.program_seconds:
        matching = PrunedRegretMatching(payoff, contexts.scales)
        matching.run(contexts.targets)
        for q, policy in zip(contexts.probes, matching.plans, strict=True):
            evened = EquivalentActions(q).averaged(policy)
            guess.append(evened.reshape(len(contexts), -1))
    shapes = [q.shape for q in contexts.probes]
    sizes = [np.full(types, actions) for _, types, actions in shapes]
    flat = interior.interior_point(payoff.matrices(), sizes, contexts.targets, guess)
    return [policy.reshape(shape) for policy, shape in zip(flat, shapes, strict=True)]


def _solve_in_stages(contexts: Contexts) -> list[Array]:
    """Regret matching, until it is done or a program on the contenders is the quicker finish."""
    matching = PrunedRegretMatching(contexts.payoff, contexts.scales)
    classes = [EquivalentActions(q) for q in contexts.probes]
    while True:
        unsolved = matching.run(contexts.targets)
        if not len(unsolved):
            break
        supports = _likely_supports(matching, classes)
        heights, widths = (mask[unsolved].sum(axis=(-2, -1)).tolist() for mask in supports)
        programs = list(zip(heights, widths, strict=True))
        has_room = interior.fits(*max(programs, key=prod))
        finishing = sum(interior.seconds(1, *program) for program in programs)

        growth = _iterations_to_divide_gap((matching.gaps / contexts.targets).max())
        continuing = matching.seconds * (growth - 1)
        worth_finishing = finishing < min(continuing, WAIT_FACTOR * matching.seconds)
        exhausted = matching.iterations >= MOST_ITERATIONS
        if has_room and (exhausted or worth_finishing):
            for context in unsolved:
                _finish(contexts, context, matching, supports, classes)
            break
        has_trend = matching.iterations > TREND_FROM
        hopeless = has_trend and matching.iterations * growth > HOPELESS_ITERATIONS
        if exhausted or (hopeless and not has_room):
            break
    return [classes[seat].averaged(matching.plans[seat]) for seat in (0, 1)]


def _likely_supports(
    matching: PrunedRegretMatching, classes: Sequence[EquivalentActions]
) -> list[Array]:
    """Each player's mask ``[C, X, A]`` of one action from each class that is in contention."""
    supports = []
    for own, contenders in zip(classes, matching.contenders(SUPPORT_MARGIN), strict=True):
        supports.append(own.representatives & (own.averaged(contenders) > 0))
    return supports


def _finish(
    contexts: Contexts,
    context: int,
    matching: PrunedRegretMatching,
    supports: Sequence[Array],
    classes: Sequence[EquivalentActions],
) -> None:
    """Solves one context on its support, and writes the answer over ``matching``'s if better."""
    saddle = solve_on_support(
        contexts.select(np.array([context])).payoff,
        policies=[policy[[context]] for policy in matching.plans],
        support=[mask[context] for mask in supports],
        candidates=[own.representatives[context] for own in classes],
        target=contexts.targets[context],
    )
    if saddle.gap < matching.gaps[context]:
        for policy, exact in zip(matching.plans, saddle.policies, strict=True):
            policy[context] = exact[0]
