from itertools import product

import numpy as np
import pytest
from oracles import brute_q, following, lp_value, random_policy, random_tables, worst_case

import ppenvs
import pplearn


def test_the_worst_case_is_the_least_over_every_pure_rival():
    rng = np.random.default_rng(0)
    prior, reward = random_tables(rng, (2, 3, 2, 2, 3))
    game = ppenvs.Game.from_tables(prior, reward)
    policy = random_policy(rng, game, 0)
    values = [
        np.einsum("cxy,cxyab,cxa,cyb", prior, reward, policy, np.eye(3)[np.reshape(moves, (2, 2))])
        for moves in product(range(3), repeat=4)
    ]
    report = pplearn.evaluate(game, policy)
    assert report.worst_case_value == pytest.approx(min(values), abs=1e-12)
    assert report.exploitability == pytest.approx(lp_value(prior, reward) - min(values), abs=1e-8)
    scores = report.by_context
    assert scores["probability"] @ scores["exploitability"] == pytest.approx(report.exploitability)


def test_the_second_seat_of_a_constant_sum_game():
    rng = np.random.default_rng(1)
    prior, reward = random_tables(rng, (2, 3, 2, 2, 3))
    game = ppenvs.Game.from_tables(prior, [reward, 3 - reward])
    policy = random_policy(rng, game, 1)
    swapped = prior.transpose(0, 2, 1), (3 - reward).transpose(0, 2, 1, 4, 3)
    report = pplearn.evaluate(game, policy, player=1)
    assert report.worst_case_value == pytest.approx(worst_case(*swapped, policy))
    assert report.game_value == pytest.approx(lp_value(*swapped))


def test_nash_conv_with_three_players():
    game, rng = (
        ppenvs.make_game("random", players=3, types=2, actions=3, contexts=2),
        np.random.default_rng(2),
    )
    policies = [random_policy(rng, game, seat) for seat in range(3)]
    qs = [brute_q(game.prior, game.reward_table(seat), policies, seat) for seat in range(3)]
    gains = [
        q.max(axis=2).sum() - (q * policy).sum() for q, policy in zip(qs, policies, strict=True)
    ]
    assert pplearn.nash_conv(game, policies) == pytest.approx(sum(gains))
    reply = pplearn.best_response(game, policies[::2], player=1)
    assert pplearn.evaluate(game, reply, opponents=policies[::2]).value == pytest.approx(
        qs[1].max(axis=2).sum()
    )


def test_revenue_profit_and_efficiency_of_truthful_second_price():
    game = ppenvs.make_game("second_price", players=3, types=6, actions=6)
    truthful = following(game, lambda value: value)
    report = pplearn.evaluate(game, truthful, opponents=[truthful] * 2)
    ordered = np.sort(list(product(np.linspace(0, 1, 6), repeat=3)), axis=1)
    assert report.revenue == pytest.approx(ordered[:, 1].mean())
    assert report.profits == pytest.approx([(ordered[:, 2] - ordered[:, 1]).mean() / 3] * 3)
    assert report.efficiency == pytest.approx(1)
    assert report.regret == pytest.approx(0, abs=1e-12)
    assert report.exploitability is None


def test_functions_are_scored_like_tables(duel):
    table, rng = following(duel, lambda value: value / 2), np.random.default_rng(0)
    policy, exact = (
        ppenvs.TablePolicy(duel.spec, 0, table),
        pplearn.evaluate(duel, table).exploitability,
    )

    def own_type(observation):
        return observation[policy.layout.type_columns].argmax()

    assert pplearn.evaluate(
        duel, lambda seen: table[0, own_type(seen)]
    ).exploitability == pytest.approx(exact)
    truthful = pplearn.evaluate(duel, own_type)
    assert truthful.exact
    assert truthful.exploitability == pplearn.evaluate(duel, np.eye(8)[None]).exploitability
    drawn = pplearn.evaluate(duel, lambda seen: policy.act(seen, rng))
    assert not drawn.exact
    assert drawn.exploitability == pytest.approx(exact, abs=0.003)


def test_a_general_sum_game_asks_for_opponents():
    with pytest.raises(ValueError, match="opponents"):
        pplearn.evaluate("first_price", np.full((1, 16, 16), 1 / 16))


def test_a_lone_opponent_may_be_nested_lists(duel):
    rival = np.eye(8)[None]
    values = [
        pplearn.evaluate(duel, None, opponents=each).value
        for each in ([rival], rival, rival.tolist())
    ]
    assert (
        values == [pytest.approx(np.einsum("cxy,cxyay->", duel.prior, duel.reward_table()) / 8)] * 3
    )


def brute_scores(game, tables):
    """Each player's value and regret, from the definition."""
    scores = []
    for seat, table in enumerate(tables):
        q = brute_q(game.prior, game.reward_table(seat), tables, seat)
        value = (q * table).sum()
        scores.append((value, q.max(axis=2).sum() - value))
    return np.array(scores)


