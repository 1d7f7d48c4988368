"""``fit``: from a log to a policy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.catalog.loading import load_dataset
from ppenvs.core.checks import Array, number, whole_number
from ppenvs.core.files import PathLike
from ppenvs.core.progress import working
from ppenvs.data.dataset import Dataset
from ppenvs.data.field_dataset import seat_dataset
from ppenvs.data.field_rows import FIELD
from ppenvs.data.format import CONTINUOUS
from ppenvs.policies import FunctionPolicy, Policy, TablePolicy
from pplearn.claims import Certificate, Certifier, Estimate
from pplearn.guarantees import verdicts
from pplearn.guarantees.assumptions import refusal
from pplearn.guarantees.bounds.zero_sum import ZeroSumCertifier
from pplearn.guarantees.holdout import NothingHeldOut
from pplearn.guarantees.review import Review
from pplearn.offline.methods import built_in, unsuitable
from pplearn.offline.own_answers import every_policy, one_policy
from pplearn.task import Learned, NoAdviceError, Task

if TYPE_CHECKING:
    from pplearn.offline.advice import NextBehavior

LEAST_FRESH_SHARE = 0.1  # with fewer fresh draws, a policy is better for learning from the repeats

OwnLearner: TypeAlias = Callable[..., object]
"""``learner(data, player, seed, **options)``, which returns a policy, its table or a result, or a
list with one for every seat."""


class Result:
    """A learned policy. Its certificate and estimate are computed when first asked for.

    Attributes:
        method: The learner's name.
        data: The log as it was given.
        task: What the learner was given, from which nothing leads to the game.
        policy: The policy, which holds only what its player may know.
        coded_policy: The same policy on the log's own codes. Where the seats share a grid of
            types, it shows the rivals' values, so it is for reports and never for sharing.
        own_types: The log's codes of the types that ``policy`` has.
        details: Whatever else the learner reported, as plain values.
    """

    def __init__(
        self,
        method: str,
        data: Dataset,
        task: Task,
        learned: Learned,
        refit: Callable[[int], "Result"],
    ) -> None:
        self.method = method
        self.data = data
        self.task = task
        self.details = learned.details
        self._learned = learned
        self._refit = refit
        self.coded_policy = _as_policy(task, learned.policy)
        self.own_types = _own_types(task)
        fingerprint = (data.header.game or {}).get("fingerprint")
        self.policy = self.coded_policy.made_for(data.game_name, fingerprint)
        if len(self.own_types) < len(task.spec.types[task.player]):
            self.policy = self.policy.select_types(self.own_types)

    def for_player(self, player: int) -> "Result":
        """The same learner's result for another seat.

        A learner that returned every seat's policy is not run again, and a game of several
        moves is not fitted again.

        Args:
            player: The seat.

        Returns:
            What ``fit`` gives for that seat, with its own certificate.
        """
        return self._refit(player)

    @cached_property
    def certifier(self) -> Certifier:
        """The proof behind the certificate: the learner's own, or else the log's default."""
        if self._learned.certifier:
            return self._learned.certifier
        if self.task.spec.zero_sum:
            return ZeroSumCertifier(Review.of(self.task), self.coded_policy)
        return NothingHeldOut()

    @cached_property
    @working("certifying")
    def certificate(self) -> Certificate:
        """What the log proves about the policy, or why it proves nothing."""
        return verdicts.certify(Review.of(self.task), self.certifier)

    @cached_property
    @working("estimating")
    def estimate(self) -> Estimate | None:
        """A model's interval for the value that the certificate bounds.

        It is None where the learner has no model of a general-sum log, and where the log shows
        that an estimate would mislead, which ``certificate.reason`` then explains.
        """
        review, compute = Review.of(self.task), self._learned.estimate
        if self._learned.certifier is None and self.task.spec.zero_sum:
            from pplearn.models.zero_sum.estimate import estimate  # which is slow to import

            if compute is None or review.representative is not self.task:
                compute = partial(estimate, review.representative, self.coded_policy.at)
        if compute is None:
            return None
        return verdicts.vet_estimate(review, self.certifier, self.coded_policy, compute)

    @cached_property
    @working("planning the next log")
    def next_behavior(self) -> "NextBehavior":
        """What ``generate``'s ``behavior`` should be next, to tighten the certificate most.

        Raises:
            NoAdviceError: If no choice of behaviour would help, with what would.
        """
        from pplearn.offline import advice  # which is slow to import

        reason = advice.obstacle(self.task, self.certifier)
        if reason:
            raise NoAdviceError(reason)
        return advice.advise(self.task, self.coded_policy, self.certifier, self.data)

    def __repr__(self) -> str:
        episodes = f"{len(self.task.data):,} episodes"
        return f"<Result of {self.method} for player {self.policy.player} on {episodes}>"


def _as_policy(task: Task, policy: object) -> Policy:
    """A learner's policy, table or function as a policy."""
    if isinstance(policy, Policy):
        return policy
    if callable(policy):
        return FunctionPolicy(task.spec, task.player, policy)
    return TablePolicy(task.spec, task.player, cast(ArrayLike, policy))


