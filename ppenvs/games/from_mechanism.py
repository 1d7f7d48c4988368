"""The game of a mechanism among bidders with private values."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

from ppenvs.core.priors import MixturePrior
from ppenvs.engine import Game
from ppenvs.games.draws import with_parts
from ppenvs.games.registry import register_game
from ppenvs.games.setting import Options, Setting, checked_risk_aversion
from ppenvs.mechanisms import MECHANISMS, Mechanism, MechanismRules, make_mechanism
from ppenvs.mechanisms.registry import add_mechanism


def mechanism_game(
    mechanism: Mechanism,
    setting: Setting,
    risk_aversion: float = 0.0,
    roles: str | Sequence[str] = "bidder",
    alike: bool = True,
    redraw: Callable[[MixturePrior], MixturePrior] | None = None,
) -> Game:
    """Seat bidders at a mechanism. A type is the bidder's own value or cost.

    Args:
        mechanism: Who wins and who pays.
        setting: The sizes, the contexts and the prior.
        risk_aversion: The bidders', from 0 to 0.99.
        roles: What the agents are called, for all or for each.
        alike: False if the game treats seats differently although the mechanism does not.
        redraw: Turns the setting's prior into the game's. By default each part of a type is drawn
            independently.

    Returns:
        The game.
    """
    rules = MechanismRules(mechanism, setting.market, checked_risk_aversion(risk_aversion))
    types = [mechanism.type_grid(seat, levels) for seat, levels in enumerate(setting.types)]
    bids = [mechanism.bid_grid(seat, levels) for seat, levels in enumerate(setting.actions)]
    shapes = [grid.values.shape for grid in types]
    if redraw is None and shapes != [(levels,) for levels in setting.types]:
        redraw = partial(with_parts, types)
    alike = alike and mechanism.alike and all(grid == types[0] for grid in types)
    return setting.build(rules, roles, types, bids, alike, redraw)


class MechanismFactory:
    """The game factory of a registered mechanism that has none written for it.

    It takes the mechanism's settings, ``risk_aversion`` and the shared arguments.

    Args:
        name: A key of ``MECHANISMS``.
    """

    def __init__(self, name: str) -> None:
        self._name = self.__qualname__ = name
        kind = MECHANISMS[name]
        self.__module__ = kind.__module__
        summary = (inspect.getdoc(kind) or name).split("\n\n")[0]
        self.__doc__ = f"{summary}\n\nEach bidder alone knows its own value or cost."
        parameter = inspect.Parameter
        own = kind.defaults() | {"risk_aversion": 0.0}
        named = [parameter(key, parameter.KEYWORD_ONLY, default=own[key]) for key in own]
        shared = parameter("options", parameter.VAR_KEYWORD, annotation=Unpack[Options])
        self.__signature__ = inspect.Signature([*named, shared])

    def __call__(self, risk_aversion: float = 0.0, **arguments: Any) -> Game:
        """Build the game."""
        kind = MECHANISMS[self._name]
        settings = {name: arguments.pop(name) for name in kind.defaults() if name in arguments}
        mechanism = make_mechanism(self._name, settings)
        arguments.setdefault("players", mechanism.players or mechanism.fewest_players)
        setting = Setting(**arguments)
        mechanism.require_players(self._name, setting.players)
        roles = ["seller" if mechanism.sells(seat) else "bidder" for seat in range(setting.players)]
        return mechanism_game(mechanism, setting, risk_aversion, roles)


def register_mechanism(name: str, mechanism: type[Mechanism], version: int = 0) -> None:
    """Make a mechanism a game for ``make_game``, and rules for ``import_log``.

    Args:
        name: Letters, digits, underscores and hyphens.
        mechanism: A subclass of ``Mechanism``. Its settings become the game's arguments.
        version: Raise it whenever the rules change.

    Raises:
        ValueError: The name is malformed or taken, or the class is not a complete mechanism.
    """
    before = dict(MECHANISMS)
    add_mechanism(name, mechanism)
    try:
        register_game(name, MechanismFactory(name), version)
    except ValueError:
        MECHANISMS.clear()
        MECHANISMS.update(before)
        raise
