"""Freezes new recipes of the catalogue and writes every card: ``python datasets/build.py``.

A recipe that is already frozen is never solved again. With ``--check``, nothing is written: every
dataset is rebuilt in memory and compared with its hash.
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
from ppenvs.catalog.base import WEIGHT, Entry, StoredTables
from ppenvs.catalog.cache import REWARD_STEP, content_hash
from ppenvs.catalog.entries import ENTRIES
from ppenvs.catalog.hard import HARD_ENTRIES, HARD_FILE, HardEntry
from ppenvs.catalog.standard import RECIPES, TIERS, Recipe, StandardEntry
from ppenvs.core.checks import Array, normalize
from pplearn.report.cards import card_files

HERE = Path(__file__).parent
FROZEN = HERE.parent / "ppenvs" / "catalog" / "frozen"

MARGIN = 4e-15
"""No reward may lie this close, a few last places, to where the hash would round it otherwise."""
LEARNING_RATE = 0.2
"""Of the medium tier's self-play: slow enough that it stops just under its target."""
ZERO_SUM_GAP = 1e-10
GENERAL_SUM_GAP = 1e-8
"""How nearly an expert is an equilibrium: about as nearly as stored weights can be."""
LEAST_PROBABILITY = 1e-5
"""An expert's smaller probabilities are the solver's residue, and would widen the narrow tier."""
HABIT = 0.8
"""How often a player of the trap family takes its trap, as that behaviour's description says."""


def whole_weights(table: Array) -> list[Any]:
    """A policy as integers that add up to ``WEIGHT`` in each row."""
    cumulative = np.rint(normalize(table).cumsum(axis=-1) * WEIGHT).astype(np.int64)
    return np.diff(cumulative, prepend=0).tolist()


def half_trained(game: ppenvs.Game) -> list[Array]:
    """Self-play by exponential weights, until its averages have half of uniform play's NashConv."""
    seats = range(game.players)
    scores = [np.zeros(game.spec.policy_shape(seat)) for seat in seats]
    totals = [np.zeros_like(score) for score in scores]
    target = pplearn.nash_conv(game, [None, None]) / 2
    while True:
        averages = [normalize(total) for total in totals]
        if pplearn.nash_conv(game, averages) <= target:
            return averages
        policies = [softmax(score, axis=-1) for score in scores]
        for seat in seats:
            values = game.payoff(seat).q(seat, policies)
            chances = game.state_prior.marginal(seat)[:, :, None]
            scores[seat] += LEARNING_RATE * values / chances
            totals[seat] += policies[seat]


def played(entry: Entry, tables: StoredTables | None = None) -> str:
    """The hash of an entry's rows, which must not hinge on the last places of a reward."""
    data = ppenvs.generate(entry.build(), None, entry.rows, entry.behavior(tables), entry.seed)
    steps = data.to_pandas().filter(like="reward").to_numpy() / REWARD_STEP
    clearance = np.abs(steps - np.floor(steps) - 0.5).min() * REWARD_STEP
    if clearance < MARGIN:
        raise SystemExit(
            f"a reward of {entry.id} lies on a rounding boundary of the hash; change its recipe"
        )
    return content_hash(data)


def experts(game: ppenvs.Game, name: str) -> list[Array]:
    """Each seat's table in an equilibrium. ``name`` is for the message if there is none."""
    solution = pplearn.solve(game, ZERO_SUM_GAP if game.zero_sum else GENERAL_SUM_GAP)
    if not solution.converged:
        raise SystemExit(f"{name} has no expert: the solver stopped at a gap of {solution.gap:.3g}")
    solved = [policy.table for policy in solution.policies]
    return [np.where(table > LEAST_PROBABILITY, table, 0) for table in solved]


def freeze(recipe: Recipe) -> dict[str, Any]:
    """The recipe's behaviour tables, and the hash of each tier's rows."""
    game = recipe.build()
    expert = experts(game, recipe.stem)
    window = 2 * (recipe.size // 8) + 1  # an eighth of the grid on either side
    nearby = [maximum_filter1d(1.0 * (table > 0), window, mode="constant") for table in expert]

    profiles = {"expert": expert, "medium": half_trained(game), "nearby": nearby}
    tables = {name: list(map(whole_weights, profile)) for name, profile in profiles.items()}
    hashes = {tier: played(StandardEntry(recipe, tier), tables) for tier in TIERS}
    return {"hashes": hashes, "tables": tables}


def hard_profiles(game: ppenvs.Game, name: str) -> dict[str, list[Array]]:
    """Each seat's tables under the names that the hard suite's behaviours use."""
    expert = experts(game, name)
    traps, habits = [], []
    for seat in range(game.players):
        decisions = game.decisions(seat)
        traps.append(decisions.best_response(-game.payoff(seat).q(seat, expert)))
        habits.append(HABIT * traps[seat] + (1 - HABIT) * decisions.uniform())
    return {"expert": expert, "trap": traps, "habit": habits}


def freeze_hard(entry: HardEntry) -> dict[str, Any]:
    """The tables that the entry's behaviour names, and the hash of its rows."""
    named = {name for profile in entry.played_by.profiles for name in profile} - {"uniform"}
    profiles = hard_profiles(entry.build(), entry.id) if named else {}
    tables = {name: list(map(whole_weights, profiles[name])) for name in sorted(named)}
    return {"hash": played(entry, tables), "tables": tables}


def freeze_hard_suite(path: Path) -> None:
    """Add the new ids to the hard suite's file, which has a line for each."""
    stored = json.loads(path.read_text()) if path.exists() else {}
    lines = []
    for entry in HARD_ENTRIES:
        record = stored.get(entry.id) or freeze_hard(entry)
        lines.append(f'"{entry.id}":{json.dumps(record, separators=(",", ":"))}')
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def check() -> None:
    """Stop unless every dataset is rebuilt to its hash."""
    wrong = [name for name, entry in ENTRIES.items() if played(entry) != entry.hash]
    if wrong:
        raise SystemExit(f"these datasets do not match their hashes: {', '.join(wrong)}")
    print(f"All {len(ENTRIES)} datasets match their hashes.")


def build() -> None:
    """Freeze the new recipes, and write every card."""
    for recipe in RECIPES:
        path = FROZEN / recipe.file_name
        if not path.exists():
            path.write_text(json.dumps(freeze(recipe), separators=(",", ":")) + "\n")
    freeze_hard_suite(FROZEN / HARD_FILE)
    for name, text in card_files().items():
        (HERE / name).parent.mkdir(exist_ok=True)
        (HERE / name).write_text(text, "utf-8")


if __name__ == "__main__":
    if sys.argv[1:] == ["--check"]:
        check()
    else:
        build()
