"""Walks over a game's cells to find its reward ranges and whether it is constant-sum."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array, TooLargeError, finite
from ppenvs.core.grids import Grid, ProductGrid
from ppenvs.core.limits import MOST_SCANNED_CELLS
from ppenvs.core.priors import MixturePrior, Prior, TablePrior
from ppenvs.core.progress import working
from ppenvs.core.spec import Spec
from ppenvs.engine.cells import blocks, probes
from ppenvs.engine.rewards import MeanRewards
from ppenvs.engine.rules import TableRules

SPOT_CHECKS = 2**16
"""Cells that test a user's claim about a game too large to search, in a few milliseconds."""
QUICKLY_SCANNED_CELLS = 2**18
"""Up to this size a search takes milliseconds, and is exact where the rules' bounds may not be."""
SUM_TOLERANCE = 1e-12
"""How far, relative to the rewards, a constant sum may wander through rounding."""
CLAIM_TOLERANCE = 1e-9
"""The same for a declared range or symmetry, where the user's own arithmetic adds to it."""
FEATURE_GROUPS = 3
"""The suite's features act through the means of this many interleaved groups."""

Ranges = tuple[tuple[float, float], ...]


@working("finding the range of rewards")
def survey(
    prior: Prior, rewards: MeanRewards, declared: tuple[float, float] | None
) -> tuple[Ranges, float | None]:
    """Find what a game's ``Spec`` says about its rewards.

    Args:
        prior: The game's prior, which a claim of symmetry also covers.
        rewards: Its expected rewards.
        declared: The user's range: player 0's in a constant-sum game, and otherwise everyone's.

    Returns:
        Each player's range of expected rewards, and their constant sum if two players have one.

    Raises:
        ValueError: A reward is not finite, or the declared range or symmetry does not hold.
        TooLargeError: There are too many cells to search, and no range was declared.
    """
    spec = rewards.spec
    samples = decisive_rewards(rewards)
    complete = samples is not None
    if samples is None:
        if declared is None:
            raise TooLargeError(
                f"this game has {spec.cells:.3g} cells, too many to search for its reward range; "
                "pass reward_range=(low, high), or use fewer types, actions or contexts"
            )
        samples = [rewards.at(probes(spec.shape, SPOT_CHECKS))]

    spans = finite("the reward", [_spans(sample) for sample in samples])
    size = np.abs(spans).max()
    *lows, least_sum = spans[:, :, 0].min(axis=0).tolist()
    *highs, greatest_sum = spans[:, :, 1].max(axis=0).tolist()
    constant_sum = None
    if spec.players == 2 and greatest_sum - least_sum <= SUM_TOLERANCE * size:
        constant_sum = 0.0 if least_sum <= 0 <= greatest_sum else (least_sum + greatest_sum) / 2

    if spec.symmetric and not rewards.rules.monotone:  # those are symmetric by construction
        _check_group(prior, rewards, range(spec.players), CLAIM_TOLERANCE * size)
    for group in rewards.rules.groups:
        _check_group(prior, rewards, with_equal_grids(spec, group), CLAIM_TOLERANCE * size)
    if spec.symmetric and complete:
        lows = [min(lows)] * spec.players
        highs = [max(highs)] * spec.players
    seen = tuple((low + 0.0, high + 0.0) for low, high in zip(lows, highs, strict=True))
    if declared is None:
        return seen, constant_sum
    return checked_ranges(declared, seen, constant_sum), constant_sum


def _spans(rewards: Sequence[Array]) -> list[tuple[float, float]]:
    """The least and the greatest of each player's rewards, and then of the first two's sum."""
    return [(values.min(), values.max()) for values in (*rewards, rewards[0] + rewards[1])]


def decisive_rewards(rewards: MeanRewards) -> Iterable[list[Array]] | None:
    """Batches of every player's rewards that include all the extremes, if that is affordable."""
    rules = rewards.rules
    if isinstance(rules, TableRules) and len(rules.tables) == 1 and not rewards.relative:
        ends = np.array([rules.tables[0].min(), rules.tables[0].max()])
        return [[ends, -ends]]
    if rules.monotone:
        return _extreme_rewards(rewards)
    if rewards.spec.cells > QUICKLY_SCANNED_CELLS:
        bounds = rules.extreme_rewards(rewards.spec, rewards.relative)
        if bounds is not None:
            return bounds
    if rewards.spec.cells <= MOST_SCANNED_CELLS or isinstance(rules, TableRules):
        return (block for _, block in rewards.blocks())
    return None


def extreme_contexts(grid: Grid) -> Array:
    """Every listed context, or the corners of the groups of features."""
    if not isinstance(grid, ProductGrid):
        return np.arange(len(grid))
    corners = np.array(list(product((0, 1), repeat=FEATURE_GROUPS)))
    digits = [
        (size - 1) * corners[:, feature % FEATURE_GROUPS] for feature, size in enumerate(grid.sizes)
    ]
    return np.ravel_multi_index(digits, grid.sizes)


