"""One seat of a dataset as a local Minari dataset."""

import shutil
import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from ppenvs.catalog.loading import load_dataset
from ppenvs.core.checks import TooLargeError
from ppenvs.core.files import PathLike
from ppenvs.core.observations import Layout
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import reward_columns
from ppenvs.envs.dealer import vector_space

MOST_EPISODES = 10**5  # Minari stores each episode as an HDF5 group of its own


def to_minari(data: Dataset | PathLike, dataset_id: str, player: int = 0, **metadata: Any) -> Any:
    """Store what ``player`` saw, did and earned under a new Minari id, and return the ``MinariDataset``.

    ``metadata`` (``author``, ``description`` and so on) goes to ``minari.create_dataset_from_buffers``.
    """
    data = load_dataset(data)
    player = data.spec.seat(player)
    if len(data) > MOST_EPISODES:
        raise TooLargeError(
            f"a Minari export holds at most {MOST_EPISODES:,} episodes, not {len(data):,}; export data.head(rows)"
        )
    try:
        import h5py  # noqa: F401
        import minari
        from minari.data_collector import EpisodeBuffer
        from minari.storage import get_dataset_path
    except ImportError:
        raise ImportError(
            'the export needs Minari: run pip install ".[minari]" in pplearn\'s folder'
        ) from None
    try:
        minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise ValueError(
            f"Minari does not accept the id {dataset_id!r}; one that it does is 'namespace/name-v0'"
        ) from None
    if (folder := get_dataset_path(dataset_id)).exists():
        raise ValueError(f"Minari already has a dataset called {dataset_id}; choose another id")
    arrays, layout = data.to_arrays(player), Layout(data.spec)
    views = np.stack([arrays["observations"], arrays["next_observations"]], axis=1)
    rewards = np.asarray(
        data.to_arrow([reward_columns(data.spec)[player]])[0]
    )  # Minari keeps float64
    episodes = [
        EpisodeBuffer(
            observations=view,
            actions=action,
            rewards=reward,
            terminations=[True],
            truncations=[False],
        )
        for view, action, reward in zip(
            views, arrays["actions"][:, None], rewards[:, None], strict=True
        )
    ]
    described = {
        "description": f"Player {player} of {data.game_name or 'a log'}: {data.spec.describe()}"
    }
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", ".* is (set to )?None", UserWarning
            )  # one for each optional field
            return minari.create_dataset_from_buffers(
                dataset_id,
                episodes,
                observation_space=vector_space(layout.size),
                action_space=spaces.Discrete(layout.actions),
                **described | metadata,
            )
    except BaseException:
        shutil.rmtree(
            folder, ignore_errors=True
        )  # Minari would list a part of the episodes as the dataset
        raise
