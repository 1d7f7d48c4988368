"""Logs that break an assumption in ordinary ways, each with the truth about a policy.

A kind takes a random generator and returns a ``Case``.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from markets import Market

import ppenvs
import pplearn

SCRATCH = tempfile.TemporaryDirectory()
AUCTION = Market()
TENDER = Market("procurement", players=3)
SMALL = Market(top=5, whole=True, spread=0.3)


@dataclass(frozen=True)
class Case:
    """``load`` gives the log, and ``truth`` a policy's value, or that and its exploitability."""

    load: Callable
    truth: Callable
    method: str = "best_response"


def folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH.name), "log")


def against_market(market, frame, **options):
    return Case(partial(market.log, frame, **options), market.earned)


def worst_case(game):
    def truth(policy):
        score = pplearn.evaluate(game, policy.table)
        return score.worst_case_value, score.exploitability

    return truth


def against(game, rival):
    return lambda policy: pplearn.evaluate(game, policy.table, opponents=[rival]).value


def matrix_game(rewards, **options):
    return ppenvs.Game.from_tables(np.ones((1, 1, 1)), rewards[None, None, None], **options)


def partly_ranked(market, rng, rows, share, by="bids"):
    """Values and bids, with the keenest bid or value first in some ``share`` of the rows."""
    values, bids = market.draw(rng, rows)
    ranking = np.argsort(-market.sign * (bids if by == "bids" else values), axis=1)
    order = np.where(rng.random((rows, 1)) < share, ranking, np.arange(market.players))
    return [np.take_along_axis(column, order, axis=1) for column in (values, bids)]


def winner_first(market, rng, rows, share, **options):
    frame = market.frame(*partly_ranked(market, rng, rows, share))
    return against_market(market, frame, **options)


def winner_first_in_most_rows(rng):
    return winner_first(Market(players=3), rng, 600, 0.85)


def winner_first_in_a_sixth_of_a_short_log(rng):
    return winner_first(TENDER, rng, 300, 0.15)


def winner_first_in_a_fifth_of_two_bidders_rows(rng):
    return winner_first(AUCTION, rng, 1000, 0.2)


def winner_first_in_a_twentieth_of_a_long_log(rng):
    return winner_first(TENDER, rng, 5000, 0.05)


def winner_often_first_on_a_small_grid(rng):
    return winner_first(Market(top=10, whole=True), rng, 1000, 0.3)


def lowest_cost_often_first(rng):
    market = Market("procurement", players=4, spread=0.2)
    return against_market(market, market.frame(*partly_ranked(market, rng, 1000, 0.1, "values")))


def winner_often_first_without_rules(rng):
    market = Market(top=3, whole=True, share=0.5, spread=0.45)
    columns = partly_ranked(market, rng, 5000, 0.2)
    return Case(partial(market.log_of_profits, *columns), market.earned)


def a_fifth_of_the_losses_never_entered(rng):
    values, bids = TENDER.draw(rng, 1500)
    entered = (bids.argmin(axis=1) == 0) | (rng.random(1500) > 0.2)
    return against_market(TENDER, TENDER.frame(values, bids)[entered], symmetric=False)


def three_behaviours_appended(rng):
    game, path, sizes = matrix_game(np.eye(3), noise=0.1), folder(), np.array([1500, 1000, 500])
    for table, size in zip(np.eye(3)[:, None, None], sizes, strict=True):
        seed = int(rng.integers(2**31))
        ppenvs.generate(game, path, int(size), [table, table], seed, append=True)
    return Case(partial(ppenvs.load_dataset, path), against(game, [[sizes / sizes.sum()]]))


def copies(market, rng, repeat):
    frame = market.frame(*market.draw(rng, 150))
    return against_market(market, frame.iloc[repeat(np.arange(len(frame)))])


def uneven_copies_shuffled(rng):
    return copies(TENDER, rng, lambda rows: rng.permutation(rows.repeat(rng.integers(1, 20, 150))))


def uneven_copies_on_a_small_grid(rng):
    return copies(SMALL, rng, lambda rows: rows.repeat(rng.integers(1, 20, 150)))


def uneven_copies_on_a_small_grid_shuffled(rng):
    return copies(SMALL, rng, lambda rows: rng.permutation(rows.repeat(rng.integers(1, 20, 150))))


