"""What to log next, so that a certificate tightens. ``docs/next-log.md`` explains it."""

from math import prod

import numpy as np

from ppenvs.core.files import PathLike
from ppenvs.data.dataset import Dataset
from ppenvs.policies import Policy, TablePolicy, TreePolicy, UniformPolicy
from ppenvs.policies.behavior_files import save_behavior
from ppenvs.policies.staged import StagedUniformPolicy
from pplearn.claims import Certifier
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.matching import MatchingCertifier
from pplearn.guarantees.holdout import NothingHeldOut
from pplearn.guarantees.review import Review
from pplearn.offline.designs.logged_rivals import for_logged_rivals
from pplearn.offline.designs.profiles import Design, Tables
from pplearn.offline.designs.trees import for_tree
from pplearn.offline.designs.worst_case import for_worst_case
from pplearn.offline.features import need
from pplearn.offline.features.claims import NothingRepeats
from pplearn.offline.stages import latest_policy
from pplearn.solvers.threads import one_blas_thread
from pplearn.task import Task

MOST_ENTRIES = 2**22  # of a policy's table; a bound on more needs over a billion episodes

AGAINST_DEVIATIONS = (
    "Each side's learned policy plays half of the episodes, against a rival who tries every "
    "action, since the certificate rests on those episodes alone."
)
AGAINST_LOGGED = (
    "The player takes its policy's likely actions more often, while any rivals go on as logged, "
    "since the certificate rests on the episodes that match the policy."
)
UNIFORM = (
    "Everyone tries every action equally often, since nothing narrower is expected to tighten the "
    "certificate more."
)
ONE_PROFILE = (
    "With several moves, a bound against the logged rivals needs one fixed policy for each seat "
    "throughout: log more episodes of the same behaviour."
)


class NextBehavior(list[tuple[float, list[Policy]]]):
    """A behaviour to log, as the list ``[(weight, profile), ...]`` that ``generate`` takes.

    Args:
        task: The task whose log it is to follow.
        profiles: Each profile's tables. The profiles weigh the same. With none, everyone plays
            uniformly, which continues a uniform log as one stage.
        purpose: A sentence on what it does and why.

    Attributes:
        policies: One policy for each seat, which blends its parts in the profiles. They suit an
            environment's ``opponent`` and agents that cannot share a draw, and gain less.
        purpose: The sentence.
    """

    def __init__(self, task: Task, profiles: Design, purpose: str) -> None:
        super().__init__((1 / len(profiles), _seated(task, tables)) for tables in profiles)
        if not profiles:
            kind = UniformPolicy if task.spec.stages is None else StagedUniformPolicy
            seats = range(task.spec.players)
            self.policies: list[Policy] = [kind(task.spec, seat) for seat in seats]
            self.purpose = UNIFORM
            self.append((1.0, self.policies))
            return
        blends = [np.mean(parts, axis=0) for parts in zip(*profiles, strict=True)]
        self.policies = _seated(task, blends)
        self.purpose = purpose

    def draw(self, rng: np.random.Generator | int | None = None) -> list[Policy]:
        """Draw the profile for one episode of an environment.

        Args:
            rng: A generator or a seed.

        Returns:
            A policy for each seat.
        """
        _, profile = self[int(np.random.default_rng(rng).integers(len(self)))]
        return profile

    def save(self, path: PathLike) -> None:
        """Write a file for ``ppenvs.load_behavior`` and ``pplearn generate --behavior``.

        Args:
            path: The file's exact name. A file that is there is replaced.
        """
        save_behavior(self, path)


def _seated(task: Task, tables: Tables) -> list[Policy]:
    if task.spec.stages is None:
        return [TablePolicy(task.spec, seat, table) for seat, table in enumerate(tables)]
    pairs = zip(task.data.protocol().tree.information, tables, strict=True)
    return [TreePolicy.of(task.spec, information, table) for information, table in pairs]


def obstacle_in_log(task: Task) -> str | None:
    """A sentence on why no behaviour can be advised for a log of this kind, or None."""
    spec, review = task.spec, Review.of(task)
    if review.field:
        return (
            "A field log has no behaviour to choose: log more auctions with the best rival bid in "
            "each, or where that stays hidden, vary your own bids at random."
        )
    if spec.stages and review.imports:
        return "No table of offers gives a certificate, so none can be tightened: try the policy."
    if review.rules:
        return (
            "The rules give every action's reward, so no behaviour is better than another: only "
            "more episodes tighten the certificate."
        )
    if spec.stages:
        return None if spec.zero_sum or not review.rivals else ONE_PROFILE
    if review.imports and need.for_counting(task):
        return (
            "Further episodes will bring new contexts, so no behaviour leads to a certificate: "
            "declare the rules, or use fewer contexts."
        )
    if any(prod(spec.policy_shape(seat)) > MOST_ENTRIES for seat in range(spec.players)):
        return "No feasible log certifies a policy with so many contexts and types: use fewer."
    return None


def obstacle(task: Task, certifier: Certifier) -> str | None:
    """A sentence on why no behaviour can be advised for a certifier's bound, or None."""
    reason, review = obstacle_in_log(task), Review.of(task)
    if reason:
        return reason
    if task.spec.stages and review.rivals and not certifier.worst_case:
        return ONE_PROFILE
    low, high = task.spec.reward_ranges[task.player]
    if isinstance(certifier, NothingHeldOut | NothingRepeats) or low == high:
        return certifier.obstacle()
    return violation(review, certifier.assumes)


@one_blas_thread()
def advise(task: Task, policy: Policy, certifier: Certifier, data: Dataset) -> NextBehavior:
    """Choose the behaviour to log next.

    Args:
        task: A task for which ``obstacle`` finds nothing.
        policy: The policy to certify. If the default learner kept an earlier one, the advice is
            for its latest.
        certifier: The bound to tighten.
        data: The log as it was given, which may know how the rivals played.

    Returns:
        The behaviour.
    """
    purpose = AGAINST_DEVIATIONS if certifier.worst_case else AGAINST_LOGGED
    if task.spec.stages:
        design = for_tree(task, policy.table)
    elif isinstance(certifier, MatchingCertifier):
        design = for_logged_rivals(task, policy.table, certifier.holdout, data)
    else:
        latest = latest_policy(task) if "latest" in task.shared else policy
        design = for_worst_case(task, latest.table)
    return NextBehavior(task, design, purpose)
