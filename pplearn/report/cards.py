"""The catalogue's cards: what each dataset is, worked out from its recipe without building it."""

from typing import TypedDict, cast

from ppenvs.catalog.entries import ENTRIES, ROWS, TIERS, Entry
from ppenvs.games.registry import game_description
from ppenvs.policies import as_behavior
from pplearn.evaluation.concentrability import coverage
from pplearn.evaluation.scoring import evaluate, nash_conv
from pplearn.report.text import markdown_table

SOLVER_NOISE = 1e-7  # linear programs meet their constraints to about this


class Card(TypedDict):
    """The facts about a catalogue dataset. Those that need a zero-sum game are None in others.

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


def _rounded(value: float) -> float:
    """Without the digits that depend on the solver or the machine."""
    if abs(value) <= SOLVER_NOISE:
        return 0.0
    denoised = float(f"{value:.7g}")  # so that an exact half rounds the same way everywhere
    return float(f"{denoised:.4g}")


def card(entry: Entry) -> Card:
    """Work out a catalogue dataset's card.

    Args:
        entry: The dataset's entry in the catalogue.

    Returns:
        Its facts, with figures to four significant digits.
    """
    game = entry.recipe.build()
    behavior = entry.behavior()
    profiles = as_behavior(game, behavior)
    averages = []
    for seat in range(game.players):
        averages.append(sum(weight * profile[seat].table for weight, profile in profiles))

    exploitability = value = concentrability = None
    if game.zero_sum:
        scores = [evaluate(game, table, seat) for seat, table in enumerate(averages)]
        exploitability = [_rounded(cast(float, score.exploitability)) for score in scores]
        value = _rounded(cast(float, scores[0].game_value))
        concentrability = _rounded(coverage(game, behavior).prescriptive)

    arguments = [f"{name}={given!r}" for name, given in entry.recipe.arguments.items()]
    return Card(
        id=entry.id,
        game=entry.recipe.game,
        arguments=", ".join(arguments),
        objective=game.objective,
        zero_sum=game.zero_sum,
        tier=entry.tier,
        behaviour=TIERS[entry.tier].description,
        behaviour_exploitability=exploitability,
        behaviour_nash_conv=_rounded(nash_conv(game, averages)),
        game_value=value,
        concentrability=concentrability,
        rows=ROWS,
        seed=entry.seed,
        hash=entry.hash,
    )


def _card_text(facts: Card) -> str:
    kind = "zero-sum" if facts["zero_sum"] else "general-sum"
    shown = {
        "Game": f"`make_game({facts['game']!r}, {facts['arguments']})`",
        "Objective": f"{facts['objective']} ({kind})",
        "Behaviour": facts["behaviour"],
        "Exploitability of the behaviour, players 0 and 1": facts["behaviour_exploitability"],
        "NashConv of the behaviour": facts["behaviour_nash_conv"],
        "Game value to player 0": facts["game_value"],
        "C\\*_Pres": facts["concentrability"],
        "Rows": facts["rows"],
        "Seed": f"`{facts['seed']}`",
        "Content hash": f"`{facts['hash']}`",
    }
    rows = [
        {"Fact": name, "Value": "not defined" if value is None else value}
        for name, value in shown.items()
    ]
    rules = game_description(facts["game"]).partition("\n")[0]
    return (
        f"# {facts['id']}\n\n{rules}\n\n{markdown_table(rows)}\n"
        f'Open it with `ppenvs.load_dataset("{facts["id"]}")`. '
        "[The catalogue](../../docs/catalogue.md) explains each line.\n"
    )


def _index_text(cards: list[Card]) -> str:
    rows = [
        {
            "Dataset": f"[{facts['id']}]({facts['id']}.md)",
            "NashConv of the behaviour": facts["behaviour_nash_conv"],
            "C\\*_Pres": facts["concentrability"],
        }
        for facts in cards
    ]
    return (
        "# Dataset cards\n\n`python datasets/build.py` writes this folder. "
        "[The catalogue](../docs/catalogue.md) explains the ids and tiers.\n\n"
        f"{markdown_table(rows)}"
    )


def card_files() -> dict[str, str]:
    """The text of each file under ``datasets/``, by its path there."""
    cards = [card(entry) for entry in ENTRIES.values()]
    pages = {f"{facts['id']}.md": _card_text(facts) for facts in cards}
    return {"README.md": _index_text(cards)} | pages
