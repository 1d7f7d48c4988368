"""Whole games on a log's tree: the one to plan in, and others that the log cannot rule out."""

from collections.abc import Sequence
from functools import cached_property
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted
from ppenvs.engine.stages.tree import Tree
from ppenvs.mechanisms import others
from ppenvs.payoffs import Payoff
from pplearn.models.trees.chance import ChanceModel
from pplearn.models.trees.features import EdgeFacts
from pplearn.models.trees.rewards import DRAWS, LoggedCells, RewardModel
from pplearn.models.trees.visits import TreeLog, by_level
from pplearn.solvers.threads import one_blas_thread

DOUBT_PRICE = 0.3
"""Standard deviations that a planner takes off a reward: enough to settle near ties safely."""
WIDENING = 1.5
"""Of the rewards' errors, for what the kernel cannot express."""
TREMBLE = 1e-4
"""The chance of a slip, which is too small to outweigh any play that a table shows."""
SHUNNED_COUNT = 4
"""An action that even play would have taken this often is missing by chance only 2% of the time."""
DRAWN_LEAVES = 2**23
FEWEST_WORLDS = 8
"""A large tree gets fewer worlds, with about that many leaves in all, but at least this many."""


class World:
    """One game on a tree.

    Args:
        tree: The tree.
        reach: Chance's probability ``[L]`` of each leaf.
        returns: Each seat's expected total reward ``[P, L]`` at each leaf.
    """

    def __init__(self, tree: Tree, reach: Array, returns: Array) -> None:
        self.tree = tree
        self.reach = reach
        self.returns = returns

    def payoff(self, seat: int) -> Payoff:
        """The reward of ``seat``, as the solvers take it."""
        return self.tree.payoff(self.reach * self.returns[seat])

    def q(self, seat: int, tables: Sequence[Array]) -> Array:
        """The Q-values ``[1, X, A]`` of ``seat``, against the rivals' policies in ``tables``."""
        return q_values(self.tree, self.reach * self.returns[seat], seat, tables)

    def value(self, seat: int, table: Array, tables: Sequence[Array]) -> float:
        """What the policy ``table`` earns in ``seat``, against the rivals' in ``tables``."""
        return float(self.tree.decisions[seat].value(self.q(seat, tables), table)[0])

    def regret(self, tables: Sequence[Array]) -> float:
        """What the seats gain in all by best responses to ``tables``, which is their NashConv."""
        gains = 0.0
        for seat, own in enumerate(self.tree.decisions):
            gains += float(own.regret(self.q(seat, tables), tables[seat])[0])
        return gains


def q_values(tree: Tree, values: Array, seat: int, tables: Sequence[Array]) -> Array:
    """Add up the leaves' values for each of a seat's last sequences.

    Args:
        tree: The tree.
        values: Chance's probability times a reward ``[L]`` at each leaf.
        seat: The seat.
        tables: A policy ``[1, X, A]`` for each seat. The seat's own does not count.

    Returns:
        The Q-values ``[1, X, A]``.
    """
    # A payoff would first copy the leaves, which takes longer than its one use here.
    for rival in others(range(len(tables)), seat):
        values = values * tree.decisions[rival].plan(tables[rival]).take(tree.sequences[rival])
    shape = tree.decisions[seat].shape
    return np.bincount(tree.sequences[seat], values, prod(shape)).reshape(shape)


def trembling(tree: Tree, tables: Sequence[Array]) -> list[Array]:
    """The policies ``tables`` on ``tree``, with rare slips that reach every history."""
    pairs = zip(tree.decisions, tables, strict=True)
    return [(1 - TREMBLE) * table + TREMBLE * own.uniform() for own, table in pairs]


