"""Sweeps the baselines over a suite, prints their tables, and rewrites them in the manual.

A second run resumes. d3rlpy's learners take part if ``$D3RLPY_PYTHON`` is set, and without them
the page's table of the hard suite is left as it is.
"""

import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

import ppenvs
import pplearn
from ppenvs.catalog.entries import ENTRIES
from ppenvs.catalog.standard import STANDARD_ENTRIES, TIERS
from pplearn.report import statistics
from pplearn.report.sweep import difficulty_rows, leaderboard_rows
from pplearn.report.text import markdown_table
from pplearn.sweeps.running import SIZES

ROOT = Path(__file__).parents[1]
DOC = ROOT / "docs" / "results" / "baselines.md"

ANY_GAME = ("auto", "greedy", "commonest", "cloning")
MINIMAX = ("count_pessimism", "plug_in")
LEARNERS = ANY_GAME + MINIMAX
D3RLPY = {"d3rlpy CQL": "d3rlpy_baselines:cql", "d3rlpy BC": "d3rlpy_baselines:bc"}

HARD_SIZES = (1000, 100_000)
HARD_SEEDS = 1  # each takes some minutes, and a mean is already over many games
STANDARD_SEEDS = 2  # the fewest that give an interval, as each costs a pass over the suite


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


def rewrite_doc(tables: Mapping[str, str]) -> None:
    """Put each table between the comment with its name and the next ``<!-- end -->``."""
    text = DOC.read_text("utf-8")
    for name, table in tables.items():
        text = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>\n{table}\n\g<2>", text)
    DOC.write_text(text, "utf-8")


def sweep(
    ids: Sequence[str], others: Mapping[str, str], sizes: Sequence[int], seeds: int, folder: Path
) -> pd.DataFrame:
    """The results of ``LEARNERS`` and ``others``, each on those of the ids that it can take."""
    zero_sum = [name for name in ids if ENTRIES[name].build().zero_sum]
    groups = {
        "any-game": (ids, {name: name for name in ANY_GAME} | dict(others)),
        "minimax": (zero_sum, MINIMAX),
    }
    results = []
    for name, (datasets, learners) in groups.items():
        done = pplearn.benchmark(datasets, learners, sizes, seeds, folder / name, scores_only=True)
        results.append(done.results)
    return pd.concat(results, ignore_index=True)


def hard_tables(split: str, seeds: int, with_d3rlpy: bool, folder: Path) -> dict[str, str]:
    """A table by difficulty for each size."""
    sys.path.append(str(ROOT / "examples" / "integrations"))
    ids = ppenvs.dataset_ids(f"hard/*-{split}-*")
    results = sweep(ids, D3RLPY if with_d3rlpy else {}, HARD_SIZES, seeds, folder)

    # A game that a learner cannot take is a cell with no score.
    names = [*LEARNERS, *(D3RLPY if with_d3rlpy else ())]
    samples = results[[*statistics.SAMPLE, "metric"]].drop_duplicates()
    cells = pd.DataFrame({"learner": names}).merge(samples, how="cross")
    by_difficulty = statistics.by_difficulty(cells.merge(results, how="left"))

    tables = {}
    for size, own in by_difficulty.groupby("size"):
        rows = pd.DataFrame(difficulty_rows(own), dtype=object).drop(columns=["split", "size"])
        tables[f"hard, {size:,} episodes"] = markdown_table(rows.to_dict("records"))
    return tables


def standard_tables(seeds: int, folder: Path) -> dict[str, str]:
    """The leaderboard, and the zero-sum datasets' means by size and by tier."""
    results = sweep(ppenvs.dataset_ids(), {}, SIZES, seeds, folder)
    tiers = {entry.id: entry.tier for entry in STANDARD_ENTRIES}
    zero_sum = results[results.metric == "exploitability"]
    return {
        "leaderboard": markdown_table(leaderboard_rows(statistics.leaderboard(results))),
        "sizes": means(zero_sum, "size", list(SIZES)),
        "tiers": means(zero_sum.assign(tier=zero_sum.dataset.map(tiers)), "tier", list(TIERS)),
    }


def main() -> None:
    """Run or resume a sweep, and print its tables."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="pplearn-baselines")
    parser.add_argument("--on", choices=["test", "tune", "standard"], default="test")
    parser.add_argument("--seeds", type=int, help="with this, the page is left as it is")
    args = parser.parse_args()

    folder = args.folder / args.on
    if args.on == "standard":
        tables = standard_tables(args.seeds or STANDARD_SEEDS, folder)
        as_documented = True
    else:
        with_d3rlpy = bool(os.environ.get("D3RLPY_PYTHON"))
        tables = hard_tables(args.on, args.seeds or HARD_SEEDS, with_d3rlpy, folder)
        as_documented = with_d3rlpy and args.on == "test"
    for name, table in tables.items():
        print(f"{name}\n\n{table}")
    if as_documented and args.seeds is None:
        rewrite_doc(tables)


if __name__ == "__main__":
    main()
