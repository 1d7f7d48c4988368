"""What to log next, so that a certificate tightens. ``docs/next-log.md`` explains it."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.files import PathLike
from ppenvs.policies import Policy, TablePolicy, TreePolicy
from ppenvs.policies.behavior_files import save_behavior
from pplearn.claims import Certifier
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.matching import MatchingCertifier
from pplearn.guarantees.holdout import NothingHeldOut
from pplearn.guarantees.review import Review
from pplearn.models.behavior import logged_policy
from pplearn.models.zero_sum.fitting import fit_posterior
from pplearn.models.zero_sum.posterior import PosteriorModel
from pplearn.offline.stages import latest_policy
from pplearn.offline.trees.pooled import auto as tree_auto
from pplearn.solvers.threads import one_blas_thread
from pplearn.task import Task

MOST_ENTRIES = 2**22  # of a policy's table; a bound on more needs over a billion episodes
MOST_MODELLED_CELLS = 2**20  # over which the draws take a few seconds; past it, deviate uniformly
DRAWS = 16  # give a deviation to about a fifth
CLOSE = 0.1  # of the reward range: a deviation that is so much worse is tried half as often
TEMPERING = 0.7  # a rare action of the policy needs more than its share of rows to be seen at all
HOPELESS = 0.1  # of the reward range: policies that may be this exploitable are no guide at all
EXPLORATION = 0.1  # at each move, so that a policy which changes a little still finds its rows

AGAINST_DEVIATIONS = (
    "Each side's learned policy plays half of the episodes, against a rival who tries every "
    "action, since the certificate rests on those episodes alone."
)
AGAINST_LOGGED = (
    "The learned policy plays, and now and then explores, while any rivals go on as logged, "
    "since the certificate rests on the episodes that match the policy."
)
ONE_PROFILE = (
    "With several moves, a bound against the logged rivals needs one fixed policy for each seat "
    "throughout: log more episodes of the same behaviour."
)

Tables = Sequence[Array]
"""A policy ``[C, X, A]`` for each seat."""


class NextBehavior(list[tuple[float, list[Policy]]]):
    """A behaviour to log, as the list ``[(weight, profile), ...]`` that ``generate`` takes.

    Args:
        task: The task whose log it is to follow.
        profiles: Each profile's tables. The profiles weigh the same.
        purpose: A sentence on what it does and why.

    Attributes:
        policies: One policy for each seat, which blends its parts in the profiles. They suit an
            environment's ``opponent`` and agents that cannot share a draw, and gain less.
        purpose: The sentence.
    """

    def __init__(self, task: Task, profiles: Sequence[Tables], purpose: str) -> None:
        super().__init__((1 / len(profiles), _seated(task, tables)) for tables in profiles)
        blends = [np.mean(parts, axis=0) for parts in zip(*profiles, strict=True)]
        self.policies = _seated(task, blends)
        self.purpose = purpose

    def draw(self, rng: np.random.Generator | int | None = None) -> list[Policy]:
        """Draw the profile for one episode of an environment.

        Args:
            rng: A generator or a seed.

        Returns:
            A policy for each seat.
        """
        _, profile = self[int(np.random.default_rng(rng).integers(len(self)))]
        return profile

    def save(self, path: PathLike) -> None:
        """Write a file for ``ppenvs.load_behavior`` and ``pplearn generate --behavior``.

        Args:
            path: The file's exact name. A file that is there is replaced.
        """
        save_behavior(self, path)


def _seated(task: Task, tables: Tables) -> list[Policy]:
    if task.spec.stages is None:
        return [TablePolicy(task.spec, seat, table) for seat, table in enumerate(tables)]
    pairs = zip(task.data.protocol().tree.information, tables, strict=True)
    return [TreePolicy.of(task.spec, information, table) for information, table in pairs]


def _blend(table: Array, other: Array, share: float) -> Array:
    return (1 - share) * table + share * other


def _uniform(task: Task, seat: int) -> Array:
    if task.spec.stages is None:
        return normalize(np.ones(task.spec.policy_shape(seat)))
    return task.data.protocol().tree.decisions[seat].uniform()


def _answers(model: PosteriorModel, table: Array) -> Array:
    """``[draws, C, X', A']``: what each rival action would leave the policy, times its chance."""
    contexts = np.arange(len(table))
    return np.array([game.against(1, table) for game in model.draws(contexts, DRAWS, model.rng)])


def _deviations(task: Task, seat: int, answers: Array) -> Array:
    """A seat's policy that tries each action the more, the nearer it may be to the best answer."""
    rows = task.counts.total(task.spec.axes.observation(seat))
    chances = normalize(rows + 0.5)[..., None]
    shortfalls = (answers - answers.min(axis=-1, keepdims=True)) / chances
    least = np.maximum(shortfalls.mean(axis=0) - shortfalls.std(axis=0), 0)
    return normalize(1 / (CLOSE * np.ptp(task.spec.reward_ranges[seat]) + least))


