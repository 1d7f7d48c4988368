import subprocess
import sys
from itertools import combinations, product

import gymnasium
import numpy as np
import pytest
from oracles import following, random_policy, random_tables
from scipy.optimize import minimize
from scipy.special import log_softmax

import ppenvs
import pplearn
from pplearn import pmd
from pplearn.models.beliefs import TableBeliefs
from pplearn.pmd import local, sampled
from pplearn.task import Task


def suite(name="first_price", **arguments):
    return ppenvs.make_game(name, **{"types": 8, "actions": 8, "objective": "relative"} | arguments)


def score(game, data, **options):
    return pplearn.evaluate(game, pplearn.fit(data, "ppa_pmd", **options).policy).exploitability


def features(context, types, actions):
    wins = actions[0] > actions[1]
    return [1.0, types[0] * wins, types[1], actions[0] - actions[1]]


def test_the_linear_envelope_is_the_minimum_over_the_version_space():
    game, beta = suite(types=3, actions=3, noise=0.2), 0.01
    data = ppenvs.generate(game, episodes=300)
    frame, grid = data.to_pandas(), game.type_values[0]

    def design(x0, x1, a0, a1):
        return np.column_stack(
            np.broadcast_arrays(*features(0, (grid[x0], grid[x1]), (grid[a0], grid[a1])))
        )

    logged = design(frame.type_0, frame.type_1, frame.action_0, frame.action_1)
    best = np.linalg.lstsq(logged, frame.reward_0)[0]

    def risk(weights):
        return np.mean((logged @ weights - frame.reward_0) ** 2)

    envelope = pmd.LinearCritic(features)(Task(data, 0, 0.05, 0), beta)
    inside = {"type": "ineq", "fun": lambda weights: beta - (risk(weights) - risk(best))}
    for cell in ((0, 0, 0, 0), (2, 1, 2, 0), (1, 2, 0, 2)):
        least = minimize(
            design(*cell)[0].dot, best, constraints=inside, method="SLSQP", tol=1e-12
        ).fun
        assert envelope.lower([np.array([code]) for code in (0, *cell)]) == pytest.approx(
            least, abs=1e-5
        )


def test_a_direction_that_the_log_leaves_free_has_no_floor():
    game = suite(types=3, actions=3)
    low, high = np.tile([1.0, 0, 0], (1, 3, 1)), np.tile([0, 0.5, 0.5], (1, 3, 1))
    task = Task(ppenvs.generate(game, episodes=300, behavior=(low, high)), 0, 0.05, 0)
    lower = pmd.LinearCritic(features)(task, 0.0).lower(np.ix_([0], [2], [0], [0, 2], [1])).ravel()
    assert np.isfinite(lower[0])
    assert lower[1] == -np.inf


@pytest.mark.parametrize("player", [0, 1])
def test_tabular_actors_reproduce_algorithm_2(player):
    game = ppenvs.make_game("random", types=(2, 3), actions=(4, 3), contexts=3)
    data = ppenvs.generate(game, episodes=100_000)
    parts = {
        "critic": "counts",
        "beliefs": "empirical",
        "actor": "tabular",
        "step_size": np.sqrt(np.log(4) / 150),
    }
    ours = pplearn.fit(data, "ppa_pmd", player, iterations=150, **parts).policy.table
    np.testing.assert_allclose(
        ours, pplearn.fit(data, "ppa_learning", player, iterations=150).policy.table, atol=1e-9
    )


def test_the_log_linear_step_minimises_the_proximal_objective():
    rng, spec = np.random.default_rng(0), suite(types=1, actions=3, contexts=30).spec
    actor, batch = pmd.LogLinearActor(spec, 0, np.arange(30), rng, refinements=300), np.arange(30)
    gains = rng.normal(size=(30, 1, 3))

    def objective(theta):
        logs = log_softmax((actor.inputs @ theta.reshape(-1, 3))[:, None], axis=2)
        return (np.exp(logs) * (logs + np.log(3) - gains)).sum() / 30

    actor.step(batch, np.full((30, 1), 1 / 30), gains)
    assert objective(actor.theta) == pytest.approx(
        minimize(objective, 0 * actor.theta.ravel()).fun, abs=1e-6
    )


