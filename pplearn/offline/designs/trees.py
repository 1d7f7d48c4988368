"""What to log in a game of several moves: each seat's policy, against a uniform rival.

The policy that is certified later may leave today's path, where such a log has few episodes. So
each amount of exploration is tried on the equilibria of plausible games, and the best is advised.
"""

from dataclasses import replace

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted
from pplearn.models.trees.worlds import World, q_values
from pplearn.offline.designs.profiles import Design, Tables, blend
from pplearn.offline.trees.answers import fit_model
from pplearn.offline.trees.planning import equilibrium
from pplearn.offline.trees.pooled import auto
from pplearn.task import Task

WORLDS = 4  # that are solved, each of which takes about as long as learning does
EXPLORATIONS = (0.1, 0.25, 0.5)  # shares of uniform play at each move
GROWTH = 9  # episodes that are expected for each one so far, as a first log is a tenth of the whole
WORTH_A_STAGE = 0.8  # of uniform play's doubt: a bound on a later stage has fewer rows and less δ


def _doubt(world: World, design: Design, episodes: int, learned: list[Tables]) -> float:
    """The error in the leaves that policies meet against their worst rivals, after a design."""
    tree = world.tree
    visits = np.zeros(tree.leaves)
    for tables in design:
        seats = zip(tree.decisions, tables, tree.sequences, strict=True)
        plans = [own.plan(table).take(sequences) for own, table, sequences in seats]
        visits += episodes / len(design) * world.reach * np.prod(plans, axis=0)
    errors = world.reach / np.sqrt(1 + visits)
    total = 0.0
    for tables in learned:
        for seat, own in enumerate(tree.decisions):
            q = q_values(tree, errors, seat, tables)
            met = own.best_value(q) if len(tables) > 1 else own.value(q, tables[seat])
            total += float(met[0])
    return total


def for_tree(task: Task, table: Array) -> Design:
    """Let each seat's policy play in turn, exploring as far as it is unsure.

    Args:
        task: A log of several moves, which is zero-sum or has one player.
        table: The policy ``[1, X, A]`` of its seat.

    Returns:
        A profile for each seat.
    """
    seats = range(task.spec.players)
    tables = [
        table if seat == task.player else np.asarray(auto(replace(task, player=seat)).policy)
        for seat in seats
    ]
    model = fit_model(task)
    uniform = [own.uniform() for own in model.log.tree.decisions]
    learned: list[Tables] = []
    for world in counted("solving plausible games", model.worlds[:WORLDS]):
        learned.append(equilibrium(model.log, world))

    def doubt(design: Design) -> float:
        return _doubt(model.expected, design, GROWTH * len(task.data), learned)

    def playing(seat: int, exploration: float) -> Tables:
        played = blend(tables[seat], uniform[seat], exploration)
        return [played if other == seat else uniform[other] for other in seats]

    best = min(([playing(seat, share) for seat in seats] for share in EXPLORATIONS), key=doubt)
    return best if doubt(best) < WORTH_A_STAGE * doubt([uniform]) else []
