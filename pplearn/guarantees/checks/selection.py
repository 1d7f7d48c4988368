"""Signs that a log's episodes were copied, or chosen by how they went."""

from math import isqrt, log

import numpy as np
import pyarrow as pa
from scipy.special import expit

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.vectors import by_part
from pplearn.guarantees.columns import codes, groups, ranks, raw
from pplearn.models.replay import raw_values

COINCIDENCE = 1e-3  # counts that share a factor less often than this by chance are copies
MISSING_LOSSES = 10  # a log that should have this many has none about once in 20,000
RANKED_LOSSES = 0.6  # of those expected; a winner listed first in 70% of rows has about this
FEWEST_DEALS = 20  # equal deals in a row that no prior worth playing would give
MOST_AFFILIATION = 0.9  # values more correlated than this may well recur together
RECURRENCE = 5  # times chance; normal values with that correlation recur 2.3 times as often
RECURRING_SHARE = 0.05  # equal pairs for each row, which add a tenth to a mean's variance
FINE_BIDS = 30  # on a grid of fewer, no gap between two bids is close to nothing
CLOSE_CALLS = 2500  # all of so few, and the geometric mean with a larger log's size
WIDEST_GAPS = 0.1  # the share that is left out, so that a few cannot decide the fit
JUMP = 2.7  # standard deviations, which one sound seat in 300 passes
JUMP_UP_CLOSE = 1.5  # the same for the closest third, which a true jump passes nearly as often
EXCESS_WINS = 2.5  # standard deviations of the second sign, which must show as well
SHUFFLES = 40  # they give that deviation to about a tenth
NEWTON_STEPS = 25  # far more than one slope needs, unless it is infinite


def copies_of_each_row(data: Dataset) -> int:
    """How many times over every row is in ``data``, where that is no coincidence, or else 1."""
    visits = data.counts().visits
    factorial_design = len(visits) == data.spec.cells and np.ptp(visits) == 0
    if factorial_design or np.gcd.reduce(visits) == 1:
        return 1
    rows = data.to_arrow()
    repeats = rows.group_by(rows.column_names).aggregate([([], "count_all")])["count_all"]
    factor = int(np.gcd.reduce(np.asarray(repeats)))
    # Given their total, all but one of the counts are each a multiple of it once in ``factor``.
    return factor if (len(repeats) - 1) * log(factor) > -log(COINCIDENCE) else 1


def one_deal(spec: Spec, rows: pa.Table) -> bool:
    """Whether all ``rows`` have the same context and types, though the game has others."""
    if len(rows) < FEWEST_DEALS or all(spec.shape[axis] == 1 for axis in spec.axes.state):
        return False
    names = ["context", *(f"type_{seat}" for seat in range(spec.players))]
    return not any(np.ptp(codes(rows, name)) for name in names)


def _shuffle_within_contexts(rows: pa.Table, seed: int = 0) -> Array:
    """For each row, another of the same context, and each one once."""
    contexts = codes(rows, "context")
    ties = np.random.default_rng(seed).random(len(rows))
    shuffled = np.empty(len(rows), np.int64)
    shuffled[np.argsort(contexts, kind="stable")] = np.lexsort((ties, contexts))
    return shuffled


def _equal_pairs(first: Array, second: Array) -> int:
    """The pairs of rows that agree in both columns. Rows with one common value do not count."""
    differ = first != second
    if not differ.any():
        return 0
    sizes = np.bincount(groups(first[differ], second[differ]))
    return int(sizes @ (sizes - 1)) // 2


def values_recur_together(rows: pa.Table) -> bool:
    """Whether two seats' binned types come in the same exact pairs again and again.

    That is a sign of sessions or copies wherever their ``rows`` stand in the log.
    """
    if not {"raw_type_0", "raw_type_1"} <= set(rows.column_names):
        return False
    first, second = raw(rows, "type_0"), raw(rows, "type_1")
    seen = _equal_pairs(first, second)
    by_chance = _equal_pairs(first, second[_shuffle_within_contexts(rows)])
    if seen <= RECURRENCE * by_chance + max(RECURRING_SHARE * len(rows), FEWEST_DEALS):
        return False
    return abs(np.corrcoef(ranks(first), ranks(second))[0, 1]) < MOST_AFFILIATION


