"""``pplearn generate``."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

import ppenvs
from ppenvs.policies.behavior_files import is_behavior_file, load_behavior
from pplearn.cli import options
from pplearn.cli.output import Output
from pplearn.sweeps.cluster import cluster


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("game", help="a game's name")
    options.add_destination(parser, "pplearn-data")
    parser.add_argument("--append", action="store_true", help="add to a dataset of the same game")
    parser.add_argument(
        "--episodes", type=int, default=100_000, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--behavior",
        nargs="+",
        metavar="POLICY",
        help="a policy file or 'uniform' for each player, or the file from pplearn inspect --out",
    )
    options.add_seed(parser)
    options.add_scheduler(parser)
    options.add_game_options(parser)


def _behavior(files: list[str] | None) -> Sequence[object] | None:
    if files and len(files) == 1 and is_behavior_file(files[0]):
        return load_behavior(files[0])
    return options.policies(files)


def run(args: Namespace) -> Output:
    """Log a game to a folder, and say what the folder then holds."""
    game = options.chosen_game(args)
    path = options.destination(args, "pplearn-data")
    with cluster(args.scheduler) as executor:
        data = ppenvs.generate(
            game,
            path,
            args.episodes,
            _behavior(args.behavior),
            args.seed,
            append=args.append,
            overwrite=args.overwrite,
            executor=executor,
        )
    facts = {"path": path, "game": game.name, "objective": game.objective, "episodes": len(data)}
    text = f"{path} holds {len(data):,} episodes of {game.name}: {game.spec.describe()}"
    return Output(facts, text)
