"""The model that a server answers with, kept in step with its file and with the lessons it is taught."""

import json
import logging
import os
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

from tallybayes._atomic import locked
from tallybayes._columns.bags import nested
from tallybayes._columns.cells import category_key
from tallybayes._columns.column import Column
from tallybayes._columns.labels import as_label_sets
from tallybayes._dataset.labels import matched, written_labels
from tallybayes._errors import InputError, collecting_notes, listing, quoted, renumbering
from tallybayes._model import archive
from tallybayes._model.model import Model
from tallybayes._server.lessons import Lesson, LessonStore
from tallybayes._tasks.records import answers, as_written
from tallybayes._tasks.training import note_new_labels

log = logging.getLogger("tallybayes")


class UnknownLesson(InputError):
    pass


class StillCounted(InputError):
    """Lessons were erased, but the model could not unlearn them."""


class ServedModel:
    """Any thread may read `model`. The methods are for one thread at a time."""

    def __init__(self, path: str) -> None:
        self.path, self.damaged = path, False
        self._version = self._file_version()
        self.model = self._loaded()

    def _file_version(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = os.stat(self.path)
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    def _loaded(self) -> Model:
        return _warmed(archive.load(self.path))

    def refresh(self) -> None:
        """Take up the file, if it has been replaced."""
        if (version := self._file_version()) == self._version:
            return
        self._version = version
        try:
            self.model, self.damaged = self._loaded(), False
            log.info("%s was replaced, and the new model is now serving.", self.path)
        except (InputError, OSError) as error:
            self.damaged = True
            log.warning("The last model is still serving, since its file no longer opens: %s", error)

    def save(self, wait: float = 0) -> None:
        """There is nothing to save."""

    def close(self) -> None:
        pass


class LearningModel(ServedModel):
    """The file says up to which of the store's changes it has learned, so the rest can be made again."""

    def __init__(self, path: str) -> None:
        if not os.path.exists(store := f"{os.path.realpath(path)}.lessons"):
            archive.load(path)  # so that no store is made beside what is not a model
        self._store, self._saved = LessonStore(store), 0
        super().__init__(path)

    def _loaded(self) -> Model:
        model, store = archive.load(self.path), self._store
        saved = model.about.lessons.get(store.name, 0)
        unfit: dict[int | None, bool] = {}
        with collecting_notes():  # which quote rows, and so must not reach the log
            for batch in store.added_since(saved):
                refused = _replay(model, batch, forget=False)
                unfit |= {each.key: each in refused for each in batch if each.unfit or each in refused}
            kept = {each.key for batch in store.removed_since(saved) for each in _replay(model, batch, True)}
        if refusals := sum(unfit.values()) + len(kept):
            log.warning(
                "%d of the lessons in %s do not suit the model, and were passed over.", refusals, store.path
            )
        _warmed(model)
        store.mark_unfit(unfit)
        self._saved, self._kept, store.change = saved, kept, max(store.change, saved)
        return model

    def learn(self, rows: Sequence[Any], labels: Sequence[Any], ids: Sequence[str | None]) -> None:
        self.refresh()
        lessons = [Lesson.of(*each) for each in zip(rows, labels, ids, strict=True)]
        gained = _counted(self.model, lessons)  # all of them, so that an error has the request's row number
        note_new_labels(self.model, gained)
        latest = {number if each.id is None else each.id: each for number, each in enumerate(lessons)}
        pairs = [(each, None if each.id is None else self._store.find(each.id)) for each in latest.values()]
        pairs = [(new, old) for new, old in pairs if old is None or old.unfit or old[:2] != new[:2]]
        if added := [new for new, _ in pairs]:
            gained = gained if len(added) == len(lessons) else _counted(self.model, added)
            self._change(gained, added, [old for _, old in pairs if old])

    def forget_ids(self, ids: Sequence[str]) -> None:
        self.refresh()
        found = {id: self._store.find(id) for id in ids}
        if unknown := [id for id, lesson in found.items() if lesson is None]:
            raise UnknownLesson(f"No lesson has the ID {listing(unknown)}, so nothing was forgotten.")
        lessons = [lesson for lesson in found.values() if lesson]
        try:
            self._change(None, [], lessons)
        except InputError as refusal:
            self._erase_anyway(lessons, refusal)
        finally:
            self.save()  # so that their text leaves the disk at once

    def _erase_anyway(self, lessons: list[Lesson], refusal: InputError) -> None:
        """Counts cannot give back an extreme number or a pruned word. But the file may not hold it yet."""
        if self.damaged:
            raise refusal
        self._store.record([], lessons)
        self.model = self._loaded()
        if kept := [each.id for each in lessons if each.key in self._kept]:
            raise StillCounted(
                f"The lessons are erased, but the model counts {listing(kept)} until it is trained again. "
                f"{refusal}"
            )

    def forget_rows(self, rows: Sequence[Any], labels: Sequence[Any]) -> None:
        self.refresh()
        lessons = [Lesson.of(*each) for each in zip(rows, labels, strict=True)]
        with collecting_notes():  # which are about other requests' rows
            found = self._store.find_alike(
                lessons, partial(_row_meant, self.model), cache(partial(_label_meant, self.model))
            )
        self._change(None, [], found)
        self.save()

    def _change(self, gained: Model | None, added: list[Lesson], removed: list[Lesson]) -> None:
        learned = [each for each in removed if not each.unfit]
        lost = _counted(self.model, learned) if learned else None
        self.model.exchange(gained, lost, confirm=partial(self._store.record, added, removed))

    def save(self, wait: float = 0) -> None:
        """Unless a command is changing the file for longer than `wait` seconds. The store loses nothing."""
        try:
            with suppress(TimeoutError):
                self._save(wait)
            self._store.erase(self._saved)
        except (InputError, OSError) as error:
            log.warning("%s is not up to date, but its lessons are kept: %s", self.path, error)

    def _save(self, wait: float) -> None:
        store = self._store
        if store.change == self._saved and self._file_version() == self._version:
            return
        with locked(self.path, wait):
            self.refresh()
            if self.damaged or store.change == self._saved:  # a damaged file may be half copied
                return
            about = self.model.about
            self.model.about = about._replace(lessons={**about.lessons, store.name: store.change})
            archive.save(self.model, self.path)
            self._saved, self._version = store.change, self._file_version()

    def close(self) -> None:
        self._store.close()


def _warmed(model: Model) -> Model:
    """With its terms estimated and its kernels loaded, so that no request waits for those."""
    with collecting_notes():
        if model.label_weights.any():  # a server may teach a model its first rows
            answers(model, [{}], None, None if model.multilabel else 1)
    return model


def _replay(model: Model, lessons: list[Lesson], forget: bool) -> list[Lesson]:
    """Returns the lessons that the model refuses, as one that was trained on other columns may."""
    try:
        (model.forget if forget else model.learn)(_counted(model, lessons))
        return []
    except InputError:
        if len(lessons) == 1:
            return lessons
        return [refused for each in lessons for refused in _replay(model, [each], forget)]


def _counted(model: Model, lessons: Sequence[Lesson]) -> Model:
    """A model of these lessons alone."""
    labels = _labels(model, [json.loads(each.label) for each in lessons])
    written = model.schema.select(as_written(model, [json.loads(each.row) for each in lessons]))
    table = model.schema.bind(written)
    if table is written or len(lessons) == 1:
        return model.of_rows(table, labels, 1)
    # How "1,250" is read can depend on the rows beside it, but a lesson must be forgotten as it was learned.
    total = model.blank()
    for row, lesson in enumerate(lessons):
        with renumbering([row]):
            total.absorb(_counted(model, [lesson]))
    return total


def _row_meant(model: Model, row: str) -> Hashable:
    """The same for every way to write the cells that the model reads. A refused row is only itself."""
    try:
        table = model.schema.bind(as_written(model, [json.loads(row)]))
        return tuple(_cell_meant(table.texts(name)[0]) for name in model.schema.used)
    except (InputError, RecursionError):
        return row


def _cell_meant(cell: Any) -> Hashable:
    if isinstance(items := nested(cell), dict):
        return frozenset((key, meant) for key in items if (meant := _cell_meant(items[key])) is not None)
    return category_key(cell) if items is None else frozenset(Counter(map(_cell_meant, items)).items())


def _label_meant(model: Model, label: str) -> Hashable:
    try:
        return frozenset(_labels(model, [json.loads(label)]).classes)
    except InputError:
        return label


def _labels(model: Model, given: list[Any]) -> Any:
    """Read as a file's are."""
    if model.multilabel:
        lists = [
            [_spelt(each, row) for each in own] if isinstance(own, list) else own
            for row, own in enumerate(given)
        ]
        cells = [own if isinstance(own, list) else _spelt(own, row) for row, own in enumerate(lists)]
        labels: Any = as_label_sets(cells, len(cells), separator=model.about.separator)
    else:
        labels = written_labels(Column([_spelt(label, row) for row, label in enumerate(given)]))
    return matched(labels, model.labels, "labels") if model.labels else labels


def _spelt(label: Any, row: int) -> str:
    text = label if isinstance(label, str) else json.dumps(label)
    if label is None or isinstance(label, list | dict) or label != label or not text.strip():
        raise InputError(f"row {row + 1}: {quoted(label)} is not a label. Give a string or a number.")
    return text.encode(errors="replace").decode()
