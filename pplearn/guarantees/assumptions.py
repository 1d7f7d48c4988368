"""The one place where a log is checked against what a bound, an estimate or a policy assumes.

Each check returns one sentence that says why its assumption fails and what would help, or None.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from ppenvs.core.progress import working
from ppenvs.mechanisms import KnownRules
from pplearn.claims import Assumption
from pplearn.guarantees.checks import copies, selection
from pplearn.guarantees.checks.dependence import acts_within_bins
from pplearn.guarantees.checks.order import Disorder
from pplearn.guarantees.review import Review

MOST_DROPPED_IF_RANKED = 0.1  # a table that lists the winner first has fewer blanks than this
FEW_DROPPED = 0.01  # so few missing losses do not show among the close calls
OF_EVERY_BOUND = frozenset(
    {
        Assumption.DISTINCT_EPISODES,
        Assumption.UNSELECTED,
        Assumption.STEADY_GAME,
        Assumption.SIMULTANEOUS,
        Assumption.DECLARED_RANGE,
    }
)
OF_LOGGED_REWARDS = frozenset(
    {Assumption.FIXED_BEHAVIOR, Assumption.OWN_BINS_HIDE_NOTHING, Assumption.EXACT_OWN_ACTIONS}
)
"""What a bound also assumes if it has no rules, and takes an action's reward from the log."""
OF_A_FIELD_LOG = frozenset(
    {
        Assumption.DISTINCT_EPISODES,
        Assumption.UNSELECTED,
        Assumption.INFORMATIVE_BIDS,
        Assumption.STEADY_GAME,
        Assumption.STEADY_RIVALS,
    }
)
"""All that a field log can break. It has no bins, and a bound needs no range of it."""


def _whose(review: Review, seat: int) -> str:
    return "your" if seat == review.task.player else "a rival's"


def _recurring(review: Review) -> str:
    return (
        f"The same types or rows recur beyond chance, so the {review.units} are not independent: "
        f"remove copied rows, or name what such {review.units} share with cluster (--cluster)."
    )


def _distinct_episodes(review: Review) -> str | None:
    rows = review.untrusted
    # A logger's older files do not record their streams, but the rows may show a repeated one.
    logged = rows is not None and not review.imports
    one_deal = logged and copies.one_deal(review.task.spec, rows)
    if review.task.data.provenance.repeated_rows or one_deal:
        return (
            "Episodes were dealt from the same random numbers, so they are not independent: "
            "give reset a seed only once, and another seed to each environment and each run."
        )
    suspected = any(record.suspected_copies for record in review.imports)
    if review.field:
        return _recurring(review) if suspected or review.field.has_copies() else None
    if rows is None or review.task.data.provenance.origins == {"logged"}:
        return None
    # Episodes of several moves are numbered as they are stored, so none is another's exact copy.
    times = 1 if review.task.spec.stages else copies.copies_of_each_row(review.independent)
    if times > 1:
        return (
            f"Every row is in the log a multiple of {times} times, as after a bad join, so the "
            "rows are not independent: keep one row for each episode that was played."
        )
    if suspected or copies.values_recur_together(rows):
        return _recurring(review)
    return _rival_types_afresh(review, rows)


def _rival_types_afresh(review: Review, rows: pa.Table) -> str | None:
    spec = review.task.spec
    if spec.stages or not review.imports:
        return None
    seats = range(spec.players) if spec.symmetric else review.rivals
    if not copies.types_are_few_draws(spec, rows, seats):
        return None
    return (
        "A rival's types are a few arbitrary numbers that recur, as when each is drawn once for "
        "many episodes, so the next may be unlike them all: name what such episodes share with "
        "cluster (--cluster), or leave that rival's types out if it can have no others."
    )


def _outcome_filter(review: Review) -> str | None:
    """A column of actions or rewards by which an import chose its rows."""
    known_before = set()
    if review.field:
        terms = review.field.log.terms
        known_before = {terms.scale, terms.date, terms.type, terms.least_bid, terms.greatest_bid}
    for record in review.imports:
        outcomes = {*record.columns["actions"], *record.columns["reward"]} - known_before
        for name in record.filters:
            if name in outcomes:
                return name
    return None


