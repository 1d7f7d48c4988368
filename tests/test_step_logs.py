"""Format 2: logs of several moves, from ``generate``, and what a dataset does with them."""

import gc
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from step_games import DIE, race
from test_commits import OneAtATime, meanwhile, stopped

import ppenvs
from ppenvs.data import generation, sources
from ppenvs.engine.stages import StagedGame

V2 = Path(__file__).parent / "fixtures/v2"


@pytest.fixture(scope="module")
def kuhn():
    return ppenvs.make_game("kuhn")


@pytest.fixture
def small_pieces(monkeypatch):
    """Shards of 20 episodes of Kuhn poker, read in batches that end within episodes."""
    monkeypatch.setattr(generation, "SHARD_ROWS", 60)
    monkeypatch.setattr(sources, "BATCH_ROWS", 7)


def totals(frame, column="reward_0"):
    return frame.groupby("episode")[column].sum()


def test_uniform_kuhn_poker_has_its_known_value_and_lengths(kuhn):
    frame = ppenvs.generate(kuhn, episodes=60_000).to_pandas()
    assert totals(frame).mean() == pytest.approx(1 / 8, abs=0.02)
    assert frame.groupby("episode").size().mean() == pytest.approx(2.25, abs=0.01)
    assert (frame.type_0 != frame.type_1).all()


def test_a_users_game_is_drawn_from_its_prior_and_odds():
    frame = ppenvs.generate(race(), episodes=20_000).to_pandas()
    assert np.bincount(frame.chance) / len(frame) == pytest.approx(DIE, abs=0.01)
    assert frame.type_0[frame.step == 0].mean() == pytest.approx(0.2, abs=0.01)
    earned = frame.action_1 * (frame.type_1 * frame.chance - 0.25)
    np.testing.assert_allclose(frame.reward_1, earned)
    before = frame.groupby("episode").chance.cumsum() - frame.chance
    assert (frame.state_marker == before).all()


def test_a_mixture_keeps_one_profile_for_a_whole_episode():
    hold, stake = (lambda observation: 0), (lambda observation: 1)
    behavior = [(0.25, (hold, hold)), (0.75, (stake, stake))]
    frame = ppenvs.generate(race(), episodes=2000, behavior=behavior).to_pandas()
    shares = frame.groupby("episode").action_0.mean()
    assert set(shares) == {0, 1}
    assert shares.mean() == pytest.approx(0.75, abs=0.04)
    assert (frame.action_0 == frame.action_1).all()


def test_memory_disk_and_pandas_agree(kuhn, tmp_path, small_pieces):
    in_memory = ppenvs.generate(kuhn, episodes=70, seed=3).to_pandas()
    data = ppenvs.generate(kuhn, tmp_path, 70, seed=3)
    assert (len(data), len(data.sources), data.metadata["format"]) == (70, 4, 2)
    pd.testing.assert_frame_equal(data.to_pandas(), in_memory)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path), in_memory)
    assert in_memory.episode.unique().tolist() == list(range(70))
    assert all(batch["step"][0].as_py() == 0 for batch in data.batches())
    assert data.to_arrow(["reward_1"]).column_names == ["reward_1"]


def test_parts_of_a_log_are_whole_episodes(kuhn, tmp_path, small_pieces):
    data = ppenvs.generate(kuhn, tmp_path / "log", 70)
    whole = data.to_pandas()
    for part, size in (data.head(33), 33), (data.sample(25, 1), 25), (data.take([69, 0, 20]), 3):
        frame = part.to_pandas()
        assert len(part) == part.provenance.rows == frame.episode.nunique() == size
        expected = whole[whole.episode.isin(frame.episode)].reset_index(drop=True)
        pd.testing.assert_frame_equal(frame, expected)
    saved = data.sample(25).save(tmp_path / "part")
    assert saved.to_pandas().episode.unique().tolist() == list(range(25))


