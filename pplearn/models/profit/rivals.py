"""A log as one seat sees it: a game of two, in which all the rivals are the second player.

With several rivals, the second player's action is one number that sums theirs up, such as the
highest bid. Nothing here grows exponentially with the players.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import imul

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.priors import MixturePrior
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.payoffs import Payoff
from pplearn.models.views import in_one_context, recount

SUMMARIES = {"highest": np.maximum, "lowest": np.minimum, "total": np.add}
BANDS = (3, 6, 12, 24)  # on each axis, which suit logs of a hundred rows to a hundred thousand


@dataclass(frozen=True)
class Rivals:
    """One seat's rivals, seen as one player.

    Attributes:
        spec: The whole game.
        seat: The seat whose rivals these are.
        summary: Which of ``SUMMARIES`` stands for their actions.
        with_type: Whether a lone rival's type is kept, so that nothing is lost.
    """

    spec: Spec
    seat: int
    summary: str = "highest"
    with_type: bool = False

    @property
    def seats(self) -> list[int]:
        """The rivals' seats."""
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
        levels, _ = self._levels
        if self.summary != "total":
            return levels
        rivals = len(self.seats)
        return Grid(np.arange(rivals * (len(levels) - 1) + 1) / rivals)

    def summarise(self, actions: Sequence[Array]) -> Array:
        """The summary's codes, given every seat's action codes, which broadcast together."""
        _, places = self._levels
        ranks = [place[actions[seat]] for seat, place in zip(self.seats, places, strict=True)]
        return SUMMARIES[self.summary].reduce(np.broadcast_arrays(*ranks))

    def transforms(self, policies: Sequence[Array]) -> list[Array]:
        """The rivals' policies, in a form whose product is that of independent rivals' summary.

        It is the distribution function for the highest or the lowest action, and the Fourier
        transform for the total. Both are linear, so they may be averaged over types.

        Args:
            policies: Every seat's ``[C, X, A]``.

        Returns:
            ``[C, X, F]`` for each rival.
        """
        _, places = self._levels
        transforms = []
        for seat, place in zip(self.seats, places, strict=True):
            chances = np.zeros((*policies[seat].shape[:-1], len(self.grid)))
            chances[..., place] = policies[seat]
            if self.summary == "total":
                transforms.append(np.fft.rfft(chances))
            else:
                transforms.append(chances[..., :: self._order].cumsum(axis=-1))
        return transforms

    def distribution(self, transform: Array) -> Array:
        """The summary's distribution ``[..., S]``, from a product of ``transforms``."""
        if self.summary == "total":
            return np.fft.irfft(transform, len(self.grid))
        return np.diff(transform, prepend=0)[..., :: self._order]

    @property
    def _order(self) -> int:
        return 1 if self.summary == "highest" else -1

    def _codes(self, counts: Counts) -> list[Array]:
        """The logged cells' codes in the game of two."""
        context, types, actions = self.spec.axes.split(counts.codes)
        rival_type = types[self.seats[0]] * self.with_type
        return [context, types[self.seat], rival_type, actions[self.seat], self.summarise(actions)]

    def view(self, counts: Counts, pooled: bool = False) -> Counts:
        """The counts of the game of two, in which this seat is player 0.

        Args:
            counts: The whole game's counts.
            pooled: Whether to add what the other seats saw. They must be interchangeable.
        """
        spec = self.spec
        rival_types = spec.types[self.seats[0]] if self.with_type else Grid([0])
        seen = Spec(
            spec.contexts,
            types=(spec.types[self.seat], rival_types),
            actions=(spec.actions[self.seat], self.grid),
            reward_ranges=(spec.reward_ranges[self.seat],) * 2,
            deterministic=spec.deterministic and self.with_type,
            range_declared=spec.range_declared,
        )
        seats = range(spec.players) if pooled else [self.seat]
        by_seat = [replace(self, seat=seat)._codes(counts) for seat in seats]
        return recount(
            seen,
            codes=[np.concatenate(axis) for axis in zip(*by_seat, strict=True)],
            visits=np.tile(counts.visits, len(seats)),
            means=np.concatenate([counts.mean(seat) for seat in seats]),
            scatter=np.concatenate([counts.scatter(seat) for seat in seats]),
        )


def _left_out_error(view: Counts) -> float:
    """The squared error in predicting each reward from the rest of its cell, or else of the log."""
    others = view.visits - 1
    from_cell = view.scatter(0) * (view.visits / others.clip(1)) ** 2
    from_log = np.square(view.mean(0) - view.sums[0].sum() / view.rows)
    return float(np.where(others > 0, from_cell, from_log).sum())


def _in_bands(view: Counts, bands: int) -> Counts:
    """A view in one context, with each other axis cut into ``bands`` of about equally many rows."""
    log = in_one_context(view)
    codes = []
    for column in log.codes:
        rows = np.bincount(column, log.visits)
        places = (rows.cumsum() - rows / 2) / log.rows
        codes.append((bands * places).astype(int)[column])
    spec = replace(log.spec, deterministic=False)
    return recount(spec, codes, log.visits, log.mean(0), log.scatter(0))


def most_telling(counts: Counts, seat: int) -> Rivals:
    """The summary of a seat's rivals whose cells best predict a reward that is left out.

    Cells that seldom repeat predict nothing, so each summary is also tried on wider ones.
    """

    def error(rivals: Rivals) -> float:
        view = rivals.view(counts, pooled=counts.spec.symmetric)
        wider = (_in_bands(view, bands) for bands in BANDS)
        return min(map(_left_out_error, [view, *wider]))

    return min((Rivals(counts.spec, seat, summary) for summary in SUMMARIES), key=error)


class SummaryPayoff(Payoff):
    """One seat's payoff when its reward depends on the rivals through their summary.

    Args:
        rivals: The seat and its summary.
        prior: The distribution of the contexts and types.
        reward: ``[C, X, A, S]``: the reward at each summary.
        penalty: ``[C, X, A]``: what is taken off it, whatever the rivals do.
    """

    def __init__(self, rivals: Rivals, prior: MixturePrior, reward: Array, penalty: Array) -> None:
        self.shape = (len(reward), *rivals.spec.shape[1:])
        self.rivals = rivals
        self.prior = prior
        self.reward = reward
        self._joint = (prior.weights[:, :, None] * prior.conditionals[rivals.seat]).mT
        self._penalty = self._joint.sum(axis=2, keepdims=True) * penalty

    def q(self, seat: int, policies: Sequence[Array]) -> Array:
        """``[C, X, A]``: the seat's weighted Q-values against the others' policies."""
        pairs = zip(self.rivals.seats, self.rivals.transforms(policies), strict=True)
        by_factor = (self.prior.conditionals[rival] @ transform for rival, transform in pairs)
        met = self.rivals.distribution(self._joint @ reduce(imul, by_factor))
        if not self.reward.strides[0]:  # one table for every context
            return (met.swapaxes(0, 1) @ self.reward[0].mT).swapaxes(0, 1) - self._penalty
        return (self.reward @ met[..., None])[..., 0] - self._penalty