def _own_answer(task: Task, policy: object) -> Learned:
    """What a user's learner returned, as a learner's answer."""
    if task.spec.stages is None:
        return Learned(_as_policy(task, policy))
    from pplearn.offline.trees.answers import own_answer  # which is slow to import

    return own_answer(task, policy)


def _own_types(task: Task) -> Array:
    """The player's type codes, less those that an import took from a rival's private values."""
    spec, grid = task.spec, task.spec.types[task.player]
    shared = task.data.provenance.rules is not None and len(grid) > 1
    if not shared or spec.stages or spec.symmetric or grid.edges is not None:
        return np.arange(len(grid))
    return np.unique(task.counts.codes[spec.axes.type(task.player)])


def _for_learning(data: Dataset) -> Dataset:
    """The rows with each random draw counted once, and with nothing that leads to their game."""
    fresh = len(data) - data.provenance.repeated_rows
    if fresh >= LEAST_FRESH_SHARE * len(data):
        data = data.without_repeats()
    return data.anonymous()


def _seated(learned: Learned, data: Dataset, seat: int) -> Learned:
    """A field learner's answer, as the policy of a seat in the continuous game of ``data``."""
    policy = cast(Policy, learned.policy)
    rebuild: type = type(policy)
    return replace(learned, policy=rebuild(data.spec, seat, **policy.arrays()))


def fit(
    data: Dataset | PathLike,
    method: str | OwnLearner = "auto",
    player: int = 0,
    delta: float = 0.05,
    seed: int = 0,
    **options: object,
) -> Result:
    """Learn one player's policy from a log.

    Args:
        data: A dataset, its folder or its id in the catalogue.
        method: One of ``method_names()``, or a function ``learner(data, player, seed)`` that
            returns a policy or its table ``[C, X, A]``, or a list with one for every seat. No
            learner can reach the log's game.
        player: The seat to learn for.
        delta: The greatest chance that the certificate is false.
        seed: The seed of every random choice.
        **options: The method's own arguments. A field log takes ``cost_rule``: one's own cost or
            value as a share of a contract's size, or the least and greatest share.

    Returns:
        The policy, with its certificate and estimate.

    Raises:
        NoAdviceError: If the log lacks types that any advice would need.
        ValueError: If an argument is invalid, or the method does not suit the log.
    """
    return _Fitting(load_dataset(data), method, delta, seed, options).result(player)


@dataclass(frozen=True)
class _Fitting:
    """One call of ``fit``, which can answer for any seat.

    Attributes:
        profile: Every seat's policy, once a user's learner has returned them together.
        for_all_seats: The work that every seat's task shares.
    """

    data: Dataset
    method: str | OwnLearner
    delta: float
    seed: int
    options: dict[str, object]
    profile: list[object] = field(default_factory=list)
    for_all_seats: dict[str, object] = field(default_factory=dict)

    @working("learning")
    def result(self, player: int) -> Result:
        data, method = self.data, self.method
        seat = data.spec.seat(player)
        task = self._task(seat)
        task.shared["all seats"] = self.for_all_seats
        reason = refusal(Review.of(task))
        if reason:
            raise NoAdviceError(reason)
        if callable(method):
            learned = _own_answer(task, self._own_policy(method, task))
            return Result(getattr(method, "__name__", "custom"), data, task, learned, self.result)
        learned = built_in(method, data.header, self.options)(task, **self.options)
        if data.header.kind == CONTINUOUS:
            learned = _seated(learned, data, seat)
        return Result(method, data, task, learned, self.result)

    def _task(self, seat: int) -> Task:
        delta = number("delta", self.delta, 0, 1, strict=True)
        seed = whole_number("seed", self.seed, 0)
        rows = _for_learning(self.data)
        if self.data.header.kind == CONTINUOUS:
            return Task(seat_dataset(rows, seat), 0, delta, seed)  # a field log is one bidder's
        return Task(rows, seat, delta, seed)

    def _own_policy(self, learner: OwnLearner, task: Task) -> object:
        if task.data.header.kind == FIELD:
            raise unsuitable("your own learner", self.data.header)
        if not self.profile:
            answer = learner(task.data.anonymous(), task.player, task.seed, **self.options)
            profile = every_policy(answer, task.spec.players)
            if profile is None:
                return one_policy(answer)
            self.profile.extend(profile)
        return self.profile[task.player]
