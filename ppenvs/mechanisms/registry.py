"""Mechanisms by name."""

from collections.abc import Iterator, Mapping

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


class MissingMechanismError(ValueError):
    """A stored log's rules are a user's own mechanism, which this process has not defined."""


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


def _family(kind: type[Mechanism]) -> Iterator[type[Mechanism]]:
    """A class, and all that descend from it."""
    yield kind
    for subclass in kind.__subclasses__():
        yield from _family(subclass)


def recall_mechanism(name: str) -> None:
    """Make sure that the rules which a log stores by name are known.

    A log holds no code, and never makes any run. So the mechanism must be registered under that
    name, or be a class of that name which the program has already defined.

    Args:
        name: The name that the log stores.

    Raises:
        MissingMechanismError: If there is no such class, or there are several.
    """
    if name in MECHANISMS:
        return
    # Of a notebook's definitions in one place, the latest counts.
    kinds = (kind for base in Mechanism.__subclasses__() for kind in _family(base))
    named = (kind for kind in kinds if kind.__name__ == name)
    defined = {(kind.__module__, kind.__qualname__): kind for kind in named}
    if len(defined) != 1:
        raise MissingMechanismError(
            f"this log was imported under the rules {name!r}, whose code it does not store: "
            f"call ppenvs.register_mechanism({name!r}, YourClass) first, or give the command "
            "--mechanism your_module:YourClass"
        )
    add_mechanism(name, *defined.values())


def name_of(kind: type[Mechanism]) -> str:
    """The name of a ``kind`` of mechanism, which is added under its class's if it has none."""
    for name, known in MECHANISMS.items():
        if known is kind:
            return name
    add_mechanism(kind.__name__, kind)
    return kind.__name__
