"""The files that a command is about to write. It replaces its own results, and nothing else."""

from collections.abc import Callable
from pathlib import Path

from ppenvs.core.files import PathLike
from ppenvs.policies.behavior_files import is_behavior_file
from pplearn.report import authorship

KINDS: dict[str, Callable[[Path], bool]] = {
    "policy": authorship.is_own_policy,
    "behavior": is_behavior_file,
    "table": authorship.is_own_table,
    "report": authorship.is_own_report,
}
"""For each kind of result, whether a file is one that pplearn wrote."""


def check_targets(**targets: PathLike | None) -> None:
    """Refuse, before any work is done, to write a result over a file that may be the user's.

    Args:
        **targets: The path for each of ``KINDS`` that will be written, or None.

    Raises:
        ValueError: If two results would share a file.
        FileExistsError: If a path holds anything but an empty file or a result of that kind.
    """
    paths = {kind: Path(path) for kind, path in targets.items() if path}
    distinct = {path.resolve() for path in paths.values()}
    if len(distinct) < len(paths):
        raise ValueError(f"the {' and the '.join(paths)} each need a file of their own")
    for kind, path in paths.items():
        if not authorship.may_replace(path, KINDS[kind]):
            raise FileExistsError(
                f"{path} exists and is not a {kind} that pplearn wrote, or has been edited; "
                "move it or write elsewhere"
            )
