"""Policies: what a player does with the context and its own type. None can see a rival's type."""

import json
import zipfile
import zlib
from abc import ABC, abstractmethod
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from ppenvs.core.checks import Array, distribution, require_memory
from ppenvs.core.files import PathLike, replacing
from ppenvs.core.grids import Grid
from ppenvs.core.observations import Layout
from ppenvs.core.sampling import Bits, invert, uniform
from ppenvs.core.spec import Spec

FORMAT_VERSION = 1
KINDS = {
    "table": "ppenvs.policies.policy:TablePolicy",
    "network": "ppenvs.policies.network:NetworkPolicy",
    "capped": "ppenvs.policies.capped:CappedPolicy",
    "truthful": "ppenvs.policies.truthful:TruthfulPolicy",
    "uniform": "ppenvs.policies.seating:UniformPolicy",
}


def draw_rows(probabilities: Array, bits: Bits) -> Array:
    """One outcome from each row of ``[n, outcomes]``."""
    return invert(probabilities, uniform(bits, len(probabilities)) * probabilities.sum(axis=1))[0]


class Policy(ABC):
    """A policy for one seat. ``game`` is the name of the game that it was made for, if that is known.

    A subclass listed in ``KINDS`` is rebuilt as ``cls(spec, player, game=game, **arrays)``.
    """

    kind: ClassVar[str]

    def __init__(self, spec: Spec, player: int, game: str | None = None) -> None:
        self.spec = spec
        self.player = spec.seat(player)
        self.game = game

    @abstractmethod
    def at(self, contexts: Array) -> Array:
        """The probabilities ``[n, X, A]`` in the contexts with these codes."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """The arrays that define the policy."""

    def at_raw(self, context: Any) -> Array:
        """The probabilities ``[X, A]`` in a context given by its raw value."""
        grid = self.spec.contexts
        only = len(grid) == 1 and context is None
        return self.at(np.array([0 if only else grid.code(context, "context")]))[0]

    def rows(self, contexts: Array, types: Array) -> Array:
        """The probabilities ``[n, A]`` for columns of context and type codes."""
        return self.at(contexts)[np.arange(len(contexts)), types]

    def over(self, contexts: Grid) -> "Policy":
        """The same policy on another list of contexts if it is a function of their values, and else itself."""
        return self

    @cached_property
    def table(self) -> Array:
        """The probabilities ``[C, X, A]``."""
        shape = self.spec.policy_shape(self.player)
        require_memory(
            8.0 * shape[0] * shape[1] * shape[2],
            "this policy's table",
            "use probabilities() or at()",
        )
        return self.at(np.arange(shape[0]))

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.spec)

    @property
    def action_values(self) -> Array:
        """What each action code means."""
        return self.spec.actions[self.player].values

    def probabilities(self, context: Any = None, type: Any = None) -> Array:
        """Each action's probability given raw values. Where there is only one value, None will do."""
        grid = self.spec.types[self.player]
        return self.at_raw(context)[
            0 if len(grid) == 1 and type is None else grid.code(type, "type")
        ].copy()

    def act(self, observation: Any, rng: np.random.Generator | int | None = None) -> Any:
        """An action drawn for an environment's observation, or an array of them for a batch."""
        contexts, types, seats = self.layout.decode(observation)
        if not self.spec.symmetric and (seats != self.player).any():
            raise ValueError(
                f"this policy was made for player {self.player}, but the observation is another seat's"
            )
        actions = draw_rows(
            self.rows(contexts.reshape(-1), types.reshape(-1)),
            np.random.default_rng(rng).bit_generator,
        )
        return actions if contexts.ndim else int(actions[0])

    def save(self, path: PathLike) -> None:
        """Write a NumPy archive, with no pickle, under exactly this name."""
        header = {
            "format": FORMAT_VERSION,
            "kind": self.kind,
            "player": self.player,
            "game": self.game,
        }
        text = json.dumps(header | {"spec": self.spec.to_json()}).encode()
        contents: dict[str, Any] = {"header": np.frombuffer(text, np.uint8), **self.arrays()}
        with replacing(path) as temporary, open(temporary, "wb") as file:
            np.savez_compressed(file, **contents)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.table, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for player {self.player}: {self.spec.describe()}>"


class TablePolicy(Policy):
    """A policy stored as its table ``[C, X, A]``."""

    kind = "table"

    def __init__(self, spec: Spec, player: int, table: Any, game: str | None = None) -> None:
        super().__init__(spec, player, game)
        self.table = distribution("the policy", table)
        if self.table.shape != spec.policy_shape(player):
            raise ValueError(
                f"player {player}'s policy must have shape {spec.policy_shape(player)} "
                f"(contexts, types, actions), not {self.table.shape}"
            )

    def at(self, contexts: Array) -> Array:
        return self.table[contexts]

    def rows(self, contexts: Array, types: Array) -> Array:
        return self.table[contexts, types]

    def arrays(self) -> dict[str, Array]:
        return {"table": self.table}


def load_policy(path: PathLike) -> Policy:
    """Read a policy that ``Policy.save`` wrote."""
    with open(path, "rb") as file:
        try:
            if not zipfile.is_zipfile(file):
                raise ValueError("it is empty, cut short or another kind of file")
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop("header").tobytes())
            if header["format"] > FORMAT_VERSION:
                raise ValueError(f"its format version {header['format']} is newer; upgrade pplearn")
            kind = resolve_name(KINDS[header["kind"]])
            policy: Policy = kind(
                Spec.from_json(header["spec"]), header["player"], game=header["game"], **arrays
            )
        except KeyError as error:
            raise ValueError(f"{path} is not a readable policy: it has no {error}") from None
        except (
            ValueError,
            TypeError,
            EOFError,
            OSError,
            RuntimeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise ValueError(f"{path} is not a readable policy: {error}") from None
    return policy
