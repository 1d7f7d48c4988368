"""How the rivals in a log of several moves played, with odds that are pooled across histories."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.engine.stages import InformationStates
from pplearn.models.trees.features import Feature, distinct_features, untried
from pplearn.models.trees.odds import SituationOdds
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
    # A signal's highest code so far remembers what was told once, such as a card on the board.
    _, signals = own.layout.split_events(padded)
    columns += [told.max(axis=1) for told in signals.values()]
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
        self._odds: dict[int, SituationOdds] = {}
        self._unknown: dict[int, Array] = {}
        self.mean = [own.uniform() for own in self._decisions]
        for rival, own in enumerate(log.tree.information):
            if rival == seat:
                continue
            features, counts = _features(own), log.choices[rival][0]
            columns = [feature.codes for feature in features]
            odds = self._odds[rival] = SituationOdds(counts, own.legal, columns)
            is_new = untried(features, counts.sum(axis=1) > 0)
            one_choice = 1 / np.maximum(odds.sizes, 1)
            self._unknown[rival] = np.where(is_new, 1, one_choice)[:, None]
            self.mean[rival] = odds.mean[None]

    def draw(self, rng: np.random.Generator) -> list[Array]:
        """A plausible profile, from ``rng``."""
        tables = self.mean.copy()
        for rival, odds in self._odds.items():
            tables[rival] = odds.draw(rng)[None]
        return tables

    def extreme(self, world: World, table: Array, sign: int) -> float:
        """What a policy earns if the rivals help or harm it as far as the log leaves open.

        They choose freely where the log has nothing alike. Elsewhere they choose for one of the
        counts that the odds rest on. A skilled rival's rare choices are far from random, and a
        best response seeks out the histories where the model takes them to be.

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
                tables[rival] = unknown * best + (1 - unknown) * self.mean[rival]
        return world.value(self._seat, table, tables)
