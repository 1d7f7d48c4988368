"""What a learner is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.data.dataset import Dataset
from ppenvs.policies import Policy
from pplearn.claims import Certificate, Estimate


@dataclass(frozen=True)
class Task:
    """A learner reads the rows and the spec. It never calls ``data.game()``."""

    data: Dataset
    player: int
    delta: float
    seed: int

    @property
    def spec(self) -> Spec:
        return self.data.spec

    @property
    def counts(self) -> Counts:
        return self.data.counts()

    def require_zero_sum(self, method: str) -> None:
        if not self.spec.zero_sum:
            raise ValueError(
                f"{method} is a minimax learner, but this log is general-sum: use method 'auto' or "
                "'best_response', or log the game with objective='relative'"
            )


@dataclass(frozen=True)
class Learned:
    """A policy. A learner with its own certificate or estimate supplies a function that computes it."""

    policy: Policy | Array
    certify: Callable[[], Certificate] | None = None
    estimate: Callable[[], Estimate] | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """Whatever else the learner wants to report, as plain values."""
