"""The behaviours that played a dataset's rows, kept under the labels that its provenance uses.

A header describes a behaviour of small tables in full. Any other has a file beside the shards.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

from ppenvs.data.archives import TABLES_PATTERN
from ppenvs.data.format import Header
from ppenvs.data.provenance import short_digest
from ppenvs.data.stored_game import is_described_in_full
from ppenvs.policies import Behavior, Policy, TablePolicy, UniformPolicy
from ppenvs.policies.behavior_files import load_behavior, save_behavior
from ppenvs.policies.files import KINDS

Place = Behavior | Header | Path
"""A behaviour itself, the header that describes it, or the file that would hold it."""


class Behaviors:
    """What is known of the behaviours behind some rows.

    Args:
        places: Where the behaviour of each label is to be found.
    """

    def __init__(self, places: Mapping[str, Place] | None = None) -> None:
        self._places = dict(places or {})

    @classmethod
    def stored(
        cls, labels: Iterable[str | None], headers: Iterable[Header], folder: Path | None = None
    ) -> "Behaviors":
        """Those of ``labels`` that ``headers`` describe, or that have a file in ``folder``."""
        places: dict[str, Place] = {}
        if folder is not None:
            places = {label: _file(folder, label) for label in labels if label}
        for header in {id(header): header for header in headers}.values():
            label = _described_label(header)
            if label is not None:
                places[label] = header
        return cls(places)

    def find(self, label: str | None) -> Behavior | None:
        """The behaviour with this label, or None if it is not known."""
        place = self._places.get(label or "")
        if isinstance(place, Header):
            return _described(place)
        if isinstance(place, Path):
            return load_behavior(place) if place.exists() else None
        return place

    def store(self, folder: Path, header: Header, labels: Iterable[str | None]) -> None:
        """Write each known behaviour among ``labels`` that ``header`` does not describe."""
        for label in set(labels) - {_described_label(header)}:
            if label is None or _file(folder, label).exists():
                continue
            behavior = self.find(label)
            if behavior is not None and can_be_stored(behavior):
                save_behavior(behavior, _file(folder, label), compress=False)


class HiddenBehaviors(Behaviors):
    """Behaviours under other labels, which lead to no file and no policy, and are never stored.

    A pickled copy knows none.

    Args:
        shown: The behaviours.
        labels: From each new label to the one that ``shown`` knows.
    """

    def __init__(self, shown: Behaviors, labels: Mapping[str | None, str | None]) -> None:
        super().__init__()
        _HIDDEN[self] = shown, dict(labels)

    def find(self, label: str | None) -> Behavior | None:
        shown, labels = _HIDDEN[self]
        return shown.find(labels.get(label))

    def store(self, folder: Path, header: Header, labels: Iterable[str | None]) -> None:
        """Write nothing, since an expert's policy would give the game away."""

    def __repr__(self) -> str:
        return "<hidden>"

    def __deepcopy__(self, memo: object) -> "HiddenBehaviors":
        return self

    def __reduce__(self) -> tuple[type[Behaviors], tuple[()]]:
        return Behaviors, ()


_HIDDEN: WeakKeyDictionary[HiddenBehaviors, tuple[Behaviors, dict[str | None, str | None]]]
_HIDDEN = WeakKeyDictionary()


def can_be_stored(behavior: Behavior) -> bool:
    """Whether every policy is plain arrays. A function may have changed by the time it is asked."""
    return all(policy.kind in KINDS for _, profile in behavior for policy in profile)


def _file(folder: Path, label: str) -> Path:
    return folder / TABLES_PATTERN.replace("*", f"behavior-{short_digest(label)}")


def _described_label(header: Header) -> str | None:
    """The label of the behaviour that a header describes in full, if it does."""
    profiles = header.details.get("behavior")
    if profiles is None or not is_described_in_full(profiles):
        return None
    return short_digest(json.dumps(profiles))


def _described(header: Header) -> Behavior:
    behavior = []
    for profile in header.details["behavior"]:
        policies: list[Policy] = []
        for seat, table in enumerate(profile["policies"]):
            if table == "uniform":
                policies.append(UniformPolicy(header.spec, seat))
            else:
                policies.append(TablePolicy(header.spec, seat, table))
        behavior.append((profile["weight"], policies))
    return behavior
