"""A bid function in brief: the usual bid at several costs or values."""

from dataclasses import dataclass, replace

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.contracts import Contracts
from ppenvs.data.field import FieldLog
from ppenvs.policies.bid_function import BidFunction
from ppenvs.policies.covariates import log_amount, title
from pplearn.offline.field import FieldSetting
from pplearn.report.names import Names, quoted, yours
from pplearn.report.numbers import Format, chance, percent
from pplearn.report.text import Row

RECENT = 500  # auctions that stand for the next one, in the recommendation
GUIDE_ROWS = 7  # costs in the table of bids, which is enough to read between
GUIDE_MARGINS = (0.0, 0.3)  # log margins at the usual best rival bid, between which those costs lie


def recent_contracts(log: FieldLog, policy: BidFunction) -> Contracts:
    """The latest contracts in ``log`` that ``policy`` can size up, or a spread if undated."""
    origins = log_amount(log.contracts, policy.curve.covariates.reference)
    rows = np.flatnonzero(np.isfinite(origins))
    if log.dates is None:
        rows = rows[:: 1 + len(rows) // RECENT]
    return log.contracts.take(rows[-RECENT:])


def _levels(setting: FieldSetting, own: Array, by_ratio: bool) -> Array:
    """Round types that span one's ``own``, or failing those, the ones that could compete."""
    if (own > 0).any():
        low, high = np.quantile(own[own > 0], [0.05, 0.95])
    else:
        evidence = setting.facts.evidence
        ends = evidence.ends if setting.facts.log.dates is None else evidence.ends[-RECENT:]
        keenness = np.quantile(ends, [0.25, 0.9]) + GUIDE_MARGINS
        low, high = np.sort(np.exp(evidence.sign * keenness))
    spaced = np.geomspace if by_ratio else np.linspace
    levels = np.unique([float(f"{level:.3g}") for level in spaced(low, high, GUIDE_ROWS)])
    return levels[levels > 0]


@dataclass(frozen=True)
class Guide:
    """The usual bid at each of some costs or values, over the most recent contracts.

    Attributes:
        base: The user's name for what the shares are of. None where they are money, or of the type.
        types: ``[k]``: the costs or values, as shares of the base or in money.
        markups: ``[k]``: the median of bid ÷ type - 1, or NaN where it is usual to stay out.
        chances: ``[k]``: the median chance of winning.
    """

    base: str | None
    types: Array
    markups: Array
    chances: Array

    @classmethod
    def of(cls, policy: BidFunction, setting: FieldSetting) -> "Guide":
        """The guide to a ``policy`` that was learned in this ``setting``."""
        log, rule = setting.facts.log, setting.rule
        if rule and rule.low < rule.high:
            log = setting.priced(log)
        contracts = recent_contracts(log, policy)
        reference = policy.curve.covariates.reference
        type_is_size = reference == "type"
        origins = 1.0 if type_is_size else np.exp(log_amount(contracts, reference))
        own = contracts.types / origins
        levels = _levels(setting, own, by_ratio=type_is_size)

        markups, chances = [], []
        for level in levels:
            if type_is_size:  # then only contracts of that size would be like the log
                nearest = np.abs(np.log(own / level)).argsort()[: 1 + len(own) // GUIDE_ROWS]
                trial = contracts.take(nearest)
            else:
                trial = replace(contracts, types=level * origins)
            bids = policy.bids_on(trial)
            usually_bids = np.isfinite(bids).mean() >= 0.5
            markups.append(np.nanmedian(bids / trial.types) - 1 if usually_bids else np.nan)
            chances.append(np.median(policy.chances_on(trial, bids)))
        base = None if reference in ("type", "money") else title(log.terms, reference)
        return cls(base, levels, np.array(markups), np.array(chances))

    def rows(self, names: Names) -> list[Row]:
        """The guide as a table, in these ``names``."""
        money = Format.for_amounts(self.types)

        def show(level: float) -> str:
            return money(level) if self.base is None else f"{percent(level)} of {self.base}"

        usual = f"usual {quoted(names.action)}"
        rows: list[Row] = []
        for level, markup, wins in zip(self.types, self.markups, self.chances, strict=True):
            bids = not np.isnan(markup)
            row = {
                yours(names.type): show(level),
                usual: show(level * (1 + markup)) if bids else "stay out",
                "markup": percent(markup) if bids else None,
                "chance of winning": chance(wins) if bids else None,
            }
            rows.append(row)
        return rows
