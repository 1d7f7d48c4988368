"""One seat of a dataset as a local Minari dataset."""

import shutil
import warnings
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ppenvs.catalog.loading import load_dataset
from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.continuous import ContinuousLayout, ContinuousSpec
from ppenvs.core.files import PathLike
from ppenvs.core.limits import MOST_MINARI_EPISODES
from ppenvs.core.progress import working
from ppenvs.core.spec import Spec
from ppenvs.data.behaviors import can_be_stored
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import reward_columns
from ppenvs.engine import Game
from ppenvs.envs.spaces import action_space, observation_space, vector_space
from ppenvs.exports.logged_rivals import LoggedRivalsEnv, load_rivals, reference_scores, save_rivals
from ppenvs.policies.seating import Behavior, fixed_behavior

if TYPE_CHECKING:
    from minari import MinariDataset
    from minari.data_collector import EpisodeBuffer

RIVALS_FOLDER = "data/ppenvs"
"""Where in an export the game and the rivals lie, so that they are copied with it."""
REFERENCE_SCORES = ("ref_min_score", "ref_max_score")


@working("exporting")
def to_minari(
    data: Dataset | PathLike,
    dataset_id: str,
    player: int = 0,
    *,
    behavior: object = None,
    **metadata: object,
) -> "MinariDataset":
    """Store what one player saw, did and earned in Minari's local store.

    If the game is on grids and the rivals are known, ``recover_environment`` gives the seat against
    them. The reference scores are then what uniform play and a best response earn there.

    Args:
        data: A dataset, its path or its id in the catalogue.
        dataset_id: A Minari id that is not taken, such as ``namespace/name-v0``.
        player: The seat.
        behavior: What played the rows, as ``generate`` takes it, where the log does not know.
        **metadata: ``author``, ``description`` and so on, for Minari.

    Returns:
        The Minari dataset.

    Raises:
        ValueError: If the id is malformed or taken, or ``behavior`` cannot be used.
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
    try:
        rivals = _rivals(data, behavior)
    except ValueError as error:
        if behavior is not None:
            raise
        rivals = None
        description += f". It names no environment: {error}"
    options: dict[str, Any] = {"description": description, **metadata}
    scores = {}
    if {"env", "expert_policy"} & set(metadata):  # the caller takes care of both
        rivals = None
    if rivals is not None:
        options["env"] = _environment(data.game(), player, rivals, dataset_id)
        scores = _reference_scores(data.game(), player, rivals)
        # Given scores, Minari would make the environment before its files are there.
        scores |= {name: options.pop(name) for name in REFERENCE_SCORES if name in options}

    try:
        with warnings.catch_warnings():
            # Minari warns of each optional field that is left out.
            warnings.filterwarnings("ignore", ".* is (set to )?None", UserWarning)
            exported = minari.create_dataset_from_buffers(
                dataset_id,
                _episodes(data, player, arrays),
                observation_space=observations,
                action_space=actions,
                **options,
            )
        if rivals is not None:
            save_rivals(data, rivals, folder / RIVALS_FOLDER)
            exported.storage.update_metadata(scores)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Minari would list the part as a whole dataset
        raise
    return exported


def recovered_env(dataset_id: str, player: int, render_mode: str | None = None) -> LoggedRivalsEnv:
    """The environment of an export in the local store. Exports name this function, so it stays."""
    from minari.storage import get_dataset_path

    return load_rivals(Path(get_dataset_path(dataset_id), RIVALS_FOLDER), player, render_mode)


def _rivals(data: Dataset, given: object) -> Behavior:
    """The behaviour that played the rows, or a ``ValueError`` that says why none can be stored."""
    game = data.game()
    if isinstance(data.spec, ContinuousSpec):
        raise ValueError("rivals who bid continuously cannot be stored")
    if given is None and game.players > 1:
        return data.behavior()
    behavior = fixed_behavior(game, given)
    if not can_be_stored(behavior):
        raise ValueError("a function cannot be stored as a rival; pass its table")
    return behavior


def _environment(game: Game, player: int, rivals: Behavior, dataset_id: str) -> LoggedRivalsEnv:
    env = LoggedRivalsEnv(game, player, rivals)
    arguments = {"dataset_id": dataset_id, "player": player}
    env.spec = EnvSpec("ppenvs/LoggedRivals-v0", f"{__name__}:recovered_env", kwargs=arguments)
    return env


def _reference_scores(game: Game, player: int, rivals: Behavior) -> dict[str, object]:
    """Minari's metadata, which is empty where the game is too large to be scored exactly."""
    try:
        return dict(zip(REFERENCE_SCORES, reference_scores(game, player, rivals), strict=True))
    except TooLargeError:
        return {}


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
