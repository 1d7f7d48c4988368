"""What a field log shows about itself. Each fact is worked out once, and only when asked for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.data.dataset import Dataset
from ppenvs.data.field import FieldLog
from ppenvs.mechanisms import make_mechanism
from ppenvs.policies.best_bids import Payments
from ppenvs.policies.covariates import column, log_amount, title
from pplearn.guarantees.checks.field_order import EQUAL_DECIMALS, FieldTimeline
from pplearn.guarantees.checks.order import tested_rows
from pplearn.guarantees.checks.selection import Contest
from pplearn.guarantees.columns import few_levels, groups, ranks
from pplearn.limits import FEWEST_FIELD_AUCTIONS, MOST_FIELD_COVARIATES
from pplearn.models.field.bidders import has_bidders_types, with_stand_ins
from pplearn.models.field.evidence import Evidence, choose_reference, robust_spread
from pplearn.models.field.hidden_size import size_is_hidden
from pplearn.models.field.regression import PriceRegression, least_squares, regress

FEWEST_WINS = 20  # in a row, that show a selection: a bidder who wins 70% does so in 1 log of 1,000
NEARLY_ALL = 0.97  # of a list of wins still read as wins, after its ties and void bids
CLEAR = 3.5  # deviations, which a correlation passes by chance in 1 log of 4,000
SAME_AMOUNT = 1e-3  # the relative difference that rounding leaves; no estimate is that close
MOSTLY = 0.9  # of the auctions, which allows for void and withdrawn bids
ALWAYS_SEEN = 0.97  # of the prices: if more are hidden, that may itself follow who won
MOST_COPIED = 0.2  # of the auctions. Rivals who follow a discrete covariate repeat less than this
ROUND_SUMS = 10.0 ** np.arange(6, -3, -1)  # to which bids may be rounded, from a million down
WHOLE = 1e-6  # the float error in a whole number of those
LEAST_CENSORED = 0.1  # of the auctions, for one's own bids to matter to what is learned
FEW_SEEN = 0.1  # of the auctions: with fewer prices, the curve comes from wins and losses
LEAST_SHOWN = 2.0  # deviations by which keener bids must have won more often
STRONG = 0.15  # a correlation that a misshapen regression does not give by itself
LEAST_VARIATION = 0.15  # of the rivals' spread, by which one's own bids must vary on like contracts


def field_payments(data: Dataset) -> Payments:
    """The rules of a field log, or a ``ValueError`` unless the best rival bid settles a profit."""
    assert data.field is not None
    name, declared = data.field.terms.rules, data.provenance.rules
    takes = make_mechanism(name).defaults()
    settings = declared.settings if declared else {}
    fixed = {key: value for key, value in settings.items() if not isinstance(value, str)}
    mechanism = make_mechanism(name, {key: fixed[key] for key in fixed if key in takes})
    if mechanism.rivals_count_by != "best" or not (mechanism.pay_as_bid or mechanism.truthful):
        raise ValueError(
            f"a field log's bids can be learned where the best bid wins and pays itself or the "
            f"second best, with no fee, and that is not so under these {name} rules"
        )
    return Payments(mechanism.sells(0), mechanism.truthful, mechanism.losers_pay)


def _correlation(first: Array, second: Array) -> float:
    """Pearson's correlation of ``first`` and ``second``, or 0 if either does not vary."""
    if len(first) < 2 or not first.std() or not second.std():
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def _rounding_unit(amounts: Array) -> float | None:
    """The greatest power of ten, from a cent up, of which most ``amounts`` are multiples."""
    amounts = amounts[(amounts > 0) & np.isfinite(amounts)]
    for unit in ROUND_SUMS if len(amounts) else ():
        steps = amounts / unit
        is_multiple = (steps > 1 / 2) & (np.abs(steps - steps.round()) < WHOLE)
        if is_multiple.mean() >= MOSTLY:
            return float(unit)
    return None


