"""What an import observed, was told, dropped, binned and repaired, as its rows' header has it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ppenvs.core.checks import Json

TypeStatus = Literal["logged", "absent", "unknown"]
"""A seat's private information: in the log, declared not to exist, or neither."""

ROLES = ("context", "types", "actions", "reward", "episode", "player", "cluster")
GAP_REASON = "in an episode with no "
"""How the receipt's reason begins for episodes with an empty cell. The column's name follows."""
SIZE_REASON = "in groups of another size than "
COPY_REASON = "copies of earlier rows"


@dataclass(frozen=True)
class DeclaredRules:
    """The mechanism that the owner of a log says was in force.

    Attributes:
        name: The mechanism's name, such as ``first_price``.
        settings: Its settings, such as the reserve, in the log's own currency. A field log's may
            be the names of columns.
    """

    name: str
    settings: Json


@dataclass(frozen=True)
class Dropped:
    """Rows of the user's table that one rule left out.

    Attributes:
        reason: The rule, in the receipt's words.
        count: The number of rows.
    """

    reason: str
    count: int

    @property
    def gap(self) -> str | None:
        """The column whose empty cells dropped these rows' episodes, if that is the reason."""
        if not self.reason.startswith(GAP_REASON):
            return None
        return self.reason.removeprefix(GAP_REASON)

    @property
    def selective(self) -> bool:
        """Whether episodes went for something that happened in them: a gap, or their size."""
        return self.reason.startswith((GAP_REASON, SIZE_REASON))


@dataclass(frozen=True)
class ImportRecord:
    """One import.

    Attributes:
        columns: The user's column names for each role: ``context``, ``types``, ``actions``,
            ``reward``, ``episode``, ``player`` and ``cluster``. With one row a player, one name
            serves every seat. A field log's ``reward`` lists its ``won`` and ``price``.
        rules: The declared mechanism, or None where rewards came from columns.
        seats: Who sits in each seat, in the receipt's words.
        types: For each seat, whether its type was logged, declared absent, or is unknown. Where
            several seats were given the same values, they are one seat's and the rest are unknown.
        actions_declared: Whether the action grids hold every action that was allowed. Otherwise
            they hold the logged ones and, under declared rules, some more.
        binned: The roles (``context``, ``types``, ``actions``) in which some column was binned.
        dropped: What was left out.
        ranked_seats: Whether the file's seats were only a ranking by bid or outcome, so that the
            import dealt each episode's players to the seats at random. None where the import did
            not look, so that the stored seats may still be a ranking.
        suspected_copies: Whether episodes repeat more than chance allows, though the import could
            not tell which are copies.
        filters: The columns by which ``where`` chose rows.
        receipt: The receipt as it is stored and shown.
    """

    columns: Mapping[str, Sequence[str]]
    rules: DeclaredRules | None
    seats: tuple[str, ...]
    types: tuple[TypeStatus, ...]
    actions_declared: bool
    binned: tuple[str, ...]
    dropped: tuple[Dropped, ...]
    ranked_seats: bool | None
    suspected_copies: bool
    filters: tuple[str, ...]
    receipt: Json

    @property
    def screened(self) -> bool:
        """Whether the import looked for ranked seats, copies, repeated prices and placeholders."""
        return self.ranked_seats is not None

    @property
    def gaps(self) -> dict[str, int]:
        """For each column whose empty cells dropped episodes, the number of rows that went."""
        return {drop.gap: drop.count for drop in self.dropped if drop.gap is not None}

    @classmethod
    def from_details(cls, details: Json) -> "ImportRecord | None":
        """Read the record from a header.

        Args:
            details: The header's ``details``. Where it has no ``findings``, the columns and the
                receipt give what they can.

        Returns:
            The record, or None if the rows were not imported.
        """
        if "receipt" not in details:
            return None
        receipt = details["receipt"]
        findings = details.get("findings", {})
        columns = {role: tuple(details["columns"][role]) for role in ROLES}
        seats = tuple(receipt["seats"])
        return cls(
            columns=columns,
            rules=DeclaredRules(**details["rules"]) if "rules" in details else None,
            seats=seats,
            types=tuple(findings.get("types") or _types_by_name(columns["types"], len(seats))),
            actions_declared=findings.get("actions_declared", False),
            binned=tuple(findings.get("binned", _binned_by_name(columns, receipt["bins"]))),
            dropped=tuple(Dropped(drop["reason"], drop["count"]) for drop in receipt["dropped"]),
            ranked_seats=findings.get("ranked_seats"),
            suspected_copies=findings.get("suspected_copies", False),
            filters=tuple(findings.get("filters", ())),
            receipt=receipt,
        )


def _types_by_name(names: Sequence[str], players: int) -> list[TypeStatus]:
    """A column that is named for several seats counts as the first one's."""
    if not names:
        return ["unknown"] * players
    if len(names) == 1:
        return ["logged"] * players
    return ["unknown" if name in names[:seat] else "logged" for seat, name in enumerate(names)]


def _binned_by_name(columns: Mapping[str, Sequence[str]], bins: Json) -> list[str]:
    names = {title.split(" of seat ")[0] for title in bins}
    return [role for role in ("context", "types", "actions") if names & set(columns[role])]
