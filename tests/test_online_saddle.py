"""The saddle point, the coefficients and the estimators, against independent answers."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog, minimize_scalar

from ppenvs.episodic import EpisodicEnv, campaign
from ppenvs.episodic.recording import rollout
from pplearn import online
from pplearn.online import instances
from pplearn.online.learners.estimators import SplitSample


def random_bandit(seed):
    rng = np.random.default_rng(seed)
    models, arms, outcomes = rng.integers(2, 7, 3)
    return online.bandit(
        rng.dirichlet(np.full(outcomes, 0.5), (models, arms)), np.linspace(0, 1, outcomes)
    )


@pytest.mark.parametrize(
    ("instance", "values"),
    # From a separate implementation. A conic solver confirmed all but the last row's two ends.
    [
        (("three_arm", "stochastic", 100), (-6.50647, -0.26815, 0.02487)),
        (("auction",), (-2.47078, -0.16244, 0.06836)),
        (("campaign", "steady"), (-3.11364, -0.30847, 0.02216)),
    ],
)
def test_reference_game_values(instance, values):
    problem = instances.named(*instance).problem
    for eta, value in zip((0.1, 1, 10), values, strict=True):
        found = online.dig_dec(problem, eta, "uniform", weight=0)
        assert found.value == pytest.approx(value, abs=1e-5)
        assert found.gap <= 1e-6


def test_two_models_agree_with_a_line_search_on_the_definition():
    likelihood = np.random.default_rng(0).dirichlet(np.ones(3), (2, 4))
    rho = np.array([0.8, 0.2])
    eta = 3.0
    means = likelihood @ [0, 0.5, 1]

    def best_reply(first):
        nu = np.array([first, 1 - first])
        joint = nu[:, None, None] * likelihood
        posterior = joint / joint.sum(axis=0)
        information = (joint * np.log(posterior / rho[:, None, None])).sum(axis=(0, 2))
        divergence = np.einsum("f,m,fmk->k", rho, nu, (means[:, None] - means) ** 2)
        regret = nu @ (means.max(axis=1)[:, None] - means)
        return (regret - (information + divergence) / eta).min()

    search = minimize_scalar(lambda x: -best_reply(x), bounds=(0, 1), options={"xatol": 1e-10})
    found = online.dig_dec(online.bandit(likelihood, [0, 0.5, 1]), eta, rho)
    assert found.value == pytest.approx(-search.fun, abs=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_theorem_13_at_the_same_rho_and_the_optimistic_game_against_highs(seed):
    problem, rng = random_bandit(seed), np.random.default_rng(seed)
    means, eta = problem.values, 10 ** rng.uniform(-2, 1)
    rho = rng.dirichlet(np.full(len(means), 0.3))
    dig, optimistic = online.dig_dec(problem, eta, rho), online.optimistic_dec(problem, eta, rho)
    assert max(dig.gap, optimistic.gap) <= 1e-6
    assert dig.upper <= optimistic.lower + eta
    divergence = np.einsum("f,fmk->mk", rho, (means[:, None] - means) ** 2)
    payoff = rho @ means.max(axis=1) - means - divergence / eta
    models, arms = payoff.shape
    program = linprog(
        np.eye(arms + 1)[-1],
        np.column_stack([payoff, -np.ones(models)]),
        np.zeros(models),
        [[1] * arms + [0]],
        [1],
        [(0, 1)] * arms + [(None, None)],
    )
    assert optimistic.value == pytest.approx(program.fun, abs=1e-6)


@pytest.mark.parametrize("coefficient", [online.dig_dec, online.optimistic_dec])
def test_the_search_over_rho_reaches_the_best_of_a_grid(coefficient):
    problem = online.bandit([[[0.3, 0.7], [0.5, 0.5]], [[0.6, 0.4], [0.4, 0.6]]], [0, 1])
    found = coefficient(problem, 2.0)
    assert found.searched
    on_grid = [coefficient(problem, 2.0, [x, 1 - x]).lower for x in np.linspace(0, 1, 21)]
    assert found.lower >= max(on_grid) - 1e-4
    assert coefficient(problem, 2.0, found.rho).value == pytest.approx(found.value, abs=1e-6)


@pytest.mark.parametrize(
    ("schedule", "infosets", "atoms"), [("stochastic", 13, 13), ("steady", 48, 384)]
)
def test_the_campaigns_class_has_the_sizes_and_values_that_its_rules_imply(
    schedule, infosets, atoms
):
    problem = instances.named("campaign", schedule).problem
    assert len(problem.tables) == 12
    assert len(problem.members) == infosets
    assert problem.members.size == atoms
    assert np.allclose(problem.likelihood.sum(axis=2), 1)
    for model, law in enumerate(problem.laws):
        features = problem.rules[law].expected_features(problem.tables)
        assert np.allclose(problem.values[model], features @ problem.weights[model])


@pytest.mark.parametrize(
    ("name", "schedule"), list(product(["campaign", "negotiation"], ["stochastic", "steady"]))
)
def test_an_infoset_has_no_bellman_error_under_its_own_models(name, schedule):
    problem = instances.named(name, schedule).problem
    for kind, (infoset, unit) in product(
        ["squared", "average"], enumerate(np.eye(len(problem.members)))
    ):
        errors = problem.divergence(kind, unit)
        assert errors[problem.members[infoset]].max() < 1e-20
        assert errors.max() > 1e-4
        if not problem.adversarial:
            values = problem.values[infoset]
            assert values[problem.policies[infoset]] == values.max()


def test_the_split_sample_product_is_unbiased_and_the_plain_square_is_not():
    rules = [campaign((0.3, 0.6)), campaign((0.7, 0.95))]
    problem, env, estimator = online.stochastic_mdp(rules), EpisodicEnv(rules[0]), SplitSample(64)
    arm = next(
        k
        for k, table in enumerate(problem.tables)
        if table[0, 2] == table[1, 2] == table[1, 1] == 1
    )
    env.reset(seed=0)
    products, squares = [], []
    for _ in range(700):
        episodes = [
            rollout(env, rules[0], lambda h, s: problem.tables[arm, h, s])
            for _ in range(estimator.epoch)
        ]
        feedback = [problem.feedback(arm, rows, None) for rows in episodes]
        loss = estimator.loss(problem, arm, feedback, np.arange(2), None)
        products.append(loss / estimator.epoch)
        true_residuals = [problem.residuals(arm, one)[0] for one in feedback]
        squares.append((np.mean(true_residuals, axis=0) ** 2).mean())
    exact = [problem.divergence("average", unit)[0, arm] for unit in np.eye(2)]
    error = np.std(products, axis=0) / np.sqrt(700)
    assert (np.abs(np.mean(products, axis=0) - exact) < 3 * error).all()
    assert np.mean(squares) > 10 * error[0]
