"""Critics: the lower envelope of a version space, equations 10 and 11.

A class is a function of the task and β, which is None for its default. β is a mean squared error,
in the square of the reward's own units.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import comb, log

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, TooLargeError, finite, whole_number
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.payoffs import require_table
from pplearn.limits import MOST_CRITIC_FEATURES
from pplearn.models.counted import pessimistic_rewards
from pplearn.models.rewards.extrapolation import Extrapolation
from pplearn.models.rewards.posterior import RewardPosterior
from pplearn.models.rewards.terms import Points, Vocabulary
from pplearn.models.views import grids, own_reward
from pplearn.task import Task

BLOCK_ENTRIES = 2**22  # of the features that are held at once: 32 MB
STANDARD_ERRORS = 1.0  # what the default β takes off a reward
UNDETERMINED = 1e-9  # a singular value below this share of the largest is rounding error
OUTSIDE_SPAN = 1e-6  # likewise, for the part of a cell's features that no logged cell has

Features = Callable[[Array, Sequence[Array], Sequence[Array]], Sequence[ArrayLike] | Array]
"""``features(context, types, actions)``: from columns of raw values to a list of columns."""
Columns = Callable[[Sequence[Array]], Array]
"""From the codes of some cells to their features ``[cells, features]``."""


@dataclass(frozen=True)
class Envelope:
    """What a critic returns: the least reward that the log leaves plausible.

    Attributes:
        lower: The pessimistic reward at cells whose five codes broadcast together.
        beta: The version space's tolerance, in squared reward units. None if there is none.
    """

    lower: Callable[[Sequence[Array]], Array]
    beta: float | None


def ellipsoid_minimum(fitted: Array, leverage: Array, rows: int, beta: float) -> Array:
    """The least φ·w with (w - ŵ)ᵀG(w - ŵ) ≤ nβ, given φ·ŵ and the leverage φᵀG⁻¹φ."""
    return fitted - np.sqrt(rows * beta * leverage)


def theorem_beta(spec: Spec, functions: int, rows: int, delta: float) -> float:
    """Theorem 5.4's tolerance for a finite class, in squared reward units."""
    low, high = spec.reward_ranges[0]
    return 136 * log(2 * functions / delta) / rows * ((high - low) / 2) ** 2


def reward_class(spec: Spec, candidates: ArrayLike) -> Array:
    """Candidate reward tables, checked to have the shape ``[K, C, X0, X1, A0, A1]``."""
    tables = finite("the candidate rewards", candidates)
    if tables.shape[1:] != spec.shape or not len(tables):
        sizes = ", ".join(map(str, spec.shape))
        raise ValueError(f"candidate rewards need shape [K, {sizes}], not {tables.shape}")
    return tables


@dataclass(frozen=True)
class FiniteCritic:
    """The exact envelope of a finite class.

    Attributes:
        candidates: ``[K, C, X0, X1, A0, A1]``: tables of the learner's reward.
    """

    candidates: ArrayLike

    def __call__(self, task: Task, beta: float | None) -> Envelope:
        """Take the least of the candidates whose squared error is within β of the best.

        Args:
            task: The log and the learner's seat.
            beta: The tolerance. By default, Theorem 5.4's.

        Returns:
            The envelope.

        Raises:
            ValueError: If the candidates do not fit the log's grids.
        """
        counts = task.counts
        tables = reward_class(task.spec, self.candidates)
        if beta is None:
            beta = theorem_beta(task.spec, len(tables), counts.rows, task.delta)
        errors = np.array([table[counts.codes] for table in tables]) - counts.mean(task.player)
        risks = errors**2 @ counts.visits / counts.rows
        lower = tables[risks <= risks.min() + beta].min(axis=0)
        return Envelope(lambda codes: lower[tuple(codes)], beta)


def _polynomials(spec: Spec, degree: int) -> Columns:
    """Polynomials of the context, types and actions, alone and times who has the higher action."""
    vocabulary = Vocabulary(spec)
    plain = sum(variable.is_plain for variable in vocabulary.variables)
    if 3 * comb(plain + degree, degree) > MOST_CRITIC_FEATURES:
        raise TooLargeError(
            f"degree {degree} gives over {MOST_CRITIC_FEATURES} features here; use a lower one"
        )
    terms = [  # "below" is one less "above", so it would add nothing
        term
        for term in vocabulary.polynomials(degree)
        if all(factor.kind != "below" for factor in term.factors)
    ]
    return lambda codes: Points(vocabulary, codes).columns(terms)


def _given(spec: Spec, features: Features) -> Columns:
    """A user's features, checked."""

    def columns(codes: Sequence[Array]) -> Array:
        cells = len(codes[0])
        values = [grid.take(code).T for grid, code in zip(grids(spec), codes, strict=True)]
        found = features(*spec.axes.split(values))
        if isinstance(found, list | tuple):
            found = np.column_stack([np.broadcast_to(column, cells) for column in found])
        table = finite("the features", found)
        if table.ndim != 2 or len(table) != cells or not 0 < table.shape[1] <= MOST_CRITIC_FEATURES:
            raise ValueError(
                f"features must be a list of 1 to {MOST_CRITIC_FEATURES} columns, "
                "or an array [rows, features]"
            )
        return table

    return columns


