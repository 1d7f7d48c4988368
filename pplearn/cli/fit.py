"""``pplearn fit``."""

from argparse import ArgumentParser, Namespace

from pplearn.cli import options
from pplearn.cli.output import Output, table
from pplearn.cli.scheduler import add_scheduler, counted_dataset
from pplearn.cli.targets import check_targets
from pplearn.offline.fitting import Result, fit, method_names
from pplearn.report.policies import policy_rows, write_policy_csv
from pplearn.report.summary import advice

PRINTED_ROWS = 24


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", help="a dataset's folder or id")
    parser.add_argument(
        "--method", default="auto", choices=method_names(), help="default: %(default)s"
    )
    parser.add_argument(
        "--player", type=int, default=0, help="the seat to learn for (default: %(default)s)"
    )
    parser.add_argument(
        "--delta", type=float, default=0.05, help="the certificate's risk (default: %(default)s)"
    )
    parser.add_argument("--out", metavar="FILE", help="save the policy here")
    parser.add_argument("--csv", metavar="FILE", help="write the policy as a table here")
    parser.add_argument("--report", metavar="FILE", help="write an HTML report here")
    options.add_seed(parser)
    add_scheduler(parser)
    options.add_settings(parser, "--option", "an option of the method, such as iterations=500")


def _explained(result: Result) -> list[str]:
    """For a user's own log: the policy itself, and what the figures do and do not say."""
    spec, rows = result.task.spec, policy_rows(result, PRINTED_ROWS)
    lines = ["", table(rows)]
    if len(rows) < (observations := len(spec.contexts) * len(spec.types[result.task.player])):
        lines.append(f"These are {len(rows)} of {observations:,} rows; --csv FILE writes them all.")
    lines += advice(result)
    return [*lines, "", result.certificate.assumptions]


def run(args: Namespace) -> Output:
    check_targets(policy=args.out, table=args.csv, report=args.report)
    data = counted_dataset(args)
    result = fit(
        data, args.method, args.player, args.delta, args.seed, **options.settings(args.option)
    )
    lines = [
        f"Learned player {args.player}'s policy with {args.method} from {len(data):,} episodes: {data.spec.describe()}"
    ]
    if args.out:
        result.policy.save(args.out)
    lines += _explained(result) if "receipt" in data.header.details else []
    lines += [str(part) for part in (result.certificate, result.estimate) if part]
    lines.append(
        f"Saved the policy as {args.out}" if args.out else "To save the policy, add --out FILE."
    )
    if args.csv:
        write_policy_csv(result, args.csv)
        lines.append(f"Wrote the policy's table to {args.csv}")
    if args.report:
        from pplearn.report.log import log_page

        log_page(result).save(args.report)
        lines.append(f"Wrote the report to {args.report}")
    facts = {
        "method": args.method,
        "player": args.player,
        "objective": data.objective,
        "episodes": len(data),
        "policy": args.out,
        "csv": args.csv,
        "report": args.report,
        "certificate": result.certificate,
        "estimate": result.estimate,
    }
    return Output(facts, "\n".join(lines))
