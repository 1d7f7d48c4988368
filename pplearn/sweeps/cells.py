"""One cell of a sweep: a learner fitted to a sample of a dataset, and scored in the true game."""

import os
import random
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import cast

import numpy as np

from ppenvs.data.dataset import Dataset
from ppenvs.engine import Game
from ppenvs.policies import Policy
from ppenvs.policies.files import KINDS
from ppenvs.policies.function import tabulated
from pplearn.evaluation.scoring import evaluate, nash_conv
from pplearn.offline.fitting import Result, fit
from pplearn.solvers.solving import reward_span
from pplearn.sweeps import sandbox, saved
from pplearn.sweeps.capturing.fingerprints import digest
from pplearn.sweeps.capturing.origins import importing_from_source
from pplearn.sweeps.datasets import SweptDataset
from pplearn.sweeps.journal import CellOutcome
from pplearn.sweeps.learners import SweptLearner
from pplearn.sweeps.surroundings import Surroundings
from pplearn.sweeps.tracing import Tracer

LOADING_SECONDS = 3600.0  # enough to build or read any dataset; it only ends a hang
HELD_ROWS = 2**21  # a dataset of up to about 100 MB is read once for all of its cells
ERROR_CHARACTERS = 500  # as much as a table can show; the traceback has the rest
NEGLIGIBLE = 1e-9  # of the reward range: a score below it is rounding error

_FITTED: dict[int, Result] = {}  # in a child process: its latest cell's results, by seat


@dataclass(frozen=True)
class Cell:
    """One fit and its score.

    Attributes:
        dataset: The dataset that the rows are sampled from.
        learner: The learner.
        surroundings: The folder and environment variables that the learner runs with.
        size: The number of episodes in the sample.
        seed: The seed of the sample and of the learner.
        player: The seat that is scored in a zero-sum game.
        scores_only: Whether to leave out the policies and the certificates.
    """

    dataset: SweptDataset
    learner: SweptLearner
    surroundings: Surroundings
    size: int
    seed: int
    player: int
    scores_only: bool = False

    @property
    def key(self) -> str:
        """The digest of all that the result depends on, but for the inputs that are read."""
        fingerprints = (self.dataset.fingerprint, self.learner.fingerprint)
        return digest(*fingerprints, self.size, self.seed, self.player)

    def run(self, sweep: str, timeout: float) -> CellOutcome:
        """Fit and score in a child process. Each learner has processes of its own.

        Args:
            sweep: A label of this run of the sweep, whose processes no other run uses.
            timeout: The seconds allowed, not counting imports and the loading of the dataset.

        Returns:
            The score or what went wrong, with the inputs that the learner has read.
        """
        scored = None
        try:
            with sandbox.borrowed((sweep, self.learner.fingerprint)) as child:
                outcome = child.call(partial(_attempt, self._load), max(timeout, LOADING_SECONDS))
                if outcome["status"] == "ok":
                    outcome = child.call(partial(_attempt, self._score), timeout)
                if outcome["status"] == "ok" and not self.scores_only:
                    scored = outcome
                    self._add_files(scored, child, timeout)
                outcome["inputs"] = child.notes.copy()  # before another cell borrows the child
        except TimeoutError as error:
            outcome = scored or CellOutcome(status="timeout", seconds=timeout)
            outcome.update({"error": str(error), "inputs": child.notes.copy()})
        except sandbox.CrashError as error:
            if scored is None:
                return CellOutcome(status="crashed", error=str(error))
            outcome.update({"error": str(error), "inputs": child.notes.copy()})
        return outcome

    def _add_files(self, scored: CellOutcome, child: sandbox.Child, timeout: float) -> None:
        """Add the policies and then the certificates. The score stands whatever becomes of them."""
        files = scored["files"] = {}
        for step in (self._policies, self._certificates):
            addition = child.call(partial(_attempt, step), timeout)
            files |= addition.pop("files", {})
            addition["status"] = "ok"
            scored.update(addition)

    def _load(self) -> CellOutcome:
        _prepared(self.learner, self.surroundings)
        _opened(self.dataset, self.player)
        return CellOutcome(status="ok")

    def _score(self) -> CellOutcome:
        tracer = _prepared(self.learner, self.surroundings)
        data, unit = _opened(self.dataset, self.player)
        game = data.game()
        sample = data.sample(self.size, self.seed).anonymous()
        seats = [self.player] if game.zero_sum else range(game.players)
        policies: list[Policy | None] = [None] * game.players

        with _watched(tracer):  # the scoring too, as a policy may be a function
            method, options = self.learner.method()
            _seed_globals(self.seed)
            start = time.process_time()
            _FITTED.clear()
            first = fit(sample, method, seats[0], seed=self.seed, **options)
            for seat in seats:
                _FITTED[seat] = first if seat == seats[0] else first.for_player(seat)
                policies[seat] = _FITTED[seat].policy
            seconds = time.process_time() - start
            score, exact = _gap(game, self.player, policies)
        return CellOutcome(
            status="ok", score=score, normalized=score / unit, exact=exact, seconds=seconds
        )

    def _policies(self) -> CellOutcome:
        """The files of the policies that were just scored. A function is saved as its table."""
        data, _ = _opened(self.dataset, self.player)
        fingerprint = (data.header.game or {}).get("fingerprint")
        policies = {}
        with _watched(_prepared(self.learner, self.surroundings)):
            for seat, result in _FITTED.items():
                policy = tabulated(result.policy)
                if policy.kind in KINDS:
                    policies[seat] = policy.made_for(data.game_name, fingerprint)
        return CellOutcome(status="ok", files=saved.policy_files(policies))

    def _certificates(self) -> CellOutcome:
        with _watched(_prepared(self.learner, self.surroundings)):
            certificates = {seat: result.certificate for seat, result in _FITTED.items()}
        own = certificates[self.player]
        gap = own.exploitability_at_most
        return CellOutcome(
            status="ok",
            value_at_least=float(own.value_at_least),
            exploitability_at_most=None if gap is None else float(gap),
            certified=not own.trivial,
            files=saved.certificate_files(certificates),
        )


