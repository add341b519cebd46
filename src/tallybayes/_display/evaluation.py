"""Write an evaluation as text: the verdict and the worst classes on one screen, or every table."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from rich.cells import cell_len

from tallybayes._display.terminal import TextWriter
from tallybayes._errors import quoted
from tallybayes._formats import counted, distinctive, inert, narrowed, number, percent, rate, some
from tallybayes._tasks.evaluation.classes import Evaluation, advice_on, tradeoff_of
from tallybayes._tasks.evaluation.labels import MultiLabelEvaluation
from tallybayes._tasks.evaluation.verdict import Verdict
from tallybayes._tasks.report import kinds_of_mistake
from tallybayes._types import Label

_SCREEN_LINES, _SCREEN_WIDTH = 24, 80
_TABLE_FRAME = 3  # A table has a header, a rule and a blank line, besides its rows.
_WORST = 5  # One screen lists up to this many classes or labels.
_NAME_WIDTH = 30  # A name in a sentence is cut to this many columns.
_MATRIX_CLASSES = 10  # A confusion matrix of more classes is too wide to print.
_CONFUSIONS = 20
_SHARES = ("precision", "recall", "f1")

AnyEvaluation = Evaluation | MultiLabelEvaluation


def write_evaluation(
    evaluation: AnyEvaluation,
    out: TextWriter,
    full: bool = False,
    how: str = "",
    remark: str = "",
    spelt: Callable[[str], str] = str,
) -> None:
    """Write the verdict and the measures, and then the worst classes or labels or, if `full`, all the tables.

    `how` follows the number of rows, and `remark` is the next line. `spelt` rewrites the names of options.
    """
    if not full:
        out.narrow_to(_SCREEN_WIDTH)
    lead, *others = _verdict(evaluation)
    out.paragraph(lead, "bold")
    for sentence in others:
        out.paragraph(sentence)
    out.line()
    out.paragraph(counted(evaluation.rows, "row") + how, "bold")
    if remark:
        out.paragraph(spelt(remark))
    if isinstance(evaluation, MultiLabelEvaluation):
        (_all_labels if full else _worst_labels)(evaluation, out, spelt)
    else:
        _measures(evaluation, out, full)
        (_all_classes if full else _worst_classes)(evaluation, out, spelt)


def _name(label: Label) -> str:
    return narrowed(repr(label), _NAME_WIDTH)


def _names(labels: Sequence[Label]) -> str:
    """Name as many labels as take no more room than one long name, and count the others."""
    names = [*map(_name, labels)]
    most = next((n for n in (3, 2) if cell_len(", ".join(names[:n])) <= _NAME_WIDTH), 1)
    return some(names, most)


def _headline(verdict: Verdict) -> str:
    if verdict.outcome != "unclear":
        return f"{verdict.outcome.capitalize()} than guessing"
    ahead = (verdict.score > verdict.baseline) != (verdict.measure == "mean_cost")
    ahead &= not math.isclose(verdict.score, verdict.baseline)
    return "Not clearly better than guessing" if ahead else "No better than guessing"


def _verdict(evaluation: AnyEvaluation) -> list[str]:
    """Say how the model compares with guessing, in paragraphs of which the first says most."""
    verdict = evaluation.verdict
    if not evaluation.rows:
        return ["No verdict against guessing: there are no rows."]
    if isinstance(evaluation, MultiLabelEvaluation):
        if verdict.outcome == "untested":
            return ["No verdict against guessing: every row has the same labels."]
        guess = f"the {len(verdict.guess):,} commonest labels"
        if len(verdict.guess) == 1:
            guess = f"{_names(verdict.guess)}, the commonest label,"
        first = f"{_headline(verdict)}: its micro F1 is {verdict.score:.3f}."
        return [first, f"Always giving {guess} gets {verdict.baseline:.3f}.", *_caveats(verdict)]
    if verdict.outcome == "unanswered":
        return ["It answers no row, so it is no better than guessing."]
    right, lead = f"right on {percent(evaluation.answered_accuracy)} of", []
    if evaluation.abstains:
        lead = [f"It answers {percent(evaluation.answered)} of the rows, and is {right} those."]
    if verdict.outcome == "untested":
        (only,) = (label for label, scores in evaluation.classes.items() if scores["rows"])
        reason = f"No verdict against guessing: every row is labelled {_name(only)}."
        return [*lead, reason] if lead else [reason, f"It is {right} them."]
    guess = f"Always answering {_names(verdict.guess)}, the "
    if verdict.measure == "mean_cost":
        own = f": its answers cost {number(verdict.score)} a row."
        guess += f"cheapest fixed answer, costs {number(verdict.baseline)}."
    else:
        own = ", on the rows that it answers." if lead else f": it is {right} the rows."
        guess += f"commonest class, is right on {percent(verdict.baseline)}{' of those' * bool(lead)}."
    return [*lead, _headline(verdict) + own, guess, *_caveats(verdict, bool(evaluation.settings.thresholds))]


def _caveats(verdict: Verdict, thresholds: bool = False) -> list[str]:
    """Return a paragraph on why the comparison may mean less than it seems to, or none."""
    sentences = []
    if verdict.outcome == "unclear" and not math.isclose(verdict.score, verdict.baseline):
        sentences.append("The gap is within chance.")
    if thresholds and verdict.measure == "accuracy" and verdict.outcome != "better":
        sentences.append("Its thresholds may give up accuracy on purpose.")
    return [" ".join(sentences)] if sentences else []


def _measures(evaluation: Evaluation, out: TextWriter, full: bool) -> None:
    out.line(f"accuracy   {evaluation.accuracy:.4f}  (majority baseline {evaluation.baseline:.4f})")
    if evaluation.abstains:
        among = f"  (accuracy among those {evaluation.answered_accuracy:.4f})" if evaluation.answered else ""
        out.line(f"answered   {evaluation.answered:.4f}{among}")
    out.line(f"log-loss   {evaluation.log_loss:.4f}")
    if evaluation.settings.costs:
        out.paragraph(f"mean cost  {evaluation.mean_cost:.4f}")
    if (area := evaluation.roc_auc) is not None:
        positive = evaluation.positive
        aside = "mean of the classes" if positive is None else f"of {(quoted if full else _name)(positive)}"
        if full:
            aside += f"; average precision {evaluation.average_precision:.4f}"
            aside += f", lift in the top tenth {evaluation.lift:.2f}"
        out.line(f"ROC AUC    {area:.4f}  ({aside})")
    out.line()


def _worst_classes(evaluation: Evaluation, out: TextWriter, spelt: Callable[[str], str]) -> None:
    """Fill the screen. The closing lines have first claim, then the classes, and then their mistakes."""
    closing = ["For every class, the confusions and the thresholds, use `to_text(full=True)`."]
    if evaluation.unpredicted:
        closing.insert(0, advice_on(_names(evaluation.unpredicted), evaluation.settings, brief=True))
    closing = [line for text in closing for line in out.wrapped(spelt(text))]
    end = _SCREEN_LINES - len(closing)
    _worst(out, "class", "classes", evaluation.classes, end)
    header, rows = _matrix(evaluation) if 1 < len(evaluation.labels) <= _WORST else ([], [])
    width = sum(
        2 + max(cell_len(inert(cell)) for cell in column) for column in zip(header, *rows, strict=True)
    )
    if rows and out.lines + len(rows) + _TABLE_FRAME <= end and width - 2 <= out.width:
        out.table(header, rows)
    elif mistakes := kinds_of_mistake(evaluation):
        pair, count = next(iter(mistakes.items()))
        true, chosen = map(_name, distinctive(pair, _NAME_WIDTH - 2) if isinstance(pair[0], str) else pair)
        mistake = out.wrapped(f"Commonest mistake: {true} taken for {chosen} ({counted(count, 'row')}).")
        closing = mistake * (out.lines + len(mistake) <= end) + closing
    for line in closing:
        out.line(line)


def _worst(out: TextWriter, one: str, many: str, measures: dict[Label, Any], end: int) -> None:
    """Write a table that ends by line `end`: of all the classes or labels, or else of those of least F1."""
    most = min(_WORST, max(end - out.lines - _TABLE_FRAME, 1))
    title, labels = one, list(measures)
    if len(labels) > most:
        tested = [label for label in labels if measures[label]["rows"]] or labels
        labels = sorted(tested, key=lambda label: (measures[label]["f1"], -measures[label]["rows"]))[:most]
        title = f"worst {len(labels)} of {counted(len(measures), one, many)}"
    rows = [_scores(measures[label]) for label in labels]
    room = out.width - 29 - max([4, *(len(row[-1]) for row in rows)])  # The shares and the gaps take 29.
    names = distinctive([*map(inert, labels)], max(room, 12))
    _score_table(out, title, names, rows)


def _scores(own: dict[str, float]) -> list[str]:
    return [*(f"{own[name]:.4f}" for name in _SHARES), number(own["rows"])]


def _score_table(out: TextWriter, title: str, names: Sequence[Label], rows: list[list[str]]) -> None:
    named = [[name, *row] for name, row in zip(names, rows, strict=True)]
    out.table([title, "precision", "recall", "F1", "rows"], named)


def _matrix(evaluation: Evaluation) -> tuple[list[Label], list[list[Label]]]:
    """Return the header and the rows of the confusion matrix."""
    answers, matrix = evaluation.labels, evaluation.confusion().tolist()
    if any(unsure := evaluation.unsure()):
        answers = [*answers, evaluation.settings.unsure]
        matrix = [[*row, count] for row, count in zip(matrix, unsure, strict=True)]
    rows = [[label, *map(number, row)] for label, row in zip(evaluation.labels, matrix, strict=True)]
    return ["true \\ predicted", *answers], rows


def _all_classes(evaluation: Evaluation, out: TextWriter, spelt: Callable[[str], str]) -> None:
    _score_table(out, "class", evaluation.labels, [*map(_scores, evaluation.classes.values())])
    if len(evaluation.labels) <= _MATRIX_CLASSES:
        out.line("Confusion matrix", "bold")
        out.table(*_matrix(evaluation))
    elif mistakes := [*kinds_of_mistake(evaluation).items()]:
        out.line("Commonest confusions", "bold")
        rows = [[*pair, number(count)] for pair, count in mistakes[:_CONFUSIONS]]
        out.table(["true", "predicted", "rows"], rows, left=(0, 1))
    title = f"Predicting {quoted(evaluation.positive)} from a threshold up"
    header = ["threshold", "precision", "recall", "false-positive rate"]
    tradeoff = tradeoff_of(evaluation, evaluation.positive)
    _tradeoffs(out, title, header, [*map(_marked, tradeoff.table())] if tradeoff else [])
    title = "Answering only from a confidence up"
    _tradeoffs(out, title, ["confidence", "answered", "accuracy"], evaluation.confidence_table)
    if evaluation.advice:
        out.line(spelt(evaluation.advice))


def _marked(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row of the table of thresholds, with the present one marked in its first cell."""
    if row.pop("present"):
        row["threshold"] = "(now)" if row["threshold"] is None else f"{row['threshold']} (now)"
    return row


