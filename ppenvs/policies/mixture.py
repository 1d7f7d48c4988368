"""A lottery over deterministic policies of a Markov decision process, drawn once an episode."""

from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.spec import Spec
from ppenvs.core.views import NO_EVENT, View
from ppenvs.policies.staged import StagedPolicy


class MarkovMixture(StagedPolicy):
    """Plays as the lottery does, given that the drawn policy has taken the actions so far.

    By Kuhn's theorem, every episode then has the same probability as under the lottery itself.

    Args:
        spec: The description of a game of one player, whose one signal is the next state.
        player: The seat.
        tables: ``[K, H, S]``: each policy's action in each step and state.
        weights: ``[K]``: each policy's probability.
        start: The state in which an episode begins.
    """

    kind = "markov_mixture"

    def __init__(
        self, spec: Spec, player: int, tables: Array, weights: Array, start: int | Array
    ) -> None:
        super().__init__(spec, player)
        self.tables = tables
        self.weights = weights
        self.start = int(start)

    def choose(self, view: View) -> Array:
        """The probabilities ``[n, A]``. A history that no policy allows tells nothing."""
        count = len(view.types)
        weights = np.tile(self.weights, (count, 1))
        states = np.full(count, self.start)
        for step, events in enumerate(view.events.T):
            rows = np.flatnonzero(events != NO_EVENT)
            actions, signals = self.layout.split_events(events[rows])
            weights[rows] *= actions[:, None] == self.tables[:, step, states[rows]].T
            (states[rows],) = signals.values()
        weights[~weights.any(axis=1)] = self.weights

        played = np.count_nonzero(view.events != NO_EVENT, axis=1)
        steps = np.minimum(played, self.layout.steps - 1)
        chosen = self.tables[:, steps, states].T
        chances = np.zeros(view.legal.shape)
        np.add.at(chances, (np.arange(count)[:, None], chosen), weights)
        return normalize(chances)

    @cached_property
    def markov_table(self) -> Array:
        """The lottery drawn afresh at every step, since an earlier draw cannot be remembered."""
        chosen = self.tables[..., None] == np.arange(self.layout.actions)
        return np.tensordot(self.weights, chosen, axes=1)

    def arrays(self) -> dict[str, Array]:
        """The policies, their weights and the first state."""
        return {"tables": self.tables, "weights": self.weights, "start": np.array(self.start)}
