"""Evidence from noisy rows whose behaviour may have followed earlier rewards.

``docs/certificate.md`` has the proof, under "Logs that adapt".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, prod

import numpy as np
import pandas as pd
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts, counted_columns, flat_index, tally, to_counts
from ppenvs.data.dataset import Dataset
from pplearn.guarantees.bounds.evidence import RewardEvidence, psi

DECADES = 10  # of the horizon, which share delta equally; a longer log is cut to 10 ** DECADES
LARGEST_LOSS = 0.8  # of the wealth, if a reward is the least possible; more costs what it gains
LEAST_FORECAST = 0.1  # so that a run of poor rewards does not license an enormous bet
SPARE_VISITS = 3.0  # a budget is spent this many visits early, so 95% of cells spend all of it


def horizon(rows: int) -> tuple[int, float]:
    """Cut a log's length to two digits, so that it may have been chosen after seeing the rows.

    Args:
        rows: The length.

    Returns:
        The length to use, and its share of delta. The shares of all lengths add up to at most 1.
    """
    rows = min(rows, 10**DECADES - 1)
    unit = 10 ** max(len(str(rows)) - 2, 0)
    digits = rows // unit
    equally_round = 9 if digits % 10 == 0 or digits < 10 else 81
    return digits * unit, 1 / (2 * equally_round * DECADES)


def _turns(sizes: Array) -> Array:
    """0, 1, 2, ... within each of some consecutive groups."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def _running_sums(values: Array, sizes: Array) -> Array:
    """Cumulative sums that start afresh in each of some consecutive groups."""
    sums = values.cumsum()
    return sums - np.repeat((sums - values)[sizes.cumsum() - sizes], sizes)


@dataclass(frozen=True)
class Visits:
    """A log's rows, cell by cell as in its counts, and within a cell as they were played.

    Attributes:
        counts: The rows' counts.
        rewards: ``[rows]``: player 0's scaled rewards.
        turns: ``[rows]``: the earlier rows in the same cell.
        means: ``[rows]``: the mean of those rows' rewards, and ½ for the first.
        due: ``[rows]``: the share of the cell's budget that should be spent by the end of the row.
    """

    counts: Counts
    rewards: Array
    turns: Array
    means: Array
    due: Array

    @classmethod
    def of(cls, data: Dataset) -> "Visits":
        """The visits of a zero-sum log whose rows are in the order in which they were played."""
        names = counted_columns(data.spec)
        *codes, paid = map(np.asarray, data.to_arrow(names).select(names).columns)
        return cls.of_columns(data.spec, codes, paid)

    @classmethod
    def of_columns(cls, spec: Spec, codes: Sequence[Array], paid: Array) -> "Visits":
        """The same, from each axis's ``codes`` and what player 0 was ``paid``, all ``[rows]``."""
        batch = pa.RecordBatch.from_arrays([*codes, paid], counted_columns(spec))
        counts = to_counts(spec, tally(spec, batch))
        state_codes = [codes[axis] for axis in spec.axes.state]
        states = flat_index(state_codes, [spec.shape[axis] for axis in spec.axes.state])
        state_turns = np.empty(len(paid))
        state_sizes = np.unique(states, return_counts=True)[1]
        state_turns[np.argsort(states, kind="stable")] = _turns(state_sizes)

        order = np.lexsort(codes[::-1])
        low, high = spec.reward_ranges[0]
        rewards = ((paid[order].astype(float) - low) / (high - low)).clip(0, 1)
        turns = _turns(counts.visits)
        earlier = _running_sums(rewards, counts.visits) - rewards
        means = np.where(turns > 0, earlier / np.maximum(turns, 1), 0.5)

        # The cell is expected to keep its share of its state's rows so far.
        state_rows = np.repeat(counts.pooled(spec.axes.state), counts.visits)
        passed = state_turns[order] + 1
        to_come = (turns + 1) / passed * (state_rows - passed)
        to_come = np.maximum(to_come - SPARE_VISITS, np.finfo(float).eps)
        log_unspent = _running_sums(-np.log1p(1 / to_come), counts.visits)
        return cls(counts, rewards, turns, means, -np.expm1(log_unspent))


