"""Options that several commands share."""

import json
import re
import sys
from argparse import ArgumentParser, Namespace, _ActionsContainer
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import ppenvs
from ppenvs.engine import Game
from ppenvs.games.registry import game_arguments, game_factory, in_suite
from ppenvs.mechanisms import Mechanism
from ppenvs.policies import Policy

SIZES = ("types", "actions", "contexts", "features", "players")
GAME_OPTIONS = (*SIZES, "correlation", "noise", "objective", "continuous")
PYTHON_CONSTANTS = {"True": True, "False": False, "None": None}
ARGUMENT_NAME = re.compile(r"\b[a-z]+_[a-z]+\b|(?:(?<=\bset )|(?<=\bgive )|(?<=one with ))[a-z]+\b")
"""What may be an argument's name in an error: it has an underscore, or follows "set" or "give"."""

Settings = dict[str, Any]
"""Keyword arguments from the command line. Each value is whatever its JSON held."""


def add_game_options(parser: ArgumentParser) -> None:
    """Declare the options that ``chosen_game`` reads."""
    group = parser.add_argument_group("the game")
    for name in SIZES:
        group.add_argument(f"--{name}", type=int, metavar="N", help=f"how many {name}")
    group.add_argument(
        "--objective", choices=("profit", "relative"), help="own profit, or profit less the rival's"
    )
    group.add_argument(
        "--continuous", action="store_true", default=None, help="types and bids off any grid"
    )
    group.add_argument("--correlation", type=float, metavar="R", help="of the players' types")
    group.add_argument(
        "--noise", type=float, metavar="W", help="half-width of uniform reward noise"
    )
    add_settings(group, "--set", "any other argument of the game, such as reserve=0.2")


def add_settings(parser: _ActionsContainer, flag: str, meaning: str) -> None:
    """Declare an option that takes ``NAME=VALUE`` and may be repeated, for ``settings`` to read.

    Args:
        parser: A parser, or one of its groups.
        flag: The option, such as ``--set``.
        meaning: Its line of help.
    """
    parser.add_argument(flag, action="append", default=[], metavar="NAME=VALUE", help=meaning)


def add_destination(parser: ArgumentParser, default: str) -> None:
    """Declare the folder of a new dataset, which is a positional argument or ``--out``.

    Args:
        parser: The command's parser.
        default: The folder that the help names as the default.
    """
    parser.add_argument("path", nargs="?", help="the dataset's folder")
    parser.add_argument("--out", metavar="DIR", help=f"the same as PATH (default: {default})")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a dataset that is already there"
    )


def destination(args: Namespace, default: str) -> str:
    """The folder of a new dataset.

    Args:
        args: Has the options of ``add_destination``.
        default: The folder to use if the user named none.

    Returns:
        The folder, as the user wrote it.

    Raises:
        ValueError: If the user named two.
    """
    if args.path and args.out:
        raise ValueError(f"give one folder, not both {args.path} and --out {args.out}")
    return str(args.path or args.out or default)


def add_seed(parser: ArgumentParser) -> None:
    """Declare ``--seed``."""
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")


def add_scheduler(parser: ArgumentParser) -> None:
    """Declare ``--scheduler``."""
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a Dask cluster (default: this machine's cores)"
    )


def settings(pairs: list[str]) -> Settings:
    """Read ``NAME=VALUE`` pairs.

    Args:
        pairs: A value is JSON, or ``True``, ``False`` or ``None``, or else it is text.

    Returns:
        The values by name. Of a name given twice, the last value counts.

    Raises:
        ValueError: If a pair has no equals sign.
    """
    parsed = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"expected NAME=VALUE, not {pair!r}")
        try:
            parsed[name] = json.loads(text)
        except ValueError:
            parsed[name] = PYTHON_CONSTANTS.get(text, text)  # as text, "False" would be true
    return parsed


