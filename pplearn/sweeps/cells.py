"""One cell of a sweep: a learner fitted to a sample of a dataset, and scored exactly."""

import random
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from ppenvs.data.dataset import Dataset
from pplearn.evaluation.scoring import evaluate, nash_conv
from pplearn.offline.fitting import fit
from pplearn.solvers.solving import reward_span
from pplearn.sweeps import sandbox
from pplearn.sweeps.entrants import Learner, Log
from pplearn.sweeps.fingerprints import digest

LOADING_SECONDS = 3600.0
HELD_ROWS = 2**21  # a dataset up to this size is read once for all of its cells

Record = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    log: Log
    learner: Learner
    size: int
    seed: int
    player: int

    @property
    def key(self) -> str:
        """The digest of everything that the result depends on."""
        return digest(
            self.log.fingerprint, self.learner.fingerprint, self.size, self.seed, self.player
        )

    def run(self, sweep: str, timeout: float) -> Record:
        """The cell's result, or what went wrong. Each learner has processes of its own."""
        try:
            with sandbox.borrowed((sweep, self.learner.fingerprint)) as child:
                record: Record = child.call(
                    partial(_attempt, self._load), max(timeout, LOADING_SECONDS)
                )
                if record["status"] == "ok":
                    record = child.call(partial(_attempt, self._score), timeout)
        except TimeoutError as error:
            return {"status": "timeout", "error": str(error), "seconds": timeout}
        except sandbox.CrashError as error:
            return {"status": "crashed", "error": str(error)}
        return record

    def _load(self) -> Record:
        """Imports the learner and builds the dataset, which the cell's own time limit should not cover."""
        _method(self.learner)
        _opened(self.log, self.player)
        return {}

    def _score(self) -> Record:
        method, (data, uniform) = _method(self.learner), _opened(self.log, self.player)
        sample, game = data.sample(self.size, self.seed).anonymous(), data.game()
        _seed_globals(self.seed)
        start = time.process_time()
        seats = [self.player] if game.zero_sum else range(game.players)
        policies = {seat: fit(sample, method, seat, seed=self.seed).policy for seat in seats}
        seconds = time.process_time() - start
        score = _gap(data, self.player, policies)
        span = reward_span(game) or 1.0
        unit = (
            uniform if uniform > 1e-9 * span else span
        )  # as in matching pennies, where uniform play is optimal
        return {"score": score, "normalized": score / unit, "seconds": seconds}


def _attempt(step: Callable[[], Record]) -> Record:
    try:
        return {"status": "ok"} | step()
    except BaseException as error:
        return failure("failed", error)


def failure(status: str, error: BaseException) -> Record:
    texts = (
        " ".join(f"{type(error).__name__}: {error}".split())[:500],
        "".join(traceback.format_exception(error)),
    )
    message, trace = (
        text.encode(errors="replace").decode() for text in texts
    )  # Parquet takes only valid UTF-8
    return {"status": status, "error": message, "traceback": trace}


def _gap(data: Dataset, player: int, policies: dict[int, Any]) -> float:
    """The player's exploitability, or in a general-sum game the NashConv of all the seats' policies."""
    if data.zero_sum:
        return float(evaluate(data.game(), policies.get(player), player).exploitability)
    return nash_conv(data.game(), [policies.get(seat) for seat in range(data.players)])


@cache
def _method(learner: Learner) -> Any:
    return learner.load()


@lru_cache(maxsize=2)
def _opened(log: Log, player: int) -> tuple[Dataset, float]:
    """The dataset, and the score of uniform play in its game."""
    data = log.load()
    data = data.head(len(data)) if len(data) <= HELD_ROWS else data
    return data, _gap(data, player, {})


def _seed_globals(seed: int) -> None:
    """So that a learner that draws from the global generators does not depend on the cells before it."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
