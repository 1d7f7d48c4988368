"""Names for the axes of a game's tables, so that no caller counts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Axes:
    """The positions in ``[C, X0, X1, ..., A0, A1, ...]``: the context, the types, the actions.

    Reward tables, a cell's codes and a dataset's code columns all have this order.

    Attributes:
        players: The number of seats.
    """

    players: int

    @property
    def context(self) -> int:
        """The axis of the public context."""
        return 0

    def type(self, seat: int) -> int:
        """The axis of ``seat``'s private type."""
        return 1 + seat

    def action(self, seat: int) -> int:
        """The axis of ``seat``'s action."""
        return 1 + self.players + seat

    @property
    def state(self) -> list[int]:
        """The axes of what chance deals: the context and every type."""
        return list(range(1 + self.players))

    def observation(self, seat: int) -> list[int]:
        """The axes ``[C, X]`` of what ``seat`` sees."""
        return [self.context, self.type(seat)]

    def policy(self, seat: int) -> list[int]:
        """The axes ``[C, X, A]`` of ``seat``'s policy."""
        return [*self.observation(seat), self.action(seat)]

    def split(self, items: Sequence[Item]) -> tuple[Item, Sequence[Item], Sequence[Item]]:
        """Sort one item for each axis into the context's, the types' and the actions'."""
        first_action = self.action(0)
        return items[self.context], items[self.type(0) : first_action], items[first_action:]
