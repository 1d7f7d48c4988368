"""Text and pictures of an episode. They show the full state, for a spectator and not for an agent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, choice
from ppenvs.core.grids import Grid
from ppenvs.engine import Game

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}

WIDTH, LINE = 480, 16
COLORS = ("#4477aa", "#ee7733")


def checked_mode(mode: str | None) -> str | None:
    return None if mode is None else choice("render mode", mode, METADATA["render_modes"])


def _text(grid: Grid, code: int) -> str:
    values = np.reshape(grid.take(code), -1).tolist()
    return ", ".join(f"{value:.3g}" if isinstance(value, float) else str(value) for value in values)


def render(mode: str | None, game: Game, episode: Sequence[Any]) -> str | Array | None:
    """``episode`` is a state's codes, or a whole row once the episode is settled."""
    if mode is None:
        return None
    if not len(episode):
        raise ValueError("there is nothing to render before reset()")
    spec, players = game.spec, game.players
    lines, bars = [f"{game.name}, context {_text(spec.contexts, episode[0])}"], []
    for seat, agent in enumerate(game.agents):
        own, *outcome = episode[1 + seat :: players]
        line, parts = (
            f"{agent}: type {_text(spec.types[seat], own)}",
            [(own + 1) / len(spec.types[seat])],
        )
        if outcome:
            line += f", action {_text(spec.actions[seat], outcome[0])}, reward {outcome[1]:.3g}"
            parts.append((outcome[0] + 1) / len(spec.actions[seat]))
        lines.append(line)
        bars.append(parts)
    return "\n".join(lines) if mode == "ansi" else _picture(lines, bars)


def _picture(lines: Sequence[str], bars: Sequence[Sequence[float]]) -> Array:
    """Under each player's line, one bar places its type on the grid and another its action."""
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (WIDTH, LINE * (2 + 3 * len(bars))), "white")
    draw = ImageDraw.Draw(image)
    draw.text((8, 6), lines[0], fill="black")
    for seat, (line, parts) in enumerate(zip(lines[1:], bars, strict=True)):
        top = LINE * (2 + 3 * seat)
        draw.text((8, top), line, fill="black")
        for row, (part, color) in enumerate(zip(parts, COLORS, strict=False)):
            y = top + LINE + 12 * row
            draw.rectangle((8, y, 8 + (WIDTH - 16) * part, y + 8), fill=color)
    return np.array(image)
