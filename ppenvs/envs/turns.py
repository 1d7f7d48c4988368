"""PettingZoo's turn-based view of a game."""

from operator import attrgetter
from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from ppenvs.core.checks import Array
from ppenvs.engine import Game
from ppenvs.envs.parallel import parallel_env


def _passed_on(name: str) -> Any:
    return property(attrgetter(f"env.{name}"))


class _InOrder(OrderEnforcingWrapper):
    """PettingZoo's checks of the order of calls, with direct paths to what every turn reads.

    The base class finds these attributes through ``__getattr__``, which takes most of an episode's
    time. Before a reset they do not exist, so ``__getattr__`` still raises its own error.
    """

    agents = _passed_on("agents")
    agent_selection = _passed_on("agent_selection")
    rewards = _passed_on("rewards")
    terminations = _passed_on("terminations")
    truncations = _passed_on("truncations")
    infos = _passed_on("infos")
    _cumulative_rewards = _passed_on("_cumulative_rewards")

    def __str__(self) -> str:
        return str(self.env)


def aec_env(game: Game | str = "first_price", **arguments: Any) -> AECEnv[str, Array, Any]:
    """Make a PettingZoo turn-based environment. No agent sees another's move of the same step.

    Args:
        game: A game, or its registered name.
        **arguments: For ``parallel_env``.

    Returns:
        The environment.
    """
    return _InOrder(parallel_to_aec_wrapper(parallel_env(game, **arguments)))
