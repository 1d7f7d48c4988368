"""``pplearn solve``: finds an equilibrium of a known game, and can save its policies."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ppenvs.games.continuous import ContinuousGame
from pplearn.cli import options
from pplearn.cli.output import Output, lines_of, listing
from pplearn.cli.targets import check_targets
from pplearn.report.labels import play_rows
from pplearn.solvers.solving import solve

PRINTED_SEATS = 2  # whose tables fill a terminal


def add_arguments(parser: ArgumentParser) -> None:
    """Declares the command's arguments on ``parser``."""
    parser.add_argument("game", help="a game's name, or a generated dataset's folder or id")
    parser.add_argument("--tolerance", type=float, metavar="GAP", help="in the game's own units")
    parser.add_argument(
        "--out", metavar="DIR", help="save the policies as DIR/player_0.npz and so on"
    )
    options.add_game_options(parser)


def run(args: Namespace) -> Output:
    """Solves the game that ``args`` names, and returns what to print."""
    game = options.chosen_game(args)
    saved_seats = range(game.players if args.out else 0)
    paths = [Path(args.out, f"player_{seat}.npz") for seat in saved_seats]
    for path in paths:
        check_targets(policy=path)
    solution = solve(game, args.tolerance)
    facts = {
        "game": game.name,
        "objective": game.objective,
        "value": solution.value,
        "gap": solution.gap,
        "tolerance": solution.tolerance,
        "converged": solution.converged,
    }
    for seat, path in enumerate(paths):
        solution.policies[seat].save(path)
        facts[f"policy_{seat}"] = str(path)
    lines = [listing(facts)]
    if not isinstance(game, ContinuousGame):
        seats = {f"player {policy.player} plays": policy for policy in solution.policies}
        for title, policy in list(seats.items())[: 1 if game.spec.symmetric else PRINTED_SEATS]:
            lines += lines_of([play_rows({title: policy})])
    if not args.out:
        lines.append("--out DIR saves every player's whole policy.")
    return Output(facts, "\n\n".join(lines))
