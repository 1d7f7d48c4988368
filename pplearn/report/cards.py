"""The catalogue's cards: what each dataset is, worked out from its recipe without building it."""

import inspect
from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

import numpy as np

from ppenvs.catalog.base import Entry
from ppenvs.catalog.hard import FAMILIES, HARD_ENTRIES, HardEntry
from ppenvs.catalog.standard import STANDARD_ENTRIES, StandardEntry
from ppenvs.core.checks import Array
from ppenvs.engine import Game
from ppenvs.games.registry import game_description
from ppenvs.policies import as_behavior
from pplearn.evaluation.concentrability import coverage
from pplearn.evaluation.scoring import evaluate, nash_conv
from pplearn.report.text import markdown_table

SOLVER_NOISE = 1e-7  # linear programs meet their constraints to about this
USES = {
    "tune": "Tuning: develop learners and choose their settings on it.",
    "test": "Test: report on it, and tune nothing on it.",
}


class Card(TypedDict):
    """The facts about a standard dataset. Those that need a zero-sum game are None in others.

    Attributes:
        id: The dataset's id.
        game: The name of its game.
        arguments: The game's arguments, as they are written in Python.
        objective: ``profit`` or ``relative``.
        zero_sum: Whether the game is zero-sum.
        tier: The name of the behaviour that played.
        behaviour: That behaviour in a sentence.
        behaviour_exploitability: The exploitability of each seat's average policy.
        behaviour_nash_conv: The NashConv of those policies.
        game_value: The minimax value to player 0.
        concentrability: The prescriptive concentrability coefficient of the behaviour.
        rows: The number of episodes.
        seed: The seed that drew them.
        hash: The hash of their contents.
    """

    id: str
    game: str
    arguments: str
    objective: str
    zero_sum: bool
    tier: str
    behaviour: str
    behaviour_exploitability: list[float] | None
    behaviour_nash_conv: float
    game_value: float | None
    concentrability: float | None
    rows: int
    seed: int
    hash: str


class HardCard(TypedDict):
    """The facts about a dataset of the hard suite.

    Attributes:
        id: The dataset's id.
        family: The name of its family.
        split: ``tune`` or ``test``.
        difficulty: What makes it hard.
        game: How its game is made.
        arguments: The arguments of that construction, as they are written in Python.
        size: The game's players, types and actions.
        behaviour: The behaviour that played, in a sentence.
        uniform_nash_conv: The NashConv of uniform play.
        behaviour_nash_conv: That of each seat's average policy in the log.
        concentrability: C*_Pres, where the behaviour is not uniform.
        full_information_concentrability: C*_Full, likewise.
        rows: The number of episodes.
        seed: The seed that drew the game and the rows.
        hash: The hash of their contents.
    """

    id: str
    family: str
    split: str
    difficulty: str
    game: str
    arguments: str
    size: str
    behaviour: str
    uniform_nash_conv: float
    behaviour_nash_conv: float
    concentrability: float | None
    full_information_concentrability: float | None
    rows: int
    seed: int
    hash: str


def _rounded(value: float) -> float:
    """Without the digits that depend on the solver or the machine."""
    if abs(value) <= SOLVER_NOISE:
        return 0.0
    denoised = float(f"{value:.7g}")  # so that an exact half rounds the same way everywhere
    return float(f"{denoised:.4g}")


