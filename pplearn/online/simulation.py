"""Regret in simulation, where the truth is known."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppenvs.core.checks import Array, choice, require_memory, whole_number
from pplearn.online.classless import EXP3, UCB1
from pplearn.online.digdec import DigDec, OptimisticE2D
from pplearn.online.guarded import MisspecifiedWarning, Thompson
from pplearn.online.learner import Learner
from pplearn.online.problem import Problem

Maker = Callable[..., Learner]

LEARNERS: dict[str, Maker] = {
    "dig_dec": DigDec,
    "dig_dec_average": partial(DigDec, estimator="average"),
    "dig_dec_scaled": partial(DigDec, estimator="scaled"),
    "air": partial(DigDec, estimator="none"),
    "e2d": OptimisticE2D,
    "e2d_scaled": partial(OptimisticE2D, estimator="scaled"),
    "thompson": Thompson,
    "ucb1": UCB1,
    "exp3": EXP3,
}
CLASSLESS = ("ucb1", "exp3")


def regret(learner: Learner, truth: Any, seed: int = 0) -> Array:
    """Plays ``learner.rounds`` rounds, and returns the regret after each against the best fixed policy so far.

    Regret is in expected rewards. ``truth`` is a model's index, or anything else that could be true: a bandit's
    ``[arms, outcomes]`` table, a game's opponent or an episodic environment.
    """
    world = learner.problem.world(truth, whole_number("seed", seed, 0))
    require_memory(8.0 * learner.rounds, "this regret curve", "play fewer rounds")
    curve, forgone = np.zeros(learner.rounds), {}
    total = 0.0
    for index in range(learner.rounds):
        values = world(learner)
        if learner.context not in forgone:
            forgone[learner.context] = np.zeros(len(values))
        gains = forgone[learner.context]
        total -= gains.max()
        gains += values - values[learner.arm]
        curve[index] = total = total + gains.max()
    return curve


@dataclass(frozen=True)
class Runs:
    """One learner's results."""

    curves: Array
    """``[runs, rounds]``: regret so far."""
    misspecified: int
    """The runs in which the learner found the truth to be outside the class."""
    seconds: float
    """CPU time a round, with the simulation's."""

    @property
    def mean(self) -> Array:
        return self.curves.mean(axis=0)

    @property
    def error(self) -> Array:
        """The standard error of ``mean``; NaN with a single run."""
        runs = len(self.curves)
        return (
            self.curves.std(axis=0, ddof=1) / np.sqrt(runs)
            if runs > 1
            else np.full(self.curves.shape[1], np.nan)
        )


def default_learners(problem: Problem) -> list[str]:
    return (
        ["dig_dec", "air", "exp3"]
        if problem.adversarial
        else ["dig_dec", "e2d", "thompson", "ucb1", "exp3"]
    )


def compare(
    problem: Problem,
    truths: Sequence[Any],
    learners: Sequence[str] | Mapping[str, Maker] | None = None,
    *,
    rounds: int = 2000,
    runs: int = 12,
    logged: int = 0,
    seed: int = 0,
    progress: bool = False,
) -> dict[str, Runs]:
    """Each learner's regret over ``runs`` simulations, which take ``truths`` in turn, or evenly if they are more.

    ``learners`` are names in ``LEARNERS``, or labelled functions ``(problem, rounds, seed)``. With ``logged``,
    each that uses the class also runs from a log of so many uniformly random episodes, as ``NAME_warm``.
    """
    rounds, runs = whole_number("rounds", rounds), whole_number("runs", runs)
    logged, seed = whole_number("logged", logged, 0, 10**7), whole_number("seed", seed, 0)
    if not isinstance(learners, Mapping):
        learners = {
            name: LEARNERS[choice("learner", name, LEARNERS)]
            for name in learners or default_learners(problem)
        }
    if not len(truths):
        raise ValueError("there must be at least one truth")
    entries = [(name, make, False) for name, make in learners.items()]
    entries += [
        (f"{name}_warm", make, True)
        for name, make in learners.items()
        if logged and name not in CLASSLESS
    ]
    require_memory(
        16.0 * len(entries) * runs * rounds, "this comparison", "use fewer runs or rounds"
    )
    for make in learners.values():
        make(
            problem, rounds, seed
        )  # one that cannot play this problem says so before the others have run
    results = {}
    bar = tqdm(total=len(entries) * runs, unit="run", leave=False, disable=not progress)
    with bar, threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", MisspecifiedWarning)
        for name, make, warm in entries:
            curves, flagged, seconds = np.zeros((runs, rounds)), 0, 0.0
            for run in range(runs):
                truth, own = (
                    truths[run * max(len(truths), runs) // runs % len(truths)],
                    seed * runs + run,
                )
                options = {"log": problem.sample_log(truth, logged, own)} if warm else {}
                learner, began = make(problem, rounds, own, **options), time.process_time()
                curves[run] = regret(learner, truth, own)
                seconds += time.process_time() - began
                flagged += learner.misspecified
                bar.update()
            results[name] = Runs(curves, flagged, seconds / (runs * rounds))
    return results
