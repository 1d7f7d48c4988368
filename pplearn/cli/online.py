"""``pplearn online``: compare online learners in simulation, and plot their regret."""

from argparse import ArgumentParser, Namespace
from zipfile import BadZipFile

import numpy as np

import ppenvs
from ppenvs.core.checks import choice
from ppenvs.episodic.schedules import SCHEDULES
from pplearn.cli import options
from pplearn.cli.output import Output, table
from pplearn.cli.targets import check_targets
from pplearn.online import Runs, bandit, compare
from pplearn.online.instances import INSTANCES, Instance, linear_rivals, named
from pplearn.online.simulation import LEARNERS
from pplearn.report.regret import regret_page
from pplearn.report.text import Row, how_many

DEFAULT_PROBLEM = "auction"
DEFAULT_FOLDER = "pplearn-online"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on its ``parser``."""
    # Intermixed parsing hides a positional's default, so its help cannot use %(default)s.
    parser.add_argument(
        "game",
        nargs="?",
        default=DEFAULT_PROBLEM,
        metavar="PROBLEM",
        help=f"{', '.join(INSTANCES)}, a game's name or module:name, or a bandit's .npz file "
        f"with the arrays likelihood and rewards (default: {DEFAULT_PROBLEM})",
    )
    parser.add_argument(
        "--learners", nargs="+", choices=LEARNERS, metavar="NAME", help=f"of {', '.join(LEARNERS)}"
    )
    parser.add_argument(
        "--schedule",
        default="stochastic",
        choices=SCHEDULES,
        help="of a campaign's or a negotiation's rewards (default: %(default)s)",
    )
    parser.add_argument(
        "--rounds", type=int, default=2000, metavar="T", help="in a run (default: %(default)s)"
    )
    parser.add_argument(
        "--runs", type=int, default=12, metavar="N", help="of each learner (default: %(default)s)"
    )
    parser.add_argument(
        "--warm-start", type=int, default=0, metavar="N", help="also start from N logged episodes"
    )
    parser.add_argument("--out", metavar="DIR", help=f"for the report (default: {DEFAULT_FOLDER})")
    options.add_seed(parser)
    options.add_game_options(parser)


def _saved_bandit(path: str) -> Instance:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            likelihood = arrays["likelihood"]
            rewards = arrays["rewards"]
    except (KeyError, ValueError, TypeError, EOFError, BadZipFile):
        raise ValueError(
            f"{path} is not a NumPy archive with the arrays likelihood and rewards"
        ) from None
    return Instance(bandit(likelihood, rewards), range(len(likelihood)))


def _instance(args: Namespace) -> Instance:
    is_file = args.game.endswith(".npz")
    is_built_in = args.game in INSTANCES
    if not is_file and ":" not in args.game and args.game not in ppenvs.staged_game_names():
        choice("problem", args.game, (*INSTANCES, *ppenvs.game_names()))
    game_options = list(options.given_game_options(args))
    if game_options and (is_file or is_built_in):
        raise ValueError(
            f"{game_options[0]} can be set only for a one-shot game, not for {args.game}"
        )
    if is_built_in:
        return named(args.game, args.schedule, args.rounds)
    if args.schedule != "stochastic":
        raise ValueError("only campaign and negotiation have reward schedules")
    if is_file:
        return _saved_bandit(args.game)
    return linear_rivals(options.chosen_game(args))


def _summary(name: str, runs: Runs) -> Row:
    final_regrets = runs.curves[:, -1]
    return {
        "learner": name,
        "regret": runs.mean[-1],
        "standard_error": runs.error[-1] if len(final_regrets) > 1 else None,
        "worst_run": final_regrets.max(),
        "class_refuted": runs.misspecified,
        "ms_per_round": round(1000 * runs.seconds, 3),
    }


def run(args: Namespace) -> Output:
    """Run the comparison and write its report.

    Args:
        args: The parsed command line.

    Returns:
        Each learner's final regret, and the report's path.

    Raises:
        ValueError: If the problem is unknown, or an option or a learner does not suit it.
    """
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
    )
    rows = [_summary(name, runs) for name, runs in results.items()]
    models, arms = problem.stage().values.shape
    setting = (
        f"{args.game}, with {args.schedule} rewards: "
        f"{how_many(models, 'model')} and {how_many(arms, 'arm')}. "
        f"{how_many(args.runs, 'run')} of {how_many(args.rounds, 'round')}. "
        "Each run takes the next model as the true one."
    )
    regret_page(f"Learning {args.game} online", setting, rows, results).save(report)
    facts = {
        "problem": args.game,
        "schedule": args.schedule,
        "rounds": args.rounds,
        "runs": args.runs,
        "learners": rows,
        "report": report,
    }
    return Output(facts, f"{setting}\n\n{table(rows)}\n\nReport: {report}")
