"""A game in Gambit's extensive-form format, which OpenSpiel and LiteEFG read too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain, compress, count, islice, starmap
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.files import PathLike, replacing
from ppenvs.core.limits import MOST_EFG_LEAVES
from ppenvs.core.progress import working
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.engine.stages.levels import Level
from ppenvs.games.registry import as_game

DIGITS = 20
"""Decimals in a chance probability: more than a float has, so that rounding loses nothing."""

_Line = str | tuple[int, int]
"""A line of the file, or the step and the number of a node whose lines go in its place."""


@working("writing the game")
def write_efg(game: Game | str, path: PathLike) -> None:
    """Write a game as a tree: chance deals the state, and those who act at once do so unseen.

    The information set ``c2 x5`` is row ``[2, 5]`` of the player's policy table: context code 2
    with own type code 5 or, in a game of several moves, ``c0`` with the information state. An
    action is named by its code and value. Leaves hold expected total rewards. States that never
    occur are left out, and so are the turns of players who wait.

    Args:
        game: A game, or its registered name.
        path: The file to write.

    Raises:
        TooLargeError: If the tree has more than 2²⁵ leaves.
    """
    lines = efg_lines(as_game(game))
    with replacing(path) as temporary, open(temporary, "w", encoding="ascii") as file:
        file.writelines(lines)


def efg_lines(game: Game) -> Iterator[str]:
    """The lines that ``write_efg`` writes, or a ``TooLargeError`` before the first."""
    leaves = game.tree.leaves if isinstance(game, StagedGame) else game.spec.cells
    if leaves > MOST_EFG_LEAVES:
        raise TooLargeError(
            f"an .efg file holds at most {MOST_EFG_LEAVES:,} leaves, not {leaves:,}; "
            "use fewer types, actions or contexts"
        )
    title = _quoted(f"{game.name}, {game.objective}")
    heading = f"EFG 2 R {title} {_braced(map(_quoted, game.agents))}\n"
    nodes = _TreeLines(game).lines() if isinstance(game, StagedGame) else _one_move_lines(game)
    return chain([heading], nodes)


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


def _chance_node(number: int, labels: Iterable[str], probabilities: Array) -> str:
    pairs = zip(labels, _chances(probabilities), strict=True)
    branches = _braced(f"{_quoted(label)} {chance}" for label, chance in pairs)
    return f'c "" {number} "" {branches} 0\n'


def _deal(context: int, *types: int) -> str:
    return " ".join([f"c{context}", *(f"x{own}" for own in types)])


def _moves(values: Array) -> list[str]:
    return [_quoted(f"{code}: {value}") for code, value in enumerate(values.tolist())]


@lru_cache(2**16)
def _payoffs(rewards: tuple[float, ...]) -> str:
    return _braced(map(_decimal, rewards))


@lru_cache(2**16)
def _decimal(reward: float) -> str:
    return np.format_float_positional(reward + 0.0, trim="0")


def _leaf(numbers: Iterator[int], *rewards: float) -> str:
    return f't "" {next(numbers)} "" {_payoffs(rewards)}\n'


def _subtree(nodes: list[str], branches: Sequence[int], leaves: Iterator[str]) -> Iterator[str]:
    """The lines, depth first, of a tree with one node repeated at each depth."""
    yield nodes[0]
    if len(nodes) == 1:
        yield from islice(leaves, branches[0])
        return
    for _ in range(branches[0]):
        yield from _subtree(nodes[1:], branches[1:], leaves)


def _one_move_lines(game: Game) -> Iterator[str]:
    prior = game.prior
    states = np.argwhere(prior > 0).tolist()
    yield _chance_node(1, starmap(_deal, states), prior[prior > 0])

    _, _, action_counts = game.spec.axes.split(game.spec.shape)
    every_action = np.ix_(*map(np.arange, action_counts))
    moves = [_braced(_moves(values)) for values in game.action_values]
    numbers: list[dict[str, int]] = [{} for _ in moves]  # of each seat's information sets
    leaf = partial(_leaf, count(1))

    for context, *types in states:
        nodes = []
        for seat, own in enumerate(types):
            name = f"c{context} x{own}"
            number = numbers[seat].setdefault(name, len(numbers[seat]) + 1)
            nodes.append(f'p "" {seat + 1} {number} "{name}" {moves[seat]} 0\n')
        tables = game.mean_rewards([context, *types, *every_action])
        by_seat = [table.ravel().tolist() for table in tables]
        yield from _subtree(nodes, action_counts, map(leaf, *by_seat))


class _Step:
    """One level of a tree, in views that give Python's numbers quickly and copy nothing.

    Args:
        game: The game.
        level: The level.
        earlier_leaves: How many leaves the levels before it have.
    """

    def __init__(self, game: StagedGame, level: Level, earlier_leaves: int) -> None:
        def view(values: Array) -> "memoryview[Any]":
            return np.ascontiguousarray(values).data

        pairs = zip(game.tree.information, level.histories, strict=True)
        self.states = [view(own.rows[histories]) for own, histories in pairs]
        self.first_turns = view(level.node.searchsorted(np.arange(level.at.size + 1)))
        self.first_edges = view(level.turn.searchsorted(np.arange(len(level.node) + 1)))
        self.odds = view(game.edge_odds(level))
        self.outcomes = view(level.outcome)
        self.children = view(level.child)
        self.leaves = view(earlier_leaves + np.cumsum(level.done) - 1)


class _TreeLines:
    """Writes a game of several moves depth first, on a stack, as a clock may be very long."""

    def __init__(self, game: StagedGame) -> None:
        self._game = game
        levels = game.tree.levels
        earlier_leaves = accumulate((int(level.done.sum()) for level in levels), initial=0)
        self._steps = list(map(partial(_Step, game), levels, earlier_leaves))
        self._returns = [np.ascontiguousarray(own).data for own in game.returns]
        self._moves = list(map(_moves, game.action_values))
        self._chance_numbers = count(2)
        self._leaf_numbers = count(1)
        self._choices: list[dict[int, tuple[str, int]]] = [{} for _ in self._moves]

    def lines(self) -> Iterator[str]:
        """Every node's line."""
        deals = self._game.tree.levels[0].at.types
        prior = self._game.prior[0][deals]
        roots = np.flatnonzero(prior)
        labels = [_deal(0, *types) for types in np.transpose(deals)[roots].tolist()]
        yield _chance_node(1, labels, prior[roots])
        stack: list[_Line] = [(0, root) for root in reversed(roots.tolist())]
        while stack:
            item = stack.pop()
            if isinstance(item, str):
                yield item
            else:
                stack += reversed(self._node(*item))

    def _choice(self, seat: int, state: int) -> tuple[str, int]:
        """The line of a seat's information state, and how many actions it has."""
        known = self._choices[seat]
        if state not in known:
            legal = self._game.tree.information[seat].legal[state]
            moves = list(compress(self._moves[seat], legal))
            line = f'p "" {seat + 1} {len(known) + 1} "c0 x{state}" {_braced(moves)} 0\n'
            known[state] = line, len(moves)
        return known[state]

    def _node(self, step: int, node: int) -> list[_Line]:
        """A node's lines, with each child in its place."""
        level = self._steps[step]
        turns = range(level.first_turns[node], level.first_turns[node + 1])

        # A seat's line comes before each run of turns that fixes the earlier seats' actions.
        headings = []
        run = len(turns)
        for seat, states in enumerate(level.states):
            if states[node]:
                line, branches = self._choice(seat, states[node])
                headings.append((line, run))
                run //= branches

        lines: list[_Line] = []
        for place, turn in enumerate(turns):
            for line, run in headings:
                if place % run == 0:
                    lines.append(line)
            edges: Sequence[int] = range(level.first_edges[turn], level.first_edges[turn + 1])
            if len(edges) > 1:
                edges = [edge for edge in edges if level.odds[edge] > 0]
            if len(edges) > 1:
                labels = [str(level.outcomes[edge]) for edge in edges]
                odds = np.array([level.odds[edge] for edge in edges])
                lines.append(_chance_node(next(self._chance_numbers), labels, odds))
            for edge in edges:
                child = level.children[edge]
                lines.append((step + 1, child) if child >= 0 else self._leaf(level.leaves[edge]))
        return lines

    def _leaf(self, leaf: int) -> str:
        return _leaf(self._leaf_numbers, *[own[leaf] for own in self._returns])
