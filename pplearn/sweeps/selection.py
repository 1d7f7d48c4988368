"""Reads the ways in which a sweep's learners or datasets can be listed."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeVar


class _Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...


Item = TypeVar("Item", bound=_Named)


def gather(what: str, given: object, build: Callable[[str | None, Any], list[Item]]) -> list[Item]:
    """The items that a user listed. An item that is given twice counts once.

    Args:
        what: What they are, in the plural, for messages.
        given: One entry, several, or a mapping from names to entries.
        build: Makes the items of an entry, from its name or None, and the entry.

    Returns:
        The items, in the order in which they were given.

    Raises:
        ValueError: If there are none, or two different ones have the same name.
    """
    entries: list[tuple[str | None, object]]
    if isinstance(given, Mapping):
        entries = [(str(name), entry) for name, entry in given.items()]
    elif isinstance(given, str) or callable(given) or not isinstance(given, Iterable):
        entries = [(None, given)]
    else:
        entries = [(None, entry) for entry in given]

    named: dict[str, Item] = {}
    for name, entry in entries:
        for item in build(name, entry):
            if named.setdefault(item.name, item).fingerprint != item.fingerprint:
                raise ValueError(
                    f"two {what} are called {item.name}; give a dictionary from names to {what}"
                )
    if not named:
        raise ValueError(f"a sweep needs one or more {what}")
    return list(named.values())
