"""``pplearn fit``."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from shlex import quote

from pplearn.cli import options
from pplearn.cli.field import field_findings
from pplearn.cli.opening import add_dataset, counted_dataset
from pplearn.cli.output import PRINTED_ROWS, Output, lines_of
from pplearn.cli.targets import check_targets
from pplearn.offline.advice import obstacle
from pplearn.offline.fitting import Result, fit
from pplearn.offline.methods import method_names
from pplearn.report.names import Names
from pplearn.report.policies import require_table, write_policy_csv
from pplearn.report.recommendation import Recommendation
from pplearn.report.summary import advice

WEAK_BOUND = 0.05  # of the reward range: uniform play is often only twice as exploitable


def share(text: str) -> float:
    """The number in ``text``, which may be a percentage."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on ``parser``."""
    add = parser.add_argument
    add_dataset(parser)
    add("--method", default="auto", choices=method_names(), help="default: %(default)s")
    add("--player", type=int, default=0, help="the seat to learn for (default: %(default)s)")
    add("--delta", type=float, default=0.05, help="the certificate's risk (default: %(default)s)")
    add("--out", metavar="FILE", help="save the policy here")
    add("--csv", metavar="FILE", help="write the policy as a table here")
    add("--report", metavar="FILE", help="write an HTML report here")
    add(
        "--cost-rule",
        "--value-rule",
        type=share,
        nargs="+",
        metavar="SHARE",
        help="your cost or value as a share of a field log's size, or the least and greatest",
    )
    options.add_seed(parser)
    options.add_settings(parser, "--option", "an option of the method, such as iterations=500")


def _policy_lines(result: Result) -> list[str]:
    recommendation = Recommendation.of(result)
    rows = recommendation.rows(PRINTED_ROWS)
    others = recommendation.other_cases(len(rows), "--csv FILE writes them all")
    return ["", *lines_of([recommendation.lead(), rows, others])]


def _could_tighten(result: Result) -> bool:
    """Whether the certificate says little, and a better log would help."""
    gap = result.certificate.exploitability_at_most
    low, high = result.task.spec.reward_ranges[result.task.player]
    is_weak = result.certificate.trivial or (gap is not None and gap > WEAK_BOUND * (high - low))
    return is_weak and not obstacle(result.task, result.certifier)


def _findings(result: Result, sentences: list[str]) -> list[str]:
    """The claims. A user's own log also gets the policy, and what the figures assume."""
    certificate, imported = result.certificate, result.data.provenance.imports
    lines = _policy_lines(result) if imported else []
    lines += sentences
    if imported:
        lines += [""] if certificate.trivial else ["", certificate.assumptions]
    for claim in filter(None, [certificate, result.estimate]):
        # The word "value" may be the name of one of the user's columns.
        lines.append(str(replace(claim, measure=Names.of(result).unit) if imported else claim))
    if _could_tighten(result):
        lines.append("pplearn inspect says what to log next, for a tighter certificate.")
    return lines


def _write_files(result: Result, args: Namespace) -> list[str]:
    """Write the files that were asked for, and say so."""
    lines = ["To save the policy, add --out FILE."]
    if args.out:
        result.policy.save(args.out)
        lines = [f"Saved the policy as {args.out}"]
    if args.csv:
        write_policy_csv(result, args.csv)
        lines.append(f"Wrote the policy's table to {args.csv}")
    if args.report:
        from pplearn.report.log import log_page  # Matplotlib is slow to import

        log_page(result).save(args.report)
        lines.append(f"Wrote the report to {args.report}")
    return lines


def run(args: Namespace) -> Output:
    """Learn a policy as ``args`` say, and report what is claimed for it."""
    check_targets(policy=args.out, table=args.csv, report=args.report)
    data = counted_dataset(args)
    settings = options.settings(args.option)
    if args.cost_rule:
        settings["cost_rule"] = args.cost_rule
    if args.csv:
        require_table(data, args.player)
    result = fit(data, args.method, args.player, args.delta, args.seed, **settings)
    written = _write_files(result, args)
    facts: dict[str, object] = {
        "method": args.method,
        "player": args.player,
        "objective": data.objective,
        "episodes": len(result.task.data),
        "policy": args.out,
        "csv": args.csv,
        "report": args.report,
        "outside_support": result.details.get("outside_support"),
        "certificate": result.certificate,
        "estimate": result.estimate,
    }
    if data.field is not None:
        findings, lines = field_findings(result)
        if args.out:
            written.append(f"To bid on a sheet of contracts: pplearn bid {quote(args.out)} SHEET")
        return Output(facts | findings, "\n".join([*lines, *written]))
    sentences = advice(result)
    heading = (
        f"Learned player {args.player}'s policy with {args.method} from "
        f"{len(result.task.data):,} episodes: {data.spec.describe()}"
    )
    lines = [heading, *_findings(result, sentences), *written]
    return Output(facts | {"advice": sentences}, "\n".join(lines))
