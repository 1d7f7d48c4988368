"""Critics: the lower envelope of a version space, equations 10 and 11.

A class is a function of the task and β, which is None for its default. β is a mean squared error, in the
square of the reward's own units.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import comb, log
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, TooLargeError, finite, whole_number
from ppenvs.core.spec import Spec
from ppenvs.payoffs import require_table
from pplearn.models.critic import Critic
from pplearn.models.terms import Points, Vocabulary
from pplearn.offline.tabular import pessimistic_rewards
from pplearn.task import Task

MOST_FEATURES = 4096
BLOCK_ENTRIES = 2**22

Features = Callable[[Any, Sequence[Any], Sequence[Any]], Any]


@dataclass(frozen=True)
class Envelope:
    lower: Callable[[Sequence[Array]], Array]
    """The pessimistic reward at cells whose five codes broadcast together."""
    beta: float | None
    regression: Critic | None = None
    """The default learner's critic, if this is built on it, so that the estimate need not fit it again."""


def ellipsoid_minimum(fitted: Array, leverage: Array, rows: int, beta: float) -> Array:
    """The least φ·w with (w - ŵ)ᵀG(w - ŵ) ≤ nβ, given φ·ŵ and the leverage φᵀG⁻¹φ."""
    return fitted - np.sqrt(rows * beta * leverage)


def theorem_beta(spec: Spec, functions: int, rows: int, delta: float) -> float:
    """Theorem 5.4's tolerance for a finite class."""
    low, high = spec.reward_ranges[0]
    return 136 * log(2 * functions / delta) / rows * ((high - low) / 2) ** 2


def reward_class(spec: Spec, candidates: Any) -> Array:
    tables = finite("the candidate rewards", candidates)
    if tables.shape[1:] != spec.shape or not len(tables):
        raise ValueError(
            f"candidate rewards need shape [K, {', '.join(map(str, spec.shape))}], not {tables.shape}"
        )
    return tables


@dataclass(frozen=True)
class FiniteCritic:
    """Exact, for candidates ``[K, C, X0, X1, A0, A1]`` of the learner's reward. β defaults to Theorem 5.4's."""

    candidates: Any

    def __call__(self, task: Task, beta: float | None) -> Envelope:
        counts, tables = task.counts, reward_class(task.spec, self.candidates)
        beta = (
            theorem_beta(task.spec, len(tables), counts.rows, task.delta) if beta is None else beta
        )
        risks = (
            (
                tables.reshape(len(tables), -1)[
                    :, np.ravel_multi_index(counts.codes, task.spec.shape)
                ]
                - counts.mean(task.player)
            )
            ** 2
            @ counts.visits
            / counts.rows
        )
        lower = tables[risks <= risks.min() + beta].min(axis=0)
        return Envelope(lambda codes: lower[tuple(codes)], beta)


def _polynomials(spec: Spec, degree: int) -> Callable[[Sequence[Array]], Array]:
    """Polynomials of the context, types and actions, alone and times who has the higher action."""
    vocabulary = Vocabulary(spec)
    plain = sum(len(variable.parts) == 1 for variable in vocabulary.variables)
    if 3 * comb(plain + degree, degree) > MOST_FEATURES:
        raise TooLargeError(
            f"degree {degree} gives over {MOST_FEATURES} features here; use a lower one"
        )
    terms = [
        term
        for term in vocabulary.polynomials(degree)
        if all(f.kind != "below" for f in term.factors)
    ]
    return lambda codes: Points(vocabulary, codes).columns(terms)


def _given(spec: Spec, features: Features) -> Callable[[Sequence[Array]], Array]:
    def columns(codes: Sequence[Array]) -> Array:
        grids = (spec.contexts, *spec.types, *spec.actions)
        context, *rest = (grid.take(code).T for grid, code in zip(grids, codes, strict=True))
        found = features(context, rest[:2], rest[2:])
        if isinstance(found, list | tuple):
            found = np.column_stack([np.broadcast_to(column, codes[0].shape) for column in found])
        table = finite("the features", found)
        if (
            table.ndim != 2
            or len(table) != len(codes[0])
            or not 0 < table.shape[1] <= MOST_FEATURES
        ):
            raise ValueError(
                f"features must be a list of 1 to {MOST_FEATURES} columns, or an array [rows, features]"
            )
        return table

    return columns