def given_game_options(args: Namespace) -> Settings:
    """The arguments of the game that the user gave, by their own options or by ``--set``."""
    named = {name: getattr(args, name) for name in GAME_OPTIONS}
    given = {name: value for name, value in named.items() if value is not None}
    return given | settings(args.set)


def names_dataset(text: str) -> bool:
    """Whether a command's GAME argument is a dataset's folder or id."""
    if text in ppenvs.game_names():
        return False
    return "/" in text or Path(text).exists()


def _own_module(name: str) -> ModuleType:
    """A module that is installed or in the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return import_module(name)


def own_mechanism(text: str) -> type[Mechanism]:
    """Import a user's mechanism.

    Args:
        text: ``module:Class``, for a module that is installed or in the current folder.

    Returns:
        The class.

    Raises:
        ImportError: If there is no such module.
        ValueError: If the text names no subclass of ``Mechanism``.
    """
    module_name, _, name = text.rpartition(":")
    kind = getattr(_own_module(module_name), name, None) if module_name else None
    if not (isinstance(kind, type) and issubclass(kind, Mechanism)):
        raise ValueError(f"{text} is not MODULE:CLASS for a subclass of ppenvs.Mechanism")
    return kind


def game_name(text: str) -> str:
    """The registered name of a game, after importing the module that registers it.

    Args:
        text: A name, or ``module:name`` for a module that is installed or in the current folder.

    Returns:
        The name.

    Raises:
        ImportError: If there is no such module.
        ValueError: If the module's own function of that name would be passed over for the suite's.
    """
    module_name, _, name = text.rpartition(":")
    if not module_name:
        return name
    module = _own_module(module_name)
    if in_suite(name) and getattr(module, name, game_factory(name)) is not game_factory(name):
        raise ValueError(f"{name} is a game of the suite; register {text} under another name")
    return name


def chosen_game(args: Namespace, **defaults: object) -> Game:
    """The game that a command was given.

    Args:
        args: Has the options of ``add_game_options``, and ``game``: a name, ``module:name``, or
            the folder or id of a generated dataset.
        **defaults: Arguments to use where the game takes them and the user gave none.

    Returns:
        The game.

    Raises:
        ValueError: If there is no such game, or an option does not apply to it.
    """
    given = given_game_options(args)
    if names_dataset(args.game):
        if given:
            raise ValueError(f"a dataset fixes its game, so {next(iter(given))} cannot be set")
        return ppenvs.load_dataset(args.game).game()
    name = game_name(args.game)
    known = game_arguments(name) or ()
    taken = {key: value for key, value in defaults.items() if key in known}
    return ppenvs.make_game(name, **(taken | given))


def policies(files: list[str] | None) -> list[Policy | None] | None:
    """Load the policies that an option lists.

    Args:
        files: Paths, or the word ``uniform``. None if the option was not given.

    Returns:
        The policies, with None for uniform play, or None if ``files`` is.
    """
    if files is None:
        return None
    return [None if file == "uniform" else ppenvs.load_policy(file) for file in files]


def output_folder(chosen: str | None, stem: str) -> Path:
    """The folder for a command's results.

    Args:
        chosen: The folder that the user named, if any.
        stem: The default name.

    Returns:
        That folder, or the first of ``stem``, ``stem-2``, ``stem-3``, ... that is not taken.
    """
    if chosen:
        return Path(chosen)
    folder = Path(stem)
    number = 1
    while folder.exists():
        number += 1
        folder = Path(f"{stem}-{number}")
    return folder


@contextmanager
def naming_options(args: Namespace) -> Iterator[None]:
    """Add to an error that names a function's arguments how ``args``' command spells them."""
    try:
        yield
    except ValueError as error:
        message = str(error)
        named = [name for name in ARGUMENT_NAME.findall(message) if name in args]
        flags = dict.fromkeys(f"--{name.replace('_', '-')}" for name in named)
        unsaid = [flag for flag in flags if flag not in message]
        if not unsaid:
            raise
        raise ValueError(f"{message} (in the command: {', '.join(unsaid)})") from None
