"""Games by name, for Python, Gymnasium and PettingZoo alike."""

import copy
import inspect
import json
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple, get_args, get_type_hints

import gymnasium
import pettingzoo

from ppenvs.core.checks import Json, choice, whole_number
from ppenvs.engine import Game

Factory = Callable[..., Game]


class Registration(NamedTuple):
    """A registered game.

    Attributes:
        factory: Builds the game from keyword arguments. The suite names its own as
            ``"module:function"``, so that only the games in use are imported.
        version: Rises whenever the rules change.
        staged: Whether the game has several moves.
    """

    factory: Factory | str
    version: int
    staged: bool


_GAMES: dict[str, Registration] = {}

RESERVED_NAMES = (
    "first_price",
    "second_price",
    "all_pay",
    "common_value",
    "lottery",
    "procurement",
    "double_auction",
    "final_offer",
    "multi_issue",
    "separation",
    "random",
)
"""Any other name of the suite yields to a user's game, so that the suite can grow freely."""


def register_game(name: str, factory: Factory, version: int = 0, staged: bool = False) -> None:
    """Make a game available to ``make_game``, and as the environment ``ppenvs/CamelCaseName-v0``.

    Args:
        name: Letters, digits, underscores and hyphens. Your game takes the place of the suite's
            of that name, unless it is one of ``RESERVED_NAMES``, such as ``first_price``.
        factory: Builds the game from keyword arguments. Its docstring describes the game.
        version: Raise it whenever the rules change, so that older datasets are not scored
            against new rules.
        staged: Whether the game has several moves, and so belongs in ``staged_game_names()``.

    Raises:
        ValueError: The name is malformed or is another function's, or the factory is no function.
    """
    if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
        raise ValueError(f"a game's name is letters, digits and underscores, not {name!r}")
    if not callable(factory):
        raise ValueError(f"the factory of {name!r} must be a function that returns a Game")
    free = name not in _GAMES or (in_suite(name) and name not in RESERVED_NAMES)
    # A notebook may run its own cell again.
    if not free and _origin(_GAMES[name].factory) != _origin(factory):
        raise ValueError(f"a game called {name!r} is already registered; choose another name")
    add_game(name, Registration(factory, whole_number("version", version, 0), staged))


def add_game(name: str, registration: Registration) -> None:
    """Enter a game and its environments under ``name``, unchecked."""
    _GAMES[name] = registration
    env_id = environment_id(name)
    if env_id in gymnasium.registry:
        return
    gymnasium.register(
        env_id,
        entry_point="ppenvs.envs.single:SingleSeatEnv",
        vector_entry_point="ppenvs.envs.vector:vector_env",
        kwargs={"game": name},
    )
    if hasattr(pettingzoo, "register"):  # the oldest supported PettingZoo has no registry
        for api, module in {"parallel": "parallel", "aec": "turns"}.items():
            entry_point = f"ppenvs.envs.{module}:{api}_env"
            pettingzoo.register(api, env_id, entry_point=entry_point, kwargs={"game": name})


def _origin(factory: Factory | str) -> tuple[str, object]:
    """The module and the name under which a factory was defined."""
    if isinstance(factory, str):
        module, _, function = factory.partition(":")
        return module, function
    return str(getattr(factory, "__module__", None)), getattr(factory, "__qualname__", factory)


def game_factory(name: str) -> Factory:
    """The function that builds a registered game, or a ``ValueError`` for an unknown name."""
    factory = _GAMES[choice("game", name, _GAMES)].factory
    return resolve_name(factory) if isinstance(factory, str) else factory


def in_suite(name: str | None) -> bool:
    """Whether a game ships with ppenvs, so that its name rebuilds it anywhere."""
    if name not in _GAMES:
        return False
    module, _ = _origin(_GAMES[name].factory)
    return module.startswith("ppenvs.")


def environment_id(name: str) -> str:
    """A registered game's id in Gymnasium and PettingZoo."""
    camel_case = name.title().replace("_", "").replace("-", "")
    return f"ppenvs/{camel_case}-v{_GAMES[name].version}"


def game_names() -> list[str]:
    """The registered games of one move. Each game of the suite builds with no argument."""
    return [name for name, game in _GAMES.items() if not game.staged]


def staged_game_names() -> list[str]:
    """The registered games of several moves. Each game of the suite builds with no argument."""
    return [name for name, game in _GAMES.items() if game.staged]


def game_description(name: str) -> str:
    """Describe a game.

    Args:
        name: One of ``game_names()`` or ``staged_game_names()``.

    Returns:
        Its factory's docstring, which says who knows what.

    Raises:
        ValueError: The name is unknown.
    """
    return inspect.getdoc(game_factory(name)) or ""


def game_arguments(name: str) -> list[str] | None:
    """The arguments that a registered game takes, or None if it takes any."""
    names = []
    for parameter in inspect.signature(game_factory(name)).parameters.values():
        if parameter.kind is not parameter.VAR_KEYWORD:
            names.append(parameter.name)
            continue
        unpacked = get_args(parameter.annotation)  # as in **options: Unpack[Options]
        if not unpacked:
            return None
        names += get_type_hints(unpacked[0])
    return names


def make_game(name: str, **arguments: Any) -> Game:
    """Build a registered game.

    Args:
        name: One of ``game_names()`` or ``staged_game_names()``.
        **arguments: The game's own arguments and the shared ones, such as ``types``, ``actions``
            and ``objective``.

    Returns:
        The game, which remembers its name and arguments.

    Raises:
        ValueError: The name or an argument is unknown, or an argument is out of range.
    """
    known = game_arguments(name)
    for key in arguments:
        if known is not None and key not in known:
            takes = ", ".join(known) or "none"
            raise ValueError(f"{name} has no argument {key!r}; it takes {takes}")
    game = game_factory(name)(**arguments)
    if not isinstance(game, Game):
        raise ValueError(f"the factory of {name!r} returned {type(game).__name__}, not a Game")
    game = copy.copy(game)  # a factory may hand out one object under several names
    game.identity = _identity(name, arguments)
    return game


def _identity(name: str, arguments: Mapping[str, object]) -> Json | None:
    """What rebuilds the game. None if JSON cannot hold it, and datasets then keep the tables."""
    try:
        text = json.dumps(arguments, default=lambda value: value.tolist())
    except (AttributeError, TypeError):
        return None
    return {"name": name, "version": _GAMES[name].version, "arguments": json.loads(text)}


def as_game(game: Game | str, **arguments: Any) -> Game:
    """Take a game in either of the ways that users give one.

    Args:
        game: A built game, or a registered name.
        **arguments: For ``make_game``, with a name.

    Returns:
        The game.

    Raises:
        ValueError: It is neither, or a built game comes with arguments.
    """
    if isinstance(game, str):
        return make_game(game, **arguments)
    if not isinstance(game, Game):
        raise ValueError(f"expected a Game or a game's name, not {type(game).__name__}")
    if arguments:
        raise ValueError(
            f"{', '.join(arguments)} can be given with a game's name, not with a built Game"
        )
    return game
