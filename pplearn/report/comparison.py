"""The report of ``pplearn run``: several learners on one log of a known game."""

from collections.abc import Mapping, Sequence

from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.games.continuous import ContinuousGame
from pplearn.offline.fitting import Result
from pplearn.report import figures, parts
from pplearn.report.continuous import add_bid_functions
from pplearn.report.field_summary import describe_field
from pplearn.report.gaps import add_gaps
from pplearn.report.histories import learned_table
from pplearn.report.page import Page
from pplearn.report.summary import describe_dataset
from pplearn.report.text import Row, cell
from pplearn.report.tree_play import Play, SeatPlay, add_play
from pplearn.solvers.solving import solve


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
    default = results["auto"]
    data = default.data
    page = Page(f"Learning {game.name} from {len(data):,} logged episodes")
    page.text(setting)

    page.heading("Scores")
    page.table(scores)
    page.text(legend)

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

    page.heading("What the log alone says about auto's policy")
    certificate = default.certificate
    if certificate.trivial:
        page.text(str(certificate))
    else:
        page.text(f"{certificate} {certificate.assumptions}")
    if default.estimate:
        page.text(f"{default.estimate} {default.estimate.label}")
    field = default.task.data.field
    if field is None:
        add_gaps(page, default)

    page.heading("The log")
    page.facts(describe_dataset(data) if field is None else describe_field(field))
    return page


def _add_policies(page: Page, game: Game, results: Mapping[str, Result]) -> None:
    """Draw the learned policies beside an equilibrium, in a few contexts."""
    spec = game.spec
    contexts = figures.shown_contexts(spec)
    tables = {name: result.policy.at(contexts) for name, result in results.items()}
    equilibrium = solve(game.select_contexts(contexts))
    tables["equilibrium"] = equilibrium.policies[0].table

    if figures.is_scale(spec.types[0]) and figures.is_scale(spec.actions[0]):
        curves = figures.bid_curves(spec, 0, contexts, tables, "equilibrium")
        caption = (
            "Player 0's mean action for each private type, against an equilibrium of the true game."
        )
        page.figure(curves, caption)
        return

    for index, context in enumerate(contexts):
        in_context = {name: table[index] for name, table in tables.items()}
        where = f" in context {cell(spec.contexts.take(context))}" if len(contexts) > 1 else ""
        caption = f"Player 0's actions for each private type{where}, and an equilibrium's."
        if parts.has_parts(spec, 0):
            page.figure(parts.part_curves(spec, 0, in_context, "equilibrium"), caption)
        else:
            page.figure(figures.policy_maps(spec, 0, in_context), caption)
