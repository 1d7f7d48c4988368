"""A log as the arrays that offline reinforcement learning libraries take."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.continuous import ContinuousSpec, layout_of
from ppenvs.core.spec import Spec
from ppenvs.data.format import code_columns, reward_columns
from ppenvs.data.replay import Replayed, replay
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.stages import Stages

ADVICE = "take a sample() or the head() of the dataset"
BLOCK_ROWS = 2**16
"""Steps that are replayed together, which bounds the memory that the work takes."""


def transitions(
    spec: Spec, episodes: int, read: Callable[[Sequence[str]], pa.Table], player: int | None
) -> dict[str, Array]:
    """``Dataset.to_arrays`` for one move. ``read`` gives the named columns of all the rows."""
    layout = layout_of(spec)
    seats = range(spec.players) if player is None else [spec.seat(player)]
    # Observations are held three times: seat by seat, stacked, and as the next observations.
    floats = episodes * (3 * len(seats) * layout.size + layout.state_size)
    require_memory(4.0 * floats, f"a set of arrays of {episodes:,} episodes", ADVICE)

    is_continuous = isinstance(spec, ContinuousSpec)
    names = code_columns(spec)[1:] if is_continuous else code_columns(spec)  # with no context
    table = read(names + reward_columns(spec))
    codes = [np.asarray(table[name]) for name in names]
    if is_continuous:
        codes.insert(0, np.zeros(episodes, np.int32))
    rewards = [np.asarray(table[name]) for name in reward_columns(spec)]
    contexts, types, actions = spec.axes.split(codes)

    def gather(by_seat: list[Array]) -> Array:
        return np.stack(by_seat, axis=1) if player is None else by_seat[0]

    observations = gather([layout.observations(seat, contexts, types[seat]) for seat in seats])
    shape = observations.shape[:-1]
    taken = gather([actions[seat] for seat in seats])
    masks = {}
    if layout.padding_masks is not None:
        own = [np.tile(layout.padding_masks[seat], (episodes, 1)) for seat in seats]
        masks = {"action_masks": gather(own), "next_action_masks": gather(own)}
    return masks | {
        "observations": observations,
        "actions": taken[..., None].astype(np.float32) if is_continuous else taken.astype(np.int64),
        "rewards": gather([rewards[seat].astype(np.float32) for seat in seats]),
        "next_observations": np.zeros(observations.shape, np.float32),
        "terminals": np.ones(shape, bool),
        "timeouts": np.zeros(shape, bool),
        "states": layout.states(contexts, types),
    }


def step_transitions(
    protocol: Stages, row_format: StepRows, table: pa.Table, player: int | None
) -> dict[str, Array]:
    """``Dataset.to_arrays`` for several moves: a transition for each row of ``table``."""
    spec = row_format.spec
    layout = protocol.layout
    seats = range(spec.players) if player is None else [spec.seat(player)]
    shape = (len(table), len(seats))
    floats = len(table) * 2 * (len(seats) * layout.size + layout.state_size)
    require_memory(4.0 * floats, f"a set of arrays of {len(table):,} steps", ADVICE)

    by_seat: dict[str, Array] = {
        "observations": np.empty((*shape, layout.size), np.float32),
        "actions": np.empty(shape, np.int64),
        "rewards": np.empty(shape, np.float32),
        "next_observations": np.empty((*shape, layout.size), np.float32),
        "terminals": np.empty(shape, bool),
        "timeouts": np.zeros(shape, bool),
        "action_masks": np.empty((*shape, layout.actions), np.int8),
        "next_action_masks": np.empty((*shape, layout.actions), np.int8),
    }
    states = np.empty((len(table), layout.state_size), np.float32)
    next_states = np.empty_like(states)
    for rows, before, move, after in _replay_in_blocks(protocol, row_format, table):
        states[rows] = layout.states(before.at)
        next_states[rows] = layout.states(after.at)
        by_seat["terminals"][rows] = move.done[:, None]
        for place, seat in enumerate(seats):
            by_seat["observations"][rows, place] = before.observations(seat)
            by_seat["next_observations"][rows, place] = after.observations(seat)
            by_seat["action_masks"][rows, place] = before.action_masks(seat)
            by_seat["next_action_masks"][rows, place] = after.action_masks(seat)
    for place, seat in enumerate(seats):
        by_seat["actions"][:, place] = table[row_format.action_columns[seat]]
        by_seat["rewards"][:, place] = table[row_format.reward_columns[seat]]

    if player is not None:
        by_seat = {name: array[:, 0] for name, array in by_seat.items()}
    return by_seat | {"states": states, "next_states": next_states}


def _replay_in_blocks(
    protocol: Stages, row_format: StepRows, table: pa.Table
) -> Iterator[Replayed]:
    start = 0
    for batch in row_format.whole_episodes(table.to_batches(BLOCK_ROWS)):
        for step in replay(protocol, row_format, pa.Table.from_batches([batch])):
            yield step._replace(rows=step.rows + start)
        start += len(batch)
