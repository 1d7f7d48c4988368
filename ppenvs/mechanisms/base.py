"""The one idea behind every auction: allocation and payments from the bids alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np

from ppenvs.core.checks import Array, Values, choice, number, whole_number
from ppenvs.core.grids import Context, Grid
from ppenvs.core.lattices import product_grid, unit_grid
from ppenvs.engine.cells import probes
from ppenvs.mechanisms.market import Market

Item = TypeVar("Item")

Parts = Values | tuple[Values, ...]
"""One amount, or a tuple with an amount for each part of a bid, a value or an allocation."""
Bids = Sequence[Any]
"""Each seat's bid: an array, or a tuple of arrays for a bid of several parts. All broadcast."""
Choice = float | str | Sequence[float]
"""The value of a setting."""

ROUNDING = 1e-9
"""The slack that lets a bid meet a reserve to which it is equal but for floating-point error."""
PROBED_LEVELS = 6
"""Levels of the bids that test whether seats are treated alike: few, so that ties are common."""


class Outcome(NamedTuple):
    """What a mechanism does to one seat. The amounts broadcast with the bids.

    A buyer earns share × (value − price) − (1 − share) × forfeit − payment. Where several things
    are allocated, ``share`` is a tuple and the first term is summed over its parts.

    Attributes:
        share: The probability that the seat wins or trades, or the quantity that it gets.
        price: The money for each unit of its share, which a buyer pays and a seller is paid. It is
            one amount for all the parts, or a tuple.
        forfeit: The money that it pays if it wins nothing. It needs a single share.
        payment: Any further money that it pays, on average over ties. Negative if it is paid.
    """

    share: Parts
    price: Parts = 0.0
    forfeit: Values = 0.0
    payment: Values = 0.0

    def paid(self, sells: bool) -> Values:
        """All that the seat pays on average, given whether it ``sells``."""
        for_shares = total(self.share, self.price)
        paid = self.payment - for_shares if sells else self.payment + for_shares
        if isinstance(self.share, tuple | list):
            if np.any(self.forfeit):
                raise ValueError("with a share of several parts, give a payment and no forfeit")
            return paid
        return paid + (1 - self.share) * self.forfeit