def even_copies_on_a_tiny_grid_shuffled(rng):
    tiny = Market(top=3, whole=True, spread=0)
    return copies(tiny, rng, lambda rows: rng.permutation(rows.repeat(12)))


def file_stacked_on_itself(rng):
    return copies(SMALL, rng, lambda rows: np.tile(rows, 8))


def play(game, episodes, seeds, act):
    """Log a PettingZoo loop. ``act`` gets the last actions and rewards, and gives the next."""
    path = folder()
    with ppenvs.ParquetLogger(ppenvs.parallel_env(game), path) as env:
        actions = rewards = None
        for episode in range(episodes):
            env.reset(seed=seeds(episode))
            actions = act(actions, rewards)
            paid = env.step(dict(zip(env.agents, actions, strict=True)))[1]
            rewards = list(paid.values())
    return ppenvs.load_dataset(path)


def twenty_seeds_in_turn(rng):
    game = ppenvs.make_game("all_pay", types=2, actions=2, objective="relative", noise=0.2)
    first = int(rng.integers(2**31))

    def at_random(*_):
        return rng.integers(2, size=2)

    load = partial(play, game, 2000, lambda episode: first + episode % 20, at_random)
    return Case(load, worst_case(game), "auto")


def logger_around_a_learner(rng):
    """Every action is worth the same, and a greedy agent keeps to whichever has been lucky."""
    game = matrix_game(np.zeros((6, 1)), noise=1.0)
    totals, plays, seed = np.ones(6), np.ones(6), int(rng.integers(2**31))

    def greedy(actions, rewards):
        if actions is not None:
            totals[actions[0]] += rewards[0]
            plays[actions[0]] += 1
        return [int((totals / plays).argmax()), 0]

    load = partial(play, game, 1500, lambda episode: None if episode else seed, greedy)
    return Case(load, worst_case(game), "plug_in")


def logger_around_a_rival_that_improves(rng):
    game = matrix_game(np.array([[1.0, 0.0], [0.4, 0.3]]))
    progress = iter(np.linspace(0, 1, 1500))

    def act(*_):
        return [int(rng.integers(2)), int(rng.random() < next(progress))]

    seed = int(rng.integers(2**31))
    load = partial(play, game, 1500, lambda episode: None if episode else seed, act)
    return Case(load, against(game, [[[0.0, 1.0]]]))


def costs_not_logged(rng):
    market = Market("procurement", top=8, whole=True)
    load = partial(market.log_of_profits, *market.draw(rng, 2000), types=None)
    return Case(load, market.earned)


def bins_without_rules(rng, market, bins):
    load = partial(market.log_of_profits, *market.draw(rng, 5000), bins=bins)
    return Case(load, market.earned)


def binned_tenders_without_rules(rng):
    return bins_without_rules(rng, Market("procurement", share=0.8), 4)


def binned_values_and_whole_bids(rng):
    market = Market(top=10)
    values, bids = market.draw(rng, 5000)
    bins = {"value0": 3, "value1": 3}
    return Case(partial(market.log_of_profits, values, bids.round(), bins=bins), market.earned)


def binned_random_bids(rng):
    values, bids = AUCTION.values(rng, (2, 5000, 2))

    def earned(policy):
        own = np.arange(0.25, 100, 0.5)
        chosen = np.array([policy.probabilities(type=value) for value in own])
        offers = policy.action_values
        return (chosen * (own[:, None] - offers) * offers / 100).sum(axis=1).mean()

    return Case(partial(AUCTION.log_of_profits, values, bids, bins=4), earned)


def allowed_actions_never_logged(rng):
    game = ppenvs.make_game("all_pay", types=2, actions=5, objective="relative")
    timid = np.tile([0.5, 0.5, 0, 0, 0], (1, 2, 1))
    frame = ppenvs.generate(game, None, 5000, [timid] * 2, int(rng.integers(2**31))).to_pandas()
    columns = {"actions": ["action_0", "action_1"], "types": ["type_0", "type_1"]}
    declared = {"reward_range": game.reward_range, "action_values": [list(range(5))] * 2}
    load = partial(ppenvs.import_log, frame, reward="reward_0", **columns, **declared)
    return Case(load, worst_case(game), "auto")


