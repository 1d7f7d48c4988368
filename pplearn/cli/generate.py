"""``pplearn generate``."""

from argparse import ArgumentParser, Namespace

import ppenvs
from pplearn.cli import options
from pplearn.cli.output import Output, watching
from pplearn.cli.scheduler import add_scheduler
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
        "--behavior", nargs="+", metavar="POLICY", help="a policy file or 'uniform' for each player"
    )
    options.add_seed(parser)
    add_scheduler(parser)
    options.add_game_options(parser)


def run(args: Namespace) -> Output:
    """Log a game to a folder, and say what the folder then holds."""
    game = options.chosen_game(args)
    path = options.destination(args, "pplearn-data")
    with cluster(args.scheduler) as executor:
        data = ppenvs.generate(
            game,
            path,
            args.episodes,
            options.policies(args.behavior),
            args.seed,
            append=args.append,
            overwrite=args.overwrite,
            progress=watching(),
            executor=executor,
        )
    facts = {"path": path, "game": game.name, "objective": game.objective, "episodes": len(data)}
    text = f"{path} holds {len(data):,} episodes of {game.name}: {game.spec.describe()}"
    return Output(facts, text)