def _extreme_rewards(rewards: MeanRewards) -> Iterator[list[Array]]:
    """Rewards at the extreme types and every pair of actions, with a player's rivals all alike."""
    spec = rewards.spec
    contexts = extreme_contexts(spec.contexts)
    last_types = [len(grid) - 1 for grid in spec.types]
    last_actions = [len(grid) - 1 for grid in spec.actions]
    low_or_high = np.arange(2)
    seats = 1 if spec.players == 2 or spec.symmetric else spec.players
    for seat in range(seats):
        own_actions = np.arange(last_actions[seat] + 1)
        # The rivals follow each of their grids in turn, as closely as their own grids allow.
        for steps in {last for rival, last in enumerate(last_actions) if rival != seat}:
            axes = [contexts, low_or_high, low_or_high, own_actions, np.arange(steps + 1)]
            for _, (context, own_high, rivals_high, own_action, rivals_step) in blocks(axes):
                types = [last * rivals_high for last in last_types]
                types[seat] = last_types[seat] * own_high
                actions = [rivals_step * last // max(steps, 1) for last in last_actions]
                actions[seat] = own_action
                yield rewards.at([context, *types, *actions])


def with_equal_grids(spec: Spec, group: Sequence[int]) -> list[int]:
    """The seats of a group that have the types and actions of its first."""
    first = spec.types[group[0]], spec.actions[group[0]]
    return [seat for seat in group if (spec.types[seat], spec.actions[seat]) == first]


def same_types(prior: Prior, first: int, second: int) -> bool:
    """Whether exchanging two seats' types leaves the prior as it is."""
    if isinstance(prior, MixturePrior):
        return np.allclose(prior.conditionals[first], prior.conditionals[second], atol=1e-15)
    axes = Axes(players=len(prior.types))
    exchanged = prior.table().swapaxes(axes.type(first), axes.type(second))
    return np.allclose(prior.table(), exchanged, rtol=1e-6, atol=1e-15)  # float32 will do


def _check_group(
    prior: Prior, rewards: MeanRewards, group: Sequence[int], tolerance: float
) -> None:
    """Refuse a claim that seats are interchangeable, if their grids or sampled rewards differ."""
    spec, axes = rewards.spec, rewards.spec.axes
    first, *rest = group
    # Sixteen probes a cell leave next to none of a small game unvisited. Each probe pays every
    # player, and each player is exchanged in turn, so many players need fewer.
    count = min(SPOT_CHECKS * 4 // spec.players**2, 16 * spec.cells)
    cells = probes(spec.shape, count)
    context, types, actions = axes.split(cells)
    paid = rewards.at(cells)
    for seat in rest:
        order = list(range(spec.players))
        order[first], order[seat] = seat, first
        alike = seat in with_equal_grids(spec, group)
        if alike and spec.symmetric and isinstance(prior, TablePrior):
            alike = same_types(prior, first, seat)
        if alike:
            exchanged = [context, *(types[i] for i in order), *(actions[i] for i in order)]
            mirrored = np.array(rewards.at(exchanged))[order]
            alike = np.allclose(paid, mirrored, rtol=0, atol=tolerance)
        if not alike:
            raise ValueError(
                f"players {first} and {seat} were declared symmetric, but are not interchangeable"
            )


def declared_ranges(declared: Sequence[float], players: int, constant_sum: float | None) -> Ranges:
    """Each player's reward range, from the one that a user declared.

    Args:
        declared: ``(low, high)``: player 0's in a constant-sum game, and everyone's in any other.
        players: The number of seats.
        constant_sum: What two players' rewards add up to, or None.

    Returns:
        ``(low, high)`` for each player.

    Raises:
        ValueError: ``declared`` is not two finite numbers in order.
    """
    ends = finite("reward_range", declared)
    if ends.shape != (2,) or ends[0] > ends[1]:
        raise ValueError(f"reward_range must be (low, high), not {declared!r}")
    low, high = ends.tolist()
    if constant_sum is None:
        return ((low, high),) * players
    return (low, high), (constant_sum - high, constant_sum - low)


def checked_ranges(
    declared: tuple[float, float], seen: Ranges, constant_sum: float | None
) -> Ranges:
    """``declared_ranges``, or a ``ValueError`` if the ranges that were ``seen`` reach outside."""
    ranges = declared_ranges(declared, len(seen), constant_sum)
    for player, (low, high) in enumerate(ranges):
        least, most = seen[player]
        slack = CLAIM_TOLERANCE * (high - low)
        if least < low - slack or most > high + slack:
            raise ValueError(
                f"player {player}'s rewards reach [{least:g}, {most:g}], outside {declared}"
            )
    return ranges
