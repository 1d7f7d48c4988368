"""``commonest`` and ``greedy``, against the same sums done by pandas on the observations."""

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn

GAMES = [
    ("blotto", {"types": 3, "actions": 3, "noise": 0.1}),  # its rewards sum to 1, not to 0
    ("first_price", {"types": 3, "actions": [3, 4, 5], "players": 3, "contexts": 2, "noise": 0.1}),
    ("sequential_auction", {"types": 2, "actions": 3, "players": 3, "noise": 0.1}),
    ("kuhn", {}),
]


def chances(policy, observations):
    if policy.spec.stages:
        return policy.action_probabilities(observations)
    contexts, types, _ = policy.layout.decode(observations)
    return policy.table[contexts, types]


@pytest.mark.parametrize(("name", "arguments"), GAMES)
@pytest.mark.parametrize(("method", "statistic"), [("commonest", "count"), ("greedy", "mean")])
def test_it_plays_the_best_logged_actions_equally_often(name, arguments, method, statistic):
    data = ppenvs.generate(ppenvs.make_game(name, **arguments), episodes=300)
    seat = data.players - 1
    arrays, rows = data.to_arrays(seat), data.to_pandas()
    episodes = rows.get("episode", rows.index)
    totals = rows.groupby(episodes)[f"reward_{seat}"].transform("sum")
    observations, seen = np.unique(arrays["observations"], axis=0, return_inverse=True)
    frame = pd.DataFrame({"seen": seen, "action": arrays["actions"], "total": totals})
    scores = frame.pivot_table("total", "seen", "action", statistic)
    best = scores.ge(scores.max(axis=1) - 1e-9, axis=0)

    played = chances(pplearn.fit(data, method, seat).policy, observations)
    assert played[:, best.columns] == pytest.approx(best.div(best.sum(axis=1), axis=0).to_numpy())


@pytest.mark.parametrize("method", ["commonest", "greedy"])
def test_it_never_tries_an_unlogged_action_unless_the_observation_is_new(method):
    losing = ppenvs.Game.from_tables(np.full((1, 2, 1), 0.5), -np.ones((1, 2, 1, 3, 1)))
    data = ppenvs.generate(losing, episodes=1)
    row = data.to_pandas().astype(int).iloc[0]
    (table,) = pplearn.fit(data, method).policy.table
    assert table[row.type_0, row.action_0] == 1
    assert table[1 - row.type_0] == pytest.approx(1 / 3)
