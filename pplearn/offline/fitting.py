"""``fit``: from a log to a policy. A new learner is one function and one line in ``LEARNERS``."""

import copy
import inspect
from collections.abc import Callable
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from ppenvs.core.checks import choice, number, whole_number
from ppenvs.core.files import PathLike
from ppenvs.data.dataset import Dataset, load_dataset
from ppenvs.policies import FunctionPolicy, Policy, TablePolicy
from pplearn.claims import Certificate, Estimate
from pplearn.task import Learned, Task

LEARNERS = {
    "auto": "pplearn.offline.auto:auto",
    "ppa_exact": "pplearn.offline.tabular:ppa_exact",
    "ppa_learning": "pplearn.offline.tabular:ppa_learning",
    "ppa_pmd": "pplearn.pmd.learner:ppa_pmd",
    "best_response": "pplearn.offline.profit:best_response",
    "plug_in": "pplearn.offline.tabular:plug_in",
    "cloning": "pplearn.offline.tabular:cloning",
}


def method_names() -> list[str]:
    return list(LEARNERS)


class Result:
    """A learned policy. Its certificate and estimate are computed from the log when first asked for."""

    def __init__(self, method: str, task: Task, learned: Learned) -> None:
        self.method = method
        self.task = task
        self.details = learned.details
        self._learned = learned
        policy: Any = learned.policy
        if not isinstance(policy, Policy):
            kind = FunctionPolicy if callable(policy) else TablePolicy
            policy = kind(task.spec, task.player, policy)
        self.policy: Policy = copy.copy(policy)
        self.policy.game = task.data.game_name

    @cached_property
    def certificate(self) -> Certificate:
        if self._learned.certify:
            return self._learned.certify()
        if self.task.spec.zero_sum:
            from pplearn.guarantees.certificate import certify

            return certify(self.task, self.policy)
        from pplearn.offline.profit import uncertified

        return uncertified(self.task)

    @cached_property
    def estimate(self) -> Estimate | None:
        if self._learned.estimate:
            return self._learned.estimate()
        if not self.task.spec.zero_sum:
            return None
        from pplearn.models.estimate import estimate

        return estimate(self.task, self.policy.at)

    def __repr__(self) -> str:
        return f"<Result of {self.method} for player {self.task.player} on {len(self.task.data):,} episodes>"


def fit(
    data: Dataset | PathLike,
    method: str | Callable[..., Any] = "auto",
    player: int = 0,
    delta: float = 0.05,
    seed: int = 0,
    **options: Any,
) -> Result:
    """Learn ``player``'s policy from a log. The certificate fails with probability at most ``delta``.

    ``method`` is one of ``method_names()``, whose own arguments go in ``options``, or a function
    ``learner(data, player, seed) -> policy``, which gets the log without its game's identity.
    """
    data = load_dataset(data)
    task = Task(
        data,
        data.spec.seat(player),
        number("delta", delta, 0, 1, strict=True),
        whole_number("seed", seed, 0),
    )
    if callable(method):
        policy = method(data.anonymous(), task.player, task.seed, **options)
        return Result(
            getattr(method, "__name__", "custom"), task, Learned(getattr(policy, "policy", policy))
        )
    learner = resolve_name(LEARNERS[choice("method", method, LEARNERS)])
    known = list(inspect.signature(learner).parameters)[1:]
    if unknown := [name for name in options if name not in known]:
        raise ValueError(
            f"{method} has no option {unknown[0]!r}; it takes {', '.join(known) or 'none'}"
        )
    return Result(method, task, learner(task, **options))
