"""Tells copies, as a bad join leaves them, from rows and episodes that are equal by chance.

Copies are removed only where it is clear which they are. Removing chance repeats as well would
flatten the distribution of play, so the other cases are only reported.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from ppenvs.data.import_record import COPY_REASON
from ppenvs.importing.cleaning.cells import (
    comparable,
    distinct_values,
    is_numeric,
    joint_codes,
    key_codes,
)
from ppenvs.importing.episodes.log import SAMPLE_EPISODES, Log
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import plain_title

CHANCE = 1e-6
"""A pattern that is less likely than this in a sound log is taken for copies."""
LEAST_DISTINCT = 8
"""Below this many distinct episodes, round counts are more likely a table made by hand."""
LEAST_RUNS = 80
"""Runs of equal episodes that it takes to tell a log in no order from a sorted one."""
RARE = 0.02
"""The share of chance repeats that may go with the copies. It moves no frequency by more."""
MOST_UNEVEN = 50
"""How many times the median number of copies one episode may have. More suggests an outcome that
is truly common, such as nobody bidding."""


@dataclass(frozen=True)
class Copies:
    """What a search for copied episodes found.

    Attributes:
        removable: For each episode, whether it is a copy. None if none is known to be.
        suspected: Whether episodes that remain repeat more than chance allows.
    """

    removable: Array | None = None
    suspected: bool = False


def _row_codes(frame: pd.DataFrame) -> Array:
    """Equal rows get equal numbers. Empty cells are equal."""
    return joint_codes([distinct_values(column)[0] + np.int64(1) for _, column in frame.items()])


def _hashes(columns: Sequence[pd.Series]) -> Array:
    """64 bits for each entry of some columns without gaps. Equal entries get the same."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        bits = (comparable(column) + 0.0).view(np.uint64)  # the sum turns -0.0 into 0.0
        hashes = pd.util.hash_array(hashes ^ bits)
    return hashes


def _occurrences(codes: Array) -> Array:
    """For each entry, how many equal ones come before it."""
    return pd.Series(codes).groupby(codes).cumcount().to_numpy()


def _run_lengths(codes: Array) -> Array:
    return np.diff(np.flatnonzero(np.diff(codes, prepend=-1)), append=len(codes))


def _common_factor(counts: Array) -> int:
    """The factor that all counts share, or 1 if chance could explain it."""
    factor = int(np.gcd.reduce(counts))
    beyond_chance = len(counts) * np.log(factor) > -np.log(CHANCE)
    return factor if len(counts) >= LEAST_DISTINCT and beyond_chance else 1


