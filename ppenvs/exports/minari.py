"""One seat of a dataset as a local Minari dataset."""

import shutil
import warnings
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from ppenvs.catalog.loading import load_dataset
from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.continuous import ContinuousLayout, ContinuousSpec
from ppenvs.core.files import PathLike
from ppenvs.core.limits import MOST_MINARI_EPISODES
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import reward_columns
from ppenvs.envs.spaces import action_space, observation_space, vector_space

if TYPE_CHECKING:
    from minari import MinariDataset
    from minari.data_collector import EpisodeBuffer


def to_minari(
    data: Dataset | PathLike, dataset_id: str, player: int = 0, **metadata: object
) -> "MinariDataset":
    """Store what one player saw, did and earned in Minari's local store.

    Args:
        data: A dataset, its path or its id in the catalogue.
        dataset_id: A Minari id that is not taken, such as ``namespace/name-v0``.
        player: The seat.
        **metadata: ``author``, ``description`` and so on, for Minari.

    Returns:
        The Minari dataset.

    Raises:
        ValueError: If the id is malformed or taken.
        TooLargeError: If there are more than 100,000 episodes.
        ImportError: If Minari is not installed.
    """
    data = load_dataset(data)
    player = data.spec.seat(player)
    if len(data) > MOST_MINARI_EPISODES:
        raise TooLargeError(
            f"a Minari export holds at most {MOST_MINARI_EPISODES:,} episodes, "
            f"not {len(data):,}; export data.head(rows)"
        )
    try:
        import h5py  # noqa: F401
        import minari
    except ImportError:
        raise ImportError(
            'the export needs Minari: run pip install ".[minari]" in pplearn\'s folder'
        ) from None

    folder = _unused_folder(dataset_id)
    arrays = data.to_arrays(player)
    _, size = arrays["observations"].shape
    observations, actions = _spaces(data.spec, size)
    description = f"Player {player} of {data.game_name or 'a log'}: {data.spec.describe()}"
    options: dict[str, Any] = {"description": description, **metadata}
    try:
        with warnings.catch_warnings():
            # Minari warns of each optional field that is left out.
            warnings.filterwarnings("ignore", ".* is (set to )?None", UserWarning)
            return minari.create_dataset_from_buffers(
                dataset_id,
                _episodes(data, player, arrays),
                observation_space=observations,
                action_space=actions,
                **options,
            )
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Minari would list the part as a whole dataset
        raise


def _spaces(spec: Spec, size: int) -> tuple[spaces.Box, spaces.Space[Any]]:
    """The spaces of a seat's observations, which have ``size`` entries, and of its actions."""
    if isinstance(spec, ContinuousSpec):
        layout = ContinuousLayout(spec)
        return observation_space(layout), action_space(layout)
    return vector_space(size), spaces.Discrete(max(map(len, spec.actions)))


def _unused_folder(dataset_id: str) -> Path:
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise ValueError(
            f"Minari does not accept the id {dataset_id!r}; one that it does is 'namespace/name-v0'"
        ) from None
    folder = Path(get_dataset_path(dataset_id))
    if folder.exists():
        raise ValueError(f"Minari already has a dataset called {dataset_id}; choose another id")
    return folder


def _episodes(data: Dataset, player: int, arrays: dict[str, Array]) -> list["EpisodeBuffer"]:
    from minari.data_collector import EpisodeBuffer

    column = reward_columns(data.spec)[player]
    rewards = np.asarray(data.to_arrow([column])[column])  # in float64, which Minari keeps
    stops = np.flatnonzero(arrays["terminals"]) + 1

    def with_the_last(name: str, steps: slice) -> Array:
        return np.concatenate([arrays[name][steps], arrays[f"next_{name}"][steps][-1:]])

    episodes = []
    for start, stop in pairwise([0, *stops]):
        steps = slice(start, stop)
        infos = {}
        if "action_masks" in arrays:
            infos["action_mask"] = with_the_last("action_masks", steps)
        episode = EpisodeBuffer(
            observations=with_the_last("observations", steps),
            actions=arrays["actions"][steps],
            rewards=rewards[steps],
            terminations=arrays["terminals"][steps].tolist(),
            truncations=arrays["timeouts"][steps].tolist(),
            infos=infos or None,
        )
        episodes.append(episode)
    return episodes
