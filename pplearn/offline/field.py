"""The learner of field logs: a bid function against the best rival. See ``docs/field.md``."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from ppenvs.core.checks import Array
from ppenvs.data.field import FieldLog
from ppenvs.data.field_rows import FIELD, read_field
from ppenvs.policies.best_bids import Payments
from ppenvs.policies.bid_function import BidFunction
from ppenvs.policies.covariates import log_amount, title
from pplearn.claims import Assumption, Estimate, amount
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.field import CostRule, FieldCertifier, History
from pplearn.guarantees.checks.field_facts import FieldFacts
from pplearn.guarantees.checks.order import Disorder
from pplearn.guarantees.holdout import Holdout
from pplearn.guarantees.review import Review
from pplearn.models.field.evidence import Evidence
from pplearn.models.field.replay import FieldReplay
from pplearn.models.field.rival import fit_curve
from pplearn.solvers.threads import one_blas_thread
from pplearn.task import Learned, Task

FEWEST_TRAINING = 30  # auctions with evidence: a bound is not worth learning from fewer
OTHER_UNITS = 20  # times the bids: no market has such margins, and a rule in percent is 100 off


def learn_bids(
    log: FieldLog, payments: Payments, times: Array | None = None, widest_margin: float = np.inf
) -> BidFunction:
    """Fit the best rival bid, and answer it.

    Args:
        log: The auctions, some of which show something of the rivals' bids.
        payments: The rules.
        times: ``[n]``: when each took place, if the rivals are to be allowed to drift.
        widest_margin: The greatest log ratio between a type and its bid.

    Returns:
        The policy.
    """
    evidence = Evidence.of(log, payments.sign)
    with one_blas_thread():
        curve = fit_curve(evidence, None if times is None else times[evidence.rows])
    return BidFunction.of(log.terms, payments, curve, widest_margin)


@dataclass(frozen=True)
class FieldSetting:
    """What a fit took as given, which its back-test and report take too.

    Attributes:
        facts: What the log shows about itself.
        rule: The user's rule for its own cost or value, if it gave one.
        seed: The seed of every random choice.
        informative: Whether the log shows what other bids than one's own would have won.
    """

    facts: FieldFacts
    rule: CostRule | None
    seed: int
    informative: bool

    @classmethod
    def of(cls, task: Task) -> "FieldSetting":
        """The setting of a task that ``bid_function`` has learned, or else a ``ValueError``."""
        task.data.require_kind(FIELD, "a back-test")
        return cast(FieldSetting, task.shared["field"])

    @cached_property
    def times(self) -> Array | None:
        """``[n]``: when each auction took place, if the rivals drift."""
        drifts = self.facts.timeline.of_actions([], echoes=False) is Disorder.DRIFT
        return self.facts.times if drifts else None

    def learn(self, log: FieldLog, rows: Array | None = None) -> BidFunction:
        """Learn from some of the auctions.

        A narrow or confounded log makes a wide margin look as safe as a thin one. The policy then
        asks for no more than the bidder usually did.

        Args:
            log: The auctions.
            rows: Their positions in the whole log, by which any drift is followed.

        Returns:
            The policy.
        """
        payments = self.facts.payments
        times = None if rows is None or self.times is None else self.times[rows]
        widest = np.inf
        habits = self.facts.logged if self.facts.types_selected else log
        known = (habits.contracts.types > 0) & (habits.own_bids > 0)
        if known.any() and not self.informative:
            ratios = habits.contracts.types[known] / habits.own_bids[known]
            usual = float(np.median(payments.sign * np.log(ratios)))
            widest = usual if usual > 0 else widest
        return learn_bids(log, payments, times, widest)

    def typed(self, log: FieldLog) -> FieldLog:
        """``log`` with the types by which profit is counted: ruled, logged, or else NaN."""
        types = log.contracts.types
        if self.rule:
            types = self.rule.types(log.contracts, np.random.default_rng([self.seed, len(log)]))
        elif self.facts.types_selected:
            types = np.full(len(log), np.nan)
        return replace(log, contracts=replace(log.contracts, types=types))

    def priced(self, log: FieldLog) -> FieldLog:
        """The auctions of ``log`` in which the bidder's type is logged or ruled, with that type."""
        typed = self.typed(log)
        return typed.take(np.flatnonzero(np.isfinite(typed.contracts.types)))


def _rule_base(facts: FieldFacts) -> str:
    """The key of what a rule gives shares of: the size, a limit that varies, or else money."""
    terms, reference = facts.log.terms, facts.evidence.reference
    if reference != "type":
        return reference
    for key, name in (("greatest_bid", terms.greatest_bid), ("least_bid", terms.least_bid)):
        if isinstance(name, str) and np.isfinite(log_amount(facts.log.contracts, key)).all():
            return key
    raise ValueError("a cost rule gives shares of a contract's size: import the log with scale")


