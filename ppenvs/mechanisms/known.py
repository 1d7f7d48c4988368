"""A mechanism in a log's own currency: what ``import_log(rules=...)`` declares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, round_lattice
from ppenvs.core.sampling import stream, uniform
from ppenvs.core.spec import Spec
from ppenvs.mechanisms.base import ROUNDING, Choice, Mechanism, Parts, as_parts
from ppenvs.mechanisms.registry import make_mechanism, name_of, recall_mechanism
from ppenvs.mechanisms.rules import MechanismRules
from ppenvs.mechanisms.vectors import by_part, profit_ends

MOST_OFFERED = 64
"""Actions added to the logged ones. Steps of a 64th of the types' span cost about 1% of profit."""
ROWS_CONSULTED = 2**14
"""Rows that decide which actions are offered: enough to place a mean to 1% of a deviation."""
NEAR_ZERO = 0.1
"""Values that start below this share of the highest are taken to run from 0."""
TIE_BREAK = 1e-8
"""The relative step that breaks a tie: ten times the slack that mechanisms allow."""
RANGE_DIGITS = 6
"""Significant digits of a reward range. Rounding outwards to them makes up for ``TIE_BREAK``."""
SEARCHED_PROFILES = 1024
"""Mixes of rivals' bids that are tried where a mechanism is not monotone. They hold nearly every
mix of five bids for three rivals, twice over."""


def type_ends(grid: Grid) -> tuple[Array, Array]:
    """The least and the greatest raw value that each code of ``grid`` stands for."""
    if grid.edges is None:
        return grid.values, grid.values
    return grid.edges[:-1], grid.edges[1:]


def merged_ends(grid: Grid, levels: Array) -> tuple[Array, Array]:
    """``type_ends`` for runs of neighbouring codes, given each code's rising level ``[X]``."""
    lows, highs = type_ends(grid)
    _, firsts, sizes = np.unique(levels, return_index=True, return_counts=True)
    return lows[firsts], highs[firsts + sizes - 1]


