"""How a dataset names the game and behaviour that produced it, and how that game is rebuilt."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.files import replacing
from ppenvs.core.priors import TablePrior
from ppenvs.core.sampling import stream
from ppenvs.core.spec import Spec
from ppenvs.data.provenance import fresh_label, short_digest
from ppenvs.engine import Game, TableRules, probes
from ppenvs.games.registry import in_suite, make_game
from ppenvs.policies import Behavior, FunctionPolicy, Policy, TablePolicy

TABLES_PATTERN = "_game-*.npz"

MOST_STORED_CELLS = 2**25
MOST_INLINE_CELLS = 2**12


def _stores_tables(game: Game) -> bool:
    """A user's game may be changed or not registered when its dataset is opened, so its tables go along."""
    return not in_suite(game.registered_name) and game.spec.cells <= MOST_STORED_CELLS


def _tables(game: Game) -> dict[str, Array]:
    players = 1 if game.spec.constant_sum == 0 else game.players
    return {"prior": game.prior} | {f"reward_{i}": game.reward_table(i) for i in range(players)}


def _digest(arrays: Any) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update((np.ascontiguousarray(array, "<f8") + 0.0).data)
    return digest.hexdigest()[:16]


def describe_game(game: Game) -> dict[str, Any]:
    """The game's identity, with a fingerprint that tells it from other games on the same grids.

    The fingerprint covers the whole tables of a game whose tables are stored. Otherwise it
    covers a fixed sample of states and rewards, so that equal arguments spelled differently agree.
    """
    if _stores_tables(game):
        return (game.identity or {}) | {
            "tables": True,
            "noise": game.noise,
            "fingerprint": _digest(_tables(game).values()),
        }
    contexts, types = game.state_prior.sample(stream(0), 4096)
    rewards = np.round(game.mean_rewards(probes(game.spec.shape, 4096)), 7)
    return (game.identity or {}) | {"fingerprint": _digest([contexts, *types, rewards])}


def describe_behavior(behavior: Behavior) -> list[dict[str, Any]]:
    """Each profile's weight and policies: a small table in full, and else the kind of policy."""
    return [
        {"weight": weight, "policies": [_describe_policy(policy) for policy in profile]}
        for weight, profile in behavior
    ]


def _describe_policy(policy: Policy) -> Any:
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
            if isinstance(policy, FunctionPolicy):
                return fresh_label()  # nothing shows whether it is the function it was before
            text += _digest(policy.arrays().values())
    return short_digest(text)


def tables_path(folder: Path, described: dict[str, Any]) -> Path:
    return folder / f"_game-{described['fingerprint']}.npz"


def store_game(folder: Path, game: Game, described: dict[str, Any]) -> None:
    """Keep the tables of a user's game beside its dataset."""
    if described.get("tables") and not (path := tables_path(folder, described)).exists():
        contents: dict[str, Any] = _tables(game)
        with replacing(path) as temporary, open(temporary, "wb") as file:
            np.savez(file, **contents)


def rebuild_game(folder: Path | None, spec: Spec, described: dict[str, Any] | None) -> Game:
    """The game that ``describe_game`` described."""
    if described and "name" in described and not described.get("tables"):
        game = make_game(described["name"], **described["arguments"])
        version = (game.identity or {}).get("version")
        changed = (
            not in_suite(game.name)
            and describe_game(game)["fingerprint"] != described["fingerprint"]
        )
        if changed or version != described["version"] or game.spec.shape != spec.shape:
            raise ValueError(
                f"these rows came from version {described['version']} of {game.name}, "
                f"whose rules are not those of the registered game (version {version})"
            )
        return game
    if not (described and described.get("tables") and folder):
        raise ValueError(
            "this dataset does not name a game that can be rebuilt; only generated datasets do"
        )
    path = tables_path(folder, described)
    try:
        with np.load(path, allow_pickle=False) as archive:
            prior, *rewards = archive.values()
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    grids = spec.contexts, spec.types, spec.actions
    game = Game(TablePrior(prior), TableRules(tuple(rewards)), *grids, noise=described["noise"])
    game.spec = spec
    if "name" in described:
        game.identity = {key: described[key] for key in ("name", "version", "arguments")}
    return game
