"""Finds seats that follow the bids or the outcome, and deals their players out at random.

A table that lists the winner first has no player in its first seat: nobody can choose to be the
winner. A firm that is simply stronger also leads most episodes, so two signs tell them apart.
Ranked seats are in order more often than their bids from different episodes would be. They are also
in order however close the bids are, whereas a stronger firm wins about half of the close calls.
"""

import re
from dataclasses import replace
from enum import Enum

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.arguments import Columns
from ppenvs.importing.cleaning.cells import is_numeric, key_codes
from ppenvs.importing.episodes.log import Log, as_matrix
from ppenvs.importing.words import words_of

DEVIATIONS = 3.7
"""Standard deviations that make a sign count. One sound pair in 10,000 passes that by chance."""
CLOSE_CALLS = 0.25
"""The share of the episodes, those with the smallest gaps, that count as close."""
MOST_UPSETS = 0.3
"""The share of close calls that may be out of order in a ranking. A firm that loses fewer of them
on its merits is so strong that it loses under half as many of the other episodes."""
WINDOW = 4
"""Times the episodes to the power 2/3, the closest calls through which a line is drawn. That is
half of a log of up to 500 episodes, and a tenth of one of 64,000."""
ODDS_SLOPES = np.geomspace(0.02, 50, 40)
"""Log odds at the mean gap, from a lead that 20,000 episodes barely show to a certain one."""
DEALING_SEED = 0x5EA75
"""Any fixed seed makes an import repeatable. This one is unlikely to have drawn the log."""
RANK_WORDS = re.compile(
    r"\b(rank\w*|place|placing|win|wins|winner|winning|won|loser|losing|lost|lowest|highest|best"
    r"|worst|runner|award\w*|outcome|result|successful|unsuccessful|accepted|rejected)\b"
)
ORDINALS = re.compile(
    r"\b(first|second|third|fourth|fifth|next|other|last|low|high|\d+(st|nd|rd|th))\b"
)
COUNTERS = re.compile(r"\d+|\b([a-z]|true|false)\b")


class Naming(Enum):
    """What the seats' names say about who sits in them."""

    RANKS = "the names are ranks, such as winning_bid and second_bid"
    NONE = "only the order of the rows gives the seats"
    COUNTED = "the names count the seats, as bid_1 and bid_2 do"
    NAMED = "the names are players' own"


def ranked_seats(log: Log, columns: Columns, symmetric: bool | None, under_rules: bool) -> range:
    """Find the seats that are only a ranking.

    Args:
        log: The episodes.
        columns: The role of each column.
        symmetric: What the user said: that the seats are interchangeable, that they are distinct
            players, or nothing.
        under_rules: Whether declared rules treat all seats alike.

    Returns:
        No seats, all of them, or all but the first where only its rivals are ranked.

    Raises:
        ValueError: If only the user can tell a ranking from real players.
    """
    sample = log.sample()
    for seats in (range(log.players), range(1, log.players)):
        if len(seats) < 2:
            continue
        naming = Naming.RANKS if symmetric else _naming(log, columns, seats)
        if symmetric is False and naming is not Naming.RANKS:
            continue
        # One column of rewards, such as goals, may favour seat 0 only by where its zero lies.
        if columns.one_reward and naming is not Naming.RANKS:
            sample = replace(sample, rewards=[])
        by_bids = _follow_bids(sample, seats, naming, under_rules)
        if not by_bids and not _follow_outcome(sample, seats, naming):
            continue
        evident = naming is not Naming.NAMED and by_bids and (under_rules or _one_winner(sample))
        if symmetric is not False and (naming is Naming.RANKS or evident):
            return seats
        names = ", ".join(log.seats[seat] or "anyone" for seat in seats)
        fault = f"the seats ({names}) follow the bids or the outcome, as a ranking does"
        if symmetric is False:
            raise ValueError(f"{fault}, so they are not distinct players; leave symmetric out")
        raise ValueError(
            f"{fault}. If they are one, set symmetric=True (--symmetric) to deal the players to "
            "the seats at random. If each seat was settled before anyone acted, set "
            "symmetric=False (--no-symmetric). If a column holds the winning price and not a "
            "player's own action, neither is right"
        )
    return range(0)


