"""The payoffs of a round's game: a plain matrix, or the algorithmic information ratio (AIR).

An adversary picks a distribution ν over atoms ψ and maximises. The learner picks a distribution p
over arms π and minimises. The objective is that of Algorithm 1 in Liu, Wei and Zimmert, times η,
which makes it free of the rewards' units:

    g[ψ, π] = linear[ψ, π] − Σ_o P[ψ, π, o] log(q(φ(ψ) | π, o) / ρ(φ(ψ)))
    AIR(p, ν) = νᵀ g p

Here P is the likelihood, φ(ψ) the atom's infoset, and q the posterior over infosets under ν.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ppenvs.core.checks import Array, require_memory

TINY = 1e-300
"""Added to a chance so that its logarithm is finite. Near the least positive float64."""
SIGNAL_DIGITS = 10
"""Log-likelihood ratios that agree to so many decimals differ only by rounding."""
MOST_DENSE_ENTRIES = 2**15
"""Up to this size, a product with a dense matrix is quicker than with a sparse one."""


class Curvature(NamedTuple):
    """The objective's negated Hessian in ν, with its columns scaled by ν.

    It is the block-diagonal matrix of ``blocks``, less ``left @ right``.

    Attributes:
        blocks: ``[Φ, n, n]``: one block for each infoset.
        left: ``[Φ·n, rank]``.
        right: ``[rank, Φ·n]``.
    """

    blocks: Array
    left: Array
    right: Array


class MatrixObjective:
    """The matrix game with g = ``linear``, which has no information gain."""

    def payoffs(self, linear: Array, rho: Array, nu: Array) -> Array:
        """Compute g.

        Args:
            linear: ``[Φ, n, K]``: the part of g that does not depend on ν.
            rho: ``[Φ]``: the learner's distribution over infosets.
            nu: ``[Φ, n]``: the adversary's distribution over atoms.

        Returns:
            ``[Φ·n, K]``: each atom's payoff against each arm.
        """
        return linear.reshape(nu.size, -1)

    def curvature(self, nu: Array, p: Array) -> Curvature:
        """Compute the second derivatives that a Newton step needs.

        Args:
            nu: ``[Φ, n]``: the adversary's distribution over atoms.
            p: ``[K]``: the learner's distribution over arms.

        Returns:
            The curvature in ν.
        """
        infosets, size = nu.shape
        blocks = np.zeros((infosets, size, size))
        return Curvature(blocks, np.empty((nu.size, 0)), np.empty((0, nu.size)))


class AirObjective(MatrixObjective):
    """The objective with the information gain.

    Outcomes whose likelihoods are in proportion give the same posterior, so they are merged into
    *signals*. An MDP has far fewer signals than pairs of a policy and a trajectory, because
    policies share their trajectories. A model's chance of a signal under an arm is then the
    model's share of the signal, times the signal's mass under the arm.

    Args:
        likelihood: ``[M, K, O]``: each outcome's chance.
        members: ``[Φ, n]``: each infoset's models.

    Raises:
        TooLargeError: If the table of atoms and signals would not fit in memory.
    """

    def __init__(self, likelihood: Array, members: Array) -> None:
        self._likelihood = likelihood
        self._members = members
        models, self._model_of_atom = np.unique(members.ravel(), return_inverse=True)
        totals = likelihood[models].sum(axis=0)
        arms, outcomes = np.nonzero(totals)
        masses = totals[arms, outcomes]
        shares = likelihood[models[:, None], arms, outcomes] / masses
        keys = np.log(shares + TINY).round(SIGNAL_DIGITS)
        _, firsts, signal_of = np.unique(keys, return_index=True, return_inverse=True, axis=1)
        signals = len(firsts)
        # A Newton step holds about five float64 tables of atoms by signals.
        size = 40.0 * members.size * signals
        require_memory(size, "this class's saddle point", "use a smaller class")

        self._model_shares = np.ascontiguousarray(shares[:, firsts])
        self._atom_shares = self._model_shares[self._model_of_atom].reshape(*members.shape, signals)
        shape = (signals, len(totals))
        self._masses = csr_array((masses, (signal_of.ravel(), arms)), shape)
        if signals * len(totals) <= MOST_DENSE_ENTRIES:
            self._masses = self._masses.toarray()

    def _joint(self, nu: Array) -> Array:
        """``[Φ, signals]``: in proportion to the chance under ν of the infoset and the signal."""
        if nu.shape[1] == 1:
            return nu * self._atom_shares[:, 0] + TINY
        return (nu[:, None] @ self._atom_shares)[:, 0] + TINY

    def log_posterior(self, nu: Array, arm: int, outcome: int | None) -> Array:
        """Compute log q(· | π, o). Its prior is ν, so it is not Bayes' update of ρ.

        Args:
            nu: ``[Φ, n]``: the adversary's distribution over atoms.
            arm: π.
            outcome: o, which the class must list.

        Returns:
            ``[Φ]``: each infoset's log posterior.
        """
        chances = self._likelihood[self._members, arm, outcome]
        joint = (nu * chances).sum(axis=1) + TINY
        return np.log(joint / joint.sum())

    def payoffs(self, linear: Array, rho: Array, nu: Array) -> Array:
        joint = self._joint(nu)
        log_ratios = np.log(joint / joint.sum(axis=0) / rho[:, None])
        by_signal = self._atom_shares * log_ratios[:, None]
        information = by_signal.reshape(nu.size, -1) @ self._masses
        return linear.reshape(nu.size, -1) - information

    def curvature(self, nu: Array, p: Array) -> Curvature:
        infosets, size = nu.shape
        weights = nu.ravel()
        joint = self._joint(nu)
        marginal = joint.sum(axis=0)
        played = self._masses @ p
        if size == 1:
            blocks = np.ones((infosets, 1, 1))
        else:
            weighted = self._atom_shares * (played / joint)[:, None]
            blocks = weighted @ self._atom_shares.mT * nu[:, None]

        # The low-rank term factors through the signals or the models, whichever are fewer.
        models, signals = self._model_shares.shape
        if signals < models:
            shares = self._atom_shares.reshape(nu.size, signals)
            return Curvature(blocks, shares * played, shares.T * weights / marginal[:, None])
        model_weights = np.bincount(self._model_of_atom, weights)
        posteriors = self._model_shares * model_weights[:, None] / marginal
        left = (self._model_shares * played) @ posteriors.T
        right = np.zeros((models, nu.size))
        share_of_model = weights / model_weights[self._model_of_atom]
        right[self._model_of_atom, np.arange(nu.size)] = share_of_model
        return Curvature(blocks, left[self._model_of_atom], right)
