"""What every policy can do. None sees, or holds, a rival's type."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.files import PathLike
from ppenvs.core.grids import Grid
from ppenvs.core.observations import Layout
from ppenvs.core.sampling import draw_rows
from ppenvs.core.spec import Spec
from ppenvs.policies.archive import write_archive


class Policy(ABC):
    """What one seat does, given the context and its own type.

    Args:
        spec: The description of the game or the log.
        player: The seat.
        game: The name of the game that the policy was made for, if that is known.

    Attributes:
        kind: The name of the subclass in a saved file.
        spec: The part of the description that this player may know: see ``Spec.seen_by``.
        fingerprint: The digest of the game that the policy was made for, if that is known. A game
            with another prior or other rewards then refuses the policy.
    """

    kind: ClassVar[str]

    def __init__(self, spec: Spec, player: int, game: str | None = None) -> None:
        self.player = spec.seat(player)
        self.spec = spec.seen_by(self.player)
        self.game = game
        self.fingerprint: str | None = None

    @abstractmethod
    def at(self, contexts: Array) -> Array:
        """The probabilities ``[n, X, A]`` in the contexts with the codes ``[n]``."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """The arrays that define the policy, named as its constructor's arguments."""

    def at_raw(self, context: ArrayLike | None) -> Array:
        """The probabilities ``[X, A]`` in a context given by its raw value."""
        code = _code(self.spec.contexts, context, "context")
        return self.at(np.array([code]))[0]

    def rows(self, contexts: Array, types: Array) -> Array:
        """The probabilities ``[n, A]`` for columns ``[n]`` of context and type codes."""
        return self.at(contexts)[np.arange(len(contexts)), types]

    @cached_property
    def table(self) -> Array:
        """The probabilities ``[C, X, A]``, or a ``TooLargeError`` if they do not fit in memory."""
        size = 8.0 * prod(self.spec.policy_shape(self.player))
        require_memory(size, "this policy's table", "use probabilities() or at()")
        return self.at(np.arange(len(self.spec.contexts)))

    @cached_property
    def layout(self) -> Layout:
        """Where the parts of an environment's observation lie."""
        return Layout(self.spec)

    @property
    def action_values(self) -> Array:
        """What each action code means."""
        return self.spec.actions[self.player].values

    def probabilities(
        self, context: ArrayLike | None = None, type: ArrayLike | None = None
    ) -> Array:
        """Each action's probability, given raw values.

        A number goes to its bin or to the nearest known value.

        Args:
            context: The public context. Where there is only one, None will do.
            type: The player's own type, likewise.

        Returns:
            The probabilities ``[A]`` of ``action_values``.

        Raises:
            ValueError: A label is unknown, or a number is far outside the known ones.
        """
        by_type = self.at_raw(context)
        return by_type[_code(self.spec.types[self.player], type, "type")].copy()

    def act(
        self, observation: ArrayLike, rng: np.random.Generator | int | None = None
    ) -> int | Array:
        """Draw an action for an environment's observation.

        Args:
            observation: One observation ``[size]``, or a batch ``[n, size]``.
            rng: A generator or a seed.

        Returns:
            The action's code, or the codes ``[n]`` for a batch.

        Raises:
            ValueError: The observation is another game's or another seat's.
        """
        contexts, types, seats = self.layout.decode(observation)
        if not self.spec.symmetric and (seats != self.player).any():
            raise ValueError(
                f"this policy was made for player {self.player}, "
                "but the observation is another seat's"
            )
        probabilities = self.rows(contexts.reshape(-1), types.reshape(-1))
        actions = draw_rows(probabilities, np.random.default_rng(rng).bit_generator)
        return actions if contexts.ndim else int(actions[0])

    def save(self, path: PathLike, *, compress: bool = True) -> None:
        """Write a NumPy archive, with no pickle, that ``load_policy`` reads.

        Args:
            path: The file's exact name. A file that is there is replaced.
            compress: Whether to make the file small, which takes about 25 ms a megabyte.
        """
        header = {
            "kind": self.kind,
            "player": self.player,
            "game": self.game,
            "fingerprint": self.fingerprint,
            "spec": self.spec.to_json(),
        }
        write_archive(path, header, self.arrays(), compress)

    def made_for(self, game: str | None, fingerprint: str | None) -> Self:
        """Say which game the policy is for, so that other games refuse it.

        Args:
            game: The game's registered name, or None.
            fingerprint: Its ``fingerprints.quick`` or the one in its dataset's header, or None.

        Returns:
            A copy that shares the policy's arrays.
        """
        stamped = copy.copy(self)
        stamped.game = game
        stamped.fingerprint = fingerprint
        return stamped

    def over(self, contexts: Grid) -> "Policy":
        """The policy on other contexts if it is a function of their values, and else itself."""
        return self

    def select_types(self, codes: Array) -> "Policy":
        """Forget all but some types, such as those that only a rival had on a shared grid.

        Args:
            codes: The increasing codes of the types to keep, on a grid without bins.

        Returns:
            The policy with its types numbered afresh. It acts as before on the raw values kept.
        """
        grid = self.spec.types[self.player]
        if len(codes) == len(grid):
            return self
        # Every seat's grid shrinks, so that an observation in the old numbering is refused.
        spec = replace(self.spec, types=(grid.select(codes),) * self.spec.players)
        rebuild: type = type(self)
        policy: Policy = rebuild(spec, self.player, **self._arrays_of_types(codes))
        return policy.made_for(self.game, self.fingerprint)

    def _arrays_of_types(self, codes: Array) -> dict[str, Array]:
        arrays = self.arrays()
        if "table" in arrays:
            arrays["table"] = arrays["table"][:, codes]
        return arrays

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.table, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for player {self.player}: {self.spec.describe()}>"


def _code(grid: Grid, value: ArrayLike | None, what: str) -> int:
    """The code of a raw value, which may be left out where there is only one."""
    return 0 if value is None and len(grid) == 1 else grid.code(value, what)
