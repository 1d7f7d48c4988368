"""Sweeps the built-in learners over the catalogue, and rewrites the tables in docs/benchmark.md.

Usage: ``python benchmarks/baselines.py [FOLDER]``. A second run resumes from FOLDER.
"""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

import pplearn
from ppenvs.catalog.entries import ENTRIES, TIERS
from pplearn.report import statistics
from pplearn.report.sweep import leaderboard_rows
from pplearn.report.text import markdown_table
from pplearn.sweeps.running import LEARNERS, SIZES

DOC = Path(__file__).parents[1] / "docs" / "benchmark.md"
SEEDS = 3  # the fewest that give a usable interval, as each costs a pass over the catalogue
SHOWN_SIZE = 10_000  # the middle one of SIZES
GENERAL_SUM_LEARNERS = ("auto", "cloning")


def shown(score: float, best: float) -> str | None:
    """A score as text, in bold if it is the best."""
    if pd.isna(score):
        return None
    return f"**{score:.3f}**" if score == best else f"{score:.3f}"


def means(results: pd.DataFrame, by: str, order: Sequence[object]) -> str:
    """A table of each learner's mean normalised score, for each value of the column ``by``."""
    table = statistics.comparable(results).pivot_table("normalized", by, "learner").round(3)
    table = table.reindex(index=order, columns=LEARNERS)
    rows = []
    for name, scores in table.iterrows():
        row: dict[str, object] = {by: f"{name:,}" if by == "size" else name}
        for learner, score in scores.items():
            row[learner] = shown(score, scores.min())
        rows.append(row)
    return markdown_table(rows)


def sweep(datasets: Sequence[str], learners: Sequence[str], folder: Path) -> pd.DataFrame:
    """The results of these learners on these datasets."""
    return pplearn.benchmark(datasets, learners, SIZES, SEEDS, folder, progress=True).results


def rewrite_doc(tables: Mapping[str, str]) -> None:
    """Put each table between the comment with its name and the next ``<!-- end -->``."""
    text = DOC.read_text("utf-8")
    for name, table in tables.items():
        text = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>\n{table}\n\g<2>", text)
    DOC.write_text(text, "utf-8")


def main() -> None:
    """Run or resume both sweeps, and print the summary tables."""
    folder = Path(sys.argv[1] if sys.argv[1:] else "pplearn-baselines")
    zero_sum_ids = [name for name, entry in ENTRIES.items() if entry.recipe.build().zero_sum]
    other_ids = [name for name in ENTRIES if name not in zero_sum_ids]
    zero_sum = sweep(zero_sum_ids, LEARNERS, folder / "zero-sum")
    general_sum = sweep(other_ids, GENERAL_SUM_LEARNERS, folder / "general")

    results = pd.concat([zero_sum, general_sum], ignore_index=True)
    with_tiers = zero_sum.assign(tier=[ENTRIES[name].tier for name in zero_sum.dataset])
    at_shown_size = results[results["size"] == SHOWN_SIZE]
    tables = {
        "leaderboard": markdown_table(leaderboard_rows(statistics.leaderboard(results))),
        "sizes": means(zero_sum, "size", list(SIZES)),
        "tiers": means(with_tiers, "tier", list(TIERS)),
        "datasets": means(at_shown_size, "dataset", list(ENTRIES)),
    }
    rewrite_doc(tables)
    print(tables["leaderboard"], tables["sizes"], tables["tiers"], sep="\n")


if __name__ == "__main__":
    main()
