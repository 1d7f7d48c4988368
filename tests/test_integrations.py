"""Runs each example that needs another tool, where it is installed, as by ``.ci/integrations``."""

import os
import runpy
from pathlib import Path

import pytest

import ppenvs

EXAMPLES = Path(__file__).parents[1] / "examples" / "integrations"


def example(name, *tools):
    for tool in tools:
        pytest.importorskip(tool)
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_ppo_ends_far_less_exploitable_than_uniform_play():
    scores = example("sb3_ppo", "stable_baselines3", "supersuit")["exploitability"]
    assert max(scores["PPO"], scores["greedy PPO"]) < scores["uniform"] / 5


def test_ppo_learns_to_bid_in_the_box_environment():
    scores = example("sb3_continuous", "stable_baselines3")["scores"]
    assert scores["PPO"].best_response_value == pytest.approx(1 / 6, abs=1e-4)
    assert scores["PPO"].precision <= 1e-4
    assert scores["PPO"].regret < scores["uniform"].regret / 20


@pytest.mark.parametrize(("processes", "seed"), [(0, 0), (0, None), (4, 0), (2, None)])
def test_supersuit_copies_log_distinct_streams_and_every_row(processes, seed, tmp_path):
    script = example("supersuit_logging", "supersuit")
    total = script["play"](tmp_path, processes, seed)
    data = ppenvs.load_dataset(tmp_path)
    assert len(data) == script["COPIES"] * script["STEPS"]
    assert data.to_pandas().reward_0.sum() == pytest.approx(total, abs=1e-3)
    assert (
        len({tuple(ppenvs.load_dataset(shard).to_pandas().type_0) for shard in data.sources})
        == script["COPIES"]
    )


def test_supersuit_copies_that_share_a_seed_are_known_to_repeat(tmp_path):
    script = example("supersuit_logging", "supersuit")
    script["play"](tmp_path, processes=2, seed=0)  # the copies get the seeds 0, 1, 1 and 2
    assert ppenvs.load_dataset(tmp_path).provenance.repeated_rows == script["STEPS"]


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested", "ignore:.*WeightUpdaterBase")
def test_torchrl_collects_consistent_states_and_rewards():
    batch = example("torchrl_collect", "torchrl")["batch"]
    game = ppenvs.make_game("first_price", types=8, actions=8)
    layout, views = ppenvs.Layout(game.spec), batch["bidder", "observation"].numpy()
    (contexts, first, _), (_, second, _) = (layout.decode(views[:, seat]) for seat in (0, 1))
    assert (batch["state"].numpy() == layout.states(contexts, [first, second])).all()
    expected = game.reward_table(1)[contexts, first, second, *batch["bidder", "action"].numpy().T]
    assert batch["next", "bidder", "reward"][:, 1, 0].numpy() == pytest.approx(expected, abs=1e-6)


def test_rllib_accepts_the_environment():
    script = example("rllib_wrapper", "ray.rllib")
    assert script["terminated"]["__all__"]
    assert sorted(script["rewards"]) == ["supplier_0", "supplier_1", "supplier_2"]
    assert not pytest.importorskip("ray").is_initialized()


def test_mappo_ends_near_an_equilibrium():
    gaps = example("mappo", "torch")["gaps"]
    assert gaps["MAPPO"] < gaps["uniform"] / 10


def test_every_example_has_a_test_here():
    source = Path(__file__).read_text()
    assert [script.name for script in EXAMPLES.glob("*.py") if script.stem not in source] == []


def test_the_minari_example(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", "")  # so that the example's own setting is undone
    script = example("minari_export", "minari")
    assert [episode.rewards[0] for episode in script["episodes"]] == script[
        "data"
    ].to_pandas().reward_0.tolist()


def test_the_openspiel_example():
    gaps = example("openspiel_efg", "pyspiel")["gaps"]
    assert gaps["OpenSpiel"] == pytest.approx(gaps["pplearn"], abs=1e-12)


@pytest.mark.skipif("D3RLPY_PYTHON" not in os.environ, reason="d3rlpy has no environment here")
def test_d3rlpy_learns_from_experts_and_from_several_moves():
    script = example("d3rlpy_baselines")
    scores = script["scores"]
    assert max(scores["experts", "cql"], scores["experts", "bc"]) < 0.05
    assert scores["auctions", "cql"] < 0.7
    assert scores["auctions", "bc"] == pytest.approx(1, abs=0.15)  # the log is uniform

    # These experts never take the last action, so d3rlpy alone would count too few.
    experts = ppenvs.load_dataset("first_price/relative-8x8-expert-v0").head(1000)
    assert experts.to_pandas().action_0.max() < 7
    assert script["bc"](experts, 0, seed=0, steps=1).shape == (1, 8, 8)
