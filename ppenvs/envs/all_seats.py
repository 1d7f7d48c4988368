"""Many copies of a game in which the agent plays every seat, for self-play and central critics."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from ppenvs.core.checks import Array
from ppenvs.core.continuous import checked_bids
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.envs.batch_dealer import AllSeatsDealer
from ppenvs.envs.copies import SeatCopies
from ppenvs.envs.one_move_copies import OneMoveCopies
from ppenvs.envs.spaces import state_space
from ppenvs.envs.staged_copies import StagedCopies
from ppenvs.games.continuous import ContinuousGame
from ppenvs.games.registry import as_game


class AllSeats(SeatCopies):
    """A vector environment whose observations, masks, actions and rewards have an axis of seats.

    It comes after the axis of the copies. An episode ends for all its seats at once, so the
    terminations are ``[copies]``.
    """

    @property
    def single_state_space(self) -> spaces.Box:
        """The space of one copy's full state."""
        return state_space(self.layout)

    def state(self) -> Array:
        """``[copies, state_size]``: the full state behind the latest observations.

        Raises:
            ValueError: If there has been no reset.
        """
        if not self._started:
            raise ValueError("there is no state before reset()")
        return self._states()

    @abstractmethod
    def _states(self) -> Array:
        """What ``state`` returns, as a new array."""

    def _actions_shape(self) -> tuple[int, ...]:
        return self.num_envs, self.game.players

    def _single_spaces(self) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
        observations, actions = super()._single_spaces()
        seats = self.game.players
        return batch_space(observations, seats), batch_space(actions, seats)

    def _seed_copy(self, copy: int, seed: int) -> None:
        raise ValueError("these copies share one stream: give one integer seed, and no reset_mask")


class OneMoveSeats(AllSeats, OneMoveCopies):
    """Every seat of a game of one move."""

    def _every_view(self) -> None:
        return None

    def _states(self) -> Array:
        contexts, *types = self._state
        return self.layout.states(contexts, types)

    def _observations(self) -> Array:
        contexts, *types = self._state
        views = [self.layout.observations(seat, contexts, own) for seat, own in enumerate(types)]
        return self._own(views)

    def _own(self, by_seat: Sequence[Array] | Array) -> Array:
        return np.stack(list(by_seat), axis=1)

    def _info(self) -> dict[str, Any]:
        return {} if self._padding is None else self._mask_info(self._padding)

    def _moves(self, actions: Array) -> list[Array]:
        seats = zip(self._checked(actions).T, self.game.spec.actions, strict=True)
        return [np.minimum(codes, len(grid) - 1) for codes, grid in seats]


class ContinuousSeats(OneMoveSeats):
    """Every seat of a continuous auction, with bids ``[copies, seats]`` or one more axis of 1."""

    game: ContinuousGame

    def _moves(self, actions: Array) -> list[Array]:
        bids = np.asarray(actions)
        if bids.shape not in (self._shape, (*self._shape, 1)):
            raise ValueError(f"actions must be bids of shape {self._shape}, not {bids.shape}")
        seats = bids.reshape(self._shape).T
        return [self.game.spec.played(checked_bids("actions", own, len(own))) for own in seats]


class StagedSeats(AllSeats, StagedCopies):
    """Every seat of a game of several moves."""

    def _new_batch(self, game: StagedGame) -> AllSeatsDealer:
        return AllSeatsDealer(game, self.num_envs)

    def _is_quicker_in_turn(self) -> bool:
        return False

    def _states(self) -> Array:
        return cast(AllSeatsDealer, self._batch).states.copy()


def batched_env(
    game: Game | str = "first_price",
    num_envs: int = 1,
    render_mode: str | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
    **arguments: Any,
) -> AllSeats:
    """Make copies of a game in which the agent plays every seat.

    It is a Gymnasium vector environment with observations ``[copies, seats, size]``, actions and
    rewards ``[copies, seats]``, and a ``state()``.

    Args:
        game: A game, or its registered name.
        num_envs: The number of copies.
        render_mode: None, ``ansi`` or ``rgb_array``.
        autoreset_mode: ``SameStep``, or ``NextStep``, in which the step after an episode's end is
            only a reset.
        **arguments: For ``make_game``, if ``game`` is a name.

    Returns:
        The environment.

    Raises:
        ValueError: If the name or an argument is not known.
        TooLargeError: If the copies do not fit in memory.
    """
    game = as_game(game, **arguments)
    if isinstance(game, StagedGame):
        return StagedSeats(num_envs, game, 0, None, render_mode, autoreset_mode)
    kind = ContinuousSeats if isinstance(game, ContinuousGame) else OneMoveSeats
    return kind(num_envs, game, 0, None, render_mode, autoreset_mode)
