"""``pplearn run``: the whole path, from a game to a report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

import ppenvs
from ppenvs.core.game import Game
from ppenvs.data.dataset import Dataset
from pplearn.cli import options
from pplearn.cli.output import Output, table, watching
from pplearn.evaluation import evaluate
from pplearn.offline.fitting import fit
from pplearn.report.comparison import comparison_page
from pplearn.solvers.solving import solve

DEFAULT_FOLDER = "pplearn-run"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", nargs="?", default="first_price", help="default: %(default)s")
    parser.add_argument("--out", metavar="DIR", help=f"for the log, policy and report (default: {DEFAULT_FOLDER})")
    parser.add_argument("--episodes", type=int, default=100_000, metavar="N", help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace a log that is already in DIR")
    options.add_seed(parser)
    options.add_game_options(parser)


def _game(args: Namespace) -> tuple[Game, str]:
    """The game, in its zero-sum form unless the user chose an objective, and a sentence that says so."""
    game = options.chosen_game(args, types=8, actions=8)
    if game.zero_sum or game.players > 2 or "objective" in options.given_game_options(args):
        return game, f"{game.name}: {game.spec.describe()}."
    game = options.chosen_game(args, types=8, actions=8, objective="relative")
    return game, (
        f"{game.name}: {game.spec.describe()}. This is its zero-sum form, in which each player gets its "
        "profit minus the rival's; --objective profit plays the textbook game."
    )


def _log(game: Game, folder: Path, args: Namespace) -> Dataset:
    return ppenvs.generate(
        game, folder / "dataset", args.episodes, seed=args.seed, overwrite=args.overwrite, progress=watching()
    )


def run(args: Namespace) -> Output:
    game, setting = _game(args)
    folder = options.output_folder(args.out, DEFAULT_FOLDER)
    data = _log(game, folder, args)
    seen = game.sample_contexts(4) if len(game.spec.contexts) > 10**4 else game
    solution = solve(seen)
    rivals = None if game.zero_sum else solution.policies[1:]
    score = "exploitability" if game.zero_sum else "regret"
    methods = ["auto", "ppa_exact", "plug_in", "cloning"] if game.zero_sum else ["cloning"]
    results, rows = {}, []
    for method in tqdm(methods, "learning", leave=False, disable=not watching()):
        result = results[method] = fit(data, method, seed=args.seed)
        report = evaluate(game, result.policy, opponents=rivals)
        row: dict[str, Any] = {"learner": method, score: getattr(report, score), "value": report.value}
        rows.append(row)
    first = results[methods[0]]
    first.policy.save(folder / "policy.npz")
    comparison_page(setting, data, rows, results, solution.policies[0]).save(folder / "report.html")
    facts = {"game": game.name, "objective": game.objective, "episodes": len(data), "learners": rows}
    text = f"{setting}\nLearned from {len(data):,} episodes of uniform play, then scored exactly:\n\n{table(rows)}"
    return Output(facts | {"report": folder / "report.html"}, f"{text}\n\nReport: {folder / 'report.html'}")
