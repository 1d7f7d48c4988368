"""What a bidder knows of an auction before bidding, in money and under the user's own names."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

import numpy as np

from ppenvs.core.checks import Array, Json


@dataclass(frozen=True)
class AuctionTerms:
    """The rules of a field log's auctions, and the user's name for each column. All is public.

    Attributes:
        rules: The mechanism's name, such as ``procurement``.
        scale: The column of each contract's size, or None.
        numbers: The covariates that are numbers.
        labels: The covariates that are labels.
        least_bid: The reserve of a sale, or the floor of a tender, below which a bid is void: a
            column's name, an amount for every auction, or None.
        greatest_bid: The ceiling above which a bid is void, likewise.
        type: The column of values or costs, or None.
        action: The column of bids, or else of prices.
        episode: The columns that identify an auction.
        date: The column of dates, or None.
        me: The bidder whom the policy is for. None is one more bidder, unless the log is one
            bidder's own view.
    """

    rules: str
    scale: str | None = None
    numbers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    least_bid: str | float | None = None
    greatest_bid: str | float | None = None
    type: str | None = None
    action: str = "bid"
    episode: tuple[str, ...] = ()
    date: str | None = None
    me: str | None = None

    def to_json(self) -> Json:
        """The fields, as a header stores them."""
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Json) -> "AuctionTerms":
        """The terms that ``to_json`` wrote."""
        lists: Json = {name: tuple(stored[name]) for name in ("numbers", "labels", "episode")}
        return cls(**(stored | lists))


@dataclass(frozen=True)
class Contracts:
    """What was known of some auctions before bidding. Money is in the log's currency.

    Attributes:
        sizes: ``[n]``: each contract's size, above 0. NaN where it is not known.
        types: ``[n]``: the bidder's own value or cost. NaN where it is not known.
        least_bids: ``[n]``: the reserve or floor. It is 0 where there is none.
        greatest_bids: ``[n]``: the ceiling. It is infinite where there is none.
        numbers: Each numeric covariate ``[n]`` by name, with NaN for a blank.
        labels: Each other covariate ``[n]`` by name, as ``str`` objects, with ``""`` for a blank.
    """

    sizes: Array
    types: Array
    least_bids: Array
    greatest_bids: Array
    numbers: Mapping[str, Array] = field(default_factory=dict)
    labels: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, rows: Array | slice) -> "Contracts":
        """The contracts at some positions, in that order, or those under a mask."""
        return Contracts(
            sizes=self.sizes[rows],
            types=self.types[rows],
            least_bids=self.least_bids[rows],
            greatest_bids=self.greatest_bids[rows],
            numbers={name: column[rows] for name, column in self.numbers.items()},
            labels={name: column[rows] for name, column in self.labels.items()},
        )

    def allow(self, bids: Array) -> Array:
        """``[n]``: whether each of ``bids`` is valid. NaN, which is no bid, is not."""
        return np.asarray((bids >= self.least_bids) & (bids <= self.greatest_bids))
