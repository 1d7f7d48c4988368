"""``pplearn benchmark``."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from pplearn.cli import options
from pplearn.cli.output import Output, table
from pplearn.report.statistics import is_sampled
from pplearn.report.sweep import difficulty_rows, exactness, leaderboard_rows
from pplearn.report.text import how_many
from pplearn.sweeps import results, running


def _add_list(
    parser: ArgumentParser, flag: str, metavar: str, meaning: str, default: Sequence[str | int]
) -> None:
    """Declare an option that takes one or more values, of the same type as its default's."""
    text = f"{meaning} (default: {' '.join(map(str, default))})"
    kind = type(default[0])
    parser.add_argument(flag, nargs="+", action="extend", type=kind, metavar=metavar, help=text)


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    datasets = "catalogue ids, quoted patterns such as '*' or 'hard/*', or generated folders"
    learners = "methods of fit or module:function, with any arguments as in 'name(rate=0.1)'"
    seeds = "how many seeds, or two or more particular ones"
    _add_list(parser, "--datasets", "ID", datasets, running.DATASETS)
    _add_list(parser, "--learners", "NAME", learners, running.LEARNERS)
    options.add_settings(parser, "--option", "an argument for every learner that takes it")
    _add_list(parser, "--sizes", "N", "episodes that a learner gets", running.SIZES)
    _add_list(parser, "--seeds", "N", seeds, [running.SEEDS])
    parser.add_argument(
        "--out", default=running.FOLDER, metavar="DIR", help="resumes if used before (%(default)s)"
    )
    parser.add_argument("--no-reuse", action="store_true", help="run every cell again")
    parser.add_argument("--scores-only", action="store_true", help="save no policy or certificate")
    parser.add_argument(
        "--player", type=int, default=0, help="the seat scored in zero-sum games (default: 0)"
    )
    parser.add_argument(
        "--timeout", type=float, default=running.TIMEOUT, metavar="S", help="a cell (%(default)g s)"
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="local processes (default: one for each core)"
    )
    options.add_scheduler(parser)


def run(args: Namespace) -> Output:
    """Run the sweep and print its leaderboard. It fails only if no cell has a score."""
    seeds = args.seeds or [running.SEEDS]
    sweep = running.benchmark(
        args.datasets or running.DATASETS,
        args.learners or running.LEARNERS,
        args.sizes,
        seeds if len(seeds) > 1 else seeds[0],
        args.out,
        options=options.settings(args.option),
        player=args.player,
        timeout=args.timeout,
        workers=args.workers,
        scheduler=args.scheduler,
        reuse=not args.no_reuse,
        scores_only=args.scores_only,
    )
    cells = len(sweep.results)
    failed = int((sweep.results.status != "ok").sum())
    sampled = int(is_sampled(sweep.results).sum())
    board = sweep.leaderboard
    facts = {
        "cells": cells,
        "reused": sweep.reused,
        "failed": failed,
        "sampled": sampled,
        "results": sweep.folder / results.TABLE,
        "report": sweep.folder / results.REPORT,
        "leaderboard": board.to_dict("records"),
    }
    by_difficulty = sweep.by_difficulty
    if len(by_difficulty):
        facts["by_difficulty"] = by_difficulty.to_dict("records")

    lines = [f"{how_many(cells, 'cell')}: {sweep.reused:,} reused, {failed:,} with no score."]
    if sampled:
        lines.append(exactness(sweep.results))
    if len(board):
        lines += ["Scores over uniform play's (0 is an equilibrium):", ""]
        lines += [table(leaderboard_rows(board)), ""]
    if len(by_difficulty):
        lines += ["The hard suite, by difficulty:", "", table(difficulty_rows(by_difficulty)), ""]
    lines += [f"Results: {facts['results']}", f"Report: {facts['report']}"]
    return Output(facts, "\n".join(lines), status=int(failed == cells))
