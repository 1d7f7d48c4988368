"""``pplearn benchmark``."""

from argparse import ArgumentParser, Namespace

from pplearn.cli.output import Output, table, watching
from pplearn.cli.scheduler import add_scheduler
from pplearn.report.sweep import leaderboard_rows
from pplearn.sweeps import running


def add_arguments(parser: ArgumentParser) -> None:
    def several(
        flag: str, metavar: str, meaning: str, default: tuple[object, ...], kind: type = str
    ) -> None:
        text = f"{meaning} (default: {' '.join(map(str, default))})"
        parser.add_argument(flag, nargs="+", action="extend", type=kind, metavar=metavar, help=text)

    several(
        "--datasets",
        "ID",
        "catalogue ids, quoted patterns such as '*', or generated folders",
        running.DATASETS,
    )
    several("--learners", "NAME", "methods of fit, or module:function", running.LEARNERS)
    several("--sizes", "N", "episodes that a learner gets", running.SIZES, int)
    several("--seeds", "N", "how many seeds, or two or more particular ones", (running.SEEDS,), int)
    parser.add_argument(
        "--out", default=running.FOLDER, metavar="DIR", help="resumes if used before (%(default)s)"
    )
    parser.add_argument(
        "--player", type=int, default=0, help="the seat scored in zero-sum games (default: 0)"
    )
    parser.add_argument(
        "--timeout", type=float, default=running.TIMEOUT, metavar="S", help="a cell (%(default)g s)"
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="local processes (default: one for each core)"
    )
    add_scheduler(parser)


def run(args: Namespace) -> Output:
    seeds = args.seeds or [running.SEEDS]
    sweep = running.benchmark(
        args.datasets or running.DATASETS,
        args.learners or running.LEARNERS,
        args.sizes,
        seeds if len(seeds) > 1 else seeds[0],
        args.out,
        player=args.player,
        timeout=args.timeout,
        workers=args.workers,
        scheduler=args.scheduler,
        progress=watching(),
    )
    cells, failed, board = (
        len(sweep.results),
        int((sweep.results.status != "ok").sum()),
        sweep.leaderboard,
    )
    results, report = sweep.folder / "results.parquet", sweep.folder / "report.html"
    parts = [f"{cells:,} cells: {sweep.reused:,} reused, {failed:,} with no score."]
    if len(board):
        parts.append(
            f"Scores over uniform play's (0 is an equilibrium):\n\n{table(leaderboard_rows(board))}\n"
        )
    facts = {
        "cells": cells,
        "reused": sweep.reused,
        "failed": failed,
        "results": results,
        "report": report,
    }
    text = "\n".join([*parts, f"Results: {results}", f"Report: {report}"])
    return Output(facts | {"leaderboard": board.to_dict("records")}, text, failed == cells)
