"""Rows of a clustered log that may be treated as independent."""

from math import sqrt

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import code_columns, reward_columns
from pplearn.guarantees.checks.tree_order import episode_rows
from pplearn.guarantees.columns import codes, groups, ranks, residuals

MOST_INFLATION = 0.1  # of a mean's variance, which makes a 95% interval a 94% one
SMALL_CLUSTER = 0.1  # the quantile of sizes that caps a cluster's rows, so that all weigh alike


def from_each_cluster(data: Dataset, most: int, seed: int) -> Dataset:
    """Draw rows from every cluster.

    Args:
        data: A clustered log.
        most: The most rows to keep of one cluster.
        seed: The seed of the draw.

    Returns:
        The rows, in the log's order.
    """
    clusters = data.clusters()
    sizes = np.bincount(clusters)
    order = np.lexsort((np.random.default_rng(seed).random(len(data)), clusters))
    turns = np.arange(len(data)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return data.take(np.sort(order[turns < most]))


def _correlation(values: Array, clusters: Array) -> float:
    """A high estimate of the correlation between two rows of a cluster, by analysis of variance."""
    count = int(clusters.max()) + 1
    if np.ptp(values) == 0:
        return 0.0
    if count in (1, len(values)):
        return 1.0
    inside = np.square(residuals(values, clusters)).sum()
    within = inside / (len(values) - count)
    between = (values.var() * len(values) - inside) / (count - 1)
    between *= 1 + sqrt(2 / (count - 1))  # one standard error up
    size = len(values) / count
    return float((between - within) / (between + (size - 1) * within))


def nearly_independent_rows(data: Dataset) -> int:
    """How many rows of each cluster of ``data`` a model may take for independent ones."""
    rows, clusters = episode_rows(data), groups(data.clusters())
    names = code_columns(data.spec) + reward_columns(data.spec)
    correlation = max(_correlation(ranks(codes(rows, name)), clusters) for name in names)
    most = float(np.quantile(np.bincount(clusters), SMALL_CLUSTER))
    # k rows of a cluster inflate a mean's variance by (k - 1) times their correlation.
    if correlation > 0:
        most = min(most, 1 + MOST_INFLATION / correlation)
    return int(most)
