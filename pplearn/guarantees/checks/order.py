"""Tests whether the order of a log's rows matters, which it does not if they are independent.

A column *drifts* if some stretch of the log differs from the rest, and it *echoes* if rows a fixed
distance apart are alike. Sorting a sound log by one of its columns causes both and harms no bound,
so rows are compared only with those that such a sort left in their own order.

Each kind of log has a ``Timeline``, which only says what its columns are.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from ppenvs.core.checks import Array
from pplearn.guarantees.columns import (
    ROUNDING,
    bernstein,
    groups,
    ranks,
    residuals,
    trend,
    variances,
)

FALSE_ALARM = 0.005  # of one test by its inequality; all together give about 0.3% in practice
STRETCHES = (2, 4, 8, 16, 32, 64)  # from halves down to a change in the last 2% of the log
LEAST_ECHO = 0.05  # a smaller correlation adds at most a tenth to a mean's variance
RECENT = 0.125  # of the log, within which every last stretch is tried; longer ones are among those
TILTS = (1.0, 2.0, 4.0, 8.0, 16.0)  # suit changes from a slight one in 300 rows to a stark one in 5
FEWEST_ROWS = 20  # no bound comes from fewer
RUNS = 50  # a long log is tested on this many runs of rows, spread evenly over it
RUN_ROWS = 1000  # so that the tests take a few tenths of a second at any size

Series = tuple[Array, Array]
"""A column's values ``[n]``, and the strata ``[n]`` within which they are compared."""


class Disorder(Enum):
    """How the order of the rows matters."""

    DRIFT = auto()
    ECHO = auto()


def tested_rows(count: int) -> Array:
    """The positions of the rows to test among ``count``: all, or ``RUNS`` runs of them."""
    if count <= RUNS * RUN_ROWS:
        return np.arange(count)
    firsts = np.linspace(0, count - RUN_ROWS, RUNS).astype(np.int64)
    return (firsts[:, None] + np.arange(RUN_ROWS)).ravel()


def is_sorted(values: Array, runs: Array | None = None) -> bool:
    """Whether ``values`` change, and only ever one way, within the ``runs`` of an earlier sort."""
    steps = np.diff(values.astype(float))
    if runs is not None:
        steps = steps[np.diff(runs) == 0]
    return bool((steps > 0).any() != (steps < 0).any())


def equal_runs(values: Array) -> Array:
    """Numbers the runs of equal neighbours among ``values``, from 0."""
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
    backwards = np.argsort(-times, kind="stable")
    latest = backwards[: int(RECENT * len(times))]
    wealth = np.zeros(len(latest))
    for tilt in np.outer(TILTS, (-1, 1)).ravel():
        payouts = np.exp(tilt * centred)
        fair = np.bincount(strata, payouts) / sizes
        log_wealth = np.log(payouts[latest] / fair[strata[latest]]).cumsum()
        wealth += np.exp(np.minimum(log_wealth, -2 * np.log(chance))) / (2 * len(TILTS))
    # Rows of one date have no order among themselves, so only whole dates count.
    ends_a_time = times[latest] != times[backwards[1 : len(latest) + 1]]
    return bool((wealth[ends_a_time] >= 1 / chance).any())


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


class Timeline(ABC):
    """Independent episodes, in the order in which they were logged.

    Args:
        runs: ``[n]``: numbers the runs of rows that are equal in all that the log was sorted by.
        dates: ``[n]``: the episodes' dates, if the log has any. It is then one run.

    Attributes:
        runs: ``[n]``: those runs.
        times: ``[n]``: how far through its run each row is, in [0, 1). One date is one time.
    """

    def __init__(self, runs: Array, dates: Array | None = None) -> None:
        self.runs = runs
        if dates is None:
            sizes = np.bincount(runs)
            starts = sizes.cumsum() - sizes
            self.times = (np.arange(len(runs)) - starts[runs] + 0.5) / sizes[runs]
        else:
            self.times = ranks(dates)

    @abstractmethod
    def situations(self) -> Array:
        """``[n]``: numbers the groups of a run's rows in which the player saw about the same."""

    @abstractmethod
    def _types(self) -> list[Series]:
        """What chance dealt before anyone acted."""

    @abstractmethod
    def _actions(self, seats: Sequence[int]) -> list[Series]:
        """What some seats did, given what each saw."""

    def _rewards(self) -> list[Series]:
        """What came of the same play, unless rules settle that."""
        return []

    def of_types(self) -> Disorder | None:
        """How the order matters to the types, given the context, or None if it does not."""
        return self._disorder(self._types())

    def of_rewards(self) -> Disorder | None:
        """How the order matters to the player's reward, given the play, or None if it does not."""
        return self._disorder(self._rewards())

    def of_actions(self, seats: Sequence[int], echoes: bool = True) -> Disorder | None:
        """How the order matters to some seats' actions, given what each saw.

        Args:
            seats: The seats to test.
            echoes: Whether to look for echoes as well as drift.

        Returns:
            What was found, or None.
        """
        series = self._actions(seats)
        found = self._disorder(series, echoes)
        if found or len(self.times) < FEWEST_ROWS:
            return found
        # The next episode is most like the last ones, so a change there matters however brief.
        varying = [each for each in series if np.abs(residuals(*each)).max() > ROUNDING]
        chance = FALSE_ALARM / max(len(varying), 1)
        lately = any(_changed_lately(*each, self.times, chance) for each in varying)
        return Disorder.DRIFT if lately else None

    def _disorder(self, series: Sequence[Series], echoes: bool = True) -> Disorder | None:
        """Test each column's level, and its distance from the middle, which labels need."""
        if len(self.times) < FEWEST_ROWS:
            return None
        tested = []
        for values, strata in series:
            level = ranks(values)
            for feature in (level, np.abs(level - 0.5)):
                centred = residuals(feature, strata)
                if np.abs(centred).max() > ROUNDING:
                    tested.append((centred, strata))
        chance = FALSE_ALARM / max(len(tested), 1)
        if any(_drifts(centred, strata, self.times, chance) for centred, strata in tested):
            return Disorder.DRIFT
        if echoes and any(_echoes(centred, chance) for centred, _ in tested):
            return Disorder.ECHO
        return None