class ReturnModel:
    """Every seat's total reward at each leaf.

    Args:
        log: The log.
        moves: The facts about its tree's edges.
        rng: The source of randomness.

    Attributes:
        mean: The expected totals ``[P, L]``.
        doubt: What a cautious planner takes off them, which broadcasts to ``[P, L]``.
        guessed: Marks the leaves ``[L]`` whose path has a reward that was never logged.
    """

    def __init__(self, log: TreeLog, moves: EdgeFacts, rng: np.random.Generator) -> None:
        self._log = log
        self._cells = LoggedCells(log, moves)
        seats = range(1 if log.spec.zero_sum else log.spec.players)
        self._rewards = []
        with one_blas_thread():
            for seat in counted("fitting each seat's rewards", seats):
                self._rewards.append(RewardModel(self._cells, seat, rng))
        self.mean = self._returns([model.mean for model in self._rewards])
        doubts = []
        for model in self._rewards:
            deviations = np.sqrt(np.mean(model.errors**2, axis=0))
            doubts.append(DOUBT_PRICE * deviations + model.risks)
        self.doubt = self._totals(doubts)
        modelled = np.any([model.errors.any(axis=0) for model in self._rewards], axis=0)
        self.guessed = self._totals([1.0 * modelled * (self._cells.visits == 0)])[0] > 0

    def draw(self, index: int, rng: np.random.Generator) -> Array:
        """Plausible totals ``[P, L]``, from the errors with this ``index`` and from ``rng``."""
        rewards = []
        for model in self._rewards:
            surprises = model.risks * rng.standard_normal(len(model.risks))
            rewards.append(model.mean + WIDENING * model.errors[index % DRAWS] + surprises)
        return self._returns(rewards)

    def _totals(self, rewards: Sequence[Array]) -> Array:
        """The sums along the paths, of a reward ``[C]`` for each modelled seat."""
        tree = self._log.tree
        return tree.total(by_level(tree, np.array(rewards)[:, self._cells.of_edges]))

    def _returns(self, rewards: Sequence[Array]) -> Array:
        """Every seat's totals ``[P, L]``, within its range."""
        spec = self._log.spec
        returns = self._totals(rewards)
        if spec.constant_sum is not None:
            returns = np.vstack([returns, spec.constant_sum - returns])
        if not spec.range_declared:
            return returns
        lows, highs = np.transpose(spec.reward_ranges)
        return returns.clip(lows[:, None], highs[:, None])


class TreeModel:
    """The odds and rewards of a game of several moves, with strength shared across histories.

    It is the same for every seat, so their learners plan in one game.

    Args:
        log: The log.
        seed: The seed of the fit.
        returns: Each seat's total ``[P, L]`` at each leaf, if declared rules give it.

    Attributes:
        log: The log.
        rewards_known: Whether the returns were given.
        expected: The game with the expected odds and rewards.
        cautious: The same, with doubt taken off every seat's rewards. So it is not zero-sum.
    """

    def __init__(self, log: TreeLog, seed: int, returns: Array | None = None) -> None:
        self.log = log
        self._seed = seed
        moves = EdgeFacts(log.spec, log.tree)
        self._chance = ChanceModel(log, moves)
        self.rewards_known = returns is not None
        self._returns = None
        doubt: Array | float = 0.0
        if returns is None:
            self._returns = ReturnModel(log, moves, np.random.default_rng(seed))
            returns, doubt = self._returns.mean, self._returns.doubt
        reach = self._chance.reach()
        self.expected = World(log.tree, reach, returns)
        self.cautious = World(log.tree, reach, returns - doubt)

    def extrapolated(self, seat: int, table: Array) -> float:
        """The chance that a policy takes an action that the log shunned, and meets a new reward.

        Args:
            seat: The policy's seat.
            table: The policy ``[1, X, A]``.

        Returns:
            The chance, among the logged rivals.
        """
        if self._returns is None:
            return 0.0
        log, tree = self.log, self.log.tree
        own, counts = tree.decisions[seat], log.choices[seat]
        expected = counts.sum(axis=-1, keepdims=True) * own.uniform()
        shunned = (counts == 0) & (expected >= SHUNNED_COUNT)
        strays = own.plan(1.0 * ~shunned).take(tree.sequences[seat]) == 0
        marked = self.expected.reach * (strays & self._returns.guessed)
        return float(own.value(q_values(tree, marked, seat, log.clones), table)[0])

    def _draw(self, index: int, rng: np.random.Generator) -> World:
        returns = self.expected.returns if self._returns is None else self._returns.draw(index, rng)
        return World(self.log.tree, self._chance.reach(rng), returns)

    @cached_property
    def worlds(self) -> list[World]:
        """Games that the log cannot rule out."""
        count = int(np.clip(DRAWN_LEAVES // self.log.tree.leaves, FEWEST_WORLDS, DRAWS))
        rng = np.random.default_rng([self._seed, 1])
        return [self._draw(index, rng) for index in range(count)]
