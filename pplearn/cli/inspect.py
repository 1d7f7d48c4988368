"""``pplearn inspect``."""

from argparse import ArgumentParser, Namespace

from ppenvs.data.field_dataset import seat_dataset
from ppenvs.data.format import CONTINUOUS
from pplearn.cli.field import inspect_field
from pplearn.cli.output import Output, listing, table
from pplearn.cli.scheduler import add_scheduler, counted_dataset
from pplearn.guarantees.gaps import can_list
from pplearn.offline.fitting import NoAdviceError, fit
from pplearn.report.gaps import gap_sections, gaps_of
from pplearn.report.summary import describe_dataset


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on ``parser``."""
    parser.add_argument("dataset", help="a dataset's folder or id")
    parser.add_argument(
        "--player", type=int, default=0, help="whose policy to check (default: %(default)s)"
    )
    add_scheduler(parser)


def run(args: Namespace) -> Output:
    """Describe the dataset that ``args`` name, and for a zero-sum one say what to log next."""
    data = counted_dataset(args)
    if data.header.kind == CONTINUOUS:
        data = seat_dataset(data, data.spec.seat(args.player))
    if data.field is not None:
        return inspect_field(data)
    facts = describe_dataset(data)
    parts = [listing(facts)]
    has_tree = isinstance(facts.get("leaves"), int)
    checkable = data.zero_sum and has_tree if data.spec.stages else can_list(data)
    if not checkable:
        return Output(facts, parts[0])
    try:
        result = fit(data, player=args.player)
    except NoAdviceError as error:
        parts.append(f"No policy can be checked: {error}.")
        return Output(facts | {"refusal": str(error)}, "\n\n".join(parts))
    parts.append(f"For player {args.player}'s default policy. {result.certificate}")
    gaps = gaps_of(result)
    for sentence, rows in gap_sections(gaps) if gaps else ():
        parts.append(f"{sentence}\n{table(rows)}" if rows else sentence)
    return Output(facts | {"certificate": result.certificate, "gaps": gaps}, "\n\n".join(parts))
