"""Every episode that a protocol allows, listed a step at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.views import Fields, Position, take_columns
from ppenvs.engine.stages.branching import Turns, branches, deals, turn_counts
from ppenvs.engine.stages.information import InformationStates, key_radix, number_histories, search
from ppenvs.engine.stages.levels import Level, mixed_radix, narrowed, runs
from ppenvs.engine.stages.rules import StageRules
from ppenvs.engine.stages.size import require_tree
from ppenvs.payoffs import Payoff, SparsePayoff
from ppenvs.payoffs.sequence import SequencePayoff

UNCHECKED_MOVES = 2**20
"""A tree grows to this size in a tenth of a second. Only then is its full size estimated."""
FEW_TURNS = 2**14
"""In a level with no more turns, finding nodes that share a position costs more than it saves."""
LEAST_SHARING = 1.5
"""Nodes for each position from which it is quicker to copy their edges than to work them out."""


class Tree:
    """The game tree of a protocol, with no probabilities and no rewards.

    The L leaves are numbered level after level, in the order of their edges.

    Args:
        rules: The protocol.

    Attributes:
        levels: The nodes, turns and edges of each step.
        information: Each seat's information states.
        decisions: Each seat's strategy set.
        sequences: Each seat's last sequence ``[L]`` at each leaf.
        leaves: L.
        shape: ``[1, X0, X1, ..., A0, A1, ...]``: each seat's states and actions.

    Raises:
        TooLargeError: The tree does not fit in memory.
        ValueError: A mask of legal actions shows a player something that it is not told.
    """

    def __init__(self, rules: StageRules) -> None:
        self._type_counts = list(map(len, rules.spec.types))
        growth = _Growth(rules)
        self.levels = growth.levels()
        self.information = growth.information()
        self.decisions = [own.decisions for own in self.information]
        self.sequences = self._leaf_sequences()
        self.leaves = len(self.sequences[0])
        states, actions = zip(*(own.legal.shape for own in self.information), strict=True)
        self.shape = (1, *states, *actions)

    def _leaf_sequences(self) -> list[Array]:
        by_level = []
        for level in self.levels:
            if not level.done.any():
                continue
            nodes = level.node.astype(np.intp)
            ending = level.ending(level.turn).astype(np.intp)
            by_seat = []
            for seat, own in enumerate(self.information):
                firsts, chooses = own.first_sequences(level.histories[seat])
                by_turn = firsts.take(nodes) + chooses.take(nodes) * level.actions[seat]
                by_seat.append(by_turn.take(ending))
            by_level.append(by_seat)
        return _joined(by_level)

    def roots(self, types: Sequence[Array]) -> Array:
        """The first level's nodes ``[n]`` for each seat's types ``[n]``, or -1 for no such deal."""
        return search(self._deals, mixed_radix(types, self._type_counts))

    @cached_property
    def _deals(self) -> Array:
        return mixed_radix(self.levels[0].at.types, self._type_counts)

    def reach(self, prior: Array, odds: Sequence[Array]) -> Array:
        """Chance's probability of each leaf.

        Args:
            prior: The probability ``[N]`` of each node of the first level.
            odds: For each level, the probability ``[E]`` of each edge's outcome in its turn.

        Returns:
            The products ``[L]`` along the paths.
        """
        return self._along_paths(np.multiply, prior, odds)

    def total(self, rewards: Sequence[Array]) -> Array:
        """The sums ``[..., L]`` along the paths, of an array ``[..., E]`` for each level."""
        start = np.zeros((*rewards[0].shape[:-1], self.levels[0].at.size))
        return self._along_paths(np.add, start, rewards)

    def _along_paths(self, combine: np.ufunc, start: Array, terms: Sequence[Array]) -> Array:
        leaves = []
        at_nodes = start
        for level, term in zip(self.levels, terms, strict=True):
            at_edges = at_nodes.repeat(level.fans, axis=-1)
            combine(at_edges, term, out=at_edges)
            if len(level.going_on) < len(level.done):
                leaves.append(level.ending(at_edges))
            at_nodes = at_edges.take(level.going_on, axis=-1)
        return np.concatenate(leaves, axis=-1) if len(leaves) > 1 else leaves[0]

    def payoff(self, values: Array) -> Payoff:
        """A payoff in the sequence form, whose ``q`` takes plans.

        Args:
            values: Chance's probability times the total reward ``[L]`` at each leaf.

        Returns:
            A ``SparsePayoff`` for two players, and otherwise a ``SequencePayoff``.
        """
        if len(self.sequences) != 2:
            return SequencePayoff(self.sequences, values, self.shape)
        from scipy.sparse import csr_array  # slow to import

        sizes = tuple(own.legal.size for own in self.information)
        matrix = csr_array((values, tuple(self.sequences)), shape=sizes)
        matrix.eliminate_zeros()
        return SparsePayoff(matrix, self.shape)


class _Growth:
    """A tree while it is built, breadth first."""

    def __init__(self, rules: StageRules) -> None:
        self.rules = rules
        self.seats = range(rules.players)
        self.keys: list[list[Array]] = [[] for _ in self.seats]
        self.masks: list[list[Array]] = [[] for _ in self.seats]
        self.moves = 0.0
        self.checked_up_to = float(UNCHECKED_MOVES)

    def levels(self) -> list[Level]:
        self._expect(np.prod([len(grid) for grid in self.rules.spec.types], dtype=float))
        at = deals(self.rules)
        keys = list(at.types)
        levels = []
        while at.size:
            level, keys = self._level(at, keys)
            levels.append(level)
            at = level.next_position()
        return levels

    def information(self) -> list[InformationStates]:
        layout = self.rules.layout
        return [InformationStates(layout, s, self.keys[s], self.masks[s]) for s in self.seats]

    def _expect(self, moves: float) -> None:
        """Count moves before they are made, and check the size whenever it has grown fourfold."""
        self.moves += moves
        if self.moves > self.checked_up_to:
            require_tree(self.rules, self.moves)
            self.checked_up_to = 4 * self.moves

    def _histories(self, seat: int, step: int, keys: Array, legal: Array) -> Array:
        """Number the histories with these keys, after the seat's shorter ones."""
        shorter = sum(map(len, self.keys[seat]))
        distinct, masks, places = number_histories(seat, step, keys, legal)
        self.keys[seat].append(distinct)
        self.masks[seat].append(masks)
        return places + shorter

    def _level(self, at: Position, keys: list[Array]) -> tuple[Level, list[Array]]:
        """The level of these nodes, and each seat's keys at the next level's nodes."""
        rules = self.rules
        masks = rules.masks(at)
        histories = [self._histories(s, at.step, keys[s], masks[s]) for s in self.seats]
        turns = turn_counts(masks).sum()
        self._expect(turns)

        level, events = (self._branch_shared if turns > FEW_TURNS else self._branch)(at, masks)
        level = replace(level, histories=histories)

        parents = level.node.take(level.turn.take(level.going_on))
        radix = key_radix(rules.layout)
        pairs = zip(histories, events, strict=True)
        return level, [(own.take(parents) + 1) * radix + latest for own, latest in pairs]

    def _branch_shared(self, at: Position, masks: list[Array]) -> tuple[Level, list[Array]]:
        """The same as ``_branch``, but nodes at one position go through the rules only once."""
        sizes = [len(grid) for grid in self.rules.spec.types]
        sizes += [self.rules.sizes.state[name] for name in at.state]
        numbers = mixed_radix([*at.types, *at.state.values()], sizes)
        _, examples, copied = np.unique(numbers, return_index=True, return_inverse=True)
        if LEAST_SHARING * len(examples) > at.size:
            return self._branch(at, masks)

        originals, events = self._branch(at.take(examples), list(take_columns(masks, examples)))
        further_outcomes = originals.fans - np.bincount(originals.node)
        self._expect(further_outcomes[copied].sum() - further_outcomes.sum())
        children = np.bincount(originals.parent[originals.going_on], minlength=len(examples))
        return originals.repeated(copied), list(take_columns(events, runs(children, copied)))

    def _branch(self, at: Position, masks: list[Array]) -> tuple[Level, list[Array]]:
        """The level of these nodes without histories, and each seat's event at each child."""
        rules = self.rules
        blocks = []
        turns = 0
        for block in branches(rules, at, masks):
            self._expect(len(block.turn) - len(block.node))
            blocks.append(self._columns(block, turns))
            turns += len(block.node)
        edges, actions, fields, events = map(_joined, zip(*blocks, strict=True))
        node, turn, outcome, done = edges

        types = tuple(narrowed(codes, rules.layout.types) for codes in at.types)
        before = dict(zip(at.state, self._narrow_fields(at.state), strict=True))
        after = dict(zip(at.state, fields, strict=True))
        stored = Position(at.step, types, before)
        sizes = (*map(len, rules.spec.actions), rules.sizes.outcomes)
        return Level(stored, [], node, tuple(actions), turn, outcome, after, done, sizes), events

    def _columns(self, block: Turns, turns: int) -> list[list[Array]]:
        """What a level keeps of a block after ``turns`` others, and its children's events."""
        layout, move = self.rules.layout, block.move
        node = block.node.astype(np.int32)
        turn = (block.turn + turns).astype(np.int32)
        outcome = narrowed(move.outcome, self.rules.sizes.outcomes)
        actions = [narrowed(codes, layout.actions) for codes in block.actions]

        going_on = np.flatnonzero(~move.done)
        events = [going_on] * len(self.seats)
        if len(going_on):
            events = [layout.events(move, seat)[going_on] for seat in self.seats]
        return [[node, turn, outcome, move.done], actions, self._narrow_fields(move.state), events]

    def _narrow_fields(self, state: Fields) -> list[Array]:
        return [narrowed(state[name], size) for name, size in self.rules.sizes.state.items()]


def _joined(blocks: Sequence[list[Array]]) -> list[Array]:
    """Each column of some blocks, end to end."""
    if len(blocks) == 1:
        return blocks[0]
    return list(map(np.concatenate, zip(*blocks, strict=True)))
