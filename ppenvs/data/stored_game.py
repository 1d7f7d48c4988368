"""How a dataset names the game and behaviour that produced it, and how that game is rebuilt."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.files import replacing
from ppenvs.core.priors import TablePrior
from ppenvs.core.spec import Spec
from ppenvs.data.provenance import fresh_label, short_digest
from ppenvs.engine import Game, TableRules
from ppenvs.engine.fingerprints import MOST_DIGESTED_CELLS, digest
from ppenvs.games.registry import in_suite, make_game
from ppenvs.policies import Behavior, Policy, TablePolicy

TABLES_PATTERN = "_game-*.npz"

MOST_INLINE_CELLS = 2**12
"""Entries of a behaviour's table that every shard's header repeats: under 100 kilobytes."""

GameRecord = dict[str, Any]
"""A header's ``game``: a ``fingerprint``; the ``name``, ``version`` and ``arguments`` of a
registered game; and ``tables`` and ``noise`` where its tables are stored."""


def _stores_tables(game: Game) -> bool:
    """A user's game may be changed, or not be registered, when its dataset is opened."""
    return not in_suite(game.registered_name) and game.spec.cells <= MOST_DIGESTED_CELLS


def _paid_seats(game: Game) -> int:
    """The seats whose tables are stored. Where the rewards add up to 0, the second's follows."""
    return 1 if game.spec.constant_sum == 0 else game.players


def _tables(game: Game) -> dict[str, Array]:
    rewards = {f"reward_{seat}": game.reward_table(seat) for seat in range(_paid_seats(game))}
    return {"prior": game.prior} | rewards


def describe_game(game: Game) -> GameRecord:
    """The game's identity, with a fingerprint that tells it from other games on the same grids.

    The fingerprint covers the whole tables of a game whose tables are stored. Otherwise it covers
    a fixed sample of states and rewards, so that equal arguments spelled differently agree.
    """
    identity = game.identity or {}
    if _stores_tables(game):
        fingerprint = game.fingerprints.whole(_paid_seats(game))
        return identity | {"tables": True, "noise": game.noise, "fingerprint": fingerprint}
    return identity | {"fingerprint": game.fingerprints.sampled}


def describe_behavior(behavior: Behavior) -> list[dict[str, Any]]:
    """Each profile's weight and policies: a small table in full, and else the kind of policy."""
    return [
        {"weight": weight, "policies": [_describe_policy(policy) for policy in profile]}
        for weight, profile in behavior
    ]


def _describe_policy(policy: Policy) -> object:
    if isinstance(policy, TablePolicy) and policy.table.size <= MOST_INLINE_CELLS:
        return policy.table.tolist()
    return policy.kind


def is_described_in_full(profiles: list[dict[str, Any]]) -> bool:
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


def _tables_path(folder: Path, record: GameRecord) -> Path:
    return folder / TABLES_PATTERN.replace("*", record["fingerprint"])


def store_game(folder: Path, game: Game, record: GameRecord) -> None:
    """Keep the tables of a user's game beside its dataset."""
    path = _tables_path(folder, record)
    if record.get("tables") and not path.exists():
        contents: dict[str, Any] = _tables(game)
        with replacing(path) as temporary, open(temporary, "wb") as file:
            np.savez(file, **contents)


def rebuild_game(folder: Path | None, spec: Spec, record: GameRecord | None) -> Game:
    """The game that ``describe_game`` described.

    Raises:
        ValueError: If no game is described, its rules have changed, or its tables are damaged.
    """
    record = record or {}
    if record.get("tables") and folder:
        return _from_tables(_tables_path(folder, record), spec, record)
    if "name" in record and not record.get("tables"):
        return _from_registry(spec, record)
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


def _from_tables(path: Path, spec: Spec, record: GameRecord) -> Game:
    try:
        with np.load(path, allow_pickle=False) as archive:
            prior, *rewards = archive.values()
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    grids = spec.contexts, spec.types, spec.actions
    game = Game(TablePrior(prior), TableRules(tuple(rewards)), *grids, noise=record["noise"])
    game.spec = spec
    if "name" in record:
        game.identity = {key: record[key] for key in ("name", "version", "arguments")}
    return game
