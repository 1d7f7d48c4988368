"""``pplearn solve``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pplearn.cli import options
from pplearn.cli.output import Output, listing
from pplearn.cli.targets import check_targets
from pplearn.solvers.solving import solve


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", help="a game's name, or a generated dataset's folder or id")
    parser.add_argument("--tolerance", type=float, metavar="GAP", help="in the game's own units")
    parser.add_argument(
        "--out", metavar="DIR", help="save the policies as DIR/player_0.npz and so on"
    )
    options.add_game_options(parser)


def run(args: Namespace) -> Output:
    game = options.chosen_game(args)
    paths = [Path(args.out, f"player_{seat}.npz") for seat in range(game.players) if args.out]
    for path in paths:
        check_targets(policy=path)
    solution = solve(game, args.tolerance)
    facts = {"game": game.name, "objective": game.objective}
    facts |= {name: getattr(solution, name) for name in ("value", "gap", "tolerance", "converged")}
    for policy, path in zip(solution.policies, paths, strict=False):
        policy.save(path)
        facts[f"policy_{policy.player}"] = str(path)
    return Output(facts, listing(facts))
