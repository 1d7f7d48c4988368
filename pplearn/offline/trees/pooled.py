"""The learners that share strength across histories: ``auto`` and ``best_response``."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.trees import OF_A_TREE, HeldOut, surprisals
from pplearn.guarantees.review import Review
from pplearn.models.trees.rivals import LoggedRivals
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import TreeModel
from pplearn.offline.trees.answers import answer, fit_model
from pplearn.offline.trees.experts import sure_gain
from pplearn.offline.trees.planning import equilibrium, outside_support
from pplearn.task import Learned, Task

FEW_UNTRIED = 0.01
"""A policy with no more of its play outside the log's support needs no rival that keeps inside."""
UNTRIED_DEVIATIONS = 2.0
"""By which a cautious gain from untried actions must stand out. The best of many guesses flatters,
and the logged players may have had a reason to pass those actions by."""
RISK_FOR_GAIN = 2.0
"""The most regret that is risked for a sure gain of 1. Wide doubts overstate regret."""
SPARE_EPISODES = 50_000
SPARE_VISITS = 10
"""With that many episodes, and this many a leaf, half of a log leaves a policy almost as good."""
MANY_POLICIES = 20.0
"""The logarithm of a number of pure profiles, past which half of a log gives a tighter bound."""

ChosenProfile = tuple[list[Array], dict[str, float | str]]
"""Every seat's policy, and the details of how it was chosen."""


def _expected_regret(model: TreeModel, tables: Sequence[Array]) -> float:
    return float(np.mean([world.regret(tables) for world in model.worlds]))


@working("choosing a safe profile")
def _safe_profile(model: TreeModel, seed: int) -> ChosenProfile:
    """An equilibrium or the logged play. Which it is does not depend on whose learner asks."""
    log = model.log
    if model.rewards_known:  # then no action is a risk for being untried
        return equilibrium(log, model.expected), {"solution": "equilibrium"}
    seats = range(log.spec.players)
    clones = list(log.clones)
    gain = sure_gain(model, np.random.default_rng([seed, 2]))
    if not gain:
        return clones, {"solution": "imitation"}
    candidates = [equilibrium(log, model.cautious)]
    if max(outside_support(log, seat, candidates[0][seat]) for seat in seats) > FEW_UNTRIED:
        pairs = zip(log.tree.decisions, log.choices, strict=True)
        tried = [own.restricted(counts > 0) for own, counts in pairs]
        candidates.append(equilibrium(log, model.cautious, tried))
    regrets = [_expected_regret(model, tables) for tables in candidates]
    if min(regrets) > min(_expected_regret(model, clones), RISK_FOR_GAIN * gain):
        return clones, {"solution": "imitation"}
    best = candidates[int(np.argmin(regrets))]
    return best, {"solution": "equilibrium" if len(seats) > 1 else "optimum"}


def _spares_half(task: Task) -> bool:
    """Whether holding out half of the log buys a much tighter certificate for little."""
    tree, review = task.data.protocol().tree, Review.of(task)
    if not task.spec.zero_sum or len(task.data) < max(SPARE_EPISODES, SPARE_VISITS * tree.leaves):
        return False
    profiles = sum(own.best_value(surprisals(own))[0] for own in tree.decisions)
    return profiles > MANY_POLICIES and not review.imports and not violation(review, OF_A_TREE)


def auto(task: Task) -> Learned:
    """Play an equilibrium of the cautious model, unless the logged play cannot be faulted.

    Args:
        task: A log of several moves, and a seat.

    Returns:
        The policy, with its certifier and its estimate.
    """
    seat = task.player
    # Only the last stage is held out from, since a later one may follow an earlier one's episodes.
    stage = np.arange(len(task.data)) >= task.data.provenance.boundaries[-2]
    if 2 * stage.sum() < len(stage) or not _spares_half(task):
        model = fit_model(task)
        if "tree profile" not in task.for_all_seats:
            task.for_all_seats["tree profile"] = _safe_profile(model, task.seed)
        tables, details = cast(ChosenProfile, task.for_all_seats["tree profile"])
        return answer(task, tables[seat], model=model, details=details)
    order = np.random.default_rng([task.seed, 3]).permutation(len(task.data))
    held = stage & (order < len(order) // 2)
    model = fit_model(task, TreeLog.read(task.data, ~held))
    tables, details = _safe_profile(model, task.seed)
    split = HeldOut(model.log, TreeLog.read(task.data, held), tables[1 - seat])
    details["held_out"] = split.held.episodes
    return answer(task, tables[seat], model=model, split=split, details=details)


def best_response(task: Task) -> Learned:
    """Earn the most, after doubt, against rivals who play as logged.

    Args:
        task: A log of several moves, and a seat.

    Returns:
        The policy, with a certifier and an estimate of that reward.
    """
    model, seat = fit_model(task), task.player
    log, own = model.log, model.log.tree.decisions[task.player]
    rng = np.random.default_rng([task.seed, 2])
    rivals, clone = LoggedRivals(log, seat), log.cloned(seat)
    q = model.cautious.q(seat, rivals.mean)
    candidates = [own.best_response(q), own.restricted(log.choices[seat] > 0).best_response(q)]
    visited = log.choices[seat].any(axis=-1, keepdims=True)
    clone = np.where(visited, clone, candidates[0])
    plausible = [world.q(seat, rivals.draw(rng)) for world in model.worlds]

    def low_gain(table: Array) -> float:
        """The gain over the logged play, less its doubt and what unknown answers could cost."""
        gains = [own.value(each, table) - own.value(each, clone) for each in plausible]
        expected = model.expected.value(seat, table, rivals.mean)
        at_risk = expected - rivals.extreme(model.expected, table, -1)
        if outside_support(log, seat, table) <= FEW_UNTRIED:
            return float(np.mean(gains) - np.std(gains)) - at_risk
        (cautious_gain,) = own.value(q, table) - own.value(q, clone)
        return float(cautious_gain - UNTRIED_DEVIATIONS * np.std(gains)) - at_risk

    best = max([clone, *candidates], key=low_gain)
    return answer(task, best, model=model, responds=True, details={"solution": "best_response"})