def saved_profile(game, folder):
    """Random policies, saved as 0.npz, 1.npz and so on. Returns their tables."""
    rng = np.random.default_rng(0)
    tables = [random_policy(rng, game, seat) for seat in range(game.players)]
    for seat, table in enumerate(tables):
        ppenvs.TablePolicy(game.spec, seat, table).save(folder / f"{seat}.npz")
    return tables


def test_the_command_scores_a_lone_general_sum_policy(command, tmp_path):
    game = ppenvs.make_game("first_price", players=3, types=4, actions=5)
    own = saved_profile(game, tmp_path)[0]
    facts = command("evaluate", "first_price", "0.npz", "--json")
    rivals = {
        "self": own,
        "equilibrium": pplearn.solve(game).policies[1].table,
        "uniform": np.full(own.shape, 1 / 5),
    }
    assert [row["opponents"] for row in facts["by_opponents"]] == list(rivals)
    for row, rival in zip(facts["by_opponents"], rivals.values(), strict=True):
        expected = brute_scores(game, [own, rival, rival])[0]
        assert (row["value"], row["regret"]) == pytest.approx(expected)
    assert facts["opponents"] == "self"
    assert facts["nash_conv"] == pytest.approx(brute_scores(game, [own] * 3)[:, 1].sum())
    assert "equilibrium" in command("evaluate", "first_price", "0.npz", "--by-context")


def test_unequal_seats_are_scored_against_an_equilibrium(command, tmp_path):
    game = ppenvs.make_game("double_auction", types=4, actions=4)
    own = saved_profile(game, tmp_path)[1]
    facts = command("evaluate", "double_auction", "1.npz", "--json")
    expected = brute_scores(game, [pplearn.solve(game).policies[0].table, own])[1]
    assert facts["opponents"] == "equilibrium"
    assert (facts["value"], facts["regret"]) == pytest.approx(expected)
    refusal = command("evaluate", "double_auction", "1.npz", "--opponents", "self", fails=True)
    assert "cannot play against itself" in refusal


def test_the_command_scores_given_opponents_and_whole_profiles(command, tmp_path):
    game = ppenvs.make_game("all_pay", players=3, types=3, actions=4)
    tables = saved_profile(game, tmp_path)
    expected = brute_scores(game, tables)

    facts = command("evaluate", "all_pay", "1.npz", "--opponents", "0.npz", "2.npz", "--json")
    assert (facts["value"], facts["regret"]) == pytest.approx(expected[1])
    assert facts["nash_conv"] == pytest.approx(expected[:, 1].sum())
    facts = command("evaluate", "all_pay", "1.npz", "--opponents", "0.npz", "--json")
    assert facts["value"] == pytest.approx(brute_scores(game, [*tables[:2], tables[0]])[1, 0])

    facts = command("evaluate", "all_pay", "2.npz", "0.npz", "1.npz", "--by-context", "--json")
    assert [row["regret"] for row in facts["by_player"]] == pytest.approx(expected[:, 1])
    assert [row["value"] for row in facts["by_context"]] == pytest.approx(expected[:, 0])
    assert facts["nash_conv"] == pytest.approx(expected[:, 1].sum())
    assert "3 seats" in command("evaluate", "all_pay", "0.npz", "1.npz", fails=True)


@pytest.mark.parametrize("objective", ["profit", "relative"])
def test_the_command_scores_the_folder_that_solve_wrote(command, objective):
    sizes = "--types", 4, "--actions", 4, "--objective", objective
    solved = command("solve", "first_price", *sizes, "--out", "best", "--json")
    facts = command("evaluate", "first_price", "best", "--json")
    assert facts["nash_conv"] == pytest.approx(solved["gap"], abs=1e-12)


def test_named_opponents_play_in_the_sampled_contexts():
    game = ppenvs.make_game("first_price", types=3, actions=3, features=3)
    report = pplearn.evaluate(game, None, opponents="equilibrium", contexts=4)
    sample = game.sample_contexts(4)
    tables = [np.full((4, 3, 3), 1 / 3), pplearn.solve(sample).policies[1].table]
    assert (report.value, report.regret) == pytest.approx(brute_scores(sample, tables)[0])
    assert not report.exact


def test_solutions_and_best_responses_are_refused_under_another_reserve():
    free, reserved = (
        ppenvs.make_game("first_price", types=4, actions=4, reserve=reserve) for reserve in (0, 0.5)
    )
    for policy in (pplearn.solve(free).policies[0], pplearn.best_response(free, [None])):
        assert pplearn.evaluate(free, policy, opponents="uniform").value > 0
        with pytest.raises(ValueError, match=r"policy\.table"):
            pplearn.evaluate(reserved, policy, opponents="uniform")


def test_agents_may_be_named():
    game = ppenvs.make_game("double_auction", types=3, actions=3)
    first, second = game.agents
    reply = pplearn.best_response(game, {first: None}, player=second)
    assert pplearn.evaluate(game, reply, second, {first: None}).regret == pytest.approx(0)
    by_name = pplearn.nash_conv(game, {second: reply, first: None})
    assert by_name == pplearn.nash_conv(game, [None, reply])
    with pytest.raises(ValueError, match="expected a policy for each of"):
        pplearn.nash_conv(game, {first: None})
