"""Arranges the clean rows of a table of offers into negotiations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array, whole_number
from ppenvs.core.limits import MOST_STEPS
from ppenvs.data.import_record import GAP_REASON
from ppenvs.games.bargaining import SIDES
from ppenvs.importing.cleaning.cells import as_amounts, comparable, key_codes
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import listed, plain_title, words_of

SELLER, BUYER = range(2)
SIDE_WORDS = (
    {"sell", "seller", "sellers", "vendor", "supplier"},
    {"buy", "buyer", "buyers", "customer", "purchaser"},
)
"""Words that name each side."""
TYPE_WORDS = ({"cost", "costs"}, {"value", "values", "valuation", "wtp"})
"""Words that name each side's type, where no word names the side."""

ACCEPTING = {"1", "true", "yes", "y", "accept", "accepted", "accepts", "agree", "agreed", "deal"}
REFUSING = {"0", "false", "no", "n", "reject", "rejected", "rejects", "decline", "declined"}
LEAVING = {"no deal", "expired", "pass", "quit", "walk", "walk away", "walked away", "timeout"}
COUNTERING = {"counter", "countered", "counteroffer", "counter offer"}
OFFERING = {"offer", "offered", "offers", "propose", "proposal", "bid", "ask"}
"""These show that the column says what its row's side did, and not what became of the offer."""


@dataclass(frozen=True)
class OfferColumns:
    """The names of a table's columns, by their roles.

    Attributes:
        episode: What tells negotiations apart.
        step: What numbers a negotiation's rows, or nothing.
        date: When each row happened, or None.
        side: Whose row it is.
        price: The offer.
        answer: Whether it was accepted, or what the side did.
        types: The type of the row's side, or the seller's and the buyer's.
        cluster: What marks negotiations that are not independent.
    """

    episode: list[str]
    step: list[str]
    date: str | None
    side: str
    price: str
    answer: str
    types: list[str]
    cluster: list[str]

    @property
    def keys(self) -> list[str]:
        """The columns that may never be empty."""
        return [*self.episode, *self.order, self.side, *self.cluster]

    @property
    def order(self) -> list[str]:
        """The columns that order a negotiation's rows, of which the last counts first."""
        return [*filter(None, [self.date]), *self.step]

    @property
    def money(self) -> list[str]:
        """The columns of amounts."""
        return list(dict.fromkeys([self.price, *self.types]))

    @property
    def used(self) -> list[str]:
        """Every column that has a role, once."""
        return list(dict.fromkeys([*self.money, self.answer, *self.keys]))


@dataclass(frozen=True)
class Talks:
    """N negotiations.

    Attributes:
        types: ``[2, N]``: the seller's cost and the buyer's value.
        prices: ``[N, most offers]``: the offers in turn, and then NaN.
        accepted: ``[N]``: whether the last offer was accepted.
        first: The side that makes the first offer.
        alternating: Whether the sides take turns. Otherwise the first makes every offer.
        clusters: ``[N]``, or None.
    """

    types: Array
    prices: Array
    accepted: Array
    first: int
    alternating: bool
    clusters: Array | None

    @cached_property
    def offers(self) -> Array:
        """``[N]``: how many offers each has."""
        return np.count_nonzero(~np.isnan(self.prices), axis=1)


class _Rows:
    """A table's rows, with those of each negotiation together and in order."""

    def __init__(self, frame: pd.DataFrame, columns: OfferColumns, buyer: str | None) -> None:
        talks = pd.factorize(key_codes([frame[name] for name in columns.episode]))[0]
        order = np.lexsort([*(_in_order(frame[name]) for name in columns.order), talks])
        self.order = order
        self.frame = frame = frame.iloc[order]
        self.talks = talks[order]
        self.count = int(self.talks[-1]) + 1
        self.sides = _sides(frame[columns.side], buyer)
        self.prices = as_amounts(frame[columns.price]).to_numpy(np.float64)
        words = _answers(frame[columns.answer])
        self.accepts = words.isin(ACCEPTING).to_numpy()
        self.offers = ~np.isnan(self.prices)
        # Where both sides offer, a row that the other side answers must have been an offer.
        both_offer = np.unique(self.sides[self.offers]).size > 1
        goes_on = np.append(self.talks[1:] == self.talks[:-1], False)
        is_answered = goes_on & (self.sides != np.roll(self.sides, -1))
        self.lacks_price = ~self.offers & is_answered & both_offer
        if words.isin(OFFERING).any():
            meant = words.isin(OFFERING | COUNTERING).to_numpy()
            self.lacks_price = meant & ~self.offers
            self.offers &= meant

    def any_in_talk(self, marked: Array) -> Array:
        """``[N]``: whether each negotiation has a marked row."""
        return np.bincount(self.talks[marked], minlength=self.count) > 0

    def as_read(self, talks: Array) -> Array:
        """For each row in the order in which it was read, its negotiation's entry of ``[N]``."""
        marks = np.empty(len(self.order), bool)
        marks[self.order] = talks[self.talks]
        return marks

    def refuse(self, marked: Array, fault: str) -> NoReturn:
        raise ValueError(f"row {self.frame.index[marked.argmax()]} {fault}")


