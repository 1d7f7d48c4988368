import gc
import json

import pytest

import ppenvs
from pplearn.cli import main


def pytest_collection_finish():
    """Spare the garbage collector the modules and the collected tests, which all stay alive."""
    gc.freeze()


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """No test touches the user's own dataset cache."""
    monkeypatch.setenv("PPLEARN_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def duel():
    """The 8×8 first-price duel."""
    return ppenvs.make_game("first_price", types=8, actions=8, objective="relative")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs ``pplearn`` in a scratch folder, for its JSON, its text or its one-line error."""
    monkeypatch.chdir(tmp_path)

    def run(*words, fails=False):
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert (status != 0) == fails, err
        if fails:
            assert err.count("\n") == 1
            return err
        return json.loads(out) if "--json" in words else out

    return run
