"""Learning curves and the leaderboard, from a sweep's results."""

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy
from scipy.special import stdtrit

from ppenvs.catalog.hard import FAMILIES, HARD_ENTRIES

FLOOR = 1e-4  # of uniform play's score: anything lower counts as solved, so that logarithms exist
QUANTILE = 0.975  # the upper end of a two-sided 95% interval
SAMPLE = ["dataset", "size", "seed"]
"""The columns that fix the rows which a learner gets."""
LEADERBOARD_COLUMNS = (
    "metric",
    "learner",
    "mean",
    "low",
    "high",
    "geometric_mean",
    "share_best",
    "seconds",
    "failures",
    "sampled",
)
ALL_FAMILIES = "all"


def interval(groups: SeriesGroupBy) -> tuple[float, float, float]:
    """The mean of the groups' means, and its 95% interval by Welch's t.

    Args:
        groups: Scores, in a group for the seeds of each dataset and size.

    Returns:
        The mean and the interval's two ends, which are NaN if a group has only one seed.
    """
    mean = float(groups.mean().mean())
    counts = groups.count().to_numpy()
    contributions = groups.var().to_numpy() / counts / len(counts) ** 2
    variance = contributions.sum()
    if np.isnan(variance):
        return mean, np.nan, np.nan
    if variance == 0:
        return mean, mean, mean
    shares = contributions / variance
    degrees_of_freedom = 1 / (shares**2 / (counts - 1)).sum()
    half_width = float(stdtrit(degrees_of_freedom, QUANTILE) * np.sqrt(variance))
    return mean, max(mean - half_width, 0.0), mean + half_width


def curves(results: pd.DataFrame) -> pd.DataFrame:
    """The mean score over seeds, with its 95% interval.

    Args:
        results: A sweep's row for each cell.

    Returns:
        A row for each dataset, learner and size, with ``seeds``, ``mean``, ``low`` and ``high``.
    """
    scored = results[results.status == "ok"]
    groups = scored.groupby(["dataset", "metric", "learner", "size"], sort=False).score
    table = groups.agg(seeds="count", mean="mean", error="sem").reset_index()
    half_width = stdtrit(table.seeds - 1, QUANTILE) * table.pop("error")
    low = table["mean"] - half_width
    return table.assign(low=low.clip(lower=0), high=table["mean"] + half_width)


def comparable(results: pd.DataFrame) -> pd.DataFrame:
    """The cells on which learners are ranked, with ``normalized`` filled in where one failed.

    A failure counts as uniform play or as the worst score of another learner, whichever is worse,
    so failing never pays.

    Args:
        results: A sweep's row for each cell.

    Returns:
        Those rows, but for samples that nobody scored and learners that scored none in a metric.
    """
    worst = results.groupby(SAMPLE).normalized.transform("max")
    scores_of_learner = results.groupby(["metric", "learner"]).normalized.transform("count")
    filled = results.assign(normalized=results.normalized.fillna(worst.clip(lower=1)))
    return filled[(scores_of_learner > 0) & worst.notna()]


def is_sampled(results: pd.DataFrame) -> pd.Series:
    """For each cell, whether it has a score that is an average of samples and so not exact."""
    if "exact" not in results:
        return pd.Series(False, results.index)
    return ~results.exact.astype("boolean").fillna(True).astype(bool)


def leaderboard(results: pd.DataFrame) -> pd.DataFrame:
    """Learners by their mean normalised score, where 0 is an equilibrium and 1 is uniform play.

    Args:
        results: A sweep's row for each cell.

    Returns:
        A row for each metric and learner, best first, with ``LEADERBOARD_COLUMNS``.
    """
    cells = comparable(results)
    cells = cells.assign(floored=cells.normalized.clip(lower=FLOOR))
    lowest = cells.groupby(SAMPLE).floored.transform("min")
    cells = cells.assign(best=cells.floored <= lowest)

    rows = []
    for (metric, learner), own in cells.groupby(["metric", "learner"]):
        mean, low, high = interval(own.groupby(["dataset", "size"]).normalized)
        scored = own.status == "ok"
        row = {
            "metric": metric,
            "learner": learner,
            "mean": mean,
            "low": low,
            "high": high,
            "geometric_mean": np.exp(np.log(own.floored).mean()),
            "share_best": own.best.mean(),
            "seconds": own.seconds[scored].mean(),
            "failures": (~scored).sum(),
            "sampled": is_sampled(own).sum(),
        }
        rows.append(row)
    board = pd.DataFrame(rows, columns=LEADERBOARD_COLUMNS)
    return board.sort_values(["metric", "mean"], ignore_index=True)


def by_difficulty(results: pd.DataFrame) -> pd.DataFrame:
    """The mean normalised score in each family of the hard suite, and over ``all`` of them.

    A cell with no score counts as in ``comparable``. Under a metric in which a learner has none at
    all, as a minimax learner has none in general-sum games, its cells count as uniform play.

    Args:
        results: A sweep's row for each cell. Datasets outside the hard suite are left out.

    Returns:
        A row for each ``split``, ``size``, ``difficulty`` and ``learner``, with the ``mean`` and
        how many ``cells`` were ``scored``.
    """
    places = [(entry.id, entry.split, entry.family) for entry in HARD_ENTRIES]
    hard = pd.DataFrame(places, columns=["dataset", "split", "difficulty"])
    filled = comparable(results).normalized.reindex(results.index, fill_value=1.0)
    cells = results.assign(filled=filled).merge(hard)
    cells = pd.concat([cells, cells.assign(difficulty=ALL_FAMILIES)])

    groups = cells.groupby(["split", "size", "difficulty", "learner"], sort=False, as_index=False)
    table = groups.agg(
        mean=("filled", "mean"), cells=("filled", "size"), scored=("normalized", "count")
    )
    table["place"] = table.difficulty.map([*FAMILIES, ALL_FAMILIES].index)
    ordered = table.sort_values(["split", "size", "place"], ignore_index=True)
    return ordered.drop(columns="place")
