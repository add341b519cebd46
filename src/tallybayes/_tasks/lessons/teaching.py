"""Teach a model lessons, and have it forget them. Its ledger says which of them it counts."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tallybayes._errors import EncoderError, InputError
from tallybayes._model.ledger import Entries, label_keys
from tallybayes._model.model import Model
from tallybayes._tasks.changes import READ_OTHERWISE, Change, forgetting, learning
from tallybayes._tasks.counting import RowCounter
from tallybayes._tasks.lessons.store import Lesson
from tallybayes._tasks.records import Records, answers, as_mail_record, labels_of

MOST_REPEATS = 8  # A correction weighs at most so much.


def as_data(
    model: Model, lessons: Sequence[Lesson], weighted: bool = True, lines: Sequence[int] = ()
) -> Records:
    """Make a dataset of lessons, which must all have an ID or all lack one."""
    rows, labels = [json.loads(each.row) for each in lessons], [json.loads(each.label) for each in lessons]
    ids = None if lessons[0].id is None else [each.id for each in lessons]
    return Records(model, rows, labels, ids, [each.weight for each in lessons] if weighted else None, lines)


def entries_for(model: Model, lessons: Sequence[Lesson]) -> Entries:
    """Return the entries that the ledger would have for some lessons."""
    rows, counter = as_data(model, lessons).rows, RowCounter(model, 1)
    assert rows.ids is not None
    return Entries(rows.ids.hashes, counter.contents(rows, counter.fingerprints(rows)), rows.labels)


def refused(work: Callable[[Sequence[Lesson]], object], lessons: Sequence[Lesson]) -> list[Lesson]:
    """Do some work on all the lessons that it takes, and return those that it refuses."""
    try:
        if lessons:
            work(lessons)
        return []
    except EncoderError:
        raise
    except InputError:
        if len(lessons) == 1:
            return [*lessons]
        half = len(lessons) // 2
        return refused(work, lessons[:half]) + refused(work, lessons[half:])


def as_counted(model: Model, lessons: Sequence[Lesson]) -> dict[Lesson, Lesson]:
    """Map each lesson that the model counts to itself, with the label and the weight that it has there."""
    found = {}

    def look_up(lessons: Sequence[Lesson]) -> None:
        own = entries_for(model, lessons)
        known, entries = model.memory.ledger.find(own.ids)
        if entries is None:
            return
        sent, weights = label_keys(own.labels), entries.labels.row_weights().tolist()
        for entry, (row, label) in enumerate(zip(known.tolist(), label_keys(entries.labels), strict=True)):
            if entries.contents[entry] == own.contents[row]:
                written = json.dumps(sorted(label) if model.multilabel else label)
                lesson = lessons[row]._replace(weight=weights[entry])
                found[lessons[row]] = lesson if label == sent[row] else lesson._replace(label=written)

    refused(look_up, lessons)
    return found


def learn(model: Model, lessons: Sequence[Lesson], weighted: bool = True, lines: Sequence[int] = ()) -> None:
    """Learn lessons. Unless they are `weighted`, one that the model knows keeps the weight that it has."""
    learning(model, as_data(model, lessons, weighted, lines), 1)[0].apply(model)


def forget(model: Model, lessons: Sequence[Lesson], once: bool = True, lines: Sequence[int] = ()) -> Change:
    """Forget lessons or training rows. If `once`, one without an ID is refused when it comes again."""
    # Only an earlier release stored a whole message as a lesson, and it counted that as plain text.
    rows = (json.loads(each.row) for each in lessons)
    if model.about.is_older and any(as_mail_record(model, row) is not row for row in rows):
        raise InputError(READ_OTHERWISE)
    change = forgetting(model, as_data(model, lessons, lines=lines), 1, once)
    change.apply(model)
    return change


def forget_with_others(model: Model, lessons: Sequence[Lesson], stored: Sequence[Lesson]) -> None:
    """Forget lessons by forgetting all the stored ones at once, and learning the others again.

    Where a class holds only lessons, this recovers the digits that one of them has cost the others.
    """
    counted, gone, moved = as_counted(model, stored), {each.id for each in lessons}, model.about.moved
    if counted:
        forget(model, [*counted], once=False)
    if others := [each for each in counted.values() if each.id not in gone]:
        learn(model, others)
    model.about = model.about._replace(moved=moved)


def correct(model: Model, lessons: Sequence[Lesson]) -> None:
    """Repeat each of some learned lessons until the model gives its label, or it weighs the most."""
    while unfinished := [
        each for each in as_counted(model, lessons).values() if each.weight + 1 <= MOST_REPEATS
    ]:
        given = answers(model, [json.loads(each.row) for each in unfinished], 1, None)
        wanted = label_keys(labels_of(model, [json.loads(each.label) for each in unfinished]))
        wrong = [
            lesson._replace(weight=lesson.weight + 1)
            for lesson, answer, label in zip(unfinished, given, wanted, strict=True)
            if (frozenset(answer["prediction"]) if model.multilabel else answer["prediction"]) != label
        ]
        if not wrong:
            return
        learn(model, wrong)


def chances(model: Model, data: Records) -> list[Any]:
    """Return the probability of each row's label or, for several labels, a dict of each one's."""
    table, classes, probabilities = data.rows.table, [], np.zeros((data.rows.table.rows, 0))
    if model.label_weights.any():  # A server may teach a model its first rows.
        with model.scorer() as scorer:
            classes, probabilities = scorer.classes, scorer.probabilities(table, 1)
    places = {label: k for k, label in enumerate(classes)}

    def chance(row: int, label: Any) -> float:
        return float(probabilities[row, places[label]]) if label in places else 0.0

    return [
        {str(each): chance(row, each) for each in sorted(label)} if model.multilabel else chance(row, label)
        for row, label in enumerate(label_keys(data.rows.labels))
    ]
