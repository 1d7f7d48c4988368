"""The built-in learners. A new one is one function and one line in ``LEARNERS``."""

import inspect
from collections.abc import Callable, Iterable
from pkgutil import resolve_name

from ppenvs.core.checks import choice
from ppenvs.data.field_rows import FIELD
from ppenvs.data.format import CONTINUOUS, ONE_MOVE, STEPS, Header
from pplearn.task import Learned

_IN_MONEY = {
    "auto": "pplearn.offline.field:bid_function",
    "best_response": "pplearn.offline.field:bid_function",
    "bid_function": "pplearn.offline.field:bid_function",
}
LEARNERS = {
    ONE_MOVE: {
        "auto": "pplearn.offline.routing:auto",
        "ppa_exact": "pplearn.offline.tabular:ppa_exact",
        "ppa_learning": "pplearn.offline.tabular:ppa_learning",
        "ppa_pmd": "pplearn.pmd.learner:ppa_pmd",
        "best_response": "pplearn.offline.routing:best_response",
        "count_pessimism": "pplearn.offline.tabular:ppa_exact",
        "plug_in": "pplearn.offline.tabular:plug_in",
        "cloning": "pplearn.offline.tabular:cloning",
        "commonest": "pplearn.offline.naive:commonest",
        "greedy": "pplearn.offline.naive:greedy",
    },
    STEPS: {
        "auto": "pplearn.offline.trees.pooled:auto",
        "best_response": "pplearn.offline.trees.pooled:best_response",
        "count_pessimism": "pplearn.offline.trees.baselines:count_pessimism",
        "plug_in": "pplearn.offline.trees.baselines:plug_in",
        "cloning": "pplearn.offline.trees.baselines:cloning",
        "commonest": "pplearn.offline.trees.naive:commonest",
        "greedy": "pplearn.offline.trees.naive:greedy",
    },
    FIELD: _IN_MONEY,
    CONTINUOUS: _IN_MONEY,
}
"""For each kind of log, the function of a ``Task`` and its own options that a method stands for.
Each is imported when it is first used."""


def method_names() -> list[str]:
    """The names that ``fit`` takes as its ``method``, on one kind of log or another."""
    names = [name for learners in LEARNERS.values() for name in learners]
    return list(dict.fromkeys(names))


def function_name(method: str) -> str:
    """Where a method's code is, as ``module:function``, for the first kind of log that it takes.

    A name that is not a method's is returned as it is.
    """
    for learners in LEARNERS.values():
        if method in learners:
            return learners[method]
    return method


def unsuitable(method: str, header: Header) -> ValueError:
    """The error for a method that does not take a kind of log, with the methods that do."""
    suitable = ", ".join(LEARNERS[header.kind])
    return ValueError(f"{method} does not take {header.row_format.noun}; use one of {suitable}")


def built_in(method: str, header: Header, options: Iterable[str]) -> Callable[..., Learned]:
    """Find the learner that a method's name stands for.

    Args:
        method: One of ``method_names()``.
        header: That of the log which it will learn from.
        options: The names of the options that it will get.

    Returns:
        The function.

    Raises:
        ValueError: If the method is unknown, or does not take this log or these options.
    """
    choice("method", method, method_names())
    learners = LEARNERS[header.kind]
    if method not in learners:
        raise unsuitable(method, header)
    learner: Callable[..., Learned] = resolve_name(learners[method])
    _, *known = inspect.signature(learner).parameters
    for name in options:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise ValueError(f"{method} has no option {name!r}; it takes {takes}")
    return learner