def _zero_sum_profiles(task: Task, tables: Tables) -> list[Tables]:
    """Each side's policy against the other's likely deviations, as far as the policies are sure."""
    uniform = [_uniform(task, seat) for seat in (0, 1)]
    tempered = [normalize(table**TEMPERING) for table in tables]
    if task.spec.cells > MOST_MODELLED_CELLS:
        return [[tempered[0], uniform[1]], [uniform[0], tempered[1]]]
    models = [fit_posterior(task.counts, seat, task.seed) for seat in (0, 1)]
    answers = list(map(_answers, models, tables))
    deviations = [_deviations(task, seat, answers[1 - seat]) for seat in (0, 1)]

    contexts = normalize(task.counts.total([task.spec.axes.context]))
    worst_cases = [each.min(axis=3).sum(axis=2).mean(axis=0) @ contexts for each in answers]
    gap = (task.spec.constant_sum or 0.0) - sum(worst_cases)
    exploitability = gap / np.ptp(task.spec.reward_ranges[0])
    doubt = float(np.clip(exploitability / HOPELESS, 0, 1))
    played = [_blend(tempered[seat], uniform[seat], doubt) for seat in (0, 1)]
    tried = [_blend(deviations[seat], uniform[seat], doubt) for seat in (0, 1)]
    return [[played[0], tried[1]], [tried[0], played[1]]]


def _for_worst_case(task: Task, table: Array) -> NextBehavior:
    rival_task = replace(task, player=1 - task.player)
    if task.spec.stages is None:
        tables = {task.player: table, rival_task.player: latest_policy(rival_task).table}
        profiles = _zero_sum_profiles(task, [tables[0], tables[1]])
        return NextBehavior(task, profiles, AGAINST_DEVIATIONS)
    tables = {task.player: table, rival_task.player: np.asarray(tree_auto(rival_task).policy)}
    uniform = [_uniform(task, seat) for seat in (0, 1)]
    played = [_blend(tables[seat], uniform[seat], EXPLORATION) for seat in (0, 1)]
    profiles = [[played[0], uniform[1]], [uniform[0], played[1]]]
    return NextBehavior(task, profiles, AGAINST_DEVIATIONS)


def _for_logged_rivals(task: Task, table: Array, certifier: Certifier) -> NextBehavior:
    uniform = _uniform(task, task.player)
    if not isinstance(certifier, MatchingCertifier):  # a game of several moves, played alone
        return NextBehavior(task, [[_blend(table, uniform, EXPLORATION)]], AGAINST_LOGGED)
    counts = certifier.holdout.counts()  # the rows that certify must not shape what is logged
    tables = [logged_policy(counts, seat) for seat in range(task.spec.players)]
    tables[task.player] = _blend(table, uniform, EXPLORATION)
    return NextBehavior(task, [tables], AGAINST_LOGGED)


def obstacle_in_log(task: Task) -> str | None:
    """A sentence on why no behaviour can be advised for a log of this kind, or None."""
    spec, review = task.spec, Review.of(task)
    if review.field:
        return (
            "A field log has no behaviour to choose: log more auctions with the best rival bid in "
            "each, or where that stays hidden, vary your own bids at random."
        )
    if spec.stages and review.imports:
        return "No table of offers gives a certificate, so none can be tightened: try the policy."
    if review.rules:
        return (
            "The rules give every action's reward, so no behaviour is better than another: only "
            "more episodes tighten the certificate."
        )
    if spec.stages:
        return None if spec.zero_sum or not review.rivals else ONE_PROFILE
    if any(prod(spec.policy_shape(seat)) > MOST_ENTRIES for seat in range(spec.players)):
        return "No feasible log certifies a policy with so many contexts and types: use fewer."
    return None


def obstacle(task: Task, certifier: Certifier) -> str | None:
    """A sentence on why no behaviour can be advised for a certifier's bound, or None."""
    reason, review = obstacle_in_log(task), Review.of(task)
    if reason:
        return reason
    if task.spec.stages and review.rivals and not certifier.worst_case:
        return ONE_PROFILE
    low, high = task.spec.reward_ranges[task.player]
    if isinstance(certifier, NothingHeldOut) or low == high:
        return certifier.obstacle()
    return violation(review, certifier.assumes)


@one_blas_thread()
def advise(task: Task, policy: Policy, certifier: Certifier) -> NextBehavior:
    """Choose the behaviour to log next.

    Args:
        task: A task for which ``obstacle`` finds nothing.
        policy: The policy to certify. If the default learner kept an earlier one, the advice is
            for its latest.
        certifier: The bound to tighten.

    Returns:
        The behaviour.
    """
    if not certifier.worst_case:
        return _for_logged_rivals(task, policy.table, certifier)
    if "latest" in task.shared:
        policy = latest_policy(task)
    return _for_worst_case(task, policy.table)