def _written(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={given!r}" for name, given in arguments.items())


def _average_policies(game: Game, entry: Entry) -> list[Array]:
    """Each seat's table ``[C, X, A]``, averaged over the behaviour's profiles."""
    profiles = as_behavior(game, entry.behavior())
    averages = []
    for seat in range(game.players):
        parts = [weight * profile[seat].table for weight, profile in profiles]
        averages.append(np.sum(parts, axis=0))
    return averages


def card(entry: Entry) -> Card | HardCard:
    """Work out a catalogue dataset's card.

    Args:
        entry: The dataset's entry in the catalogue.

    Returns:
        Its facts, with figures to four significant digits.
    """
    if isinstance(entry, HardEntry):
        return _hard_card(entry)
    return _standard_card(cast(StandardEntry, entry))


def _hard_card(entry: HardEntry) -> HardCard:
    game, behavior, family = entry.build(), entry.behavior(), FAMILIES[entry.family]
    uniform = logged = nash_conv(game, [None] * game.players)
    prescriptive = full_information = None
    if behavior is not None:
        logged = nash_conv(game, _average_policies(game, entry))
        coefficients = coverage(game, behavior)
        prescriptive = _rounded(coefficients.prescriptive)
        full_information = _rounded(coefficients.full_information)
    sizes, _, _ = game.spec.describe().rpartition(", ")  # a table has no objective to state
    return HardCard(
        id=entry.id,
        family=entry.family,
        split=entry.split,
        difficulty=family.difficulty,
        game=" ".join((inspect.getdoc(family.construction) or "").split()),
        arguments=_written(entry.arguments),
        size=f"{sizes}, {'zero-sum' if game.zero_sum else 'general-sum'}",
        behaviour=entry.played_by.description,
        uniform_nash_conv=_rounded(uniform),
        behaviour_nash_conv=_rounded(logged),
        concentrability=prescriptive,
        full_information_concentrability=full_information,
        rows=entry.rows,
        seed=entry.seed,
        hash=entry.hash,
    )


def _standard_card(entry: StandardEntry) -> Card:
    game = entry.build()
    averages = _average_policies(game, entry)
    exploitability = value = concentrability = None
    if game.zero_sum:
        scores = [evaluate(game, table, seat) for seat, table in enumerate(averages)]
        exploitability = [_rounded(cast(float, score.exploitability)) for score in scores]
        value = _rounded(cast(float, scores[0].game_value))
        concentrability = _rounded(coverage(game, entry.behavior()).prescriptive)

    return Card(
        id=entry.id,
        game=entry.recipe.game,
        arguments=_written(entry.recipe.arguments),
        objective=game.objective,
        zero_sum=game.zero_sum,
        tier=entry.tier,
        behaviour=entry.played_by.description,
        behaviour_exploitability=exploitability,
        behaviour_nash_conv=_rounded(nash_conv(game, averages)),
        game_value=value,
        concentrability=concentrability,
        rows=entry.rows,
        seed=entry.seed,
        hash=entry.hash,
    )


def _page(facts: Card | HardCard, opening: str, own: Mapping[str, object]) -> str:
    """A card in Markdown, from its first paragraph and the lines that depend on its suite."""
    shown = {
        **own,
        "Rows": facts["rows"],
        "Seed": f"`{facts['seed']}`",
        "Content hash": f"`{facts['hash']}`",
    }
    rows = [
        {"Fact": name, "Value": "not defined" if value is None else value}
        for name, value in shown.items()
    ]
    return (
        f"# {facts['id']}\n\n{opening}\n\n{markdown_table(rows)}\n"
        f'Open it with `ppenvs.load_dataset("{facts["id"]}")`. '
        "[The catalogue](../../docs/catalogue.md) explains each line.\n"
    )


def _hard_text(facts: HardCard) -> str:
    shown = {
        "Use": USES[facts["split"]],
        "Game": facts["game"],
        "Arguments": f"`{facts['arguments']}`",
        "Size": facts["size"],
        "Behaviour": facts["behaviour"],
        "NashConv of uniform play": facts["uniform_nash_conv"],
        "NashConv of the behaviour": facts["behaviour_nash_conv"],
    }
    if facts["concentrability"] is not None:
        shown["C\\*_Pres"] = facts["concentrability"]
        shown["C\\*_Full"] = facts["full_information_concentrability"]
    difficulty = facts["difficulty"].replace("*", "\\*")
    return _page(facts, f"**What makes it hard.** {difficulty}", shown)


def _standard_text(facts: Card) -> str:
    kind = "zero-sum" if facts["zero_sum"] else "general-sum"
    shown = {
        "Game": f"`make_game({facts['game']!r}, {facts['arguments']})`",
        "Objective": f"{facts['objective']} ({kind})",
        "Behaviour": facts["behaviour"],
        "Exploitability of the behaviour, players 0 and 1": facts["behaviour_exploitability"],
        "NashConv of the behaviour": facts["behaviour_nash_conv"],
        "Game value to player 0": facts["game_value"],
        "C\\*_Pres": facts["concentrability"],
    }
    rules = game_description(facts["game"]).partition("\n")[0]
    return _page(facts, rules, shown)


def _index_text(standard: Sequence[Card], hard: Sequence[HardCard]) -> str:
    standard_rows = [
        {
            "Dataset": f"[{facts['id']}]({facts['id']}.md)",
            "NashConv of the behaviour": facts["behaviour_nash_conv"],
            "C\\*_Pres": facts["concentrability"],
        }
        for facts in standard
    ]
    hard_rows = [
        {"Dataset": f"[{facts['id']}]({facts['id']}.md)", "Size": facts["size"]} for facts in hard
    ]
    return (
        "# Dataset cards\n\n`python datasets/build.py` writes this folder. "
        "[The catalogue](../docs/catalogue.md) explains the ids, tiers and families.\n\n"
        f"## The standard suite\n\n{markdown_table(standard_rows)}\n"
        f"## The hard suite\n\n{markdown_table(hard_rows)}"
    )


def card_files() -> dict[str, str]:
    """The text of each file under ``datasets/``, by its path there."""
    standard = list(map(_standard_card, STANDARD_ENTRIES))
    hard = list(map(_hard_card, HARD_ENTRIES))
    pages = {f"{facts['id']}.md": _standard_text(facts) for facts in standard}
    pages |= {f"{facts['id']}.md": _hard_text(facts) for facts in hard}
    return {"README.md": _index_text(standard, hard)} | pages
