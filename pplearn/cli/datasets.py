"""``pplearn datasets``."""

from argparse import ArgumentParser, Namespace

import ppenvs
from ppenvs.catalog.entries import ENTRIES, ROWS, select
from pplearn.cli.output import Output, listing, table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "id", nargs="?", default="*", help="an id to describe, or a quoted pattern of ids to list"
    )
    parser.add_argument(
        "--build", action="store_true", help="build or check them in the cache, and show where"
    )


def run(args: Namespace) -> Output:
    entries = select(args.id)
    paths = [
        {"path": str(ppenvs.load_dataset(entry.id).path)} if args.build else {} for entry in entries
    ]
    if args.id in ENTRIES:
        from pplearn.report.cards import card  # the solvers are slow to import

        facts = card(entries[0]) | paths[0]
        return Output(facts, listing(facts))
    rows = [
        {
            "id": entry.id,
            "game": entry.recipe.game,
            "tier": entry.tier,
            "rows": ROWS,
            "hash": entry.hash,
        }
        | path
        for entry, path in zip(entries, paths, strict=True)
    ]
    return Output(rows, table([row | {"hash": str(row["hash"])[:12]} for row in rows]))
