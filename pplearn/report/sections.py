"""What every page about a policy has: its headings, its notices, its claims and its receipts."""

from collections.abc import Mapping

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.import_record import ImportRecord
from ppenvs.importing.cleaning.rows import LAYOUT_REASONS
from ppenvs.importing.receipt import REPLAYED_NOTE, dropped_rows
from pplearn.claims import Assumption
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.review import Review
from pplearn.models.trees.visits import TreeLog
from pplearn.offline.fitting import Result
from pplearn.report.names import Names, yours
from pplearn.report.numbers import Format, percent
from pplearn.report.page import Page
from pplearn.report.text import how_many, in_words

RECOMMENDATION = "The recommendation"
BEST = "Which learner did best"
EARNED = "What it would have earned"
TRUST = "How far to trust it"
SOURCE = "Where the figures come from"
TECHNICAL = "For a statistician"

MOST_NAMED = 3  # runners-up that one sentence can hold
ONE_EPISODE = 0.25  # of a gain, from which one episode's part in it is mentioned
CLEAR_LEAD = 2.0  # standard errors, within which a lead may well be luck
# Up to these sizes, a second fit adds about half a second to a page.
SMALL_CELLS = 2**14
SMALL_LEAVES = 2**10
EXPLOITABILITY = (
    "The exploitability is how much more the safest policy would earn, when each meets the rival "
    "that is worst for it."
)


def require_result(result: object) -> None:
    """Raise ``ValueError`` unless ``result`` is what ``fit`` returns."""
    if not isinstance(result, Result):
        raise ValueError(f"give the result of pplearn.fit, and not a {type(result).__name__}")


def is_small(result: Result) -> bool:
    """Whether the game of ``result`` is small enough for a page to fit another policy in it."""
    task = result.task
    if task.spec.stages:
        return TreeLog.of(task).tree.leaves <= SMALL_LEAVES
    return task.spec.cells <= SMALL_CELLS


def truthful_advice(names: Names) -> str:
    """The recommendation, in these ``names``, where bidding one's type is dominant."""
    return f"Bid {yours(names.type)}: under these rules nothing earns more, whatever the rivals do."


def usual_markup(names: Names, markups: Array) -> str:
    """Advise the median of some ``markups``, and give their quartiles, in these ``names``."""
    low, usual, high = np.nanquantile(markups, [0.25, 0.5, 0.75]).round(3)
    own = yours(names.type)
    side = "above" if usual > 0 else "below"
    amount = f"about {percent(abs(usual))} {side} {own}"
    if usual == 0:
        amount = f"about {own}"
    elif usual == -1:
        amount = "nothing"
    advice = f"Bid {amount} in a usual auction."
    if low == high:
        return advice
    if usual in (0, -1) or low < 0 < high:
        return f"{advice} In half of all auctions the markup is {percent(low)} to {percent(high)}."
    least, most = map(percent, sorted([abs(low), abs(high)]))
    return f"{advice} In half of all auctions the advice is {least} to {most} {side} it."


def ranking(measure: str, losses: Mapping[str, float], show: Format) -> str:
    """Say which learners did best.

    Args:
        measure: What the losses are.
        losses: Each learner's, by its name.
        show: Their format. Learners tie if it shows no difference.

    Returns:
        A sentence.
    """
    texts = {name: show(losses[name]) for name in sorted(losses, key=losses.__getitem__)}
    least = next(iter(texts.values()))
    best = in_words(name for name, text in texts.items() if text == least)
    beaten = [f"{text} for {name}" for name, text in texts.items() if text != least]
    if not beaten:
        return f"The {measure} of {best} is {least}."
    return f"{best} did best, with {measure} {least} against {in_words(beaten[:MOST_NAMED])}."


def one_made(which: str, share: float) -> str:
    """A sentence that the episode ``which`` made a large ``share`` of a gain, or else nothing."""
    if not share >= ONE_EPISODE:
        return ""
    part = "all" if share >= 1 else f"{share:.0%}"
    return f" {which} made {part} of that gain."


def money_format(result: Result, *others: float) -> Format:
    """The one format of the mean rewards that are claimed for ``result``, and of ``others``."""
    amounts = list(others)
    if result.estimate:
        amounts += [result.estimate.low, result.estimate.high]
    if not result.certificate.trivial:
        amounts.append(result.certificate.value_at_least)
    return Format.for_amounts(amounts)


def failed_checks(result: Result) -> list[str]:
    """A sentence on each assumption behind ``result`` that its log breaks."""
    review = Review.of(result.task)
    assumed = [each for each in Assumption if each in result.certifier.assumes]
    findings = [violation(review, {assumption}) for assumption in assumed]
    return list(dict.fromkeys(filter(None, findings)))


def _left_out(record: ImportRecord) -> str:
    read = record.receipt["rows_read"]
    dropped = sum(drop.count for drop in record.dropped)
    reasons = "; ".join(f"{drop.reason} ({drop.count:,})" for drop in record.dropped)
    share = percent(dropped / read) if 1000 * dropped >= read else "under 0.1%"
    return f"Left out {dropped:,} of the file's {read:,} rows ({share}): {reasons}."


