"""The spaces of a game's environments, and the check of one action."""

from math import isfinite
from operator import index
from typing import Any

import numpy as np
from gymnasium import spaces

from ppenvs.core.checks import Array
from ppenvs.core.continuous import ContinuousLayout, checked_bids
from ppenvs.core.observations import Layout
from ppenvs.core.views import StagedLayout

AnyLayout = Layout | StagedLayout
Info = dict[str, Any]
"""An info or the options of a reset, as Gymnasium and PettingZoo type them."""
VectorStep = tuple[Array, Array, Array, Array, Info]
"""The observations, rewards, terminations, truncations and info of a vector environment."""


def vector_space(size: int, high: float = 1.0) -> spaces.Box:
    """The space of vectors with ``size`` entries from 0 to ``high``."""
    return spaces.Box(0.0, high, (size,), np.float32)


def _highest_entry(layout: AnyLayout) -> float:
    if not isinstance(layout, ContinuousLayout):
        return 1.0
    return max(1.0, *(float(grid.values[-1]) for grid in layout.spec.types))


def observation_space(layout: AnyLayout) -> spaces.Box:
    """The space of any seat's observations."""
    return vector_space(layout.size, _highest_entry(layout))


def state_space(layout: AnyLayout) -> spaces.Box:
    """The space of full states."""
    return vector_space(layout.state_size, _highest_entry(layout))


def action_space(layout: AnyLayout) -> spaces.Space[Any]:
    """The space of any seat's actions: codes, or one bid."""
    if isinstance(layout, ContinuousLayout):
        return vector_space(1, float(layout.spec.actions[0].values[-1]))
    return spaces.Discrete(layout.actions)


def action_code(action: Any, count: int, agent: str) -> int:
    """``action`` as an integer below ``count``, or a ValueError that names ``agent``."""
    is_scalar_array = isinstance(action, np.ndarray) and action.size == 1
    try:
        code = index(action.item() if is_scalar_array else action)
    except TypeError:
        code = -1
    if not 0 <= code < count:
        raise ValueError(
            f"{agent}'s action must be an integer from 0 to {count - 1}, not {action!r}"
        )
    return code


def action_bid(action: object, agent: str) -> float:
    """``action`` as one finite number, or a ValueError that names ``agent``."""
    bid = action.item() if isinstance(action, np.ndarray) and action.size == 1 else action
    if type(bid) is float and isfinite(bid):
        return bid
    if action is None:
        raise ValueError(f"{agent}'s action must be a bid, not None")
    return float(checked_bids(f"{agent}'s action", action, 1)[0])
