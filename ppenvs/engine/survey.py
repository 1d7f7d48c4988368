"""Walks over a game's cells to find its reward ranges and whether it is constant-sum."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array, TooLargeError, finite
from ppenvs.core.grids import ProductGrid
from ppenvs.core.priors import TablePrior
from ppenvs.core.sampling import stream
from ppenvs.engine.rules import TableRules

if TYPE_CHECKING:
    from ppenvs.engine.game import Game

BLOCK_CELLS = 2**18
MOST_SCANNED = 2 * 10**8

Ranges = tuple[tuple[float, float], ...]


def blocks(axes: Sequence[Array]) -> Iterator[tuple[tuple[slice, ...], tuple[Array, ...]]]:
    """The product of some axes of codes in bounded blocks: each block's slices and its open mesh."""
    sizes = [len(axis) for axis in axes]
    steps = [max(1, BLOCK_CELLS // prod(sizes[axis + 1 :])) for axis in range(len(sizes))]
    cuts = [
        [slice(at, at + step) for at in range(0, size, step)]
        for size, step in zip(sizes, steps, strict=True)
    ]
    for index in product(*cuts):
        yield index, np.ix_(*(axis[cut] for axis, cut in zip(axes, index, strict=True)))


def probes(shape: Sequence[int], count: int = 512) -> list[Array]:
    """The codes of some scattered cells, always the same ones."""
    bits = stream(0)
    return [(bits.random_raw(count) % np.uint64(size)).astype(np.int64) for size in shape]


def _extreme_rewards(game: "Game") -> Iterator[list[Array]]:
    """Rewards at the extreme types and every pair of actions, with all of a player's rivals alike."""
    grid, players = game.spec.contexts, game.players
    if isinstance(grid, ProductGrid):  # the suite's features act through three interleaved groups
        corners = [
            [(size - 1) * high[feature % 3] for feature, size in enumerate(grid.sizes)]
            for high in product((0, 1), repeat=3)
        ]
        contexts = np.ravel_multi_index(tuple(np.transpose(corners)), grid.sizes)
    else:
        contexts = np.arange(len(grid))
    type_ends = [len(grid) - 1 for grid in game.spec.types]
    action_ends = [len(grid) - 1 for grid in game.spec.actions]
    for seat in range(1 if players == 2 or game.spec.symmetric else players):
        # The rivals follow each of their grids in turn, as closely as their own grids allow.
        for end in {end for rival, end in enumerate(action_ends) if rival != seat}:
            axes = [
                contexts,
                np.arange(2),
                np.arange(2),
                np.arange(action_ends[seat] + 1),
                np.arange(end + 1),
            ]
            for _, (context, own_high, rival_high, own, rivals) in blocks(axes):
                types = [
                    last * (own_high if i == seat else rival_high)
                    for i, last in enumerate(type_ends)
                ]
                actions = [
                    own if i == seat else rivals * last // max(end, 1)
                    for i, last in enumerate(action_ends)
                ]
                yield game.mean_rewards([context, *types, *actions])


def _check_symmetry(game: "Game", tolerance: float) -> None:
    """Exchanging player 0 with any other must change neither the grids, the prior nor a sample of the rewards."""
    spec, players = game.spec, game.players
    for seat in range(1, players):
        order = [seat, *range(1, seat), 0, *range(seat + 1, players)]
        alike = spec.types[seat] == spec.types[0] and spec.actions[seat] == spec.actions[0]
        if alike and isinstance(game.state_prior, TablePrior):
            alike = np.allclose(game.prior, game.prior.swapaxes(1, 1 + seat), rtol=1e-6, atol=1e-15)
        if alike:
            context, *codes = probes(spec.shape, min(2**16, 16 * spec.cells))
            swapped = game.mean_rewards(
                [context, *(codes[i + shift] for shift in (0, players) for i in order)]
            )
            rewards = game.mean_rewards([context, *codes])
            alike = np.allclose(rewards, [swapped[i] for i in order], rtol=0, atol=tolerance)
        if not alike:
            raise ValueError(
                f"the game was declared symmetric, but players 0 and {seat} are not interchangeable"
            )


def survey(game: "Game", declared: tuple[float, float] | None) -> tuple[Ranges, float | None]:
    """Each player's range of expected rewards, and their constant sum if two players have one.

    A ``declared`` range is player 0's in a constant-sum game, and otherwise every player's.
    """
    rules, players = game.rules, game.players
    complete = True
    if isinstance(rules, TableRules) and len(rules.tables) == 1 and game.objective == "profit":
        ends = np.array([rules.tables[0].min(), rules.tables[0].max()])
        samples: Iterator[list[Array]] = iter([[ends, -ends]])
    elif rules.monotone:
        samples = _extreme_rewards(game)
    elif game.spec.cells <= MOST_SCANNED or isinstance(rules, TableRules):
        samples = (rewards for _, rewards in game.reward_blocks())
    elif declared is None:
        raise TooLargeError(
            f"this game has {game.spec.cells:.3g} cells, too many to search for its reward range; "
            "pass reward_range=(low, high), or use fewer types, actions or contexts"
        )
    else:
        samples, complete = iter([game.mean_rewards(probes(game.spec.shape, 2**16))]), False

    spans = np.array(
        [[(r.min(), r.max()) for r in (*rewards, rewards[0] + rewards[1])] for rewards in samples]
    )
    low, high = finite("the reward", spans)[:, :, 0].min(axis=0), spans[:, :, 1].max(axis=0)
    constant_sum = None
    if players == 2 and high[-1] - low[-1] <= 1e-12 * np.abs(spans).max():
        middle = float(low[-1] + high[-1]) / 2
        constant_sum = 0.0 if low[-1] <= 0 <= high[-1] else middle
    low, high = low[:-1], high[:-1]
    if (
        game.spec.symmetric and not rules.monotone
    ):  # the suite's own rules are symmetric by construction
        _check_symmetry(game, 1e-9 * np.abs(spans).max())
    if game.spec.symmetric and complete:
        low, high = np.full(players, low.min()), np.full(players, high.max())
    ranges = tuple((float(a) + 0.0, float(b) + 0.0) for a, b in zip(low, high, strict=True))
    return (ranges if declared is None else _declared(declared, ranges, constant_sum)), constant_sum


def declared_ranges(declared: Sequence[float], players: int, constant_sum: float | None) -> Ranges:
    """Each player's range, given player 0's in a constant-sum game or everyone's in any other."""
    ends = finite("reward_range", declared)
    if ends.shape != (2,) or ends[0] > ends[1]:
        raise ValueError(f"reward_range must be (low, high), not {declared!r}")
    low, high = ends.tolist()
    if constant_sum is None:
        return ((low, high),) * players
    return (low, high), (constant_sum - high, constant_sum - low)


def _declared(declared: tuple[float, float], seen: Ranges, constant_sum: float | None) -> Ranges:
    ranges = declared_ranges(declared, len(seen), constant_sum)
    for player, ((low, high), (least, most)) in enumerate(zip(ranges, seen, strict=True)):
        slack = 1e-9 * (high - low)
        if least < low - slack or most > high + slack:
            raise ValueError(
                f"player {player}'s rewards reach [{least:g}, {most:g}], outside {declared}"
            )
    return ranges
