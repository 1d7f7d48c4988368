"""Finds the few weighted sums of many context features that the rewards turn on."""

import numpy as np

from ppenvs.core.checks import Array
from pplearn.models.rewards.regression import Regression
from pplearn.models.rewards.terms import Term
from pplearn.models.variables import Index
from pplearn.models.views import CONTEXT

LEAST_FEATURES = 3  # the search can cross two features by itself
MOST_INDICES = 3  # each adds variables to the search; a reserve, a quality and a strength fit
MOST_PARTS = 24  # each is crossed with every feature in one regression
ALIKE = 0.8  # the cosine above which two parts of the reward are taken to follow one index
LEAST_MEAN_SQUARE = 3.0  # of a part's z-scores, where chance gives 1
LEAST_SCORE = 2.5  # the z-score at which a feature joins an index: chance passes once in 80


def _slopes(model: Regression, features: list[int]) -> Array:
    """``[parts, features]``: how the model's context-free parts vary with each, as z-scores."""
    points = model.seen.points
    variables = points.vocabulary.variables
    parts: dict[Term, None] = {}
    moving: dict[Term, None] = {}
    for term in model.terms:
        factors = tuple(f for f in term.factors if CONTEXT not in variables[f.variable].axes)
        parts[Term(factors)] = None
        if factors != term.factors:
            moving[Term(factors)] = None

    values = np.transpose([points.values(index) for index in features])
    centred = values - values.mean(axis=0)
    columns = points.columns(list(moving)[:MOST_PARTS])
    crossed = (columns[:, :, None] * centred[:, None, :]).reshape(len(values), -1)
    roots = np.sqrt(model.weights)
    design = np.hstack([crossed, points.columns(list(parts))]) * roots[:, None]
    covariance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    coefficients = covariance @ (design.T @ (roots * model.seen.means))

    slopes = coefficients[: crossed.shape[1]].reshape(-1, len(features))
    errors = np.sqrt(covariance.diagonal())[: slopes.size].reshape(slopes.shape)
    return slopes / errors.mean(axis=1, keepdims=True)


def find_indices(model: Regression) -> list[Index]:
    """The indices that a regression suggests: none if it follows the features one at a time."""
    points = model.seen.points
    variables = points.vocabulary.variables
    places = [index for index, variable in enumerate(variables) if variable.is_feature]
    if len(places) < LEAST_FEATURES:
        return []
    slopes = _slopes(model, places)
    found: list[Index] = []
    while len(slopes) and len(found) < MOST_INDICES:
        sizes = np.linalg.norm(slopes, axis=1)
        if sizes.max() ** 2 < LEAST_MEAN_SQUARE * len(places):
            break
        cosines = slopes @ slopes[sizes.argmax()] / (sizes * sizes.max() + 1e-300)
        alike = np.abs(cosines) > ALIKE
        pooled = np.linalg.svd(slopes[alike], full_matrices=False)
        direction = pooled.Vh[0]
        weights = direction * (np.abs(direction) * pooled.S[0] > LEAST_SCORE)
        if np.count_nonzero(weights) > 1:
            found.append(Index([variables[index] for index in places], weights, points.codes))
        slopes = slopes[~alike]
    return found
