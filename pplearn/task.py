"""What a learner is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import cast

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.data.dataset import Dataset
from ppenvs.policies import Policy
from pplearn.claims import Certifier, Estimate


class NoAdviceError(ValueError):
    """The log supports no advice, on how to play or on what to log next. The message says why."""


@dataclass(frozen=True)
class Task:
    """One seat's policy, to be learned from one log.

    Attributes:
        data: The log. ``fit`` hands it over with nothing that leads to the game behind it.
        player: The seat to learn for.
        delta: The greatest chance that the certificate is false.
        seed: The seed of every random choice.
        shared: Work that the learner and the claims about its policy share, by name.
    """

    data: Dataset
    player: int
    delta: float
    seed: int
    shared: dict[str, object] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def spec(self) -> Spec:
        """The grids, the reward ranges and whatever else is public."""
        return self.data.spec

    @property
    def for_all_seats(self) -> dict[str, object]:
        """Work that does not depend on the seat, by name, which ``Result.for_player`` reuses."""
        return cast(dict[str, object], self.shared.setdefault("all seats", {}))

    @property
    def counts(self) -> Counts:
        """The visits and reward totals of each logged cell."""
        return self.data.counts()

    def require_zero_sum(self, method: str) -> None:
        """Refuse a general-sum log.

        Args:
            method: The learner's name, for the message.

        Raises:
            ValueError: If the log is general-sum.
        """
        if not self.spec.zero_sum:
            raise ValueError(
                f"{method} is a minimax learner, but this log is general-sum: use method 'auto' or "
                "'best_response', or log the game with objective='relative'"
            )


@dataclass(frozen=True)
class Learned:
    """A learner's answer.

    Attributes:
        policy: The policy, or its probabilities ``[C, X, A]``.
        certifier: How to bound the policy's value. None suits a learner that used every row: on a
            zero-sum log it gets the bound that holds for all policies at once.
        estimate: Computes an estimate of the value that the certifier bounds. Without a certifier
            it only saves fitting the default estimate's model again.
        details: Whatever else the learner wants to report, as plain values.
    """

    policy: Policy | Array
    certifier: Certifier | None = None
    estimate: Callable[[], Estimate] | None = None
    details: Mapping[str, float | str | None] = field(default_factory=dict)
