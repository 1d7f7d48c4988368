"""Export one seat of a catalogue dataset to Minari, and read it back with Minari alone."""

import os
import tempfile

import minari

import ppenvs

data = ppenvs.load_dataset("first_price/relative-8x8-medium-v0").head(200)
with tempfile.TemporaryDirectory() as store:
    os.environ["MINARI_DATASETS_PATH"] = store  # leave this out to keep the export in ~/.minari
    ppenvs.to_minari(data, "pplearn/first-price-medium-v0", player=0)
    episodes = list(minari.load_dataset("pplearn/first-price-medium-v0").iterate_episodes())

mean = sum(episode.rewards.sum() for episode in episodes) / len(episodes)
print(f"{len(episodes)} episodes with a mean reward of {mean:.4f}")