def _unselected(review: Review) -> str | None:
    if review.task.data.provenance.cut_short:
        return (
            "Episodes that were reset before their end are left out, so long ones may be too rare: "
            "log without a time limit, and let every episode finish."
        )
    name = _outcome_filter(review)
    if name is not None:
        return (
            f"{review.units.capitalize()} were chosen by {name!r}, which is part of how they went: "
            "import them without that filter."
        )
    if review.field and review.field.lists_only_wins():
        return (
            "You won all or nearly all the auctions in the log, so it seems to list only the wins, "
            "and the rivals look weaker than they are: add the auctions that you lost."
        )
    if review.field and review.dropped_share <= FEW_DROPPED and review.field.wins_closest_calls():
        return (
            "You won far more of the closest calls than you lost, so some losses seem to be "
            "missing, and the rivals look weaker than they are: add every auction that you bid in."
        )
    # Missing losses look like a ranking, and the import then hides them by dealing the seats anew.
    ranked = any(record.ranked_seats for record in review.imports)
    if ranked and review.dropped_share > MOST_DROPPED_IF_RANKED:
        return (
            f"After {review.dropped_share:.0%} of the episodes were dropped, one seat wins nearly "
            "every episode, so they were chosen by their outcome: fill in the missing cells."
        )
    spec, rows = review.task.spec, review.untrusted
    if review.rules is None or rows is None or spec.symmetric:
        return None
    screened = all(record.screened for record in review.imports)
    seat = selection.unbeaten_seat(spec, replace(review.rules, objective="profit"), rows, screened)
    if seat is None:
        return _close_calls_even(review, review.rules, rows)
    episodes = "every episode" if screened else "too many episodes"
    return (
        f"{_whose(review, seat).capitalize()} seat wins {episodes} in the log, with bids that "
        "would lose in others, so episodes or seats were chosen by their outcome: import the file "
        "again, with the losses and the rivals' bids in them."
    )


def _close_calls_even(review: Review, rules: KnownRules, rows: pa.Table) -> str | None:
    if review.dropped_share > FEW_DROPPED:  # they may be the losses, which the bound allows for
        return None
    seat = selection.favoured_seat(review.task.spec, rules, rows, review.task.player)
    if seat is None:
        return None
    return (
        f"{_whose(review, seat).capitalize()} seat wins too many of the closest calls, so episodes "
        "or seats were chosen by their outcome: import with symmetric=True (--symmetric) if the "
        "winner is often listed in that seat, and otherwise add the losses that are missing."
    )


def _informative_bids(review: Review) -> str | None:
    if review.field and review.field.bids_follow_rivals():
        return (
            "Your own bids seem to have followed something that the rivals also saw and that the "
            "log lacks, so it does not show what another bid would have won: add that to the "
            "context, or log the best rival bid in every auction."
        )
    if review.field and review.field.bids_show_nothing():
        return (
            "Keener bids of yours hardly won more often on like contracts, so the log is too "
            "narrow or confounded to show what another bid would have won: vary your margin at "
            "random for a while, or log the best rival bid."
        )
    return None


def _rival_types_logged(review: Review) -> str | None:
    if not review.unknown_types:
        return None
    return (
        "The rival's types are not in the log, so its best answer is unknown: use the method "
        "best_response, which needs only yours."
    )


def _in_order(review: Review, what: str, disorder: Disorder | None) -> str | None:
    """The sentence for a column whose order matters."""
    if disorder is None:
        return None
    units = review.units
    if disorder is Disorder.DRIFT:
        finding = f"{what} differ between earlier and later {units}"
        finding += ", so the log does not show what the next will be like"
        remedy = (
            "keep only a recent stretch (--where), add what changed to the context, or name the "
            "sessions, places or buyers that come one after another with cluster (--cluster)"
        )
    else:
        finding = f"{what} are alike from one row to another, so the {units} are not independent"
        remedy = (
            f"remove copied rows, or name what such {units} share, such as a date, a place or a "
            "buyer, with cluster (--cluster)"
        )
    if not review.imports:
        remedy = "log fixed policies, in an environment that is seeded once"
    return f"{finding}: {remedy}."


def _steady_game(review: Review) -> str | None:
    timeline = review.timeline
    if timeline is None:
        return None
    types = "The players' types"
    if review.field:
        types = "The contracts' sizes, or your own costs or values,"
    finding = _in_order(review, types, timeline.of_types())
    if review.task.spec.stages:  # a schedule may change what an environment pays
        return finding or _in_order(review, "The results of the same play", timeline.of_rewards())
    # An environment's rewards, and those that rules give, cannot change.
    if finding or review.rules or not review.imports or review.task.spec.deterministic:
        return finding
    return _in_order(review, "The rewards of the same play", timeline.of_rewards())


def _steady_rivals(review: Review) -> str | None:
    if review.timeline is None:
        return None
    spec = review.task.spec
    # Under rules, a policy for interchangeable seats is replayed against each of them.
    seats = range(spec.players) if review.rules and spec.symmetric else review.rivals
    actions = "The rivals' bids" if review.field else "The rivals' actions"
    return _in_order(review, actions, review.timeline.of_actions(seats))


def _fixed_behavior(review: Review) -> str | None:
    spec = review.task.spec
    chance_moves = spec.stages is not None and spec.stages.outcomes > 1
    if (spec.deterministic and not chance_moves) or not review.behavior_changes:
        return None
    luck = "chance's moves" if chance_moves else "noisy rewards"
    return (
        "The play changes along the log, as when players learn from their rewards, and with "
        f"{luck} the bound does not cover that: log a stretch in which the policies stay fixed."
    )


