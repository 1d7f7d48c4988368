"""d3rlpy's discrete CQL and behaviour cloning, as learners for ``fit`` and ``benchmark``.

d3rlpy pins a Gymnasium that is too old for ppenvs, so it runs in an environment of its own, whose
Python is ``$D3RLPY_PYTHON``. This file runs in both, and the two exchange plain arrays over a pipe.
Each side imports its own libraries only where it needs them.
"""

import atexit
import io
import os
import subprocess
import sys
from functools import cache

import numpy as np

STEPS = 500  # about a second; d3rlpy's own benchmarks take 100,000 or more
BATCH = 256
HIDDEN_UNITS = [64, 64]
LEARNING_RATE = 3e-3  # far above d3rlpy's default, which suits its long runs
TARGET_UPDATES = 20  # in a run: enough to carry a last step's reward back to the first
ALPHA = 0.1  # CQL's penalty, which did better on tuning ids than d3rlpy's default of 1
LENGTH_BYTES = 8


def send(pipe, arrays):
    """Write some named arrays, after their length in bytes."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    pipe.write(buffer.tell().to_bytes(LENGTH_BYTES) + buffer.getvalue())
    pipe.flush()


def receive(pipe):
    """The arrays that ``send`` wrote, or None if the other side has ended."""
    length = int.from_bytes(pipe.read(LENGTH_BYTES))
    return dict(np.load(io.BytesIO(pipe.read(length)))) if length else None


# In d3rlpy's environment


def train(job):
    """A trained algorithm, from a job's transitions and settings."""
    import d3rlpy

    d3rlpy.seed(int(job["seed"]))
    steps = int(job["steps"])
    encoder = d3rlpy.models.VectorEncoderFactory(HIDDEN_UNITS)
    shared = {"learning_rate": LEARNING_RATE, "encoder_factory": encoder}
    if job["method"] == "bc":
        config = d3rlpy.algos.DiscreteBCConfig(beta=0.0, **shared)  # beta would flatten the odds
    else:
        interval = max(1, steps // TARGET_UPDATES)
        config = d3rlpy.algos.DiscreteCQLConfig(
            alpha=float(job["alpha"]), gamma=1.0, target_update_interval=interval, **shared
        )
    algorithm = config.create()
    # Left to itself, d3rlpy takes the highest logged action for the last, and experts skip many.
    algorithm.create_impl(job["observations"].shape[1:], int(job["action_count"]))

    names = "observations", "actions", "rewards", "next_observations", "terminals"
    columns = {name: np.float32(job[name]).reshape(len(job[name]), -1) for name in names}
    for _ in range(steps):  # as algorithm.fit does, which gathers each batch a row at a time
        rows = np.random.randint(len(job["actions"]), size=BATCH)  # noqa: NPY002
        batch = d3rlpy.dataset.TransitionMiniBatch(
            **{name: column[rows] for name, column in columns.items()},
            next_actions=np.zeros((BATCH, 1), np.float32),  # which neither algorithm reads
            intervals=np.ones((BATCH, 1), np.float32),
            transitions=[],
        )
        algorithm.update(batch)
    return algorithm


def action_scores(algorithm, job):
    """``[queries, actions]``: the logits of behaviour cloning, or the Q-values of CQL."""
    import torch

    queries = job["queries"]
    if job["method"] == "bc":
        with torch.no_grad():
            return algorithm.impl.modules.imitator(torch.from_numpy(queries)).logits.numpy()
    actions = [np.full(len(queries), action) for action in range(job["action_count"])]
    return np.column_stack([algorithm.predict_value(queries, action) for action in actions])


def serve():
    """Answer jobs until the pipe closes."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that d3rlpy's log stays out of them
    while (job := receive(sys.stdin.buffer)) is not None:
        send(answers, {"scores": action_scores(train(job), job)})


# In pplearn's environment


@cache
def trainer():
    """The process that trains. One serves every fit, as its imports take longer than a fit."""
    python = os.environ.get("D3RLPY_PYTHON")
    if not python:
        raise ValueError("set D3RLPY_PYTHON to the Python of an environment that has d3rlpy")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([python, "-I", __file__, "--serve"], **pipes)
    atexit.register(process.communicate)
    return process


def decision_points(data, player):
    """The observation ``[n, size]`` and legal actions ``[n, A]`` at each row of a policy."""
    import ppenvs

    if data.spec.stages is None:
        contexts, types, actions = data.spec.policy_shape(player)
        observations = ppenvs.Layout(data.spec).every_observation(player, np.arange(contexts))
        return observations, np.ones((contexts * types, actions), bool)
    protocol = data.protocol()
    information = protocol.tree.information[player]
    return protocol.layout.observations(information.view()), information.legal


def learned_scores(data, player, **settings):
    """``[C, X, A]``: what d3rlpy thinks of each action, and minus infinity for an illegal one."""
    queries, legal = decision_points(data, player)
    job = data.to_arrays(player) | settings | {"queries": queries, "action_count": legal.shape[1]}
    process = trainer()
    try:
        send(process.stdin, job)
        answer = receive(process.stdout)
    except BrokenPipeError:
        answer = None
    except BaseException:  # such as Ctrl-C, after which the next fit would get this one's answer
        trainer.cache_clear()
        process.kill()
        raise
    if answer is None:
        trainer.cache_clear()
        raise RuntimeError("d3rlpy's process ended without an answer; its own error is on stderr")
    scores = np.where(legal, np.float64(answer["scores"]), -np.inf)
    return scores.reshape(len(data.spec.contexts), -1, legal.shape[1])


def cql(data, player, seed, steps=STEPS, alpha=ALPHA):
    """Conservative Q-learning, with the rivals as part of the environment. It acts greedily."""
    values = learned_scores(data, player, method="cql", seed=seed, steps=steps, alpha=alpha)
    return np.eye(values.shape[2])[values.argmax(axis=2)]


def bc(data, player, seed, steps=STEPS):
    """Behaviour cloning by a network. It draws its actions, as the logged player did."""
    from scipy.special import softmax

    return softmax(learned_scores(data, player, method="bc", seed=seed, steps=steps), axis=2)


def main():
    """Each learner's exploitability over uniform play's, on a log of experts and on a tree."""
    import ppenvs
    import pplearn

    experts = ppenvs.load_dataset("first_price/relative-8x8-expert-v0").sample(10_000)
    auctions = ppenvs.load_dataset("hard/moves-tune-1-v0").sample(10_000)
    scores = {}
    for name, data in ("experts", experts), ("auctions", auctions):
        uniform = pplearn.evaluate(data.game(), None).exploitability
        for learner in cql, bc:
            policy = pplearn.fit(data, learner).policy
            score = pplearn.evaluate(data.game(), policy).exploitability / uniform
            scores[name, learner.__name__] = score
            print(f"{learner.__name__} on {name}: {score:.3f}")
    return scores


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        scores = main()
