"""What an import observed, was told, dropped and binned, as its rows' header stores it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class DeclaredRules:
    """The mechanism that the owner of a log says was in force.

    Attributes:
        name: The mechanism's name, such as ``first_price``.
        settings: Its settings, such as the reserve, in the log's own currency.
    """

    name: str
    settings: Mapping[str, float]


@dataclass(frozen=True)
class Dropped:
    """Rows of the user's table that one rule left out.

    Attributes:
        reason: The rule, in the receipt's words.
        count: The number of rows.
        selective: Whether whole episodes went for something that happened in them.
    """

    reason: str
    count: int
    selective: bool


@dataclass(frozen=True)
class ImportRecord:
    """One import.

    Attributes:
        columns: The user's column names for each role, such as ``types`` and ``actions``.
        rules: The declared mechanism, or None where rewards came from columns.
        dropped: What was left out.
        receipt: The receipt as it is stored and shown.
    """

    columns: Mapping[str, Any]
    rules: DeclaredRules | None
    dropped: tuple[Dropped, ...]
    receipt: Mapping[str, Any]

    @classmethod
    def from_details(cls, details: Mapping[str, Any]) -> "ImportRecord | None":
        """The record in a header's ``details``, or None if the rows were not imported."""
        if "receipt" not in details:
            return None
        receipt = details["receipt"]
        rules = DeclaredRules(**details["rules"]) if "rules" in details else None
        dropped = tuple(
            Dropped(drop["reason"], drop["count"], drop["reason"].startswith("in "))
            for drop in receipt["dropped"]
        )
        return cls(details["columns"], rules, dropped, receipt)
