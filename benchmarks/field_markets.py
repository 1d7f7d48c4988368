"""Simulated markets in continuous money, whose true chance of winning is known exactly.

The field learner's constants were chosen on ``TUNING``. ``UNSEEN`` played no part in that.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ppenvs.core.contracts import AuctionTerms, Contracts
from ppenvs.data.field import FieldLog

REGIONS = np.array(["north", "south", "east", "west"], object)
SHOCK_NODES, SHOCK_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


def region(frame, *effects):
    """One of ``effects`` for each contract, by its region."""
    return frame["region"].map(dict(zip(REGIONS, effects, strict=True))).to_numpy(float)


def days(frame):
    """The contract's length, from -1 to 1."""
    return (frame["days"].to_numpy() - 200) / 170


def distance(frame):
    """The logarithm of its distance, which is standard normal."""
    return np.log(frame["distance"].to_numpy() / 40) / 0.6


def bulk(frame):
    """The logarithm of its estimate, around 0."""
    return np.log(frame["estimate"].to_numpy() / 2e5)


@dataclass(frozen=True)
class Market:
    """Each rival bids estimate × exp(level + shock + spread × noise), unless it bunches.

    Attributes:
        rules: ``procurement`` or ``first_price``.
        level: The rivals' typical log ratio to the estimate, given the contracts.
        noise: The distribution of a rival's own deviation.
        spread: Its scale: a number, or a function of the contracts.
        rivals: The least number of rivals.
        extra_rivals: The mean of a Poisson number more, which nobody knows in advance.
        own: The mean and deviation of the log ratio of one's own cost or value to the estimate.
        shock: The deviation of an unlogged shock to everyone's costs, one's own included.
        bunches: The chance that a rival bids each of some exact ratios to the estimate.
        snap: The chance that a rival rounds its ratio, and the step that it rounds to.
        limit: The range of the reserve's or the ceiling's ratio to the estimate.
        sizes: The deviation of the log estimate.
        margins: The range of the log margins that the logged bidder asked for.
    """

    rules: str
    level: Callable
    noise: object
    spread: Callable | float
    rivals: int = 3
    extra_rivals: Callable | float = 0.0
    own: tuple[float, float] = (-0.15, 0.06)
    shock: float = 0.0
    bunches: tuple[tuple[float, float], ...] = ()
    snap: tuple[float, float] = (0.0, 0.05)
    limit: tuple[float, float] | None = None
    sizes: float = 0.8
    margins: tuple[float, float] = (0.02, 0.25)

    @property
    def sign(self):
        """1 where the highest bid wins, and -1 where the lowest does."""
        return -1 if self.rules == "procurement" else 1

    def tenders(self, count, rng):
        """New contracts, with the hidden shock in the column ``shock``."""
        frame = pd.DataFrame({"estimate": 2e5 * rng.lognormal(0, self.sizes, count)})
        frame["days"] = rng.integers(30, 371, count).astype(float)
        frame["distance"] = 40 * rng.lognormal(0, 0.6, count)
        frame["region"] = rng.choice(REGIONS, count, p=[0.4, 0.3, 0.2, 0.1])
        frame["shock"] = rng.normal(0, self.shock, count)
        ratio = rng.normal(*self.own, count) + frame["shock"]
        frame["cost"] = frame["estimate"] * np.exp(ratio)
        if self.limit:
            frame["limit"] = frame["estimate"] * rng.uniform(*self.limit, count)
        return frame

    def _each(self, setting, frame):
        values = setting(frame) if callable(setting) else setting
        return np.broadcast_to(values, len(frame))[:, None]

    def best_rivals(self, frame, rng):
        """The best valid rival bid on each contract, or an infinity where there is none."""
        counts = self.rivals + rng.poisson(self._each(self.extra_rivals, frame))
        shape = (len(frame), max(counts.max(), 1))
        noise = self._each(self.spread, frame) * self.noise.rvs(shape, random_state=rng)
        ratios = np.exp(self._each(self.level, frame) + frame[["shock"]].to_numpy() + noise)
        chance, step = self.snap
        ratios = np.where(rng.random(shape) < chance, np.round(ratios / step) * step, ratios)
        draws = rng.random(shape)
        for chance, ratio in self.bunches:
            ratios[(draws >= 0) & (draws < chance)] = ratio
            draws -= chance
        scores = self.sign * ratios * frame[["estimate"]].to_numpy()
        scores[np.arange(shape[1]) >= counts] = -np.inf
        if self.limit:
            scores[scores < self.sign * frame[["limit"]].to_numpy()] = -np.inf
        return self.sign * scores.max(axis=1)

    def _beats_one(self, frame, ratios, shock):
        """The chance that bids with these ratios ``[n, m]`` beat one rival."""

        def beats(ratio):
            deviation = np.log(ratio) - self._each(self.level, frame) - shock
            below = self.noise.cdf(deviation / self._each(self.spread, frame))
            return below if self.sign > 0 else 1 - below

        chance = beats(ratios)
        snaps, step = self.snap
        if snaps:
            edges = (np.floor(ratios / step) + 0.5) * step
            chance = (1 - snaps) * chance + snaps * beats(edges)
        chance = chance * (1 - sum(share for share, _ in self.bunches))
        for share, ratio in self.bunches:
            chance = chance + share * (self.sign * (ratios - ratio) > 0)
        return chance

    def chance(self, frame, bids):
        """The true chance ``[n, m]`` that bids ``[n, m]`` win, given what the bidder knows."""
        ratios = bids / frame[["estimate"]].to_numpy()
        mean, deviation = self.own
        signal = np.log(frame["cost"] / frame["estimate"]).to_numpy()[:, None] - mean
        gain = self.shock**2 / (self.shock**2 + deviation**2)
        nodes = zip(SHOCK_NODES, SHOCK_WEIGHTS / SHOCK_WEIGHTS.sum(), strict=True)
        total = 0.0
        for node, weight in nodes if self.shock else [(0.0, 1.0)]:
            one = self._beats_one(frame, ratios, gain * signal + node * deviation * gain**0.5)
            extra = np.exp(self._each(self.extra_rivals, frame) * (one - 1))
            total = total + weight * one**self.rivals * extra
        if self.limit:
            total = total * (self.sign * (bids - frame[["limit"]].to_numpy()) >= 0)
        return total

    def profit(self, frame, bids):
        """The true expected profit of bids ``[n, m]``. NaN stays out."""
        margins = self.sign * (frame[["cost"]].to_numpy() - bids)
        return np.nan_to_num(margins * self.chance(frame, bids))

    def best_profit(self, frame):
        """The greatest expected profit on each contract."""
        margins = np.linspace(0, 1.2, 600)
        options = [frame[["cost"]].to_numpy() * np.exp(-self.sign * margins)]
        ratios = [ratio for _, ratio in self.bunches]
        if self.snap[0]:
            ratios += list(np.arange(1, 3 / self.snap[1]) * self.snap[1])
        options.append(frame[["estimate"]].to_numpy() * (np.array(ratios) + self.sign * 1e-9))
        if self.limit:
            options.append(frame[["limit"]].to_numpy())
        return self.profit(frame, np.hstack(options)).max(axis=1).clip(0)

    def table(self, count, rng):
        """Past auctions as the bidder saw them, with ``bid``, ``won`` and ``price``."""
        frame = self.tenders(count, rng)
        frame["price"] = self.best_rivals(frame, rng)
        frame["bid"] = frame["cost"] * np.exp(-self.sign * rng.uniform(*self.margins, count))
        if self.limit:
            keener = np.maximum if self.sign > 0 else np.minimum
            frame["bid"] = keener(frame["bid"], frame["limit"])
        frame["won"] = self.sign * frame["bid"] > self.sign * frame["price"]
        return frame.drop(columns="shock")

    def log(self, frame, view="always"):
        """The field log of a ``table``, whose price is seen always, never, on wins or on losses."""
        count = len(frame)
        won, price, bid = (frame[name].to_numpy() for name in ("won", "price", "bid"))
        seen = {"always": won | ~won, "losses": ~won, "wins": won, "never": won & ~won}[view]
        below = won == (self.sign > 0)
        limits = {"least_bids": np.zeros(count), "greatest_bids": np.full(count, np.inf)}
        names = {}
        if self.limit:
            side = "least_bid" if self.sign > 0 else "greatest_bid"
            limits[f"{side}s"] = frame["limit"].to_numpy()
            names[side] = "limit"
        numbers = {name: frame[name].to_numpy() for name in ("days", "distance")}
        contracts = Contracts(
            sizes=frame["estimate"].to_numpy(),
            types=frame["cost"].to_numpy(),
            numbers=numbers,
            labels={"region": frame["region"].to_numpy(object)},
            **limits,
        )
        return FieldLog(
            AuctionTerms(self.rules, "estimate", (*numbers,), ("region",), type="cost", **names),
            contracts,
            rival_low=np.where(seen, price, np.where(below, -np.inf, bid)),
            rival_high=np.where(seen, price, np.where(below, bid, np.inf)),
            rivals_tied=np.ones(count),
            own_bids=bid,
            won=won.astype(float),
            keys=np.arange(count).astype(str).astype(object),
        )


