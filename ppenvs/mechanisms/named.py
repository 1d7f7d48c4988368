"""The suite's rules in a log's own currency: what ``import_log(rules=...)`` names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, choice, number
from ppenvs.core.spec import Spec
from ppenvs.engine import Rules
from ppenvs.games.auctions import AllPay, Lottery, SecondPrice
from ppenvs.games.negotiation import DoubleAuction
from ppenvs.games.procurement import Procurement
from ppenvs.mechanisms.prize import Prize

KINDS: dict[str, tuple[Any, dict[str, float]]] = {
    "first_price": (Prize, {"reserve": 0.0}),
    "second_price": (SecondPrice, {"reserve": 0.0}),
    "all_pay": (AllPay, {"reserve": 0.0}),
    "lottery": (Lottery, {}),
    "procurement": (Procurement, {"budget": np.inf}),
    "double_auction": (DoubleAuction, {"split": 0.5}),
}


@dataclass(frozen=True)
class Mechanism:
    """Rules with private values and no risk aversion, so a player's reward is linear in its own type."""

    name: str
    settings: Mapping[str, float]
    objective: str = "profit"

    def __post_init__(self) -> None:
        known = KINDS[choice("rules", self.name, KINDS)][1]
        for name, value in self.settings.items():
            if name not in known:
                raise ValueError(
                    f"{self.name} has no setting {name!r}; it takes {', '.join(known) or 'none'}"
                )
            number(name, value, 0, 1 if name == "split" else np.inf)

    @property
    def rules(self) -> Rules:
        kind, defaults = KINDS[self.name]
        rules: Rules = kind(**defaults | dict(self.settings))
        return rules

    @property
    def alike(self) -> bool:
        """Whether the rules treat every seat the same."""
        return self.name != "double_auction"

    @property
    def capped(self) -> bool:
        """Whether an action past one's own type may set the price, and so lose money to no purpose."""
        return self.objective == "profit" and self.name != "second_price"

    def sells(self, seat: int) -> bool:
        """Whether the seat's type is a cost and its action an asking price."""
        return self.name == "procurement" or (self.name == "double_auction" and seat == 1)

    def pay(self, seat: int, types: Sequence[Any], actions: Sequence[Any]) -> Any:
        """One seat's reward at raw values that broadcast together."""
        rules = self.rules
        if self.objective == "profit" and isinstance(rules, Prize):
            return rules.reward(0, seat, types, actions)
        rewards = rules(0, types, actions)
        return rewards[seat] - (rewards[1 - seat] if self.objective == "relative" else 0)

    def sensible(self, seat: int, lows: Array, highs: Array, actions: Array) -> Array:
        """``[X, A]``: the actions that cannot lose money by winning, for types that run from lows to highs.

        Spite can make such a loss worthwhile, so the relative objective allows every action.
        """
        if not self.capped:
            lows = highs = (lows + highs) / 2
        excess = highs[:, None] - actions if self.sells(seat) else actions - lows[:, None]
        return (excess <= excess.min(axis=1, keepdims=True).clip(0)) | (
            self.objective == "relative"
        )

    def worth_offering(self, types: Sequence[Array]) -> Array:
        """Actions that a policy may need whatever was logged: from staying out to an equilibrium's keenest."""
        low, high = min(x.min() for x in types), max(x.max() for x in types)
        types = [x[:: 1 + len(x) // 2**14] for x in types]
        values = np.concatenate([*types, [low, high]])
        if self.name in ("first_price", "all_pay", "procurement") and self.objective == "profit":
            # The keenest symmetric equilibrium bid is the expected best of the rivals' types.
            if self.name == "procurement":
                low = values[values <= np.min(types[1:], axis=0).mean()].max(initial=low)
            else:
                high = values[values >= np.max(types[1:], axis=0).mean()].min(initial=high)
        distinct = np.unique(values[(values >= low) & (values <= high)])
        spread = distinct[
            np.linspace(0, len(distinct) - 1, min(len(distinct), 64)).round().astype(int)
        ]
        nothing = self.name in ("all_pay", "lottery") or (
            not self.sells(0) and 0 < low < values.max() / 10
        )
        return np.concatenate([spread, self._thresholds(), [0.0] if nothing else []])

    def _thresholds(self) -> list[float]:
        return [value for name, value in self.settings.items() if name != "split"]

    def extremes(
        self, spec: Spec, seat: int, types: Any = None, actions: Any = None
    ) -> tuple[float, float]:
        """The least and greatest reward while every type and action stays within the span of its grid.

        ``types`` (``[2, n]``, the ends of n spans) and ``actions`` (``[n]``) narrow the seat's own down to n cases.
        """
        spans = [
            grid.values if grid.edges is None else grid.edges
            for grid in (spec.types[0], spec.actions[0])
        ]
        ends, (low, high) = (np.array([span.min(), span.max()], float) for span in spans)
        step = 1e-8 * max(abs(low), abs(high), 1)  # enough to break a tie
        if types is None:
            types, actions = (
                ends[:, None],
                np.array([low, low + step, high - step, high, 0, *self._thresholds()]).clip(
                    low, high
                ),
            )
        # A reward is monotone in the rivals' action on either side of the player's own.
        rivals = np.array(
            np.broadcast_arrays(low, actions - step, actions, actions + step, high)
        ).clip(low, high)
        rewards = self.pay(
            seat,
            [types if i == seat else ends[:, None, None, None] for i in range(spec.players)],
            [actions if i == seat else rivals[:, None] for i in range(spec.players)],
        )
        scale = 10 ** (
            5 - np.floor(np.log10(np.abs(rewards).max() or 1.0))
        )  # rounding outwards makes up for step
        return float(np.floor(rewards.min() * scale) / scale) + 0.0, float(
            np.ceil(rewards.max() * scale) / scale
        )
