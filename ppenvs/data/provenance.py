"""Where all of a dataset's rows came from."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ppenvs.data.import_record import DeclaredRules, ImportRecord


@dataclass(frozen=True)
class Segment:
    """Consecutive rows with one origin.

    Attributes:
        rows: The number of rows.
        played_by: A digest of the fixed behaviour that played them. None where it is unknown, as
            for a logger's agents, who may learn as they play.
        profiles: How many profiles of policies that behaviour mixes, or None where that is unknown.
        imported: The import that made them, if one did.
    """

    rows: int
    played_by: str | None = None
    profiles: int | None = None
    imported: ImportRecord | None = None

    @classmethod
    def from_details(cls, details: Mapping[str, Any], rows: int) -> "Segment":
        """The origin of ``rows`` rows whose header has these ``details``."""
        profiles = details.get("behavior")
        if profiles is None:
            return cls(rows, imported=ImportRecord.from_details(details))
        digest = hashlib.sha256(json.dumps(profiles).encode()).hexdigest()[:16]
        return cls(rows, digest, len(profiles))


@dataclass(frozen=True)
class Provenance:
    """The origin of every row. It names no game, so a learner may see it.

    Attributes:
        segments: The origins, in the order of the rows.
    """

    segments: tuple[Segment, ...]

    @property
    def imports(self) -> tuple[ImportRecord, ...]:
        """The imports that made any of the rows."""
        return tuple(segment.imported for segment in self.segments if segment.imported)

    @property
    def rules(self) -> DeclaredRules | None:
        """The mechanism that was declared for the rows, if one was."""
        return self.imports[0].rules if self.imports else None
