"""Tries the field learner on auctions that it has not seen: the latest ones, and each bidder's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted, working
from ppenvs.data.field import FieldLog
from ppenvs.policies.bid_function import BidFunction
from ppenvs.policies.covariates import log_amount
from pplearn.limits import FEWEST_FIELD_AUCTIONS
from pplearn.models.field.bidders import BIDDER, has_bidders_types, seat_log
from pplearn.models.field.evidence import Evidence
from pplearn.models.field.replay import FieldReplay, ReplayedBids
from pplearn.offline.field import FieldSetting, learn_bids
from pplearn.offline.fitting import Result

LATEST = 0.3  # of the auctions: enough to compare profits, while most are left to learn from
MOST_TRIED = 30_000  # auctions on each side of a trial, which place a mean profit within 2%
FLAT_MARGINS = np.append(0, np.geomspace(0.002, 3, 200))
"""Logarithms of a bid's ratio to the type, 4% apart, which is within 0.1% of the best profit."""
TRIAL_BIDS = 5  # on each auction, for a smoother calibration
CALIBRATION_BINS = 10
FEWEST_IN_BIN = 5  # auctions' worth, below which a share of wins is only noise
MOST_LEARNED_BIDS = 8000  # the latest: a best response from more earns under 0.1% more
FOLDS = 4  # each bidder's best response is learned on three quarters of the auctions


@dataclass(frozen=True)
class Earnings:
    """What one way of bidding earned in the latest auctions.

    Attributes:
        profit: The total, in the log's currency.
        wins: The number of auctions won. Ties and unknown outcomes count as their chances.
        standard_error: That of the learned bids' lead over this total, or else of the total.
        key: The auction in which the learned bids gained most over these, or else earned most.
        key_share: That auction's share of the whole gain, or NaN if there is no gain.
    """

    profit: float
    wins: float
    standard_error: float
    key: str
    key_share: float


@dataclass(frozen=True)
class Calibration:
    """Bids on the latest auctions, in bins by the chance of winning that was foretold.

    Attributes:
        foretold: ``[bins]``: the mean chance.
        won: ``[bins]``: the share that won.
        auctions: ``[bins]``: the number of different auctions.
    """

    foretold: Array
    won: Array
    auctions: Array

    @property
    def error(self) -> float:
        """The mean distance between the chance foretold and the share that won."""
        return float(np.average(np.abs(self.foretold - self.won), weights=self.auctions))


@dataclass(frozen=True)
class BackTest:
    """The learner's bids on a log's latest auctions, when it has seen only the earlier ones.

    Attributes:
        earlier: The number of auctions that were learned from.
        latest: The number that were bid on.
        calibration: How well the chances of winning were foretold, if enough outcomes are known.
        modelled: Whether some outcomes of other bids are not in the log, and come from the model.
        learned: What the learned bids earned. Like the rest, None without one's own costs.
        flat: What the flat markup that did best in the earlier auctions earned.
        flat_markup: That markup, as bid ÷ type - 1.
        made: What the bids really made earned: one's own, or else an average logged bidder's.
    """

    earlier: int
    latest: int
    calibration: Calibration | None
    modelled: bool
    learned: Earnings | None = None
    flat: Earnings | None = None
    flat_markup: float | None = None
    made: Earnings | None = None


def _earnings(log: FieldLog, own: ReplayedBids, learned: ReplayedBids | None = None) -> Earnings:
    gains = own.profits if learned is None else learned.profits - own.profits
    top = int(gains.argmax())
    return Earnings(
        profit=float(own.profits.sum()),
        wins=float(own.chances.sum()),
        standard_error=len(log) * own.standard_error(learned),
        key=str(log.keys[top]),
        key_share=float(gains[top] / gains.sum()) if gains.sum() > 0 else np.nan,
    )


def _flat(log: FieldLog, policy: BidFunction, margin: float) -> ReplayedBids:
    """The results of one margin, held within each auction's limits, and never at a loss."""
    contracts, sign = log.contracts, policy.payments.sign
    bids = contracts.types * np.exp(-sign * margin)
    bids = bids.clip(contracts.least_bids, contracts.greatest_bids)
    bids[sign * (contracts.types - bids) < 0] = np.nan
    return FieldReplay(log, policy.payments, contracts.types).likely(bids, policy)


def _best_margin(log: FieldLog, policy: BidFunction) -> float:
    """Found among every tenth of ``FLAT_MARGINS``, and then among those around the best."""

    def best(positions: range) -> int:
        return max(positions, key=lambda at: _flat(log, policy, FLAT_MARGINS[at]).profits.sum())

    if policy.payments.truthful:
        return 0.0
    if log.seen.all():  # then a replay is cheap, and the profit is too jagged to search
        return float(FLAT_MARGINS[best(range(len(FLAT_MARGINS)))])
    rough = best(range(0, len(FLAT_MARGINS), 10))
    return float(FLAT_MARGINS[best(range(max(rough - 9, 0), min(rough + 10, len(FLAT_MARGINS))))])


def _made(log: FieldLog, policy: BidFunction, stands_in: bool) -> ReplayedBids | None:
    """The results of one's own logged bids, or else of the average logged bidder's."""
    payments, entries = policy.payments, log.entries
    if np.isfinite(log.own_bids).any():
        return FieldReplay(log, payments, log.contracts.types).likely(log.own_bids, policy)
    if entries is None:
        return None
    seats = seat_log(log, payments.sign, None if stands_in else log.contracts.types)
    if seats.clusters is None or not len(seats):
        return None
    replayed = FieldReplay(seats, payments, seats.contracts.types)
    totals = (replayed.sure_chances(seats.own_bids), replayed.sure_profits(seats.own_bids))
    bidders = np.bincount(seats.clusters, minlength=len(log)).clip(1)
    chances, profits = (np.bincount(seats.clusters, each, len(log)) / bidders for each in totals)
    return ReplayedBids(chances, profits, np.zeros(len(log)))


