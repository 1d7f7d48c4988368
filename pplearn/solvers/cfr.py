"""Counterfactual regret minimisation (CFR) in a zero-sum tree.

The players update in turn, with the discounts of Brown and Sandholm (2019). Each also counts a
part of its latest regrets again as a guess at the next ones, where predictive CFR+ (Farina, Kroer
and Sandholm, 2021) counts all of them. The constants were tuned for iterations to a given gap on
poker, dice, Goofspiel and auctions. They cannot make an answer wrong, since the gap is measured.
"""

import numpy as np

from ppenvs.core.checks import Array
from pplearn.solvers.dynamics import NEGATIVE_DISCOUNT, POSITIVE_POWER
from pplearn.solvers.flat_tree import FlatTree
from pplearn.solvers.sequence_form import SequenceForm

AVERAGING = 5
"""Iterate t has weight t ** AVERAGING in the average. Less would leave traces of poor bids."""
PREDICTION = 0.3
"""Dice take about a fifth of the iterations that 0 takes, and poker half of those that 1 takes."""
LEAST_WEIGHT = 1e-30
"""Of the rewards. It makes play central where no action has regret, and is lost in any that has."""

LAYER_SECONDS = 3e-6
"""NumPy's overhead for one depth of one player's tree in an iteration."""
CALL_SECONDS = 2e-5
SEQUENCE_SECONDS = 7e-9
ENTRY_SECONDS = 1e-9
"""The rest of an iteration: fixed, for each sequence, and for each entry of the matrix."""


def match_regrets(regrets: Array, advantages: Array, t: int) -> Array:
    """Adds an iteration to the discounted regrets.

    Args:
        regrets: ``[N]``, which are updated in place.
        advantages: ``[N]``: what each action gained over the policy.
        t: The iteration, counted from 1.

    Returns:
        A new array ``[N]``. The next policy is in proportion to its positive entries.
    """
    regrets += advantages
    growth = t**POSITIVE_POWER
    np.maximum(regrets * (growth / (growth + 1)), regrets * NEGATIVE_DISCOUNT, out=regrets)
    return regrets + PREDICTION * advantages


class RegretMinimiser:
    """One player's side of the run.

    Args:
        tree: Its sequences.
        scale: The size of its rewards.

    Attributes:
        policy: Its present policy ``[N]``, which starts central.
        plan: The plan of that policy.
    """

    def __init__(self, tree: FlatTree, scale: float) -> None:
        self.policy = tree.centre
        self.plan = tree.plan(self.policy)
        self._tree = tree
        self._least_weight = LEAST_WEIGHT * scale * tree.centre
        self._regrets = np.zeros(tree.size)
        self._total = np.zeros(tree.size)

    def update(self, q: Array, t: int) -> None:
        """Learns from the Q-values ``q`` ``[N]`` of iteration ``t``, which is counted from 1."""
        tree = self._tree
        weights = match_regrets(self._regrets, tree.advantages(q, self.policy), t)
        self.policy = tree.policy(np.maximum(weights, self._least_weight, out=weights))
        self.plan = tree.plan(self.policy)
        self._total += float(t) ** AVERAGING * self.plan

    def average(self) -> Array:
        """The policy ``[N]`` of the average plan. It is positive, if only just, everywhere."""
        return self._tree.policy(self._total + LEAST_WEIGHT * self.policy)


class CounterfactualRegret:
    """Runs in rounds, and holds the best pair of average policies so far.

    Args:
        game: What to solve.
        scale: The size of its rewards.

    Attributes:
        policies: Each player's best average policy ``[N]``.
        gap: Theirs.
        iterations: How many have been run.
    """

    def __init__(self, game: SequenceForm, scale: float) -> None:
        self._game = game
        self._players = [RegretMinimiser(tree, scale) for tree in game.trees]
        self.policies = [player.policy for player in self._players]
        self.gap = np.inf
        self.iterations = 0

    @property
    def iteration_seconds(self) -> float:
        """Roughly what an iteration costs, counted from the sizes so that results repeat."""
        layers = sum(len(tree.layers) for tree in self._game.trees)
        sequences = sum(tree.size for tree in self._game.trees)
        passes = LAYER_SECONDS * layers + SEQUENCE_SECONDS * sequences
        return CALL_SECONDS + passes + ENTRY_SECONDS * self._game.matrix.nnz

    def run(self, steps: int) -> None:
        """Runs ``steps`` more iterations, and measures the average."""
        game = self._game
        first, second = self._players
        for t in range(self.iterations + 1, self.iterations + steps + 1):
            first.update(game.q(0, second.plan), t)
            second.update(game.q(1, first.plan), t)
        self.iterations += steps
        averages = [first.average(), second.average()]
        gap = game.gap(game.plans(averages))
        if gap < self.gap:
            self.policies, self.gap = averages, gap
