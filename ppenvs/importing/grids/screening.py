"""Stops an import whose bids are not bids: a winning price, or a number that means "none"."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.arguments import IrregularLogError
from ppenvs.importing.cleaning.cells import key_codes
from ppenvs.importing.episodes.log import SAMPLE_EPISODES, Log, as_matrix
from ppenvs.importing.words import listed
from ppenvs.mechanisms import KnownRules

CHANCE = 1e-4
"""A pattern that is less likely than this in a sound log stops the import."""
TIED_UNDER_RULES = 0.8
"""The share of episodes in which all bids are equal, from which they are taken for a price. Ties at
a tender's floor, the commonest true ones, stay well below it."""
NEARLY_ALL = 0.95
"""The same where rewards are logged, since such games may reward players for matching, and where
only the best bids are equal."""
LEAST_PRICES = 8
"""Distinct values below which matching numbers are more likely choices than prices."""
NEIGHBOURS = 10
"""A number is isolated if the gap to the next exceeds the span of this many beyond it. For a true
extreme the chance of that is about 2**-9."""
FAR = 5
"""A gap of this many times the span of all other numbers isolates one on any grid."""
LEAST_SIZES = 20
"""Distinct types below which a grid holds each size exactly."""
SIZE_SPREAD = 10
"""The factor between a small contract and a large one (the 5th and 95th percentiles) from which a
markup of 10% on the small one is lost in a grid of 100 steps."""
SIZE_LEAD = 3
"""How many times more bids must vary between auctions than within one for a size to drive them."""
NINES = re.compile(r"9{2,}(\.9+)?")


def require_own_bids(log: Log, rules: KnownRules | None) -> None:
    """Refuse a log that holds the winning price in place of each player's own bid.

    Args:
        log: The episodes.
        rules: The declared rules, if any.

    Raises:
        ValueError: If nearly every episode is a tie, or has a 0 for all but one player.
    """
    bids = as_matrix(log.sample().actions)
    if bids is None:
        return
    name = log.actions[0].name
    advice = "so this looks like a log of winning prices; import each player's own bid"
    tied = (bids == bids[:, :1]).all(axis=1)
    _, counts = np.unique(bids[:, 0], return_counts=True)
    by_chance = ((counts / len(bids)) ** 2).sum()
    usual = tied.mean() >= (TIED_UNDER_RULES if rules else NEARLY_ALL)
    varied = by_chance < 0.5 and (rules is not None or len(counts) >= LEAST_PRICES)
    if usual and varied and by_chance ** tied.sum() < CHANCE:
        raise IrregularLogError(
            f"{name!r} is the same for all players in {tied.mean():.0%} of the episodes, {advice}"
        )
    if rules and log.players > 2 and rules.mechanism.alike:
        sells = rules.mechanism.sells(0)
        apart = np.stack([np.roll(bids[:, seat], seat) for seat in range(log.players)], axis=1)
        shared = _best_is_shared(bids, sells)
        by_chance = max(_best_is_shared(apart, sells).mean(), 1 / len(bids))
        usual = shared.mean() >= NEARLY_ALL
        if usual and by_chance < 0.5 and by_chance ** shared.sum() < CHANCE:
            raise ValueError(f"the two best of {name!r} are equal in nearly all episodes, {advice}")
    alone = (bids != 0).sum(axis=1) == 1
    changes_hands = (bids != 0).mean(axis=0).max() < TIED_UNDER_RULES
    if rules and alone.mean() >= NEARLY_ALL and changes_hands and 0.5 ** len(bids) < CHANCE:
        raise IrregularLogError(
            f"{name!r} is 0 for all but one player in nearly every episode, {advice}"
        )


def sizes_differ(log: Log) -> bool:
    """Whether the bids follow a size that no context gives, and too widely for one grid.

    Args:
        log: The episodes, whose types and actions are numbers.
    """
    log = log.sample()
    bids = np.stack([column.to_numpy(np.float64) for column in log.actions])
    positive = (bids > 0).all(axis=0)
    if positive.mean() < 0.5:
        return False
    logs = np.log(bids.compress(positive, axis=1))
    sizes = pd.Series(logs.mean(axis=0))
    within = np.sqrt(logs.var(axis=0, ddof=1).mean())
    if log.context and sizes.std() > SIZE_LEAD * within:  # a context can only explain some away
        contexts = key_codes(log.context)[positive]
        if contexts.max() < len(sizes) / LEAST_SIZES:
            sizes -= sizes.groupby(contexts).transform("mean")
    if not sizes.std() > SIZE_LEAD * within or log.types[0].nunique() < LEAST_SIZES:
        return False
    small, large = sizes.quantile([0.05, 0.95])
    return bool(large - small > np.log(SIZE_SPREAD))


def _best_is_shared(bids: Array, sells: bool) -> Array:
    """For each episode, whether the best bid is a tie, as where the winner's is a second price."""
    best = bids.min(axis=1) if sells else bids.max(axis=1)
    return np.asarray((bids == best[:, None]).sum(axis=1) > 1)


