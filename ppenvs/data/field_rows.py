"""How a field log is stored: a row for each auction, with its bidders' entries as lists."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppenvs.core.checks import Array, Json
from ppenvs.core.contracts import AuctionTerms, Contracts
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.field import FieldLog, LoggedBids
from ppenvs.data.row_format import Limits, RowFormat

FIELD = "field"
"""The ``header.kind`` of a field log."""
NUMBER_PREFIX = "number_"
LABEL_PREFIX = "label_"


@dataclass(frozen=True, kw_only=True)
class FieldSpec(Spec):
    """The description of a field log. Its money is continuous, so its grids are placeholders.

    Attributes:
        terms: The rules, and the user's names for the columns.
    """

    terms: AuctionTerms

    @classmethod
    def of(cls, terms: AuctionTerms) -> "FieldSpec":
        """The description of a bidder, in seat 0, and its best rival under ``terms``."""
        point = Grid([0])
        return cls(point, (point, point), (point, point), (), range_declared=False, terms=terms)

    def describe(self) -> str:
        """The rules and what is known of a contract, in a few words."""
        terms = self.terms
        parts = [f"a field log of {terms.rules} auctions"]
        if terms.me is not None:
            parts.append(f"as {terms.me} faces them")
        if terms.scale is not None:
            parts.append(f"sized by {terms.scale}")
        if terms.numbers or terms.labels:
            parts.append(f"with the covariates {', '.join(terms.numbers + terms.labels)}")
        return ", ".join(parts)

    def to_json(self) -> Json:
        """The description as a header stores it."""
        return {"terms": self.terms.to_json()}

    @classmethod
    def from_json(cls, stored: Json) -> "FieldSpec":
        """The description that ``to_json`` stored."""
        return cls.of(AuctionTerms.from_json(stored["terms"]))


class FieldRows(RowFormat):
    """A row is an auction, as one bidder faces it."""

    version = 2
    noun = "a field log"
    spec: FieldSpec

    @staticmethod
    def read_spec(stored: Json) -> FieldSpec:
        return FieldSpec.from_json(stored)

    def limits(self) -> dict[str, Limits | None]:
        terms = self.spec.terms
        covariates = [NUMBER_PREFIX + name for name in terms.numbers]
        covariates += [LABEL_PREFIX + name for name in terms.labels]
        with_blanks = ["auction", "size", "type", "own_bid", "won", *covariates]
        money = (-np.inf, np.inf)
        bounded = dict.fromkeys(["least_bid", "greatest_bid", "rival_low", "rival_high"], money)
        return {**dict.fromkeys(with_blanks), **bounded, "rivals_tied": (1, 2**31)}


def field_table(log: FieldLog) -> pa.Table:
    """The rows that store ``log``."""
    contracts = log.contracts
    money = {
        "size": contracts.sizes,
        "type": contracts.types,
        "least_bid": contracts.least_bids,
        "greatest_bid": contracts.greatest_bids,
        "own_bid": log.own_bids,
        "won": log.won,
        "rival_low": log.rival_low,
        "rival_high": log.rival_high,
        **{NUMBER_PREFIX + name: values for name, values in contracts.numbers.items()},
    }
    columns = {"auction": _text(log.keys)}
    if log.dates is not None:
        is_date = log.dates.dtype.kind == "M"
        columns["date"] = log.dates.astype("datetime64[us]" if is_date else np.float64)
    columns |= {name: np.asarray(values, np.float64) for name, values in money.items()}
    columns["rivals_tied"] = np.asarray(log.rivals_tied, np.int32)
    columns |= {LABEL_PREFIX + name: _text(values) for name, values in contracts.labels.items()}
    if log.clusters is not None:
        columns["cluster"] = np.asarray(log.clusters, np.int32)
    if log.entries is not None:
        entries = log.entries
        starts = entries.auctions.searchsorted(np.arange(len(log) + 1)).astype(np.int32)
        columns["bidders"] = pa.ListArray.from_arrays(starts, _text(entries.bidders))
        columns["types"] = pa.ListArray.from_arrays(starts, np.asarray(entries.types, np.float64))
        columns["bids"] = pa.ListArray.from_arrays(starts, np.asarray(entries.bids, np.float64))
    return pa.table(columns)


def _text(words: Array) -> pa.Array:
    return pa.array(words, pa.string())


def read_field(terms: AuctionTerms, rows: pa.Table, clusters: Array | None) -> FieldLog:
    """The log that some rows store.

    Args:
        terms: The terms in their header.
        rows: All their columns.
        clusters: ``[n]``: each row's cluster, or None.

    Returns:
        The log. Where imports were appended out of order, their dates sort it.
    """
    dates = rows["date"].to_numpy() if "date" in rows.column_names else None
    if dates is not None and (dates[1:] < dates[:-1]).any():
        order = dates.argsort(kind="stable")
        return read_field(terms, rows.take(order), None if clusters is None else clusters[order])

    contracts = Contracts(
        sizes=rows["size"].to_numpy(),
        types=rows["type"].to_numpy(),
        least_bids=rows["least_bid"].to_numpy(),
        greatest_bids=rows["greatest_bid"].to_numpy(),
        numbers={name: rows[NUMBER_PREFIX + name].to_numpy() for name in terms.numbers},
        labels={name: _words(rows[LABEL_PREFIX + name]) for name in terms.labels},
    )
    return FieldLog(
        terms=terms,
        contracts=contracts,
        rival_low=rows["rival_low"].to_numpy(),
        rival_high=rows["rival_high"].to_numpy(),
        rivals_tied=rows["rivals_tied"].to_numpy(),
        own_bids=rows["own_bid"].to_numpy(),
        won=rows["won"].to_numpy(),
        keys=rows["auction"].to_numpy(),
        dates=dates,
        clusters=clusters,
        entries=_entries(rows) if "bids" in rows.column_names else None,
    )


def _entries(rows: pa.Table) -> LoggedBids:
    counts = pc.list_value_length(rows["bids"]).to_numpy()
    return LoggedBids(
        auctions=np.repeat(np.arange(len(rows)), counts),
        bidders=_words(pc.list_flatten(rows["bidders"])),
        types=pc.list_flatten(rows["types"]).to_numpy(),
        bids=pc.list_flatten(rows["bids"]).to_numpy(),
    )


def _words(column: pa.ChunkedArray) -> Array:
    """Equal words are one object, so that millions of them take little memory."""
    coded = column.combine_chunks().dictionary_encode()
    return np.asarray(coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()])
