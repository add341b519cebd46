"""Gather all that the page shows of one row. The model must not change meanwhile."""

import heapq
import json
from typing import Any

from tallybayes._columns.cells import MISSING_NUMBERS, as_text, category_key
from tallybayes._display.results import render
from tallybayes._errors import collecting_notes
from tallybayes._formats import short
from tallybayes._model.model import Model
from tallybayes._server.fields import LAST_KEY, PAGE_LESSONS
from tallybayes._server.page.form import form_of, row_of, typed_columns
from tallybayes._server.plain_words import plain_words
from tallybayes._server.served import LearningModel, ServedModel
from tallybayes._tasks.doubts import doubt_of, far_columns
from tallybayes._tasks.explanation import Explanation, explain_rows, origin_of, silent_values
from tallybayes._tasks.known_values import misspelt_values
from tallybayes._tasks.lessons.store import Lesson, made_id
from tallybayes._tasks.records import as_batch, as_mail_record, own_id, row_meant
from tallybayes._types import Name

_LIKELIEST, _SILENT_WORDS, _SHOWN_LETTERS = 5, 12, 80


def answer_to(served: ServedModel, typed: dict[str, str]) -> dict[str, Any]:
    """Return the form, the row that was typed into it, the model's view of that row, and any lesson on it."""
    model, form = served.model, form_of(served)
    row = as_mail_record(model, row_of(form, typed))
    with collecting_notes() as notes:
        batch = as_batch(model, [row])
        explanation = explain_rows(model, batch)[0] if model.label_weights.any() else None
        far = far_columns(model, batch.table) if explanation else []
    names = typed_columns(model)
    filled = {name: cell for name in names if category_key(cell := row.get(str(name))) is not None}
    return {
        "form": form,
        "row": row,
        "empty": [str(name) for name in names if name not in filled],
        "blank": _is_blank(form, filled, explanation),
        "far": [*map(str, far)],
        "notes": [*map(plain_words, notes)],
        "verdict": explanation and _verdict(model, filled, explanation),
        "lesson": _lesson(served, row) if isinstance(served, LearningModel) else None,
    }


def _is_blank(form: dict[str, Any], filled: dict[Name, Any], explanation: Explanation | None) -> bool:
    """Say whether a row holds nothing to learn, as when it has only placeholders and punctuation.

    A placeholder such as "none" is something to learn if it is a text's word or a known category.
    """
    origin = explanation and origin_of(explanation)
    passages = origin.passages if origin and not origin.informed else ()
    wordless = {each.column for each in passages if not len(each.tokens.spans)}
    fields = {field["name"]: field for field in form["fields"]}

    def is_placeholder(name: Name) -> bool:
        field, text = fields[str(name)], as_text(filled[name]).strip().lower()
        return field["kind"] != "text" and text in MISSING_NUMBERS.difference(map(str.lower, field["values"]))

    return all(map(is_placeholder, filled.keys() - wordless))


def _verdict(model: Model, filled: dict[Name, Any], explanation: Explanation) -> dict[str, Any]:
    prediction, chances = explanation.prediction, explanation.probabilities
    given = prediction if model.multilabel else [prediction] * (prediction in chances)
    most = len(chances) if model.multilabel else _LIKELIEST  # Only the likeliest tags are explained.
    likeliest = dict.fromkeys([*heapq.nlargest(most, chances, chances.__getitem__), *given])
    return {
        "prediction": prediction,
        "given": given,
        "informed": origin_of(explanation).informed,
        "likeliest": [{"label": label, "probability": chances[label]} for label in likeliest],
        "doubt": doubt_of(explanation),
        "gaps": _gaps(model, filled, explanation),
        "evidence": render("explanation.html", explanation=explanation),
    }


def _gaps(model: Model, filled: dict[Name, Any], explanation: Explanation) -> list[dict[str, Any]]:
    """List by column what gave no evidence or looks misspelt, with the value that it may have meant.

    A misspelt category is not `silent` if a tuned model also reads its letters.
    """
    silent: dict[Name, list[str]] = {}
    for name, value in silent_values(explanation):
        silent.setdefault(name, []).append(value)
    cells = {name: as_text(cell).strip() for name, cell in filled.items()}
    nearest = misspelt_values(model, cells)
    return [
        {
            "column": str(name),
            "silent": name in silent,
            "values": [short(value, _SHOWN_LETTERS) for value in values[:_SILENT_WORDS]],
            "more": len(values[_SILENT_WORDS:]),
            "nearest": nearest.get(name),
        }
        for name, values in ({name: [cells[name]] for name in nearest} | silent).items()
    ]


def _lesson(served: LearningModel, row: dict[str, Any]) -> dict[str, Any]:
    """Return the ID under which to teach a row so that it counts once, and any label that it was taught.

    A message is its own ID, and any other row's is made from its cells as the model reads them. A recent
    lesson on the row keeps its own made ID, as it may be from a program, or from a model of other columns.
    """
    model = served.model
    with collecting_notes():  # These notes are about other rows, or have been given already.
        meaning = row_meant(model, json.dumps(row))
        id = category_key(own_id(model, row)) or made_id(meaning)
        lesson: Lesson | None = served.lesson(id)
        if lesson is None and own_id(model, row) is None:
            recent = (each for each in served.lessons(LAST_KEY, PAGE_LESSONS)[0] if not each.has_own_id)
            lesson = next((each for each in recent if row_meant(model, each.row) == meaning), None)
    return {"id": lesson.id, "label": json.loads(lesson.label)} if lesson else {"id": id, "label": None}
