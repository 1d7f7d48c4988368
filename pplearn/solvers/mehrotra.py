"""The steps of Mehrotra's (1992) primal-dual interior-point method, for matrices and trees alike.

Both players' probabilities stand in one vector ``[..., N]``. A leading axis holds a batch of games.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from pplearn.solvers.simplices import FlatSimplices

MOST_ITERATIONS = 100
"""A backstop, several times what degenerate games take."""
PATIENCE = 4
"""Iterations without progress, once only rounding can be in the way."""
ROUNDING_GAP = 1e-13
"""Of the size of the rewards. A gap above this is not the fault of rounding."""

START_SLACK = 0.3
"""The slacks start above the losses by this share of the gap: inside, yet nearly feasible."""
WARM_MIX = 0.5
WARM_POWER = 0.75
LEAST_MIX = 1e-6
"""A guess is mixed with WARM_MIX × (its gap / central play's) ** WARM_POWER of central play, and at
least LEAST_MIX. Less jams on the boundary when the guess lacks an action, and more wastes it."""
LEAST_REMAINDER = 1e-4
"""The predictor is never trusted to leave less than this share of the gap."""
BOUNDARY_CAUTION = 25
"""A step stops short of the boundary by the predictor's remainder over this: by 4% at most."""


class PrimalDual(NamedTuple):
    """A point of the linear program, or a direction.

    Attributes:
        policies: ``[..., N]``: both players' probabilities, which in a tree are their plans.
        slacks: ``[..., N]``: each action's slack in the rival's program. At the solution it is what
            the action loses against the best one.
    """

    policies: Array
    slacks: Array

    @classmethod
    def start(cls, policies: Array, losses: Array) -> "PrimalDual":
        """The first point, at positive ``policies`` whose actions have these ``losses``."""
        padding = START_SLACK * np.vecdot(policies, losses)[..., None] / policies.shape[-1]
        return cls(policies, losses + padding / policies)

    @property
    def complementarity(self) -> Array:
        """The gap ``[...]`` that the point would have if its slacks were the true losses."""
        return np.vecdot(self.policies, self.slacks)

    def is_stalled(self, gaps: Array, best_gaps: Array | float) -> Array:
        """Whether the true ``gaps`` ``[...]`` are made of rounding errors, and fail to halve."""
        return (self.complementarity <= gaps / 10) & (gaps >= best_gaps / 2)


def warm_start(guess: Array, centre: Array, progress: Array) -> Array:
    """Moves a guess inside, by less the better it is.

    Args:
        guess: Both players' probabilities ``[..., N]``.
        centre: Those of central play.
        progress: ``[...]``: the gap of the guess over that of central play.

    Returns:
        Positive probabilities ``[..., N]``.
    """
    mix = np.clip(WARM_MIX * progress**WARM_POWER, LEAST_MIX, 1)
    return guess + mix[..., None] * (centre - guess)


def predict_and_correct(
    point: PrimalDual, losses: Array, solve: Callable[[Array], Array], seats: FlatSimplices
) -> PrimalDual:
    """One iteration. A trial step straight at the solution shows how much centring is needed.

    Args:
        point: Where it starts.
        losses: ``[..., N]``: what each action loses there against the best one.
        solve: The Newton system at the point, from a residual to the change in the probabilities.
        seats: The grouping of the probabilities by player.

    Returns:
        The next point, whose probabilities have drifted by rounding errors from their constraints.
    """
    ratios = point.slacks / point.policies

    def direction(target: Array | float) -> PrimalDual:
        change = solve(target - losses)
        return PrimalDual(change, target - point.slacks - ratios * change)

    predictor = direction(0.0)
    predicted = _step(point, predictor, 1.0, seats)
    complementarity = point.complementarity
    remainder = np.clip(predicted.complementarity / complementarity, LEAST_REMAINDER, 1)[..., None]
    gaps = np.maximum(complementarity, np.vecdot(point.policies, losses))[..., None]
    centre = remainder**3 * gaps / losses.shape[-1]  # Mehrotra's rule
    second_order = predictor.policies * predictor.slacks
    corrector = direction((centre - second_order) / point.policies)
    return _step(point, corrector, 1 - remainder / BOUNDARY_CAUTION, seats)


def _step(
    point: PrimalDual, direction: PrimalDual, fraction: Array | float, seats: FlatSimplices
) -> PrimalDual:
    """Goes at most a full step, and at most ``fraction`` of the way to the boundary."""
    policy_falls = seats.max(-direction.policies / point.policies)
    slack_falls = seats.max(-direction.slacks / point.slacks)
    # A player's policy and the rival's slacks belong to one program, and so share a length.
    falls = np.maximum(policy_falls, slack_falls[..., ::-1])
    lengths = 1 / np.maximum(falls / fraction, 1)
    policies = point.policies + seats.spread(lengths) * direction.policies
    slacks = point.slacks + seats.spread(lengths[..., ::-1]) * direction.slacks
    return PrimalDual(policies, slacks)
