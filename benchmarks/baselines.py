"""Sweeps the built-in learners over the whole catalogue, and rewrites the tables in ``docs/benchmark.md``.

Usage: ``python benchmarks/baselines.py [FOLDER]``. The sweeps go to FOLDER, from which a second run resumes.
"""

import re
import sys
from pathlib import Path

import pandas as pd

import pplearn
from ppenvs.catalog.entries import ENTRIES, TIERS
from pplearn.report.sweep import leaderboard_rows
from pplearn.report.text import markdown_table
from pplearn.sweeps import statistics
from pplearn.sweeps.running import LEARNERS, SIZES

DOC = Path(__file__).parents[1] / "docs" / "benchmark.md"
SEEDS = 3
SHOWN_SIZE = 10_000


def means(results: pd.DataFrame, by: str, order: list[object]) -> str:
    """Each learner's mean normalised score, with the best of each row in bold."""
    table = statistics.comparable(results).pivot_table("normalized", by, "learner").round(3)
    table = table.reindex(index=order, columns=LEARNERS)

    def shown(score: float, best: float) -> str | None:
        return None if pd.isna(score) else f"**{score:.3f}**" if score == best else f"{score:.3f}"

    rows = [
        {by: f"{name:,}" if by == "size" else name}
        | {k: shown(score, row.min()) for k, score in row.items()}
        for name, row in table.iterrows()
    ]
    return markdown_table(rows)


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else "pplearn-baselines")
    minimax = [name for name, entry in ENTRIES.items() if entry.recipe.build().zero_sum]
    others = [name for name in ENTRIES if name not in minimax]
    zero_sum = pplearn.benchmark(
        minimax, LEARNERS, SIZES, SEEDS, folder / "zero-sum", progress=True
    ).results
    general = pplearn.benchmark(
        others, ["auto", "cloning"], SIZES, SEEDS, folder / "general", progress=True
    ).results
    results = pd.concat([zero_sum, general], ignore_index=True)
    board = leaderboard_rows(statistics.leaderboard(results))
    tiers = zero_sum.assign(tier=[ENTRIES[name].tier for name in zero_sum.dataset])
    tables = {
        "leaderboard": markdown_table(
            [{k.replace("_", " "): v for k, v in row.items()} for row in board]
        ),
        "sizes": means(zero_sum, "size", list(SIZES)),
        "tiers": means(tiers, "tier", list(TIERS)),
        "datasets": means(results[results["size"] == SHOWN_SIZE], "dataset", list(ENTRIES)),
    }
    text = DOC.read_text("utf-8")
    for name, table in tables.items():
        text = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>\n{table}\n\g<2>", text)
    DOC.write_text(text, "utf-8")
    print(tables["leaderboard"], tables["sizes"], tables["tiers"], sep="\n")


if __name__ == "__main__":
    main()
