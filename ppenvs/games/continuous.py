"""Auctions of one item in which types and bids are any amounts, and not points of a grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite, number
from ppenvs.core.continuous import ContinuousSpec
from ppenvs.core.continuous_prior import ContinuousPrior, TiltedUniform, as_observed, refuse_grids
from ppenvs.core.grids import Codes, Grid
from ppenvs.core.limits import LARGEST_TYPE, NARROWEST_SUPPORT
from ppenvs.engine import Game, Rules, digest
from ppenvs.engine.rewards import MeanRewards
from ppenvs.games.setting import Options, Setting
from ppenvs.mechanisms import MechanismRules
from ppenvs.mechanisms.one_item import ScoredAuction

NEUTRAL = {
    "contexts": 1,
    "features": 0,
    "objective": "profit",
    "correlation": 0,
    "risk_aversion": 0,
    "entry_fee": 0,
    "presence": 1,
    "budget": None,
    "quality": None,
    "types": None,
    "actions": None,
}
"""The arguments that only a game on grids has, each with the value at which it does nothing."""


class AuctionOptions(Options, total=False):
    """The shared arguments of an auction that may also be continuous."""

    continuous: bool
    support: ArrayLike


class ContinuousGame(Game):
    """An auction of one item, among bidders with independent private values or costs.

    ``make_game(name, continuous=True)`` builds it. Where a game on grids takes or gives the code
    of a type or an action, this one has the amount itself.

    Args:
        name: The mechanism's name.
        mechanism: Who wins and who pays. Its one threshold is its reserve or budget.
        seats: Each seat's distribution of types.
        noise: Adds a uniform draw from ±``noise`` to each reward.

    Attributes:
        mechanism: The same.
    """

    spec: ContinuousSpec
    state_prior: ContinuousPrior
    lookup = None

    def __init__(
        self, name: str, mechanism: ScoredAuction, seats: Sequence[TiltedUniform], noise: float
    ) -> None:
        sells = mechanism.sells(0)
        limit = float(getattr(mechanism, mechanism.thresholds[0]))
        supports = [np.array([seat.low, seat.high]) for seat in seats]
        highest_bid = max(float(np.max(supports)), limit if sells else 0.0)

        self.mechanism = mechanism
        self.state_prior = ContinuousPrior(seats)
        self.noise = number("noise", noise, 0)
        self.identity = None
        self.selected_from = None
        self._rules = MechanismRules(mechanism)
        spec = ContinuousSpec(
            contexts=Grid([0]),
            types=tuple(map(Grid, supports)),
            actions=(Grid([0.0, highest_bid]),) * len(seats),
            reward_ranges=(),
            deterministic=not noise,
            symmetric=len(set(seats)) == 1,
            rules=name,
            sells=sells,
            limit=limit,
        )
        self.agents = spec.agents
        ranges = [self._reward_range(spec, as_observed(support)) for support in supports]
        self.spec = replace(spec, reward_ranges=tuple(ranges))

    def _reward_range(self, spec: ContinuousSpec, support: Array) -> tuple[float, float]:
        """From the extreme types at the extreme prices, and from losing."""
        laxest = min(spec.limit, spec.highest_bid)
        prices = np.array([laxest, 0.0 if spec.sells else spec.highest_bid])
        profits = spec.sign * np.subtract.outer(support, prices)
        forfeit = float(self.mechanism.forfeit(spec.highest_bid))
        low = min(float(profits.min()), -forfeit)
        high = max(float(profits.max()), 0.0)
        return low - self.noise, high + self.noise

    @property
    def _rewards(self) -> MeanRewards:  # type: ignore[override]
        """Every table and payoff of a ``Game`` is built from this."""
        refuse_grids()

    @property
    def rules(self) -> Rules:
        """What each player is paid, before the noise."""
        return self._rules

    @cached_property
    def fingerprint(self) -> str:
        """The digest that a policy keeps, so that other games refuse it."""
        seats = [[seat.low, seat.high, seat.strength] for seat in self.state_prior.seats]
        return digest([list(self.spec.rules.encode()), self.spec.limit, np.array(seats)])

    def has_fingerprint(self, fingerprint: str, objective: str) -> bool:
        """Whether ``fingerprint`` is of this game, whatever the noise. It has one objective."""
        return fingerprint == self.fingerprint

    def mean_rewards(self, codes: Sequence[Codes]) -> list[Array]:
        """Each player's expected reward in some auctions.

        Args:
            codes: The context, which is 0, each type and each bid, which broadcast together.

        Returns:
            An array of their common shape for each player.
        """
        _, types, bids = self.spec.axes.split(codes)
        return [np.asarray(reward) for reward in self._rules(0.0, types, bids)]

    def mean_reward(self, codes: Sequence[float]) -> list[float]:
        """``mean_rewards`` in one auction."""
        return [float(reward) for reward in self.mean_rewards(cast(Sequence[Codes], codes))]

    def accounts(self) -> dict[str, Game]:
        """None: ``evaluate`` integrates the profits, the revenue and the surplus itself."""
        return {}


def is_continuous(options: AuctionOptions) -> bool:
    """Whether an auction's ``options`` ask for continuous types and bids.

    Raises:
        ValueError: ``continuous`` is neither True nor False, or ``support`` comes without it.
    """
    continuous = options.get("continuous", False)
    if not isinstance(continuous, bool | np.bool_):
        raise ValueError(f"continuous must be True or False, not {continuous!r}")
    if "support" in options and not continuous:
        raise ValueError("support needs continuous=True; on a grid, types run from 0 to 1")
    return bool(continuous)


def setting_of(options: Mapping[str, object]) -> Setting:
    """The setting of an auction on grids, from options that may say ``continuous=False``."""
    shared = {name: value for name, value in options.items() if name != "continuous"}
    return Setting(**cast(Options, shared))


def continuous_game(
    name: str, mechanism: ScoredAuction, options: Mapping[str, object]
) -> ContinuousGame:
    """Build a continuous auction from a factory's arguments.

    Args:
        name: The mechanism's name.
        mechanism: Who wins and who pays.
        options: The arguments that the mechanism does not hold.

    Returns:
        The game.

    Raises:
        ValueError: An argument is out of range, or is for games on grids.
    """
    for argument, neutral in NEUTRAL.items():
        given = np.asarray(options.get(argument, neutral), object)
        if given.ndim or given.item() != neutral:
            raise ValueError(
                f"{argument} is for games on grids; with continuous=True, {name} takes players, "
                f"{mechanism.thresholds[0]}, support, strength and noise"
            )
    setting = setting_of({key: options[key] for key in options.keys() - {"support", *NEUTRAL}})
    supports = _supports(options.get("support", (0, 1)), setting.players)
    seats = []
    for (low, high), strength in zip(supports.tolist(), setting.strength, strict=True):
        seats.append(TiltedUniform(low, high, strength))
    return ContinuousGame(name, mechanism, seats, setting.noise)


def _supports(support: object, players: int) -> Array:
    """``[players, 2]``: each seat's least and greatest type."""
    ends = finite("support", support)
    if ends.shape not in [(2,), (players, 2)]:
        raise ValueError(
            f"support needs one pair (low, high), or a pair for each of the {players} players"
        )
    low, high = ends.T
    if np.any(low < 0) or np.any(high <= low) or np.any(high > LARGEST_TYPE):
        raise ValueError(f"a support needs 0 <= low < high <= {LARGEST_TYPE:g}, not {support!r}")
    if np.any(high - low < NARROWEST_SUPPORT * max(ends.max(), 1)):
        raise ValueError(
            f"a support must be at least {NARROWEST_SUPPORT:g} wide, and that share of the highest "
            f"type, to be told apart in float32 observations; {support!r} is not"
        )
    return np.broadcast_to(ends, (players, 2))
