"""The catalogue's datasets, by suite and by id."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import filter as matching

from ppenvs.catalog.base import Entry
from ppenvs.catalog.hard import HARD_ENTRIES, HARD_PREFIX
from ppenvs.catalog.standard import STANDARD_ENTRIES
from ppenvs.core.checks import choice

SUITES: dict[str, Sequence[Entry]] = {"standard": STANDARD_ENTRIES, "hard": HARD_ENTRIES}
ENTRIES = {entry.id: entry for entry in [*STANDARD_ENTRIES, *HARD_ENTRIES]}
ID_PATTERN = re.compile(rf"(\w+/(profit|relative)|{HARD_PREFIX}\w+-(tune|test))-[\w-]+")


def dataset_ids(pattern: str = "*", suite: str | None = None) -> list[str]:
    """List a suite of the catalogue.

    Args:
        pattern: A shell pattern, such as ``first_price/*-expert-v0`` or ``hard/*-test-*``.
        suite: ``"standard"`` or ``"hard"``. By default it is the standard one, unless the pattern
            begins with ``hard/``.

    Returns:
        The suite's ids that match the pattern, each of which ``load_dataset`` opens.

    Raises:
        ValueError: If there is no such suite.
    """
    if suite is None:
        suite = "hard" if pattern.startswith(HARD_PREFIX) else "standard"
    entries = SUITES[choice("suite", suite, SUITES)]
    return matching([entry.id for entry in entries], pattern)


def select(pattern: str, suite: str | None = None) -> list[Entry]:
    """The entries that an id or a pattern names, as in ``dataset_ids``.

    Raises:
        ValueError: If there are none.
    """
    ids = dataset_ids(pattern, suite)
    if ids:
        return [ENTRIES[name] for name in ids]
    missing = f"the {suite} suite" if suite else "the catalogue"
    closest = get_close_matches(pattern, ENTRIES, 1)
    hint = f"; the closest is {closest[0]}" if closest and pattern not in ENTRIES else ""
    raise ValueError(
        f"{missing} has no dataset {pattern!r}{hint}; 'pplearn datasets' lists the standard "
        f"suite, and a pattern for the hard one begins with {HARD_PREFIX}"
    )
