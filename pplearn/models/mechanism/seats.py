"""One seat's allocation and payment, fitted to a log and checked on rows that were left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from pplearn.models.mechanism.placing import Placing
from pplearn.models.mechanism.tree import EXACT, Branches, Node, Rows, chance_gain, grow

MOST_ROWS = 400_000
"""Rows of a fit. They show a tie of three among 64 levels about a hundred times."""
PILOT_ROWS = 5000
PILOT_WORTH = 10
"""A log with that many times these rows is first tried on them, which soon shows that it is of
another kind of game."""
CHECKED_SHARE = 0.2
"""Of the rows, to test the fit. It is then made again from them all."""
LEAST_PAID = 8
"""Tested rows with a reward other than 0. Nobody gets five of those right by luck."""
LEAST_MISSES = 3
MOST_MISSES = 50
MISSED_SHARE = 0.02
"""An exact fit may miss this share of them, within those limits: ties too rare to have been seen.
Their number does not grow with the log, as that of a wrong fit's misses does."""
LEAST_NOISY_ROWS = 1000
LEAST_REPEATS = 50
"""With fewer rows, or fewer repeats of a cell, a test of what noise hides has no power."""
MOST_UNDETERMINED = 0.02
"""The share of untried meetings of a type and bids at which one logged reward would say more than
the fit does. A log of n rows is allowed 1/√n more, for its rare ties."""
SHUFFLED_CELLS = 4000
"""Such meetings that are tried, which measure that share to a tenth of itself."""
HARMLESS = 1e-3
"""Structure that a noisy fit misses matters from this share of the rewards' variance."""
FEW_PROFILES = 2**22
"""Up to this many profiles of bids, the fit may branch on any of them and is tabulated in full."""
FEW_PARTS = 6
"""Up to this many parts of bids, sums of two are compared too: about a hundred comparisons."""


def _standardised(grid: Grid) -> Array:
    """``[N, K]``: a grid's parts, or else its codes, about 0 and with a deviation of 1."""
    parts = grid.features() if grid.numeric else np.arange(len(grid))[:, None]
    spread = parts.std(axis=0)
    return ((parts - parts.mean(axis=0)) / np.where(spread > 0, spread, 1))[:, spread > 0]


@dataclass(frozen=True)
class SeatRows:
    """The log from one seat.

    Attributes:
        spec: The game's grids.
        seat: The seat.
        rivals: The other seats, in the order in which the fit takes their bids.
        anonymous: Whether their bids are sorted, so that it does not matter who made which.
    """

    spec: Spec
    seat: int
    rivals: tuple[int, ...]
    anonymous: bool

    @classmethod
    def of(cls, spec: Spec, seat: int, anonymous: bool) -> "SeatRows":
        """The view from ``seat`` of ``spec``, with its rivals in order or ``anonymous``."""
        return cls(spec, seat, tuple(np.delete(range(spec.players), seat).tolist()), anonymous)

    def exchanged(self, seat: int) -> "SeatRows":
        """The same view from another ``seat``, as if the two had changed places."""
        rivals = tuple(self.seat if rival == seat else rival for rival in self.rivals)
        return replace(self, seat=seat, rivals=rivals)

    @cached_property
    def types(self) -> Array:
        """The parts ``[X, K]`` of the seat's types."""
        return _standardised(self.spec.types[self.seat])

    @cached_property
    def _contexts(self) -> Array:
        return _standardised(self.spec.contexts)

    @cached_property
    def _bids(self) -> list[Array]:
        """Each seat's ``[A, parts]``, in one unit and from 0, so that sums can be compared."""
        bids = [grid.features() for grid in self.spec.actions]
        unit = max(np.abs(each).max() for each in bids) or 1.0
        return [each / unit for each in bids]

    @cached_property
    def _centre(self) -> Array:
        """A typical position. Regressors are measured from it, for the sake of precision."""
        means = [self._bids[seat].mean(axis=0) for seat in (self.seat, *self.rivals)]
        return np.concatenate([*means, np.zeros(self._contexts.shape[1])])

    def positions(self, contexts: Array, actions: Sequence[Array]) -> Array:
        """``[n, D]``: the seat's bid, its rivals' and the context, from columns of codes."""
        theirs = np.array([actions[rival] for rival in self.rivals])
        if self.anonymous:
            theirs.sort(axis=0)
        bids = [self._bids[rival][codes] for rival, codes in zip(self.rivals, theirs, strict=True)]
        own = self._bids[self.seat][actions[self.seat]]
        return np.column_stack([own, *bids, self._contexts[contexts]])

    def factors(self, contexts: Array, positions: Array) -> tuple[Array, Array]:
        """What a share ``[n, S]`` and a payment ``[n, D + 1]`` are linear in, within a leaf."""
        ones = np.ones(len(contexts))
        of_share = np.column_stack([ones, self._contexts[contexts]])
        return of_share, np.column_stack([ones, positions - self._centre])

    def inputs(
        self, contexts: Array, types: Array, actions: Sequence[Array]
    ) -> tuple[Array, Array]:
        """A tree's positions and regressors, from codes of the context, own type and actions."""
        positions = self.positions(contexts, actions)
        of_share, of_payment = self.factors(contexts, positions)
        worth = self.types[types][:, :, None] * of_share[:, None]
        return positions, np.column_stack([worth.reshape(len(types), -1), of_payment])

    def rows(self, counts: Counts, cells: Array, unit: float) -> Rows:
        """Some logged ``cells`` of ``counts``, with the seat's rewards divided by ``unit``."""
        contexts, types, actions = self.spec.axes.split([axis[cells] for axis in counts.codes])
        inputs = self.inputs(contexts, types[self.seat], actions)
        return Rows(*inputs, counts.mean(self.seat)[cells] / unit, counts.visits[cells] * 1.0)

    def branches(self, scored: bool) -> Branches:
        """What a tree may branch on. If bids are ``scored``, they have weights and handicaps."""
        size = len(self._centre)
        parts = size - self._contexts.shape[1]
        unit = np.eye(size)
        if prod(map(len, self.spec.actions)) > FEW_PROFILES and self._bids[0].shape[1] == 1:
            # These keep the fit additive by rank, so that it needs no table over all the bids.
            return Branches(unit[0] - unit[1:parts], unit[[0, *range(parts, size)]])
        forms = [unit[first] - unit[second] for first, second in combinations(range(parts), 2)]
        free = [*unit, *forms, unit[:parts].sum(axis=0)] if scored else unit
        ratios = list(combinations(range(parts), 2)) if scored else []
        pairs = combinations_with_replacement(range(parts), 2) if parts <= FEW_PARTS else ()
        for pair in pairs:
            rest = [part for part in range(parts) if part not in pair]
            both = unit[list(pair)].sum(axis=0)
            forms += [both - unit[part] for part in rest]
            later = [part for part in rest if part > pair[0] != pair[1]]
            forms += [both - unit[one] - unit[other] for one, other in combinations(later, 2)]
        return Branches(np.array(forms), np.array(free), ratios)


