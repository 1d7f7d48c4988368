"""A log as the arrays that offline RL libraries take."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.observations import Layout
from ppenvs.data.format import code_columns, reward_columns

if TYPE_CHECKING:
    from ppenvs.data.dataset import Dataset


def transitions(data: "Dataset", player: int | None) -> dict[str, Array]:
    """See ``Dataset.to_arrays``."""
    spec, layout = data.spec, Layout(data.spec)
    seats = range(spec.players) if player is None else [spec.seat(player)]
    size = 4.0 * len(data) * (3 * len(seats) * layout.size + layout.state_size)
    require_memory(
        size,
        f"a set of arrays of {len(data):,} episodes",
        "take a sample() or the head() of the dataset",
    )
    table = data.to_arrow(code_columns(spec) + reward_columns(spec))
    contexts, *columns = map(np.asarray, table.columns)
    types, actions, rewards = (
        columns[part * spec.players : (part + 1) * spec.players] for part in range(3)
    )

    def gather(of_seat: Callable[[int], Array]) -> Array:
        return (
            of_seat(seats[0]) if player is not None else np.stack(list(map(of_seat, seats)), axis=1)
        )

    observations = gather(lambda seat: layout.observations(seat, contexts, types[seat]))
    shape = observations.shape[:-1]
    return {
        "observations": observations,
        "actions": gather(lambda seat: actions[seat].astype(np.int64)),
        "rewards": gather(lambda seat: rewards[seat].astype(np.float32)),
        "next_observations": np.zeros(observations.shape, np.float32),
        "terminals": np.ones(shape, bool),
        "timeouts": np.zeros(shape, bool),
        "states": layout.states(contexts, types),
    }
