"""What is public in an auction with continuous types and bids, and what its bidders observe."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, Json, finite
from ppenvs.core.continuous_prior import refuse_grids
from ppenvs.core.observations import Layout, observed_vectors
from ppenvs.core.spec import Spec

FLOAT32_STEP = 2.0**-23
"""The most by which neighbouring float32 numbers differ, as a share of their size."""
LIMIT_SLACK = 2e-9
"""More than the slack that a mechanism allows at its reserve or budget."""


@dataclass(frozen=True, kw_only=True)
class ContinuousSpec(Spec):
    """The description of a continuous auction. Its grids hold the two ends of each interval.

    Attributes:
        rules: The mechanism's name, such as ``first_price``.
        sells: Whether the types are costs, and the lowest bid wins.
        limit: The reserve of a sale or the budget of a tender, past which a bid cannot win.
    """

    rules: str
    sells: bool
    limit: float

    @property
    def sign(self) -> int:
        """1 where the highest bid wins, and -1 where the lowest does."""
        return -1 if self.sells else 1

    @cached_property
    def highest_bid(self) -> float:
        """The top of the range of bids, which starts at 0 and holds every type."""
        return float(self.actions[0].values[-1])

    @property
    def agents(self) -> tuple[str, ...]:
        """Each seat's name in an environment."""
        role = "supplier" if self.sells else "bidder"
        return tuple(f"{role}_{seat}" for seat in range(self.players))

    @cached_property
    def valid_bids(self) -> tuple[float, float]:
        """The least and the greatest bid that is in the range and can win."""
        return (0.0, self.limit) if self.sells else (self.limit, self.highest_bid)

    def played(self, bids: Array) -> Array:
        """What ``bids`` count as.

        A bid outside the range counts as its nearer end. One that misses the limit only by the
        rounding of a float32 counts as the limit.
        """
        bids = np.minimum(np.maximum(bids, 0.0), self.highest_bid)
        shortfall = self.sign * (self.limit - bids)
        rounded_off = (shortfall > 0) & (shortfall <= FLOAT32_STEP * self.limit + LIMIT_SLACK)
        return np.where(rounded_off, self.limit, bids)

    def require_grids(self) -> None:
        """Raise ``ValueError``, since there are none."""
        refuse_grids()

    def seen_by(self, player: int) -> Spec:
        """All of it, since the intervals are public."""
        return self

    def describe(self) -> str:
        """The seats and their intervals, in a few words."""
        ends = [grid.values for grid in self.types]
        supports = dict.fromkeys(f"[{low:g}, {high:g}]" for low, high in ends)
        types = f"{'costs' if self.sells else 'values'} in {' and '.join(supports)}"
        return f"{self.players} players, continuous {types}, bids in [0, {self.highest_bid:g}]"

    def to_json(self) -> Json:
        """The description as a header stores it."""
        return super().to_json() | {"rules": self.rules, "sells": self.sells, "limit": self.limit}

    @classmethod
    def from_json(cls, stored: Json) -> "ContinuousSpec":
        """The description that ``to_json`` stored."""
        shared = vars(Spec.from_json(stored))
        return cls(**shared, rules=stored["rules"], sells=stored["sells"], limit=stored["limit"])


class ContinuousLayout(Layout):
    """An observation is ``[own type | seat]`` and a state is ``[every type]``.

    A type is the value or cost itself, and the seat is one-hot.

    Args:
        spec: The game's description.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.size = 1 + spec.players
        self.state_size = spec.players
        self.context_columns = slice(0, 0)
        self.type_columns = slice(0, 1)
        self.seat_columns = slice(1, self.size)

    def observations(self, seat: int, contexts: Array | None, types: Array) -> Array:
        """What ``seat`` sees, ``[n, size]``, with these ``types``. There is only one context."""
        vectors = np.zeros((len(types), self.size), np.float32)
        vectors[:, self.type_columns.start] = types
        vectors[:, self.seat_columns.start + seat] = 1
        return vectors

    def every_observation(self, seat: int, contexts: Array) -> Array:
        """Raise ``ValueError``, since they cannot be listed."""
        refuse_grids()

    def states(self, contexts: Array | None, types: Sequence[Array]) -> Array:
        """The full state, ``[n, state_size]``, for each seat's ``types`` ``[n]``."""
        return np.stack(types, axis=1, dtype=np.float32)

    def decode(self, observation: ArrayLike) -> tuple[Array, Array, Array]:
        """Read observations back.

        Args:
            observation: One observation ``[size]``, or a batch ``[n, size]``.

        Returns:
            The context, which is 0, the type and the seat: each a scalar array, or ``[n]``.

        Raises:
            ValueError: The shape is not this game's.
        """
        vectors = observed_vectors(observation, self.size)
        seats = np.asarray(vectors[..., self.seat_columns].argmax(axis=-1))
        return np.zeros_like(seats), vectors[..., self.type_columns.start], seats


def layout_of(spec: Spec) -> Layout:
    """The layout of a game of one move."""
    return ContinuousLayout(spec) if isinstance(spec, ContinuousSpec) else Layout(spec)


def checked_bids(name: str, bids: object, count: int) -> Array:
    """Read bids that come from an agent.

    Args:
        name: Whose they are, for a message.
        bids: A number for each, in any shape.
        count: How many there must be.

    Returns:
        ``[count]``: the bids.

    Raises:
        ValueError: One is no finite number, or there are too few or too many.
    """
    amounts = finite(name, bids).reshape(-1)
    if len(amounts) != count:
        wanted = "one bid" if count == 1 else f"{count:,} bids"
        raise ValueError(f"{name} must be {wanted}, not {len(amounts):,} numbers")
    return amounts
