"""Writes a page for each game from its docstring and signature: python docs/build_games.py"""

import inspect
from pathlib import Path

import ppenvs
from ppenvs.games.registry import environment_id, game_factory

FOLDER = Path(__file__).parent / "games"
NAMES = [*ppenvs.game_names(), *ppenvs.staged_game_names()]
SHARED = "[the shared ones](../games.md#shared-arguments)"
SHARED_BY_STAGES = "[the shared ones](../several-moves.md#shared-arguments)"


def arguments(name: str, shared: str) -> str:
    parameters = inspect.signature(game_factory(name)).parameters
    named = [each for each in parameters.values() if each.kind is not each.VAR_KEYWORD]
    own = ", ".join(f"`{each.name}={each.default!r}`" for each in named)
    parts = [own, shared if "options" in parameters else ""]
    return ", and ".join(filter(None, parts)) or "None"


def codes(sizes: dict[str, int]) -> str:
    return ", ".join(f"`{name}` ({size})" for name, size in sizes.items())


def page(name: str) -> str:
    game = ppenvs.make_game(name)
    stages = game.spec.stages
    low, high = game.reward_range
    rows = {
        "Arguments": arguments(name, SHARED_BY_STAGES if stages else SHARED),
        "By default": game.spec.describe(),
        "Player 0's rewards": f"{low:.3g} to {high:.3g}",
        "Agents": ", ".join(f"`{agent}`" for agent in game.agents),
        "Environment id": f"`{environment_id(name)}`",
    }
    if stages:
        labels = enumerate(game.action_values[0])
        rows["Actions"] = ", ".join(f"{code}: {label}" for code, label in labels)
        rows["State, with numbers of codes"] = codes(stages.state)
        rows["Signals, with numbers of codes"] = codes(stages.signals)
        rows["Leaves"] = f"{game.tree.leaves:,}"
    table = "".join(f"| {title} | {text} |\n" for title, text in rows.items())
    return f"# `{name}`\n\n{ppenvs.game_description(name)}\n\n| | |\n| --- | --- |\n{table}"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in NAMES:
        (FOLDER / f"{name}.md").write_text(page(name), "utf-8")