def _instead_of_bins(review: Review) -> str:
    if review.rules:
        return "use the method auto or best_response, which replay the rules"
    return "import with rules, or without those bins"


def _bins_hide_nothing(review: Review, seats: Sequence[int]) -> str | None:
    if not any(record.binned for record in review.imports):
        return None
    for seat in seats:
        if acts_within_bins(review.task.spec, review.untrusted, seat):
            return (
                f"Within a bin, {_whose(review, seat)} actions follow the raw values, so an "
                "action's logged rewards are not what it would earn across the bin: "
                f"{_instead_of_bins(review)}."
            )
    return None


def _exact_actions(review: Review, seats: Sequence[int]) -> str | None:
    for seat in seats:
        if review.task.spec.actions[seat].edges is not None:
            return (
                f"{_whose(review, seat).capitalize()} actions are binned, so the log does not show "
                f"what any one exact action earns: {_instead_of_bins(review)}."
            )
    return None


def _simultaneous(review: Review) -> str | None:
    # An environment makes its players move at once, so only an import is in doubt.
    if not review.imports or review.informed_seat is None:
        return None
    if any(record.ranked_seats for record in review.imports):
        return (
            "The seats were dealt at random, and their actions are then correlated, as when one "
            "bidder is stronger or all see something unlogged: name the bidders with player, and "
            "add what they all saw to the context."
        )
    whose = _whose(review, review.informed_seat).capitalize()
    return (
        f"{whose} actions are correlated with another player's actions or types, "
        "as when players talk, move in turn or see something unlogged, or when rows are copied: "
        "add what they all saw to the context, and keep one row for each episode."
    )


def _declared_range(review: Review) -> str | None:
    if review.task.spec.range_declared:
        return None
    return (
        "No bound can rule out a rare large loss without knowing the least that an episode can "
        "pay: import with reward_range."
    )


CHECKS: dict[Assumption, Callable[[Review], str | None]] = {
    Assumption.DISTINCT_EPISODES: _distinct_episodes,
    Assumption.UNSELECTED: _unselected,
    Assumption.INFORMATIVE_BIDS: _informative_bids,
    Assumption.RIVAL_TYPES_LOGGED: _rival_types_logged,
    Assumption.STEADY_GAME: _steady_game,
    Assumption.STEADY_RIVALS: _steady_rivals,
    Assumption.FIXED_BEHAVIOR: _fixed_behavior,
    Assumption.OWN_BINS_HIDE_NOTHING: lambda log: _bins_hide_nothing(log, [log.task.player]),
    Assumption.RIVAL_BINS_HIDE_NOTHING: lambda log: _bins_hide_nothing(log, log.rivals),
    Assumption.SIMULTANEOUS: _simultaneous,
    Assumption.EXACT_OWN_ACTIONS: lambda log: _exact_actions(log, [log.task.player]),
    Assumption.EXACT_RIVAL_ACTIONS: lambda log: _exact_actions(log, log.rivals),
    Assumption.DECLARED_RANGE: _declared_range,
}


def violation(review: Review, assumptions: Collection[Assumption]) -> str | None:
    """Check a log against some assumptions.

    Args:
        review: The log's review, which remembers the findings.
        assumptions: What a claim assumes.

    Returns:
        A sentence on the first that fails and what would help, or None if the log shows no fault.
    """
    for assumption in Assumption:
        if assumption not in assumptions or (review.field and assumption not in OF_A_FIELD_LOG):
            continue
        if assumption.name not in review.findings:
            with working("checking the log"):
                review.findings[assumption.name] = CHECKS[assumption](review)
        if review.findings[assumption.name]:
            return review.findings[assumption.name]
    return None


def findings(review: Review) -> list[str]:
    """A sentence on each assumption that the reviewed log breaks."""
    return list(filter(None, (violation(review, {each}) for each in Assumption)))


def refusal(review: Review) -> str | None:
    """Why no learner may advise the player from the reviewed log, or None if one may."""
    if review.field:
        return review.field.refusal(review.task.player)
    spec, unknown = review.task.spec, review.unknown_types
    if len(unknown) == spec.players:
        return (
            "this log has no types, and advice can lose money if the players knew something that "
            "it lacks: import it again with their types, or with types=[] (--no-types) if they "
            "knew nothing else"
        )
    if review.task.player in unknown:
        known = min(set(range(spec.players)) - set(unknown))
        return (
            f"the types in this log are player {known}'s, so it cannot advise player "
            f"{review.task.player}: fit player {known}, or import each player's own types"
        )
    if unknown and review.rules and spec.objective == "relative":
        return (
            "the relative objective counts the rival's profit, but the rival's types are not in "
            "this log: import it with the profit objective"
        )
    if unknown and spec.symmetric:
        return (
            "the rivals' types are not in this log, so the seats are not interchangeable: import "
            "it with symmetric=False"
        )
    return None
