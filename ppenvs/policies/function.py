"""A user's function as a policy."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, distribution
from ppenvs.core.spec import Spec
from ppenvs.policies.base import Policy

PolicyFunction = Callable[[Array], ArrayLike | tuple[ArrayLike, None]]
"""From one observation to an action's code or to the probabilities of the actions."""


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
    TRIALS = 1024
    """Calls that must repeat an earlier answer before the function counts as deterministic. One
    that strays once in a hundred calls passes once in 30,000 times."""
    LEAST_ROUNDS = 4
    """Rounds over all observations, however many there are, since only a few may be random."""
    SAMPLES = 1000
    """Answers that are averaged, which gives each probability a standard error under 0.016."""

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
        table = self._ask(observations)
        if self._varies(observations, table):
            self.sampled = True
            for _ in range(1, self.SAMPLES):
                table = table + self._ask(observations)
            table = table / self.SAMPLES
        return table.reshape(len(contexts), -1, table.shape[1])

    def select_types(self, codes: Array) -> Policy:
        """The policy itself: the function's observations fix the numbering of the types."""
        return self

    def arrays(self) -> dict[str, Array]:
        """A function has none, so this raises ``ValueError``."""
        raise ValueError("a function cannot be saved as a policy; save a TablePolicy of its table")

    def _varies(self, observations: Array, answers: Array) -> bool:
        all_pure = (answers.max(axis=1) == 1).all()
        rounds = max(self.LEAST_ROUNDS, self.TRIALS // len(answers)) if all_pure else 1
        return any(not np.allclose(self._ask(observations), answers) for _ in range(rounds))

    def _ask(self, observations: Array) -> Array:
        """The function's answers as probabilities ``[n, A]``."""
        count = len(self.spec.actions[self.player])
        padded = self.layout.actions
        table = np.zeros((len(observations), padded))
        for row, observation in zip(table, observations, strict=True):
            reply = self.function(observation.copy())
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