def test_appends_number_their_episodes_afresh_and_repeat_none(kuhn, tmp_path, small_pieces):
    first = ppenvs.generate(kuhn, tmp_path, 30).head(30)
    ppenvs.generate(kuhn, tmp_path, 30, append=True)
    (tmp_path / "_manifest.jsonl").unlink()
    data = ppenvs.generate(kuhn, episodes=10, seed=1).save(tmp_path, append=True)
    assert pd.read_parquet(tmp_path).episode.unique().tolist() == list(range(70))
    assert data.provenance.repeated_rows == 0
    with pytest.raises(ValueError, match="already holds"):
        first.save(tmp_path, append=True)
    with pytest.raises(ValueError, match="another game"):
        ppenvs.generate("first_price", tmp_path, 5, append=True)


def test_writers_that_overlap_share_no_number(kuhn, tmp_path, small_pieces, monkeypatch):
    ppenvs.generate(kuhn, tmp_path, 10)
    meanwhile(monkeypatch, lambda: ppenvs.generate(kuhn, tmp_path, 25, append=True))
    data = ppenvs.generate(kuhn, tmp_path, 45, append=True)
    assert pd.read_parquet(tmp_path).episode.unique().tolist() == list(range(80))
    assert data.provenance.repeated_rows == 0


def test_a_shard_from_another_folder_is_taken_in_with_a_word_on_its_numbers(kuhn, tmp_path):
    ppenvs.generate(kuhn, tmp_path / "a", 30)
    shutil.copy(ppenvs.generate(kuhn, tmp_path / "b", 5, seed=1).sources[0], tmp_path / "a")
    with pytest.warns(UserWarning, match="same numbers"):
        data = ppenvs.load_dataset(tmp_path / "a")
    assert data.save(tmp_path / "c").to_pandas().episode.nunique() == len(data) == 35


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_overwrite_killed_anywhere_leaves_one_log_and_its_game(tmp_path, small_pieces):
    folder = tmp_path / "log"
    games = {30: race(), 25: race(prize=2.0, steps=2)}
    ppenvs.generate(games[30], folder, 30)

    def write(path):
        ppenvs.generate(games[25], path, 25, overwrite=True, executor=OneAtATime(1))

    sizes = set()
    for left in stopped("kill", folder, write):
        data = ppenvs.load_dataset(left)
        sizes.add(len(data))
        assert data.to_pandas().episode.nunique() == len(data)
        np.testing.assert_allclose(data.game().returns, games[len(data)].returns)
    assert sizes == {25, 30}


@pytest.mark.filterwarnings("ignore:.*is incomplete")
def test_an_append_killed_anywhere_keeps_every_old_episode(kuhn, tmp_path, small_pieces):
    folder = tmp_path / "log"
    old = ppenvs.generate(kuhn, folder, 30).to_pandas()

    def write(path):
        ppenvs.generate(kuhn, path, 30, append=True, executor=OneAtATime(1))

    for left in stopped("kill", folder, write):
        data = ppenvs.generate(kuhn, left, 5, append=True)
        frame = pd.read_parquet(left)
        pd.testing.assert_frame_equal(frame[: len(old)], old)
        assert frame.episode.nunique() == len(data)


@pytest.mark.parametrize(("lost", "cause"), [(0, "out of order"), (-1, "does not end")])
def test_an_episode_that_has_lost_a_row_is_noticed(kuhn, tmp_path, lost, cause):
    (shard,) = ppenvs.generate(kuhn, tmp_path, 30).sources
    table = pq.read_table(shard)
    pq.write_table(table.take(np.delete(np.arange(len(table)), lost)), shard)
    (tmp_path / "_manifest.jsonl").unlink()
    with pytest.raises(ppenvs.DatasetError, match=cause):
        ppenvs.load_dataset(tmp_path).to_arrays()


def test_a_users_game_is_rebuilt_from_its_folder(tmp_path):
    game = race(noise=0.1, objective="relative")
    ppenvs.generate(game, tmp_path / "log", 50)
    for data in ppenvs.load_dataset(tmp_path / "log"), ppenvs.generate(game, episodes=5):
        copied = ppenvs.load_dataset(data.head(5).save(tmp_path / "copy", overwrite=True).path)
        rebuilt = copied.game()
        assert (rebuilt.spec, rebuilt.fingerprint) == (game.spec, game.fingerprint)
        np.testing.assert_allclose(rebuilt.reach, game.reach)
        np.testing.assert_allclose(rebuilt.returns, game.returns)
    assert len(ppenvs.generate(rebuilt, tmp_path / "log", 10, append=True)) == 60
    with pytest.raises(ValueError, match="another game"):
        ppenvs.generate(race(prize=0.5), tmp_path / "log", 10, append=True)


