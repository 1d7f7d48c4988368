"""Other people's solvers, given a prior ``[C, X0, X1]`` and a reward ``[C, X0, X1, A0, A1]``.

Each returns its time and the game's value. No peer is charged for building its model or for measuring its
gap, except that the NumPy loop makes its matrix from the tables, as ``solve`` does.
"""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from speed_rows import Clock

from ppenvs.core.checks import Array

Timing = tuple[float, float]


def matrix(prior: Array, reward: Array) -> Array:
    """One context's ``[X0·A0, X1·A1]``."""
    types, _, actions, _ = reward.shape
    return (prior[:, :, None, None] * reward).transpose(0, 2, 1, 3).reshape(types * actions, -1)


def bounds(prior: Array, reward: Array, first: Array, second: Array) -> tuple[float, float]:
    """What player 0's policy guarantees and player 1's concedes, straight from the tables."""
    lower = (
        np.einsum("cxy,cxyb->cyb", prior, np.einsum("cxa,cxyab->cxyb", first, reward))
        .min(axis=2)
        .sum()
    )
    upper = (
        np.einsum("cxy,cxya->cxa", prior, np.einsum("cyb,cxyab->cxya", second, reward))
        .max(axis=2)
        .sum()
    )
    return lower, upper


def _programs(prior: Array, reward: Array) -> Iterator[tuple[float, Array, Any, Array, Array]]:
    """Each context's probability, and its whole program: costs, rows, the rows' limits, the variables' floors."""
    _, x0, x1, a0, a1 = reward.shape
    values, sums = (
        sparse.kron(sparse.eye(x1), np.ones((a1, 1))),
        sparse.kron(sparse.eye(x0), np.ones((1, a0))),
    )
    cost, floors = (np.r_[np.zeros(x0 * a0), np.full(x1, end)] for end in (-1, -np.inf))
    limits = np.array([np.r_[np.full(x1 * a1, end), np.ones(x0)] for end in (-np.inf, 0)])
    for belief, table in zip(prior, reward, strict=True):
        rows = sparse.bmat([[-matrix(belief / belief.sum(), table).T, values], [sums, None]], "csc")
        yield belief.sum(), cost, rows, limits, floors


def highs(prior: Array, reward: Array, solver: str) -> Timing:
    """HiGHS through its own interface. Only ``run`` is timed."""
    import highspy

    seconds = value = 0.0
    for weight, cost, rows, limits, floors in _programs(prior, reward):
        model, lp = highspy.Highs(), highspy.HighsLp()
        lp.num_row_, lp.num_col_ = rows.shape
        lp.col_cost_, lp.col_lower_, lp.col_upper_ = cost, floors, np.full(len(cost), np.inf)
        lp.row_lower_, lp.row_upper_ = limits
        lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = (
            rows.indptr,
            rows.indices,
            rows.data,
        )
        model.setOptionValue("output_flag", False)
        model.setOptionValue("solver", solver)
        model.passModel(lp)
        start = Clock.now()
        model.run()
        seconds += Clock.now() - start
        value -= weight * model.getObjectiveValue()
    return seconds, value


def highs_in_scipy(prior: Array, reward: Array) -> Timing:
    """HiGHS as most scripts call it. Only ``linprog`` is timed."""
    seconds = value = 0.0
    for weight, cost, rows, (_, limits), floors in _programs(prior, reward):
        dense, last, ranges = (
            rows.toarray(),
            -reward.shape[1],
            np.c_[floors, np.full(len(cost), np.inf)],
        )
        start = Clock.now()
        result = linprog(cost, dense[:last], limits[:last], dense[last:], limits[last:], ranges)
        seconds += Clock.now() - start
        value -= weight * result.fun
    return seconds, value


def _iterated(
    step: Callable[[], object], measure: Callable[[], Timing], gap: float, limit: float
) -> Timing:
    """Steps until ``measure()``, a gap and a value, is close enough. Past ``limit`` seconds, the time is inf."""
    seconds = 0.0
    while seconds < limit:
        start = Clock.now()
        for _ in range(5):
            step()
        seconds += Clock.now() - start
        reached, value = measure()
        if reached <= gap:
            return seconds, value
    return np.inf, np.nan


