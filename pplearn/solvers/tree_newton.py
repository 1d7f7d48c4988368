"""The sparse Newton system of a barrier method in a game tree.

All the players' plans stand in one vector ``z`` of ``N`` sequences, with the constraints
``C z = c``: at each information state, the sequences add up to their parent. With ``K`` for the
derivative of the Q-values, and ``D`` for each slack over its probability, a step solves::

    [ D - K   Cᵀ ] [ step in z      ]   [ residual ]
    [  -C     0  ] [ step in values ] = [ 0        ]

The unknowns are eliminated a state at a time, its sequences before its value. No pivot is then 0,
so one order that keeps the factors sparse serves every iteration.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array, fits_in_memory
from pplearn.solvers.flat_tree import FlatTree

if TYPE_CHECKING:  # SciPy is slow to import
    from scipy.sparse import csc_array, csr_array
    from scipy.sparse.linalg import SuperLU

Slopes = Mapping[tuple[int, int], "csr_array | csc_array"]
"""The blocks of ``K``: for a seat and a rival, how the seat's Q-values follow the rival's plan."""
Entries = tuple[Array, Array, Array]
"""The rows, the columns and the values of some entries of a matrix."""

DAMPING = 1e-6
"""Of what is at stake at a state: a proximal term that bounds the growth of rounding errors. With
1e-9, they jam the steps in liar's dice."""
LEAST_STAKE = 1e-12
"""Of the whole game's. It stands in at a state where nothing is at stake."""
LEAST_PROBABILITY = 1e-100
"""Keeps a plan deep in a tree from underflowing, and its slack from overflowing."""

CALL_SECONDS = 2.5e-4
UNKNOWN_SECONDS = 3.5e-7
ENTRY_SECONDS = 2.5e-8
FLOPS = 3e9
"""An iteration's costs on one core: overhead, for each unknown, for each entry of ``K``, and the
rate of the factorisation."""
BYTES_PER_ENTRY = 200.0
"""The factors have up to about ten times the entries of ``K``, and grow by copying."""


def iteration_seconds(trees: Sequence[FlatTree], row_lengths: Array) -> float:
    """Roughly how long an iteration takes. Only ratios of such figures matter.

    Args:
        trees: Each player's sequences.
        row_lengths: The number of entries in each row of ``K``.

    Returns:
        Seconds on one core, or infinity if the factors may not fit in memory.
    """
    entries = float(row_lengths.sum())
    if not fits_in_memory(BYTES_PER_ENTRY * entries):
        return np.inf
    unknowns = sum(tree.size + len(tree.sizes) for tree in trees)
    factoring = np.square(row_lengths, dtype=float).sum() / FLOPS
    return CALL_SECONDS + UNKNOWN_SECONDS * unknowns + ENTRY_SECONDS * entries + factoring


class TreeSystem:
    """The system for one ``K``, to be factored for any ``D``.

    Args:
        trees: Each player's sequences.
        slopes: The blocks of ``K``.
        stakes: For each player, the size ``[G]`` of the rewards at each state.
    """

    def __init__(self, trees: Sequence[FlatTree], slopes: Slopes, stakes: Sequence[Array]) -> None:
        from scipy.sparse import csc_array

        sizes = np.concatenate([tree.sizes for tree in trees])
        states = np.arange(len(sizes))
        owners = np.concatenate([states.repeat(sizes), states])
        sequences, unknowns = len(owners) - len(states), len(owners)
        rows, columns, entries = map(np.concatenate, zip(*_entries(trees, slopes), strict=True))
        ranks = _elimination_ranks(owners[rows], owners[columns])
        order = np.argsort(ranks[owners], kind="stable")
        places = np.empty(unknowns, np.int32)
        places[order] = np.arange(unknowns)

        self._matrix = csc_array((entries, (places[rows], places[columns])), (unknowns, unknowns))
        stored_columns = np.arange(unknowns).repeat(np.diff(self._matrix.indptr))
        diagonal = np.flatnonzero(self._matrix.indices == stored_columns)
        self._diagonal = diagonal[np.argsort(order[order < sequences])]
        self._places = places[:sequences].astype(int)
        sized = np.concatenate(stakes).repeat(sizes)
        self._stakes = np.maximum(sized, LEAST_STAKE * sized.max())

    def factor(self, ratios: Array, damping: float = DAMPING) -> None:
        """Factors the system.

        Args:
            ratios: ``[N]``: the diagonal of ``D``.
            damping: The share of each state's stake that is added to it.

        Raises:
            RuntimeError: If rounding has made a pivot 0.
        """
        self._matrix.data[self._diagonal] = ratios + damping * self._stakes
        self._factors = _factor(self._matrix, "NATURAL")

    def solve(self, residual: Array) -> Array:
        """The step ``[N]`` in the plans for this ``residual`` ``[N]``."""
        right_side = np.zeros(self._matrix.shape[0])
        right_side[self._places] = residual
        return self._factors.solve(right_side).take(self._places)


def _entries(trees: Sequence[FlatTree], slopes: Slopes) -> list[Entries]:
    """The parts of the system's matrix, with ones for ``D``."""
    firsts = np.cumsum([0, *(tree.size for tree in trees)])
    sequences = np.arange(firsts[-1])
    parts = [(sequences, sequences, np.ones(len(sequences)))]
    for (seat, rival), block in slopes.items():
        outer = np.arange(len(block.indptr) - 1).repeat(np.diff(block.indptr))
        rows, columns = (outer, block.indices) if block.format == "csr" else (block.indices, outer)
        parts.append((firsts[seat] + rows, firsts[rival] + columns, -block.data))

    first_value = firsts[-1]
    for first, tree in zip(firsts, trees, strict=False):
        later_states = np.arange(1, len(tree.sizes))
        rows = first + np.concatenate([np.arange(tree.size), tree.parents[1:]])
        columns = first_value + np.concatenate([tree.states, later_states])
        signs = np.repeat([1.0, -1.0], [tree.size, len(later_states)])
        parts += [(rows, columns, signs), (columns, rows, -signs)]
        first_value += len(tree.sizes)
    return parts


def _elimination_ranks(sources: Array, targets: Array) -> Array:
    """Each state's place in a minimum-degree order of the graph with these edges between states."""
    from scipy.sparse import csc_array

    # SciPy gives its ordering only with a factorisation, which a heavy diagonal makes safe.
    weights = np.where(sources == targets, float(len(sources)), 1.0)
    return _factor(csc_array((weights, (sources, targets))), "MMD_AT_PLUS_A").perm_c


def _factor(matrix: "csc_array", ordering: str) -> "SuperLU":
    """Factors a matrix with its pivots on the diagonal."""
    from scipy.sparse.linalg import splu

    options = {"SymmetricMode": True, "Equil": False}
    return splu(matrix, ordering, diag_pivot_thresh=0, relax=1, panel_size=1, options=options)
