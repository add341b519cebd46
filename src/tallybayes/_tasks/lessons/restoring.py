"""Remember the training row that a lesson relabels, and put it back when the lesson is undone."""

import json
from collections.abc import Sequence

from tallybayes._model.model import Model
from tallybayes._tasks.lessons import teaching
from tallybayes._tasks.lessons.store import Lesson, LessonStore


def with_former_rows(model: Model, store: LessonStore, lessons: Sequence[Lesson]) -> list[Lesson]:
    """Give each new lesson the training row that it relabels, or that the lesson it replaces did."""
    held = {each: store.find(str(each.id)) or each for each in lessons if each.has_own_id}
    counted = teaching.as_counted(model, [*held.values()])
    former = {
        new: own.former if own.key else json.dumps([own.row, own.label, own.weight])
        for new, old in held.items()
        if (own := counted.get(old))
    }
    return [each._replace(former=former.get(each)) for each in lessons]


def restore(model: Model, store: LessonStore, lessons: Sequence[Lesson]) -> list[Lesson]:
    """Replace each stored lesson that relabels a training row with that row as it was, and return those.

    The rows are stored as lessons, so a kill loses none. Release them once the model's file holds them.
    """
    rows = {}
    for lesson in teaching.as_counted(model, [each for each in lessons if each.former]):
        row, label, weight = json.loads(str(lesson.former))
        rows[lesson] = Lesson(row, label, lesson.id, weight, former=lesson.former)

    def replace() -> None:
        if rewritten := [lesson for lesson, own in rows.items() if lesson.row != own.row]:
            teaching.forget(model, rewritten)
        teaching.learn(model, [*rows.values()])
        store.record([*rows.values()], [*rows])

    if rows:
        model.transaction(replace)
    return [*rows]