def _only_wins(won: Array) -> bool:
    """Whether the outcomes ``won``, each 1 or 0, are those of auctions chosen for being wins."""
    return bool(len(won) >= FEWEST_WINS and won.mean() >= NEARLY_ALL)


def _types_follow_wins(log: FieldLog) -> bool:
    """Whether one's own type is logged or blank according to how the auction went."""
    typed, settled = np.isfinite(log.contracts.types), np.isfinite(log.won)
    if typed.all():
        return False
    entered = settled & (typed | np.isfinite(log.own_bids))
    together = abs(_correlation(typed[entered] * 1.0, log.won[entered]))
    return _only_wins(log.won[typed & settled]) or together * np.sqrt(entered.sum()) > CLEAR


def _outcomes(log: FieldLog, sign: int) -> Iterator[Array]:
    """``[n]`` each: the amounts that a tabulation works out from an auction's bids."""
    prices = np.where(log.seen, log.rival_low, np.nan)
    yield prices
    yield sign * np.maximum(sign * prices, np.nan_to_num(sign * log.own_bids, nan=-np.inf))
    if log.entries is not None:
        bids = pd.Series(log.entries.bids).groupby(log.entries.auctions)
        for summary in ("min", "max", "mean", "median"):
            yield bids.agg(summary).reindex(range(len(log))).to_numpy()


def _known_only_afterwards(log: FieldLog, payments: Payments) -> str | None:
    """The key of a size or covariate that is the winning bid, or the like, if there is one."""
    contracts = log.contracts
    outcomes = list(_outcomes(log, payments.sign))
    for key in ("size", *(f"number:{name}" for name in contracts.numbers)):
        values = column(contracts, key)
        # Rivals may well all bid at a limit, or at one of a few list prices.
        at_limit = (values == contracts.least_bids) | (values == contracts.greatest_bids)
        for outcome in outcomes:
            known = np.isfinite(values) & np.isfinite(outcome) & ~at_limit
            if len(np.unique(values[known])) < FEWEST_FIELD_AUCTIONS:
                continue
            if np.isclose(values[known], outcome[known], rtol=SAME_AMOUNT).mean() >= MOSTLY:
                return key
    return None


def _untyped(log: FieldLog) -> FieldLog:
    return replace(log, contracts=replace(log.contracts, types=np.full(len(log), np.nan)))