def test_the_average_is_of_probabilities():
    spec, rng = suite(types=2, actions=3, contexts=5).spec, np.random.default_rng(0)
    actor, batch, iterates = pmd.LogLinearActor(spec, 0, np.arange(5), rng), np.arange(5), []
    for _ in range(3):
        actor.step(batch, np.full((5, 2), 0.1), 3 * rng.normal(size=(5, 2, 3)))
        actor.record()
        iterates.append(actor.probabilities(batch))
    np.testing.assert_allclose(actor.average().table, np.mean(iterates, axis=0), atol=1e-5)


@pytest.fixture(scope="module")
def finite_class():
    rng = np.random.default_rng(5)
    prior, reward = random_tables(rng, (2, 2, 2, 2, 2))
    others = reward + rng.normal(size=(4, *reward.shape)) * np.reshape(
        [0.02, 0.1, 0.3, 1], (4, 1, 1, 1, 1, 1)
    )
    game = ppenvs.Game.from_tables(prior, reward, reward_range=(-1, 1))
    beliefs = np.array(
        [table / table.sum(axis=(1, 2), keepdims=True) for table in (prior**2, prior, prior**0)]
    )
    return (
        game,
        [random_policy(rng, game, seat) for seat in (0, 1)],
        np.array([*others.clip(-1, 1), reward]),
        beliefs,
    )


def test_assumption_5_2_by_brute_force(finite_class):
    game, behavior, rewards, _ = finite_class
    squares, policy = (rewards - rewards[-1]) ** 2, pplearn.solve(game).policies[0].table
    logged = np.einsum("cxy,cxa,cyb,kcxyab->k", game.prior, *behavior, squares)
    ratios = [
        np.einsum(
            "cxy,cxa,cyb,cxyab",
            game.prior,
            policy,
            np.eye(2)[np.reshape(moves, (2, 2))],
            squares[chosen].max(0),
        )
        / logged[chosen].max()
        for size in range(1, 5)
        for chosen in map(list, combinations(range(4), size))
        for moves in product(range(2), repeat=4)
    ]
    assert pmd.class_concentrability(game, behavior, rewards) == pytest.approx(
        max(ratios), rel=1e-5
    )


def test_theorem_5_4(finite_class):
    game, behavior, rewards, beliefs = finite_class
    rows, iterations = 10**6, 3000
    data = ppenvs.generate(game, episodes=rows, behavior=behavior)
    parts = {
        "critic": pmd.FiniteCritic(rewards),
        "beliefs": pmd.FiniteBeliefs(beliefs),
        "actor": "tabular",
    }
    result = pplearn.fit(
        data, "ppa_pmd", iterations=iterations, step_size=np.sqrt(np.log(2) / iterations), **parts
    )
    bound = pmd.theorem_5_4(game, behavior, rewards, len(beliefs), rows, iterations)
    assert result.details["beta"] == pytest.approx(136 * np.log(2 * 5 / 0.05) / rows)
    assert pplearn.evaluate(game, result.policy).exploitability <= bound < 0.5
    np.testing.assert_allclose(parts["beliefs"](result.task)(np.arange(2)), beliefs[1])


def test_two_hundred_contexts():
    game = suite(contexts=200, noise=0.3)
    assert score(game, ppenvs.generate(game, episodes=20_000), player=1) < 0.005


def test_pessimism_pays_on_a_narrow_log():
    game = suite(noise=0.5)
    habit = (
        sum(following(game, lambda v, shift=shift: v / 2 + shift) for shift in (0, 0.15, 0.3)) / 3
    )
    logs = [
        ppenvs.generate(game, episodes=5000, behavior=(habit, habit), seed=seed)
        for seed in range(4)
    ]
    pessimistic, plain = (
        [score(game, data, critic="linear", beta=beta) for data in logs] for beta in (None, 0)
    )
    assert np.mean(pessimistic) < 0.8 * np.mean(plain)


