"""``pplearn online``."""

from argparse import ArgumentParser, Namespace
from zipfile import BadZipFile

import numpy as np

import ppenvs
from ppenvs.core.checks import choice
from ppenvs.episodic.schedules import SCHEDULES
from pplearn.cli import options
from pplearn.cli.output import Output, table, watching
from pplearn.cli.targets import check_targets
from pplearn.online import bandit, compare, instances
from pplearn.online.simulation import LEARNERS
from pplearn.report.regret import regret_page

DEFAULT_FOLDER = "pplearn-online"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "game",
        nargs="?",
        default="auction",
        metavar="PROBLEM",
        help=f"{', '.join(instances.INSTANCES)}, a game's name or module:name, or a bandit's .npz file with "
        "the arrays likelihood and rewards (default: auction)",
    )
    parser.add_argument(
        "--learners", nargs="+", choices=LEARNERS, metavar="NAME", help=f"of {', '.join(LEARNERS)}"
    )
    parser.add_argument(
        "--schedule", default="stochastic", choices=SCHEDULES, help="default: %(default)s"
    )
    parser.add_argument(
        "--rounds", type=int, default=2000, metavar="T", help="default: %(default)s"
    )
    parser.add_argument("--runs", type=int, default=12, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--warm-start", type=int, default=0, metavar="N", help="also start from N logged episodes"
    )
    parser.add_argument("--out", metavar="DIR", help=f"for the report (default: {DEFAULT_FOLDER})")
    options.add_seed(parser)
    options.add_game_options(parser)


def _saved_bandit(path: str) -> instances.Instance:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            likelihood, rewards = arrays["likelihood"], arrays["rewards"]
    except (KeyError, ValueError, TypeError, EOFError, BadZipFile):
        raise ValueError(
            f"{path} is not a NumPy archive with the arrays likelihood and rewards"
        ) from None
    return instances.Instance(bandit(likelihood, rewards), range(len(likelihood)))


def _instance(args: Namespace) -> instances.Instance:
    saved, given = args.game.endswith(".npz"), options.given_game_options(args)
    if not saved and ":" not in args.game:
        choice("problem", args.game, (*instances.INSTANCES, *ppenvs.game_names()))
    if given and (saved or args.game in instances.INSTANCES):
        raise ValueError(
            f"{next(iter(given))} can be set only for a one-shot game, not for {args.game}"
        )
    if args.game in instances.INSTANCES:
        return instances.named(args.game, args.schedule, args.rounds)
    if args.schedule != "stochastic":
        raise ValueError("only campaign and negotiation have reward schedules")
    return _saved_bandit(args.game) if saved else instances.linear_rivals(options.chosen_game(args))


def run(args: Namespace) -> Output:
    problem, truths = _instance(args)
    report = options.output_folder(args.out, DEFAULT_FOLDER) / "report.html"
    check_targets(report=report)
    results = compare(
        problem,
        truths,
        args.learners,
        rounds=args.rounds,
        runs=args.runs,
        logged=args.warm_start,
        seed=args.seed,
        progress=watching(),
    )
    rows = [
        {
            "learner": name,
            "regret": runs.mean[-1],
            "standard_error": runs.error[-1] if args.runs > 1 else None,
            "worst_run": runs.curves[:, -1].max(),
            "class_refuted": runs.misspecified,
            "ms_per_round": round(1000 * runs.seconds, 3),
        }
        for name, runs in results.items()
    ]
    models, arms = problem.stage().values.shape
    setting = (
        f"{args.game}, with {args.schedule} rewards: {models:,} models and {arms:,} arms. "
        f"{args.runs:,} run{'s' * (args.runs > 1)} of {args.rounds:,} rounds. The truth rotates through the class."
    )
    regret_page(f"Learning {args.game} online", setting, rows, results).save(report)
    facts = {
        "problem": args.game,
        "schedule": args.schedule,
        "rounds": args.rounds,
        "runs": args.runs,
    }
    return Output(
        facts | {"learners": rows, "report": report},
        f"{setting}\n\n{table(rows)}\n\nReport: {report}",
    )
