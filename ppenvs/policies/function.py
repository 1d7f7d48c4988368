"""A user's function as a policy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, distribution
from ppenvs.core.spec import Spec
from ppenvs.policies.base import Policy
from ppenvs.policies.table import TablePolicy

PolicyFunction = Callable[[Array], ArrayLike | tuple[ArrayLike, None]]
"""From one observation to an action's code or to the probabilities of the actions."""


TRIALS = 1024
"""Calls that must repeat an earlier answer before a function counts as deterministic. One that
strays once in a hundred calls passes once in 30,000 times."""
LEAST_ROUNDS = 4
"""Rounds over all observations, however many there are, since only a few may be random."""
SAMPLES = 1000
"""Answers that are averaged, which gives each probability a standard error under 0.016."""
MOST_TABULATED_OBSERVATIONS = 2**14
"""A function is asked at every observation in advance if there are at most this many, which
takes under a second. It is part of what a seed means."""
PROBES = 24
"""Observations that are asked twice before an answer is reused. A function that picks one of two
networks at random for each call passes once in 17 million times."""
LARGEST_BATCH = 2**15
"""Observations in one call of a function, which keeps a network's layers to some megabytes."""


@dataclass(frozen=True)
class Batched:
    """Marks a policy function, such as a network, as one that takes many observations at once.

    It serves wherever a function does: as an opponent, as a behaviour and in ``evaluate``.

    Attributes:
        function: From observations ``[n, size]`` to actions ``[n]`` or probabilities ``[n, A]``.
            With continuous bids, it returns the bids.
    """

    function: PolicyFunction

    def __call__(self, observation: Array) -> ArrayLike:
        """The function's answer to a batch ``[n, size]``, or its row for one observation."""
        answer = _reply(self.function, np.atleast_2d(observation))
        return answer if np.ndim(observation) == 2 else np.atleast_1d(answer)[0]


class FunctionPolicy(Policy):
    """A function from one observation to an action or to the probabilities of the actions.

    A function that returns actions may be drawing them at random. So ``at`` asks it several times,
    and averages its answers if they vary.

    Args:
        spec: The description of the game.
        player: The seat.
        function: The function.

    Attributes:
        sampled: Whether ``at`` has had to average.
    """

    kind = "function"

    def __init__(self, spec: Spec, player: int, function: PolicyFunction) -> None:
        super().__init__(spec, player)
        self.function = function
        self.sampled = False

    def rows(self, contexts: Array, types: Array) -> Array:
        """One answer ``[n, A]`` for each of these contexts and types."""
        return self._ask(self.layout.observations(self.player, contexts, types))

    def at(self, contexts: Array) -> Array:
        """The answers ``[n, X, A]`` at every type in these contexts, averaged if they vary."""
        observations = self.layout.every_observation(self.player, contexts)
        table, averaged = settled(lambda: self._ask(observations))
        self.sampled |= averaged
        return table.reshape(len(contexts), -1, table.shape[1])

    def select_types(self, codes: Array) -> Policy:
        """The policy itself: the function's observations fix the numbering of the types."""
        return self

    def arrays(self) -> dict[str, Array]:
        """A function has none, so this raises ``ValueError``."""
        raise ValueError("a function cannot be saved as a policy; save a TablePolicy of its table")

    def _ask(self, observations: Array) -> Array:
        count = len(self.spec.actions[self.player])
        return ask(self.function, observations, count, self.layout.actions)


def tabulated(policy: Policy) -> Policy:
    """A function as a table where that is small, so that it is not called once for every row."""
    if not isinstance(policy, FunctionPolicy):
        return policy
    contexts, types, _ = policy.spec.policy_shape(policy.player)
    if contexts * types <= MOST_TABULATED_OBSERVATIONS:
        return TablePolicy(policy.spec, policy.player, policy.table)
    return policy


