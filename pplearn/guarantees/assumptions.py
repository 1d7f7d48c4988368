"""The one place where a log is checked against what a bound, an estimate or a policy assumes.

Each check returns one sentence that says why its assumption fails and what would help, or None.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from ppenvs.mechanisms import KnownRules
from pplearn.claims import Assumption
from pplearn.guarantees.checks import selection
from pplearn.guarantees.checks.dependence import acts_within_bins
from pplearn.guarantees.checks.order import Disorder
from pplearn.guarantees.field_checks import FIELD_CHECKS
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


def _distinct_episodes(review: Review) -> str | None:
    rows = review.untrusted
    # A logger's older files do not record their streams, but the rows may show a repeated one.
    logged = rows is not None and not review.imports
    one_deal = logged and selection.one_deal(review.task.spec, rows)
    if review.task.data.provenance.repeated_rows or one_deal:
        return (
            "Episodes were dealt from the same random numbers, so they are not independent: "
            "give reset a seed only once, and another seed to each environment and each run."
        )
    if rows is None or review.task.data.provenance.origins == {"logged"}:
        return None
    # Episodes of several moves are numbered as they are stored, so none is another's exact copy.
    copies = 1 if review.task.spec.stages else selection.copies_of_each_row(review.independent)
    if copies > 1:
        return (
            f"Every row is in the log a multiple of {copies} times, as after a bad join, so the "
            "rows are not independent: keep one row for each episode that was played."
        )
    suspected = any(record.suspected_copies for record in review.imports)
    if suspected or selection.values_recur_together(rows):
        return (
            "The same types or rows recur beyond chance, so the episodes are not independent: "
            "remove copied rows, or name with cluster what such episodes share."
        )
    return None


def _unselected(review: Review) -> str | None:
    if review.task.data.provenance.cut_short:
        return (
            "Episodes that were reset before their end are left out, so long ones may be too rare: "
            "log without a time limit, and let every episode finish."
        )
    for record in review.imports:
        outcomes = [*record.columns["actions"], *record.columns["reward"]]
        for name in record.filters:
            if name in outcomes:
                return (
                    f"Episodes were chosen by {name!r}, which is part of how they went: "
                    "import them without that filter."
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
        f"Player {seat} wins {episodes} in the log, with bids that would lose in others, so "
        "episodes or seats were chosen by their outcome: import the file again, with the losses "
        "and the rivals' bids in them."
    )


def _close_calls_even(review: Review, rules: KnownRules, rows: pa.Table) -> str | None:
    if review.dropped_share > FEW_DROPPED:  # they may be the losses, which the bound allows for
        return None
    seat = selection.favoured_seat(review.task.spec, rules, rows, review.task.player)
    if seat is None:
        return None
    return (
        f"Player {seat} wins too many of the closest calls, so episodes or seats were chosen by "
        "their outcome: import with symmetric=True if the winner is often listed in that seat, "
        "and otherwise add the losses that are missing."
    )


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
    if disorder is Disorder.DRIFT:
        finding = f"{what} differ between earlier and later parts of the log"
        finding += ", so it does not show what the next episode will be like"
        remedy = "import only a recent stretch in order of time, or name its sessions with cluster"
    else:
        finding = f"{what} repeat from one row to another, so the episodes are not independent"
        remedy = "remove copied rows, or name with cluster what such episodes share"
    if not review.imports:
        remedy = "log fixed policies, in an environment that is seeded once"
    return f"{finding}: {remedy}."


def _steady_game(review: Review) -> str | None:
    timeline = review.timeline
    if timeline is None:
        return None
    finding = _in_order(review, "The players' types", timeline.of_types())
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
    return _in_order(review, "The rivals' actions", review.timeline.of_actions(seats))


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
                f"Within a bin, player {seat}'s actions follow the raw values, so an action's "
                "logged rewards are not what it would earn across the bin: "
                f"{_instead_of_bins(review)}."
            )
    return None


def _exact_actions(review: Review, seats: Sequence[int]) -> str | None:
    for seat in seats:
        if review.task.spec.actions[seat].edges is not None:
            return (
                f"Player {seat}'s actions are binned, so the log does not show what any one "
                f"exact action earns: {_instead_of_bins(review)}."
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
    return (
        f"Player {review.informed_seat}'s actions are correlated with a rival's actions or types, "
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
    checks = FIELD_CHECKS if review.field else CHECKS
    for assumption in Assumption:
        if assumption not in assumptions or assumption not in checks:
            continue
        if assumption.name not in review.findings:
            review.findings[assumption.name] = checks[assumption](review)
        if review.findings[assumption.name]:
            return review.findings[assumption.name]
    return None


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