def _attempt(step: Callable[[], CellOutcome]) -> CellOutcome:
    try:
        return step()
    except BaseException as error:
        return failure("failed", error)


def failure(status: str, error: BaseException) -> CellOutcome:
    """The outcome of a cell that an exception ended.

    Args:
        status: ``failed`` or ``crashed``.
        error: The exception.

    Returns:
        Its message on one line and its traceback, as the valid UTF-8 that Parquet needs.
    """
    one_line = " ".join(f"{type(error).__name__}: {error}".split())
    trace = "".join(traceback.format_exception(error))
    message = _valid(one_line[:ERROR_CHARACTERS])
    return CellOutcome(status=status, error=message, traceback=_valid(trace))


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()


def _gap(game: Game, player: int, policies: Sequence[Policy | None]) -> tuple[float, bool]:
    """The player's exploitability or, if general-sum, the NashConv; and whether it is exact."""
    if game.zero_sum:
        scores = evaluate(game, policies[player], player)
        return cast(float, scores.exploitability), scores.exact
    gap = nash_conv(game, policies)
    return gap, evaluate(game, policies[0], 0, opponents=list(policies[1:])).exact


@contextmanager
def _watched(tracer: Tracer | None) -> Iterator[None]:
    """The block in which a learner's own code may run."""
    watching = nullcontext() if tracer is None else tracer.watching()
    with watching, importing_from_source():
        yield


@cache
def _tracer(learner: SweptLearner, surroundings: Surroundings) -> Tracer | None:
    """One for each process. The built-in methods read nothing but their rows, and need none."""
    surroundings.enter()
    return Tracer(sandbox.note, learner.packages) if learner.packages else None


@cache
def _prepared(learner: SweptLearner, surroundings: Surroundings) -> Tracer | None:
    """Load the learner in this process, once."""
    tracer = _tracer(learner, surroundings)
    with _watched(tracer):
        learner.load()
        if tracer is not None:
            folders = {"", *(module.root for module in learner.capture.modules)}
            for folder in folders:
                for text in learner.capture.texts:
                    tracer.mention(os.path.join(folder, text))
    return tracer


@lru_cache(maxsize=2)  # cells come dataset by dataset, and overlap only at the change
def _opened(dataset: SweptDataset, player: int) -> tuple[Dataset, float]:
    """The dataset, and the unit of its normalised scores."""
    data = dataset.load()
    if len(data) <= HELD_ROWS:
        data = data.head(len(data))
    game = data.game()
    uniform, _ = _gap(game, player, [None] * game.players)
    span = reward_span(game) or 1.0
    uniform_is_optimal = uniform <= NEGLIGIBLE * span  # as in matching pennies
    return data, span if uniform_is_optimal else uniform


def _seed_globals(seed: int) -> None:
    """So that a learner that uses the global generators does not depend on earlier cells."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
