"""Mechanisms by name."""

from collections.abc import Mapping

from ppenvs.core.checks import choice
from ppenvs.mechanisms import double_auction, one_item
from ppenvs.mechanisms.base import Mechanism

MECHANISMS: dict[str, type[Mechanism]] = {
    "first_price": one_item.FirstPrice,
    "second_price": one_item.SecondPrice,
    "all_pay": one_item.AllPay,
    "lottery": one_item.Lottery,
    "procurement": one_item.Procurement,
    "double_auction": double_auction.DoubleAuction,
}
"""Each name is one that ``make_game`` and ``import_log(rules=...)`` take."""


def make_mechanism(name: str, settings: Mapping[str, float] | None = None) -> Mechanism:
    """Build a registered mechanism.

    Args:
        name: A key of ``MECHANISMS``.
        settings: Values for some of its settings, such as the reserve.

    Returns:
        The mechanism.

    Raises:
        ValueError: The name or a setting is unknown, or a setting is out of range.
    """
    kind = MECHANISMS[choice("rules", name, MECHANISMS)]
    settings = settings or {}
    known = kind.defaults()
    for setting in settings:
        if setting not in known:
            takes = ", ".join(known) or "none"
            raise ValueError(f"{name} has no setting {setting!r}; it takes {takes}")
    return kind.checked(**settings)
