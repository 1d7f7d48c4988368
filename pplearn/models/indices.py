"""Finds the few weighted sums of many context features that the rewards turn on, such as a reserve price."""

import numpy as np

from ppenvs.core.checks import Array
from pplearn.models.regression import Posterior
from pplearn.models.terms import Index, Term

MOST_INDICES = 3
MOST_PARENTS = 24
ALIKE = 0.8  # the cosine above which two parts of the reward are taken to follow one index


def _slopes(model: Posterior, features: list[int]) -> Array:
    """``[parents, features]``: how each context-free part of the model varies with each feature, as z-scores."""
    points, variables = model.seen.points, model.seen.points.vocabulary.variables
    parts = [
        Term(tuple(f for f in term.factors if 0 not in variables[f.variable].axes))
        for term in model.terms
    ]
    moving = [
        part for part, term in zip(parts, model.terms, strict=True) if part.factors != term.factors
    ]
    parents = points.columns(list(dict.fromkeys(moving))[:MOST_PARENTS])
    values = np.transpose([points.values(index) for index in features])
    crossed = (parents[:, :, None] * (values - values.mean(axis=0))[:, None, :]).reshape(
        len(values), -1
    )
    design = (
        np.hstack([crossed, points.columns(list(dict.fromkeys(parts)))])
        * np.sqrt(model.weights)[:, None]
    )
    covariance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    slopes = covariance @ (design.T @ (np.sqrt(model.weights) * model.seen.means))
    errors = np.sqrt(covariance.diagonal())[: crossed.shape[1]].reshape(-1, len(features))
    return slopes[: errors.size].reshape(errors.shape) / errors.mean(axis=1, keepdims=True)


def find_indices(model: Posterior) -> list[Index]:
    """There are none where the context has under three features, or where the rewards follow them one at a time."""
    variables = model.seen.points.vocabulary.variables
    features = [index for index, variable in enumerate(variables) if variable.axes == {0}]
    if len(features) < 3:
        return []
    slopes = _slopes(model, features)
    found: list[Index] = []
    while len(slopes) and len(found) < MOST_INDICES:
        sizes = np.linalg.norm(slopes, axis=1)
        cosines = slopes @ slopes[sizes.argmax()] / (sizes * sizes.max() + 1e-300)
        alike = np.abs(cosines) > ALIKE
        if sizes.max() ** 2 < 3 * len(features):
            break
        pooled = np.linalg.svd(slopes[alike], full_matrices=False)
        weights = pooled.Vh[0] * (np.abs(pooled.Vh[0]) * pooled.S[0] > 2.5)
        if np.count_nonzero(weights) > 1:
            found.append(
                Index([variables[index] for index in features], weights, model.seen.points.codes)
            )
        slopes = slopes[~alike]
    return found
