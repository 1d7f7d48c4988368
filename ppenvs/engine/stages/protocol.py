"""The public part of a game of several moves, and the plain data that a dataset keeps of it."""

from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import ClassVar

from ppenvs.core.checks import Array, Json
from ppenvs.core.progress import working
from ppenvs.core.spec import Spec
from ppenvs.core.views import Position
from ppenvs.engine.stages.rules import Actions, StageRules, Transition
from ppenvs.engine.stages.tables import MoveTable, tabulate
from ppenvs.engine.stages.tree import Tree

KINDS = {
    "bargaining": "ppenvs.games.bargaining:Bargaining",
    "best_and_final": "ppenvs.games.best_and_final:BestAndFinal",
    "dutch": "ppenvs.games.clocks:Dutch",
    "english": "ppenvs.games.clocks:English",
    "kuhn": "ppenvs.games.poker:Kuhn",
    "leduc": "ppenvs.games.poker:Leduc",
    "mdp": "ppenvs.episodic.game:MdpStages",
    "sequential_auction": "ppenvs.games.sequential:SequentialAuction",
}
"""The class of each ``Stages.kind``. It is rebuilt as ``cls(**arguments)``."""


class Stages(StageRules):
    """The protocol of a game: all that can happen, and neither how likely it is nor what it pays.

    It takes the arguments of ``StageRules``, and a subclass writes that class's rules.

    Attributes:
        kind: The name of a protocol of the suite in a dataset. None for any other.
        arguments: What rebuilds a protocol of the suite, as JSON holds it.
    """

    kind: ClassVar[str | None] = None
    arguments: Json

    @cached_property
    @working("building the game's tree")
    def tree(self) -> Tree:
        """Every episode that can happen, listed once.

        Raises:
            TooLargeError: The tree does not fit in memory.
            ValueError: A mask of legal actions shows a player something that it is not told.
        """
        return Tree(self)

    @cached_property
    @working("listing the game's moves")
    def table(self) -> MoveTable:
        """Every position and move as rows of codes, or a ``TooLargeError``."""
        return tabulate(self)

    def stored(self) -> tuple[Json, dict[str, Array]]:
        """The protocol as plain data, from which ``load_stages`` rebuilds it in any process.

        Returns:
            For a protocol of the suite, its name and arguments, and no arrays. For any other, its
            description and its ``table``.

        Raises:
            TooLargeError: It has too many positions to be tabulated.
        """
        own_class = f"{type(self).__module__}:{type(self).__name__}"
        if self.kind is not None and KINDS[self.kind] == own_class:
            return {"kind": self.kind, "arguments": self.arguments}, {}
        return {"kind": "table", "spec": self.spec.to_json()}, self.table.arrays()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "tree"}


class TableStages(Stages):
    """A protocol that looks its answers up.

    Args:
        spec: The grids and the sizes.
        arrays: What ``MoveTable.arrays`` gives.
    """

    def __init__(self, spec: Spec, arrays: Mapping[str, Array]) -> None:
        if spec.stages is None:
            raise ValueError("the description of a protocol must have stages")
        super().__init__(spec.types, spec.actions, **vars(spec.stages))
        self.table = MoveTable(self, **arrays)

    def legal(self, at: Position) -> list[Array]:
        """The stored masks."""
        return self.table.masks(at)

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """The stored fields, signals and ends."""
        return self.table.transition(self.table.rows(at, actions, outcome))

    def possible(self, at: Position, actions: Actions) -> Array:
        """The outcomes for which a move is stored."""
        return self.table.outcome_rows(at, actions) >= 0

    def dealable(self, types: tuple[Array, ...]) -> Array:
        """Whether the starting position is stored."""
        return self.table.positions_of(self.start(types)) >= 0


def load_stages(description: Json, arrays: Mapping[str, Array]) -> Stages:
    """Rebuild a protocol. The result holds nothing of the prior, chance's odds or the rewards.

    Args:
        description: The first part of what ``Stages.stored`` gave.
        arrays: The second part.

    Returns:
        The protocol.

    Raises:
        ValueError: The data are damaged, or are of a kind that this version does not know.
    """
    try:
        kind = description["kind"]
        if kind == "table":
            return TableStages(Spec.from_json(description["spec"]), arrays)
        if kind not in KINDS:
            raise ValueError(f"the protocol {kind!r} is unknown; upgrade pplearn")
        protocol: Stages = resolve_name(KINDS[kind])(**description["arguments"])
        return protocol
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"the stored protocol is damaged: {error!r}") from None
