"""A user's function as a policy."""

from collections.abc import Callable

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
    """Ask a function once about each observation.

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
    table = np.zeros((len(observations), padded))
    for row, observation in zip(table, observations, strict=True):
        reply = function(observation.copy())
        if isinstance(reply, tuple) and len(reply) == 2 and reply[1] is None:
            reply = reply[0]  # Stable-Baselines3's predict returns (action, None)
        answer = np.asarray(reply).reshape(-1)
        if len(answer) == 1 and answer.dtype.kind in "iu" and 0 <= answer[0] < padded:
            row[answer[0]] = 1
        elif len(answer) in (count, padded):
            row[: len(answer)] = distribution("the policy function's answer", answer)
        else:
            raise ValueError(
                f"a policy function must return an integer action from 0 to {padded - 1} "
                f"or {count} probabilities, not {answer.tolist()}"
            )
    table[:, count - 1] += table[:, count:].sum(axis=1)  # a padded action means the last
    return table[:, :count]
