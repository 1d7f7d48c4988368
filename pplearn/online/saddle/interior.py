"""Solves a round's game by a primal-dual interior-point method, and certifies the solution.

The objective νᵀ g p is linear in p. In ν it is concave and homogeneous of degree one, with the
gradient g p. So for any pair, min(gᵀν) ≤ the game's value ≤ max(g p). Since g depends on ν, the
matrix games' solvers in ``pplearn.solvers`` do not apply.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from pplearn.online.saddle.objectives import MatrixObjective

MOST_STEPS = 60
"""Random games take about a dozen steps, and hard ones about forty."""
CENTRING = 0.1
"""Each step aims at this share of the present complementarity, as long-step methods usually do."""
BOUNDARY_SHARE = 0.95
"""A step goes at most this share of the way to the boundary, so every variable stays positive."""
LEAST_BLEND, MOST_BLEND = 0.001, 0.1
"""A warm start's share of the cold one: enough to leave the boundary, too little to forget it."""
CLEARLY_WORSE = 100
"""An arm that loses so many tolerances has only the mass that the barrier gives it."""


class RoundSolution(NamedTuple):
    """A pair of distributions, with the bounds that they prove on the game's value.

    Attributes:
        p: ``[K]``: the learner's distribution over arms.
        nu: ``[Φ, n]``: the adversary's distribution over atoms.
        atom_payoffs: ``[Φ·n]``: g p, each atom's payoff against ``p``.
        arm_costs: ``[K]``: gᵀν, each arm's cost against ``nu``.
        upper: The greatest of ``atom_payoffs``.
        lower: The least of ``arm_costs``.
    """

    p: Array
    nu: Array
    atom_payoffs: Array
    arm_costs: Array
    upper: float
    lower: float

    @property
    def gap(self) -> float:
        """The duality gap."""
        return self.upper - self.lower


def _certify(payoffs: Array, p: Array, nu: Array) -> RoundSolution:
    atom_payoffs = payoffs @ p
    arm_costs = nu.ravel() @ payoffs
    upper = float(atom_payoffs.max())
    lower = float(arm_costs.min())
    return RoundSolution(p, nu, atom_payoffs, arm_costs, upper, lower)


@dataclass(slots=True)
class _Solver:
    """One game at one ρ. A *point* is ν and then p, in one vector, and *slack* is its dual."""

    objective: MatrixObjective
    linear: Array
    rho: Array
    tolerance: float

    def payoffs(self, nu: Array) -> Array:
        return self.objective.payoffs(self.linear, self.rho, nu)

    def descend(self, p: Array, nu: Array) -> RoundSolution:
        """Follow the central path from a pair, and return the iterate with the smallest gap."""
        shape = nu.shape
        _, size = shape
        atoms = nu.size
        # Weighting the barrier by ρ keeps it from reviving infosets that the data have refuted.
        barrier = np.concatenate([self.rho.repeat(size) / size, np.full(len(p), 1 / len(p))])
        payoffs = self.payoffs(nu)
        best = current = _certify(payoffs, p, nu)
        point = np.concatenate([nu.ravel(), p])
        atom_slack = current.upper - current.atom_payoffs
        arm_slack = current.arm_costs - current.lower
        slack = np.concatenate([atom_slack, arm_slack]) + current.gap

        for _ in range(MOST_STEPS):
            if best.gap <= self.tolerance or not np.isfinite(current.gap):
                break
            complementarity = max(point @ slack, self.tolerance)
            wanted_slack = CENTRING * complementarity * barrier / point
            try:
                growth = self.newton_step(current, payoffs, slack, wanted_slack)
            except np.linalg.LinAlgError:
                break
            slack_growth = wanted_slack / slack - 1 - growth
            length = BOUNDARY_SHARE / max(BOUNDARY_SHARE, -growth.min(), -slack_growth.min())
            point = point * (1 + length * growth)
            slack = slack * (1 + length * slack_growth)
            point[:atoms] /= point[:atoms].sum()
            point[atoms:] /= point[atoms:].sum()

            nu = point[:atoms].reshape(shape)
            payoffs = self.payoffs(nu)
            current = _certify(payoffs, point[atoms:], nu)
            if current.gap < best.gap:
                best = current
        return best

    def newton_step(
        self, at: RoundSolution, payoffs: Array, slack: Array, wanted_slack: Array
    ) -> Array:
        """The Newton step, as each variable's relative growth: x = dν/ν, and then dp/p.

        With the curvature B − left·right, the slacks s and z, and the multipliers v and u:

            (B + diag(s)) x − left·y − g dp + v = atom residuals,    y = right·x,    ν·x = 0
            gᵀ (ν x) + diag(z/p) dp − u = arm residuals,    Σ dp = 0

        B is block-diagonal, so x is eliminated first, which leaves a system in (y, dp, v, u). The
        cost is then linear in the number of infosets.
        """
        atoms = at.nu.size
        weights = at.nu.ravel()
        blocks, left, right = self.objective.curvature(at.nu, at.p)
        atom_residuals = at.atom_payoffs - at.upper + wanted_slack[:atoms]
        arm_residuals = wanted_slack[atoms:] + at.lower - at.arm_costs

        # x is ``columns`` times (y, dp, v, 1).
        parts = [left, payoffs, np.full((atoms, 1), -1.0), atom_residuals[:, None]]
        columns = _solve_blocks(blocks, slack[:atoms], np.concatenate(parts, axis=1))
        rows = np.concatenate([-right, payoffs.T * weights, weights[None]])
        reduced = rows @ columns

        rank = len(right)
        arms = slice(rank, rank + len(at.p))
        unknowns = arms.stop + 2
        system = np.zeros((unknowns, unknowns))
        target = np.zeros(unknowns)
        system[:-1, :-1] = reduced[:, :-1]
        target[:-1] = -reduced[:, -1]
        diagonal = system.reshape(-1)[:: unknowns + 1]
        diagonal[:rank] += 1
        diagonal[arms] += slack[atoms:] / at.p
        system[arms, -1] = -1
        system[-1, arms] = 1
        target[arms] += arm_residuals
        step = np.linalg.solve(system, target)

        atom_growth = columns[:, :-1] @ step[:-1] + columns[:, -1]
        return np.concatenate([atom_growth, step[arms] / at.p])

    def trim(self, found: RoundSolution) -> RoundSolution:
        """Drop the mass that the barrier leaves on bad arms, if the result is certified too."""
        is_bad = found.arm_costs - found.lower > CLEARLY_WORSE * self.tolerance
        p = np.where(is_bad, 0, found.p)
        p /= p.sum()
        trimmed = _certify(self.payoffs(found.nu), p, found.nu)
        if trimmed.gap > self.tolerance:
            # Refuted atoms gain once the arms that expose them are gone. Their payoff falls with
            # the logarithm of their ν, which is so small that raising it costs nothing.
            excess = np.maximum(trimmed.atom_payoffs - found.lower, 0)
            nu = found.nu * np.exp(excess).reshape(found.nu.shape)
            nu /= nu.sum()
            trimmed = _certify(self.payoffs(nu), p, nu)
        return trimmed if trimmed.gap <= self.tolerance else found


