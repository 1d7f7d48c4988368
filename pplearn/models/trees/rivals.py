"""How the rivals in a log of several moves played, with odds that are pooled across histories."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.engine.stages import InformationStates
from pplearn.models.trees.features import Feature, distinct_features, untried
from pplearn.models.trees.odds import PooledOdds
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import World, q_values

REMEMBERED_STEPS = 2
"""A rival's choice may follow its type, the step, and what it did and heard this far back."""


def _features(own: InformationStates) -> list[Feature]:
    view = own.view()
    columns = [own.steps, view.types]
    padded = np.column_stack([np.maximum(view.events, 0), np.zeros(len(own.steps), np.int64)])
    for ago in range(1, REMEMBERED_STEPS + 1):
        events = padded[np.arange(len(padded)), np.maximum(own.steps - ago, -1)]
        actions, signals = own.layout.split_events(events)
        columns += [actions, *signals.values()]
    return distinct_features(columns)


class LoggedRivals:
    """The policies of all seats but one. A history seldom logged borrows from those like it.

    Args:
        log: The log.
        seat: The seat that is left out. Its place in a profile holds uniform play.

    Attributes:
        mean: The expected profile, with a policy ``[1, X, A]`` for each seat.
    """

    def __init__(self, log: TreeLog, seat: int) -> None:
        self._seat = seat
        self._decisions = log.tree.decisions
        self._odds: dict[int, PooledOdds] = {}
        self._unknown: dict[int, Array] = {}
        self.mean = [own.uniform() for own in self._decisions]
        for rival, own in enumerate(log.tree.information):
            if rival == seat:
                continue
            features, counts = _features(own), log.choices[rival][0]
            columns = [feature.codes for feature in features]
            self._odds[rival] = PooledOdds(counts, own.legal, columns)
            self._unknown[rival] = untried(features, counts.sum(axis=1) > 0)[:, None]
            self.mean[rival] = self._odds[rival].mean[None]

    def draw(self, rng: np.random.Generator) -> list[Array]:
        """A plausible profile, from ``rng``."""
        tables = self.mean.copy()
        for rival, odds in self._odds.items():
            tables[rival] = odds.draw(rng)[None]
        return tables

    def extreme(self, world: World, table: Array, sign: int) -> float:
        """What a policy earns if the rivals help or harm it wherever the log has nothing alike.

        Args:
            world: The game.
            table: The policy ``[1, X, A]``.
            sign: 1 if they help, and -1 if they harm.

        Returns:
            The mean reward.
        """
        tables = self.mean.copy()
        tables[self._seat] = table
        wanted = sign * world.reach * world.returns[self._seat]
        for rival, unknown in self._unknown.items():
            own = self._decisions[rival]
            q = q_values(world.tree, wanted, rival, tables)
            for _ in own.levels:  # each pass settles one more of its choices, from the last
                values = own.masked(own.action_values(q, tables[rival]), -np.inf)
                best = own.policy(1.0 * (values == values.max(axis=-1, keepdims=True)))
                tables[rival] = np.where(unknown, best, tables[rival])
        return world.value(self._seat, table, tables)
