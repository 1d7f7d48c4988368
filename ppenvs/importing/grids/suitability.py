"""Checks the arguments against the players that a log turned out to have."""

from collections.abc import Sequence

import pandas as pd

from ppenvs.importing.episodes.log import Log
from ppenvs.importing.grids.rewards import require_numbers
from ppenvs.mechanisms import KnownRules


def has_buyer_and_seller(known: KnownRules) -> bool:
    """Whether one of the first two seats sells to the other."""
    return known.mechanism.sells(0) != known.mechanism.sells(1)


def require_suitable(
    log: Log, known: KnownRules | None, objective: str, symmetric: bool | None, buyer: str | None
) -> None:
    """Refuse arguments that do not suit the players that the log turned out to have."""
    if objective == "relative" and log.players != 2:
        raise ValueError(f"the relative objective needs two players, not {log.players}")
    if buyer is not None and not (known and has_buyer_and_seller(known)):
        raise ValueError("buyer belongs to rules with a buyer and a seller, so leave it out")
    if known is None:
        return
    known.mechanism.require_players(known.name, log.players)
    if symmetric and not known.mechanism.alike:
        raise ValueError(f"the seats of a {known.name} are not symmetric")
    require_numbers(log.types + log.actions, "rules need types and actions that are numbers")


def allowed_actions(
    given: Sequence[Sequence[object]] | None, count: int, what: str = "players"
) -> list[list[object]] | None:
    """``action_values`` as a list for each of ``count`` players, or parts of a bid."""
    if given is None:
        return None
    is_list = pd.api.types.is_list_like
    if is_list(given) and not any(map(is_list, given)):
        return [list(given)] * count
    if not is_list(given) or len(given) not in (1, count) or not all(map(is_list, given)):
        raise ValueError(
            f"action_values needs a list of actions for each of the {count} {what}, "
            "or one list for all"
        )
    return [list(own) for own in given] * (count // len(given))
