"""The rows of speed.py for games of several moves.

``solve`` gets only a game's name and arguments, so its time includes building the tree and the
payoff, the final gap, and the policies. No peer is charged for its model or for measuring its gap.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import speed_peers
from scipy import sparse
from speed_peers import Program, Timing
from speed_rows import Row, duration, require, timed, versus

import ppenvs
import pplearn
from ppenvs.core.sequences import TreeDecisions
from ppenvs.engine.stages import StagedGame

ROUGH = 1e-3
EXACT = 1e-8
HIGHS_TOLERANCE = 1e-6
LEDUC_VALUE = -0.085606424078
PEER_SECONDS = 30
"""An iterative peer is stopped after this long, by when another has finished."""
SHORT_SECONDS = 2
"""A time below this is noisy, so the best of three is taken."""
SMALL_TARGET = round(1 / 1.2, 2)
"""No slower than 1.2 times HiGHS."""
MOST_GIGABYTES = 1.5

AUCTION = {"types": 10, "actions": 8, "budget": None, "announce": "price", "objective": "relative"}
SMALL = {
    "Leduc": ("leduc", {}),
    "`sequential_auction`, 6×6": ("sequential_auction", AUCTION | {"types": 6, "actions": 6}),
    "`best_and_final`, 8×8": (
        "best_and_final",
        {"types": 8, "actions": 8, "objective": "relative"},
    ),
    "Kuhn": ("kuhn", {}),
}
LARGE = AUCTION | {"types": 17, "actions": 11, "strength": (1, 2)}
LARGE_SCRIPT = f"""
import resource, time, ppenvs, pplearn
start = time.process_time()
game = ppenvs.make_game("sequential_auction", **{LARGE!r})
solution = pplearn.solve(game)
assert pplearn.nash_conv(game, solution.policies) <= solution.tolerance
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
print(game.tree.leaves, time.process_time() - start, peak)
"""


def _constraints(decisions: TreeDecisions) -> sparse.csr_array:
    """Over the legal sequences: the root has weight 1, and each state has that of its parent."""
    _, states, actions = decisions.shape
    sums = sparse.kron(sparse.eye(states), np.ones((1, actions)))
    cells = np.arange(1, states), decisions.parents[1:]
    parents = sparse.csr_array((np.ones(states - 1), cells), shape=sums.shape)
    return sparse.csr_array(sums - parents)[:, decisions.legal.ravel()]


def _program(game: StagedGame) -> Program:
    """The sequence-form program, over player 0's plan and the values of the rival's states."""
    rows, columns = (own.legal.ravel() for own in game.tree.decisions)
    matrix = game.payoff(0).matrix[rows][:, columns]
    own, rival = map(_constraints, game.tree.decisions)
    sequences, answers = matrix.shape
    values = rival.shape[0]
    root = np.eye(1, own.shape[0])[0]
    return Program(
        probability=1.0,
        cost=-np.eye(1, sequences + values, sequences)[0],
        rows=sparse.bmat([[-matrix.T, rival.T], [own, None]], "csc"),
        row_floors=np.r_[np.full(answers, -np.inf), root],
        row_ceilings=np.r_[np.zeros(answers), root],
        variable_floors=np.r_[np.zeros(sequences), np.full(values, -np.inf)],
    )


def _ours(name: str, arguments: dict, tolerance: float | None) -> tuple[float, pplearn.Solution]:
    return timed(lambda: pplearn.solve(ppenvs.make_game(name, **arguments), tolerance))


def _exact(name: str, arguments: dict) -> tuple[int, float, dict[str, float]]:
    """The game's leaves, our time, and that of each of HiGHS's methods."""
    ours, solution = _ours(name, arguments, None)
    require(solution.gap <= EXACT, f"{name}: our gap is {solution.gap:.3g}")
    game = ppenvs.make_game(name, **arguments)
    program = _program(game)
    times = {}
    for label, solver in (("HiGHS simplex", "simplex"), ("HiGHS interior point", "ipm")):
        times[label], value = min(speed_peers.run_highs(program, solver) for _ in range(3))
        require(abs(value - solution.value) <= HIGHS_TOLERANCE, f"{name}: {label} found {value}")
    return game.tree.leaves, ours, times


def tree_programs(seed: int) -> Iterator[Row]:
    """Exact solves against HiGHS, whose default is the simplex method."""
    for label, (name, arguments) in SMALL.items():
        leaves, ours, times = _exact(name, arguments)
        yield versus(f"Exact, {label}, {leaves:,} leaves", ours, times, SMALL_TARGET)
    leaves, ours, times = _exact("sequential_auction", AUCTION)
    for label, seconds in times.items():
        work = f"Exact, `sequential_auction`, 10×8, {leaves:,} leaves"
        yield versus(work, ours, {label: seconds}, 30)


def _lite_efg_on_leduc(method: str) -> Timing:
    import LiteEFG
    import pyspiel

    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, HOME=home),  # where it keeps its copy of the tree
        contextlib.redirect_stdout(io.StringIO()),
    ):
        env = LiteEFG.OpenSpielEnv(pyspiel.load_game("leduc_poker"), traverse_type="Enumerate")
    return speed_peers.run_lite_efg(env, method, ROUGH, PEER_SECONDS)


def poker(seed: int) -> Iterator[Row]:
    """Leduc poker against libraries that solve and score trees."""
    import pyspiel

    ours, solution = _ours("leduc", {}, ROUGH)
    judge = pyspiel.load_game("leduc_poker")
    require(pplearn.nash_conv("leduc", solution.policies) <= ROUGH, "Leduc: our gap")
    libraries = {
        150: {"OpenSpiel CFR+": partial(speed_peers.run_open_spiel, judge, ROUGH, PEER_SECONDS)},
        60: {f"LiteEFG {name}": partial(_lite_efg_on_leduc, name) for name in ("DCFR", "CFRplus")},
    }
    for target, rivals in libraries.items():
        times = {}
        for name, rival in rivals.items():
            times[name], value = rival()
            if times[name] < SHORT_SECONDS:
                times[name] = min(times[name], rival()[0], rival()[0])
            require(times[name] == np.inf or abs(value - LEDUC_VALUE) <= ROUGH, f"{name}: {value}")
        yield versus("Leduc to a NashConv of 1e-3", ours, times, target)

    native = pyspiel.TabularPolicy(ppenvs.to_openspiel("leduc", solution.policies).to_dict())
    theirs, expected = timed(lambda: pyspiel.nash_conv(judge, native))
    require(abs(solution.gap - expected) < 1e-9, "Leduc's NashConv")

    game = ppenvs.make_game("leduc")
    again, _ = timed(lambda: pplearn.nash_conv(game, solution.policies), runs=50)
    first, _ = timed(lambda: pplearn.nash_conv("leduc", solution.policies))
    for work, seconds in (("once its tree is built", again), ("with building its tree", first)):
        yield versus(f"NashConv of Leduc, {work}", seconds, {"OpenSpiel C++": theirs}, 100)


def large_tree(seed: int) -> Iterator[Row]:
    """The peak memory of a new process that builds, solves and scores five million leaves."""
    output = subprocess.check_output([sys.executable, "-c", LARGE_SCRIPT], text=True)
    leaves, seconds, peak = map(float, output.split())
    yield Row(
        f"`solve` and `nash_conv`, `sequential_auction`, 17×11, {leaves:,.0f} leaves",
        ours=duration(seconds),
        result=f"{peak:.2f} GB peak",
        target=f"≤ {MOST_GIGABYTES} GB",
        met=peak <= MOST_GIGABYTES,
    )
