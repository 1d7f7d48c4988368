"""Our policies in the form that OpenSpiel's own tools score."""

import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.exports.efg import efg_lines
from ppenvs.exports.openspiel.games import OpenSpielGame
from ppenvs.exports.openspiel.walking import NOBODY, movers, require_openspiel
from ppenvs.games.poker import Poker
from ppenvs.games.registry import as_game
from ppenvs.policies import as_profile, policy_table

if TYPE_CHECKING:
    import pyspiel

States = dict[tuple[int, str], int]
"""Our information state, by the player and OpenSpiel's name for it."""


@working("exporting")
def to_openspiel(game: Game | str, policies: Sequence[object]) -> "pyspiel.TabularPolicy":
    """Give a profile of policies to OpenSpiel.

    The result's ``game`` is the OpenSpiel game to score it in. For ``kuhn`` and ``leduc`` that is
    ``kuhn_poker`` and ``leduc_poker``. For an imported game it is the original, made turn-based if
    players move at once. Any other game, and an imported one whose names for information states
    cannot key a policy, is read from what ``write_efg`` writes.

    Args:
        game: A game, or its registered name.
        policies: One for each seat: a policy, a table, a function, or None for uniform play.

    Returns:
        An instance of both ``pyspiel.TabularPolicy`` and OpenSpiel's Python ``TabularPolicy``.

    Raises:
        ValueError: A policy does not fit its seat, or the game has no tree.
        ImportError: OpenSpiel is not installed.
    """
    pyspiel = require_openspiel()
    from open_spiel.python.policy import TabularPolicy

    game = as_game(game)
    tables = [policy_table(game, own, seat) for seat, own in enumerate(as_profile(game, policies))]
    source, states = _original(game) or (pyspiel.load_efg_game("".join(efg_lines(game))), None)
    kind = source.get_type()
    at_once = kind.dynamics == kind.Dynamics.SIMULTANEOUS

    class Profile(TabularPolicy, pyspiel.TabularPolicy):  # type: ignore[name-defined]
        """A policy for OpenSpiel's Python tools and for its C++ ones."""

    profile = Profile.__new__(Profile)  # each base is set up in turn
    if states is None:
        TabularPolicy.__init__(profile, _WithoutTensors(source))
        profile.game, profile.game_type = source, kind
    else:
        TabularPolicy.__init__(
            profile, pyspiel.convert_to_turn_based(source) if at_once else source
        )
    for row, state in enumerate(profile.states):
        seat, actions = state.current_player(), state.legal_actions()
        original = _replayed(source, state.history()) if at_once else state
        name = original.information_state_string(seat)
        profile.state_lookup[name] = row  # so that it also plays the simultaneous form
        if states is None:
            profile.action_probability_array[row, actions] = _efg_answer(tables[seat], state)
        elif len(actions) > 1:
            chances = tables[seat][0, states[seat, name], actions]
            profile.action_probability_array[row, actions] = chances

    listed = {}
    for name, row in profile.state_lookup.items():
        chances = profile.action_probability_array[row].tolist()
        listed[name] = [(action, chances[action]) for action in profile.states[row].legal_actions()]
    pyspiel.TabularPolicy.__init__(profile, listed)
    return profile


class _WithoutTensors:
    """A game read from a file, which keeps ``TabularPolicy`` from listing its states' tensors.

    Each has an entry for every information set, so together they take gigabytes and say nothing.
    """

    def __init__(self, game: "pyspiel.Game") -> None:
        self._game = game

    def __getattr__(self, name: str) -> object:
        return getattr(self._game, name)

    def get_type(self) -> SimpleNamespace:
        """What ``TabularPolicy`` asks of a game's type."""
        return SimpleNamespace(
            provides_information_state_string=True,
            provides_information_state_tensor=False,
            provides_observation_tensor=False,
        )


def _original(game: Game) -> tuple["pyspiel.Game", States] | None:
    """OpenSpiel's own form of a game, if it has one in which a policy can be keyed by names."""
    if not isinstance(game, StagedGame) or game.objective != "profit":
        return None
    if isinstance(game.protocol, Poker) and game.registered_name == game.protocol.kind:
        source = require_openspiel().load_game(f"{game.name}_poker")
        return source, _poker_states(game, source)
    if isinstance(game, OpenSpielGame) and game.named:
        states = game.states_by_name()
        if len({name for _, name in states}) == len(states):  # no two players share a name
            return game.source, states
    return None


def _replayed(source: "pyspiel.Game", history: list[int]) -> "pyspiel.State":
    """The state of a simultaneous game that a history of its turn-based form has reached."""
    state = source.new_initial_state()
    while history:
        if not state.is_simultaneous_node():
            state.apply_action(history.pop(0))
            continue
        seats = list(movers(state))
        if len(history) < len(seats):
            break
        chosen = {seat: history.pop(0) for seat in seats}
        state.apply_actions([chosen.get(seat, NOBODY) for seat in range(source.num_players())])
    return state


def _poker_states(game: StagedGame, source: "pyspiel.Game") -> States:
    """Play our tree and OpenSpiel's side by side, to find our state for each of its names."""
    tree = game.tree
    deals = np.transpose(tree.levels[0].at.types).tolist()
    nodes = [source.new_initial_state().child(first).child(second) for first, second in deals]
    states = {}
    for level in tree.levels:
        for node, state in enumerate(nodes):
            seat = state.current_player()
            row = tree.information[seat].rows[level.histories[seat][node]]
            states[seat, state.information_state_string()] = int(row)
        children = []
        for edge in np.flatnonzero(~level.done):
            state = nodes[level.parent[edge]]
            child = state.child(level.actions[state.current_player()][level.turn[edge]])
            children.append(child.child(level.outcome[edge]) if child.is_chance_node() else child)
        nodes = children
    return states


def _efg_answer(table: Array, state: "pyspiel.State") -> Array:
    """Read the codes back from the names that ``write_efg`` gives sets and actions."""
    context, row = re.findall(r"c(\d+) x(\d+)$", state.information_state_string())[0]
    labels = map(state.action_to_string, state.legal_actions())
    codes = [int(label.partition(":")[0]) for label in labels]
    return table[int(context), int(row), codes]
