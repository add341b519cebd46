"""Bring a model into step with a lesson store: after opening its file, and after training it afresh."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from tallybayes._access import barriers_of
from tallybayes._atomic import FilePath
from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, collecting_notes, listing, note
from tallybayes._model import archive
from tallybayes._model.ledger import Entries
from tallybayes._model.model import Model
from tallybayes._tasks.counting import RowCounter
from tallybayes._tasks.lessons.store import Lesson, LessonStore, store_path
from tallybayes._tasks.lessons.teaching import (
    as_counted,
    as_data,
    entries_for,
    forget,
    forget_with_others,
    learn,
    refused,
)
from tallybayes._tasks.repeats import twins


def copy_of_store(model_path: FilePath) -> AbstractContextManager[LessonStore | None]:
    """Copy into memory the lesson store beside a model's file, for a `with` block. Without one, give None."""
    path = store_path(model_path)
    return closing(LessonStore(path, copy=True)) if os.path.exists(path) else nullcontext()


def open_model(path: FilePath, tokenizer: Any = None, encoder: Any = None) -> Model:
    """Open a model file. One of an older release learns its lessons' IDs, if its store can be read."""
    model = archive.load(path, tokenizer, encoder)
    if model.about.unlisted:
        with suppress(InputError), copy_of_store(path) as store:
            if store:
                list_old_lessons(model, store)
    return model


def open_to_change(path: FilePath) -> Model:
    """Open a model whose file the caller has locked, with any lessons that its server has yet to save."""
    model = archive.load(path)
    # If this fails, a server makes its changes again, as it does for any replaced file.
    with suppress(InputError), copy_of_store(path) as store:
        if store:
            catch_up(model, store)
            mark_in_step(model, store)
    return model


def mark_in_step(model: Model, store: LessonStore) -> None:
    """Record in a model that it holds all of a store's changes. New lessons make it as private as that."""
    lessons = model.about.lessons
    if store.has_added_since(lessons.get(store.name, 0)):
        model.about = model.about.behind(barriers_of(store.path))
    change = max(store.change, lessons.get(store.name, 0))
    model.about = model.about._replace(lessons={**lessons, store.name: change})


def list_old_lessons(model: Model, store: LessonStore) -> None:
    """Enter in the ledger the lessons that the model counted before models kept IDs."""

    def enter(lessons: Sequence[Lesson]) -> None:
        entries, ledger = entries_for(model, lessons), model.memory.ledger
        new = entries.take(np.flatnonzero(~ledger.knows(entries.ids)))
        model.memory = model.memory._replace(ledger=ledger.with_entries(new))

    unlisted = dict(model.about.unlisted)
    with collecting_notes():
        for batch in store.held_at(unlisted.pop(store.name)) if store.name in unlisted else ():
            refused(enter, batch)
    model.about = model.about._replace(unlisted=unlisted)


def catch_up(model: Model, store: LessonStore) -> tuple[dict[int | None, bool], set[int | None]]:
    """Make again the store's changes that the model lacks.

    Return, by key, the lessons that are now unfit or no longer so, and the keys of the removed ones that the
    model cannot forget.
    """
    list_old_lessons(model, store)
    saved = model.about.lessons.get(store.name, 0)
    unfit: dict[int | None, bool] = {}
    kept: set[int | None] = set()
    with collecting_notes():  # Notes quote rows, and so must not reach a log.
        for batch in store.removed_since(saved):
            for _, alike in groupby(batch, lambda lesson: lesson.id is None):
                kept |= {each.key for each in refused(partial(forget, model, once=False), [*alike])}
        if kept:
            held = [each for batch in store.held_at(saved) for each in batch]
            gone = [each for each in held if each.key in kept]
            with suppress(InputError):
                model.transaction(partial(forget_with_others, model, gone, held))
                kept -= {each.key for each in gone}
        for batch in store.added_since(saved):
            failed = set(refused(partial(learn, model), batch))
            unfit |= {each.key: each in failed for each in batch if each.unfit or each in failed}
    return unfit, kept


