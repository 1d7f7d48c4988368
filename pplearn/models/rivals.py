"""A log as one seat sees it: a game of two, in which all the rivals together are the second player.

With several rivals, the second player's action is one number that sums theirs up, such as the highest bid.
Nothing here grows exponentially with the players.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.priors import MixturePrior
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts, flat_index
from ppenvs.payoffs import Payoff

SUMMARIES = {"highest": np.maximum, "lowest": np.minimum, "total": np.add}


@dataclass(frozen=True)
class Rivals:
    spec: Spec
    seat: int
    summary: str = "highest"
    with_type: bool = False
    """Whether a lone rival's type is kept, so that nothing is lost."""

    @property
    def seats(self) -> list[int]:
        return [seat for seat in range(self.spec.players) if seat != self.seat]

    @cached_property
    def _levels(self) -> tuple[Grid, list[Array]]:
        """One grid for all the rivals' actions, and where each rival's lie on it."""
        grids = [self.spec.actions[seat] for seat in self.seats]
        if all(grid == grids[0] for grid in grids):
            return grids[0], [np.arange(len(grids[0]))] * len(grids)
        values = [
            grid.values if grid.numeric and grid.values.ndim == 1 else np.arange(len(grid))
            for grid in grids
        ]
        levels = np.unique(np.concatenate(values))
        return Grid(levels), [levels.searchsorted(each) for each in values]

    @cached_property
    def grid(self) -> Grid:
        """What the summary can be."""
        levels, rivals = self._levels[0], len(self.seats)
        return (
            Grid(np.arange(rivals * (len(levels) - 1) + 1) / rivals)
            if self.summary == "total"
            else levels
        )

    def summarise(self, actions: Sequence[Array]) -> Array:
        """The summary's codes, given every seat's action codes."""
        ranks = [
            levels[actions[seat]] for seat, levels in zip(self.seats, self._levels[1], strict=True)
        ]
        return SUMMARIES[self.summary].reduce(np.broadcast_arrays(*ranks))

    def distribution(self, actions: Sequence[Array]) -> Array:
        """The summary's distribution, from each independent rival's over its own actions (the last axis)."""
        size = len(self.grid)
        chances = np.zeros((len(actions), *actions[0].shape[:-1], size))
        for spread, own, levels in zip(chances, actions, self._levels[1], strict=True):
            spread[..., levels] = own
        if self.summary == "total":
            return np.fft.irfft(np.fft.rfft(chances).prod(axis=0), size)
        order = 1 if self.summary == "highest" else -1
        return np.diff(chances[..., ::order].cumsum(axis=-1).prod(axis=0), prepend=0)[..., ::order]

    def view(self, counts: Counts, pooled: bool = False) -> Counts:
        """The counts of the game of two. ``pooled`` adds those of the other seats, which must be alike."""
        spec, players = self.spec, self.spec.players
        types = spec.types[self.seat], spec.types[self.seats[0]] if self.with_type else Grid([0])
        ranges, exact = (spec.reward_ranges[self.seat],) * 2, spec.deterministic and self.with_type
        seen = Spec(
            spec.contexts, types, (spec.actions[self.seat], self.grid), ranges, deterministic=exact
        )
        keys, moments = [], []
        for seat in range(players) if pooled else [self.seat]:
            rivals, actions, mean = (
                replace(self, seat=seat),
                counts.codes[1 + players :],
                counts.mean(seat),
            )
            rival_type = counts.codes[1 + rivals.seats[0]] * self.with_type
            codes = (
                counts.codes[0],
                counts.codes[1 + seat],
                rival_type,
                actions[seat],
                rivals.summarise(actions),
            )
            keys.append(flat_index(codes, seen.shape))
            moments.append(
                [
                    counts.visits,
                    counts.visits * mean,
                    counts.visits * mean**2 + counts.scatter(seat),
                ]
            )
        cells, index = np.unique(np.concatenate(keys), return_inverse=True)
        visits, sums, squares = (
            np.bincount(index, np.concatenate(parts)) for parts in zip(*moments, strict=True)
        )
        coordinates = np.unravel_index(cells, seen.shape)
        return Counts(
            seen, coordinates, visits.astype(np.int64), sums[None], None if exact else squares[None]
        )


def most_telling(counts: Counts, seat: int) -> Rivals:
    """The summary whose cells best predict a reward that is left out."""

    def error(rivals: Rivals) -> float:
        view = rivals.view(counts, counts.spec.symmetric)
        visits, mean = view.visits, view.mean(0)
        alone = np.square(mean - view.sums[0].sum() / view.rows)
        return float(
            np.where(
                visits > 1, view.scatter(0) * (visits / (visits - 1).clip(1)) ** 2, alone
            ).sum()
        )

    return min((Rivals(counts.spec, seat, summary) for summary in SUMMARIES), key=error)


class SummaryPayoff(Payoff):
    """One seat's payoff when its reward ``[C, X, A, summary]`` depends on the rivals through the summary."""

    def __init__(self, rivals: Rivals, prior: MixturePrior, reward: Array) -> None:
        self.shape = rivals.spec.shape
        self.rivals, self.prior, self.reward = rivals, prior, reward
        self.joint = (prior.weights[:, :, None] * prior.conditionals[rivals.seat]).mT

    def q(self, seat: int, policies: Sequence[Any]) -> Array:
        actions = [self.prior.conditionals[rival] @ policies[rival] for rival in self.rivals.seats]
        met = self.joint @ self.rivals.distribution(actions)
        if not self.reward.strides[0]:  # one table for every context
            return (met.swapaxes(0, 1) @ self.reward[0].mT).swapaxes(0, 1)
        return (self.reward @ met[..., None])[..., 0]