def deal(log: Log, seats: range) -> Log:
    """The log with the players of ``seats`` in a random order, afresh in each episode."""
    order = np.tile(np.arange(log.players), (len(log), 1))
    rng = np.random.default_rng(DEALING_SEED)
    order[:, seats] = rng.permuted(order[:, seats], axis=1)
    cells = order * len(log) + np.arange(len(log))[:, None]

    def dealt(columns: list[pd.Series]) -> list[pd.Series]:
        if not columns:
            return []
        if len(set(map(is_numeric, columns))) > 1:
            raise ValueError("ranked seats must all have numbers or all have labels")
        if is_numeric(columns[0]):
            pool = np.concatenate(columns)
        else:
            pool = pd.api.types.union_categoricals(columns, sort_categories=True)
        return [pd.Series(pool[cells[:, seat]], name=c.name) for seat, c in enumerate(columns)]

    return replace(
        log,
        types=dealt(log.types),
        actions=dealt(log.actions),
        rewards=dealt(log.rewards),
        seats=[None if seat in seats else name for seat, name in enumerate(log.seats)],
        rows=np.take_along_axis(log.rows, order, axis=1),
    )


def _naming(log: Log, columns: Columns, seats: range) -> Naming:
    if any(RANK_WORDS.search(words_of(title)) for title in columns.player):
        return Naming.RANKS
    given = [log.seats[seat] for seat in seats]
    if (columns.row_a_player and not columns.player) or not any(given):
        return Naming.NONE
    names = [words_of(name or "") for name in given]
    ranks = [bool(RANK_WORDS.search(name)) for name in names]
    ordinals = [bool(ORDINALS.search(name)) for name in names]
    if all(np.logical_or(ranks, ordinals)):
        return Naming.RANKS if any(ranks) else Naming.COUNTED
    stems = {COUNTERS.sub("", name) for name in names}
    return Naming.COUNTED if len(stems) == 1 else Naming.NAMED


def _follow_bids(log: Log, seats: range, naming: Naming, under_rules: bool) -> bool:
    """Whether some two of the seats are ranked by action or by type."""
    pairs = {(seats[0], seats[1]), (seats[0], seats[-1])}
    if naming is Naming.RANKS and seats[0] == 0:
        pairs.add((seats[-2], seats[-1]))
    contexts = np.zeros(len(log), np.int64)
    if log.context:
        contexts = key_codes(log.context)
        contexts *= contexts.max() < len(log) / 10  # too few episodes in each to compare them
    for values in (as_matrix(log.actions), as_matrix(log.types)):
        if values is None:
            continue
        for first, second in pairs:
            pair = _Pair(values[:, first], values[:, second])
            if naming is Naming.RANKS:
                ranked = pair.lopsided(DEVIATIONS / 2)  # the names are most of the evidence
            elif naming is Naming.NONE and under_rules:  # dealing nameless bidders costs little
                ranked = pair.lopsided() and pair.either_sign(contexts)
            elif pair.lopsided() and pair.sharp(on_steps=naming is not Naming.NAMED):
                ranked = pair.beyond_strength(contexts)
            else:
                ranked = False
            if ranked:
                return True
    return False


def _follow_outcome(log: Log, seats: range, naming: Naming) -> bool:
    """Whether one end of the seats is where the winner goes, whatever the actions."""
    rewards = as_matrix(log.rewards)
    if rewards is None or naming is Naming.NAMED:
        return False
    pair = _Pair(rewards[:, seats[0]], rewards[:, seats[-1]])
    if naming is Naming.RANKS:
        return pair.lopsided()
    # A role may simply pay more, so the seats must look alike but for one's never losing.
    first, last = (log.actions[seat] for seat in (seats[0], seats[-1]))
    if is_numeric(first) and is_numeric(last):
        alike = min(first.max(), last.max()) > max(first.median(), last.median())
        alike &= max(first.min(), last.min()) < min(first.median(), last.median())
        alike |= set(first) == set(last)
    else:
        alike = set(first) == set(last)
    return bool(alike and pair.lopsided() and pair.in_order.all() and _one_winner(log))


def _one_winner(log: Log) -> bool:
    """Whether nearly every episode pays at most one player, as an auction or a duel does."""
    rewards = as_matrix(log.rewards)
    return rewards is not None and ((rewards > 0).sum(axis=1) <= 1).mean() > 0.95


def _lopsided(heads: Array, deviations: float) -> bool:
    return bool(2 * heads.sum() - len(heads) > deviations * np.sqrt(len(heads)))


def _lead_grows(margins: Array) -> bool:
    """Whether odds of leading that grow with the gap, from even, fit better than constant odds.

    Args:
        margins: ``[episodes]``: the gaps, scaled to a mean of 1, and negative for an upset.
    """
    share = (margins > 0).mean()
    constant = share * np.log(share) + (1 - share) * np.log1p(-share)
    growing = -np.logaddexp(0, -np.outer(ODDS_SLOPES, margins)).mean(axis=1)
    return bool(growing.max() > constant)


