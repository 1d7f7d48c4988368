"""What may be certified from a log, and given what. Real logs break what generated ones guarantee."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppenvs.data.counts import Counts
from ppenvs.data.dataset import Dataset
from pplearn.guarantees.dependence import informed_seat
from pplearn.task import Task


@dataclass(frozen=True)
class Review:
    independent: Dataset
    """Rows that may be treated as i.i.d.: all of them, or one drawn from each cluster."""
    obstacle: str | None
    """Why nothing can be certified, if that is so."""
    text: str
    """What a bound is about, and what it assumes."""
    correlated: bool
    """Whether a player's logged actions went with something that it should not have seen."""

    @cached_property
    def counts(self) -> Counts:
        return self.independent.counts()


def clustered(data: Dataset) -> bool:
    return "cluster" in next(data.batches()).column_names


def _one_from_each_cluster(task: Task) -> Dataset:
    rows = task.data.to_arrow()
    shuffled = np.random.default_rng(task.seed).permutation(len(rows))
    firsts = np.unique(np.asarray(rows["cluster"])[shuffled], return_index=True)[1]
    return Dataset(task.data.header, [rows.take(np.sort(shuffled[firsts]))])


def _obstacle(task: Task, seat: int | None) -> str | None:
    causes = []
    if seat is not None:
        causes.append(
            f"Player {seat}'s actions are correlated with a rival's actions or types beyond what the context and its "
            "own type explain, as when players talk, move in turn or see something that was not logged. "
            "Another action might have met other rivals' actions, so nothing is certified: there are estimates only."
        )
    if not task.spec.range_declared:
        causes.append(
            "No reward_range was declared, and without one no bound can rule out a rare large loss."
        )
    return " ".join(causes) or None


def _caveats(task: Task, replayed: bool) -> list[str]:
    spec, details = task.spec, task.data.header.details
    caveats = []
    if any(
        grid.edges is not None or grid.parts for grid in (spec.contexts, *spec.types, *spec.actions)
    ):
        caveats.append(
            "Values are binned: the policy sees its bin and plays an action of the grid exactly, and its rewards "
            "come from the raw values."
            if replayed
            else "Values are binned, so a bound is about the binned game, where an action pays what the logged "
            "actions in its bin paid on average. A raw action may earn less, and a rival who sees raw values more."
        )
    if replayed and spec.symmetric:
        caveats.append(
            "The seats are interchangeable, so the policy takes the place of a player drawn at random."
        )
    if "columns" in details and not details["columns"]["types"]:
        caveats.append(
            "No types were logged, so a bound is about the game in which nobody has private information. "
            "If the players had some, neither it nor an estimate holds for the real game: a bid is then credited "
            "with the values of those who chose it, and the policy may lose money."
        )
    if "receipt" in details:
        caveats.append(
            "The grids are taken as fixed in advance, and nothing is claimed for values outside them."
        )
        if any(drop["reason"].startswith("in ") for drop in details["receipt"]["dropped"]):
            caveats.append(
                "Some episodes were dropped on import, so a bound is about episodes like those kept."
            )
    return caveats


def review(task: Task, replayed: bool = False) -> Review:
    """Checks what the log can show, and puts the rest in words. ``replayed`` bounds use raw values and rules."""
    if clustered(task.data):
        independent = _one_from_each_cluster(task)
        units = (
            f"The {len(independent):,} clusters are taken as independent draws from one population. "
            "Each counts once, through one of its episodes drawn at random."
        )
    else:
        independent, units = (
            task.data,
            "Episodes are taken as independent draws from one distribution.",
        )
    low, high = task.spec.reward_ranges[task.player]
    paid = f", and rewards as lying in [{low:.6g}, {high:.6g}]" if task.spec.range_declared else ""
    moves = f"Moves are taken as simultaneous, with nothing unlogged behind both an action and its reward{paid}."
    # Only an imported log is tested: in any other, an environment made the players move at once.
    seat = (
        informed_seat(task.spec, independent.to_arrow())
        if "receipt" in task.data.header.details
        else None
    )
    text = " ".join([units, moves, *_caveats(task, replayed)])
    return Review(independent, _obstacle(task, seat), text, correlated=seat is not None)
