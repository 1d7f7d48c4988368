"""What a page calls things: the user's own words for them, wherever the log has any."""

import re
from dataclasses import dataclass

import numpy as np

from ppenvs.core.grids import Grid
from pplearn.guarantees.review import Review
from pplearn.offline.fitting import Result
from pplearn.report.numbers import Format
from pplearn.report.policies import column_names, describe

NOBODY = "anyone"
"""What a receipt calls a seat that different players took."""


def yours(name: str) -> str:
    """A column's ``name`` as the reader's own, unless it says so itself, as ``our_cost`` does."""
    return name if re.match(r"(y?our|my|own)[\W_]", name, re.IGNORECASE) else f"your {name}"


def labels(grid: Grid) -> list[str]:
    """Each value or bin of a ``grid`` of types or actions, with its numbers in one format."""
    if grid.values.dtype.kind not in "iuf" or grid.parts:
        return [describe(grid, code) for code in range(len(grid))]
    if grid.edges is None:
        return prices(grid)
    show = Format.for_prices(grid.edges)
    return list(map(show.span, grid.edges[:-1], grid.edges[1:]))


def prices(grid: Grid) -> list[str]:
    """What is played for each code of a ``grid`` of actions, which for a bin is one number."""
    if grid.values.dtype.kind not in "iuf":
        return labels(grid)
    show = Format.for_prices(grid.values)
    return [" / ".join(map(show, np.atleast_1d(value))) for value in grid.values]


def context_label(grid: Grid, code: int) -> str:
    """One context. A whole number may be a year or a postcode, so its digits are not grouped."""
    if grid.edges is not None:
        return labels(grid)[code]
    values = grid.take(np.array([code]))
    if values.dtype.kind != "f" or grid.parts:
        return describe(grid, code)
    texts = [
        Format.for_prices([each])(each) if each % 1 else f"{each:z.0f}" for each in values.flat
    ]
    return ", ".join(texts)


@dataclass(frozen=True)
class Names:
    """The words for one fit.

    Attributes:
        who: The player, or None where the policy is for whoever takes the seat.
        context: What everyone sees.
        type: What the player alone knows.
        action: What it chooses.
        rival_action: What the next seat chooses.
        reward: What it earns.
        episode: One play of the game.
    """

    who: str | None
    context: str
    type: str
    action: str
    rival_action: str
    reward: str
    episode: str

    @classmethod
    def of(cls, result: Result) -> "Names":
        """The words for ``result``."""
        task, review = result.task, Review.of(result.task)
        spec, player = task.spec, task.player
        if review.field:
            return cls(None, "contract", "cost", "bid", "bid", "profit", "auction")
        own = column_names(result)
        rival = column_names(result, (player + 1) % spec.players)
        if not review.imports:
            own = own._replace(
                type=" / ".join(spec.types[player].names) or own.type,
                action=" / ".join(spec.actions[player].names) or own.action,
            )
            return cls(f"player {player}", *own, own.action, "reward", "episode")
        rewards = review.imports[0].columns["reward"]
        reward = "profit" if review.rules else "reward"
        if len(rewards) == spec.players:
            reward = rewards[player]
        elif rewards and (player == 0 or review.imports[0].columns["episode"]):
            reward = rewards[0]
        if spec.objective == "relative":
            reward += " over the rival's"
        episode = "auction" if review.rules else "episode" if spec.stages else "round"
        return cls(_who(result), *own, rival.action, reward, episode)

    @property
    def unit(self) -> str:
        """What a mean reward is measured in."""
        return f"{self.reward} per {self.episode}"


def _who(result: Result) -> str | None:
    """The name in the file's column of players, if one name always took the seat."""
    record = result.task.data.provenance.imports[0]
    name = record.seats[result.task.player]
    if result.task.spec.symmetric or not record.columns["player"] or name == NOBODY:
        return None
    is_code = len(name) == 1 or not any(map(str.isalpha, name))
    return f"{record.columns['player'][0]} {name}" if is_code else name
