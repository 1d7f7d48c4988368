"""Learning curves and the leaderboard, from a sweep's results."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

FLOOR = 1e-4  # of uniform play's score: anything lower counts as solved, so that logarithms exist
CELL = ["dataset", "size", "seed"]


def interval(groups: Any) -> tuple[float, float, float]:
    """The mean of the groups' means, and its 95% interval from the spread within groups (Welch's t).

    A group is the seeds of one dataset and size. The interval is NaN if a group has only one.
    """
    means, variances, counts = (
        groups.agg(statistic).to_numpy() for statistic in ("mean", "var", "count")
    )
    mean, parts = float(means.mean()), variances / counts / len(means) ** 2
    if not parts.sum() > 0:
        return mean, mean + parts.sum(), mean + parts.sum()
    freedom = 1 / ((parts / parts.sum()) ** 2 / (counts - 1)).sum()
    half = float(stdtrit(freedom, 0.975) * np.sqrt(parts.sum()))
    return mean, max(mean - half, 0.0), mean + half


def curves(results: pd.DataFrame) -> pd.DataFrame:
    """The mean score over seeds, with its 95% interval, for each dataset, learner and size."""
    groups = (
        results[results.status == "ok"]
        .groupby(["dataset", "metric", "learner", "size"], sort=False)
        .score
    )
    table = groups.agg(seeds="count", mean="mean", error="sem").reset_index()
    half = stdtrit(table.seeds - 1, 0.975) * table.pop("error")
    return table.assign(low=(table["mean"] - half).clip(lower=0), high=table["mean"] + half)


def comparable(results: pd.DataFrame) -> pd.DataFrame:
    """The cells on which learners are ranked, with ``normalized`` filled in where one failed.

    A failure counts as uniform play or as the worst score of another learner, whichever is worse, so failing
    never pays. Left out are cells that nobody scored and learners that scored none under a metric.
    """
    worst = results.groupby(CELL).normalized.transform("max")
    took_part = results.groupby(["metric", "learner"]).normalized.transform("count") > 0
    return results.assign(normalized=results.normalized.fillna(worst.clip(lower=1)))[
        took_part & worst.notna()
    ]


def leaderboard(results: pd.DataFrame) -> pd.DataFrame:
    """Learners by their mean normalised score, where 0 is an equilibrium and 1 is uniform play."""
    cells = comparable(results)
    floored = cells.normalized.clip(lower=FLOOR)
    cells = cells.assign(
        floored=floored, best=floored <= floored.groupby([cells[c] for c in CELL]).transform("min")
    )
    rows = [
        (
            metric,
            learner,
            *interval(own.groupby(["dataset", "size"]).normalized),
            np.exp(np.log(own.floored).mean()),
            own.best.mean(),
            own.seconds[own.status == "ok"].mean(),
            (own.status != "ok").sum(),
        )
        for (metric, learner), own in cells.groupby(["metric", "learner"])
    ]
    names = [
        "metric",
        "learner",
        "mean",
        "low",
        "high",
        "geometric_mean",
        "share_best",
        "seconds",
        "failures",
    ]
    return pd.DataFrame(rows, columns=names).sort_values(["metric", "mean"], ignore_index=True)
