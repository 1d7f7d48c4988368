"""Follows the logit quantal response equilibria of a small game to a Bayes-Nash equilibrium.

At precision λ, each player's logits are λ times its advantages. The solutions form a path from
uniform play at λ = 0 that, in almost every game, ends at an equilibrium (McKelvey and Palfrey,
1995). It can turn back in λ, so it is followed by its length, with a predictor and a corrector
(Turocy, 2005). That succeeds where learning rules cycle, at the price of a dense Jacobian.

A *point* ``[C, N + 1]`` holds, for each context, the logits of all ``N`` actions and then λ.
"""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from ppenvs.payoffs import Payoff
from pplearn.solvers.general import BestProfile
from pplearn.solvers.hedge import softmax
from pplearn.solvers.newton import times
from pplearn.solvers.simplices import one_move_each

CALL_CELLS = 30_000
"""The overhead of a call of ``Payoff.q``, in cells of its table."""
MOST_JACOBIAN_CELLS = 2 * 10**7
"""Cells that one Jacobian may read, which takes about ten milliseconds."""
MOST_STEPS = 1000
"""Random games of the largest size take some hundreds."""
CORRECTIONS = 4
ON_PATH = 1e-3
"""A step stands if that many Newton corrections, with one Jacobian, end with a shorter one."""
LEAST_COSINE = 0.9
"""A step in which the path turns by more than this, 26°, may have jumped to another branch."""
GROWTH = 1.5
SHRINKAGE = 0.4
"""A step that stands lengthens the next. One that fails undoes more than two such gains."""
SHORTEST_STEP = 1e-6
"""If the orientation flips even within this, the path really forks, and is followed straight on."""


def is_affordable(payoffs: Sequence[Payoff]) -> bool:
    """Whether the game with each player's ``payoffs`` is small enough for ``follow_logit_path``."""
    players = len(payoffs)
    shapes = [payoffs[seat].policy_shape(seat) for seat in range(players)]
    calls = (players - 1) * sum(types * actions for _, types, actions in shapes)
    return calls * max(prod(payoffs[0].shape), CALL_CELLS) <= MOST_JACOBIAN_CELLS


@working("following the logit path")
def follow_logit_path(
    payoffs: Sequence[Payoff], tolerance: float, known: Sequence[Array]
) -> tuple[list[Array], float]:
    """Improves on a profile in a game in which each player moves once.

    Args:
        payoffs: Each player's own.
        tolerance: The total regret at which to stop, in the payoffs' units.
        known: Each player's policy ``[C, X, A]``, which is kept wherever the path does no better.

    Returns:
        Each player's policy ``[C, X, A]``, and their total regret, which may miss the tolerance.
    """
    best = BestProfile(payoffs, one_move_each(payoffs[0], len(payoffs)))
    best.offer(known)
    equations = LogitEquations(payoffs)
    for point in _trace(equations):
        best.offer(equations.policies(point))
        if best.gaps.sum() <= tolerance:
            break
    return best.policies, float(best.gaps.sum())