def add_notices(page: Page, result: Result) -> None:
    """Put at the top of ``page`` the rows that ``result`` lost, and the checks that it failed."""
    imports = result.task.data.provenance.imports
    for record in imports:
        if any(drop.reason not in LAYOUT_REASONS for drop in record.dropped):
            page.notices.append(_left_out(record))
        elif record.dropped:  # which is no cause for alarm
            page.subtitle += f" {_left_out(record)}"
    remedies = set()
    for sentence in failed_checks(result):
        if any(sentence in warning for warning in page.warnings):
            continue
        finding, _, remedy = sentence.rpartition(": ")
        shown = f"{finding}." if remedy in remedies else sentence
        page.notices.append(f"A check failed. {shown}")
        remedies.add(remedy)


def _scoped(claim: str, scope: str) -> str:
    return f"{claim}, {scope}." if scope else f"{claim}."


def add_claims(page: Page, result: Result, money: Format) -> None:
    """Say what the log proves about a policy, and what is only estimated.

    Args:
        page: The page.
        result: The fit.
        money: The page's format for mean rewards.
    """
    certificate, estimate = result.certificate, result.estimate
    unit = Names.of(result).unit
    level = f"{100 * (1 - result.task.delta):.6g}%"
    if not certificate.trivial:
        rival = ", whatever the rival does" if result.certifier.worst_case else ""
        least = money(certificate.value_at_least)
        claim = f"Certified with {level} confidence: the {unit} is at least {least}{rival}"
        page.text(_scoped(claim, certificate.scope))
    elif certificate.reason in failed_checks(result):
        page.text("Nothing is certified, because the log failed a check that is listed at the top.")
    else:
        page.text(f"Nothing is certified. {certificate.reason}")
    if estimate:
        ends = money.span(estimate.low, estimate.high)
        claim = (
            f"Estimated, with no guarantee: {money(estimate.value)} {unit} ({level} range {ends})"
        )
        page.text(_scoped(claim, estimate.scope))
    gaps = []
    if not certificate.trivial and certificate.exploitability_at_most is not None:
        gaps.append(f"certified to be at most {money(certificate.exploitability_at_most)}")
    if estimate and estimate.exploitability:
        gaps.append(f"estimated at {money.span(*estimate.exploitability)}")
    if gaps:
        page.text(f"{EXPLOITABILITY} That is {', and '.join(gaps)}.")


def _plain_terms(result: Result) -> list[str]:
    """What the figures of ``result`` mean and rest on, for a reader who is no statistician."""
    episode, task = Names.of(result).episode, result.task
    rivals = ", and that the rivals carry on as before, without reacting to you"
    if result.certifier.worst_case:
        rivals = ". They allow for a rival who changes its play to beat you"
    elif Review.of(task).alone:
        rivals = ""
    sentences = [
        f"The figures are averages over many {episode}s, and a single one can go far better or "
        f"worse. They assume that future {episode}s are like the logged ones{rivals}."
    ]
    if not result.certificate.trivial:
        sentences.append(
            "The certified figure is a cautious floor. The chance that luck in the log put it too "
            f"high is at most {100 * task.delta:.6g}%."
        )
    if result.estimate:
        sentences.append("The estimate is a best guess, and can be off by more than its range.")
    return sentences


def add_small_print(page: Page, result: Result) -> None:
    """Add to ``page`` what the claims of ``result`` are about, and what they assume."""
    if result.estimate:
        page.note(f"What is estimated: {result.estimate.label}")
    if not result.certificate.trivial:
        page.note(f"What is certified: {result.certificate.assumptions}")


def _setting(result: Result) -> str:
    """What was learned from, as a clause."""
    spec = result.task.spec
    if Review.of(result.task).field:
        return f"from {spec.describe()}"
    game = "a zero-sum game" if spec.zero_sum else "a game"
    choices = how_many(len(spec.actions[result.task.player]), "choice")
    return f"for {game} of {how_many(spec.players, 'player')}, in which you have {choices}"


def add_source(page: Page, result: Result) -> None:
    """End ``page`` with what ``result`` rests on, in plain words and then in exact ones."""
    page.heading(SOURCE)
    page.text(" ".join(_plain_terms(result)))
    for record in result.task.data.provenance.imports:
        receipt = record.receipt
        episodes = how_many(receipt["episodes"], Names.of(result).episode)
        read = f"Read {how_many(receipt['rows_read'], 'row')} and kept {receipt['rows_kept']:,}"
        page.note(f"{read}, which make {episodes}.")
        if Names.of(result).who and not Review.of(result.task).field:
            page.note(f"The players are {in_words(record.seats)}.")
        for drop in receipt["dropped"]:
            rows = how_many(drop["count"], "row")
            page.note(f"Left out {rows}, {drop['reason']}. Row numbers: {dropped_rows(drop)}")
        for name, edges in receipt["bins"].items():
            span = Format.for_prices(edges).span(edges[0], edges[-1])
            page.note(f"Sorted {name} into {how_many(len(edges) - 1, 'range')}, from {span}.")
        for note in receipt["notes"]:
            if not note.startswith(REPLAYED_NOTE):  # the page's own tables give the actions
                page.note(note)
    page.heading(TECHNICAL)
    page.note(f"The advice was learned by pplearn's method {result.method}, {_setting(result)}.")
    add_small_print(page, result)
