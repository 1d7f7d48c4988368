"""Chooses how to solve a zero-sum tree.

Counterfactual regret minimisation starts. Once it is cheaper to finish that way, the interior-point
method solves the game on the actions still in contention, and better responses are added until
none gains (a double oracle). Every choice rests on counted operations, so a game gets the same
method in every run.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from ppenvs.core.sequences import TreeDecisions
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.solvers import tree_interior
from pplearn.solvers.cfr import CounterfactualRegret
from pplearn.solvers.equivalence import ROUNDING
from pplearn.solvers.flattening import Flattening, flat_matrix
from pplearn.solvers.regret import progress_note
from pplearn.solvers.sequence_form import Narrowing, Pair, SequenceForm

FIRST_ROUND = 20
SHORTEST_ROUND = 5
"""Iterations. A later round adds half as many again as have been run, or what seems to be left."""
MOST_ITERATIONS = 10_000
"""Poker, the slowest of the games tried, is within 1e-5 of its stakes by then."""
CONVERGENCE_POWER = 1.5
"""The gap falls about as this power of the iterations: 1 in poker, and 2 in auctions."""
WAIT_FACTOR = 2
"""Waiting narrows the support, so wait until finishing costs at most this many times the wait."""
LEAST_BUDGET = 3e-3
"""Seconds. A program that costs no more is mostly overhead, which waiting cannot reduce."""
NARROWING_ITERATIONS = 10
"""Narrowing a game costs about as much as this many iterations."""
MARGIN = 3.0
"""An action is in contention if it loses less than this many times its state's share of the gap."""
LIKELY = 1e-4
"""So is one that the average policy plays this often. At 1e-2, poker needs a second program."""
OVERRUN = 1.5
"""A program may cost this many times the one before it, whatever the budget."""
LIKELY_PROGRAMS = 1.5
"""A support often needs an addition, so the whole game is solved if it costs at most so many."""
MOST_ROUNDS = 12
"""Of adding responses. A guess that needs more is better improved by more iterations."""
PROGRAM_SHARE = 0.9
"""The program's share of the target. The rest is for what the actions left out may gain."""


def solve_tree(
    payoff: TwoPlayerPayoff, decisions: Sequence[TreeDecisions], tolerance: float
) -> list[Array]:
    """Finds a saddle point, in which player 0 maximises.

    Args:
        payoff: Player 0's.
        decisions: Each player's strategy set.
        tolerance: The gap to aim at, in the payoff's units.

    Returns:
        Each player's policy ``[1, X, A]``, the best pair found.
    """
    seats = [Flattening(own) for own in decisions]
    game = SequenceForm([seat.tree for seat in seats], flat_matrix(payoff, seats))
    policies = _solve(game, tolerance)
    return [seat.table(policy) for seat, policy in zip(seats, policies, strict=True)]


def _solve(game: SequenceForm, tolerance: float) -> Pair:
    """Each player's policy ``[N]``."""
    scale = max(stakes[0] for stakes in game.stakes(game.centres))
    if not scale:
        return [tree.uniform() for tree in game.trees]
    target = max(tolerance, ROUNDING * scale)
    run = CounterfactualRegret(game, scale)
    oracle = DoubleOracle(game, target)
    steps = FIRST_ROUND
    while run.iterations < MOST_ITERATIONS:
        with working(progress_note(run.iterations, run.gap)):
            run.run(steps)
        if run.gap <= target:
            return run.policies
        growth = (run.gap / target) ** (1 / CONVERGENCE_POWER)
        remaining = run.iterations * (growth - 1)
        worth = min(remaining, WAIT_FACTOR * run.iterations)
        if worth > NARROWING_ITERATIONS:
            budget = max(worth * run.iteration_seconds, LEAST_BUDGET)
            oracle.improve(run.policies, run.gap, budget)
        if oracle.is_done:
            break
        steps = int(min(run.iterations / 2, remaining + SHORTEST_ROUND))
    return oracle.policies if oracle.gap < run.gap else run.policies


