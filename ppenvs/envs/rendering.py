"""Text and pictures of an episode. They show the full state, so no agent should see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, choice
from ppenvs.core.continuous import ContinuousSpec
from ppenvs.core.grids import Grid
from ppenvs.data.step_rows import StepRows
from ppenvs.engine import Game

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}

# A picture's measures, in pixels.
WIDTH = 480
LINE = 16
MARGIN = 8
BAR = 8
BAR_PITCH = 12
WIDE = 800

SHOWN_STEPS = 12
"""The latest steps that a picture has room for. Every frame has one size, as a video needs."""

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

    def shown(grid: Grid, code: Any) -> tuple[str, float]:
        """A type or an action as text, and as the length of its bar."""
        if isinstance(spec, ContinuousSpec):
            return f"{code:.4g}", code / spec.highest_bid
        return _text(grid, code), (code + 1) / len(grid)

    lines = [f"{game.name}, context {_text(spec.contexts, context)}"]
    bars = []
    for seat, agent in enumerate(game.agents):
        own_type, share = shown(spec.types[seat], types[seat])
        line = f"{agent}: type {own_type}"
        shares = [share]
        if len(actions):
            action, share = shown(spec.actions[seat], actions[seat])
            line += f", action {action}, reward {rewards[seat]:.3g}"
            shares.append(share)
        lines.append(line)
        bars.append(shares)
    return "\n".join(lines) if mode == "ansi" else _picture(lines, bars)


def render_steps(
    mode: str | None, game: Game, types: Sequence[int], rows: Sequence[Sequence[Any]]
) -> str | Array | None:
    """Show an episode of several moves: each seat's type, and the rows of its steps so far."""
    if mode is None:
        return None
    if not len(types):
        raise ValueError("there is nothing to render before reset()")
    spec = game.spec
    row_format = StepRows(spec)
    lines = [game.name]
    for agent, grid, code in zip(game.agents, spec.types, types, strict=True):
        lines.append(f"{agent}: type {_text(grid, code)}")
    steps = [_step_text(game, row_format, row) for row in rows]
    if mode == "ansi":
        return "\n".join(lines + steps)

    from PIL import Image, ImageDraw

    height = 2 * MARGIN + LINE * (len(lines) + min(row_format.steps, SHOWN_STEPS))
    image = Image.new("RGB", (WIDE, height), "white")
    draw = ImageDraw.Draw(image)
    for place, line in enumerate(lines + steps[-SHOWN_STEPS:]):
        draw.text((MARGIN, MARGIN + LINE * place), line, fill="black")
    return np.array(image)


def _step_text(game: Game, row_format: StepRows, row: Sequence[Any]) -> str:
    cells = dict(zip([*row_format.sizes, *row_format.reward_columns], row, strict=True))
    seats = zip(game.agents, game.spec.actions, row_format.action_columns, strict=True)
    parts = [f"{agent} {_text(grid, cells[column])}" for agent, grid, column in seats]
    if row_format.sizes["chance"] > 1:
        parts.append(f"chance {cells['chance']}")
    rewards = [cells[column] for column in row_format.reward_columns]
    if any(rewards):
        parts.append("rewards " + " and ".join(f"{reward:.3g}" for reward in rewards))
    return f"step {cells['step']}: " + ", ".join(parts)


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
