"""What a sweep returns, and the two files that it writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from ppenvs.core.files import replacing
from ppenvs.policies import Policy
from pplearn.claims import Certificate
from pplearn.report import statistics
from pplearn.report.authorship import is_own_report, may_replace
from pplearn.report.sweep import sweep_page
from pplearn.sweeps import journal, saved
from pplearn.sweeps.cells import Cell

TABLE = "results.parquet"
REPORT = "report.html"
CELL_COLUMNS = ("dataset", "learner", "arguments", "size", "seed", "player", "objective", "metric")
OUTCOME_TYPES = {
    "status": "string",
    "score": "float64",
    "normalized": "float64",
    "exact": "boolean",
    "seconds": "float64",
    "value_at_least": "float64",
    "exploitability_at_most": "float64",
    "certified": "boolean",
    "saved": "string",
    "error": "string",
    "traceback": "string",
}


@dataclass(frozen=True, repr=False)
class Sweep:
    """The results of ``benchmark``.

    Attributes:
        results: One row for each cell, as in ``results.parquet``.
        folder: The folder that holds that file and ``report.html``.
        reused: How many cells an earlier run had finished.
    """

    results: pd.DataFrame
    folder: Path
    reused: int

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The learners by their mean normalised score under each metric, best first."""
        return statistics.leaderboard(self.results)

    @property
    def by_difficulty(self) -> pd.DataFrame:
        """The mean normalised score in each family of the hard suite, and over all of them."""
        return statistics.by_difficulty(self.results)

    @property
    def curves(self) -> pd.DataFrame:
        """The mean score and its 95% interval, for each dataset, learner and size."""
        return statistics.curves(self.results)

    def policies(self, row: int) -> dict[int, Policy]:
        """The policies that a cell scored.

        Args:
            row: The cell's label in ``results.index``.

        Returns:
            By seat: the scored one in a zero-sum game, and else all.

        Raises:
            ValueError: If they were not saved, or their files have changed.
        """
        return saved.read_policies(self._saved(row, saved.POLICY))

    def certificates(self, row: int) -> dict[int, Certificate]:
        """What a cell's sample proves about each of its policies.

        Args:
            row: The cell's label in ``results.index``.

        Returns:
            The certificates by seat.

        Raises:
            ValueError: If they were not saved, or their files have changed.
        """
        return saved.read_certificates(self._saved(row, saved.CERTIFICATE))

    def _saved(self, row: int, pattern: str) -> Path:
        """The folder of a cell that has files of this pattern."""
        place = self.results.saved[row]
        if pd.isna(place):
            raise ValueError(f"cell {row} saved nothing: it has no score, or scores_only was set")
        if not saved.is_whole(self.folder, place):
            raise ValueError(f"{self.folder / place} was changed or deleted; run the sweep again")
        if not any((self.folder / place).glob(pattern)):
            raise ValueError(f"cell {row} has no {pattern}: it was too large, too slow or failed")
        return self.folder / place

    def __repr__(self) -> str:
        return f"<Sweep of {len(self.results):,} cells in {self.folder}>"


def results_table(
    cells: Sequence[Cell], outcomes: Mapping[str, journal.CellOutcome]
) -> pd.DataFrame:
    """A row for each cell, from the outcomes by the cells' keys."""
    rows = []
    for cell in cells:
        spec = cell.dataset.spec
        outcome = outcomes[cell.key]
        row: dict[str, object] = {
            "dataset": cell.dataset.name,
            "learner": cell.learner.name,
            "arguments": cell.learner.arguments,
            "size": cell.size,
            "seed": cell.seed,
            "player": cell.player,
            "objective": spec.objective,
            "metric": "exploitability" if spec.zero_sum else "nash_conv",
        }
        rows.append(row | {name: outcome.get(name) for name in OUTCOME_TYPES})
    return pd.DataFrame(rows).astype(OUTCOME_TYPES)


def _is_own_table(path: Path) -> bool:
    """Whether a file has a sweep's columns, and none that a user added."""
    try:
        columns = set(pq.read_schema(path).names)
    except ValueError:
        return False
    return {"learner", "status", "traceback"} <= columns <= {*CELL_COLUMNS, *OUTCOME_TYPES}


def check_folder(folder: Path) -> None:
    """Refuse a folder in which saving would replace something other than a sweep's results.

    Raises:
        ValueError: If it would.
    """
    used_before = (folder / journal.NAME).exists()
    for path, is_own in ((folder / TABLE, _is_own_table), (folder / REPORT, is_own_report)):
        if path.exists() and not (used_before and may_replace(path, is_own)):
            raise ValueError(
                f"{path} is not a sweep's own, or has been edited, and would be replaced; "
                "move it or choose another folder"
            )


def save(folder: Path, results: pd.DataFrame, rows: Mapping[str, int]) -> None:
    """Write the table and the report. The earlier ones stay until both of these are ready.

    Args:
        folder: The sweep's folder.
        results: A row for each cell.
        rows: The length of each dataset, by its name.

    Raises:
        ValueError: If one of the files has become the user's since the sweep started.
    """
    page = sweep_page(results, rows)
    check_folder(folder)
    with replacing(folder / TABLE) as table:
        results.to_parquet(table, index=False)
        page.save(folder / REPORT)
