"""Times pplearn against its peers, and prints the table of docs/speed.md.

    python benchmarks/speed.py [--seed N] [--cpu] [--only WORD ...]

Each side's time is the best of a few runs in this process, after a first run that pays for imports.
Every pair of answers is checked. The seed draws the random tables, the logs and the "drawn"
auctions, so a new seed gives games that nothing was tuned on. It needs highspy, LiteEFG and
open-spiel, and Linux for memory.
"""

import argparse
import sys
from itertools import chain, tee

import speed_data
import speed_solvers
import speed_trees
from markdown import print_table
from speed_rows import Clock

SECTIONS = {
    "exact": speed_solvers.exact,
    "contexts": speed_solvers.contexts,
    "peers": speed_solvers.peers,
    "loop": speed_solvers.loop,
    "poker": speed_trees.poker,
    "tree_programs": speed_trees.tree_programs,
    "large_tree": speed_trees.large_tree,
    "memory": speed_data.memory,
    "episodes": speed_data.episodes,
    "logs": speed_data.logs,
    "startup": speed_data.startup,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument(
        "--cpu", action="store_true", help="use CPU time (set OPENBLAS_NUM_THREADS=1 with it)"
    )
    args = parser.parse_args()
    Clock.cpu = args.cpu
    rows = chain.from_iterable(SECTIONS[name](args.seed) for name in args.only)
    shown, checked = tee(rows)
    print_table(row.cells() for row in shown)
    return 0 if all(row.met for row in checked) else 1


if __name__ == "__main__":
    sys.exit(main())
