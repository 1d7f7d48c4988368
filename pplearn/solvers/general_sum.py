"""Chooses how to solve a known general-sum game."""

from collections.abc import Sequence

from ppenvs.core.checks import Array
from ppenvs.engine import Game
from ppenvs.engine.groups import seat_groups, undominated_actions
from ppenvs.engine.stages import StagedGame
from pplearn.solvers.general import TURNS, BestProfile, equilibrium, follow_logit_path, total_regret
from pplearn.solvers.groups import Groups
from pplearn.solvers.logit_path import QUICK_STEPS, affordable_steps
from pplearn.solvers.tree_equilibrium import tree_equilibrium


def general_sum_equilibrium(game: Game, tolerance: float) -> tuple[list[Array], float]:
    """Runs learning rules, and then the logit path. If that is quick, their later turns wait.

    Args:
        game: A game on grids, of one move or of several.
        tolerance: The total regret to aim at.

    Returns:
        Each player's policy ``[C, X, A]``, and their total regret, which may miss the tolerance.
    """
    payoffs = [game.payoff(seat) for seat in range(game.players)]
    if isinstance(game, StagedGame):
        return tree_equilibrium(payoffs, game.tree.decisions, tolerance)
    decisions = [game.decisions(seat) for seat in range(game.players)]
    allowed, leaders = undominated_actions(game), seat_groups(game)
    groups = Groups(leaders)

    def learn(turns: Sequence[int]) -> tuple[list[Array], float]:
        tables, gap = equilibrium(payoffs, tolerance, False, allowed, decisions, leaders, turns)
        if allowed:  # the gap takes no declaration on trust
            gap = float(total_regret(payoffs, decisions, tables).sum())
        return tables, gap

    steps = affordable_steps(payoffs, groups)
    path_is_quick = steps >= QUICK_STEPS
    tables, gap = learn(TURNS[:1] if path_is_quick else TURNS)
    if gap > tolerance and steps:
        best = BestProfile(payoffs, [decisions[seat] for seat in groups.leaders], groups)
        best.offer([tables[seat] for seat in groups.leaders])
        follow_logit_path(best, tolerance, steps)
        tables, gap = groups.seated(best.policies), float(best.gaps.sum())
    if gap > tolerance and path_is_quick:
        return min((tables, gap), learn(TURNS), key=lambda found: found[1])
    return tables, gap