def discounted_loop(prior: Array, reward: Array, gap: float) -> Timing:
    """A plain dense float32 loop of discounted regret matching (α = 1.5, β = 0, γ = 2), with alternating updates."""
    _, x0, x1, a0, a1 = reward.shape
    start = Clock.now()
    table = matrix(prior[0], reward[0]).astype(np.float32)
    building = Clock.now() - start
    policies = [np.full(shape, 1 / shape[1], np.float32) for shape in ((x0, a0), (x1, a1))]
    regrets, averages = ([np.zeros_like(policy) for policy in policies] for _ in range(2))
    clock = iter(range(1, 10**9))

    def gains(seat: int, rival: Array) -> Array:
        return (-(rival.ravel() @ table) if seat else table @ rival.ravel()).reshape(
            policies[seat].shape
        )

    def step() -> None:
        t = next(clock)
        for seat, (regret, average) in enumerate(zip(regrets, averages, strict=True)):
            q = gains(seat, policies[1 - seat])
            regret += q - (q * policies[seat]).sum(axis=1, keepdims=True)
            regret *= np.where(regret > 0, np.float32(t**1.5 / (t**1.5 + 1)), np.float32(0.5))
            positive = np.maximum(regret, np.float32(1e-20))
            policies[seat] = positive / positive.sum(axis=1, keepdims=True)
            average += t**2 * policies[seat]

    def measure() -> Timing:
        means = [average / average.sum(axis=1, keepdims=True) for average in averages]
        upper, least = (gains(seat, means[1 - seat]).max(axis=1).sum() for seat in (0, 1))
        return upper + least, (upper - least) / 2

    seconds, value = _iterated(step, measure, gap, np.inf)
    return building + seconds, value


def open_spiel(prior: Array, reward: Array, gap: float, limit: float) -> Timing:
    """OpenSpiel's C++ CFR+ on the game as a tree."""
    import pyspiel

    _, x0, x1, a0, a1 = reward.shape
    deals, moves = (
        list(product(range(x0), range(x1))),
        [" ".join(f'"{a}"' for a in range(n)) for n in (a0, a1)],
    )
    chances = " ".join(f'"{x}-{y}" {prior[0, x, y]:.17f}' for x, y in deals)
    lines = ['EFG 2 R "game" { "0" "1" }', f'c "" 1 "" {{ {chances} }} 0']
    for x, y in deals:
        lines.append(f'p "" 1 {x + 1} "x{x}" {{ {moves[0]} }} 0')
        for row in reward[0, x, y]:
            lines.append(f'p "" 2 {y + 1} "y{y}" {{ {moves[1]} }} 0')
            lines += [
                f't "" {len(lines) + b} "" {{ {r:.17f} {-r:.17f} }}' for b, r in enumerate(row)
            ]
    game = pyspiel.load_efg_game("\n".join(lines))
    solver = pyspiel.CFRPlusSolver(game)

    def measure() -> Timing:
        policy = solver.average_policy()
        return pyspiel.nash_conv(game, policy), pyspiel.expected_returns(
            game.new_initial_state(), policy, -1, True
        )[0]

    return _iterated(solver.evaluate_and_update_policy, measure, gap, limit)


def lite_efg(prior: Array, reward: Array, gap: float, limit: float, method: str) -> Timing:
    """One of LiteEFG's own baselines on the game as a tree."""
    import importlib

    import LiteEFG

    _, x0, x1, a0, a1 = reward.shape
    deals = list(product(range(x0), range(x1)))
    lines = ["# Opt {", "#     openspiel,", "#     players: 2,", "# }"]
    lines.append(
        "node n chance actions " + " ".join(f"n{x}_{y}={prior[0, x, y]:.17g}" for x, y in deals)
    )
    for x, y in deals:
        lines.append(
            f"node n{x}_{y} player 1 actions " + " ".join(f"n{x}_{y}_{a}" for a in range(a0))
        )
        for a, row in enumerate(reward[0, x, y]):
            lines.append(
                f"node n{x}_{y}_{a} player 2 actions "
                + " ".join(f"n{x}_{y}_{a}_{b}" for b in range(a1))
            )
            lines += [
                f"node n{x}_{y}_{a}_{b} leaf payoffs 1={r:.17g} 2={-r:.17g}"
                for b, r in enumerate(row)
            ]
    lines += [
        f"infoset pl1_{x} nodes " + " ".join(f"n{x}_{y}" for y in range(x1)) for x in range(x0)
    ]
    for y in range(x1):
        lines.append(
            f"infoset pl2_{y} nodes "
            + " ".join(f"n{x}_{y}_{a}" for x, a in product(range(x0), range(a0)))
        )
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        (path := Path(folder, "game.openspiel")).write_text("\n".join(lines) + "\n")
        env = LiteEFG.FileEnv(str(path), traverse_type="Enumerate")
        graph = importlib.import_module(f"LiteEFG.baselines.{method}").graph()
    env.set_graph(graph)
    if method == "DCFR":  # it keeps its own average
        strategy, average = graph.current_strategy("average-iterate"), "last-iterate"
    else:
        strategy, average = graph.current_strategy(), "linear-avg-iterate"

    def step() -> None:
        graph.update_graph(env)
        env.update_strategy(strategy)

    return _iterated(
        step,
        lambda: (sum(env.exploitability(strategy, average)), env.utility(strategy, average)[0]),
        gap,
        limit,
    )