def settled(answer: Callable[[], Array]) -> tuple[Array, bool]:
    """Repeat a question, and average the answers if they vary.

    Args:
        answer: Gives a function's probabilities ``[n, A]`` at some fixed observations.

    Returns:
        The probabilities, and whether they are an average.
    """
    table = answer()
    all_pure = (table.max(axis=1) == 1).all()
    rounds = max(LEAST_ROUNDS, TRIALS // len(table)) if all_pure else 1
    if all(np.allclose(answer(), table) for _ in range(rounds)):
        return table, False
    for _ in range(1, SAMPLES):
        table = table + answer()
    return table / SAMPLES, True


def ask(function: PolicyFunction, observations: Array, count: int, padded: int) -> Array:
    """Get a function's answer to each observation.

    A ``Batched`` function gets them together. Any other gets one at a time, and a repeated one
    only once if it is seen to answer with probabilities that do not vary.

    Args:
        function: The function.
        observations: ``[n, size]``.
        count: The seat's number of actions, A.
        padded: The most actions of any seat.

    Returns:
        Its answers as probabilities ``[n, A]``.

    Raises:
        ValueError: An answer is neither an action nor probabilities.
    """
    if isinstance(function, Batched):
        table = _ask_together(function, observations, count, padded)
    else:
        table = _ask_sparingly(partial(_ask_each, function, count, padded), observations)
    table[:, count - 1] += table[:, count:].sum(axis=1)  # a padded action means the last
    return table[:, :count]


def reply_of(function: Callable[[Array], object], observations: Array) -> object:
    """What a user's ``function`` answers to ``observations``, which it cannot change."""
    reply = function(observations.copy())
    if isinstance(reply, tuple) and len(reply) == 2 and reply[1] is None:
        reply = reply[0]  # Stable-Baselines3's predict returns (action, None)
    return reply


def _reply(function: PolicyFunction, observations: Array) -> Array:
    return np.asarray(reply_of(function, observations))


def _ask_each(function: PolicyFunction, count: int, padded: int, observations: Array) -> Array:
    table = np.zeros((len(observations), padded))
    for row, observation in zip(table, observations, strict=True):
        answer = _reply(function, observation).reshape(-1)
        if len(answer) == 1 and answer.dtype.kind in "iu" and 0 <= answer[0] < padded:
            row[answer[0]] = 1
        elif len(answer) in (count, padded):
            row[: len(answer)] = distribution("the policy function's answer", answer)
        else:
            raise ValueError(
                f"a policy function must return an integer action from 0 to {padded - 1} "
                f"or {count} probabilities, not {answer.tolist()}"
            )
    return table


def _ask_sparingly(ask_each: Callable[[Array], Array], observations: Array) -> Array:
    """A single action may have been drawn at random, so it never answers for another row."""
    if len(observations) <= 2 * PROBES:
        return ask_each(observations)
    first = ask_each(observations[:PROBES])
    if _is_single_action(first).all() or not np.array_equal(ask_each(observations[:PROBES]), first):
        return np.concatenate([first, ask_each(observations[PROBES:])])

    as_bytes = np.ascontiguousarray(observations).view(f"V{observations[0].nbytes}").ravel()
    _, distinct, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    table = ask_each(observations[distinct])[places]
    again = _is_single_action(table)
    again[distinct] = False
    table[again] = ask_each(observations[again])
    return table


def _is_single_action(table: Array) -> Array:
    return np.count_nonzero(table, axis=1) == 1


def _ask_together(function: Batched, observations: Array, count: int, padded: int) -> Array:
    table = np.zeros((len(observations), padded))
    for start in range(0, len(observations), LARGEST_BATCH):
        rows = table[start : start + LARGEST_BATCH]
        size = len(rows)
        answer = _reply(function, observations[start : start + size])
        are_codes = answer.dtype.kind in "iu" and answer.shape in ((size,), (size, 1))
        if are_codes and answer.min() >= 0 and answer.max() < padded:
            rows[np.arange(size), answer.ravel()] = 1
        elif not are_codes and answer.shape in ((size, count), (size, padded)):
            rows[:, : answer.shape[1]] = distribution("the policy function's answer", answer)
        else:
            raise ValueError(
                f"given {size} observations, a batched function must return {size} integer "
                f"actions from 0 to {padded - 1} or probabilities of shape {(size, count)}; "
                f"this one returned {answer.dtype} of shape {answer.shape}"
            )
    return table
