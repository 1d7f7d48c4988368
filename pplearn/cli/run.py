"""``pplearn run``: the whole path, from a game to a report."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import ppenvs
from ppenvs.core.priors import LazyPrior
from ppenvs.core.progress import counted
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import SHARD_ROWS, DatasetError, Header
from ppenvs.data.stored_game import behavior_label
from ppenvs.data.streams import generated_id
from ppenvs.engine import Game
from ppenvs.games import staged_game_names
from ppenvs.games.continuous import ContinuousGame
from ppenvs.games.registry import in_suite
from ppenvs.policies import Policy, as_behavior
from pplearn.cli import options
from pplearn.cli.output import Output, table
from pplearn.cli.targets import check_targets
from pplearn.evaluation.scoring import evaluate, nash_conv
from pplearn.offline.fitting import Result, fit
from pplearn.report.comparison import comparison_page
from pplearn.report.text import Row
from pplearn.report.trials import Comparison, Trial
from pplearn.solvers.solving import solve

DEFAULT_FOLDER = "pplearn-run"
SUITE_SIZES = {"types": 8, "actions": 8}  # at which the whole run takes a few seconds
SMALL_LOG = 1000  # episodes: about as many as a real file of auctions has
LEAST_GROWTH = 10  # a log that is fewer times as long as the small one would show little more


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "game",
        nargs="?",
        default="first_price",
        help="a game's name, or module:name for one of your own (default: %(default)s)",
    )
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
    """The game, and a sentence that describes it.

    A one-move game on grids is played small and, if it can be, in its zero-sum form. Any
    other keeps its defaults: in the zero-sum form of a bargain, nobody ever concedes.
    """
    own = options.names_dataset(args.game) or not in_suite(options.game_name(args.game))
    own = own or options.game_name(args.game) in staged_game_names()
    own = own or bool(options.given_game_options(args).get("continuous"))
    game = options.chosen_game(args, **({} if own else SUITE_SIZES))
    as_given = own or "objective" in options.given_game_options(args)
    if not as_given and not game.zero_sum and game.players == 2:
        game = options.chosen_game(args, **SUITE_SIZES, objective="relative")
        if game.zero_sum:
            return game, (
                f"{game.name}: {game.spec.describe()}.\n"
                "Each player gets its profit minus the rival's; --objective profit plays the "
                "textbook game."
            )
    return game, f"{game.name}: {game.spec.describe()}."


def _is_same_log(data: Dataset, game: Game, episodes: int, seed: int) -> bool:
    """Whether a dataset holds just the rows that uniform play draws under this seed."""
    if len(data) != episodes or not data.header.matches(Header.of(game)):
        return False
    uniform = behavior_label(as_behavior(game, None))
    shards = range(math.ceil(episodes / SHARD_ROWS))
    streams = [generated_id(seed, shard) for shard in shards]
    provenance = data.provenance
    return provenance.behaviors == {uniform} and provenance.streams.ids.tolist() == streams


def _log(game: Game, path: Path, args: Namespace) -> Dataset:
    """A new log, unless the same command has already written it."""
    if not args.overwrite:
        with suppress(FileNotFoundError, DatasetError):
            data = ppenvs.load_dataset(path)
            if _is_same_log(data, game, args.episodes, args.seed):
                return data
    return ppenvs.generate(game, path, args.episodes, seed=args.seed, overwrite=args.overwrite)


def _has_listed_contexts(game: Game) -> bool:
    """Whether the contexts are few enough for the tabular baselines and the solver."""
    return not isinstance(game.state_prior, LazyPrior)


def _methods(game: Game) -> list[str]:
    if isinstance(game, ContinuousGame) or not _has_listed_contexts(game):
        return ["auto"]
    if game.spec.stages:
        responders = [] if game.zero_sum or game.players == 1 else ["best_response"]
        return ["auto", *responders, "count_pessimism", "plug_in", "cloning"]
    if game.zero_sum:
        return ["auto", "ppa_exact", "plug_in", "cloning"]
    return ["auto", "best_response", "cloning"]


def _zero_sum_scores(game: Game, result: Result) -> Row:
    scores = evaluate(game, result.policy)
    certificate = result.certificate
    return {
        "exploitability": scores.exploitability,
        "certified_at_most": None if certificate.trivial else certificate.exploitability_at_most,
        "worst_case_value": scores.worst_case_value,
        "certified_at_least": None if certificate.trivial else certificate.value_at_least,
    }


def _general_sum_scores(game: Game, result: Result, equilibrium: Sequence[Policy]) -> Row:
    uniform_rivals = [None] * (game.players - 1)
    against_logged = evaluate(game, result.policy, opponents=uniform_rivals)
    regret = None
    if equilibrium:
        regret = evaluate(game, result.policy, opponents=equilibrium[1:]).regret
    certificate = result.certificate
    return {
        "regret_at_equilibrium": regret,
        "regret_against_logged": against_logged.regret,
        "value_against_logged": against_logged.value,
        "certified_at_least": None if certificate.trivial else certificate.value_at_least,
    }


def _scores(game: Game, profiles: Mapping[str, Sequence[Result]]) -> list[Row]:
    """A row for each learner, with its true scores beside its certified ones."""
    solved = not game.zero_sum and _has_listed_contexts(game)
    equilibrium = solve(game).policies if solved else []
    rows: list[Row] = []
    for name, profile in profiles.items():
        row: dict[str, object] = {"learner": name}
        if len(profile) > 1:
            row["nash_conv"] = nash_conv(game, [result.policy for result in profile])
        if game.zero_sum:
            rows.append({**row, **_zero_sum_scores(game, profile[0])})
        else:
            rows.append({**row, **_general_sum_scores(game, profile[0], equilibrium)})
    return rows


def _trial(game: Game, data: Dataset, seed: int) -> Trial:
    """Fit each learner to a log and score it. With several moves, every seat is fitted."""
    other_seats = range(1, game.players) if game.spec.stages else ()
    profiles = {}
    for method in counted(f"{len(data):,} episodes, learner", _methods(game)):
        first = fit(data, method, seed=seed)
        profiles[method] = [first, *map(first.for_player, other_seats)]
    return Trial(len(data), profiles, _scores(game, profiles))


def _legend(game: Game) -> str:
    scored = "exactly" if _has_listed_contexts(game) else "on sampled contexts"
    if isinstance(game, ContinuousGame):
        scored = "against all continuous bids"
    lines = [f"The log is of uniform play, and the policies are scored {scored} in the true game."]
    if game.spec.stages and game.players > 1:
        lines.append("NashConv is for all the players' policies, and the rest for the first's.")
    lines.append(
        "A certified bound holds with probability 0.95, and a dash means that there is none."
    )
    return "\n".join(lines)


def run(args: Namespace) -> Output:
    """Log uniform play, and compare the learners on the start of the log and on all of it."""
    game, setting = _game(args)
    folder = options.output_folder(args.out, DEFAULT_FOLDER)
    policy = folder / "policy.npz"
    report = folder / "report.html"
    check_targets(policy=policy, report=report)

    data = _log(game, folder / "dataset", args)
    logs = [data]
    if len(data) >= LEAST_GROWTH * SMALL_LOG and len(_methods(game)) > 1:
        logs.insert(0, data.head(SMALL_LOG))
    comparison = Comparison([_trial(game, log, args.seed) for log in logs])
    legend = _legend(game)

    page = comparison_page(game, setting, legend, comparison)
    comparison.default.policy.save(policy)
    page.save(report)
    *smaller, whole = comparison.trials
    facts = {
        "game": game.name,
        "objective": game.objective,
        "episodes": whole.episodes,
        "learners": whole.scores,
        "smaller_logs": [{"episodes": each.episodes, "learners": each.scores} for each in smaller],
        "report": report,
    }
    scores = table(comparison.rows(), comparison.show)
    lesson = "\n".join(comparison.lesson())
    parts = [setting, scores, f"{comparison.meaning()}\n{legend}", lesson, f"Report: {report}"]
    return Output(facts, "\n\n".join(parts))