@pytest.fixture(scope="module")
def featured():
    game = suite(types=4, actions=4, features=8, noise=0.1)
    return game, ppenvs.generate(game, episodes=6000)


def test_auto_acts_in_contexts_never_logged(featured, tmp_path):
    game, data = featured
    result = pplearn.fit(data)
    result.policy.save(tmp_path / "policy")
    policy = ppenvs.load_policy(tmp_path / "policy")
    report = pplearn.evaluate(game, policy, contexts=1000)
    assert report.exploitability < 0.01
    assert 0 < report.standard_error < 0.001
    assert result.certificate.trivial
    assert result.estimate.low < report.worst_case_value < result.estimate.high
    np.testing.assert_allclose(
        policy.probabilities([0.2] * 8, 1.0), policy.at(np.array([0x33333333]))[0, 3], atol=1e-6
    )
    env = gymnasium.make_vec("ppenvs/FirstPrice-v0", 3000, game=game)
    rewards = env.step(policy.act(env.reset(seed=0)[0], 1))[1]
    assert rewards.mean() == pytest.approx(
        pplearn.evaluate(game, policy, opponents=[None]).value, abs=0.025
    )


def test_a_policy_from_imported_features_scores_in_the_true_game(featured):
    game, data = featured
    columns = {
        "actions": ["action_0", "action_1"],
        "types": ["type_0", "type_1"],
        "reward": "reward_0",
    }
    own = ppenvs.import_log(data.to_pandas(), context=[f"context_{k}" for k in range(8)], **columns)
    assert score(game, own, iterations=100) < 0.015


def test_sampled_q_values_where_no_table_fits():
    game = suite(types=96, actions=48)
    assert score(game, ppenvs.generate(game, episodes=5000), iterations=25) < 0.02


@pytest.mark.parametrize("name", ["first_price", "random"])
def test_sampled_q_values_average_to_the_exact_ones(name, monkeypatch):
    """With a coarse game that helps, and with one that does not."""
    options = {"correlation": 0.3, "objective": "relative"} if name == "first_price" else {}
    game = ppenvs.make_game(name, types=[12, 10], actions=[5, 4], contexts=3, **options)
    table = game.reward_table()
    critic = pmd.Envelope(lambda codes: table[tuple(codes)], None)
    model = local.CriticModel(game.spec, 0, TableBeliefs(game.prior), critic)
    monkeypatch.setattr(sampled, "MOST_BANDS", 4)
    monkeypatch.setattr(sampled, "SAMPLED_CELLS", 128)
    rng, contexts, batch = np.random.default_rng(0), np.arange(3), np.array([0, 2])
    policies = [rng.dirichlet(np.ones(5), (2, 12)), rng.dirichlet(np.ones(4), (2, 10))]
    values = sampled.SampledValues(model, contexts, rng)
    draws = [values(batch, policies) for _ in range(400)]
    for seat, exact in enumerate(local.ExactValues(model, contexts)(batch, policies)):
        own = np.array([draw[seat] for draw in draws])
        assert (np.abs(own.mean(axis=0) - exact) <= 4.5 * own.std(axis=0) / 20 + 1e-6).all()
        assert np.abs(own.mean(axis=0) - exact).mean() < 0.025


@pytest.mark.parametrize("part", ["actor", "critic"])
def test_neural_parts(featured, part, tmp_path):
    pytest.importorskip("torch")
    game, data = featured
    pplearn.fit(data, "ppa_pmd", iterations=80, **{part: "neural"}).policy.save(tmp_path / "policy")
    assert pplearn.evaluate(game, ppenvs.load_policy(tmp_path / "policy")).exploitability < 0.02


def test_without_torch_only_the_neural_parts_are_missing():
    script = """
import sys; sys.modules["torch"] = None
import ppenvs, pplearn
data = ppenvs.generate("separation", episodes=100)
pplearn.fit(data, "ppa_pmd")
print("fitted", flush=True)
pplearn.fit(data, "ppa_pmd", actor="neural")
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "fitted" in ran.stdout
    assert ".[torch]" in ran.stderr.splitlines()[-1]
