"""``pplearn games``."""

from argparse import ArgumentParser, Namespace

import ppenvs
from ppenvs.games.registry import game_arguments
from pplearn.cli import options
from pplearn.cli.output import Output, table


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("game", nargs="?", help="describe this game, a name or module:name")


def _facts(name: str) -> dict[str, object]:
    return {
        "name": name,
        "several_moves": name in ppenvs.staged_game_names(),
        "description": ppenvs.game_description(name),
        "arguments": game_arguments(name) or [],
    }


def run(args: Namespace) -> Output:
    """Describe one game in full, or list all of them with a line of rules each."""
    if args.game:
        name = options.game_name(args.game)
        arguments = ", ".join(game_arguments(name) or []) or "none named"
        return Output(_facts(name), f"{ppenvs.game_description(name)}\n\nArguments: {arguments}")

    names = ppenvs.game_names() + ppenvs.staged_game_names()
    rows = []
    for name in names:
        summary, _, _ = ppenvs.game_description(name).partition("\n")
        rows.append({"game": name, "rules": summary})
    return Output([_facts(name) for name in names], table(rows))
