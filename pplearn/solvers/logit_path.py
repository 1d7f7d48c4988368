"""Follows the logit quantal response equilibria of a game to a Bayes-Nash equilibrium.

At precision λ, each player's logits are λ times its advantages. The solutions form a path from
uniform play at λ = 0 that, in almost every game, ends at an equilibrium (McKelvey and Palfrey,
1995). It can turn back in λ, so it is followed by its length, with a predictor and a corrector
(Turocy, 2005). That succeeds where learning rules cycle, at the price of a dense Jacobian.

A *point* ``[C, N + 1]`` holds, for each context, the logits of all ``N`` actions and then λ.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array, fits_in_memory
from ppenvs.core.decisions import Decisions
from ppenvs.payoffs import Payoff, TwoPlayerPayoff
from ppenvs.payoffs.dense import TensorPayoff
from pplearn.solvers.groups import Groups
from pplearn.solvers.hedge import softmax

MOST_CALLS = 300_000
"""Of ``Payoff.q``, or the like, on a whole path: about four times what the learning rules make."""
MOST_OPERATIONS = 2e12
"""In all of a path's factorisations, which then take about a minute."""
MOST_STEPS = 5000
"""Auctions take under a hundred, and random tables some hundreds or thousands."""
LEAST_STEPS = 50
"""A path is not begun unless those limits allow so many steps."""
QUICK_STEPS = 3000
"""If they allow so many, a hundred steps cost less than the learning rules' later turns."""
SMALL_SIZE = 64
FEW_CONTEXTS = 64
"""With no more actions N and contexts C, a step costs about as much as one check of a rule."""
BYTES_PER_ENTRY = 32.0
"""Four float64 arrays of the Jacobian's size are alive at the peak."""
NEGLIGIBLE = 1e-8
"""An action that is rarer moves nobody's Q-values, and is left out of the Jacobian."""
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


def affordable_steps(payoffs: Sequence[Payoff], groups: Groups) -> int:
    """The steps that the limits allow in a game with each player's ``payoffs``, or else 0."""
    contexts, size = _dimensions(payoffs, groups)
    steps = min(MOST_STEPS, MOST_OPERATIONS / (contexts * size**3))
    if not all(isinstance(payoff, TwoPlayerPayoff | TensorPayoff) for payoff in payoffs):
        steps = min(steps, MOST_CALLS / (len(groups.leaders) * size))
    has_room = fits_in_memory(BYTES_PER_ENTRY * contexts * size**2)
    return int(steps) if steps >= LEAST_STEPS and has_room else 0


def is_small(payoffs: Sequence[Payoff], groups: Groups) -> bool:
    """Whether, in a game with each player's ``payoffs``, a path is as quick as a learning rule."""
    contexts, size = _dimensions(payoffs, groups)
    return size <= SMALL_SIZE and contexts <= FEW_CONTEXTS


def _dimensions(payoffs: Sequence[Payoff], groups: Groups) -> tuple[int, int]:
    """C and N."""
    contexts, _, _ = payoffs[0].policy_shape(0)
    entries = sum(prod(payoffs[seat].policy_shape(seat)) for seat in groups.leaders)
    return contexts, entries // contexts