def standing(model: Model, lessons: Sequence[Lesson]) -> list[Lesson]:
    """Return stored lessons as a model that is in step has them, less those that a command has forgotten."""
    forgotten: set[Lesson] = set()

    def look_up(absent: Sequence[Lesson]) -> None:
        RowCounter(model, 1)(as_data(model, absent).rows)  # What cannot be counted was never forgotten.
        held = model.memory.ledger.knows(entries_for(model, absent).ids)
        forgotten.update(absent[row] for row in np.flatnonzero(~held).tolist())

    with collecting_notes():
        counted = as_counted(model, lessons)
        refused(look_up, [each for each in lessons if each not in counted and not each.unfit])
    return [counted.get(each, each) for each in lessons if each not in forgotten]


def all_lessons(model: Model, store: LessonStore) -> list[Lesson]:
    """Bring a model into step with a copy of its store, and return the lessons that stand, oldest first."""
    store.mark_unfit(catch_up(model, store)[0])
    return [each for batch in store.added_since(0) for each in standing(model, batch)]


def claim(model: Model, data: Dataset, lessons: Sequence[Lesson], n_jobs: int | None) -> None:
    """Enter in a new model's memory the lessons that it learned from its bound data, but not by their IDs.

    A row without an ID takes that of a lesson with the same content and label. If the rows have IDs, a lesson
    that was sent without one takes such a row's.
    """
    suited: list[Lesson] = []
    parts: list[Entries] = []

    def read(some: Sequence[Lesson]) -> None:
        parts.append(entries_for(model, some))
        suited.extend(some)

    with collecting_notes():
        refused(read, lessons)
        if not suited:
            return
        entries, ledger = Entries.concat(parts), model.memory.ledger
        may_match = [not (data.all_have_ids and each.has_own_id) for each in suited]
        if not len(sought := np.flatnonzero(~ledger.knows(entries.ids) & may_match)):
            return
        rows, _, paired = twins(data, RowCounter(model, n_jobs), entries.take(sought), data.all_have_ids)
    if data.all_have_ids:
        free = ~np.isin(rows.ids, entries.ids)  # Any other row is a lesson itself.
        pairs = zip(sought[paired][free].tolist(), rows.ids[free].tolist(), strict=True)
        model.about = model.about._replace(aliases={str(suited[k].id): id for k, id in pairs})
    else:
        claimed = rows._replace(ids=entries.ids[sought[paired]])
        model.memory = model.memory._replace(ledger=ledger.with_entries(claimed))


def teacher(lessons: Sequence[Lesson]) -> Callable[[Model], list[Lesson]]:
    """Return a function that teaches a model the lessons that suit it, and returns the others."""

    def teach(model: Model) -> list[Lesson]:
        with collecting_notes():
            return refused(partial(learn, model), lessons)

    return teach


def note_still_stored(model: Model, model_path: FilePath) -> None:
    """Note the lessons that a command has forgotten, since only a server can erase them from its store."""
    ids: list[str | None] = []
    with suppress(InputError), copy_of_store(model_path) as store:
        for batch in store.added_since(0) if store else ():
            stand = {each.key for each in standing(model, batch)}
            ids += [each.id for each in batch if each.key not in stand]
    if ids:
        note(
            f"{store_path(model_path)} still holds the text of {listing(ids, 3)}. To erase a lesson, send "
            "its ID or its row to the server's /forget."
        )


def note_overruled(model: Model, model_path: FilePath) -> None:
    """Note the lessons that a model counts under other labels than its server was taught."""
    overruled: list[Lesson] = []
    with suppress(InputError), collecting_notes(), copy_of_store(model_path) as store:
        if store:
            pairs = (pair for batch in store.added_since(0) for pair in as_counted(model, batch).items())
            overruled = [sent for sent, counted in pairs if sent.label != counted.label]
    if overruled:
        ids = listing((each.id for each in overruled), 3)
        note(f"The data has overruled the server's lessons for {ids}. If they were right, correct the data.")
