"""The report of ``pplearn run``: several learners on one log of a known game."""

from collections.abc import Mapping

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import spaced_codes
from ppenvs.core.progress import working
from ppenvs.core.spec import Spec
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.games.continuous import ContinuousGame
from ppenvs.policies import Policy
from pplearn.evaluation.scoring import evaluate
from pplearn.offline.fitting import Result
from pplearn.report import figures, parts, sections
from pplearn.report.continuous import add_bid_functions
from pplearn.report.field_summary import describe_field
from pplearn.report.figures import HeatMap, Picture
from pplearn.report.labels import context_label, labels
from pplearn.report.matrix import add_matrix
from pplearn.report.names import Names
from pplearn.report.next_behavior import add_next_steps
from pplearn.report.page import Page
from pplearn.report.summary import describe_dataset, logged_reward
from pplearn.report.text import how_many, titled
from pplearn.report.tree_play import Play, SeatPlay, add_play
from pplearn.report.trials import DEFAULT, LOSSES, Comparison
from pplearn.solvers.solving import solve

EQUILIBRIUM = "equilibrium"
LEARNERS = {
    DEFAULT: "is pplearn's default",
    "best_response": "answers the rivals as they were logged",
    "ppa_exact": "is the paper's pessimistic learner",
    "count_pessimism": "distrusts whatever was seldom logged",
    "plug_in": "takes the log's averages for the truth",
    "cloning": "copies the logged play",
}
"""What each learner does, for a reader who has met none."""


def _add_ranking(page: Page, comparison: Comparison, legend: str) -> None:
    name, _ = LOSSES[comparison.loss]
    learners = list(comparison.trials[0].profiles)
    page.heading(sections.BEST if len(learners) > 1 else "How well it was learned")
    main, *others = comparison.lesson()
    page.lead(main)
    if others:
        page.text(" ".join(others))
    page.text(comparison.meaning())
    if len(learners) > 1:
        losses = {}
        for trial in comparison.trials:
            losses[how_many(trial.episodes, "episode")] = [*trial.column(comparison.loss).values()]
        picture = Picture()
        picture.bars(name, learners, losses, show=comparison.show)
        page.figure(picture, "; ".join(f"{each} {LEARNERS[each]}" for each in learners) + ".")
    page.table(titled(comparison.rows()), show=comparison.show)
    page.note(legend)


def _add_earnings(page: Page, game: Game, comparison: Comparison) -> None:
    money, result = comparison.show, comparison.default
    earned = evaluate(game, result.policy, opponents=[None] * (game.players - 1)).value
    tiles = {
        f"reward per episode with {DEFAULT}'s policy, against the logged rivals": money(earned),
        "reward per episode, as really earned in the log": money(_logged_reward(result)),
    }
    if game.zero_sum:
        worst = comparison.trials[-1].column("worst_case_value")[DEFAULT]
        tiles[f"with {DEFAULT}'s policy, against a rival who knows it"] = money(worst)
    page.heading(sections.EARNED)
    page.tiles(tiles)


def _logged_reward(result: Result) -> float:
    """Player 0's, also where the learner saw a continuous game's log as a field log."""
    if result.task.data.field is None:
        return logged_reward(result)
    return float(np.mean(result.data.to_arrow(["reward_0"])["reward_0"]))


@working("drawing the report")
def comparison_page(game: Game, setting: str, legend: str, comparison: Comparison) -> Page:
    """The learners' scores and policies, and what the log says about the default learner's.

    Args:
        game: The game that generated the log.
        setting: A sentence that describes the game.
        legend: A paragraph that explains the scores.
        comparison: What the learners found.

    Returns:
        The page.
    """
    default, profiles = comparison.default, comparison.trials[-1].profiles
    data, field = default.data, default.task.data.field
    page = Page(f"Learning {game.name} from {how_many(len(data), 'logged episode')}", setting)
    sections.add_notices(page, default)

    _add_ranking(page, comparison, legend)
    _add_earnings(page, game, comparison)
    page.heading(sections.TRUST)
    page.text(f"This is what the log alone says about {DEFAULT}'s policy, without the true game.")
    sections.add_claims(page, default, comparison.show)

    policies = {name: profile[0].policy for name, profile in profiles.items()}
    if isinstance(game, StagedGame):
        tables = [result.policy.table for result in profiles[DEFAULT]]
        seats = [SeatPlay.learned(game.tree, game.reach, tables, s) for s in range(game.players)]
        add_play(page, Play(game.spec, game.protocol, seats))
    elif isinstance(game, ContinuousGame):
        page.heading("Learned policies")
        add_bid_functions(page, game, policies)
    else:
        page.heading("Learned policies")
        _add_policies(page, game, Names.of(default), policies)
        add_matrix(page, default)
    add_next_steps(page, default)

    page.heading(sections.SOURCE)
    page.facts(describe_dataset(data) if field is None else describe_field(field))
    sections.add_small_print(page, default)
    return page


def _draw_policies(
    picture: Picture, spec: Spec, names: Names, tables: Mapping[str, Array], title: str
) -> None:
    """Draw player 0's policies ``[X, A]`` in one context, as suits its grids."""
    types, actions = spec.types[0], spec.actions[0]
    if parts.has_parts(spec, 0):
        parts.add_part_curves(picture, spec, tables, EQUILIBRIUM, title)
    elif figures.is_scale(types) and figures.is_scale(actions):
        means = {name: table @ actions.values for name, table in tables.items()}
        panel = picture.panel(names.type, f"mean {names.action}", title)
        picture.curves(panel, types.values, means, EQUILIBRIUM)
    elif len(types) == 1:
        shares = np.concatenate(list(tables.values()))
        picture.heat_map(HeatMap(title, "", list(tables), labels(actions), shares, names.action))
    else:
        for name, table in tables.items():
            whose = f"{name}, {title}" if title else name
            chart = HeatMap(whose, names.type, labels(types), labels(actions), table, names.action)
            picture.heat_map(chart)


def _add_policies(page: Page, game: Game, names: Names, policies: Mapping[str, Policy]) -> None:
    """Draw the learned policies beside an equilibrium, in a few contexts."""
    spec = game.spec
    contexts = spaced_codes(len(spec.contexts), figures.MOST_PANELS)
    tables = {name: policy.at(contexts) for name, policy in policies.items()}
    tables[EQUILIBRIUM] = solve(game.select_contexts(contexts)).policies[0].table
    picture = Picture()
    for index, context in enumerate(contexts):
        title = f"context {context_label(spec.contexts, context)}" if len(contexts) > 1 else ""
        here = {name: table[index] for name, table in tables.items()}
        _draw_policies(picture, spec, names, here, title)
    page.figure(picture, "The first player's policies, beside an equilibrium of the true game.")
