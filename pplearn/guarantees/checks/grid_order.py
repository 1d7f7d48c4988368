"""The columns whose order is tested, in a log of one move on grids."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from pplearn.guarantees.checks.order import Series, Timeline, equal_runs, is_sorted
from pplearn.guarantees.columns import codes, few_levels, groups, raw

MOST_SORT_KEYS = 3  # the most that a spreadsheet's sort offers by default


class GridTimeline(Timeline):
    """Rows of codes, in the order in which they were logged.

    Args:
        spec: The log's spec.
        rows: The rows, or long runs of them.
        player: The seat that is learned for.
    """

    def __init__(self, spec: Spec, rows: pa.Table, player: int) -> None:
        self._rows = rows
        self._player = player
        self._seats = range(spec.players)
        super().__init__(self._unsorted_runs())

    def _column(self, role: str) -> Array:
        """``[seats, n]``: every seat's raw type, action or reward."""
        return np.stack([raw(self._rows, f"{role}_{seat}") for seat in self._seats])

    def _sort_keys(self) -> Iterator[Array]:
        """What a user may have sorted by: a column, the best of the seats, or who won.

        A rival without types whose action only ever rises may as well be drifting, so that is none.
        """
        types, actions, rewards = map(self._column, ("type", "action", "reward"))
        typed = np.ptp(types, axis=1) > 0
        yield raw(self._rows, "context")
        yield from types
        yield from actions[typed]
        yield actions[self._player]
        yield from rewards
        yield from rewards > 0
        if typed.all():
            for column in (types, actions, rewards):
                yield from (column.max(axis=0), column.min(axis=0))
                yield from (column.argmax(axis=0), column.argmin(axis=0))

    def _unsorted_runs(self) -> Array:
        """Numbers the runs of rows that are equal in everything that the log was sorted by."""
        contexts = codes(self._rows, "context")
        runs = equal_runs(contexts)
        if runs[-1] + 1 > len(np.unique(contexts)):  # the contexts do not come one after another
            runs = np.zeros(len(contexts), np.int64)
        keys = list(self._sort_keys())
        for _ in range(MOST_SORT_KEYS):
            sorted_by = [key for key in keys if is_sorted(key, runs)]
            if not sorted_by:
                break
            runs = groups(runs, *map(equal_runs, sorted_by))
        return runs

    def _strata(self, *names: str) -> Array:
        """Groups of rows that are alike in the context and the named columns.

        A column of many values is cut into few, so that a group has rows to compare.
        """
        coarse = [few_levels(codes(self._rows, name)) for name in ("context", *names)]
        return groups(self.runs, *coarse)

    def situations(self) -> Array:
        return self._strata(f"type_{self._player}")

    def _types(self) -> list[Series]:
        strata = self._strata()
        return [(values, strata) for values in self._column("type")]

    def _actions(self, seats: Sequence[int]) -> list[Series]:
        actions = self._column("action")
        return [(actions[seat], self._strata(f"type_{seat}")) for seat in seats]

    def _rewards(self) -> list[Series]:
        names = [f"{role}_{seat}" for role in ("type", "action") for seat in self._seats]
        cells = groups(self.runs, *(codes(self._rows, name) for name in ["context", *names]))
        rewards = codes(self._rows, f"reward_{self._player}")
        if np.bincount(cells).mean() >= 2:
            return [(rewards, cells)]
        own_play = self._strata(f"action_{self._player}")  # since few cells repeat
        return [(rewards, cells), (rewards, own_play)]
