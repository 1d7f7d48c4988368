"""Write a game in Gambit's format, and let OpenSpiel score our policies in it."""

import tempfile
from pathlib import Path

import pyspiel

import ppenvs
import pplearn

game = ppenvs.make_game("first_price", types=6, actions=6, objective="relative")
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "duel.efg")
    ppenvs.write_efg(game, path)
    theirs = pyspiel.load_efg_game(path.read_text())


def translate(policies):
    """Our tables as OpenSpiel's policy, whose information sets end in ``c<context> x<type>``."""
    table = {}
    for deal in theirs.new_initial_state().legal_actions():
        state = theirs.new_initial_state().child(deal)
        for policy in policies:
            name = state.information_state_string()
            context, own = map(int, name.rpartition("c")[2].split(" x"))
            table[name] = list(zip(state.legal_actions(), policy.table[context, own], strict=True))
            state = state.child(state.legal_actions()[0])
    return pyspiel.TabularPolicy(table)


log = ppenvs.generate(game, episodes=2000)
learned = [pplearn.fit(log, "plug_in", player=seat).policy for seat in (0, 1)]
gaps = {
    "pplearn": pplearn.nash_conv(game, learned),
    "OpenSpiel": pyspiel.nash_conv(theirs, translate(learned)),
}
for tool, gap in gaps.items():
    print(f"NashConv of the learned policies by {tool:9}  {gap:.12f}")
