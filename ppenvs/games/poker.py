"""Two small poker games, with OpenSpiel's rules and action codes."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages import StagedGame, Stages
from ppenvs.engine.stages.rules import Actions, Transition

RANKS = ("jack", "queen", "king")
PASS = 0
FOLD, CALL, RAISE = 0, 1, 2
SUITS = 2
MOST_RAISES = 2
"""In each of Leduc's betting rounds."""
FIRST_RAISE = 2
"""Chips. A raise in the second round is twice as large."""
MOST_STAKE = 1 + MOST_RAISES * 3 * FIRST_RAISE
"""The ante and every raise."""


class Poker(Stages):
    """Two players who are dealt different cards, and see each other's actions."""

    def dealable(self, types: tuple[Array, ...]) -> Array:
        """A card is dealt once."""
        return types[0] != types[1]

    def game(self, most: int) -> StagedGame:
        """The game with a fair deck, in which a player can lose ``most`` chips."""
        prior = 1 - np.eye(len(self.spec.types[0]))
        deck = prior / prior.sum()
        return StagedGame(self, deck, _winnings, reward_range=(-most, most), zero_sum=True)


class Kuhn(Poker):
    """The protocol of ``kuhn``. ``folded`` is 0, or 1 + the seat that folded."""

    kind = "kuhn"

    def __init__(self) -> None:
        self.arguments = {}
        state = {"stake_0": 2, "stake_1": 2, "folded": 3}
        super().__init__([RANKS] * 2, [("pass", "bet")] * 2, 3, state, {"action": 2})

    def legal(self, at: Position) -> list[Array]:
        """The players take turns, and the one who waits passes."""
        return [np.array([True, seat == at.step % 2]) for seat in (0, 1)]

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """Any answer to a bet ends the hand, and so do two passes."""
        seat = at.step % 2
        action = actions[seat]
        faces_bet = at.state[f"stake_{1 - seat}"] > 0
        passes = action == PASS
        state = {f"stake_{seat}": action, "folded": (faces_bet & passes) * (1 + seat)}
        return state, {"action": action}, faces_bet | (passes & (seat == 1))


class Leduc(Poker):
    """The protocol of ``leduc``.

    ``turn`` is the seat to act, and ``opened`` says whether anyone has acted in this round.
    ``board`` is 0, or 1 + the public card. ``folded`` is 0, or 1 + the seat that folded.
    """

    kind = "leduc"

    def __init__(self) -> None:
        self.arguments = {}
        cards = [f"{rank} {suit + 1}" for rank in RANKS for suit in range(SUITS)]
        board = {"board": len(cards) + 1}
        stakes = {"stake_0": MOST_STAKE, "stake_1": MOST_STAKE}
        state = {"turn": 2, "opened": 2, "raises": MOST_RAISES + 1, **stakes, **board, "folded": 3}
        actions = [("fold", "call", "raise")] * 2
        steps = 2 * (MOST_RAISES + 2)  # each round has a check, the raises and a call
        super().__init__([cards] * 2, actions, steps, state, {"action": 3, **board}, len(cards))
        self._cards = np.eye(len(cards), dtype=bool)

    def legal(self, at: Position) -> list[Array]:
        """Only a player who faces a raise may fold. The one who waits calls."""
        raises = at.state["raises"]
        masks = []
        for seat in (0, 1):
            acts = at.state["turn"] == seat
            mask = np.ones((at.size, 3), bool)
            mask[:, FOLD] = acts & (raises > 0)
            mask[:, RAISE] = acts & (raises < MOST_RAISES)
            masks.append(mask)
        return masks

    def possible(self, at: Position, actions: Actions) -> Array:
        """Any card that nobody holds when the first round closes, and otherwise only outcome 0."""
        turns_card = _closes(at, _action(at, actions)) & (at.state["board"] == 0)
        dealing = np.flatnonzero(turns_card)
        first, second = (self._cards.take(own[dealing], axis=0) for own in at.types)
        possible = np.zeros((at.size, len(self._cards)), bool)
        possible[:, 0] = True
        possible[dealing] = ~(first | second)
        return possible

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """A call closes the round unless it opens it. The first player opens both rounds."""
        before = at.state
        action = _action(at, actions)
        folds, raises, closes = action == FOLD, action == RAISE, _closes(at, action)
        second_round = before["board"] > 0
        card = (closes & ~second_round) * (1 + outcome)
        state = {
            "turn": (1 - before["turn"]) * ~closes,
            "opened": ~closes,
            "raises": (before["raises"] + raises) * ~closes,
            "board": before["board"] + card,
            "folded": folds * (1 + before["turn"]),
        }
        level = np.maximum(before["stake_0"], before["stake_1"])
        level += raises * (FIRST_RAISE << second_round)
        for seat in (0, 1):
            pays = (before["turn"] == seat) & ~folds
            state[f"stake_{seat}"] = np.where(pays, level, before[f"stake_{seat}"])
        return state, {"action": action, "board": card}, folds | (closes & second_round)


def _action(at: Position, actions: Actions) -> Array:
    """The action of the player whose turn it is. The other's is a call."""
    return actions[0] + actions[1] - CALL


def _closes(at: Position, action: Array) -> Array:
    return (action == CALL) & (at.state["opened"] > 0)


def _winnings(move: Move) -> list[Array]:
    """The loser pays its ante and its stake. A pair with the board beats any other hand."""
    state = move.state
    first, second = move.at.types
    if "board" in state:
        board = (state["board"] - 1) // SUITS
        first, second = first // SUITS, second // SUITS
        first = first + len(RANKS) * (first == board)
        second = second + len(RANKS) * (second == board)
    sign = np.where(state["folded"] > 0, 2 * state["folded"] - 3, np.sign(first - second))
    won = sign * move.done * (1 + np.minimum(state["stake_0"], state["stake_1"]))
    return [won, -won]


def kuhn() -> StagedGame:
    """Kuhn poker: three cards, an ante of 1, and one bet of 1.

    Each player alone knows its card, and both see every action. The first player passes or bets.
    A pass that answers a bet folds, and a bet that answers one calls. The first player's value is
    -1/18, and equilibrium play bluffs with the jack.
    """
    return Kuhn().game(most=2)


def leduc() -> StagedGame:
    """Leduc poker: six cards, two betting rounds, and a public card between them.

    Each player alone knows its card, and both see every action. The ante is 1. A round has at
    most two raises, of 2 in the first and 4 in the second. A pair with the public card wins, and
    otherwise the higher rank. The first player's value is -0.0856.
    """
    return Leduc().game(most=MOST_STAKE)
