"""Best responses and equilibria for a player's own reward, where the contexts are features.

The learned game is answered or solved in a pool of logged contexts, and a network then learns to
act as well in those, and so in all others. Of the log, 30% is kept to measure the policy.
"""

from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.progress import working
from ppenvs.mechanisms import KnownRules
from ppenvs.policies.features import FeaturePolicy, RawTypes
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds.replayed import ReplayCertifier
from pplearn.guarantees.holdout import Holdout
from pplearn.guarantees.review import Review
from pplearn.limits import MOST_FEATURE_CELLS
from pplearn.models.features.games import FeatureGame, FittedGame, RuledGame
from pplearn.models.features.replay import NO_TABLE, PolicyReplay, pooled_replay
from pplearn.models.profit.replay import Replay
from pplearn.models.rewards.extrapolation import HIDDEN_FINE
from pplearn.offline.coarse_bins import require_fine_grids, require_no_ruin
from pplearn.offline.features import claims
from pplearn.offline.features.baselines import in_every_context
from pplearn.offline.features.training import require_few_logits, train
from pplearn.offline.known_rules import shares_a_size, solve_markups
from pplearn.offline.profit import UNCONFOUNDED, equilibrium_details, replay_class
from pplearn.solvers.general import TURNS, equilibrium, total_regret
from pplearn.solvers.hedge import softmax
from pplearn.solvers.simplices import one_move_each
from pplearn.solvers.threads import one_blas_thread
from pplearn.task import Learned, Task

POOL = (128, 8192)  # the fewest contexts that show a trend, and the most that training gains from
ANSWERED_ENTRIES, ANSWERED_CELLS = 2**21, 2**25  # of the policies and payoffs in a pool to answer
SOLVED_ENTRIES, SOLVED_CELLS = 2**17, 2**23  # and in one to solve, at some milliseconds a step
TOLERANCE = 1e-2  # of the rewards' span; the solver aims at a hundredth of that
STAKES = 0.1  # of the spread of the actions' rewards: about how much the good ones differ
# The weight of the likelihood of the pool's own answers. An equilibrium's mix is among actions that
# earn alike, and rewards alone have no gradient for an action that the network has given up.
IMITATION = 0.1
NEAR_BEST = 0.01  # of those stakes: an action that loses less has a share in a best response
REPLAYED_ROWS = 2**16  # that fill a table by summary, and compare two policies


class Answer(NamedTuple):
    """A policy, and what to report of it."""

    policy: FeaturePolicy
    details: dict[str, float | str]


