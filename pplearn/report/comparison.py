"""The report of ``pplearn run``: several learners on one log of a known game."""

from collections.abc import Mapping, Sequence
from typing import Any

from ppenvs.core.policy import Policy
from ppenvs.data.dataset import Dataset
from pplearn.offline.fitting import Result
from pplearn.report import figures
from pplearn.report.page import Page
from pplearn.report.summary import describe_dataset


def comparison_page(
    setting: str,
    data: Dataset,
    scores: Sequence[Mapping[str, Any]],
    results: Mapping[str, Result],
    equilibrium: Policy,
) -> Page:
    page = Page(f"Learning {data.game_name} from {len(data):,} logged episodes")
    page.text(setting)
    page.heading("Exact scores")
    page.table(scores)
    page.heading("Learned bids")
    contexts = figures.shown_contexts(data.spec)
    tables = {name: result.policy.at(contexts) for name, result in results.items()}
    tables["equilibrium"] = equilibrium.at(contexts)
    curves = figures.bid_curves(data.spec, 0, contexts, tables, "equilibrium")
    page.figure(curves, "Player 0's mean action for each private type, against an equilibrium of the true game.")
    page.heading("The log")
    page.facts(describe_dataset(data))
    return page
