"""What a claim is about and what it assumes, in words."""

from ppenvs.core.spec import Spec
from pplearn.claims import Certifier, amount
from pplearn.guarantees.review import Review

WORST_CASE = "worst case over the rival's policies"
AGAINST_LOGGED = (
    "mean reward an episode against rivals who behave as logged and do not react to the policy"
)
ALONE = "mean reward an episode"
SIMULTANEOUS = "Moves are taken as simultaneous"
FIXED_PLAY = "The logged play is taken as fixed before the log began"


def _observations_binned(spec: Spec) -> bool:
    return any(grid.edges is not None or grid.parts for grid in (spec.contexts, *spec.types))


def _worst_case_scope(review: Review) -> list[str]:
    spec = review.task.spec
    limits = []
    actions_binned = any(grid.edges is not None for grid in spec.actions)
    if actions_binned or not all(record.actions_declared for record in review.imports):
        added = " and those that the import added" if review.rules else ""
        listed = "the grid's actions" if actions_binned else f"the logged actions{added}"
        limits.append(f"counting only {listed}")
    if _observations_binned(spec):
        limits.append("for players who see only the bins")
    return limits


def scope(review: Review, worst_case: bool) -> list[str]:
    """The limits without which a claim's headline would be false.

    Args:
        review: The log's review.
        worst_case: Whether the claim is about the worst rival, or else the logged ones.

    Returns:
        Clauses that follow the figures.
    """
    if worst_case:
        limits = _worst_case_scope(review)
    elif review.alone:
        limits = []
    elif review.behaviors > 1:
        limits = ["against rivals who mix their behaviours as logged"]
    elif review.behaviors:
        limits = ["against rivals who behave as logged"]
    else:  # a change that the tests missed leaves the bound true of the average
        limits = ["against rivals who behave as logged on average"]
    if any(record.ranked_seats for record in review.imports) and review.task.spec.symmetric:
        limits.append("in the place of a player drawn at random")
    drops = [drop for record in review.imports for drop in record.dropped]
    if not review.field and any(drop.selective and drop.gap is None for drop in drops):
        limits.append(f"in episodes of {review.task.spec.players} players")
    return limits


def _limit(reward: float) -> str:
    return amount(reward) if abs(reward) >= 1000 else f"{round(reward, 4) + 0.0:g}"


def assumptions(review: Review, certifier: Certifier) -> str:
    """Everything that ``certifier`` takes on trust about the reviewed log, in full sentences."""
    spec = review.task.spec
    if review.clustered:
        sentences = [
            f"The {len(review.independent):,} clusters are taken as independent draws from one "
            "population. Each counts once, through one of its episodes drawn at random."
        ]
    else:
        sentences = ["Episodes are taken as independent draws from one distribution."]
    if certifier.takes_as_given:
        return " ".join([*sentences, certifier.takes_as_given, *_dropped(review)])
    low, high = spec.reward_ranges[review.task.player]
    ends = f"{_limit(low)} and {_limit(high)}"
    paid = f", and rewards as lying between {ends}" if spec.range_declared else ""
    play = SIMULTANEOUS if spec.stages is None else FIXED_PLAY
    sentences.append(f"{play}, with nothing unlogged behind both an action and its reward{paid}.")
    if review.imports:
        sentences += _import_assumptions(review)
    return " ".join(sentences)


def _import_assumptions(review: Review) -> list[str]:
    spec = review.task.spec
    sentences = []
    if len(spec.contexts) > 1:
        sentences.append("Each context is taken to come as often as it did in the log.")
    if review.rules and any(record.binned for record in review.imports):
        sentences.append(
            "Values are binned: the policy plays an action of the grid exactly, and its rewards "
            "come from the raw values."
        )
    if review.rules and spec.symmetric:
        sentences.append(
            "The seats are interchangeable, so the policy takes the place of a player drawn at "
            "random."
        )
    if spec.deterministic and not review.rules:
        sentences.append("The same context, types and actions were declared to pay the same.")
    if any("absent" in record.types for record in review.imports):
        sentences.append("The players were declared to know nothing that the log lacks.")
    sentences.append(
        "The grids are taken as fixed in advance, and nothing is claimed for values outside them."
    )
    return sentences + _dropped(review)


def _dropped(review: Review) -> list[str]:
    if not review.dropped:
        return []
    return [
        f"The {review.dropped:,} episodes that were dropped for an empty cell count at the "
        "worst reward, since they may be the ones that went badly."
    ]
