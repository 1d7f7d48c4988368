"""Plays a log of several moves again under its protocol, to recover what each seat knew."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.views import Move
from ppenvs.data.format import DatasetError
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.cohorts import Cohort
from ppenvs.engine.stages import Stages


class Replayed(NamedTuple):
    """One step of the m logged episodes that took it.

    Attributes:
        rows: ``[m]``: their rows.
        before: The episodes as the step began.
        move: What happened in it.
        after: The episodes once it was over.
    """

    rows: Array
    before: Cohort
    move: Move
    after: Cohort


def replay(protocol: Stages, row_format: StepRows, table: pa.Table) -> Iterator[Replayed]:
    """Go through whole episodes, step by step.

    Args:
        protocol: The log's.
        row_format: The log's.
        table: Its rows.

    Yields:
        Each step in turn.

    Raises:
        DatasetError: If an episode breaks the protocol, or has lost its last rows.
    """
    codes = {name: np.asarray(table[name]) for name in row_format.sizes}
    is_last = np.append(codes["step"][1:] == 0, True)
    rows = row_format.first_rows(table)
    cohort = Cohort.start(protocol, [codes[name][rows] for name in row_format.type_columns])
    while len(rows):
        actions = tuple(codes[name][rows] for name in row_format.action_columns)
        each = np.arange(len(rows))
        for legal, own in zip(cohort.legal, actions, strict=True):
            _require(legal[each, own], table, rows, "has an action that was not legal")
        move = protocol.apply(cohort.at, actions, codes["chance"][rows])
        _require(move.done == is_last[rows], table, rows, "does not end where the rules end it")
        after = cohort.after(move)
        yield Replayed(rows, cohort, move, after)
        playing = np.flatnonzero(~move.done)
        rows = rows[playing] + 1
        cohort = after.take(playing)


def _require(holds: Array, table: pa.Table, rows: Array, fault: str) -> None:
    if not holds.all():
        raise DatasetError(f"episode {table['episode'][rows[holds.argmin()]]} of the log {fault}")