@dataclass(frozen=True)
class LinearCritic:
    """In closed form, for rewards linear in ``features(context, types, actions)`` or else in polynomials.

    The function gets columns of raw values and returns a list of columns. Where the log leaves a cell's
    reward undetermined, the envelope is minus infinity. By default β takes off one standard error.
    """

    features: Features | None = None
    degree: int = 3

    def __call__(self, task: Task, beta: float | None) -> Envelope:
        counts, spec, rows = task.counts, task.spec, len(task.data)
        columns = (
            _given(spec, self.features)
            if self.features
            else _polynomials(spec, whole_number("degree", self.degree, 0))
        )
        width, means = (
            columns([code[:1] for code in counts.codes]).shape[1],
            counts.mean(task.player),
        )
        step = max(4 * width, BLOCK_ENTRIES // width)

        def absorb(triangle: Array, start: int) -> Array:
            cells = slice(start, start + step)
            block = np.c_[columns([code[cells] for code in counts.codes]), means[cells]]
            return np.asarray(
                np.linalg.qr(
                    np.vstack([triangle, block * np.sqrt(counts.visits[cells, None])]), "r"
                )
            )

        triangle = reduce(absorb, range(0, len(means), step), np.zeros((width + 1, width + 1)))
        norms = np.linalg.norm(triangle[:, :-1], axis=0)
        norms[norms == 0] = 1
        left, values, right = np.linalg.svd(triangle[:, :-1] / norms, full_matrices=False)
        known = values > 1e-9 * values[0]
        whiten, blind = (right[known] / norms).T / values[known], (right[~known] / norms).T
        target = triangle[:, -1] @ left[:, known]
        misfit = (
            np.sum((triangle[:, -1] - left[:, known] @ target) ** 2)
            + counts.scatter(task.player).sum()
        )
        tolerance = float(misfit / max(rows - known.sum(), 1) / rows) if beta is None else beta

        def lower(codes: Sequence[Array]) -> Array:
            mesh = np.broadcast_arrays(*codes)
            flat, parts = [code.ravel() for code in mesh], []
            for start in range(0, mesh[0].size, step):
                phi = columns([code[start : start + step] for code in flat])
                white = phi @ whiten
                least = ellipsoid_minimum(
                    white @ target, np.einsum("ij,ij->i", white, white), rows, tolerance
                )
                free = np.linalg.norm(phi @ blind, axis=1) > 1e-6 * np.linalg.norm(
                    phi / norms, axis=1
                )
                parts.append(np.where(free, -np.inf, least))
            return np.concatenate(parts).reshape(mesh[0].shape)

        return Envelope(lower, tolerance)


def selected_critic(task: Task, beta: float | None) -> Envelope:
    """The linear class of the default learner: the terms that the evidence selects, and one for each cell.

    The loss carries that regression's ridge penalty. By default β takes off one posterior deviation.
    """
    critic, rows = (
        Critic(task.counts, task.player, np.random.default_rng(task.seed)),
        len(task.data),
    )
    variance = (critic.model.noise.row + critic.model.noise.residual) * critic.unit**2
    tolerance = variance / rows if beta is None else beta

    def lower(codes: Sequence[Array]) -> Array:
        known = critic.predict(codes)
        return ellipsoid_minimum(known.mean, known.deviation**2 / variance, rows, tolerance)

    return Envelope(lower, tolerance, critic)


def count_critic(task: Task, beta: float | None) -> Envelope:
    """Equation 5, the critic of Algorithms 1 and 2. It has a bonus in place of β."""
    counts, (low, high) = task.counts, task.spec.reward_ranges[task.player]
    require_table(task.spec.shape)
    table = np.full(task.spec.shape, low)
    table[counts.codes] += pessimistic_rewards(task) * (high - low) / 2
    return Envelope(lambda codes: table[tuple(codes)], None)
