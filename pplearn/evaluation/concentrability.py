"""How well a behaviour covers what offline learning needs: the paper's section 3 and B.1."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from ppenvs.core.checks import Array, distribution, number, whole_number
from ppenvs.core.progress import working
from ppenvs.engine import Game
from ppenvs.games.registry import as_game
from ppenvs.policies import as_policy
from pplearn.evaluation import theorems
from pplearn.evaluation.best_covered import LoggedGame, Optimum, best_covered
from pplearn.evaluation.densities import BehaviorLike, logged_density, ratio
from pplearn.evaluation.scoring import PolicyLike


@dataclass(frozen=True)
class ReferenceCoverage:
    """The coefficients at one fixed policy, over the rival's deviations.

    Attributes:
        pointwise: Lemma B.1's, the same whether or not the deviator sees the hidden type
            (Lemma 3.4).
        integrated: Equation 22's, where the deviator sees only its own observation.
        integrated_full_information: Equation 23's, where the deviator sees the whole state.
    """

    pointwise: float
    integrated: float
    integrated_full_information: float


class Coverage:
    """A behaviour's concentrability coefficients. Infinity means that it misses a needed cell.

    ``coverage`` makes it. Each coefficient is computed when first asked for.

    Attributes:
        game: The zero-sum game.
        density: The probability of logging each cell, ``[C, X0, X1, A0, A1]``.
        tolerance: How far from the value a policy may be and count as optimal, for rewards scaled
            to [-1, 1].
    """

    def __init__(self, game: Game, density: Array, tolerance: float) -> None:
        self.game = game
        self.density = density
        self.tolerance = tolerance
        low, high = game.reward_range
        self._unit = (high - low) / 2 or 1.0
        reward = (game.reward_table(0) - (low + high) / 2) / self._unit
        self._logged = LoggedGame(game.prior, reward, density)

    @cached_property
    @working("measuring coverage")
    def _optima(self) -> list[Optimum]:
        return best_covered(self._logged, self.tolerance)

    @property
    def prescriptive(self) -> float:
        """C*_Pres of equation 2, for players who see only the context and their own types."""
        return max(optimum.coefficient for optimum in self._optima)

    @cached_property
    @working("measuring coverage with types in view")
    def full_information(self) -> float:
        """C*_Full of equation 3, for players who would see both types."""
        optima = best_covered(self._logged.with_types_in_view(), self.tolerance)
        return max(optimum.coefficient for optimum in optima)

    @property
    def integrated(self) -> float:
        """Proposition B.2's coefficient, at the equilibrium that attains ``prescriptive``."""
        if self.prescriptive == inf:
            return inf
        return max(self.at(self._optima[seat].policy, seat).integrated for seat in (0, 1))

    def at(self, policy: PolicyLike, player: int = 0) -> ReferenceCoverage:
        """The coefficients at a reference policy.

        Args:
            policy: In any form that ``evaluate`` takes, or a table ``[C, X0, X1, A]`` for a player
                who sees both types (Lemma 3.4).
            player: Its seat.

        Returns:
            The pointwise and the integrated coefficients.

        Raises:
            ValueError: If the policy does not fit the seat.
        """
        player = self.game.seat(player)
        prior, density = self._logged.seen_by(player)
        by_state_shape = (*self.game.prior.shape, len(self.game.spec.actions[player]))
        if isinstance(policy, np.ndarray) and policy.shape == by_state_shape:
            table = distribution("the policy", policy)
            target = prior[..., None] * np.einsum("cxya->cyxa" if player else "cxya->cxya", table)
        else:
            target = np.einsum("cxy,cxa->cxya", prior, as_policy(self.game, policy, player).table)
        ratios = ratio(target[..., None], density)
        by_state = np.einsum("cxyab->cxyb", ratios)
        by_observation = np.einsum("cxyb->cyb", by_state)
        return ReferenceCoverage(
            pointwise=float(ratios.max()),
            integrated=float(by_observation.max(axis=-1).sum()),
            integrated_full_information=float(by_state.max(axis=-1).sum()),
        )

    def rows_required(self, delta: float = 0.05) -> float:
        """The least number of rows to which Theorems 4.1 and A.1 apply.

        Args:
            delta: The probability with which the bound may fail.

        Returns:
            A number of rows, not rounded.

        Raises:
            ValueError: If ``delta`` is not strictly between 0 and 1.
        """
        delta = number("delta", delta, 0, 1, strict=True)
        rarest = float(self.density[self.density > 0].min())
        return theorems.least_rows(self.game.spec.cells, rarest, delta)

    def bound(self, rows: int, delta: float = 0.05, iterations: int | None = None) -> float:
        """Theorem 4.1's bound on the exploitability of ``ppa_exact``.

        Args:
            rows: The size of the log.
            delta: The probability with which the bound may fail.
            iterations: If given, the bound is Theorem A.1's on ``ppa_learning`` with this many.

        Returns:
            The bound in the game's units, which is infinite below ``rows_required``.

        Raises:
            ValueError: If the game's rewards are noisy, or an argument is out of range.
        """
        spec = self.game.spec
        if not spec.deterministic:
            raise ValueError(
                "Theorems 4.1 and A.1 assume deterministic rewards, and this game's are noisy"
            )
        rows = whole_number("rows", rows)
        if rows < self.rows_required(delta):
            return inf
        error = theorems.statistical_error(spec, self.prescriptive, rows, delta)
        if iterations is not None:
            error += theorems.optimisation_error(spec, whole_number("iterations", iterations))
        return error * self._unit

    def __repr__(self) -> str:
        return (
            f"Coverage(prescriptive={self.prescriptive:.6g}, "
            f"full_information={self.full_information:.6g})"
        )


@working("measuring coverage")
def coverage(game: Game | str, behavior: BehaviorLike = None, tolerance: float = 1e-9) -> Coverage:
    """The concentrability of a behaviour in a zero-sum game, minimised over all equilibria.

    Args:
        game: A zero-sum game, or the name of one.
        behavior: What ``generate`` takes, ``"equilibrium"`` for what ``solve`` finds, a density
            over cells ``[C, X0, X1, A0, A1]``, or a log, for its share of rows in each cell. By
            default it is ``"uniform"``.
        tolerance: A policy counts as an equilibrium's if in every context it guarantees the value
            to within this share of half the reward range. The linear program's own feasibility
            tolerance, 1e-7 on that scale, comes on top.

    Returns:
        The coefficients, each of which is computed when it is first read.

    Raises:
        ValueError: If the game has several moves or is not zero-sum, or if the behaviour does not
            fit it.
    """
    game = as_game(game)
    if game.spec.stages is not None:
        raise ValueError(
            f"coverage gives the coefficients of a theorem for games of one move, and {game.name} "
            "has several; the certificate of a fit says what its log supports"
        )
    if not game.zero_sum:
        raise ValueError(
            "coverage is defined for zero-sum games; build the game with objective='relative'"
        )
    tolerance = number("tolerance", tolerance, 0, 1, strict=True)
    return Coverage(game, logged_density(game, behavior), tolerance)
