"""A game in Gambit's extensive-form format, which OpenSpiel and LiteEFG read too."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.files import PathLike, replacing
from ppenvs.engine import Game
from ppenvs.games.registry import as_game

MOST_LEAVES = 2**25
DIGITS = 20


def write_efg(game: Game | str, path: PathLike) -> None:
    """Write a tree in which chance deals the context and types, then each player moves unseen by the rest.

    Player i's information set ``c2 x5`` is context code 2 with type code 5. An action is named by its code
    and value. Leaves hold expected rewards, and states that never occur are left out.
    """
    game = as_game(game)
    if game.spec.cells > MOST_LEAVES:
        raise TooLargeError(
            f"an .efg file holds at most {MOST_LEAVES:,} leaves, not {game.spec.cells:,}; "
            "use fewer types, actions or contexts"
        )
    with replacing(path) as temporary, open(temporary, "w", encoding="ascii") as file:
        file.writelines(_lines(game))


def _quoted(label: Any) -> str:
    """Readers disagree about escapes, so a label keeps only the characters that need none."""
    return '"' + re.sub(r"[^\w .,:+\-\[\]]", "_", str(label), flags=re.ASCII) + '"'


def _chances(probabilities: Array) -> list[str]:
    """Decimals that add up to exactly 1, as Gambit demands. OpenSpiel would overflow on long fractions."""
    parts = [max(1, round(p * 10**DIGITS)) for p in probabilities.tolist()]
    parts[probabilities.argmax()] += 10**DIGITS - sum(parts)
    return [f"{part // 10**DIGITS}.{part % 10**DIGITS:0{DIGITS}d}" for part in parts]


def _lines(game: Game) -> Iterator[str]:
    prior, sizes = game.prior, game.spec.shape[game.players + 1 :]
    states = np.argwhere(prior > 0).tolist()
    deals = (
        _quoted(" ".join([f"c{context}", *(f"x{x}" for x in types)])) for context, *types in states
    )
    moves = [
        " ".join(_quoted(f"{code}: {value}") for code, value in enumerate(values.tolist()))
        for values in game.action_values
    ]
    decimal = cache(lambda reward: np.format_float_positional(reward + 0.0, trim="0"))
    outcomes = count(1)

    def subtree(nodes: list[str], leaves: Iterator[tuple[float, ...]], seat: int) -> Iterator[str]:
        yield nodes[seat]
        for _ in range(sizes[seat]):
            if seat + 1 < len(nodes):
                yield from subtree(nodes, leaves, seat + 1)
            else:
                yield f't "" {next(outcomes)} "" {{ {" ".join(map(decimal, next(leaves)))} }}\n'

    yield f"EFG 2 R {_quoted(f'{game.name}, {game.objective}')} {{ {' '.join(map(_quoted, game.agents))} }}\n"
    branches = " ".join(
        f"{deal} {chance}" for deal, chance in zip(deals, _chances(prior[prior > 0]), strict=True)
    )
    yield f'c "" 1 "" {{ {branches} }} 0\n'
    numbers: list[dict[str, int]] = [
        {} for _ in sizes
    ]  # of information sets, in order of appearance
    for context, *types in states:
        nodes = []
        for seat, own in enumerate(types):
            name = f"c{context} x{own}"
            number = numbers[seat].setdefault(name, len(numbers[seat]) + 1)
            nodes.append(f'p "" {seat + 1} {number} "{name}" {{ {moves[seat]} }} 0\n')
        rewards = game.mean_rewards([context, *types, *np.ix_(*map(np.arange, sizes))])
        yield from subtree(
            nodes, zip(*(reward.ravel().tolist() for reward in rewards), strict=True), 0
        )