class DoubleOracle:
    """Solves a game on the actions in contention, and adds better responses until none gains.

    Args:
        game: What to solve.
        target: The gap to reach.

    Attributes:
        policies: The best pair of policies ``[N]`` so far.
        gap: Theirs, in the whole game.
        is_done: Whether the gap is within the target, or rounding keeps it from there.
    """

    def __init__(self, game: SequenceForm, target: float) -> None:
        self.policies: Pair = []
        self.gap = np.inf
        self.is_done = False
        self._game = game
        self._target = target
        self._whole_seconds = tree_interior.seconds(game)
        self._spent = 0.0

    def improve(self, guess: Pair, gap: float, budget: float) -> None:
        """Starts from a guess, if the programs are cheap enough.

        Args:
            guess: Each player's policy ``[N]``, all positive.
            gap: That of the guess.
            budget: The seconds that one program may take, less those spent on earlier guesses.
        """
        game = self._game
        budget -= self._spent
        if self._whole_seconds <= budget:
            self._solve_whole(guess)
            return
        support = _contenders(game, game.plans(guess), gap)
        for mask, policy in zip(support, guess, strict=True):
            mask |= policy > LIKELY
        for _ in range(MOST_ROUNDS):
            sides, narrow = _narrow(game, support, guess)
            seconds = tree_interior.seconds(narrow)
            if seconds > budget:
                return
            if self._whole_seconds <= LIKELY_PROGRAMS * seconds:
                self._solve_whole(guess)
                return
            self._spent += seconds
            budget = max(budget, OVERRUN * seconds)
            start = narrow.policies([guess[seat][sides[seat].kept] for seat in (0, 1)])
            solved = tree_interior.interior_point(narrow, start, PROGRAM_SHARE * self._target)
            policies = [sides[seat].widen(solved[seat]) for seat in (0, 1)]
            gap = self._offer(policies)
            if self.is_done:
                return
            responses = _contenders(game, game.plans(policies), gap)
            if not any((responses[seat] & ~support[seat]).any() for seat in (0, 1)):
                return
            support = [support[seat] | responses[seat] for seat in (0, 1)]

    def _solve_whole(self, guess: Pair) -> None:
        self._offer(tree_interior.interior_point(self._game, guess, self._target))
        self.is_done = True

    def _offer(self, policies: Pair) -> float:
        """Keeps the ``policies`` if they are the best so far, and returns their gap."""
        gap = self._game.gap(self._game.plans(policies))
        if gap < self.gap:
            self.policies, self.gap = policies, gap
        self.is_done = self.gap <= self._target
        return gap


def _narrow(game: SequenceForm, support: Pair, guess: Pair) -> tuple[list[Narrowing], SequenceForm]:
    """Each player's tree within its ``support``, and the game between the two.

    Where the rival's support puts nothing at stake, a player keeps to the ``guess``, since that is
    what deters the rival from going there.
    """
    stakes = game.stakes(game.plans([1.0 * mask for mask in support]))
    sides = []
    for seat, tree in enumerate(game.trees):
        sides.append(Narrowing(tree, support[seat], stakes[seat] > 0, guess[seat]))
    first, second = (side.matrix() for side in sides)
    matrix = first.T.tocsr() @ game.matrix @ second
    return sides, SequenceForm([side.tree for side in sides], matrix)


def _contenders(game: SequenceForm, plans: Pair, gap: float) -> list[Array]:
    """Each player's mask ``[N]`` of the actions that are nearly best against the ``plans``."""
    losses, stakes = game.losses(plans), game.stakes(plans)
    masks = []
    for seat, tree in enumerate(game.trees):
        whole_stake = stakes[seat][0]
        masks.append(losses[seat] * whole_stake <= MARGIN * gap * tree.spread(stakes[seat]))
    return masks
