"""The one idea behind every auction: allocation and payments from the bids alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np

from ppenvs.core.checks import Values, number
from ppenvs.core.grids import Context
from ppenvs.mechanisms.market import Market

Item = TypeVar("Item")

ROUNDING = 1e-9
"""The slack that lets a bid meet a reserve to which it is equal but for floating-point error."""


class Outcome(NamedTuple):
    """What a mechanism does to one seat. The parts broadcast with the bids.

    Attributes:
        share: The probability that the seat wins, or trades.
        price: The money that it then pays as a buyer, or is paid as a seller.
        forfeit: The money that it pays otherwise.
    """

    share: Values
    price: Values
    forfeit: Values = 0.0


@dataclass(frozen=True)
class Mechanism(ABC):
    """Allocation and payments from the bids alone. It never sees a type.

    A subclass is a frozen dataclass that writes ``outcome``. Its fields are its settings: numbers
    with defaults, which ``make_game`` takes as arguments and ``import_log`` as ``settings``. A
    keyword-only field is no setting, and is for a game to fill. The first paragraph of its
    docstring describes its game.

    Other code asks for the traits below, and never for a name. Their defaults are the
    cautious ones.

    Attributes:
        players: The number of seats, where only one number will do.
        fewest_players: The least number of seats.
        losers_pay: Whether a seat can have a forfeit, so that a bid is itself a payment.
        truthful: Whether bidding one's own value or cost is a dominant strategy.
        pay_as_bid: Whether the winner's price is its own bid.
        has_auctioneer: Whether the money goes to or comes from someone outside the game.
        monotone: Whether a seat fares best and worst when all its rivals bid alike, and changes
            in one direction as they move on either side of its own bid. That spares a search for
            the range of rewards.
        rivals_count_by: All that matters of the rivals' bids, if it is their ``"best"`` score or
            their ``"total"``. Many bidders then need no table over all of them.
        thresholds: The settings that are bids at which the outcome jumps, such as a reserve.
        setting_ranges: The least and greatest value of each setting that is not just 0 or more.
    """

    players: ClassVar[int | None] = None
    fewest_players: ClassVar[int] = 2
    losers_pay: ClassVar[bool] = False
    truthful: ClassVar[bool] = False
    pay_as_bid: ClassVar[bool] = False
    has_auctioneer: ClassVar[bool] = True
    monotone: ClassVar[bool] = False
    rivals_count_by: ClassVar[Literal["best", "total"] | None] = None
    thresholds: ClassVar[tuple[str, ...]] = ()
    setting_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}

    def __init_subclass__(cls) -> None:
        """Keep a class with an ``outcome`` of its own from inheriting what held for another."""
        if "outcome" in vars(cls):
            cls._forget("outcomes", "monotone", "rivals_count_by", "truthful", "pay_as_bid")

    @classmethod
    def _forget(cls, *names: str) -> None:
        for name in names:
            if name not in vars(cls):
                setattr(cls, name, vars(Mechanism)[name])

    @abstractmethod
    def outcome(self, seat: int, bids: Sequence[Values]) -> Outcome:
        """What happens to one seat.

        Args:
            seat: The seat, from 0.
            bids: Every seat's bid or ask in money, as arrays that broadcast together.

        Returns:
            The seat's chance of winning, and what it pays.
        """

    def outcomes(self, bids: Sequence[Values]) -> list[Outcome]:
        """Every seat's ``outcome``."""
        return [self.outcome(seat, bids) for seat in range(len(bids))]

    def sells(self, seat: int) -> bool:
        """Whether the seat's type is a cost and its bid an asking price."""
        return False

    @property
    def alike(self) -> bool:
        """Whether every seat is treated the same."""
        return True

    @property
    def overbidding_loses(self) -> bool:
        """Whether a bid above one's value, or an ask below one's cost, can never pay."""
        return self.pay_as_bid or self.truthful

    def under(self, market: Market, context: Context) -> Self:
        """The mechanism as it stands in a context, with settings that may be arrays."""
        return self

    def auctioneer_gain(self, seat: int) -> Values:
        """What it is worth to the auctioneer, before any payment, that this seat wins."""
        return 0.0

    def first_best(self, surpluses: Sequence[Values]) -> Values | None:
        """The greatest total surplus of any allocation.

        Args:
            surpluses: What everyone together gains when each seat wins.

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
    def defaults(cls) -> dict[str, float]:
        """Each setting's default."""
        return {field.name: getattr(cls, field.name) for field in fields(cls) if not field.kw_only}

    @classmethod
    def checked(cls, **settings: float) -> Self:
        """The mechanism with settings that come from a user.

        Args:
            **settings: Values for some of the settings.

        Returns:
            The mechanism.

        Raises:
            ValueError: A value is not a finite number in its setting's range.
        """
        values = {}
        for name, value in settings.items():
            low, high = cls.setting_ranges.get(name, (0, np.inf))
            values[name] = number(name, value, low, high)
        return cls(**values)


def others(items: Sequence[Item], seat: int) -> list[Item]:
    """Of one item for each seat, those of ``seat``'s rivals."""
    return [*items[:seat], *items[seat + 1 :]]
