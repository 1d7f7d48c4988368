"""The scores of several learners on a log, and what they show, for a terminal or a page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

from pplearn.offline.fitting import Result
from pplearn.report import sections
from pplearn.report.numbers import Format
from pplearn.report.text import Row

DEFAULT = "auto"
LOSSES = {
    "nash_conv": ("NashConv", "what the players together could gain by each changing its policy"),
    "exploitability": ("exploitability", "what a policy loses, at worst, beside the safest one"),
    "regret_at_equilibrium": (
        "regret at equilibrium",
        "what the best answer to rivals in equilibrium would add",
    ),
    "regret_against_logged": (
        "regret against the logged rivals",
        "what the best answer to them would add",
    ),
}
"""The scores that can rank learners, with their names and meanings. The first that exists does."""
NOT_BASELINES = (DEFAULT, "best_response")
CLEAR_RATIO = 2  # of two losses, below which one seed's difference may be luck


class Trial(NamedTuple):
    """The learners on one log.

    Attributes:
        episodes: The length of the log.
        profiles: By each learner's name, its result for player 0, and with several moves for every
            other seat.
        scores: A row for each learner.
    """

    episodes: int
    profiles: Mapping[str, Sequence[Result]]
    scores: Sequence[Row]

    def column(self, key: str) -> dict[str, float]:
        """One of the scores, by learner."""
        return {str(row["learner"]): cast(float, row[key]) for row in self.scores}


class Comparison:
    """The same learners on longer and longer parts of a log.

    Args:
        trials: The last is on the whole log. Each has the default learner.

    Attributes:
        trials: The trials.
        default: The default learner's result for player 0, from the whole log.
        loss: The key of the score that ranks the learners.
        show: The one format of the scores.
    """

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        whole = trials[-1]
        self.default = whole.profiles[DEFAULT][0]
        self.loss = next(key for key in LOSSES if whole.scores[0].get(key) is not None)
        scores = [score for row in self.rows() for score in row.values()]
        self.show = Format.for_column([score for score in scores if isinstance(score, float)])

    def rows(self) -> list[Row]:
        """A row for each length of log and learner."""
        return [{"episodes": each.episodes, **row} for each in self.trials for row in each.scores]

    def meaning(self) -> str:
        """A sentence on what the ranking score is."""
        name, meaning = LOSSES[self.loss]
        return f"Lower is better, and 0 is perfect: {name} is {meaning}."

    def _against_baselines(self, trial: Trial) -> tuple[str, bool]:
        """The default's loss beside the best baseline's, and whether it is clearly lower."""
        losses = trial.column(self.loss)
        baselines = [name for name in losses if name not in NOT_BASELINES]
        best = min(baselines, key=losses.__getitem__)
        own, other = self.show(losses[DEFAULT]), self.show(losses[best])
        leads = own != other and CLEAR_RATIO * losses[DEFAULT] <= losses[best]
        return f"{own}, against {other} for the best baseline, {best}", leads

    def lesson(self) -> list[str]:
        """What the scores show, in a few sentences, of which the first is the main one."""
        name, _ = LOSSES[self.loss]
        if len(self.trials) == 1:
            return [sections.ranking(name, self.trials[0].column(self.loss), self.show)]
        small, whole = self.trials[0], self.trials[-1]
        on_small, leads = self._against_baselines(small)
        on_whole, _ = self._against_baselines(whole)
        verdict = "gets more out of a small log than any baseline"
        if not leads:
            verdict = "has no clear lead over the baselines on this small log"
        sentences = [
            f"The default learner, {DEFAULT}, {verdict}.",
            f"From {small.episodes:,} episodes its {name} is {on_small}.",
            f"From {whole.episodes:,} it is {on_whole}.",
        ]
        certificate = self.default.certificate
        if certificate.trivial:
            return sentences
        if certificate.exploitability_at_most is None:
            bound = f"a mean reward of at least {self.show(certificate.value_at_least)}"
        else:
            bound = f"an exploitability of at most {self.show(certificate.exploitability_at_most)}"
        return [*sentences, f"That larger log also certifies {bound}, without the true game."]