def _in_order(column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        raise ValueError(
            f"the step column {column.name!r} must hold numbers; name a column of times with date"
        )
    return column.to_numpy()


def _answers(column: pd.Series) -> pd.Series:
    """Each cell in lower-case words, and an empty one as a refusal."""
    known = ACCEPTING | REFUSING | LEAVING | COUNTERING | OFFERING
    spellings = {label: words_of(label) for label in column.cat.categories}
    for label, words in spellings.items():
        if words not in known:
            raise ValueError(
                f"column {column.name!r} has {label!r} in row {(column == label).idxmax()}; it "
                "must say accept or reject, yes or no, or 1 or 0"
            )
    kinds, words = pd.factorize(np.array([*spellings.values(), "no"], object))
    return pd.Series(pd.Categorical.from_codes(kinds[comparable(column)], words))


def _plain_side(name: object) -> str:
    return plain_title(name).rstrip(".")


def _sides(column: pd.Series, buyer: str | None) -> Array:
    """Each row's side."""
    spellings = column.cat.categories
    kinds, words = pd.factorize(spellings.map(_plain_side))
    labels = list(spellings[np.unique(kinds, return_index=True)[1]])
    if len(labels) > len(SIDES):
        raise ValueError(
            f"the player column must say whether the seller or the buyer moved, but "
            f"{column.name!r} holds {listed(labels)}"
        )
    if buyer is not None:
        if _plain_side(buyer) not in words and len(labels) == len(SIDES):
            raise ValueError(f"buyer must be one of {listed(labels)}, not {buyer!r}")
        sides = [int(word == _plain_side(buyer)) for word in words]
    else:
        sides = _named_sides(labels, SIDE_WORDS)
        if not sides:
            raise ValueError(f"say with buyer which of {listed(labels)} in {column.name!r} buys")
    return np.array(sides)[kinds][comparable(column)]


def _named_sides(names: Sequence[str], vocabulary: Sequence[set[str]]) -> list[int]:
    """The side of each of one or two names, or nothing if their words do not tell."""
    for sides in ([SELLER, BUYER], [BUYER, SELLER]):
        pairs = list(zip((set(words_of(name).split()) for name in names), sides, strict=False))
        fits = any(words & vocabulary[side] for words, side in pairs)
        if fits and not any(words & vocabulary[1 - side] for words, side in pairs):
            return sides[: len(names)]
    return []


def type_columns(names: Sequence[str]) -> list[str]:
    """The seller's column and then the buyer's: as their names show, or else as they were given."""
    if len(names) == 1:
        return list(names) * len(SIDES)
    sides = _named_sides(names, SIDE_WORDS) or _named_sides(names, TYPE_WORDS)
    return list(names[::-1] if sides == [BUYER, SELLER] else names)


def _types(rows: _Rows, names: Sequence[str]) -> Array:
    """``[2, N]``: each side's type, which is NaN where no row gives it."""
    types = np.full((len(SIDES), rows.count), np.nan)
    for side, name in enumerate(type_columns(names)):
        amounts = as_amounts(rows.frame[name]).to_numpy(np.float64)
        given = ~np.isnan(amounts)
        if len(names) == 1:
            given &= rows.sides == side
        types[side, rows.talks[given]] = amounts[given]
        differs = given & (amounts != types[side, rows.talks])
        if differs.any():
            rows.refuse(
                differs,
                f"has another {name} than a later row of its negotiation; episode must name the "
                "columns that tell negotiations apart",
            )
    return types


def _require_sound(rows: _Rows, step: Sequence[str]) -> None:
    """Refuse negotiations that go on after a deal, or in which a side accepts its own offer."""
    follows = np.append(False, rows.talks[1:] == rows.talks[:-1])
    same_side = follows & (rows.sides == np.roll(rows.sides, 1))
    for name in step:
        steps = _in_order(rows.frame[name])
        repeats = (
            same_side & (steps == np.roll(steps, 1)) & (rows.offers == np.roll(rows.offers, 1))
        )
        if repeats.any():
            rows.refuse(repeats, f"repeats the {name} and the side of another row; remove one")
    too_late = follows & np.roll(rows.accepts, 1)
    if too_late.any():
        rows.refuse(
            too_late,
            "comes after its negotiation's deal; mark only the accepted offer, remove repeated "
            "rows, and name the column that orders them with step or date",
        )
    has_offer_to_take = follows & ~same_side & np.roll(rows.offers, 1)
    unfounded = rows.accepts & ~rows.offers & ~has_offer_to_take
    if unfounded.any():
        rows.refuse(unfounded, "accepts, but has no price and follows no offer of the other side")


def arrange_talks(
    ledger: Ledger,
    columns: OfferColumns,
    buyer: str | None,
    first: str | None,
    drop_incomplete: bool,
) -> Talks:
    """Group rows into negotiations that follow one protocol.

    Args:
        ledger: The clean rows. Those that are left out are dropped from it.
        columns: Their roles.
        buyer: The buyer's label in the column of sides, if its name does not show it.
        first: The side whose opening offers are wanted, or None if one side makes them all.
        drop_incomplete: Whether to drop the negotiations that lack a type or a price.

    Returns:
        The negotiations, in the order of their first rows.

    Raises:
        ValueError: If the rows contradict each other, or follow no protocol of ``bargaining``.
    """
    for name in columns.keys:
        empty = ledger.frame[name].isna()
        if empty.any():
            raise ValueError(f"row {empty.idxmax()} has no {name}; fill it in")
    rows = _Rows(ledger.frame, columns, buyer)
    _require_sound(rows, columns.step)
    types = _types(rows, columns.types)

    gaps = {columns.price: rows.any_in_talk(rows.lacks_price) | ~rows.any_in_talk(rows.offers)}
    for name, own in zip(type_columns(columns.types), types, strict=True):
        gaps[name] = gaps.get(name, False) | np.isnan(own)
    for name, lacking in gaps.items():
        if lacking.any() and not drop_incomplete:
            rows.refuse(
                lacking[rows.talks],
                f"begins a negotiation in which a {name} is missing; fill it in, give types a "
                "column for each side, or leave such negotiations out with drop_incomplete",
            )
        if lacking.any():
            ledger.drop(rows.as_read(lacking), f"{GAP_REASON}{name}")
            return arrange_talks(ledger, columns, buyer, first, drop_incomplete)

    talks = rows.talks[rows.offers]
    sides = rows.sides[rows.offers]
    openings = talks.searchsorted(np.arange(rows.count))
    openers = sides[openings]
    if first is not None and (openers != SIDES.index(first)).any():
        others = rows.as_read(openers != SIDES.index(first))
        ledger.drop(others, f"left out because the {first} did not make the first offer")
        return arrange_talks(ledger, columns, buyer, first, drop_incomplete)
    if openers.min() != openers.max():
        raise ValueError(
            f"the seller opens {np.sum(openers == SELLER):,} negotiations and the buyer "
            f"{np.sum(openers == BUYER):,}, which are two games; import one at a time with the "
            "setting first=seller or first=buyer"
        )

    opener = int(openers[0])
    rounds = np.arange(len(talks)) - openings[talks]
    alternating = bool((sides != opener).any())
    out_of_turn = np.zeros(len(rows.talks), bool)
    out_of_turn[rows.offers] = alternating & (sides != (opener + rounds) % len(SIDES))
    if out_of_turn.any():
        rows.refuse(
            out_of_turn,
            "is a side's second offer running, though the sides take turns elsewhere; remove it, "
            "or name the column that orders the rows with step or date",
        )
    whole_number("the number of offers in a negotiation", rounds.max() + 1, 1, MOST_STEPS // 2)
    prices = np.full((rows.count, rounds.max() + 1), np.nan)
    prices[talks, rounds] = rows.prices[rows.offers]

    clusters = None
    if columns.cluster:
        keys = key_codes([rows.frame[name] for name in columns.cluster])
        clusters = pd.factorize(keys[rows.offers][openings])[0]
    return Talks(types, prices, rows.any_in_talk(rows.accepts), opener, alternating, clusters)
