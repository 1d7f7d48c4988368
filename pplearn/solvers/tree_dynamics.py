"""Learning rules that the players of a general-sum tree follow against each other.

They are those of ``dynamics.py``, with trembling hands (Selten, 1975): every action keeps a tiny
probability, so every state is reached, and a player learns what is best even at those that its
rivals avoid. Without that, stale play at such a state can stand as a threat that nobody would
carry out.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import Payoff
from pplearn.solvers import cfr, dynamics
from pplearn.solvers.flat_tree import FlatTree

LEAST_WEIGHT = 1e-250
"""It makes play uniform where no action has regret. Forty trembles in a row still weigh more."""
REVIEW_EVERY = 5
STALE = 1e3
"""Every REVIEW_EVERY iterations, a state starts afresh if what it has learned is this many times
what is at stake there. The rivals have then stopped coming, and nothing new would ever count."""


class TremblingRule(ABC):
    """One player's rule for turning each action's advantage into its next policy.

    Args:
        tree: The player's sequences.
        tremble: The probability with which it plays uniformly, at each state.

    Attributes:
        intended: Its present policy ``[N]`` without the trembles, which starts uniform.
        plan: The plan ``[N]`` of that policy with the trembles.
    """

    def __init__(self, tree: FlatTree, tremble: float) -> None:
        self._tree = tree
        self._tremble = tremble
        self._slips = tremble * tree.uniform()
        self._learned = np.zeros(tree.size)
        self._total = np.zeros(tree.size)
        self._play(tree.uniform())

    def _play(self, intended: Array) -> None:
        self.intended = intended
        self._policy = (1 - self._tremble) * intended + self._slips
        self.plan = self._tree.plan(self._policy)

    @abstractmethod
    def _weights(self, advantages: Array, t: int) -> Array:
        """Learns from iteration ``t``, and gives positive weights ``[N]`` for the next policy."""

    @abstractmethod
    def _forget_stale(self, stakes: Array) -> None:
        """Forgets at the states where ``stakes`` ``[G]`` have fallen by the factor ``STALE``."""

    def update(self, q: Array, t: int) -> None:
        """Learns from the Q-values ``q`` ``[N]`` of iteration ``t``, which is counted from 1."""
        tree = self._tree
        if t % REVIEW_EVERY == 0:
            self._forget_stale(tree.stakes(q))
        weights = self._weights(tree.advantages(q, self._policy), t)
        self._play(tree.policy(weights))
        self._total += float(t) ** dynamics.AVERAGING * self.plan

    def average(self) -> Array:
        """The policy ``[N]`` of the average plan, without the trembles."""
        average = self._tree.policy(self._total + LEAST_WEIGHT * self._policy)
        return self._tree.policy(np.where(average > 2 * self._slips, average, 0.0))


class TremblingRegret(TremblingRule):
    """The regret minimiser of ``cfr.py``, with early restarts."""

    def _forget_stale(self, stakes: Array) -> None:
        stale = self._tree.max(self._learned) > STALE * stakes
        self._learned[self._tree.spread(stale)] = 0

    def _weights(self, advantages: Array, t: int) -> Array:
        if t in dynamics.RESTARTS:
            self._learned[:] = 0
        weights = cfr.match_regrets(self._learned, advantages, t)
        return np.maximum(weights, LEAST_WEIGHT * self._policy)


class TremblingWeights(TremblingRule):
    """Optimistic multiplicative weights that forget, which damps the cycles of mixed equilibria.

    Args:
        tree: The player's sequences.
        tremble: The probability with which it plays uniformly, at each state.
        step: The step size, for advantages scaled by the widest spread seen at a state.
    """

    def __init__(self, tree: FlatTree, tremble: float, step: float) -> None:
        super().__init__(tree, tremble)
        self._step = step
        self._spreads = np.full(len(tree.sizes), LEAST_WEIGHT)

    def _forget_stale(self, stakes: Array) -> None:
        self._spreads = np.minimum(self._spreads, STALE * stakes + LEAST_WEIGHT)

    def _weights(self, advantages: Array, t: int) -> Array:
        tree = self._tree
        self._spreads = np.maximum(self._spreads, tree.max(advantages) + tree.max(-advantages))
        push = advantages * tree.spread(self._step / self._spreads)
        self._learned = self._learned * (t / (t + dynamics.FORGETTING)) + push
        logits = self._learned + push
        logits -= tree.spread(tree.max(logits))
        return np.exp(np.maximum(logits, dynamics.LEAST_LOGIT))


def self_play(
    payoffs: Sequence[Payoff], rules: Sequence[TremblingRule], at_once: bool
) -> Iterator[tuple[list[Array], list[Array]]]:
    """Lets the players learn, without end.

    Args:
        payoffs: Each player's own, over flat plans.
        rules: Each player's.
        at_once: Whether all update together, which keeps the play of alike seats alike. Otherwise
            they take turns, which converges more quickly.

    Yields:
        At every check, the latest and the average policy ``[N]`` of each of ``rules``.
    """
    for t in count(1):
        plans = [rule.plan for rule in rules]
        for seat, rule in enumerate(rules):
            rule.update(payoffs[seat].q(seat, plans).ravel(), t)
            if not at_once:
                plans[seat] = rule.plan
        if t % dynamics.CHECK_EVERY == 0:
            yield [rule.intended for rule in rules], [rule.average() for rule in rules]