class LogitEquations:
    """``logits - λ × advantages = 0``, for all the players at once.

    The advantages are the Q-values less their mean at each observation, over their spread there
    against arbitrary play. That puts rare types and small stakes on the same scale as the others.

    Args:
        payoffs: Each player's own.
        groups: The seats that share a policy, and so their logits.
        decisions: Each group's strategy set, of one move. An illegal action has no advantage.

    Attributes:
        origin: The point at λ = 0.
    """

    def __init__(
        self, payoffs: Sequence[Payoff], groups: Groups, decisions: Sequence[Decisions]
    ) -> None:
        self._payoffs = payoffs
        self._groups = groups
        self._shapes = [own.shape for own in decisions]
        self._uniform = [own.uniform() for own in decisions]
        sizes = [types * actions for _, types, actions in self._shapes]
        ends = np.cumsum(sizes)
        self._places = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        contexts, _, _ = self._shapes[0]
        self.origin = np.zeros((contexts, sum(sizes) + 1))

        rng = np.random.default_rng(0)
        arbitrary = groups.seated(self.policies(rng.normal(size=self.origin.shape)))
        self._weights = []
        for seat, uniform in zip(groups.leaders, self._uniform, strict=True):
            q, legal = payoffs[seat].q(seat, arbitrary), uniform > 0
            highest = q.max(axis=-1, keepdims=True, where=legal, initial=-np.inf)
            spread = highest - q.min(axis=-1, keepdims=True, where=legal, initial=np.inf)
            self._weights.append(legal / np.where(spread > 0, spread, 1.0))

    def policies(self, point: Array) -> list[Array]:
        """Each group's policy ``[C, X, A]`` at a ``point``."""
        policies = []
        for place, uniform in zip(self._places, self._uniform, strict=True):
            logits = point[:, place].reshape(uniform.shape)
            policies.append(softmax(np.where(uniform > 0, logits, -np.inf)))
        return policies

    def _scaled(self, group: int, q: Array) -> Array:
        """The advantages ``[C, X·A, n]`` for each of n sets of Q-values ``[C, X, A, n]``."""
        centred = q - self._uniform[group][..., None, :] @ q
        return (centred * self._weights[group][..., None]).reshape(len(q), -1, q.shape[-1])

    def advantages(self, point: Array) -> Array:
        """Those ``[C, N]`` of all the actions at a ``point``."""
        profile = self._groups.seated(self.policies(point))
        parts = []
        for group, seat in enumerate(self._groups.leaders):
            parts.append(self._scaled(group, self._payoffs[seat].q(seat, profile)[..., None]))
        return np.concatenate(parts, axis=1)[..., 0]

    def residual(self, point: Array) -> Array:
        """How far ``[C, N]`` the equations are from holding at a ``point``."""
        logits, precision = point[:, :-1], point[:, -1:]
        return logits - precision * self.advantages(point)

    def jacobian(self, point: Array, contexts: Array) -> Array:
        """The derivatives ``[c, N, N + 1]`` of the residual at a ``point``, in some ``contexts``.

        Raising a logit moves its row of the policy towards the pure action, at the rate of the
        action's probability.
        """
        policies = self.policies(point)
        profile = self._groups.seated(policies)
        size = point.shape[-1] - 1
        jacobian = np.tile(np.eye(size, size + 1), (len(contexts), 1, 1))
        jacobian[..., -1] = -self.advantages(point)[contexts]
        for moving, policy in enumerate(policies):
            probabilities = policy[contexts].reshape(len(contexts), -1)
            choices = np.flatnonzero(probabilities.max(axis=0) > NEGLIGIBLE)
            rates = point[contexts, -1, None, None] * probabilities[:, None, choices]
            columns = self._places[moving].start + choices
            for group, seat in enumerate(self._groups.leaders):
                rivals = [other for other in self._groups.members(moving) if other != seat]
                if rivals:
                    shifts = self._payoffs[seat].shifts(seat, rivals[0], profile, choices)
                    slopes = len(rivals) * rates * self._scaled(group, shifts)[contexts]
                    jacobian[:, self._places[group], columns] -= slopes
        return jacobian


class Path:
    """Where each context stands on its path. Each has its own step length.

    Args:
        equations: What holds along it.

    Attributes:
        point: The latest that was reached.
    """

    def __init__(self, equations: LogitEquations) -> None:
        self._equations = equations
        self.point = equations.origin.copy()
        self._lengths = np.ones(len(self.point))
        self._orientations = np.ones(len(self.point))
        tangents = np.column_stack([equations.advantages(self.point), np.ones(len(self.point))])
        self._tangents = _unit(tangents)

    def step(self, contexts: Array) -> None:
        """Tries a step in these ``contexts``, and takes it where it stands."""
        lengths, headings = self._lengths[contexts], self._tangents[contexts]
        trial = self.point.copy()
        trial[contexts] += lengths[:, None] * headings
        system = Linearisation(self._equations.jacobian(trial, contexts), headings)
        with np.errstate(all="ignore"):  # a step through a singular system will not stand
            for _ in range(CORRECTIONS):
                correction = system.solve(self._equations.residual(trial)[contexts], along=0)
                trial[contexts] -= correction
            tangents = _unit(system.solve(np.zeros_like(headings[:, :-1]), along=1))

        stands = np.abs(correction).max(axis=-1) < ON_PATH
        stands &= np.vecdot(headings, tangents) > LEAST_COSINE
        stands &= (system.orientations == self._orientations[contexts]) | (lengths < SHORTEST_STEP)
        moved = contexts[stands]
        self.point[moved] = trial[moved]
        self._tangents[moved] = tangents[stands]
        self._orientations[moved] = system.orientations[stands]
        self._lengths[contexts] *= np.where(stands, GROWTH, SHRINKAGE)


class Linearisation:
    """Each context's Jacobian, with one more row for the way along the path, in factors.

    Args:
        jacobians: ``[c, N, N + 1]``.
        headings: ``[c, N + 1]``: the last tangents.

    Attributes:
        orientations: The sign ``[c]`` of each determinant, which stays the same along a branch.
    """

    def __init__(self, jacobians: Array, headings: Array) -> None:
        from scipy.linalg.lapack import dgetrf, dgetrs  # slow to import

        self._substitute = dgetrs
        bordered = np.concatenate([jacobians, headings[:, None]], axis=-2)
        # The transposes are in Fortran's order, which LAPACK factors in place.
        self._factors = [dgetrf(matrix, overwrite_a=True)[:2] for matrix in bordered.mT]
        signs = []
        for factors, pivots in self._factors:
            swaps = np.count_nonzero(pivots != np.arange(len(pivots)))
            signs.append((-1) ** swaps * np.sign(factors.diagonal()).prod())
        self.orientations = np.array(signs)

    def solve(self, residuals: Array, along: float) -> Array:
        """The moves ``[c, N + 1]`` that add ``residuals`` and go so far ``along`` the headings."""
        sides = np.column_stack([residuals, np.full(len(residuals), along)])
        pairs = zip(self._factors, sides, strict=True)
        return np.array([self._substitute(*factors, side, trans=1)[0] for factors, side in pairs])


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