@dataclass(frozen=True)
class Mechanism(ABC):
    """Allocation and payments from the bids alone.

    A subclass is a frozen dataclass that writes ``outcome``. Its fields are its settings, each with
    a default, which ``make_game`` takes as arguments and ``import_log`` as ``settings``. A
    keyword-only field is no setting, and is for a game to fill. The first paragraph of its
    docstring describes its game.

    Other code asks for the traits below, and never for a name. Their defaults are the
    cautious ones.

    Attributes:
        players: The number of seats, where only one number will do.
        fewest_players: The least number of seats.
        groups: Groups of seats that are interchangeable although not all seats are, such as
            ``((0, 1),)``. It is checked. The seats of a group share one policy in ``solve``.
        truthful_seats: Seats for which bidding one's value is dominant although it is not for all.
            ``solve`` holds them to it.
        bid_parts: The names of the parts of a bid, if it has several.
        value_parts: The names of the parts of a type, if it has several.
        losers_pay: Whether a seat can have a forfeit, so that it needs a way to stay out.
        truthful: Whether bidding one's own value or cost is a dominant strategy.
        pay_as_bid: Whether the winner's price is its own bid.
        has_auctioneer: Whether the money goes to or comes from someone outside the game.
        monotone: Whether a seat fares best and worst when all its rivals bid alike, and changes
            in one direction as they move on either side of its own bid. That spares a search for
            the range of rewards.
        rivals_count_by: All that matters of the rivals' bids, if it is their ``"best"`` score or
            their ``"total"``. Many bidders may then be risk averse, or have common values.
        thresholds: The settings that are bids at which the outcome jumps, such as a reserve.
        setting_ranges: The least and greatest value of each setting that is not just 0 or more.
        setting_choices: The options of each setting that is text.
    """

    players: ClassVar[int | None] = None
    fewest_players: ClassVar[int] = 2
    groups: ClassVar[tuple[tuple[int, ...], ...]] = ()
    truthful_seats: ClassVar[tuple[int, ...]] = ()
    bid_parts: ClassVar[tuple[str, ...]] = ()
    value_parts: ClassVar[tuple[str, ...]] = ()
    losers_pay: ClassVar[bool] = False
    truthful: ClassVar[bool] = False
    pay_as_bid: ClassVar[bool] = False
    has_auctioneer: ClassVar[bool] = True
    monotone: ClassVar[bool] = False
    rivals_count_by: ClassVar[Literal["best", "total"] | None] = None
    thresholds: ClassVar[tuple[str, ...]] = ()
    setting_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}
    setting_choices: ClassVar[Mapping[str, Sequence[str]]] = {}

    def __init_subclass__(cls) -> None:
        """Keep a class with an ``outcome`` of its own from inheriting what held for another."""
        if "outcome" in vars(cls):
            shortcuts = "outcomes", "monotone", "rivals_count_by", "alike"
            cls._forget(*shortcuts, "truthful", "truthful_seats", "pay_as_bid")

    @classmethod
    def _forget(cls, *names: str) -> None:
        for name in names:
            if name not in vars(cls):
                setattr(cls, name, vars(Mechanism)[name])

    def _declare(self, **traits: object) -> None:
        """Set traits that follow from the settings, in ``__post_init__``."""
        vars(self).update(traits)

    @abstractmethod
    def outcome(self, seat: int, bids: Bids) -> Outcome:
        """What happens to one seat.

        Args:
            seat: The seat, from 0.
            bids: Every seat's bid or ask in money, as arrays that broadcast together. A bid of
                several parts is a tuple of them.

        Returns:
            What the seat gets, and what it pays.
        """

    def outcomes(self, bids: Bids) -> list[Outcome]:
        """Every seat's ``outcome``."""
        return [self.outcome(seat, bids) for seat in range(len(bids))]

    def sells(self, seat: int) -> bool:
        """Whether the seat's type is a cost and its bid an asking price."""
        return False

    def values(self, seat: int, type: Parts) -> Parts:
        """The value, or cost, of each part of a share to a seat of this ``type``.

        By default it is the type itself, and one number serves every part.
        """
        return type

    def type_grid(self, seat: int, levels: int) -> Grid:
        """The seat's types in a game: by default, ``levels`` even steps over [0, 1] a part."""
        return product_grid([unit_grid(levels)] * (len(self.value_parts) or 1), self.value_parts)

    def bid_grid(self, seat: int, levels: int) -> Grid:
        """The seat's bids in a game: by default, ``levels`` even steps over [0, 1] a part."""
        return product_grid([unit_grid(levels)] * (len(self.bid_parts) or 1), self.bid_parts)

    @cached_property
    def alike(self) -> bool:
        """Whether every seat is treated the same. By default it is tried on some bids."""
        players = self.players or max(3, self.fewest_players)
        grids = [self.bid_grid(seat, PROBED_LEVELS) for seat in range(players)]
        return not self.groups and all(self.mirrors(seat, grids) for seat in range(1, players))

    def mirrors(self, seat: int, grids: Sequence[Grid]) -> bool:
        """Whether ``seat`` and seat 0 exchange outcomes when they exchange bids, in a sample.

        Nobody else's outcome may change.

        Args:
            seat: Any seat.
            grids: Each seat's bids.

        Returns:
            False also if a seat has other bids than the rest, or only one of the two sells.
        """
        if any(grid != grids[0] for grid in grids) or self.sells(seat) != self.sells(0):
            return False
        codes = probes([len(grid) for grid in grids])
        bids = [grid.raw(column) for grid, column in zip(grids, codes, strict=True)]
        order = list(range(len(grids)))
        order[0], order[seat] = seat, 0
        exchanged = [bids[old] for old in order]
        for new, old in enumerate(order):
            before, after = self.terms(old, bids), self.terms(new, exchanged)
            if before.shape != after.shape or not np.allclose(before, after, rtol=ROUNDING):
                return False
        return True

    def terms(self, seat: int, bids: Bids) -> Array:
        """The seat's ``outcome`` as one array: each part of its share, and then all that it pays.

        Args:
            seat: The seat.
            bids: Every seat's, which broadcast together.

        Returns:
            ``[parts + 1, ...]``, followed by the shape of the bids.

        Raises:
            ValueError: ``outcome`` cannot take arrays, or its answer is no outcome.
        """
        name = f"{type(self).__name__}.outcome"
        try:
            outcome = self.outcome(seat, bids)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} is called on arrays that broadcast together, so it needs np.where and "
                f"np.maximum in place of if and max; it raised: {error}"
            ) from error
        if not isinstance(outcome, Outcome):
            raise ValueError(f"{name} must return an Outcome, not {type(outcome).__name__}")
        if any(np.less(part, 0).any() for part in as_parts(outcome.share)):
            raise ValueError(f"{name} gave a negative share; a seat that sells says so in sells()")
        amounts = [*as_parts(outcome.share), outcome.paid(self.sells(seat))]
        shape = np.broadcast_shapes(*(np.shape(as_parts(bid)[0]) for bid in bids))
        return np.array([np.broadcast_to(amount, shape) for amount in amounts], np.float64)

    @property
    def overbidding_loses(self) -> bool:
        """Whether a bid above one's value, or an ask below one's cost, can never pay."""
        return self.pay_as_bid or self.truthful

    def under(self, market: Market, context: Context) -> Self:
        """The mechanism as it stands in a context, with settings that may be arrays."""
        return self

    def auctioneer_gain(self, seat: int) -> Parts:
        """What each part of the seat's share is worth to the auctioneer, before any payment."""
        return 0.0

    def first_best(self, surpluses: Bids) -> Values | None:
        """The greatest total surplus of any allocation.

        Args:
            surpluses: For each seat, what everyone together gains from a unit of its share. That
                is a tuple where values have several parts.

        Returns:
            The total, or None where the mechanism does not say, and so reports no efficiency.
        """
        return None

    def require_players(self, name: str, players: int) -> None:
        """Raise ``ValueError`` unless the mechanism, known as ``name``, can seat this many."""
        if self.players not in (None, players):
            raise ValueError(f"{name} is for {self.players} players, not {players}")
        if players < self.fewest_players:
            raise ValueError(f"{name} is for {self.fewest_players} or more players, not {players}")

    @classmethod
    def defaults(cls) -> dict[str, Choice]:
        """Each setting's default."""
        return {field.name: getattr(cls, field.name) for field in fields(cls) if not field.kw_only}

    @classmethod
    def checked(cls, **settings: Choice) -> Self:
        """The mechanism with settings that come from a user.

        Args:
            **settings: Values for some of the settings.

        Returns:
            The mechanism.

        Raises:
            ValueError: A value is not of its default's kind, or is out of its setting's range.
        """
        return cls(**{name: cls._checked(name, value) for name, value in settings.items()})

    @classmethod
    def _checked(cls, name: str, value: Choice) -> Choice:
        default = getattr(cls, name)
        low, high = cls.setting_ranges.get(name, (0, np.inf))
        if isinstance(default, str):
            return choice(name, value, cls.setting_choices.get(name, [str(value)]))
        if isinstance(default, tuple):
            if np.ndim(value) != 1:
                raise ValueError(f"{name} must be a list of numbers, not {value!r}")
            return tuple(number(name, each, low, high) for each in np.asarray(value).tolist())
        if isinstance(default, bool):
            return bool(value)
        if cls.__dataclass_fields__[name].type in (int, "int"):
            return whole_number(name, value, int(low), high)
        return value if value is default else number(name, value, low, high)


