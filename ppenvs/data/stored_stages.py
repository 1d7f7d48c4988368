"""How a dataset keeps a game of several moves: its public protocol, and apart from it the truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ppenvs.core.checks import Array, Json, TooLargeError
from ppenvs.core.spec import Spec
from ppenvs.core.views import Move, Position
from ppenvs.data.archives import read_arrays, write_arrays
from ppenvs.engine.fingerprints import DECIMALS, digest
from ppenvs.engine.stages import StagedGame, Stages, load_stages
from ppenvs.engine.stages.branching import BLOCK
from ppenvs.engine.stages.rules import Actions


def describe_protocol(protocol: Stages) -> Json | None:
    """A header's ``protocol``, or None for a user's own rules that are too large to be listed."""
    try:
        description, arrays = protocol.stored()
    except TooLargeError:
        return None
    if not arrays:
        return description
    return description | {"arrays": f"protocol-{digest(arrays.values())}"}


def store_protocol(folder: Path, protocol: Stages, record: Json) -> None:
    """Keep the arrays of a protocol that has some beside its dataset."""
    if "arrays" in record:
        write_arrays(folder, record["arrays"], lambda: protocol.stored()[1])


def rebuild_protocol(folder: Path | None, record: Json) -> Stages:
    """The protocol that ``describe_protocol`` described, or a ``ValueError`` if it is damaged."""
    arrays = {}
    if "arrays" in record and folder is not None:
        arrays = read_arrays(folder, record["arrays"])
    return load_stages(record, arrays)


def truth_tables(game: StagedGame) -> dict[str, Array]:
    """The prior, and the odds ``[E]`` and profits ``[P, E]`` of the moves in the protocol's table.

    Raises:
        TooLargeError: If the moves are too many to be listed.
    """
    table = game.protocol.table
    odds, profits = [], []
    for step in range(game.layout.steps):
        moves = table.step(step)
        for start in range(0, moves.at.size, BLOCK):
            move = moves.take(slice(start, start + BLOCK))
            odds.append(game.odds(move.at, move.actions)[np.arange(move.at.size), move.outcome])
            profits.append(np.array(game.profits(move)))
    (prior,) = game.state_prior.table()
    return {"prior": prior, "odds": np.concatenate(odds), "profits": np.hstack(profits)}


def describe_truth(game: StagedGame) -> Json:
    """What a header's ``game`` says of a user's game. Empty if that is too large to be stored."""
    try:
        tables = truth_tables(game)
    except TooLargeError:
        return {}
    whole = digest(np.round(table, DECIMALS) for table in tables.values())
    return {"tables": True, "digest": whole, "noise": game.noise, "agents": list(game.agents)}


@dataclass(frozen=True)
class _ListedTruth:
    """A game's odds and profits, looked up by the rows of its protocol's table."""

    protocol: Stages
    odds: Array
    profits: Array

    def pay(self, move: Move) -> list[Array]:
        return list(self.profits[:, self.protocol.table.rows(move.at, move.actions, move.outcome)])

    def chance(self, at: Position, actions: Actions) -> Array:
        rows = self.protocol.table.outcome_rows(at, actions)
        return np.where(rows >= 0, self.odds[rows], 0)


def from_truth_tables(
    tables: Mapping[str, Array], protocol: Stages, spec: Spec, record: Json
) -> StagedGame:
    """The game that ``truth_tables`` and ``describe_truth`` described."""
    truth = _ListedTruth(protocol, tables["odds"], tables["profits"])
    game = StagedGame(
        protocol,
        tables["prior"],
        truth.pay,
        truth.chance,
        objective=spec.objective,
        noise=record["noise"],
        reward_range=spec.reward_ranges[0],  # these two skip a search, and the spec replaces them
        zero_sum=False,
    )
    game.spec = spec
    game.agents = tuple(record["agents"])
    game.fingerprint = record["fingerprint"]
    return game
