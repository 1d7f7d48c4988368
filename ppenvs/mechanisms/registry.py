"""Mechanisms by name."""

from collections.abc import Mapping

from ppenvs.mechanisms import bundles, double_auction, multi_unit, one_item, position
from ppenvs.mechanisms.base import Choice, Mechanism

MECHANISMS: dict[str, type[Mechanism]] = {
    "first_price": one_item.FirstPrice,
    "second_price": one_item.SecondPrice,
    "all_pay": one_item.AllPay,
    "lottery": one_item.Lottery,
    "procurement": one_item.Procurement,
    "double_auction": double_auction.DoubleAuction,
    "third_price": one_item.ThirdPrice,
    "multi_unit": multi_unit.MultiUnit,
    "position": position.PositionAuction,
    "llg": bundles.LocalLocalGlobal,
    "split_award": bundles.SplitAward,
}
"""Each name is one that ``make_game`` and ``import_log(rules=...)`` take."""


def make_mechanism(name: str, settings: Mapping[str, Choice] | None = None) -> Mechanism:
    """Build a registered mechanism.

    Args:
        name: A key of ``MECHANISMS``.
        settings: Values for some of its settings, such as the reserve.

    Returns:
        The mechanism.

    Raises:
        ValueError: The name or a setting is unknown, or a setting is out of range.
    """
    if not isinstance(name, str) or name not in MECHANISMS:
        raise ValueError(
            f"unknown rules {name!r}; choose from {', '.join(MECHANISMS)}, or make a mechanism of "
            "your own known under this name with ppenvs.register_mechanism"
        )
    kind = MECHANISMS[name]
    settings = settings or {}
    known = kind.defaults()
    for setting in settings:
        if setting not in known:
            takes = ", ".join(known) or "none"
            raise ValueError(f"{name} has no setting {setting!r}; it takes {takes}")
    return kind.checked(**settings)


def add_mechanism(name: str, kind: type[Mechanism]) -> None:
    """Make a mechanism known by name, so that a log can say which rules were in force.

    Args:
        name: The key of ``MECHANISMS``.
        kind: A subclass of ``Mechanism``.

    Raises:
        ValueError: It is no mechanism, a setting has no default, or the name is another's.
    """
    if not (isinstance(kind, type) and issubclass(kind, Mechanism)):
        raise ValueError(f"{name!r} must be given a subclass of Mechanism, not {kind!r}")
    try:
        kind()
    except TypeError as error:
        raise ValueError(
            f"{kind.__name__} needs an outcome method and a default for each setting: {error}"
        ) from None
    known = MECHANISMS.get(name, kind)
    # A notebook may run its own cell again.
    if (known.__module__, known.__qualname__) != (kind.__module__, kind.__qualname__):
        raise ValueError(f"rules called {name!r} are already registered; choose another name")
    MECHANISMS[name] = kind


def name_of(kind: type[Mechanism]) -> str:
    """The name of a ``kind`` of mechanism, which is added under its class's if it has none."""
    for name, known in MECHANISMS.items():
        if known is kind:
            return name
    add_mechanism(kind.__name__, kind)
    return kind.__name__
