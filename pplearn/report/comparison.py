"""The report of ``pplearn run``: several learners on one log of a known game."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import spaced_codes
from ppenvs.core.spec import Spec
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.games.continuous import ContinuousGame
from pplearn.offline.fitting import Result
from pplearn.report import figures, parts, sections
from pplearn.report.continuous import add_bid_functions
from pplearn.report.field_summary import describe_field
from pplearn.report.figures import HeatMap, Picture
from pplearn.report.gaps import add_gaps
from pplearn.report.histories import learned_table
from pplearn.report.matrix import add_matrix
from pplearn.report.names import context_label, labels
from pplearn.report.numbers import Format
from pplearn.report.page import Page
from pplearn.report.summary import describe_dataset, logged_reward
from pplearn.report.text import Row, counted, titled
from pplearn.report.tree_play import Play, SeatPlay, add_play
from pplearn.solvers.solving import solve

DEFAULT = "auto"
EQUILIBRIUM = "equilibrium"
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


def _add_ranking(page: Page, scores: Sequence[Row], legend: str, show: Format) -> None:
    key = next(key for key in LOSSES if scores[0].get(key) is not None)
    name, meaning = LOSSES[key]
    losses = {str(row["learner"]): cast(float, row[key]) for row in scores}
    page.heading(sections.BEST if len(losses) > 1 else "How well it was learned")
    page.lead(sections.ranking(name, losses, show))
    page.text(f"Lower is better, and 0 is perfect: {name} is {meaning}.")
    page.table(titled(scores), show=show)
    page.note(legend)


def _add_earnings(page: Page, scores: Row, logged: float, money: Format) -> None:
    page.heading(sections.EARNED)
    if "worst_case_value" in scores:
        value, rivals = scores["worst_case_value"], "the worst rival"
    else:
        value, rivals = scores["value_against_logged"], "the logged rivals"
    learned = f"reward per episode with {DEFAULT}'s policy, in the true game against {rivals}"
    earned = "reward per episode, as really earned in the log"
    page.tiles({learned: money(cast(float, value)), earned: money(logged)})
    if "worst_case_value" in scores:
        page.text(sections.WORST_RIVAL)


def _logged_reward(result: Result) -> float:
    """Player 0's, also where the learner saw a continuous game's log as a field log."""
    if result.task.data.field is None:
        return logged_reward(result)
    return float(np.mean(result.data.to_arrow(["reward_0"])["reward_0"]))


def comparison_page(
    game: Game,
    setting: str,
    legend: str,
    scores: Sequence[Row],
    results: Mapping[str, Result],
    other_seats: Sequence[Result] = (),
) -> Page:
    """The learners' scores and policies, and what the log says about the default learner's.

    Args:
        game: The game that generated the log.
        setting: A sentence that describes the game.
        legend: A paragraph that explains the scores.
        scores: A row for each learner.
        results: What each learner found for player 0, by its name. One must be ``auto``.
        other_seats: In a game of several moves, what ``auto`` found for each other seat.

    Returns:
        The page.
    """
    default = results[DEFAULT]
    data, field = default.data, default.task.data.field
    page = Page(f"Learning {game.name} from {counted(len(data), 'logged episode')}", setting)
    sections.add_notices(page, default)
    logged = _logged_reward(default)
    fractions = [each for row in scores for each in row.values() if isinstance(each, float)]
    money = Format.for_column([*fractions, logged])

    _add_ranking(page, scores, legend, money)
    _add_earnings(page, next(row for row in scores if row["learner"] == DEFAULT), logged, money)
    page.heading(sections.TRUST)
    page.text(f"This is what the log alone says about {DEFAULT}'s policy, without the true game.")
    sections.add_claims(page, default, money)
    sections.add_small_print(page, default)

    if isinstance(game, StagedGame):
        tables = list(map(learned_table, [default, *other_seats]))
        seats = [SeatPlay.learned(game.tree, game.reach, tables, s) for s in range(game.players)]
        add_play(page, Play(game.spec, game.protocol, seats))
    elif isinstance(game, ContinuousGame):
        page.heading("Learned policies")
        add_bid_functions(page, game, {name: each.policy for name, each in results.items()})
    else:
        page.heading("Learned policies")
        _add_policies(page, game, results)
        add_matrix(page, default, money)
    if field is None:
        add_gaps(page, default)

    page.heading(sections.SOURCE)
    page.facts(describe_dataset(data) if field is None else describe_field(field))
    return page


def _draw_policies(picture: Picture, spec: Spec, tables: Mapping[str, Array], title: str) -> None:
    """Draw player 0's policies ``[X, A]`` in one context, in the way that suits its grids."""
    types, actions = spec.types[0], spec.actions[0]
    if parts.has_parts(spec, 0):
        parts.add_part_curves(picture, spec, tables, EQUILIBRIUM, title)
    elif figures.is_scale(types) and figures.is_scale(actions):
        means = {name: table @ actions.values for name, table in tables.items()}
        panel = picture.panel("private type", "mean action", title)
        picture.curves(panel, types.values, means, EQUILIBRIUM)
    elif len(types) == 1:
        shares = np.concatenate(list(tables.values()))
        picture.heat_map(HeatMap(title, "", list(tables), labels(actions), shares, "action"))
    else:
        for name, table in tables.items():
            whose = f"{name}, {title}" if title else name
            chart = HeatMap(whose, "private type", labels(types), labels(actions), table, "action")
            picture.heat_map(chart)


def _add_policies(page: Page, game: Game, results: Mapping[str, Result]) -> None:
    """Draw the learned policies beside an equilibrium, in a few contexts."""
    spec = game.spec
    contexts = spaced_codes(len(spec.contexts), figures.MOST_PANELS)
    tables = {name: result.policy.at(contexts) for name, result in results.items()}
    tables[EQUILIBRIUM] = solve(game.select_contexts(contexts)).policies[0].table
    picture = Picture()
    for index, context in enumerate(contexts):
        title = f"context {context_label(spec.contexts, context)}" if len(contexts) > 1 else ""
        _draw_policies(picture, spec, {name: table[index] for name, table in tables.items()}, title)
    each = " for each private type" if len(spec.types[0]) > 1 else ""
    page.figure(picture, f"Player 0's actions{each}, beside an equilibrium of the true game.")