class _LeastSquares:
    """A least-squares fit of a player's rewards, which knows the directions that it leaves free.

    Attributes:
        variance: The mean squared error of a row, corrected for the fit's degrees of freedom.
    """

    def __init__(self, counts: Counts, player: int, columns: Columns) -> None:
        self._columns = columns
        self._rows = counts.rows
        width = columns([code[:1] for code in counts.codes]).shape[1]
        self._step = max(4 * width, BLOCK_ENTRIES // width)

        # A QR factorisation of the features beside the rewards, one block of cells at a time.
        means = counts.mean(player)
        triangle = np.zeros((width + 1, width + 1))
        for start in range(0, len(means), self._step):
            cells = slice(start, start + self._step)
            block = np.c_[columns([code[cells] for code in counts.codes]), means[cells]]
            block *= np.sqrt(counts.visits[cells, None])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), "r"))
        design, target = triangle[:, :-1], triangle[:, -1]

        self._norms = np.linalg.norm(design, axis=0)
        self._norms[self._norms == 0] = 1
        left, values, right = np.linalg.svd(design / self._norms, full_matrices=False)
        known = values > UNDETERMINED * values[0]
        self._whiten = (right[known] / self._norms).T / values[known]
        self._free = (right[~known] / self._norms).T
        self._weights = target @ left[:, known]
        misfit = np.sum((target - left[:, known] @ self._weights) ** 2)
        misfit += counts.scatter(player).sum()
        self.variance = float(misfit / max(counts.rows - known.sum(), 1))

    def _lower(self, features: Array, beta: float) -> Array:
        white = features @ self._whiten
        leverage = np.einsum("ij,ij->i", white, white)
        least = ellipsoid_minimum(white @ self._weights, leverage, self._rows, beta)
        outside = np.linalg.norm(features @ self._free, axis=1)
        size = np.linalg.norm(features / self._norms, axis=1)
        return np.where(outside > OUTSIDE_SPAN * size, -np.inf, least)

    def lower(self, codes: Sequence[Array], beta: float) -> Array:
        """The envelope at cells whose codes broadcast together."""
        mesh = np.broadcast_arrays(*codes)
        flat = [code.ravel() for code in mesh]
        parts = []
        for start in range(0, mesh[0].size, self._step):
            features = self._columns([code[start : start + self._step] for code in flat])
            parts.append(self._lower(features, beta))
        return np.concatenate(parts).reshape(mesh[0].shape)


@dataclass(frozen=True)
class LinearCritic:
    """The exact envelope of a linear class, in closed form.

    Where the log leaves a cell's reward undetermined, the envelope is minus infinity.

    Attributes:
        features: ``features(context, types, actions)`` gets columns of raw values, and returns a
            list of columns. By default: polynomials, also times who has the higher action.
        degree: The degree of those polynomials.
    """

    features: Features | None = None
    degree: int = 3

    def __call__(self, task: Task, beta: float | None) -> Envelope:
        """Fit the class by least squares.

        Args:
            task: The log and the learner's seat.
            beta: The tolerance. The default takes one standard error off each reward.

        Returns:
            The envelope.

        Raises:
            ValueError: If the features are not finite columns, or are too many.
        """
        if self.features:
            columns = _given(task.spec, self.features)
        else:
            columns = _polynomials(task.spec, whole_number("degree", self.degree, 0))
        fit = _LeastSquares(task.counts, task.player, columns)
        default = STANDARD_ERRORS**2 * fit.variance / task.counts.rows
        tolerance = default if beta is None else beta
        return Envelope(lambda codes: fit.lower(codes, tolerance), tolerance)


@dataclass(frozen=True)
class SelectedEnvelope(Envelope):
    """An envelope that also knows where the log's support ends."""

    risks: Extrapolation


def selected_critic(task: Task, beta: float | None) -> Envelope:
    """The default learner's posterior mean, less its deviation and the risks outside the log.

    Args:
        task: The log and the learner's seat.
        beta: The tolerance, as for a linear class. The default takes off one posterior deviation,
            and 0 takes off nothing at all.

    Returns:
        The envelope.
    """
    counts = own_reward(task.counts, task.player)
    rewards = RewardPosterior(counts, np.random.default_rng(task.seed))
    risks = Extrapolation(counts, rewards, task.player)
    variance = max(rewards.noise_deviation**2 + rewards.residual_deviation**2, 1e-300)
    tolerance = STANDARD_ERRORS**2 * variance / counts.rows if beta is None else beta

    def lower(codes: Sequence[Array]) -> Array:
        mean, deviation = rewards.predict(codes)
        if not tolerance:
            return mean
        least = ellipsoid_minimum(mean, deviation**2 / variance, counts.rows, tolerance)
        context, own_type, action = (codes[axis] for axis in task.spec.axes.policy(task.player))
        contexts, places = np.unique(context, return_inverse=True)
        penalty = risks.penalty(contexts)[places.reshape(np.shape(context)), own_type, action]
        return risks.with_exceptions(least, codes) - penalty

    return SelectedEnvelope(lower, tolerance, risks)


def count_critic(task: Task, beta: float | None) -> Envelope:
    """The critic of Algorithms 1 and 2 (equation 5).

    Args:
        task: The log, the learner's seat, and the δ of the bonus.
        beta: Not used, since the bonus takes its place.

    Returns:
        The envelope.
    """
    low, high = task.spec.reward_ranges[task.player]
    require_table(task.spec.shape)
    above_floor = pessimistic_rewards(task.counts, task.player, task.delta)
    table = np.full(task.spec.shape, low)
    table[task.counts.codes] += above_floor * (high - low) / 2
    return Envelope(lambda codes: table[tuple(codes)], None)
