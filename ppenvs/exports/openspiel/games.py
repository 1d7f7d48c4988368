"""An OpenSpiel game as a game of several moves.

Our players know the step, so all nodes of an information set must fall on the same one. A node
that comes early waits for the others through steps in which nobody acts. Just before a player
acts, a signal tells it which of its possible information sets it has reached.
"""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.progress import working
from ppenvs.core.spec import Spec, StageSpec
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages import StagedGame
from ppenvs.engine.stages.levels import narrowed
from ppenvs.engine.stages.protocol import TableStages
from ppenvs.engine.stages.rules import Actions
from ppenvs.exports.openspiel.timing import timed
from ppenvs.exports.openspiel.walking import NOBODY, Walk, load, require_openspiel, walk_game

if TYPE_CHECKING:
    import pyspiel


class OpenSpielGame(StagedGame):
    """An imported game. Its state is the number of a node, and chance's moves deal any cards.

    Args:
        source: The OpenSpiel game.
        objective: As in ``StagedGame``.
        noise: As in ``StagedGame``.

    Attributes:
        source: The OpenSpiel game.
        named: Whether its information states are those that OpenSpiel names.
    """

    def __init__(self, source: "pyspiel.Game", objective: str, noise: float) -> None:
        walk, self._steps = timed(source, walk_game(source))
        self.source = source
        self.named = walk.named
        self._names = walk.names
        self._sets = np.array(walk.sets)
        edges = np.array(walk.edges)
        protocol, walked = _protocol(source, walk, self._sets, edges, self._steps)

        # An idle move is certain and pays nothing, like the extra last entries here.
        self._odds = np.append(walk.odds, 1.0)[walked]
        self._returns = np.array([*walk.returns, [0.0] * protocol.players])[walked]
        pay, chance = self._table_pay, self._table_chance
        super().__init__(protocol, None, pay, chance, objective=objective, noise=noise)

    @property
    def name(self) -> str:
        """OpenSpiel's short name for the game."""
        return str(self.source.get_type().short_name)

    def _table_pay(self, move: Move) -> list[Array]:
        rows = self.protocol.table.rows(move.at, move.actions, move.outcome)
        return list(self._returns[rows].T)

    def _table_chance(self, at: Position, actions: Actions) -> Array:
        rows = self.protocol.table.outcome_rows(at, actions)
        return np.where(rows >= 0, self._odds[rows], 0.0)

    def states_by_name(self) -> dict[tuple[int, str], int]:
        """The information state of each player and OpenSpiel name: 0 if there is no choice."""
        states = np.zeros(len(self._names), np.intp)
        for step, level in enumerate(self.tree.levels):
            nodes = level.at.state["node"]
            for seat, own in enumerate(self.tree.information):
                sets = self._sets[nodes, seat]
                acts = (sets != NOBODY) & (self._steps[nodes] == step)
                states[sets[acts]] = own.rows[level.histories[seat][acts]]
        return dict(zip(self._names, states.tolist(), strict=True))


@working("reading the game")
def from_openspiel(
    game: "str | pyspiel.Game", objective: str = "profit", noise: float = 0.0
) -> StagedGame:
    """Import a finite OpenSpiel game with perfect recall.

    Actions and chance's outcomes keep OpenSpiel's codes, and a player who waits plays 0. Each of
    OpenSpiel's moves is a step, chance's included, and the returns are paid at the last one.

    Args:
        game: The game, or a name that ``pyspiel.load_game`` takes, as ``"kuhn_poker(players=3)"``.
        objective: ``"profit"`` pays OpenSpiel's returns, and ``"relative"`` their difference.
        noise: The half-width of the uniform noise on each episode's rewards.

    Returns:
        The game, which needs OpenSpiel no further.

    Raises:
        ValueError: The game is unknown, samples chance in secret, lacks perfect recall, or has
            choices that cannot be put in one order.
        TooLargeError: It has over 2²² histories.
        ImportError: OpenSpiel is not installed.
    """
    source = load(game)
    try:
        return OpenSpielGame(source, objective, noise)
    except require_openspiel().SpielError as error:
        raise ValueError(f"OpenSpiel cannot list the histories of {source}: {error}") from None


def _signals(walk: Walk, sets: Array, steps: Array) -> Array:
    """What each seat is told ``[N, P]`` on reaching each node: 0, or which set it is to act at."""
    set_steps = np.zeros(len(walk.legal), int)
    nodes, seats = np.nonzero(sets != NOBODY)
    set_steps[sets[nodes, seats]] = steps[nodes]
    siblings: Counter[tuple] = Counter()
    ranks = []
    for family in zip(walk.before, set_steps.tolist(), strict=True):
        siblings[family] += 1
        ranks.append(siblings[family])
    return np.array([*ranks, 0])[sets]


def _protocol(
    source: "pyspiel.Game", walk: Walk, sets: Array, edges: Array, steps: Array
) -> tuple[TableStages, Array]:
    """The protocol, and the walk's edge for each of its moves, or -1 for an idle one."""
    count, players = sets.shape
    parents, children = edges[:, 0], edges[:, -1]
    arrivals = np.zeros(count, int)
    arrivals[children[children != NOBODY]] = steps[parents[children != NOBODY]] + 1

    # A node is a position at every step from its arrival to its own.
    stays = steps - arrivals + 1
    node = np.repeat(np.arange(count), stays)
    step = steps[node] - (np.cumsum(stays)[node] - 1 - np.arange(len(node)))
    order = np.lexsort([node, step])
    node, step = node[order], step[order]
    idle = step < steps[node]
    rows = np.empty(count, int)
    rows[node[~idle]] = np.flatnonzero(~idle)

    width = max(1, source.num_distinct_actions())
    masks = np.zeros((len(walk.legal) + 1, width), bool)
    masks[NOBODY, 0] = True
    for mask, actions in zip(masks, walk.legal, strict=False):
        mask[actions] = True
    legal = masks[np.where(idle[:, None], NOBODY, sets[node])]

    idle_moves = np.zeros((idle.sum(), edges.shape[1]), int)
    idle_moves[:, 0], idle_moves[:, -1] = np.flatnonzero(idle), node[idle]
    moves = np.vstack([np.column_stack([rows[parents], edges[:, 1:]]), idle_moves])
    order = np.lexsort(moves.T[::-1])
    moves, reached = moves[order, :-1], moves[order, -1]
    done = reached == NOBODY
    on_time = ~done & (steps[reached] == step[moves[:, 0]] + 1)
    signals = _signals(walk, sets, steps)[reached] * on_time[:, None]

    arrays = {
        "positions": np.column_stack([step, np.zeros((len(node), players), int), node]),
        "moves": moves,
        "state": np.where(done, count, reached)[:, None],
        "signals": signals[:, :, None],
    }
    arrays = {name: narrowed(codes, codes.max() + 1) for name, codes in arrays.items()}
    sizes = StageSpec(
        steps=int(steps.max()) + 1,
        state={"node": count + 1},
        signals={"seen": int(signals.max()) + 1},
        outcomes=int(moves[:, -1].max()) + 1,
    )
    labels = [Grid([own.get(code, str(code)) for code in range(width)]) for own in walk.labels]
    spec = Spec(Grid([0]), (Grid([0]),) * players, tuple(labels), (), stages=sizes)
    protocol = TableStages(spec, {**arrays, "legal": legal, "done": done})
    return protocol, np.where(order < len(edges), order, NOBODY)
