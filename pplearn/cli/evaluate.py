"""``pplearn evaluate``: scores one policy, alone or against opponents, or a whole profile."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

import ppenvs
from ppenvs.engine import Game
from ppenvs.games.continuous import ContinuousGame
from ppenvs.policies import Policy
from ppenvs.policies.bidders import CONTINUOUS_KINDS
from pplearn.cli import options
from pplearn.cli.output import Output, listing, table
from pplearn.evaluation.scores import MARKET_SCORES, SCORES, ZERO_SUM_SCORES, Evaluation
from pplearn.evaluation.scoring import NAMED_OPPONENTS, Opponents, evaluate

Row = dict[str, object]


def add_arguments(parser: ArgumentParser) -> None:
    """Declares the command's arguments on ``parser``."""
    parser.add_argument("game", help="a game's name, or a generated dataset's folder or id")
    parser.add_argument(
        "policy",
        nargs="+",
        help="a saved policy; or one for each seat, or the folder that solve --out wrote",
    )
    parser.add_argument("--player", type=int, help="default: the policy's own seat")
    parser.add_argument(
        "--opponents",
        nargs="+",
        metavar="POLICY",
        help="a policy file or 'uniform' for each rival; or one file, 'self', 'equilibrium' or "
        "'uniform' for all of them (default: a best response in a zero-sum game, and otherwise "
        "each of those three that applies)",
    )
    parser.add_argument("--by-context", action="store_true", help="also score each context")
    options.add_game_options(parser)


def run(args: Namespace) -> Output:
    """Scores the policies that ``args`` names, and returns what to print."""
    policies = [ppenvs.load_policy(file) for file in _policy_files(args.policy)]
    game = _game_of(policies[0], args)
    if len(policies) == 1:
        scores, tables = _score_policy(game, policies[0], args)
    else:
        scores, tables = _score_profile(game, policies, args)
    facts = {"game": game.name, "objective": game.objective, **scores}
    text = "\n\n".join([listing(facts), *map(table, tables.values())])
    return Output(facts | tables, text)


def _game_of(policy: Policy, args: Namespace) -> Game:
    """The game that ``args`` names, with the policy's sizes where the user gave none."""
    spec = policy.spec
    actions = len(spec.actions[policy.player])
    known = {"players": spec.players, "objective": spec.objective}
    if policy.kind in CONTINUOUS_KINDS:
        return options.chosen_game(args, continuous=True, **known)
    if spec.stages is None:
        _, types, _ = spec.policy_shape(policy.player)
        return options.chosen_game(args, types=types, actions=actions, **known)

    sizes = [len(grid) for grid in spec.types]
    known["types"] = sizes if len(set(sizes)) > 1 else sizes[0]
    # Prices are the actions, those but passing and accepting, or a clock's steps. A round is a
    # step or two, and a last answer may follow.
    steps = spec.stages.steps
    for prices, rounds in product((actions, actions - 2, steps), (steps, steps - 1, steps // 2)):
        with suppress(ValueError):
            game = options.chosen_game(args, actions=prices, rounds=rounds, **known)
            if (game.spec.stages, game.spec.shape) == (spec.stages, spec.shape):
                return game
    return options.chosen_game(args, **known)


def _policy_files(names: Sequence[str]) -> Sequence[str | Path]:
    folder = Path(names[0])
    if len(names) > 1 or not folder.is_dir():
        return names
    files = sorted(folder.glob("player_*.npz"))
    if not files:
        raise ValueError(f"the folder {folder} holds no player_0.npz; name a policy's file")
    return files


def _score_policy(game: Game, policy: Policy, args: Namespace) -> tuple[Row, dict[str, list[Row]]]:
    """The scores against the first opponents, and tables by name."""
    reports = {
        name: evaluate(game, policy, args.player, opponents)
        for name, opponents in _opponents(game, args.opponents).items()
    }
    name, report = next(iter(reports.items()))
    scores: Row = {"opponents": name, **report.to_dict()}
    if args.opponents or not game.zero_sum:
        scores["nash_conv"] = report.nash_conv
    tables = {}
    if len(reports) > 1:
        tables["by_opponents"] = [
            {"opponents": name} | _picked(each, SCORES) for name, each in reports.items()
        ]
    if args.by_context:
        tables["by_context"] = _context_rows(report)
    return scores, tables


def _opponents(game: Game, given: list[str] | None) -> Mapping[str, Opponents]:
    """The opponents to score against, under the names to print. The first are the main ones."""
    if given is None and game.players == 1:
        return {"none": None}
    if given is None and game.zero_sum:
        return {"best response": None}
    if given is None:
        names = [name for name in NAMED_OPPONENTS if name != "self" or game.spec.symmetric]
        return {name: name for name in names}
    if len(given) > 1:
        return {", ".join(given): options.policies(given)}
    (name,) = given
    return {name: name if name in NAMED_OPPONENTS else ppenvs.load_policy(name)}


def _score_profile(
    game: Game, policies: Sequence[Policy], args: Namespace
) -> tuple[Row, dict[str, list[Row]]]:
    """The scores of the whole profile, and tables by name."""
    if args.opponents or args.player is not None:
        raise ValueError("--player and --opponents go with one policy, not with one for each seat")
    policies = sorted(policies, key=lambda policy: policy.player)
    seats = [policy.player for policy in policies]
    if seats != list(range(game.players)):
        raise ValueError(
            f"a profile needs one policy for each of the game's {game.players} seats, and these "
            f"were made for seats {seats}; to score one against the others, use --opponents"
        )
    reports = []
    for seat, policy in enumerate(policies):
        others = [*policies[:seat], *policies[seat + 1 :]]
        reports.append(evaluate(game, policy, seat, others))
    scores: Row = {"nash_conv": sum(report.regret for report in reports)}
    scores |= _picked(reports[0], (*MARKET_SCORES, "exact"))
    if isinstance(game, ContinuousGame):
        scores["precision"] = sum(report.precision for report in reports)
    columns = ("player", *SCORES, *ZERO_SUM_SCORES)
    tables = {"by_player": [_picked(report, columns) for report in reports]}
    if args.by_context:
        tables["by_context"] = [
            {"player": report.player} | row for report in reports for row in _context_rows(report)
        ]
    return scores, tables


def _picked(report: Evaluation, names: Sequence[str]) -> Row:
    """Those of the named scores that exist."""
    scores = {name: getattr(report, name) for name in names}
    return {name: score for name, score in scores.items() if score is not None}


def _context_rows(report: Evaluation) -> list[Row]:
    columns = {"context": report.game.context_values} | report.by_context
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
