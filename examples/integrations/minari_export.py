"""Export one seat of a catalogue dataset to Minari, read it back, and play in its environment."""

import os
import tempfile

import minari
import numpy as np

import ppenvs

data = ppenvs.load_dataset("first_price/relative-8x8-medium-v0").head(200)
with tempfile.TemporaryDirectory() as store:
    os.environ["MINARI_DATASETS_PATH"] = store  # leave this out to keep the export in ~/.minari
    ppenvs.to_minari(data, "pplearn/first-price-medium-v0", player=0)
    exported = minari.load_dataset("pplearn/first-price-medium-v0")
    episodes = list(exported.iterate_episodes())
    returns = np.array([episode.rewards.sum() for episode in episodes])
    score = minari.get_normalized_score(exported, returns).mean()
    env = exported.recover_environment()  # the same seat, against the logged rival

print(f"{len(episodes)} episodes score {score:.2f}, where uniform play is 0 and a best response 1")
observation, info = env.reset(seed=0)
print("one more episode pays", env.step(2)[1])
