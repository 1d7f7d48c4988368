"""A log in which every bidder's value or cost is known, seen from one more seat or from each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.data.field import FieldLog

BIDDER = "\0bidder"
"""The covariate that names the bidder in ``seat_log``. No user's column has this name."""


def has_bidders_types(log: FieldLog) -> bool:
    """Whether the bidders of one auction have values or costs of their own in the log."""
    entries = log.entries
    if entries is None:
        return False
    known = np.isfinite(entries.types)
    auctions, types = entries.auctions[known], entries.types[known]
    return bool(((np.diff(auctions) == 0) & (np.diff(types) != 0)).any())


def with_stand_ins(log: FieldLog, rng: np.random.Generator) -> FieldLog:
    """Give one more bidder a type in each auction, like those of its logged bidders.

    A logged bidder's own type will not do, since that bidder's bid is among those to beat. The
    stand-in shares only what an auction's bidders have in common, by a random-effects model of
    log(type ÷ size), and takes the rest from a bidder drawn from the whole log.

    Args:
        log: A log with its bidders' types.
        rng: The source of randomness.

    Returns:
        The log, with the stand-ins as its bidder's types.
    """
    entries, count = log.entries, len(log)
    assert entries is not None
    sizes = np.where(np.isfinite(log.contracts.sizes), log.contracts.sizes, 1.0)
    known = entries.types > 0
    auctions = entries.auctions[known]
    if not len(auctions):
        return log
    values = np.log(entries.types[known] / sizes[auctions])
    members = np.bincount(auctions, minlength=count)
    means = np.bincount(auctions, values, count) / np.maximum(members, 1)
    within = np.square(values - means[auctions]).sum() / max(len(values) - (members > 0).sum(), 1)
    between = max(values.var() - within, 0.0)

    trust = members * between / np.maximum(members * between + within, np.finfo(float).tiny)
    common = values.mean() + trust * (means - values.mean())
    residuals = values - common[auctions]
    wanted = within + (1 - trust) * between
    draws = rng.choice(residuals, count) * np.sqrt(wanted / max(residuals.var(), 1e-300))
    types = np.where(members > 0, sizes * np.exp(common + draws), np.nan)
    return replace(log, contracts=replace(log.contracts, types=types))


def _best_others(auctions: Array, scores: Array) -> tuple[Array, Array]:
    """For each entry, the highest score among its auction's others, and how many have it."""
    groups = pd.Series(scores).groupby(auctions)
    top = groups.transform("max").to_numpy()
    on_top = scores == top
    tops = np.bincount(auctions, on_top)[auctions]
    below = pd.Series(np.where(on_top, -np.inf, scores)).groupby(auctions)
    second = below.transform("max").to_numpy()
    seconds = np.bincount(auctions, scores == second)[auctions]
    alone = on_top & (tops == 1)
    return np.where(alone, second, top), np.where(alone, seconds, tops - on_top).clip(1)


def seat_log(log: FieldLog, sign: int, types: Array | None = None) -> FieldLog:
    """The auctions as each logged bidder faced them.

    Where only the winning price is logged and not who paid it, the keenest type is taken to have.

    Args:
        log: A log with its bidders' entries.
        sign: 1 where the highest bid wins, and -1 where the lowest does.
        types: ``[n]``: one type for all the bidders of each auction, in place of their own.

    Returns:
        A log with a row for each entry that has a type. Its clusters are the auctions, and the
        label ``BIDDER`` names the bidder.
    """
    entries = log.entries
    assert entries is not None
    auctions, bids = entries.auctions, entries.bids
    types = entries.types if types is None else types[auctions]
    unpriced = np.bincount(auctions, np.isfinite(bids))[auctions] == 0
    if unpriced.any():
        prices = np.where(log.seen, log.rival_low, np.nan)[auctions]
        keenest = sign * types == pd.Series(sign * types).groupby(auctions).transform("max")
        bids = np.where(unpriced & keenest.to_numpy(), prices, bids)

    scores = np.where(np.isfinite(bids), sign * bids, -np.inf)
    best, tied = _best_others(auctions, scores)
    # Where the others' bids are not all logged, a winner knows only that it beat them.
    hidden = np.bincount(auctions, np.isnan(bids))[auctions] > np.isnan(bids)
    beaten = hidden & (scores > best)
    ends = [sign * best, sign * np.where(beaten, scores, best)][::sign]

    contracts = log.contracts.take(auctions)
    labels = {**contracts.labels, BIDDER: entries.bidders}
    seats = FieldLog(
        terms=log.terms,
        contracts=replace(contracts, types=types, labels=labels),
        rival_low=ends[0],
        rival_high=ends[1],
        rivals_tied=tied,
        own_bids=bids,
        won=np.where(beaten, 1.0, np.nan),
        keys=log.keys[auctions],
        clusters=auctions,
    )
    priced = np.bincount(auctions, np.isfinite(bids))[auctions] > 0
    return seats.take(np.flatnonzero(np.isfinite(types) & priced))
