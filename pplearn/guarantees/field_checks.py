"""The checks of ``assumptions.py``, for a field log. Each returns its sentence, or None."""

from collections.abc import Callable

import numpy as np

from pplearn.claims import Assumption
from pplearn.guarantees.checks.field_facts import CLEAR, FieldFacts, correlation, only_wins
from pplearn.guarantees.checks.order import Disorder
from pplearn.guarantees.review import Review

MOST_COPIED = 0.2  # of the auctions. Rivals who follow a discrete covariate repeat less than this
LEAST_CENSORED = 0.1  # of the auctions, for one's own bids to matter to what is learned
FEW_SEEN = 0.1  # of the auctions: with fewer prices, the curve comes from wins and losses
LEAST_SHOWN = 2.0  # deviations by which keener bids must have won more often
STRONG = 0.15  # a correlation that a misshapen regression does not give by itself
LEAST_VARIATION = 0.15  # of the rivals' spread, by which one's own bids must vary on like contracts


def _facts(review: Review) -> FieldFacts:
    assert review.field is not None
    return review.field


def _distinct_auctions(review: Review) -> str | None:
    suspected = any(record.suspected_copies for record in review.imports)
    repeated = review.task.data.provenance.repeated_rows
    if not (suspected or repeated or _facts(review).copied_share > MOST_COPIED):
        return None
    return (
        "The same auctions recur beyond chance, so they are not independent: remove copied rows, "
        "or name with cluster what such auctions share."
    )


def _unselected(review: Review) -> str | None:
    facts = _facts(review)
    log, terms = facts.log, facts.log.terms
    known = {terms.scale, terms.date, terms.type, terms.least_bid, terms.greatest_bid}
    for record in review.imports:
        for name in record.filters:
            outcomes = (*record.columns["actions"], *record.columns["reward"])
            if name in outcomes and name not in known:
                return (
                    f"Auctions were chosen by {name!r}, which is part of how they went: "
                    "import them without that filter."
                )
    wins = log.won[np.isfinite(log.own_bids) & np.isfinite(log.won)]
    if len(wins) >= len(log) / 2 and only_wins(wins):
        return (
            "You won all or nearly all the auctions in the log, so it seems to list only the wins, "
            "and the rivals look weaker than they are: add the auctions that you lost."
        )
    return None


def _in_order(what: str, found: Disorder | None) -> str | None:
    if found is Disorder.DRIFT:
        return (
            f"{what} differ between earlier and later auctions, so the log does not show what the "
            "next will be like: import only a recent stretch, or add what changed to the context."
        )
    if found is Disorder.ECHO:
        return (
            f"{what} are alike in neighbouring auctions, which are therefore not independent: "
            "name with cluster what such auctions share, such as the date or the buyer."
        )
    return None


def _informative_bids(review: Review) -> str | None:
    facts = _facts(review)
    if facts.censored.mean() < LEAST_CENSORED:
        return None
    rows, own = facts.own_keenness
    if not len(rows):
        return None
    tested, regression = facts.tested, facts.regression
    confounded = (
        "Your own bids seem to have followed something that the rivals also saw and that the log "
        "lacks, so it does not show what another bid would have won: add that to the context, or "
        "log the best rival bid in every auction."
    )
    if tested.exact.mean() >= FEW_SEEN:
        together = abs(correlation(own, regression.residuals(tested)[rows]))
        return confounded if together > max(STRONG, CLEAR / np.sqrt(len(rows))) else None

    rivals = regression.spread
    wins = np.isinf(tested.low[rows]).astype(float)
    shown = correlation(own, wins) * np.sqrt(len(rows))
    if shown > LEAST_SHOWN and own.std() >= LEAST_VARIATION * rivals:
        return None
    return (
        "Keener bids of yours hardly won more often on like contracts, so the log is too narrow or "
        "confounded to show what another bid would have won: vary your margin at random for a "
        "while, or log the best rival bid."
    )


FIELD_CHECKS: dict[Assumption, Callable[[Review], str | None]] = {
    Assumption.DISTINCT_EPISODES: _distinct_auctions,
    Assumption.UNSELECTED: _unselected,
    Assumption.STEADY_GAME: lambda review: _in_order(
        "The contracts' sizes, or your own costs or values,", _facts(review).contract_disorder
    ),
    Assumption.STEADY_RIVALS: lambda review: _in_order(
        "The rivals' bids", _facts(review).rival_disorder
    ),
    Assumption.INFORMATIVE_BIDS: _informative_bids,
}
"""The assumptions that a field log can break. It has no bins, and a bound needs no range of it."""
