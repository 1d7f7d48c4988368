"""``pplearn fit``."""

from argparse import ArgumentParser, Namespace

import ppenvs
from pplearn.cli import options
from pplearn.cli.output import Output
from pplearn.offline.fitting import fit, method_names


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", help="a dataset's folder or id")
    parser.add_argument("--method", default="auto", choices=method_names(), help="default: %(default)s")
    parser.add_argument("--player", type=int, default=0, help="the seat to learn for (default: %(default)s)")
    parser.add_argument("--delta", type=float, default=0.05, help="the certificate's risk (default: %(default)s)")
    parser.add_argument("--out", metavar="FILE", help="save the policy here")
    options.add_seed(parser)
    options.add_settings(parser, "--option", "an option of the method, such as iterations=500")


def run(args: Namespace) -> Output:
    data = ppenvs.load_dataset(args.dataset)
    result = fit(data, args.method, args.player, args.delta, args.seed, **options.settings(args.option))
    lines = [
        f"Learned player {args.player}'s policy with {args.method} from {len(data):,} episodes: {data.spec.describe()}"
    ]
    lines += [str(part) for part in (result.certificate, result.estimate) if part]
    if args.out:
        result.policy.save(args.out)
    lines.append(f"Saved the policy as {args.out}" if args.out else "To save the policy, add --out FILE.")
    facts = {
        "method": args.method,
        "player": args.player,
        "objective": data.objective,
        "episodes": len(data),
        "policy": args.out,
        "certificate": result.certificate,
        "estimate": result.estimate,
    }
    return Output(facts, "\n".join(lines))
