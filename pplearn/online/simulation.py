"""Regret in simulation, where the truth is known."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ppenvs.core.checks import Array, choice, require_memory, whole_number
from ppenvs.core.progress import Work, counted, working
from pplearn.limits import MOST_WARM_START_EPISODES
from pplearn.online.learners.base import OnlineLearner
from pplearn.online.learners.baselines import EXP3, UCB1
from pplearn.online.learners.digdec import DigDec, OptimisticE2D
from pplearn.online.learners.guarded import MisspecifiedWarning
from pplearn.online.learners.thompson import Thompson
from pplearn.online.problems.base import Problem, Truth, require_problem
from pplearn.solvers.threads import one_blas_thread

LearnerFactory = Callable[..., OnlineLearner]
"""Called as ``(problem, rounds, seed)``, and with ``log=`` for a warm start."""

LEARNERS: dict[str, LearnerFactory] = {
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


def regret(learner: OnlineLearner, truth: Truth, seed: int = 0) -> Array:
    """Play a learner for its ``rounds`` rounds in a simulation.

    Args:
        learner: Any online learner.
        truth: A model's index, or anything else that could be true: a bandit's table
            ``[arms, outcomes]``, a game's opponent or an episodic environment.
        seed: Fixes the simulation's draws.

    Returns:
        ``[rounds]``: the expected reward lost so far, against the best fixed policy so far.

    Raises:
        ValueError: If the truth does not suit the problem, or the curve would not fit in memory.
    """
    play_round = learner.problem.simulate(truth, whole_number("seed", seed, 0))
    require_memory(8.0 * learner.rounds, "this regret curve", "play fewer rounds")
    curve = np.zeros(learner.rounds)
    # The best fixed policy takes the best arm in each context, so regret is a sum over contexts.
    regrets_by_context: dict[int, Array] = {}
    total = 0.0
    for index in counted("rounds", range(learner.rounds)):
        values = play_round(learner)
        if learner.context not in regrets_by_context:
            regrets_by_context[learner.context] = np.zeros(len(values))
        arm_regrets = regrets_by_context[learner.context]
        total -= arm_regrets.max()
        arm_regrets += values - values[learner.arm]
        total += arm_regrets.max()
        curve[index] = total
    return curve


@dataclass(frozen=True)
class Runs:
    """One learner's results.

    Attributes:
        curves: ``[runs, rounds]``: regret so far.
        misspecified: The number of runs in which it found the truth to be outside the class.
        seconds: CPU time a round, with the simulation's.
    """

    curves: Array
    misspecified: int
    seconds: float

    @property
    def mean(self) -> Array:
        """``[rounds]``: the mean over the runs."""
        return self.curves.mean(axis=0)

    @property
    def error(self) -> Array:
        """``[rounds]``: the standard error of ``mean``. It is NaN with a single run."""
        runs, rounds = self.curves.shape
        if runs == 1:
            return np.full(rounds, np.nan)
        departures = self.curves - self.curves[0]  # so that equal runs have an error of exactly 0
        return departures.std(axis=0, ddof=1) / np.sqrt(runs)

    def __repr__(self) -> str:
        runs, rounds = self.curves.shape
        return f"<Runs: regret {self.mean[-1]:.3g} after {rounds:,} rounds, over {runs:,} runs>"


def _factories(
    problem: Problem, learners: Sequence[str] | Mapping[str, LearnerFactory] | None
) -> Mapping[str, LearnerFactory]:
    if isinstance(learners, Mapping):
        return learners
    if learners:
        names = [learners] if isinstance(learners, str) else learners
    elif problem.adversarial:
        names = ["dig_dec", "air", "exp3"]
    else:
        names = ["dig_dec", "e2d", "thompson", "ucb1", "exp3"]
    return {name: LEARNERS[choice("learner", name, LEARNERS)] for name in names}


def _truth_of_each_run(truths: Sequence[Truth], runs: int) -> list[Truth]:
    if not len(truths):
        raise ValueError("there must be at least one truth")
    if runs >= len(truths):
        return [truths[run % len(truths)] for run in range(runs)]
    return [truths[run * len(truths) // runs] for run in range(runs)]


def _run_learner(
    factory: LearnerFactory,
    problem: Problem,
    truths: Sequence[Truth],
    rounds: int,
    logged: int,
    seed: int,
    work: Work,
) -> Runs:
    """One run for each of ``truths``, from a log of ``logged`` episodes unless that is 0."""
    runs = len(truths)
    curves = np.zeros((runs, rounds))
    misspecified = 0
    seconds = 0.0
    for run, truth in enumerate(truths):
        run_seed = seed * runs + run
        options = {"log": problem.sample_log(truth, logged, run_seed)} if logged else {}
        learner = factory(problem, rounds, run_seed, **options)
        began = time.process_time()
        curves[run] = regret(learner, truth, run_seed)
        seconds += time.process_time() - began
        misspecified += learner.misspecified
        work.done += 1
    return Runs(curves, misspecified, seconds / curves.size)


def compare(
    problem: Problem,
    truths: Sequence[Truth],
    learners: Sequence[str] | Mapping[str, LearnerFactory] | None = None,
    *,
    rounds: int = 2000,
    runs: int = 12,
    logged: int = 0,
    seed: int = 0,
    progress: bool | None = None,
) -> dict[str, Runs]:
    """Measure several learners' regret on the same simulations.

    Args:
        problem: The model class.
        truths: What holds in each run, as in ``regret``. The runs take them in turn, or take
            evenly spaced ones if there are more truths than runs.
        learners: One or more names in ``LEARNERS``, or labelled functions
            ``(problem, rounds, seed)``. The default is Dig-DEC and the suitable baselines.
        rounds: The length of a run.
        runs: The number of runs for each learner.
        logged: If not 0, each learner but UCB1 and EXP3 also runs from a log of so many uniformly
            random episodes, as ``NAME_warm``.
        seed: Fixes every draw.
        progress: Whether to show progress after two seconds. By default it is shown on a terminal
            or in a notebook.

    Returns:
        Each learner's results, by its name.

    Raises:
        ValueError: If a learner is unknown or cannot play the problem, a number is out of range,
            or the curves would not fit in memory.
    """
    require_problem(problem)
    rounds = whole_number("rounds", rounds)
    runs = whole_number("runs", runs)
    logged = whole_number("logged", logged, 0, MOST_WARM_START_EPISODES)
    seed = whole_number("seed", seed, 0)
    factories = _factories(problem, learners)
    # The float64 curves of a cold and a warm start, and a copy of each for their statistics.
    size = 16.0 * len(factories) * (2 if logged else 1) * runs * rounds
    require_memory(size, "this comparison", "use fewer runs or rounds")
    truths = _truth_of_each_run(truths, runs)

    cold_starts, warm_starts = [], []
    for name, factory in factories.items():
        # A learner that cannot play this problem says so here, before the others have run.
        learner = factory(problem, rounds, seed)
        cold_starts.append((name, factory, 0))
        if logged and not isinstance(learner, UCB1 | EXP3):
            warm_starts.append((f"{name}_warm", factory, logged))
    entries = cold_starts + warm_starts

    results = {}
    simulating = working("simulating runs", len(entries) * runs, show=progress)
    with simulating as work, one_blas_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", MisspecifiedWarning)
        for name, factory, episodes in entries:
            results[name] = _run_learner(factory, problem, truths, rounds, episodes, seed, work)
    return results
