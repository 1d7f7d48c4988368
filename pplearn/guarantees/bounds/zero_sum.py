"""Bounds on any policy's worst-case value and exploitability, from a zero-sum log alone.

``docs/certificate.md`` proves them and uses the same names. They hold for every policy at once, so
the policy may be chosen on the same rows in any way. Rewards are scaled to [0, 1] throughout.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.policies import Policy
from pplearn.claims import Assumption, Bounds, Certifier
from pplearn.guarantees.assumptions import OF_EVERY_BOUND, OF_LOGGED_REWARDS
from pplearn.guarantees.bounds.evidence import (
    LARGEST_RATE,
    RewardEvidence,
    ScaledBound,
    divergence,
    log_pure_policies,
)
from pplearn.guarantees.bounds.sequential import (
    AnyOrderEvidence,
    FixedPolicyEvidence,
    SequentialEvidence,
    Visits,
    horizon,
)
from pplearn.guarantees.review import Review
from pplearn.models.behavior import FEW_CONTEXTS

MOST_ROWS = 2**23  # that are bet on, which takes about a gigabyte; a longer log is thinned
SHORTER = (2, 4, 8, 16)  # agents that stop exploring are certified on these parts of their log
LAST_STAGES = 3  # whose starts are tried as the log's end too
TOLERATED = 0.3  # of a bound's price: about what betting in turn costs a fixed behaviour
FEW_REPEATS = 2  # rows for each context: with fewer, more rows would mostly add more contexts
ADAPTIVE = "The bounds hold even if the play followed earlier rewards."
SELDOM_REPEAT = (
    "Its contexts seldom repeat, and a bound must allow for any play of the rival in each: use "
    "fewer contexts, or read the estimate."
)


class Earlier(NamedTuple):
    """Policies that were learned from a log's first rows, and so were fixed before the rest.

    Attributes:
        rows: The number of those rows, which end a stage.
        share: The share of delta that goes with ending there. Over all stages it is at most 1.
        tables: Each seat's policy ``[C, X, A]``.
    """

    rows: int
    share: float
    tables: Sequence[Array]


def _lengths(review: Review, first: int) -> list[int]:
    """The numbers of rows from ``first`` on that are worth betting on, from the most down."""
    ends = review.task.data.provenance.boundaries[-1 - LAST_STAGES :] - first
    lengths = [*ends, *(ends[-1] // part for part in SHORTER)]
    return sorted({horizon(int(rows))[0] for rows in lengths if rows > 0}, reverse=True)


def _visits(review: Review, first: int, rows: int) -> Visits:
    """The visits of some consecutive rows, which are worked out once for both seats."""
    data, shared, name = review.task.data, review.task.shared, f"visits {first} {rows}"
    if name not in shared:
        if rows < len(data) or rows > MOST_ROWS:
            data = data.take(np.arange(first, first + rows, ceil(rows / MOST_ROWS)))
        shared[name] = Visits.of(data)
    return cast(Visits, shared[name])


def _evidence(
    review: Review, seat: int, delta: float, earlier: Earlier | None = None
) -> Iterator[RewardEvidence]:
    """Evidence that all holds at once: on any policy, or from later rows on an ``earlier`` one."""
    data, first = review.independent, earlier.rows if earlier else 0
    if not review.may_adapt:
        play_changes = not data.spec.deterministic and review.behavior_changes
        yield (AnyOrderEvidence if play_changes else RewardEvidence)(data.counts(), seat, delta)
    elif data.spec.deterministic:
        if first:
            data = data.take(np.arange(first, min(first + MOST_ROWS, len(data))))
        yield RewardEvidence(data.counts(), seat, delta, any_length=True)
    else:
        for rows in _lengths(review, first):
            visits, (_, share) = _visits(review, first, rows), horizon(rows)
            if earlier:
                yield FixedPolicyEvidence(visits, seat, delta * share, earlier.tables[seat])
            else:
                yield SequentialEvidence(visits, seat, delta * share)


def _best(
    evidence: Iterator[RewardEvidence], choose: Callable[[RewardEvidence], tuple[Array, float]]
) -> ScaledBound:
    """The highest bound on the policy that ``choose`` gives, along with its complexity."""
    bounds = []
    for each in evidence:
        policy, complexity = choose(each)
        bounds.append(each.bound(policy, complexity))
        # Fewer rows are no better, unless budgets were left in cells that the play gave up.
        if isinstance(each, SequentialEvidence) and len(bounds) == 1:
            if_fixed = each.if_fixed.bound(policy, complexity)
            if bounds[0].value > if_fixed.value - TOLERATED * if_fixed.price:
                break
    return max(bounds, key=lambda bound: bound.value)


@dataclass(frozen=True)
class ZeroSumCertifier(Certifier):
    """Bounds any policy in a zero-sum log. Half of delta bounds its value, and half the game's.

    Attributes:
        review: The log's review.
        policy: The policy, which may have been learned on the same rows.
        earlier: Policies from the log's first stages, which get half of each half of delta.
    """

    review: Review
    policy: Policy
    earlier: Earlier | None = None

    assumes = (OF_EVERY_BOUND | OF_LOGGED_REWARDS) - {Assumption.FIXED_BEHAVIOR} | {
        Assumption.RIVAL_TYPES_LOGGED,
        Assumption.RIVAL_BINS_HIDE_NOTHING,
        Assumption.EXACT_RIVAL_ACTIONS,
    }
    worst_case = True

    def floor(self) -> float:
        task = self.review.task
        return task.spec.reward_ranges[task.player][0]

    @property
    def _contexts_seldom_repeat(self) -> bool:
        """Whether more rows would mostly add contexts. An import lists only those that it met."""
        review = self.review
        contexts = len(review.task.spec.contexts)
        if contexts <= FEW_CONTEXTS:
            return False
        sparse = contexts * FEW_REPEATS > len(review.independent)
        return sparse or (bool(review.imports) and review.meets_new_contexts)

    @property
    def too_little(self) -> str:
        return SELDOM_REPEAT if self._contexts_seldom_repeat else super().too_little

    def obstacle(self) -> str | None:
        task = self.review.task
        low, high = task.spec.reward_ranges[task.player]
        if low == high:
            return "Every reward is the same, so there is nothing to bound: check the rewards."
        needed = log_pure_policies(task.spec, 1 - task.player) / LARGEST_RATE
        if len(self.review.independent) > needed:
            return None
        if self._contexts_seldom_repeat:
            return SELDOM_REPEAT
        return (
            f"The rival has so many policies that a bound needs far more than {needed:,.0f} "
            "independent episodes: log more, or use fewer contexts and types."
        )

    def _of_earlier(self, earlier: Earlier, seat: int, delta: float) -> ScaledBound:
        """Bound a seat's earlier policy. Its best answer is fixed too, so nothing is paid."""
        evidence = _evidence(self.review, seat, delta * earlier.share, earlier)
        return _best(evidence, lambda _: (earlier.tables[seat], 0.0))

    def _ours(self, delta: float) -> ScaledBound:
        """Bound the policy's worst case."""
        task, table = self.review.task, self.policy.table
        if self.earlier and np.array_equal(table, self.earlier.tables[task.player]):
            return self._of_earlier(self.earlier, task.player, delta)
        complexity = divergence(table) + log_pure_policies(task.spec, 1 - task.player)
        return _best(_evidence(self.review, task.player, delta), lambda _: (table, complexity))

    def _theirs(self, ours: ScaledBound, delta: float) -> float:
        """Bound the rival's worst case, and so the game's value.

        That is at most what our true equilibrium policy earns against any one rival policy. The
        equilibrium is fixed before the rows are seen, so no set of ours is paid for.
        """
        rival = 1 - self.review.task.player

        def safest(evidence: RewardEvidence) -> tuple[Array, float]:
            policy = evidence.safest_policy(ours)
            return policy, divergence(policy)

        value = _best(_evidence(self.review, rival, delta), safest).value
        if self.earlier:
            value = max(value, self._of_earlier(self.earlier, rival, delta).value)
        return value

    def value_at_least(self, delta: float) -> float:
        """The bound on the policy's value that ``bounds(delta)`` gives, without the other."""
        task = self.review.task
        low, high = task.spec.reward_ranges[task.player]
        return low + (high - low) * max(self._ours(self._part_of(delta)).value, 0.0)

    def _part_of(self, delta: float) -> float:
        """Each bound's share. A log that adapts may come to have earlier policies, or not."""
        return delta / 4 if self.review.may_adapt else delta / 2

    def bounds(self, delta: float) -> Bounds:
        task = self.review.task
        low, high = task.spec.reward_ranges[task.player]
        ours = self._ours(self._part_of(delta))
        if ours.value <= 0:
            return Bounds(low, high - low)
        theirs = self._theirs(ours, self._part_of(delta))
        gap = max(0.0, 1 - max(theirs, 0.0) - ours.value)
        basis = ADAPTIVE if self.review.may_adapt else ""
        return Bounds(low + (high - low) * ours.value, (high - low) * gap, basis)