def require_no_placeholders(log: Log, rules: KnownRules, declared: Collection[str]) -> None:
    """Refuse numbers such as 0 and 9999 that stand for "none", where rules would pay them as money.

    Args:
        log: The episodes, whose types and actions are numbers.
        rules: The declared rules.
        declared: The columns in which the user says that every value is real.

    Raises:
        ValueError: If a value is far from all others and looks like a code, or is an ask of
            nothing from sellers who otherwise cover their costs.
    """
    for seat, (types, actions) in enumerate(zip(log.types, log.actions, strict=True)):
        sells = rules.mechanism.sells(seat)
        if actions.name not in declared:
            suspects = _codes(actions.to_numpy())
            if sells and _gives_away(types.to_numpy(), actions.to_numpy()):
                suspects.append(0)
            for value in suspects:
                if _can_earn(log, rules, seat, value):
                    raise ValueError(_placeholder(log, log.actions, seat, value, sells))
        if types.name not in declared:
            for value in _codes(types.to_numpy()):
                bids = actions.to_numpy()[types.to_numpy() == value]
                if value != 0 or sells or (bids > 0).mean() > 0.5:
                    raise ValueError(_placeholder(log, log.types, seat, value, None))


def _codes(values: Array) -> list[float]:
    """The extreme values that are isolated from the rest and look like codes."""
    least, most = values.min(), values.max()
    top_repeats = (values == most).sum() >= 3
    top_is_nines = bool(NINES.fullmatch(f"{most:.15g}"))
    if least > 0 and not (top_repeats or top_is_nines):
        return []
    if len(values) > 2 * SAMPLE_EPISODES:  # what a sample does not isolate, more rows will not
        sample = values[:: len(values) // SAMPLE_EPISODES]
        if not _codes(np.append(sample[:SAMPLE_EPISODES], [least, most, most, most])):
            return []
    ends = np.unique(values[values <= 0]) if least <= 0 else np.empty(0)
    rest = values[(values > 0) & (values < most)]
    if len(rest) == 0:
        return []
    others = np.unique(rest)
    codes = []
    if 1 <= len(ends) <= 3:
        positive = np.append(others, most)
        codes += list(ends) if _isolated(ends[-1], positive) else []
        codes += list(ends[:1]) if _isolated(ends[0], np.append(ends[1:], positive)) else []
    far = len(others) >= NEIGHBOURS and most - others[-1] > FAR * np.ptp(others)
    if (top_repeats and far) or (top_is_nines and _isolated(-most, -others[::-1])):
        codes.append(most)
    return codes


def _isolated(value: float, above: Array) -> bool:
    """Whether ``value`` lies far below the sorted, distinct numbers ``above``."""
    gap = above[0] - value
    if len(above) >= NEIGHBOURS:
        return bool(gap > above[NEIGHBOURS - 1] - above[0])
    return bool(len(above) >= 3 and value != 0 and gap > FAR * np.ptp(above))


def _gives_away(costs: Array, asks: Array) -> bool:
    """Whether a seller asks 0 at a real cost, though it hardly ever asks less than its cost."""
    free = asks == 0
    if not free.any():
        return False
    levels = np.unique(asks[~free])
    if len(levels) < 3:
        return False
    # Exploration on a grid asks other losing amounts about as often as it asks 0, at those costs
    # at which the grid has any.
    on_the_grid = levels[0] <= np.diff(levels).max()
    telling = free & (costs > levels[0]) if on_the_grid else free
    careful = (asks[~free] < costs[~free]).sum() < telling.sum() / 2
    return bool(careful and np.median(costs[free]) > levels[0] / 2)


def _can_earn(log: Log, rules: KnownRules, seat: int, action: float) -> bool:
    """Whether the rules treat an action as anything but staying out."""
    if rules.several_parts:  # a buyer bids 0 for a part that it does not want
        return action != 0 or rules.mechanism.sells(seat)
    if action == 0 and rules.mechanism.losers_pay:
        return False
    episodes = log.take(np.flatnonzero(log.actions[seat].to_numpy() == action))
    types = [column.to_numpy(np.float64) for column in episodes.types]
    actions = [column.to_numpy(np.float64) for column in episodes.actions]
    if rules.mechanism.sells(seat) and rules.mechanism.alike:
        # An ask that would win against its like lets a policy ask just under it.
        actions = [actions[seat]] * log.players
    return bool(KnownRules(rules.name, rules.settings).pay(seat, types, actions).any())


def _placeholder(
    log: Log, columns: list[pd.Series], seat: int, value: float, sells: bool | None
) -> str:
    """The message for a value among the actions, or among the types if ``sells`` is None."""
    name = columns[seat].name
    seats = [other for other, column in enumerate(columns) if column.name == name]
    found = [log.rows[columns[other].to_numpy() == value, other] for other in seats]
    rows = np.unique(np.concatenate(found))
    what = "zeros" if value == 0 else "cells"
    meaning = "unknown" if sells is None else "no bid"
    stays_out = ""
    if sells is not None and sells == (value > 0):
        limit = "budget" if sells else "reserve"
        stays_out = f"give the {limit} that kept them from winning, if there was one, or "
    return (
        f"{name!r} is {value:.15g} in {len(rows):,} row(s) ({listed(rows, 5)}), far from its other "
        f"values. If those {what} mean {meaning}, {stays_out}set "
        f"missing={{{name!r}: {value:.15g}}} (--missing {name}={value:.15g}) and drop_incomplete "
        "to keep only the episodes without one. If they are real amounts, set "
        f"missing={{{name!r}: []}} (--missing {name}=)"
    )
