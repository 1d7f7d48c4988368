"""The report of ``pplearn run``: several learners on one log of a known game."""

from collections.abc import Mapping, Sequence
from typing import Any

from ppenvs.engine import Game
from pplearn.offline.fitting import Result
from pplearn.report import figures
from pplearn.report.gaps import add_gaps
from pplearn.report.page import Page
from pplearn.report.summary import describe_dataset
from pplearn.report.text import cell
from pplearn.solvers.solving import solve


def comparison_page(
    game: Game,
    setting: str,
    legend: str,
    scores: Sequence[Mapping[str, Any]],
    results: Mapping[str, Result],
) -> Page:
    """``results["auto"]`` gets the most attention."""
    default = results["auto"]
    page = Page(f"Learning {game.name} from {len(default.task.data):,} logged episodes")
    page.text(setting)
    page.heading("Scores")
    page.table(scores)
    page.text(legend)
    page.heading("Learned policies")
    contexts = figures.shown_contexts(game.spec)
    tables = {name: result.policy.at(contexts) for name, result in results.items()}
    tables["equilibrium"] = solve(game.select_contexts(contexts)).policies[0].table
    if figures.is_scale(game.spec.types[0]) and figures.is_scale(game.spec.actions[0]):
        curves = figures.bid_curves(game.spec, 0, contexts, tables, "equilibrium")
        page.figure(
            curves,
            "Player 0's mean action for each private type, against an equilibrium of the true game.",
        )
    else:
        for index, context in enumerate(contexts):
            maps = figures.policy_maps(
                game.spec, 0, {name: table[index] for name, table in tables.items()}
            )
            where = f" in context {cell(game.spec.contexts.take(context))}" * (len(contexts) > 1)
            page.figure(
                maps, f"Player 0's actions for each private type{where}, and an equilibrium's."
            )
    page.heading("What the log alone says about auto's policy")
    page.text(f"{default.certificate} {default.certificate.assumptions}")
    if default.estimate:
        page.text(f"{default.estimate} {default.estimate.label}")
    add_gaps(page, default)
    page.heading("The log")
    page.facts(describe_dataset(default.task.data))
    return page
