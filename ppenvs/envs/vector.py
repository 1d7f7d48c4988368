"""The native Gymnasium vector environment of any game."""

from typing import Any

from gymnasium.vector import AutoresetMode

from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.envs.continuous_copies import ContinuousCopies
from ppenvs.envs.copies import SeatCopies
from ppenvs.envs.one_move_copies import OneMoveCopies
from ppenvs.envs.staged_copies import StagedCopies
from ppenvs.games.continuous import ContinuousGame
from ppenvs.games.registry import as_game


def vector_env(
    num_envs: int = 1,
    game: Game | str = "first_price",
    player: int = 0,
    opponent: object = None,
    render_mode: str | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
    **arguments: Any,
) -> SeatCopies:
    """Make copies of one seat of a game, which is what ``gymnasium.make_vec`` gives.

    Args:
        num_envs: The number of copies.
        game: A game, or its registered name.
        player: The seat that the agent takes.
        opponent: The rivals' policy, or a list with one for each. None is uniform.
        render_mode: None, ``ansi`` or ``rgb_array``.
        autoreset_mode: ``SameStep``, or for wrappers that demand it ``NextStep``, in which the
            step after an episode's end is only a reset.
        **arguments: For ``make_game``, if ``game`` is a name.

    Returns:
        The environment.
    """
    game = as_game(game, **arguments)
    if isinstance(game, StagedGame):
        return StagedCopies(num_envs, game, player, opponent, render_mode, autoreset_mode)
    kind = ContinuousCopies if isinstance(game, ContinuousGame) else OneMoveCopies
    return kind(num_envs, game, player, opponent, render_mode, autoreset_mode)