def reachable(root):
    """Every object that attributes and containers lead to."""
    seen = {}
    waiting = [root]
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type):
            seen[id(item)] = item
            waiting += [] if callable(item) else gc.get_referents(item)
    return seen.values()


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("build", [race, lambda: ppenvs.make_game("kuhn")])
def test_anonymous_rows_have_the_protocol_and_not_the_truth(build, on_disk, tmp_path):
    game = build()
    data = ppenvs.generate(game, tmp_path / "log" if on_disk else None, 50)
    hidden = (ppenvs.load_dataset(data.path) if on_disk else data).anonymous()
    assert hidden.protocol().tree.leaves == game.tree.leaves
    with pytest.raises(ValueError, match="does not name a game"):
        hidden.game()
    for item in reachable(hidden):
        assert not isinstance(item, StagedGame | Path)
        assert "race" not in getattr(item, "__qualname__", "")

    for copy in pickle.loads(pickle.dumps(hidden)), hidden.head(9).save(tmp_path / "shared"):
        assert copy.protocol().tree.leaves == game.tree.leaves
    assert all("protocol" in path.name for path in (tmp_path / "shared").glob("*.npz"))


def test_what_needs_another_kind_of_log_says_so(kuhn):
    with pytest.raises(ValueError, match="one move, and this is a log of several moves"):
        ppenvs.generate(kuhn, episodes=5).counts()
    with pytest.raises(ValueError, match="several moves, and this is a log of one move"):
        ppenvs.generate("first_price", episodes=5).protocol()


def test_a_leduc_episode_takes_about_a_dozen_bytes(tmp_path):
    (shard,) = ppenvs.generate("leduc", tmp_path, 30_000).sources
    assert shard.stat().st_size / 30_000 < 15


@pytest.mark.parametrize(("name", "episodes"), [("kuhn", 30), ("own", 20)])
def test_a_stored_log_opens_whole(name, episodes):
    """Never change tests/fixtures/v2."""
    data = ppenvs.load_dataset(V2 / name)
    pd.testing.assert_frame_equal(data.to_pandas(), pd.read_parquet(V2 / name))
    assert len(data) == data.to_arrays(0)["terminals"].sum() == episodes
    expected = ppenvs.make_game("kuhn") if name == "kuhn" else race()
    np.testing.assert_allclose(data.game().returns, expected.returns)
    again = ppenvs.generate(expected, episodes=episodes).to_pandas()
    pd.testing.assert_frame_equal(data.to_pandas(), again)


def test_minari_reads_whole_episodes(kuhn, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    data = ppenvs.generate(kuhn, episodes=20)
    ppenvs.to_minari(data, "tests/kuhn-v0", player=1)
    episodes = list(minari.load_dataset("tests/kuhn-v0").iterate_episodes())
    for episode, (_, rows) in zip(episodes, data.to_pandas().groupby("episode"), strict=True):
        assert episode.actions.tolist() == rows.action_1.tolist()
        assert episode.rewards.tolist() == rows.reward_1.tolist()
        assert episode.terminations.tolist() == [False] * (len(rows) - 1) + [True]
        assert len(episode.observations) == len(episode.infos["action_mask"]) == len(rows) + 1


def test_an_openspiel_game_opens_in_a_process_without_openspiel(tmp_path):
    pytest.importorskip("pyspiel")
    game = ppenvs.from_openspiel("kuhn_poker")
    ppenvs.generate(game, tmp_path, 20)
    script = f"""
import sys
sys.modules["pyspiel"] = None
import ppenvs
data = ppenvs.load_dataset({str(tmp_path)!r})
print(data.anonymous().protocol().tree.leaves, data.game().reach @ data.game().returns[0] ** 2)
"""
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    leaves, squares = map(float, printed.split())
    assert (leaves, squares) == pytest.approx(
        (30, 11)
    )  # of five endings, two pay 2 and three pay 1
