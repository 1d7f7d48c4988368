"""A bound on what a bid function earns an auction, from auctions that it was not learned on.

A bid that is never at a loss earns 0 or more, so the betting bound needs no ceiling on the size of
a contract. A win counts only where the log proves it, which keeps the bound true under any
censoring. Where losers pay, the bound is for bids up to a cap that the learner's auctions set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, number
from ppenvs.core.contracts import Contracts
from ppenvs.data.field import FieldLog
from ppenvs.policies.bid_function import BidFunction
from ppenvs.policies.covariates import column, log_amount, title
from pplearn.claims import Bounds, Certifier, amount
from pplearn.guarantees.assumptions import OF_A_FIELD_LOG
from pplearn.guarantees.bounds.betting import BETS, best_bet, mean_at_least
from pplearn.guarantees.bounds.departures import (
    fair_mean_at_least,
    latest_mean_at_least,
    owed_to_wins,
)
from pplearn.guarantees.checks.field_order import FieldTimeline
from pplearn.models.field.replay import FieldReplay

PILOT_AUCTIONS = 5000  # that choose the bet, which needs only a rough mean and deviation
FEWEST_HELD = 10  # auctions with a type: fewer could hardly lift a bound off its floor
STAKES_COVERED = 0.99  # of the bids that a loser pays: a higher cap would weaken the bound more


@dataclass(frozen=True)
class CostRule:
    """What the user says that its own cost or value is, where the log does not.

    Attributes:
        low: The least share of the base.
        high: The greatest. A type is drawn evenly between the two, whatever the rivals bid.
        base: The key of the amount that they are shares of.
    """

    low: float
    high: float
    base: str

    @classmethod
    def given(cls, shares: object, base: str) -> "CostRule":
        """The rule for one number or a pair of ``shares`` of ``base``, or a ``ValueError``."""
        ends = list(shares) if isinstance(shares, list | tuple | np.ndarray) else [shares]
        if len(ends) not in (1, 2):
            raise ValueError(f"cost_rule must be a number, or the least and greatest: {shares!r}")
        numbers = [number("cost_rule", end, 0, strict=True) for end in ends]
        return cls(min(numbers), max(numbers), base)

    def types(self, contracts: Contracts, rng: np.random.Generator) -> Array:
        """``[n]``: a type for each of ``contracts``."""
        return column(contracts, self.base) * rng.uniform(self.low, self.high, len(contracts))

    def words(self, policy: BidFunction) -> str:
        """The rule as a clause, such as "if your cost is 85% of estimate"."""
        ends = dict.fromkeys([self.low, self.high])
        if self.base == "money":
            share = " to ".join(f"{end:,.6g}" for end in ends)
        else:
            share = " to ".join(f"{100 * end:.6g}%" for end in ends)
            share += f" of {title(policy.terms, self.base)}"
        spread = ", evenly spread and unrelated to the rivals' bids" if len(ends) > 1 else ""
        return f"if your {policy.type_word} is {share}{spread}"


class History(NamedTuple):
    """Independent auctions of the whole log, in their order.

    Attributes:
        timeline: Their order.
        log: The auctions, with the bidder's type where it is known.
        weights: ``[n]``: their weights, which are less on wins that may be too many.
    """

    timeline: FieldTimeline
    log: FieldLog
    weights: Array


class FieldCertifier(Certifier):
    """Bounds a bid function's mean profit against rivals who bid as logged.

    Args:
        policy: The policy.
        held: Auctions that it was not learned on, with the bidder's types.
        pilot: Other auctions with types, which choose how to bet.
        history: The auctions that show any weak drift or missing losses. None if a known, fixed
            behaviour played them all.
        limits: What the bound is limited to, as clauses.
        obstacle: Why there can be no bound, if that is already known.
        seed: The seed of the order in which the auctions are bet on.
    """

    assumes = OF_A_FIELD_LOG
    worst_case = False
    measure = "profit an auction"
    takes_as_given = (
        "An episode is an auction. Future contracts are taken to be like the logged ones, bids as "
        "sealed, and your cost or value as what a win really costs or brings."
    )
    too_little = (
        "The auctions that were set aside show too few sure wins to prove any profit: log more "
        "auctions, with the best rival bid in each."
    )

    def __init__(
        self,
        policy: BidFunction,
        held: FieldLog,
        pilot: FieldLog,
        history: History | None,
        limits: Sequence[str],
        obstacle: str | None,
        seed: int,
    ) -> None:
        self._policy = policy
        self._held = held
        self._pilot = pilot.take(np.arange(0, len(pilot), 1 + len(pilot) // PILOT_AUCTIONS))
        self._history = history
        self._obstacle = obstacle
        self._seed = seed
        self.limits = tuple(limits)
        self._cap = np.inf
        if policy.payments.losers_pay and len(pilot):
            stakes = np.nan_to_num(policy.bids_on(self._pilot.contracts))
            self._cap = float(f"{np.quantile(stakes, STAKES_COVERED):.2g}")
            self.limits += (f"if you stay out where the bid is above {amount(self._cap)}",)

    def bids(self, log: FieldLog) -> Array:
        """``[n]``: the bids on ``log`` whose profit is bounded."""
        bids = self._policy.bids_on(log.contracts)
        return np.where(bids <= self._cap, bids, np.nan)

    def _sure_profits(self, log: FieldLog) -> Array:
        replay = FieldReplay(log, self._policy.payments, log.contracts.types)
        return replay.sure_profits(self.bids(log))

    def _profits_in(self, history: History) -> tuple[Array, Array]:
        """``[n]`` each: the sure profits, or NaN where they are unknown, and the sizes."""
        log = history.log
        sizes = np.exp(log_amount(log.contracts, self._policy.curve.covariates.reference))
        known = np.isfinite(log.contracts.types) & np.isfinite(sizes)
        return np.where(known, self._sure_profits(log), np.nan), sizes

    def _after_departures(self, value: float, delta: float) -> float:
        """Lower a bound for a drift, or for missing losses, too weak for a check to see."""
        if self._history is None:
            return value
        timeline, _, weights = self._history
        profits, sizes = self._profits_in(self._history)
        latest = latest_mean_at_least(timeline, profits, delta, timeline.surprises, sizes)
        return min(value, latest, fair_mean_at_least(profits, [weights], delta))

    def owed_to_extra_wins(self) -> float:
        if self._history is None or not np.ptp(self._history.weights):
            return 0.0
        profits, _ = self._profits_in(self._history)
        return owed_to_wins(profits, [self._history.weights])

    def floor(self) -> float:
        return -self._cap if self._policy.payments.losers_pay else 0.0

    def obstacle(self) -> str | None:
        if self._obstacle or min(len(self._held), len(self._pilot)) >= FEWEST_HELD:
            return self._obstacle
        word = self._policy.type_word
        return f"Too few auctions have your {word} for a bound: log more, or give a {word} rule."

    def bounds(self, delta: float) -> Bounds:
        floor = self.floor()
        bet = best_bet(self._sure_profits(self._pilot), floor, len(self._held), delta)
        profits = np.random.default_rng([self._seed, 3]).permutation(self._sure_profits(self._held))
        value = mean_at_least(profits, floor, delta, bet if bet.any() else BETS)
        value = self._after_departures(value, delta)
        if value <= 0:  # which staying out earns, so it is no finding
            return Bounds(floor)
        basis = f"The bound comes from {len(self._held):,} auctions that the learner did not see."
        if not self._held.seen.all():
            basis += " Where the log does not show that a bid would have won, it counts as a loss."
        return Bounds(value, basis=basis)