class FieldFacts:
    """The facts about one field log that its learner, its checks and its report share.

    Args:
        data: The dataset.
        seed: The seed of every random choice.

    Attributes:
        logged: The log as it was imported.
        payments: The rules.
        stands_in: Whether the bidder's types are stand-ins, drawn like the logged bidders' own.
        types_selected: Whether its types are logged mostly on wins, or on losses. Having one
            would then foretell the rivals' bids, so they are left out, unless nothing else shows
            a contract's size.
    """

    def __init__(self, data: Dataset, seed: int) -> None:
        assert data.field is not None
        self.logged = data.field
        self._seed = seed
        self.payments = field_payments(data)
        one_more = data.field.terms.me is None
        self.stands_in = one_more and has_bidders_types(data.field)
        self.types_selected = not self.stands_in and _types_follow_wins(data.field)

    @cached_property
    def log(self) -> FieldLog:
        """The log, with any stand-ins, and without selected types."""
        if not self.stands_in:
            return self.screened(self.logged)
        return with_stand_ins(self.logged, np.random.default_rng([self._seed, 2]))

    def screened(self, log: FieldLog) -> FieldLog:
        """Any auctions of the ``log``, without the types that are to be left out."""
        return _untyped(log) if self._drops_types else log

    @cached_property
    def _drops_types(self) -> bool:
        if not self.types_selected:
            return False
        references = choose_reference(self.logged), choose_reference(_untyped(self.logged))
        return references != ("type", "money")

    @cached_property
    def evidence(self) -> Evidence:
        """What the log shows of the best rival bids."""
        return Evidence.of(self.log, self.payments.sign)

    def refusal(self, player: int) -> str | None:
        """Why nothing can be learned from the log for the seat ``player``, or None."""
        if player:
            return (
                "a field log is one bidder's view: to advise another, import it with that one as me"
            )
        terms = self.log.terms
        covariates = len(terms.numbers) + len(terms.labels)
        if covariates > MOST_FIELD_COVARIATES:
            return (
                f"a field log may have {MOST_FIELD_COVARIATES} covariates, and this has "
                f"{covariates}: import it with those that the rivals' bids depend on"
            )
        if len(self.evidence) < FEWEST_FIELD_AUCTIONS:
            return (
                f"advice needs at least {FEWEST_FIELD_AUCTIONS} auctions that show something of "
                f"the rivals' bids, and this log has {len(self.evidence)}"
            )
        outcome = _known_only_afterwards(self.log.take(tested_rows(len(self.log))), self.payments)
        if outcome:
            return (
                f"{title(terms, outcome)!r} follows from the bids, so nobody knows it before "
                "bidding: import the log without it, with an estimate as scale, or with your own "
                "costs or values as types"
            )
        if not self.payments.truthful and size_is_hidden(self.log, self.evidence, self.times):
            return (
                "the bids of one auction are far more alike than those of different ones, so the "
                "contracts differ by a size that this log does not show, and one answer to them "
                "all would lose: import it with that size as scale, with your own costs or values "
                "as types, or with covariates that show it as context"
            )
        return None

    @cached_property
    def times(self) -> Array:
        """``[n]``: how far through the log each auction is, in [0, 1). One date is one time."""
        dates = self.log.dates
        return ranks(np.arange(len(self.log)) if dates is None else dates.astype(float))

    @cached_property
    def tested(self) -> Evidence:
        """The evidence that the checks look at: all, or long runs of it."""
        return self.evidence.take(tested_rows(len(self.evidence)))

    @cached_property
    def regression(self) -> PriceRegression:
        """A regression of the tested auctions that knows nothing of time."""
        return regress(self.tested)

    @cached_property
    def _independent(self) -> Array:
        """The positions among the tested auctions of the first of each cluster."""
        clusters = self.log.clusters
        if clusters is None:
            return np.arange(len(self.tested))
        return np.sort(np.unique(clusters[self.tested.rows], return_index=True)[1])

    @cached_property
    def timeline(self) -> FieldTimeline:
        """The independent ones among the tested auctions, in their order."""
        evidence = self.tested.take(self._independent)
        surprises = self.regression.residuals(self.tested)[self._independent]
        return FieldTimeline(self.log.take(evidence.rows), evidence, surprises, not self.stands_in)

    def has_copies(self) -> bool:
        """Whether many more auctions repeat another than would by chance."""
        tested = self.tested.take(self._independent)
        contracts, rows = tested.contracts, tested.rows
        known = [contracts.sizes, *contracts.numbers.values(), *contracts.labels.values()]
        if not self.stands_in:
            known += [contracts.types, self.log.own_bids[rows]]
        alike = pd.DataFrame(dict(enumerate(known)))
        origins = log_amount(contracts, tested.reference)
        unit = _rounding_unit(self.log.rival_low[rows][tested.exact])
        shuffle = np.random.default_rng(self._seed).permutation(len(rows))
        repeats = []
        for order in (slice(None), shuffle):
            # Bids in round sums agree more often, on whichever contract they are made.
            bids = np.exp(origins + tested.sign * tested.ends[order])
            bids = (bids / unit).round() if unit else np.log(bids).round(EQUAL_DECIMALS)
            # An end that is one's own bid is no second thing that must agree by chance.
            rival = np.where(tested.exact[order], bids, -1 - np.isinf(tested.low[order]))
            repeats.append(alike.assign(rival=rival).duplicated().mean())
        return bool(repeats[0] - repeats[1] > MOST_COPIED)

    def lists_only_wins(self) -> bool:
        """Whether the bidder bid in most of the auctions, and won nearly all of those."""
        log = self.log
        wins = log.won[np.isfinite(log.own_bids) & np.isfinite(log.won)]
        return len(wins) >= len(log) / 2 and _only_wins(wins)

    @cached_property
    def _contest(self) -> tuple[Array, Contest, Array] | None:
        """One's own bids against the best rival's, if the price is seen on wins and on losses.

        Returns:
            Marks on the timeline's auctions that have both, the contest, and like contracts.
        """
        whole, log, sign = self.log, self.timeline.log, self.payments.sign
        entered = whole.contracts.allow(whole.own_bids)
        measured = whole.seen & np.isfinite(log_amount(whole.contracts, self.evidence.reference))
        both = log.contracts.allow(log.own_bids) & log.seen & np.isfinite(log.rival_low)
        if both.sum() < FEWEST_WINS or measured[entered].mean() < ALWAYS_SEEN:
            return None
        sizes = np.exp(log_amount(log.contracts, self.evidence.reference))
        keenness = sign * np.stack([log.own_bids, log.rival_low]) / sizes
        usual = (self.regression.design @ self.regression.coefficients)[self._independent]
        return both, Contest.of(keenness[:, both], 0), groups(few_levels(usual[both]))

    def wins_closest_calls(self) -> bool:
        """Whether the bidder wins too many of the closest calls, as if losses were left out."""
        if self._contest is None:
            return False
        _, contest, like_contracts = self._contest
        return contest.favoured(like_contracts)

    def fair_weights(self, dropped: float) -> Array:
        """``[timeline]``: weights for any missing losses beyond the share that was ``dropped``."""
        weights = np.ones(len(self.timeline.log))
        if self._contest is not None:
            both, contest, like_contracts = self._contest
            weights[both] = contest.fair_weights([like_contracts], None, dropped)
        return weights

    def bids_follow_rivals(self) -> bool:
        """Whether prices are partly hidden, and one's own bids went with those that were not."""
        if not self._rests_on_own_bids or self.tested.exact.mean() < FEW_SEEN:
            return False
        rows, own = self._own_keenness
        together = abs(_correlation(own, self.regression.residuals(self.tested)[rows]))
        return bool(together > max(STRONG, CLEAR / np.sqrt(len(rows))))

    def bids_show_nothing(self) -> bool:
        """Whether prices are hidden, and one's own bids hardly varied, or hardly mattered."""
        if not self._rests_on_own_bids or self.tested.exact.mean() >= FEW_SEEN:
            return False
        rows, own = self._own_keenness
        wins = np.isinf(self.tested.low[rows]).astype(float)
        shown = _correlation(own, wins) * np.sqrt(len(rows))
        return bool(shown <= LEAST_SHOWN or own.std() < LEAST_VARIATION * self.regression.spread)

    @cached_property
    def _rests_on_own_bids(self) -> bool:
        """Whether, in many auctions, only one's own bid says where the best rival's was."""
        log = self.log
        at_own_bid = (log.rival_low == log.own_bids) | (log.rival_high == log.own_bids)
        censored = (at_own_bid & ~log.seen)[self.tested.rows]
        return bool(censored.mean() >= LEAST_CENSORED and len(self._own_keenness[0]))

    @cached_property
    def _own_keenness(self) -> tuple[Array, Array]:
        """The tested auctions with an own bid, and its keenness beyond the contract's usual."""
        tested = self.tested
        with np.errstate(divide="ignore", invalid="ignore"):
            bids = np.log(self.log.own_bids[tested.rows])
        keenness = tested.sign * (bids - log_amount(tested.contracts, tested.reference))
        rows = np.flatnonzero(np.isfinite(keenness))
        if len(rows) < FEWEST_FIELD_AUCTIONS:
            return rows[:0], keenness[:0]
        design = self.regression.design[np.ix_(rows, self.regression.main)]
        coefficients, _ = least_squares(design, keenness[rows])
        residuals = keenness[rows] - design @ coefficients
        reach = 4 * robust_spread(residuals)  # so that a mistyped bid decides nothing
        return rows, residuals.clip(-reach, reach)