def _solve_blocks(blocks: Array, diagonal: Array, columns: Array) -> Array:
    """Solve (``blocks`` + diag(``diagonal``)) x = ``columns``. Overwrites its arguments."""
    infosets, size, _ = blocks.shape
    if size == 1:
        columns /= (blocks.ravel() + diagonal)[:, None]
        return columns
    each = np.arange(size)
    blocks[:, each, each] += diagonal.reshape(infosets, size)
    solved = np.linalg.inv(blocks) @ columns.reshape(infosets, size, -1)
    return solved.reshape(columns.shape)


def solve_round(
    objective: MatrixObjective,
    linear: Array,
    rho: Array,
    tolerance: float,
    start: tuple[Array, Array] | None = None,
) -> RoundSolution:
    """Find the saddle point of a round's game.

    Args:
        objective: The kind of game.
        linear: ``[Φ, n, K]``: the part of the payoffs that does not depend on ν.
        rho: ``[Φ]``: the learner's distribution over infosets, with no zero.
        tolerance: The duality gap to reach, in the units of ``linear``.
        start: An earlier solution's p and ν/ρ. If they reach the tolerance, nothing is solved.

    Returns:
        The best pair that was found. Its bounds hold even where its gap misses the tolerance.
    """
    solver = _Solver(objective, linear, rho, tolerance)
    # A step that overflows ends its descent, whose best iterate stands.
    with np.errstate(all="ignore"):
        if start is None:
            return solver.trim(solver.descend(*_cold_start(linear, rho)))

        p, ratios = start
        nu = ratios * rho[:, None]
        nu /= nu.sum()
        earlier = _certify(solver.payoffs(nu), p, nu)
        if earlier.gap <= tolerance:
            return earlier

        cold_p, cold_nu = _cold_start(linear, rho)
        blend = min(max(earlier.gap, LEAST_BLEND), MOST_BLEND)
        warm = solver.descend(p + blend * (cold_p - p), nu + blend * (cold_nu - nu))
        if warm.gap <= tolerance:
            return solver.trim(warm)
        cold = solver.descend(cold_p, cold_nu)
        return solver.trim(warm if warm.gap < cold.gap else cold)


def _cold_start(linear: Array, rho: Array) -> tuple[Array, Array]:
    """A uniform p, and the ν that shares each infoset's ρ equally among its atoms."""
    _, size, arms = linear.shape
    return np.full(arms, 1 / arms), np.repeat(rho[:, None] / size, size, axis=1)
