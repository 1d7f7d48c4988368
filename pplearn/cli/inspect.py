"""``pplearn inspect``."""

from argparse import ArgumentParser, Namespace

from pplearn.cli.output import Output, listing, table
from pplearn.cli.scheduler import add_scheduler, counted_dataset
from pplearn.guarantees.gaps import can_list, find_gaps
from pplearn.offline.fitting import fit
from pplearn.report.gaps import gap_sections
from pplearn.report.summary import describe_dataset


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", help="a dataset's folder or id")
    parser.add_argument(
        "--player", type=int, default=0, help="whose policy to check (default: %(default)s)"
    )
    add_scheduler(parser)


def run(args: Namespace) -> Output:
    data = counted_dataset(args)
    facts = describe_dataset(data)
    if not can_list(data):
        return Output(facts, listing(facts))
    result = fit(data, player=args.player)
    gaps = find_gaps(result.task, result.policy)
    parts = [listing(facts), f"For player {args.player}'s default policy. {result.certificate}"]
    parts += [
        f"{sentence}\n{table(rows)}" if rows else sentence for sentence, rows in gap_sections(gaps)
    ]
    return Output(facts | {"certificate": result.certificate, "gaps": gaps}, "\n\n".join(parts))
