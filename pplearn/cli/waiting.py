"""A sign of life during work whose length is not known beforehand."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from tqdm import tqdm

from pplearn.cli.output import watching

QUIET_SECONDS = 2.0
"""Work that ends sooner shows nothing."""
TICK_SECONDS = 0.5
"""The clock shows whole seconds, so it is redrawn twice in each."""


@contextmanager
def elapsed_time(doing: str) -> Iterator[None]:
    """A block during which a terminal shows what one is ``doing``, and for how long."""
    finished = Event()

    def show() -> None:
        layout = "{desc}: {elapsed}"
        with tqdm(desc=doing, bar_format=layout, delay=QUIET_SECONDS, leave=False) as line:
            while not finished.wait(TICK_SECONDS):
                line.update()

    if not watching():
        yield
        return
    clock = Thread(target=show, daemon=True)
    clock.start()
    try:
        yield
    finally:
        finished.set()
        clock.join()
