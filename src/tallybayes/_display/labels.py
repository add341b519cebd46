"""A multi-label model's summary, evaluation and explanations, as text and as HTML."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tallybayes._display.formats import counted, number, percent, some, times
from tallybayes._display.notebook import SHOWN_ROWS
from tallybayes._display.odds import Odds
from tallybayes._display.ranked import write_factors
from tallybayes._display.rendering import notebook_cell, render
from tallybayes._display.text import TextWriter, written
from tallybayes._multilabel.evaluation import MultiLabelEvaluation
from tallybayes._multilabel.explanation import MultiLabelExplanation, against_rest
from tallybayes._multilabel.summary import MultiLabelSummary, Telling
from tallybayes._types import Label

_LISTED_WORDS = 8


def summary_html(summary: MultiLabelSummary) -> str | None:
    return notebook_cell("labels.html", **_drawn(summary, None))


def evaluation_html(evaluation: MultiLabelEvaluation) -> str | None:
    return notebook_cell("labels.html", **_drawn(None, evaluation))


def labels_report(
    summary: MultiLabelSummary, evaluation: MultiLabelEvaluation | None, title: str, sources: Sequence[str]
) -> str:
    return render("label_report.html", title=title, sources=sources, **_drawn(summary, evaluation))


def _drawn(summary: MultiLabelSummary | None, evaluation: MultiLabelEvaluation | None) -> dict[str, Any]:
    results = {"summary": summary, "evaluation": evaluation, "named": _named, "strength": _strength}
    return results | {"ranked": _commonest_first(evaluation) if evaluation else []}


def _commonest_first(evaluation: MultiLabelEvaluation) -> list[Label]:
    return sorted(evaluation.labels, key=lambda label: -evaluation.labels[label]["rows"])


def _named(summary: MultiLabelSummary, telling: Telling) -> str:
    """A lone text needs no column name beside each of its words."""
    lone = len(summary.families) == 1 and summary.text_columns
    bare = lone or telling.column not in summary.families
    return telling.value if bare else f"{telling.column}: {telling.value}"


def _strength(telling: Telling) -> str:
    return f"({telling.detail})" if telling.factor is None else times(telling.factor)


def write_summary(summary: MultiLabelSummary, out: TextWriter, top: int = 20) -> None:
    """`top` is the number of labels that are listed."""
    facts = (
        counted(summary.rows, "row"),
        counted(len(summary.labels), "label"),
        counted(len(summary.families), "column"),
    )
    out.line(", ".join(facts) + ("; tuned" if summary.tuned else "; not tuned"), "bold")
    out.line("Columns: " + some([f"{name} ({family})" for name, family in summary.families.items()], top))
    out.line()
    listed = list(summary.labels.items())[:top]
    rows = [
        [label, number(own["rows"]), percent(own["rows"] / summary.rows), number(own["threshold"])]
        for label, own in listed
    ]
    out.table(["label", "rows", "share", "threshold"], rows, total=len(summary.labels))
    out.line("Most telling, against the rows without the label", "bold")
    for label, own in listed:
        words = [f"{_named(summary, each)} {_strength(each)}" for each in own["telling"][:_LISTED_WORDS]]
        out.line(f"{label}: {', '.join(words) or 'nothing yet'}")
    if len(listed) < len(summary.labels):
        out.line(f"These are the {len(listed)} commonest labels; a larger --top shows more.")


def write_evaluation(
    evaluation: MultiLabelEvaluation, out: TextWriter, how: str = "", most: int = 20
) -> None:
    """`how` follows the number of rows, and `most` is the number of labels that are listed."""
    out.line(counted(evaluation.rows, "row") + how, "bold")
    micro = f"(precision {evaluation.micro_precision:.4f}, recall {evaluation.micro_recall:.4f})"
    out.line(f"micro F1     {evaluation.micro_f1:.4f}  {micro}")
    out.line(f"macro F1     {evaluation.macro_f1:.4f}")
    out.line(f"exact match  {evaluation.exact_match:.4f}")
    out.line(f"log-loss     {evaluation.log_loss:.4f}")
    out.line()
    recalls = evaluation.recall_at
    rows = [[k, f"{precision:.4f}", f"{recalls[k]:.4f}"] for k, precision in evaluation.precision_at.items()]
    out.table(["k", "precision at k", "recall at k"], rows)
    write_scores(out, "label", _commonest_first(evaluation)[:most], evaluation.labels)


def write_scores(out: TextWriter, noun: str, labels: list[Label], measures: dict[Label, Any]) -> None:
    """Of some of the labels or classes in `measures`."""
    shares = ("precision", "recall", "f1")
    rows = [
        [k, *(f"{measures[k][name]:.4f}" for name in shares), number(measures[k]["rows"])] for k in labels
    ]
    out.table([noun, "precision", "recall", "F1", "rows"], rows, total=len(measures))


def _verdict(explanation: MultiLabelExplanation, label: Label, odds: Odds) -> str:
    chance, threshold = percent(odds.chance(odds.chosen)), percent(explanation.thresholds[label])
    if label in explanation.prediction:
        return f"given, since {chance} reaches its threshold of {threshold}"
    return f"not given, since {chance} is below its threshold of {threshold}"


def _cases(explanation: MultiLabelExplanation) -> list[tuple[Label, str, Odds]]:
    cases = []
    for label in explanation.probabilities:
        odds = Odds(against_rest(explanation, label))
        odds.chosen, odds.rival = odds.chances  # the label and then its absence, whichever is likelier
        cases.append((label, _verdict(explanation, label, odds), odds))
    return cases


def write_explanation(explanation: MultiLabelExplanation, out: TextWriter, top: int = 10) -> None:
    out.line(f"Labels: {', '.join(map(str, explanation.prediction)) or '(none)'}", "bold")
    out.line()
    for label, verdict, odds in _cases(explanation):
        out.line(f"{label}: {verdict}", "bold")
        write_factors(odds, out, top)


def explanations_html(explanations: Sequence[MultiLabelExplanation]) -> str | None:
    rows = [(each.prediction, _cases(each)) for each in explanations[:SHOWN_ROWS]]
    return notebook_cell("label_explanations.html", rows=rows, total=len(explanations)) if rows else None


summary_text = partial(written, write_summary)
evaluation_text = partial(written, write_evaluation)
explanation_text = partial(written, write_explanation)
