"""Turns what is known of contracts into the columns of a regression, and spots strange ones.

A *key* names one thing that is known: ``size``, ``type``, ``least_bid``, ``greatest_bid``,
``money`` (the amount 1), ``number:NAME`` or ``label:NAME``.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.contracts import AuctionTerms, Contracts

AMOUNTS = ("size", "type", "least_bid", "greatest_bid")
"""The keys of the things that are money."""


def column(contracts: Contracts, key: str) -> Array:
    """``[n]``: what ``key`` names, as it was logged."""
    kind, _, name = key.partition(":")
    if kind == "number":
        return contracts.numbers[name]
    if kind == "label":
        return contracts.labels[name]
    if kind == "money":
        return np.ones(len(contracts))
    amounts = (contracts.sizes, contracts.types, contracts.least_bids, contracts.greatest_bids)
    return amounts[AMOUNTS.index(kind)]


def log_amount(contracts: Contracts, key: str) -> Array:
    """``[n]``: the logarithm of what ``key`` names, or NaN unless that is positive and finite."""
    values = column(contracts, key)
    return np.log(np.where((values > 0) & (values < np.inf), values, np.nan))


def title(terms: AuctionTerms, key: str) -> str:
    """The user's name for what ``key`` names."""
    names = {
        "size": terms.scale,
        "type": terms.type,
        "least_bid": terms.least_bid,
        "greatest_bid": terms.greatest_bid,
    }
    name = names.get(key, key.partition(":")[2])
    return name if isinstance(name, str) and name else key.replace("_", " ")


def measure(contracts: Contracts, key: str, reference: str, logarithmic: bool) -> Array:
    """A numeric covariate on the scale on which it is modelled.

    Args:
        contracts: The contracts.
        key: The covariate. An amount is taken relative to the reference, unless it is that.
        reference: The key of the amount that bids are measured against.
        logarithmic: Whether to take the logarithm of a covariate that is no amount.

    Returns:
        ``[n]``: the values, with NaN for a blank.
    """
    if key == reference:
        return log_amount(contracts, key)
    if key in AMOUNTS:
        return log_amount(contracts, key) - log_amount(contracts, reference)
    values = column(contracts, key)
    if logarithmic:
        return np.log(np.maximum(values, np.finfo(float).tiny))
    return values


@dataclass(frozen=True)
class NumericTerm:
    """Columns that are piecewise linear in one covariate, and level beyond its outer knots.

    Attributes:
        key: The covariate.
        logarithmic: Whether its logarithm is taken.
        knots: ``[k]``: increasing values of its ``measure``.
        table: ``[k + 1, columns]``: the columns at each knot, and last at a blank.
        span: ``[2]``: the values between which it is like the logged ones.
        blanks: Whether it was ever blank in the log.
    """

    key: str
    logarithmic: bool
    knots: Array
    table: Array
    span: Array
    blanks: bool

    def columns(self, contracts: Contracts, reference: str) -> Array:
        """``[n, columns]``, for bids that are measured against ``reference``."""
        values = measure(contracts, self.key, reference, self.logarithmic)
        columns = np.empty((len(values), self.table.shape[1]))
        for index, heights in enumerate(self.table[:-1].T):
            columns[:, index] = np.interp(values, self.knots, heights)
        columns[np.isnan(values)] = self.table[-1]
        return columns

    def strange(self, contracts: Contracts, reference: str) -> Array:
        """``[n]``: whether the covariate is unlike any that was logged."""
        values = measure(contracts, self.key, reference, self.logarithmic)
        low, high = self.span
        return (values < low) | (values > high) | (np.isnan(values) & (not self.blanks))


@dataclass(frozen=True)
class LabelTerm:
    """A column for each common level of one covariate. Any other level counts as an average one.

    Attributes:
        key: The covariate.
        levels: ``[k]``: the levels that have a column.
        shares: ``[k]``: their shares of the log, which centre the columns.
        complete: Whether they cover nearly all the log, so that another level is strange.
    """

    key: str
    levels: Array
    shares: Array
    complete: bool

    def _codes(self, contracts: Contracts) -> Array:
        """``[n]``: each contract's level, or -1. Case counts only where levels differ in it."""
        values = column(contracts, self.key)
        codes = pd.Index(self.levels).get_indexer(pd.Index(values))
        if self.key.startswith("label:") and len(self.levels) and (codes < 0).any():
            folded = pd.Series(range(len(self.levels)), pd.Index(self.levels).str.casefold())
            distinct = folded[~folded.index.duplicated(keep=False)]
            unknown = pd.Index(values[codes < 0]).str.casefold()
            codes[codes < 0] = distinct.reindex(unknown, fill_value=-1)
        return codes

    def columns(self, contracts: Contracts, reference: str) -> Array:
        """``[n, k]``, whatever the ``reference``."""
        rows = np.vstack([np.eye(len(self.levels)) - self.shares, np.zeros(len(self.levels))])
        return rows[self._codes(contracts)]

    def strange(self, contracts: Contracts, reference: str) -> Array:
        """``[n]``: whether the level is new."""
        return (self._codes(contracts) < 0) & self.complete


@dataclass(frozen=True)
class Covariates:
    """All the columns of a regression: a constant, each term's, and products of pairs of those.

    Attributes:
        reference: The key of the amount that bids are measured against.
        numeric: The terms of the numbers.
        labelled: The terms of the labels.
        pairs: ``[products, 2]``: the positions of the columns that are multiplied.
    """

    reference: str
    numeric: tuple[NumericTerm, ...]
    labelled: tuple[LabelTerm, ...]
    pairs: Array

    @property
    def width(self) -> int:
        """The number of columns."""
        numeric = sum(term.table.shape[1] for term in self.numeric)
        return 1 + numeric + sum(len(term.levels) for term in self.labelled) + len(self.pairs)

    def design(self, contracts: Contracts) -> Array:
        """``[n, columns]`` for these contracts."""
        parts = [term.columns(contracts, self.reference) for term in self.numeric + self.labelled]
        single = np.hstack([np.ones((len(contracts), 1)), *parts])
        first, second = self.pairs.T
        return np.hstack([single, single[:, first] * single[:, second]])

    def term(self, key: str) -> NumericTerm | None:
        """The numeric term of ``key``, if it has one."""
        return next((term for term in self.numeric if term.key == key), None)

    def strange(self, contracts: Contracts) -> dict[str, Array]:
        """For each covariate's key, which contracts ``[n]`` are unlike the log in it."""
        found: dict[str, Array] = {}
        for term in self.numeric + self.labelled:
            found[term.key] = found.get(term.key, False) | term.strange(contracts, self.reference)
        return found
