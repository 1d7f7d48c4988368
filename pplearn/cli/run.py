"""``pplearn run``: the whole path, from a game to a report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

import ppenvs
from ppenvs.core.priors import LazyPrior
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import Header, shard_paths
from ppenvs.engine import Game
from pplearn.cli import options
from pplearn.cli.output import Output, table, watching
from pplearn.cli.targets import check_targets
from pplearn.evaluation.scoring import evaluate
from pplearn.offline.fitting import Result, fit
from pplearn.report.comparison import comparison_page
from pplearn.solvers.solving import solve

DEFAULT_FOLDER = "pplearn-run"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", nargs="?", default="first_price", help="default: %(default)s")
    parser.add_argument(
        "--out", metavar="DIR", help=f"for the log, policy and report (default: {DEFAULT_FOLDER})"
    )
    parser.add_argument(
        "--episodes", type=int, default=100_000, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a different log that is already in DIR"
    )
    options.add_seed(parser)
    options.add_game_options(parser)


def _game(args: Namespace) -> tuple[Game, str]:
    """The game, in its zero-sum form unless the user chose an objective, and a sentence that says so."""
    game = options.chosen_game(args, types=8, actions=8)
    if game.zero_sum or game.players > 2 or "objective" in options.given_game_options(args):
        return game, f"{game.name}: {game.spec.describe()}."
    game = options.chosen_game(args, types=8, actions=8, objective="relative")
    return game, (
        f"{game.name}: {game.spec.describe()}.\nThis is its zero-sum form: each player gets its profit minus the "
        "rival's. --objective profit plays the textbook game."
    )


def _log(game: Game, path: Path, args: Namespace) -> Dataset:
    """A new log, unless the same command has already written it."""
    if shard_paths(path) and not args.overwrite:
        data = ppenvs.load_dataset(path)
        if data.header.matches(Header.of(game)) and (
            len(data),
            data.header.details.get("seed"),
        ) == (
            args.episodes,
            args.seed,
        ):
            return data
    return ppenvs.generate(
        game, path, args.episodes, seed=args.seed, overwrite=args.overwrite, progress=watching()
    )


def _zero_sum_scores(game: Game, result: Result) -> dict[str, Any]:
    report, certificate = evaluate(game, result.policy), result.certificate
    certified = None if certificate.trivial else certificate
    return {
        "exploitability": report.exploitability,
        "certified_at_most": certified and certified.exploitability_at_most,
        "worst_case_value": report.worst_case_value,
        "certified_at_least": certified and certified.value_at_least,
    }


def _general_sum_scores(game: Game, result: Result, rivals: Any) -> dict[str, Any]:
    logged, certificate = (
        evaluate(game, result.policy, opponents=[None] * (game.players - 1)),
        result.certificate,
    )
    return {
        "regret_at_equilibrium": rivals and evaluate(game, result.policy, opponents=rivals).regret,
        "regret_against_logged": logged.regret,
        "value_against_logged": logged.value,
        "certified_at_least": None if certificate.trivial else certificate.value_at_least,
    }


def run(args: Namespace) -> Output:
    game, setting = _game(args)
    folder, listed = (
        options.output_folder(args.out, DEFAULT_FOLDER),
        not isinstance(game.state_prior, LazyPrior),
    )
    policy, report = folder / "policy.npz", folder / "report.html"
    check_targets(policy=policy, report=report)
    data = _log(game, folder / "dataset", args)
    baselines = (
        ["ppa_exact", "plug_in", "cloning"] if game.zero_sum else ["best_response", "cloning"]
    )
    methods = tqdm(
        ["auto", *(baselines if listed else ())], "learning", leave=False, disable=not watching()
    )
    results = {method: fit(data, method, seed=args.seed) for method in methods}
    if game.zero_sum:
        rows = [
            {"learner": name} | _zero_sum_scores(game, result) for name, result in results.items()
        ]
    else:
        rivals = solve(game).policies[1:] if listed else None
        rows = [
            {"learner": name} | _general_sum_scores(game, result, rivals)
            for name, result in results.items()
        ]
    legend = (
        f"Learned from {len(data):,} episodes of uniform play, and scored {'exactly' if listed else 'on 256 contexts'} "
        "in the true game.\nThe certified bounds come from the log alone and hold with probability 0.95. "
        "A dash means that nothing is certified."
    )
    results["auto"].policy.save(policy)
    comparison_page(game, setting, legend, rows, results).save(report)
    facts = {
        "game": game.name,
        "objective": game.objective,
        "episodes": len(data),
        "learners": rows,
        "report": report,
    }
    return Output(facts, f"{setting}\n\n{table(rows)}\n\n{legend}\nReport: {report}")
