"""Options that several commands share."""

import json
import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

import ppenvs
from ppenvs.engine import Game
from ppenvs.games.registry import game_arguments

SIZES = ("types", "actions", "contexts", "features", "players")
NUMBERS = ("correlation", "noise")


def add_game_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the game")
    for name in SIZES:
        group.add_argument(f"--{name}", type=int, metavar="N", help=f"how many {name}")
    group.add_argument(
        "--objective", choices=("profit", "relative"), help="own profit, or profit less the rival's"
    )
    group.add_argument("--correlation", type=float, metavar="R", help="of the players' types")
    group.add_argument(
        "--noise", type=float, metavar="W", help="half-width of uniform reward noise"
    )
    add_settings(group, "--set", "any other argument of the game, such as reserve=0.2")


def add_settings(parser: Any, flag: str, meaning: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar="NAME=VALUE", help=meaning)


def add_destination(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("path", nargs="?", help="the dataset's folder")
    parser.add_argument("--out", metavar="DIR", help=f"the same as PATH (default: {default})")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a dataset that is already there"
    )


def destination(args: Namespace, default: str) -> str:
    if args.path and args.out:
        raise ValueError(f"give one folder, not both {args.path} and --out {args.out}")
    return str(args.path or args.out or default)


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")


def settings(pairs: list[str]) -> dict[str, Any]:
    """``NAME=VALUE`` pairs. A value is JSON if it can be, and otherwise text."""
    parsed = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"expected NAME=VALUE, not {pair!r}")
        try:
            parsed[name] = json.loads(text)
        except ValueError:
            parsed[name] = text
    return parsed


def given_game_options(args: Namespace) -> dict[str, Any]:
    named = {name: getattr(args, name) for name in (*SIZES, *NUMBERS, "objective")}
    return {name: value for name, value in named.items() if value is not None} | settings(args.set)


def chosen_game(args: Namespace, **defaults: Any) -> Game:
    """The game that ``args.game`` names, perhaps as ``module:name``, or that generated the dataset there."""
    given, (module, _, name) = given_game_options(args), args.game.rpartition(":")
    if args.game not in ppenvs.game_names() and ("/" in args.game or Path(args.game).exists()):
        if given:
            raise ValueError(f"a dataset fixes its game, so {next(iter(given))} cannot be set")
        return ppenvs.load_dataset(args.game).game()
    if module:
        sys.path.append(str(Path.cwd()))
        import_module(module)
    known = game_arguments(name) or ()
    return ppenvs.make_game(
        name, **{key: value for key, value in defaults.items() if key in known} | given
    )


def policies(files: list[str] | None) -> list[Any] | None:
    """The policies in these files, where the word ``uniform`` needs no file."""
    return (
        None
        if files is None
        else [None if file == "uniform" else ppenvs.load_policy(file) for file in files]
    )


def output_folder(chosen: str | None, stem: str) -> Path:
    """The folder that the user chose, or the first of ``stem``, ``stem-2``, ... that is not taken."""
    if chosen:
        return Path(chosen)
    return next(
        path for n in count(1) if not (path := Path(f"{stem}-{n}" if n > 1 else stem)).exists()
    )