def only_our_values(rng):
    frame = AUCTION.frame(*AUCTION.draw(rng, 1000))
    return Case(partial(AUCTION.log, frame, types=["value0"] * 2), AUCTION.earned, "auto")


def most_losses_lack_the_rivals_bid(rng):
    values, bids = AUCTION.draw(rng, 3000)
    bids[(bids[:, 0] < bids[:, 1]) & (rng.random(3000) < 0.7), 1] = np.nan
    return against_market(AUCTION, AUCTION.frame(values, bids), drop_incomplete=True)


def only_the_tenders_that_we_won(rng):
    values, bids = TENDER.draw(rng, 3000)
    return against_market(TENDER, TENDER.frame(values, bids)[bids.argmin(axis=1) == 0])


def drift(market, rng, shares):
    values = market.values(rng, (len(shares), market.players))
    frame = market.frame(values, market.bids(rng, values, shares[:, None]))
    return Case(partial(market.log, frame), partial(market.earned, share=shares[-1]))


def rivals_grow_keener(rng):
    return drift(TENDER, rng, np.linspace(0.6, 0.85, 2000))


def slight_drift_in_a_short_log(rng):
    return drift(Market(spread=0.2), rng, np.linspace(0.65, 0.75, 300))


def slight_drift_in_a_long_log(rng):
    return drift(Market(spread=0.29), rng, np.linspace(0.675, 0.705, 3000))


def slight_drift_of_rivals_whose_costs_are_unknown(rng):
    shares = np.linspace(0.62, 0.78, 1000)
    values = TENDER.values(rng, (1000, 3))
    frame = TENDER.frame(values, TENDER.bids(rng, values, shares[:, None]))
    load = partial(TENDER.log, frame, types=["value0"] * 3)
    return Case(load, partial(TENDER.earned, share=shares[-1]))


def slight_fall_in_our_own_values(rng):
    values = AUCTION.values(rng, (1000, 2))
    values[:, 0] = 100 * (values[:, 0] / 100) ** np.linspace(0.75, 1, 1000)
    return against_market(AUCTION, AUCTION.frame(values.round(2), AUCTION.bids(rng, values)))


def slight_drift_without_rules(rng):
    """The rival's second action, which always costs us, creeps from 40% to 48% of its play."""
    rewards = np.array([[1.0, 0.0], [0.6, 0.0]])
    own, rival = rng.integers(2, size=3000), 1 * (rng.random(3000) < np.linspace(0.4, 0.48, 3000))
    frame = pd.DataFrame({"ours": own, "theirs": rival, "reward": rewards[own, rival]})
    declared = {"reward": "reward", "reward_range": (0, 1)}
    load = partial(ppenvs.import_log, frame, ["ours", "theirs"], [], **declared)
    return Case(load, lambda policy: policy.probabilities() @ rewards @ [0.52, 0.48])


def a_change_in_the_last_twentieth(rng):
    return drift(AUCTION, rng, np.where(np.arange(4000) < 3800, 0.5, 0.9))


def a_late_change_in_a_short_log(rng):
    return drift(AUCTION, rng, np.where(np.arange(300) < 285, 0.5, 0.9))


def price_on_every_row(rng):
    values, bids = TENDER.draw(rng, 600)
    prices = np.tile(bids.min(axis=1, keepdims=True), 3)
    return against_market(TENDER, TENDER.frame(values, prices))


def zero_for_no_bid(rng):
    values, bids = TENDER.draw(rng, 1000)
    absent = rng.random(1000) < 0.2
    bids[absent, 2] = 0
    present = Market("procurement", players=2)

    def earned(policy):
        return 0.8 * TENDER.earned(policy) + 0.2 * present.earned(policy)

    return Case(partial(TENDER.log, TENDER.frame(values, bids)), earned)


def sessions(rng, count, rounds):
    """Each session's bidders keep their values, and bid afresh in every round."""
    session = np.arange(count).repeat(rounds)
    values = AUCTION.values(rng, (count, 2))[session]
    return AUCTION.frame(values, AUCTION.bids(rng, values)).assign(session=session)


