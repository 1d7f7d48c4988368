"""Freezes new recipes of the catalogue and writes every card: ``python datasets/build.py``.

A recipe that is already frozen is never solved again. With ``--check``, nothing is written: every dataset is
rebuilt in memory and compared with its hash.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import softmax

import ppenvs
import pplearn
from ppenvs.catalog.cache import REWARD_STEP, content_hash
from ppenvs.catalog.entries import ENTRIES, RECIPES, ROWS, TIERS, WEIGHT, Entry, Recipe
from ppenvs.core.checks import Array, normalize
from pplearn.report.cards import card_files

HERE = Path(__file__).parent
FROZEN = HERE.parent / "ppenvs" / "catalog" / "frozen"
MARGIN = 4e-15  # no reward may lie this close to where the hash would round it the other way


def whole_weights(table: Array) -> list[Any]:
    """A policy as integers that add up to ``WEIGHT`` in each row."""
    cumulative = np.rint(normalize(table).cumsum(axis=-1) * WEIGHT).astype(np.int64)
    return np.diff(cumulative, prepend=0).tolist()


def half_trained(game: ppenvs.Game) -> list[Array]:
    """The average policies of self-play by exponential weights, when they first halve uniform play's NashConv."""
    scores, totals = ([np.zeros(game.spec.policy_shape(seat)) for seat in (0, 1)] for _ in range(2))
    target = pplearn.nash_conv(game, [None, None]) / 2
    while pplearn.nash_conv(game, averages := list(map(normalize, totals))) > target:
        policies = [softmax(score, axis=-1) for score in scores]
        for seat in (0, 1):
            scores[seat] += (
                0.2
                * game.payoff(seat).q(seat, policies)
                / game.state_prior.marginal(seat)[:, :, None]
            )
            totals[seat] += policies[seat]
    return averages


def played(entry: Entry, tables: dict[str, Any] | None = None) -> str:
    """The hash of an entry's rows, which must not hinge on the last places of a reward."""
    data = ppenvs.generate(entry.recipe.build(), None, ROWS, entry.behavior(tables), entry.seed)
    steps = data.to_pandas().filter(like="reward").to_numpy() / REWARD_STEP
    if np.abs(steps - np.floor(steps) - 0.5).min() * REWARD_STEP < MARGIN:
        raise SystemExit(
            f"a reward of {entry.id} lies on a rounding boundary of the hash; change its recipe"
        )
    return content_hash(data)


def freeze(recipe: Recipe) -> dict[str, Any]:
    game = recipe.build()
    solution = pplearn.solve(game, 1e-10 if game.zero_sum else 1e-8)
    if not solution.converged:
        raise SystemExit(
            f"{recipe.stem} has no expert: the solver stopped at a gap of {solution.gap:.3g}"
        )
    expert = [np.where(policy.table > 1e-5, policy.table, 0) for policy in solution.policies]
    nearby = [
        maximum_filter1d(1.0 * (table > 0), 2 * (recipe.size // 8) + 1, mode="constant")
        for table in expert
    ]
    profiles = {"expert": expert, "medium": half_trained(game), "nearby": nearby}
    tables = {name: list(map(whole_weights, profile)) for name, profile in profiles.items()}
    return {
        "hashes": {tier: played(Entry(recipe, tier), tables) for tier in TIERS},
        "tables": tables,
    }


def main() -> None:
    if sys.argv[1:] == ["--check"]:
        if wrong := [name for name, entry in ENTRIES.items() if played(entry) != entry.hash]:
            raise SystemExit(f"these datasets do not match their hashes: {', '.join(wrong)}")
        print(f"All {len(ENTRIES)} datasets match their hashes.")
        return
    for recipe in RECIPES:
        if not (path := FROZEN / recipe.file_name).exists():
            path.write_text(json.dumps(freeze(recipe), separators=(",", ":")) + "\n")
    for name, text in card_files().items():
        (HERE / name).parent.mkdir(exist_ok=True)
        (HERE / name).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
