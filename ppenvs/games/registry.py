"""Games by name, for Python, Gymnasium and PettingZoo alike."""

import copy
import inspect
import json
from collections.abc import Callable
from typing import Any, get_args, get_type_hints

import gymnasium
import pettingzoo

from ppenvs.core.checks import choice, whole_number
from ppenvs.engine import Game

Factory = Callable[..., Game]

_GAMES: dict[str, tuple[Factory, int]] = {}


def register_game(name: str, factory: Factory, version: int = 0) -> None:
    """Make ``factory(**arguments)`` available to ``make_game`` and as ``ppenvs/CamelCaseName-v0``.

    Raise ``version`` whenever the rules change, so that older datasets are not scored against new rules.
    """
    if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
        raise ValueError(f"a game's name is letters, digits and underscores, not {name!r}")
    if not callable(factory):
        raise ValueError(f"the factory of {name!r} must be a function that returns a Game")
    if name in _GAMES and _origin(_GAMES[name][0]) != _origin(
        factory
    ):  # a notebook may run its own cell again
        raise ValueError(f"a game called {name!r} is already registered; choose another name")
    _GAMES[name] = factory, whole_number("version", version, 0)
    if (env_id := environment_id(name)) in gymnasium.registry:
        return
    gymnasium.register(
        env_id,
        entry_point="ppenvs.envs.single:SingleSeatEnv",
        vector_entry_point="ppenvs.envs.vector:VectorSeatEnv",
        kwargs={"game": name},
    )
    if hasattr(pettingzoo, "register"):  # the oldest supported PettingZoo has no registry
        for api, entry in (("parallel", "parallel_env"), ("aec", "aec_env")):
            pettingzoo.register(
                api, env_id, entry_point=f"ppenvs.envs.parallel:{entry}", kwargs={"game": name}
            )


def _origin(factory: Factory) -> tuple[Any, ...]:
    return getattr(factory, "__module__", None), getattr(factory, "__qualname__", factory)


def game_factory(name: str) -> Factory:
    return _GAMES[choice("game", name, _GAMES)][0]


def in_suite(name: str | None) -> bool:
    """Whether a game ships with ppenvs, so that its name rebuilds it anywhere."""
    return name in _GAMES and str(_origin(_GAMES[name][0])[0]).startswith("ppenvs.")


def environment_id(name: str) -> str:
    return f"ppenvs/{name.title().replace('_', '').replace('-', '')}-v{_GAMES[name][1]}"


def game_names() -> list[str]:
    """The registered games. Each game of the suite builds with no argument."""
    return list(_GAMES)


def game_description(name: str) -> str:
    """The game's docstring, which says who knows what."""
    return inspect.getdoc(game_factory(name)) or ""


def game_arguments(name: str) -> list[str] | None:
    """The arguments that a game takes, or None if it takes any."""
    names = []
    for parameter in inspect.signature(game_factory(name)).parameters.values():
        if parameter.kind is not parameter.VAR_KEYWORD:
            names.append(parameter.name)
        elif unpacked := get_args(parameter.annotation):
            names += get_type_hints(unpacked[0])
        else:
            return None
    return names


def make_game(name: str, **arguments: Any) -> Game:
    """Build a registered game."""
    known = game_arguments(name)
    if known is not None and (unknown := [key for key in arguments if key not in known]):
        raise ValueError(
            f"{name} has no argument {unknown[0]!r}; it takes {', '.join(known) or 'none'}"
        )
    factory, version = _GAMES[name]
    game = factory(**arguments)
    if not isinstance(game, Game):
        raise ValueError(f"the factory of {name!r} returned {type(game).__name__}, not a Game")
    game = copy.copy(game)  # a factory may hand out one object under several names
    try:
        stored = json.loads(json.dumps(arguments, default=lambda value: value.tolist()))
        game.identity = {"name": name, "version": version, "arguments": stored}
    except (
        AttributeError,
        TypeError,
    ):  # arguments that JSON cannot hold: datasets keep the tables instead
        game.identity = None
    return game


def as_game(game: Game | str, **arguments: Any) -> Game:
    """A Game as it is, or a name built with ``arguments``."""
    if isinstance(game, str):
        return make_game(game, **arguments)
    if not isinstance(game, Game):
        raise ValueError(f"expected a Game or a game's name, not {type(game).__name__}")
    if arguments:
        raise ValueError(
            f"{', '.join(arguments)} can be given with a game's name, not with a built Game"
        )
    return game
