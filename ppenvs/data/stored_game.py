"""How a dataset names the game and behaviour that produced it, and how that game is rebuilt."""

import json
from pathlib import Path

from ppenvs.core.checks import Array, Json
from ppenvs.core.priors import TablePrior
from ppenvs.core.spec import Spec
from ppenvs.data.archives import read_arrays, write_arrays
from ppenvs.data.provenance import fresh_label, short_digest
from ppenvs.data.stored_stages import describe_truth, from_truth_tables, truth_tables
from ppenvs.engine import Game, TableRules
from ppenvs.engine.fingerprints import MOST_DIGESTED_CELLS, digest
from ppenvs.engine.stages import StagedGame, Stages
from ppenvs.games.continuous import ContinuousGame
from ppenvs.games.registry import in_suite, make_game
from ppenvs.policies import Behavior, Policy, TablePolicy

MOST_INLINE_CELLS = 2**12
"""Entries of a behaviour's table that every shard's header repeats: under 100 kilobytes."""

GameRecord = Json
"""A header's ``game``: a ``fingerprint``; the ``name``, ``version`` and ``arguments`` of a
registered game; ``tables`` and ``noise`` where its tables are stored; and with several moves,
the ``digest`` of those tables and the ``agents``."""


def _stores_tables(game: Game) -> bool:
    """A user's game may be changed, or not be registered, when its dataset is opened."""
    return not in_suite(game.registered_name) and game.spec.cells <= MOST_DIGESTED_CELLS


def _paid_seats(game: Game) -> int:
    """The seats whose tables are stored. Where the rewards add up to 0, the second's follows."""
    return 1 if game.spec.constant_sum == 0 else game.players


def _tables(game: Game) -> dict[str, Array]:
    if isinstance(game, StagedGame):
        return truth_tables(game)
    rewards = {f"reward_{seat}": game.reward_table(seat) for seat in range(_paid_seats(game))}
    return {"prior": game.prior} | rewards


def describe_game(game: Game) -> GameRecord:
    """The game's identity, with a fingerprint that tells it from other games on the same grids.

    The fingerprint covers the whole tables of a game whose tables are stored. Otherwise it covers
    a fixed sample of states and rewards, so that equal arguments spelled differently agree.
    """
    identity = game.identity or {}
    if isinstance(game, StagedGame):
        truth = {} if in_suite(game.registered_name) else describe_truth(game)
        return identity | truth | {"fingerprint": game.fingerprint}
    if isinstance(game, ContinuousGame):
        return identity | {"fingerprint": game.fingerprint}
    if _stores_tables(game):
        fingerprint = game.fingerprints.whole(_paid_seats(game))
        return identity | {"tables": True, "noise": game.noise, "fingerprint": fingerprint}
    return identity | {"fingerprint": game.fingerprints.sampled}


def describe_behavior(behavior: Behavior) -> list[Json]:
    """Each profile's weight and policies: a small table in full, and else the kind of policy."""
    return [
        {"weight": weight, "policies": [_describe_policy(policy) for policy in profile]}
        for weight, profile in behavior
    ]


def _describe_policy(policy: Policy) -> object:
    if isinstance(policy, TablePolicy) and policy.table.size <= MOST_INLINE_CELLS:
        return policy.table.tolist()
    return policy.kind


def is_described_in_full(profiles: list[Json]) -> bool:
    """Whether what ``describe_behavior`` gave tells the behaviour from every other."""
    policies = [policy for profile in profiles for policy in profile["policies"]]
    return all(policy == "uniform" or isinstance(policy, list) for policy in policies)


def behavior_label(behavior: Behavior) -> str:
    """A label that two behaviours share only if they are the same, however large they are."""
    profiles = describe_behavior(behavior)
    text = json.dumps(profiles)
    if is_described_in_full(profiles):
        return short_digest(text)
    for _, profile in behavior:
        for policy in profile:
            try:
                text += digest(policy.arrays().values())
            except (ValueError, TypeError, NotImplementedError):
                return fresh_label()  # nothing shows whether a function is what it was before
    return short_digest(text)


def tables_label(record: GameRecord | None) -> str:
    """The digest that tells the game from others, and that names the file of its tables."""
    record = record or {}
    return str(record.get("digest", record.get("fingerprint")))


def store_game(folder: Path, game: Game, record: GameRecord) -> None:
    """Keep the tables of a user's game beside its dataset."""
    if record.get("tables"):
        write_arrays(folder, tables_label(record), lambda: _tables(game))


def rebuild_game(
    folder: Path | None, spec: Spec, record: GameRecord | None, protocol: Stages | None = None
) -> Game:
    """The game that ``describe_game`` described. One of several moves comes with its protocol.

    Raises:
        ValueError: If no game is described, its rules have changed, or its tables are damaged.
    """
    record = record or {}
    if record.get("tables") and folder:
        return _from_tables(read_arrays(folder, tables_label(record)), spec, record, protocol)
    if "name" in record and not record.get("tables"):
        return _from_registry(spec, record)
    if spec.stages is not None and record and not record.get("tables"):
        raise ValueError(
            "this dataset's game was too large to be stored with it; call with_game(game) on it, "
            "or log a game that register_game has named"
        )
    raise ValueError(
        "this dataset does not name a game that can be rebuilt; only generated datasets do"
    )


def _from_registry(spec: Spec, record: GameRecord) -> Game:
    game = make_game(record["name"], **record["arguments"])
    version = (game.identity or {}).get("version")
    unchanged = version == record["version"] and game.spec.shape == spec.shape
    if unchanged and not in_suite(game.name):  # a user may not have raised the version
        unchanged = describe_game(game)["fingerprint"] == record["fingerprint"]
    if not unchanged:
        raise ValueError(
            f"these rows came from version {record['version']} of {game.name}, "
            f"whose rules are not those of the registered game (version {version})"
        )
    return game


def _from_tables(
    tables: dict[str, Array], spec: Spec, record: GameRecord, protocol: Stages | None
) -> Game:
    if protocol is not None:
        game: Game = from_truth_tables(tables, protocol, spec, record)
    else:
        prior, *rewards = tables.values()
        grids = spec.contexts, spec.types, spec.actions
        game = Game(TablePrior(prior), TableRules(tuple(rewards)), *grids, noise=record["noise"])
        game.spec = spec
    if "name" in record:
        game.identity = {key: record[key] for key in ("name", "version", "arguments")}
    return game
