"""What ``pplearn fit`` and ``pplearn inspect`` print for a field log."""

from ppenvs.data.dataset import Dataset
from pplearn.cli.output import Output, lines_of, listing
from pplearn.guarantees.assumptions import findings, refusal
from pplearn.guarantees.review import Review
from pplearn.offline.fitting import Result
from pplearn.report.field_summary import FieldSummary, describe_field
from pplearn.task import Task


def field_findings(result: Result) -> tuple[dict[str, object], list[str]]:
    """The facts for JSON, and the lines of text, on the bid function of ``result``."""
    summary = FieldSummary.of(result)
    lines = [f"{summary.title}: {result.task.spec.describe()}"]
    for heading, blocks in summary.sections().items():
        lines += ["", heading, "-" * len(heading)]
        lines += lines_of(blocks)
    facts: dict[str, object] = {
        "advice": [block for block in summary.recommendation() if isinstance(block, str)],
        "guide": summary.guide,
        "back_test": summary.back_test,
        "bidders": None if summary.bidders is None else summary.bidders.to_dict("records"),
    }
    return facts, [*lines, ""]


def inspect_field(data: Dataset) -> Output:
    """Describe the field log ``data``, and say which of a bound's assumptions it breaks."""
    assert data.field is not None
    facts = describe_field(data.field)
    review = Review(Task(data, player=0, delta=0.05, seed=0))
    reason = refusal(review)
    if reason:
        text = f"{listing(facts)}\n\nNo policy can be learned: {reason}."
        return Output(facts | {"refusal": reason}, text)
    found = findings(review)
    passed = "The log shows no copies, selection, drift or confounding."
    text = "\n\n".join([listing(facts), *(found or [passed])])
    return Output(facts | {"findings": found}, text)
