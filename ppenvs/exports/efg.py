"""A game in Gambit's extensive-form format, which OpenSpiel and LiteEFG read too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import count, islice

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.files import PathLike, replacing
from ppenvs.core.limits import MOST_EFG_LEAVES
from ppenvs.engine import Game
from ppenvs.games.registry import as_game

DIGITS = 20
"""Decimals in a chance probability: more than a float has, so that rounding loses nothing."""


def write_efg(game: Game | str, path: PathLike) -> None:
    """Write a game as a tree: chance deals the state, and each player moves unseen by the rest.

    The information set ``c2 x5`` is context code 2 with own type code 5. An action is named by its
    code and value. Leaves hold expected rewards, and states that never occur are left out.

    Args:
        game: A game, or its registered name.
        path: The file to write.

    Raises:
        TooLargeError: If the tree has more than 2²⁵ leaves.
    """
    game = as_game(game)
    if game.spec.cells > MOST_EFG_LEAVES:
        raise TooLargeError(
            f"an .efg file holds at most {MOST_EFG_LEAVES:,} leaves, not {game.spec.cells:,}; "
            "use fewer types, actions or contexts"
        )
    with replacing(path) as temporary, open(temporary, "w", encoding="ascii") as file:
        file.writelines(_lines(game))


def _quoted(label: str) -> str:
    """Readers disagree about escapes, so a label keeps only the characters that need none."""
    plain = re.sub(r"[^\w .,:+\-\[\]]", "_", label, flags=re.ASCII)
    return f'"{plain}"'


def _braced(items: Iterable[str]) -> str:
    return f"{{ {' '.join(items)} }}"


def _chances(probabilities: Array) -> list[str]:
    """Decimals that add up to exactly 1, as Gambit demands. Fractions would overflow OpenSpiel."""
    one = 10**DIGITS
    parts = [max(1, round(probability * one)) for probability in probabilities.tolist()]
    parts[probabilities.argmax()] += one - sum(parts)
    return [f"{part // one}.{part % one:0{DIGITS}d}" for part in parts]


def _chance_node(prior: Array, states: list[list[int]]) -> str:
    branches = []
    for (context, *types), chance in zip(states, _chances(prior[prior > 0]), strict=True):
        label = " ".join([f"c{context}", *(f"x{own}" for own in types)])
        branches.append(f"{_quoted(label)} {chance}")
    return f'c "" 1 "" {_braced(branches)} 0\n'


def _moves(values: Array) -> str:
    return _braced(_quoted(f"{code}: {value}") for code, value in enumerate(values.tolist()))


def _subtree(nodes: list[str], branches: Sequence[int], leaves: Iterator[str]) -> Iterator[str]:
    """The lines, depth first, of a tree with one node repeated at each depth."""
    yield nodes[0]
    if len(nodes) == 1:
        yield from islice(leaves, branches[0])
        return
    for _ in range(branches[0]):
        yield from _subtree(nodes[1:], branches[1:], leaves)


def _lines(game: Game) -> Iterator[str]:
    title = _quoted(f"{game.name}, {game.objective}")
    yield f"EFG 2 R {title} {_braced(map(_quoted, game.agents))}\n"
    prior = game.prior
    states = np.argwhere(prior > 0).tolist()
    yield _chance_node(prior, states)

    _, _, action_counts = game.spec.axes.split(game.spec.shape)
    every_action = np.ix_(*map(np.arange, action_counts))
    moves = [_moves(values) for values in game.action_values]
    numbers: list[dict[str, int]] = [{} for _ in moves]  # of each seat's information sets
    outcomes = count(1)

    @cache
    def decimal(reward: float) -> str:
        return np.format_float_positional(reward + 0.0, trim="0")

    def leaf(*rewards: float) -> str:
        return f't "" {next(outcomes)} "" {_braced(map(decimal, rewards))}\n'

    for context, *types in states:
        nodes = []
        for seat, own in enumerate(types):
            name = f"c{context} x{own}"
            number = numbers[seat].setdefault(name, len(numbers[seat]) + 1)
            nodes.append(f'p "" {seat + 1} {number} "{name}" {moves[seat]} 0\n')
        tables = game.mean_rewards([context, *types, *every_action])
        by_seat = [table.ravel().tolist() for table in tables]
        yield from _subtree(nodes, action_counts, map(leaf, *by_seat))
