"""Other people's solvers, given a prior ``[C, X0, X1]`` and a reward ``[C, X0, X1, A0, A1]``.

Each returns its time and the game's value. No peer is charged for building its model or for
measuring its gap, except that the NumPy loop makes its matrix from the tables, as ``solve`` does.
"""

import contextlib
import importlib
import io
import tempfile
from collections.abc import Callable, Iterator
from itertools import count, product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from speed_rows import Clock

from ppenvs.core.checks import Array

if TYPE_CHECKING:
    import LiteEFG
    import pyspiel

Timing = tuple[float, float]
"""Seconds, and the value that was found."""

STEPS_PER_CHECK = 5
"""An iterative peer overshoots by at most so many steps, of the hundreds that it takes."""


def matrix(prior: Array, reward: Array) -> Array:
    """One context's ``[X0·A0, X1·A1]``."""
    types, _, actions, _ = reward.shape
    weighted = prior[:, :, None, None] * reward
    return np.einsum("xyab->xayb", weighted).reshape(types * actions, -1)


def bounds(prior: Array, reward: Array, first: Array, second: Array) -> tuple[float, float]:
    """What player 0's policy guarantees and player 1's concedes, straight from the tables."""
    against_first = np.einsum("cxa,cxyab->cxyb", first, reward)
    against_second = np.einsum("cyb,cxyab->cxya", second, reward)
    lower = np.einsum("cxy,cxyb->cyb", prior, against_first).min(axis=-1).sum()
    upper = np.einsum("cxy,cxya->cxa", prior, against_second).max(axis=-1).sum()
    return lower, upper


class Program(NamedTuple):
    """One context's linear program, over player 0's policy and the value of each rival type."""

    probability: float
    cost: Array
    rows: sparse.csc_array
    row_floors: Array
    row_ceilings: Array
    variable_floors: Array


def _programs(prior: Array, reward: Array) -> Iterator[Program]:
    _, x0, x1, a0, a1 = reward.shape
    values = sparse.kron(sparse.eye(x1), np.ones((a1, 1)))
    sums = sparse.kron(sparse.eye(x0), np.ones((1, a0)))
    cost = np.r_[np.zeros(x0 * a0), np.full(x1, -1)]
    variable_floors = np.r_[np.zeros(x0 * a0), np.full(x1, -np.inf)]
    row_floors = np.r_[np.full(x1 * a1, -np.inf), np.ones(x0)]
    row_ceilings = np.r_[np.zeros(x1 * a1), np.ones(x0)]
    for weights, table in zip(prior, reward, strict=True):
        earnings = matrix(weights / weights.sum(), table).T
        rows = sparse.bmat([[-earnings, values], [sums, None]], "csc")
        yield Program(weights.sum(), cost, rows, row_floors, row_ceilings, variable_floors)


def run_highs(program: Program, solver: str) -> Timing:
    """HiGHS through its own interface. Only ``run`` is timed."""
    import highspy

    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = program.rows.shape
    lp.col_cost_ = program.cost
    lp.col_lower_ = program.variable_floors
    lp.col_upper_ = np.full(len(program.cost), np.inf)
    lp.row_lower_ = program.row_floors
    lp.row_upper_ = program.row_ceilings
    lp.a_matrix_.start_ = program.rows.indptr
    lp.a_matrix_.index_ = program.rows.indices
    lp.a_matrix_.value_ = program.rows.data
    model = highspy.Highs()
    model.setOptionValue("output_flag", False)
    model.setOptionValue("solver", solver)
    model.passModel(lp)
    start = Clock.now()
    model.run()
    return Clock.now() - start, -program.probability * model.getObjectiveValue()


def highs(prior: Array, reward: Array, solver: str) -> Timing:
    """``run_highs`` on every context."""
    seconds, value = np.sum([run_highs(each, solver) for each in _programs(prior, reward)], axis=0)
    return seconds, value


def highs_in_scipy(prior: Array, reward: Array) -> Timing:
    """HiGHS as most scripts call it. Only ``linprog`` is timed."""
    _, _, x1, _, a1 = reward.shape
    seconds = value = 0.0
    for program in _programs(prior, reward):
        a_ub, a_eq = np.split(program.rows.toarray(), [x1 * a1])
        b_ub, b_eq = np.split(program.row_ceilings, [x1 * a1])
        ranges = np.c_[program.variable_floors, np.full(len(program.cost), np.inf)]
        start = Clock.now()
        result = linprog(program.cost, a_ub, b_ub, a_eq, b_eq, ranges)
        seconds += Clock.now() - start
        value -= program.probability * result.fun
    return seconds, value


def _iterated(
    step: Callable[[], object], measure: Callable[[], tuple[float, float]], gap: float, limit: float
) -> Timing:
    """Steps until ``measure()``, a gap and a value, is close enough, or for ``limit`` seconds."""
    seconds = 0.0
    while seconds < limit:
        start = Clock.now()
        for _ in range(STEPS_PER_CHECK):
            step()
        seconds += Clock.now() - start
        reached, value = measure()
        if reached <= gap:
            return seconds, value
    return np.inf, np.nan


