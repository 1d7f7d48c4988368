"""Tests whether the order of a log's rows matters, which it does not if they are independent.

A column *drifts* if some stretch of the log differs from the rest, and it *echoes* if rows a fixed
distance apart are alike. Sorting a sound log by one of its columns causes both and harms no bound,
so rows are compared only with those that such a sort left in their own order.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from math import isqrt

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from pplearn.guarantees.columns import (
    ROUNDING,
    bernstein,
    codes,
    groups,
    ranks,
    raw,
    residuals,
    trend,
    variances,
)

FALSE_ALARM = 0.005  # of one test by its inequality; all together give about 0.3% in practice
STRETCHES = (2, 4, 8, 16, 32, 64)  # from halves down to a change in the last 2% of the log
LEAST_ECHO = 0.05  # a smaller correlation adds at most a tenth to a mean's variance
MOST_SORT_KEYS = 3  # the most that a spreadsheet's sort offers by default
RECENT = 0.125  # of the log, within which every last stretch is tried; longer ones are among those
TILTS = (1.0, 2.0, 4.0, 8.0, 16.0)  # suit changes from a slight one in 300 rows to a stark one in 5
FEWEST_ROWS = 20  # no bound comes from fewer

Series = tuple[Array, Array]
"""A column's values ``[n]``, and the strata ``[n]`` within which they are compared."""


class Disorder(Enum):
    """How the order of the rows matters."""

    DRIFT = auto()
    ECHO = auto()


def _monotone(values: Array, runs: Array) -> bool:
    """Whether ``values`` change, and only ever one way, within the runs of a sort."""
    steps = np.diff(values.astype(float))[np.diff(runs) == 0]
    return bool((steps > 0).any() != (steps < 0).any())


def _runs(values: Array) -> Array:
    """Numbers the runs of equal neighbours."""
    return np.concatenate([[0], np.cumsum(values[1:] != values[:-1])])


def _drifts(centred: Array, strata: Array, times: Array, chance: float) -> bool:
    """Whether residuals follow ``times``, which lie in [0, 1), or add up too far in a stretch."""
    if trend(strata, centred, [times], 2 * chance):  # the commonest drift gets the most room
        return True
    sizes = np.bincount(strata)
    spread = variances(centred, strata)
    step = np.abs(centred).max()
    for count in STRETCHES:
        stretches = (times * count).astype(np.int64)
        totals = np.bincount(stretches, centred, count)
        members = np.bincount(stretches * len(sizes) + strata, minlength=count * len(sizes))
        members = members.reshape(count, len(sizes))
        # A stretch's rows are a sample without replacement from each stratum.
        total_variances = (members * (1 - members / sizes)) @ spread
        share = chance / (2 * count * len(STRETCHES))
        for total, variance in zip(totals, total_variances, strict=True):
            if abs(total) > bernstein(variance, step, share):
                return True
    return False


def _changed_lately(values: Array, strata: Array, times: Array, chance: float) -> bool:
    """Whether the last few rows, however many, lie too high or too low in their strata.

    Going back from the last row, each of some tilts bets on the row's rank. By Ville's inequality,
    their mean wealth seldom reaches 1 / ``chance``.
    """
    sizes = np.bincount(strata)
    places = ranks(groups(strata, values)) * len(values)
    centred = residuals(places, strata) / sizes[strata]
    latest = np.argsort(-times, kind="stable")[: int(RECENT * len(times))]
    wealth = np.zeros(len(latest))
    for tilt in np.outer(TILTS, (-1, 1)).ravel():
        payouts = np.exp(tilt * centred)
        fair = np.bincount(strata, payouts) / sizes
        log_wealth = np.log(payouts[latest] / fair[strata[latest]]).cumsum()
        wealth += np.exp(np.minimum(log_wealth, -2 * np.log(chance))) / (2 * len(TILTS))
    return bool((wealth >= 1 / chance).any())


