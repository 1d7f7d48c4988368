"""``pplearn inspect``."""

from argparse import ArgumentParser, Namespace

from ppenvs.data.dataset import Dataset
from ppenvs.data.field_dataset import seat_dataset
from ppenvs.data.format import CONTINUOUS
from ppenvs.mechanisms.registry import MissingMechanismError
from pplearn.cli.field import inspect_field
from pplearn.cli.opening import add_dataset, counted_dataset
from pplearn.cli.output import Output, lines_of, listing
from pplearn.cli.targets import check_targets
from pplearn.guarantees.gaps import can_list
from pplearn.offline.advice import obstacle_in_log
from pplearn.offline.fitting import Result, fit
from pplearn.report.next_behavior import behavior_blocks, behavior_facts, gap_blocks, gaps_of
from pplearn.report.summary import describe_dataset
from pplearn.report.text import Row
from pplearn.task import NoAdviceError, Task

MOST_GENERAL_CELLS = 2**20  # of a general-sum log that is fitted unasked, in a few seconds


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on ``parser``."""
    add_dataset(parser)
    parser.add_argument(
        "--player", type=int, default=0, help="whose policy to check (default: %(default)s)"
    )
    parser.add_argument("--out", metavar="FILE", help="save the behaviour to log next here")


def _without_advice(output: Output, reason: str, out: str | None) -> Output:
    """``output``, and why no behaviour is advised. That is an error if a file was asked for."""
    if out:
        raise NoAdviceError(f"there is no behaviour to write to {out}. {reason}")
    assert isinstance(output.facts, dict)
    facts = output.facts | {"next_behavior": None, "no_next_behavior": reason}
    return Output(facts, f"{output.text}\n\nWhat to log next. {reason}")


def _with_advice(output: Output, result: Result, out: str | None) -> Output:
    """``output``, and what to log next."""
    try:
        behavior = result.next_behavior
    except NoAdviceError as error:
        return _without_advice(output, str(error), out)
    purpose, *rows = lines_of(behavior_blocks(result))
    lines = [output.text, "", f"What to log next. {purpose}", *rows]
    if out:
        behavior.save(out)
        lines.append(f"Wrote that behaviour to {out}")
    else:
        lines.append("--out FILE writes that behaviour.")
    lines.append("pplearn generate takes the file with --behavior FILE --append.")
    assert isinstance(output.facts, dict)
    advice = behavior_facts(behavior) | {"file": out}
    return Output(output.facts | {"next_behavior": advice}, "\n".join(lines))


def _is_quick_to_fit(data: Dataset, facts: Row) -> bool:
    if data.spec.stages:
        return isinstance(facts.get("leaves"), int)
    return can_list(data) if data.zero_sum else data.spec.cells <= MOST_GENERAL_CELLS


def run(args: Namespace) -> Output:
    """Describe the dataset that ``args`` name, and say what to log next."""
    check_targets(behavior=args.out)
    data = counted_dataset(args)
    if data.header.kind == CONTINUOUS:
        data = seat_dataset(data, data.spec.seat(args.player))
    facts = {} if data.field is not None else describe_dataset(data)
    described = inspect_field(data) if data.field is not None else Output(facts, listing(facts))
    try:
        reason = obstacle_in_log(Task(data, player=0, delta=0.05, seed=0))
    except MissingMechanismError as error:
        reason = f"That depends on the rules, and {error}."
    if reason:
        return _without_advice(described, reason, args.out)
    if not args.out and not _is_quick_to_fit(data, facts):
        return described
    try:
        result = fit(data, player=args.player)
    except NoAdviceError as error:
        if args.out:
            raise
        text = f"{described.text}\n\nNo policy can be checked: {error}."
        return Output(facts | {"refusal": str(error)}, text)
    parts = [described.text, f"For player {args.player}'s default policy. {result.certificate}"]
    gaps = gaps_of(result)
    if gaps:
        parts.append("\n".join(lines_of(gap_blocks(result, gaps))))
    checked = facts | {"certificate": result.certificate, "gaps": gaps}
    return _with_advice(Output(checked, "\n\n".join(parts)), result, args.out)
