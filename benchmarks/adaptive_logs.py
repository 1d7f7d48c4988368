"""Logs whose play follows the luck of earlier rewards, for ``certificate.py``.

A kind takes a seed, and returns the game, the log and the method to fit.
"""

import gymnasium
import numpy as np
from broken_logs import folder

import ppenvs
import pplearn

TYPES, ACTIONS, WIDTH, STEPS = 12, 3, 24, 120
LEAST_VISITS = 10  # before an agent trusts its luck


def nearly_even_game():
    """The first action is a little better than the others, and the noise is twenty times that."""
    reward = np.zeros((1, TYPES, 1, ACTIONS, 1))
    reward[:, :, :, 0] = 0.05
    return ppenvs.Game.from_tables(np.full((1, TYPES, 1), 1 / TYPES), reward, noise=1.0)


def play(seed, scores, stop=None):
    """Log an agent that takes the action with the highest of ``scores(totals, visits)``."""
    game, path = nearly_even_game(), folder()
    layout, rng = ppenvs.Layout(game.spec), np.random.default_rng(seed)
    totals, visits = np.zeros((2, TYPES, ACTIONS))
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=WIDTH, game=game)
    with ppenvs.ParquetLogger(vector, path) as env:
        observations, _ = env.reset(seed=seed)
        for _ in range(STEPS):
            _, types, _ = layout.decode(observations)
            ties = 1e-6 * rng.random((WIDTH, ACTIONS))
            actions = (scores(totals, visits)[types] + ties).argmax(axis=1)
            observations, rewards, *_ = env.step(actions)
            np.add.at(totals, (types, actions), rewards)
            np.add.at(visits, (types, actions), 1)
            if stop and stop(totals, visits):
                break
    return game, ppenvs.load_dataset(path), "plug_in"


def luck(totals, visits):
    """Each cell's total, in about its standard deviations."""
    return 1.7 * totals / np.sqrt(visits + 1)


def chases_lucky_cells(seed):
    return play(seed, lambda totals, visits: (totals + 1) / (visits + 1))


def leaves_a_cell_while_it_is_lucky(seed):
    def scores(totals, visits):
        ahead = (visits >= LEAST_VISITS) & (luck(totals, visits) > 1)
        return -1.0 * ahead

    return play(seed, scores)


def leaves_a_cell_while_it_is_unlucky(seed):
    def scores(totals, visits):
        behind = (visits >= LEAST_VISITS) & (luck(totals, visits) < -1)
        return -1.0 * behind

    return play(seed, scores)


def stops_at_a_lucky_time(seed):
    def lucky(totals, visits):
        excess = totals[:, 0].sum() - 0.05 * visits[:, 0].sum()
        return visits.sum() > 300 and luck(excess, visits[:, 0].sum()) > 1.5

    return play(seed, lambda totals, visits: np.eye(ACTIONS)[[0] * TYPES], lucky)


def follows_advice_in_three_stages(seed):
    game, path = ppenvs.make_game("random", seed=seed, types=1, actions=3, noise=1.0), folder()
    data = ppenvs.generate(game, path, 300, seed=seed)
    for episodes in (700, 3000):
        behavior = pplearn.fit(data, "plug_in").next_behavior
        data = ppenvs.generate(game, path, episodes, behavior, seed, append=True)
    return game, data, "auto"


KINDS = [
    chases_lucky_cells,
    leaves_a_cell_while_it_is_lucky,
    leaves_a_cell_while_it_is_unlucky,
    stops_at_a_lucky_time,
    follows_advice_in_three_stages,
]
