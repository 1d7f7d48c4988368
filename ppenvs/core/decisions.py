"""A player's strategy set: its policies, their plans, best responses and regrets.

Every array here has the shape ``[C, X, A]`` of a policy: contexts, information states, actions.

- A *policy* gives the probability of each action at each information state.
- A *plan* gives the probability that the player's own choices lead to an information state and
  then take an action there. It is the realisation plan of the sequence form (von Stengel, 1996).
- *Q-values* are what ``Payoff.q`` returns for the rivals' plans. The expected reward is linear in
  the plan: it is ``(q * plan).sum()``.

A player who moves once reaches every information state whatever it does, so its plan is its
policy. That is ``SimplexProduct``. For a game tree there is ``sequences.TreeDecisions``.
"""

import copy
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from ppenvs.core.checks import Array, normalize

TIE = 1e-12
"""Actions this close, as a share of the largest value, differ only by rounding in float64."""


class Decisions(ABC):
    """What one player may choose, in each context.

    Attributes:
        shape: ``(C, X, A)``: contexts, information states, and the most actions at any of them.
        legal: ``[C, X, A]``: the actions that may be played, at least one at each information
            state. None if they all may.
    """

    def __init__(self, shape: tuple[int, int, int], legal: Array | None = None) -> None:
        self.shape = shape
        self.legal = None if legal is None else np.broadcast_to(legal, shape)

    @abstractmethod
    def plan(self, policy: Array) -> Array:
        """The plan that a policy carries out.

        Args:
            policy: ``[C, X, A]``.

        Returns:
            ``[C, X, A]``. It may be ``policy`` itself, so it must not be written to.
        """

    @abstractmethod
    def action_values(self, q: Array, policy: Array) -> Array:
        """What each action earns if the player follows a policy afterwards.

        Args:
            q: The Q-values ``[C, X, A]``.
            policy: ``[C, X, A]``.

        Returns:
            The counterfactual values ``[C, X, A]``, which may be ``q`` itself.
        """

    @abstractmethod
    def best_action_values(self, q: Array) -> Array:
        """What each action earns if the player plays as well as it can afterwards.

        Args:
            q: The Q-values ``[C, X, A]``.

        Returns:
            ``[C, X, A]``, with minus infinity at the illegal actions. It may be ``q`` itself.
        """

    @abstractmethod
    def best_value(self, q: Array) -> Array:
        """What a best response earns.

        Args:
            q: The Q-values ``[C, X, A]``.

        Returns:
            ``[C]``, in float64.
        """

    def uniform(self) -> Array:
        """The policy ``[C, X, A]`` that plays each legal action equally often."""
        return normalize(np.ones(self.shape) if self.legal is None else 1.0 * self.legal)

    def policy(self, weights: Array) -> Array:
        """The policy that plays the legal actions in proportion to their weights.

        This undoes ``plan``. It also turns a sum of plans into the average policy, and positive
        regrets into the next policy of regret matching.

        Args:
            weights: ``[C, X, A]``, none negative.

        Returns:
            ``[C, X, A]``, uniform wherever no legal action has weight.
        """
        if self.legal is None:
            return normalize(weights)
        weights = weights * self.legal
        weighted = weights.any(axis=-1, keepdims=True)
        return normalize(np.where(weighted, weights, self.legal))

    def best_response(self, q: Array) -> Array:
        """The policy that earns the most, uniform among equally good actions.

        Args:
            q: The Q-values ``[C, X, A]``.

        Returns:
            ``[C, X, A]``.
        """
        values = self.best_action_values(q)
        best = values.max(axis=-1, keepdims=True)
        size = np.abs(self.masked(values, 0.0)).max(axis=-1, keepdims=True)
        return normalize(1.0 * (values >= best - TIE * size))

    def value(self, q: Array, policy: Array) -> Array:
        """What a policy earns.

        Args:
            q: The Q-values ``[C, X, A]``.
            policy: ``[C, X, A]``.

        Returns:
            ``[C]``.
        """
        return (q * self.plan(policy)).sum(axis=(-2, -1))

    def regret(self, q: Array, policy: Array) -> Array:
        """What a best response gains over a policy.

        It adds up what each of the policy's choices loses, so rounding cannot make it negative.

        Args:
            q: The Q-values ``[C, X, A]``.
            policy: ``[C, X, A]``, which plays only legal actions.

        Returns:
            ``[C]``.
        """
        values = self.best_action_values(q)
        losses = values.max(axis=-1, keepdims=True) - values
        return self.value(self.masked(losses, 0.0), policy)

    def advantages(self, q: Array, policy: Array) -> Array:
        """What each action gains over a policy at its information state.

        Args:
            q: The Q-values ``[C, X, A]``.
            policy: ``[C, X, A]``.

        Returns:
            A new array ``[C, X, A]`` of the counterfactual regrets that regret matching adds up.
            They are 0 at the illegal actions.
        """
        values = self.action_values(q, policy)
        expected = (values * policy).sum(axis=-1, keepdims=True)
        return self.masked(values - expected, 0.0)

    def masked(self, values: Array, fill: float) -> Array:
        """Overwrites what stands at the illegal actions.

        Args:
            values: ``[C, X, A]``.
            fill: What to put there.

        Returns:
            ``[C, X, A]``: ``values`` itself if every action is legal, and otherwise a new array.
        """
        return values if self.legal is None else np.where(self.legal, values, fill)

    def restricted(self, allowed: Array) -> Self:
        """The same decisions with fewer legal actions.

        Args:
            allowed: A mask that broadcasts to ``[C, X, A]``. An information state at which it
                allows no legal action keeps them all.

        Returns:
            A copy.
        """
        legal = self.uniform() > 0
        kept = legal & allowed
        narrower = copy.copy(self)
        narrower.legal = np.where(kept.any(axis=-1, keepdims=True), kept, legal)
        return narrower


class SimplexProduct(Decisions):
    """One move: a free choice of probabilities for each context and private type."""

    def plan(self, policy: Array) -> Array:
        """The policy itself."""
        return policy

    def action_values(self, q: Array, policy: Array) -> Array:
        """The Q-values themselves, since nothing follows the move."""
        return q

    def best_action_values(self, q: Array) -> Array:
        """The Q-values of the legal actions."""
        return self.masked(q, -np.inf)

    def best_value(self, q: Array) -> Array:
        """The sum over types of the best legal action's Q-value."""
        return self.best_action_values(q).max(axis=-1).sum(axis=-1, dtype=float)
