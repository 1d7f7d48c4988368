"""No accident to a dataset's folder loses rows or counts them twice."""

import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ppenvs
from ppenvs.data import folder as folders
from ppenvs.data import generation

V1 = Path(__file__).parent / "fixtures/v1"
FILE_OPERATIONS = ("rename", "replace", "unlink", "rmdir", "mkdir", "fsync")


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """A flush is still a step at which a write can stop. Only a power cut would need its effect."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(generation, "SHARD_ROWS", 20)


@pytest.fixture(scope="module")
def game():
    """Its noise makes every row unlike every other."""
    return ppenvs.make_game("first_price", types=3, actions=3, noise=0.1)


def rows(source):
    return ppenvs.load_dataset(source).to_pandas()


class OneAtATime(ThreadPoolExecutor):
    """Stages shards in the calling thread, so that file operations have one order."""

    def submit(self, job, *arguments):
        result = job(*arguments)
        return super().submit(lambda: result)


@contextmanager
def before_each_file_operation(action):
    """Calls ``action`` before everything that changes a file, but not within ``action``."""
    busy = []

    def preceded(operation):
        def run(*arguments, **options):
            if not busy:
                busy.append(True)
                try:
                    action()
                finally:
                    busy.clear()
            return operation(*arguments, **options)

        return run

    with pytest.MonkeyPatch.context() as patch:
        for name in FILE_OPERATIONS:
            patch.setattr(os, name, preceded(getattr(os, name)))
        patch.setattr(folders.Manifest, "_add", preceded(folders.Manifest._add))
        yield


def killed_at_each_step(folder, write):
    """What a kill before each file operation would leave, as copies of the folder."""
    copies = []

    def copy_folder():
        copies.append(shutil.copytree(folder, folder.with_name(f"killed{len(copies)}")))

    with before_each_file_operation(copy_folder):
        write(folder)
    return [*copies, folder]


def failed_at_each_step(folder, write, error):
    """What an error at each file operation in turn leaves, as copies of the folder."""
    copies = []
    for step in itertools.count():
        copies.append(shutil.copytree(folder, folder.with_name(f"failed{step}")))
        operations = itertools.count()

        def fail(step=step, operations=operations):
            if next(operations) == step:
                raise error

        try:
            with before_each_file_operation(fail):
                write(copies[-1])
        except type(error):
            continue
        if next(operations) <= step:
            return copies
    raise AssertionError


def stopped(how, folder, write):
    if how == "kill":
        return killed_at_each_step(folder, write)
    error = KeyboardInterrupt() if how == "interrupt" else PermissionError(13, "Permission denied")
    return failed_at_each_step(folder, write, error)


@pytest.mark.parametrize(
    ("how", "released"), [("kill", False), ("kill", True), ("interrupt", False), ("error", True)]
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_an_overwrite_stopped_anywhere_leaves_the_old_rows_or_the_new(
    game, tmp_path, small_shards, how, released
):
    folder = tmp_path / "log"
    if released:
        shutil.copytree(V1 / "generated", folder)
    else:
        ppenvs.generate(game, folder, 50, seed=1)
    old = rows(folder)
    new = ppenvs.generate(game, episodes=30, seed=2).to_pandas()

    def write(path):
        ppenvs.generate(game, path, 30, seed=2, overwrite=True, executor=OneAtATime(1))

    outcomes = set()
    for left in stopped(how, folder, write):
        try:
            by_pandas = pd.read_parquet(left)
        except pa.ArrowInvalid as error:
            assert "overwrite-unfinished" in str(error)
        else:
            assert by_pandas.equals(old) or by_pandas.equals(new)
        found = rows(left)
        assert found.equals(old) or found.equals(new)
        assert pd.read_parquet(left).equals(found)
        outcomes.add(len(found))
    assert outcomes == {len(old), len(new)}


def test_a_stopped_overwrite_is_read_where_nothing_may_be_changed(game, tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    folder = tmp_path / "log"
    ppenvs.generate(game, folder, 10)
    ppenvs.generate(game, folder, 10, append=True)
    copies = killed_at_each_step(
        folder, lambda path: ppenvs.generate(game, path, 7, overwrite=True)
    )
    monkeypatch.setattr(folders, "FileLock", refuse)
    assert {len(rows(left)) for left in copies} == {20, 7}


@pytest.mark.parametrize(("how", "released"), [("kill", False), ("kill", True), ("error", False)])
def test_an_append_stopped_anywhere_keeps_every_old_row(
    tmp_path, small_shards, how, released, recwarn
):
    folder = shutil.copytree(V1 / "generated", tmp_path / "log")
    game = ppenvs.load_dataset(folder).game()
    if not released:
        ppenvs.generate(game, folder, 30, overwrite=True)
    old = len(rows(folder))

    def write(path):
        ppenvs.generate(game, path, 30, append=True, executor=OneAtATime(1))

    copies = stopped(how, folder, write)
    whole = rows(copies[-1])
    for left in copies:
        recwarn.clear()
        found = rows(left)
        assert len(found) in (old, old + 20, old + 30)
        assert found.equals(whole[: len(found)])
        assert found.equals(pd.read_parquet(left))
        told = [warning for warning in recwarn if "missing 10 of the 30" in str(warning.message)]
        assert bool(told) == (len(found) == old + 20)
        again = ppenvs.generate(game, left, 5, append=True)
        assert (len(again), again.provenance.repeated_rows) == (len(found) + 5, 0)


def test_an_old_shard_that_cannot_be_moved_keeps_the_old_dataset(
    game, tmp_path, small_shards, monkeypatch
):
    old = ppenvs.generate(game, tmp_path, 50)
    replace = os.replace

    def stubborn(source, target):
        if Path(source) == old.sources[1]:
            raise PermissionError(13, "The file is in use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", stubborn)
    with pytest.raises(PermissionError):
        ppenvs.generate(game, tmp_path, 5, overwrite=True)
    assert pd.read_parquet(tmp_path).equals(old.to_pandas())


def meanwhile(monkeypatch, other_writer):
    """Lets another writer run after the next ``generate`` has opened its folder."""
    write = generation._write

    def late(*arguments):
        monkeypatch.setattr(generation, "_write", write)
        other_writer()
        write(*arguments)

    monkeypatch.setattr(generation, "_write", late)


def test_of_two_writers_to_a_new_folder_one_is_refused(game, tmp_path, small_shards, monkeypatch):
    meanwhile(monkeypatch, lambda: ppenvs.generate(game, tmp_path, 10))
    with pytest.raises(ppenvs.DatasetError, match="already holds"):
        ppenvs.generate(game, tmp_path, 200)
    assert len(rows(tmp_path)) == 10
    assert not list(tmp_path.glob("_partial-*"))


def test_appends_at_once_under_one_seed_draw_fresh_rows(game, tmp_path, small_shards):
    def append(_):
        ppenvs.generate(game, tmp_path, 100, append=True)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(append, range(3)))
    found = pd.read_parquet(tmp_path)
    assert len(found) == len(found.drop_duplicates()) == len(rows(tmp_path)) == 300


def test_a_deleted_shard_is_missed_and_its_stream_is_not_drawn_twice(game, tmp_path, small_shards):
    first, *_ = ppenvs.generate(game, tmp_path, 60).sources
    first.unlink()
    with pytest.raises(ppenvs.DatasetError, match=f"missing 20 episodes.*{first.name}"):
        ppenvs.load_dataset(tmp_path)
    with pytest.raises(ppenvs.DatasetError, match="missing 20 episodes"):
        ppenvs.generate(game, tmp_path, 20, append=True)

    (tmp_path / "_manifest.jsonl").unlink()
    found = ppenvs.generate(game, tmp_path, 20, append=True).to_pandas()
    assert len(found) == len(found.drop_duplicates()) == 60


def test_a_copied_shard_counts_once_and_another_folders_joins(game, tmp_path):
    (shard,) = ppenvs.generate(game, tmp_path / "a", 30).sources
    shutil.copy(shard, shard.with_stem(f"{shard.stem} copy"))
    shutil.copy(ppenvs.generate(game, tmp_path / "b", 5, seed=1).sources[0], shard.parent)
    with pytest.warns(UserWarning, match=f"copy.parquet is a copy of {shard.name}"):
        assert len(rows(shard.parent)) == 35


def test_the_manifest_survives_a_cut_line_and_names_a_damaged_one(game, tmp_path):
    manifest = tmp_path / "_manifest.jsonl"
    ppenvs.generate(game, tmp_path, 10)
    manifest.write_bytes(manifest.read_bytes()[:-9])
    assert len(ppenvs.generate(game, tmp_path, 10, append=True)) == len(rows(tmp_path)) == 20
    manifest.write_bytes(manifest.read_bytes() + b"{]\n")
    with pytest.raises(ppenvs.DatasetError, match=r"_manifest\.jsonl is damaged"):
        ppenvs.load_dataset(tmp_path)


def test_a_dataset_may_replace_itself_with_its_own_game(tmp_path):
    reward = np.random.default_rng(0).normal(size=(1, 2, 2, 2, 2))
    ppenvs.generate("all_pay", tmp_path, 10)
    custom = ppenvs.Game.from_tables(np.full((1, 2, 2), 0.25), reward)
    ppenvs.generate(custom, tmp_path, 30, overwrite=True)
    ppenvs.load_dataset(tmp_path).head(9).save(tmp_path, overwrite=True)
    data = ppenvs.load_dataset(tmp_path).save(tmp_path, overwrite=True)
    assert len(data) == 9
    np.testing.assert_array_equal(data.game().reward_table(), reward)


def bids(seed, **options):
    """Imports that differ in the order of their rows, and so have the same grids."""
    numbers = np.random.default_rng(0).integers(1, 4, (200, 4))
    shuffled = np.random.default_rng(seed).permutation(numbers)
    table = pd.DataFrame(shuffled, columns=["v0", "v1", "b0", "b1"])
    table[["v0", "v1"]] += 3
    table["session"] = np.arange(200) // 10
    options = {"rules": "first_price"} | options
    return ppenvs.import_log(table, types=["v0", "v1"], actions=["b0", "b1"], **options)


def test_rows_are_not_saved_twice(game, tmp_path):
    for index, data in enumerate([ppenvs.generate(game, episodes=100), bids(0)]):
        folder = tmp_path / str(index)
        data.sample(40, seed=0).save(folder)
        assert len(data.sample(40, seed=1).save(folder, append=True)) == 80
        with pytest.raises(ppenvs.DatasetError, match="already holds 80 of these"):
            data.save(folder, append=True)
        assert len(rows(folder)) == 80
    with pytest.raises(ppenvs.DatasetError, match="already holds 80 of these"):
        bids(0).save(folder, append=True)


def test_imports_under_other_rules_or_without_clusters_are_refused(tmp_path):
    bids(0, reward_range=(-9, 9)).save(tmp_path)
    with pytest.raises(ppenvs.DatasetError, match=r"other rules.*second_price"):
        bids(1, reward_range=(-9, 9), rules="second_price").save(tmp_path, append=True)
    with pytest.raises(ppenvs.DatasetError, match="the column cluster"):
        bids(1, reward_range=(-9, 9), cluster="session").save(tmp_path, append=True)
    assert len(bids(1, reward_range=(-9, 9)).save(tmp_path, append=True)) == 400


def test_two_imports_keep_their_clusters_apart(tmp_path):
    bids(0, cluster="session").save(tmp_path)
    second = bids(1, cluster="session")
    second.sample(100, seed=0).save(tmp_path, append=True)
    data = second.sample(100, seed=1).save(tmp_path, append=True)
    assert pd.read_parquet(tmp_path).cluster.value_counts().tolist() == [10] * 40
    assert np.bincount(data.clusters()).tolist() == [10] * 40
    assert len(data.provenance.imports) == 2


def as_released(data, path):
    """Writes a shard as the first release did: with a header, and no provenance."""
    table = data.to_arrow().replace_schema_metadata({"ppenvs": data.header.encode()})
    pq.write_table(table, path)


def test_a_released_folder_of_unlike_imports_opens_whole(tmp_path):
    imports = [bids(0, cluster="session"), bids(1, cluster="session"), bids(2)]
    for number, data in enumerate(imports):
        as_released(data, tmp_path / f"part-00000{number}-0a0a0a0{number}.parquet")
    data = ppenvs.load_dataset(tmp_path)
    assert len(data.to_pandas()) == 600
    assert np.bincount(np.bincount(data.clusters()))[[1, 10]].tolist() == [200, 40]


def test_a_released_folder_says_which_shard_it_lacks(game, tmp_path):
    for number in (0, 2):
        data = ppenvs.generate(game, episodes=5, seed=number)
        as_released(data, tmp_path / f"part-00000{number}-0a0a0a0a.parquet")
    with pytest.warns(UserWarning, match="missing the shard part-000001"):
        assert len(rows(tmp_path)) == 10


def test_a_shard_that_another_tool_cut_down_is_noticed(game, tmp_path):
    (shard,) = ppenvs.generate(game, tmp_path, 30).sources
    pq.write_table(pq.read_table(shard)[:20], shard)
    with pytest.raises(ppenvs.DatasetError, match="missing 10 episodes"):
        ppenvs.load_dataset(tmp_path)
    assert ppenvs.load_dataset(shard).provenance.rows == 20


def test_a_series_of_appends_reads_each_shard_once(duel, tmp_path, monkeypatch):
    def append(seed):
        ppenvs.generate(duel, tmp_path, 5, seed=0, append=True)
        return ppenvs.generate(duel, episodes=5, seed=seed).save(tmp_path, append=True)

    for seed in range(1, 6):
        append(seed)
    looked_at = []
    original = folders.Folder.shard

    def counted(folder, path):
        looked_at.append(path)
        return original(folder, path)

    monkeypatch.setattr(folders.Folder, "shard", counted)
    data = append(6)
    assert len(looked_at) == 2
    stored = ppenvs.load_dataset(tmp_path)
    assert len(data) == 60 and data.to_arrow() == stored.to_arrow()
    assert data.provenance.segments == stored.provenance.segments
    assert not stored.provenance.repeated_rows

    with pytest.raises(ppenvs.DatasetError, match="already holds 5 of these"):
        append(2)
    ppenvs.generate(duel, tmp_path, 5, append=True)
    data.sources[3].unlink()
    with pytest.raises(ppenvs.DatasetError, match="is missing 5 episodes"):
        append(7)