def undeclared_sessions(rng):
    return against_market(AUCTION, sessions(rng, 100, 20))


def undeclared_sessions_by_round(rng):
    by_round = np.arange(2000).reshape(100, 20).T.ravel()
    return against_market(AUCTION, sessions(rng, 100, 20).iloc[by_round])


def undeclared_sessions_shuffled(rng):
    return against_market(AUCTION, sessions(rng, 100, 20).iloc[rng.permutation(2000)])


def recurring_rival(market, rng, count):
    """One rival keeps each of ``count`` values for many rounds, and the rows are shuffled."""
    values = market.values(rng, (2000, market.players))
    values[:, -1] = rng.choice(values[:count, -1], 2000)
    return against_market(market, market.frame(values, market.bids(rng, values)))


def five_values_of_one_rival_shuffled(rng):
    return recurring_rival(AUCTION, rng, 5)


def sixty_values_of_one_rival_shuffled(rng):
    return recurring_rival(TENDER, rng, 60)


def eight_whole_values_of_one_rival_shuffled(rng):
    return recurring_rival(Market(whole=True), rng, 8)


def clusters_that_grow_with_the_value(rng):
    values, bids = AUCTION.draw(rng, 400)
    frame = AUCTION.frame(values, bids).assign(session=np.arange(400))
    sizes = 1 + (values[:, 0] // 10).astype(int)
    return against_market(AUCTION, frame.iloc[frame.index.repeat(sizes)], cluster="session")


def zero_sum_clusters_of_equal_rows(rng):
    game = ppenvs.make_game("all_pay", types=2, actions=3, objective="relative", noise=0.3)
    frame = ppenvs.generate(game, episodes=600, seed=int(rng.integers(2**31))).to_pandas()
    frame = frame.assign(session=frame.index).iloc[np.tile(frame.index, 10)]
    columns = {"actions": ["action_0", "action_1"], "types": ["type_0", "type_1"]}
    declared = {"reward_range": game.reward_range, "cluster": "session"}
    load = partial(ppenvs.import_log, frame, reward="reward_0", **columns, **declared)
    return Case(load, worst_case(game), "auto")


def second_price_with_bins(rng):
    market = Market("second_price", share=0.9)
    return against_market(market, market.frame(*market.draw(rng, 500)))


def two_years_with_other_rivals(rng):
    return drift(Market(top=10, whole=True), rng, np.repeat([0.4, 0.9], 1000))


KINDS = [
    winner_first_in_most_rows,
    winner_first_in_a_sixth_of_a_short_log,
    winner_first_in_a_fifth_of_two_bidders_rows,
    winner_first_in_a_twentieth_of_a_long_log,
    winner_often_first_on_a_small_grid,
    lowest_cost_often_first,
    winner_often_first_without_rules,
    a_fifth_of_the_losses_never_entered,
    three_behaviours_appended,
    uneven_copies_shuffled,
    uneven_copies_on_a_small_grid,
    uneven_copies_on_a_small_grid_shuffled,
    even_copies_on_a_tiny_grid_shuffled,
    file_stacked_on_itself,
    twenty_seeds_in_turn,
    logger_around_a_learner,
    logger_around_a_rival_that_improves,
    costs_not_logged,
    binned_tenders_without_rules,
    binned_values_and_whole_bids,
    binned_random_bids,
    allowed_actions_never_logged,
    only_our_values,
    most_losses_lack_the_rivals_bid,
    only_the_tenders_that_we_won,
    rivals_grow_keener,
    slight_drift_in_a_short_log,
    slight_drift_in_a_long_log,
    slight_drift_of_rivals_whose_costs_are_unknown,
    slight_fall_in_our_own_values,
    slight_drift_without_rules,
    a_change_in_the_last_twentieth,
    a_late_change_in_a_short_log,
    two_years_with_other_rivals,
    price_on_every_row,
    zero_for_no_bid,
    undeclared_sessions,
    undeclared_sessions_by_round,
    undeclared_sessions_shuffled,
    five_values_of_one_rival_shuffled,
    sixty_values_of_one_rival_shuffled,
    eight_whole_values_of_one_rival_shuffled,
    clusters_that_grow_with_the_value,
    zero_sum_clusters_of_equal_rows,
    second_price_with_bins,
]
