"""Log SuperSuit's copies of an environment, here in two worker processes, to one dataset."""

import tempfile

import numpy as np
import supersuit

import ppenvs

COPIES, STEPS = 4, 250


def play(folder, processes, seed=None):
    """Returns player 0's total reward, as the caller saw it."""
    env = ppenvs.ParquetLogger(ppenvs.parallel_env("first_price", types=8, actions=8), folder)
    envs = supersuit.concat_vec_envs_v1(
        supersuit.pettingzoo_env_to_vec_env_v1(env), COPIES, num_cpus=processes
    )
    # SuperSuit gives copy j of process i the seed + i + j, so with several of both, give no seed.
    envs.reset(seed=seed)
    bids = np.random.default_rng(0).integers(8, size=(STEPS, envs.num_envs))
    total = sum(envs.step(actions)[1][::2].sum() for actions in bids)
    envs.close()  # each copy writes a shard of its own
    return total


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        total = play(folder, processes=2)
        rows = ppenvs.load_dataset(folder).to_pandas()
    print(f"played {COPIES * STEPS} episodes, in which player 0 earned {total:.3f}")
    print(f"logged {len(rows)} episodes, in which player 0 earned {rows.reward_0.sum():.3f}")