TUNING = {
    "plain": Market(
        "procurement",
        lambda f: 0.05 + 0.04 * days(f) + region(f, 0, 0.03, -0.04, 0.06),
        stats.norm(),
        0.1,
    ),
    "skewed": Market(
        "procurement",
        lambda f: -0.12 + 0.03 * distance(f) - 0.02 * bulk(f),
        stats.gamma(2),
        lambda f: 0.09 * np.exp(0.3 * days(f)),
    ),
    "bunched": Market(
        "procurement",
        lambda f: 0.06 + 0.04 * days(f) + region(f, 0, 0.04, 0, -0.03),
        stats.norm(),
        0.09,
        bunches=((0.2, 1.0), (0.12, 0.95)),
    ),
    "rounded": Market(
        "first_price",
        lambda f: -0.1 + 0.06 * distance(f),
        stats.logistic(),
        0.08,
        own=(0.2, 0.1),
        snap=(0.6, 0.1),
        margins=(0.03, 0.35),
    ),
    "shock": Market(
        "procurement",
        lambda f: 0.02 + 0.03 * days(f) + 0.04 * days(f) ** 2,
        stats.t(5),
        0.06,
        shock=0.12,
        own=(-0.15, 0.05),
    ),
    "entry": Market(
        "procurement",
        lambda f: 0.04 + 0.02 * distance(f),
        stats.norm(),
        0.12,
        rivals=1,
        extra_rivals=lambda f: region(f, 1, 3, 5, 0.5) * np.exp(0.3 * bulk(f)),
    ),
    "reserve": Market(
        "first_price",
        lambda f: -0.05 + 0.1 * days(f) + region(f, 0, 0.1, -0.1, 0),
        stats.norm(),
        0.25,
        rivals=0,
        extra_rivals=2.5,
        own=(0.3, 0.2),
        limit=(0.7, 1.0),
        margins=(0.05, 0.5),
    ),
    "uniform": Market(
        "first_price",
        lambda f: 0.1 + 0.08 * np.sin(2.5 * days(f)) + 0.04 * days(f) * distance(f),
        stats.weibull_max(1),
        0.4,
        rivals=2,
        own=(0.2, 0.2),
        margins=(0.05, 0.6),
    ),
}

