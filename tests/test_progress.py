"""Long calls say what they are doing, to a person and to nobody else."""

import io
import sys
import time

import pytest

import ppenvs
import pplearn
from ppenvs.core import progress


class Screen(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty = lambda: terminal

    def shows(self, text, patience=10.0):
        """Whether the text is drawn before patience runs out."""
        deadline = time.monotonic() + patience
        while text not in self.getvalue() and time.monotonic() < deadline:
            time.sleep(0.005)
        return text in self.getvalue()


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.005)

    def attach(terminal=True):
        monkeypatch.setattr(sys, "stderr", Screen(terminal))
        return sys.stderr

    return attach


def test_nested_work_shares_one_line_that_is_wiped_at_the_end(screen):
    terminal = screen()
    with progress.working("learning"):
        for done, _ in enumerate(progress.counted("rounds", "ab")):
            assert terminal.shows(f"\rlearning, rounds {done}/2 [00:")
        assert terminal.shows("\rlearning [00:")
    *_, last_drawn, after = terminal.getvalue().split("\r")
    assert last_drawn.isspace() and not after


def test_fit_is_named_while_a_learner_runs(screen):
    terminal = screen()

    def learner(data, player, seed):
        assert terminal.shows("learning [")
        return pplearn.fit(data, "cloning").policy

    pplearn.fit(ppenvs.generate("first_price", episodes=100), learner)


@pytest.mark.parametrize("terminal", [True, False])
@pytest.mark.parametrize("show", [None, True, False])
def test_a_pipe_gets_nothing_unless_it_is_asked_for(screen, terminal, show):
    stream = screen(terminal)
    expected = terminal if show is None else show
    with progress.working("solving", show=show):
        assert stream.shows("solving", 10 if expected else 0.05) == expected


def test_quick_work_shows_nothing(screen, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3600)
    terminal = screen()
    with progress.working("solving"):
        assert not terminal.shows("solving", 0.05)


def test_an_abandoned_loop_ends_with_the_work_around_it(screen):
    terminal = screen()
    with progress.working("first"):
        abandoned = progress.counted("rounds", "ab")
        next(abandoned)
    with progress.working("second"):
        assert terminal.shows("\rsecond [")
        abandoned.close()
