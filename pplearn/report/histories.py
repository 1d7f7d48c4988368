"""A log of several moves and its histories, as facts and words for people."""

from typing import cast

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.stages import InformationStates
from pplearn.models.trees.visits import TreeLog

START = "start"
"""The history in which nothing has happened."""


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
    return ["; ".join(steps) or START for steps in parts]
