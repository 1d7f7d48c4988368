"""The file of a behaviour: a NumPy archive of its weights and of its policies' own files."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ppenvs.core.files import PathLike
from ppenvs.policies.archive import read_archive, write_archive
from ppenvs.policies.files import DAMAGE, load_policy
from ppenvs.policies.seating import Behavior

KIND = "behavior"


def save_behavior(behavior: Behavior, path: PathLike, *, compress: bool = True) -> None:
    """Write weighted profiles of policies to a file that ``load_behavior`` reads.

    Args:
        behavior: ``[(weight, profile), ...]``.
        path: The file's exact name. A file that is there is replaced.
        compress: Whether to make the file small, which takes longer.
    """
    files = {}
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "policy")
        for number, (_, profile) in enumerate(behavior):
            for seat, policy in enumerate(profile):
                policy.save(scratch, compress=False)
                files[f"policy_{number}_{seat}"] = np.fromfile(scratch, np.uint8)
    weights = [weight for weight, _ in behavior]
    header = {"kind": KIND, "weights": weights, "players": len(behavior[0][1])}
    write_archive(path, header, files, compress)


def is_behavior_file(path: PathLike) -> bool:
    """Whether ``path`` is a file that ``save_behavior`` wrote."""
    try:
        with open(path, "rb") as file:
            return bool(read_archive(file)[0]["kind"] == KIND)
    except (KeyError, *DAMAGE):
        return False


def load_behavior(path: PathLike) -> Behavior:
    """Read a behaviour that ``result.next_behavior.save`` or ``pplearn inspect --out`` wrote.

    Args:
        path: The file.

    Returns:
        ``[(weight, profile), ...]``, as ``generate`` takes it.

    Raises:
        ValueError: The file is damaged, is not a behaviour, or is of a newer format.
        OSError: The file cannot be opened.
    """
    with open(path, "rb") as file, TemporaryDirectory() as folder:
        scratch = Path(folder, "policy")
        behavior = []
        try:
            header, files = read_archive(file)
            for number, weight in enumerate(header["weights"]):
                profile = []
                for seat in range(header["players"]):
                    files[f"policy_{number}_{seat}"].tofile(scratch)
                    profile.append(load_policy(scratch))
                behavior.append((weight, profile))
        except KeyError as error:
            raise ValueError(f"{path} is not a readable behaviour: it has no {error}") from None
        except DAMAGE as error:
            raise ValueError(f"{path} is not a readable behaviour: {error}") from None
    return behavior
