"""The saddle point of the algorithmic information ratio (AIR), with a certificate of its accuracy.

Everything here is the paper's objective times η, which makes it free of the rewards' units:

    g[ψ, π] = linear[ψ, π] - Σ_o P[ψ, π, o] log(q(φ(ψ) | π, o) / ρ(φ(ψ))),      AIR(p, ν) = νᵀ g p

where q is the posterior over infosets under ν. AIR is linear in p, and concave and homogeneous of degree one in
ν with gradient g p. So for any pair, min(gᵀν) ≤ the game's value ≤ max(g p).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ppenvs.core.checks import Array, require_memory

TINY = 1e-300
MOST_STEPS = 60
DENSE_RATES = 2**15  # up to this size, a dense product is quicker than a sparse one


class Saddle(NamedTuple):
    p: Array
    """``[K]``: the learner's distribution over arms."""
    nu: Array
    """``[Φ, n]``: the adversary's distribution over atoms."""
    gains: Array
    """``[Φ·n]``: what each atom gains against ``p``."""
    upper: float
    lower: float

    @property
    def gap(self) -> float:
        return self.upper - self.lower


class Objective:
    """A matrix game between ``[Φ, n]`` atoms, which maximise, and arms. ``Air`` adds the information gain."""

    def gains(self, linear: Array, rho: Array, nu: Array) -> Array:
        """g, as ``[Φ·n, K]``."""
        return linear.reshape(nu.size, -1)

    def curvature(self, nu: Array, p: Array) -> tuple[Array, Array, Array]:
        """The negated Hessian in ν with its columns scaled by ν, as ``blocks[Φ, n, n] - left @ right``."""
        return np.zeros((*nu.shape, nu.shape[1])), np.empty((nu.size, 0)), np.empty((0, nu.size))


class Air(Objective):
    """Outcomes whose likelihoods are in proportion give the same posterior, so they are merged into *signals*.

    An MDP has far fewer signals than (policy, trajectory) pairs, because policies share their trajectories.
    """

    def __init__(self, likelihood: Array, members: Array) -> None:
        self._likelihood, self._members = likelihood, members
        models, self._owners = np.unique(members.ravel(), return_inverse=True)
        sizes = likelihood[models].sum(axis=0)
        arms, outcomes = np.nonzero(sizes)
        shapes = likelihood[models[:, None], arms, outcomes] / sizes[arms, outcomes]
        _, first, signals = np.unique(np.log(shapes + TINY).round(10), True, True, axis=1)
        require_memory(
            40.0 * members.size * len(first), "this class's saddle point", "use a smaller class"
        )
        self._models = np.ascontiguousarray(shapes[:, first])
        self._atoms = self._models[self._owners].reshape(*members.shape, -1)
        # A model's chance of a signal under an arm is its entry above, times this.
        rates = csr_array(
            (sizes[arms, outcomes], (signals.ravel(), arms)), (len(first), len(sizes))
        )
        self._rates = rates.toarray() if len(first) * len(sizes) <= DENSE_RATES else rates

    def _joint(self, nu: Array) -> Array:
        return (
            nu * self._atoms[:, 0] if nu.shape[1] == 1 else (nu[:, None] @ self._atoms)[:, 0]
        ) + TINY

    def log_posterior(self, nu: Array, arm: int, outcome: int) -> Array:
        """log q(· | arm, outcome). It comes from ν, so it is not Bayes' update of ρ."""
        joint = (nu * self._likelihood[self._members, arm, outcome]).sum(axis=1) + TINY
        return np.log(joint / joint.sum())

    def gains(self, linear: Array, rho: Array, nu: Array) -> Array:
        joint = self._joint(nu)
        surprise = self._atoms * np.log(joint / joint.sum(axis=0) / rho[:, None])[:, None]
        return linear.reshape(nu.size, -1) - surprise.reshape(nu.size, -1) @ self._rates

    def curvature(self, nu: Array, p: Array) -> tuple[Array, Array, Array]:
        joint, played, weights = self._joint(nu), self._rates @ p, nu.ravel()
        marginal = joint.sum(axis=0)
        if nu.shape[1] == 1:
            blocks = np.ones((len(nu), 1, 1))
        else:
            blocks = (self._atoms * (played / joint)[:, None]) @ self._atoms.mT * nu[:, None]
        # The second term factors through the models, or through the signals if those are fewer.
        count = len(self._models)
        if count > len(played):
            chances = self._atoms.reshape(nu.size, -1)
            return blocks, chances * played, chances.T * weights / marginal[:, None]
        mass = np.bincount(self._owners, weights)
        left = (self._models * played) @ (self._models * mass[:, None] / marginal).T
        right = np.zeros((count, nu.size))
        right[self._owners, np.arange(nu.size)] = weights / mass[self._owners]
        return blocks, left[self._owners], right


def _certify(gains: Array, p: Array, nu: Array) -> Saddle:
    against = gains @ p
    return Saddle(p, nu, against, float(against.max()), float((nu.ravel() @ gains).min()))


