"""Simulated bid tables, and what a policy truly earns in them, for ``certificate.py``."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import ppenvs

TRUTH_ROWS = 200_000


@dataclass(frozen=True)
class Market:
    """Independent values or costs up to ``top``, and bidders who bid a share of theirs."""

    rules: str = "first_price"
    players: int = 2
    share: float = 0.7
    spread: float = 0.1
    top: int = 100
    whole: bool = False

    @property
    def sign(self):
        return -1 if self.rules == "procurement" else 1

    def values(self, rng, shape):
        if self.whole:
            return rng.integers(0, self.top + 1, shape).astype(float)
        return rng.uniform(0, self.top, shape).round(2)

    def bids(self, rng, values, share=None):
        share = self.share if share is None else share
        shares = share + rng.uniform(-self.spread, self.spread, values.shape)
        bids = shares * values if self.sign > 0 else self.top - shares * (self.top - values)
        return bids.round(0 if self.whole else 2)

    def draw(self, rng, rows):
        """Values and bids, each ``[rows, players]``."""
        values = self.values(rng, (rows, self.players))
        return values, self.bids(rng, values)

    def frame(self, values, bids):
        seats = range(self.players)
        names = [f"{role}{seat}" for role in ("value", "bid") for seat in seats]
        return pd.DataFrame(np.hstack([values, bids]), columns=names)

    def profits(self, values, bids):
        """``[rows, players]``, with ties shared."""
        best = self.sign * bids == (self.sign * bids).max(axis=1, keepdims=True)
        return best / best.sum(axis=1, keepdims=True) * self.sign * (values - bids)

    def log(self, frame, **options):
        """Import a table of one row an auction."""
        defaults = {
            "actions": [f"bid{seat}" for seat in range(self.players)],
            "types": [f"value{seat}" for seat in range(self.players)],
            "bins": None if self.whole else 12,
            "rules": None if "reward" in options else self.rules,
        }
        return ppenvs.import_log(frame, **defaults | options)

    def log_of_profits(self, values, bids, **options):
        """Import with reward columns in place of the rules."""
        names = [f"profit{seat}" for seat in range(self.players)]
        frame = self.frame(values, bids)
        frame[names] = self.profits(values, bids)
        return self.log(frame, reward=names, reward_range=(-self.top, self.top), **options)

    def earned(self, policy, share=None):
        """The policy's mean profit on raw values, against rivals who bid ``share``."""
        rng = np.random.default_rng(0)
        rivals = self.sign * self.bids(rng, self.values(rng, TRUTH_ROWS), share)
        rivals.sort()
        own = np.arange(self.top + 1.0) if self.whole else (np.arange(200) + 0.5) * self.top / 200
        scores = self.sign * policy.action_values
        below = rivals.searchsorted(scores) / TRUTH_ROWS
        at_most = rivals.searchsorted(scores, "right") / TRUTH_ROWS
        # A tie is a place drawn at random between those two quantiles.
        places = below + (at_most - below) * np.linspace(0.01, 0.99, 50)[:, None]
        wins = (places ** (self.players - 1)).mean(axis=0)
        payments = wins * policy.action_values
        if self.rules == "second_price":  # of two bidders
            paid = np.append(0, rivals.cumsum()) / TRUTH_ROWS
            ties = (at_most - below) / 2 * scores
            payments = paid[rivals.searchsorted(scores)] + ties
        total = 0.0
        for value in own:
            try:
                total += policy.probabilities(type=value) @ (value * wins - payments)
            except ValueError:  # the policy stays out
                continue
        return self.sign * total / len(own)
