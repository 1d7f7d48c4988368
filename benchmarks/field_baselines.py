"""What an analyst would do in place of the field learner, given every best rival bid."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

MARGINS = np.linspace(0.002, 1.2, 300)
"""The log margins among which a baseline chooses."""
EXAMPLES = 40_000
"""Pairs of an auction and a trial bid that the classifier learns from, at least."""


class Baseline:
    """Learns from a field log, and bids on ``Contracts``."""

    def __init__(self, log, sign, with_type=True):
        self.sign, self.with_type = sign, with_type
        self.levels = {name: np.unique(values) for name, values in log.contracts.labels.items()}
        numbers = log.contracts.numbers
        self.logged = [name for name in numbers if pd.Series(numbers[name]).skew() > 1]
        self.logged = [name for name in self.logged if numbers[name].min() > 0]
        # Where no rival bid, the limit is the bid to beat.
        limits = log.contracts.least_bids if sign > 0 else log.contracts.greatest_bids
        rivals = np.where(np.isfinite(log.rival_low), log.rival_low, limits * (1 - sign * 1e-6))
        self.learn(log.contracts, sign * np.log(rivals / log.contracts.sizes))

    def features(self, contracts):
        columns = [np.log(contracts.sizes)]
        if self.with_type:
            columns.append(np.log(contracts.types / contracts.sizes))
        for limits in (contracts.least_bids, contracts.greatest_bids):
            columns.append(np.nan_to_num(limits / contracts.sizes, posinf=0))
        for name, values in contracts.numbers.items():
            columns.append(np.log(values) if name in self.logged else values)
        for name, levels in self.levels.items():
            columns += [contracts.labels[name] == level for level in levels]
        return np.column_stack(columns).astype(float)

    def bid(self, contracts):
        """The bid with the greatest expected profit, or NaN."""
        least, greatest = contracts.least_bids[:, None], contracts.greatest_bids[:, None]
        types = contracts.types[:, None]
        bids = (types * np.exp(-self.sign * MARGINS)).clip(least, greatest)
        keenness = self.sign * np.log(bids / contracts.sizes[:, None])
        profits = self.sign * (types - bids) * self.chance(contracts, keenness)
        best = bids[np.arange(len(bids)), profits.argmax(axis=1)]
        return np.where(profits.max(axis=1) > 0, best, np.nan)


class LogNormal(Baseline):
    """Least squares on log(best rival bid ÷ size), with normal errors."""

    def learn(self, contracts, rivals):
        features = self.features(contracts)
        self.centre = features.mean(axis=0)
        self.mean = rivals.mean()
        self.slopes, _, rank, _ = np.linalg.lstsq(features - self.centre, rivals - self.mean, 1e-9)
        self.deviation = (rivals - self.predict(contracts)).std(ddof=rank + 1)

    def predict(self, contracts):
        return self.mean + (self.features(contracts) - self.centre) @ self.slopes

    def chance(self, contracts, keenness):
        return ndtr((keenness - self.predict(contracts)[:, None]) / self.deviation)


class Boosting(Baseline):
    """scikit-learn's boosted trees, which classify trial bids as wins and are monotone in them."""

    def learn(self, contracts, rivals):
        from sklearn.ensemble import HistGradientBoostingClassifier

        self.laxest = rivals.min()
        copies = max(EXAMPLES // len(rivals), 10)
        features = np.repeat(self.features(contracts), copies, axis=0)
        trials = np.random.default_rng(0).choice(rivals, len(features)) + 1e-7
        self.trees = HistGradientBoostingClassifier(
            max_depth=3,
            min_samples_leaf=20 * copies,  # twenty auctions, which is the default for one row each
            monotonic_cst=[1] + [0] * features.shape[1],
            early_stopping=False,
        )
        self.trees.fit(np.column_stack([trials, features]), trials > np.repeat(rivals, copies))

    def chance(self, contracts, keenness):
        features = np.repeat(self.features(contracts), keenness.shape[1], axis=0)
        chances = self.trees.predict_proba(np.column_stack([keenness.ravel(), features]))
        # Trees go on level past their examples, which would make an absurd margin look best.
        return chances[:, 1].reshape(keenness.shape) * (keenness >= self.laxest)
