"""What to log for a bound on the worst case, in a zero-sum game of one move."""

from dataclasses import replace

import numpy as np

from ppenvs.core.checks import Array, normalize
from pplearn.models.zero_sum.fitting import posterior_of
from pplearn.offline.designs.profiles import Design, blend
from pplearn.offline.stages import latest_policy
from pplearn.task import Task

MOST_MODELLED_CELLS = 2**20  # over which the draws take a few seconds; past it, deviate uniformly
DRAWS = 16  # give a deviation to about a fifth
CLOSE = 0.1  # of the reward range: a deviation that is so much worse is tried half as often
TEMPERING = 0.7  # a rare action of the policy needs more than its share of rows to be seen at all
# Each side's policy plays only half of the episodes, and a bound on a log in stages needs nearly
# twice the rows. Policies that concentrate play by less than this lost to uniform logs.
LEAST_CONCENTRATION = 3.5
HOPELESS = 0.1  # of the reward range: policies that may be this exploitable are no guide at all


def _answers(task: Task, table: Array) -> Array:
    """``[draws, C, X', A']``: what each rival action would leave the policy, times its chance."""
    rng = np.random.default_rng([task.seed, 2])
    games = posterior_of(task).draws(np.arange(len(table)), DRAWS, rng)
    return np.array([game.against(1, table) for game in games])


def _deviations(task: Task, seat: int, answers: Array) -> Array:
    """A seat's policy that tries each action the more, the nearer it may be to the best answer."""
    rows = task.counts.total(task.spec.axes.observation(seat))
    chances = normalize(rows + 0.5)[..., None]
    shortfalls = (answers - answers.min(axis=-1, keepdims=True)) / chances
    least = np.maximum(shortfalls.mean(axis=0) - shortfalls.std(axis=0), 0)
    return normalize(1 / (CLOSE * np.ptp(task.spec.reward_ranges[seat]) + least))


def _concentration(table: Array) -> float:
    """How many times as often a policy meets its own actions as uniform play does."""
    return float(np.square(table).sum(axis=2).mean() * table.shape[2])


def for_worst_case(task: Task, table: Array) -> Design:
    """Set each side's policy against the other's likely deviations, as far as both are sure.

    Args:
        task: A zero-sum log of one move.
        table: The policy ``[C, X, A]`` of its seat.

    Returns:
        A profile for each side, or none.
    """
    tasks = [task if seat == task.player else replace(task, player=seat) for seat in (0, 1)]
    tables = [table if each is task else latest_policy(each).table for each in tasks]
    uniform = [normalize(np.ones(each.shape)) for each in tables]
    if max(map(_concentration, tables)) <= LEAST_CONCENTRATION:
        return []
    tempered = [normalize(each**TEMPERING) for each in tables]
    if task.spec.cells > MOST_MODELLED_CELLS:
        return [[tempered[0], uniform[1]], [uniform[0], tempered[1]]]
    answers = list(map(_answers, tasks, tables))
    deviations = [_deviations(task, seat, answers[1 - seat]) for seat in (0, 1)]

    contexts = normalize(task.counts.total([task.spec.axes.context]))
    worst_cases = [each.min(axis=3).sum(axis=2).mean(axis=0) @ contexts for each in answers]
    gap = (task.spec.constant_sum or 0.0) - sum(worst_cases)
    exploitability = gap / np.ptp(task.spec.reward_ranges[0])
    doubt = float(np.clip(exploitability / HOPELESS, 0, 1))
    if doubt == 1:
        return []
    played = [blend(tempered[seat], uniform[seat], doubt) for seat in (0, 1)]
    tried = [blend(deviations[seat], uniform[seat], doubt) for seat in (0, 1)]
    return [[played[0], tried[1]], [tried[0], played[1]]]
