"""What to do, in a few sentences and a table, the same in a terminal and on a page."""

from abc import ABC, abstractmethod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.policies.features import FeaturePolicy
from pplearn.models.trees.visits import TreeLog
from pplearn.offline.fitting import Result
from pplearn.offline.trees.planning import frequencies
from pplearn.report.auction import LoggedAuctions, auction_rules
from pplearn.report.histories import START, histories
from pplearn.report.labels import choice, context_label, labels, likely_play, overall_play, prices
from pplearn.report.logged import (
    contexts_seldom_repeat,
    logged_counts,
    sampled_rows,
    shown_observations,
)
from pplearn.report.names import Names, quoted, yours
from pplearn.report.numbers import chance, percent
from pplearn.report.policies import has_table
from pplearn.report.sections import truthful_advice, usual_markup
from pplearn.report.text import Row

MOST_ENTRIES = 2**22  # of the policy, from which a sentence is made: 32 MB
MOST_SITUATIONS = 2**14  # which place a share to under one percent
LEAST_TYPICAL = 0.02  # of the episodes: a rarer situation would make a poor example
MOST_SPELLED = 2  # situations that a reader can follow in sentences
LEAST_REACHED = 1e-6  # of the episodes: a history that is met less often is a solver's rounding
OTHER_CASES = "The table gives other cases."


class Recommendation(ABC):
    """A policy on grids, in the user's own words.

    Args:
        result: The fit.
    """

    def __init__(self, result: Result) -> None:
        self._result = result
        self._spec, self._player = result.task.spec, result.task.player
        self._names = Names.of(result)
        self._types = labels(self._spec.types[self._player])
        self._actions = prices(self._spec.actions[self._player])

    @staticmethod
    def of(result: Result) -> "Recommendation":
        """The recommendation of ``result``, for one move or for several."""
        return _SeveralMoves(result) if result.task.spec.stages else _OneMove(result)

    @property
    def heading(self) -> str:
        """The page's title."""
        who, game = self._names.who, self._result.data.game_name
        played = f"play {game}" if game else "play"
        return f"How {who} should {played}" if who else f"How to {played}"

    @property
    @abstractmethod
    def cases(self) -> int:
        """The number of situations in which the player may have to choose."""

    @abstractmethod
    def lead(self) -> str:
        """The recommendation in a sentence or a few."""

    @abstractmethod
    def rows(self, most: int) -> list[Row]:
        """A table of at ``most`` so many of the cases."""

    def other_cases(self, shown: int, table: str) -> str:
        """Say where the cases are that a table leaves out, if it leaves out any.

        Args:
            shown: How many it has.
            table: A clause on how to get them all in a CSV file.

        Returns:
            A sentence or two, or nothing.
        """
        if shown >= self.cases:
            return ""
        if isinstance(self._result.policy, FeaturePolicy):
            return f"These are {shown} examples. The saved policy also advises in new cases."
        fits = has_table(self._spec, self._player)
        rest = table if fits else "the saved policy has them all"
        return f"These are {shown} of {self.cases:,} cases; {rest}."

    def table_note(self) -> str:
        """How to read the table's columns, if they need it."""
        return ""

    def _type_cells(self, code: int) -> dict[str, object]:
        return {self._names.type: self._types[code]} if len(self._types) > 1 else {}

    def _type_conditions(self, code: int) -> list[str]:
        return [f"{yours(name)} is {label}" for name, label in self._type_cells(code).items()]