def _pool(game: FeatureGame, seats: range, entries: int, cells: int) -> Array:
    """As many logged contexts as these budgets for each seat's policy and payoff allow."""
    logits = max(prod(game.sample.spec.policy_shape(seat)[1:]) for seat in seats)
    require_few_logits(logits)
    needed = max(map(game.context_cells, seats))
    if needed > MOST_FEATURE_CELLS:
        raise TooLargeError(
            f"learning on feature contexts needs a table of {needed:,} cells for each, over the "
            f"limit of {MOST_FEATURE_CELLS:,}; use fewer types or actions"
        )
    return game.sample.pool(int(np.clip(min(entries // logits, cells // needed), *POOL)))


def _network(
    game: FeatureGame, seat: int, pool: Array, rewards: Array, mixes: Array | None = None
) -> dict[str, Array]:
    """The network that earns the most ``rewards`` ``[n, X, A]``, and keeps near any ``mixes``."""
    allowed, avoided = game.allowed(seat), game.avoided(seat, pool)
    fine = HIDDEN_FINE * np.ptp(game.sample.spec.reward_ranges[seat])
    stakes = STAKES * np.ptp(rewards, axis=2).mean() or 1.0
    best = np.where(avoided, -np.inf, rewards).max(axis=2, keepdims=True)
    losses = np.where(avoided, np.maximum(best - rewards, fine), best - rewards) / stakes
    losses = losses.astype(np.float32)
    answers = softmax(-losses / NEAR_BEST) if mixes is None else mixes
    pulls = (IMITATION * answers).astype(np.float32)

    def gains(batch: slice, policy: Array, progress: float) -> Array:
        return pulls[batch] / policy - losses[batch]

    sample, rng = game.sample, np.random.default_rng(game.sample.seed)
    return train(sample.encoding, sample.inputs(pool), allowed, gains, rng)


def _policy(
    task: Task, game: FeatureGame, arrays: dict[str, Array], raw_types: RawTypes
) -> FeaturePolicy:
    seat, (types, actions) = task.player, game.coarsening
    grids = types[seat].of_code, actions[seat].codes, game.allowed(seat)
    return FeaturePolicy(task.spec, seat, *grids, raw_types, game=None, **arrays)


def _best_response(task: Task, game: FeatureGame, raw_types: RawTypes) -> Answer:
    seat = task.player
    pool = _pool(game, range(seat, seat + 1), ANSWERED_ENTRIES, ANSWERED_CELLS)
    arrays = _network(game, seat, pool, game.against_logged(seat, pool))
    return Answer(_policy(task, game, arrays, raw_types), {"solution": "best_response"})


def _equilibrium(task: Task, game: FeatureGame, raw_types: RawTypes) -> Answer:
    spec, seat, seats = game.sample.spec, task.player, range(task.spec.players)
    pool = _pool(game, seats, SOLVED_ENTRIES, SOLVED_CELLS)
    payoffs = game.payoffs(pool)
    allowed = [~game.avoided(each, pool) for each in seats]
    tolerance = TOLERANCE * np.ptp(spec.reward_ranges, axis=1).max()
    with working(f"solving {len(pool):,} contexts"):
        tables, _ = equilibrium(payoffs, tolerance, spec.symmetric, allowed, turns=TURNS[:1])
    rewards = payoffs[seat].q(seat, tables) * prod(tables[seat].shape[:2])
    policy = _policy(task, game, _network(game, seat, pool, rewards, tables[seat]), raw_types)

    tables[seat] = policy.by_level(spec.contexts.take(pool))
    decisions = one_move_each(payoffs[0], spec.players)
    decisions = [own.restricted(mask) for own, mask in zip(decisions, allowed, strict=True)]
    gap = float(total_regret(payoffs, decisions, tables).sum())
    return Answer(policy, equilibrium_details(gap))


def _raw_types(rules: KnownRules, seat: int) -> RawTypes:
    if rules.truthful:
        return "truthful"
    if not rules.capped:
        return "nearest"
    return "seller" if rules.mechanism.sells(seat) else "buyer"


def _under_rules(task: Task, replay: Replay, holdout: Holdout, respond: bool) -> Answer:
    """The network's policy, or one that ignores the context where that is better.

    A table on the log's own grids can be: it follows margins that are narrower than the levels.
    """
    rules, pooled = replay.rules, pooled_replay(replay)
    require_fine_grids(pooled)
    raw_types = _raw_types(rules, task.player)
    if rules.truthful:
        policy = in_every_context(task, pooled.best_response(), raw_types)
        return Answer(policy, {"solution": "dominant", "gap": 0.0})
    if not respond and rules.capped and shares_a_size(pooled.markups()):
        tables, gap = solve_markups(pooled.markups(), 0.0)
        policy = in_every_context(task, tables[task.player], raw_types)
        return Answer(policy, equilibrium_details(gap))

    order = np.random.default_rng(task.seed).permutation(len(replay.rows))
    rows = replay.rows.take(order[:REPLAYED_ROWS])
    game = RuledGame(holdout.counts(), rules, rows, task.seed)
    if not respond:
        return _equilibrium(task, game, raw_types)
    answer = _best_response(task, game, raw_types)

    def earnings(policy: FeaturePolicy) -> float:
        return PolicyReplay(task.spec, rules, task.player, rows, policy).rewards(NO_TABLE).mean()

    plain = in_every_context(task, pooled.best_response(), raw_types)
    return answer._replace(policy=max(plain, answer.policy, key=earnings))


def _with_rules(review: Review, rules: KnownRules, respond: bool) -> Learned:
    task = review.task
    holdout = Holdout(review, ReplayCertifier.assumes)
    training = (task.spec, rules, task.player, pa.Table.from_batches(holdout.training()))
    replay = replay_class(rules)(*training)
    policy, details = _under_rules(task, replay, holdout, respond)
    if not rules.truthful:
        replay = PolicyReplay(*training, policy)
    estimate = partial(claims.replayed_estimate, review, holdout, replay)
    certifier = ReplayCertifier(replay, holdout, NO_TABLE)
    return Learned(policy, certifier, estimate, details | {"held_out": holdout.size})


def _without_rules(review: Review, respond: bool) -> Learned:
    task = review.task
    holdout = Holdout(review, assumes=())  # the rows serve the estimate, whatever the log lacks
    stay_close = violation(review, UNCONFOUNDED) is not None
    game = FittedGame(holdout.counts(), task.seed, respond, stay_close)
    policy, details = (_best_response if respond else _equilibrium)(task, game, "nearest")
    require_no_ruin(task, holdout, policy, equilibrium=not (respond or stay_close))
    estimate = partial(claims.regression_estimate, review, holdout, game, policy)
    certifier = claims.NothingRepeats(review)
    return Learned(policy, certifier, estimate, details | {"held_out": holdout.size})


@one_blas_thread()
def learn(task: Task, respond: bool) -> Learned:
    """Learn a policy for the seat's own reward that is a function of the context's features.

    Args:
        task: A log with feature contexts, and a seat.
        respond: Whether to answer the logged rivals, or else to play an equilibrium.

    Returns:
        The policy, with an estimate of its reward against the logged rivals. Under rules that
        reward is certified too.

    Raises:
        TooLargeError: If a context's table of profits, or of the policy, would be too large.
    """
    review = Review.of(task)
    if review.rules is None:
        return _without_rules(review, respond)
    return _with_rules(review, review.rules, respond)