def _tradeoffs(out: TextWriter, title: str, header: list[str], table: list[dict[str, Any]]) -> None:
    """Write what each of several thresholds would give, if there is more than one to choose from."""
    if len(table) > 1:
        out.line(title, "bold")
        rows = (row.values() for row in table)
        out.table(header, [[threshold, *map(rate, shares)] for threshold, *shares in rows])


def _label_measures(evaluation: MultiLabelEvaluation, out: TextWriter) -> None:
    micro = f"(precision {evaluation.micro_precision:.4f}, recall {evaluation.micro_recall:.4f})"
    out.line(f"micro F1     {evaluation.micro_f1:.4f}  {micro}")
    out.line(f"macro F1     {evaluation.macro_f1:.4f}")
    out.line(f"exact match  {evaluation.exact_match:.4f}")
    out.line(f"log-loss     {evaluation.log_loss:.4f}")
    out.line()


def _worst_labels(evaluation: MultiLabelEvaluation, out: TextWriter, spelt: Callable[[str], str]) -> None:
    _label_measures(evaluation, out)
    closing = ["For every label, and the precision and recall at k, use `to_text(full=True)`."]
    occurring = [own for own in evaluation.labels.values() if own["rows"]]
    if missed := sum(not own["recall"] for own in occurring):
        closing.insert(
            0, f"It finds no row of {missed:,} of the {counted(len(occurring), 'label')} that occur."
        )
    closing = [line for text in closing for line in out.wrapped(spelt(text))]
    if evaluation.labels:
        _worst(out, "label", "labels", evaluation.labels, _SCREEN_LINES - len(closing))
    for line in closing:
        out.line(line)


def _all_labels(evaluation: MultiLabelEvaluation, out: TextWriter, spelt: Callable[[str], str]) -> None:
    _label_measures(evaluation, out)
    recalls, measures = evaluation.recall_at, evaluation.labels
    rows = [[k, f"{precision:.4f}", f"{recalls[k]:.4f}"] for k, precision in evaluation.precision_at.items()]
    out.table(["k", "precision at k", "recall at k"], rows)
    commonest = sorted(measures, key=lambda label: -measures[label]["rows"])
    _score_table(out, "label", commonest, [_scores(measures[label]) for label in commonest])
