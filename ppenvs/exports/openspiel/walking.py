"""Lists the histories of an OpenSpiel game, or says why it cannot be imported."""

import random
from collections.abc import Iterator
from itertools import product
from math import prod
from types import ModuleType
from typing import TYPE_CHECKING

from ppenvs.core.checks import TooLargeError
from ppenvs.core.limits import MOST_OPENSPIEL_HISTORIES
from ppenvs.core.progress import working

if TYPE_CHECKING:
    import pyspiel

NOBODY = -1
"""In place of an information set, for a player who does not act; or of a child, at a leaf."""
PLAYOUTS = 200
"""Random paths that estimate a game's size (Knuth, 1975), resampled at each step."""
MARGIN = 2
"""The estimate is noisy, so a game is refused unseen only this many times past the limit."""

Sequences = tuple[tuple[int, int], ...]
"""Each player's last information set and its action there."""


class ImperfectRecallError(ValueError):
    """A player forgets something that it knew or did."""


def require_openspiel() -> ModuleType:
    """The module ``pyspiel``, or an ``ImportError`` that says how to install it."""
    try:
        import pyspiel
    except ImportError:
        raise ImportError(
            'this needs OpenSpiel: run pip install ".[openspiel]" in pplearn\'s folder'
        ) from None
    return pyspiel


def load(game: "str | pyspiel.Game") -> "pyspiel.Game":
    """The OpenSpiel game, or a ``ValueError`` if it is unknown or of a kind that has no tree."""
    pyspiel = require_openspiel()
    if isinstance(game, str):
        if game.partition("(")[0] not in pyspiel.registered_names():
            raise ValueError(f"OpenSpiel has no game {game!r}; see pyspiel.registered_names()")
        try:
            game = pyspiel.load_game(game)
        except pyspiel.SpielError as error:
            raise ValueError(f"OpenSpiel cannot load {game!r}: {error}") from None
    if not isinstance(game, pyspiel.Game):
        raise ValueError(f"expected an OpenSpiel game or its name, not {type(game).__name__}")
    kind = game.get_type()
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        raise ValueError(f"{game} samples chance in secret, so its tree cannot be listed")
    if kind.dynamics == kind.Dynamics.MEAN_FIELD:
        raise ValueError(f"{game} is a mean-field game, which has no finite tree")
    if game.new_initial_state().is_terminal():
        raise ValueError(f"{game} is over before it starts")
    described = kind.provides_information_state_string or kind.provides_observation_string
    if not described and not _hides_nothing(game):
        raise ValueError(f"{game} hides information, and does not say what its players see")
    return game


def _hides_nothing(game: "pyspiel.Game") -> bool:
    kind = game.get_type()
    return bool(kind.information == kind.Information.PERFECT_INFORMATION)


@working("listing the histories")
def walk_game(game: "pyspiel.Game") -> "Walk":
    """Walk a game by its own names for information sets or else by what its players have seen.

    Some games have no such names, and some of perfect information have names that forget the order
    of moves.
    """
    require_size(game)
    if game.get_type().provides_information_state_string:
        try:
            return Walk(game, named=True)
        except ImperfectRecallError:
            if not _hides_nothing(game):
                raise
    return Walk(game, named=False)


def movers(state: "pyspiel.State") -> dict[int, list[int]]:
    """The legal actions of each player who acts at a state that is not chance's."""
    if not state.is_simultaneous_node():
        actions = state.legal_actions()
        if not actions:
            raise ValueError(
                f"{state.get_game()} is neither over nor has a legal move after {state.history()}"
            )
        return {state.current_player(): actions}
    legal = {seat: state.legal_actions(seat) for seat in range(state.num_players())}
    return {seat: actions for seat, actions in legal.items() if actions}


def _child(state: "pyspiel.State", chosen: dict[int, int]) -> "pyspiel.State":
    if not state.is_simultaneous_node():
        return state.child(*chosen.values())
    child = state.clone()
    child.apply_actions([chosen.get(seat, NOBODY) for seat in range(state.num_players())])
    return child


def require_size(game: "pyspiel.Game") -> None:
    """Raise ``TooLargeError`` if random episodes show a game to be far past the limit."""
    rng = random.Random(0)
    states, weights = [game.new_initial_state()], [1.0]
    estimate = 0.0
    while states:
        share = sum(weights) / PLAYOUTS
        sample = rng.choices(states, weights, k=PLAYOUTS)
        states, weights = [], []
        for state in sample:
            legal = {0: state.legal_actions()} if state.is_chance_node() else movers(state)
            weight = share * prod(map(len, legal.values()))
            estimate += weight
            child = _child(state, {seat: rng.choice(own) for seat, own in legal.items()})
            if not child.is_terminal():
                states.append(child)
                weights.append(weight)
        if estimate > MARGIN * MOST_OPENSPIEL_HISTORIES:
            raise _too_large(game, estimate)


def _too_large(game: "pyspiel.Game", histories: float) -> TooLargeError:
    return TooLargeError(
        f"{game} has about {histories:.2g} histories or more, and at most "
        f"{MOST_OPENSPIEL_HISTORIES:,} are imported; choose smaller parameters"
    )


