"""What a field log shows about itself. Each fact is worked out once, and only when asked for."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.data.dataset import Dataset
from ppenvs.data.field import FieldLog
from ppenvs.mechanisms import make_mechanism
from ppenvs.policies.best_bids import Payments
from ppenvs.policies.covariates import log_amount
from pplearn.guarantees.checks.order import Disorder, disorder
from pplearn.guarantees.columns import groups, ranks
from pplearn.limits import FEWEST_FIELD_AUCTIONS, MOST_FIELD_COVARIATES
from pplearn.models.field.bidders import has_bidders_types, with_stand_ins
from pplearn.models.field.evidence import Evidence, choose_reference, robust_spread
from pplearn.models.field.regression import PriceRegression, least_squares, regress

RUNS = 20  # a long log is tested on this many runs of auctions, spread evenly over it
RUN_AUCTIONS = 1000  # so that the tests take a few tenths of a second at any size
EQUAL_DECIMALS = 9  # of a keenness, to which equal bids agree
FEWEST_WINS = 20  # in a row, that show a selection: a bidder who wins 70% does so in 1 log of 1,000
NEARLY_ALL = 0.97  # of a list of wins still read as wins, after its ties and void bids
CLEAR = 3.5  # deviations, which a correlation passes by chance in 1 log of 4,000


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


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps > 0).any() != (steps < 0).any())


def correlation(first: Array, second: Array) -> float:
    """Pearson's correlation of ``first`` and ``second``, or 0 if either does not vary."""
    if len(first) < 2 or not first.std() or not second.std():
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def only_wins(won: Array) -> bool:
    """Whether the outcomes ``won``, each 1 or 0, are those of auctions chosen for being wins."""
    return bool(len(won) >= FEWEST_WINS and won.mean() >= NEARLY_ALL)


def _types_follow_wins(log: FieldLog) -> bool:
    """Whether one's own type is logged or blank according to how the auction went."""
    typed, settled = np.isfinite(log.contracts.types), np.isfinite(log.won)
    if typed.all():
        return False
    entered = settled & (typed | np.isfinite(log.own_bids))
    together = abs(correlation(typed[entered] * 1.0, log.won[entered]))
    return only_wins(log.won[typed & settled]) or together * np.sqrt(entered.sum()) > CLEAR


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
        if len(self.evidence) >= FEWEST_FIELD_AUCTIONS:
            return None
        return (
            f"advice needs at least {FEWEST_FIELD_AUCTIONS} auctions that show something of the "
            f"rivals' bids, and this log has {len(self.evidence)}"
        )

    @cached_property
    def times(self) -> Array:
        """``[n]``: how far through the log each auction is, in [0, 1). One date is one time."""
        dates = self.log.dates
        return ranks(np.arange(len(self.log)) if dates is None else dates.astype(float))

    @cached_property
    def tested(self) -> Evidence:
        """The evidence that the checks look at: all, or long runs of it."""
        count = len(self.evidence)
        if count <= RUNS * RUN_AUCTIONS:
            return self.evidence
        firsts = np.linspace(0, count - RUN_AUCTIONS, RUNS).astype(int)
        return self.evidence.take((firsts[:, None] + np.arange(RUN_AUCTIONS)).ravel())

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
    def _in_time_order(self) -> bool:
        """Whether the rows are in order of time, and not sorted by an amount."""
        log = self.log
        if log.dates is not None:
            return True
        contracts = log.contracts
        amounts = (contracts.sizes, contracts.types, log.own_bids, log.won, log.rival_low)
        return not any(map(_is_sorted, (*amounts, self.evidence.ends)))

    def _disorder(self, columns: list[Array]) -> Disorder | None:
        if not self._in_time_order:
            return None
        kept = self._independent
        # Auctions that are listed by a label, such as the region, are compared within it.
        strata = np.zeros(len(kept), np.int64)
        for labels in self.tested.contracts.labels.values() if self.log.dates is None else ():
            codes = pd.factorize(labels[kept])[0]
            if _is_sorted(codes):
                strata = groups(strata, codes)
        series = []
        for values in columns:
            known = np.isfinite(values[kept])
            filled = np.where(known, values[kept], 0).round(EQUAL_DECIMALS)
            series.append((filled, groups(strata, known)))
        return disorder(series, ranks(self.times[self.tested.rows[kept]]))

    @cached_property
    def rival_disorder(self) -> Disorder | None:
        """How time matters to the best rival bid, given the contract, or None if it does not."""
        return self._disorder([self.regression.residuals(self.tested)])

    @cached_property
    def contract_disorder(self) -> Disorder | None:
        """How time matters to the contracts' sizes and one's own types, or None."""
        tested = self.tested
        sizes = log_amount(tested.contracts, tested.reference)
        types = log_amount(tested.contracts, "type") - sizes
        return self._disorder([sizes] if self.stands_in else [sizes, types])

    @cached_property
    def copied_share(self) -> float:
        """The share of auctions that repeat another, beyond those that would by chance."""
        tested = self.tested.take(self._independent)
        contracts, rows = tested.contracts, tested.rows
        known = [contracts.sizes, *contracts.numbers.values(), *contracts.labels.values()]
        if not self.stands_in:
            known += [contracts.types, self.log.own_bids[rows]]
        alike = pd.DataFrame(dict(enumerate(known)))
        ends = tested.ends.round(EQUAL_DECIMALS)
        # An end that is one's own bid is no second thing that must agree by chance.
        ends = np.where(tested.exact, ends, np.isinf(tested.low))
        shuffled = np.random.default_rng(self._seed).permutation(ends)
        repeats = [alike.assign(rival=each).duplicated().mean() for each in (ends, shuffled)]
        return float(repeats[0] - repeats[1])

    @cached_property
    def censored(self) -> Array:
        """``[tested]``: whether only one's own bid says where the best rival's was."""
        log, rows = self.log, self.tested.rows
        at_own_bid = (log.rival_low == log.own_bids) | (log.rival_high == log.own_bids)
        return np.asarray((at_own_bid & ~log.seen)[rows])

    @cached_property
    def own_keenness(self) -> tuple[Array, Array]:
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
