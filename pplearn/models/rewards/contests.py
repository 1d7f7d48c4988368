"""Finds a contest that is decided by a score of action and type, such as effort plus talent.

The reward jumps where the two players' scores cross. No product of steps in single variables
follows such a slanted edge, and a smooth fit leaves a ridge of errors along it.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from pplearn.models.rewards.observations import Observations, Scale
from pplearn.models.rewards.smooth import SKETCH_FEATURES, SKETCHED_CELLS, SmoothRegression
from pplearn.models.rewards.spectrum import make_spectrum
from pplearn.models.rewards.terms import Factor, Vocabulary
from pplearn.models.variables import Component, Contest, components, score_parts
from pplearn.models.views import ACTIONS, TYPES, grids, thinned

# The weights of the type, and of the type times the action, beside the action's 1. Round steps
# keep exact the ties of rules with round numbers.
TYPE_WEIGHTS = np.linspace(-2, 2, 81)
PRODUCT_WEIGHTS = np.linspace(-0.6, 0.6, 13)
TIE = 1e-5  # a smaller lead comes from rounding in single precision
MOST_CONTESTS = 2  # each takes a fit to find, and adds a variable to the search
MOST_FIELDS = 6  # parts of an action, likewise
SHORTLIST = 32  # of the candidates that follow the errors best, which are then scored exactly
DECISIVE = 20.0  # the evidence to gain: the 7 that choosing costs, and a margin for a rough fit


def _product_weights(own_type: Component, action: Component) -> Array:
    """The weights of the ``score_parts`` that give the type times the action, unscaled."""
    type_middle, action_middle = (
        (part.values.max() + part.values.min()) / np.ptp(part.values) for part in (own_type, action)
    )
    return np.array([type_middle, action_middle, 1]) / (1 + abs(type_middle) + abs(action_middle))


def _best(fit: SmoothRegression, parts: Sequence[Component]) -> tuple[float, Array]:
    """The evidence of the contest that explains the most of a fit's errors, and its weights."""
    own_type, _, own_action, _ = parts
    weights = np.array(list(product([1], TYPE_WEIGHTS, PRODUCT_WEIGHTS)))
    weights = np.vstack([weights, _product_weights(own_type, own_action)])
    x0, x1, a0, a1 = (part.scaled(fit.seen.points.codes) for part in parts)
    # A score is linear in these three, so the leads of all the candidates are one product.
    gaps = score_parts(x0, a0) - score_parts(x1, a1)
    leads = weights.astype(np.float32) @ gaps.astype(np.float32)
    signs = (leads > TIE).view(np.int8) - (leads < -TIE).view(np.int8)
    leads[...] = signs
    pulls = leads @ (fit.noise.weights(fit.seen.visits) * fit.errors).astype(np.float32)
    shortlist = np.argsort(-np.abs(pulls))[:SHORTLIST]
    gains = pulls[shortlist] ** 2 / (2 * fit.unexplained(signs[shortlist].T) + 1)
    return float(gains.max()), weights[shortlist[gains.argmax()]]


def find_contests(counts: Counts, scale: Scale, rng: np.random.Generator) -> list[Contest]:
    """The contests that a log of two shows. There are none unless types and actions are numbers."""
    axes = grids(counts.spec)
    own_type, rival_type, own_action, rival_action = (
        components(axes[axis], axis) for axis in (*TYPES, *ACTIONS)
    )
    if len(own_type) != 1 or len(rival_type) != 1:
        return []
    if not 0 < len(own_action) == len(rival_action) <= MOST_FIELDS:
        return []
    # An action of several parts may enter a contest with each.
    fields = [
        (*own_type, *rival_type, *pair) for pair in zip(own_action, rival_action, strict=True)
    ]
    sample = thinned(counts, SKETCHED_CELLS, rng)
    contests: list[Contest] = []
    while len(contests) < max(MOST_CONTESTS, len(fields)):
        vocabulary = Vocabulary(counts.spec, contests=contests)
        gates = vocabulary.higher_action()[:1]
        gates += [Factor(vocabulary.variables.index(each), "above", 0.0) for each in contests]
        seen = Observations.of(sample, vocabulary, scale)
        fit = SmoothRegression(seen, make_spectrum(counts.spec, gates), SKETCH_FEATURES)
        gains, weights = zip(*(_best(fit, parts) for parts in fields), strict=True)
        best = int(np.argmax(gains))
        if gains[best] < DECISIVE:
            break
        contests.append(Contest(fields[best], weights[best]))
    return contests