class _OneMove(Recommendation):
    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self._rows = sampled_rows(result)
        self._truthful = result.details.get("solution") == "dominant"
        rules = auction_rules(result)
        auctions = LoggedAuctions(result, rules, self._rows) if rules else None
        has_markups = auctions and auctions.has_markups and not self._truthful
        self._marked_up = auctions if has_markups else None
        self._contested = auctions if auctions and auctions.has_chances else None

    @property
    def heading(self) -> str:
        who, action = self._names.who, self._names.action
        provenance = self._result.task.data.provenance
        if not provenance.imports:
            return super().heading
        if provenance.rules:
            return f"What {who} should bid" if who else "What to bid"
        return f"How {who} should choose its {action}" if who else f"Which {action} to choose"

    @property
    def cases(self) -> int:
        return len(self._spec.contexts) * len(self._result.own_types)

    def _auction_cells(self, context: int, code: int, chances: Array) -> dict[str, object]:
        cells: dict[str, object] = {}
        if self._marked_up:
            markup = float(self._marked_up.markups(np.array(code), chances))
            cells["markup"] = None if np.isnan(markup) else percent(markup)
        if self._contested:
            wins = self._contested.chance_of_winning(context, code, chances)
            cells["chance of winning"] = None if np.isnan(wins) else chance(wins)
        return cells

    def rows(self, most: int) -> list[Row]:
        """A row for each of a spread of types, in each of some contexts."""
        result, names = self._result, self._names
        contexts, codes = shown_observations(result, most)
        advised = f"advised {quoted(names.action)}"
        counted = not contexts_seldom_repeat(result)
        rows: list[Row] = []
        for context, table in zip(contexts, result.coded_policy.at(contexts), strict=True):
            logged = logged_counts(result, context) if counted else None
            for code in codes:
                row: dict[str, object] = {}
                if len(self._spec.contexts) > 1:
                    row[names.context] = context_label(self._spec.contexts, context)
                row |= self._type_cells(code)
                play = likely_play(self._actions, table[code])
                row[advised] = yours(names.type) if self._truthful else play
                row |= self._auction_cells(context, code, table[code])
                if logged is not None:
                    row["times logged"] = int(logged[code].sum())
                rows.append(row)
        return rows

    def table_note(self) -> str:
        names, sentences = self._names, []
        if self._marked_up:
            usual = " a usual" if self._spec.types[self._player].edges is not None else ""
            action, own = quoted(names.action), quoted(names.type)
            sentences.append(f"The markup is the mean {action} ÷{usual} {own} − 1.")
        if self._contested:
            sentences.append("The chance of winning is against the rivals' logged bids.")
        return " ".join(sentences)

    @property
    def _most_situations(self) -> int:
        return min(MOST_SITUATIONS, MOST_ENTRIES // len(self._actions))

    def _logged_situations(self) -> tuple[Array, Array, Array]:
        """Logged contexts ``[n]`` and types ``[n]``, and how often each pair was logged.

        Of too many pairs, these are an even sample of the rows.
        """
        contexts = np.asarray(self._rows["context"], np.int64)
        codes = np.asarray(self._rows[f"type_{self._player}"], np.int64)
        known, places = np.unique(contexts, return_inverse=True)
        logged = np.sort(places * len(self._types) + codes)
        pairs, times = np.unique(logged, return_counts=True)
        if len(pairs) > self._most_situations:
            sample = np.random.default_rng(0).choice(logged, self._most_situations, replace=False)
            pairs, times = np.unique(sample, return_counts=True)
        places, codes = np.divmod(pairs, len(self._types))
        return known[places], codes, times

    def _episodes_alike(self, chances: Array) -> str:
        """Which episodes get the same advice, ``chances``, as all those that were looked at."""
        result, episode = self._result, self._names.episode
        if self.cases <= self._most_situations:
            table = result.coded_policy.at(np.arange(len(self._spec.contexts)))
            if np.allclose(table[:, result.own_types], chances):
                return f"every {episode}"
        return f"{episode}s like the logged ones"

    def _situation(self, context: int, code: int) -> str:
        conditions = self._type_conditions(code)
        if len(self._spec.contexts) > 1:
            label = context_label(self._spec.contexts, context)
            conditions.insert(0, f"{self._names.context} is {label}")
        return " and ".join(conditions)

    def lead(self) -> str:
        if self._truthful:
            return truthful_advice(self._names)
        contexts, codes, times = self._logged_situations()
        chances = self._result.coded_policy.rows(contexts, codes)
        if self._marked_up:
            markups = np.repeat(self._marked_up.markups(codes, chances), times)
            if np.isfinite(markups).any():
                return usual_markup(self._names, markups)
        if np.allclose(chances, chances[0]):
            return f"In {self._episodes_alike(chances[0])}, {choice(self._actions, chances[0])}"
        if times.max() < LEAST_TYPICAL * times.sum():
            shares = overall_play(self._actions, times @ chances / times.sum())
            return (
                "The advice differs from case to case, and the table gives examples. "
                f"Over all the logged {self._names.episode}s, the advised "
                f"{quoted(self._names.action)} is {shares}."
            )
        spelled = range(len(times)) if len(times) <= MOST_SPELLED else [times.argmax()]
        sentences = []
        for index in spelled:
            situation = self._situation(contexts[index], codes[index])
            sentences.append(f"When {situation}, {choice(self._actions, chances[index])}")
        if len(times) > MOST_SPELLED:
            sentences.append(OTHER_CASES)
        return " ".join(sentences)


class _SeveralMoves(Recommendation):
    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self._log = TreeLog.of(result.task)
        self._own = self._log.tree.information[self._player]
        self._table = result.policy.table
        self._arrivals = frequencies(self._log, self._player, self._table)[0].sum(axis=1)

    @property
    def cases(self) -> int:
        return len(self._own.legal) - 1

    def _busiest(self, most: int) -> list[tuple[int, str]]:
        """The information states that the policy meets most, each with its history in words."""
        busiest = np.argsort(-self._arrivals, kind="stable")[:most]
        states = np.sort(busiest[self._arrivals[busiest] > LEAST_REACHED])
        texts = histories(self._spec, self._own, states, self._actions)
        return list(zip(states.tolist(), texts, strict=True))

    def rows(self, most: int) -> list[Row]:
        """A row for each of the cases that the policy meets most, among the logged rivals."""
        choices = self._log.choices[self._player][0]
        rows: list[Row] = []
        for state, history in self._busiest(most):
            row = self._type_cells(self._own.types[state])
            row["so far"] = history
            row[f"advised {self._names.action}"] = likely_play(self._actions, self._table[0, state])
            row["times logged"] = int(choices[state].sum())
            rows.append(row)
        return rows

    def lead(self) -> str:
        busiest = self._busiest(1)
        if not busiest:
            return "This player never comes to a choice."
        [(state, history)] = busiest
        so_far = "nothing has happened yet" if history == START else f"play so far is “{history}”"
        situation = " and ".join([*self._type_conditions(self._own.types[state]), so_far])
        return f"When {situation}, {choice(self._actions, self._table[0, state])} {OTHER_CASES}"
