"""Writes a page for each game from its docstring and signature: python docs/build_games.py"""

import inspect
from pathlib import Path

import ppenvs
from ppenvs.games.registry import environment_id, game_factory

FOLDER = Path(__file__).parent / "games"


def page(name: str) -> str:
    game, parameters = ppenvs.make_game(name), inspect.signature(game_factory(name)).parameters
    own = [f"`{key}={p.default!r}`" for key, p in parameters.items() if p.kind is not p.VAR_KEYWORD]
    shared = ["[the shared ones](../games.md#shared-arguments)"] * ("options" in parameters)
    low, high = game.reward_range
    return f"""# `{name}`

{ppenvs.game_description(name)}

| | |
| --- | --- |
| Arguments | {", and ".join(filter(None, [", ".join(own), *shared]))} |
| By default | {game.spec.describe()} |
| Player 0's rewards | {low:.3g} to {high:.3g} |
| Agents | {", ".join(f"`{agent}`" for agent in game.agents)} |
| Environment id | `{environment_id(name)}` |
"""


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in ppenvs.game_names():
        (FOLDER / f"{name}.md").write_text(page(name), "utf-8")
