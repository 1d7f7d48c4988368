"""How well a behaviour covers what offline learning needs: section 3 and Appendix B.1 of the paper."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log, sqrt
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ppenvs.core.checks import Array, distribution, normalize, number, whole_number
from ppenvs.engine import Game
from ppenvs.games.registry import as_game
from ppenvs.payoffs import DensePayoff, require_table
from ppenvs.policies import as_behavior, as_policy
from pplearn.offline.tabular import iota
from pplearn.solvers.minimax import minimax

SWAP = (0, 2, 1, 4, 3)  # exchanges the players' axes
REACH = 1e4  # the ratio between numbers that one linear program is trusted with
BATCH_CELLS = 2**13  # of the contexts that share a program


def ratio(target: Array, logged: Array) -> Array:
    """The paper's convention: 0/0 is 0, and anything else over 0 is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(target > 0, target / logged, 0.0)


def _program(
    matrices: Array, required: Array, rival_types: int, caps: Array
) -> tuple[float, Array] | None:
    """The least factor up to ``REACH`` for which a policy under ``factor * caps`` guarantees ``required``.

    ``caps`` is ``[C, X, A]``, and ``matrices`` is ``[C, own choices, the rival's]``. None if there is no factor.
    """
    (contexts, types, actions), free = caps.shape, np.flatnonzero(caps)
    payoffs = [
        sparse.coo_array(m[cap.ravel() > 0].T) for m, cap in zip(matrices, caps, strict=True)
    ]

    def blocks(count: int, rows: int, columns: int) -> Any:
        return sparse.kron(sparse.eye_array(count), np.ones((rows, columns)), "csc")

    # Variables: the policy, what each of the rival's observations is held to, and the factor.
    held = contexts * rival_types
    matrix = sparse.block_array(
        [
            [-sparse.block_diag(payoffs), blocks(held, matrices.shape[2] // rival_types, 1), None],
            [None, -blocks(contexts, 1, rival_types), None],
            [sparse.eye_array(len(free)), None, -caps.reshape(-1, 1)[free]],
            [blocks(contexts * types, 1, actions)[:, free], None, None],
        ],
        format="csr",
    )
    limits = np.concatenate(
        [np.zeros(contexts * matrices.shape[2]), -required, np.zeros(len(free))]
    )
    result = linprog(
        np.eye(1, matrix.shape[1], matrix.shape[1] - 1)[0],
        A_ub=matrix[: len(limits)],
        b_ub=limits,
        A_eq=matrix[len(limits) :],
        b_eq=np.ones(contexts * types),
        bounds=[*[(0, 1)] * len(free), *[(-2, 2)] * held, (1, REACH)],
        options={"presolve": False},  # it calls programs this tight infeasible
    )
    if result.status == 2:
        return None
    if not result.success:
        raise ValueError(f"the coverage program failed ({result.message}); try a larger tolerance")
    policy = np.zeros(caps.shape)
    policy.put(free, result.x[: len(free)].clip(0))
    return result.fun, normalize(policy)


def _cheapest(
    payoff: DensePayoff, required: Array, cost: Array, floor: float
) -> tuple[float, Array | None]:
    """The least coefficient from ``floor`` up, ``REACH`` at a time, since costs can span more than one program can."""
    matrices, dearest = payoff.matrices(), np.max(cost, where=np.isfinite(cost), initial=0)
    while np.isfinite(floor):
        caps = np.minimum(ratio(np.array(floor), cost), 1)
        if found := _program(matrices, required, payoff.shape[2], caps):
            return floor * found[0], found[1]
        floor = floor * REACH if floor * REACH < dearest else inf
    return inf, None


def _least_coefficient(
    prior: Array, reward: Array, density: Array, tolerance: float
) -> tuple[float, Array | None]:
    """Lemma B.1's coefficient, minimised over player 0's optimal policies, and the policy that attains it.

    A policy counts as optimal if, in each context, it guarantees the value to within ``tolerance``, with
    rewards scaled to [-1, 1]. Only the contexts that may be the dearest need a linear program.
    """
    beliefs = normalize(prior.reshape(len(prior), -1)).reshape(prior.shape) * prior.any(
        axis=(1, 2), keepdims=True
    )
    payoff = DensePayoff.from_tables(beliefs, reward)
    policy, rival = minimax(payoff, tolerance).policies
    q = payoff.against(0, rival)
    # An optimal policy plays only best responses to an optimal rival.
    playable = (q.max(axis=2, keepdims=True) - q <= REACH * tolerance) | (policy > tolerance)
    policy = normalize(policy * playable)
    required = payoff.against(1, policy).min(axis=2).sum(axis=1) - tolerance
    cost = np.where(playable, ratio(prior[..., None], density.min(axis=4)).max(axis=2), inf)
    at_most = (np.where(policy > 0, cost, 0) * policy).max(axis=(1, 2))
    least = float(
        ratio(np.array(1.0), ratio(np.array(1.0), cost).sum(axis=2)).max()
    )  # of any playable policy
    order, step = np.argsort(-at_most), max(1, BATCH_CELLS // reward[0].size)
    for start in range(0, len(order), step):
        batch = np.sort(order[start : start + step])
        if len(batch := batch[at_most[batch] > least * (1 + 1e-7)]):
            least, cheapest = _cheapest(payoff.select(batch), required[batch], cost[batch], least)
            if cheapest is None:
                break
            policy[batch] = cheapest
    return least, policy if least < inf else None


@dataclass(frozen=True)
class ReferenceCoverage:
    """The coefficients at one fixed policy, over the rival's deviations."""

    pointwise: float
    """Lemma B.1: the same whether or not the deviator sees the hidden type (Lemma 3.4)."""
    integrated: float
    """Equation 22: the deviator sees only its own observation."""
    integrated_full_information: float
    """Equation 23: the deviator sees the whole state."""


class Coverage:
    """Coefficients are computed when first asked for. Infinity means that the log misses what is needed."""

    def __init__(self, game: Game, density: Array, tolerance: float) -> None:
        self.game = game
        self.density = density
        """The probability of logging each cell, ``[C, X0, X1, A0, A1]``."""
        self.tolerance = tolerance
        low, high = game.reward_range
        self._unit = (high - low) / 2 or 1.0
        self._reward = (game.reward_table(0) - (low + high) / 2) / self._unit

    def _seen_by(self, player: int) -> tuple[Array, Array, Array]:
        """The prior, reward and density with ``player`` on the first axes."""
        if player == 0:
            return self.game.prior, self._reward, self.density
        return self.game.prior.mT, -self._reward.transpose(SWAP), self.density.transpose(SWAP)

    @cached_property
    def _optima(self) -> list[tuple[float, Array | None]]:
        return [_least_coefficient(*self._seen_by(player), self.tolerance) for player in (0, 1)]

    @property
    def prescriptive(self) -> float:
        """C*_Pres, equation 2."""
        return max(coefficient for coefficient, _ in self._optima)

    @cached_property
    def full_information(self) -> float:
        """C*_Full, equation 3. With the state in view, each state is a context with no private types."""
        coefficients = []
        for prior, *tables in map(self._seen_by, (0, 1)):
            reward, density = (table[prior > 0][:, None, None] for table in tables)
            coefficients.append(
                _least_coefficient(
                    prior[prior > 0][:, None, None], reward, density, self.tolerance
                )[0]
            )
        return max(coefficients)

    @property
    def integrated(self) -> float:
        """Proposition B.2's coefficient at the equilibrium that attains ``prescriptive``, for the worse seat."""
        return max(
            inf if p is None else self.at(p, seat).integrated
            for seat, (_, p) in enumerate(self._optima)
        )

    def at(self, policy: Any, player: int = 0) -> ReferenceCoverage:
        """The coefficients at a reference policy of ``player``."""
        table = as_policy(self.game, policy, self.game.spec.seat(player)).table
        prior, _, density = self._seen_by(player)
        ratios = ratio((prior[..., None] * table[:, :, None, :])[..., None], density)
        by_deviation = ratios.sum(axis=3)
        return ReferenceCoverage(
            float(ratios.max()),
            float(by_deviation.sum(axis=1).max(axis=2).sum()),
            float(by_deviation.max(axis=3).sum()),
        )

    def rows_required(self, delta: float = 0.05) -> float:
        """The least number of rows to which Theorems 4.1 and A.1 apply."""
        cells = self.game.spec.cells / number("delta", delta, 0, 1, strict=True)
        return float(8 / self.density[self.density > 0].min() * log(2 * cells))

    def bound(self, rows: int, delta: float = 0.05, iterations: int | None = None) -> float:
        """Theorem 4.1's bound on the exploitability of ``ppa_exact``, in the game's units.

        With ``iterations``, Theorem A.1's on ``ppa_learning``. It is infinite below ``rows_required``.
        """
        if not self.game.spec.deterministic:
            raise ValueError(
                "Theorems 4.1 and A.1 assume deterministic rewards, and this game's are noisy"
            )
        if whole_number("rows", rows) < self.rows_required(delta):
            return inf
        (_, x0, x1, a0, a1), cells = self.game.spec.shape, self.game.spec.cells
        kappa = sqrt(x0 * x1 / 2) + 1
        bound = 2 * (2 + 2 * kappa) * sqrt(self.prescriptive * cells * iota(cells, delta) / rows)
        if iterations is not None:
            bound += 4 * sqrt(log(max(a0, a1)) / whole_number("iterations", iterations))
        return bound * self._unit

    def __repr__(self) -> str:
        return f"Coverage(prescriptive={self.prescriptive:.6g}, full_information={self.full_information:.6g})"


def logged_density(game: Game, behavior: Any) -> Array:
    """The probability of logging each cell of a two-player game."""
    require_table(game.spec.shape, copies=16)
    if isinstance(behavior, np.ndarray) and behavior.shape == game.spec.shape:
        return distribution("the logged density", behavior, axis=None)
    moves = [
        weight * first.table[:, :, None, :, None] * second.table[:, None, :, None, :]
        for weight, (first, second) in as_behavior(game, behavior)
    ]
    return game.prior[..., None, None] * sum(moves)


def coverage(game: Game | str, behavior: Any = None, tolerance: float = 1e-9) -> Coverage:
    """The concentrability of a behaviour in a zero-sum game, minimised over all equilibria.

    ``behavior`` is what ``generate`` takes, or a density over cells. A policy counts as an equilibrium's
    if in every context it guarantees the value to within ``tolerance`` times half the reward range. The
    linear program's own feasibility tolerance, 1e-7 on that scale, comes on top.
    """
    game = as_game(game)
    if not game.zero_sum:
        raise ValueError(
            "coverage is defined for zero-sum games; build the game with objective='relative'"
        )
    return Coverage(
        game, logged_density(game, behavior), number("tolerance", tolerance, 0, 1, strict=True)
    )
