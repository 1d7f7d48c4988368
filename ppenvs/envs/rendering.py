"""Text and pictures of an episode. They show the full state, so no agent should see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, choice
from ppenvs.core.grids import Grid
from ppenvs.engine import Game

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}

# A picture's measures, in pixels.
WIDTH = 480
LINE = 16
MARGIN = 8
BAR = 8
BAR_PITCH = 12

COLORS = ("#4477aa", "#ee7733")
"""Of the type's bar and the action's: a pair that colour-blind readers can tell apart."""


def checked_mode(mode: str | None) -> str | None:
    """``mode``, which must be None or a mode of ``METADATA``."""
    return None if mode is None else choice("render mode", mode, METADATA["render_modes"])


def _text(grid: Grid, code: int) -> str:
    values = np.reshape(grid.take(code), -1).tolist()
    return ", ".join(f"{value:.3g}" if isinstance(value, float) else str(value) for value in values)


def render(mode: str | None, game: Game, episode: Sequence[Any]) -> str | Array | None:
    """Show an episode: its state's codes, or its whole row once it is settled."""
    if mode is None:
        return None
    if not len(episode):
        raise ValueError("there is nothing to render before reset()")
    spec = game.spec
    context, types, actions = spec.axes.split(episode[: len(spec.shape)])
    rewards = episode[len(spec.shape) :]

    lines = [f"{game.name}, context {_text(spec.contexts, context)}"]
    bars = []
    for seat, agent in enumerate(game.agents):
        line = f"{agent}: type {_text(spec.types[seat], types[seat])}"
        shares = [(types[seat] + 1) / len(spec.types[seat])]
        if len(actions):
            action = _text(spec.actions[seat], actions[seat])
            line += f", action {action}, reward {rewards[seat]:.3g}"
            shares.append((actions[seat] + 1) / len(spec.actions[seat]))
        lines.append(line)
        bars.append(shares)
    return "\n".join(lines) if mode == "ansi" else _picture(lines, bars)


def _picture(lines: Sequence[str], bars: Sequence[Sequence[float]]) -> Array:
    """Under each player's line, one bar places its type on the grid and another its action."""
    from PIL import Image, ImageDraw

    title, *seat_lines = lines
    title_height = 2 * LINE
    seat_height = 3 * LINE
    image = Image.new("RGB", (WIDTH, title_height + seat_height * len(bars)), "white")
    draw = ImageDraw.Draw(image)
    draw.text((MARGIN, MARGIN), title, fill="black")
    for seat, (line, shares) in enumerate(zip(seat_lines, bars, strict=True)):
        top = title_height + seat_height * seat
        draw.text((MARGIN, top), line, fill="black")
        for row, (share, color) in enumerate(zip(shares, COLORS, strict=False)):
            bar_top = top + LINE + BAR_PITCH * row
            right = MARGIN + (WIDTH - 2 * MARGIN) * share
            draw.rectangle((MARGIN, bar_top, right, bar_top + BAR), fill=color)
    return np.array(image)