def unbeaten_seat(spec: Spec, rules: KnownRules, rows: pa.Table, screened: bool) -> int | None:
    """Look for a seat that wins every episode, though its bids would lose in others.

    Args:
        spec: The log's spec.
        rules: The rules, under the profit objective.
        rows: The episodes.
        screened: Whether the import made sure that the seats are no ranking. If not, a seat that
            loses far less often than its bids would elsewhere counts too.

    Returns:
        The first such seat, or None.
    """
    shuffled = _shuffle_within_contexts(rows)
    actions = raw_values(rows, "action", spec.actions)

    def losses(seat: int, bids: list[Array]) -> int:
        """A seat has lost where its type makes no difference to its reward."""
        if rules.several_parts:
            shares = rules.mechanism.terms(seat, [by_part(own, spec.actions[0]) for own in bids])
            return int((~shares[:-1].any(axis=0)).sum())
        low, high = (rules.pay(seat, [own] * spec.players, bids) for own in (0.0, 1.0))
        return int((low == high).sum())

    for seat in range(spec.players):
        moved = [*actions[:seat], actions[seat][shuffled], *actions[seat + 1 :]]
        seen, expected = losses(seat, actions), losses(seat, moved)
        most = 0 if screened else RANKED_LOSSES * expected
        if seen <= most and expected - seen >= MISSING_LOSSES:
            return seat
    return None


def favoured_seat(spec: Spec, rules: KnownRules, rows: pa.Table, player: int) -> int | None:
    """Look for a seat that wins even the closest calls, and more than its bids would elsewhere.

    A stronger firm wins half of the closest calls. A seat wins more of them if some of the
    episodes list the winner there, or if some of its losses were left out.

    Args:
        spec: The log's spec.
        rules: The rules.
        rows: The episodes.
        player: The seat that is learned for. It is tested, as are the first and the last.

    Returns:
        The first such seat, or None.
    """
    if not rules.mechanism.alike or spec.players < 2:
        return None
    bids = np.stack(raw_values(rows, "action", spec.actions))
    if bids.ndim > 2 or len(np.unique(bids)) < FINE_BIDS:
        return None
    keenness = -bids if rules.mechanism.sells(0) else bids
    for seat in sorted({0, player, spec.players - 1}):
        own = keenness[seat]
        rivals = np.delete(keenness, seat, axis=0)
        if not _wins_close_calls(own, rivals.max(axis=0)):
            continue
        shuffles = (_shuffle_within_contexts(rows, seed) for seed in range(SHUFFLES))
        elsewhere = [np.sign(own[shuffled] - rivals).sum() for shuffled in shuffles]
        excess = np.sign(own - rivals).sum() - np.mean(elsewhere)
        if excess > EXCESS_WINS * np.std(elsewhere):
            return seat
    return None


def _wins_close_calls(own: Array, rival: Array) -> bool:
    """Whether ``own`` leads more often than odds that are even at a tie allow."""
    untied = own != rival
    own, rival = own[untied], rival[untied]
    gaps = np.abs(own - rival) / (np.abs(own) + np.abs(rival))
    count = min(int((1 - WIDEST_GAPS) * len(gaps)), isqrt(CLOSE_CALLS * len(gaps)))
    if count < 3 * FEWEST_DEALS:
        return False
    close = np.argsort(gaps)[:count]
    closest = close[: count // 3]
    leads = own > rival
    if _intercept_score(gaps[close], leads[close]) < JUMP:
        return False
    # Where gaps have heavy tails, a stronger firm's odds level off and pass for a jump from afar.
    return _intercept_score(gaps[closest], leads[closest]) >= JUMP_UP_CLOSE


def _intercept_score(gaps: Array, leads: Array) -> float:
    """The score test for an intercept in a logistic regression of ``leads`` on ``gaps``."""
    gaps = gaps / gaps.mean()
    slope = 0.0
    for _ in range(NEWTON_STEPS):
        chances = expit(slope * gaps)
        weights = chances * (1 - chances)
        curvature = weights @ gaps**2 + 1  # one more keeps it finite if one side always leads
        slope += (leads - chances) @ gaps / curvature
    variance = weights.sum() - (weights @ gaps) ** 2 / curvature
    return float((leads - chances).sum() / np.sqrt(variance + 1))
