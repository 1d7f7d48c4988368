"""What to log next, and the certificate of a log that adapts."""

from itertools import product
from math import prod
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from ppenvs.data.counts import counted_columns
from pplearn.guarantees.bounds.evidence import RewardEvidence
from pplearn.guarantees.bounds.sequential import (
    AnyOrderEvidence,
    FixedPolicyEvidence,
    SequentialEvidence,
    Visits,
    horizon,
)

ORDER = [(name, "ascending") for name in ("type_0", "type_1", "action_0", "action_1")]
FIXTURE = Path(__file__).parent / "fixtures" / "v2" / "next.behavior"


def small_duel(noise=0.0):
    return ppenvs.make_game("first_price", types=4, actions=8, objective="relative", noise=noise)


def advised(game, path, episodes, method="auto"):
    first = pplearn.fit(ppenvs.generate(game, path, episodes // 10), method)
    rest = episodes - len(first.data)
    data = ppenvs.generate(game, path, rest, first.next_behavior, append=True)
    return first, pplearn.fit(data, method)


@pytest.mark.parametrize(("noise", "episodes"), [(0.0, 3000), (0.5, 30_000)])
def test_advised_rows_certify_three_times_tighter(tmp_path, noise, episodes):
    game = small_duel(noise)
    uniform = pplearn.fit(ppenvs.generate(game, episodes=episodes)).certificate
    _, result = advised(game, tmp_path, episodes)
    truth, certificate = pplearn.evaluate(game, result.policy), result.certificate
    assert truth.exploitability <= certificate.exploitability_at_most
    assert certificate.exploitability_at_most < uniform.exploitability_at_most / 3
    assert certificate.value_at_least <= truth.worst_case_value
    assert result.details["learned_from"] == episodes // 10
    assert result.estimate.low <= truth.worst_case_value <= result.estimate.high


def test_an_earlier_policy_is_dropped_if_later_rows_improve_on_it(tmp_path):
    game = ppenvs.make_game("random", types=2, actions=4, noise=0.5)
    ppenvs.generate(game, tmp_path, 60, [np.full((1, 2, 4), 0.25)] * 2)
    result = pplearn.fit(ppenvs.generate(game, tmp_path, 50_000, append=True))
    assert "learned_from" not in result.details
    assert pplearn.evaluate(game, result.policy).exploitability < 0.02


@pytest.mark.parametrize("kind", ["in turn", "any order", "fixed policy"])
@pytest.mark.parametrize("chance", [0.1, 0.5, 0.9])
def test_no_agent_lifts_the_exponential_moment_above_its_bound(chance, kind):
    """The proof's key step, against the worst agent, found by going back from every log's end."""
    example = pd.DataFrame({"action_0": [0, 1], "action_1": 0, "reward_0": 0.5})
    spec = ppenvs.import_log(
        example, ["action_0", "action_1"], types=[], reward="reward_0", reward_range=(0, 1)
    ).spec
    rows, rate, rare = 4, 0.5, 0.05
    chances, policy = [chance, rare], np.array([0.7, 0.3] if kind == "fixed policy" else [1, 0])
    make = {
        "in turn": lambda visits: SequentialEvidence(visits, 0, 1),
        "any order": lambda visits: AnyOrderEvidence(visits.counts, 0, 1),
        "fixed policy": lambda visits: FixedPolicyEvidence(visits, 0, 1, policy[None, None]),
    }[kind]

    def after(history, action):
        won, lost = (moment([*history, (action, reward)]) for reward in (1, 0))
        return chances[action] * won + (1 - chances[action]) * lost

    def moment(history):
        if len(history) < rows:
            return max(after(history, 0), after(history, 1))
        actions, rewards = np.array(history).T
        zeros = np.zeros(rows, np.int64)
        visits = Visits.of_columns(spec, [zeros, zeros, zeros, actions, zeros], 1.0 * rewards)
        floor, gains = make(visits).gains(rate, 0.5)
        bound = floor + policy[np.unique(actions)] @ gains
        return np.exp(rate * rows * (bound - policy @ chances))

    most = 1 if kind == "fixed policy" else 2  # 1 + 1/S, for the one state
    assert 0.1 * most < moment([]) <= most


def test_bets_use_only_earlier_rows_and_keep_to_the_budget():
    data = ppenvs.generate(ppenvs.make_game("random", types=2, actions=2, noise=1), episodes=400)
    table = data.to_arrow(counted_columns(data.spec))
    *codes, rewards = (np.asarray(column).copy() for column in table.columns)
    visits = Visits.of_columns(data.spec, codes, rewards)
    evidence = SequentialEvidence(visits, 0, 0.05)
    by_row = np.lexsort(codes[::-1]).argsort()
    codes[3][201:], rewards[200:] = 0, 0.0  # row 200's own reward, and all later actions
    other = SequentialEvidence(Visits.of_columns(data.spec, codes, rewards), 0, 0.05)
    for rate in (0.05, 0.5):
        bets = evidence.bets(rate)
        later_changed = other.bets(rate)[np.lexsort(codes[::-1]).argsort()]
        np.testing.assert_allclose(bets[by_row][:201], later_changed[:201], atol=1e-9)
        spent = np.add.reduceat(bets, np.flatnonzero(visits.turns == 0))
        assert (spent <= rate * evidence.state_rows + 1e-9).all()


def test_the_lengths_of_a_log_share_delta():
    lengths = {digits * 10**power for digits, power in product(range(1, 100), range(9))}
    assert 0.9 < sum(horizon(rows)[1] for rows in lengths) <= 1
    assert horizon(12_345)[0] == 12_000


def logged(game, path, steps, act, width=100):
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=width, game=game)
    with ppenvs.ParquetLogger(vector, path) as env:
        env.reset(seed=0)
        for step in range(steps):
            env.step(act(step))
    return ppenvs.load_dataset(path)


def test_a_logged_random_agent_is_certified_as_tightly_as_a_generated_one(tmp_path):
    game, rng = small_duel(0.5), np.random.default_rng(0)
    data = logged(game, tmp_path, 300, lambda _: rng.integers(8, size=100))
    fixed = pplearn.fit(ppenvs.generate(game, episodes=len(data))).certificate
    certificate = pplearn.fit(data).certificate
    assert certificate.exploitability_at_most < 1.25 * fixed.exploitability_at_most
    assert "followed earlier rewards" in certificate.assumptions


def test_an_agent_that_stops_exploring_keeps_what_it_showed(tmp_path):
    game, rng = small_duel(0.5), np.random.default_rng(0)
    data = logged(game, tmp_path, 400, lambda step: rng.integers(8 if step < 200 else 1, size=100))
    half = pplearn.fit(data.head(len(data) // 2)).certificate
    assert pplearn.fit(data).certificate.exploitability_at_most < 1.1 * half.exploitability_at_most


def test_an_agent_that_stops_when_lucky_fools_only_the_bound_for_fixed_play():
    """In each of many states, a fair coin is tossed until it is far ahead."""
    states, rows = 200, 400
    game = ppenvs.Game.from_tables(
        np.full((1, states, 1), 1 / states), np.zeros((1, states, 1, 2, 1)), noise=1.0
    )
    tosses = np.random.default_rng(0).choice([-1.0, 1.0], (states, rows))
    last = (tosses.cumsum(axis=1) / np.sqrt(np.arange(rows) + 20))[:, 20:].argmax(axis=1) + 20
    types, turns = np.indices(tosses.shape).reshape(2, -1)
    codes = [0 * types, types, 0 * types, 1 * (turns > last[types]), 0 * types]
    visits = Visits.of_columns(game.spec, codes, tosses.ravel())
    policy = np.tile([1.0, 0.0], (1, states, 1))
    assert RewardEvidence(visits.counts, 0, 0.05).bound(policy, 0).value > 0.5
    assert SequentialEvidence(visits, 0, 0.05).bound(policy, 0).value < 0.5


def test_a_general_sum_log_keeps_its_held_out_rows_from_stage_to_stage(tmp_path):
    game = ppenvs.make_game("first_price", types=12, actions=12)
    first, result = advised(game, tmp_path, 10_000, "best_response")
    uniform = pplearn.fit(ppenvs.generate(game, episodes=10_000), "best_response")
    assert result.certificate.value_at_least > uniform.certificate.value_at_least
    before, after = first.certifier.holdout, result.certifier.holdout
    assert after.held.filter(after.stages() == 1).sort_by(ORDER) == before.held.sort_by(ORDER)


def test_general_sum_advice_keeps_the_rivals_and_starves_no_likely_action(tmp_path):
    game = ppenvs.make_game("all_pay", types=3, actions=12, noise=0.1)
    habit = np.random.default_rng(0).dirichlet(np.full(12, 5.0), (1, 3))
    first = pplearn.fit(ppenvs.generate(game, tmp_path, 600, [None, habit]), "best_response")
    own, rival = first.next_behavior.policies
    np.testing.assert_allclose(rival.table, habit)
    data = ppenvs.generate(game, tmp_path, 5400, first.next_behavior, append=True)
    assert data.steady_seats() == [1]
    result = pplearn.fit(data, "best_response")
    assert own.table[result.policy.table > 0].min() >= 1 / 12
    assert own.table.max() > 2 / 12
    truth = np.einsum(
        "cxy,cxyab,cxa,cyb", game.prior, game.reward_table(), result.policy.table, habit
    )
    assert result.certificate.value_at_least <= truth


@pytest.mark.parametrize(
    ("name", "sizes"), [("kuhn", {}), ("random", {"types": 3, "actions": 4, "noise": 0.3})]
)
def test_where_nothing_beats_uniform_play_a_uniform_log_goes_on(tmp_path, command, name, sizes):
    first, result = advised(ppenvs.make_game(name, **sizes), tmp_path / "log", 3000)
    assert "equally often" in first.next_behavior.purpose
    assert result.data.provenance.one_behavior
    facts = command("inspect", tmp_path / "log", "--out", tmp_path / "next", "--json")
    for behavior in (facts["next_behavior"]["behavior"], ppenvs.load_behavior(tmp_path / "next")):
        assert len(ppenvs.generate(result.data.game(), None, 10, behavior)) == 10


def test_a_log_of_several_moves(tmp_path):
    game = ppenvs.make_game("best_and_final", types=3, actions=3, objective="relative")
    uniform = pplearn.fit(ppenvs.generate(game, episodes=20_000)).certificate
    first, result = advised(game, tmp_path / "log", 20_000)
    bound = result.certificate.exploitability_at_most
    assert pplearn.evaluate(game, result.policy).exploitability <= bound
    assert bound < uniform.exploitability_at_most
    first.next_behavior.save(tmp_path / "next")
    assert len(ppenvs.generate(game, None, 10, ppenvs.load_behavior(tmp_path / "next"))) == 10


def test_where_no_behaviour_helps_it_says_why():
    rng = np.random.default_rng(0)
    bids = pd.DataFrame(rng.integers(9, size=(200, 4)), columns=list("abcd"))
    with_rules = ppenvs.import_log(bids, ["a", "b"], types=["c", "d"], rules="first_price")
    profit = ppenvs.generate(ppenvs.make_game("first_price", types=2, actions=2), episodes=100)
    offers = ppenvs.generate(ppenvs.make_game("bargaining", types=2, actions=2), episodes=100)
    cases = [
        (with_rules, "auto", "rules"),
        (profit, "cloning", "hold"),
        (offers, "cloning", "same"),
    ]
    for data, method, words in cases:
        with pytest.raises(pplearn.NoAdviceError, match=words):
            _ = pplearn.fit(data, method).next_behavior


def test_environments_take_the_advice():
    game = small_duel()
    behavior = pplearn.fit(ppenvs.generate(game, episodes=500)).next_behavior
    agent, opponent = behavior.policies
    env = gymnasium.make("ppenvs/FirstPrice-v0", game=game, opponent=opponent)
    observation, _ = env.reset(seed=0)
    assert env.step(agent.act(observation, 0))[2]
    drawn = {id(behavior.draw(seed)) for seed in range(20)}
    assert drawn == {id(profile) for _, profile in behavior}


def test_the_command_writes_what_generate_takes(command):
    game = ["first_price", "log", "--types", "3", "--actions", "4", "--objective", "relative"]
    command("generate", *game, "--episodes", "300")
    assert "What to log next" in command("inspect", "log")
    facts = command("inspect", "log", "--out", "next", "--json")["next_behavior"]
    for (weight, tables), (saved, profile) in zip(
        facts["behavior"], ppenvs.load_behavior("next"), strict=True
    ):
        assert weight == saved
        np.testing.assert_allclose(tables, [policy.table for policy in profile])
    ppenvs.generate(ppenvs.load_dataset("log").game(), None, 10, facts["behavior"])
    appended = command("generate", *game, "--episodes", "700", "--behavior", "next", "--append")
    assert "1,000 episodes" in appended


def test_a_stored_behaviour_opens(tmp_path):
    behavior = ppenvs.load_behavior(FIXTURE)
    assert [weight for weight, _ in behavior] == [0.5, 0.5]
    assert prod(behavior[1][1][1].table.shape) == 4
    behavior[0][1][0].save(tmp_path / "policy")
    with pytest.raises(ValueError, match="not a readable behaviour"):
        ppenvs.load_behavior(tmp_path / "policy")


def test_a_rival_that_changed_in_the_last_few_episodes_is_noticed():
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 100, (300, 2)).round(2)
    shares = np.where(np.arange(300) < 290, 0.5, 0.9)[:, None] + rng.uniform(-0.1, 0.1, (300, 2))
    frame = pd.DataFrame(np.hstack([values, (values * shares).round(2)]), columns=list("abcd"))
    options = {"types": ["a", "b"], "rules": "first_price", "bins": 12}
    changed, steady = (
        pplearn.fit(ppenvs.import_log(rows, ["c", "d"], **options), "best_response").certificate
        for rows in (frame, frame[:290])
    )
    assert "differ between earlier and later" in changed.reason
    assert "as logged on average" in str(steady)