UNSEEN = {
    "skewed": Market(
        "first_price",
        lambda f: -0.25 + 0.07 * days(f) + region(f, 0, -0.06, 0.05, 0.1),
        stats.skewnorm(5),
        lambda f: 0.22 * np.exp(0.15 * distance(f)),
        own=(0.25, 0.12),
        margins=(0.04, 0.4),
    ),
    "bunched": Market(
        "procurement",
        lambda f: 0.03 + 0.025 * distance(f) - 0.015 * bulk(f),
        stats.logistic(),
        0.05,
        rivals=4,
        own=(-0.2, 0.07),
        bunches=((0.1, 0.9), (0.15, 0.98)),
        snap=(0.2, 0.05),
    ),
    "hidden shock": Market(
        "procurement",
        lambda f: 0.04 + 0.03 * np.tanh(2 * days(f)) + region(f, 0, 0.02, -0.03, 0.04),
        stats.gumbel_r(),
        0.07,
        rivals=4,
        shock=0.09,
        own=(-0.13, 0.06),
    ),
    "hidden rivals": Market(
        "first_price",
        lambda f: -0.05 + 0.05 * distance(f) + 0.03 * bulk(f),
        stats.norm(),
        0.18,
        rivals=1,
        extra_rivals=lambda f: 2.5 * np.exp(0.6 * days(f)),
        own=(0.3, 0.12),
        margins=(0.04, 0.4),
    ),
    "ceiling": Market(
        "procurement",
        lambda f: 0.03 + 0.04 * days(f) + region(f, 0, 0.05, -0.02, 0.03),
        stats.laplace(),
        0.08,
        rivals=0,
        extra_rivals=3.0,
        own=(-0.17, 0.08),
        limit=(1.0, 1.15),
    ),
    "bounded": Market(
        "procurement",
        lambda f: -0.15 + 0.03 * np.abs(distance(f)) + 0.03 * days(f),
        stats.beta(1.5, 3),
        lambda f: region(f, 0.5, 0.6, 0.4, 0.5),
        rivals=2,
        extra_rivals=1.0,
        own=(-0.18, 0.07),
    ),
}
