"""Expected rewards as functions of the players' policies: the one interface that solvers see.

A payoff is a reward weighted by the prior. Its ``q`` is the local Q-value of the paper's equations
18 and 19 times the probability of the observation. So ``(q * policy).sum()`` is the expected
reward, and ``q.max(-1).sum()`` is the value of a best response.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array, require_memory

Profile = Sequence[Any]
"""Each seat's policy ``[C, X, A]``. That of the seat whose Q-values are wanted may be None."""

AXES = Axes(players=2)
"""The axes of a two-player payoff."""
NEGLIGIBLE = 1e-20
"""Relative to a table's largest entry. Products of smaller ones can be denormal in float32."""


class Payoff(ABC):
    """One player's expected reward, which is linear in each seat's policy.

    Attributes:
        shape: The game's ``[C, X0, X1, ..., A0, A1, ...]``.
    """

    shape: tuple[int, ...]

    @abstractmethod
    def q(self, seat: int, policies: Profile) -> Array:
        """What each of one seat's choices adds to the payoff, when the others keep to theirs.

        Args:
            seat: The seat that chooses.
            policies: Each seat's policy. ``policies[seat]`` is not read.

        Returns:
            The Q-values ``[C, X, A]``, weighted by the probabilities of the observations.
        """

    def shifts(self, seat: int, rival: int, policies: Profile, choices: Array) -> Array:
        """How one seat's Q-values change if a rival plays a pure action at one of its types.

        Args:
            seat: Whose Q-values they are.
            rival: The seat that changes its policy.
            policies: Each seat's policy before the change.
            choices: The rival's changes ``[n]``, each numbered type × A + action.

        Returns:
            ``[C, X, A, n]``.
        """
        policy = policies[rival]
        contexts, _, actions = policy.shape
        matrices = self.between(seat, rival, policies)
        if matrices is not None:
            by_type = matrices.reshape(contexts, -1, *policy.shape[1:])
            means = np.einsum("cnxa,cxa->cnx", by_type, policy)
            changes = matrices.take(choices, axis=-1) - means.take(choices // actions, axis=-1)
            return changes.reshape(*self.policy_shape(seat), -1)
        moved, shifted = list(policies), []
        for rival_type, action in zip(*np.divmod(choices, actions), strict=True):
            moved[rival] = policy.copy()
            moved[rival][:, rival_type] = np.arange(actions) == action
            shifted.append(self.q(seat, moved))
        return np.stack(shifted, axis=-1) - self.q(seat, policies)[..., None]

    def between(self, seat: int, rival: int, policies: Profile) -> Array | None:
        """Each context's matrix between two seats' choices, when the rest keep to their policies.

        Args:
            seat: The seat of the rows.
            rival: The seat of the columns.
            policies: Each seat's policy.

        Returns:
            ``[C, X·A, X·A]``, or None if this form of payoff has no quick way to it.
        """
        return None

    @cached_property
    def axes(self) -> Axes:
        """The names of the positions in ``shape``."""
        return Axes(players=len(self.shape) // 2)

    def policy_shape(self, seat: int) -> tuple[int, int, int]:
        """``[C, X, A]`` for this seat."""
        return self._policy_shapes[seat]

    @cached_property
    def _policy_shapes(self) -> list[tuple[int, int, int]]:
        contexts, types, actions = self.axes.split(self.shape)
        return [(contexts, *sizes) for sizes in zip(types, actions, strict=True)]


class TwoPlayerPayoff(Payoff):
    """One reward as a bilinear form, against which either seat can be evaluated.

    In each context the form is a matrix, with a row for each of seat 0's types and actions and a
    column for each of seat 1's.
    """

    @abstractmethod
    def against(self, seat: int, rival: Array) -> Array:
        """One seat's ``q``. The reward is not negated for seat 1.

        Args:
            seat: The seat that chooses.
            rival: The other seat's policy ``[C, X, A]``.

        Returns:
            The Q-values ``[C, X, A]``.
        """

    @abstractmethod
    def astype(self, dtype: type) -> "TwoPlayerPayoff":
        """The payoff in ``np.float32`` or ``np.float64``."""

    @abstractmethod
    def select(self, contexts: Array) -> "TwoPlayerPayoff":
        """The payoff in just the contexts with these codes, with their weights unchanged."""

    @abstractmethod
    def _matrices(self) -> Array:
        """``matrices``, once they are known to fit in memory."""

    def q(self, seat: int, policies: Profile) -> Array:
        """The Q-values ``against`` the other seat's policy."""
        return self.against(seat, policies[1 - seat])

    def between(self, seat: int, rival: int, policies: Profile) -> Array:
        """The ``matrices``, with ``seat`` on the rows."""
        return self.matrices().mT if seat else self.matrices()

    def matrices(self) -> Array:
        """Each context's matrix ``[C, X0·A0, X1·A1]``, or a ``TooLargeError``."""
        require_table(self.shape)
        return self._matrices()

    def block(self, rows: Array, columns: Array) -> Array:
        """Some entries of the matrix of a payoff that has one context.

        Args:
            rows: Seat 0's choices ``[m]``, each numbered type × A0 + action.
            columns: Seat 1's choices ``[n]``, likewise.

        Returns:
            The entries ``[m, n]``.
        """
        chosen = self.matrices()[0].take(rows, axis=0)
        return chosen.take(columns, axis=1, mode="wrap")  # the quickest mode

    @property
    def work(self) -> float:
        """The cost of ``against``, in entries of a dense matrix."""
        return prod(self.shape)

    def quickest(self) -> "TwoPlayerPayoff":
        """The same payoff, to rounding, in the form that is best for many calls of ``against``."""
        return self


def require_table(shape: tuple[int, ...], copies: int = 2) -> None:
    """Refuse a table before it is allocated.

    Args:
        shape: The table's shape.
        copies: How many float64 arrays of that shape will exist at once.

    Raises:
        TooLargeError: They do not fit in memory.
    """
    size = 8.0 * prod(shape)
    what = f"a table of shape {shape} ({size / 1e9:.3g} GB) with its working space"
    require_memory(copies * size, what, "use fewer types, actions, contexts or players")


def without_denormals(table: Array, dtype: type) -> Array:
    """``table`` as ``dtype``. In float32, negligible entries become 0, as denormals are slow."""
    if dtype is np.float32:
        sizes = np.abs(table)
        table = np.where(sizes < NEGLIGIBLE * sizes.max(), 0.0, table)
    return table.astype(dtype, copy=False)