class Walk:
    """The nodes of a game that are not leaves, its information sets, and its edges.

    Args:
        game: An OpenSpiel game. A node's children come after it.
        named: Whether to use OpenSpiel's names for information sets. Otherwise a player knows the
            history if the game hides nothing, and else its own actions and every observation.

    Attributes:
        sets: For each node, each player's information set there, or -1.
        names: The number of each player's information set, by the player and OpenSpiel's name.
        legal: Each set's legal actions.
        before: Each set's player, with its last set and action before it.
        labels: Each player's name for each action code.
        edges: For each edge: its node, each player's action, chance's outcome, and its child or -1.
        odds: Each edge's probability.
        returns: Each player's return after each edge, which is 0 short of a leaf.

    Raises:
        ImperfectRecallError: A player forgets something.
        TooLargeError: There are too many histories.
    """

    def __init__(self, game: "pyspiel.Game", named: bool) -> None:
        self._game = game
        self._seats = range(game.num_players())
        self.named = named
        self._observed = not named and not _hides_nothing(game)
        self._memories: dict[tuple[int, tuple[int, int], str], int] = {}
        self.sets: list[list[int]] = []
        self.names: dict[tuple[int, str], int] = {}
        self.legal: list[list[int]] = []
        self.before: list[tuple[int, int, int]] = []
        self.labels: list[dict[int, str]] = [{} for _ in self._seats]
        self.edges: list[tuple[int, ...]] = []
        self.odds: list[float] = []
        self.returns: list[list[float]] = []

        root = game.new_initial_state()
        nothing = [0.0] * len(self._seats)
        self.sets.append([NOBODY] * len(self._seats))
        stack = [(0, root, ((NOBODY, 0),) * len(self._seats), [NOBODY] * len(self._seats))]
        while stack:
            node, state, sequences, memories = stack.pop()
            if self._observed:
                memories = self._remember(state, sequences, memories)
            for codes, odds, child, longer in self._branches(node, state, sequences, memories):
                over = child.is_terminal()
                self.edges.append((node, *codes, NOBODY if over else len(self.sets)))
                self.odds.append(odds)
                self.returns.append(child.returns() if over else nothing)
                if not over:
                    stack.append((len(self.sets), child, longer, memories))
                    self.sets.append([NOBODY] * len(self._seats))
            if len(self.edges) > MOST_OPENSPIEL_HISTORIES:
                raise _too_large(game, len(self.edges))

    def _remember(
        self, state: "pyspiel.State", sequences: Sequences, memories: list[int]
    ) -> list[int]:
        """A number for each player's actions and observations, from those at the state's parent."""
        longer = []
        for seat in self._seats:
            memory = memories[seat], sequences[seat], state.observation_string(seat)
            longer.append(self._memories.setdefault(memory, len(self._memories)))
        return longer

    def _name(self, state: "pyspiel.State", seat: int, memory: int) -> str:
        if self.named:
            return state.information_state_string(seat)
        if self._observed:
            return f"{state.observation_string(seat)} ({memory})"
        return state.history_str()

    def _branches(
        self, node: int, state: "pyspiel.State", sequences: Sequences, memories: list[int]
    ) -> Iterator[tuple[list[int], float, "pyspiel.State", Sequences]]:
        """Each edge's actions and outcome, its probability, its child, and the sequences there."""
        waiting = [0] * len(self._seats)
        if state.is_chance_node():
            odds: dict[int, float] = {}
            for outcome, probability in state.chance_outcomes():
                odds[outcome] = odds.get(outcome, 0.0) + probability
            for outcome, probability in odds.items():
                yield [*waiting, outcome], probability, state.child(outcome), sequences
            return
        legal = movers(state)
        sets = self.sets[node]
        for seat, actions in legal.items():
            name = self._name(state, seat, memories[seat])
            sets[seat] = self._information_set(state, seat, name, actions, sequences[seat])
        for joint in product(*legal.values()):
            chosen = dict(zip(legal, joint, strict=True))
            codes, longer = [*waiting, 0], list(sequences)
            for seat, action in chosen.items():
                codes[seat] = action
                longer[seat] = sets[seat], action
            yield codes, 1.0, _child(state, chosen), tuple(longer)

    def _information_set(
        self,
        state: "pyspiel.State",
        seat: int,
        name: str,
        actions: list[int],
        last: tuple[int, int],
    ) -> int:
        number = self.names.setdefault((seat, name), len(self.legal))
        if number == len(self.legal):
            self.legal.append(actions)
            self.before.append((seat, *last))
            for action in set(actions).difference(self.labels[seat]):
                self.labels[seat][action] = state.action_to_string(seat, action)
        elif self.before[number] != (seat, *last):
            raise ImperfectRecallError(
                f"{self._game} lacks perfect recall: player {seat} forgets what it knew or did "
                f"before {name!r}"
            )
        elif self.legal[number] != actions:
            raise ValueError(
                f"{self._game} leaks hidden information: player {seat}'s legal actions vary "
                f"within {name!r}"
            )
        return number
