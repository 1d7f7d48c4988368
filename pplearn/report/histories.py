"""A log and a policy of several moves, as facts and tables for people."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.files import PathLike
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.stages import InformationStates
from ppenvs.policies import TreePolicy
from pplearn.models.trees.visits import TreeLog
from pplearn.offline.fitting import Result
from pplearn.offline.trees.planning import frequencies
from pplearn.report import names
from pplearn.report.authorship import write_csv
from pplearn.report.policies import DECIMALS, column_names, describe, exact, likely_play
from pplearn.report.text import Row, inert

BLOCK_STATES = 2**14  # whose histories are in memory as text at once


def mean_totals(data: Dataset) -> tuple[list[float], float]:
    """Each seat's mean total reward in ``data``, and the mean number of steps."""
    columns = cast(StepRows, data.header.row_format).reward_columns
    sums, rows = np.zeros(len(columns)), 0
    for batch in data.batches():
        sums += [np.asarray(batch[name]).sum() for name in columns]
        rows += len(batch)
    return (sums / len(data)).tolist(), rows / len(data)


def describe_steps(data: Dataset) -> dict[str, object]:
    """The mean rewards and the coverage of a log of several moves, ``data``, by name."""
    rewards, steps = mean_totals(data)
    facts: dict[str, object] = {"mean_rewards": rewards, "mean_steps": steps}
    try:
        log = TreeLog.read(data)
    except TooLargeError:
        return facts | {"leaves": "too many to list"}
    shares = []
    for counts, own in zip(log.choices, log.tree.information, strict=True):
        choices, legal = counts[0, 1:], own.legal[1:]
        shown = (choices > 0).sum(axis=1) / legal.sum(axis=1)
        shares.append(
            float(np.average(shown, weights=choices.sum(axis=1))) if choices.any() else 1.0
        )
    return facts | {
        "leaves": log.tree.leaves,
        "leaves_seen": int(np.count_nonzero(log.leaf_visits)),
        "share_of_actions_seen": shares,
    }


def histories(spec: Spec, own: InformationStates, states: Array, labels: list[str]) -> list[str]:
    """Put into words what a seat has done and been told.

    Args:
        spec: The game's spec.
        own: The seat's information states.
        states: Some of them ``[n]``.
        labels: The text of each of the seat's actions.

    Returns:
        A text for each, with a part for each step. A signal is shown by its name and code, unless
        it announces the action that was taken.
    """
    view = own.view(states)
    parts: list[list[str]] = [[] for _ in states]
    for step, events in enumerate(view.events.T):
        rows = np.flatnonzero(events >= 0)
        earlier = view.take(rows)._replace(events=view.events[rows, :step])
        chose = own.find(earlier) > 0
        actions, signals = own.layout.split_events(events[rows])
        announced = None
        if spec.stages and spec.stages.signals.get("action") == len(labels):
            announced = signals.pop("action")
        for index, row in enumerate(rows):
            words = [f"{name} {codes[index]}" for name, codes in signals.items()]
            if chose[index]:
                words.insert(0, f"we: {labels[actions[index]]}")
            elif announced is not None:
                words.insert(0, f"they: {labels[announced[index]]}")
            parts[row].append(", ".join(words) or "wait")
    return ["; ".join(steps) or "start" for steps in parts]


def learned_table(result: Result) -> Array:
    """The probabilities ``[1, X, A]`` of the policy in ``result``."""
    return cast(TreePolicy, result.policy).table


def history_rows(result: Result, most: int = 200) -> tuple[list[Row], int]:
    """Tabulate a policy for people.

    Args:
        result: The fit.
        most: The most rows. They are those that the policy meets most, among the logged rivals.

    Returns:
        A row for each of those information states, and how many the player has in all.
    """
    spec, seat = result.task.spec, result.task.player
    log, table = TreeLog.of(result.task), learned_table(result)
    own = log.tree.information[seat]
    arrivals = frequencies(log, seat, table)[0].sum(axis=1)
    busiest = np.argsort(-arrivals, kind="stable")[:most]
    states = np.sort(busiest[arrivals[busiest] > 10.0**-DECIMALS])
    types, actions = names.labels(spec.types[seat]), names.prices(spec.actions[seat])
    rows: list[Row] = []
    for state, history in zip(states, histories(spec, own, states, actions), strict=True):
        row: dict[str, object] = {}
        if len(spec.types[seat]) > 1:
            row[column_names(result).type] = types[own.types[state]]
        row["so far"] = history
        row["learned action"] = likely_play(np.array(actions), table[0, state])
        row["times logged"] = int(log.choices[seat][0, state].sum())
        rows.append(row)
    return rows, len(own.legal) - 1


def _csv_rows(result: Result) -> Iterator[list[str]]:
    spec, seat = result.task.spec, result.task.player
    own = result.task.data.protocol().tree.information[seat]
    table = learned_table(result)[0]

    def cell(text: str, numeric: bool) -> str:
        return text if numeric else inert(text)

    grid, action_grid = spec.types[seat], spec.actions[seat]
    is_number = grid.numeric and grid.values.ndim == 1 and grid.edges is None
    types = [cell(describe(grid, code), is_number) for code in range(len(grid))]
    is_number = action_grid.numeric and action_grid.values.ndim == 1
    labels = list(map(exact, action_grid.values))
    actions = [cell(label, is_number) for label in labels]
    yield [inert(column_names(result).type), "step", "so far", "action", "probability"]
    for start in range(1, len(table), BLOCK_STATES):
        states = np.arange(start, min(start + BLOCK_STATES, len(table)))
        for state, history in zip(states, histories(spec, own, states, labels), strict=True):
            situation = [types[own.types[state]], str(own.steps[state]), inert(history)]
            for action in np.flatnonzero(table[state] >= 10.0**-DECIMALS):
                yield [*situation, actions[action], exact(table[state, action].round(DECIMALS))]


def write_history_csv(result: Result, path: PathLike) -> None:
    """Write a row for each type, history and action that a policy may play, with its probability.

    Args:
        result: A fit to a log of several moves.
        path: The file, which is replaced if it exists.
    """
    write_csv(path, _csv_rows(result))
