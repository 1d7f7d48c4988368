"""The certificate for logs of several moves, and what withholds it."""

from collections import Counter
from itertools import combinations_with_replacement, product
from math import factorial, prod

import gymnasium
import numpy as np
import pytest

import ppenvs
import pplearn
from pplearn.guarantees.bounds.tree_weights import TreeEvidence
from pplearn.guarantees.bounds.trees import divergence, surprisals
from pplearn.models.trees.visits import TreeLog


def small_game(noise):
    """A skewed deal, two moves at once, and loaded dice, after which the first player may go on."""

    def pay(move):
        stake = np.where(move.outcome == move.at.types[0], 1.0, -1.0) * move.done
        won = stake * (1 - 0.4 * move.actions[0] - 0.5 * move.actions[1])
        return [won, -won]

    def chance(at, actions):
        heads = (0.15 + 0.6 * actions[0]) if at.step == 0 else np.ones(at.size)
        return np.column_stack([heads, 1 - heads])

    def move(at, actions, outcome):
        return {}, {}, (at.step == 1) | (outcome + actions[0] + actions[1] > 0)

    return ppenvs.StagedGame.from_functions(
        types=[[0, 1], [0]],
        actions=[[0, 1], [0, 1]],
        steps=2,
        legal=lambda at: [np.array([True, True]), np.array([True, at.step == 0])],
        move=move,
        pay=pay,
        chance=chance,
        outcomes=2,
        prior=[[0.8], [0.2]],
        noise=noise,
    )


def pure_plans(own):
    """Every reduced pure policy's plan."""
    plans = {}
    for actions in product(*map(np.flatnonzero, own.legal[0])):
        plan = own.plan(np.eye(own.shape[-1])[None, actions])
        plans[plan.tobytes()] = plan
    return list(plans.values())


def every_log(game, chances, episodes):
    """Each log that so many episodes can make, with its probability. Noise takes its two ends."""
    tree, noises = game.tree, sorted({-game.noise, game.noise})
    ends = np.concatenate([level.done for level in tree.levels])
    paths = tree.total(np.split(np.eye(len(ends)), [len(tree.levels[0].turn)], axis=1))
    kinds = list(product(np.flatnonzero(chances), noises))
    for drawn in combinations_with_replacement(kinds, episodes):
        leaves, noise = map(np.array, zip(*drawn, strict=True))
        orders = factorial(episodes) / prod(map(factorial, Counter(drawn).values()))
        totals = game.returns[:, leaves] + np.outer([1, -1], noise)
        log = TreeLog(game.spec, tree, leaves, totals, paths[:, leaves].sum(axis=1), None, None)
        yield orders * prod(chances[leaves] / len(noises)), log


@pytest.mark.parametrize(
    ("noise", "episodes", "choosers"), [(0.0, 3, (0, 1)), (0.5, 2, (0, 1)), (0.0, 2, (0,))]
)
def test_the_key_inequality_holds_over_every_possible_log(noise, episodes, choosers):
    """E exp(S - L u) ≤ 1 for each pure profile, and it is nearly 1 for a small weight."""
    game = small_game(noise)
    tree = game.tree
    rng = np.random.default_rng(0)
    logged = [own.plan(own.policy(0.5 + rng.random(own.shape))) for own in tree.decisions]
    reaches = [plan.take(own) for plan, own in zip(logged, tree.sequences, strict=True)]
    rivals = pure_plans(tree.decisions[1]) if 1 in choosers else [logged[1]]
    profiles = list(product(pure_plans(tree.decisions[0]), rivals))
    firsts = np.array([first.take(tree.sequences[0]) for first, _ in profiles])
    seconds = np.array([second.take(tree.sequences[1]) for _, second in profiles])
    low, high = game.reward_range
    truths = (firsts * seconds) @ (game.reach * (game.returns[0] - low) / (high - low))
    plans = firsts * seconds if 1 in choosers else firsts

    stakes = [(0.01, 0.5), (1.0, 0.1), (4.0, 0.9)]
    means, total = np.zeros((len(stakes), len(profiles))), 0.0
    for chance, log in every_log(game, game.reach * prod(reaches), episodes):
        evidence = TreeEvidence(log, 0, choosers)
        total += chance
        for mean, (weight, centre) in zip(means, stakes, strict=True):
            mean += chance * np.exp(weight * (plans @ evidence.values(weight, centre) - truths))
    assert total == pytest.approx(1)
    assert means.max() <= 1 + 1e-12
    assert means[0].min() > 0.99