def _newton(
    objective: Objective, at: Saddle, gains: Array, scale: Array, on_atoms: Array, on_arms: Array
) -> tuple[Array, Array]:
    """The Newton step, as dν/ν and dp. ``scale`` is the barrier's curvature, for the atoms and then the arms.

    The infosets' blocks are eliminated first, so the cost is linear in the number of infosets.
    """
    (infosets, size), atoms = at.nu.shape, at.nu.size
    blocks, left, right = objective.curvature(at.nu, at.p)
    rank, weights = len(right), at.nu.ravel()
    last = rank + len(at.p)
    columns = np.concatenate([left, gains, np.full((atoms, 1), -1.0), on_atoms[:, None]], axis=1)
    if size == 1:
        columns /= (blocks.ravel() + scale[:atoms])[:, None]
    else:
        blocks.reshape(infosets, -1)[:, :: size + 1] += scale[:atoms].reshape(infosets, size)
        columns = (np.linalg.inv(blocks) @ columns.reshape(infosets, size, -1)).reshape(atoms, -1)
    reduced = np.concatenate([-right, gains.T * weights, weights[None]]) @ columns
    system, target = np.zeros((last + 2, last + 2)), np.zeros(last + 2)
    system[:-1, :-1], target[:-1] = reduced[:, :-1], -reduced[:, -1]
    diagonal = system.reshape(-1)[:: last + 3]
    diagonal[:rank] += 1
    diagonal[rank:last] += scale[atoms:]
    system[rank:last, -1], system[-1, rank:last] = -1, 1
    target[rank:last] += on_arms
    step = np.linalg.solve(system, target)
    return columns[:, :-1] @ step[:-1] + columns[:, -1], step[rank:last]


def _descend(
    objective: Objective, linear: Array, rho: Array, p: Array, nu: Array, tolerance: float
) -> Saddle:
    """A primal-dual interior-point method. Returns the iterate with the smallest gap."""
    atoms = nu.size
    # Weighting the barrier by ρ keeps it from reviving infosets that the data have refuted.
    barrier = np.concatenate([rho.repeat(nu.shape[1]) / nu.shape[1], np.full(len(p), 1 / len(p))])
    gains = objective.gains(linear, rho, nu)
    best = at = _certify(gains, p, nu)
    point = np.concatenate([nu.ravel(), p])
    slack = np.concatenate([at.upper - at.gains, nu.ravel() @ gains - at.lower]) + at.gap
    for _ in range(MOST_STEPS):
        if best.gap <= tolerance or not np.isfinite(at.gap):
            break
        centre = 0.1 * max(point @ slack, tolerance) * barrier / point
        scale = np.concatenate([slack[:atoms], slack[atoms:] / at.p])
        on_atoms, on_arms = (
            at.gains - at.upper + centre[:atoms],
            centre[atoms:] + at.lower - point[:atoms] @ gains,
        )
        try:
            growth, dp = _newton(objective, at, gains, scale, on_atoms, on_arms)
        except np.linalg.LinAlgError:
            break
        growth = np.concatenate([growth, dp / at.p])
        slack_growth = centre / slack - 1 - growth
        length = 0.95 / max(0.95, -growth.min(), -slack_growth.min())
        point, slack = point * (1 + length * growth), slack * (1 + length * slack_growth)
        point[:atoms] /= point[:atoms].sum()
        point[atoms:] /= point[atoms:].sum()
        nu = point[:atoms].reshape(nu.shape)
        gains = objective.gains(linear, rho, nu)
        at = _certify(gains, point[atoms:], nu)
        if at.gap < best.gap:
            best = at
    return best


def _trimmed(
    objective: Objective, linear: Array, rho: Array, found: Saddle, tolerance: float
) -> Saddle:
    """``found`` without the mass that the barrier leaves on bad arms, if that is certified too.

    Refuted atoms gain from the change. Their gain falls with the logarithm of their ν, which costs nothing to raise.
    """
    gains = objective.gains(linear, rho, found.nu)
    p = np.where(found.nu.ravel() @ gains - found.lower > 100 * tolerance, 0, found.p)
    p /= p.sum()
    if (trimmed := _certify(gains, p, found.nu)).gap > tolerance:
        nu = found.nu * np.exp(np.maximum(trimmed.gains - found.lower, 0)).reshape(found.nu.shape)
        nu /= nu.sum()
        trimmed = _certify(objective.gains(linear, rho, nu), p, nu)
    return trimmed if trimmed.gap <= tolerance else found


def solve(
    objective: Objective,
    linear: Array,
    rho: Array,
    tolerance: float,
    start: tuple[Array, Array] | None = None,
) -> Saddle:
    """The saddle point for ``linear[Φ, n, K]``, to a gap of ``tolerance`` if that can be reached.

    ``start`` is an earlier solution's p and ν/ρ. If its certificate still holds, nothing is solved.
    """
    _, size, arms = linear.shape
    cold_p, cold_nu = np.full(arms, 1 / arms), np.repeat(rho[:, None] / size, size, axis=1)
    found = []
    with np.errstate(
        all="ignore"
    ):  # a step that overflows ends its descent, whose best iterate stands
        if start is not None:
            p, nu = start[0], start[1] * rho[:, None]
            nu /= nu.sum()
            if (warm := _certify(objective.gains(linear, rho, nu), p, nu)).gap <= tolerance:
                return warm
            blend = min(max(warm.gap, 0.001), 0.1)
            p, nu = p + blend * (cold_p - p), nu + blend * (cold_nu - nu)
            found.append(_descend(objective, linear, rho, p, nu, tolerance))
        if not found or not found[0].gap <= tolerance:
            found.insert(0, _descend(objective, linear, rho, cold_p, cold_nu, tolerance))
        return _trimmed(
            objective, linear, rho, min(found, key=lambda saddle: saddle.gap), tolerance
        )