def _calibration(log: FieldLog, policy: BidFunction, seed: int) -> Calibration | None:
    """Tries other auctions' best bids where prices were seen, and otherwise one's own bids."""
    contracts = log.contracts
    origins = np.exp(log_amount(contracts, policy.curve.covariates.reference))
    ratios = (log.rival_low / origins)[log.seen]
    ratios = ratios[np.isfinite(ratios)]
    trials = [log.own_bids]
    informative = np.isfinite(log.rival_low) | np.isfinite(log.rival_high) | log.seen
    if len(ratios) and log.seen[informative].all():
        rng = np.random.default_rng([seed, 4])
        keener = 1 + policy.payments.sign * 1e-6  # so that no trial ties with a bunch
        trials = [rng.choice(ratios, len(log)) * origins * keener for _ in range(TRIAL_BIDS)]
    replay = FieldReplay(log, policy.payments, contracts.types)
    parts = []
    for bids in trials:
        columns = {"foretold": policy.chances_on(contracts, bids), "won": replay.sure_chances(bids)}
        parts.append(pd.DataFrame(columns)[contracts.allow(bids) & informative].dropna())
    tried = pd.concat(parts).reset_index(names="auction")
    bins = tried.groupby((tried["foretold"] * CALIBRATION_BINS).clip(0, CALIBRATION_BINS - 1) // 1)
    auctions = bins["auction"].nunique().to_numpy()
    kept = auctions >= FEWEST_IN_BIN
    if kept.sum() < 2:
        return None
    foretold, won = (bins[name].mean().to_numpy()[kept] for name in ("foretold", "won"))
    return Calibration(foretold, won, auctions[kept])


@working("back-testing")
def back_test(result: Result) -> BackTest | None:
    """Learn again from the earlier 70% of a field log, and bid on the latest 30%.

    Args:
        result: The fit of a field log. Its cost rule, if it had one, gives the costs or values.

    Returns:
        The comparison, or None if the log is too short to split.

    Raises:
        ValueError: If the log is not a field log.
    """
    setting = FieldSetting.of(result.task)
    facts, log = setting.facts, setting.facts.log
    cut = len(log) - int(LATEST * len(log))
    rows = np.arange(max(cut - MOST_TRIED, 0), cut)
    earlier, latest = log.take(rows), log.take(np.arange(cut, min(cut + MOST_TRIED, len(log))))
    if len(Evidence.of(earlier, facts.payments.sign)) < FEWEST_FIELD_AUCTIONS:
        return None
    policy = setting.learn(earlier, rows)
    calibration = _calibration(latest, policy, setting.seed)
    known, bid_on = setting.priced(earlier), setting.priced(latest)
    if not len(known) or not len(bid_on):
        return BackTest(len(earlier), len(latest), calibration, not latest.seen.all())

    replay = FieldReplay(bid_on, facts.payments, bid_on.contracts.types)
    learned = replay.likely(policy.bids_on(bid_on.contracts), policy)
    margin = _best_margin(known, policy)
    made = _made(bid_on, policy, facts.stands_in and not setting.rule)
    return BackTest(
        earlier=len(earlier),
        latest=len(bid_on),
        calibration=calibration,
        modelled=not bid_on.seen.all(),
        learned=_earnings(bid_on, learned),
        flat=_earnings(bid_on, _flat(bid_on, policy, margin), learned),
        flat_markup=float(np.expm1(-facts.payments.sign * margin)) + 0.0,
        made=None if made is None else _earnings(bid_on, made, learned),
    )


@working("comparing bidders")
def bidder_gains(result: Result) -> pd.DataFrame | None:
    """Say what a best response to the others would have added for each bidder of a field log.

    Each auction's best responses are learned from other auctions, so luck does not count as skill.

    Args:
        result: The fit of a field log.

    Returns:
        A row for each bidder, the busiest first, or None unless the log has enough of its bidders'
        own values or costs. The columns are ``bidder``; ``bids``, their number; ``earned``,
        ``best_response`` and ``gain``, in money a bid; and the gain's ``standard_error``.

    Raises:
        ValueError: If the log is not a field log.
    """
    facts = FieldSetting.of(result.task).facts
    log = facts.log.take(np.arange(max(len(facts.log) - MOST_TRIED, 0), len(facts.log)))
    if not has_bidders_types(log):
        return None
    seats = seat_log(log, facts.payments.sign)
    assert seats.clusters is not None
    parts = []
    for fold in counted("folds", range(FOLDS)):
        inside = seats.clusters % FOLDS == fold
        own = seats.take(np.flatnonzero(inside))
        others = seats.take(np.flatnonzero(~inside)[-MOST_LEARNED_BIDS:])
        if len(Evidence.of(others, facts.payments.sign)) < FEWEST_FIELD_AUCTIONS:
            return None
        policy = learn_bids(others, facts.payments)
        replay = FieldReplay(own, facts.payments, own.contracts.types)
        earned = replay.likely(own.own_bids, policy)
        best = replay.likely(policy.bids_on(own.contracts), policy)
        columns = {"earned": earned.profits, "best_response": best.profits}
        columns |= {"gain": best.profits - earned.profits, "open": best.variances}
        parts.append(pd.DataFrame(columns, own.contracts.labels[BIDDER]))

    bidders = pd.concat(parts).groupby(level=0)
    table = bidders.mean()
    table.insert(0, "bids", bidders.size())
    table["standard_error"] = np.sqrt((bidders["gain"].var() + table.pop("open")) / table["bids"])
    return table.sort_values("bids", ascending=False, kind="stable").reset_index(names="bidder")
