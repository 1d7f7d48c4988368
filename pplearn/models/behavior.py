"""What a log's players did, and what they never tried."""

from collections.abc import Callable
from math import prod

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.grids import ProductGrid
from ppenvs.data.counts import Counts, flat_index
from pplearn.models.smoothing import MOST_NEIGHBOURS, smooth
from pplearn.models.variables import components

FEW_CONTEXTS = 64  # vectors that can each have rows enough to be taken one by one
BANDS = 8  # into which each feature of other contexts is cut
MOST_SMOOTHED = 2**22  # entries of a policy's table, of which smoothing holds a dozen copies
MOST_SCORED = 2**22  # likewise, when a policy is compared with the log
BORROWING = 2.0  # rows for each action, by which an observation's own rows take over from others'
WELL_TRIED = 5  # trials, by which under 1% of the risk of an untried action is left
FEW_ALTERNATIVES = 0.7  # tried at an observation, on average: a habit has 0, and rounding it adds ½
OFTEN = 10  # rows at an observation; with fewer, one action there may be chance

PolicyAt = Callable[[Array], Array]
"""A policy's probabilities ``[n, X, A]`` in the contexts with these ``n`` codes."""


def logged_policy(counts: Counts, player: int) -> Array:
    """How often each action was logged at each observation, ``[C, X, A]``; uniform if none was."""
    return normalize(counts.total(counts.spec.axes.policy(player)))


def _trials(rows: Array) -> Array:
    """The rows ``[C, X, A]`` with each action, and where those are few, its like's too.

    Chance alone leaves many actions unlogged at a rare observation. They count as tried if they
    were at the observations that behave alike.
    """
    totals = rows.sum(axis=2)
    shares, _, behind = smooth(totals, rows, rows)
    scarcity = np.exp(-totals / (BORROWING * rows.shape[2]))[:, :, None]
    return rows + scarcity * shares * behind


class Support:
    """Where one seat's actions were tried.

    Args:
        counts: The log.
        seat: The seat.

    Attributes:
        never: ``[A]``: the actions that it did not play at any observation.
    """

    def __init__(self, counts: Counts, seat: int) -> None:
        self.counts = counts
        self.seat = seat
        self.never = counts.total([counts.spec.axes.action(seat)]) == 0
        contexts, types, actions = (counts.codes[axis] for axis in counts.spec.axes.policy(seat))
        _, *sizes = counts.spec.policy_shape(seat)
        self._tables = []
        for size, grouping in self._groupings():
            shape = (size, *sizes)
            flat = flat_index([grouping(contexts), types, actions], shape)
            rows = np.bincount(flat, counts.visits, prod(shape)).reshape(shape)
            self._tables.append((grouping, _trials(rows)))

    def _groupings(self) -> list[tuple[int, Callable[[Array], Array]]]:
        """Ways to sort contexts into groups: the number of groups, and each code's."""
        spec = self.counts.spec
        grid = spec.contexts
        scalar = not isinstance(grid, ProductGrid) and grid.values.ndim == 1
        listed = len(grid) <= (MOST_NEIGHBOURS if scalar else FEW_CONTEXTS) or not grid.numeric
        if len(grid) == 1 or (listed and prod(spec.policy_shape(self.seat)) <= MOST_SMOOTHED):
            return [(len(grid), lambda codes: codes)]

        def bands(values: Callable[[list[Array]], Array]) -> Callable[[Array], Array]:
            logged = values([self.counts.codes[spec.axes.context]])
            edges = np.quantile(logged, np.arange(1, BANDS) / BANDS)
            return lambda codes: edges.searchsorted(values([codes]))

        return [(BANDS, bands(feature)) for feature in components(grid, axis=0)]

    def trials(self, contexts: Array) -> Array:
        """``[n, X, A]``: the rows that bear on each action at each observation."""
        return np.min([table[grouping(contexts)] for grouping, table in self._tables], axis=0)

    def untried(self, contexts: Array) -> Array:
        """``[n, X, A]``: 1 for an action with no trials, falling to 5% at three of them."""
        return np.exp(-self.trials(contexts))

    def unseen(self, contexts: Array) -> Array:
        """Like ``untried``, for a large surprise, which a single row would reveal."""
        return self.untried(contexts) ** 3

    @property
    def broad(self) -> bool:
        """Whether every action was tried at every observation."""
        return all(table.min() > WELL_TRIED for _, table in self._tables)

    def outside(self, policy: PolicyAt) -> float:
        """The share of a policy's play, at the logged observations, that has under one trial."""
        counts = self.counts
        context, own_type = (counts.codes[axis] for axis in counts.spec.axes.observation(self.seat))
        _, types, actions = counts.spec.policy_shape(self.seat)
        contexts, ranks = np.unique(context, return_inverse=True)
        rows = np.bincount(ranks * types + own_type, counts.visits, len(contexts) * types)
        step = 1 + len(contexts) // min(MOST_NEIGHBOURS, max(1, MOST_SCORED // (types * actions)))
        contexts, rows = contexts[::step], rows.reshape(-1, types)[::step]
        outside = (policy(contexts) * (self.trials(contexts) < 1)).sum(axis=2)
        return float((rows * outside).sum() / rows.sum())


def hardly_varied(counts: Counts, seat: int) -> bool:
    """Whether a seat nearly always did the same at an observation, though it met each one often.

    Then the log cannot tell what an action does from what the type behind it does.
    """
    axes = counts.spec.axes
    rows = counts.pooled(axes.observation(seat))
    # A cell's share of the rows with its observation and action adds up to 1 for each action.
    shares = counts.visits / counts.pooled(axes.policy(seat))
    alternatives = shares @ rows / counts.rows - 1
    most = min(FEW_ALTERNATIVES, (len(counts.spec.actions[seat]) - 1) / 4)
    return bool(alternatives < most and counts.visits @ rows / counts.rows >= OFTEN)