class AnyOrderEvidence(RewardEvidence):
    """What a log shows if its actions followed earlier rewards, in an order that is unknown.

    Each cell pays for every number of visits that it might have had.

    Args:
        counts: The counts of a number of rows that was fixed in advance.
        player: The seat.
        delta: The greatest chance that any bound from this evidence is false.
    """

    def __init__(self, counts: Counts, player: int, delta: float) -> None:
        super().__init__(counts, player, delta / exp(1))  # the price of mixing two statistics
        states = prod(counts.spec.shape[axis] for axis in counts.spec.axes.state)
        self._visits_price = np.log(float(states) * self.state_rows)

    def winnings(self, rate: float, centre: float) -> Array:
        """``[cells]``: the sum B of what bets in turn won. Without an order, none are placed."""
        return np.zeros(len(self.mean))

    def gains(self, rate: float, centre: float) -> tuple[float, Array]:
        """Work out the statistic ℓ, as ``RewardEvidence.gains`` does."""
        floor, if_fixed = super().gains(rate, centre)
        scale = rate * self._rows
        at_any_count = scale * if_fixed - self._visits_price
        return floor, np.logaddexp(self.winnings(rate, centre), at_any_count) / scale


class SequentialEvidence(AnyOrderEvidence):
    """What a log shows if its actions followed earlier rewards, in the order of its rows.

    Args:
        visits: The rows.
        player: The seat.
        delta: The greatest chance that any bound from this evidence is false.

    Attributes:
        if_fixed: What the rows would show under a fixed behaviour, for comparison only.
    """

    def __init__(self, visits: Visits, player: int, delta: float) -> None:
        super().__init__(visits.counts, player, delta)
        self.if_fixed = RewardEvidence(visits.counts, player, delta)
        sizes = visits.counts.visits
        self._rewards = 1 - visits.rewards if player else visits.rewards
        self._forecasts = np.maximum(1 - visits.means if player else visits.means, LEAST_FORECAST)
        self._due = visits.due * np.repeat(self.state_rows, sizes)
        self._allowed = _running_sums(LARGEST_LOSS / self._forecasts, sizes)
        self._cells = np.repeat(np.arange(len(sizes)), sizes)
        self._first = visits.turns == 0

    def bets(self, rate: float) -> Array:
        """``[rows]``: the bets u, which spend what is due as fast as their limits allow."""
        slack = pd.Series(np.minimum(rate * self._due - self._allowed, 0))
        spent = self._allowed + slack.groupby(self._cells).cummin().to_numpy()
        bets = np.where(self._first, spent, np.diff(spent, prepend=0))
        return bets.clip(0, LARGEST_LOSS / self._forecasts)

    def winnings(self, rate: float, centre: float) -> Array:
        """``[cells]``: the sum B of what the bets won."""
        curve = float(psi(rate)) / rate
        excess = self._rewards - curve * ((self._rewards - centre) ** 2 - centre**2)
        bets = self.bets(rate)
        won = bets * self._forecasts + np.log1p(bets * (excess - self._forecasts))
        return np.bincount(self._cells, won)


class FixedPolicyEvidence(SequentialEvidence):
    """What such a log shows about one policy that was fixed before its rows.

    The policy's actions share each state's budget, so that mixing them takes no more rows.

    Args:
        visits: The rows.
        player: The seat.
        delta: The greatest chance that any bound from this evidence is false.
        policy: The one policy ``[C, X, A]`` that may be bounded.
    """

    def __init__(self, visits: Visits, player: int, delta: float, policy: Array) -> None:
        super().__init__(visits, player, delta)
        counts = visits.counts
        self._shares = policy[tuple(counts.codes[axis] for axis in counts.spec.axes.policy(player))]
        self._due = self._due * np.repeat(self._shares, counts.visits)

    def gains(self, rate: float, centre: float) -> tuple[float, Array]:
        """Work out the statistic ℓ, as ``RewardEvidence.gains`` does, from the bets alone."""
        floor = -float(psi(rate)) / rate * centre**2
        scales = rate * self._rows * self._shares
        won = self.winnings(rate, centre)
        return floor, np.divide(won, scales, out=np.zeros_like(won), where=scales > 0)
