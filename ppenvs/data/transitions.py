"""A log as the arrays that offline reinforcement learning libraries take."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.observations import Layout
from ppenvs.core.spec import Spec
from ppenvs.data.format import code_columns, reward_columns


def transitions(
    spec: Spec, episodes: int, read: Callable[[Sequence[str]], pa.Table], player: int | None
) -> dict[str, Array]:
    """The arrays of ``Dataset.to_arrays``. ``read`` gives the named columns of all the rows."""
    layout = Layout(spec)
    seats = range(spec.players) if player is None else [spec.seat(player)]
    # Observations are held three times: seat by seat, stacked, and as the next observations.
    floats = episodes * (3 * len(seats) * layout.size + layout.state_size)
    advice = "take a sample() or the head() of the dataset"
    require_memory(4.0 * floats, f"a set of arrays of {episodes:,} episodes", advice)

    table = read(code_columns(spec) + reward_columns(spec))
    codes = [np.asarray(table[name]) for name in code_columns(spec)]
    rewards = [np.asarray(table[name]) for name in reward_columns(spec)]
    contexts, types, actions = spec.axes.split(codes)

    def gather(by_seat: list[Array]) -> Array:
        return np.stack(by_seat, axis=1) if player is None else by_seat[0]

    observations = gather([layout.observations(seat, contexts, types[seat]) for seat in seats])
    shape = observations.shape[:-1]
    return {
        "observations": observations,
        "actions": gather([actions[seat].astype(np.int64) for seat in seats]),
        "rewards": gather([rewards[seat].astype(np.float32) for seat in seats]),
        "next_observations": np.zeros(observations.shape, np.float32),
        "terminals": np.ones(shape, bool),
        "timeouts": np.zeros(shape, bool),
        "states": layout.states(contexts, types),
    }
