"""Priors over richer types, made from one that draws a single level for each seat."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.grids import Grid
from ppenvs.core.priors import MixturePrior


def with_parts(grids: Sequence[Grid], prior: MixturePrior) -> MixturePrior:
    """Draw each part of a type independently, as the level is drawn.

    Args:
        grids: Each seat's types. A vector that is not on the grid is never drawn.
        prior: The prior over levels.

    Returns:
        The prior over the grids.
    """
    conditionals = []
    for grid, by_level in zip(grids, prior.conditionals, strict=True):
        if grid.values.ndim == 1:
            conditionals.append(_at_levels(by_level, grid.values))
        else:
            parts = [_at_levels(by_level, column) for column in grid.values.T]
            conditionals.append(normalize(np.prod(parts, axis=0)))
    return MixturePrior(prior.weights, conditionals)


def _at_levels(by_level: Array, values: Array) -> Array:
    """The chances ``[C, Z, N]`` of ``values``, whose distinct ones are spread over the levels."""
    distinct, ranks = np.unique(values, return_inverse=True)
    levels = np.linspace(0, by_level.shape[2] - 1, len(distinct)).round().astype(int)
    return normalize(by_level[:, :, levels])[:, :, ranks]


def sorted_draws(grids: Sequence[Grid], prior: MixturePrior) -> MixturePrior:
    """Draw each part independently and then sort the parts, on ``grids`` of falling vectors."""
    unsorted = with_parts(grids, prior)
    conditionals = []
    for grid, chances in zip(grids, unsorted.conditionals, strict=True):
        vectors = grid.features()
        # The orders that sort to a vector are fewer by the factorial of each run of equal parts.
        earlier_equals = np.tril(vectors[:, :, None] == vectors[:, None, :]).sum(axis=2)
        conditionals.append(normalize(chances / earlier_equals.prod(axis=1)))
    return MixturePrior(prior.weights, conditionals)


def with_budgets(prior: MixturePrior) -> MixturePrior:
    """Pair each level of ``prior`` with a budget that is uniform on as many levels."""
    conditionals = []
    for by_level in prior.conditionals:
        levels = by_level.shape[2]
        conditionals.append(by_level.repeat(levels, axis=2) / levels)
    return MixturePrior(prior.weights, conditionals)


def with_absence(presence: float, first: bool, prior: MixturePrior) -> MixturePrior:
    """Add a type for a bidder who did not come.

    Args:
        presence: The chance that each bidder comes, whatever the others do.
        first: Whether the new type is the first on the grid, or the last.
        prior: The prior over the types of those who come.

    Returns:
        The prior with one more type for each seat.
    """
    widths = (0, 0), (0, 0), (1, 0) if first else (0, 1)
    conditionals = [
        np.pad(presence * each, widths, constant_values=1 - presence) for each in prior.conditionals
    ]
    return MixturePrior(prior.weights, conditionals)


def with_shared_draw(chance: float, prior: MixturePrior) -> MixturePrior:
    """Give seats 0 and 1 one draw between them with this ``chance``, and else keep ``prior``."""
    common = (prior.conditionals[0] + prior.conditionals[1]) / 2  # [C, Z, X]
    contexts, _, levels = common.shape
    # The hidden factor gains a value for each of its own and each level that the two may share.
    sharing = (prior.weights[:, :, None] * common).reshape(contexts, -1)
    weights = np.concatenate([(1 - chance) * prior.weights, chance * sharing], axis=1)
    certain = np.tile(np.eye(levels), (contexts, prior.weights.shape[1], 1))
    conditionals = []
    for seat, own in enumerate(prior.conditionals):
        if_shared = certain if seat < 2 else own.repeat(levels, axis=1)
        conditionals.append(np.concatenate([own, if_shared], axis=1))
    return MixturePrior(weights, conditionals)