def others(items: Sequence[Item], seat: int) -> list[Item]:
    """Of one item for each seat, those of ``seat``'s rivals."""
    return [*items[:seat], *items[seat + 1 :]]


def as_parts(amount: Parts, count: int = 1) -> tuple[Values, ...]:
    """A tuple as it is, and a single ``amount`` repeated ``count`` times."""
    return tuple(amount) if isinstance(amount, tuple | list) else (amount,) * count


def is_nothing(amount: Values) -> bool:
    """Whether ``amount`` is a plain 0, which spares arithmetic on arrays."""
    return isinstance(amount, float | int) and not amount


def total(shares: Parts, rates: Parts) -> Values:
    """The sum of each part of ``shares`` times its rate, of which ``rates`` may be one for all."""
    quantities = as_parts(shares)
    each = as_parts(rates, len(quantities))
    if len(each) != len(quantities):
        raise ValueError(
            f"a share of {len(quantities)} part(s) cannot go with a value or price of {len(each)}"
        )
    return sum(quantity * rate for quantity, rate in zip(quantities, each, strict=True))


def highest(bids: Sequence[Values], count: int, floor: Values = 0.0) -> list[Values]:
    """Sort the best few of some bids.

    Args:
        bids: Arrays that broadcast together.
        count: How many to keep.
        floor: What stands in for a lower bid, and for one that is missing.

    Returns:
        ``count`` arrays, from the highest down.
    """
    top = [floor] * count
    for seen, bid in enumerate(bids):
        for place in range(min(seen + 1, count)):
            top[place], bid = np.maximum(top[place], bid), np.minimum(top[place], bid)
    return top
