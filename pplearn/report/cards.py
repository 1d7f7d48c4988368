"""The catalogue's cards: what each dataset is, worked out from its recipe without building it."""

from typing import Any

from ppenvs.catalog.entries import ENTRIES, ROWS, TIERS, Entry
from ppenvs.games.registry import game_description
from ppenvs.policies import as_behavior
from pplearn.evaluation.concentrability import coverage
from pplearn.evaluation.scoring import evaluate, nash_conv
from pplearn.report.text import cell


def _steady(value: float) -> float:
    """Without the digits that depend on the solver or the machine. Rounding twice settles exact halves."""
    return float(f"{float(f'{value:.7g}'):.4g}") if abs(value) > 1e-7 else 0.0


def card(entry: Entry) -> dict[str, Any]:
    """The behaviour is scored by each seat's average policy. What needs a zero-sum game is None in others."""
    game, behavior = entry.recipe.build(), entry.behavior()
    profiles = as_behavior(game, behavior)
    averages = [
        sum(weight * profile[seat].table for weight, profile in profiles) for seat in (0, 1)
    ]
    scores = [evaluate(game, table, seat) for seat, table in enumerate(averages) if game.zero_sum]
    return {
        "id": entry.id,
        "game": entry.recipe.game,
        "arguments": ", ".join(
            f"{name}={value!r}" for name, value in entry.recipe.arguments.items()
        ),
        "objective": game.objective,
        "zero_sum": game.zero_sum,
        "tier": entry.tier,
        "behaviour": TIERS[entry.tier].description,
        "behaviour_exploitability": [_steady(score.exploitability) for score in scores] or None,
        "behaviour_nash_conv": _steady(nash_conv(game, averages)),
        "game_value": _steady(scores[0].game_value) if scores else None,
        "concentrability": _steady(coverage(game, behavior).prescriptive) if scores else None,
        "rows": ROWS,
        "seed": entry.seed,
        "hash": entry.hash,
    }


def markdown_table(rows: list[dict[str, Any]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _page(facts: dict[str, Any]) -> str:
    shown = {
        "Game": f"`make_game({facts['game']!r}, {facts['arguments']})`",
        "Objective": f"{facts['objective']} ({'zero' if facts['zero_sum'] else 'general'}-sum)",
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


def card_files() -> dict[str, str]:
    """The text of each file under ``datasets/``, by its path there."""
    cards = list(map(card, ENTRIES.values()))
    rows = [
        {
            "Dataset": f"[{facts['id']}]({facts['id']}.md)",
            "NashConv of the behaviour": facts["behaviour_nash_conv"],
            "C\\*_Pres": facts["concentrability"],
        }
        for facts in cards
    ]
    index = (
        "# Dataset cards\n\n`python datasets/build.py` writes this folder. "
        f"[The catalogue](../docs/catalogue.md) explains the ids and tiers.\n\n{markdown_table(rows)}"
    )
    return {"README.md": index} | {f"{facts['id']}.md": _page(facts) for facts in cards}