def test_one_fork_matches_its_closed_form():
    """With one fork, E exp(S - L u) is exactly (1 + t(u - m))ⁿ exp(-n t (u - m))."""
    game = ppenvs.StagedGame.from_functions(
        types=[[0, 1]],
        actions=[[0]],
        steps=1,
        move=lambda at, actions, outcome: ({}, {}, True),
        pay=lambda move: [1.0 * move.at.types[0]],
        prior=[0.7, 0.3],
    )
    mean = 0.0
    for leaves in product([0, 1], repeat=4):
        visits = np.bincount(leaves, minlength=2)
        log = TreeLog(
            game.spec, game.tree, np.array(leaves), np.array([leaves]), visits, None, None
        )
        statistic = 2.0 * TreeEvidence(log, 0, [0]).values(2.0, 0.5).sum()
        mean += prod([0.7, 0.3] ** visits) * np.exp(statistic - 2.0 * 0.3)
    assert mean == pytest.approx((0.9 * np.exp(0.1)) ** 4)


def test_the_prior_over_pure_policies_adds_up_and_gives_the_divergence():
    own = ppenvs.make_game("kuhn").decisions(0)
    table = own.policy(np.random.default_rng(0).random(own.shape))
    plans = pure_plans(own)
    prior = np.array([np.exp(-np.sum(plan * surprisals(own))) for plan in plans])
    mixed = np.array([np.prod(table[plan > 0]) for plan in plans])
    assert len(plans) == 27
    assert prior.sum() == pytest.approx(1)
    assert divergence(own, table) == pytest.approx(mixed @ np.log(mixed / prior))


@pytest.mark.parametrize("player", [0, 1])
def test_kuhn_is_certified_to_within_0_045(player):
    result = pplearn.fit(ppenvs.generate("kuhn", episodes=100_000), player=player)
    scores, certificate = pplearn.evaluate("kuhn", result.policy), result.certificate
    assert scores.exploitability <= certificate.exploitability_at_most <= 0.045
    assert certificate.value_at_least <= scores.worst_case_value
    assert result.estimate.low <= scores.worst_case_value <= result.estimate.high


def test_a_large_log_of_a_larger_game_is_certified_on_a_half_that_was_held_out():
    game = ppenvs.make_game("sequential_auction", types=4, actions=3, objective="relative")
    data = ppenvs.generate(game, episodes=50_000)
    result = pplearn.fit(data)
    assert result.details["held_out"] == 25_000
    exploitability = pplearn.evaluate(game, result.policy).exploitability
    for_any_policy = pplearn.fit(data, lambda data, player, seed: result.policy).certificate
    bound = result.certificate.exploitability_at_most
    assert exploitability <= bound < for_any_policy.exploitability_at_most


def log_campaign(path, act, limit=None, **options):
    env = gymnasium.make("ppenvs/Campaign-v0", **options)
    with ppenvs.ParquetLogger(env, path) as logged:
        logged.reset(seed=0)
        for episode in range(600):
            for _ in range(2 if episode == limit else 3):
                logged.step(act(episode))
            logged.reset()
    return ppenvs.load_dataset(path)


def test_a_lone_player_is_certified_with_no_word_of_rivals(tmp_path):
    rng = np.random.default_rng(0)
    data = log_campaign(tmp_path, lambda episode: rng.integers(3))
    result = pplearn.fit(data)
    scores = pplearn.evaluate(data.game(), result.policy)
    assert 0 < result.certificate.value_at_least <= scores.value
    assert "rival" not in f"{result.certificate} {result.certificate.assumptions}"


@pytest.mark.parametrize("changed", [300, 6], ids=["half", "the last few"])
def test_play_that_changes_along_the_log_gets_no_certificate(tmp_path, changed):
    rng = np.random.default_rng(0)
    data = log_campaign(tmp_path, lambda episode: rng.integers(2) if episode < 600 - changed else 2)
    assert "play changes along the log" in pplearn.fit(data, "plug_in").certificate.reason


def test_episodes_that_were_cut_short_leave_no_certificate(tmp_path):
    result = pplearn.fit(log_campaign(tmp_path, lambda episode: 1, limit=7), "cloning")
    assert "reset before their end" in result.certificate.reason
    assert result.estimate is None


def test_rivals_who_switch_with_the_player_leave_no_certificate():
    game = ppenvs.make_game("bargaining", types=2, actions=2, rounds=1)
    mixture = [(0.5, [None, None]), (0.5, [lambda _: 0, lambda _: 3])]
    result = pplearn.fit(ppenvs.generate(game, episodes=500, behavior=mixture), "plug_in")
    assert "changed their behaviour together" in result.certificate.reason
