"""The minimax linear program of many small games at once, by Dantzig's simplex method.

Player 0 chooses a policy x, and a value v for each of the rival's types, to maximise the sum of the
values. No action of the rival may concede less than its type's value, and what it concedes beyond
that is its slack. The prices of the slacks are the rival's policy.

Pivots end at a corner, which would favour one of several equally good actions. So a game is given
up as soon as it shows a tie, and every answer is its game's only equilibrium.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array

ROUND = 8
"""Pivots that are applied to the tableau together. More make each cost more, and fewer leave the
product too thin to be quick."""
TIE = 1e-10
"""Of a typical entry. Rounding stays far below it, and chance seldom comes so near to 0."""
BARRED = 1e100
"""As a level it keeps a variable in the basis, and as a cost it keeps one out."""
MOST_PIVOTS = 10
"""For each action of the two players. A backstop, since random games take less than one."""


def unique_equilibria(matrices: Array, types: Sequence[int]) -> list[Array]:
    """Solves the games that have no ties.

    Args:
        matrices: ``[C, X0·A0, X1·A1]``, whose rows maximise.
        types: X0 and X1.

    Returns:
        Each player's policy ``[C, X, A]``, which is all zeros in a game that was given up.
    """
    count, height, width = matrices.shape
    policies = np.zeros((count, height + width))
    games = np.arange(count)
    with np.errstate(all="ignore"):  # a tie can lead to a pivot of 0, in a game that is given up
        tableau = Tableau(matrices, types)
        for _ in range(MOST_PIVOTS * (height + width) // ROUND):
            least_costs = tableau.costs.min(axis=-1)
            untied = np.minimum(tableau.levels.min(axis=-1), np.abs(least_costs)) > TIE
            solved = untied & (least_costs > 0)
            policies[games[solved]] = tableau.policies(solved)
            going = untied & ~solved
            if not going.any():
                break
            games = games[going]
            tableau.keep(going)
            for _ in range(ROUND):
                tableau.improve()
    parts = zip(np.hsplit(policies, [height]), types, strict=True)
    return [flat.reshape(count, own_types, -1) for flat, own_types in parts]


class Tableau:
    """Each game's basic variables as affine functions of the others, which are 0.

    It starts at a corner where player 0 plays a pure policy. The variables are numbered as the
    actions of both players are, and a rival's action stands for its slack.

    Args:
        matrices: ``[C, X0·A0, X1·A1]``, whose rows maximise.
        types: X0 and X1.

    Attributes:
        levels: ``[C, B]``: the values of the basic variables.
        costs: ``[C, N]``: what a unit of each other variable would take from the objective.
    """

    def __init__(self, matrices: Array, types: Sequence[int]) -> None:
        count, height, width = matrices.shape
        own_types, rival_types = types
        self._sizes = height, width
        self._games = np.arange(count)

        # At first the slacks are basic, with what each of player 0's types has yet to share out.
        entries = matrices.reshape(count, -1)
        typical = np.sqrt(np.vecdot(entries, entries) / entries.shape[1])
        self._rates = np.zeros((count, height + rival_types, width + own_types))
        np.multiply(matrices, -1 / typical[:, None, None], out=self._rates[:, :height, :width])
        self._rates[:, :height, width:] = np.eye(own_types).repeat(height // own_types, axis=0)
        self._rates[:, height:, :width] = np.eye(rival_types).repeat(width // rival_types, axis=1)
        self.levels = np.tile(np.repeat([0.0, 1.0], [width, own_types]), (count, 1))
        self.costs = np.tile(np.repeat([0.0, -1.0], [height, rival_types]), (count, 1))
        no_action = height + width
        basic = np.minimum(height + np.arange(width + own_types), no_action)
        others = np.r_[:height, [no_action] * rival_types]
        self._basic, self._others = np.tile(basic, (count, 1)), np.tile(others, (count, 1))

        # The true rates are ``_rates`` less the products of the pending rows and columns.
        self._pending = 0
        self._rows = np.empty((ROUND, *self.costs.shape)).swapaxes(0, 1)
        self._columns = np.empty((ROUND, *self.levels.shape)).swapaxes(0, 1)

        actions = _best_places(matrices @ np.ones(width), own_types)
        for own_type, action in enumerate(actions):
            self._exchange(action, np.full(count, width + own_type), self._column(action))
        responses = _best_places(-self.levels[:, :width], rival_types)
        for rival_type, response in enumerate(responses):
            value = np.full(count, height + rival_type)
            self._exchange(value, response, self._column(value))
        self.costs[self._games, actions] = BARRED  # the shares that are left must stay at 0
        self.levels[self._games, responses] = BARRED  # the values may have either sign

    def improve(self) -> None:
        """Brings in the variable that gains the most, in each game where one gains."""
        entering = self.costs.argmin(axis=-1)
        column = self._column(entering)
        leaving = (column / self.levels).argmax(axis=-1)
        self._exchange(entering, leaving, column, self.costs[self._games, entering] < 0)

    def policies(self, games: Array) -> Array:
        """Both players' flat policies, side by side, in the games of a mask that are solved."""
        height, width = self._sizes
        levels, prices = np.zeros((2, games.sum(), height + width + 1))
        np.put_along_axis(levels, self._basic[games], self.levels[games], axis=-1)
        np.put_along_axis(prices, self._others[games], self.costs[games], axis=-1)
        return np.hstack([levels[:, :height], prices[:, height:-1]])

    def keep(self, games: Array) -> None:
        """Drops all but the games of a mask."""
        if games.all():
            return
        self._games = np.arange(games.sum())
        self._rates = self._rates[games]
        self._rows, self._columns = self._rows[games], self._columns[games]
        self.levels, self.costs = self.levels[games], self.costs[games]
        self._basic, self._others = self._basic[games], self._others[games]

    def _column(self, entering: Array) -> Array:
        """``[C, B]``: how fast each basic variable falls as the ``entering`` ones ``[C]`` rise."""
        if self._pending == ROUND:
            self._rates -= self._rows.mT @ self._columns
            self._pending = 0
        weights = self._rows[self._games, None, : self._pending, entering]
        changes = weights @ self._columns[:, : self._pending]
        return self._rates[self._games, entering] - changes[:, 0]

    def _row(self, leaving: Array) -> Array:
        """``[C, N]``: how fast the ``leaving`` variables ``[C]`` fall as each other one rises."""
        weights = self._columns[self._games, None, : self._pending, leaving]
        changes = weights @ self._rows[:, : self._pending]
        return self._rates[self._games, :, leaving] - changes[:, 0]

    def _exchange(
        self, entering: Array, leaving: Array, column: Array, moving: Array | bool = True
    ) -> None:
        """A pivot in the ``moving`` games, as an update of rank one that is left pending."""
        enters, leaves = (self._games, entering), (self._games, leaving)
        reciprocals = np.where(moving, 1 / column[leaves], 0.0)
        row = self._row(leaving)
        row[enters] += 1
        row *= reciprocals[:, None]
        column[leaves] -= 1
        self.levels -= column * (self.levels[leaves] * reciprocals)[:, None]
        self.costs -= row * self.costs[enters][:, None]
        self._rows[:, self._pending] = row
        self._columns[:, self._pending] = column
        self._pending += 1

        entered, left = self._others[enters], self._basic[leaves]
        self._basic[leaves] = np.where(moving, entered, left)
        self._others[enters] = np.where(moving, left, entered)


def _best_places(gains: Array, types: int) -> Array:
    """``[X, C]``: where in ``gains`` ``[C, X·A]`` each type's best action stands."""
    by_type = gains.reshape(len(gains), types, -1)
    starts = np.arange(types) * by_type.shape[-1]
    return (by_type.argmax(axis=-1) + starts).T