def within_episodes(frame: pd.DataFrame, episodes: Array) -> Array:
    """Find the rows that are copies within their episode, where players have no names.

    Two players may have equal rows, so rows count as copies only if they make an episode larger
    than the others, or if every row of it is repeated alike.

    Args:
        frame: Clean rows, one for each player.
        episodes: Each row's episode, numbered from 0 without gaps.

    Returns:
        For each row, whether it is a copy.
    """
    none = np.zeros(len(frame), bool)
    sizes = np.bincount(episodes)
    if sizes.min() == sizes.max():
        first = frame[episodes < SAMPLE_EPISODES // 100]  # one row without a twin settles it
        if not first.duplicated(keep=False).all():
            return none
    elif len(np.unique(sizes[np.bincount(episodes, repeated_rows(frame)) == 0])) > 1:
        return none  # the sizes differ even without copies
    codes = _row_codes(frame)
    counts = np.bincount(codes)[codes]
    occurrences = _occurrences(codes)
    factors = np.zeros(len(sizes), np.int64)
    np.gcd.at(factors, episodes, counts)
    tally = np.bincount(sizes // factors)
    if tally.argmax() >= 2:
        multiples = sizes // tally.argmax()
        divides = (sizes % tally.argmax() == 0) & (factors % multiples.clip(1) == 0)
        if divides.all():
            return occurrences % multiples[episodes] > 0
    distinct = np.bincount(episodes, occurrences == 0)
    if sizes.min() < sizes.max() and distinct.min() == distinct.max() >= 2:
        return occurrences > 0
    return none


def repeated_rows(frame: pd.DataFrame) -> Array:
    """For each clean row, whether it equals an earlier one."""
    hashes = _hashes([column for _, column in frame.items()])
    repeated = np.zeros(len(frame), bool)
    if not np.diff(np.sort(hashes)).all():
        suspects = pd.Series(hashes).duplicated(keep=False).to_numpy()
        repeated[suspects] = frame[suspects].duplicated()
    return repeated


def within_auctions(frame: pd.DataFrame, auctions: Array) -> Array:
    """Find the rows that are copies within their auction, where bidders have no names.

    Two bidders may tie, so rows count as copies only if every row of the auction is repeated alike,
    and that is so of most auctions with a repeat.

    Args:
        frame: Clean rows, one for each bidder, in auctions of any size.
        auctions: Each row's auction, numbered from 0 without gaps.

    Returns:
        For each row, whether it is a copy.
    """
    repeated = repeated_rows(frame)
    distinct = np.bincount(auctions, ~repeated)
    if not repeated.any() or (distinct == 1).mean() >= 1 - RARE:
        return repeated
    has_repeat = np.bincount(auctions, repeated) > 0
    rows = np.flatnonzero(has_repeat[auctions])
    codes = _row_codes(frame.iloc[rows])
    factors = np.zeros(len(distinct), np.int64)
    np.gcd.at(factors, auctions[rows], np.bincount(codes)[codes])
    multiplied = factors[has_repeat & (distinct > 1)] > 1
    copied = np.zeros(len(frame), bool)
    if multiplied.sum() > len(multiplied) / 2:
        copied[rows] = _occurrences(codes) % factors[auctions[rows]] > 0
    return copied


def of_neighbours(frame: pd.DataFrame, group_size: int) -> Array:
    """Find the rows that copy the row above, where only their order groups them.

    Args:
        frame: Clean rows, one for each player.
        group_size: The number of rows in an episode.

    Returns:
        For each row, whether it is a copy.

    Raises:
        ValueError: If some rows are copies and it is not clear which.
    """
    none = np.zeros(len(frame), bool)
    start = _row_codes(frame.iloc[:SAMPLE_EPISODES])
    same = start[1:] == start[:-1]
    between_groups = same[group_size - 1 :: group_size]
    two_apart = (start[2 * group_size :] == start[: -2 * group_size]).sum() / len(start)
    expected = two_apart * len(between_groups)
    if not _far_more(between_groups.sum(), 2 * expected) and same.mean() < 0.5:
        return none
    lengths = _run_lengths(_row_codes(frame))
    factor = _common_factor(lengths)
    # Runs of group_size rows may be episodes whose players all did the same.
    if factor > 1 and (factor != group_size or frame.shape[1] > 1):
        return np.arange(len(frame)) % factor > 0
    if _far_more(between_groups.sum(), 2 * expected) and two_apart < RARE:
        row = frame.index[(between_groups.argmax() + 1) * group_size]
        raise ValueError(
            f"row {row} and many more repeat the row above, so consecutive groups of {group_size} "
            "may not be episodes; give episode, or set keep_copies if every row is real"
        )
    return none


def _far_more(count: float, expected: float) -> bool:
    """Whether a Poisson count is five deviations above its mean, which its square root steadies."""
    return bool(np.sqrt(count) > np.sqrt(expected) + 2.5)


def among_episodes(log: Log, whole: pd.DataFrame | None) -> Copies:
    """Find the episodes that are copies of others.

    Args:
        log: The episodes.
        whole: With one row an episode, every column of the table, which may hold an identifier.

    Returns:
        The copies. Where clusters are declared, repeats within one are the user's to judge, and
        repeats across them are only reported.
    """
    if log.cluster:
        slab = _slab(log)
        firsts = _occurrences(key_codes(slab.measured + slab.cluster)) == 0
        return Copies(suspected=_Tally(slab.take(firsts)).beyond_neighbours())
    slab = _slab(log)
    if np.diff(np.sort(_hashes(slab.measured))).all():
        return Copies()
    part = _Tally(slab)
    removable = _by_identifier(log, whole) if whole is not None else None
    if removable is None:
        if not (part.suspicious() or _Tally(log.take(slice(SAMPLE_EPISODES))).in_runs()):
            return Copies()
        removable = _Tally(log).removable()
    if removable is None:
        return Copies(suspected=True)
    rest = among_episodes(log.take(~removable), None)
    if rest.removable is not None:
        removable[~removable] = rest.removable
    return Copies(removable, rest.suspected)


def _slab(log: Log) -> Log:
    """The episodes of a large log whose first action is in a narrow range, with all their twins."""
    if len(log) <= 2 * SAMPLE_EPISODES:
        return log
    actions = comparable(log.actions[0])
    half_width = SAMPLE_EPISODES / len(log) / 2
    sample = actions[:: len(log) // SAMPLE_EPISODES]
    low, high = np.quantile(sample, [0.5 - half_width, 0.5 + half_width], method="nearest")
    return log.take(np.flatnonzero((actions >= low) & (actions <= high)))


def _by_identifier(log: Log, whole: pd.DataFrame) -> Array | None:
    """The repeats of a column whose equal cells always have equal episodes, but not the reverse."""
    used = {plain_title(column.name) for column in log.measured}
    if set(map(plain_title, whole.columns)) <= used:
        return None
    start = log.take(slice(SAMPLE_EPISODES))
    codes = key_codes(start.measured)
    for title, column in whole.items():
        if plain_title(title) in used or column.dtype.kind not in "iufO" or _is_fractional(column):
            continue
        names = pd.factorize(column.loc[start.rows[:, 0]].astype(str))[0]
        splits = names.max() > codes.max() + LEAST_DISTINCT
        repeats = names.max() + 1 < len(names)
        if not (splits and repeats and names.min() >= 0):
            continue
        if joint_codes([names, codes]).max() > names.max():
            continue
        names = pd.factorize(column.loc[log.rows[:, 0]].astype(str))[0]
        pairs = joint_codes([names + 1, key_codes(log.measured)])
        copied = _occurrences(names) > 0
        if pairs.max() == names.max() and copied.sum() >= LEAST_DISTINCT:
            return copied
    return None


def _is_fractional(column: pd.Series) -> bool:
    if not is_numeric(column):
        return False
    start = column.iloc[:100].to_numpy(np.float64, na_value=np.nan)
    return bool((start > np.floor(start)).any())


class _Tally:
    """How often each distinct episode of a log occurs, and the signs of copying in that."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.codes = pd.factorize(_hashes(log.measured))[0]
        self.counts = np.bincount(self.codes)
        self.repeated = int((self.counts > 1).sum())

    @cached_property
    def distinct(self) -> Log:
        """One of each distinct episode."""
        examples = np.empty(len(self.counts), np.int64)
        examples[self.codes] = np.arange(len(self.log))
        return self.log.take(examples)

    def suspicious(self) -> bool:
        """Whether the counts, in whatever order the episodes came, show copying."""
        if self.designed():
            return False
        factor = _common_factor(self.counts)
        return factor > 1 or self.beyond_neighbours() or self.noise_repeats() or self.too_even()

    def removable(self) -> Array | None:
        """For each episode whether it is a copy, or None where that is not clear."""
        factor = max(_common_factor(self.counts), _common_factor(_run_lengths(self.codes)))
        occurrences = _occurrences(self.codes)
        if factor > 1:
            return self._all_but_one_in(factor, occurrences)
        even = self.counts.max() <= MOST_UNEVEN * np.median(self.counts[self.counts > 1])
        all_rare = self.chance_repeats() <= RARE * len(self.counts)
        if even and all_rare and self.beyond_neighbours():
            return occurrences > 0
        if self.in_runs() and self._collision_chance() <= RARE:
            return np.diff(self.codes, prepend=-1) == 0
        return None

    def _all_but_one_in(self, factor: int, occurrences: Array) -> Array:
        """Keep the original order where the copies were appended or adjacent."""
        originals = len(self.codes) // factor
        if (self.codes.reshape(factor, -1) == self.codes[:originals]).all():
            return np.arange(len(self.codes)) >= originals
        # In a shuffled log the first occurrences of rare episodes come early, as if play drifted.
        shuffled = (_run_lengths(self.codes) % factor).any() and self.counts.max() > factor
        offsets = np.random.default_rng(0).integers(
            factor if shuffled else 1, size=len(self.counts)
        )
        return occurrences % factor != offsets[self.codes]

    @cached_property
    def _seat_codes(self) -> list[Array]:
        """For each seat, the rank of its type and action in each distinct episode."""
        log = self.distinct
        seats = range(log.players)
        return [key_codes([*log.types[seat : seat + 1], log.actions[seat]]) for seat in seats]

    def _collision_chance(self) -> float:
        return float(((self.counts / len(self.codes)) ** 2).sum())

    def designed(self) -> bool:
        """Whether every combination occurs equally often, as in a factorial experiment."""
        if self.counts.min() < self.counts.max():
            return False
        combinations = np.prod([codes.max() + 1.0 for codes in self._seat_codes])
        if self.log.context:
            combinations *= key_codes(self.distinct.context).max() + 1
        return bool(combinations == len(self.counts))

    def chance_repeats(self) -> float:
        """About how many distinct episodes would repeat if the seats were independent."""
        distinct = len(self.counts)
        twins = np.full(distinct, float(distinct))
        for codes in self._seat_codes:
            twins *= (np.bincount(codes)[codes] - 1) / distinct
        return float(-np.expm1(-twins).sum())

    def beyond_neighbours(self) -> bool:
        """Whether exact twins far outnumber near ones. By chance, near ones are the commoner."""
        if len(self.counts) < 3 * LEAST_DISTINCT:
            return False
        cells = joint_codes([codes // 2 for codes in self._seat_codes])
        near_twins = (np.bincount(cells)[cells] > 1).sum()
        if not _far_more(self.repeated, near_twins):
            return False
        return _far_more(self.repeated, 2 * self.chance_repeats())  # round bids have no near twins

    def noise_repeats(self) -> bool:
        """Whether rewards have continuous noise, and still many episodes repeat exactly."""
        if not self.log.rewards or self.repeated < len(self.counts) / 10:
            return False
        log = self.distinct
        profiles = key_codes(log.actions + log.types + log.context)
        rewards = log.rewards[0].to_numpy(np.float64)
        order = np.lexsort([rewards, profiles])
        steps = np.diff(rewards[order])[np.diff(profiles[order]) == 0]
        off_any_lattice = len(np.unique(steps.round(9))) > 0.9 * len(steps)
        return off_any_lattice and _far_more(self.repeated, 2 * (profiles.max() + 1))

    def too_even(self) -> bool:
        """Whether one number of occurrences is too common for independent draws of any kind.

        If f[k] distinct episodes occur k times, independent draws make k! f[k] log-convex in k.
        """
        roots = np.sqrt(np.bincount(self.counts, minlength=self.counts.max() + 2))
        least = (roots - 2).clip(0) ** 2  # four deviations of a Poisson count
        most = (roots + 2) ** 2
        k = np.arange(2, len(roots) - 1)
        return bool((least[k] ** 2 * k / (k + 1) > most[k - 1] * most[k + 1]).any())

    def in_runs(self) -> bool:
        """Whether episodes repeat the one before, in a log that is otherwise in no order."""
        lengths = _run_lengths(self.codes)
        repeats = len(self.codes) - len(lengths)
        if not _far_more(repeats, 2 * self._collision_chance() * len(self.codes)):
            return False
        # In a sorted log, or where players keep to a choice, the next run shares some columns.
        firsts = self.log.take(lengths.cumsum() - 1)
        for column in firsts.actions + firsts.types:
            codes = distinct_values(column)[0]
            chance = (np.bincount(codes) ** 2).sum() / len(codes)
            if (codes[1:] == codes[:-1]).sum() > chance + 3 * np.sqrt(chance):
                return False
        return len(lengths) >= LEAST_RUNS


@working("looking for copies")
def without_copies(log: Log, ledger: Ledger, whole: pd.DataFrame | None) -> tuple[Log, bool]:
    """Drop the episodes that are known to be copies.

    Args:
        log: The episodes.
        ledger: Where the dropped rows and the note go.
        whole: With one row an episode, every column of the table.

    Returns:
        The rest of the log, and whether it may still hold copies.
    """
    found = among_episodes(log, whole)
    if found.removable is not None:
        ledger.drop(np.isin(ledger.frame.index, log.rows[found.removable]), COPY_REASON)
        log = log.take(~found.removable)
        ledger.notes.append(
            "Episodes were repeated, as after a bad join, and each now counts once. "
            "If every one really happened, set keep_copies."
        )
    if found.suspected:
        ledger.notes.append(
            "Episodes repeat more than chance allows, and it is not clear which are copies, so a "
            "fit certifies nothing. Remove the copies, or if there are none, set keep_copies."
        )
    return log, found.suspected
