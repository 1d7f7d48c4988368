"""Learners of a player's own reward, with any number of players. See ``docs/general-sum.md``.

Both learn on 70% of the log, and leave the rest to certify the policy.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, normalize
from ppenvs.core.progress import working
from ppenvs.data.counts import Counts
from ppenvs.mechanisms import KnownRules
from pplearn.claims import Assumption, Certifier
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.matching import MatchingCertifier
from pplearn.guarantees.bounds.replayed import ReplayCertifier
from pplearn.guarantees.bounds.worst_case import WorstCaseCertifier
from pplearn.guarantees.holdout import Holdout
from pplearn.guarantees.review import Review
from pplearn.models.profit.replay import Replay, TruthfulReplay
from pplearn.models.profit.vector_replay import VectorReplay
from pplearn.offline import profit_estimates
from pplearn.offline.coarse_bins import better_on_bins, require_fine_grids
from pplearn.offline.known_rules import shares_a_size, solve_markups, solve_rules
from pplearn.offline.unknown_rules import fit_profits, solve_model
from pplearn.solvers.solving import GENERAL_TOLERANCE, warn_if_missed
from pplearn.task import Learned, Task

NEGLIGIBLE = 1e-3  # of the likeliest action's probability: less is left from the solver's path
WARNING_GAP = 10  # times the tolerance: a smaller miss is lost in the log's own noise
ENTRIES_A_ROW = 10
MOST_SLACK = 10
"""A policy with more entries for each episode is solved less exactly, up to this many times. The
log's own noise is then far above the tolerance, and each of the solver's steps is slow."""
UNCONFOUNDED = {Assumption.SIMULTANEOUS, Assumption.OWN_BINS_HIDE_NOTHING}
"""Without these, no regression can tell what a rare action would have earned."""

Solver = Callable[[float], tuple[list[Array], float]]
"""Takes a tolerance, and returns every seat's policy and the gap that it reached."""


def replay_class(rules: KnownRules) -> type[Replay]:
    """The kind of replay that suits ``rules``."""
    if rules.several_parts:
        return VectorReplay
    return TruthfulReplay if rules.truthful else Replay


def _tolerance(task: Task) -> float:
    """The total regret at which an equilibrium is solved well enough, in the rewards' units."""
    spec = task.spec
    span = max(high - low for low, high in spec.reward_ranges)
    entries = max(prod(spec.policy_shape(seat)) for seat in range(spec.players))
    slack = np.clip(entries / (ENTRIES_A_ROW * len(task.data)), 1, MOST_SLACK)
    return float(GENERAL_TOLERANCE * slack * span)


def _tidied(table: Array) -> Array:
    """A policy ``[C, X, A]`` without the traces of the solver's path."""
    played = table >= NEGLIGIBLE * table.max(axis=-1, keepdims=True)
    return normalize(np.where(played, table, 0.0))


def equilibrium_details(gap: float) -> dict[str, float | str]:
    """What to report of a profile whose total regret in the learned game is ``gap``."""
    return {"solution": "equilibrium", "gap": gap, "gap_in": "the learned game, not the true one"}


@working("solving the learned game")
def _solve(task: Task, solver: Solver) -> tuple[Sequence[Array], dict[str, float | str]]:
    """Every seat's equilibrium policy, and the details to report."""
    tolerance = _tolerance(task)
    tables, gap = solver(tolerance)
    warn_if_missed(gap, WARNING_GAP * tolerance)
    return list(map(_tidied, tables)), equilibrium_details(gap)


def _with_rules(review: Review, rules: KnownRules, respond: bool) -> Learned:
    """Learn by replaying the log, or by solving the rules under its distribution of types."""
    task = review.task
    worst_case = task.spec.zero_sum and not respond
    holdout = Holdout(review, (WorstCaseCertifier if worst_case else ReplayCertifier).assumes)
    kind = replay_class(rules)
    replay = kind(task.spec, rules, task.player, pa.Table.from_batches(holdout.training()))
    require_fine_grids(replay)
    details: dict[str, float | str]
    if rules.truthful:
        table, details = replay.best_response(), {"solution": "dominant", "gap": 0.0}
    elif respond:
        table, details = replay.best_response(), {"solution": "best_response"}
    elif rules.plain_profit and shares_a_size(replay.markups()):
        tables, details = _solve(task, partial(solve_markups, replay.markups()))
        table = tables[task.player]
    else:
        tables, details = _solve(task, partial(solve_rules, holdout.counts(), rules))
        table = tables[task.player]
    certifier: Certifier
    if worst_case:
        certifier = WorstCaseCertifier(replay, holdout, tables)
        estimate = partial(profit_estimates.worst_case_estimate, review, replay, table)
    else:
        certifier = ReplayCertifier(replay, holdout, table)
        estimate = partial(profit_estimates.replayed_estimate, review, replay, table, respond)
    return Learned(replay.policy(table), certifier, estimate, details | {"held_out": holdout.size})


def _relearn(task: Task, respond: bool, stay_close: bool, counts: Counts) -> Array:
    """The policy ``[C, X, A]`` that other ``counts`` of a log without rules would have given."""
    model = fit_profits(counts, task.player, task.seed, stay_close)
    if respond:
        return model.best_response()
    tables, _ = solve_model(model, _tolerance(task))
    return _tidied(tables[task.player])


def _without_rules(review: Review, respond: bool) -> Learned:
    """Learn under the mechanism that the log shows, or else from a regression on its rewards."""
    task = review.task
    holdout = Holdout(review, MatchingCertifier.assumes)
    stay_close = violation(review, UNCONFOUNDED) is not None
    model = fit_profits(holdout.counts(), task.player, task.seed, stay_close)
    task.shared["relearn"] = partial(_relearn, task, respond, stay_close)
    details: dict[str, float | str]
    if respond:
        table, details = model.best_response(), {"solution": "best_response"}
    else:
        tables, details = _solve(task, partial(solve_model, model))
        table = tables[task.player]
    # Rewards that are confounded give no equilibrium that is worth earning less for.
    better = better_on_bins(task, holdout, table, equilibrium=not (respond or stay_close))
    if better is not None:
        table, details = better, {"solution": "best_response"}
    details |= model.details(table)
    estimate = partial(profit_estimates.regression_estimate, review, model, table)
    certifier = MatchingCertifier(review, holdout, table, estimate)
    return Learned(table, certifier, estimate, details | {"held_out": holdout.size})


def _learn(task: Task, respond: bool) -> Learned:
    review = Review.of(task)
    if review.rules is None:
        return _without_rules(review, respond)
    return _with_rules(review, review.rules, respond)


def best_response(task: Task) -> Learned:
    """Learn the policy with the highest pessimistic reward against rivals who behave as logged.

    Args:
        task: Any log, and a seat.

    Returns:
        The policy, with a certifier and an estimate of that reward.
    """
    return _learn(task, respond=True)


def equilibrium(task: Task) -> Learned:
    """Learn the player's part in an equilibrium of every player's pessimistic reward.

    Args:
        task: A log with every seat's types, and a seat.

    Returns:
        The policy, with a certifier and an estimate of its reward against the logged rivals, or of
        its worst case under zero-sum rules.
    """
    return _learn(task, respond=False)