def discounted_loop(prior: Array, reward: Array, gap: float) -> Timing:
    """A plain float32 loop of alternating discounted regret matching (α = 1.5, β = 0, γ = 2)."""
    _, x0, x1, a0, a1 = reward.shape
    start = Clock.now()
    table = matrix(prior[0], reward[0]).astype(np.float32)
    building = Clock.now() - start
    policies = [np.full((x0, a0), 1 / a0, np.float32), np.full((x1, a1), 1 / a1, np.float32)]
    regrets = [np.zeros_like(policy) for policy in policies]
    averages = [np.zeros_like(policy) for policy in policies]
    iterations = count(1)

    def gains(seat: int, rival: Array) -> Array:
        flat = -(rival.ravel() @ table) if seat else table @ rival.ravel()
        return flat.reshape(policies[seat].shape)

    def step() -> None:
        t = next(iterations)
        discount = np.float32(t**1.5 / (t**1.5 + 1))
        for seat, (regret, average) in enumerate(zip(regrets, averages, strict=True)):
            q = gains(seat, policies[1 - seat])
            regret += q - (q * policies[seat]).sum(axis=1, keepdims=True)
            regret *= np.where(regret > 0, discount, np.float32(0.5))
            positive = np.maximum(regret, np.float32(1e-20))
            policies[seat] = positive / positive.sum(axis=1, keepdims=True)
            average += t**2 * policies[seat]

    def measure() -> tuple[float, float]:
        first, second = (average / average.sum(axis=1, keepdims=True) for average in averages)
        upper = gains(0, second).max(axis=1).sum()
        lower = -gains(1, first).max(axis=1).sum()
        return upper - lower, (upper + lower) / 2

    seconds, value = _iterated(step, measure, gap, np.inf)
    return building + seconds, value


def _efg_text(prior: Array, reward: Array) -> str:
    """One context as a tree in Gambit's format."""
    x0, x1, a0, a1 = reward.shape
    deals = list(product(range(x0), range(x1)))
    first_moves = " ".join(f'"{a}"' for a in range(a0))
    second_moves = " ".join(f'"{b}"' for b in range(a1))
    chances = " ".join(f'"{x}-{y}" {prior[x, y]:.17f}' for x, y in deals)
    lines = ['EFG 2 R "game" { "0" "1" }', f'c "" 1 "" {{ {chances} }} 0']
    for x, y in deals:
        lines.append(f'p "" 1 {x + 1} "x{x}" {{ {first_moves} }} 0')
        for row in reward[x, y]:
            lines.append(f'p "" 2 {y + 1} "y{y}" {{ {second_moves} }} 0')
            for paid in row:
                lines.append(f't "" {len(lines)} "" {{ {paid:.17f} {-paid:.17f} }}')
    return "\n".join(lines)


def open_spiel(prior: Array, reward: Array, gap: float, limit: float) -> Timing:
    """OpenSpiel's C++ CFR+ on the game as a tree. Past ``limit`` seconds, its time is infinite."""
    import pyspiel

    return run_open_spiel(pyspiel.load_efg_game(_efg_text(prior[0], reward[0])), gap, limit)


def run_open_spiel(game: "pyspiel.Game", gap: float, limit: float) -> Timing:
    """The same on one of OpenSpiel's own games."""
    import pyspiel

    solver = pyspiel.CFRPlusSolver(game)

    def measure() -> tuple[float, float]:
        policy = solver.average_policy()
        returns = pyspiel.expected_returns(game.new_initial_state(), policy, -1, True)
        return pyspiel.nash_conv(game, policy), returns[0]

    return _iterated(solver.evaluate_and_update_policy, measure, gap, limit)


def _lite_efg_text(prior: Array, reward: Array) -> str:
    """One context as a tree in LiteEFG's format."""
    x0, x1, a0, a1 = reward.shape
    deals = list(product(range(x0), range(x1)))
    chances = " ".join(f"n{x}_{y}={prior[x, y]:.17g}" for x, y in deals)
    lines = ["# Opt {", "#     openspiel,", "#     players: 2,", "# }"]
    lines.append(f"node n chance actions {chances}")
    for x, y in deals:
        children = " ".join(f"n{x}_{y}_{a}" for a in range(a0))
        lines.append(f"node n{x}_{y} player 1 actions {children}")
        for a, row in enumerate(reward[x, y]):
            children = " ".join(f"n{x}_{y}_{a}_{b}" for b in range(a1))
            lines.append(f"node n{x}_{y}_{a} player 2 actions {children}")
            for b, paid in enumerate(row):
                lines.append(f"node n{x}_{y}_{a}_{b} leaf payoffs 1={paid:.17g} 2={-paid:.17g}")
    for x in range(x0):
        nodes = " ".join(f"n{x}_{y}" for y in range(x1))
        lines.append(f"infoset pl1_{x} nodes {nodes}")
    for y in range(x1):
        nodes = " ".join(f"n{x}_{y}_{a}" for x, a in product(range(x0), range(a0)))
        lines.append(f"infoset pl2_{y} nodes {nodes}")
    return "\n".join(lines) + "\n"


def lite_efg(prior: Array, reward: Array, gap: float, limit: float, method: str) -> Timing:
    """One of LiteEFG's own baselines on the game as a tree, with a ``limit`` as for OpenSpiel."""
    import LiteEFG

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        path = Path(folder, "game.openspiel")
        path.write_text(_lite_efg_text(prior[0], reward[0]))
        env = LiteEFG.FileEnv(str(path), traverse_type="Enumerate")
    return run_lite_efg(env, method, gap, limit)


def run_lite_efg(env: "LiteEFG.FileEnv", method: str, gap: float, limit: float) -> Timing:
    """The same on a tree that LiteEFG has loaded."""
    with contextlib.redirect_stdout(io.StringIO()):
        graph = importlib.import_module(f"LiteEFG.baselines.{method}").graph()
    env.set_graph(graph)
    if method == "DCFR":  # it keeps its own average
        strategy, average = graph.current_strategy("average-iterate"), "last-iterate"
    else:
        strategy, average = graph.current_strategy(), "linear-avg-iterate"

    def step() -> None:
        graph.update_graph(env)
        env.update_strategy(strategy)

    def measure() -> tuple[float, float]:
        return sum(env.exploitability(strategy, average)), env.utility(strategy, average)[0]

    return _iterated(step, measure, gap, limit)
