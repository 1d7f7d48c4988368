"""What one seat gets and pays, tabulated over bids alone.

A seat's *terms* are each part of its share and then its payment, as ``Mechanism.terms`` gives them.
Its reward is linear in them, so its Q-values need only their expectations against the rivals' bids.

Axes are C contexts, Z values of the prior's hidden factor, T terms and A own bids.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array, finite, require_memory
from ppenvs.core.grids import Grid
from ppenvs.engine.cells import blocks

Terms = Callable[[Sequence[Array]], Array]
"""From the codes of one's own bid and then of each rival's, which broadcast, to ``[T, ...]``."""


class BidTable(ABC):
    """One seat's terms at every profile of bids.

    Attributes:
        terms: T, which is one more than the parts of the seat's share.
        size: Its bytes.
    """

    terms: int
    size: int

    @abstractmethod
    def expected(self, rivals: Sequence[Array], pooling: Array | None = None) -> Array:
        """The seat's terms, on average over rivals who bid independently given the hidden factor.

        Args:
            rivals: Each rival's weights ``[C, Z, bids]``, where Z is 1 if it ignores the factor.
            pooling: Weights ``[C, 1, Z]`` with which to sum over the factor, if that is wanted.

        Returns:
            ``[C, Z, T, A]``, where Z is 1 after pooling or if every rival ignores the factor.
        """

    @abstractmethod
    def extremes(self, rates: Array) -> tuple[float, float]:
        """Bounds over all bids on the sum of the terms, each times one of ``rates`` ``[T]``."""


class FullTable(BidTable):
    """A table with an axis for each seat's bids.

    Args:
        terms: The seat's terms.
        grids: Its own bids, and then each rival's.

    Attributes:
        table: ``[first rival's bids, ..., last rival's bids, T, A]``.

    Raises:
        ValueError: A term is not finite, or the table does not fit in memory.
    """

    def __init__(self, terms: Terms, grids: Sequence[Grid]) -> None:
        own, *rivals = sizes = [len(grid) for grid in grids]
        self.terms = len(terms([np.zeros(1, int)] * len(grids)))
        size = 16.0 * self.terms * prod(sizes)  # the table, and a working copy
        what = f"a table over the bids of {len(grids)} players"
        require_memory(size, what, "use fewer actions or players")
        self.table = np.empty((*rivals, self.terms, own))
        self.size = self.table.nbytes
        by_term = np.moveaxis(self.table, -2, 0)
        for index, (*theirs, ours) in blocks([np.arange(size) for size in (*rivals, own)]):
            by_term[:, *index] = finite("a share or a payment", terms([ours, *theirs]))

    def expected(self, rivals: Sequence[Array], pooling: Array | None = None) -> Array:
        """Sums out the rivals who ignore the factor one by one, and then the rest together."""
        table = self.table[None]
        joint = np.ones((len(rivals[0]), 1, 1))  # of the bids of the rivals that are kept
        for weights in rivals:
            contexts, factors, bids = weights.shape
            if factors == 1:
                table = weights[:, None] @ table.reshape(len(table), joint.shape[2], bids, -1)
            else:
                joint = (joint[..., None] * weights[:, :, None]).reshape(contexts, factors, -1)
        if pooling is not None and joint.shape[1] > 1:
            joint = pooling @ joint
        expected = joint @ table.reshape(len(table), joint.shape[2], -1)
        return expected.reshape(*expected.shape[:2], self.terms, -1)

    def extremes(self, rates: Array) -> tuple[float, float]:
        """The exact least and greatest."""
        sums = rates @ self.table.reshape(-1, *self.table.shape[-2:])
        return sums.min(), sums.max()