class LogitEquations:
    """``logits - λ × advantages = 0``, for all the players at once.

    The advantages are the Q-values less their mean at each observation, over their spread there
    against arbitrary play. That puts rare types and small stakes on the same scale as the others.

    Args:
        payoffs: Each player's own.

    Attributes:
        origin: The point at λ = 0.
    """

    def __init__(self, payoffs: Sequence[Payoff]) -> None:
        self._payoffs = payoffs
        self._shapes = [payoff.policy_shape(seat) for seat, payoff in enumerate(payoffs)]
        sizes = [types * actions for _, types, actions in self._shapes]
        ends = np.cumsum(sizes)
        self._places = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        contexts, _, _ = self._shapes[0]
        self.origin = np.zeros((contexts, sum(sizes) + 1))

        rng = np.random.default_rng(0)
        arbitrary = self.policies(rng.normal(size=self.origin.shape))
        self._spreads = []
        for seat, payoff in enumerate(payoffs):
            spread = np.ptp(payoff.q(seat, arbitrary), axis=-1, keepdims=True)
            self._spreads.append(np.where(spread > 0, spread, 1.0))

    def policies(self, point: Array) -> list[Array]:
        """Each player's policy ``[C, X, A]`` at a ``point``."""
        places = zip(self._places, self._shapes, strict=True)
        return [softmax(point[:, place].reshape(shape)) for place, shape in places]

    def _advantages(self, seat: int, policies: Sequence[Array]) -> Array:
        q = self._payoffs[seat].q(seat, policies)
        centred = q - q.mean(axis=-1, keepdims=True)
        return (centred / self._spreads[seat]).reshape(len(q), -1)

    def _all_advantages(self, policies: Sequence[Array]) -> Array:
        by_seat = [self._advantages(seat, policies) for seat in range(len(policies))]
        return np.concatenate(by_seat, axis=-1)

    def residual(self, point: Array) -> Array:
        """How far ``[C, N]`` the equations are from holding at a ``point``."""
        logits, precision = point[:, :-1], point[:, -1:]
        return logits - precision * self._all_advantages(self.policies(point))

    def jacobian(self, point: Array) -> Array:
        """The derivatives ``[C, N, N + 1]`` of the residual at a ``point``."""
        policies = self.policies(point)
        advantages = self._all_advantages(policies)
        contexts, size = advantages.shape
        slopes = np.zeros((contexts, size, size))
        # Raising a logit moves its row of the policy towards the pure action, at the rate of the
        # action's probability. Q-values are linear in a rival's policy, so a difference is exact.
        for mover, (_, types, actions) in enumerate(self._shapes):
            columns = enumerate(np.ndindex(types, actions), start=self._places[mover].start)
            for column, (own_type, action) in columns:
                rate = policies[mover][:, own_type, action, None]
                pure = policies[mover].copy()
                pure[:, own_type] = np.arange(actions) == action
                moved = [*policies[:mover], pure, *policies[mover + 1 :]]
                for seat, place in enumerate(self._places):
                    if seat != mover:
                        change = self._advantages(seat, moved) - advantages[:, place]
                        slopes[:, place, column] = rate * change
        by_logit = np.eye(size) - point[:, -1, None, None] * slopes
        return np.concatenate([by_logit, -advantages[:, :, None]], axis=-1)


def _trace(equations: LogitEquations) -> Iterator[Array]:
    """Yields points along the path. Each context has its own step length."""
    point = equations.origin.copy()
    tangent = np.zeros_like(point)
    tangent[:, -1] = 1
    _, tangent, orientation = _linearise(equations, point, tangent)
    lengths = np.ones(len(point))
    for _ in range(MOST_STEPS):
        trial = point + lengths[:, None] * tangent
        inverse, _, _ = _linearise(equations, trial, tangent)
        for _ in range(CORRECTIONS):
            correction = times(inverse, equations.residual(trial))
            trial -= correction

        stands = np.abs(correction).max(axis=-1) < ON_PATH
        _, next_tangent, next_orientation = _linearise(equations, trial, tangent)
        stands &= np.vecdot(tangent, next_tangent) > LEAST_COSINE
        stands &= (next_orientation == orientation) | (lengths < SHORTEST_STEP)
        point[stands] = trial[stands]
        tangent[stands] = next_tangent[stands]
        orientation[stands] = next_orientation[stands]
        lengths *= np.where(stands, GROWTH, SHRINKAGE)
        yield point


def _linearise(
    equations: LogitEquations, point: Array, heading: Array
) -> tuple[Array, Array, Array]:
    """Inverts the Jacobian, with one more row that keeps corrections square to ``heading``.

    Returns the map ``[C, N + 1, N]`` from a residual to its correction, the unit tangent
    ``[C, N + 1]`` on the side of ``heading``, and the sign ``[C]`` of the determinant, which stays
    the same along a branch.
    """
    bordered = np.concatenate([equations.jacobian(point), heading[:, None]], axis=-2)
    orientation, _ = np.linalg.slogdet(bordered)
    bordered[orientation == 0] = np.eye(point.shape[-1])  # singular, so the step will not stand
    inverse = np.linalg.inv(bordered)
    tangent = inverse[:, :, -1]
    tangent = tangent / np.linalg.norm(tangent, axis=-1, keepdims=True)
    return inverse[:, :, :-1], tangent, orientation
