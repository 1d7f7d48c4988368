"""``pplearn fit``."""

from argparse import ArgumentParser, Namespace

from pplearn.cli import options
from pplearn.cli.field import field_findings
from pplearn.cli.output import Output, table
from pplearn.cli.scheduler import add_scheduler, counted_dataset
from pplearn.cli.targets import check_targets
from pplearn.offline.fitting import Result, fit
from pplearn.offline.methods import method_names
from pplearn.report.histories import history_rows, write_history_csv
from pplearn.report.policies import policy_rows, write_policy_csv
from pplearn.report.summary import advice

PRINTED_ROWS = 24  # of the policy, which fill a terminal


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on ``parser``."""
    add = parser.add_argument
    add("dataset", help="a dataset's folder or id")
    add("--method", default="auto", choices=method_names(), help="default: %(default)s")
    add("--player", type=int, default=0, help="the seat to learn for (default: %(default)s)")
    add("--delta", type=float, default=0.05, help="the certificate's risk (default: %(default)s)")
    add("--out", metavar="FILE", help="save the policy here")
    add("--csv", metavar="FILE", help="write the policy as a table here")
    add("--report", metavar="FILE", help="write an HTML report here")
    add(
        "--cost-rule",
        "--value-rule",
        type=float,
        nargs="+",
        metavar="SHARE",
        help="your cost or value as a share of a field log's size, or the least and greatest",
    )
    options.add_seed(parser)
    add_scheduler(parser)
    options.add_settings(parser, "--option", "an option of the method, such as iterations=500")


def _policy_lines(result: Result) -> list[str]:
    if result.task.spec.stages:
        rows, observations = history_rows(result, PRINTED_ROWS)
    else:
        rows = policy_rows(result, PRINTED_ROWS)
        contexts, types, _ = result.policy.spec.policy_shape(result.task.player)
        observations = contexts * types
    lines = ["", table(rows)]
    if len(rows) < observations:
        lines.append(f"These are {len(rows)} of {observations:,} rows; --csv FILE writes them all.")
    return lines


def _findings(result: Result, sentences: list[str]) -> list[str]:
    """The claims. A user's own log also gets the policy, and what the figures assume."""
    certificate, imported = result.certificate, result.data.provenance.imports
    lines = _policy_lines(result) if imported else []
    lines += sentences
    if imported:
        lines += [""] if certificate.trivial else ["", certificate.assumptions]
    lines.append(str(certificate))
    if result.estimate:
        lines.append(str(result.estimate))
    return lines


def _write_files(result: Result, args: Namespace) -> list[str]:
    """Write the files that were asked for, and say so."""
    lines = ["To save the policy, add --out FILE."]
    if args.out:
        result.policy.save(args.out)
        lines = [f"Saved the policy as {args.out}"]
    if args.csv:
        write = write_history_csv if result.task.spec.stages else write_policy_csv
        write(result, args.csv)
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
    if args.csv and data.field is not None:
        raise ValueError("a bid function has no table: save it with --out, and run pplearn bid")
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
        return Output(facts | findings, "\n".join([*lines, *written]))
    sentences = advice(result)
    heading = (
        f"Learned player {args.player}'s policy with {args.method} from "
        f"{len(result.task.data):,} episodes: {data.spec.describe()}"
    )
    lines = [heading, *_findings(result, sentences), *written]
    return Output(facts | {"advice": sentences}, "\n".join(lines))
