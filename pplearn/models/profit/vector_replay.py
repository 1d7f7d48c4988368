"""The replay of known rules whose bids or values have several parts."""

from collections.abc import Iterator

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.progress import working
from ppenvs.mechanisms.base import others
from ppenvs.mechanisms.vectors import by_part, rates, terms_against
from pplearn.models.profit.caution import CAUTION, standard_errors
from pplearn.models.profit.replay import BLOCK_CELLS, MOST_REPLAYED, TIE, Block, Replay
from pplearn.models.smoothing import smooth

MOMENT_BYTES = 130.0  # of working memory for each moment of each entry of the policy's table


class VectorReplay(Replay):
    """A reward is a sum of terms (each part of the share, and the payment), each times a rate.

    The terms follow from the bids and the rates from the type, so every type learns from every row.
    """

    def _pay(self, block: Block, own_action: Array, own_type: float | None = None) -> Array:
        actions = list(block.actions)
        actions[block.seat] = own_action
        types = [by_part(own, self.spec.types[0]) for own in block.types]
        bids = [by_part(own, self.spec.actions[0]) for own in actions]
        return self.rules.pay(block.seat, types, bids)

    def _terms(self, seat: int, mixes: Array) -> Array:
        """``[terms, n, A]`` against the rivals' codes ``[n, rivals]``."""
        grid = self.spec.actions[seat]
        return terms_against(self.rules.mechanism, seat, grid, np.arange(len(grid)), list(mixes.T))

    def _meetings(self) -> Iterator[tuple[Array, Array, Array]]:
        """Blocks of the distinct mixes of rivals' bids that the player's seats met.

        Yields:
            The observations ``[m]`` at which they were met, the sparse rows ``[m, n]`` of each
            meeting, and the terms ``[terms, n, A]``.
        """
        from scipy.sparse import csr_array

        bids = [np.asarray(self.rows[f"action_{seat}"]) for seat in range(self.spec.players)]
        contexts = np.asarray(self.rows["context"], np.int64)
        most = MOST_REPLAYED // (len(self.actions) * len(self.seats))
        step = max(BLOCK_CELLS // len(self.actions), 1)
        for seat in self.seats:
            own_types = np.asarray(self.rows[f"type_{seat}"])
            observations = contexts * len(self.spec.types[seat]) + own_types
            rivals = np.column_stack(others(bids, seat))
            if min(len(rivals), len(self.actions) ** rivals.shape[1]) > most:
                chosen = np.random.default_rng(0).choice(len(rivals), most, replace=False)
                rivals, observations = rivals[chosen], observations[chosen]
            mixes, index = np.unique(rivals, axis=0, return_inverse=True)
            met = csr_array((np.ones(len(rivals)), (index.ravel(), observations)))
            for start in range(0, len(mixes), step):
                block = met[start : start + step]
                seen = np.unique(block.indices)
                yield seen, block[:, seen].T, self._terms(seat, mixes[start : start + step])

    def _smoothed_moments(self, count: int) -> tuple[Array, Array, Array]:
        """Average every action's ``count`` terms over the rivals' bids, at each observation.

        Returns:
            The means ``[C, X, terms, A]``, the means ``[C, X, pairs, A]`` of the terms' products in
            the order of ``np.triu_indices``, and the rows ``[C, X, 1]`` behind them.
        """
        contexts, types, width = self.spec.policy_shape(self.player)
        first, second = np.triu_indices(count)
        moments = count + len(first)
        size = MOMENT_BYTES * contexts * types * width * moments
        require_memory(size, "a table of every type's profits", "round the values or the bids")
        rows = np.zeros(contexts * types)
        sums = np.zeros((contexts * types, moments * width))
        for seen, met, terms in self._meetings():
            rows[seen] += met.sum(axis=1)
            sums[seen] += met @ np.hstack([*terms, *(terms[first] * terms[second])])

        # Only the shares choose how far to smooth, so only their squares are needed.
        by_moment = sums.reshape(contexts, types, moments, width)
        squares = np.zeros_like(by_moment)
        squares[:, :, :count] = by_moment[:, :, count:][:, :, first == second]
        flat = (contexts, types, -1)
        guiding = (count - 1) * width
        means, _, weight = smooth(
            rows.reshape(contexts, types), sums.reshape(flat), squares.reshape(flat), guiding
        )
        means = means.reshape(*means.shape[:2], moments, width)
        return means[:, :, :count], means[:, :, count:], weight

    @working("replaying other bids")
    def best_response(self) -> Array:
        """``[C, X, A]``: the action with the highest mean reward, less ``CAUTION`` errors."""
        mechanism, grid = self.rules.mechanism, self.spec.types[self.player]
        count = len(self._terms(self.player, np.zeros((1, self.spec.players - 1), int)))
        means, products, weight = self._smoothed_moments(count)
        by_type = rates(mechanism, self.player, by_part(grid.values.astype(float), grid), count)
        first, second = np.triu_indices(count)
        by_pair = by_type[:, first] * by_type[:, second] * np.where(first == second, 1, 2)
        mean = (by_type[:, :, None] * means).sum(axis=2)
        mean_square = (by_pair[:, :, None] * products).sum(axis=2)
        cautious = mean - CAUTION * standard_errors(mean, mean_square, weight)

        # Where the log cannot decide, the least keen bid risks the least.
        totals = self.spec.actions[self.player].features().sum(axis=1)
        keenness = -totals if mechanism.sells(self.player) else totals
        best = (cautious - TIE * keenness).argmax(axis=-1)
        return np.eye(len(self.actions))[best]

    def floor(self, table: Array) -> float:
        """The least that the policy ``table`` can earn in an episode, against bids on the grid."""
        played = table.sum(axis=0) > 0
        return self.rules.extremes_on_grid(self.spec, self.player, played)[0]
