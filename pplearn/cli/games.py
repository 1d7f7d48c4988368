"""``pplearn games``."""

from argparse import ArgumentParser, Namespace
from typing import Any

import ppenvs
from ppenvs.games.registry import game_arguments
from pplearn.cli.output import Output, table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", nargs="?", help="describe this game in full")


def run(args: Namespace) -> Output:
    games: list[dict[str, Any]] = [
        {
            "name": name,
            "description": ppenvs.game_description(name),
            "arguments": game_arguments(name) or [],
        }
        for name in ([args.game] if args.game else ppenvs.game_names())
    ]
    if args.game:
        return Output(
            games[0], f"{games[0]['description']}\n\nArguments: {', '.join(games[0]['arguments'])}"
        )
    return Output(
        games,
        table([{"game": g["name"], "rules": g["description"].partition("\n")[0]} for g in games]),
    )
