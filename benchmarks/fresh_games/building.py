"""Ways to build a small zero-sum game from a formula, from a random field or from another game."""

import numpy as np

import ppenvs


def from_formula(payoff, types=6, actions=8, correlation=0.0, tilt=0.0):
    """A game on even grids over [0, 1].

    Args:
        payoff: Player 0's reward ``payoff(x, y, a, b)``, for its own type x and action a and the
            rival's y and b.
        types: Each player's number of types.
        actions: Each player's number of actions.
        correlation: How strongly the prior favours like types. 0 makes them independent.
        tilt: How strongly it favours player 0's high types and the rival's low ones.
    """
    levels = np.linspace(0, 1, types)
    moves = np.linspace(0, 1, actions)
    x, y = levels[:, None], levels[None, :]
    weights = np.exp(tilt * (x - y) - correlation * (x - y) ** 2)
    return ppenvs.Game.from_function(
        lambda context, own, played: payoff(*own, *played),
        types=[levels, levels],
        actions=[moves, moves],
        prior=(weights / weights.sum())[None],
    )


def relative(profit):
    """The zero-sum payoff in which each side's ``profit(own type, own action, rival's)`` counts."""
    return lambda x, y, a, b: profit(x, a, b) - profit(y, b, a)


def random_field(seed, length, waves=200):
    """A smooth payoff drawn from a Gaussian process with this length scale, by Fourier features."""
    rng = np.random.default_rng(seed)
    frequencies = rng.normal(size=(waves, 4)) / length
    phases = rng.uniform(0, 2 * np.pi, waves)

    def payoff(x, y, a, b):
        points = np.stack(np.broadcast_arrays(x, y, a, b), axis=-1)
        return np.cos(points @ frequencies.T + phases).sum(axis=-1) * np.sqrt(2 / waves)

    return payoff


def shuffled(game, seed):
    """The same game with the codes of its types and actions in no order."""
    rng = np.random.default_rng(seed)
    reward = game.reward_table()
    orders = [rng.permutation(size) for size in reward.shape]
    prior = game.prior[np.ix_(*orders[: game.prior.ndim])]
    return ppenvs.Game.from_tables(prior, reward[np.ix_(*orders)])


def logistic(x):
    """The logistic function."""
    return 1 / (1 + np.exp(-x))


def beats(a, b):
    """1 where ``a`` is the greater, a half in a tie, and otherwise 0."""
    return (1 + np.sign(a - b)) / 2
