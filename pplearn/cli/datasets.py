"""``pplearn datasets``."""

from argparse import ArgumentParser, Namespace

import ppenvs
from ppenvs.catalog.base import Entry
from ppenvs.catalog.entries import ENTRIES, SUITES, select
from pplearn.cli.output import Output, listing, table

SHOWN_DIGITS = 12
"""Of a hash in the table: enough to tell the datasets apart by eye."""


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "id", nargs="?", default="*", help="an id to describe, or a quoted pattern of ids to list"
    )
    parser.add_argument("--suite", choices=SUITES, help="the suite to list (default: standard)")
    parser.add_argument(
        "--build", action="store_true", help="build or check them in the cache, and show where"
    )


def run(args: Namespace) -> Output:
    """Describe one dataset of the catalogue, or list those that match a pattern."""
    entries = select(args.id, args.suite)
    if args.id in ENTRIES:
        from pplearn.report.cards import card  # the solvers are slow to import

        entry = ENTRIES[args.id]
        facts = card(entry) | _location(entry, args.build)
        return Output(facts, listing(facts))

    rows = [_row(entry) | _location(entry, args.build) for entry in entries]
    shown = [row | {"hash": str(row["hash"])[:SHOWN_DIGITS]} for row in rows]
    text = table(shown)
    if args.id == "*" and args.suite is None:
        text += f"\n\n'pplearn datasets --suite hard' lists {len(SUITES['hard'])} harder ones."
    return Output(rows, text)


def _row(entry: Entry) -> dict[str, object]:
    return {"id": entry.id, **entry.labels, "rows": entry.rows, "hash": entry.hash}


def _location(entry: Entry, build: bool) -> dict[str, str]:
    return {"path": str(ppenvs.load_dataset(entry.id).path)} if build else {}
