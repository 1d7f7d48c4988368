"""Which seats of a game share a policy while it is solved."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Groups:
    """Interchangeable seats, for each group of which one policy is learned.

    Args:
        leaders: For each seat, the first seat of its group.

    Attributes:
        leaders: The first seat of each group.
        sizes: The number of seats in each group.
    """

    def __init__(self, leaders: Sequence[int]) -> None:
        self.leaders = sorted(set(leaders))
        self.sizes = [list(leaders).count(leader) for leader in self.leaders]
        self._group_of = [self.leaders.index(leader) for leader in leaders]

    @classmethod
    def plain(cls, players: int, policies: int) -> "Groups":
        """All the ``players`` together if there is one of ``policies``, and else each alone."""
        return cls([0] * players if policies == 1 else range(players))

    def seated(self, items: Sequence[Item]) -> list[Item]:
        """One of ``items`` for each seat, given one for each group."""
        return [items[group] for group in self._group_of]

    def members(self, group: int) -> list[int]:
        """The seats of a ``group``."""
        return [seat for seat, own in enumerate(self._group_of) if own == group]
