"""Whether a log's policy should be a function of the context's features, or else a table."""

from math import prod

from ppenvs.core.grids import ProductGrid
from pplearn.guarantees.review import Review
from pplearn.limits import MOST_EQUILIBRIUM_ENTRIES, MOST_PROFIT_CELLS
from pplearn.models.behavior import FEW_CONTEXTS
from pplearn.task import Task

MOST_LISTED_CELLS = 2**25  # of a zero-sum game, beyond which solving every context takes a minute
MOST_NAMES = 1000  # values of one number that may be mere names, such as regions' codes
FEWEST_VECTORS = 12  # that can show both a trend and that they do not repeat
MOSTLY_UNSEEN = 1 / 3  # the chance of a new context that makes even a small table of little use
MOST_VECTORS = 4096  # that are solved one by one, in the time that a network takes


def _has_vectors(task: Task) -> bool:
    grid = task.spec.contexts
    return isinstance(grid, ProductGrid) or grid.values.ndim > 1


def _is_short_sample(task: Task) -> bool:
    """Whether an import has few vectors only for want of rows, and many are yet to come."""
    review = Review.of(task)
    if not review.imports or not _has_vectors(task) or len(task.spec.contexts) < FEWEST_VECTORS:
        return False
    return review.unseen_share > MOSTLY_UNSEEN


def _has_features(task: Task) -> bool:
    """Whether there are many contexts, and they are more than names."""
    grid = task.spec.contexts
    if len(grid) <= FEW_CONTEXTS:
        return _is_short_sample(task)
    return grid.numeric or _has_vectors(task)


def _outgrows_tables(task: Task) -> bool:
    """Whether the vectors are very many, or are often ones that the log's grid lacks."""
    if len(task.spec.contexts) > MOST_VECTORS:
        return True
    return not isinstance(task.spec.contexts, ProductGrid) and Review.of(task).meets_new_contexts


def for_counting(task: Task) -> bool:
    """Whether the contexts of a ``task`` repeat too seldom for counts in each to make a policy."""
    return _has_features(task) and _has_vectors(task) and _outgrows_tables(task)


def for_worst_case(task: Task) -> bool:
    """Whether the minimax policy of a zero-sum ``task`` needs features.

    A table is better wherever it can be had, since its model of the rewards already shares rows
    between contexts.
    """
    return for_counting(task) or (_has_features(task) and task.spec.cells > MOST_LISTED_CELLS)


def for_profit(task: Task) -> bool:
    """Whether the policy for a seat's own reward in ``task`` needs features."""
    if not _has_features(task):
        return False
    shape = task.spec.policy_shape(task.player)
    entries, actions = prod(shape), shape[-1]
    too_large = entries > MOST_EQUILIBRIUM_ENTRIES or entries * actions > MOST_PROFIT_CELLS
    if not _has_vectors(task):
        return too_large and len(task.spec.contexts) > MOST_NAMES
    return too_large or _outgrows_tables(task)
