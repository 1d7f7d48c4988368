"""A vector step against each kind of opponent, and a step of every seat.

Usage: python benchmarks/speed_batches.py
"""

import time

import gymnasium
import numpy as np

import ppenvs

COPIES = 4096
HIDDEN = 64
SECONDS = 1.0


def network(layout):
    """A softmax network with two hidden layers, for one observation or a batch."""
    rng = np.random.default_rng(0)
    shapes = [(layout.size, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, layout.actions)]
    first, second, last = (rng.normal(0, 0.2, shape).astype(np.float32) for shape in shapes)

    def probabilities(observations):
        hidden = np.maximum(np.maximum(observations @ first, 0) @ second, 0)
        odds = np.exp(hidden @ last)
        return odds / odds.sum(axis=-1, keepdims=True)

    return probabilities


def milliseconds_a_step(env):
    """The mean CPU time of steps with uniform actions."""
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(8)]
    for warming in actions:
        env.step(warming)
    steps = 0
    start = time.process_time()
    while time.process_time() - start < SECONDS:
        env.step(actions[steps % len(actions)])
        steps += 1
    return 1000 * (time.process_time() - start) / steps


def times(name):
    """The time of a step of one game, for each row of the table."""
    game = ppenvs.make_game(name)
    function = network(ppenvs.parallel_env(game).layout)
    opponents = {
        "Against a table": ppenvs.policies.policy_table(game, function, 1),
        "Against a `Batched` network": ppenvs.Batched(function),
        "Against the network as a plain function that returns probabilities": function,
        "The same, returning an action": lambda observation: function(observation).argmax(),
    }
    envs = {
        label: gymnasium.make_vec("ppenvs/FirstPrice-v0", COPIES, game=game, opponent=opponent)
        for label, opponent in opponents.items()
    }
    envs["Every seat, in `batched_env`"] = ppenvs.batched_env(game, COPIES)
    return {label: milliseconds_a_step(env) for label, env in envs.items()}


if __name__ == "__main__":
    auction, poker = times("first_price"), times("leduc")
    print(f"| A step of {COPIES:,} copies | `first_price` | `leduc` |\n| --- | --- | --- |")
    for label in auction:
        print(f"| {label} | {auction[label]:.3g} ms | {poker[label]:.3g} ms |")
