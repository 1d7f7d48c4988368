"""Moves policies and payoffs between the padded arrays of ``TreeDecisions`` and flat vectors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sequences import TreeDecisions
from ppenvs.payoffs import Payoff, SparsePayoff, TwoPlayerPayoff
from ppenvs.payoffs.sequence import SequencePayoff
from pplearn.solvers.flat_tree import FlatTree

if TYPE_CHECKING:  # SciPy is slow to import
    from scipy.sparse import csr_array


class Flattening:
    """The sequences that a player can carry out, numbered without gaps.

    Args:
        decisions: The player's strategy set, which may have been restricted.

    Attributes:
        kept: ``[N]``: the number, state × A + action, of each flat sequence.
        places: ``[X·A]``: the flat number of each sequence, or -1.
        tree: The flat sequences.
    """

    def __init__(self, decisions: TreeDecisions) -> None:
        self._decisions = decisions
        _, states, actions = decisions.shape
        legal = decisions.masked(np.ones(decisions.shape, bool), False)
        self.kept = np.flatnonzero(decisions.plan(legal))
        self.places = np.full(states * actions, -1, np.int32)
        self.places[self.kept] = np.arange(len(self.kept))

        sizes = np.bincount(self.kept // actions, minlength=states)
        depths = np.zeros(states, int)
        for depth, level in enumerate(decisions.levels, start=1):
            depths[level] = depth
        reached = np.flatnonzero(sizes)
        parents = self.places[decisions.parents[reached]].astype(int)
        parents[0] = 0
        self.tree = FlatTree(sizes[reached], parents, depths[reached])

    def table(self, policy: Array) -> Array:
        """The table ``[1, X, A]`` of a flat ``policy``, uniform where the player cannot come."""
        weights = np.zeros(self._decisions.shape)
        weights.put(self.kept, policy)
        return self._decisions.policy(weights)


def flat_matrix(payoff: TwoPlayerPayoff, seats: Sequence[Flattening]) -> "csr_array":
    """The matrix ``[N0, N1]`` of a ``payoff`` between the flat sequences of the two ``seats``."""
    from scipy.sparse import csr_array

    matrix = payoff.matrix if isinstance(payoff, SparsePayoff) else csr_array(payoff.matrices()[0])
    first, second = seats
    row_starts = matrix.indptr
    columns = second.places.take(matrix.indices)
    left_out = np.diff(row_starts)[first.places < 0].any() or (columns < 0).any()
    if left_out:  # only if the decisions were restricted
        return matrix[first.kept][:, second.kept]
    row_starts = np.append(row_starts[first.kept], row_starts[-1])
    return csr_array((matrix.data, columns, row_starts), (len(first.kept), len(second.kept)))


def flat_payoff(payoff: Payoff, seats: Sequence[Flattening]) -> Payoff:
    """A tree's ``payoff`` over the flat plans of its ``seats``, each of the shape ``[1, N, 1]``."""
    shape = (1, *(seat.tree.size for seat in seats), *(1 for _ in seats))
    if isinstance(payoff, TwoPlayerPayoff):
        return SparsePayoff(flat_matrix(payoff, seats), shape)
    payoff = cast(SequencePayoff, payoff)
    sequences = [seat.places.take(own) for seat, own in zip(seats, payoff.sequences, strict=True)]
    playable = np.min(sequences, axis=0) >= 0
    return SequencePayoff([own.astype(int) for own in sequences], payoff.values * playable, shape)