def _lagged_products(values: Array) -> Array:
    """Σ x[i] x[i + lag], for the lags from 0 to half the length."""
    size = 1 << (2 * len(values)).bit_length()
    power = np.abs(np.fft.rfft(values, size)) ** 2
    return np.fft.irfft(power, size)[: len(values) // 2 + 1]


def _echoes(centred: Array, chance: float) -> bool:
    """Whether residuals at some fixed distance agree, by a self-normalised sum for each lag."""
    products = _lagged_products(centred)
    squares = _lagged_products(centred**2)[1:].clip(0)
    lags = np.arange(1.0, len(products))
    shares = chance / (lags * (lags + 1))  # they add up to ``chance``, and favour neighbours
    beyond_chance = np.sqrt(-2 * np.log(shares) * squares) + ROUNDING
    return bool((products[1:] > np.maximum(beyond_chance, LEAST_ECHO * products[0])).any())


def disorder(series: Sequence[Series], times: Array, echoes: bool = True) -> Disorder | None:
    """Test each column's level, and its distance from the middle, which labels need.

    Args:
        series: The columns, with their rows in the order in which they were logged.
        times: ``[n]``: how far through the log each row is, in [0, 1).
        echoes: Whether to look for echoes as well as drift.

    Returns:
        How the order matters, or None if it does not.
    """
    tested = []
    for values, strata in series:
        level = ranks(values)
        for feature in (level, np.abs(level - 0.5)):
            centred = residuals(feature, strata)
            if np.abs(centred).max() > ROUNDING:
                tested.append((centred, strata))
    chance = FALSE_ALARM / max(len(tested), 1)
    if any(_drifts(centred, strata, times, chance) for centred, strata in tested):
        return Disorder.DRIFT
    if echoes and any(_echoes(centred, chance) for centred, _ in tested):
        return Disorder.ECHO
    return None


class Timeline:
    """Rows in the order in which they were logged.

    Args:
        spec: The log's spec.
        rows: The rows, or long runs of them.
        player: The seat that is learned for.
    """

    def __init__(self, spec: Spec, rows: pa.Table, player: int) -> None:
        self._spec = spec
        self._rows = rows
        self._player = player
        self._seats = range(spec.players)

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

    @cached_property
    def _unsorted(self) -> Array:
        """Numbers the runs of rows that are equal in everything that the log was sorted by."""
        contexts = codes(self._rows, "context")
        runs = _runs(contexts)
        if runs[-1] + 1 > len(np.unique(contexts)):  # the contexts do not come one after another
            runs = np.zeros(len(contexts), np.int64)
        keys = list(self._sort_keys())
        for _ in range(MOST_SORT_KEYS):
            sorted_by = [key for key in keys if _monotone(key, runs)]
            if not sorted_by:
                break
            runs = groups(runs, *map(_runs, sorted_by))
        return runs

    @cached_property
    def _times(self) -> Array:
        """How far through its run each row is, in [0, 1)."""
        runs = self._unsorted
        sizes = np.bincount(runs)
        starts = sizes.cumsum() - sizes
        return (np.arange(len(runs)) - starts[runs] + 0.5) / sizes[runs]

    def _strata(self, *names: str) -> Array:
        """Groups of rows that are alike in the context and the named columns.

        A column of many values is cut into few, so that a group has rows to compare.
        """
        levels = max(isqrt(len(self._rows)) // 2, 1)
        columns = [codes(self._rows, name) for name in ("context", *names)]
        coarse = [(ranks(column) * levels).astype(np.int64) for column in columns]
        return groups(self._unsorted, *coarse)

    def _disorder(self, series: Sequence[Series], echoes: bool = True) -> Disorder | None:
        if len(self._rows) < FEWEST_ROWS:
            return None
        return disorder(series, self._times, echoes)

    def of_types(self) -> Disorder | None:
        """How the order matters to the types, given the context, or None if it does not."""
        strata = self._strata()
        return self._disorder([(values, strata) for values in self._column("type")])

    def of_actions(self, seats: Sequence[int], echoes: bool = True) -> Disorder | None:
        """How the order matters to some seats' actions, given what each saw.

        Args:
            seats: The seats to test.
            echoes: Whether to look for echoes as well as drift.

        Returns:
            What was found, or None.
        """
        actions = self._column("action")
        series = [(actions[seat], self._strata(f"type_{seat}")) for seat in seats]
        found = self._disorder(series, echoes)
        if found or len(self._rows) < FEWEST_ROWS:
            return found
        # The next episode is most like the last ones, so a change there matters however brief.
        chance = FALSE_ALARM / max(len(series), 1)
        lately = any(_changed_lately(*each, self._times, chance) for each in series)
        return Disorder.DRIFT if lately else None

    def of_rewards(self) -> Disorder | None:
        """How the order matters to the player's reward, given the cell, or None if it does not."""
        names = [f"{role}_{seat}" for role in ("type", "action") for seat in self._seats]
        cells = groups(self._strata(), *(codes(self._rows, name) for name in ["context", *names]))
        own_play = self._strata(f"action_{self._player}")  # for a log in which few cells repeat
        rewards = codes(self._rows, f"reward_{self._player}")
        if np.bincount(cells).mean() >= 2:
            return self._disorder([(rewards, cells)])
        return self._disorder([(rewards, cells), (rewards, own_play)])