@dataclass(frozen=True)
class SeatFit:
    """A seat's reward as a function of its own type and everyone's bids.

    Attributes:
        view: How the log was read.
        tree: The fit.
        unit: The reward that the tree counts as 1.
        noise: The variance of a reward about the fit, in that unit. It is 0 for an exact fit.
    """

    view: SeatRows
    tree: Node
    unit: float
    noise: float

    @property
    def rates(self) -> Array:
        """``[X, T]``: what a unit of each of ``terms`` adds to each type's reward."""
        types = self.view.types
        return self.unit * np.column_stack([types, np.ones(len(types))])

    def terms(self, context: int, codes: Sequence[Array]) -> Array:
        """The slope of the reward in each part of the type, and then its level.

        Args:
            context: The context's code.
            codes: The seat's own action and then each rival's by seat, which broadcast together.

        Returns:
            ``[T, ...]``.
        """
        view = self.view
        own, *rivals = np.broadcast_arrays(*codes)
        actions = [each.ravel() for each in (*rivals[: view.seat], own, *rivals[view.seat :])]
        contexts = np.full(own.size, context)
        positions = view.positions(contexts, actions)
        of_share, of_payment = view.factors(contexts, positions)
        parts, width = view.types.shape[1], of_share.shape[1]
        terms = np.empty((parts + 1, own.size))
        for leaf, rows in self.tree.leaves(positions):
            slopes, level = np.split(leaf.coefficients, [parts * width])
            terms[:-1, rows] = (slopes.reshape(parts, width) @ of_share[0])[:, None]
            terms[-1, rows] = of_payment[rows] @ level
        return terms.reshape(-1, *own.shape)

    def residuals(self, rows: Rows) -> Array:
        """``[n]``: the rewards of some ``rows``, less the fit's."""
        return np.asarray(rows.rewards - self.tree.predict(rows.positions, rows.regressors))

    def explains(self, counts: Counts, views: Sequence[SeatRows], cells: Array) -> bool:
        """Whether the fit holds for some logged ``cells`` of ``counts``, seen from ``views``."""
        rows = _pooled(counts, views, cells, self.unit)
        residuals = self.residuals(rows)
        if not self.noise:
            paid = int(np.count_nonzero(rows.rewards))
            allowed = min(LEAST_MISSES + MISSED_SHARE * paid, MOST_MISSES)
            return paid >= LEAST_PAID and bool((np.abs(residuals) > EXACT).sum() <= allowed)
        squares = rows.weights @ residuals**2
        allowed = self.noise * chance_gain(len(residuals), 1) + HARMLESS * rows.weights.sum()
        return bool(squares <= allowed)


def _pooled(counts: Counts, views: Sequence[SeatRows], cells: Array, unit: float) -> Rows:
    by_seat = [view.rows(counts, cells, unit) for view in views]
    return Rows(*map(np.concatenate, zip(*by_seat, strict=True)))


