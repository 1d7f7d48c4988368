"""What is believed of the best rival bid before the log is read.

The sizes of effects were chosen on the tuning markets of ``benchmarks/field_markets.py``. They
are only where each group's variance starts from, and a few dozen auctions overrule them.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ppenvs.core.checks import Array
from pplearn.models.field.likelihood import Parameters
from pplearn.models.field.posterior import Group
from pplearn.models.field.terms import Effect

Deviations = Mapping[str, Mapping[str, float]]
"""The usual deviation of a coefficient, by what it moves and its kind. The location's are in
spreads."""

STRONG = {"line": 0.1, "levels": 0.12, "curve": 0.015, "product": 0.005, "drift": 0.05}
WEAK = {"line": 0.015, "levels": 0.02, "curve": 0.01, "product": 0.001, "drift": 0.02}
SLIDING: Deviations = {"location": STRONG, "spread": WEAK, "competition": WEAK}
"""Covariates slide all the rivals' bids up or down, as their costs do."""
PINNED: Deviations = {"location": WEAK, "spread": WEAK, "competition": STRONG}
"""Covariates move the chances within a fixed range of bids, such as from the reserve up."""
CONVICTION = 0.7  # the parameters' worth of belief in those: weak, so a real effect is not shrunk
HEAD_START = 3.0  # times the usual deviation at the first step, or a small effect is never found
ROUGHNESS = 1.0  # the deviation of the change in the log slope's gradient, over one warped unit
SKEWNESS = 0.5  # the deviation of that gradient at the middle. The best of four normals has 0.1
JUMPS = 1.5  # the deviation of a log jump from its first guess
LOOSE = 4.0  # a variance that only keeps a constant finite when the log cannot place it
FIXED = 1e-8  # a variance that holds a parameter still


def effect_groups(
    parameters: Parameters,
    effects: Sequence[Effect],
    usual: Deviations,
    guess: Array,
    spread: float,
) -> list[Group]:
    """The prior of the covariates' coefficients.

    Args:
        parameters: The parts of the vector.
        effects: The design's columns, in groups.
        usual: ``SLIDING`` or ``PINNED``.
        guess: ``[size]``: a first guess at the vector. No group starts out tighter than it.
        spread: The spread of the best rival's keenness.

    Returns:
        A group for each effect on each part that it may move.
    """
    groups = []
    for part, deviations in usual.items():
        for effect in effects:
            places, typical = effect.places, deviations[effect.kind] ** 2
            if part == "location":
                typical *= spread**2
            if part == "spread":
                if not np.isin(places, parameters.main).all():
                    continue
                places = parameters.main.searchsorted(places)
            places = parameters.parts[part].start + places
            first = max(HEAD_START**2 * typical, np.mean(guess[places] ** 2))
            groups.append(Group(places, typical, CONVICTION, variance=first))
    return groups


def regression_groups(parameters: Parameters) -> list[Group]:
    """The rest of the prior of a plain regression, in which the shape stays normal."""
    constants = np.array([0, parameters.parts["spread"].start])
    others = np.arange(parameters.parts["competition"].start, parameters.size)
    return [Group(constants, LOOSE), Group(others, FIXED)]


def shape_groups(parameters: Parameters, spread: float) -> list[Group]:
    """The rest of the full prior. A free shape can shift and stretch, so two constants are held."""
    shape, parts = parameters.shape, parameters.parts
    places = np.arange(parameters.size)
    slopes = places[parts["slopes"]]
    each = np.eye(shape.size)
    bends = np.diff(each, 2, axis=0) / shape.step**1.5
    left, right = shape.below - 2, shape.below + 3
    tilt = (each[[right]] - each[[left]]) / ((right - left) * shape.step)
    return [
        Group(places[parts["location"]][:1], FIXED * spread**2),
        Group(places[parts["spread"]][:1], FIXED),
        Group(places[parts["competition"]][:1], LOOSE),
        Group(slopes, ROUGHNESS**2, weight=1.0, contrasts=bends),
        Group(slopes, SKEWNESS**2, contrasts=tilt),
        Group(slopes, LOOSE, contrasts=each[[shape.below]]),
        Group(places[parts["jumps"]], JUMPS**2),
    ]