class _Pair:
    """Two seats' numbers ``[episodes]``, turned so that the first is usually the greater."""

    def __init__(self, first: Array, second: Array) -> None:
        if (first > second).sum() < (first < second).sum():
            first, second = second, first
        self.first, self.second = first, second
        self.untied = first != second
        self.in_order = (first > second)[self.untied]

    def lopsided(self, deviations: float = DEVIATIONS) -> bool:
        """Whether the first leads more often than a fair coin would have it."""
        return _lopsided(self.in_order, deviations)

    def _upset_chances(self, contexts: Array) -> Array:
        """For each episode, the chance that the first trails the second of another episode."""
        ranks = np.unique(np.append(self.first, self.second), return_inverse=True)[1]
        width = ranks.max() + 1
        first, second = np.tile(contexts, 2).reshape(2, -1) * width + ranks.reshape(2, -1)
        second.sort()
        greater = second.searchsorted((contexts + 1) * width) - second.searchsorted(first, "right")
        return np.asarray(greater / np.bincount(contexts)[contexts])

    def beyond_strength(self, contexts: Array) -> bool:
        """Whether the first trails less often than it would against other episodes' seconds."""
        chances = self._upset_chances(contexts)
        shortfall = chances.sum() - (~self.in_order).sum()
        deviation = np.sqrt((chances * (1 - chances)).sum())
        # This is one of two signs, and the variance is overstated, so fewer deviations will do.
        return bool(shortfall > max(0.6 * DEVIATIONS * deviation, 0.1 * chances.sum()))

    def either_sign(self, contexts: Array) -> bool:
        """Whether one sign of a ranking shows, and the other does not speak against it."""
        if self.beyond_strength(contexts):
            # A stronger firm shows that too, if all bids follow something unlogged.
            return not self._fades_when_close()
        expected = self._upset_chances(contexts).sum()
        return bool((~self.in_order).sum() < expected / 2 and self.sharp())

    def _fades_when_close(self) -> bool:
        """Whether the first's lead fades to nothing as the gaps shrink, as a stronger firm's does.

        A ranking's lead ends in a step at a gap of zero. A straight line through the closest calls
        measures that step, as in McCrary's (2008) test for sorting at a threshold.
        """
        gaps = np.abs(self.first - self.second)[self.untied]
        levels = np.unique(np.append(self.first, self.second))
        gaps = gaps - np.diff(levels).min() / 2  # on a grid, the closest calls are hidden in ties
        if levels[0] >= 0:  # so that small contracts do not pass for close calls
            gaps = gaps / (self.first + self.second)[self.untied]
        signs = np.where(self.in_order, 1, -1)

        count = min(len(gaps) // 2, int(WINDOW * len(gaps) ** (2 / 3)))
        reach = np.sort(gaps)[count]
        near = gaps < reach
        weights = 4 - 6 * gaps[near] / reach  # least squares' weights for the line's value at 0
        step = weights @ signs[near]
        if step > DEVIATIONS * np.linalg.norm(weights):
            return False
        step_if_ranked = signs.mean() * near.sum()
        if step < step_if_ranked / 2:
            return True
        return not self.in_order.all() and _lead_grows(signs * gaps / gaps.mean())

    def sharp(self, on_steps: bool = True) -> bool:
        """Whether close calls are common, and go the first's way about as often as the others.

        ``on_steps`` allows for a coarse grid, on which a stronger firm may look much the same.
        """
        gaps = np.abs(self.first - self.second)
        levels = np.unique(np.append(self.first, self.second))
        edge = np.quantile(gaps[self.untied], CLOSE_CALLS, method="lower")
        if edge <= 1.5 * np.median(np.diff(levels)):
            # Close calls are one step of a grid. Ranking folds the steps to either side onto one.
            even_share = 1 / 3
            if not on_steps:
                return False
        else:
            even_share = 1 / 2
            if levels[0] >= 0:  # so that small contracts do not pass for close calls
                gaps = gaps / np.where(self.untied, self.first + self.second, 1)
                edge = np.quantile(gaps[self.untied], CLOSE_CALLS, method="lower")
        close = gaps <= edge * (1 + 1e-9)
        closest = gaps <= edge / 2 * (1 + 1e-9)
        # A ranking's gaps are densest at zero, and a stronger firm's thin out towards it.
        thinning = even_share / 2
        margin = DEVIATIONS * np.sqrt(thinning * (1 - thinning) / close.sum())
        if closest.sum() / close.sum() < max(0.75 * even_share, thinning + margin / 2):
            return False
        upsets = self.first < self.second
        near = upsets[close & self.untied]
        far = upsets[~close]
        expected = far.sum() / max(len(far), 1) * len(near)
        usual = near.sum() <= 2 * expected + np.sqrt(expected) and near.mean() < MOST_UPSETS
        return bool(usual and _lopsided(~near, DEVIATIONS))