def fit_seats(
    placing: Placing,
    views: Sequence[SeatRows],
    noise_allowed: bool,
    scored: bool,
    rng: np.random.Generator,
) -> SeatFit | None:
    """Fit one function to the rewards of one seat, or of several that may be treated alike.

    Args:
        placing: The log.
        views: The seats.
        noise_allowed: Whether a fit will do that leaves noise, if it seems to leave nothing else.
        scored: Whether bids may be weighted or handicapped before they are compared.
        rng: The source of randomness.

    Returns:
        The fit, from the first view. None if the rows contradict it or leave it open.
    """
    counts = placing.counts
    cells = rng.permutation(len(counts.visits))[: MOST_ROWS // len(views)]
    checked, fitted = np.split(cells, [int(CHECKED_SHARE * len(cells))])
    unit = float(np.std([counts.mean(view.seat) for view in views]))
    if not len(checked) or not unit:
        return None
    noise_allowed = noise_allowed and counts.rows >= LEAST_NOISY_ROWS
    branches = views[0].branches(scored)
    pilot = fitted[: PILOT_ROWS // len(views)]
    tries_pilot = not noise_allowed and len(fitted) > PILOT_WORTH * len(pilot)
    if tries_pilot and not grow(_pooled(counts, views, pilot, unit), branches, True, rng):
        return None
    rows = _pooled(counts, views, fitted, unit)
    tree = grow(rows, branches, not noise_allowed, rng)
    if tree is None:
        return None
    fit = SeatFit(views[0], tree, unit, noise=0.0)
    if fit.explains(counts, views, checked):
        # The checked rows teach a large fit nothing, unless it missed some of them.
        misses = np.abs(fit.residuals(_pooled(counts, views, checked, unit))) > EXACT
        if misses.any() or len(fitted) <= len(pilot):
            tree = grow(_pooled(counts, views, cells, unit), branches, True, rng)
            fit = replace(fit, tree=tree or fit.tree)
    elif noise_allowed:
        residuals = fit.residuals(rows)
        fit = replace(fit, noise=max(float(np.mean(rows.weights * residuals**2)), EXACT**2))
        for view in views:
            if not fit.explains(counts, [view], checked):
                return None
            if _misses_structure(fit, counts, view, cells):
                return None
    else:
        return None
    return fit if _is_determined(fit, placing, cells, rng) else None


def _misses_structure(fit: SeatFit, counts: Counts, view: SeatRows, cells: Array) -> bool:
    """Whether the residuals are more than noise.

    They must be no larger than repeats of a cell differ, and within a leaf they must not follow
    the rivals' types, nor products of the seat's type with itself and the bids.
    """
    repeats = counts.rows - len(counts.visits)
    if repeats >= LEAST_REPEATS:
        pure = counts.scatter(view.seat).sum() / fit.unit**2 / repeats
        luck = chance_gain(repeats, 1) / repeats
        if fit.noise > pure * luck + HARMLESS:
            return True

    rows = view.rows(counts, cells, fit.unit)
    _, types, _ = view.spec.axes.split([axis[cells] for axis in counts.codes])
    own = view.types[types[view.seat]]
    suspects = [_standardised(view.spec.types[rival])[types[rival]] for rival in view.rivals]
    suspects += [own**2, rows.positions**2, *(part[:, None] * rows.positions for part in own.T)]
    wider = np.column_stack([rows.regressors, *suspects]) * np.sqrt(rows.weights)[:, None]
    explained, parameters = 0.0, 0
    for leaf, members in fit.tree.leaves(rows.positions):
        residuals = rows.rewards[members] - rows.regressors[members] @ leaf.coefficients
        cross = (residuals * np.sqrt(rows.weights[members])) @ wider[members]
        found, _, rank, _ = np.linalg.lstsq(wider[members].T @ wider[members], cross, rcond=1e-12)
        explained += cross @ found
        parameters += int(rank)
    return explained > fit.noise * chance_gain(parameters, 1) + HARMLESS * rows.weights.sum()


def _is_determined(fit: SeatFit, placing: Placing, cells: Array, rng: np.random.Generator) -> bool:
    """Whether the log pins the fit down where its types and actions meet in new combinations.

    A log in which each type always makes one bid, for one, cannot tell value from payment.
    """
    sample = cells[:SHUFFLED_CELLS]
    shuffled = [column[rng.permutation(sample)] for column in placing.log.codes]
    contexts, types, actions = fit.view.spec.axes.split(shuffled)
    bids = [each[x, a] for each, x, a in zip(placing.effects, types, actions, strict=True)]
    positions, regressors = fit.view.inputs(contexts, types[fit.view.seat], bids)
    undetermined = 0
    for leaf, rows in fit.tree.leaves(positions):
        leverage = ((regressors[rows] @ leaf.covariance) * regressors[rows]).sum(axis=1)
        undetermined += (leverage > 1).sum()
    return undetermined / len(sample) <= MOST_UNDETERMINED + placing.log.rows**-0.5