@dataclass(frozen=True)
class KnownRules:
    """A named mechanism with private values and no risk aversion.

    Under own profit, a player's reward is then linear in its own type. Building one raises
    ``ValueError`` for an unknown name or setting.

    Attributes:
        name: A key of ``MECHANISMS``.
        settings: The settings that the user gave, in the log's currency.
        objective: ``"profit"`` or ``"relative"``.
        mechanism: The mechanism, which has the traits.
        rules: The mechanism as a game's rules.
    """

    name: str
    settings: Mapping[str, Choice]
    objective: str = "profit"
    mechanism: Mechanism = field(init=False, repr=False)
    rules: MechanismRules = field(init=False, repr=False)

    def __post_init__(self) -> None:
        recall_mechanism(self.name)
        mechanism = make_mechanism(self.name, self.settings)
        object.__setattr__(self, "mechanism", mechanism)
        object.__setattr__(self, "rules", MechanismRules(mechanism))

    @classmethod
    def of(
        cls,
        rules: str | Mechanism | type[Mechanism],
        settings: Mapping[str, Choice] | None,
        objective: str,
    ) -> "KnownRules":
        """The rules that a user declared.

        Args:
            rules: A key of ``MECHANISMS``, a mechanism, or its class.
            settings: Values for some of its settings. They override those that a mechanism has.
            objective: ``"profit"`` or ``"relative"``.

        Returns:
            The rules, under a name that finds them again in this process.

        Raises:
            ValueError: The name or a setting is unknown, or settings cannot rebuild the mechanism.
        """
        given = dict(settings or {})
        if isinstance(rules, Mechanism):
            defaults = rules.defaults()
            own = {name: getattr(rules, name) for name in defaults}
            if type(rules)(**own) != rules:
                raise ValueError("a log stores only settings, and this mechanism has other fields")
            given = {name: value for name, value in own.items() if value != defaults[name]} | given
            rules = type(rules)
        name = name_of(rules) if isinstance(rules, type) else rules
        make_mechanism(name)  # a mistyped name is no stored log's, so the error lists the choices
        return cls(name, given, objective)

    @property
    def stored_settings(self) -> dict[str, Choice]:
        """The settings that were given, as JSON holds them."""
        checked = {name: getattr(self.mechanism, name) for name in self.settings}
        return {name: np.asarray(value).tolist() for name, value in checked.items()}

    @property
    def several_parts(self) -> bool:
        """Whether a bid or a type is more than one number."""
        return bool(self.mechanism.bid_parts or self.mechanism.value_parts)

    @property
    def plain_profit(self) -> bool:
        """Whether a seat's reward is its own profit, and each type and bid is one amount."""
        return self.objective == "profit" and not self.several_parts

    @property
    def truthful(self) -> bool:
        """Whether the best bid is one's own type, whatever the rivals do."""
        return self.plain_profit and self.mechanism.truthful

    @property
    def capped(self) -> bool:
        """Whether an action past one's own type may set the price, and so lose to no purpose."""
        return self.plain_profit and not self.truthful and self.mechanism.overbidding_loses

    def needs_even_steps(self, players: int) -> bool:
        """Whether a payoff among so many ``players`` adds up the rivals' bids on their grid."""
        return self.mechanism.rivals_count_by == "total" and players > 2 and not self.several_parts

    def pay(self, seat: int, types: Sequence[Parts], actions: Sequence[Parts]) -> Array:
        """One seat's reward under the objective.

        Args:
            seat: The seat.
            types: Each seat's raw values or costs. They broadcast with the actions.
            actions: Each seat's raw bids or asks. One of several parts is a tuple, as is a type.

        Returns:
            The reward, in the log's currency.

        Raises:
            ValueError: The mechanism cannot seat this many players, or is not one for a log.
        """
        self._require_linear_values(seat)
        self.mechanism.require_players(self.name, len(actions))
        if self.objective == "profit":
            return np.asarray(self.rules.reward(0, seat, types, actions))
        profits = self.rules(0, types, actions)
        return np.asarray(profits[seat] - profits[1 - seat])

    def _require_linear_values(self, seat: int) -> None:
        mechanism = self.mechanism
        if mechanism.value_parts:  # such types are never binned, so their values are exact
            return
        values = np.array(as_parts(mechanism.values(seat, np.arange(4.0))))
        if not np.allclose(np.diff(values, 2), 0):
            raise ValueError(f"as rules of a log, {self.name} needs values linear in the type")

    def sensible(self, seat: int, lows: Array, highs: Array, actions: Array) -> Array:
        """Which actions cannot lose money by winning.

        Spite can make such a loss worthwhile, so the relative objective allows every action. So
        does a mechanism in which overbidding may pay.

        Args:
            seat: The seat.
            lows: The least raw value ``[X]`` that each type stands for.
            highs: The greatest, ``[X]``.
            actions: The bids or asks ``[A]``.

        Returns:
            A mask ``[X, A]``. A type for which every action can lose keeps the least bad.
        """
        if self.objective == "relative" or not self.mechanism.overbidding_loses:
            return np.ones((len(lows), len(actions)), bool)
        if self.mechanism.truthful:
            lows = highs = (lows + highs) / 2
        sells = self.mechanism.sells(seat)
        excess = highs[:, None] - actions if sells else actions - lows[:, None]
        return excess <= excess.min(axis=1, keepdims=True).clip(0)

    def meets_thresholds(self, seat: int, actions: Array) -> Array:
        """``[A]``: which of a seat's ``actions`` meet the reserve, or keep to the budget."""
        shortfalls = np.subtract.outer(self._thresholds(), actions)
        if self.mechanism.sells(seat):
            shortfalls = -shortfalls
        return np.asarray((shortfalls <= ROUNDING).all(axis=0))

    def worth_offering(self, types: Sequence[Array], private: bool = False) -> Array:
        """Actions that a policy may need whatever was logged.

        They run from staying out to the keenest bid of an equilibrium.

        Args:
            types: Each seat's raw types, ``[rows]``.
            private: Whether the seats must not learn one another's types from the actions. Unless
                every seat has had every type, round numbers then stand in for the types.

        Returns:
            Bids or asks, in no order.
        """
        least = min(column.min() for column in types)
        most = max(column.max() for column in types)
        sample = [column[:: 1 + len(column) // ROWS_CONSULTED] for column in types]
        values = np.concatenate([*sample, [least, most]])
        low, high = self._equilibrium_span(sample, values)
        distinct = np.unique(values[(values >= low) & (values <= high)])
        kept = np.linspace(0, len(distinct) - 1, min(len(distinct), MOST_OFFERED))
        spread = distinct[kept.round().astype(int)]
        if private and not all(np.isin(spread, column).all() for column in types):
            spread = round_lattice(distinct, MOST_OFFERED)
        from_zero = not self.mechanism.sells(0) and 0 < low < NEAR_ZERO * most
        staying_out = [0.0] if self.mechanism.losers_pay or from_zero else []
        return np.concatenate([spread, self._thresholds(), staying_out])

    def _equilibrium_span(self, types: Sequence[Array], values: Array) -> tuple[float, float]:
        """The two of ``values`` between which a symmetric equilibrium's bids lie."""
        low, high = values.min(), values.max()
        mechanism = self.mechanism
        shades = mechanism.pay_as_bid and mechanism.rivals_count_by == "best"
        if not shades or self.objective != "profit":
            return low, high
        # The keenest bid is the expected best of the rivals' types.
        if mechanism.sells(0):
            keenest = np.min(types[1:], axis=0).mean()
            return values[values <= keenest].max(initial=low), high
        keenest = np.max(types[1:], axis=0).mean()
        return low, values[values >= keenest].min(initial=high)

    def _thresholds(self) -> list[float]:
        jumps = self.mechanism.thresholds
        return [getattr(self.mechanism, name) for name in self.settings if name in jumps]

    def extremes(
        self, spec: Spec, seat: int, types: Array | None = None, actions: Array | None = None
    ) -> tuple[float, float]:
        """The least and greatest reward while types and actions stay within their grids' spans.

        Args:
            spec: The log's grids. The spans are taken over all the seats.
            seat: The seat whose reward it is.
            types: The ends ``[2, n]`` of n spans, to narrow the seat's own types down to.
            actions: The seat's action ``[n]`` in each of those spans.

        Returns:
            The two rewards, rounded outwards. They are exact for a monotone mechanism, and
            otherwise the result of a search.
        """
        if self.several_parts:
            return self.extremes_on_grid(spec, seat)
        type_span = _span(spec.types)
        low, high = _span(spec.actions)
        step = TIE_BREAK * max(abs(low), abs(high), 1)
        if types is None or actions is None:
            types = type_span[:, None]
            actions = np.array([low, low + step, high - step, high, 0, *self._thresholds()])
            if not self.mechanism.monotone:
                settings = [getattr(self.mechanism, name) for name in self.mechanism.defaults()]
                amounts = [value for value in settings if isinstance(value, float | int)]
                between = np.linspace(low, high, MOST_OFFERED)
                actions = np.concatenate([actions, between, amounts])
            actions = actions.clip(low, high)

        # Axes: the rivals' type, their bids, the end of the seat's own span, and its action.
        answers = np.broadcast_arrays(low, actions - step, actions, actions + step, high)
        alike = np.array(answers).clip(low, high)[:, None]
        bids = [alike] * spec.players
        if not self.mechanism.monotone:
            bids = _mixed_bids(alike, spec.players, low, high)
        bids[seat] = actions
        values = [type_span[:, None, None, None]] * spec.players
        values[seat] = types
        return _rounded_outwards(self.pay(seat, values, bids))

    def extremes_on_grid(
        self, spec: Spec, seat: int, played: Array | None = None
    ) -> tuple[float, float]:
        """Bounds on the profit where bids or types have several parts, and stay on their grids.

        Args:
            spec: The log's grids.
            seat: The seat whose profit it is.
            played: A mask ``[X, A]`` of the bids that each type may make. By default, all.

        Returns:
            The least and the greatest profit, rounded outwards.
        """
        grid, bids = spec.types[seat], spec.actions[seat]
        if played is None:
            played = np.ones((len(grid), len(bids)), bool)
        types = by_part(grid.values.astype(float), grid)
        if grid.edges is not None:
            types = np.concatenate(type_ends(grid))
            played = np.tile(played, (2, 1))
        ends = profit_ends(self.mechanism, seat, spec.players, bids, types, played)
        return _rounded_outwards(ends)


def _span(grids: Sequence[Grid]) -> Array:
    """The least and the greatest raw value ``[2]`` that any of the grids stands for."""
    points = [grid.values if grid.edges is None else grid.edges for grid in grids]
    ends = reduce(np.union1d, points)[[0, -1]]
    return ends.astype(float)


def _mixed_bids(alike: Array, players: int, low: float, high: float) -> list[Array]:
    """Each seat's bids: those in ``alike``, then scattered mixes of them and of bids between."""
    bits = stream(0)
    bids = []
    for _ in range(players):
        picked = alike[(uniform(bits, SEARCHED_PROFILES) * len(alike)).astype(int)]
        between = low + (high - low) * uniform(bits, SEARCHED_PROFILES)
        between = np.broadcast_to(between[:, None, None], picked.shape)
        bids.append(np.concatenate([alike, picked, between]))
    return bids


def _rounded_outwards(rewards: Array) -> tuple[float, float]:
    size = np.abs(rewards).max() or 1.0
    scale = 10 ** (RANGE_DIGITS - 1 - np.floor(np.log10(size)))
    low = np.floor(rewards.min() * scale) / scale
    high = np.ceil(rewards.max() * scale) / scale
    return float(low) + 0.0, float(high)