def _cost_rule(facts: FieldFacts, shares: object) -> CostRule:
    """The user's rule, or a ``ValueError`` if it is in other units than the bids."""
    rule, evidence = CostRule.given(shares, _rule_base(facts)), facts.evidence
    offsets = log_amount(evidence.contracts, evidence.reference)
    offsets -= log_amount(evidence.contracts, rule.base)
    usual = float(np.exp(np.nanmedian(evidence.sign * evidence.ends + offsets)))
    if rule.base == "money":
        if rule.high < usual / OTHER_UNITS:
            raise ValueError(
                f"this log has no size, so a rule gives amounts of money, and its bids are near "
                f"{amount(usual)}: give such amounts, or import the log with scale"
            )
    elif rule.low > usual * OTHER_UNITS:
        raise ValueError(
            f"a rule gives shares of {title(facts.log.terms, rule.base)}, and the bids are near "
            f"{usual:.2g} times that: for {rule.low:g}%, give {rule.low / 100:g}"
        )
    return rule


def _without_types(setting: FieldSetting) -> str | None:
    """Why the bidder's profit cannot be bounded, if it has no types of its own."""
    facts = setting.facts
    word = "cost" if facts.payments.sells else "value"
    if setting.rule:
        return None
    if facts.types_selected:
        return (
            f"Whether your {word} is logged depends on whether you won, so the auctions that have "
            f"one do not show your profit: log it for every bid, or give a rule for it with "
            f"cost_rule (--{word}-rule)."
        )
    if not facts.stands_in and np.isfinite(facts.log.contracts.types).any():
        return None
    remedy = "name your firm with me" if facts.stands_in else "import them as types"
    return (
        f"Your own {word}s are not in the log, so neither is your profit: {remedy}, or give a "
        f"rule for them with cost_rule (--{word}-rule)."
    )


def _split(holdout: Holdout, facts: FieldFacts) -> list[FieldLog]:
    parts = pa.Table.from_batches(holdout.training()), holdout.held
    return [facts.screened(read_field(facts.log.terms, rows, None)) for rows in parts]


def _estimate(
    policy: BidFunction, certifier: FieldCertifier, held: FieldLog, delta: float
) -> Estimate:
    replay = FieldReplay(held, policy.payments, held.contracts.types)
    replayed = replay.likely(certifier.bids(held), policy)
    value = float(replayed.profits.mean())
    reach = float(ndtri(1 - delta / 2)) * replayed.standard_error()
    label = f"The mean profit of the bids in {len(held):,} auctions that the learner did not see."
    if not held.seen.all():
        label += " Where the log does not show whether a bid would have won, the model says."
    low = value - reach if policy.payments.losers_pay else max(value - reach, 0.0)
    return Estimate(value, low, value + reach, label)


def bid_function(task: Task, cost_rule: float | tuple[float, float] | None = None) -> Learned:
    """Learn the most profitable bid for any cost or value, against rivals who bid as logged.

    Where there can be a bound, 30% of the auctions are set aside for it. Otherwise all are used.

    Args:
        task: A field log.
        cost_rule: One's own cost or value as a share of a contract's size, or the least and
            greatest share. The bound and the back-test then take it in place of logged ones.

    Returns:
        The policy, with a certifier and an estimate of its profit an auction.

    Raises:
        ValueError: If the log is not a field log, or the rule is not one or two positive numbers.
    """
    task.data.require_kind(FIELD, "bid_function")
    review = Review.of(task)
    facts = cast(FieldFacts, review.field)
    rule = None if cost_rule is None else _cost_rule(facts, cost_rule)
    informative = violation(review, {Assumption.INFORMATIVE_BIDS}) is None
    task.shared["field"] = setting = FieldSetting(facts, rule, task.seed, informative)

    training, held = facts.log, facts.log.take(np.arange(0))
    obstacle = _without_types(setting)
    if obstacle is None:
        holdout = Holdout(review, FieldCertifier.assumes)
        obstacle = holdout.obstacle()
    if obstacle is None:
        parts = _split(holdout, facts)
        if len(Evidence.of(parts[0], facts.payments.sign)) >= FEWEST_TRAINING:
            training, held = parts
        else:
            obstacle = "There are too few auctions to set any aside for a bound: log more."
    policy = setting.learn(training, None if len(held) else np.arange(len(training)))

    priced = setting.priced(held)
    limits = [rule.words(policy)] if rule else []
    if len(priced) < len(held):
        limits.append(f"in auctions like those in which your {policy.type_word} is logged")
    pilot = setting.priced(training)
    history = None
    if len(held) and review.timeline:
        weights = facts.fair_weights(review.dropped_share)
        history = History(facts.timeline, setting.typed(facts.timeline.log), weights)
    certifier = FieldCertifier(policy, priced, pilot, history, limits, obstacle, task.seed)
    estimate = None
    if not certifier.obstacle():
        estimate = partial(_estimate, policy, certifier, priced, task.delta)
    solution = "dominant" if facts.payments.truthful else "best_response"
    return Learned(policy, certifier, estimate, {"solution": solution, "held_out": len(held)})
