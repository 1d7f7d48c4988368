"""Regret matching's fast path for players who move once: float32, and only the actions in play."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import DensePayoff, TwoPlayerPayoff
from pplearn.solvers.regret import RegretMatching
from pplearn.solvers.simplices import FlatSimplices, one_move_each

FLOAT32_ERROR = 1e-6
"""The error of a gap computed in float32, as a share of the Q-values: about ten roundings."""
FLOAT32_RANGE = 1e12
"""Q-values within this factor of 1, and of each other, leave float32 room for the weights."""
FLOAT64_FROM = 4
"""Once a gap is within this many times its error, float32 is about to stall."""

PRUNE_FROM = 2**19
"""Entries of a dense matrix, from which products cost more than choosing the actions does."""
FIRST_ROUND = 8
"""Iterations on the whole of such a matrix. They rule out most of an auction's bids."""
PRUNE_MARGIN = 10.0
"""Keeps actions this many shares of the gap from the best, so that few have to be put back."""
WORTH_COPYING = 0.75
"""A smaller matrix must have at most this share of the entries to repay being copied."""


class PrunedRegretMatching(RegretMatching):
    """Regret matching over products of simplices, whose plans are their policies.

    It works in float32 while that has digits to spare. On one large dense matrix, it leaves out
    the actions that have no regret and are far from best, until they come back into contention.

    Args:
        payoff: Player 0's, who maximises.
        scales: The size ``[C]`` of each context's Q-values, which sets how far float32 can go.
    """

    def __init__(self, payoff: TwoPlayerPayoff, scales: Array) -> None:
        super().__init__(payoff, one_move_each(payoff))
        self._exact = payoff
        self._scales = scales
        largest = scales.max()
        in_range = largest < FLOAT32_RANGE and scales.min() > max(1, largest) / FLOAT32_RANGE
        self._use_precision(np.float32 if in_range else np.float64)
        if self._can_prune():
            self._next_round = FIRST_ROUND

    def run(self, targets: Array) -> Array:
        """Chooses the precision and the actions, and runs a round as ``RegretMatching`` does."""
        stalling = (self.gaps < FLOAT64_FROM * self._gap_error) & (self.gaps > targets)
        if stalling.any():
            self._use_precision(np.float64)
            self._recount_gains()
        elif self.iterations and self._can_prune():
            self._prune()
        return super().run(targets)

    def contenders(self, margin: float) -> list[Array]:
        """The actions that are in use, or nearly best against the rival's average.

        Args:
            margin: How near, in multiples of an observation's share of the gap. The shares
                follow what is at stake at each observation.

        Returns:
            A mask ``[C, X, A]`` for each player.
        """
        masks = []
        for tally, q in zip(self._tallies, self._q, strict=True):
            losses = q.max(axis=-1, keepdims=True) - q
            stakes = losses.mean(axis=-1, keepdims=True)
            shares = stakes / np.maximum(stakes.sum(axis=-2, keepdims=True), 1e-300)
            near = losses <= margin * shares * self.gaps[:, None, None]
            masks.append(near | (tally.regrets > 0))
        return masks

    def _use_precision(self, dtype: type) -> None:
        """Recasts the payoff, with every action back in play."""
        self._dtype = dtype
        self._payoff = self._exact.astype(dtype)
        self._gap_error = self._scales * (FLOAT32_ERROR if dtype is np.float32 else 0.0)
        self._kept = [np.ones(plan[0].shape, bool) for plan in self.plans]
        self._kept_payoff = self._payoff

    def _gains_suffice(self) -> bool:
        return self._dtype is np.float32 and self._kept_payoff is self._payoff

    def _can_prune(self) -> bool:
        one_matrix = isinstance(self._payoff, DensePayoff) and len(self.gaps) == 1
        return one_matrix and self._payoff.work >= PRUNE_FROM

    def _prune(self) -> None:
        """Copies out the contenders' matrix, if it is much smaller or a best action is missing."""
        wanted = [mask[0] for mask in self.contenders(PRUNE_MARGIN)]
        needed = [mask[0] for mask in self.contenders(0)]
        if any((needed[seat] & ~self._kept[seat]).any() for seat in (0, 1)):
            self._kept, self._kept_payoff = wanted, _narrowed(self._payoff, wanted)
            self._recount_gains()
            return
        staying = [wanted[seat][self._kept[seat]] for seat in (0, 1)]
        if staying[0].mean() * staying[1].mean() < WORTH_COPYING:
            self._kept = [wanted[seat] & self._kept[seat] for seat in (0, 1)]
            self._kept_payoff = _narrowed(self._kept_payoff, staying)

    def _recount_gains(self) -> None:
        """Computes the gains afresh, since they lack digits, or actions that were left out."""
        for seat, tally in enumerate(self._tallies):
            for average, weight in enumerate(self._total_weights):
                rival = self._tallies[1 - seat].plans[average] / weight
                tally.gains[average] = weight * self._q_against(seat, rival)

    def _advance(self, steps: int, targets: Array) -> None:
        """Iterates on the kept actions' tallies, as flat vectors, and writes them back."""
        simplices = [FlatSimplices(kept.sum(axis=-1), self._dtype) for kept in self._kept]
        places = [slice(None) if kept.all() else np.flatnonzero(kept) for kept in self._kept]
        parts = [self._tallies[seat].part(places[seat], self._dtype) for seat in (0, 1)]
        self._iterate(self._kept_payoff, simplices, parts, steps, targets)
        for tally, own_places, part in zip(self._tallies, places, parts, strict=True):
            tally.put(own_places, part)


def _narrowed(payoff: TwoPlayerPayoff, masks: list[Array]) -> DensePayoff:
    """The one matrix of a ``payoff`` between the actions in each player's mask."""
    rows, columns = map(np.flatnonzero, masks)
    return DensePayoff(payoff.block(rows, columns)[None], (1, 1, 1, len(rows), len(columns)))
